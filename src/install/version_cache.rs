//! Remembers what the system's tools print for `--version`. automake alone takes longer to say it
//! than the rest of a plan takes.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::base::error::or_log;
use crate::base::fs::files;
use crate::base::process::Command;
use crate::base::types::digest::Digest;
use crate::host::installation::is_system_dir;

pub fn version_text(program: &Path, cache: &Path) -> Option<String> {
    remembered(program, "version", cache, || Command::new(program).arg("--version").output())
}

/// The answer to one `question` about a program. Only an answer is kept, never a failure.
pub fn remembered(
    program: &Path,
    question: &str,
    cache: &Path,
    ask: impl FnOnce() -> Option<String>,
) -> Option<String> {
    // Outside the system's directories it may be a shim, whose answer changes while its file does not.
    let Some(data) =
        program.metadata().ok().filter(|_| program.parent().is_some_and(is_system_dir))
    else {
        return ask();
    };
    // Hosts that share a home directory have different files at the same path.
    let file_identity =
        format!("{question} {} {} {} {}", program.display(), data.ino(), data.size(), data.ctime());
    let remembered = cache.join("versions").join(Digest::of(file_identity).short());
    std::fs::read_to_string(&remembered).ok().or_else(|| {
        let text = ask()?;
        or_log(files::write_atomically(&remembered, &text));
        Some(text)
    })
}
