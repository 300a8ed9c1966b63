//! Building the C and C++ programs in `tests/programs`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::process::{Execute, Outcome};
use super::sandbox::Sandbox;

/// The flags that every C and C++ program gets. A warning from rtrace's headers fails the test.
pub const STRICT_FLAGS: [&str; 4] = ["-Wall", "-Wextra", "-Werror", "-pthread"];

/// The path of a file in `tests/programs`.
pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(name)
}

impl Sandbox {
    /// The command that compiles `source` into [`Sandbox::path`]`(output)`. Add any flags, and run it.
    pub fn compiler(&self, source: &Path, output: &str) -> Command {
        let is_cpp = source.extension().is_some_and(|extension| extension == "cpp");
        let mut command = Command::new(if is_cpp { "c++" } else { "cc" });
        command.args(STRICT_FLAGS).arg("-o").arg(self.path(output)).arg(source);
        command
    }

    /// Compiles a file in `tests/programs` with these flags, and returns the program's path.
    pub fn compile(&self, name: &str, flags: &[&str]) -> PathBuf {
        let output = Path::new(name).file_stem().unwrap().to_str().unwrap();
        self.compiler(&source(name), output).args(flags).succeeds();
        self.path(output)
    }

    /// Compiles a file in `tests/programs` that includes `rtrace.h`, and links it with `librtrace`.
    pub fn link(&self, name: &str) -> PathBuf {
        let flags = self.flags_with(&[], "-O1");
        let flags: Vec<&str> = flags.iter().map(String::as_str).collect();
        self.compile(name, &flags)
    }

    /// What `rtrace flags` prints, split as a shell would.
    pub fn flags(&self) -> Vec<String> {
        self.flags_with(&[], "")
    }

    /// What `rtrace flags ARGUMENTS` prints, and then the words of `more`.
    pub fn flags_with(&self, arguments: &[&str], more: &str) -> Vec<String> {
        let printed = self.rtrace(&["flags"]).args(arguments).succeeds().stdout;
        printed.split_whitespace().chain(more.split_whitespace()).map(String::from).collect()
    }

    /// Empties the working directory, compiles `source` into [`Sandbox::path`]`("built")`, and runs that.
    #[track_caller]
    pub fn build_and_run(&self, compiler: &str, source: &Path, flags: &[impl AsRef<OsStr>]) -> Outcome {
        self.clear();
        let program = self.path("built");
        self.command(compiler).args(STRICT_FLAGS).arg("-o").arg(&program).arg(source).args(flags).succeeds();
        self.command(program).succeeds()
    }
}
