//! Input that is hostile, enormous, or only untidy.

mod confinement;
mod limits;
mod patches;
mod shells;
mod spellings;

use crate::support::Site;
use crate::support::package::{release, sha256};

/// Writes demo's recipe, with these bytes as its download.
fn demo_from_bytes(site: &Site, archive: &[u8]) {
    std::fs::write(site.path("download"), archive).unwrap();
    let source = ("file://$SITE/download", &*sha256(&site.path("download")));
    site.recipe("demo", "", &release("1.0", &[source]), "");
}

/// A tar header, with names that the crate would refuse to write.
fn header(kind: tar::EntryType, name: &str, link: &str, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
    header.set_entry_type(kind);
    header.set_mode(0o777);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().into()
}
