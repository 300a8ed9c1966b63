//! Calls on files: how they are counted, and the classes of their sizes.

use super::meaning::Role;

/// The key of the attribute that has a span's file.
pub const FILE_KEY: &str = "file";
/// The key of the attribute that has the offset at which a span's data starts in its file.
pub const OFFSET_KEY: &str = "offset";
/// The key of the attribute that has the size of a span's data.
pub const BYTES_KEY: &str = "bytes";

/// The most bytes in an access of each class of size but the last. These are Darshan's classes.
pub const SIZE_LIMITS: [u64; 9] =
    [100, 1 << 10, 10 << 10, 100 << 10, 1 << 20, 4 << 20, 10 << 20, 100 << 20, 1 << 30];
/// How many classes of size there are.
pub const SIZE_CLASSES: usize = SIZE_LIMITS.len() + 1;

/// The class of an access of so many bytes.
#[inline]
pub fn size_class(bytes: u64) -> usize {
    SIZE_LIMITS.iter().position(|&limit| bytes <= limit).unwrap_or(SIZE_LIMITS.len())
}

/// Where the time of some calls on a file is in their thread's spans.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub enum Placement {
    /// The one call has a span of its own, which encloses the detail.
    OwnSpan = 0,
    /// The calls have no span, and were brief enough to be part of the thread's running.
    Running = 1,
    /// The calls have no span. They were inside a runtime's call, on another thread, or slow.
    Elsewhere = 2,
}

impl Placement {
    /// The placement with this code. A code from a later version claims nothing of the thread's time.
    pub fn from_code(code: u64) -> Self {
        match code {
            0 => Self::OwnSpan,
            1 => Self::Running,
            _ => Self::Elsewhere,
        }
    }
}

/// Calls on one file that have no place in time, since their process had no trace. They are of one role and one class
/// of size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileTotals {
    /// The rank that the process counted under.
    pub rank: u32,
    /// [`Role::Read`], [`Role::Write`] or [`Role::FileMetadata`].
    pub role: Role,
    /// How many calls there were.
    pub calls: u64,
    /// The bytes that they moved.
    pub bytes: u64,
    /// The time within them.
    pub busy_ns: u64,
    /// How many of them started where their descriptor's last access had ended.
    pub sequential: u64,
    /// The file.
    pub path: String,
}

impl FileTotals {
    /// The class of the calls' sizes.
    pub fn size_class(&self) -> usize {
        size_class(self.bytes / self.calls.max(1))
    }

    /// Adds the figures of other calls. Sums saturate.
    pub fn add(&mut self, more: &Self) {
        self.calls = self.calls.saturating_add(more.calls);
        self.bytes = self.bytes.saturating_add(more.bytes);
        self.busy_ns = self.busy_ns.saturating_add(more.busy_ns);
        self.sequential = self.sequential.saturating_add(more.sequential);
    }
}

/// How the names start of the files in which the processes under one `rtrace record` leave their [`FileTotals`].
/// `recorder` is that command's mark.
pub fn journal_name_start(recorder: &str) -> String {
    format!(".rtrace-files-{recorder}.")
}
