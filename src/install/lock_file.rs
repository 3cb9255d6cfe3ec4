//! Finds and reads a project's `buildhpc.lock`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::Context;
use crate::base::error::Result;
use crate::base::fs::files;
use crate::base::parallel;
use crate::base::text::toml_file::TomlFile;
use crate::config::StackName;
use crate::plan::lock::Lock;
use crate::recipe::Catalog;

pub fn lock_path(project: &Path) -> PathBuf {
    project.with_extension("lock")
}

/// Every stack of a project reads the one lock, so the last that was parsed is kept.
pub fn read(path: &Path) -> Result<Arc<Lock>> {
    static LAST: Mutex<Option<(Arc<str>, Arc<Lock>)>> = Mutex::new(None);
    if files::if_found(fs_err::metadata(path))?.is_none() {
        return Ok(Arc::default());
    }
    let file = TomlFile::read(path)?;
    let mut last = parallel::lock(&LAST);
    match &*last {
        Some((text, lock)) if *text == file.text => Ok(lock.clone()),
        _ => Ok(last.insert((file.text.clone(), Arc::new(Lock::parse(&file)?))).1.clone()),
    }
}

/// The recipes for a stack of a project: the user's, then the lock's, then the built-in ones.
pub fn catalog_for(
    context: &Context,
    project: Option<&Path>,
    stack: &StackName,
) -> Result<Catalog> {
    let locked = project
        .map(|project| read(&lock_path(project)))
        .transpose()?
        .and_then(|lock| lock.get(stack));
    Ok(Catalog::new(&context.dirs.recipes)?
        .with_locked(locked.map(|locked| locked.recipes).unwrap_or_default()))
}
