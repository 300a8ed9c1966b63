//! What is read from the environment once, on first use, and holds for forked children too.

use std::ffi::CString;
use std::path::PathBuf;

use trace_core::meta;
use trace_core::text::run_tag;

use super::options::{Config, Mode};
use super::{identity, launchers, run_id};
use crate::sys::environment::{path_variable, variable};
use crate::sys::stderr::say;
use crate::sys::threads;

/// Names the directory for traces.
pub const OUTPUT_VARIABLE: &str = "RTRACE_OUTPUT";
/// Keeps a process from saying where its trace is.
pub const QUIET_VARIABLE: &str = "RTRACE_QUIET";

/// A file's name takes no more characters of the program's.
const MAX_PROGRAM_NAME: usize = 64;

/// How a process was launched: its options, its run, and where its files go.
pub struct Launch {
    pub config: Config,
    /// The absolute path of the folder for the process's files.
    pub directory: PathBuf,
    /// The `prefix` option, or else the program's name.
    pub prefix: CString,
    /// The id of the run.
    pub run: String,
    /// The mark of the `rtrace record` that the process is under.
    pub recorder: Option<String>,
    /// Which `rtrace record` is to index the files, if their tag and rank do not say.
    recorder_mark: Option<String>,
    /// The process that read the environment. A forked child has another id.
    pid: u32,
    /// A sentence about each option that is ignored.
    complaints: Vec<String>,
}

impl Launch {
    pub fn read() -> Self {
        let (config, complaints) = Config::from_environment();
        let prefix = if config.prefix().is_empty() {
            program_name(&identity::command_line())
        } else {
            config.prefix().into()
        };
        Self {
            directory: output_directory(&config),
            prefix: CString::new(prefix).unwrap_or_default(),
            config,
            run: run_id::run_id(),
            recorder: run_id::own_recorder(),
            recorder_mark: run_id::recorder_mark(),
            pid: std::process::id(),
            complaints,
        }
    }

    /// Tells the user of the options that are ignored. Only a job's first rank does.
    pub fn say_complaints(&self) {
        if launchers::launcher_rank().unwrap_or(0) != 0 {
            return;
        }
        for complaint in &self.complaints {
            say(complaint);
        }
    }

    /// Whether the options let the calling thread record.
    pub fn admits_thread(&self) -> bool {
        self.config.mode() != Mode::Off && (!self.config.main_thread_only || threads::is_main_thread())
    }

    /// Whether this process is the one of its job that says where the trace is.
    pub fn announces(&self, process: &meta::Process) -> bool {
        process.rank == 0 && process.pid == self.pid && variable(QUIET_VARIABLE).is_none()
    }

    /// The name of the process's files, without their extensions.
    pub fn file_stem(&self, process: &meta::Process) -> String {
        let stem = file_stem(&self.config, process, "");
        match &self.recorder_mark {
            Some(mark) => format!("{stem}+{mark}"),
            None => stem,
        }
    }
}

/// `prefix.tag.rank.pid`: a run's files sort together, and a glob picks them out. `prefix_end` is added to the prefix.
pub fn file_stem(config: &Config, process: &meta::Process, prefix_end: &str) -> String {
    let (_, given_name) = config.split_prefix();
    let name = if given_name.is_empty() { program_name(&process.command) } else { given_name.to_owned() };
    format!("{name}{prefix_end}.{}.r{}.{}", run_tag(&process.run), process.rank, process.pid)
}

/// The folder for the process's files. It is absolute, since the program may change directory.
fn output_directory(config: &Config) -> PathBuf {
    let output = path_variable(OUTPUT_VARIABLE).unwrap_or_else(|| ".".into());
    let (prefix_folder, _) = config.split_prefix();
    let directory: PathBuf = output.join(prefix_folder).components().collect();
    std::path::absolute(&directory).unwrap_or(directory)
}

/// The program's name, as far as it is safe in a file's.
fn program_name(command: &[String]) -> String {
    let process = meta::Process { command: command.into(), ..Default::default() };
    // A login shell's name starts with a dash.
    let characters = process.program().trim_start_matches('-').chars().take(MAX_PROGRAM_NAME);
    let made_safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = characters.map(made_safe).collect();
    if name.is_empty() { "program".into() } else { name }
}
