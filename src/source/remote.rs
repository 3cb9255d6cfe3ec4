//! Reads files by name from a directory or a web server.

use std::fmt;
use std::path::Path;

use super::http::{Http, Progress};
use super::{fetch, mirror};
use crate::base::bounds;
use crate::base::error::Result;
use crate::base::text::input;
use crate::config::Mirror;

pub struct Remote {
    place: Mirror,
    http: Http,
}

impl Remote {
    pub fn new(place: &Mirror) -> Self {
        Self { place: place.clone(), http: Http::default() }
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        match &self.place {
            Mirror::Dir(dir) => Ok(dir.join(name).is_file()),
            Mirror::Web(base) => self.http.has(&mirror::url_of(base, name)),
        }
    }

    /// A small file, or `None` if there is none.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match &self.place {
            Mirror::Dir(dir) => self
                .has(name)?
                .then(|| input::read(&dir.join(name), bounds::RECORD_BYTES))
                .transpose(),
            Mirror::Web(base) => self.http.read(&mirror::url_of(base, name)),
        }
    }

    pub fn copy(&self, name: &str, to: &Path, progress: Progress) -> Result<()> {
        match &self.place {
            Mirror::Dir(dir) => fetch::copy_contents(&dir.join(name), to),
            Mirror::Web(base) => self.http.download(&mirror::url_of(base, name), to, progress),
        }
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.fmt(f)
    }
}
