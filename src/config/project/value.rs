//! One value in a file, read by the same parser as its flag.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::base::error::{Error, Location, Result};
use crate::base::text::toml_file::TomlFile;
use crate::config::absolute;

#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub(super) file: &'a TomlFile,
    pub(super) dir: &'a Path,
    pub(super) value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Value<'a> {
    pub(super) fn location(&self) -> Location {
        self.file.location(self.value.span())
    }

    pub(super) fn wrong(&self, hint: impl Display) -> Error {
        Error::refused("this value cannot be used").at(self.location()).hint(hint.to_string())
    }

    pub(super) fn text(&self) -> Result<&'a str> {
        match self.value.get_ref() {
            DeValue::String(text) => Ok(text),
            DeValue::Integer(number) if number.radix() == 10 => Ok(number.as_str()),
            DeValue::Float(_) => Err(self.file.number_for_text(self.value.span())),
            _ => Err(self.wrong("write text in quotes")),
        }
    }

    pub(super) fn flag(&self) -> Result<bool> {
        self.value
            .get_ref()
            .as_bool()
            .ok_or_else(|| self.wrong("write true or false, with no quotes"))
    }

    pub(super) fn number<T: FromStr>(&self, is_sound: fn(&T) -> bool, hint: &str) -> Result<T> {
        let text = match self.value.get_ref() {
            DeValue::Float(number) => number.as_str(),
            _ => self.text().unwrap_or_default(),
        };
        text.parse().ok().filter(is_sound).ok_or_else(|| self.wrong(hint))
    }

    /// An option's value, as `--set` takes it.
    pub(super) fn option(&self) -> Result<String> {
        match self.value.get_ref().as_bool() {
            Some(switch) => Ok(switch.to_string()),
            None => self.text().map(String::from),
        }
    }

    pub(super) fn parse_text<T: FromStr<Err = String>>(&self, text: &str) -> Result<T> {
        text.parse().map_err(|why| self.wrong(why))
    }

    pub(super) fn parse<T: FromStr<Err = String>>(&self) -> Result<T> {
        self.parse_text(self.text()?)
    }

    /// A relative path starts at the file's directory.
    pub(super) fn anchored(&self, path: &str) -> String {
        if path.starts_with('~') || path.contains("://") {
            path.into()
        } else {
            self.dir.join(path).to_string_lossy().into_owned()
        }
    }

    pub(super) fn path(&self) -> Result<PathBuf> {
        absolute(self.anchored(self.text()?).as_ref()).map_err(|error| self.wrong(error))
    }

    /// A directory or URL.
    pub(super) fn place<T: FromStr<Err = String>>(&self) -> Result<T> {
        self.parse_text(&self.anchored(self.text()?))
    }

    /// A name or version, or with a `/` a path.
    pub(super) fn name_or_path<T: FromStr<Err = String>>(&self) -> Result<T> {
        if self.text()?.contains('/') { self.place() } else { self.parse() }
    }

    /// A lone value is a list of one.
    pub(super) fn items(&self) -> Vec<Self> {
        match self.value.get_ref().as_array() {
            Some(items) => items.iter().map(|value| Self { value, ..*self }).collect(),
            None => vec![*self],
        }
    }

    pub(super) fn each<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        self.items().iter().map(read).collect()
    }

    /// A list, whose items may also be joined by commas as on the command line.
    pub(super) fn words<T: FromStr<Err = String>>(&self) -> Result<Vec<T>> {
        let split =
            |item: &Self| item.text()?.split(',').map(|word| item.parse_text(word)).collect();
        Ok(self.each::<Vec<T>>(split)?.into_iter().flatten().collect())
    }

    pub(super) fn table(&self) -> Option<&'a DeTable<'a>> {
        self.value.get_ref().as_table()
    }
}
