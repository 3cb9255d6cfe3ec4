//! Says what has changed since an earlier proof, and fails on a real regression.

use std::collections::BTreeSet;

use super::{Check, DataPath, Proof, Status};
use crate::base::text;

/// Bandwidth on a shared machine wanders by tens of per cent; a wrong path costs far more.
const REGRESSION: f64 = 0.5;
const WORTH_A_MENTION: f64 = 0.2;

pub fn compare(before: &Proof, now: &mut Proof) {
    let mut changes = differences(before, now);
    let mut regressions: Vec<String> = before
        .levels
        .iter()
        .filter(|level| !now.levels.contains(level))
        .map(|level| format!("level {level} is no longer reached"))
        .collect();
    for old in &before.paths {
        match now.paths.iter().find(|new| new.name == old.name) {
            Some(new) => compare_paths(old, new, &mut changes, &mut regressions),
            None => regressions
                .push(format!("the path `{}` no longer works, or was not tried", old.name)),
        }
    }
    for (old, new) in
        before.benchmarks.iter().zip(&now.benchmarks).filter(|(old, new)| old.ranks == new.ranks)
    {
        compare_rates(
            "average bus bandwidth",
            old.average_busbw.zip(new.average_busbw),
            &mut changes,
            &mut regressions,
        );
    }
    let date = before.date.strftime("%Y-%m-%d");
    now.checks.push(if regressions.is_empty() {
        Check::new(
            "baseline",
            None,
            Status::Passed,
            format!("no regression since {date}; {} change(s)", changes.len()),
        )
    } else {
        Check::new(
            "baseline",
            None,
            Status::Failed,
            format!("regression since {date}: {}", regressions.join("; ")),
        )
    });
    now.changes = changes;
}

fn differences(before: &Proof, now: &Proof) -> Vec<String> {
    let (old, new) = (&before.machine, &now.machine);
    let listed = |gpus: &[String]| (!gpus.is_empty()).then(|| text::list(gpus));
    let mut pairs = vec![
        ("host", Some(old.name.clone()), Some(new.name.clone())),
        ("kernel", Some(old.kernel.clone()), Some(new.kernel.clone())),
        ("driver", old.driver.clone(), new.driver.clone()),
        ("GPUs", listed(&old.gpus), listed(&new.gpus)),
    ];
    let names: BTreeSet<&String> = before.libraries.keys().chain(now.libraries.keys()).collect();
    pairs.extend(names.into_iter().map(|name| {
        (name.as_str(), before.libraries.get(name).cloned(), now.libraries.get(name).cloned())
    }));
    let shown = |value: Option<String>| value.unwrap_or_else(|| "none".into());
    pairs
        .into_iter()
        .filter(|(_, old, new)| old != new)
        .map(|(what, old, new)| format!("{what}: {} -> {}", shown(old), shown(new)))
        .collect()
}

fn compare_paths(
    old: &DataPath,
    new: &DataPath,
    changes: &mut Vec<String>,
    regressions: &mut Vec<String>,
) {
    let name = &new.name;
    if let Some((old, new)) = old.pml.as_ref().zip(new.pml.as_ref()).filter(|(old, new)| old != new)
    {
        changes.push(format!("PML ({name}): {old} -> {new}"));
    }
    if let Some((old, new)) = old.transport.zip(new.transport).filter(|(old, new)| old != new) {
        let change = format!("path ({name}): {old} -> {new}");
        regressions.extend((new < old).then(|| change.clone()));
        changes.push(change);
    }
    let same_size =
        old.samples.last().zip(new.samples.last()).filter(|(old, new)| old.bytes == new.bytes);
    let rates = same_size.map(|(old, new)| (old.best_gb_per_s, new.best_gb_per_s));
    compare_rates(&format!("bandwidth ({name})"), rates, changes, regressions);
}

fn compare_rates(
    what: &str,
    rates: Option<(f64, f64)>,
    changes: &mut Vec<String>,
    regressions: &mut Vec<String>,
) {
    if let Some((old, new)) = rates.filter(|(old, new)| (new - old).abs() > WORTH_A_MENTION * old) {
        let change = format!("{what}: {old:.1} -> {new:.1} GB/s");
        regressions.extend((new < REGRESSION * old).then(|| change.clone()));
        changes.push(change);
    }
}
