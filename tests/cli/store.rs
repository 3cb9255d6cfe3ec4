//! The commands that read the store, and `remove`.

use crate::support::Site;
use crate::support::machine::FIXTURES;

fn two_versions_on_one_need() -> Site {
    let site = Site::new();
    site.package("dep", "1.0").publish("");
    let releases = site.package("demo", "1.0").release() + &site.package("demo", "2.0").release();
    site.recipe("demo", "", &releases, "[[needs]]\npackage = \"dep\"");
    site.run("install demo@2.0").code(0);
    site.run("install demo@1.0").code(0);
    site
}

#[test]
fn a_bare_name_is_the_last_install_and_needs_no_recipe() {
    let site = two_versions_on_one_need();
    site.shell("rm recipes/*");
    assert_eq!(
        site.run("exec demo -- sh -c 'demo; dep; exit 7'").code(7).stdout,
        "demo 1.0\ndep 1.0\n"
    );
    assert_eq!(site.run("exec demo@2 -- demo").stdout, "demo 2.0\n");
    let listed = site.run("list --json").json()["packages"].as_array().unwrap().clone();
    assert_eq!(
        listed.iter().map(|entry| entry["current"] == true).collect::<Vec<_>>(),
        [true, false, false]
    );
    assert_eq!(site.prefix(listed[1]["entry"].as_str().unwrap()), site.prefix("demo@2"));
    site.run("verify demo").code(0).says("built: dep");
    site.run("prefix demo@3").code(2).says("installed: demo-");
}

#[test]
fn remove_refuses_what_is_needed_or_ambiguous() {
    let site = two_versions_on_one_need();
    site.run("remove dep").code(2).says("is still needed by demo-1.0");
    site.run("remove demo").code(2).says("matches 2 installs");
    site.run("remove demo@1.0").code(0);
    assert_eq!(site.run("exec demo -- demo").stdout, "demo 2.0\n");
    site.run("remove dep demo").code(0);
    assert_eq!(site.shell("find store -mindepth 2"), "");
}

#[test]
fn a_folder_with_no_manifest_is_absent_and_is_built_again() {
    let site = Site::new();
    site.package("demo", "1.0").publish("");
    site.run("install demo").code(0);
    site.shell("rm store/demo-*/.buildhpc/manifest.json; touch $(echo store/demo-*)/leftover");
    site.run("prefix demo").code(2);
    site.run("install demo").code(0);
    assert!(!site.prefix("demo").join("leftover").exists());
}

#[test]
fn verify_notices_a_broken_install() {
    let site = Site::new();
    site.package("demo", "1.0").publish("[[check]]\nrun = [\"{{ prefix }}/bin/demo\"]");
    site.run("install demo").code(0);
    site.shell("rm store/demo-*/bin/demo");
    assert_eq!(site.run("verify --json").code(1).check("built: demo")["status"], "failed");
}

/// tests/fixtures/store-format-1 is never regenerated: what users have stored must keep opening.
#[test]
fn a_store_of_format_1_opens_and_a_newer_one_is_refused() {
    let site = Site::new();
    site.shell(&format!("cp -R {FIXTURES}/store-format-1 store"));
    let entry = site.run("list --json").code(0).package("ucx");
    assert!(entry["cuda"] == "13.0.88" && entry["options"]["mlx5"] == true, "{entry}");
    assert_eq!(site.run("list --json").package("openmpi")["proof"]["level"], "gpu");
    site.shell("$BUILDHPC report store/proofs/*/*.json | grep -q 'CUDA IPC'");
    site.shell("sed -i 's/\"format\": 1/\"format\": 2/' store/ucx-*/.buildhpc/manifest.json");
    site.run("prefix ucx").code(2).says("from a newer buildhpc");
}

#[test]
fn one_packages_failure_does_not_count_against_another() {
    let site = Site::new();
    for name in ["sound", "broken"] {
        site.package(name, "1.0")
            .publish(&format!("[[check]]\nrun = [\"{{{{ prefix }}}}/bin/{name}\"]"));
    }
    site.run("install sound broken").code(0);
    site.shell("rm store/broken-*/bin/broken");
    site.run("verify").code(1);
    site.run("install sound broken").code(1);
    site.run("prefix sound").code(0);
    assert_eq!(site.run("list --json").package("broken")["proof"]["failed"], true);
    site.run("verify sound --min-busbw 1").code(1).says("cannot be checked without nccl-tests");
    assert_eq!(site.run("list --json").package("sound")["proof"]["failed"], false);
}

#[test]
fn a_need_does_not_displace_the_build_that_the_user_chose() {
    let site = two_versions_on_one_need();
    site.package("user", "1.0").publish("[[needs]]\npackage = \"demo\"\nversion = \"2\"");
    site.run("install user").code(0);
    assert_eq!(site.run("exec demo -- demo").stdout, "demo 1.0\n");
}

#[test]
fn a_moved_store_is_refused_but_a_link_to_it_works() {
    let site = Site::new();
    site.package("demo", "1.0").publish("");
    site.run("install demo").code(0);
    site.shell("ln -s store link; cp -a store copy");
    site.run("install demo --store link").code(0).says("already installed");
    for command in ["install demo --store copy", "env demo --store copy"] {
        site.run(command).code(2).says("does not work elsewhere");
    }
    site.run("remove demo --store copy").code(0);
}

#[test]
fn a_failure_on_a_gpu_is_not_cleared_by_a_pass_on_a_login_node() {
    let site = Site::new();
    site.shell(&format!("cp -R {FIXTURES}/store-format-1 store"));
    let folder = format!("store/proofs/{}", site.listing("store/proofs")[0]);
    let passed: serde_json::Value =
        serde_json::from_str(&site.shell(&format!("cat {folder}/*"))).unwrap();
    let (mut on_login_node, mut failed) = (passed.clone(), passed.clone());
    on_login_node["levels"] = serde_json::json!(["built", "host"]);
    failed["checks"] = serde_json::json!([
        { "name": "gpu", "level": "gpu", "package": "openmpi", "status": "failed", "detail": "", "evidence": [] }
    ]);
    for (name, proof, code) in [("3", failed, 1), ("4", on_login_node, 1), ("5", passed, 0)] {
        site.write(&format!("{folder}/{name}.json"), &proof.to_string());
        site.run("prefix openmpi").code(code);
    }
}
