//! Every command obeys `buildhpc.toml`, and a bare `verify` leaves no MPI out.

use crate::provisioning::two_releases;
use crate::support::Site;

#[test]
fn verify_takes_its_requirements_from_the_file_and_from_its_stack() {
    let site = two_releases();
    site.shell("$BUILDHPC install dep; $BUILDHPC install dep --stack easy");
    site.write("buildhpc.toml", "require = [\"multi-node\"]\n[stack.easy]\nrequire = [\"built\"]");
    site.run("verify").code(3).says("but not multi-node");
    site.run("verify --require built").code(0);
    site.run("verify --stack easy").code(0);
    site.write("buildhpc.toml", "min-busbw = 1");
    site.run("verify dep").code(1).says("cannot be checked without nccl-tests");
}

#[test]
fn the_other_commands_take_their_flags_from_the_file() {
    let site = two_releases();
    site.run("install dep").code(0);
    site.write(
        "buildhpc.toml",
        "scheduler = \"pbs\"\nmin-busbw = 9000\ncuda = \"11.8\"\noffline = true",
    );
    site.run("job dep -- dep").code(0).says("#PBS");
    site.run("job dep --scheduler slurm -- dep").code(0).says("#SBATCH");
    let log = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tables/four-ranks.log");
    site.run(&format!("report {log}")).code(1).says("9000");
    site.run(&format!("report {log} --file /dev/null")).code(0);
    site.run("doctor").says("11.8");
    site.run("compat ucx").code(0).says("only CUDA 11.8").never_says("12.6");
    site.run("recipe new http://127.0.0.1:9/demo-1.0.tar.gz")
        .says("cannot fetch")
        .never_says("refused");
}

#[test]
fn a_package_that_only_has_a_source_or_a_copy_is_not_asked_for() {
    let site = two_releases();
    site.write("buildhpc.toml", "source = { dep = \"sources/dep-1.0\" }");
    site.run("plan").code(2).says("no package was named");
    site.write(
        "buildhpc.toml",
        "source = { dep = \"sources/dep-1.0\" }\n[demo]\nversion = \"1.0\"",
    );
    site.run("install").code(0);
    assert_eq!(site.listing("store/current"), ["demo"]);
}

#[requires::open_mpi]
#[test]
fn each_of_two_mpis_is_proved() {
    let site = Site::new();
    for name in ["ampi", "zmpi"] {
        site.recipe(name, "role = \"mpi\"", &site.wrapped_mpi(name, "1.0"), "");
    }
    site.write("zmpi-is-broken", "");
    site.run("install ampi zmpi").code(1).says("ampi 1.0: passed").says("zmpi 1.0: FAILED");
    site.shell("rm zmpi-is-broken; $BUILDHPC install ampi zmpi --no-verify; $BUILDHPC install ampi zmpi; touch zmpi-is-broken");
    let proved = site.run("verify --json").code(1).json();
    assert!(
        proved["subject"] == "zmpi 1.0" && proved["proofs"][0]["level"] == "host",
        "{proved:#}"
    );
    site.run("env --for horovod").code(2).says("several MPIs: ampi, zmpi");
    site.write("buildhpc.toml", "packages = [\"ampi\"]");
    site.run("verify").code(0).never_says("zmpi");
}

#[test]
fn an_entry_keeps_only_its_own_part_of_a_proof() {
    let site = two_releases();
    site.package("other", "1.0").publish("");
    site.shell("$BUILDHPC install demo other; $BUILDHPC verify");
    assert_eq!(
        site.shell("cat store/proofs/other-*/* | grep -o '\"built: .*' | sort -u"),
        "\"built: other\",\n"
    );
    let stored = site.run("install demo other --json").code(0);
    for name in ["built: dep", "built: demo", "built: other"] {
        assert_eq!(stored.check(name)["status"], "passed");
    }
}
