//! The release's commands, flags, variables and exit codes.
//!
//! The binary is asked whether it accepts each one, so the help's text and layout are free to change.

use rustix::process::Signal;

use crate::fixture::{APP_2, table};
use crate::support::server::{Reply, Server};
use crate::support::{Site, have, wait_until};

/// What comes before `--help` is parsed, and nothing is run.
fn accepts(site: &Site, words: &str) -> bool {
    site.command(&format!("{words} --help")).output().unwrap().status.success()
}

/// The ways to write one row of commands.tsv.
fn spellings(kind: &str, name: &str, samples: &str) -> Vec<String> {
    let each =
        |joint: &'static str| samples.split(' ').map(move |value| format!("{name}{joint}{value}"));
    match kind {
        "command" => vec![String::new()],
        "arguments" => vec![samples.into()],
        "switch" => vec![name.into()],
        "value" => each(" ").chain(each("=")).collect(),
        "optional" => each("=").chain([name.into()]).collect(),
        "any-number" => vec![name.into(), format!("{name} {samples}")],
        _ => panic!("no such kind: {kind}"),
    }
}

#[test]
fn every_command_flag_and_argument_is_still_accepted() {
    let site = Site::new();
    let rows = table::<4>("commands.tsv");
    let commands: Vec<&String> =
        rows.iter().filter(|[_, kind, ..]| kind == "command").map(|row| &row[0]).collect();
    let mut lines = Vec::new();
    for [command, kind, name, samples] in &rows {
        for words in spellings(kind, name, samples) {
            if command == "*" {
                lines.push(words.clone());
                lines.extend(commands.iter().map(|command| format!("{command} {words}")));
            } else {
                lines.push(format!("{command} {words}"));
            }
        }
    }
    lines.retain(|line| !accepts(&site, line));
    assert!(lines.is_empty(), "no longer accepted:\n{}", lines.join("\n"));
}

/// Without this, the test above could pass on a binary that has nothing but `--help`.
#[test]
fn the_probe_notices_what_is_not_accepted() {
    let site = Site::new();
    for words in [
        "no-such-command",
        "cache no-such-command",
        "install --no-such-flag",
        "install --store",
        "install --offline=yes",
        "install --scheduler no-such-scheduler",
        "prefix one too-many",
        "schema no-such-schema",
    ] {
        assert!(!accepts(&site, words), "{words}");
    }
}

#[test]
fn help_and_version_keep_their_spellings() {
    let site = Site::new();
    for words in ["-V", "--version"] {
        assert!(site.run(words).code(0).stdout.starts_with("buildhpc "), "{words}");
    }
    for words in ["-h", "help", "install -h", "help install", "help cache push"] {
        assert!(!site.run(words).code(0).stdout.is_empty(), "{words}");
    }
}

#[test]
fn each_variable_still_stands_for_its_flag() {
    let site = Site::with_released_store();
    let run = |name: &str, value: &str, words: &str| site.run_with(&[(name, value)], words);
    let listed = run("BUILDHPC_STORE", "$SITE/other", "list --json").code(0).json();
    assert_eq!(listed["store"], site.expand("$SITE/other"));
    run("BUILDHPC_STACK", "stable", "prefix app").code(0).says(APP_2);
    site.write("other.toml", "packages = [\"solo@1.0\"]");
    assert_eq!(run("BUILDHPC_FILE", "other.toml", "plan --json").code(0).version("solo"), "1.0");
    site.shell("mkdir more; mv recipes/base.toml more");
    run("BUILDHPC_RECIPES", "$SITE/recipes:$SITE/more", "plan app").code(0);
    for (file, library) in [("a.tsv", "first"), ("b.tsv", "second")] {
        site.write(file, &format!("cuda\tlibrary\tversion\ta100\n11.8\t{library}\t1.0\tyes\n"));
    }
    run("BUILDHPC_MATRIX", "a.tsv:b.tsv", "compat first second").code(0);
    run("BUILDHPC_MATRIX", "absent.tsv", "doctor").code(2).says("absent.tsv");
    for (name, sound, unsound, words) in [
        ("BUILDHPC_JOBS", "2", "many", "plan solo"),
        ("BUILDHPC_ORIGIN", "upstream,debian", "nowhere", "plan solo"),
    ] {
        run(name, sound, words).code(0);
        run(name, unsound, words).code(2).says(unsound);
    }
}

#[test]
fn the_build_folders_variable_is_still_obeyed() {
    if !have(&["make", "gcc"]) {
        return;
    }
    let site = Site::new();
    site.package("demo", "1.0").before_compiling("pwd -P > $SITE/built-in").publish("");
    site.shell("mkdir scratch");
    site.run_with(&[("BUILDHPC_BUILD_DIR", "$SITE/scratch")], "install demo").code(0);
    assert!(site.read("built-in").starts_with(&site.expand("$SITE/scratch/")));
}

#[test]
fn each_exit_code_keeps_its_meaning() {
    let site = Site::with_released_store();
    site.run("verify app").code(0);
    site.run("verify app --require gpu").code(3);
    for refused in ["--no-such-flag", "install no-such-package", "prefix no-such-package"] {
        site.run(refused).code(2);
    }
    site.run("exec app -- sh -c 'exit 42'").code(42);
    site.shell("rm store/current/app/bin/app");
    site.run("verify app").code(1);
    site.run("check app").code(1);

    let server = Server::start(|_, _| Reply::Stall(Vec::new()));
    site.demo_from(&[&server.url], &"0".repeat(64));
    let mirror = site.start(site.command("mirror downloads demo"), "log");
    wait_until("it has asked", || !server.requests().is_empty());
    mirror.signal(Signal::INT);
    mirror.finish().code(130);
}
