//! What a proof leaves untested is said in its last line.

use super::{HOST, prefix_of};
use crate::support::Site;

#[requires::open_mpi]
#[test]
fn the_nodes_of_a_job_that_were_not_used_are_named() {
    let site = Site::new();
    prefix_of(&site, "mpicc.openmpi", "exec env -u LSB_JOBID mpirun.openmpi \"$@\"");
    site.write("tools/flux", "#!/bin/sh\ncase $2 in size) echo 3 ;; jobid) echo f2Zq ;; esac\n");
    let here = site.shell("uname -n");
    let here = here.trim();
    let lsf_hosts = format!("{here} 4 n2 4");
    let lsf = [("LSB_JOBID", "7"), ("LSB_MCPU_HOSTS", &lsf_hosts)];
    let heterogeneous = [
        ("SLURM_JOB_ID", "7"),
        ("SLURM_HET_SIZE", "2"),
        ("SLURM_JOB_NODELIST", here),
        ("SLURM_JOB_NODELIST_HET_GROUP_0", here),
        ("SLURM_JOB_NODELIST_HET_GROUP_1", "n[2-3]"),
    ];
    let flux = [("FLUX_URI", "local://$SITE/flux"), ("PATH", "$SITE/tools:/usr/bin:/bin")];
    for (job, why) in [
        (&lsf[..], "nothing ran on n2"),
        (&heterogeneous, "nothing ran on n[2-3]"),
        (&flux, "it ran on 1 of the Flux job's 3 nodes"),
    ] {
        let ran = site.run_with(job, "verify --mpi mpi --cuda none").code(0);
        let last = ran.stdout.lines().last().unwrap();
        assert!(last.contains(&format!("part of this job ({why})")), "{last}");
    }
    site.run_with(
        &[("LSB_JOBID", "7"), ("LSB_MCPU_HOSTS", &format!("{here} 4"))],
        "verify --mpi mpi",
    )
    .code(0)
    .never_says("part of this job");
}

#[requires::open_mpi]
#[test]
fn a_failing_ompi_info_skips_ucx_aloud_and_open_mpi_keeps_its_flags_with_no_version() {
    let site = Site::new();
    let mpirun =
        "[ \"$1\" != --version ] || exit 1\necho \"$@\" >> $SITE/flags\nexec mpirun.openmpi \"$@\"";
    prefix_of(&site, "mpicc.openmpi", mpirun);
    site.write("mpi/bin/ompi_info", "#!/bin/sh\nexit 1\n");
    let ran = site.run("verify --mpi mpi --json").code(0);
    assert_eq!(ran.check(HOST)["status"], "passed");
    assert!(site.read("flags").contains("--oversubscribe"));
    site.write("proof.json", &ran.stdout);
    site.run("report proof.json")
        .says("not tested: MPI through UCX (ompi_info exited with code 1)");
}
