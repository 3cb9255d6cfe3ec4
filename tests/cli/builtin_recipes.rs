//! The recipes that ship: that they plan, that their conflicts hold, and that the docs are true.

use crate::support::machine::FIXTURES;
use crate::support::{Site, have};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn every_recipe_is_embedded_and_every_release_plans_for_some_toolkit() {
    let site = Site::with_gcc("8.5.0");
    let toolkits = ["11.0.3", "12.6.85"];
    toolkits.iter().for_each(|version| site.toolkit(&format!("opt/cuda/{version}"), version));
    let recipes = site.run("info --json").code(0).json()["recipes"].as_array().unwrap().clone();
    assert_eq!(recipes.len(), std::fs::read_dir(format!("{ROOT}/recipes")).unwrap().count());
    for recipe in recipes {
        for release in recipe["releases"].as_array().unwrap() {
            let wanted = format!(
                "{}@{}",
                recipe["name"].as_str().unwrap(),
                release["version"].as_str().unwrap()
            );
            let plans = |cuda: &&str| {
                site.command(&format!("plan {wanted} --cuda {cuda}"))
                    .output()
                    .unwrap()
                    .status
                    .success()
            };
            assert!(toolkits.iter().any(plans), "{wanted}");
        }
    }
}

#[test]
fn known_conflicts_are_refused_with_their_reason() {
    for (gcc, cuda, request, reason) in [
        ("12.2.0", "13.0.88", "ucx@1.18.1", "CUDA 13 has changed"),
        ("11.4.0", "11.8.89", "ucx@1.11.2", "memory hooks"),
        ("13.3.0", "12.6.85", "ucx@1.14.1", "gcc 13"),
        ("15.1.0", "13.0.88", "ucx@1.13.1", "gcc 15"),
        (
            "14.2.0",
            "12.8.93",
            "openmpi@5.0.7 --set openmpi.oshmem=on",
            "OpenSHMEM does not compile",
        ),
        ("12.2.0", "12.6.85", "nccl@2.15.5", "CUDA 11 at most"),
        ("12.2.0", "13.0.88", "nccl-tests@2.13.6", "C++17"),
        ("12.2.0", "13.0.88", "nccl-tests@2.17.6 nccl@2.29", "changed the device interface"),
        ("10.3.0", "11.2.152", "nccl", "gcc 10.3 crashes"),
        ("12.2.0", "12.6.85", "nccl-tests --cuda none", "needs a CUDA toolkit"),
    ] {
        let site = Site::with_gcc(gcc);
        site.toolkit("usr/local/cuda", cuda);
        site.run(&format!("plan {request}")).code(2).says(reason).says("hint: ");
    }
}

#[test]
fn the_docs_table_says_what_the_recipes_say() {
    let docs = std::fs::read_to_string(format!("{ROOT}/docs/packages.md")).unwrap();
    for recipe in Site::new().run("info --json").json()["recipes"].as_array().unwrap() {
        let releases = recipe["releases"].as_array().unwrap();
        let cell = |tested: &str| {
            let versions = releases.iter().filter(|release| release["tested"] == tested);
            let versions: Vec<&str> =
                versions.map(|release| release["version"].as_str().unwrap()).collect();
            if versions.is_empty() { "-".into() } else { versions.join(", ") }
        };
        let row = format!(
            "| {} | {} | {} | {} |",
            recipe["name"].as_str().unwrap(),
            cell("gpu"),
            cell("built"),
            cell("no")
        );
        assert!(
            releases.is_empty() || docs.contains(&row),
            "docs/packages.md lacks the row\n{row}"
        );
    }
}

/// The real recipe, on a stand-in tree that takes the same make variables, with a stand-in NCCL.
fn site_with_nccl_tests() -> Site {
    let site = Site::new();
    site.standin_toolkit();
    site.nccl("opt/nccl", [2, 28, 3], "12.9");
    let makefile = "all:\n\ttest -x $(NVCC) -a -d $(CUDA_LIB)\n\techo '$(NVCC_GENCODE)' | grep -q sm_90\n\tmkdir -p build\n\
                    \t$(if $(filter 1,$(MPI)),$(MPI_HOME)/bin/mpicc -DWITH_MPI,$(CC)) main.c -I$(NCCL_HOME)/include \
                    -L$(NCCL_HOME)/lib -lnccl -o build/all_reduce_perf\n\ttouch build/common.o\n";
    let program = std::fs::read_to_string(format!("{FIXTURES}/all_reduce_standin.c")).unwrap();
    let release = site
        .package("standin", "2.17.6")
        .file("Makefile", makefile)
        .file("main.c", &program)
        .release();
    let recipe = std::fs::read_to_string(format!("{ROOT}/recipes/nccl-tests.toml")).unwrap();
    site.write(
        "recipes/nccl-tests.toml",
        &format!("{}{release}", recipe.split_once("[[release]]").unwrap().0),
    );
    site
}

#[test]
fn nccl_tests_installs_its_programs_and_the_proof_runs_them() {
    let site = site_with_nccl_tests();
    let ran = site.run("install nccl-tests --set nccl-tests.mpi=off --json").code(0);
    assert_eq!(site.shell("ls store/nccl-tests-*/bin"), "all_reduce_perf\n");
    assert_eq!(ran.check("nccl-tests: all_reduce_perf")["status"], "passed");
    assert!(
        ran.check("nccl: allreduce")["detail"].as_str().unwrap().contains("one GPU shows nothing")
    );
    // NCCL says nothing of CUDA-aware MPI.
    assert_eq!(ran.json()["level"], "built");

    site.run("verify nccl-tests --min-busbw 10").code(1);
    let wrong = site.run_with(&[("NCCL_STANDIN_WRONG", "1")], "verify nccl-tests --json").code(1);
    assert!(
        ["nccl: allreduce", "nccl-tests: all_reduce_perf"]
            .iter()
            .all(|name| wrong.check(name)["status"] == "failed")
    );
    let hang =
        site.run_with(&[("NCCL_STANDIN_HANG", "1")], "verify nccl-tests --timeout 2").code(1);
    hang.says("it passes without peer-to-peer copies").says("NCCL_P2P_DISABLE=1");
}

#[test]
fn nccl_tests_builds_on_an_mpi_and_is_launched_by_it() {
    if !have(&["mpicc.openmpi", "mpirun.openmpi"]) {
        return;
    }
    let site = site_with_nccl_tests();
    let ran = site.run("install nccl-tests --use openmpi=/usr --json").code(0);
    assert_eq!(ran.check("nccl-tests: all_reduce_perf")["status"], "passed");
    assert!(
        site.read("home/.local/state/buildhpc/logs/proof/nccl-tests-all-reduce-perf.log")
            .contains("launched by mpirun")
    );
}
