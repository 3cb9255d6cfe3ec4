//! An unchanged recipe keeps its hash, so the release's stores, mirrors, locks and caches still serve.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::fixture::{
    APP_1, APP_2, APP_3, BASE_1, BASE_2, ENTRIES, FAILED_MPI, MPI, TOOL, have_open_mpi, read,
    set_of, strings, table,
};
use crate::store::{MODULES, assert_stacks_are_as_released};
use crate::support::server::Server;
use crate::support::{Site, have};

#[test]
fn installing_what_the_store_holds_builds_nothing_and_leaves_the_modules() {
    let site = Site::with_released_store();
    let contents = || ENTRIES.map(|entry| site.contents(&format!("store/{entry}")));
    let before = contents();
    // The sources are nowhere to be found, so a build would fail.
    for request in [
        "app@3.0",
        if have_open_mpi() { "mpi@1.0" } else { "mpi@1.0 --no-verify" },
        "--stack stable solo@1.0 app@2.0",
        "--stack next solo@2.0 app@3.0 --set app.fast=on",
    ] {
        let installed = site.run(&format!("install {request} --json")).code(0).json();
        assert_eq!([&installed["built"], &installed["unpacked"]], [&json!([]); 2], "{request}");
        site.assert_modules(&MODULES);
    }
    assert_stacks_are_as_released(&site);
    assert_eq!(site.entries(), set_of(&ENTRIES));
    assert!(contents() == before, "an entry has changed");
    // Nothing was switched, so the state before this one is still the release's.
    assert_eq!(site.run("rollback --json").code(0).json()["current"]["app"], APP_2);
}

#[test]
fn installing_the_failed_build_again_fails_and_switches_nothing() {
    if !have_open_mpi() {
        return;
    }
    let site = Site::with_released_store();
    let ran = site.run("install mpi@2.0 --json").code(1);
    assert_eq!(ran.json()["built"], json!([]));
    assert_eq!(ran.package("mpi")["prefix"], site.entry(FAILED_MPI));
    assert_eq!(site.prefix("mpi"), site.path("store").join(MPI));
    site.assert_modules(&MODULES);
}

#[test]
fn a_new_build_joins_the_store_with_its_dependency_and_its_permissions() {
    if !have(&["make"]) {
        return;
    }
    let site = Site::with_released_store();
    site.copy_in("mirror");
    let installed = site.run("install app@1.0 --set app.fast=on --offline --mirror mirror --json");
    assert_eq!(installed.code(0).json()["built"], json!(["app"]));
    assert_eq!(site.prefix("app").metadata().unwrap().permissions().mode() & 0o777, 0o775);
    assert_eq!(site.run("exec app -- base").code(0).stdout, "base 1.0\n");
    site.run("rollback").code(0);
    assert_stacks_are_as_released(&site);
    site.assert_modules(&[("app", APP_3), ("mpi", MPI), ("mpi/2.0", "")]);
}

#[test]
fn an_entry_is_repaired_from_its_own_lock() {
    if !have(&["make"]) {
        return;
    }
    let site = Site::with_released_store();
    site.copy_in("mirror");
    let set_aside = site.contents("store/set-aside");
    site.shell("rm recipes/*; echo changed > store/current/app/where");
    site.run(&format!("check {APP_3} --repair --offline --mirror mirror")).code(0);
    assert_stacks_are_as_released(&site);
    site.run(&format!("check {APP_3} --rebuild --offline --mirror mirror")).code(0);
    let now = site.contents("store/set-aside");
    assert!(set_aside.iter().all(|(file, text)| now.get(file) == Some(text)));
}

#[test]
fn the_mirror_serves_an_offline_install() {
    if !have(&["make"]) {
        return;
    }
    let site = Site::of_release();
    site.copy_in("mirror");
    let before = site.contents("mirror");
    site.run("install app@1.0 --offline --mirror mirror").code(0);
    assert_eq!(site.entries(), set_of(&[APP_1, BASE_1, TOOL]));
    assert_eq!(site.run("exec app -- app").code(0).stdout, "app 1.0\n");
    assert!(site.contents("mirror") == before, "the mirror has changed");
}

#[test]
fn the_mirror_is_added_to_and_keeps_what_it_had() {
    if !have(&["make", "gcc"]) {
        return;
    }
    let site = Site::of_release();
    site.copy_in("mirror");
    site.package("demo", "1.0").publish("");
    let before = site.contents("mirror/sha256");
    site.run("mirror mirror demo").code(0);
    let after = site.contents("mirror/sha256");
    assert_eq!(after.len(), before.len() + 1);
    assert!(before.iter().all(|(file, bytes)| after.get(file) == Some(bytes)));

    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    let (then, now) = (parse(&read("mirror/mirror.json")), parse(&site.read("mirror/mirror.json")));
    for (digest, names) in then["files"].as_object().unwrap() {
        assert_eq!(&now["files"][digest], names);
    }
    assert_eq!(now["files"].as_object().unwrap().len(), after.len());
    site.shell("rm -r sources");
    site.run("install demo app@3.0 --offline --mirror mirror").code(0);
    assert_eq!(site.prefix("app"), site.path("store").join(APP_3));
}

#[test]
fn the_lock_installs_from_its_cache_with_no_rebuild() {
    for is_served in [false, true] {
        let site = Site::of_release();
        site.copy_in("shipped");
        // A node has only the lock's copies of the recipes.
        site.shell("rm recipes/*");
        let server = Server::of_folder(site.path("shipped/cache"));
        let cache = if is_served { &server.url } else { "shipped/cache" };
        let ran = site.run(&format!(
            "install --file shipped/buildhpc.toml --locked --cache-only --cache {cache} \
             --trust shipped/site.key.pub --json"
        ));
        let installed = ran.code(0).json();
        assert_eq!(installed["built"], json!([]));
        assert_eq!(strings(&installed["unpacked"]), set_of(&["app", "base"]));
        assert_eq!(site.entries(), set_of(&[APP_2, BASE_2]));
        assert_eq!(site.read("store/current/app/where").trim(), site.entry(APP_2));
        assert_eq!(site.run("exec app -- base").code(0).stdout, "base 2.0\n");
        site.run("check").code(0);
        assert_eq!(site.read("shipped/buildhpc.lock"), read("shipped/buildhpc.lock"));
    }
}

#[test]
fn the_cache_is_added_to_and_keeps_what_it_had() {
    let site = Site::with_released_store();
    site.copy_in("shipped");
    let mut archives = site.contents("shipped/cache");
    archives.retain(|file, _| !file.ends_with("cache.json"));
    site.run("cache keygen new.key").code(0);
    site.run("cache push shipped/cache app@1.0 --key new.key").code(0);
    let after = site.contents("shipped/cache");
    assert!(archives.iter().all(|(file, bytes)| after.get(file) == Some(bytes)));
    let index = site.read("shipped/cache/cache.json");
    assert!([APP_1, APP_2, BASE_1, BASE_2].iter().all(|entry| index.contains(entry)), "{index}");
}

#[test]
fn the_lock_of_open_mpi_keeps_its_hashes() {
    let mut site = Site::of_release();
    // This machine's own build tools and scheduler must stay out of the plan.
    site.set("PATH", site.path("machine/usr/bin"));
    site.copy_in("openmpi");
    // A toolkit's path counts in a hash unless it was fetched into the store.
    site.toolkit_laid_out("store/toolkits/cuda-12.6", ".", "lib64", "12.6.85");
    site.write("store/toolkits/cuda-12.6/buildhpc-toolkit.json", "{ \"format\": 1 }");
    let planned = site.run("plan --file openmpi/buildhpc.toml --locked --json").code(0).json();
    let row = |package: &Value| {
        ["stack", "name", "version", "hash"].map(|key| package[key].as_str().unwrap().to_owned())
    };
    let mut found: Vec<_> = planned["packages"].as_array().unwrap().iter().map(row).collect();
    let mut released = table::<4>("openmpi/hashes.tsv");
    found.sort();
    released.sort();
    assert_eq!(found, released);
    site.run("lock --file openmpi/buildhpc.toml --locked").code(0);
}
