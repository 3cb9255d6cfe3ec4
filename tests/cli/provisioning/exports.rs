use super::app_on_a_library;
use crate::support::Site;
use crate::support::package::{release, sha256};
use crate::support::server::Server;

/// scripts/test fills it with CycloneDX's own validator, PyYAML and jsonschema.
const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/python/bin/python");

fn python(site: &Site, program: &str) -> String {
    site.write("program.py", program);
    site.shell(&format!("{PYTHON} program.py"))
}

#[requires::tools("curl", "patch")]
#[test]
fn the_script_of_a_plan_builds_the_plan() {
    let site = app_on_a_library();
    let (archive, server) =
        (site.package("demo", "1.0").archive(), Server::of_folder(site.path("sources")));
    site.write("recipes/it's.patch", "--- a/main.c\n+++ b/main.c\n@@ -4,2 +4,2 @@\n-    puts(\"demo 1.0\");\n+    puts(\"it's $patched\");\n }\n");
    site.recipe(
        "demo",
        "[options.word]\nsummary = \"Text\"\ndefault = \"\"",
        &release("1.0", &[(&format!("{}/demo-1.0.tar.gz", server.url), &sha256(&archive))]),
        "args = [\"{{ options.word }}\"]\n[[patch]]\nfile = \"it's.patch\"\n[[check]]\nrun = [\"{{ prefix }}/bin/demo\"]\nreject = \"demo\"",
    );
    let word = "a b'c\"$(touch pwned)`;\n#";
    let script = site.run(&format!(
        "plan app demo --script --set {}",
        shlex::try_quote(&format!("demo.word={word}")).unwrap()
    ));
    site.write("plan.sh", &script.code(0).stdout);
    assert!(site.shell("sh plan.sh >&2; store/app-*/bin/app").starts_with("prefix="));
    assert_eq!(
        site.shell("store/demo-*/bin/demo; tail -n +2 store/demo-*/arguments"),
        format!("it's $patched\n{word}\n")
    );

    site.shell("echo >> sources/core-1.0.tar.gz");
    assert!(site.shell("! sh plan.sh 2>&1").contains("checksum is wrong"));
}

#[requires::tools("target/python/bin/python")]
#[test]
fn the_sbom_passes_cyclonedxs_validator_and_the_externals_are_yaml() {
    let site = app_on_a_library();
    site.toolkit("usr/local/cuda", "12.6.85");
    let option = "uses = [\"cuda\"]\n[options.threads]\nsummary = \"A switch\"\ndefault = true";
    site.recipe("ucx", option, &site.package("ucx", "1.10").release(), "");
    site.run("export").code(2).says("nothing is installed");
    site.shell("$BUILDHPC install app ucx; $BUILDHPC export > sbom.json; $BUILDHPC export ucx --format spack > packages.yaml");
    let printed = python(
        &site,
        "import json, yaml
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
text, validator = open('sbom.json').read(), JsonStrictValidator(SchemaVersion.V1_5)
print(validator.validate_str(text), validator.validate_str(text.replace('library', 'lib')) is not None)
bom = json.loads(text)
names = {part['bom-ref']: part['name'] + '@' + part['version'] for part in bom['components']}
print(*sorted(names[d['ref']] + '>' + names[n] for d in bom['dependencies'] for n in d.get('dependsOn', [])))
print(yaml.safe_load(open('packages.yaml')))",
    );
    let external = format!(
        "{{'spec': 'ucx@1.10 +cuda +thread_multiple', 'prefix': '{}'}}",
        site.prefix("ucx").display()
    );
    assert_eq!(
        printed,
        format!(
            "None True\napp@1.0>core@1.0 ucx@1.10>cuda@12.6.85\n{{'packages': {{'ucx': {{'externals': [{external}]}}}}}}\n"
        )
    );
}

#[requires::tools("target/python/bin/python")]
#[test]
fn the_schemas_take_sound_files_and_turn_down_mistakes() {
    let site = Site::new();
    site.shell(&format!("$BUILDHPC schema project > project.json; $BUILDHPC schema recipe > recipe.json; ln -s {} repository", env!("CARGO_MANIFEST_DIR")));
    let printed = python(
        &site,
        "import glob, json, jsonschema, tomllib
def takes(name, text):
    schema = json.load(open(name + '.json'))
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema).is_valid(tomllib.loads(text))
recipes = [open(file).read() for file in glob.glob('repository/recipes/*.toml')]
example = open('repository/docs/provisioning.md').read().split('```toml')[1].split('```')[0]
print(len(recipes) > 9, all(takes('recipe', text) for text in recipes), takes('project', example))
print(takes('recipe', 'agrs = []\\n' + recipes[0]), *(takes('project', text) for text in ['cuda = 12.10', 'pakages = []', 'stack.a.store = \"x\"']))",
    );
    assert_eq!(printed, "True True True\nFalse False False False\n");
}
