//! Adds entries to a cache's folder.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{
    Archive, Description, FORMAT, INDEX, Index, SigningKey, archive, archive_name, signature_name,
};
use crate::base::error::{Error, Kind, Result};
use crate::base::lease::Lease;
use crate::base::{files, parallel};
use crate::store::Installed;

pub struct Pushed {
    pub description: Description,
    /// False if the cache held it already, as roomy and under this key.
    pub is_new: bool,
}

pub fn push(
    folder: &Path,
    entries: &[Installed],
    key: &SigningKey,
    threads: usize,
    waiting: impl FnOnce(String),
) -> Result<Vec<Pushed>> {
    let _lease = Lease::take(folder, "push", waiting)?;
    let index_path = folder.join(INDEX);
    if let Err(newer) = files::read_json::<Index>(&index_path, FORMAT)
        && newer.kind == Kind::Refused
    {
        return Err(newer);
    }
    let push = |installed: &Installed| {
        push_one(folder, installed, key).map_err(|error| error.context(&installed.manifest.entry))
    };
    let results = parallel::map(entries, threads, push);
    // From the archives, so that those copied in by hand count too.
    let archives = files::matching(folder, "*.tar.zst")
        .into_iter()
        .filter_map(|file| Archive::open(file).ok());
    let entries = archives.map(|archive| (archive.description.entry.clone(), archive.description));
    let index = Index { format: FORMAT, entries: entries.collect() };
    files::write_json(&index_path, &index)?;
    Error::gather(results.iter().filter_map(|result| result.as_ref().err().cloned()))?;
    Ok(results.into_iter().flatten().collect())
}

fn push_one(folder: &Path, installed: &Installed, key: &SigningKey) -> Result<Pushed> {
    let entry = &installed.manifest.entry;
    if !installed.damage(1)?.is_empty() {
        return Err(Error::failed(
            "its files have changed since it was installed, so it is not signed",
        )
        .hint("`buildhpc check` lists them, and `buildhpc check --repair` restores them"));
    }
    let description = archive::describe(installed)?;
    let (target, signature) =
        (folder.join(archive_name(entry)), folder.join(signature_name(entry)));
    let held = || {
        key.trust().ok()?.check(&target, &std::fs::read(&signature).ok()?).ok()?;
        let held = Archive::open(target.clone()).ok()?.description;
        let room = |description: &Description| description.room.unwrap_or(usize::MAX);
        (held.identity == description.identity && room(&held) >= room(&description)).then_some(held)
    };
    if let Some(description) = held() {
        return Ok(Pushed { description, is_new: false });
    }
    let file = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o666))
        .tempfile_in(folder)?;
    archive::pack(&installed.prefix, &description, file.as_file())?;
    file.as_file().sync_all()?;
    let signed = key.sign(file.path(), &format!("buildhpc {entry} {}", installed.manifest.hash))?;
    // An archive is never there without its own signature.
    files::remove_file(&target)?;
    files::write_atomically(&signature, signed)?;
    file.persist(target).map_err(|error| error.error)?;
    Ok(Pushed { description, is_new: true })
}
