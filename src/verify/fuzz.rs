//! Hands a fuzzer's text to all that reads what a launch has printed.

use super::{cause, expected, facts, grade};
use crate::fabric::path;

pub fn read_launch(output: &str) {
    let output = &facts::untangle(output);
    let tasks = expected::cases_across_hosts(2);
    grade::reached(grade::first_fault(output, &tasks, 2), &tasks);
    grade::total(output, &tasks[0]);
    facts::others(output);
    path::read("path", output, true);
    cause::denies_support(output, "CUDA");
    let _ = crate::fabric::gpudirect::evidence(output);
}
