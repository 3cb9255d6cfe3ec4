//! Finds the first line that each pattern matches, in one pass over a log.

use std::collections::VecDeque;
use std::io::{self, Read};

use super::catalog::{Catalog, Marker, PatternId};
use super::text::{canonical, shown, squeeze, without_prefix};
use crate::base::text::log_lines::for_each_line;

/// Wrapped patterns are tried once in this many lines, which bounds their cost on a log
/// that holds their literal text in every line.
const STRIDE: u64 = 16;
/// How many lines a wrapped message may reach on either side of its literal text.
const REACH: u64 = 6;
const WINDOW: usize = (STRIDE + 2 * REACH) as usize;
/// How far above make's "(ignored)" the output of the ignored command is taken to start.
const IGNORED_LINES: u64 = 8;
const CAPTURE_BYTES: usize = 200;

/// A pattern's first match. Line numbers count only lines that are not blank.
#[derive(Clone)]
pub struct Hit {
    pub line: u64,
    pub evidence: Vec<(u64, String)>,
    pub captures: Vec<(String, String)>,
}

/// One entry for each of the catalog's patterns.
pub fn scan(catalog: &Catalog, log: impl Read) -> io::Result<Vec<Option<Hit>>> {
    let mut scanner = Scanner {
        catalog,
        hits: vec![None; catalog.patterns.len()],
        hit_order: Vec::new(),
        recent: VecDeque::from(vec![String::new(); WINDOW]),
        line: 0,
        waiting: Vec::new(),
        probe_start: None,
    };
    let mut squeezed = Vec::new();
    let mut candidates = Vec::new();
    for_each_line(log, |line| {
        squeeze(line, &mut squeezed);
        squeezed.make_ascii_lowercase();
        candidates.clear();
        for id in catalog.candidates(&squeezed) {
            if scanner.hits[id].is_none() && !candidates.contains(&id) {
                candidates.push(id);
            }
        }
        if !candidates.is_empty() {
            let squeezed = str::from_utf8(&squeezed).unwrap_or_default();
            candidates.retain(|&id| catalog.patterns[id].may_match(squeezed));
        }
        scanner.advance(line, &mut candidates);
    })?;
    scanner.match_wrapped(u64::MAX);
    scanner.forget_probe();
    Ok(scanner.hits)
}

struct Scanner<'a> {
    catalog: &'a Catalog,
    hits: Vec<Option<Hit>>,
    hit_order: Vec<PatternId>,
    /// The last [`WINDOW`] lines, ending with number `line`.
    recent: VecDeque<String>,
    line: u64,
    /// Wrapped patterns, each with a line that held its literal text, oldest first.
    waiting: Vec<(PatternId, u64)>,
    probe_start: Option<u64>,
}

impl Scanner<'_> {
    fn advance(&mut self, line: &str, candidates: &mut [PatternId]) {
        let mut slot = self.recent.pop_front().unwrap_or_default();
        line.clone_into(&mut slot);
        self.recent.push_back(slot);
        self.line += 1;
        if !candidates.is_empty() {
            // Markers first: what a line shows belongs to the probe that it starts.
            candidates.sort_unstable();
            let text = canonical(line);
            for &id in &*candidates {
                self.match_line(id, line, &text);
            }
        }
        if self.line.is_multiple_of(STRIDE) {
            self.match_wrapped(self.line.saturating_sub(REACH));
        }
    }

    fn match_line(&mut self, id: PatternId, line: &str, text: &str) {
        let pattern = &self.catalog.patterns[id];
        if pattern.is_wrapped() {
            self.waiting.push((id, self.line));
            return;
        }
        let Some(found) = pattern.regex().and_then(|regex| regex.find(text.as_bytes())) else {
            return;
        };
        if let Some(marker) = Catalog::marker(id) {
            self.apply(marker);
        } else if !self.catalog.is_harmless(text, found.start()) {
            let evidence = shown(without_prefix(line).trim_ascii(), found.start());
            self.record(id, text, vec![(self.line, evidence)]);
        }
    }

    /// Tries the patterns that were waiting by line `seen_by`.
    fn match_wrapped(&mut self, seen_by: u64) {
        let ready = self.waiting.partition_point(|&(_, seen)| seen <= seen_by);
        let mut ready: Vec<_> = self.waiting.drain(..ready).collect();
        let (Some(&(_, first)), Some(&(_, last))) = (ready.first(), ready.last()) else {
            return;
        };
        ready.sort_unstable();
        ready.dedup_by_key(|&mut (id, _)| id);
        let mut joined = String::new();
        let mut spans = Vec::new();
        let oldest = (self.line + 1).saturating_sub(WINDOW as u64);
        for number in first.saturating_sub(REACH).max(oldest)..=self.line.min(last + REACH) {
            let line = self.recent_line(number);
            let text = canonical(line);
            if !text.is_empty() {
                spans.push((number, joined.len()..joined.len() + text.len()));
                joined.push_str(&text);
                joined.push(' ');
            }
        }
        for (id, _) in ready {
            let regex = self.catalog.patterns[id].regex().filter(|_| self.hits[id].is_none());
            let Some(found) = regex.and_then(|regex| regex.find(joined.as_bytes())) else {
                continue;
            };
            let evidence = (spans.iter())
                .filter(|(_, span)| span.start < found.end() && found.start() < span.end)
                .map(|(number, span)| {
                    let line = self.recent_line(*number);
                    let focus = found.start().saturating_sub(span.start);
                    (*number, shown(without_prefix(line).trim_ascii(), focus))
                })
                .collect();
            self.record(id, &joined, evidence);
        }
    }

    fn recent_line(&self, number: u64) -> &str {
        &self.recent[WINDOW - 1 - (self.line - number) as usize]
    }

    fn record(&mut self, id: PatternId, text: &str, evidence: Vec<(u64, String)>) {
        let line = evidence.first().map_or(self.line, |&(number, _)| number);
        let captures = self.captures(id, text).unwrap_or_default();
        self.hits[id] = Some(Hit { line, evidence, captures });
        self.hit_order.push(id);
    }

    fn captures(&self, id: PatternId, text: &str) -> Option<Vec<(String, String)>> {
        let regex = self.catalog.patterns[id].regex()?;
        let groups = regex.captures(text.as_bytes())?;
        let named = regex.capture_names().flatten().filter_map(|name| {
            let bytes = groups.name(name)?.as_bytes();
            let value = String::from_utf8_lossy(&bytes[..bytes.len().min(CAPTURE_BYTES)]);
            Some((name.to_owned(), value.into_owned()))
        });
        Some(named.collect())
    }

    fn apply(&mut self, marker: Marker) {
        match marker {
            Marker::ProbeStarted => {
                self.forget_probe();
                self.probe_start = Some(self.line);
            }
            Marker::ProbeFatal => self.probe_start = None,
            Marker::ProbesPassed => self.forget_probe(),
            Marker::ErrorIgnored => self.forget_since(self.line.saturating_sub(IGNORED_LINES)),
        }
    }

    fn forget_probe(&mut self) {
        if let Some(start) = self.probe_start.take() {
            self.forget_since(start);
        }
    }

    fn forget_since(&mut self, line: u64) {
        self.match_wrapped(u64::MAX);
        self.recent.iter_mut().for_each(String::clear);
        self.hit_order.retain(|&id| self.hits[id].take_if(|hit| hit.line >= line).is_none());
    }
}
