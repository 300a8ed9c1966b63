//! A test's scratch folder, and the commands that run in it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

/// The `rtrace` command under test.
pub const RTRACE: &str = env!("CARGO_BIN_EXE_rtrace");
/// Cargo's folder for the files of tests and benchmarks.
pub const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// A scratch folder that is removed when this is dropped. Programs are built in it. Commands run in its subfolder
/// [`Sandbox::cwd`], and leave their traces there.
pub struct Sandbox {
    root: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        fs::create_dir_all(SCRATCH).unwrap();
        let root = tempfile::Builder::new().prefix("sandbox-").tempdir_in(SCRATCH).unwrap();
        let sandbox = Self { root };
        sandbox.clear();
        sandbox
    }

    /// A path in the sandbox but outside the working directory, so that [`Sandbox::clear`] leaves it alone.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// The working directory of every command.
    pub fn cwd(&self) -> PathBuf {
        self.path("cwd")
    }

    /// Empties the working directory, for the next run.
    pub fn clear(&self) {
        let _ = fs::remove_dir_all(self.cwd());
        fs::create_dir(self.cwd()).unwrap();
    }

    /// The files in the working directory that have this extension, sorted.
    pub fn files(&self, extension: &str) -> Vec<PathBuf> {
        files_in(&self.cwd(), extension)
    }

    /// A command for `program` in the working directory. It inherits no display, rank or rtrace option.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.cwd()).env_clear();
        // All tests share one cache, so that `librtrace` is unpacked once.
        command.env("XDG_CACHE_HOME", Path::new(SCRATCH).join("cache"));
        command.env("XDG_STATE_HOME", self.path("state"));
        if let Some(path) = env::var_os("PATH") {
            command.env("PATH", path);
        }
        if let Some(path) = users_library_path() {
            command.env("LD_LIBRARY_PATH", path);
        }
        command
    }

    /// The command `rtrace ARGUMENTS`.
    pub fn rtrace(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(RTRACE);
        command.args(arguments);
        command
    }

    /// The command `rtrace record -- PROGRAM`. Further arguments go to the program.
    pub fn record(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.rtrace(&["record", "--"]);
        command.arg(program);
        command
    }
}

/// The files in `dir` that have this extension, sorted.
pub fn files_in(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths
}

/// `LD_LIBRARY_PATH` without the folders that Cargo adds. After a `cargo build --workspace` those hold a `librtrace`
/// that is unoptimised and may be stale, which test programs would load in place of the one under test.
fn users_library_path() -> Option<OsString> {
    let target = Path::new(SCRATCH).parent()?;
    let all = env::var_os("LD_LIBRARY_PATH")?;
    let kept: Vec<PathBuf> = env::split_paths(&all).filter(|folder| !folder.starts_with(target)).collect();
    if kept.is_empty() { None } else { env::join_paths(kept).ok() }
}
