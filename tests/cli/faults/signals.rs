//! Ctrl-C, SIGTERM, and the orphans of `kill -9`. How soon the children end is a benchmark's matter.

use rustix::process::Signal;

use super::{held_up, wait_for_build};
use crate::support::server::{Reply, Server};
use crate::support::{Site, is_running, wait_until};

const STUBBORN: &str = "#!/bin/sh\ntrap '' INT TERM HUP\necho $$ >> $SITE/children\nwhile test -d $SITE; do sleep 0.1; done\n";

#[test]
fn ctrl_c_and_sigterm_end_every_child_however_it_hides() {
    for signal in [Signal::INT, Signal::TERM] {
        let site = Site::new();
        site.write("stubborn", STUBBORN);
        // One outlives a step that succeeded; the others leave the group, the environment or both.
        let hiders = "setsid $SITE/stubborn & env -i $SITE/stubborn & setsid env -i $SITE/stubborn & $SITE/stubborn";
        site.package("demo", "1.0")
            .before_compiling(hiders)
            .publish("[[prepare]]\nrun = [\"sh\", \"-c\", \"setsid $SITE/stubborn &\"]");
        let install = site.start(site.command("install demo"), "log");
        wait_until("all have started", || {
            site.has("children") && site.read("children").lines().count() == 5
        });
        install.signal(signal);
        install.finish().code(130);
        // They would go on for as long as the site lasts.
        wait_until("all have ended", || !site.read("children").lines().any(is_running));
        site.run("prefix demo").code(2);
    }
}

#[test]
fn ctrl_c_leaves_nothing_in_the_store_and_ends_a_wait_for_it() {
    let site = Site::new();
    held_up(&site, "demo").publish("");
    let first = site.start(site.command("install demo"), "first");
    let build = wait_for_build(&site);
    let second = site.start(site.command("install demo"), "second");
    wait_until("the second waits", || {
        second.has_said(&format!("waiting for process {} on ", first.id()))
    });
    second.signal(Signal::INT);
    second.finish().code(130);
    assert!(is_running(&build));
    first.signal(Signal::INT);
    first.finish().code(130);
    assert!(!is_running(&build));
    assert_eq!(site.listing("store"), [""; 0]);
}

#[test]
fn ctrl_c_ends_a_stalled_download() {
    let site = Site::new();
    let server = Server::start(|_, _| Reply::Stall(Vec::new()));
    site.demo_from(&[&server.url], &site.demo_archive().1);
    let mut patient = site.command("install demo");
    patient.env("BUILDHPC_HTTP_TIMEOUT", "3600");
    let install = site.start(patient, "log");
    wait_until("it has asked", || !server.requests().is_empty());
    install.signal(Signal::INT);
    wait_until("it has ended", || !is_running(&install.id().to_string()));
    install.finish().code(130);
}

#[test]
fn an_orphan_that_writes_to_the_prefix_is_ended_by_the_next_run() {
    for first in ["gc", "install demo"] {
        let site = Site::new();
        let install = "#!/bin/sh\nmkdir -p $1/bin; cp demo $1/bin; test ! -e $SITE/stuck || exit 0\n\
                       echo $$ > $SITE/stuck\nwhile test -d $SITE; do mkdir -p $1; date > $1/spoilt; sleep 0.01; done\n";
        site.package("demo", "1.0")
            .file("put", install)
            .publish("install = [\"./put\", \"{{ prefix }}\"]");
        let killed = site.start(site.command("install demo"), "log");
        let orphan = wait_for_build(&site);
        drop(killed);
        site.run("prefix demo").code(2);
        assert!(is_running(&orphan));

        site.run(first).code(0);
        assert!(!is_running(&orphan));
        assert_eq!(site.shell("find store -name spoilt; find tmp -type f"), "");
        site.run("install demo").code(0);
        site.run("check").code(0);
    }
}
