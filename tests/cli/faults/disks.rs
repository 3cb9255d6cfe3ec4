//! Real file systems that are full, read-only or noexec, each mounted for one script.

use crate::support::{Ran, Site};

const FULL: &str = "No space left on device";

/// Runs `script` with a file system of these options at `disk`. The package `old` must then still work.
fn on_a_disk(options: &str, variables: &str, script: &str) -> Ran {
    let site = Site::new();
    site.package("old", "1.0").publish("");
    site.package("demo", "1.0").publish("");
    let heavy = site.package("heavy", "1.0");
    site.shell("head -c 2000000 /dev/urandom > sources/heavy-1.0/ballast");
    heavy.publish("");
    site.package("noisy", "1.0").before_compiling("head -c 9000000 /dev/zero > waste").publish("");
    let overflow = "mkdir -p $0; head -c 200000000 /dev/zero > $0/waste";
    site.package("huge", "1.0").publish(&format!(
        "install = ['sh', '-c', '{overflow}', '{{{{ destdir }}}}{{{{ prefix }}}}']"
    ));
    site.run_with_mounts(&format!(
        "mkdir disk; mount -t tmpfs -o {options} disk disk; set -a; {variables}

         fill() {{ cat /dev/zero > disk/filler 2> /dev/null || true; }}
         status=0; {script} || status=$?
         rm -f disk/filler; [ ! -e $BUILDHPC_STORE/current/old ] || $BUILDHPC check >&2 || exit 99
         exit $status"
    ))
}

#[requires::namespaces]
#[test]
fn a_full_disk_is_named_wherever_it_is_met() {
    let (store, build) = ("BUILDHPC_STORE=$SITE/disk/store", "BUILDHPC_BUILD_DIR=$SITE/disk");
    on_a_disk("size=1m", store, "$BUILDHPC install demo").code(2).says("a disk that is too full");
    on_a_disk("size=110m", store, "$BUILDHPC install old; $BUILDHPC install huge")
        .code(1)
        .says(FULL)
        .says("is full")
        .says("intact");
    on_a_disk("size=1m", build, "$BUILDHPC install heavy").code(1).says(FULL).says("/disk/");
    on_a_disk("size=4m", build, "$BUILDHPC install noisy").code(1).says(FULL).says("is full");
    on_a_disk("size=1m", build, "fill; $BUILDHPC install demo").code(1).says(FULL).says("/disk/");
    on_a_disk("size=1m", "XDG_CACHE_HOME=$SITE/disk", "$BUILDHPC install heavy")
        .code(1)
        .says(FULL)
        .says("XDG_CACHE_HOME");
    on_a_disk("size=1m", "XDG_STATE_HOME=$SITE/disk", "fill; $BUILDHPC install demo")
        .code(1)
        .says(FULL)
        .says("/disk/buildhpc/logs");
    on_a_disk("size=1m", "TMPDIR=$SITE/disk", "fill; $BUILDHPC install demo --build-dir tmp")
        .code(0)
        .says(FULL)
        .says("/tmp stands in");
}

#[requires::namespaces]
#[test]
fn a_full_store_can_be_emptied() {
    let script = "$BUILDHPC install old; $BUILDHPC install demo; fill; $BUILDHPC gc; fill; $BUILDHPC remove demo";
    on_a_disk("size=110m", "BUILDHPC_STORE=$SITE/disk/store", script)
        .code(0)
        .says("removed demo-1.0")
        .says("intact");
}

#[requires::namespaces]
#[test]
fn a_lock_that_does_not_fit_leaves_the_old_one() {
    let script =
        "cd disk; echo 'packages = [\"old\"]' > buildhpc.toml; $BUILDHPC lock; cp buildhpc.lock ..
                  echo 'packages = [\"demo\"]' > buildhpc.toml; cd ..; fill
                  $BUILDHPC lock --file disk || cmp buildhpc.lock disk/buildhpc.lock";
    on_a_disk("size=1m", "", script).code(0).says(FULL);
}

#[requires::namespaces]
#[test]
fn a_read_only_store_is_named_and_still_serves() {
    let then = |command: &str| {
        let script =
            format!("$BUILDHPC install old; mount -o remount,ro,bind disk; $BUILDHPC {command}");
        on_a_disk("size=200m", "BUILDHPC_STORE=$SITE/disk/store", &script)
    };
    then("install demo").code(2).says("it is mounted read-only");
    then("remove old").code(1).says("it is mounted read-only").says("intact");
    then("gc").code(1).says("it is mounted read-only");
    then("install old && $BUILDHPC verify old && $BUILDHPC exec old -- old")
        .code(0)
        .says("old 1.0\n");
}

#[requires::namespaces]
#[test]
fn noexec_is_named_or_passed_over() {
    on_a_disk("noexec", "", "$BUILDHPC install demo --build-dir disk")
        .code(2)
        .says("it is mounted noexec");
    on_a_disk("noexec", "", "$BUILDHPC install demo --store disk")
        .code(2)
        .says("is mounted noexec");
    on_a_disk("noexec", "TMPDIR=$SITE/disk", "$BUILDHPC install demo").code(0);
}
