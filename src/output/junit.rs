//! Findings as JUnit XML: a suite for each, and a test case for each check, level and table.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::report::{ReportInput, remarks};
use crate::base::error::{Error, Result, causes};
use crate::benchlog::{Table, TableVerdict};
use crate::verify::{Check, Proof, Status};

pub fn render(inputs: &[ReportInput], min_busbw: Option<f64>) -> Result<String> {
    let mut report = Report::new("buildhpc");
    report.add_test_suites(inputs.iter().map(|input| suite(input, min_busbw)));
    let failure = |error| Error::failed(format!("cannot write JUnit XML: {}", causes(&error)));
    report.to_string().map_err(failure)
}

fn suite(input: &ReportInput, min_busbw: Option<f64>) -> TestSuite {
    let mut suite = TestSuite::new(input.name());
    let mut cases = Vec::new();
    if let ReportInput::Proof(proof) = input {
        describe(&mut suite, proof);
        cases.extend(proof.checks.iter().map(check_case));
        cases.extend(level_cases(proof));
    }
    // CI systems merge cases of one name, and a log can hold one benchmark many times.
    let numbered = input.tables().iter().zip(1..);
    cases.extend(numbered.map(|(table, number)| table_case(table, number, min_busbw)));
    for mut case in cases {
        case.set_classname(input.name());
        suite.add_test_case(case);
    }
    suite
}

fn describe(suite: &mut TestSuite, proof: &Proof) {
    let machine = &proof.machine;
    let facts = [
        ("prefix", proof.prefix.display().to_string()),
        ("date", proof.date.to_string()),
        ("level", proof.level.map_or("none", |level| level.name()).to_owned()),
        ("machine", machine.name.clone()),
        ("kernel", machine.kernel.clone()),
    ];
    let driver = machine.driver.iter().map(|driver| ("driver", driver.clone()));
    for (name, value) in facts.into_iter().chain(driver) {
        suite.add_property((name, value.as_str()));
    }
    let warnings = proof.warnings.iter().map(|warning| format!("warning: {warning}"));
    let changes = proof.changes.iter().map(|change| format!("changed: {change}"));
    let lines: Vec<String> =
        [proof.headline()].into_iter().chain(warnings).chain(changes).collect();
    suite.set_system_out(lines.join("\n"));
}

fn check_case(check: &Check) -> TestCase {
    let mut status = match check.status {
        Status::Passed => TestCaseStatus::success(),
        Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Skipped => TestCaseStatus::skipped(),
    };
    if let Some(blame) = check.blame {
        status.set_type(blame.to_string());
    }
    let fix = check.fix.iter().map(|fix| format!("fix: {fix}"));
    let lines = [check.detail.clone()]
        .into_iter()
        .chain(check.evidence.clone())
        .chain(check.blame_line())
        .chain(fix);
    case(&check.name, status, &lines.collect::<Vec<_>>())
}

/// A skipped check shows green in CI, so each required level is a case of its own.
fn level_cases(proof: &Proof) -> impl Iterator<Item = TestCase> {
    proof.required.iter().map(|level| {
        let (status, message) = if proof.levels.contains(level) {
            (TestCaseStatus::success(), "was reached")
        } else {
            (TestCaseStatus::non_success(NonSuccessKind::Error), "is required, but was not reached")
        };
        case(&format!("required level {level}"), status, &[format!("level {level} {message}")])
    })
}

fn table_case(table: &Table, number: usize, min_busbw: Option<f64>) -> TestCase {
    let status = match table.outcome(min_busbw) {
        TableVerdict::Passed => TestCaseStatus::success(),
        TableVerdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        TableVerdict::Unchecked => TestCaseStatus::skipped(),
    };
    let mut lines = remarks(table, min_busbw);
    lines.push(table.summary());
    let mut case = case(&format!("run {number}: {}", table.title), status, &lines);
    if let Some(average) = table.average_busbw {
        case.add_property(("average_busbw", average.to_string().as_str()));
    }
    case
}

/// The first line is the message of a case that did not pass.
fn case(name: &str, mut status: TestCaseStatus, lines: &[String]) -> TestCase {
    let text = lines.join("\n");
    status.set_message(lines.first().map_or("", String::as_str)).set_description(text.as_str());
    let has_passed = matches!(status, TestCaseStatus::Success { .. });
    let mut case = TestCase::new(name, status);
    if has_passed {
        case.set_system_out(text);
    }
    case
}
