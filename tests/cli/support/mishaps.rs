//! The means of a bad day: a preloaded library, and mounts and host names of a test's own.

use std::process::Command;

use super::machine::FIXTURES;
use super::{Ran, Site};

const NAMESPACES: [&str; 4] = ["unshare", "--map-root-user", "--mount", "--uts"];

impl Site {
    /// The variables are those of `mishaps.c`.
    pub fn with_mishap(
        &self,
        mut command: Command,
        variable: &str,
        value: impl ToString,
    ) -> Command {
        if !self.path("mishaps.so").exists() {
            self.shell(&format!(
                "cc -Wall -Werror -shared -fPIC {FIXTURES}/mishaps.c -o mishaps.so -ldl"
            ));
        }
        command.env("LD_PRELOAD", self.path("mishaps.so")).env(variable, value.to_string());
        command
    }

    pub fn run_with_clock_off(&self, seconds: i64, command: Command) -> Ran {
        Ran::from(self.with_mishap(command, "MISHAP_CLOCK", seconds).output().unwrap())
    }

    /// Runs a script whose mounts are its own.
    pub fn run_with_mounts(&self, script: &str) -> Ran {
        Ran::from(self.script(&NAMESPACES, script).output().unwrap())
    }

    /// buildhpc on a host of that name, which shares only files with this one, as far as it can tell.
    pub fn command_on(&self, host: &str, arguments: &str) -> Command {
        self.script(&NAMESPACES, &format!("hostname {host}; exec $BUILDHPC {arguments}"))
    }
}
