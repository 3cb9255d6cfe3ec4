//! Where a command's results and events go: data to standard output, all else to standard error.

use std::io::Write;
use std::sync::Mutex;

use rustix::fs::{FileType, Stat};
use rustix::io::Errno;
use serde::Serialize;
use serde_json::Value;

use crate::base::error::{Error, Result};
use crate::base::event::{Event, Observer};
use crate::base::parallel::lock;
use crate::output;
use crate::output::progress::Progress;
use crate::output::timings::Recorder;

pub struct Console {
    pub json: bool,
    pub progress: Progress,
    pub recorder: Recorder,
    /// For one stack among several: its JSON document, which is printed with the others'.
    collected: Option<Mutex<Value>>,
}

impl Observer for Console {
    fn event(&self, event: Event) {
        self.recorder.event(event.clone());
        self.progress.event(event);
    }
}

impl Console {
    pub fn new(json: bool) -> Self {
        Self { json, progress: Progress::new(), recorder: Recorder::new(), collected: None }
    }

    pub fn for_one_stack(&self) -> Self {
        Self { collected: Some(Mutex::default()), ..Self::new(self.json) }
    }

    /// Null if the command printed no document.
    pub fn take_document(&self) -> Value {
        self.collected.as_ref().map_or(Value::Null, |document| lock(document).take())
    }

    /// Shows an error, and returns its exit code.
    pub fn print_error(&self, error: &Error) -> u8 {
        self.progress.close();
        self.progress.print(&output::error::render(error));
        error.kind.exit_code()
    }

    /// Prints a command's result: `document` under `--json`, else `text`.
    pub fn print_result(
        &self,
        text: impl FnOnce() -> String,
        document: impl Serialize,
    ) -> Result<()> {
        if !self.json {
            return self.print(&text());
        }
        let mut document = serde_json::to_value(document).map_err(std::io::Error::from)?;
        if let Some(fields) = document.as_object_mut() {
            fields.insert("schema".into(), output::SCHEMA.into());
        }
        match &self.collected {
            Some(collected) => *lock(collected) = document,
            None => self.print(&format!("{document:#}\n"))?,
        }
        Ok(())
    }

    pub fn print(&self, text: &str) -> Result<()> {
        self.progress.close();
        match anstream::stdout().write_all(text.as_bytes()) {
            Ok(()) => Ok(()),
            // Nobody is left to read it.
            Err(error)
                if error.kind() == std::io::ErrorKind::BrokenPipe || is_lost_terminal(&error) =>
            {
                Ok(())
            }
            Err(error) => Err(Error::failed(format!("cannot write to standard output: {error}"))),
        }
    }
}

/// A terminal that has hung up answers every write with EIO, as a failing disk does.
fn is_lost_terminal(error: &std::io::Error) -> bool {
    let is_device = |stat: Stat| FileType::from_raw_mode(stat.st_mode) == FileType::CharacterDevice;
    Errno::from_io_error(error) == Some(Errno::IO)
        && rustix::fs::fstat(std::io::stdout()).is_ok_and(is_device)
}
