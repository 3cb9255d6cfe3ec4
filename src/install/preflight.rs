//! What can be known in a second about whether a build will work here, all reported together.

use std::path::Path;

use super::Context;
use crate::base::error::{Error, Result};
use crate::base::process::Command;
use crate::base::text;
use crate::build::{self, workspace};
use crate::checks::finding::Finding;
use crate::commands::doctor;
use crate::diagnose;
use crate::host::compiler::Compiler;
use crate::host::{self, limits};
use crate::plan::{Diagnostic, Plan, Toolchain};

/// Open MPI, the largest install, takes about this.
pub const ROOM_PER_PACKAGE: u64 = 100 << 20;

pub fn blockers(context: &Context, plan: &Plan, build_root: &Path) -> Result<Vec<Diagnostic>> {
    let count = plan.to_build().count() as u64;
    let mut found = plan.blockers.clone();
    found.extend(store_fault(context.store.root(), count.min(10) * ROOM_PER_PACKAGE));
    if host::find_program("make").is_none() {
        found.push(remark("make is not installed".into(), "install GNU make"));
    }
    let Toolchain { cuda, rocm, compiler, .. } = &plan.toolchain;
    let tools = [
        ("toolkit's", cuda.as_ref().map(|cuda| &cuda.toolkit.root)),
        ("toolkit's", rocm.as_ref().map(|rocm| &rocm.toolkit.root)),
        ("compiler's", Some(&compiler.cc)),
    ];
    for (whose, path) in tools {
        let path = path.filter(|path| !workspace::is_plain(path));
        found.extend(path.map(|path| awkward_path(whose, path, "move it, or mount it elsewhere")));
    }
    found.extend(compiler_fault(compiler, workspace::scratch(build_root)?.path())?);
    warn_of(context, doctor::clock::examine(&[build_root, context.store.root()]));
    warn_of_threats_to_the_proof(context, plan);
    Ok(found)
}

/// They stop nothing: the build may be meant for other nodes.
fn warn_of_threats_to_the_proof(context: &Context, plan: &Plan) {
    if !plan.runs_on_gpus() {
        return;
    }
    for threat in doctor::threats_to_a_proof(&context.host, plan.toolchain.cuda.is_some()) {
        warn_of(context, threat);
    }
}

/// One with no fix says that all is well.
fn warn_of(context: &Context, finding: Finding) {
    if let Some(fix) = finding.fix {
        context.observer.warn(format!("{}; fix: {fix}", finding.detail));
    }
}

pub fn refuse(blockers: Vec<Diagnostic>) -> Result<()> {
    Error::gather(
        blockers.into_iter().map(|Diagnostic { text, fix }| {
            fix.into_iter().fold(Error::refused(text), Error::hint)
        }),
    )
}

fn remark(text: String, fix: &str) -> Diagnostic {
    Diagnostic { text, fix: Some(fix.into()) }
}

fn awkward_path(whose: &str, path: &Path, fix: &str) -> Diagnostic {
    remark(
        format!(
            "the {whose} path `{}` holds a space or another character that makefiles cannot take",
            path.display()
        ),
        fix,
    )
}

pub fn store_fault(store: &Path, room_needed: u64) -> Option<Diagnostic> {
    let fix = "choose another `--store`";
    // pkg-config garbles letters beyond ASCII.
    if !workspace::is_plain(store) || !store.as_os_str().is_ascii() {
        return Some(awkward_path(
            "store's",
            store,
            "choose a `--store` made of ASCII letters, digits and / . _ + - @",
        ));
    }
    let disk = limits::disk(store)?;
    let fault = match disk {
        limits::Disk { is_read_only: true, .. } => {
            "cannot be written to: it is mounted read-only".into()
        }
        limits::Disk { can_write: false, .. } => "cannot be written to by this user".into(),
        limits::Disk { can_execute: false, .. } => "is mounted noexec".into(),
        limits::Disk { free_bytes, .. } if free_bytes < room_needed => {
            format!(
                "is on a disk that is too full: it has {} MB free, and may need {} MB",
                free_bytes >> 20,
                room_needed >> 20
            )
        }
        _ => return None,
    };
    Some(remark(format!("the store {} {fault}", store.display()), fix))
}

/// In the build's clean environment, where a compiler that leans on the user's shell fails.
pub fn compiler_fault(compiler: &Compiler, scratch: &Path) -> Result<Option<Diagnostic>> {
    fs_err::write(scratch.join("trial.c"), "#include <stdio.h>\nint main(void) { return 0; }\n")?;
    let environment = build::base_environment(compiler.cc.parent().map(Path::to_owned));
    let trial = Command::from_argv([&compiler.cc], environment).args(["trial.c", "-o", "trial"]);
    let output = trial.env("TMPDIR", scratch).in_dir(scratch).capture()?;
    Ok((!output.status.succeeded()).then(|| {
        let said = text::last_lines(&output.text, 4).join(" ");
        let cause = diagnose::diagnose(output.text.as_bytes()).unwrap_or_default();
        let fix = match cause.first().filter(|cause| cause.id == "disk-full") {
            Some(_) => {
                "the build directory's disk is full: free some space, or choose another `--build-dir`"
            }
            None => {
                "install the C library's headers and binutils, such as the package build-essential"
            }
        };
        remark(format!("{} cannot build a program: {said}", compiler.cc.display()), fix)
    }))
}
