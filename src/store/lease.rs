//! The right to build or remove one entry, held as a folder in the store.
//!
//! `flock` can be missing or per node on NFS and Lustre; renaming a folder is atomic everywhere.
//! A lease dies with its holder: at once on the same host, else when its heartbeat stops.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Store;
use crate::base::error::{Error, Result};
use crate::base::{descendants, files, interrupt};
use crate::host;

const FORMAT: u32 = 1;
const HEARTBEAT: Duration = Duration::from_secs(5);
/// Longer than an NFS client may cache a file's contents.
const SILENCE: Duration = Duration::from_secs(90);
/// For one who cannot stay to watch, and must go by file dates: ample for clocks that disagree.
const LONG_SILENCE: Duration = Duration::from_secs(24 * 3600);
const HOLDER_FILE: &str = "holder.json";

pub struct Lease {
    folder: PathBuf,
    holder: Holder,
    heart: Option<(Sender<()>, JoinHandle<()>)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Holder {
    format: u32,
    host: String,
    /// Containers share a host name but not their process ids.
    process_space: String,
    process: u32,
    started: Option<String>,
    /// Counts up. Waiters watch it by their own clocks, which may disagree with ours.
    beat: u64,
}

fn start_time(process: u32) -> Option<String> {
    descendants::stat_fields(process)?.into_iter().nth(19)
}

impl Holder {
    fn this_process() -> Self {
        let boot =
            host::read_trimmed("/proc/sys/kernel/random/boot_id".as_ref()).unwrap_or_default();
        let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        let process = std::process::id();
        let process_space = format!("{boot} {}", namespace.display());
        Self {
            format: FORMAT,
            host: host::name(),
            process_space,
            process,
            started: start_time(process),
            beat: 0,
        }
    }

    fn of(folder: &Path) -> Option<Self> {
        files::read_json(&folder.join(HOLDER_FILE), FORMAT).ok()
    }

    fn holds(&self, folder: &Path) -> bool {
        Self::of(folder).is_some_and(|holder| Self { beat: self.beat, ..holder } == *self)
    }

    fn is_known_dead(&self, us: &Self) -> bool {
        let is_neighbour = self.host == us.host && self.process_space == us.process_space;
        // /proc may hide another user's process, so ask the kernel as well.
        let is_hidden = || {
            let id = i32::try_from(self.process).ok().and_then(rustix::process::Pid::from_raw);
            id.is_some_and(|id| {
                rustix::process::test_kill_process(id) == Err(rustix::io::Errno::PERM)
            })
        };
        is_neighbour && start_time(self.process) != self.started && !is_hidden()
    }
}

impl Store {
    /// Waits for the lease on `name`, telling `waiting` once who holds it.
    pub fn lease(&self, name: &str, waiting: impl FnOnce(String)) -> Result<Lease> {
        fs_err::create_dir_all(&self.root)?;
        let folder = self.root.join(format!(".lease-{name}"));
        let us = Holder::this_process();
        let claim = tempfile::Builder::new().prefix(".claim-").tempdir_in(&self.root)?;
        files::write_json(&claim.path().join(HOLDER_FILE), &us)?;
        let mut waiting = Some(waiting);
        let mut last_seen = (None, Instant::now());
        // A folder cannot be renamed onto one that holds a file.
        while let Err(error) = fs_err::rename(claim.path(), &folder) {
            if !matches!(
                error.kind(),
                std::io::ErrorKind::DirectoryNotEmpty | std::io::ErrorKind::AlreadyExists
            ) {
                return Err(Error::from(error));
            }
            let holder = Holder::of(&folder);
            if holder != last_seen.0 {
                last_seen = (holder.clone(), Instant::now());
            }
            if holder.as_ref().is_some_and(|holder| holder.is_known_dead(&us))
                || last_seen.1.elapsed() > SILENCE
            {
                if Holder::of(&folder) == holder {
                    release(&folder)?;
                }
                continue;
            }
            if let Some((holder, waiting)) =
                holder.and_then(|holder| Some((holder, waiting.take()?)))
            {
                waiting(format!("process {} on {}", holder.process, holder.host));
            }
            interrupt::sleep(5 * interrupt::POLL)?;
        }
        Ok(Lease { heart: Some(start_heart(folder.clone(), us.clone())), folder, holder: us })
    }
}

impl Lease {
    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether the holder of the lease or claim in `folder` is surely gone.
    pub(super) fn is_abandoned(folder: &Path) -> bool {
        let silence = || folder.metadata().ok()?.modified().ok()?.elapsed().ok();
        Holder::of(folder).is_some_and(|holder| holder.is_known_dead(&Holder::this_process()))
            || silence().is_some_and(|silence| silence > LONG_SILENCE)
    }
}

/// Renames first: emptying the folder in place could take the next holder's file with it.
fn release(folder: &Path) -> Result<()> {
    let bin =
        tempfile::Builder::new().prefix(".claim-").tempdir_in(folder.parent().unwrap_or(folder))?;
    match fs_err::rename(folder, bin.path()) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

fn start_heart(folder: PathBuf, mut holder: Holder) -> (Sender<()>, JoinHandle<()>) {
    let (stop, stopped) = mpsc::channel();
    let heart = std::thread::spawn(move || {
        while stopped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
            if holder.holds(&folder) {
                holder.beat += 1;
                let _ = files::write_json(&folder.join(HOLDER_FILE), &holder);
            }
        }
    });
    (stop, heart)
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((stop, heart)) = self.heart.take() {
            drop(stop);
            let _ = heart.join();
        }
        if self.holder.holds(&self.folder) {
            let _ = release(&self.folder);
        }
    }
}
