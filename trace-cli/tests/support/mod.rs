//! Compiles programs, runs them and `rtrace` in a scratch folder, and reads what they leave.

pub mod devices;
#[cfg(feature = "viewer")]
pub mod headless;
pub mod mpi;
#[cfg(feature = "viewer")]
pub mod screen;
pub mod script;
pub mod sqlite;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use serde_json::Value;
use tempfile::TempDir;
use trace_core::read::{Options, Run};

/// Cargo's folder for the files of tests and benchmarks.
pub const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
/// A process that runs for longer than this counts as hung.
const PATIENCE: Duration = Duration::from_secs(180);

/// Finished calls, by region.
pub type Calls = BTreeMap<String, u64>;

pub fn calls<const N: usize>(counts: [(&str, u64); N]) -> Calls {
    counts.into_iter().map(|(name, count)| (name.into(), count)).collect()
}

/// A file in `tests/programs`.
pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(name)
}

/// Sends a signal to a process, or to a group if `pid` is negative.
#[allow(unsafe_code)]
pub fn signal(pid: i32, signal: i32) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(pid, signal) };
}

/// What a process did.
#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Waits for a child of [`Execute::start`]. If it hangs, kills its group and panics.
    pub fn of(mut child: Child) -> Self {
        fn text(mut pipe: impl Read) -> String {
            let mut bytes = Vec::new();
            pipe.read_to_end(&mut bytes).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        }
        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let group = -(child.id() as i32);
        let (sender, receiver) = mpsc::channel();
        let stderr = thread::spawn(|| text(stderr));
        thread::spawn(move || {
            let (stdout, stderr) = (text(stdout), stderr.join().unwrap());
            let _ = sender.send(Self { status: child.wait().unwrap(), stdout, stderr });
        });
        receiver.recv_timeout(PATIENCE).unwrap_or_else(|_| {
            signal(group, libc::SIGKILL);
            panic!("the process hung: {:?}", receiver.recv_timeout(PATIENCE))
        })
    }

    /// The numbers that it printed.
    pub fn numbers<T: std::str::FromStr>(&self) -> Vec<T> {
        self.stdout.split_whitespace().filter_map(|word| word.parse().ok()).collect()
    }
}

/// Ways to run a command.
pub trait Execute {
    /// Starts it in a process group of its own, with its output captured.
    fn start(&mut self) -> Child;

    /// Runs it, whatever its status.
    fn outcome(&mut self) -> Outcome {
        Outcome::of(self.start())
    }

    /// Runs it, and panics unless it succeeds.
    #[track_caller]
    fn succeeds(&mut self) -> Outcome {
        let outcome = self.outcome();
        assert!(outcome.status.success(), "{}\n{}{}", outcome.status, outcome.stdout, outcome.stderr);
        outcome
    }

    /// Runs it, and returns its message. Panics unless it fails without crashing.
    #[track_caller]
    fn fails(&mut self) -> String {
        let Outcome { status, stdout, stderr } = self.outcome();
        assert!(status.code().is_some_and(|code| code != 0), "{status}\n{stdout}{stderr}");
        assert!(stdout.is_empty() && !stderr.contains("panicked"), "{stdout}{stderr}");
        stderr
    }
}

impl Execute for Command {
    fn start(&mut self) -> Child {
        self.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        self.spawn().unwrap_or_else(|cause| panic!("cannot run {}: {cause}", self.get_program().display()))
    }
}

/// A scratch folder, with a subfolder in which commands run and leave their traces.
pub struct Sandbox {
    root: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        fs::create_dir_all(SCRATCH).unwrap();
        let sandbox = Self { root: tempfile::Builder::new().prefix("sandbox-").tempdir_in(SCRATCH).unwrap() };
        sandbox.clear();
        sandbox
    }

    /// A path outside the working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// The working directory of every command.
    pub fn cwd(&self) -> PathBuf {
        self.path("cwd")
    }

    /// Empties the working directory.
    pub fn clear(&self) {
        let _ = fs::remove_dir_all(self.cwd());
        fs::create_dir(self.cwd()).unwrap();
    }

    /// The files in the working directory that have this extension.
    pub fn files(&self, extension: &str) -> Vec<PathBuf> {
        files_in(&self.cwd(), extension)
    }

    /// A command that inherits no display, rank or rtrace option.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.cwd()).env_clear().env("XDG_CACHE_HOME", Path::new(SCRATCH).join("cache"));
        command.env("XDG_STATE_HOME", self.path("state"));
        command.envs(std::env::vars_os().filter(|(key, _)| key == "PATH" || key == "LD_LIBRARY_PATH"));
        command
    }

    pub fn rtrace(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_rtrace"));
        command.args(arguments);
        command
    }

    /// `rtrace record -- PROGRAM`.
    pub fn record(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.rtrace(&["record", "--"]);
        command.arg(program);
        command
    }

    /// The command that compiles `source` into [`Sandbox::path`]`(output)`.
    pub fn compiler(&self, source: &Path, output: &str) -> Command {
        let cpp = source.extension().is_some_and(|extension| extension == "cpp");
        let mut command = Command::new(if cpp { "c++" } else { "cc" });
        command.args(["-Wall", "-Wextra", "-Werror", "-pthread", "-o"]).arg(self.path(output)).arg(source);
        command
    }

    /// Compiles a file in `tests/programs`.
    pub fn compile(&self, name: &str, flags: &[&str]) -> PathBuf {
        let output = name.split(['/', '.']).nth_back(1).unwrap();
        self.compiler(&source(name), output).args(flags).succeeds();
        self.path(output)
    }

    /// What `rtrace flags` prints, split as a shell would.
    pub fn flags(&self) -> Vec<String> {
        self.flags_with(&[], "")
    }

    /// What `rtrace flags` prints given these arguments, and then the words of `more`.
    pub fn flags_with(&self, arguments: &[&str], more: &str) -> Vec<String> {
        let printed = self.rtrace(&["flags"]).args(arguments).succeeds().stdout;
        printed.split_whitespace().chain(more.split_whitespace()).map(String::from).collect()
    }

    /// Compiles a program that uses the C interface.
    pub fn link(&self, name: &str) -> PathBuf {
        let flags = self.flags();
        self.compile(name, &flags.iter().map(String::as_str).chain(["-O1"]).collect::<Vec<_>>())
    }

    /// The output of an `rtrace` command that is given `--json`.
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.rtrace(arguments).arg("--json").succeeds().stdout).unwrap()
    }

    /// `rtrace info` on the working directory.
    pub fn info(&self) -> Value {
        self.json(&["info", "."])
    }

    /// The regions of `rtrace profile` on the working directory.
    pub fn regions(&self) -> Vec<Value> {
        self.json(&["profile", "."])["regions"].as_array().unwrap().clone()
    }

    /// The finished calls of each of the program's own regions.
    pub fn calls(&self) -> Calls {
        let mut calls = Calls::new();
        for region in self.regions().iter().filter(|region| region["category"] != "tracer") {
            *calls.entry(region["name"].as_str().unwrap().into()).or_default() += count(region, "calls");
        }
        calls
    }

    /// The lines of `rtrace dump` on the working directory.
    pub fn dump(&self) -> Vec<Value> {
        let lines = self.rtrace(&["dump", "."]).succeeds().stdout;
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// How often each call path, such as `main/solve`, was left. The tracer's own spans are no part of any.
    pub fn paths(&self) -> Calls {
        let (mut paths, mut stacks) = (Calls::new(), BTreeMap::<_, Vec<String>>::new());
        for line in self.dump() {
            let stack = stacks.entry((count(&line, "pid"), count(&line, "track"))).or_default();
            match (line["event"].as_str().unwrap(), line["name"].as_str().unwrap_or_default()) {
                (_, name) if name.starts_with("rtrace: ") => {}
                ("enter", name) => stack.push(name.into()),
                ("leave", _) => {
                    *paths.entry(stack.join("/")).or_default() += 1;
                    stack.pop();
                }
                _ => {}
            }
        }
        paths
    }

    /// The events of one kind, each as its name or key and any value, such as `residual=0.5`.
    pub fn details(&self, kind: &str) -> Vec<String> {
        let shown = |line: &Value| {
            let name = line["name"].as_str().or(line["key"].as_str()).unwrap();
            line.get("value").map_or(name.into(), |value| format!("{name}={value}"))
        };
        self.dump().iter().filter(|line| line["event"] == kind).map(shown).collect()
    }

    /// Compiles `source` with this compiler and these flags, and runs what it made.
    #[track_caller]
    pub fn build_and_run(&self, compiler: &str, source: &Path, flags: &[impl AsRef<OsStr>]) -> Outcome {
        self.clear();
        let mut command = self.command(compiler);
        command
            .args(["-Wall", "-Wextra", "-Werror", "-pthread", "-o"])
            .arg(self.path("built"))
            .arg(source)
            .args(flags)
            .succeeds();
        self.command(self.path("built")).succeeds()
    }

    /// The run in the working directory.
    pub fn open(&self) -> Run {
        Run::open(&[self.cwd()], &Options::default()).unwrap()
    }

    /// Panics unless the run is whole, has no warning, and left no ring file.
    #[track_caller]
    pub fn assert_clean(&self) {
        let info = self.info();
        assert!(info["complete"] == true && warnings(&info).is_empty(), "{info}");
        assert_eq!((count(&info, "unfinished"), count(&info, "dropped")), (0, 0), "{info}");
        assert_eq!(self.files("rings"), [] as [PathBuf; 0]);
    }
}

/// The files in `dir` that have this extension, sorted.
pub fn files_in(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths
}

/// An integer in a JSON object.
#[track_caller]
pub fn count(object: &Value, key: &str) -> u64 {
    object[key].as_u64().unwrap_or_else(|| panic!("no count called {key} in {object}"))
}

/// The warnings of `rtrace info`, one to a line.
pub fn warnings(info: &Value) -> String {
    let each = info["warnings"].as_array().unwrap().iter().map(|text| text.as_str().unwrap());
    each.collect::<Vec<_>>().join("\n")
}

/// Panics unless `text` holds every one of `parts`.
#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
