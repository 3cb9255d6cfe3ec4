//! What `check` found in each entry, as text.

use serde::Serialize;

use super::style::{BAD, GOOD, paint};
use crate::store::Differences;

const FILES_SHOWN: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct Examined {
    pub entry: String,
    /// How many files were compared.
    pub files: usize,
    #[serde(flatten)]
    pub differences: Differences,
    /// Libraries that do not resolve, missing dependencies, and any other fault.
    pub faults: Vec<String>,
    pub repaired: bool,
}

impl Examined {
    pub fn is_sound(&self) -> bool {
        self.differences.is_empty() && self.faults.is_empty()
    }

    /// `sound` and `unsound` are the verdict's words.
    pub fn text(&self, [sound, unsound]: [&str; 2]) -> String {
        let verdict = match (self.is_sound(), self.repaired) {
            (true, _) => format!("{}, {} files", paint(GOOD, sound), self.files),
            (false, true) => paint(GOOD, "repaired"),
            (false, false) => paint(BAD, unsound),
        };
        let Differences { changed, missing, extra } = &self.differences;
        let mut text = format!("{}: {verdict}\n", self.entry);
        for (title, names) in [("changed", changed), ("missing", missing), ("extra", extra)] {
            for name in names.iter().take(FILES_SHOWN) {
                text += &format!("  {title:8} {}\n", name.replace(char::is_control, "?"));
            }
            if names.len() > FILES_SHOWN {
                text += &format!(
                    "  {title:8} and {} more, which `--json` lists\n",
                    names.len() - FILES_SHOWN
                );
            }
        }
        text + &self.faults.iter().map(|fault| format!("  {fault}\n")).collect::<String>()
    }
}
