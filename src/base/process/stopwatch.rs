//! Timing that allows for this process being suspended.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tracing::debug;

use crate::base::error::Result;

/// A wait polls many times a second, so a gap this long means that this process was suspended.
const SUSPENSION: Duration = Duration::from_secs(2);
const MOST_TRIES_WHILE_SUSPENDED: usize = 4;

/// How often a [`Stopwatch`] has seen this process suspended.
static SUSPENSIONS: AtomicU64 = AtomicU64::new(0);

/// Times a polling wait. It leaves out the time for which this process was suspended, as by
/// Ctrl-Z, `scontrol suspend` or a frozen cgroup.
pub struct Stopwatch {
    last_reading: Instant,
    running: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { last_reading: Instant::now(), running: Duration::ZERO }
    }

    /// Must be called at every poll.
    pub fn read(&mut self) -> Duration {
        let now = Instant::now();
        let gap = now - self.last_reading;
        self.last_reading = now;
        if gap < SUSPENSION {
            self.running += gap;
        } else {
            SUSPENSIONS.fetch_add(1, Ordering::Relaxed);
        }
        self.running
    }
}

/// Repeats an attempt that failed after a suspension, as its children's own timers kept running.
pub fn retry_if_suspended<T>(
    mut attempt: impl FnMut() -> Result<T>,
    has_passed: impl Fn(&T) -> bool,
) -> Result<T> {
    for _ in 1..MOST_TRIES_WHILE_SUSPENDED {
        let before = SUSPENSIONS.load(Ordering::Relaxed);
        let outcome = attempt()?;
        if has_passed(&outcome) || SUSPENSIONS.load(Ordering::Relaxed) == before {
            return Ok(outcome);
        }
        debug!("trying again: the attempt failed, but this process was suspended during it");
    }
    attempt()
}
