//! NCCL: our own allreduce, then nccl-tests if it is installed.
//!
//! Neither says anything of CUDA-aware MPI, so neither counts towards a level.

use super::cuda::{Gpus, Usable};
use super::ledger::{Failure, Ledger};
use super::{Trial, cause, expected, facts, tables};
use crate::base::error::Result;
use crate::base::event::Event;
use crate::base::process::{Captured, Command, Ending};
use crate::recipe::OptionValue;
use crate::recipe::schema::Role;
use crate::store::Installed;

const OWN: &str = "nccl: allreduce";
const TESTS: &str = "nccl-tests: all_reduce_perf";
const COUNT: u64 = 1_048_573;
const ONE_GPU: &str = "one GPU shows nothing of the links between GPUs";

pub(super) fn check(trial: &Trial, gpus: &Gpus, ledger: &mut Ledger) -> Result<()> {
    let subject = trial.subject;
    ledger.on_trial = subject.package_in(Role::Nccl);
    if let Some(nccl) = &subject.nccl {
        let compiled =
            gpus.code.as_ref().map(|code| trial.probes.nccl(nccl, code, &subject.compiler));
        match (compiled, &gpus.usable) {
            (Some(Err(error)), _) => ledger.fail(OWN, None, error.into()),
            (Some(Ok(program)), Ok(usable)) => {
                own(trial, Command::new(program).arg(COUNT.to_string()), *usable, ledger)?
            }
            (_, why) => ledger.skip(OWN, None, why.as_ref().err().cloned().unwrap_or_default()),
        }
    }
    ledger.on_trial = subject.package_in(Role::NcclTests);
    match (&subject.nccl_tests, &gpus.usable) {
        (Some(tests), Ok(usable)) => nccl_tests(trial, tests, *usable, ledger)?,
        (Some(_), Err(why)) => ledger.skip(TESTS, None, why),
        (None, _) => {}
    }
    Ok(())
}

/// The output of a run that ended well. One that hangs is tried once more, to name the culprit.
fn run(
    trial: &Trial,
    name: &str,
    command: Command,
) -> Result<Result<Captured, (Captured, Failure)>> {
    trial.observer.event(Event::Proving(name.into()));
    let command = command
        .leaving_nothing()
        .in_folder(trial.probes.folder())
        .time_limit(trial.settings.time_limit);
    let output = command.capture()?;
    let log = trial.probes.keep_log(name, &output);
    if output.ending.succeeded() {
        return Ok(Ok(output));
    }
    let mut failure = cause::of_ending(&output, "NCCL");
    if matches!(output.ending, Ending::TimedOut(_)) {
        let suspect = cause::PEER_TO_PEER;
        let second = suspect
            .settings
            .iter()
            .fold(command, |command, (name, value)| command.env(name, value));
        failure = suspect.judge(failure, second.capture()?.ending.succeeded());
    }
    failure.evidence.extend(log);
    Ok(Err((output, failure)))
}

fn own(trial: &Trial, probe: Command, gpus: Usable, ledger: &mut Ledger) -> Result<()> {
    let output = match run(trial, OWN, probe)? {
        Ok(output) => output.text,
        Err((_, failure)) => {
            ledger.fail(OWN, None, failure);
            return Ok(());
        }
    };
    if let Some(code) = facts::of_kind(&output, "nccl").find_map(|fact| fact.get("version")) {
        ledger.libraries.insert("libnccl".into(), version(code));
    }
    let due = expected::held_by_all(gpus.count as u64, COUNT);
    let is_right = |gpu: usize| {
        facts::of_kind(&output, "reduced").any(|fact| {
            (fact.get("rank"), fact.get("checksum"), fact.get("wrong"))
                == (Some(gpu), Some(due), Some(0))
        })
    };
    match (0..gpus.count).find(|gpu| !is_right(*gpu)) {
        Some(gpu) => {
            let fix = "check that this NCCL holds code for this GPU; then try NCCL_P2P_DISABLE=1";
            ledger.fail(
                OWN,
                None,
                Failure::new(format!("wrong result from ncclAllReduce on GPU {gpu}"), fix),
            );
        }
        None if gpus.count == 1 => {
            ledger.pass(OWN, None, format!("{COUNT} elements match, but {ONE_GPU}"))
        }
        None => {
            ledger.pass(OWN, None, format!("{COUNT} elements match on each of {} GPUs", gpus.count))
        }
    }
    Ok(())
}

/// The major number's multiplier grew at 2.9.
fn version(code: u64) -> String {
    let scale = if code < 10_000 { 1000 } else { 10_000 };
    format!("{}.{}.{}", code / scale, code % scale / 100, code % 100)
}

/// NCCL refuses two ranks on one GPU, so there is one rank, or one thread, for each.
fn nccl_tests(trial: &Trial, tests: &Installed, gpus: Usable, ledger: &mut Ledger) -> Result<()> {
    let program = tests.prefix.join("bin/all_reduce_perf");
    let has_mpi = tests.manifest.options.get("mpi") == Some(&OptionValue::Switch(true));
    let command = match trial.subject.mpi.as_ref().filter(|_| has_mpi) {
        Some(mpi) => mpi.launch(gpus.count).arg(program).args(["-g", "1"]),
        None => Command::new(program).args(["-g", &gpus.count.to_string()]),
    };
    let (output, failure) =
        match run(trial, TESTS, command.args(["-b", "8", "-e", "128M", "-f", "2", "-c", "1"]))? {
            Ok(output) => (output, None),
            Err((output, failure)) => (output, Some(failure)),
        };
    let table = tables::parse(&output.text).into_iter().next();
    let fault = table.as_ref().and_then(|table| table.fault(trial.settings.min_busbw));
    let plain = |detail: String| Failure { detail, ..Failure::default() };
    match (&table, fault, failure) {
        (_, Some(detail), failure) => {
            ledger.fail(TESTS, None, Failure { detail, ..failure.unwrap_or_default() })
        }
        (_, None, Some(failure)) => ledger.fail(TESTS, None, failure),
        (Some(table), ..) if table.ranks.is_some_and(|ranks| ranks != gpus.count) => {
            ledger.fail(
                TESTS,
                None,
                plain(format!(
                    "it did not use all {} GPUs as one job: {}",
                    gpus.count,
                    table.summary()
                )),
            );
        }
        (Some(table), ..) if table.is_validated() => ledger.pass(TESTS, None, table.summary()),
        _ => ledger.fail(
            TESTS,
            None,
            plain("it printed no complete table of checked results".into()),
        ),
    }
    ledger.benchmarks.extend(table);
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn version_codes_read_on_both_sides_of_2_9() {
        assert_eq!([2804, 20909, 22803].map(super::version), ["2.8.4", "2.9.9", "2.28.3"]);
    }
}
