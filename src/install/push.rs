//! `cache push`: signs installs, with all that they need, into a cache's directory.

use std::path::{Path, PathBuf};

use super::{Context, select};
use crate::base::error::Result;
use crate::base::fs::output_file::Overwrite;
use crate::base::process::Command;
use crate::store::PADDED_LENGTH;
use crate::store::cache::{self, Pushed, SigningKey};

pub fn run(
    context: &Context,
    dir: &Path,
    selectors: &[String],
    key: &Path,
    overwrite: Overwrite,
) -> Result<Vec<Pushed>> {
    let key = SigningKey::read(key)?;
    let entries = select::sound(context, selectors)?;
    let pushed = cache::push(dir, &entries, &key, context.jobs(), overwrite, context.observer)?;
    let tightest = pushed.iter().filter_map(|pushed| pushed.description.room).min();
    if let Some(room) = tightest.filter(|room| *room < PADDED_LENGTH) {
        context.observer.note(format!(
            "these fit store paths of up to {room} bytes; a stack built with `--relocatable` fits {PADDED_LENGTH}"
        ));
    }
    Ok(pushed)
}

/// Returns the public key's path.
pub fn generate_key(context: &Context, secret: &Path) -> Result<PathBuf> {
    let public = cache::generate_key(secret)?;
    if let Some(checkout) = secret.ancestors().find(|dir| dir.join(".git").exists()) {
        let is_ignored = Command::new("git")
            .args(["check-ignore", "--quiet", "--"])
            .arg(secret)
            .in_dir(checkout);
        if is_ignored.output().is_none() {
            context.observer.warn(format!(
                "the secret key {} is inside the git checkout {}; move it out, or add it to .gitignore, before you commit",
                secret.display(),
                checkout.display()
            ));
        }
    }
    Ok(public)
}
