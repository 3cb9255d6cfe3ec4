//! A terminal that goes away, or forbids output, under a real interactive shell.

use std::io::Write;
use std::process::{Child, Stdio};

use rustix::process::Signal;

use super::{held_up, wait_for_build};
use crate::support::{Site, is_running, wait_until};

/// The tests themselves may run under `nohup`.
const HEED_HANGUPS: &str = "--default-signal=HUP";
const ERASE_LINE: &str = "\x1b[2K";
/// The script outlives a hang-up, so that it can record the exit code.
const INSTALL: &str = "#!/bin/sh\ntrap : HUP\n$BUILDHPC install demo\necho $? > $SITE/code\n";

/// `script` holds the terminal's other end, as sshd would.
struct Login<'a> {
    site: &'a Site,
    script: Child,
}

impl<'a> Login<'a> {
    fn to(site: &'a Site) -> Self {
        held_up(site, "demo").publish("");
        site.write("install", INSTALL);
        let mut script = site.script(
            &[HEED_HANGUPS, "TERM=xterm"],
            "exec script -qfc 'exec bash --norc -i' /dev/null",
        );
        let screen = std::fs::File::create(site.path("screen")).unwrap();
        Self { site, script: script.stdin(Stdio::piped()).stdout(screen).spawn().unwrap() }
    }

    fn types(&mut self, keys: &str) {
        self.script.stdin.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    fn wait_to_see(&self, words: &str) {
        wait_until(&format!("the screen shows {words:?}"), || {
            self.site.read("screen").contains(words)
        });
    }
}

/// The connection drops.
impl Drop for Login<'_> {
    fn drop(&mut self) {
        let _ = (self.script.kill(), self.script.wait());
    }
}

fn exit_code(site: &Site) -> String {
    wait_until("the install has ended", || site.has("code") && site.read("code").ends_with('\n'));
    site.read("code").trim().into()
}

#[track_caller]
fn assert_finishes(site: &Site) {
    // An interrupt would have ended the held step by now.
    std::thread::sleep(std::time::Duration::from_millis(500));
    site.write("release", "");
    assert_eq!(exit_code(site), "0", "{}", site.read("screen"));
    site.run("prefix demo").code(0);
}

#[track_caller]
fn assert_left_nothing(site: &Site, build: &str) {
    assert!(!is_running(build));
    assert_eq!(site.shell("find store -name '*lease*' -o -name 'demo-*'"), "");
}

#[requires::tools("script", "bash")]
#[test]
fn a_background_build_outlives_a_logout_or_a_dropped_connection() {
    for logs_out in [true, false] {
        let site = Site::new();
        let mut login = Login::to(&site);
        login.types("./install &\n");
        wait_for_build(&site);
        if logs_out {
            login.types("exit\n");
            login.script.wait().unwrap();
        }
        drop(login);
        assert_finishes(&site);
    }
}

#[requires::tools("script", "bash")]
#[test]
fn a_background_build_prints_plain_lines_even_under_tostop() {
    let site = Site::new();
    let mut login = Login::to(&site);
    login.types("stty tostop; ./install &\n");
    wait_for_build(&site);
    assert_finishes(&site);
    login.wait_to_see("demo: configure");
    login.wait_to_see("demo 1.0: passed");
    assert!(!site.read("screen").contains(ERASE_LINE));
}

#[requires::tools("script", "bash")]
#[test]
fn a_build_that_was_moved_to_the_background_outlives_its_terminal() {
    let site = Site::new();
    let mut login = Login::to(&site);
    login.types("./install\n");
    wait_for_build(&site);
    login.wait_to_see(ERASE_LINE);
    login.types("\x1a");
    login.wait_to_see("Stopped");
    login.types("bg; sleep 1; echo moved $?\n");
    login.wait_to_see("moved 0");
    drop(login);
    assert_finishes(&site);
}

#[requires::tools("script", "bash")]
#[test]
fn a_foreground_build_ends_with_its_terminal() {
    let site = Site::new();
    let mut login = Login::to(&site);
    login.types("./install\n");
    let build = wait_for_build(&site);
    drop(login);
    assert_eq!(exit_code(&site), "130");
    assert_left_nothing(&site, &build);
}

#[test]
fn without_a_terminal_sighup_ends_the_build() {
    let site = Site::new();
    held_up(&site, "demo").publish("");
    let install =
        site.start(site.script(&[HEED_HANGUPS, "setsid"], "exec $BUILDHPC install demo"), "log");
    let build = wait_for_build(&site);
    install.signal(Signal::HUP);
    install.finish().code(130);
    assert_left_nothing(&site, &build);
}
