//! The time from Ctrl-C to the end of a child that ignores it, and has left its process group.

use std::path::Path;
use std::time::{Duration, Instant};

use duct::{Expression, cmd};

use crate::{Bench, Result};

const RUNS: usize = 11;
const PROMISED_SECONDS: f64 = 2.0;

pub fn measure(bench: &Bench) -> Result<()> {
    let home = bench.work.join("interrupt");
    let (source, note) = (home.join("stubborn-1"), home.join("child"));
    std::fs::create_dir_all(&source)?;
    let rule =
        format!("trap '' INT TERM; setsid sh -c 'echo $$$$ > {}; exec sleep 60'", note.display());
    std::fs::write(source.join("Makefile"), format!("all:\n\t{rule}\n"))?;
    let recipe = "name = 'stubborn'\nsummary = ''\nupstream = 'none'\n[build]\nsystem = 'make'";
    std::fs::write(home.join("stubborn.toml"), recipe)?;
    let arguments = ["install", "stubborn", "--source", &format!("stubborn={}", source.display())];
    let install = bench.buildhpc_in(&home, &arguments).env("BUILDHPC_RECIPES", &home);
    let mut slowest: f64 = 0.0;
    for _ in 0..RUNS {
        slowest = slowest.max(seconds_to_stop(&install, &note)?);
        std::fs::remove_file(&note)?;
    }
    println!("from Ctrl-C to the end of the last child, at worst: {slowest:.2} s");
    std::fs::remove_dir_all(&home)?;
    if slowest > PROMISED_SECONDS {
        Err("that is more than the manual promises".into())
    } else {
        Ok(())
    }
}

/// The child writes its id to `note`.
fn seconds_to_stop(command: &Expression, note: &Path) -> Result<f64> {
    let running = command.stdout_null().stderr_null().unchecked().start()?;
    let child = || std::fs::read_to_string(note).ok().filter(|id| id.ends_with('\n'));
    while child().is_none() && running.wait_timeout(Duration::from_millis(5))?.is_none() {}
    let stat = format!("/proc/{}/stat", child().ok_or("the build never started")?.trim());
    let start = Instant::now();
    cmd!("sh", "-c", format!("kill -INT {}", running.pids()[0])).run()?;
    while std::fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z ")) {
        std::thread::sleep(Duration::from_millis(5));
    }
    let seconds = start.elapsed().as_secs_f64();
    running.wait()?;
    Ok(seconds)
}
