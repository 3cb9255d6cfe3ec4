//! Finds and ends everything that one child, or one whole run, has started.
//!
//! Its process group is not enough: ssh and MPI launchers give their children groups of their
//! own, and those outlive a dead parent. So each child also carries a mark in its environment.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::base::fs::files;

pub const MARK_VARIABLE: &str = "BUILDHPC_CHILD";
const GRACE_PERIOD: Duration = Duration::from_millis(700);

pub struct Family {
    /// The child, which leads its own process group.
    pub leader: Option<u32>,
    /// The value of `MARK_VARIABLE`: the run's id, followed for one child by a dot and a number.
    pub mark: String,
}

struct Process {
    id: u32,
    parent: u32,
    group: u32,
}

fn read_stat(id: impl std::fmt::Display) -> Option<Vec<String>> {
    let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    Some(stat.rsplit_once(')')?.1.split_whitespace().map(String::from).collect())
}

/// The fields of `/proc/ID/stat` from the third on, if that process is alive.
pub fn stat_fields(id: impl std::fmt::Display) -> Option<Vec<String>> {
    read_stat(id).filter(|fields| fields.first().is_some_and(|state| state != "Z"))
}

/// Whether the process has ended, and only waits for its parent to notice.
pub fn is_zombie(id: u32) -> bool {
    read_stat(id).is_some_and(|fields| fields.first().is_some_and(|state| state == "Z"))
}

fn living_processes() -> Vec<Process> {
    let read = |dir: std::path::PathBuf| {
        let id = files::file_name(&dir).parse().ok()?;
        let fields = stat_fields(id)?;
        Some(Process {
            id,
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
        })
    };
    files::children("/proc".as_ref()).into_iter().filter_map(read).collect()
}

impl Family {
    fn is_marked(&self, id: u32) -> bool {
        let wanted = format!("{MARK_VARIABLE}={}", self.mark);
        let environment = std::fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
        let mut entries = environment.split(|byte| *byte == 0);
        entries.any(|entry| matches!(entry.strip_prefix(wanted.as_bytes()), Some([] | [b'.', ..])))
    }

    fn members(&self, known: &HashSet<u32>) -> HashSet<u32> {
        let mut all = living_processes();
        all.retain(|p| p.id != std::process::id());
        let is_ours = |p: &&Process| {
            Some(p.group) == self.leader || known.contains(&p.id) || self.is_marked(p.id)
        };
        let mut members: HashSet<u32> = all.iter().filter(is_ours).map(|p| p.id).collect();
        while let Some(child) = all.iter().find(|p| {
            (members.contains(&p.parent) || members.contains(&p.group)) && !members.contains(&p.id)
        }) {
            members.insert(child.id);
        }
        members
    }

    pub fn kill(&self) {
        send(&self.members(&HashSet::new()), Signal::KILL);
    }

    /// Sends every member SIGTERM, and then SIGKILL.
    pub fn end(&self) {
        let mut members = self.members(&HashSet::new());
        send(&members, Signal::TERM);
        let start = Instant::now();
        while !members.is_empty() && start.elapsed() < 2 * GRACE_PERIOD {
            std::thread::sleep(Duration::from_millis(15));
            members = self.members(&members);
            if start.elapsed() > GRACE_PERIOD {
                send(&members, Signal::KILL);
            }
        }
    }
}

fn send(members: &HashSet<u32>, signal: Signal) {
    for id in members.iter().filter_map(|id| Pid::from_raw(i32::try_from(*id).ok()?)) {
        // It may have ended by itself since the scan.
        let _ = kill_process(id, signal);
    }
}
