//! Whether this machine's clock can be right. make, TLS and the order of proofs all rest on it.

use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::base::fs::files;
use crate::base::text;
use crate::checks::finding::{Finding, Status};

const NAME: &str = "clock";
/// The start of 2025. No buildhpc is older.
const EARLIEST: Duration = Duration::from_secs(1_735_689_600);
const TOLERATED_SKEW: Duration = Duration::from_secs(10);

/// `dirs` need not exist yet.
pub fn examine(dirs: &[&Path]) -> Finding {
    let warning = |detail: String| {
        let fix =
            "have the time set, as by chrony; until then, make may build too much or too little";
        Finding::new(Status::Warning, NAME, detail, fix)
    };
    let today = text::date(SystemTime::now());
    if SystemTime::now() < SystemTime::UNIX_EPOCH + EARLIEST {
        return warning(format!("this machine's clock is off: it says {today}"));
    }
    let skew = |dir: &&Path| {
        let existing = files::nearest_existing(dir)?;
        // Read on both sides, so that a slow server is not taken for a wrong clock.
        let (before, theirs, after) =
            (SystemTime::now(), files::clock_of(existing)?, SystemTime::now());
        let ahead = before.duration_since(theirs).map(|gap| (gap, "ahead of"));
        let (gap, side) =
            ahead.or_else(|_| theirs.duration_since(after).map(|gap| (gap, "behind"))).ok()?;
        (gap > TOLERATED_SKEW).then(|| {
            format!(
                "a clock is off: this machine's is {} s {side} that of the file system that holds {}",
                gap.as_secs(),
                dir.display()
            )
        })
    };
    dirs.iter()
        .find_map(skew)
        .map_or_else(|| Finding::ok(NAME, "it agrees with the file systems"), warning)
}
