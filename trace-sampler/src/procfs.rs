//! What `/proc` says of the sampled processes. Any of them may be gone by the time that it is asked about.

use std::fs;

/// The ids of a process's threads.
pub fn threads(pid: u32) -> Vec<u32> {
    let Ok(entries) = fs::read_dir(format!("/proc/{pid}/task")) else { return Vec::new() };
    entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// One of the files about a thread, or nothing if the thread is gone.
pub fn thread_file(pid: u32, tid: u32, name: &str) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/task/{tid}/{name}")).unwrap_or_default()
}

/// What a thread's `status` file says.
pub struct Status {
    /// The thread's name.
    pub name: String,
    /// Whether the thread is running or ready to run.
    pub is_runnable: bool,
    /// The id of its process's parent.
    pub parent_pid: u32,
    /// The thread's id as it sees it. That differs from ours in a PID namespace.
    pub own_id: u32,
    /// The processors that the thread may run on.
    pub allowed_cpus: Vec<u32>,
}

/// The status of a thread that is still alive.
pub fn status(pid: u32, tid: u32) -> Option<Status> {
    let bytes = thread_file(pid, tid, "status");
    let text = String::from_utf8_lossy(&bytes);
    let state = field(&text, "State:")?;
    if state.starts_with(['Z', 'X']) {
        return None;
    }
    let own_id = field(&text, "NSpid:").and_then(|ids| ids.split_whitespace().last()?.parse().ok());
    Some(Status {
        name: field(&text, "Name:")?.into(),
        is_runnable: state.starts_with('R'),
        parent_pid: field(&text, "PPid:")?.parse().ok()?,
        own_id: own_id.unwrap_or(tid),
        allowed_cpus: cpu_list(field(&text, "Cpus_allowed_list:").unwrap_or_default()),
    })
}

/// Whether a seccomp filter judges this process's system calls.
pub fn has_seccomp_filter() -> bool {
    let text = fs::read_to_string("/proc/self/status").unwrap_or_default();
    field(&text, "Seccomp:") == Some("2")
}

/// Reads a list such as `0-3,8`.
pub fn cpu_list(text: &str) -> Vec<u32> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
    };
    text.trim().split(',').filter_map(range).flatten().collect()
}

fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim)
}

/// The scheduler's totals for a thread, since it began.
#[derive(Clone, Copy, Debug, Default)]
pub struct SchedulerTotals {
    /// Time on a processor.
    pub running_ns: u64,
    /// Time spent ready to run.
    pub waiting_ns: u64,
    /// How often the thread has been given a processor.
    pub switches: u64,
}

/// The scheduler's totals for a thread, unless the thread is gone or the kernel keeps none.
pub fn scheduler_totals(pid: u32, tid: u32) -> Option<SchedulerTotals> {
    let bytes = thread_file(pid, tid, "schedstat");
    let mut numbers = str::from_utf8(&bytes).ok()?.split_whitespace().map(|word| word.parse().ok());
    Some(SchedulerTotals {
        running_ns: numbers.next()??,
        waiting_ns: numbers.next()??,
        switches: numbers.next()??,
    })
}

/// One of the kernel's numeric settings, such as `perf_event_paranoid`.
pub fn kernel_setting(name: &str) -> Option<i64> {
    fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}

/// How far this process's time namespace sets the monotonic clock ahead. The kernel's records are not set ahead.
pub fn monotonic_offset_ns() -> i64 {
    let text = fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    let words = field(&text, "monotonic").unwrap_or_default().split_whitespace();
    match words.filter_map(|word| word.parse().ok()).collect::<Vec<i64>>()[..] {
        [seconds, nanoseconds] => seconds * 1_000_000_000 + nanoseconds,
        _ => 0,
    }
}
