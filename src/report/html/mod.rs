//! Findings as one page that needs no script and no network, so that it can be mailed or archived.
//!
//! Every word reaches the page through the template's escaping: nothing here writes markup.

mod chart;
mod cluster;
mod figures;

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::{Value, json};

use self::figures::Figures;
use super::findings::{Finding, Standing, peak, remarks};
use crate::base::error::{Error, Result, causes};
use crate::verify::tables::Table;
use crate::verify::{DataPath, Proof, Status};

macro_rules! template {
    ($name:literal) => {
        ($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/data/", $name)))
    };
}

const TEMPLATES: [(&str, &str); 4] = [
    template!("report.html"),
    template!("report-figures.html"),
    template!("report-cluster.html"),
    template!("report.css"),
];

pub fn render(findings: &[Finding], min_busbw: Option<f64>) -> Result<String> {
    let reports: Vec<Value> = findings.iter().map(|one| report(one, min_busbw)).collect();
    let (standing, headline) = overall(findings, min_busbw);
    let page = json!({
        "standing": standing.name(),
        "headline": headline,
        "reports": reports,
        "min_busbw": min_busbw.map(|floor| floor.to_string()),
        "version": env!("CARGO_PKG_VERSION"),
    });
    fill(&page).map_err(|error| Error::failed(format!("cannot make the page: {}", causes(&error))))
}

fn fill(page: &Value) -> Result<String, minijinja::Error> {
    let mut engine = Environment::new();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_auto_escape_callback(|_| AutoEscape::Html);
    for (name, source) in TEMPLATES {
        engine.add_template(name, source)?;
    }
    engine.get_template("report.html")?.render(Serde(page))
}

/// The worst standing, and a line that says so.
fn overall(findings: &[Finding], min_busbw: Option<f64>) -> (Standing, String) {
    let standings: Vec<Standing> = findings.iter().map(|one| one.standing(min_busbw)).collect();
    let worst = standings.iter().copied().max().unwrap_or(Standing::Unchecked);
    let count = standings.iter().filter(|standing| **standing == worst).count();
    match findings {
        [only] => (worst, only.headline(min_busbw)),
        _ => (worst, format!("{count} of {} reports {}", findings.len(), worst.name())),
    }
}

fn report(finding: &Finding, min_busbw: Option<f64>) -> Value {
    let tables: Vec<Value> = finding.tables().iter().map(|t| table(t, min_busbw)).collect();
    json!({
        "name": finding.name(),
        "standing": finding.standing(min_busbw).name(),
        "headline": finding.headline(min_busbw),
        "tables": tables,
        "proof": match finding {
            Finding::Proof(one) => Some(proof(one)),
            Finding::Log { .. } => None,
        },
    })
}

fn proof(proof: &Proof) -> Value {
    let mut checks: Vec<_> = proof.checks.iter().collect();
    checks.sort_by_key(|check| check.status != Status::Failed);
    json!({
        "prefix": proof.prefix.display().to_string(),
        "date": proof.date.strftime("%Y-%m-%d %H:%M UTC").to_string(),
        "levels": proof.levels,
        "missing": proof.missing(),
        "checks": checks,
        "warnings": proof.warnings,
        "changes": proof.changes,
        "paths": proof.paths.iter().map(path).collect::<Vec<_>>(),
        "cluster": proof.cluster.as_ref().map(cluster::view),
        "machine": proof.machine,
        "libraries": proof.libraries,
    })
}

fn path(path: &DataPath) -> Value {
    json!({
        "name": path.name,
        "pml": path.pml,
        "transport": path.transport.map(|transport| transport.to_string()),
        "lanes": path.lanes,
        "figures": Figures::of_path(path),
    })
}

fn table(table: &Table, min_busbw: Option<f64>) -> Value {
    json!({
        "title": table.title,
        "outcome": table.outcome(min_busbw),
        "summary": table.summary(),
        "peak": peak(table),
        "remarks": remarks(table, min_busbw),
        "figures": Figures::of_table(table),
    })
}
