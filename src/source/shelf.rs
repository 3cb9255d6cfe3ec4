//! Named files in a folder or behind a URL, read alike.

use std::fmt;
use std::path::Path;

use super::http::{Http, Progress};
use super::{fetch, mirror};
use crate::base::error::Result;
use crate::base::{bounds, input};
use crate::config::Mirror;

pub struct Shelf {
    place: Mirror,
    http: Http,
}

impl Shelf {
    pub fn new(place: &Mirror) -> Self {
        Self { place: place.clone(), http: Http::default() }
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        match &self.place {
            Mirror::Folder(folder) => Ok(folder.join(name).is_file()),
            Mirror::Web(base) => self.http.has(&mirror::url_of(base, name)),
        }
    }

    /// A small file, or `None` if there is none.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match &self.place {
            Mirror::Folder(folder) => self
                .has(name)?
                .then(|| input::read(&folder.join(name), bounds::RECORD_BYTES))
                .transpose(),
            Mirror::Web(base) => self.http.read(&mirror::url_of(base, name)),
        }
    }

    pub fn copy(&self, name: &str, to: &Path, progress: Progress) -> Result<()> {
        match &self.place {
            Mirror::Folder(folder) => fetch::copy_contents(&folder.join(name), to),
            Mirror::Web(base) => self.http.download(&mirror::url_of(base, name), to, progress),
        }
    }
}

impl fmt::Display for Shelf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.fmt(f)
    }
}
