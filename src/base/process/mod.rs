//! The one way to run a child process.
//!
//! Output goes to a file, never through our memory or a pipe that a stray grandchild could hold
//! open. A child that is interrupted or out of time is ended with all that it started.

pub mod descendants;
pub mod interrupt;
mod redacted;
pub mod run_id;
mod stopwatch;
pub mod terminal;

pub use stopwatch::{Stopwatch, retry_if_suspended};

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tracing::{Level, debug, trace};

use super::error::{Error, Result};
use super::fs::{files, temporary};
use super::text::{self, secrets};
use descendants::{Family, MARK_VARIABLE};
use run_id::RunId;

pub type Environment = BTreeMap<OsString, OsString>;

/// Of captured output, this much of each end is kept.
const KEPT_BYTES: u64 = 2 << 20;
/// Ample for a program that only prints a fact, even from a cold network file system.
const QUERY_TIME: Duration = Duration::from_secs(60);
/// Of a child's output, `-vv` shows this many lines, from at most this many bytes.
const TRACED_LINES: usize = 10;
const TRACED_BYTES: u64 = 16 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExitStatus {
    Exited(i32),
    Signalled(i32),
    TimedOut(Duration),
}

impl ExitStatus {
    pub fn succeeded(self) -> bool {
        self == Self::Exited(0)
    }
}

impl fmt::Display for ExitStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut(limit) => write!(f, "was stopped after {} s", limit.as_secs()),
        }
    }
}

pub struct Captured {
    pub status: ExitStatus,
    /// Standard output and error, interleaved. Bytes that are not UTF-8 are replaced.
    pub text: String,
}

#[derive(Clone)]
pub struct Command {
    argv: Vec<OsString>,
    dir: Option<PathBuf>,
    environment: Environment,
    time_limit: Option<Duration>,
    job_slots: Option<jobserver::Client>,
    leaves_nothing: bool,
    interruptible: bool,
}

impl Command {
    /// A command that inherits our environment.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self::from_argv([program], std::env::vars_os().collect())
    }

    /// A command whose whole environment is given. Its `PATH` finds the program.
    pub fn from_argv(
        argv: impl IntoIterator<Item = impl AsRef<OsStr>>,
        environment: Environment,
    ) -> Self {
        let command = Self {
            argv: Vec::new(),
            dir: None,
            environment,
            time_limit: None,
            job_slots: None,
            leaves_nothing: false,
            interruptible: true,
        };
        command.args(argv)
    }

    pub fn arg(self, word: impl AsRef<OsStr>) -> Self {
        self.args([word])
    }

    pub fn args(mut self, argv: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.argv.extend(argv.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.environment.remove(OsStr::new(name));
        self
    }

    pub fn in_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Lets any make that the command starts draw on this pool.
    pub fn job_slots(self, pool: &jobserver::Client) -> Self {
        Self { job_slots: Some(pool.clone()), ..self }
    }

    /// Ends what the command leaves running even when it succeeds.
    pub fn leaving_nothing(self) -> Self {
        Self { leaves_nothing: true, ..self }
    }

    /// Runs to its end even after Ctrl-C, as cancelling a job must.
    pub fn despite_interrupts(self) -> Self {
        Self { interruptible: false, ..self }
    }

    fn check_for_interrupt(&self) -> Result<()> {
        if self.interruptible { interrupt::check() } else { Ok(()) }
    }

    /// Runs the command, appending it and its output to `log`.
    pub fn run_logged(&self, log: &Path) -> Result<ExitStatus> {
        self.run_attended(log, &mut || Ok(()))
    }

    /// As `run_logged`, calling `attend` often while the command runs. Its error ends the command.
    pub fn run_attended(
        &self,
        log: &Path,
        attend: &mut dyn FnMut() -> Result<()>,
    ) -> Result<ExitStatus> {
        let mut file = fs_err::OpenOptions::new().create(true).read(true).append(true).open(log)?;
        writeln!(file, "$ {}", secrets::removed_from(&self.to_string()))?;
        self.run(file.file(), attend)
    }

    pub fn capture(&self) -> Result<Captured> {
        let mut file = anonymous_file()?;
        let status = self.run(&file, &mut || Ok(()))?;
        let length = file.metadata()?.len();
        let mut bytes = Vec::new();
        file.rewind()?;
        (&file).take(KEPT_BYTES).read_to_end(&mut bytes)?;
        file.seek(SeekFrom::Start(length.saturating_sub(KEPT_BYTES).max(KEPT_BYTES)))?;
        file.take(KEPT_BYTES).read_to_end(&mut bytes)?;
        Ok(Captured { status, text: String::from_utf8_lossy(&bytes).into_owned() })
    }

    /// What the program prints in the C locale. `None` if it cannot run or fails; `-v` shows why.
    pub fn output(self) -> Option<String> {
        let command = self.env("LC_ALL", "C").time_limit(QUERY_TIME);
        let captured = command
            .capture()
            .inspect_err(|error| debug!("no answer from `{}`: {error}", command.redacted()))
            .ok()?;
        if captured.status.succeeded() {
            return Some(captured.text);
        }
        debug!(
            "its last line: {}",
            redacted::last_lines(&captured.text, 1, &command.environment).concat()
        );
        None
    }

    fn redacted(&self) -> String {
        redacted::command_line(&self.argv)
    }

    fn locate_program(&self) -> Result<PathBuf> {
        let program = Path::new(self.argv.first().ok_or_else(|| Error::failed("empty command"))?);
        if program.as_os_str().as_encoded_bytes().contains(&b'/') {
            return Ok(self.dir.as_deref().unwrap_or(Path::new("")).join(program));
        }
        let path = self.environment.get(OsStr::new("PATH")).cloned().unwrap_or_default();
        find_in(program, &path).ok_or_else(|| {
            Error::failed(format!("`{}` was not found in {}", program.display(), path.display()))
                .hint("install it, or name it among the recipe's needs")
        })
    }

    /// Runs the command, and logs it for `-v`.
    fn run(&self, output: &File, attend: &mut dyn FnMut() -> Result<()>) -> Result<ExitStatus> {
        debug!(
            "running `{}` in {}",
            self.redacted(),
            self.dir.as_deref().unwrap_or(Path::new(".")).display()
        );
        trace!("  environment: {}", redacted::changes(&self.environment));
        let (start, offset) = (Instant::now(), output.metadata()?.len());
        let status = self.spawn_and_wait(output.try_clone()?, attend);
        let seconds = start.elapsed().as_secs_f64();
        match &status {
            Ok(status) => debug!("`{}` {status} ({seconds:.3} s)", self.redacted()),
            Err(error) => debug!("`{}` did not finish: {error} ({seconds:.3} s)", self.redacted()),
        }
        if tracing::enabled!(Level::TRACE) {
            let end =
                end_of(output, offset).unwrap_or_else(|error| format!("cannot read: {error}"));
            for line in redacted::last_lines(&end, TRACED_LINES, &self.environment) {
                trace!("  | {line}");
            }
        }
        status
    }

    fn spawn_and_wait(
        &self,
        output: File,
        attend: &mut dyn FnMut() -> Result<()>,
    ) -> Result<ExitStatus> {
        static CHILDREN: AtomicU64 = AtomicU64::new(0);
        self.check_for_interrupt()?;
        let mark = format!("{}.{}", RunId::this(), CHILDREN.fetch_add(1, Ordering::Relaxed));
        let program = self.locate_program()?;
        let job_slots = self.job_slots.clone();
        let (program, arguments) = if lacks_interpreter(&program) {
            ("/bin/sh".into(), [&[program.into()], &self.argv[1..]].concat())
        } else {
            (program, self.argv[1..].to_vec())
        };
        let mut environment = self.environment.clone();
        environment.insert(MARK_VARIABLE.into(), mark.clone().into());
        if let Some(dir) = temporary::stand_in()
            && environment.get(OsStr::new("TMPDIR")) == std::env::var_os("TMPDIR").as_ref()
        {
            environment.insert("TMPDIR".into(), dir.into());
        }
        let mut expression = duct::cmd(&program, arguments)
            .full_env(environment)
            .stdin_null()
            .stderr_to_stdout()
            .stdout_file(output)
            .unchecked()
            .before_spawn(move |command| {
                command.process_group(0);
                if let Some(pool) = &job_slots {
                    pool.configure_make(command);
                }
                Ok(())
            });
        if let Some(dir) = &self.dir {
            expression = expression.dir(dir);
        }
        let child = start(&expression).map_err(|error| {
            Error::from(error).context(format!("cannot run {}", program.display()))
        })?;
        let family = Family { leader: child.pids().first().copied(), mark };
        let status = self.wait(&child, attend);
        if self.leaves_nothing || !matches!(status, Ok(ExitStatus::Exited(0))) {
            family.end();
            // Only reaps the child: its status is known already.
            let _ = child.try_wait();
        }
        status
    }

    fn wait(
        &self,
        child: &duct::Handle,
        attend: &mut dyn FnMut() -> Result<()>,
    ) -> Result<ExitStatus> {
        let mut stopwatch = Stopwatch::start();
        loop {
            let output = child.wait_timeout(interrupt::POLL)?;
            let elapsed = stopwatch.read();
            if let Some(output) = output {
                let signal = ExitStatus::Signalled(output.status.signal().unwrap_or_default());
                return Ok(output.status.code().map_or(signal, ExitStatus::Exited));
            }
            self.check_for_interrupt()?;
            attend()?;
            if let Some(limit) = self.time_limit.filter(|limit| elapsed > *limit) {
                return Ok(ExitStatus::TimedOut(limit));
            }
        }
    }
}

/// The first program of that name in a list of directories such as `PATH`.
pub fn find_in(program: impl AsRef<OsStr>, path: &OsStr) -> Option<PathBuf> {
    which::which_in_global(program, Some(path)).ok()?.next()
}

/// The last whole lines that were written to `file` after `offset`.
fn end_of(file: &File, offset: u64) -> std::io::Result<String> {
    let start = offset.max(file.metadata()?.len().saturating_sub(TRACED_BYTES));
    let mut bytes = vec![0; TRACED_BYTES as usize];
    let length = file.read_at(&mut bytes, start)?;
    let text = String::from_utf8_lossy(&bytes[..length]);
    // A line without its start could be a secret without its name.
    Ok(text.split_inclusive('\n').skip(usize::from(start > offset)).collect())
}

/// A script with no `#!` line, which any shell would run but the kernel will not.
fn lacks_interpreter(program: &Path) -> bool {
    let mut start = [0; 2];
    let read = File::open(program).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && files::is_executable(program) && ![*b"#!", *b"\x7fE"].contains(&start)
}

/// A script that we have just written is "busy" while another thread's fork still holds it open.
fn start(expression: &duct::Expression) -> std::io::Result<duct::Handle> {
    for _ in 0..50 {
        match expression.start() {
            Err(error) if error.kind() == std::io::ErrorKind::ExecutableFileBusy => {
                std::thread::sleep(interrupt::POLL);
            }
            other => return other,
        }
    }
    expression.start()
}

fn anonymous_file() -> Result<File> {
    tempfile::tempfile().map_err(|error| {
        Error::from(error)
            .context("cannot make a temporary file")
            .hint("set TMPDIR to a writable directory")
    })
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::command_line(self.argv.iter().map(|word| word.to_string_lossy())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_limit_ends_descendants_that_left_the_group() {
        let script = "trap '' TERM; (setsid sh -c 'echo $$; exec sleep 60' &); sleep 60";
        let limited = Command::new("sh").args(["-c", script]).time_limit(Duration::from_secs(1));
        let captured = limited.capture().unwrap();
        assert!(matches!(captured.status, ExitStatus::TimedOut(_)));
        let stray: u32 = captured.text.lines().next().unwrap().parse().unwrap();
        let stat = std::fs::read_to_string(format!("/proc/{stray}/stat")).unwrap_or_default();
        assert!(stat.is_empty() || stat.contains(") Z "), "{stat}");
    }

    #[test]
    fn output_that_is_not_utf8_is_kept() {
        let captured =
            Command::new("sh").args(["-c", r"printf 'a\377b' >&2; exit 3"]).capture().unwrap();
        assert_eq!(
            (captured.status, captured.text.as_str()),
            (ExitStatus::Exited(3), "a\u{fffd}b")
        );
    }
}
