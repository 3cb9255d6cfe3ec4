use super::two_releases;
use crate::support::Site;

#[test]
fn the_file_says_what_flags_do_however_it_was_saved() {
    let site = two_releases();
    let by_flags = site.run("plan demo@1.0 --set demo.cuda=on --json").package("demo");
    for text in [
        "packages = [\"demo@1.0\"]\nset = [\"demo.cuda=on\"]\n",
        "\u{feff}packages = [\"Demo\"]\r\n\r\n[demo]\r\nversion = \"1.0\"\r\ncuda = true\r\n",
        "packages = \"demo@1\"\nset.demo.cuda = true",
        "[demo]\nversion = 1\ncuda = \"on\"",
    ] {
        site.write("buildhpc.toml", text);
        assert_eq!(site.run("plan --json").code(0).package("demo"), by_flags, "{text}");
    }
    let overruled = site.run("plan demo@2 --set demo.cuda=off --json").package("demo");
    assert!(overruled["version"] == "2.0" && overruled["options"]["cuda"] == false);
    site.run("plan dep").code(0).never_says("demo");
}

#[test]
fn flags_win_over_the_file_and_that_over_the_users_settings() {
    let site = Site::new();
    let store =
        |flags: &str| site.shell(&format!("env -u BUILDHPC_STORE $BUILDHPC list --json {flags}"));
    site.write("home/.config/buildhpc/config.toml", "store = \"~/mine\"");
    assert!(store("").contains("/home/mine\""));
    site.write("site/buildhpc.toml", "store = \"../shared\"");
    assert!(store("--file site").contains(&site.expand("\"$SITE/shared\"")));
    assert!(store("--file site/buildhpc.toml --store other").contains("/other\""));
}

#[test]
fn a_mistake_gets_its_line_and_a_hint() {
    let site = two_releases();
    for (text, place, words) in [
        ("packages = [\"demo\"]\ncuda = 12.10", "2:8", "put it in quotes"),
        ("packages = [\"demo\"]\n[demo]\nversion = 1.10", "3:11", "put it in quotes"),
        ("pakages = [\"demo\"]", "1:1", "did you mean `packages`?"),
        ("gpu_arch = 80", "1:1", "did you mean `gpu-arch`?"),
        ("[demo]\nversion = \"1.0\"\ncdua = true", "3:1", "did you mean `cuda`?"),
        ("packages = [\"dep\", \"dmeo\"]", "1:20", "did you mean `demo`?"),
        ("offline = \"yes\"", "1:11", "true or false"),
        ("[stack.a]\nstore = \"x\"", "2:1", "move it to the top"),
        ("[stack.cuda12.6]\ncuda = \"12.6\"", "1:15", "needs quotes"),
        ("[stack.\"../x\"]", "1:8", "not a stack's name"),
        ("packages = [\"demo\"", "1:19", "provisioning.md"),
    ] {
        site.write("buildhpc.toml", text);
        site.run("plan").code(2).says(&format!("buildhpc.toml:{place}")).says(words);
    }
}

#[test]
fn init_writes_a_file_for_this_machine_and_never_replaces_one() {
    let site = Site::with_gcc("12.2.0");
    site.toolkit("usr/local/cuda", "12.6.85");
    site.run("init").code(0);
    assert!(site.read("buildhpc.toml").contains("packages = [\"openmpi\"]\ncuda = \"12.6\"\n"));
    assert_eq!(site.run("plan --json").json(), site.run("plan openmpi --json").json());
    site.run("init ucx").code(2).says("exists already");
}

#[test]
fn named_stacks_share_builds_and_each_has_its_own_current_ones() {
    let site = two_releases();
    site.write(
        "buildhpc.toml",
        "packages = [\"demo@2\"]\n[stack.new]\n[stack.\"old-1.0\".demo]\nversion = \"1.0\"\n",
    );
    let stacks = site.run("install --json").code(0).json()["stacks"].clone();
    assert_eq!(
        (stacks["new"]["built"].as_array().unwrap().len(), &stacks["old-1.0"]["built"]),
        (2, &serde_json::json!(["demo"]))
    );
    assert_eq!(site.run("exec demo --stack new -- demo").stdout, "demo 2.0\n");
    assert_eq!(site.shell("store/stacks/old-1.0/demo/bin/demo"), "demo 1.0\n");
    assert_eq!(site.run("install --locked --json").code(0).package("demo")["stack"], "new");
    site.run("prefix demo").code(2).says("name one with `--stack`");
    site.run("prefix dep").code(0);
    site.run("prefix demo --stack nwe").code(2).says("did you mean `new`?");
    site.run("install --stack nwe").code(2).says("did you mean `new`?");
}

#[test]
fn a_release_is_added_without_copying_the_recipe() {
    let site = two_releases();
    site.write(
        "recipes/demo.releases.toml",
        &(site.package("demo", "3.0").release() + &site.package("demo", "1.0").release()),
    );
    site.write("buildhpc.toml", "packages = [\"demo\"]");
    assert_eq!(site.run("lock --json").code(0).version("demo"), "3.0");
    site.shell("rm recipes/demo.toml");
    site.run("install --locked").code(0).says("demo 3.0 is installed");
    site.write("recipes/hwloc.releases.toml", "[[release]]\nversion = \"9.0\"\n[build]\n");
    site.run("plan hwloc").code(2).says("hwloc.releases.toml:3:2");
    site.write("recipes/hwloc.releases.toml", &crate::support::package::paper_releases(&["9.0"]));
    assert_eq!(site.run("plan hwloc --json").version("hwloc"), "9.0");
}
