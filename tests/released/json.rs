//! Every key that the release printed under `--json` is still there, with its type.
//!
//! A record has a line for each path and type. `[]` is any item of a list, and `*` any key of a
//! map whose keys depend on the machine. A key that was `null` need only be there.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;

use serde_json::{Value, json};

use crate::fixture::{MPI, RELEASE, have_open_mpi, table};
use crate::support::machine::FIXTURES;
use crate::support::{Site, have};

/// Their keys name the parts of the machine's own MPI and hardware.
const MAPS: [&str; 2] = [".libraries", ".facts"];
/// Whether they hold any text depends on the machine, or on wording.
const MAY_BE_EMPTY: [&str; 4] = [".warnings", ".notes", ".lanes", ".evidence"];
/// Their values depend on how the machine's own MPI was built.
const MAY_BE_NULL: [&str; 2] = [".pml", ".transport"];

fn describe(path: &str, value: &Value, shape: &mut BTreeSet<[String; 2]>) {
    let is_among = |endings: &[&str]| endings.iter().any(|ending| path.ends_with(ending));
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| describe(&format!("{path}[]"), item, shape));
            if items.is_empty() && is_among(&MAY_BE_EMPTY) {
                shape.insert([format!("{path}[]"), "string".into()]);
            }
            "array"
        }
        Value::Object(members) => {
            for (key, member) in members {
                let key = if is_among(&MAPS) { "*" } else { key };
                describe(&format!("{path}.{key}"), member, shape);
            }
            "object"
        }
    };
    shape.insert([path.into(), kind.into()]);
    if value.is_null() && is_among(&MAY_BE_NULL) {
        shape.insert([path.into(), "string".into()]);
    }
}

fn shape_of(document: &Value) -> BTreeSet<[String; 2]> {
    let mut shape = BTreeSet::new();
    describe("", document, &mut shape);
    shape.retain(|[path, _]| !path.is_empty());
    shape
}

fn lost(record: &[[String; 2]], document: &Value) -> Vec<String> {
    let shape = shape_of(document);
    let is_kept = |[path, kind]: &[String; 2]| {
        shape.iter().any(|found| found[0] == *path && (found[1] == *kind || kind == "null"))
    };
    record.iter().filter(|line| !is_kept(line)).map(|line| line.join(": ")).collect()
}

#[track_caller]
fn assert_document_keeps(record: &str, document: &Value) {
    let name = format!("json/{record}.tsv");
    // Only for a released binary. A record that exists is never replaced.
    if std::env::var_os("PIN_RELEASE").is_some()
        && let Ok(mut file) = File::create_new(format!("{RELEASE}/{name}"))
    {
        shape_of(document).iter().for_each(|line| writeln!(file, "{}", line.join("\t")).unwrap());
    }
    let lost = lost(&table(&name), document);
    assert!(lost.is_empty(), "{document:#}\nlacks, of {name}:\n{}", lost.join("\n"));
}

#[track_caller]
fn assert_keeps(site: &Site, record: &str, code: i32, arguments: &str) {
    assert_document_keeps(record, &site.run(&format!("--json {arguments}")).code(code).json());
}

#[test]
fn a_lost_key_or_another_type_is_noticed_and_an_addition_is_not() {
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    let record = Vec::from_iter(shape_of(&parse(r#"{"a": [{"b": 1}], "c": null}"#)));
    for (document, expected) in [
        (r#"{"a": [{"b": 2, "new": 3}], "c": "known now"}"#, &[][..]),
        (r#"{"a": [{"b": "1"}], "c": null}"#, &[".a[].b: integer"]),
        (r#"{"a": [{"renamed": 1}]}"#, &[".a[].b: integer", ".c: null"]),
    ] {
        assert_eq!(lost(&record, &parse(document)), expected);
    }
}

#[test]
fn the_commands_that_use_a_store() {
    let site = Site::with_released_store();
    assert_keeps(&site, "list", 0, "list");
    assert_keeps(&site, "info", 0, "info");
    assert_keeps(&site, "info-package", 0, "info app");
    assert_keeps(&site, "prefix", 0, "prefix app");
    assert_keeps(&site, "env", 0, "env mpi");
    assert_keeps(&site, "env-horovod", 0, "env mpi --for horovod");
    assert_keeps(&site, "job", 0, "job mpi --scheduler slurm -- ./app input");
    assert_keeps(&site, "export-cyclonedx", 0, "export");
    assert_keeps(&site, "export-spack", 0, "export mpi@1.0 --format spack");
    assert_keeps(&site, "cache-keygen", 0, "cache keygen site.key");
    assert_keeps(&site, "cache-push", 0, "cache push cache app --key site.key");
    let proof = site.contents(&format!("store/proofs/{MPI}")).into_keys().next().unwrap();
    assert_keeps(&site, "report-proof", 0, &format!("report {proof}"));
    site.shell("rm recipes/solo.toml");
    assert_keeps(&site, "info-no-recipe", 0, "info solo");
}

#[test]
fn the_commands_that_maintain_a_store() {
    let site = Site::with_released_store();
    site.shell("cd store/current/app; echo changed > where; touch extra; rm bin/app-3.0");
    assert_keeps(&site, "check", 1, "check");
    assert_keeps(&site, "rollback", 0, "rollback");
    assert_keeps(&site, "remove", 0, "remove app@1.0");
    assert_keeps(&site, "gc", 0, "gc");
}

#[test]
fn the_commands_that_plan() {
    let site = Site::of_release();
    site.toolkit("usr/local/cuda", "12.6.85");
    site.write("machine/usr/bin/gfortran", "#!/bin/sh\necho 'GNU Fortran (GCC) 12.2.0'\n");
    site.shell(&format!("cp '{RELEASE}'/every-key/* recipes"));
    assert_keeps(&site, "plan", 0, "plan whole app --script");
    assert_keeps(&site, "info-options", 0, "info whole");
    assert_keeps(&site, "init", 0, "init app@1.0");
    assert_keeps(&site, "lock", 0, "lock");
    site.write("buildhpc.toml", "packages = [\"app@2.0\"]");
    assert_keeps(&site, "lock-changed", 0, "lock");
    site.write("buildhpc.toml", "packages = [\"app\"]\n[stack.one]\n[stack.two]\n");
    assert_keeps(&site, "plan-stacks", 0, "plan");
}

#[test]
fn a_plan_for_rocm() {
    if !have(&["gcc"]) {
        return;
    }
    let site = Site::of_release();
    site.standin_rocm("opt/rocm", "6.2.0");
    site.shell(&format!("cp '{RELEASE}'/every-key/* recipes"));
    assert_keeps(&site, "plan-rocm", 0, "plan whole --rocm auto");
}

#[test]
fn the_commands_that_fetch_and_build() {
    if !have(&["make", "gcc"]) {
        return;
    }
    let mut site = Site::of_release();
    site.copy_in("mirror");
    assert_keeps(&site, "mirror", 0, "mirror copy app@3.0 --mirror mirror");
    assert_keeps(&site, "install", 0, "install app@3.0 --mirror mirror");
    assert_keeps(&site, "install-no-verify", 0, "install app@1.0 --mirror mirror --no-verify");
    assert_keeps(&site, "check-rebuild", 0, "check app@3.0 --rebuild --mirror mirror");
    let archive = site.package("demo", "1.0").archive();
    assert_keeps(&site, "recipe-new", 0, &format!("recipe new {} --into new", archive.display()));
    assert_keeps(&site, "recipe-lint", 0, "recipe lint new");

    // A PBS that runs the job at once, here.
    site.set("PATH", site.expand("$SITE/pbs:/usr/bin:/bin"));
    site.write("pbs/qsub", "#!/bin/sh\n(cd /; env -i bash $OLDPWD/job.sh)\necho 7.server\n");
    site.write(
        "pbs/qstat",
        "#!/bin/sh\nprintf 'Job Id: 7.server\\n    job_state = F\\n    Exit_status = 0\\n'\n",
    );
    site.write("pbs/qdel", "#!/bin/sh\n");
    assert_keeps(&site, "verify-submit", 0, "verify app --submit --scheduler pbs");
}

#[test]
fn the_commands_that_need_no_store() {
    let site = Site::with_gcc("12.2.0");
    site.copy_in("logs");
    assert_keeps(&site, "report-logs", 0, "report logs/nccl-tests.log logs/osu.log --min-busbw 0");
    site.write("failed.log", "cc1: fatal error: No space left on device\n");
    assert_keeps(&site, "explain", 0, "explain failed.log");
    site.write(
        "matrix.tsv",
        "cuda\tlibrary\tversion\ta100\tnote\n11.8\tnccl\t2.15.5-1\tyes\tOurs\n",
    );
    assert_keeps(&site, "compat", 0, "compat --cuda 11.8 --matrix matrix.tsv");
    assert_keeps(&site, "completions", 0, "completions bash");
    assert_keeps(&site, "man", 0, "man pages");
    // Its exit code depends on this machine's limits and disks.
    assert_document_keeps("doctor", &site.run("doctor --json").json());
    for of in ["project", "recipe"] {
        // How a JSON Schema lays out its definitions is free to change.
        let mut printed = site.run(&format!("schema {of} --json")).code(0).json();
        printed["document"].as_object_mut().unwrap().retain(|key, _| key != "definitions");
        let properties = printed["document"]["properties"].as_object_mut().unwrap();
        properties.values_mut().for_each(|property| property.as_object_mut().unwrap().clear());
        assert_document_keeps(&format!("schema-{of}"), &printed);
    }
}

#[test]
fn a_proof_that_passed() {
    if have_open_mpi() {
        assert_keeps(&Site::with_released_store(), "verify", 0, "verify mpi");
    }
}

/// What only GPUs and real nodes fill in is seen by passing a saved proof through `report`.
#[test]
fn a_proof_of_gpus_and_links() {
    let site = Site::new();
    let saved = site.shell(&format!("cat '{FIXTURES}'/store-format-1/proofs/*/*.json"));
    let mut proof: Value = serde_json::from_str(&saved).unwrap();
    let node = |name| json!({ "name": name, "condition": "healthy", "detail": "", "facts": {} });
    proof["cluster"] = json!({
        "scheduler": "slurm",
        "launcher": "mpirun",
        "nodes": [node("a"), node("b")],
        "links": [{ "nodes": ["a", "b"], "memory": "device", "gb_per_s": 12.5, "alone": true }],
        "rounds": 1,
        "memories": ["host", "device"],
        "exclude": [],
    });
    site.write("proof.json", &proof.to_string());
    assert_keeps(&site, "report-gpus", 0, "report proof.json");
}

#[test]
fn a_failed_proof() {
    if have_open_mpi() {
        assert_keeps(&Site::with_released_store(), "verify-failed", 1, "verify mpi@2.0");
    }
}

#[test]
fn a_proof_of_several_nodes() {
    if !have_open_mpi() {
        return;
    }
    // Each "node" is this host under another name, which is why the proof fails.
    let mut site = Site::new();
    site.set("PATH", site.expand("$SITE/bin:/usr/bin:/bin"));
    site.write(
        "bin/ssh",
        "#!/bin/sh\nshift $(($# - 3))\nNODE=$1 BUILDHPC_SYSROOT=$SITE/$1 exec /bin/sh -s\n",
    );
    site.write("bin/uname", "#!/bin/sh\necho \"$NODE\"\n");
    site.write("mpi/bin/mpicc", "#!/bin/sh\nexec mpicc.openmpi \"$@\"\n");
    site.write(
        "mpi/bin/mpirun",
        "#!/bin/sh\n[ \"$1\" = -f ] && shift 2\n[ \"$1\" = -n ] && exec mpirun.openmpi \
         --allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 \"$@\"\n",
    );
    for (node, driver) in [("a", "550.54.15"), ("b", "550.54.15"), ("c", "535.104.05")] {
        site.write(
            &format!("{node}/proc/driver/nvidia/version"),
            &format!("NVRM version: NVIDIA UNIX x86_64 Kernel Module  {driver}  Tue\n"),
        );
    }
    assert_keeps(&site, "verify-nodes", 1, "verify --mpi mpi --hosts a,b,c");
}
