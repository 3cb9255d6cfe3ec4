//! Files that a command is told to write.

use crate::provisioning::two_releases;
use crate::support::Site;

const LOG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tables/one-gpu.log");

#[test]
fn an_output_never_replaces_an_input() {
    let site = Site::new();
    site.shell(&format!("cp {LOG} 1.log; cp {LOG} 2.log; ln -s 2.log link"));
    let before = site.snapshot("1.log 2.log");
    site.run("report --html 1.log 2.log").code(2).says("is not an HTML report").says("--force");
    site.run("report 2.log --junit 2.log").code(2).says("is an input of this command");
    site.run("report 2.log --html new.html --junit link").code(2).says("is an input");
    site.run("report 2.log --html both --junit both").code(2).says("is the HTML report");
    assert_eq!(site.snapshot("1.log 2.log"), before);
    assert!(!site.path("new.html").exists() && !site.path("both").exists());
}

#[test]
fn each_output_replaces_only_an_earlier_one_unless_forced() {
    let site = two_releases();
    site.shell("$BUILDHPC install dep; $BUILDHPC cache keygen key");
    let archive = format!("out/{}.tar.zst", site.entry("dep"));
    for (file, command) in [
        ("out/page", &*format!("report {LOG} --html out/page")),
        ("out/xml", &format!("report {LOG} --junit out/xml")),
        ("out/page", "verify dep --html out/page"),
        ("out/xml", "verify dep --junit out/xml"),
        ("out/times", "install dep --timings=out/times"),
        ("out/bundle", "doctor --bundle out/bundle"),
        ("out/cache.json", "cache push out --key key"),
        (&archive, "cache push out --key key"),
        ("out/mirror.json", "mirror out dep"),
        ("out/buildhpc-gc.1", "man out"),
    ] {
        site.shell("rm -rf out");
        site.write(file, "{\"my\": \"results\"}");
        site.run(command).code(2).says("--force");
        assert_eq!(
            site.shell("ls -A out | wc -l; cat out/*"),
            "1\n{\"my\": \"results\"}",
            "{command}"
        );
        let is_written =
            || site.shell(&format!("test -s {file}; grep -c '\"my\"' {file} || true")) == "0\n";
        site.run(&format!("{command} --force")).never_says("error");
        assert!(is_written(), "{command}");
        site.run(command).never_says("error");
        site.write(file, "");
        site.run(command).never_says("error");
        assert!(is_written(), "{command}");
    }
}

#[test]
fn devices_and_pipes_are_written_and_a_replaced_file_keeps_its_mode() {
    let site = Site::new();
    let said = site.shell(&format!(
        "$BUILDHPC report {LOG} --html /dev/null --junit /dev/null > /dev/null
         echo first > all; $BUILDHPC report {LOG} --junit /dev/stdout >> all; grep -c -e ^first -e '<testsuites' all
         mkfifo pipe; grep -c '<testsuites' pipe & $BUILDHPC report {LOG} --junit pipe > /dev/null; wait
         $BUILDHPC report {LOG} --html page > /dev/null; chmod 600 page; $BUILDHPC report {LOG} --html page > /dev/null; stat -c %a page"
    ));
    assert_eq!(said, "2\n1\n600\n");
}

#[requires::tools("git")]
#[test]
fn a_secret_key_in_a_git_checkout_is_warned_of() {
    let site = Site::new();
    site.shell("git init -q checkout; echo ignored.key > checkout/.gitignore");
    site.run("cache keygen checkout/keys/site.key").code(0).says("inside the git checkout");
    site.run("cache keygen checkout/ignored.key").code(0).never_says("warning");
}
