//! Whole runs of the main commands: the exit code, standard output and standard error of each.
//!
//! After a deliberate change, `SNAPSHOTS=overwrite cargo test --test cli snapshots` rewrites the files.

use regex::Regex;

use crate::provisioning::two_releases;
use crate::support::Site;
use crate::support::server::Server;

/// What differs from one machine or moment to the next, and what stands for it.
const FILTERS: [(&str, &str); 8] = [
    (r"-[0-9a-f]{12}\b", "-HASH"),
    (r"\b[0-9a-f]{12}\b", "HASH"),
    (r"(?m)^\[ *[0-9.]+s\] ", "[TIME] "),
    (r"\d{4}-\d\d-\d\d \d\d:\d\d UTC on [^:]+", "DATE on HOST"),
    (r"\d{4}-\d\d-\d\d", "YYYY-MM-DD"),
    (r"gcc \d+\.\d+\.\d+", "gcc VERSION"),
    (r"freed \d+ \w+", "freed SIZE"),
    (r"(?m)^\[TIME\] \w+: waiting for \w+\n", ""),
];

fn transcript(site: &Site, commands: &[&str]) -> String {
    let mut all = String::new();
    for command in commands {
        let output = site.command(command).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let code = output.status.code().unwrap();
        all += &format!(
            "$ buildhpc {command}\n--- stdout\n{stdout}--- stderr\n{stderr}--- exit {code}\n\n"
        );
    }
    all = all.replace(&site.expand("$SITE"), "SITE");
    FILTERS.iter().fold(all, |text, (pattern, stand_in)| {
        Regex::new(pattern).unwrap().replace_all(&text, *stand_in).into_owned()
    })
}

#[test]
fn the_help() {
    let commands = ["--help", "install --help", "verify --help"];
    snapbox::assert_data_eq!(
        transcript(&Site::new(), &commands),
        snapbox::file!["snapshots/help.txt"].raw()
    );
}

#[test]
fn a_package_from_plan_to_removal() {
    let commands = [
        "plan dep",
        "install dep",
        "install dep",
        "plan demo@1.0",
        "install demo@1.0",
        "install demo@2.0",
        "list",
        "verify demo",
        "prefix demo",
        "env demo",
        "exec demo -- demo",
        "check",
        "rollback",
        "withdraw demo@2.0",
        "remove demo@2.0",
        "gc",
    ];
    snapbox::assert_data_eq!(
        transcript(&two_releases(), &commands),
        snapbox::file!["snapshots/life.txt"].raw()
    );
}

#[test]
fn mistakes_on_the_command_line() {
    let commands = [
        "install",
        "install dmeo",
        "install demo@3",
        "plan demo --set demo.cdua=on",
        "prefix demo",
        "verify",
        "instal",
    ];
    snapbox::assert_data_eq!(
        transcript(&two_releases(), &commands),
        snapbox::file!["snapshots/mistakes.txt"].raw()
    );
}

#[test]
fn a_benchmark_log_and_a_failure_log() {
    let site = Site::new();
    site.shell(concat!("cp ", env!("CARGO_MANIFEST_DIR"), "/tests/tables/four-ranks.log ."));
    site.write("job.log", "CUDA driver version is insufficient for CUDA runtime version\n");
    let commands =
        ["report four-ranks.log", "report four-ranks.log --min-busbw 9000", "explain job.log"];
    snapbox::assert_data_eq!(
        transcript(&site, &commands),
        snapbox::file!["snapshots/logs.txt"].raw()
    );
}

#[test]
fn verbose_shows_decisions_and_children_on_standard_error_without_secrets() {
    let site = two_releases();
    let server = Server::of_folder(site.path("sources"));
    let command = &format!("install dep --mirror {}", server.url.replace("://", "://me:hunter2@"));
    let ran = site
        .run_with(&[("CCACHE_REMOTE_TOKEN", "hunter2")], &format!("{command} -vv"))
        .code(0)
        .never_says("hunter2");
    assert!(
        ran.stderr.contains("DEBUG")
            && ran.stderr.contains("running `./configure")
            && !ran.stdout.contains("DEBUG"),
        "{}",
        ran.stderr
    );
    site.run("install dep").code(0).never_says("DEBUG");
}
