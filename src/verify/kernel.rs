//! The one verdict on the probe that runs a kernel on each GPU, of this host or of another node.

use super::cause;
use super::expected::{LAST, triangle};
use crate::base::process::Captured;
use crate::checks::{Blame, Failure};
use crate::launch::facts;

/// The number of GPUs, if the kernel gave the right sum on each. `runtime` is what a failure
/// is said to be in, such as `CUDA`.
pub(super) fn grade(output: &Captured, runtime: &str) -> Result<usize, Failure> {
    let unfinished = |doing: String| cause::of_exit(output, &doing).sparing_the_package();
    let count = facts::of_kind(&output.text, "gpus").find_map(|fact| fact.get("count"));
    let Some(count) = count else { return Err(unfinished(format!("{runtime}, with no MPI"))) };
    for gpu in 0..count {
        let result =
            facts::of_kind(&output.text, "kernel").find(|fact| fact.get("gpu") == Some(gpu));
        match result.and_then(|fact| fact.get::<u64>("sum")) {
            Some(sum) if sum == triangle(LAST) => {}
            Some(sum) => {
                let detail = format!(
                    "wrong result: the kernel's sum on GPU {gpu} is {sum}, not {}",
                    triangle(LAST)
                );
                return Err(Failure::new(Blame::Node, detail, "have this GPU checked"));
            }
            None => return Err(unfinished(format!("{runtime} on GPU {gpu}, with no MPI"))),
        }
    }
    if count > 0 && !output.status.succeeded() {
        return Err(unfinished(format!("{runtime}, with no MPI")));
    }
    Ok(count)
}
