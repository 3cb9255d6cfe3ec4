//! Reads the lines that a probe reports, out of whatever else a launch prints.

use std::str::FromStr;

use crate::fabric::Sample;

const MARK: &str = "BUILDHPC ";

#[derive(Clone, Copy)]
pub struct Fact<'a> {
    fields: &'a str,
    /// The free text at the end of the line.
    pub text: &'a str,
}

/// Every fact of one kind, in order.
pub fn of_kind<'a>(output: &'a str, kind: &'a str) -> impl Iterator<Item = Fact<'a>> {
    output.lines().filter_map(move |line| {
        let rest =
            line.split_once(MARK)?.1.strip_prefix(kind).filter(|rest| rest.starts_with(' '))?;
        let (fields, text) = rest.split_once(" text=").unwrap_or((rest, ""));
        Some(Fact { fields, text: text.trim() })
    })
}

/// Gives each fact a line of its own, where a launcher has run the lines of two ranks together.
pub fn untangle(output: &str) -> String {
    output.replace(MARK, &format!("\n{MARK}")).replace("\n\n", "\n")
}

/// The output without the probe's facts. The probe's errors stay in.
pub fn others(output: &str) -> String {
    let is_kept = |line: &&str| !line.contains(MARK) || line.contains("BUILDHPC error");
    output
        .lines()
        .filter(is_kept)
        .map(|line| line.replace("BUILDHPC error text=", "error: ") + "\n")
        .collect()
}

/// The timings of messages that the MPI was handed directly.
pub fn samples(output: &str) -> Vec<Sample> {
    timings(output, "0")
}

/// The timings of messages that the probe copied to the host and back by hand.
pub fn staged_samples(output: &str) -> Vec<Sample> {
    timings(output, "1")
}

fn timings(output: &str, staged: &str) -> Vec<Sample> {
    let sample = |fact: Fact| {
        let bytes: u64 = fact.get("bytes")?;
        let seconds = |key: &str| {
            let seconds: f64 = fact.get(key)?;
            seconds.is_finite().then(|| seconds.max(1e-9))
        };
        let rate = |seconds: f64| bytes as f64 / seconds / 1e9;
        let median = seconds("median")?;
        Some(Sample {
            bytes,
            latency_us: median * 1e6,
            gb_per_s: rate(median),
            best_gb_per_s: rate(seconds("best")?),
        })
    };
    of_kind(output, "time")
        .filter(|fact| fact.word("staged") == Some(staged))
        .filter_map(sample)
        .collect()
}

impl<'a> Fact<'a> {
    pub fn word(&self, key: &str) -> Option<&'a str> {
        self.fields.split_whitespace().find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn get<T: FromStr>(&self, key: &str) -> Option<T> {
        self.word(key)?.parse().ok()
    }
}
