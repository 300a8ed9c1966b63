//! Has a launcher under `rtrace record` pass rtrace's variables to other hosts.
//!
//! Hydra and Flux pass the whole environment unasked. The launcher may be deep in a script, so each of the others is
//! asked through a variable that the rest ignore.

mod lists;
mod open_mpi;
mod scripts;
mod slurm;

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::process::Command;

use trace_writer::adapter::options::OPTION_VARIABLES;

/// The launchers that may reach other hosts.
const LAUNCHERS: [&str; 6] = ["mpirun", "mpiexec", "orterun", "prterun", "srun", "flux"];

/// Whether any word of the command, or of a script in it, is a launcher that may reach other hosts.
pub fn names_launcher(words: &[OsString]) -> bool {
    words.iter().any(|word| scripts::word_and_script(word).split_whitespace().any(is_launcher))
}

/// Whether `word` is a launcher, in any folder and with any suffix, as in `/usr/bin/mpiexec.mpich`.
fn is_launcher(word: &str) -> bool {
    let file_name = word.rsplit_once('/').map_or(word, |(_, name)| name);
    let program = file_name.split_once('.').map_or(file_name, |(stem, _)| stem);
    LAUNCHERS.contains(&program)
}

/// Asks for the variables that are set in `command`, and for inherited options, to be passed on. `words` is the
/// program and its arguments, in which a launcher's own list of variables is extended.
pub fn pass_variables(command: &mut Command, words: &mut [OsString]) {
    let names = variables_to_pass(command);
    open_mpi::ask_version_5(command, &names);
    open_mpi::ask_version_4(command, words, &names);
    slurm::ask(command, words, &names);
}

/// The names of the variables that a rank needs, sorted.
fn variables_to_pass(command: &Command) -> Vec<String> {
    let mut names = BTreeSet::new();
    for (name, _) in command.get_envs() {
        names.insert(name.to_string_lossy().into_owned());
    }
    for name in OPTION_VARIABLES {
        if env::var_os(name).is_some() {
            names.insert(name.to_owned());
        }
    }
    names.into_iter().collect()
}
