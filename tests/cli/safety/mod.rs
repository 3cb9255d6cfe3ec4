//! buildhpc changes only what it made, and only a command that says so changes what users load.

mod directory;
mod entries;
mod groups;
mod outputs;
mod planted;
mod settings;
mod stacks;
mod withholding;

use crate::support::Site;

const LISTING: &str = "-printf '%p %y %m %g %l\\n' -type f -exec sha256sum {} +";

impl Site {
    /// The names, modes, groups and contents of all that is below these paths.
    fn snapshot(&self, paths: &str) -> String {
        self.shell(&format!("find {paths} {LISTING} > snapshot; sort snapshot"))
    }

    /// The entry that `module load NAME` gives, read as the module tools read it.
    #[track_caller]
    fn default_module(&self, name: &str) -> String {
        let dir = format!("store/modules/tcl/{name}");
        let default = self.shell(&format!("cat {dir}/.version"));
        self.entry_of_module(&format!("{name}/{}", default.split('"').nth(1).unwrap()))
    }

    #[track_caller]
    fn entry_of_module(&self, module: &str) -> String {
        let text = self.shell(&format!("cat store/modules/tcl/{module}"));
        text.split("knows it as ").nth(1).unwrap().split(".\"").next().unwrap().into()
    }

    #[track_caller]
    fn entry(&self, selector: &str) -> String {
        self.prefix(selector).file_name().unwrap().to_str().unwrap().into()
    }

    /// A release of an MPI whose programs hand over to Debian's Open MPI, unless `$SITE/NAME-is-broken` exists.
    fn wrapped_mpi(&self, name: &str, version: &str) -> String {
        let mpirun =
            "#!/bin/sh\n[ ! -e $SITE/NAME-is-broken ] || exit 0\nexec mpirun.openmpi \"$@\"\n";
        self.package_of_files(name, version, &[])
            .file("tree/bin/mpicc", "#!/bin/sh\nexec mpicc.openmpi \"$@\"\n")
            .file("tree/bin/mpirun", mpirun)
            .release()
    }
}
