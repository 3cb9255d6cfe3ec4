//! Reads the value that a user gives to a recipe's option.

use super::schema::{OptionRule, OptionValue};
use crate::base::text;

const AUTO: &str = "auto";

impl OptionRule {
    pub fn defaults_to_auto(&self) -> bool {
        matches!(self.default.get_ref(), OptionValue::Text(text) if text == AUTO)
    }

    pub fn is_switch(&self) -> bool {
        self.defaults_to_auto() || matches!(self.default.get_ref(), OptionValue::Switch(_))
    }

    /// The value that the user's `word`, else the default, stands for. `None` is `auto`.
    pub fn read(&self, word: Option<&str>) -> Result<Option<OptionValue>, String> {
        let Some(word) = word else {
            return Ok((!self.defaults_to_auto()).then(|| self.default.get_ref().clone()));
        };
        if !self.is_switch() {
            let allowed =
                self.choices.is_empty() || self.choices.iter().any(|choice| choice == word);
            let hint = || text::suggestion(word, self.choices.iter().map(String::as_str));
            return if allowed { Ok(Some(OptionValue::Text(word.into()))) } else { Err(hint()) };
        }
        match word.trim().to_ascii_lowercase().as_str() {
            "on" | "true" | "yes" | "1" => Ok(Some(OptionValue::Switch(true))),
            "off" | "false" | "no" | "0" => Ok(Some(OptionValue::Switch(false))),
            AUTO if self.auto.is_some() => Ok(None),
            _ if self.auto.is_some() => Err("write on, off or auto".into()),
            _ => Err("write on or off".into()),
        }
    }
}
