//! `env --for horovod`.

use serde_json::Value;

use crate::support::{Ran, Site};

fn install_mpi(site: &Site, flags: &str) {
    let release = site.package_of_files("mympi", "1.0", &["bin/mpicc"]).release();
    site.recipe("mympi", "role = \"mpi\"\nuses = [\"cuda\", \"rocm\"]", &release, "");
    site.run(&format!("install mympi --no-verify {flags}")).code(0);
}

fn horovods(site: &Site, ran: Ran) -> String {
    let Value::Object(set) = ran.code(0).json()["set"].take() else { panic!("no variables") };
    let pairs = set.iter().filter_map(|(name, value)| {
        Some(format!("{}={}", name.strip_prefix("HOROVOD_")?, value.as_str()?))
    });
    pairs.collect::<Vec<_>>().join(" ").replace(&site.expand("$SITE/machine"), "")
}

#[test]
fn it_gets_the_toolkit_and_an_nccl_that_fits_it() {
    let site = Site::new();
    site.run("env --for horovod").code(2).says("there is no MPI");
    site.toolkit("usr/local/cuda", "12.6.85");
    install_mpi(&site, "--gpu-arch 70,80");
    site.nccl("opt/nccl11", [2, 8, 4], "11.2");
    let ran = site.run("env mympi --for horovod --json").says("go through MPI");
    assert!(horovods(&site, ran).contains("GPU_OPERATIONS=MPI"));
    site.nccl("opt/nccl12", [2, 21, 5], "12.4");
    assert_eq!(
        horovods(&site, site.run("env --for horovod --json")),
        "BUILD_CUDA_CC_LIST=70,80 CUDA_HOME=/usr/local/cuda GPU=CUDA GPU_OPERATIONS=NCCL NCCL_HOME=/opt/nccl12 \
         NCCL_INCLUDE=/opt/nccl12/include NCCL_LIB=/opt/nccl12/lib NCCL_LINK=SHARED WITH_MPI=1"
    );
    let release = site.package_of_files("ours", "1.0", &["lib/libnccl.so"]).release();
    site.recipe("ours", "role = \"nccl\"\nuses = [\"cuda\"]", &release, "");
    site.run("install ours --no-verify").code(0);
    let ours = format!("NCCL_HOME={} ", site.prefix("ours").display());
    assert!(horovods(&site, site.run("env --for horovod --json")).contains(&ours));
    site.run("env ours --for horovod").code(2).says("is not an MPI");
}

#[test]
fn on_rocm_it_gets_rccl_and_with_no_toolkit_no_gpu() {
    let site = Site::new();
    install_mpi(&site, "--cuda none");
    assert_eq!(
        horovods(&site, site.run("env --for horovod --json").says("no GPU support")),
        "WITH_MPI=1"
    );
    site.standin_rocm("opt/rocm", "6.2.0");
    install_mpi(&site, "--rocm 6.2");
    let variables = horovods(&site, site.run("env --for horovod --json"));
    assert!(
        variables.starts_with("GPU=ROCM GPU_OPERATIONS=NCCL NCCL_HOME=/opt/rocm "),
        "{variables}"
    );
    assert!(
        variables.contains("ROCM_HOME=/opt/rocm") && !variables.contains("CUDA"),
        "{variables}"
    );
}
