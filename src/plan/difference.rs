//! Why two builds of a package have different names, from the texts that were hashed.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::text;

const REASONS_SHOWN: usize = 4;
/// Lines whose second word belongs to the key.
const NAMED: [&str; 4] = ["option", "need", "env", "build-env"];
/// What follows from other changes, and so explains least.
const EFFECTS: [&str; 8] =
    ["source", "prepare", "configure", "compile", "install", "check", "env", "build-env"];

fn facts(identity: &str) -> BTreeMap<&str, Vec<&str>> {
    let mut facts: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for line in identity.lines() {
        let words = if NAMED.iter().any(|key| line.split(' ').next() == Some(key)) { 2 } else { 1 };
        let end = line.match_indices(' ').nth(words - 1).map_or(line.len(), |(index, _)| index);
        facts.entry(&line[..end]).or_default().push(line[end..].trim());
    }
    facts
}

fn reasons(theirs: &str, ours: &str) -> Vec<String> {
    let (theirs, ours) = (facts(theirs), facts(ours));
    let keys: BTreeSet<&str> = theirs.keys().chain(ours.keys()).copied().collect();
    let differing = keys.into_iter().filter(|key| theirs.get(key) != ours.get(key));
    let (effects, mut causes): (Vec<&str>, Vec<&str>) =
        differing.partition(|key| EFFECTS.contains(&key.split(' ').next().unwrap_or_default()));
    causes.sort_by_key(|key| (key.starts_with("need "), *key != "package"));
    let is_own_change = causes.iter().any(|key| !key.starts_with("need "));
    if !is_own_change {
        causes.extend(effects);
    }
    let side = |facts: &BTreeMap<&str, Vec<&str>>, key: &str| {
        facts.get(key).map_or_else(|| "none".into(), |lines| lines.join(" "))
    };
    causes.into_iter().map(|key| reason(key, &side(&theirs, key), &side(&ours, key))).collect()
}

fn reason(key: &str, theirs: &str, ours: &str) -> String {
    let version = |fact: &'_ str| fact.split(' ').next().unwrap_or_default().to_owned();
    let words = |fact: &str| serde_json::from_str::<BTreeSet<String>>(fact).ok();
    match (key, key.strip_prefix("need "), words(theirs).zip(words(ours))) {
        (_, Some(dependency), _) if version(theirs) == version(ours) => {
            format!("another build of {dependency}")
        }
        (_, Some(dependency), _) if theirs == "none" => format!("no {dependency}"),
        (_, Some(dependency), _) if ours == "none" => {
            format!("{dependency}, which is no longer needed")
        }
        (_, Some(dependency), _) => {
            format!("{dependency} {}, not {}", version(theirs), version(ours))
        }
        (_, _, Some((theirs, ours))) => {
            let only = |title: &str, these: &BTreeSet<String>, those| {
                Some(text::command_line(these.difference(those)))
                    .filter(|words| !words.is_empty())
                    .map(|words| format!("{title} {words}"))
            };
            let changes = [only("with", &theirs, &ours), only("without", &ours, &theirs)];
            let changes = text::list(changes.into_iter().flatten());
            format!(
                "a {key} step {}",
                if changes.is_empty() { "in another order" } else { &changes }
            )
        }
        ("patch" | "check" | "prepare", ..) => format!("other {key} steps"),
        ("source", ..) => "another source".into(),
        ("package", ..) => format!("{theirs}, not {ours}"),
        ("platform", ..) => format!("the CPU and libc {theirs}, not {ours}"),
        ("cuda", ..) => format!("the toolkit {theirs}, not {ours}"),
        _ => format!("{key} {theirs}, not {ours}"),
    }
}

/// The build among `others` that is closest to `identity`, and how it differs.
pub fn nearest<'a, T>(
    identity: &str,
    others: impl IntoIterator<Item = (T, &'a str)>,
) -> Option<(T, String)> {
    let compared = others.into_iter().map(|(other, theirs)| (other, reasons(theirs, identity)));
    let (other, mut reasons) = compared
        .filter(|(_, reasons)| !reasons.is_empty())
        .min_by_key(|(_, reasons)| reasons.len())?;
    if reasons.len() > REASONS_SHOWN {
        let more = format!("and {} more", reasons.len() - REASONS_SHOWN);
        reasons.splice(REASONS_SHOWN.., [more]);
    }
    Some((other, reasons.join("; ")))
}
