//! Files that stay open for as long as they are read, since their paths may come to name other files.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

/// So many of the process's descriptors are left for other uses.
const SPARE_DESCRIPTORS: u64 = 256;

static HELD_COUNT: AtomicU64 = AtomicU64::new(0);
static MOST_HELD: LazyLock<u64> =
    LazyLock::new(|| raise_descriptor_limit().saturating_sub(SPARE_DESCRIPTORS));

/// An open file that counts against the process's limit on descriptors.
pub struct HeldFile(Arc<File>);

impl HeldFile {
    /// Opens the file, if the process has a descriptor to spare.
    pub fn open(path: &Path) -> Option<Self> {
        let most_held = *MOST_HELD;
        let held = Self(Arc::new(File::open(path).ok()?));
        let earlier_count = HELD_COUNT.fetch_add(1, Ordering::Relaxed);
        (earlier_count < most_held).then_some(held)
    }

    pub fn file(&self) -> Arc<File> {
        self.0.clone()
    }
}

impl Drop for HeldFile {
    fn drop(&mut self) {
        HELD_COUNT.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Raises the soft limit to the hard one, and returns the limit that then holds.
#[cfg(unix)]
fn raise_descriptor_limit() -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let raised = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let current = if raised.is_ok() { limit.maximum } else { limit.current };
    current.unwrap_or(u64::MAX)
}

/// Windows has no such limit.
#[cfg(not(unix))]
fn raise_descriptor_limit() -> u64 {
    u64::MAX
}
