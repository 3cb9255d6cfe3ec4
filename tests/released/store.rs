//! A store that the release made keeps opening, and no command loses a part of it wrongly.

use serde_json::Value;

use crate::fixture::{
    APP_1, APP_2, APP_3, APP_3_FAST, BASE_1, BASE_2, ENTRIES, FAILED_MPI, MPI, SOLO_1, SOLO_2,
    TOOL, have_open_mpi, set_of, strings,
};
use crate::support::Site;

/// What `module load` gave. `solo` is only in named stacks, and its newer build is version 1.0.
pub const MODULES: [(&str, &str); 8] = [
    ("app", APP_3),
    ("app/2.0", APP_2),
    ("app/3.0", APP_3),
    ("app/3.0-48ae7ce", APP_3_FAST),
    ("base", BASE_2),
    ("mpi", MPI),
    ("mpi/2.0", ""),
    ("solo", SOLO_1),
];

#[track_caller]
fn assert_gives(site: &Site, selector: &str, entry: &str) {
    assert_eq!(site.prefix(selector).to_str().unwrap(), site.entry(entry), "prefix {selector}");
}

#[track_caller]
pub fn assert_stacks_are_as_released(site: &Site) {
    for (link, entry) in [
        ("current/app", APP_3),
        ("current/mpi", MPI),
        ("stacks/default/app", APP_3),
        ("stacks/stable/app", APP_2),
        ("stacks/stable/solo", SOLO_1),
        ("stacks/next/app", APP_3_FAST),
        ("stacks/next/solo", SOLO_2),
    ] {
        assert_eq!(site.read(&format!("store/{link}/where")).trim(), site.entry(entry), "{link}");
    }
}

/// Runs a command that must take out these entries, with their modules, and nothing else.
#[track_caller]
fn assert_removes(command: &str, doomed: &[&str]) -> Site {
    let site = Site::with_released_store();
    let staying: Vec<&str> = ENTRIES.into_iter().filter(|entry| !doomed.contains(entry)).collect();
    let mut folders: Vec<String> = staying.iter().map(|entry| format!("store/{entry}")).collect();
    folders.extend(["store/set-aside".into(), format!("store/proofs/{MPI}")]);
    let contents = || folders.iter().map(|folder| site.contents(folder)).collect::<Vec<_>>();
    let before = contents();

    let removed = site.run(&format!("{command} --json")).code(0).json();
    assert_eq!(strings(&removed["removed"]), set_of(doomed));
    assert_eq!(site.entries(), set_of(&staying));
    assert!(contents() == before, "`{command}` changed what stays");
    let modules = site.contents("store/modules");
    for entry in doomed {
        assert!(!site.path("store").join(entry).exists(), "{entry} is still there");
        for (file, text) in &modules {
            assert!(!String::from_utf8_lossy(text).contains(entry), "{file} leads to {entry}");
        }
    }
    assert_stacks_are_as_released(&site);
    site.assert_modules(&MODULES);
    site.run("check").code(0);
    site
}

#[test]
fn it_lists_whole() {
    let site = Site::with_released_store();
    assert_eq!(site.entries(), set_of(&ENTRIES));
    let released: Value = serde_json::from_str(&site.released_text("list.json")).unwrap();
    let listed = site.run("list --json").code(0).json();
    assert_eq!(listed["store"], released["store"]);
    for then in released["packages"].as_array().unwrap() {
        let mut packages = listed["packages"].as_array().unwrap().iter();
        let now = packages.find(|now| now["entry"] == then["entry"]).unwrap();
        for key in [
            "/name",
            "/version",
            "/hash",
            "/prefix",
            "/current",
            "/options",
            "/proof/level",
            "/proof/failed",
            "/proof/date",
        ] {
            assert_eq!(now.pointer(key), then.pointer(key), "{key} of {}", then["entry"]);
        }
    }
}

#[test]
fn each_name_gives_the_build_that_it_gave() {
    let site = Site::with_released_store();
    for (selector, entry) in [
        ("app", APP_3),
        ("app@1.0", APP_1),
        ("app@3.0", APP_3),
        (APP_3_FAST, APP_3_FAST),
        ("base", BASE_2),
        ("mpi", MPI),
        ("app --stack stable", APP_2),
        ("solo --stack stable", SOLO_1),
        ("app --stack next", APP_3_FAST),
        ("solo --stack next", SOLO_2),
    ] {
        assert_gives(&site, selector, entry);
    }
    assert_stacks_are_as_released(&site);
    site.assert_modules(&MODULES);
}

#[test]
fn env_and_exec_bring_the_dependency_and_obey_the_stores_settings() {
    let site = Site::with_released_store();
    let script =
        "eval \"$($BUILDHPC env app@1.0)\"; app; base; echo $APP_ROOT; command -v tool || :";
    assert_eq!(site.shell(script), format!("app 1.0\nbase 1.0\n{}\n", site.entry(APP_1)));
    assert_eq!(site.run("exec app --stack stable -- app").code(0).stdout, "app 2.0\n");
    // store.json asks for this variable.
    let variables = site.run("env app --json").code(0).json();
    let folders = strings(&variables["prepend"]["LD_LIBRARY_PATH"]);
    assert!(folders.contains(&format!("{}/lib", site.entry(APP_3))), "{variables}");
}

#[test]
fn check_finds_it_sound_and_then_finds_a_change() {
    let site = Site::with_released_store();
    let checked = site.run("check --json").code(0).json();
    assert_eq!(checked["entries"].as_array().unwrap().len(), ENTRIES.len());
    site.write(&format!("store/{SOLO_1}/where"), "changed");
    let checked = site.run(&format!("check {SOLO_1} --json")).code(1).json();
    assert_eq!(strings(&checked["entries"][0]["changed"]), set_of(&["where"]));
}

#[test]
fn export_offers_all_but_the_failed_build() {
    let site = Site::with_released_store();
    let sbom = site.run("export --json").code(0).json();
    let name = |part: &Value| {
        format!("{}-{}", part["name"].as_str().unwrap(), part["version"].as_str().unwrap())
    };
    let components = sbom["document"]["components"].as_array().unwrap();
    let mut exported: Vec<String> = components.iter().map(name).collect();
    exported.sort();
    let sound = ENTRIES.iter().filter(|entry| **entry != FAILED_MPI);
    assert_eq!(exported, sound.map(|entry| entry.rsplit_once('-').unwrap().0).collect::<Vec<_>>());
    let externals = site.run("export --format spack").code(0).stdout;
    assert!(externals.contains(&site.entry(MPI)) && !externals.contains(FAILED_MPI), "{externals}");
}

#[test]
fn report_gives_each_stored_proof_its_verdict() {
    let site = Site::with_released_store();
    for (entry, code, level) in [(APP_3, 0, "built"), (MPI, 0, "host"), (FAILED_MPI, 1, "built")] {
        for proof in site.contents(&format!("store/proofs/{entry}")).keys() {
            let report = site.run(&format!("report {proof} --json")).code(code).json();
            assert_eq!(report["reports"][0]["proof"]["level"], level, "{proof}");
        }
    }
    site.shell(&format!("$BUILDHPC report store/proofs/{MPI}/* --html a.html --junit a.xml"));
    assert!(site.read("a.html").contains("<svg") && site.read("a.xml").contains("<testcase"));
}

#[test]
fn the_failed_build_stays_held_back() {
    let site = Site::with_released_store();
    // Without any modulefile, the next command that changes the store decides each one afresh.
    site.shell("rm -r store/modules");
    site.run("remove app@1.0").code(0);
    site.assert_modules(&[("mpi", MPI), ("mpi/1.0", MPI), ("mpi/2.0", "")]);
    for (file, text) in site.contents("store/modules") {
        assert!(!String::from_utf8_lossy(&text).contains(FAILED_MPI), "{file}");
    }
    site.run("prefix mpi@2.0").code(1);
    site.run("env mpi@2.0").code(1);
    assert_gives(&site, FAILED_MPI, FAILED_MPI);
    // Nor does it step in when the build that passed has gone.
    site.run("remove mpi@1.0").code(0);
    site.run("prefix mpi").code(1);
    site.assert_modules(&[("mpi", "")]);
}

#[test]
fn verify_proves_its_mpi_again_and_keeps_the_earlier_proofs() {
    if !have_open_mpi() {
        return;
    }
    let site = Site::with_released_store();
    let folder = format!("store/proofs/{MPI}");
    let before = site.contents(&folder);
    assert_eq!(site.run("verify mpi --json").code(0).json()["level"], "host");
    let after = site.contents(&folder);
    assert_eq!(after.len(), before.len() + 1);
    assert!(before.iter().all(|(file, text)| after.get(file) == Some(text)));
    site.assert_modules(&MODULES);
}

#[test]
fn rollback_walks_back_through_the_generations() {
    let site = Site::with_released_store();
    let rolled = site.run("rollback --json").code(0).json();
    assert!(rolled["before"]["app"] == APP_3 && rolled["current"]["app"] == APP_2, "{rolled}");
    assert_gives(&site, "app", APP_2);
    assert_gives(&site, "mpi", MPI);
    site.assert_modules(&[("app", APP_2), ("mpi", MPI), ("mpi/2.0", "")]);
    site.run("rollback").code(0);
    assert_eq!(site.listing("store/current"), ["app"]);
    site.run("rollback").code(0);
    assert_eq!(site.shell("store/current/app/bin/app"), "app 1.0\n");
    site.run("rollback").code(2);
    assert_gives(&site, "app --stack next", APP_3_FAST);
    assert_eq!(site.entries(), set_of(&ENTRIES));
}

#[test]
fn rollback_of_a_named_stack_leaves_the_others() {
    let site = Site::with_released_store();
    site.run("rollback --stack next").code(0);
    assert_gives(&site, "app --stack next", APP_3);
    assert_gives(&site, "solo --stack next", SOLO_2);
    site.run("rollback --stack stable").code(2);
    assert_gives(&site, "app --stack stable", APP_2);
    assert_gives(&site, "app", APP_3);
    site.assert_modules(&MODULES);
}

#[test]
fn gc_takes_only_the_build_tool() {
    assert_removes("gc", &[TOOL]);
}

#[test]
fn gc_old_keeps_what_a_stack_has_or_can_roll_back_to() {
    let site = assert_removes("gc --old", &[APP_1, BASE_1, FAILED_MPI, TOOL]);
    site.run("rollback").code(0);
    site.run("rollback --stack next").code(0);
    assert_gives(&site, "app", APP_2);
    assert_gives(&site, "app --stack next", APP_3);
}

#[test]
fn remove_takes_what_is_named_and_gc_then_takes_its_dependency() {
    let site = assert_removes("remove app@1.0 mpi@2.0", &[APP_1, FAILED_MPI]);
    let collected = site.run("gc --json").code(0).json();
    assert_eq!(strings(&collected["removed"]), set_of(&[BASE_1, TOOL]));
}

#[test]
fn a_dry_run_or_a_refused_removal_loses_nothing() {
    let site = Site::with_released_store();
    let before = site.contents("store");
    let planned = site.run("gc --old --dry-run --json").code(0).json();
    assert_eq!(strings(&planned["removed"]), set_of(&[APP_1, BASE_1, FAILED_MPI, TOOL]));
    site.run("remove base@1.0").code(2).says(APP_1);
    site.run("remove app").code(2).says(APP_3_FAST);
    let after = site.contents("store");
    for (file, text) in &before {
        assert!(after.get(file) == Some(text), "{file} has changed");
    }
}
