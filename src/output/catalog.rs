//! What `list` and `info` show: the store's entries, and the recipes.

use serde_json::{Value, json};

use super::style::{STRONG, columns, header, paint};
use crate::base::text;
use crate::config::{Level, StackName};
use crate::recipe::Recipe;
use crate::store::{Installed, Withheld};
use crate::verify::{Blame, Proof};

pub struct Listed {
    pub installed: Installed,
    pub is_current: bool,
    /// The stacks in which it is current.
    pub stacks: Vec<StackName>,
    pub withheld: Option<Withheld>,
    /// What a failure that still stands is blamed on.
    pub failure: Option<Blame>,
    pub proof: Option<Proof>,
}

impl Listed {
    fn proof_in_brief(&self) -> String {
        let Some(proof) = &self.proof else { return "none".into() };
        let level = match self.failure {
            Some(Blame::Package) => "FAILED".into(),
            Some(blame) => format!("FAILED ({blame})"),
            None => proof.level.unwrap_or(Level::Built).to_string(),
        };
        format!("{level}, {}", proof.date.strftime("%Y-%m-%d"))
    }

    fn stacks_in_brief(&self, default: &StackName) -> String {
        let name = |stack: &StackName| {
            if stack == default && !stack.is_default() {
                format!("{stack} (default)")
            } else {
                stack.to_string()
            }
        };
        match &self.withheld {
            Some(withheld) => format!("({})", withheld.name()),
            None if self.stacks.is_empty() => "-".into(),
            None => text::list(self.stacks.iter().map(name)),
        }
    }
}

pub fn entries_text(entries: &[Listed], default_stack: &StackName) -> String {
    let row = |listed: &Listed| {
        let manifest = &listed.installed.manifest;
        vec![
            manifest.name.to_string(),
            manifest.version.to_string(),
            manifest
                .cuda
                .as_ref()
                .map_or_else(|| "-".into(), |cuda| cuda.version.series().to_string()),
            listed.proof_in_brief(),
            listed.stacks_in_brief(default_stack),
            manifest.entry.to_string(),
        ]
    };
    let titles = header(&["package", "version", "CUDA", "proof", "stack", "entry"]);
    columns(&[titles].into_iter().chain(entries.iter().map(row)).collect::<Vec<_>>())
}

pub fn entries_json(entries: &[Listed]) -> Value {
    let entry = |Listed { installed, is_current, stacks, withheld, failure, proof }: &Listed| {
        let has_failed =
            *failure == Some(Blame::Package) || matches!(withheld, Some(Withheld::HeldBack { .. }));
        let manifest = &installed.manifest;
        json!({
            "name": manifest.name,
            "version": manifest.version,
            "hash": manifest.hash.short(),
            "entry": manifest.entry,
            "prefix": installed.prefix,
            "current": is_current,
            "stacks": stacks,
            "withheld": withheld.as_ref().map(Withheld::name),
            "options": manifest.options,
            "cuda": manifest.cuda.as_ref().map(|cuda| &cuda.version),
            "proof": proof.as_ref().map(|proof| json!({ "level": proof.level, "failed": has_failed, "blame": failure, "date": proof.date })),
        })
    };
    entries.iter().map(entry).collect()
}

pub fn recipes_text(recipes: &[Recipe]) -> String {
    columns(
        &recipes
            .iter()
            .map(|recipe| vec![recipe.name().to_string(), recipe.summary.clone()])
            .collect::<Vec<_>>(),
    )
}

pub fn recipe_text(recipe: &Recipe, entries: &[Listed], default_stack: &StackName) -> String {
    let mut sections = vec![format!("{}: {}\n", paint(STRONG, recipe.name()), recipe.summary)];
    let mut section = |titles: &[&str], rows: Vec<Vec<String>>| {
        sections
            .extend((!rows.is_empty()).then(|| columns(&[vec![header(titles)], rows].concat())));
    };
    let releases = recipe.releases.iter().map(|release| {
        let mut origins: Vec<&str> = release
            .sources
            .iter()
            .map(|source| if source.debian.is_some() { "debian" } else { "upstream" })
            .collect();
        origins.dedup();
        vec![release.version.get_ref().to_string(), text::list(origins), release.tested.to_string()]
    });
    section(&["release", "origins", "tested"], releases.collect());
    let options = recipe.options_in_order().into_iter().map(|(name, rule)| {
        let choices = if rule.choices.is_empty() {
            String::new()
        } else {
            format!(" ({})", text::list(&rule.choices))
        };
        vec![
            name.to_owned(),
            rule.default.get_ref().to_string(),
            format!("{}{choices}", rule.summary),
        ]
    });
    section(&["option", "default", "meaning"], options.collect());
    sections.extend(
        Some(dependencies(recipe))
            .filter(|dependencies| !dependencies.is_empty())
            .map(|dependencies| format!("may need: {}\n", text::list(dependencies))),
    );
    let name = recipe.name();
    sections.extend(recipe.site.as_ref().map(|site| match site.on_request {
        true => format!("the site's own copy is used when it is named: --use {name}=PREFIX\n"),
        false => "the site's own copy is used when one fits\n".into(),
    }));
    sections.extend(recipe.upstream.iter().map(|upstream| {
        format!("it is built from your own source: --source {name}=PATH, from {upstream}\n")
    }));
    sections.extend((!entries.is_empty()).then(|| entries_text(entries, default_stack)));
    sections.join("\n")
}

fn dependencies(recipe: &Recipe) -> std::collections::BTreeSet<&str> {
    recipe.possible_dependencies().map(|dependency| dependency.get_ref().as_str()).collect()
}

pub fn recipe_json(recipe: &Recipe) -> Value {
    let releases = recipe
        .releases
        .iter()
        .map(|release| json!({ "version": release.version.get_ref(), "tested": release.tested }));
    let options = recipe.options_in_order().into_iter().map(|(name, rule)| {
        json!({ "name": name, "default": rule.default.get_ref(), "choices": rule.choices, "summary": rule.summary })
    });
    json!({
        "name": recipe.name(),
        "summary": recipe.summary,
        "releases": releases.collect::<Vec<_>>(),
        "options": options.collect::<Vec<_>>(),
        "needs": dependencies(recipe),
    })
}
