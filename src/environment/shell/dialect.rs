//! How each family of shells writes a change to the environment.

use std::str::FromStr;

use crate::base::text;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shell {
    Posix,
    Fish,
    Csh,
}

const NAMES: [(&str, Shell); 8] = [
    ("sh", Shell::Posix),
    ("bash", Shell::Posix),
    ("zsh", Shell::Posix),
    ("ksh", Shell::Posix),
    ("dash", Shell::Posix),
    ("fish", Shell::Fish),
    ("csh", Shell::Csh),
    ("tcsh", Shell::Csh),
];

impl FromStr for Shell {
    type Err = String;

    /// Accepts a path too, so that `--shell "$SHELL"` works.
    fn from_str(word: &str) -> Result<Self, String> {
        let name = word.rsplit('/').next().unwrap_or(word);
        let found = NAMES.iter().find(|(known, _)| *known == name);
        found
            .map(|(_, shell)| *shell)
            .ok_or_else(|| text::suggestion(name, NAMES.map(|pair| pair.0)))
    }
}

impl Shell {
    /// csh splits what it evaluates at line ends, and our output drops other control characters.
    pub(super) fn can_hold(self, value: &str) -> bool {
        value.chars().all(|c| !c.is_control() || c == '\t' || (c == '\n' && self != Self::Csh))
    }

    fn quote(self, word: &str) -> String {
        match self {
            Self::Posix => text::quote(word),
            Self::Fish => format!("'{}'", word.replace('\\', r"\\").replace('\'', r"\'")),
            // A backslash is put outside the quotes, where `backslash_quote` does not change it.
            Self::Csh => {
                let escape = |c: char| match c {
                    '\'' | '\\' | '!' => format!(r"'\{c}'"),
                    _ => c.into(),
                };
                format!("'{}'", word.chars().map(escape).collect::<String>())
            }
        }
    }

    pub(super) fn set(self, name: &str, value: &str) -> String {
        let value = self.quote(value);
        match self {
            Self::Posix => format!("export {name}={value}\n"),
            Self::Fish => format!("set -gx {name} {value};\n"),
            Self::Csh => format!("setenv {name} {value};\n"),
        }
    }

    pub(super) fn unset(self, name: &str) -> String {
        match self {
            Self::Posix => format!("unset {name}\n"),
            Self::Fish => format!("set -e {name};\n"),
            Self::Csh => format!("unsetenv {name};\n"),
        }
    }

    /// An empty element keeps man's own directories; elsewhere it would mean the current directory.
    pub(super) fn prepend(self, name: &str, dirs: &str) -> String {
        let (dirs, is_manpath) = (self.quote(dirs), name == "MANPATH");
        match self {
            Self::Posix if is_manpath => format!("export {name}={dirs}\":${{{name}:-}}\"\n"),
            Self::Posix => format!("export {name}={dirs}\"${{{name}:+:${name}}}\"\n"),
            Self::Fish if is_manpath => format!("set -gx {name} {dirs}\":${name}\";\n"),
            Self::Fish => format!(
                "if test -n \"${name}\"; set -gx {name} {dirs} ${name}; else; set -gx {name} {dirs}; end;\n"
            ),
            Self::Csh => {
                let when =
                    if is_manpath { String::new() } else { format!("if (\"${name}\" != '') ") };
                format!(
                    "if (! $?{name}) setenv {name} ''; {when}setenv {name} \":${name}\"; setenv {name} {dirs}\"${name}\";\n"
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::process::Command;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, ..crate::base::seeded() })]

        #[test]
        #[ignore = "it needs every shell; scripts/test runs it"]
        fn each_real_shell_reads_a_quoted_value_as_it_was(
            values in prop::collection::vec("([!-/:-@\\[-`{-~ \t\n]|[a0é日]){0,12}", 50),
        ) {
            for name in ["sh", "bash", "zsh", "fish", "tcsh"] {
                let shell: Shell = name.parse().unwrap();
                let values: Vec<&String> = values.iter().filter(|value| shell.can_hold(value)).collect();
                let lines = values.iter().enumerate().map(|(index, value)| shell.set(&format!("V{index}"), value));
                let script = tempfile::NamedTempFile::new().unwrap();
                std::fs::write(&script, lines.collect::<String>() + "env -0\n").unwrap();
                let said = Command::new(name).arg(script.path()).env("LC_ALL", "C.UTF-8").capture().unwrap().text;
                for (index, value) in values.iter().enumerate() {
                    let wanted = format!("V{index}={value}");
                    prop_assert!(said.split('\0').any(|entry| entry == wanted), "{name}: {wanted:?}");
                }
            }
        }
    }
}
