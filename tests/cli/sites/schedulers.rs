//! Which schedulers Open MPI, or PRRTE for it, is built for.

use crate::support::Site;

#[test]
fn slurm_and_grid_engine_are_always_built_and_pbs_where_it_is() {
    let site = Site::with_gcc("12.2.0");
    for (request, launcher) in [("openmpi@4", "openmpi"), ("openmpi@5", "prrte")] {
        let package = site.run(&format!("plan {request} --json")).code(0).package(launcher);
        for word in ["--with-slurm", "--with-sge", "--without-tm"] {
            assert!(package.to_string().contains(word), "{word}");
        }
        site.run(&format!("plan {request} --scheduler pbs")).code(2).says("--use pbs=PREFIX");
    }
    site.write("machine/opt/pbs/19.2.8/include/tm.h", "");
    site.write("machine/opt/pbs/19.2.8/lib/libpbs.so", "");
    for (request, launcher) in [("openmpi@4", "openmpi"), ("openmpi@5", "prrte")] {
        let package = site.run(&format!("plan {request} --json")).code(0).package(launcher);
        assert!(
            package.to_string().contains(&site.expand("--with-tm=$SITE/machine/opt/pbs/19.2.8"))
        );
    }
}

#[test]
fn open_mpi_5_passes_its_scheduler_options_to_prrte() {
    let site = Site::with_gcc("12.2.0");
    let ran = site.run("plan openmpi@5 --set openmpi.sge=off --json").code(0);
    assert_eq!(ran.package("prrte")["options"]["sge"], false);
    site.run("plan openmpi@5 --set prrte.sge=off")
        .code(2)
        .says("`--set openmpi.sge=off` sets both");
    site.run("plan openmpi --set openmpi.sge=off --scheduler sge").code(2).says("turns off");
}
