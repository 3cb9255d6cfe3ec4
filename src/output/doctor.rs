//! What `doctor` found, as a short table. The verdict comes last.

use anstyle::Style;

use super::style::{BAD, DOUBTFUL, GOOD, STRONG, columns, paint};
use crate::checks::finding::{self, Finding, Status};

fn style(status: Status) -> Style {
    match status {
        Status::Ok => GOOD,
        Status::Note => STRONG,
        Status::Warning => DOUBTFUL,
        Status::Problem => BAD,
    }
}

pub fn text(findings: &[Finding]) -> String {
    let mut rows = Vec::new();
    for Finding { name, status, detail, fix, .. } in findings {
        let mut labels = [paint(style(*status), status), name.clone()];
        let lines =
            detail.lines().map(String::from).chain(fix.iter().map(|fix| format!("fix: {fix}")));
        for line in lines {
            let [status, name] = std::mem::take(&mut labels);
            rows.push(vec![status, name, line]);
        }
    }
    let count = |status| match findings.iter().filter(|found| found.status == status).count() {
        0 => format!("no {status}s"),
        1 => format!("1 {status}"),
        many => format!("{many} {status}s"),
    };
    let verdict = format!("{}, {}", count(Status::Problem), count(Status::Warning));
    format!("{}\n{}\n", columns(&rows), paint(style(finding::worst(findings)), verdict))
}
