//! Asking Open MPI's launcher to pass variables on.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::lists::appended;
use super::scripts::word_and_script;
use crate::launch::library;
use crate::output::say;

/// Open MPI's parameter that lists the variables to pass on.
const LIST_PARAMETER: &str = "mca_base_env_list";
/// Open MPI's parameter for the separator in that list.
const SEPARATOR_PARAMETER: &str = "mca_base_env_list_delimiter";
/// The variable that names files of options for Open MPI 4's launcher.
const OPTION_FILES_VARIABLE: &str = "OMPI_MCA_mca_base_envar_file_prefix";
/// The variable with patterns of the variables that Open MPI 5 passes on.
const PATTERNS_VARIABLE: &str = "PMIX_MCA_pmdl_ompi_include_envars";
const DEFAULT_PATTERNS: &str = "OMPI_*,OPAL_*";

/// Adds `names` to the patterns of the variables that Open MPI 5 passes on.
pub fn ask_version_5(command: &mut Command, names: &[String]) {
    let patterns = env::var_os(PATTERNS_VARIABLE).unwrap_or(DEFAULT_PATTERNS.into());
    command.env(PATTERNS_VARIABLE, appended(&patterns, ",", names));
}

/// Has Open MPI 4 pass `names` on. It takes either `-x` options or a list, and refuses to start a job that has both.
/// So a list of the user's is extended where it can be, and only without one are options added.
pub fn ask_version_4(command: &mut Command, words: &mut [OsString], names: &[String]) {
    let files = parameter_files(words);
    let separator = match value_after(words, &[SEPARATOR_PARAMETER]) {
        Some(separator) => separator.clone(),
        None => parameter(SEPARATOR_PARAMETER, &files).unwrap_or(";".into()),
    };
    let separator = separator.to_string_lossy();
    if let Some(list) = value_after(words, &[LIST_PARAMETER]) {
        *list = appended(list, &separator, names);
    } else if let Some(list) = parameter(LIST_PARAMETER, &files) {
        command.env(variable_for(LIST_PARAMETER), appended(&list, &separator, names));
    } else if let Some(word) = words.iter().find(|word| word_and_script(word).contains(LIST_PARAMETER)) {
        let setter = if Path::new(word).is_file() { word.to_string_lossy() } else { "the command".into() };
        say(&format!(
            "{setter} sets {LIST_PARAMETER}, so Open MPI 4 records other hosts only if that lists {}",
            names.join(&separator)
        ));
    } else {
        add_option_file(command, words, names);
    }
}

/// Has the launcher read a file with an `-x` option for each of `names`.
fn add_option_file(command: &mut Command, words: &mut [OsString], names: &[String]) {
    let options: String = names.iter().map(|name| format!("-x {name}\n")).collect();
    // Without a place for the file, the ranks on this host are still recorded.
    let Some(file) = library::cached_file("mpirun.conf", options.as_bytes()) else { return };
    let inherited = env::var_os(OPTION_FILES_VARIABLE).unwrap_or_default();
    command.env(OPTION_FILES_VARIABLE, appended(&inherited, ",", &[&file]));
    // `--tune` replaces that variable. Other programs have an option of this name too.
    if let Some(launcher) = words.iter().position(|word| is_mpirun(word))
        && let Some(tune_files) = value_after(&mut words[launcher..], &["--tune", "-tune"])
        && is_tune_file(tune_files)
    {
        *tune_files = appended(tune_files, ",", &[&file]);
    }
}

fn is_mpirun(word: &OsStr) -> bool {
    let name = Path::new(word).file_stem().and_then(OsStr::to_str);
    matches!(name, Some("mpirun" | "mpiexec" | "orterun"))
}

/// Whether `path` is a file for Open MPI's `--tune`, which holds `-x` and `--mca` options.
fn is_tune_file(path: &OsStr) -> bool {
    let Ok(text) = fs::read_to_string(path) else { return false };
    text.split_whitespace().any(|word| matches!(word, "-x" | "-mca" | "--mca"))
}

/// The word after the first that is one of `names`.
fn value_after<'a>(words: &'a mut [OsString], names: &[&str]) -> Option<&'a mut OsString> {
    let index = words.iter().position(|word| names.iter().any(|name| word == name))?;
    words.get_mut(index + 1)
}

/// The files in which Open MPI looks for parameters, in its order: the user's, and then the installation's.
fn parameter_files(words: &[OsString]) -> Vec<PathBuf> {
    if let Ok(files) = env::var(variable_for("mca_base_param_files")) {
        return files.split([',', ':']).map(PathBuf::from).collect();
    }
    let mut files = Vec::new();
    if let Some(home) = env::home_dir() {
        files.push(home.join(".openmpi/mca-params.conf"));
    }
    match installation_prefix(words) {
        Some(prefix) if prefix == Path::new("/usr") => {
            files.push("/etc/openmpi/openmpi-mca-params.conf".into())
        }
        Some(prefix) => files.push(prefix.join("etc/openmpi-mca-params.conf")),
        None => {}
    }
    files
}

/// The prefix in whose `bin` the command's launcher is. A command that names none gets the search path's `mpirun`.
fn installation_prefix(words: &[OsString]) -> Option<PathBuf> {
    let name = words.iter().find(|word| is_mpirun(word)).map_or(OsStr::new("mpirun"), OsString::as_os_str);
    let search_path = env::var_os("PATH").unwrap_or_default();
    let mut candidates: Vec<PathBuf> =
        env::split_paths(&search_path).map(|folder| folder.join(name)).collect();
    candidates.push(name.into());
    let launcher = candidates.iter().find_map(|path| path.canonicalize().ok())?;
    Some(launcher.parent()?.parent()?.to_owned())
}

/// The environment variable that sets one of Open MPI's parameters.
fn variable_for(parameter: &str) -> String {
    format!("OMPI_MCA_{parameter}")
}

/// One of Open MPI's parameters, from the environment or else from the first of `files` that sets it.
fn parameter(name: &str, files: &[PathBuf]) -> Option<OsString> {
    env::var_os(variable_for(name)).or_else(|| files.iter().find_map(|file| parameter_in_file(name, file)))
}

/// The value in the file's last line of the form `name = value`.
fn parameter_in_file(name: &str, file: &Path) -> Option<OsString> {
    let text = fs::read_to_string(file).ok()?;
    for line in text.lines().rev() {
        if let Some((key, value)) = line.split_once('=')
            && key.trim() == name
        {
            return Some(value.trim().into());
        }
    }
    None
}
