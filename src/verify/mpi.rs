//! The `host` and `gpu` levels: the MPI probe, through the default path and through UCX.

use std::path::{Path, PathBuf};

use super::cuda::{Gpus, Usable};
use super::expected::{self, Task};
use super::grade::{self, Fault};
use super::ledger::{Failure, Ledger};
use super::{Transport, Trial, cause, facts, path};
use crate::base::error::Result;
use crate::base::files;
use crate::base::process::{Captured, Ending};
use crate::config::Level;
use crate::host::installation::library_in;
use crate::site::launcher::Mpi;

/// Open MPI takes UCX by itself only where it sees an InfiniBand adapter.
const THROUGH_UCX: [(&str, &str); 3] =
    [("OMPI_MCA_pml", "ucx"), ("OMPI_MCA_pml_ucx_tls", "any"), ("OMPI_MCA_pml_ucx_devices", "any")];
const TIMED_BYTES: [u64; 7] = [8, 1 << 10, 1 << 14, 1 << 18, 1 << 20, 1 << 23, 1 << 26];
pub(super) const SUM: Task = Task::Sum { staged: false };

/// An MPI, and what its stages on this host showed.
pub(super) struct OnHost<'a> {
    pub mpi: &'a Mpi,
    /// The probe for host memory, if it compiled.
    pub program: Option<PathBuf>,
    /// The same for device memory.
    pub device_program: Option<PathBuf>,
    /// The `libmpi` that the ranks loaded.
    pub library: Option<PathBuf>,
    /// Whether each path that passed is the forced one through UCX.
    working_paths: Vec<bool>,
}

struct Launch<'a> {
    trial: &'a Trial<'a>,
    mpi: &'a Mpi,
    program: &'a Path,
    level: Level,
    through_ucx: bool,
    ranks: usize,
    tasks: Vec<Task>,
}

/// A launch that went wrong, and the task in which it did.
struct Setback {
    task: Option<usize>,
    failure: Failure,
    /// Whether other launches would only fail the same way.
    is_general: bool,
}

pub(super) fn on_host<'a>(trial: &Trial, mpi: &'a Mpi, ledger: &mut Ledger) -> Result<OnHost<'a>> {
    let mut on_host = OnHost {
        mpi,
        program: None,
        device_program: None,
        library: None,
        working_paths: Vec::new(),
    };
    let program = match trial.probes.mpi(mpi, None, &trial.subject.compiler) {
        Ok(program) => program,
        Err(error) => {
            ledger.fail("built: mpicc", Level::Built, error.into());
            ledger.skip("host", Level::Host, "the probe did not compile");
            return Ok(on_host);
        }
    };
    ledger.pass("built: mpicc", Level::Built, "compiles and links an MPI program");
    ledger.shown.push(Level::Built);
    for through_ucx in [false].into_iter().chain(mpi.has_ucx().then_some(true)) {
        let tasks = [vec![SUM], expected::cases(2, 4 << 20), timings(1 << 23)].concat();
        let launch = Launch {
            trial,
            mpi,
            program: &program,
            level: Level::Host,
            through_ucx,
            ranks: 2,
            tasks,
        };
        let (output, setback) = launch.run()?;
        on_host.library = note_library(mpi, &output.text, ledger).or(on_host.library);
        if let Some(Setback { failure, is_general, .. }) = setback {
            ledger.fail(&launch.name(), Level::Host, failure);
            if is_general { break } else { continue }
        }
        launch.record_pass(&output.text, Transport::SharedMemory, ledger);
        on_host.working_paths.push(through_ucx);
    }
    Ok(OnHost { program: Some(program), ..on_host })
}

pub(super) fn on_device(
    trial: &Trial,
    OnHost { mpi, working_paths, device_program, .. }: &mut OnHost,
    gpus: &Gpus,
    ledger: &mut Ledger,
) -> Result<()> {
    let compiled =
        gpus.code.as_ref().map(|code| trial.probes.mpi(mpi, Some(code), &trial.subject.compiler));
    let name = gpus.code.as_ref().map(|code| code.kit.check("probe")).unwrap_or_default();
    *device_program = match compiled.transpose() {
        Ok(program) => program,
        Err(error) => {
            ledger.fail(&name, Level::Gpu, error.into());
            return Ok(());
        }
    };
    if device_program.is_some() {
        ledger.pass(&name, Level::Gpu, "compiles and links against this MPI");
    }
    let ready =
        gpus.usable.clone().and_then(|usable| match (&*device_program, rank_counts(usable)) {
            (Some(_), _) if working_paths.is_empty() => Err("MPI failed on host memory".into()),
            (Some(program), counts) if !counts.is_empty() => Ok((program, counts, usable)),
            _ => {
                Err("the one GPU is in exclusive-process mode, and two ranks cannot share it"
                    .into())
            }
        });
    let (program, counts, usable) = match ready {
        Ok(ready) => ready,
        Err(why) => {
            ledger.skip("gpu: device pointers", Level::Gpu, why);
            return Ok(());
        }
    };
    let offered = if usable.peers { Transport::CudaIpc } else { Transport::HostStaging };
    for (index, &through_ucx) in working_paths.iter().enumerate() {
        for &ranks in &counts {
            let is_first = index == 0 && ranks == 2;
            let launch = Launch {
                trial,
                mpi,
                program,
                level: Level::Gpu,
                through_ucx,
                ranks,
                tasks: device_tasks(ranks),
            };
            let (output, setback) = launch.run()?;
            if is_first && setback.as_ref().is_none_or(|setback| setback.task > Some(0)) {
                let total = grade::total(&output.text, &launch.tasks[0]);
                ledger.pass(
                    "gpu: host staging",
                    Level::Gpu,
                    format!("2 ranks' kernels and MPI_Allreduce on host copies give {total}"),
                );
            }
            let Some(Setback { task, failure, is_general }) = setback else {
                launch.record_pass(&output.text, offered, ledger);
                continue;
            };
            let name = if task == Some(0) { "gpu: host staging".into() } else { launch.name() };
            ledger.fail(&name, Level::Gpu, failure);
            if is_general { return Ok(()) } else { break }
        }
    }
    Ok(())
}

/// Two ranks and four, or one for each GPU. Ranks share a GPU unless its mode forbids that.
fn rank_counts(gpus: Usable) -> Vec<usize> {
    let mut counts = vec![2, if gpus.exclusive { gpus.count } else { gpus.count.max(4) }];
    counts.retain(|ranks| *ranks >= 2 && (!gpus.exclusive || *ranks <= gpus.count));
    counts.dedup();
    counts
}

fn device_tasks(ranks: usize) -> Vec<Task> {
    let start = vec![Task::Sum { staged: true }, SUM];
    match ranks {
        2 => {
            [start, expected::cases(2, 64 << 20), vec![expected::managed_case()], timings(64 << 20)]
                .concat()
        }
        _ => [start, expected::cases(ranks as u64, 4 << 20)].concat(),
    }
}

fn timings(largest: u64) -> Vec<Task> {
    TIMED_BYTES
        .into_iter()
        .filter(|bytes| *bytes <= largest)
        .map(|bytes| Task::Time { bytes })
        .collect()
}

fn note_library(mpi: &Mpi, output: &str, ledger: &mut Ledger) -> Option<PathBuf> {
    if let Some(banner) = facts::of_kind(output, "library").next() {
        ledger
            .libraries
            .insert("mpi".into(), banner.text.split_whitespace().collect::<Vec<_>>().join(" "));
    }
    let loaded = facts::of_kind(output, "world")
        .map(|world| Path::new(world.text))
        .find(|path| path.is_file())?;
    let digest = crate::base::digest::Digest::of_file(loaded)
        .map(|digest| digest.short())
        .unwrap_or_default();
    let is_new = ledger
        .libraries
        .insert("libmpi".into(), format!("{} ({digest})", loaded.display()))
        .is_none();
    let real = |path: &Path| path.canonicalize().unwrap_or_default();
    // A prefix of wrappers has no library of its own to compare with.
    let own = library_in(&mpi.prefix, &files::file_name(loaded));
    if is_new && own.is_some_and(|own| real(&own) != real(loaded)) {
        let detail = format!(
            "the ranks loaded {}, which is not in {}",
            loaded.display(),
            mpi.prefix.display()
        );
        ledger.fail(
            "host: library",
            Level::Host,
            Failure::new(detail, "take the other MPI out of LD_LIBRARY_PATH and LD_PRELOAD"),
        );
    }
    Some(loaded.to_owned())
}

impl Launch<'_> {
    fn path_name(&self) -> String {
        format!("{}: {}", self.level, if self.through_ucx { "ucx" } else { "default" })
    }

    fn name(&self) -> String {
        format!("{}, {} ranks", self.path_name(), self.ranks)
    }

    fn start(&self, settings: &[(&str, &str)]) -> Result<(Captured, Option<Fault>)> {
        let limit = self.trial.settings.time_limit;
        let forced = if self.through_ucx { &THROUGH_UCX[..] } else { &[] };
        let variables = path::VERBOSITY.iter().chain(forced).chain(settings);
        let command = variables
            .fold(self.mpi.launch(self.ranks), |command, (name, value)| command.env(name, value));
        let command = command
            .env("BUILDHPC_PROBE_SECONDS", (limit.as_secs() + 10).to_string())
            .arg(self.program);
        let command =
            command.args(self.tasks.iter().map(Task::word)).in_folder(self.trial.probes.folder());
        let facts = tempfile::NamedTempFile::new_in(self.trial.probes.folder())?;
        let mut output = command.env("BUILDHPC_FACTS", facts.path()).time_limit(limit).capture()?;
        output.text =
            format!("{}\n{}", output.text, String::from_utf8_lossy(&fs_err::read(facts.path())?));
        let fault = grade::first_fault(&output.text, &self.tasks, self.ranks as u64);
        Ok((output, fault))
    }

    fn run(&self) -> Result<(Captured, Option<Setback>)> {
        self.trial.observer.event(crate::base::event::Event::Proving(self.name()));
        let (output, fault) = self.start(&[])?;
        let log = self.trial.probes.keep_log(&self.name(), &output);
        let (task, doing) = match fault {
            None if output.ending.succeeded() => return Ok((output, None)),
            Some(Fault::Wrong { task, failure }) => {
                return Ok((output, Some(Setback { task, failure, is_general: task.is_none() })));
            }
            other => grade::reached(other, &self.tasks),
        };
        let mut failure = cause::of_ending(&output, &doing);
        let has_hung = matches!(output.ending, Ending::TimedOut(_));
        if has_hung {
            let suspect =
                if self.level == Level::Gpu { cause::CUDA_IPC } else { cause::INTERFACES };
            let (second, fault) = self.start(suspect.settings)?;
            failure = suspect.judge(failure, second.ending.succeeded() && fault.is_none());
        } else if self.level == Level::Gpu && task > Some(0) {
            let over_ucx = path::pml(&output.text) != Some("ob1");
            failure =
                cause::of_device_pointers(failure, &output.text, &self.mpi.environment, over_ucx);
        }
        failure.evidence.extend(log);
        let is_general = has_hung || (self.level == Level::Gpu && cause::denies_cuda(&output.text));
        Ok((output, Some(Setback { task, failure, is_general })))
    }

    fn record_pass(&self, output: &str, offered: Transport, ledger: &mut Ledger) {
        let memory = if self.level == Level::Gpu { "device pointers" } else { "host memory" };
        let unsupported =
            facts::of_kind(output, "done").any(|fact| fact.word("unsupported").is_some());
        let cases = self.tasks.iter().filter(|task| matches!(task, Task::Case(_))).count()
            - usize::from(unsupported);
        let total = grade::total(output, &SUM);
        ledger.pass(
            &self.name(),
            self.level,
            format!(
                "MPI_Allreduce on {memory} gives {total}; {cases} more cases match in every element"
            ),
        );
        ledger.shown.push(self.level);
        if unsupported {
            ledger.skip(
                &format!("{}, managed", self.path_name()),
                self.level,
                "this GPU has no managed memory",
            );
        }
        let path = path::read(&self.path_name(), output, self.level == Level::Gpu);
        if path.samples.is_empty() {
            return;
        }
        ledger.record_path(path, offered, self.mpi, self.trial.settings.strict);
    }
}
