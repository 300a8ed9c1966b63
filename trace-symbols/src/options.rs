//! Where to look for debugging information, and how much to spend on it.

use std::path::PathBuf;

/// The environment variable that lists more folders of debug files, with colons between them.
pub const DEBUG_PATH_VARIABLE: &str = "RTRACE_DEBUG_PATH";
/// Where packages put debug files.
pub(crate) const SYSTEM_FOLDER: &str = "/usr/lib/debug";
/// While recording, a binary's compressed debugging information is read if it inflates to no more than this.
const MAX_INFLATED_WHILE_RECORDING: u64 = 32 << 20;

/// Where to look for debugging information, and how much to spend on it.
#[derive(Clone)]
pub struct Options {
    /// The user's folders of debug files, which are searched first.
    pub folders: Vec<PathBuf>,
    /// The folder in which the system's packages put debug files.
    pub system_folder: PathBuf,
    /// The most bytes that one binary's compressed debugging information may inflate to.
    pub max_inflated: u64,
    /// The most bytes that compressed debugging information from the system's folder may inflate to.
    pub max_inflated_from_system: u64,
    /// Says whether about so many more bytes can be allocated. What it refuses is not read.
    pub may_allocate: fn(usize) -> bool,
}

impl Options {
    /// For use in every recorded process. The system's compressed debug files give only their symbols, since
    /// every program would otherwise pay for inflating the C library's.
    pub fn for_recording() -> Self {
        Self { max_inflated: MAX_INFLATED_WHILE_RECORDING, max_inflated_from_system: 0, ..Self::thorough() }
    }

    /// Reads all that can be found, whatever it costs.
    pub fn thorough() -> Self {
        let list = std::env::var_os(DEBUG_PATH_VARIABLE).unwrap_or_default();
        Self {
            folders: std::env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()).collect(),
            system_folder: SYSTEM_FOLDER.into(),
            max_inflated: u64::MAX,
            max_inflated_from_system: u64::MAX,
            may_allocate: |_| true,
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::for_recording()
    }
}
