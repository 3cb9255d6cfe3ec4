//! A scratch home, store and recipe directory, and the cost of a command that runs there.

use std::path::{Path, PathBuf};
use std::time::Instant;

use duct::{Expression, cmd};
use sha2::{Digest, Sha256};

use crate::Result;

const MOST_RUNS: usize = 5;
/// Once a command's runs have taken this long, it is not run again.
const ENOUGH_SECONDS: f64 = 10.0;
const TIME_LIMIT_SECONDS: &str = "90";
/// The exit code of `timeout`.
const TIMED_OUT: i32 = 124;

pub struct Cost {
    /// Of the fastest run, which other work on the machine disturbed least.
    pub seconds: f64,
    /// The highest peak of any run.
    pub megabytes: f64,
    pub remark: String,
}

pub struct Site {
    directory: tempfile::TempDir,
    buildhpc: PathBuf,
}

impl Site {
    pub fn new(buildhpc: &Path) -> Result<Self> {
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let site = Self { directory, buildhpc: fs_err::canonicalize(buildhpc)? };
        site.configure("")?;
        Ok(site)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.path(name);
        fs_err::create_dir_all(path.parent().ok_or("a file needs a directory")?)?;
        Ok(fs_err::write(path, text)?)
    }

    /// Writes `buildhpc.toml`.
    pub fn configure(&self, settings: &str) -> Result<()> {
        self.write("buildhpc.toml", &format!("cuda = 'none'\noffline = true\n{settings}"))
    }

    /// Packs `source/`, and returns the part of a recipe that builds it.
    /// `script` installs into `$STAGE`, for `$PREFIX`.
    pub fn release(&self, script: &str) -> Result<String> {
        let makefile = "all:\ninstall:\n\tSTAGE=$(DESTDIR)$(PREFIX) PREFIX=$(PREFIX) sh -e put\n";
        self.write("source/Makefile", makefile)?;
        let put = format!("mkdir -p $STAGE; echo $PREFIX > $STAGE/where\n{script}\n");
        self.write("source/put", &put)?;
        let archive = self.path("source.tar");
        cmd!("tar", "-cf", &archive, "source").dir(self.directory.path()).run()?;
        let sha256 = hex::encode(Sha256::digest(fs_err::read(&archive)?));
        Ok(format!(
            "[[release]]\nversion = '1'\nsource = [{{ url = 'file://{}', sha256 = '{sha256}' }}]\n[build]\nsystem = 'make'\n",
            archive.display()
        ))
    }

    pub fn recipe(&self, name: &str, body: &str) -> Result<()> {
        let text = format!("name = '{name}'\nsummary = 'Tiny'\n{body}");
        self.write(&format!("recipes/{name}.toml"), &text)
    }

    /// Runs buildhpc, which must succeed, and returns its standard output.
    pub fn run(&self, arguments: &str) -> Result<String> {
        self.finish(cmd(&self.buildhpc, arguments.split(' ')), arguments, 0)?;
        Ok(fs_err::read_to_string(self.path("stdout"))?)
    }

    /// Runs buildhpc a few times, each after `prepare`. It must exit with `code`.
    pub fn measure(
        &self,
        arguments: &str,
        code: i32,
        mut prepare: impl FnMut() -> Result<()>,
    ) -> Result<Cost> {
        let mut cost = Cost { seconds: f64::INFINITY, megabytes: 0.0, remark: String::new() };
        let mut words = vec!["-q", "-f", "%M", "-o", "peak"];
        words.extend(["timeout", "--foreground", TIME_LIMIT_SECONDS]);
        words.push(self.buildhpc.to_str().ok_or("the binary's path is not UTF-8")?);
        words.extend(arguments.split(' '));
        let first_start = Instant::now();
        for _ in 0..MOST_RUNS {
            prepare()?;
            let start = Instant::now();
            self.finish(cmd("time", &words), arguments, code)?;
            cost.seconds = cost.seconds.min(start.elapsed().as_secs_f64());
            let kibibytes: f64 = fs_err::read_to_string(self.path("peak"))?.trim().parse()?;
            cost.megabytes = cost.megabytes.max(kibibytes * 1024.0 / 1e6);
            if first_start.elapsed().as_secs_f64() > ENOUGH_SECONDS {
                break;
            }
        }
        Ok(cost)
    }

    fn finish(&self, command: Expression, arguments: &str, code: i32) -> Result<()> {
        let environment = [
            ("PATH", std::env::var_os("PATH").unwrap_or_default().into()),
            ("HOME", self.path("home")),
            ("BUILDHPC_STORE", self.path("store")),
            ("BUILDHPC_RECIPES", self.path("recipes")),
            ("BUILDHPC_ORIGIN", "upstream".into()),
        ];
        let command = command.dir(self.directory.path()).full_env(environment).unchecked();
        let command = command.stdout_path(self.path("stdout")).stderr_path(self.path("stderr"));
        let status =
            command.run().map_err(|error| format!("cannot run a program: {error}"))?.status;
        match status.code() {
            Some(actual) if actual == code => Ok(()),
            Some(TIMED_OUT) => {
                Err(format!("`{arguments}` took over {TIME_LIMIT_SECONDS} s").into())
            }
            _ => {
                let said = fs_err::read_to_string(self.path("stderr"))?;
                Err(format!("`{arguments}` ended with {status}\n{said}").into())
            }
        }
    }
}
