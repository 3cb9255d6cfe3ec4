//! The `host` and `gpu` levels: the MPI probe, through the default path and through UCX.

use std::path::{Path, PathBuf};

use super::cuda::{Gpus, Usable};
use super::expected::{self, Task};
use super::grade::{self, Fault};
use super::probes::DeviceCode;
use super::results::{Failure, Results};
use super::{
    Blame, Cuda, Transport, VerifyContext, baseline, blame, cause, driver, facts, library,
    user_settings,
};
use crate::base::error::Result;
use crate::base::process::{self, Captured, ExitStatus};
use crate::base::types::digest::Digest;
use crate::config::Level;
use crate::fabric::path;
use crate::mpi::Mpi;
use crate::recipe::schema::Role;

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

#[derive(Clone)]
struct Launch<'a> {
    context: &'a VerifyContext<'a>,
    mpi: &'a Mpi,
    program: &'a Path,
    level: Level,
    through_ucx: bool,
    ranks: usize,
    tasks: Vec<Task>,
}

struct Attempt {
    output: Captured,
    fault: Option<Fault>,
}

impl Attempt {
    fn has_passed(&self) -> bool {
        self.output.status.succeeded() && self.fault.is_none()
    }
}

/// A launch that went wrong, and the task in which it did.
struct Setback {
    task: Option<usize>,
    failure: Failure,
    /// Whether other launches would only fail the same way.
    is_general: bool,
}

pub(super) fn on_host<'a>(
    context: &VerifyContext,
    mpi: &'a Mpi,
    results: &mut Results,
) -> Result<OnHost<'a>> {
    let mut on_host = OnHost {
        mpi,
        program: None,
        device_program: None,
        library: None,
        working_paths: Vec::new(),
    };
    let program = match compile(context, mpi, None)? {
        Ok(program) => program,
        Err(failure) => {
            fail(context, results, "built: mpicc", Level::Built, failure);
            results.skip("host", Level::Host, "the probe did not compile");
            return Ok(on_host);
        }
    };
    results.pass("built: mpicc", Level::Built, "compiles and links an MPI program");
    results.reached.push(Level::Built);
    let mut would_fail_alike = false;
    for through_ucx in [false, true] {
        if through_ucx && !is_ucx_to_be_tried(context, mpi, would_fail_alike, results) {
            break;
        }
        let tasks = [vec![SUM], expected::cases(2, 4 << 20), timings(1 << 23)].concat();
        let launch = Launch {
            context,
            mpi,
            program: &program,
            level: Level::Host,
            through_ucx,
            ranks: 2,
            tasks,
        };
        let (output, setback) = launch.run()?;
        if on_host.library.is_none() {
            on_host.library = launch.note_library(&output.text, results)?;
        }
        if let Some(Setback { failure, is_general, .. }) = setback {
            fail(context, results, &launch.name(), Level::Host, failure);
            would_fail_alike = is_general;
            continue;
        }
        launch.record_pass(&output.text, Transport::SharedMemory, results)?;
        on_host.working_paths.push(through_ucx);
    }
    Ok(OnHost { program: Some(program), ..on_host })
}

fn fail(
    context: &VerifyContext,
    results: &mut Results,
    name: &str,
    level: Level,
    failure: Failure,
) {
    results.fail_package(context.subject.package_in(Role::Mpi), name, level, failure);
}

fn compile(
    context: &VerifyContext,
    mpi: &Mpi,
    code: Option<&DeviceCode>,
) -> Result<Result<PathBuf, Failure>> {
    let compiler = &context.subject.compiler;
    let mut failure = match context.probes.mpi(mpi, code, compiler) {
        Ok(program) => return Ok(Ok(program)),
        Err(error) => blame::of_error(context, error),
    };
    if failure.blame == Blame::Package && context.probes.plain_c(compiler).is_err() {
        let finding = format!("{} cannot build a plain C program here", compiler.cc.display());
        failure =
            failure.caused_by(Blame::Node, finding, "install gcc and the C library's headers");
    }
    let failure = user_settings::examine(failure, &mpi.environment, |environment| {
        Ok(context.probes.mpi(&mpi.with_environment(environment), code, compiler).is_ok())
    })?;
    Ok(Err(failure))
}

/// Records a skip if the MPI has UCX, or may have it, and it is not to be tried.
fn is_ucx_to_be_tried(
    context: &VerifyContext,
    mpi: &Mpi,
    would_fail_alike: bool,
    results: &mut Results,
) -> bool {
    let why_not = match mpi.has_ucx(context.settings.time_limit) {
        Ok(true) if would_fail_alike => "the default path failed first".into(),
        Ok(has_ucx) => return has_ucx,
        Err(error) => error.to_string(),
    };
    results.skip("host: ucx", None, why_not);
    false
}

pub(super) fn on_device(
    context: &VerifyContext,
    OnHost { mpi, working_paths, device_program, .. }: &mut OnHost,
    gpus: &Gpus,
    results: &mut Results,
) -> Result<()> {
    let compiled = gpus.code.as_ref().map(|code| compile(context, mpi, Some(code))).transpose()?;
    let name = gpus.code.as_ref().map(|code| code.runtime.check("probe")).unwrap_or_default();
    *device_program = match compiled.transpose() {
        Ok(program) => program,
        Err(failure) => {
            fail(context, results, &name, Level::Gpu, failure);
            return Ok(());
        }
    };
    if device_program.is_some() {
        results.pass(&name, Level::Gpu, "compiles and links against this MPI");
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
            results.skip("gpu: device pointers", Level::Gpu, why);
            return Ok(());
        }
    };
    let offered = if usable.peers { Transport::CudaIpc } else { Transport::HostStaging };
    for (index, &through_ucx) in working_paths.iter().enumerate() {
        for &ranks in &counts {
            let is_first = index == 0 && ranks == 2;
            let launch = Launch {
                context,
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
                results.pass(
                    "gpu: host staging",
                    Level::Gpu,
                    format!("2 ranks' kernels and MPI_Allreduce on host copies give {total}"),
                );
            }
            let Some(Setback { task, failure, is_general }) = setback else {
                launch.record_pass(&output.text, offered, results)?;
                continue;
            };
            let name = if task == Some(0) { "gpu: host staging".into() } else { launch.name() };
            fail(context, results, &name, Level::Gpu, failure);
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

impl Launch<'_> {
    fn path_name(&self) -> String {
        format!("{}: {}", self.level, if self.through_ucx { "ucx" } else { "default" })
    }

    fn name(&self) -> String {
        format!("{}, {} ranks", self.path_name(), self.ranks)
    }

    /// Records which library the ranks loaded, and fails if it is another MPI's.
    fn note_library(&self, output: &str, results: &mut Results) -> Result<Option<PathBuf>> {
        if let Some(banner) = facts::of_kind(output, "library").next() {
            let words: Vec<&str> = banner.text.split_whitespace().collect();
            results.libraries.insert("mpi".into(), words.join(" "));
        }
        let mut paths = facts::of_kind(output, "world").map(|world| Path::new(world.text));
        let Some(loaded) = paths.find(|path| path.is_file()) else { return Ok(None) };
        let digest = Digest::of_file(loaded)?.short();
        results.libraries.insert("libmpi".into(), format!("{} ({digest})", loaded.display()));
        if let Some(failure) = library::check(self.mpi, self.program, loaded)? {
            fail(self.context, results, "host: library", Level::Host, failure);
        }
        Ok(Some(loaded.to_owned()))
    }

    fn start(&self, settings: &[(&str, &str)]) -> Result<Attempt> {
        process::retry_if_suspended(|| self.start_once(settings), Attempt::has_passed)
    }

    fn start_once(&self, settings: &[(&str, &str)]) -> Result<Attempt> {
        let limit = self.context.settings.time_limit;
        let forced = if self.through_ucx { &THROUGH_UCX[..] } else { &[] };
        let variables = path::VERBOSITY.iter().chain(forced).chain(settings);
        let command = variables
            .fold(self.mpi.launch(self.ranks), |command, (name, value)| command.env(name, value));
        let command = command
            .env("BUILDHPC_PROBE_SECONDS", (limit.as_secs() + 10).to_string())
            .arg(self.program);
        let command =
            command.args(self.tasks.iter().map(Task::word)).in_dir(self.context.probes.dir());
        let facts = tempfile::NamedTempFile::new_in(self.context.probes.dir())?;
        let mut output = command.env("BUILDHPC_FACTS", facts.path()).time_limit(limit).capture()?;
        output.text =
            format!("{}\n{}", output.text, String::from_utf8_lossy(&fs_err::read(facts.path())?));
        let fault = grade::first_fault(&output.text, &self.tasks, self.ranks as u64);
        Ok(Attempt { output, fault })
    }

    fn run(&self) -> Result<(Captured, Option<Setback>)> {
        self.context.observer.event(crate::base::event::Event::Proving(self.name()));
        let Attempt { output, fault } = self.start(&[])?;
        let log = self.context.probes.keep_log(&self.name(), &output);
        let (task, doing) = match fault {
            None if output.status.succeeded() => return Ok((output, None)),
            Some(Fault::Wrong { task, failure }) => {
                let failure = self.examine_user_settings(failure)?;
                return Ok((output, Some(Setback { task, failure, is_general: task.is_none() })));
            }
            other => grade::reached(other, &self.tasks),
        };
        let failure = cause::of_exit(&output, &doing);
        let has_hung = matches!(output.status, ExitStatus::TimedOut(_));
        let mut failure = if has_hung {
            self.explain_hang(failure, task)?
        } else {
            self.explain_crash(failure, task, &output.text)?
        };
        failure.evidence.extend(log);
        let runtime = self.context.subject.cuda.runtime();
        let is_general =
            has_hung || (self.level == Level::Gpu && cause::denies_support(&output.text, runtime));
        Ok((output, Some(Setback { task, failure, is_general })))
    }

    fn examine_user_settings(&self, failure: Failure) -> Result<Failure> {
        user_settings::examine(failure, &self.mpi.environment, |environment| {
            let mpi = &self.mpi.with_environment(environment);
            Ok(Launch { mpi, ..self.clone() }.start(&[])?.has_passed())
        })
    }

    fn explain_crash(
        &self,
        failure: Failure,
        task: Option<usize>,
        output: &str,
    ) -> Result<Failure> {
        let mut failure = blame::by_symptoms(self.context, failure, output);
        // The first task on a GPU stages its data through the host.
        let had_device_pointers = self.level == Level::Gpu && task.is_some_and(|task| task > 0);
        if had_device_pointers && failure.blame == Blame::Package {
            let over_ucx = path::pml(output) != Some("ob1");
            failure = cause::of_device_pointers(self.context, self.mpi, failure, output, over_ucx);
        }
        self.examine_user_settings(failure)
    }

    fn explain_hang(&self, hang: Failure, task: Option<usize>) -> Result<Failure> {
        // An MPI that was built with CUDA calls the driver as it starts, even for host memory.
        if let Some(Failure { blame, detail, fix: Some(fix), .. }) = driver::silence(self.context) {
            return Ok(hang.caused_by(blame, detail, fix));
        }
        let hang = self.examine_user_settings(blame::by_symptoms(self.context, hang, ""))?;
        if hang.blame == Blame::Environment {
            return Ok(hang);
        }
        let suspect = match (self.level, &self.context.subject.cuda) {
            (Level::Gpu, Cuda::Rocm(_)) => cause::ROCM_IPC,
            (Level::Gpu, _) => cause::CUDA_IPC,
            _ => cause::INTERFACES,
        };
        let second = self.start(suspect.settings)?;
        let failure = suspect.judge(hang, second.has_passed());
        let is_stuck = task.is_some() && grade::reached(second.fault, &self.tasks).0 == task;
        if failure.blame == Blame::Package && !is_stuck {
            return Ok(cause::of_slowness(failure, self.context.settings.time_limit));
        }
        Ok(failure)
    }

    fn record_pass(&self, output: &str, offered: Transport, results: &mut Results) -> Result<()> {
        let memory = if self.level == Level::Gpu { "device pointers" } else { "host memory" };
        let unsupported =
            facts::of_kind(output, "done").any(|fact| fact.word("unsupported").is_some());
        let cases = self.tasks.iter().filter(|task| matches!(task, Task::Case(_))).count()
            - usize::from(unsupported);
        let total = grade::total(output, &SUM);
        results.pass(
            &self.name(),
            self.level,
            format!(
                "MPI_Allreduce on {memory} gives {total}; {cases} more cases match in every element"
            ),
        );
        results.reached.push(self.level);
        if unsupported {
            results.skip(
                &format!("{}, managed", self.path_name()),
                self.level,
                "this GPU has no managed memory",
            );
        }
        let read = |output: &str| path::read(&self.path_name(), output, self.level == Level::Gpu);
        let path = read(output);
        if path.samples.is_empty() {
            return Ok(());
        }
        let path = baseline::confirm_path(self.context.settings, path, || {
            let again = self.start(&[])?;
            Ok(again.has_passed().then(|| read(&again.output.text)))
        })?;
        results.record_path(path, offered, self.mpi, self.context.settings.strict);
        Ok(())
    }
}
