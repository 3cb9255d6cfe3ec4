//! Ctrl-C, SIGTERM and SIGHUP.
//!
//! A signal only raises a flag. Every wait polls it, ends its own child and unwinds, so that
//! staging directories and leases are cleaned up on the way out.
//!
//! A background job ignores SIGHUP: a shell sends it to every job when its terminal goes.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::run_id::RunId;
use super::terminal::{self, Job};
use crate::base::error::{Error, Kind, Result};

/// How often a wait looks at the flag.
pub const POLL: Duration = Duration::from_millis(20);
/// A thread stuck in a system call, such as a stalled download, must not keep us alive.
const TIME_TO_UNWIND: Duration = Duration::from_millis(1600);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

static IN_BACKGROUND: AtomicBool = AtomicBool::new(false);

static UNHURRIED: AtomicUsize = AtomicUsize::new(0);

/// While this guard exists, unwinding has no time limit unless a second signal comes.
pub struct Unhurried(());

pub fn unhurried() -> Unhurried {
    UNHURRIED.fetch_add(1, Ordering::SeqCst);
    Unhurried(())
}

impl Drop for Unhurried {
    fn drop(&mut self) {
        UNHURRIED.fetch_sub(1, Ordering::SeqCst);
    }
}

pub fn watch() -> Result<()> {
    let mut wanted = vec![SIGINT, SIGTERM];
    if !is_ignored(SIGHUP) {
        wanted.push(SIGHUP);
    }
    let mut signals = signal_hook::iterator::Signals::new(wanted)?;
    if note_job() {
        std::thread::spawn(|| {
            while note_job() {
                std::thread::sleep(POLL);
            }
        });
    }
    std::thread::spawn(move || {
        let is_heeded = |signal| signal != SIGHUP || !IN_BACKGROUND.load(Ordering::SeqCst);
        if signals.forever().any(is_heeded) {
            INTERRUPTED.store(true, Ordering::SeqCst);
            // One lost terminal sends SIGHUP twice, from the shell and from the kernel.
            while UNHURRIED.load(Ordering::SeqCst) > 0
                && signals.pending().all(|signal| signal == SIGHUP)
            {
                std::thread::sleep(POLL);
            }
            std::thread::sleep(TIME_TO_UNWIND);
            RunId::this().family().kill();
            std::process::exit(Kind::Interrupted.exit_code().into());
        }
    });
    Ok(())
}

/// Records whether we are a background job, which cannot be asked after a hang-up. Returns false
/// once the terminal has gone.
fn note_job() -> bool {
    let Some(job) = terminal::job() else { return false };
    IN_BACKGROUND.store(job == Job::Background, Ordering::SeqCst);
    true
}

/// Under `nohup`, a hang-up must stay ignored.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

pub fn check() -> Result<()> {
    if INTERRUPTED.load(Ordering::SeqCst) { Err(Error::interrupted()) } else { Ok(()) }
}

pub fn sleep(time: Duration) -> Result<()> {
    let end = Instant::now() + time;
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        check()?;
        std::thread::sleep(left.min(POLL));
    }
    check()
}
