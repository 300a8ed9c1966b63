//! Masks passwords, tokens and keys in a command line, since traces get mailed.
//!
//! A secret is known by the name that it is given (`names.rs`), by its own shape (`shapes.rs`), or by its place in a
//! URL. `scan.rs` finds all three inside one argument. The time taken is linear in the length of the command line.

mod names;
mod scan;
mod shapes;
#[cfg(test)]
mod tests;

use names::Secrecy;
use scan::MASK;

/// The command line with each secret replaced by `***`.
pub fn masked(words: &[String]) -> Vec<String> {
    let mut previous = "";
    let mut shown = Vec::new();
    for word in words {
        if is_secret_after(previous, word) {
            shown.push(MASK.into());
            previous = "";
        } else {
            shown.push(scan::masked(word, introduces_script(previous)));
            previous = word;
        }
    }
    shown
}

/// Whether all of `word` is a secret because of the argument before it, as in `--token x`.
fn is_secret_after(previous: &str, word: &str) -> bool {
    if !previous.bytes().all(names::is_name_byte) || names::is_option(word) {
        return false;
    }
    if names::is_login(previous, word) {
        return true;
    }
    let secrecy = Secrecy::of(previous);
    // A word that is no option may be a subcommand or a file: `keygen token out.txt`, `cat password.c main.c`.
    let is_plain_name = secrecy == Secrecy::Certain && !previous.contains('.');
    // MPICH's `-genv HF_TOKEN x`.
    let is_variable =
        previous.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    let is_name = previous.starts_with('-') || is_plain_name || (is_variable && previous.contains('_'));
    is_name && secrecy.covers(word)
}

/// Whether the argument after this one is a shell script: `sh -c`, `bash -lc`, `sbatch --wrap`.
fn introduces_script(word: &str) -> bool {
    let is_short_options = word.starts_with('-') && !word.starts_with("--") && word.len() <= 5;
    (is_short_options && word.ends_with('c')) || word == "--wrap"
}
