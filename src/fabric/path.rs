//! Which way the data went, read from the run's own log, and whether a faster way was open.

use std::collections::BTreeSet;

use crate::base::process::Environment;
use crate::base::text;
use crate::verify::results::Failure;
use crate::verify::{Blame, DataPath, Sample, Transport, facts};

/// They make Open MPI and UCX name their choices, once, as they make them.
pub const VERBOSITY: [(&str, &str); 4] = [
    ("OMPI_MCA_pml_base_verbose", "10"),
    ("OMPI_MCA_btl_base_verbose", "1"),
    ("OMPI_MCA_btl_smcuda_cuda_ipc_verbose", "10"),
    ("UCX_LOG_LEVEL", "info"),
];
const UCX_SETTINGS: [&str; 3] = ["UCX_TLS", "UCX_NET_DEVICES", "UCX_SHM_DEVICES"];
const OB1_SETTINGS: [&str; 3] = [
    "OMPI_MCA_btl",
    "OMPI_MCA_btl_smcuda_use_cuda_ipc",
    "OMPI_MCA_btl_smcuda_use_cuda_ipc_same_gpu",
];

pub fn read(name: &str, output: &str, on_device: bool) -> DataPath {
    let pml = pml(output);
    let lanes = match pml {
        Some("ob1") => ob1_lanes(output),
        Some("ucx") | None => ucx_lanes(output),
        Some(_) => BTreeSet::new(),
    };
    DataPath {
        name: name.into(),
        pml: pml.map(str::to_owned),
        transport: transport(&lanes, on_device),
        lanes: lanes.into_iter().map(str::to_owned).collect(),
        samples: samples(output, false),
        staged: samples(output, true),
    }
}

pub fn pml(output: &str) -> Option<&str> {
    text::capture(r"select: component (\w+) selected", output)
}

fn ob1_lanes(output: &str) -> BTreeSet<&str> {
    let chosen = output
        .lines()
        .filter_map(|line| line.split_once("mca: bml: Using ")?.1.split_whitespace().next());
    let ipc = output.contains("Received CUDA IPC ACK").then_some("cuda_ipc");
    chosen.filter(|btl| *btl != "self").chain(ipc).collect()
}

/// From lines such as `ep_cfg[2]: tag(sysv/memory cma/memory cuda_ipc/cuda)`, less a rank's own loop.
fn ucx_lanes(output: &str) -> BTreeSet<&str> {
    let configurations =
        output.lines().filter(|line| line.contains("ep_cfg[") || line.contains(" cfg#"));
    let lists = configurations.filter_map(|line| {
        Some(line.split_once("tag(").or_else(|| line.split_once("am("))?.1.split_once(')')?.0)
    });
    let to_others = lists.filter(|list| !list.contains("self/"));
    to_others.flat_map(str::split_whitespace).filter_map(|lane| lane.split('/').next()).collect()
}

/// The way that large messages take: the fastest of the lanes that can carry this memory.
fn transport(lanes: &BTreeSet<&str>, on_device: bool) -> Option<Transport> {
    let kind = |lane: &&str| match *lane {
        "cuda_ipc" | "rocm_ipc" => on_device.then_some(Transport::CudaIpc),
        "gdr_copy" => on_device.then_some(Transport::Gdrcopy),
        "tcp" => Some(Transport::Tcp),
        "sysv" | "posix" | "cma" | "knem" | "xpmem" | "sm" | "vader" | "smcuda" => {
            Some(if on_device { Transport::HostStaging } else { Transport::SharedMemory })
        }
        "openib" | "uct" | "srd" => Some(Transport::Rdma),
        other => ["rc", "dc", "ud"].contains(&other.split('_').next()?).then_some(Transport::Rdma),
    };
    let kinds: BTreeSet<Transport> = lanes.iter().filter_map(kind).collect();
    // Within one host, host memory never goes to the adapter while shared memory is open.
    kinds.get(&Transport::SharedMemory).or(kinds.last()).copied()
}

pub fn samples(output: &str, staged: bool) -> Vec<Sample> {
    let sample = |fact: facts::Fact| {
        let bytes: u64 = fact.get("bytes")?;
        let seconds = |key: &str| {
            fact.get::<f64>(key)
                .filter(|seconds| seconds.is_finite())
                .map(|seconds| seconds.max(1e-9))
        };
        let rate = |seconds: f64| bytes as f64 / seconds / 1e9;
        let median = seconds("median")?;
        Some(Sample {
            bytes,
            latency_us: median * 1e6,
            gb_per_s: rate(median),
            best_gb_per_s: rate(seconds("best")?),
        })
    };
    facts::of_kind(output, "time")
        .filter(|fact| fact.get("staged") == Some(u8::from(staged)))
        .filter_map(sample)
        .collect()
}

/// Says so, naming the setting, if the path is slower than `offered`.
pub fn shortfall(
    path: &DataPath,
    offered: Transport,
    environment: &Environment,
) -> Option<Failure> {
    let used = path.transport.filter(|used| *used < offered)?;
    let names = if path.pml.as_deref() == Some("ob1") { OB1_SETTINGS } else { UCX_SETTINGS };
    let setting = |name: &str| {
        Some(format!("{name}={}", environment.get(std::ffi::OsStr::new(name))?.display()))
    };
    let settings: Vec<String> = names.into_iter().filter_map(setting).collect();
    let reason = match &settings[..] {
        [] => "no variable here asks for that, so look in openmpi-mca-params.conf and ucx.conf, and at how the MPI was built".into(),
        settings => format!("the setting is {}", settings.join(" ")),
    };
    let speed = path
        .samples
        .last()
        .map(|sample| format!(" at {:.1} GB/s", sample.gb_per_s))
        .unwrap_or_default();
    let detail = format!(
        "slow path ({}): the data went by {used}{speed}, though this machine offers {offered}; {reason}",
        path.name
    );
    let blame = if settings.is_empty() { Blame::Node } else { Blame::Environment };
    let failure = Failure::new(blame, detail, "remove that setting, or leave `--strict` out");
    Some(Failure { evidence: vec![text::list(&path.lanes)], ..failure })
}

#[cfg(test)]
mod tests {
    use super::*;

    const UCX_1_13: &str = "UCX  INFO    ep_cfg[1]: tag(self/memory0 cma/memory cuda_copy/cuda)\n\
                            UCX  INFO    ep_cfg[2]: tag(sysv/memory cma/memory cuda_ipc/cuda)\n";
    const OB1: &str = "[vm:1] select: component ob1 selected\n[vm:1] mca: bml: Using self btl for send to [[1,1],0] on node vm\n\
                       [vm:1] mca: bml: Using smcuda btl for send to [[1,1],1] on node vm\n";

    #[test]
    fn the_transport_is_the_one_that_the_log_names() {
        let with_ipc =
            format!("{OB1}[vm:1] Received CUDA IPC ACK, notifying PML: myrank=0, peerrank=1\n");
        for (log, on_device, expected) in [
            (UCX_1_13, true, Some(Transport::CudaIpc)),
            (UCX_1_13, false, Some(Transport::SharedMemory)),
            ("ucp_context_0 intra-node cfg#1 tag(tcp/eth0 tcp/lo)", true, Some(Transport::Tcp)),
            (
                "ucp_context_0 inter-node cfg#1 tag(rc_mlx5/mlx5_0:1)  rma(tcp/ib0)",
                true,
                Some(Transport::Rdma),
            ),
            ("ep_cfg[1]: tag(posix/memory rc_mlx5/mlx5_0:1)", false, Some(Transport::SharedMemory)),
            (OB1, true, Some(Transport::HostStaging)),
            (&with_ipc, true, Some(Transport::CudaIpc)),
            ("nothing of note", true, None),
        ] {
            assert_eq!(read("", log, on_device).transport, expected, "{log}");
        }
    }
}
