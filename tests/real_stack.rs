//! Real builds, from Debian's source packages and against conda-forge's CUDA. Each takes minutes,
//! so `cargo test` leaves them to `scripts/test` and `scripts/test-slow`.

use std::path::PathBuf;

use duct::cmd;
use serde_json::{Value, json};

const STACK: &str = "openmpi@5.0.7 ucx@1.13.1";

struct Home {
    folder: tempfile::TempDir,
    /// The flags that choose the toolkit.
    cuda: &'static str,
}

impl Home {
    fn new() -> Self {
        let has_conda = cmd!("bash", "-c", ". scripts/system-packages.sh; has_conda").run().is_ok();
        if !has_conda {
            assert!(std::env::var_os("CI").is_none(), "micromamba, mamba or conda is needed");
            eprintln!(
                "SKIPPED: all of CUDA, as there is no micromamba, mamba or conda to fetch it with"
            );
        }
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Self { folder, cuda: if has_conda { "--cuda 12.6 --fetch-cuda" } else { "--cuda none" } }
    }

    fn has_cuda(&self) -> bool {
        self.cuda != "--cuda none"
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs a script that must succeed, in which `$BUILDHPC` keeps everything in this folder.
    #[track_caller]
    fn shell(&self, script: &str) -> String {
        let shell = cmd!("bash", "-euo", "pipefail", "-c", script).dir(self.folder.path());
        let folders =
            [("BUILDHPC_STORE", "store"), ("XDG_CACHE_HOME", "cache"), ("XDG_STATE_HOME", "state")];
        let shell =
            folders.iter().fold(shell, |shell, (name, folder)| shell.env(name, self.path(folder)));
        let shell =
            shell.env("BUILDHPC", env!("CARGO_BIN_EXE_buildhpc")).env("BUILDHPC_ORIGIN", "debian");
        let output = shell.stdout_capture().unchecked().run().unwrap();
        let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        assert!(output.status.success(), "`{script}` failed:\n{text}");
        text
    }

    #[track_caller]
    fn install(&self, request: &str) -> Value {
        let outcome = serde_json::from_str(
            &self.shell(&format!("$BUILDHPC install {request} {} --json", self.cuda)),
        )
        .unwrap();
        assert_eq!(
            self.shell("find state/buildhpc/logs -name '*.first-try'"),
            "",
            "a speed-up did not suit"
        );
        outcome
    }

    /// Only a package's own configure counts: it hands its flags on to those that it bundles.
    fn assert_configure_knew_every_flag(&self) {
        let complaints = "for log in state/buildhpc/logs/*/configure.log; do head -5 $log | grep 'unrecognized options' || true; done";
        assert_eq!(self.shell(complaints), "");
    }
}

#[track_caller]
fn named<'a>(outcome: &'a Value, list: &str, name: &str) -> &'a Value {
    let found = outcome[list].as_array().unwrap().iter().find(|item| item["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {outcome:#}"))
}

#[test]
#[ignore = "scripts/test runs it"]
fn the_stack_builds_from_a_cold_store_and_is_proved() {
    let home = Home::new();
    let outcome = home.install(&format!("{STACK} --require host"));
    for feature in ["verbs", "rdmacm", "mlx5"] {
        assert_eq!(named(&outcome, "packages", "ucx")["options"][feature], true, "{feature}");
    }
    for path in ["default", "ucx"] {
        let check = named(&outcome, "checks", &format!("host: {path}, 2 ranks"));
        assert!(
            check["status"] == "passed"
                && check["detail"].as_str().unwrap().contains("524288512000")
        );
    }
    if home.has_cuda() {
        assert_eq!(named(&outcome, "checks", "cuda: probe")["status"], "passed");
        assert!(
            named(&outcome, "checks", "built: openmpi")["detail"]
                .as_str()
                .unwrap()
                .contains("the CUDA plug-in")
        );
    }
    home.assert_configure_knew_every_flag();
    assert_eq!(home.shell("grep -rlE '/buildhpc-[0-9]+/|[.]staging-' store/*-*/ || true"), "");
    assert_eq!(home.install(STACK)["built"], json!([]));

    let program = "#include <mpi.h>\n#include <stdio.h>\nint main(void) { int n; MPI_Init(0, 0); \
                   MPI_Comm_size(MPI_COMM_WORLD, &n); printf(\"%d\\n\", n); return MPI_Finalize(); }";
    std::fs::write(home.path("size.c"), program).unwrap();
    let as_a_user = "eval \"$($BUILDHPC env openmpi)\"; mpicc size.c -o size; mpirun --allow-run-as-root --oversubscribe -n 3 ./size";
    assert_eq!(home.shell(as_a_user), "3\n3\n3");
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn plain_gives_the_same_files() {
    let home = Home::new();
    home.install(STACK);
    home.shell("mkdir fast; mv store/*-*/ fast");
    home.install(&format!("{STACK} --plain"));
    assert_eq!(
        home.shell(
            "for entry in fast/*; do diff -r --no-dereference $entry store/${entry#fast/}; done"
        ),
        ""
    );
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn open_mpi_4_builds_and_is_proved() {
    let home = Home::new();
    assert_eq!(
        named(&home.install("openmpi@4.1.4 ucx@1.13.1"), "checks", "host: ucx, 2 ranks")["status"],
        "passed"
    );
    home.assert_configure_knew_every_flag();
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn ucx_builds_with_our_own_autotools() {
    let home = Home::new();
    let built = home.install("m4 autoconf automake libtool ucx@1.13.1")["built"].clone();
    assert_eq!(built, json!(["m4", "autoconf", "libtool", "automake", "ucx"]));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn nccl_builds() {
    let home = Home::new();
    if home.has_cuda() {
        assert_eq!(
            named(&home.install("nccl@2.29.7 --gpu-arch 90"), "checks", "built: nccl")["status"],
            "passed"
        );
    }
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn conda_forges_open_mpi_is_proved() {
    let home = Home::new();
    if home.has_cuda() {
        home.shell("conda=$(command -v micromamba mamba conda | head -1 || true); $conda create -yq -p ./mpi -c conda-forge openmpi ucx");
        assert!(
            home.shell("$BUILDHPC verify --mpi mpi --cuda none").contains("passed, at level host")
        );
    }
}
