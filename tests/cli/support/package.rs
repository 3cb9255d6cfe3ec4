//! Tiny real packages: a shell script for a configure, a hand-written makefile, a C program.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::Site;

const CONFIGURE: &str = r#"#!/bin/sh
echo "configure NAME" >> $SITE/journal
for word; do case $word in --prefix=*) echo "prefix = ${word#*=}" > settings.mk ;; esac; done
printf '%s\n' "$@" > arguments
"#;
const MAKEFILE: &str = "include settings.mk
NAME: main.c
\t$(CC) $(CPPFLAGS) -g main.c -o $@
install:
\tmkdir -p $(DESTDIR)$(prefix)/bin
\tcp NAME $(DESTDIR)$(prefix)/bin
\tcp arguments $(DESTDIR)$(prefix)
";

pub struct Package<'a> {
    site: &'a Site,
    name: String,
    version: String,
}

pub fn sha256(file: &Path) -> String {
    hex::encode(Sha256::digest(std::fs::read(file).unwrap()))
}

impl Site {
    /// A source tree whose program prints its name and version.
    pub fn package(&self, name: &str, version: &str) -> Package<'_> {
        let program = format!(
            "#include <stdio.h>\nint main(void)\n{{\n    puts(\"{name} {version}\");\n}}\n"
        );
        let package = Package { site: self, name: name.into(), version: version.into() };
        package.file("configure", CONFIGURE).file("Makefile", MAKEFILE).file("main.c", &program)
    }

    /// Writes a recipe. Its `rest` comes straight after `[build] system = "autotools"`.
    pub fn recipe(&self, name: &str, top: &str, releases: &str, rest: &str) {
        let build = if rest.starts_with("system") { "" } else { "system = \"autotools\"" };
        let text = format!(
            "name = \"{name}\"\nsummary = \"A test\"\n{top}\n{releases}\n[build]\n{build}\n{rest}\n"
        );
        self.write(&format!("recipes/{name}.toml"), &text);
    }

    /// The bytes and sha256 of demo 1.0.
    pub fn demo_archive(&self) -> (Vec<u8>, String) {
        let archive = self.package("demo", "1.0").archive();
        (std::fs::read(&archive).unwrap(), sha256(&archive))
    }

    /// Writes the recipe of demo 1.0, with these servers to try in turn.
    pub fn demo_from(&self, servers: &[&str], sha256: &str) {
        let urls: Vec<String> =
            servers.iter().map(|url| format!("{url}/demo-1.0.tar.gz")).collect();
        let sources: Vec<(&str, &str)> = urls.iter().map(|url| (url.as_str(), sha256)).collect();
        self.recipe("demo", "", &release("1.0", &sources), "");
    }
}

impl Package<'_> {
    pub fn folder(&self) -> String {
        format!("{}-{}", self.name, self.version)
    }

    pub fn file(self, name: &str, text: &str) -> Self {
        self.site
            .write(&format!("sources/{}/{name}", self.folder()), &text.replace("NAME", &self.name));
        self
    }

    /// Runs these makefile lines before the program is compiled.
    pub fn before_compiling(self, lines: &str) -> Self {
        let makefile = MAKEFILE.replace("main.c\n\t", &format!("main.c\n\t{lines}\n\t"));
        self.file("Makefile", &makefile)
    }

    pub fn archive(&self) -> PathBuf {
        let folder = self.folder();
        self.site.shell(&format!("tar -czf sources/{folder}.tar.gz -C sources {folder}"));
        self.site.path(&format!("sources/{folder}.tar.gz"))
    }

    pub fn release(&self) -> String {
        let archive = self.archive();
        release(&self.version, &[(&format!("file://{}", archive.display()), &sha256(&archive))])
    }

    /// For a server of the `sources` directory.
    pub fn release_at(&self, server: &str) -> String {
        let url = format!("{server}/{}.tar.gz", self.folder());
        release(&self.version, &[(&url, &sha256(&self.archive()))])
    }

    /// Packs the tree and writes its recipe.
    pub fn publish(&self, rest: &str) {
        self.site.recipe(&self.name, "", &self.release(), rest);
    }
}

/// A release, from each source's URL and sha256.
pub fn release(version: &str, sources: &[(&str, &str)]) -> String {
    let sources = sources.iter().map(|(url, sha256)| {
        format!("[[release.source]]\nurl = \"{url}\"\nsha256 = \"{sha256}\"\n")
    });
    format!("[[release]]\nversion = \"{version}\"\n{}", sources.collect::<String>())
}

/// Releases that can be planned, but not fetched.
pub fn paper_releases(versions: &[&str]) -> String {
    let release = |version: &&str| {
        release(version, &[("file:///nowhere.tar.gz", &hex::encode(Sha256::digest(version)))])
    };
    versions.iter().map(release).collect()
}
