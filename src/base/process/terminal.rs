//! Where this process stands with its controlling terminal.
//!
//! The shell can move a job between foreground and background at any time, so nothing is cached.

use nix::sys::signal::{SigSet, Signal};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Job {
    Foreground,
    Background,
}

/// `None` if there is no terminal, or it has gone.
pub fn job() -> Option<Job> {
    let terminal = std::fs::File::open("/dev/tty").ok()?;
    let owner = rustix::termios::tcgetpgrp(terminal).ok()?;
    Some(if owner == rustix::process::getpgrp() { Job::Foreground } else { Job::Background })
}

/// Under `stty tostop` the kernel stops a background job that writes, unless the writing thread
/// blocks SIGTTOU. A stopped build would hold its lease for as long as nobody looks.
pub fn allow_background_output() {
    if job() == Some(Job::Background) {
        // It fails only for a signal that does not exist.
        let _ = SigSet::from(Signal::SIGTTOU).thread_block();
    }
}
