//! A clock that is off, against the file system's, the source's or an earlier proof's.

use crate::support::Site;

const YEAR: i64 = 365 * 86_400;

#[test]
fn a_wrong_clock_is_named_and_the_build_goes_on() {
    for (seconds, words) in [
        (-30 * YEAR, "this machine's clock is off: it says"),
        (-3600, "s behind that of the file system"),
        (3600, "s ahead of that of the file system"),
    ] {
        let site = Site::new();
        site.package("demo", "1.0").publish("");
        site.run_with_clock_off(seconds, site.command("install demo")).code(0).says(words);
        site.run_with_clock_off(seconds, site.command("doctor")).says(words);
        site.run("install demo --store other").code(0).never_says("clock");
    }
}

#[test]
fn a_source_from_the_future_is_named_and_builds() {
    let site = Site::new();
    // As automake's configure checks, and as its makefiles decide whether to regenerate.
    let checks = "touch new; test ! configure -nt new; test ! configure -ot Makefile";
    let package = site.package("demo", "1.0").before_compiling(&checks.replace(';', " &&"));
    site.shell("touch -d 2099-01-01 sources/demo-1.0/configure; touch -d 2098-01-01 sources/demo-1.0/Makefile");
    package.publish("");
    site.run("install demo")
        .code(0)
        .says("its source is dated 2099-01-01")
        .says("the clock is off");
}

#[test]
fn a_pass_that_was_dated_ahead_does_not_hide_a_later_failure() {
    let site = Site::new();
    site.package("demo", "1.0")
        .publish("[[check]]\nrun = [\"test\", \"!\", \"-e\", \"$SITE/broken\"]");
    site.run_with_clock_off(10 * YEAR, site.command("install demo")).code(0);
    site.write("broken", "");
    site.run("verify demo").code(1);
    site.run("list").says("FAILED");
    site.shell("rm broken");
    site.run("verify demo").code(0);
    site.run("list").never_says("FAILED");
}
