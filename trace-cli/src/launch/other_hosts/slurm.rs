//! Asking `srun` to pass variables on. It passes everything, unless it is given a list.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use super::lists::appended;

/// The list of variables that `srun` passes on. `sbatch --export` sets it.
const EXPORT_VARIABLE: &str = "SLURM_EXPORT_ENV";
const EXPORT_OPTION: &str = "--export=";

/// Adds `names` to the list in the environment, and to that in `srun`'s options among `words`.
pub fn ask(command: &mut Command, words: &mut [OsString], names: &[String]) {
    if let Ok(list) = env::var(EXPORT_VARIABLE) {
        command.env(EXPORT_VARIABLE, widened(&list, names));
    }
    let Some(srun) = words.iter().position(|word| is_srun(word)) else { return };
    for word in &mut words[srun + 1..] {
        let text = word.to_string_lossy();
        if let Some(list) = text.strip_prefix(EXPORT_OPTION) {
            let mut option = OsString::from(EXPORT_OPTION);
            option.push(widened(list, names));
            *word = option;
        } else if !text.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            // Only the options that come straight after `srun` are known to be its own, and not the program's.
            break;
        }
    }
}

fn is_srun(word: &OsStr) -> bool {
    Path::new(word).file_name().is_some_and(|name| name == "srun")
}

/// A list for `--export` that passes `names` as well as what `list` passes.
fn widened(list: &str, names: &[String]) -> OsString {
    if list.split(',').any(|item| item.eq_ignore_ascii_case("ALL")) {
        return list.into();
    }
    let passes_nothing = list.eq_ignore_ascii_case("NONE") || list.eq_ignore_ascii_case("NIL");
    let kept = if passes_nothing { "" } else { list };
    appended(kept.as_ref(), ",", names)
}
