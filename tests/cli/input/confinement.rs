//! Archives, patches and names stay inside their directories. Binary caches have their own tests.

use std::io::{Cursor, Write};

use tar::EntryType::{self, Directory, Link, Regular, Symlink};
use zip::write::SimpleFileOptions;

use super::{demo_from_bytes, header};
use crate::support::Site;
use crate::support::package::paper_releases;

/// A kind, a name, and a link's target.
type Member = (EntryType, &'static str, &'static str);

const FROM_THE_TREE: &str = "../../../../../outside";
const ESCAPES: [&[Member]; 8] = [
    &[(Regular, "../../../../../outside/new", "")],
    &[(Regular, "top/../../../../../../outside/new", "")],
    &[(Regular, "$SITE/outside/new", "")],
    &[(Symlink, "door", "$SITE/outside"), (Regular, "door/new", "")],
    &[(Symlink, "door", FROM_THE_TREE), (Regular, "door/victim", "")],
    &[(Symlink, "door", "$SITE/outside"), (Directory, "door/new", "")],
    &[(Symlink, "near", "."), (Symlink, "near/door", "$SITE/outside"), (Regular, "door/new", "")],
    &[(Symlink, "door", "$SITE/outside"), (Symlink, "door/new", "x")],
];
const BY_HARD_LINKS: [&[Member]; 3] = [
    &[(Link, "twin", "$SITE/outside/victim")],
    &[(Link, "twin", "../../../../../outside/victim")],
    &[(Symlink, "door", "$SITE/outside"), (Link, "twin", "door/victim")],
];

fn tar_of(site: &Site, members: &[Member]) -> Vec<u8> {
    let headers = members
        .iter()
        .map(|(kind, name, link)| header(*kind, &site.expand(name), &site.expand(link), 0));
    headers.chain([vec![0; 1024]]).collect::<Vec<_>>().concat()
}

fn zip_of(site: &Site, members: &[Member]) -> Vec<u8> {
    let (mut zip, options) =
        (zip::ZipWriter::new(Cursor::new(Vec::new())), SimpleFileOptions::default());
    for (kind, name, link) in members {
        let name = site.expand(name);
        match kind {
            Symlink => zip.add_symlink(name, site.expand(link), options).unwrap(),
            Directory => zip.add_directory(name, options).unwrap(),
            _ => zip.start_file(name, options).map(|()| zip.write_all(b"spoilt").unwrap()).unwrap(),
        }
    }
    zip.finish().unwrap().into_inner()
}

fn with_a_victim() -> Site {
    let site = Site::new();
    site.write("outside/victim", "safe\n");
    site
}

#[track_caller]
fn assert_unharmed(site: &Site) {
    let outside = site.shell("find . -name new; cat outside/victim; stat -c %h outside/victim");
    assert_eq!(outside, "safe\n1\n");
}

#[test]
fn an_archive_cannot_write_outside_its_folder() {
    let site = with_a_victim();
    let tars =
        ESCAPES.iter().chain(&BY_HARD_LINKS).map(|members| (members, tar_of(&site, members)));
    for (members, archive) in
        tars.chain(ESCAPES.iter().map(|members| (members, zip_of(&site, members))))
    {
        eprintln!("{members:?}");
        demo_from_bytes(&site, &archive);
        site.run("install demo").code(1).says("leads out of the archive's directory");
        assert_unharmed(&site);
    }
}

#[test]
fn a_file_is_not_written_through_a_link_of_its_name() {
    let site = with_a_victim();
    let members = [(Symlink, "a/file", "$SITE/outside/victim"), (Regular, "./a/file", "")];
    for archive in [tar_of(&site, &members), zip_of(&site, &members)] {
        demo_from_bytes(&site, &archive);
        site.run("install demo").code(1);
        assert_unharmed(&site);
    }
}

#[test]
fn a_patch_cannot_write_outside_the_tree() {
    let site = with_a_victim();
    let package = site.package("demo", "1.0");
    site.shell("cd sources/demo-1.0; ln -s $SITE/outside door; ln -s $SITE/outside/victim twin; ln -s $SITE/outside/new gap");
    package.publish("[[patch]]\nfile = \"fix.patch\"");
    let change = |name: &str| format!("--- {name}\n+++ {name}\n@@ -1 +1 @@\n-safe\n+spoilt\n");
    let create = |name: &str| format!("--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+spoilt\n");
    let delete = |name: &str| format!("--- {name}\n+++ /dev/null\n@@ -1 +0,0 @@\n-safe\n");
    for patch in [
        change("a/../../../../outside/victim"),
        change("$SITE/outside/victim"),
        change("a/$SITE/outside/victim"),
        change("a/door/victim"),
        change("a/twin"),
        create("a/door/new"),
        create("a/gap"),
        delete("a/door/victim"),
    ] {
        site.write("recipes/fix.patch", &patch);
        site.run("install demo").code(1).says("leads out of the source tree");
        assert_unharmed(&site);
    }
}

#[requires::tools("zip", "minisign", "zstd")]
#[test]
fn no_setuid_bit_reaches_a_tree_or_the_store() {
    let site = Site::new();
    let look = "! find . -perm /6000 | grep . && touch tool && chmod 6755 tool";
    let makefile = format!(
        "include settings.mk\nall:\n\t{look}\ninstall:\n\tmkdir -p $(DESTDIR)$(prefix)\n\tcp -p tool $(DESTDIR)$(prefix)\n"
    );
    site.package("demo", "1.0").file("Makefile", &makefile).file("sub/file", "");
    site.shell("chmod 6755 sources/demo-1.0/configure sources/demo-1.0/sub");
    for pack in ["zip -qr", "tar -cf"] {
        site.shell(&format!("rm -rf store packed.bin; cd sources; {pack} ../packed.bin demo-1.0"));
        demo_from_bytes(&site, &std::fs::read(site.path("packed.bin")).unwrap());
        site.run("install demo").code(0);
        assert_eq!(site.shell("stat -c %a store/current/demo/tool"), "755\n");
    }
    site.shell(
        "$BUILDHPC cache keygen key; $BUILDHPC cache push cache --key key; rm -r store
         mkdir harm; cd harm; archive=$(ls ../cache/*.zst); tar -xf $archive; chmod 6777 files/tool
         tar --zstd -cf $archive description.json files/tool; minisign -S -s ../key -m $archive",
    );
    site.run("install demo --cache cache --trust key.pub --cache-only").code(0);
    assert_eq!(site.shell("stat -c %a store/current/demo/tool"), "755\n");
}

#[test]
fn a_name_or_version_cannot_be_a_path() {
    let site = with_a_victim();
    for arguments in [
        "install ../x",
        "install /x",
        "install ucx@../1",
        "install ucx --stack ../x",
        "info a/b",
        "remove ../outside",
    ] {
        site.run(arguments).code(2);
    }
    site.recipe("demo", "", &paper_releases(&["1/../../x"]), "");
    site.run("plan demo").code(2).says("is not a version");
    site.recipe("demo", "", &paper_releases(&["1"]), "[[needs]]\npackage = \"../x\"");
    site.run("plan demo").code(2).says("is not a package name");

    site.package("demo", "1.0").publish("");
    site.run("install demo").code(0);
    site.shell(
        r#"sed -i 's|"entry": ".*"|"entry": "../outside"|' store/demo-*/.buildhpc/manifest.json"#,
    );
    site.run("remove demo").code(1).says("is not the name of an install");
    assert_unharmed(&site);
}

#[test]
fn a_cycle_of_needs_is_named() {
    let site = Site::new();
    for (name, need) in [("top", "a"), ("a", "b"), ("b", "c"), ("c", "a")] {
        site.recipe(name, "", &paper_releases(&["1"]), &format!("[[needs]]\npackage = \"{need}\""));
    }
    site.run("install top").code(2).says("a cycle: a -> b -> c -> a").says("c.toml");
}
