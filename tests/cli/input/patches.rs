//! A patch does what GNU patch would, or is refused.

use crate::support::{Ran, Site};

const CHANGE: &str = "--- a/note\n+++ b/note\n@@ -2 +2 @@\n-two\n+deux\n";
const LIST: &str = "find . -type f -printf '%p %m\\n' -exec cat {} \\; | sort";

/// The package installs its own tree.
fn install_with(patch: &str) -> (Site, Ran) {
    let site = Site::new();
    let package = site
        .package("demo", "1.0")
        .file("tree/other", "other\n")
        .file("tree/note", "one\ntwo\nthree\n");
    package.publish("install = ['sh', '-c', 'mkdir -p $0; cp -pr tree $0', '{{ destdir }}{{ prefix }}']\n[[patch]]\nfile = 'fix.patch'");
    let in_tree = regex::Regex::new(r"( [ab]/|(?:rename|copy) (?:from|to) )").unwrap();
    site.write("recipes/fix.patch", &in_tree.replace_all(patch, "${1}tree/"));
    let ran = site.run("install demo");
    (site, ran)
}

#[requires::tools("patch")]
#[test]
fn the_forms_that_diff_and_git_write_give_what_gnu_patch_gives() {
    let by_git = format!("diff --git a/note b/note\n{CHANGE}");
    for patch in [
        CHANGE.trim_end(),
        &CHANGE.replace("b/note", "b/note.new"),
        "--- a/new\t1970-01-01 00:00:00 +0000\n+++ b/new\t2026-01-01 00:00:00 +0000\n@@ -0,0 +1 @@\n+new\n",
        "--- a/other\n+++ /dev/null\n@@ -1 +0,0 @@\n-other\n",
        &format!(
            "diff --git a/other b/moved\nsimilarity index 100%\nrename from other\nrename to moved\n{by_git}"
        ),
        &format!(
            "diff --git a/other b/twin\nsimilarity index 100%\ncopy from other\ncopy to twin\n{by_git}"
        ),
        &format!(
            "Subject: why\n\ndiff --git a/other b/other\nold mode 100644\nnew mode 100755\n{by_git}-- \n2.47.3\n"
        ),
        "diff --git a/run b/run\nnew file mode 100755\n--- /dev/null\n+++ b/run\n@@ -0,0 +1 @@\n+true\n",
    ] {
        let (site, ran) = install_with(patch);
        ran.code(0);
        let by_gnu = "cd sources/demo-1.0; chmod 644 tree/*; umask 22; (cat ../../recipes/fix.patch; echo) | patch -s -p1";
        let expected = site.shell(&format!("{by_gnu}; cd tree; {LIST}"));
        assert_eq!(site.shell(&format!("cd store/current/demo/tree; {LIST}")), expected, "{patch}");
    }
}

#[test]
fn what_cannot_be_applied_is_never_left_out() {
    for (patch, words) in [
        ("--- /dev/null\n+++ b/note\n@@ -0,0 +1 @@\n+new\n", "note: it exists already"),
        ("--- a/note\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n", "more than the patch would delete"),
        (&format!("Binary files a/x and b/x differ\n{CHANGE}"), "binary patches are not supported"),
        (
            &format!("{CHANGE}diff --git a/other b/other\nold mode 100644\nnew mode 100755\n"),
            "mixes git's form",
        ),
        (&CHANGE.replace("two\n", "two\r\n"), "some of its lines end in CRLF"),
        (
            "diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+..\n",
            "cannot make a link",
        ),
    ] {
        install_with(patch).1.code(1).says(words);
    }
}

/// Comparing the whole hunk at every line would take hours of CPU time.
#[test]
fn a_long_stale_hunk_is_refused_and_does_not_hang() {
    const LINES: usize = 200_000;
    let kinds: [fn(usize) -> String; 2] = [|number| format!("{number}\n"), |_| "0x00,\n".into()];
    for line in kinds {
        let site = Site::new();
        let table: String = (0..2 * LINES).map(line).collect();
        site.package("demo", "1.0").file("table", &table).publish("[[patch]]\nfile = 'fix.patch'");
        let removed: String = (1..LINES).map(|number| format!("-{}", line(number))).collect();
        site.write(
            "recipes/fix.patch",
            &format!("--- a/table\n+++ b/table\n@@ -1,{LINES} +1 @@\n{removed}-stale\n+new\n"),
        );
        let install = site.script(&[], "ulimit -t 30; exec $BUILDHPC install demo").output();
        Ran::from(install.unwrap()).code(1).says("table: error applying hunk #1");
    }
}
