//! Whether GPU memory went straight to the adapter. An RDMA lane does not show it, nor does a loaded
//! kernel module: both are there when UCX copies through the host. Its table of protocols does.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::text;

/// They make UCX print the table of each protocol that it sets up, apart from the probe's lines.
pub const SETTINGS: [(&str, &str); 2] = [("UCX_PROTO_INFO", "y"), ("UCX_LOG_FILE", "stderr")];

const NETWORK: [&str; 5] = [" rc_", " dc_", " ud_", " srd/", " tcp/"];

/// The protocol, if both hosts use RDMA for large messages in GPU memory. Else why that is not shown.
pub fn evidence(output: &str) -> Result<String, String> {
    // For each host, whether its current table is one of messages between GPUs.
    let mut is_of_gpus: BTreeMap<&str, bool> = BTreeMap::new();
    let (mut hosts, mut shown) = (BTreeSet::new(), None);
    for line in output.lines().filter(|line| line.contains('|')) {
        let Some(host) = text::capture(r"\[([^\[\]:\s]+):\d+\s*:\w+\]", line) else { continue };
        let has = |words: &[&str]| words.iter().any(|word| line.contains(word));
        match line.split_once("..inf") {
            // Older versions do not say which table is of a rank's way to itself; its lanes do.
            Some((_, cells)) if is_of_gpus.get(host) == Some(&true) && has(&NETWORK) => {
                let cells = cells.split('|').map(str::trim).filter(|cell| !cell.is_empty());
                let protocol = text::list(cells);
                let is_direct =
                    has(&["zero-copy read", "zero-copy fenced write", "zero-copy flushed write"])
                        && has(&["rc_mlx5/", "rc_verbs/", "dc_mlx5/", "srd/"])
                        && !has(&["cuda_copy", "rocm_copy", "frag host", "tcp/"]);
                if !is_direct {
                    return Err(format!(
                        "UCX does not send GPU memory straight to the adapter: {protocol}"
                    ));
                }
                hosts.insert(host);
                shown = Some(protocol);
            }
            None if has(&[" from ", " into "]) && !line.contains("..") => {
                let is_message = has(&["tagged message", "rendezvous data"]);
                let is_local = has(&["intra-node", "host memory", "from host"]);
                is_of_gpus.insert(host, is_message && !is_local && has(&[" cuda", " rocm"]));
            }
            _ => {}
        }
    }
    shown.filter(|_| hosts.len() >= 2).ok_or_else(|| {
        "the run does not show its protocol for GPU memory; that takes UCX, and before 1.16 UCX_PROTO_ENABLE=y".into()
    })
}

#[cfg(test)]
mod tests {
    use super::evidence;

    fn table(host: &str, memory: &str, protocol: &str) -> String {
        let start = format!("[1700000000.5] [{host}:4242 :0]");
        format!(
            "{start}   | ucp_context_0 inter-node cfg#1 | tagged message by ucp_tag_send*() from {memory} |\n\
             {start}   |   0..2038 | eager short | rc_mlx5/mlx5_0:1 |\n\
             {start}   | 2039..inf | (?) rendezvous {protocol} |\n"
        )
    }

    #[test]
    fn only_zero_copy_rdma_of_gpu_memory_on_both_hosts_counts() {
        let direct = "zero-copy read from remote | rc_mlx5/mlx5_0:1";
        let staged = "cuda_copy, fenced write to remote, frag host, cuda_copy | rc_mlx5/mlx5_0:1";
        let both = |memory, protocol| table("a", memory, direct) + &table("b", memory, protocol);
        assert!(evidence(&both("cuda/GPU0", direct)).unwrap().contains("mlx5_0:1"));
        assert!(evidence(&both("cuda/GPU0", staged)).unwrap_err().contains("frag host"));
        assert!(evidence(&both("cuda/GPU0", "zero-copy read from remote | tcp/eth0")).is_err());
        let to_itself = table("a", "cuda/GPU0", "zero-copy read from remote | cuda_copy/cuda");
        assert!(evidence(&(to_itself + &both("cuda/GPU0", direct))).is_ok());
        assert!(evidence(&both("host memory", direct)).is_err());
        assert!(evidence(&table("a", "cuda/GPU0", direct)).is_err());
        assert!(
            evidence("ep_cfg[1]: tag(rc_mlx5/mlx5_0:1)\nmlx5_0: cuda GPUDirect RDMA is enabled")
                .is_err()
        );
    }
}
