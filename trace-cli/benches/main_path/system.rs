//! What the benchmark asks of the system: files, programs, time and memory.

use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, fs};

pub const MEGABYTES_PER_KIB: f64 = 1.024e-3;

/// The path of a file beside this one.
pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/main_path").join(name)
}

/// The benchmark's own program.
pub fn this_program() -> PathBuf {
    env::current_exe().unwrap()
}

pub fn is_installed(program: &str) -> bool {
    let search_path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&search_path).any(|folder| folder.join(program).exists())
}

/// The seconds that `work` takes, and its result.
pub fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_secs_f64(), result)
}

/// The seconds that `work` takes.
pub fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let (seconds, _) = timed(work);
    seconds
}

/// The number of KiB after `key` in a file of `/proc`.
pub fn proc_kibibytes(file: &str, key: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let (_, after_key) = text.split_once(key)?;
    after_key.split_whitespace().next()?.parse().ok()
}

/// The most memory that this process has had.
pub fn peak_megabytes() -> f64 {
    proc_kibibytes("/proc/self/status", "VmHWM:").unwrap() as f64 * MEGABYTES_PER_KIB
}

/// The size of a file, or of all the files under a folder.
pub fn bytes_under(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| bytes_under(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}
