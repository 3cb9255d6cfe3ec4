//! HTTP downloads that retry and resume. Proxy variables and the system's CAs are honoured.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::{Client, Response};
use reqwest::header::{CONTENT_RANGE, RANGE};
use url::Url;

use crate::base::error::{Error, Result, causes};
use crate::base::interrupt;
use crate::base::parallel::lock;

/// Tries in a row that may bring nothing, and tries in all.
const FRUITLESS_TRIES: u32 = 4;
const TRIES: u32 = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub type Progress<'a> = &'a dyn Fn(u64, Option<u64>);

#[derive(Default)]
pub struct Http {
    /// Made on first use, as reading the CAs takes longer than a whole plan.
    client: OnceLock<Result<Client>>,
    /// Servers that did not answer, so that a plan waits for each only once.
    silent: Mutex<HashSet<url::Origin>>,
}

enum Fault {
    Passing(Error),
    Final(Error),
    /// The server has no such file.
    Absent(Error),
}

impl Http {
    fn client(&self) -> Result<&Client> {
        let builder = || {
            Client::builder()
                .user_agent(concat!("buildhpc/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(Duration::from_secs(10))
                // In the blocking client this bounds each read, not the whole download.
                .timeout(Duration::from_secs(30))
        };
        // A machine with no CAs can still use plain HTTP.
        let build = || builder().build().or_else(|_| builder().tls_certs_only([]).build());
        self.client
            .get_or_init(|| build().map_err(|error| Error::failed(causes(&error))))
            .as_ref()
            .map_err(Error::clone)
    }

    /// Whether the server offers this file now. A busy server gets the benefit of the doubt.
    pub fn has(&self, url: &Url) -> bool {
        let Ok(client) = self.client() else { return false };
        if lock(&self.silent).contains(&url.origin()) {
            return false;
        }
        // Not HEAD, which the storage behind some release pages refuses.
        match client.get(url.clone()).header(RANGE, "bytes=0-0").send() {
            Ok(response) => response.status().is_success() || is_passing(response.status()),
            Err(_) => {
                lock(&self.silent).insert(url.origin());
                false
            }
        }
    }

    /// A small file, or `None` if the server has none.
    pub fn read(&self, url: &Url) -> Result<Option<Vec<u8>>> {
        let file = tempfile::NamedTempFile::new()?;
        match self.persevere(url, file.path(), &|_, _| {}) {
            Ok(()) => Ok(Some(fs_err::read(file.path())?)),
            Err(Fault::Absent(_)) => Ok(None),
            Err(Fault::Passing(error) | Fault::Final(error)) => Err(error),
        }
    }

    /// Completes `partial`, which may hold the start of the file.
    pub fn download(&self, url: &Url, partial: &Path, progress: Progress) -> Result<()> {
        self.persevere(url, partial, progress)
            .map_err(|(Fault::Passing(error) | Fault::Final(error) | Fault::Absent(error))| error)
    }

    fn persevere(&self, url: &Url, partial: &Path, progress: Progress) -> Result<(), Fault> {
        let (mut tries, mut fruitless, mut furthest) = (0, 0, length_of(partial));
        loop {
            let error = match self.attempt(url, partial, progress) {
                Err(Fault::Passing(error)) => error,
                ended => return ended,
            };
            tries += 1;
            fruitless = if length_of(partial) > furthest { 1 } else { fruitless + 1 };
            furthest = furthest.max(length_of(partial));
            if fruitless == FRUITLESS_TRIES || tries == TRIES {
                return Err(Fault::Final(error.context(format!("after {tries} tries"))));
            }
            interrupt::sleep(FIRST_PAUSE * (1 << (fruitless - 1))).map_err(Fault::Final)?;
        }
    }

    fn attempt(&self, url: &Url, partial: &Path, progress: Progress) -> Result<(), Fault> {
        let held = length_of(partial);
        let mut request = self.client().map_err(Fault::Final)?.get(url.clone());
        if held > 0 {
            request = request.header(RANGE, format!("bytes={held}-"));
        }
        let response = request.send().map_err(connection_fault)?;
        let status = response.status();
        let answered = Error::failed(format!("the server answered {status}"));
        let range = response.headers().get(CONTENT_RANGE).and_then(|range| range.to_str().ok());
        let continues = range.is_some_and(|range| range.starts_with(&format!("bytes {held}-")));
        match status {
            StatusCode::PARTIAL_CONTENT if continues => receive(response, partial, held, progress),
            StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE => {
                let _ = std::fs::remove_file(partial);
                Err(Fault::Passing(answered))
            }
            _ if status.is_success() => receive(response, partial, 0, progress),
            _ if is_passing(status) => Err(Fault::Passing(answered)),
            StatusCode::NOT_FOUND | StatusCode::GONE => Err(Fault::Absent(answered)),
            _ => Err(Fault::Final(answered)),
        }
    }
}

fn is_passing(status: StatusCode) -> bool {
    status.is_server_error()
        || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status)
}

fn length_of(file: &Path) -> u64 {
    file.metadata().map_or(0, |data| data.len())
}

fn connection_fault(error: reqwest::Error) -> Fault {
    let is_redirect = error.is_redirect();
    let cause = causes(&error.without_url());
    if cause.contains("certificate") {
        let hint =
            "if a proxy or private CA signs this site, name its certificates in SSL_CERT_FILE";
        Fault::Final(Error::failed(cause).hint(hint))
    } else if cause.contains("dns error") {
        Fault::Final(Error::failed(
            "the host's name is not known here (is there a network, or a proxy to name in https_proxy?)",
        ))
    } else if is_redirect {
        Fault::Final(Error::failed(cause))
    } else {
        Fault::Passing(Error::failed(cause))
    }
}

fn receive(
    mut response: Response,
    partial: &Path,
    start: u64,
    progress: Progress,
) -> Result<(), Fault> {
    let disk_fault = |error: std::io::Error| Fault::Final(error.into());
    let mut file =
        fs_err::OpenOptions::new().create(true).append(true).open(partial).map_err(disk_fault)?;
    file.set_len(start).map_err(disk_fault)?;
    let total = response.content_length().map(|length| length.saturating_add(start));
    let (mut received, mut block) = (start, vec![0; 1 << 16]);
    loop {
        interrupt::check().map_err(Fault::Final)?;
        progress(received, total);
        let length = response.read(&mut block).map_err(|_| {
            Fault::Passing(Error::failed(format!(
                "the connection broke or stalled after {received} bytes"
            )))
        })?;
        if length == 0 {
            return Ok(());
        }
        file.write_all(&block[..length]).map_err(disk_fault)?;
        received += length as u64;
    }
}
