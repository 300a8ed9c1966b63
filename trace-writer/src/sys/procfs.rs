//! What `/proc` says of the state of a process.

use std::ffi::c_char;
use std::str::FromStr;

use trace_core::text::name_from_bytes;

use super::errno;

// Fields of a `stat` file, counted from the one after the process's name.
const STATE_FIELD: usize = 0;
const PARENT_FIELD: usize = 1;
const TERMINAL_FIELD: usize = 4;
const THREADS_FIELD: usize = 17;
const START_TIME_FIELD: usize = 19;
const WAIT_STATUS_FIELD: usize = 49;

/// The text of a small file, without its final newline.
pub fn read_text(path: &str) -> Option<String> {
    let bytes = std::fs::read(path).ok()?;
    Some(name_from_bytes(bytes.trim_ascii_end()))
}

fn stat_field<T: FromStr>(pid: u32, index: usize) -> Option<T> {
    let stat = read_text(&format!("/proc/{pid}/stat"))?;
    field_of(&stat, index)
}

fn field_of<T: FromStr>(stat: &str, index: usize) -> Option<T> {
    // The name is in parentheses, and may itself hold spaces and parentheses.
    let after_name = stat.rsplit(')').next()?;
    after_name.split_whitespace().nth(index)?.parse().ok()
}

/// The kernel's letter for what a process is doing: `T` if it is stopped, and `Z` if it has ended.
pub fn process_state(pid: u32) -> Option<char> {
    stat_field(pid, STATE_FIELD)
}

/// What `wait` would say of a process that has ended, until its parent asks.
pub fn wait_status(pid: u32) -> Option<i32> {
    stat_field(pid, WAIT_STATUS_FIELD)
}

/// When a process started, in the kernel's ticks since boot.
pub fn start_time(pid: u32) -> Option<u64> {
    stat_field(pid, START_TIME_FIELD)
}

/// The id of a process's parent, which is 0 for the first process of a namespace.
pub fn parent_of(pid: u32) -> Option<u32> {
    stat_field(pid, PARENT_FIELD)
}

/// Whether a process has a controlling terminal.
pub fn has_terminal(pid: u32) -> bool {
    stat_field::<i64>(pid, TERMINAL_FIELD).is_some_and(|device| device != 0)
}

/// How many threads this process has, or 0 if that cannot be read.
pub fn thread_count() -> usize {
    stat_field(std::process::id(), THREADS_FIELD).unwrap_or(0)
}

/// The main thread's exit status, if that thread has ended and the calling thread is the only one left.
///
/// While any other thread lives this opens no file, which would take a descriptor's number from the program.
pub fn main_status_if_alone() -> Option<i32> {
    /// The kernel counts a main thread that has ended for as long as the process lasts.
    const MAIN_AND_CALLER: u64 = 2;
    /// A folder has these links besides one for each folder in it.
    const OWN_LINKS: u64 = 2;

    if !has_main_thread_ended() {
        return None;
    }
    let tasks = std::fs::metadata("/proc/self/task").ok()?;
    if std::os::unix::fs::MetadataExt::nlink(&tasks) > OWN_LINKS + MAIN_AND_CALLER {
        return None;
    }
    let stat = read_text("/proc/self/stat")?;
    if field_of(&stat, STATE_FIELD) != Some('Z') || field_of(&stat, THREADS_FIELD) != Some(MAIN_AND_CALLER) {
        return None;
    }
    let status = field_of(&stat, WAIT_STATUS_FIELD).unwrap_or(0);
    Some(libc::WEXITSTATUS(status))
}

/// Whether the link to the program is gone, which `/proc` takes from the main thread. Without `/proc` it is too.
fn has_main_thread_ended() -> bool {
    let mut first_byte: c_char = 0;
    // SAFETY: the path is a C string, and the call writes at most one byte, to a local.
    let length = unsafe { libc::readlink(c"/proc/self/exe".as_ptr(), &raw mut first_byte, 1) };
    length < 0 && errno::get() == libc::ENOENT
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_counted_from_the_last_parenthesis() {
        let stat = "42 (a) Z (b c) S 7 42 42 34816";
        assert_eq!(field_of(stat, STATE_FIELD), Some('S'));
        assert_eq!(field_of(stat, PARENT_FIELD), Some(7));
        assert_eq!(field_of(stat, TERMINAL_FIELD), Some(34816));
        assert_eq!(field_of::<u64>(stat, THREADS_FIELD), None);
    }

    #[test]
    fn a_thread_is_not_alone_while_the_main_thread_lives() {
        assert_eq!(main_status_if_alone(), None);
    }
}
