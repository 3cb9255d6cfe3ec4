//! A stack is a safe place to try things in.

use serde_json::json;

use crate::provisioning::two_releases;

#[test]
fn installing_into_another_stack_changes_no_module_that_users_have() {
    let site = two_releases();
    site.run("install demo@1.0 --stack prod").code(0);
    let first = site.entry("demo --stack prod");
    site.run("install demo@2.0 --stack test")
        .code(0)
        .says("`module load demo` still gives demo-1.0-");
    site.run("install demo@1.0 --set demo.cuda=on --stack test").code(0);
    assert_eq!(
        [site.default_module("demo"), site.entry_of_module("demo/1.0")],
        [first.clone(), first.clone()]
    );
    site.shell("rm -r store/modules; $BUILDHPC install dep --stack test");
    assert_eq!(site.default_module("demo"), first);
}

#[test]
fn the_site_names_its_default_stack_and_rollback_takes_the_modules_back() {
    let site = two_releases();
    site.shell("$BUILDHPC install demo@2.0 --stack test; $BUILDHPC install demo@1.0 --stack prod");
    site.run("default-stack prdo").code(2).says("did you mean `prod`?");
    assert_eq!(site.run("default-stack").stdout, "default\n");
    site.run("default-stack prod").code(0);
    let current = || {
        assert_eq!(site.default_module("demo"), site.entry("demo"));
        site.shell("store/current/demo/bin/demo")
    };
    assert_eq!(current(), "demo 1.0\n");
    site.run("install demo@2.0").code(0);
    assert_eq!(
        (current(), site.shell("store/stacks/prod/demo/bin/demo")),
        ("demo 2.0\n".into(), "demo 2.0\n".into())
    );
    site.run("rollback --stack prod").code(0);
    assert_eq!(current(), "demo 1.0\n");

    site.run("list").code(0).says("stack").says("prod (default)").says("test");
    let listed = site.run("list --json").json();
    let stacks = listed["packages"].as_array().unwrap().iter().map(|entry| entry["stacks"].clone());
    assert_eq!(Vec::from_iter(stacks), [json!(["prod"]), json!(["test"]), json!([])]);
}

#[test]
fn a_project_names_its_default_stack() {
    let site = two_releases();
    let project = "default-stack = \"prod\"\n[stack.new]\npackages = [\"demo@2.0\"]\n[stack.prod]\npackages = [\"demo@1.0\"]";
    site.write("buildhpc.toml", project);
    site.run("install").code(0);
    assert_eq!(site.default_module("demo"), site.entry("demo --stack prod"));
    site.shell("$BUILDHPC default-stack new; $BUILDHPC install --stack new");
    assert_eq!(site.default_module("demo"), site.entry("demo --stack new"));
    site.write("buildhpc.toml", &project.replacen("prod", "pord", 1));
    site.run("install").code(2).says("there is no stack `pord`");
}

#[test]
fn a_rollback_of_any_stack_takes_back_the_module_that_it_gave() {
    let site = two_releases();
    site.shell("$BUILDHPC install demo@1.0 --stack prod; $BUILDHPC install demo@2.0 --stack prod --no-verify");
    // As the first release left it: the newest build is the default.
    site.shell("sed -i 's/\"1.0\"/\"2.0\"/' store/modules/*/demo/.version");
    site.run("rollback --stack prod").code(0);
    assert_eq!(site.default_module("demo"), site.entry("demo --stack prod"));
    assert!(site.default_module("demo").starts_with("demo-1.0-"));
}
