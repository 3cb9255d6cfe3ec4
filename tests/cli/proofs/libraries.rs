//! Which MPI library the ranks really load.

use super::{assert_blames, faulty_mpi, prefix_of};
use crate::support::Site;

const LIBMPI: &str = "$(mpicc.openmpi --showme:libdirs | cut -d' ' -f1)/libmpi.so";

#[requires::open_mpi]
#[test]
fn another_mpi_in_ld_preload_fails_under_any_name() {
    let site = Site::new();
    prefix_of(&site, "mpicc.openmpi", "exec mpirun.openmpi \"$@\"");
    site.shell(&format!("cp -L {LIBMPI} libmpi_site.so"));
    let assert_is_caught = || {
        let preload = [("LD_PRELOAD", "$SITE/libmpi_site.so")];
        let ran = site.run_with(&preload, "verify --mpi mpi --json").code(1);
        assert_blames(&ran, "host: library", "environment");
        assert_eq!(ran.json()["level"], "built");
    };
    // First with only wrapper scripts in the prefix, then with a library of its own.
    assert_is_caught();
    site.shell(&format!("mkdir mpi/lib; cp -L {LIBMPI} mpi/lib/libmpi.so.40"));
    assert_is_caught();
}

#[requires::open_mpi]
#[test]
fn a_profiler_or_the_mpis_own_library_may_be_preloaded() {
    let site = Site::new();
    faulty_mpi(&site, "none");
    prefix_of(&site, "mpicc.openmpi", "exec mpirun.openmpi \"$@\"");
    let preload = format!("$SITE/interpose.so:{}", site.shell(&format!("echo {LIBMPI}")).trim());
    site.run_with(&[("LD_PRELOAD", &preload), ("FAULT", "none")], "verify --mpi mpi").code(0);
}
