//! The name of one run of buildhpc, by which another can tell whether it is still alive.
//!
//! What a run would leave behind if it were killed carries this name: its leases, its build
//! directories and its child processes.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use super::descendants::{self, Family};
use crate::base::fs::files;
use crate::base::types::digest::Digest;

const START: &str = "run1-";

#[derive(Debug, Clone, PartialEq)]
pub struct RunId {
    pub process: u32,
    /// Sets it apart from an earlier process with the same id.
    started: u64,
    /// Equal only where process ids mean the same: one boot of one host, and one container.
    space: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate {
    Alive,
    Dead,
    /// It is on another host, or hidden from us.
    Unknown,
}

fn start_time(process: u32) -> Option<u64> {
    descendants::stat_fields(process)?.get(19)?.parse().ok()
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

impl RunId {
    pub fn this() -> &'static Self {
        static THIS: LazyLock<RunId> = LazyLock::new(|| {
            let process = std::process::id();
            let shared = || {
                // A /proc from outside our container would speak of other processes.
                std::fs::read_link("/proc/self").ok().filter(|id| *id == process.to_string())?;
                let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
                let container = std::fs::read_link("/proc/self/ns/pid").ok()?;
                Some((start_time(process)?, format!("{boot} {}", container.display())))
            };
            let (started, space) =
                shared().unwrap_or_else(|| (0, format!("{process} {}", jiff::Timestamp::now())));
            RunId { process, started, space: Digest::of(host_name() + &space).short() }
        });
        &THIS
    }

    /// The run that a file is named after.
    pub fn in_name_of(path: &Path) -> Option<Self> {
        let name = files::file_name(path);
        let mut fields = name.split_once(START)?.1.split(['-', '@']);
        Some(Self {
            process: fields.next()?.parse().ok()?,
            started: fields.next()?.parse().ok()?,
            space: fields.next()?.into(),
        })
    }

    pub fn fate(&self) -> Fate {
        let id = i32::try_from(self.process).ok().and_then(Pid::from_raw);
        let Some(id) = id.filter(|_| self.space == Self::this().space) else {
            return Fate::Unknown;
        };
        match start_time(self.process) {
            _ if self == Self::this() => Fate::Alive,
            Some(started) if started == self.started => Fate::Alive,
            Some(_) => Fate::Dead,
            None if descendants::is_zombie(self.process) => Fate::Dead,
            // /proc may hide a process, even one of the same user's.
            None if test_kill_process(id) == Err(Errno::SRCH) => Fate::Dead,
            None => Fate::Unknown,
        }
    }

    /// The processes that this run has started on this host.
    pub fn family(&self) -> Family {
        Family { leader: None, mark: self.to_string() }
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{START}{}-{}-{}", self.process, self.started, self.space)
    }
}
