//! A process's environment, the processes that it descends from, and what `/proc` says of each.

use std::fmt::Display;

use trace_core::text::name_from_bytes;

use crate::sys::environment::variable;
use crate::sys::procfs;

/// Ancestors beyond this many are not looked at.
const MAX_ANCESTORS: usize = 64;
/// A command line is cut after this many bytes.
const MAX_COMMAND_LINE: usize = 1 << 20;
const SHELLS: [&str; 10] = ["sh", "ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "tcsh", "zsh"];

/// The process whose launch is being worked out.
pub enum Subject {
    /// This process.
    Own,
    /// A process that the sampler watches, with the text of its `environ` file.
    Other { pid: u32, environment: Vec<u8> },
}

impl Subject {
    pub fn other(pid: u32) -> Self {
        Self::Other { pid, environment: environment_of(pid) }
    }

    /// The value of a variable that is set and not empty.
    pub fn variable(&self, name: &str) -> Option<Vec<u8>> {
        match self {
            Self::Own => variable(name),
            Self::Other { environment, .. } => value_in(environment, name).map(Vec::from),
        }
    }

    /// The value of a variable that is set and not empty, as text.
    pub fn text_variable(&self, name: &str) -> Option<String> {
        self.variable(name).map(|value| name_from_bytes(&value))
    }

    /// The process's parent, its parent, and so on.
    pub fn ancestors(&self) -> impl Iterator<Item = u32> + use<> {
        let parent = match *self {
            Self::Own => Some(std::os::unix::process::parent_id()),
            Self::Other { pid, .. } => procfs::parent_of(pid),
        };
        let chain = std::iter::successors(parent, |&pid| procfs::parent_of(pid));
        chain.take_while(|&pid| pid > 0).take(MAX_ANCESTORS)
    }
}

/// The text of a process's `environ` file. It is empty where it cannot be read, as that of another user's daemon cannot.
fn environment_of(pid: u32) -> Vec<u8> {
    std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()
}

/// The command line of a process, given its id or `self`. Secrets in it are not masked.
pub fn arguments(process: impl Display) -> Vec<String> {
    let mut command = std::fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    command.truncate(MAX_COMMAND_LINE);
    let command = command.strip_suffix(&[0]).unwrap_or(&command);
    command.split(|&byte| byte == 0).map(name_from_bytes).collect()
}

/// The name that the system has for a process: that of its program, cut to 15 bytes.
pub fn name(pid: u32) -> String {
    procfs::read_text(&format!("/proc/{pid}/comm")).unwrap_or_default()
}

/// Whether a process is a shell that takes its commands from a terminal.
pub fn is_interactive_shell(pid: u32) -> bool {
    if !SHELLS.contains(&name(pid).as_str()) || !procfs::has_terminal(pid) {
        return false;
    }
    // Any other argument is a script, or the command after `-c`.
    let is_option = |pair: &[String]| match pair {
        [before, word] => word.starts_with('-') || before == "--rcfile" || before == "--init-file",
        _ => false,
    };
    arguments(pid).windows(2).all(is_option)
}

/// The Python script that a process works for, or else that process itself.
pub fn python_script_of(mut pid: u32) -> u32 {
    for _ in 0..MAX_ANCESTORS {
        match procfs::parent_of(pid) {
            Some(parent) if is_python_worker(&arguments(pid), parent) => pid = parent,
            _ => break,
        }
    }
    pid
}

/// Whether this is the command line of a Python that `parent` has forked, or has started through `multiprocessing`.
fn is_python_worker(command: &[String], parent: u32) -> bool {
    let program = command.first().and_then(|path| path.rsplit('/').next());
    if !program.is_some_and(|name| name.starts_with("python")) {
        return false;
    }
    let starts_worker =
        |word: &String| word.contains("from multiprocessing.") || word.contains(".popen_loky_posix");
    command.iter().any(starts_worker) || command == arguments(parent)
}

/// Whether a process is writing a trace, which it does through shared, writable mappings.
pub fn is_recording(pid: u32) -> bool {
    let maps = std::fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    maps.split(|&byte| byte == b'\n').any(is_mapping_of_trace)
}

/// Whether a line of a `maps` file is a shared, writable mapping of a trace or of its rings.
fn is_mapping_of_trace(line: &[u8]) -> bool {
    let permissions = line.split(|&byte| byte == b' ').nth(1);
    let line = line.strip_suffix(b" (deleted)").unwrap_or(line);
    permissions == Some(b"rw-s") && (line.ends_with(b".rtrace") || line.ends_with(b".rings"))
}

/// A process's ancestors, the nearest first, and the environment with which each started.
pub struct Lineage<'a> {
    pub subject: &'a Subject,
    pub pids: Vec<u32>,
    environments: Vec<Vec<u8>>,
}

impl<'a> Lineage<'a> {
    pub fn of(subject: &'a Subject) -> Self {
        let pids: Vec<u32> = subject.ancestors().collect();
        let environments = pids.iter().copied().map(environment_of).collect();
        Self { subject, pids, environments }
    }

    /// Through how many ancestors the process has inherited its values of these variables. The ancestor with that
    /// index is the one that set them.
    ///
    /// The farthest ancestor that has them counts, since `setproctitle` overwrites the environment of nearer ones.
    pub fn generations(&self, names: &[&str]) -> usize {
        let values: Vec<Option<Vec<u8>>> = names.iter().map(|name| self.subject.variable(name)).collect();
        let has_them = |environment: &Vec<u8>| {
            names.iter().zip(&values).all(|(name, value)| value_in(environment, name) == value.as_deref())
        };
        let farthest = self.environments.iter().rposition(has_them);
        farthest.map_or(0, |index| index + 1)
    }
}

/// A variable's value in the text of an `environ` file, if it is set and not empty.
fn value_in<'a>(environment: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut entries = environment.split(|&byte| byte == 0);
    let value = entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    value.filter(|value| !value.is_empty())
}
