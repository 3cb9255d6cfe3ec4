//! Debian source packages, through apt with a private list and state, so that no root is needed.
//!
//! The recipe's sha256 vouches for the file, so the archive's signing keys are not needed either.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempfile::TempDir;
use tracing::debug;

use crate::base::error::{Error, Result, or_log};
use crate::base::parallel::lock;
use crate::base::process::Command;
use crate::base::text;
use crate::base::types::digest::Digest;
use crate::host;
use crate::recipe::schema::DebianSource;

const MIRROR_VARIABLE: &str = "BUILDHPC_DEBIAN_MIRROR";
/// For machines, such as Ubuntu's, that have apt but no Debian mirror.
const MAIN_ARCHIVE: &str = "http://ftp.debian.org/debian";
const TIME_LIMIT: Duration = Duration::from_secs(1800);

#[derive(Default)]
pub struct Debian {
    indexes: Mutex<HashMap<String, Result<Arc<Index>>>>,
}

/// The list of one component of one suite.
struct Index {
    dir: TempDir,
}

impl Debian {
    pub fn is_usable() -> bool {
        host::find_program("apt-get").is_some()
    }

    fn index(&self, source: &DebianSource) -> Result<Arc<Index>> {
        let key = format!("{} {}", source.suite, source.component);
        lock(&self.indexes).entry(key).or_insert_with(|| Index::fetch(source).map(Arc::new)).clone()
    }

    pub fn has(&self, source: &DebianSource, sha256: &Digest) -> bool {
        or_log(self.index(source))
            .is_some_and(|index| index.version_holding(source, sha256).is_some())
    }

    /// Downloads the package, and hands its upstream file to `take`.
    pub fn download(
        &self,
        source: &DebianSource,
        sha256: &Digest,
        take: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let index = self.index(source)?;
        let version = index.version_holding(source, sha256).ok_or_else(|| {
            Error::failed(format!(
                "its package {} no longer has a file with sha256 {sha256}",
                source.package
            ))
        })?;
        let dir = tempfile::tempdir_in(index.dir.path())?;
        let wanted = format!("{}={version}", source.package);
        let command =
            index.apt("apt-get").args(["source", "--download-only", "--only-source", &wanted]);
        let output = command.in_dir(dir.path()).capture()?;
        // apt fails if Debian's own packaging files are missing, which we do not use.
        let file = dir.path().join(&source.file);
        if file.is_file() { take(&file) } else { Err(apt_error(&output.text)) }
    }
}

impl Index {
    fn fetch(source: &DebianSource) -> Result<Self> {
        if !Debian::is_usable() {
            return Err(Error::failed("this machine has no apt-get"));
        }
        let index = Self { dir: tempfile::Builder::new().prefix("buildhpc-apt").tempdir()? };
        let dir = index.dir.path();
        for name in ["lists/partial", "cache", "none"] {
            fs_err::create_dir_all(dir.join(name))?;
        }
        let line =
            format!("deb-src [trusted=yes] {} {} {}\n", mirror(), source.suite, source.component);
        debug!("giving apt the list `{}`", line.trim());
        fs_err::write(dir.join("sources.list"), line)?;
        // The system's hooks would act on the system's own lists.
        let hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"];
        fs_err::write(
            dir.join("apt.conf"),
            hooks.map(|hook| format!("#clear APT::Update::{hook};\n")).concat(),
        )?;
        let output = index.apt("apt-get").arg("update").capture()?;
        let listed = crate::base::fs::files::matching(&dir.join("lists"), "*Sources*");
        if listed.is_empty() { Err(apt_error(&output.text)) } else { Ok(index) }
    }

    fn apt(&self, program: &str) -> Command {
        let dir = self.dir.path();
        let mut command =
            Command::new(host::find_program(program).unwrap_or_else(|| program.into()));
        for (key, name) in [
            ("Dir::Etc::SourceList", "sources.list"),
            ("Dir::Etc::SourceParts", "none"),
            ("Dir::State::Lists", "lists"),
            ("Dir::Cache", "cache"),
        ] {
            command = command.arg(format!("-o{key}={}", dir.join(name).display()));
        }
        let quiet = [
            "-q",
            "-oAPT::Sandbox::User=root",
            "-oAcquire::Retries=2",
            "-oAcquire::Languages=none",
        ];
        command
            .arg("-c")
            .arg(dir.join("apt.conf"))
            .args(quiet)
            .env("LC_ALL", "C")
            .time_limit(TIME_LIMIT)
    }

    fn version_holding(&self, source: &DebianSource, sha256: &Digest) -> Option<String> {
        let records =
            self.apt("apt-cache").args(["showsrc", "--only-source", &source.package]).output()?;
        let record = records.split("\n\n").find(|record| record.contains(&sha256.to_string()))?;
        record.lines().find_map(|line| line.strip_prefix("Version: ")).map(str::to_owned)
    }
}

fn apt_error(output: &str) -> Error {
    let complaint =
        output.lines().find(|line| line.starts_with("E: ") || line.starts_with("W: Failed"));
    let complaint = complaint.map_or_else(|| text::last_lines(output, 1).concat(), str::to_owned);
    Error::failed(format!("apt-get said: {complaint}"))
}

/// The Debian mirror that this machine already uses.
fn mirror() -> String {
    let configured = || {
        let uris = Command::new(host::find_program("apt-get")?)
            .args(["update", "--print-uris"])
            .output()?;
        let release = Path::new("/etc/os-release");
        let release = host::read_trimmed(release)
            .filter(|release| release.lines().any(|line| line == "ID=debian"))?;
        mirror_among(&uris, text::capture(r"VERSION_CODENAME=(\w+)", &release)?)
    };
    std::env::var(MIRROR_VARIABLE).ok().or_else(configured).unwrap_or_else(|| MAIN_ARCHIVE.into())
}

/// Vendors' repositories also have a `bookworm`, but only Debian's also has its `-updates`.
fn mirror_among(uris: &str, codename: &str) -> Option<String> {
    let serving = |suite: String| {
        let ending = format!("/dists/{suite}/InRelease'");
        uris.lines()
            .find_map(|line| Some(line.strip_prefix('\'')?.split_once(&ending)?.0.to_owned()))
    };
    [format!("{codename}-updates"), "stable-updates".into(), codename.into(), "stable".into()]
        .into_iter()
        .find_map(serving)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_vendors_repository_is_not_taken_for_debian() {
        let uris = "'https://vendor.example/linux/dists/bookworm/InRelease' a 0\n\
                    'http://mirror.example/debian/dists/bookworm/InRelease' b 0\n\
                    'http://mirror.example/debian/dists/bookworm-updates/InRelease' c 0\n";
        assert_eq!(super::mirror_among(uris, "bookworm").unwrap(), "http://mirror.example/debian");
    }
}
