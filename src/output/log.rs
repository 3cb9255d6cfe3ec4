//! `-v` and `-vv`: the `tracing` log, on standard error.

use std::io::Write;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::prelude::*;

use crate::base::text::secrets;

/// Takes the passwords and tokens out of each line.
struct Redacted;

impl Write for Redacted {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        let text = secrets::removed_from(&String::from_utf8_lossy(line));
        // A closed standard error must not stop a build.
        let _ = std::io::stderr().write_all(text.as_bytes());
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// `-v` shows what is logged with `debug!`, and `-vv` also what is logged with `trace!`.
pub fn start(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let lines = tracing_subscriber::fmt().with_max_level(level).with_writer(|| Redacted);
    lines.with_timer(uptime()).with_target(false).finish().with(ours).init();
}
