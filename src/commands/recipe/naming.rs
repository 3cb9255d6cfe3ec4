//! Reads a package's name and version from the URL of its archive.

use url::Url;

use crate::base::text;
use crate::base::types::name::PackageName;
use crate::base::types::version::Version;

const SUFFIX: &str =
    r"(?i)^(.*?)(?:[.-](?:orig|src|source))?(?:\.tar(?:\.[a-z0-9]+)?|\.t[gbx]z2?|\.zip)?$";

pub fn guess(url: &Url) -> (Option<PackageName>, Option<Version>) {
    let path = url.path().replace("%2B", "+").replace("%20", "-");
    let dirs: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    let stem = dirs.last().and_then(|file| text::capture(SUFFIX, file)).unwrap_or_default();
    // The first number that stands alone: bzip2-1.0.8 and m4-1.4 have others before it.
    let number = text::capture(r"(?:^|[-_])([vV]?[0-9]+(?:[._-].*)?)$", stem).unwrap_or_default();
    let name = stem.strip_suffix(number).unwrap_or(stem).trim_end_matches(['-', '_']);
    // A forge names its archives after the tag, and the project in a directory above.
    let project = || {
        let end = dirs.iter().position(|part| ["archive", "-", "tar.gz", "zip"].contains(part))?;
        dirs[..end].last()?.parse().ok()
    };
    let version = number.trim_end_matches("-stable").parse().ok();
    (project().or_else(|| name.replace('.', "-").parse().ok()), version)
}

#[cfg(test)]
mod tests {
    #[test]
    fn archives_are_named_in_many_ways() {
        for (path, expected) in [
            ("v5.0/openmpi-5.0.7.tar.bz2", "openmpi 5.0.7"),
            ("NVIDIA/nccl/archive/refs/tags/v2.8.4-1.tar.gz", "nccl 2.8.4-1"),
            ("osu-micro-benchmarks-7.5.tgz?download=1", "osu-micro-benchmarks 7.5"),
            ("pool/ucx_1.13.1.orig.tar.xz", "ucx 1.13.1"),
            ("libevent-2.1.12-stable.tar.gz", "libevent 2.1.12"),
            ("bzip2-1.0.8.zip", "bzip2 1.0.8"),
            ("group/Demo/-/archive/v1.0rc2/Demo-v1.0rc2.tar.gz", "demo 1.0rc2"),
            ("owner/demo/archive/master.zip", "demo ?"),
            ("1.0.tar", "? 1.0"),
        ] {
            let (name, version) =
                super::guess(&format!("https://example.org/{path}").parse().unwrap());
            let shown = |guess: Option<String>| guess.unwrap_or("?".into());
            let (name, version) = (name.map(|n| n.to_string()), version.map(|v| v.to_string()));
            assert_eq!(format!("{} {}", shown(name), shown(version)), expected);
        }
    }
}
