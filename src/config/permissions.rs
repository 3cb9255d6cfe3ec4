//! Who may use and change a store, as the mode of its directories.

use std::fmt;
use std::str::FromStr;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Permissions(u32);

impl Permissions {
    pub fn of_dir(self) -> u32 {
        self.0
    }

    /// A file that its owner cannot write or run is so for everyone.
    pub fn of_file(self, mode: u32) -> u32 {
        let owner = mode >> 6 & 0o3 | 0o4;
        self.0 & (owner * 0o111)
    }
}

impl Default for Permissions {
    fn default() -> Self {
        Self(0o755)
    }
}

impl FromStr for Permissions {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mode = u32::from_str_radix(text.trim(), 8).ok().map(|mode| mode & !0o2000);
        mode.filter(|mode| [0o700, 0o750, 0o755, 0o770, 0o775].contains(mode)).map(Self).ok_or_else(
            || "write 755, 775, 750, 770 or 700, as chmod takes them for a directory".into(),
        )
    }
}

impl fmt::Display for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:o}", self.0)
    }
}

crate::base::serde_as_text!(Permissions);
