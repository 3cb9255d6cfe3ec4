//! Attributes that say what a test requires of the machine. They go above `#[test]`:
//!
//! ```text
//! #[requires::tools("cmake", "zstd")]
//! #[test]
//! fn a_cmake_project_installs() {}
//! ```
//!
//! Rust's test harness cannot skip a test once it has started, so the machine is examined when the
//! test is compiled. If something is missing, the test is marked `ignored, missing: NAME`, unless
//! `CI` is set. A test that runs without what it requires fails.

use std::process::{Command, Stdio};

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// Files, each given by its name in `/usr/bin` or by a path, which may be relative to the checkout.
#[proc_macro_attribute]
pub fn tools(names: TokenStream, test: TokenStream) -> TokenStream {
    let names = names.to_string();
    let names = names.split(',').map(|name| name.trim().trim_matches('"'));
    names.filter(|name| !name.is_empty()).fold(test, |test, name| {
        let dir = if name.contains('/') { "" } else { "/usr/bin/" };
        require(name, &format!("test -e {dir}{name}"), test)
    })
}

/// Debian's Open MPI.
#[proc_macro_attribute]
pub fn open_mpi(_: TokenStream, test: TokenStream) -> TokenStream {
    require("Open MPI", "test -e /usr/bin/mpicc.openmpi && test -e /usr/bin/mpirun.openmpi", test)
}

/// Both Lmod and Environment Modules, at the paths that `tests/cli/modules/tools.rs` uses.
#[proc_macro_attribute]
pub fn module_tools(_: TokenStream, test: TokenStream) -> TokenStream {
    let file = "usr/lib/*/modulecmd.tcl";
    let condition = format!("ls /{file} || ls target/environment-modules/{file}");
    let test = require("Environment Modules", &condition, test);
    require("Lmod", "test -e /usr/share/lmod/lmod/libexec/lmod", test)
}

#[proc_macro_attribute]
pub fn chromium(_: TokenStream, test: TokenStream) -> TokenStream {
    let condition =
        "command -v chromium || command -v chromium-browser || command -v google-chrome";
    require("Chromium", condition, test)
}

/// The right to run a command as another user.
#[proc_macro_attribute]
pub fn another_user(_: TokenStream, test: TokenStream) -> TokenStream {
    require("root and setpriv", "test $(id -u) = 0 && test -e /usr/bin/setpriv", test)
}

/// The right to have private mounts and a private host name.
#[proc_macro_attribute]
pub fn namespaces(_: TokenStream, test: TokenStream) -> TokenStream {
    require("user namespaces", "unshare --map-root-user --mount --uts true", test)
}

/// What `tests/cluster/rig.sh` uses to start its hosts.
#[proc_macro_attribute]
pub fn cluster(_: TokenStream, test: TokenStream) -> TokenStream {
    require("root and apt-get", "unshare --mount --net true && command -v apt-get", test)
}

/// `condition` is a shell command that succeeds if the machine has `name`.
fn require(name: &str, condition: &str, test: TokenStream) -> TokenStream {
    let reason = format!("missing: {name}");
    let mut tokens: Vec<TokenTree> = test.into_iter().collect();
    let Some(TokenTree::Group(body)) = tokens.pop() else { panic!("expected a test function") };

    // `option_env!` makes cargo compile the test again when `CI` changes.
    let mut statements = parse(&format!(
        r#"const _: Option<&str> = option_env!("CI");
        assert!(
            std::process::Command::new("/bin/sh").args(["-c", {condition:?}]).output().unwrap().status.success(),
            {reason:?}
        );"#
    ));
    statements.extend(body.stream());
    let mut checked_body = Group::new(Delimiter::Brace, statements);
    checked_body.set_span(body.span());
    tokens.push(checked_body.into());

    let mut output = TokenStream::new();
    if std::env::var_os("CI").is_none() && !holds(condition) {
        // The test may have another `ignore`. The harness prints the reason of the first.
        output = parse(&format!("#[allow(unused_attributes)] #[ignore = {reason:?}]"));
    }
    output.extend(tokens);
    output
}

fn holds(condition: &str) -> bool {
    let checkout = std::env::var_os("CARGO_MANIFEST_DIR").expect("cargo compiles the tests");
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", condition]).current_dir(checkout).stdout(Stdio::null()).stderr(Stdio::null());
    shell.status().expect("/bin/sh runs").success()
}

fn parse(code: &str) -> TokenStream {
    code.parse().expect("the generated code is valid")
}
