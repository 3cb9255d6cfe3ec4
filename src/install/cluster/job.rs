//! `job`: a script that runs the user's command with an install.

use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::fs::files;
use crate::config::SchedulerName;
use crate::environment::shell::Variables;
use crate::install::{Context, select};
use crate::recipe::schema::Role;
use crate::scheduler::{self, Resources, Script};

const LAUNCHERS: [&str; 6] = ["horovodrun", "mpirun", "mpiexec", "prterun", "orterun", "srun"];

/// With `launch`, an MPI's `mpirun` starts the command, unless that is a launcher itself.
pub fn script(
    context: &Context,
    selector: &str,
    scheduler: SchedulerName,
    resources: &Resources,
    command: &[String],
    launch: bool,
) -> Result<String> {
    let installed = select::to_use(context, selector)?;
    let has_mpi = installed.manifest.with_dependencies().any(|(_, role)| role == Some(Role::Mpi));
    let variables = Variables::of(&context.store, &select::with_dependencies(context, installed)?)?;
    let name =
        command.first().map(|program| files::file_name(Path::new(program))).unwrap_or_default();
    let script = Script { scheduler, name: &name, resources };
    let is_launched =
        launch && has_mpi && !LAUNCHERS.contains(&name.split('.').next().unwrap_or_default());
    if is_launched && command.iter().any(|word| word == ":") {
        return Err(Error::refused(
            "mpirun would take the argument `:` for the start of a second program",
        )
        .hint("put the command in a script, or give `--no-launcher`"));
    }
    let spread = if resources.cpus > 1 { " --map-by node --bind-to none" } else { "" };
    let launcher = if is_launched {
        format!("mpirun -n {}{spread} ", resources.ranks())
    } else {
        String::new()
    };
    let words: Vec<String> = command.iter().map(|word| scheduler::word(word)).collect();
    let names = scheduler::LauncherVariables {
        default_hostfile: &["PRTE_MCA_prte_default_hostfile", "OMPI_MCA_orte_default_hostfile"],
        ssh_options: &["PRTE_MCA_plm_ssh_args", "OMPI_MCA_plm_rsh_args"],
    };
    script.around(&names, &format!("{}\n{launcher}{}\n", variables.for_a_job(), words.join(" ")))
}
