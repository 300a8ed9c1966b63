//! What the wrappers of files and locks need to know of their process, and where they leave what no trace takes.

use std::fs::File;
use std::io::{self, Write};

use trace_core::files::{FileTotals, journal_name_start};
use trace_core::meta::Definition;
use trace_core::model::launchers::is_launcher;
use trace_core::text::stable_hash;
use trace_core::{Meaning, NameId, Paradigm, Role};

use crate::config::ancestry::{Lineage, Subject};
use crate::config::run_id::{RECORDER_VARIABLE, own_recorder};
use crate::config::{Config, identity, launchers};
use crate::output::names::{NameRequest, NameUse};
use crate::sys::guest::Guest;
use crate::sys::{files, procfs, time};
use crate::thread::naming;
use crate::thread::process::launch;

/// What a process is to its job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// A shell, or a program that starts ranks.
    Launcher,
    /// The program that `rtrace record` has started, or a rank.
    Program,
    /// Any other process, which may turn out to be a helper.
    Descendant,
}

/// What this process is to its job. That takes a look at its ancestors.
pub fn standing(_: &Guest) -> Standing {
    if is_launcher(&identity::command_line()) {
        return Standing::Launcher;
    }
    let is_recorders_child = || Lineage::of(&Subject::Own).generations(&[RECORDER_VARIABLE]) == 0;
    if launchers::task().is_some_and(|task| task.generations == 0) || is_recorders_child() {
        Standing::Program
    } else {
        Standing::Descendant
    }
}

/// The options in the environment as it is now. Unlike [`super::config`], this fixes nothing for the process.
pub fn present_options(_: &Guest) -> Config {
    Config::from_environment().0
}

/// Whether the process is under an `rtrace record` that it can name.
pub fn is_under_recorder(_: &Guest) -> bool {
    own_recorder().is_some()
}

/// Whether the options let the calling thread record.
pub fn admits_thread(guest: &Guest) -> bool {
    launch(guest).admits_thread()
}

/// Whether the ticks of a process with these options are the cycle counter's.
pub fn counts_cycles(config: &Config) -> bool {
    !config.monotonic_clock && time::cycle_counter_is_trusted()
}

/// The name for a text that is no region's, such as a file's path. No filter applies to it.
pub fn posix_text(guest: &Guest, text: &[u8]) -> NameId {
    let meaning = Meaning::new(Paradigm::Posix, Role::Function);
    naming::define(guest, &NameRequest { name: text, file: b"", line: 0, meaning }, NameUse::AdmittedRegion)
}

/// Appends totals to this host's journal, from which `rtrace record` moves them into the run. Their rank is set here.
pub fn append_to_journal(guest: &Guest, totals: impl Iterator<Item = FileTotals>) -> io::Result<()> {
    let launch = launch(guest);
    let Some(recorder) = &launch.recorder else { return Ok(()) };
    let rank = launchers::launcher_rank().unwrap_or(0);
    let mut frames = Vec::new();
    for totals in totals {
        FileTotals { rank, ..totals }.append(&mut frames, 0);
    }
    // Appending is atomic only among the processes of one host.
    let host = stable_hash(procfs::read_text("/proc/sys/kernel/hostname").unwrap_or_default().as_bytes());
    let path = launch.directory.join(format!("{}{host:x}", journal_name_start(recorder)));
    let mut journal = File::options().append(true).create(true).open(path)?;
    files::check_size_limit(journal.metadata()?.len() + frames.len() as u64)?;
    journal.write_all(&frames)
}
