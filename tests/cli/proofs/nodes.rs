//! The stages on another node, which this host stands in for. tests/cluster has real ones.

use super::{assert_blames, assert_fails, faulty_mpi, prefix_of};
use crate::support::Site;

/// Its ssh runs the command here with `variables` set, and its mpirun ignores the hosts.
fn site_with_a_node(variables: &str) -> Site {
    let mut site = Site::new();
    let ssh = "#!/bin/sh\nwhile [ \"$1\" = -o ]; do shift 2; done\nshift\n";
    site.write("tools/ssh", &format!("{ssh}exec env {variables} sh -c \"$*\"\n"));
    site.set("PATH", site.expand("$SITE/tools:/usr/bin:/bin"));
    // Only for its interpose.so.
    faulty_mpi(&site, "none");
    let mpirun = "for word; do shift; case $word in --hostfile | ./hosts-*) ;; *) set -- \"$@\" \"$word\" ;; esac; done\n\
                  exec mpirun.openmpi \"$@\"";
    prefix_of(&site, "mpicc.openmpi", mpirun);
    site
}

#[requires::open_mpi]
#[test]
fn the_kernel_runs_on_every_gpu_of_another_node() {
    let site = site_with_a_node("STANDIN_GPUS=4 STANDIN_SICK_GPU=3");
    site.standin_toolkit();
    let ran = site.run("verify --mpi mpi --hosts n1 --json").code(1);
    assert_fails(&ran, "nodes: kernel", "the kernel's sum on GPU 3 is");
    assert_blames(&ran, "nodes: kernel", "node");
}

#[requires::open_mpi]
#[test]
fn a_setting_that_fails_every_node_is_the_environments() {
    let variables = [("LD_PRELOAD", "$SITE/interpose.so"), ("FAULT", "wrong-sum")];
    let ran = site_with_a_node("").run_with(&variables, "verify --mpi mpi --hosts n1 --json");
    assert_fails(&ran, "nodes: alone, host memory", "it passes without LD_PRELOAD=");
    assert_blames(&ran, "nodes: alone, host memory", "environment");
}
