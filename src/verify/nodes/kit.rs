//! The probes, in a folder that has the same path on every node. Where the file system does not
//! bring them to a node, a script does.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::text::quote;
use crate::build::workspace;
use crate::verify::Trial;
use crate::verify::cuda::Gpus;
use crate::verify::mpi::OnHost;

pub(super) struct Kit {
    folder: TempDir,
    pub rank_script: PathBuf,
    pub host_probe: PathBuf,
    pub for_gpus: Option<GpuProbes>,
}

pub(super) struct GpuProbes {
    pub alone: PathBuf,
    pub with_mpi: PathBuf,
}

fn quoted(path: &Path) -> String {
    quote(&path.to_string_lossy())
}

impl Kit {
    pub fn pack(
        trial: &Trial,
        on_host: &OnHost,
        probe: &Path,
        gpus: &Gpus,
        root: &Path,
    ) -> Result<Self> {
        let folder = workspace::scratch(root)?;
        let take = |program: &Path| -> Result<PathBuf> {
            let copy = folder.path().join(files::file_name(program));
            fs_err::copy(program, &copy)?;
            Ok(copy)
        };
        let for_gpus =
            gpus.code.as_ref().zip(on_host.device_program.as_ref()).map(|(code, probe)| {
                let alone = trial.probes.gpu_alone(code, &trial.subject.compiler)?;
                Ok::<_, Error>(GpuProbes { alone: take(&alone)?, with_mpi: take(probe)? })
            });
        let rank_script = folder.path().join("rank.sh");
        fs_err::write(&rank_script, on_host.mpi.rank_script())?;
        Ok(Self { rank_script, host_probe: take(probe)?, for_gpus: for_gpus.transpose()?, folder })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A shell condition: whether a node has all of the kit.
    pub fn is_there(&self) -> String {
        format!("[ -e {} ]", quoted(&self.rank_script))
    }

    /// A script that writes the kit with nothing but `printf`.
    pub fn delivery(&self) -> Result<String> {
        let mut script =
            format!("set -e\numask 077\nmkdir -p {0}\ncd {0}\n", quoted(self.folder()));
        let for_gpus = self.for_gpus.iter().flat_map(|probes| [&probes.alone, &probes.with_mpi]);
        for file in for_gpus.chain([&self.host_probe, &self.rank_script]) {
            let line = |bytes: &[u8]| {
                let escapes: String = bytes.iter().map(|byte| format!("\\{byte:o}")).collect();
                format!("printf '{escapes}'\n")
            };
            let lines: String = fs_err::read(file)?.chunks(1024).map(line).collect();
            // Nodes can share a file system with each other, though not with this host.
            script += &format!(
                "part=$(mktemp part.XXXXXX)\n{{\n{lines}}} >\"$part\"\nchmod +x \"$part\"\nmv \"$part\" {}\n",
                quoted(file)
            );
        }
        Ok(script)
    }

    pub fn removal(&self) -> String {
        format!("rm -rf {}", quoted(self.folder()))
    }
}
