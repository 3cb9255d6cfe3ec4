//! Runs each costly case at its usual size and at ten times it, and fails if the cost grows too fast.
//! `docs/performance.md` has the method and the figures.

mod inputs;
mod site;
mod stores;

use std::process::ExitCode;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use site::{Cost, Site};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MOST_TIME_RATIO: f64 = 15.0;
const MEGABYTE_LIMIT: f64 = 300.0;

struct Case {
    name: &'static str,
    usual_size: usize,
    unit: &'static str,
    measure: fn(&Site, usize) -> Result<Cost>,
}

const CASES: [Case; 10] = [
    Case { name: "verify", usual_size: 100, unit: "entries", measure: stores::verify },
    Case { name: "repair", usual_size: 10_000, unit: "extra files", measure: stores::repair },
    Case { name: "stacks", usual_size: 10, unit: "stacks", measure: stores::idle_install },
    Case { name: "patch", usual_size: 2000, unit: "lines", measure: inputs::stale_patch },
    Case { name: "patch-alike", usual_size: 2000, unit: "lines", measure: inputs::alike_patch },
    Case { name: "cache-push", usual_size: 100, unit: "MB", measure: stores::push },
    Case { name: "cache-install", usual_size: 100, unit: "MB", measure: stores::from_cache },
    Case { name: "report-rows", usual_size: 10_000, unit: "rows", measure: inputs::long_run },
    Case { name: "report-runs", usual_size: 1000, unit: "runs", measure: inputs::many_runs },
    Case { name: "report-json", usual_size: 10_000, unit: "rows", measure: inputs::as_json },
];

#[derive(Parser)]
struct Bench {
    /// The cases to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(CASES.map(|case| case.name)))]
    cases: Vec<String>,
    /// The binary to measure
    #[arg(long, env = "BENCH_BUILDHPC", default_value = env!("CARGO_BIN_EXE_buildhpc"))]
    buildhpc: std::path::PathBuf,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

impl Bench {
    fn measure(&self, case: &Case, size: usize) -> Result<Cost> {
        let cost = (case.measure)(&Site::new(&self.buildhpc)?, size)?;
        let (name, size) = (case.name, format!("{size} {}", case.unit));
        let Cost { seconds, megabytes, remark } = &cost;
        println!("{name:14}{size:>20}{seconds:10.3} s{megabytes:8.0} MB  {remark}");
        Ok(cost)
    }

    /// Prints the case's lines, and returns whether it kept to the limits.
    fn passes(&self, case: &Case) -> Result<bool> {
        let usual = self.measure(case, case.usual_size)?;
        let large = self.measure(case, 10 * case.usual_size)?;
        let ratio = large.seconds / usual.seconds;
        let passes =
            ratio <= MOST_TIME_RATIO && usual.megabytes.max(large.megabytes) < MEGABYTE_LIMIT;
        println!("{:14}{ratio:.1} times as long: {}", "", if passes { "ok" } else { "FAILED" });
        Ok(passes)
    }
}

fn main() -> ExitCode {
    let bench = Bench::parse();
    // `cargo test --all-targets` runs this too, and must not take minutes.
    if std::env::args().len() == 1 {
        return ExitCode::SUCCESS;
    }
    let mut failed = Vec::new();
    for case in &CASES {
        if !bench.cases.is_empty() && !bench.cases.iter().any(|name| name == case.name) {
            continue;
        }
        match bench.passes(case) {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => println!("{:14}FAILED: {error}", case.name),
        }
        failed.push(case.name);
    }
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    println!(
        "\nfailed: {}\nTen times the size may take {MOST_TIME_RATIO} times as long, in under {MEGABYTE_LIMIT} MB.",
        failed.join(", ")
    );
    ExitCode::FAILURE
}
