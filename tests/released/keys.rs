//! The release's keys of `buildhpc.toml` and of recipes.

use serde_json::json;

use crate::fixture::{RELEASE, table};
use crate::support::Site;
use crate::support::machine::planned_words;

#[test]
fn every_key_of_a_project_is_still_read() {
    let site = Site::of_release();
    let schema = site.run("schema project --json").code(0).json()["document"].take();
    for [key, reach, value] in table("project-keys.tsv") {
        // An unknown key may pass for a package's table, so reading alone does not show it.
        assert!(schema["properties"][&key].is_object(), "the schema lacks `{key}`");
        let line = format!("{key} = {value}\n");
        site.write("buildhpc.toml", &line);
        site.run("list").code(0);
        if reach == "stack" {
            site.write("buildhpc.toml", &format!("[stack.named]\n{line}"));
            site.run("list").code(0);
        }
    }
    // So `list` does read the file.
    site.write("buildhpc.toml", "offline = 3");
    site.run("list").code(2);
}

#[test]
fn a_projects_tables_still_choose_versions_and_options() {
    let site = Site::of_release();
    site.write(
        "buildhpc.toml",
        "packages = [\"app\"]\n[app]\nversion = \"2.0\"\nfast = true\n\
         [stack.named.app]\nversion = \"1.0\"\n[stack.other]\n",
    );
    let ran = site.run("plan --stack other --json").code(0);
    assert_eq!(ran.version("app"), "2.0");
    assert_eq!(ran.package("app")["options"]["fast"], json!(true));
    assert_eq!(site.run("plan --stack named --json").code(0).version("app"), "1.0");
}

#[test]
fn every_key_of_a_recipe_is_still_read() {
    let site = Site::new();
    let linted = site.run(&format!("recipe lint '{RELEASE}/every-key' --json")).code(0);
    assert_eq!(linted.json()["recipes"].as_array().unwrap().len(), 4);
    // So an unknown key would not have passed.
    site.copy_in("every-key");
    site.shell("sed -i 's/^first-used/first-seen/' every-key/whole.toml");
    site.run("recipe lint every-key").code(2).says("first-seen");
}

#[test]
fn every_name_in_a_template_still_has_its_value() {
    let site = Site::of_release();
    site.toolkit("usr/local/cuda", "12.6.85");
    let ran = site
        .run(&format!("plan whole --recipes '{RELEASE}/every-key' --gpu-arch 80 --json"))
        .code(0);
    let words = planned_words(&ran, "whole");
    let part = ran.package("part")["prefix"].as_str().unwrap().to_owned();
    for [word] in table("every-key/words.txt") {
        let word = site.expand(&word).replace("$PART", &part);
        assert!(words.contains(&word), "{word} is not in {words:#?}");
    }
}
