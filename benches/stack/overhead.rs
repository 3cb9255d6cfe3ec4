//! What buildhpc itself costs: a run with nothing to do, a large catalogue, a step that prints 1 GB.

use std::path::Path;
use std::time::{Duration, Instant};

use duct::{Expression, cmd};

use crate::{Bench, Result};

const RUNS: usize = 21;

pub fn measure(bench: &Bench) -> Result<()> {
    // Stores the proof that later runs show.
    bench.on_stack("fast", "install", &[]).stdout_null().stderr_null().run()?;
    for command in ["install", "plan"] {
        println!(
            "{command}, with the stack installed: {:.3} s",
            median_seconds(&bench.on_stack("fast", command, &[]))?
        );
    }
    let home = bench.work.join("overhead");
    let _ = std::fs::remove_dir_all(&home);
    let source = noisy_source(&home)?;
    for index in 0..200 {
        // Each needs the one before it, and one from half-way back.
        let needs = (index > 0).then(|| {
            format!("needs = [{{ package = 'p{}' }}, {{ package = 'p{}' }}]", index - 1, index / 2)
        });
        let recipe = format!(
            "name = 'p{index}'\nsummary = ''\n{}\n{source}\n[build]\nsystem = 'make'\n",
            needs.unwrap_or_default()
        );
        std::fs::write(home.join(format!("p{index}.toml")), recipe)?;
    }
    let with_recipes =
        |arguments: &[&str]| bench.buildhpc_in(&home, arguments).env("BUILDHPC_RECIPES", &home);
    let (few, many) = (
        median_seconds(&with_recipes(&["plan", "p19"]))?,
        median_seconds(&with_recipes(&["plan", "p199"]))?,
    );
    println!(
        "plan of 20 recipes: {few:.3} s; of 200: {many:.3} s, {:.1} times as long",
        many / few
    );
    println!(
        "peak memory when a step prints 1 GB and fails: {:.0} MB",
        peak_megabytes(&with_recipes(&["install", "p0"]))?
    );
    Ok(std::fs::remove_dir_all(&home)?)
}

/// A release whose makefile prints 1 GB and then fails, so that its log is also searched.
fn noisy_source(home: &Path) -> Result<String> {
    std::fs::create_dir_all(home.join("noisy"))?;
    std::fs::write(
        home.join("noisy/Makefile"),
        "all:\n\t@yes 'gcc -O2 -Wall -I. -c some/file.c -o some/file.o' | head -c 1000000000; false\n",
    )?;
    let archive = home.join("noisy.tar");
    cmd!("tar", "-cf", &archive, "noisy").dir(home).run()?;
    let sum = cmd!("sha256sum", &archive).read()?;
    Ok(format!(
        "release = [{{ version = '1', source = [{{ url = 'file://{}', sha256 = '{}' }}] }}]",
        archive.display(),
        &sum[..64]
    ))
}

fn median_seconds(command: &Expression) -> Result<f64> {
    let mut seconds = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        command.stdout_null().stderr_null().run()?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    Ok(seconds[RUNS / 2])
}

/// The process's own high-water mark, which leaves its children out.
fn peak_megabytes(command: &Expression) -> Result<f64> {
    let running = command.stdout_null().stderr_null().unchecked().start()?;
    let mut peak = 0.0;
    while running.wait_timeout(Duration::from_millis(5))?.is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", running.pids()[0]))
            .unwrap_or_default();
        let kilobytes = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<f64>().ok()
        });
        peak = kilobytes.map_or(peak, |kilobytes| kilobytes * 1024.0 / 1e6);
    }
    Ok(peak)
}
