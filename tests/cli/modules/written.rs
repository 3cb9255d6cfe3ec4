//! The modulefiles that an install leaves in its store.

use std::os::unix::fs::MetadataExt;

use super::{AWKWARD, both_tools, install_labelled};
use crate::support::Site;

const HELLO: &str = "#include <mpi.h>\n#include <stdio.h>\nint main(void)\n{\n    int size;\n    MPI_Init(0, 0);\n    \
                     MPI_Comm_size(MPI_COMM_WORLD, &size);\n    printf(\"%d\", size);\n    return MPI_Finalize();\n}\n";

/// A release whose programs hand over to Debian's Open MPI, or whose launcher starts nothing.
fn mpi_release(site: &Site, version: &str, works: bool) -> String {
    let mpirun = if works { "exec mpirun.openmpi \"$@\"" } else { "exit 0" };
    site.package_of_files("mympi", version, &["share/man/man1/mpicc.1", "lib/pkgconfig/mpi.pc"])
        .file("tree/bin/mpicc", "#!/bin/sh\nexec mpicc.openmpi \"$@\"\n")
        .file("tree/bin/mpirun", &format!("#!/bin/sh\n{mpirun}\n"))
        .release()
}

fn mpi_recipe(site: &Site, releases: &str) {
    let variables = "[env]\nMPI_HOME = \"{{ prefix }}\"\nMPIROOT = \"{{ prefix }}\"";
    site.recipe("mympi", "role = \"mpi\"\nuses = [\"cuda\"]", releases, variables);
}

#[requires::open_mpi]
#[requires::module_tools]
#[test]
fn an_mpi_is_loaded_used_and_unloaded_without_a_trace() {
    let site = Site::new();
    site.toolkit("usr/local/cuda", "12.6.85");
    mpi_recipe(&site, &mpi_release(&site, "4.1.0", true));
    site.run("install mympi --no-verify").code(0);
    site.write("hello.c", HELLO);
    let prefix = site.prefix("mympi").display().to_string();
    for tool in both_tools() {
        let said = site.under(
            tool,
            r#"export MPI_HOME=/mine
            before=$(state)
            module load mympi/4.1.0-cuda12.6
            echo "$(command -v mpicc) $MPI_HOME $MPIROOT $PKG_CONFIG_PATH $CMAKE_PREFIX_PATH ${MANPATH%%:*} ${MANPATH: -1} ${LD_LIBRARY_PATH-unset}"
            mpicc hello.c -o hello
            mpirun --allow-run-as-root --oversubscribe -n 2 ./hello
            module unload mympi
            diff <(echo "$before") <(state)"#,
        );
        let expected = "P/bin/mpicc P P P/lib/pkgconfig P P/share/man : unset\n22";
        assert_eq!(said.replace(&prefix, "P"), expected, "{tool:?}");
    }
}

#[requires::module_tools]
#[test]
fn two_mpis_are_never_loaded_together() {
    let site = Site::new();
    mpi_recipe(&site, &(mpi_release(&site, "1.0", true) + &mpi_release(&site, "2.0", true)));
    site.run("install mympi@2.0 --no-verify").code(0);
    site.run("install mympi@1.0 --no-verify").code(0);
    site.site_module("mpich/4.0", "setenv THEIRS 1");
    for tool in both_tools() {
        let said = site.under(
            tool,
            "(module load mpich/4.0; module load mympi || :; loaded)
             module load mympi; loaded
             module load mympi/2.0 || :; loaded | grep -c :  || :",
        );
        assert_eq!(said, "mpich/4.0\nmympi/1.0\n0\n", "{tool:?}");
    }
}

#[test]
fn the_folder_follows_the_store_and_keeps_what_is_not_ours() {
    let site = Site::new();
    install_labelled(&site, "first");
    let first = site.prefix("labelled").file_name().unwrap().to_str().unwrap().to_owned();
    let folder = "store/modules/tcl/labelled";
    site.write(&format!("{folder}/mine"), "#%Module1.0\n");
    let mut install = site.command("install labelled --no-verify --set labelled.label=second");
    assert!(install.output().unwrap().status.success());
    let older = format!("1.0-{}", &first["labelled-1.0-".len()..][..7]);
    assert_eq!(site.listing(folder), [".version", "1.0", &older, "mine"]);
    assert!(site.read(&format!("{folder}/1.0")).contains("second"));

    let inode = || site.path(&format!("{folder}/1.0")).metadata().unwrap().ino();
    let before = inode();
    assert!(install.output().unwrap().status.success());
    std::fs::remove_file(site.path(&format!("{folder}/{older}"))).unwrap();
    assert!(install.output().unwrap().status.success());
    assert_eq!(inode(), before);
    assert!(site.read(&format!("{folder}/{older}")).contains("first"));

    site.run("install labelled --no-verify --set labelled.label=third --stack trial").code(0);
    assert!(site.read(&format!("{folder}/1.0")).contains("second"));
    site.run("rollback").code(0);
    assert!(site.read(&format!("{folder}/1.0")).contains("first"));

    site.run("remove labelled --all").code(0);
    assert_eq!(site.listing(folder), ["mine"]);
    assert_eq!(site.listing("store/modules"), ["tcl"]);
}

#[test]
fn installs_at_the_same_time_each_get_their_module() {
    let site = Site::new();
    let names = ["a", "b", "c", "d"];
    for name in names {
        site.package_of_files(name, "1.0", &["bin/program"]).publish("");
    }
    site.shell(
        "for name in a b c d; do $BUILDHPC install $name --no-verify 2>$name.log & done; wait",
    );
    assert_eq!(site.listing("store/modules/tcl"), names);
    assert_eq!(site.listing("store/modules/lua"), names);
    assert_eq!(site.shell("grep -h warning ?.log || :"), "");
}

#[requires::module_tools]
#[test]
fn a_value_stays_text_or_is_left_out_by_name() {
    let (site, broken) = (Site::new(), Site::new());
    install_labelled(&site, &format!("{AWKWARD} & : |"));
    install_labelled(&broken, "one\ntouch owned").says("leaves out LABEL");
    let script = r#"before=$(state); module load labelled; printf %s "${LABEL-unset}"
                    module unload labelled; diff <(echo "$before") <(state); test ! -e owned"#;
    for tool in both_tools() {
        assert_eq!(site.under(tool, script), format!("{AWKWARD} & : |"), "{tool:?}");
        assert_eq!(broken.under(tool, script), "unset", "{tool:?}");
    }
}

#[requires::module_tools]
#[test]
fn the_users_own_manual_path_comes_back_as_it_was() {
    let site = Site::new();
    install_labelled(&site, "");
    for tool in both_tools() {
        let script = "for path in /mine :/mine; do export MANPATH=$path
                      module load labelled; module unload labelled; echo $MANPATH; done";
        assert_eq!(site.under(tool, script).replace("::", ":"), "/mine\n:/mine\n", "{tool:?}");
    }
}

#[test]
fn a_padded_prefix_is_not_shown() {
    let site = Site::new();
    site.package_of_files("demo", "1.0", &["bin/demo"])
        .publish("[env]\nDEMO_HOME = \"{{ prefix }}\"");
    site.run("install demo --relocatable").code(0);
    let set = site.run("env demo --json").code(0).json()["set"].take();
    assert_eq!(set["DEMO_HOME"].as_str(), site.prefix("demo").to_str());
    assert!(site.read("store/modules/lua/demo/1.0.lua").contains(&set["DEMO_HOME"].to_string()));
}

#[requires::module_tools]
#[test]
fn the_library_path_is_set_where_the_store_asks_for_it() {
    let site = Site::new();
    install_labelled(&site, "");
    site.run("install labelled --ld-library-path").code(0);
    let expected = format!("{}/lib\n", site.prefix("labelled").display());
    assert_eq!(site.run("exec labelled -- printenv LD_LIBRARY_PATH").stdout, expected);
    for tool in both_tools() {
        assert_eq!(site.under(tool, "module load labelled; echo $LD_LIBRARY_PATH"), expected);
    }
}
