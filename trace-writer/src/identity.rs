//! Who is being recorded: the run, the rank, the process and the thread.

use std::hash::{BuildHasher, RandomState};

use trace_core::meta;
use trace_core::text::{HOST_PART_RUN, name_from_bytes, stable_hash};

use crate::sys::files::FIRST_DESCRIPTOR;
use crate::sys::guest::variable;
use crate::sys::{self, time};

/// Names the run that a process belongs to.
pub const RUN_VARIABLE: &str = "RTRACE_RUN";
/// Names the directory for traces.
pub const OUTPUT_VARIABLE: &str = "RTRACE_OUTPUT";
/// Keeps a process from saying where its trace is.
pub const QUIET_VARIABLE: &str = "RTRACE_QUIET";

pub fn text_variable(name: &str) -> Option<String> {
    variable(name).map(|value| name_from_bytes(&value))
}

fn first_number(names: &[&str]) -> Option<u32> {
    names.iter().find_map(|name| text_variable(name)?.parse().ok())
}

/// The rank that a launcher gave this process, if one did.
pub fn launcher_rank() -> Option<u32> {
    // Slurm's comes last: the children of an `mpirun` inside a Slurm job inherit it.
    first_number(&["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"])
}

/// How many ranks the launcher started, if it says.
pub fn launcher_size() -> Option<u32> {
    first_number(&["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"])
}

/// An id that the processes of this launch share, and no other.
pub fn run_id() -> String {
    let pmix = || {
        // Open MPI 4 has only 16 bits for a job, and a random key beside them.
        let key = variable("OMPI_MCA_orte_precondition_transports").map(|key| stable_hash(&key) >> 32);
        Some(text_variable("PMIX_NAMESPACE")? + &key.map(|key| format!("-{key:08x}")).unwrap_or_default())
    };
    let hydra = || {
        variable("PMI_RANK")?;
        // Each host has a proxy, and all of a job's talk to one port.
        let is_proxy = |words: &[String]| words.first().is_some_and(|program| program.contains("pmi_proxy"));
        let found = ancestors().map(|pid| (pid, words_of(pid))).find(|(_, words)| is_proxy(words));
        let parent =
            || variable("HYDI_CONTROL_FD").map(|_| (std::os::unix::process::parent_id(), Vec::new()));
        let (proxy, words) = found.or_else(parent)?;
        let port = words.into_iter().skip_while(|word| word != "--control-port").nth(1).unwrap_or_default();
        Some(format!("{HOST_PART_RUN}{port}/{proxy}-{}", start_time(proxy)?))
    };
    let slurm = || {
        // An interactive shell has a step too, in which each run is a run of its own.
        first_number(&["SLURM_STEP_NUM_TASKS"]).filter(|&tasks| tasks > 1)?;
        Some(format!("slurm-{}.{}", text_variable("SLURM_JOB_ID")?, text_variable("SLURM_STEP_ID")?))
    };
    // Children join the run, and so do copies of the writer that cannot see each other.
    let own = || {
        let boot = read_text("/proc/sys/kernel/random/boot_id")?;
        let pid = ancestors().filter(|&pid| is_recording(pid)).last().unwrap_or(std::process::id());
        let namespace = std::fs::read_link("/proc/self/ns/pid").ok()?;
        Some(format!("{boot}-{}-{pid}-{}", namespace.display(), start_time(pid)?))
    };
    text_variable(RUN_VARIABLE)
        .or_else(pmix)
        .or_else(hydra)
        .or_else(slurm)
        .or_else(own)
        .unwrap_or_else(|| format!("{:016x}", unique_number()))
}

/// A field of a process's `stat` file, counted from the one after its name.
fn stat_field(pid: u32, index: usize) -> Option<String> {
    let stat = read_text(&format!("/proc/{pid}/stat"))?;
    Some(stat.rsplit(')').next()?.split_whitespace().nth(index)?.to_owned())
}

/// When a process started, in the kernel's ticks since boot.
fn start_time(pid: u32) -> Option<String> {
    stat_field(pid, 19)
}

/// This process's parent, its parent, and so on.
fn ancestors() -> impl Iterator<Item = u32> {
    let parent = |&pid: &u32| stat_field(pid, 1)?.parse().ok();
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent)
        .take_while(|&pid| pid > 0)
        .take(64)
}

/// Whether a process has a trace open. Listing a folder would call the program's `malloc`.
fn is_recording(pid: u32) -> bool {
    let open_as = |number| std::fs::read_link(format!("/proc/{pid}/fd/{number}")).ok();
    let mut files = (FIRST_DESCRIPTOR..FIRST_DESCRIPTOR + 4).filter_map(open_as);
    files.any(|path| path.extension().is_some_and(|extension| extension == "rtrace"))
}

/// How many threads this process has.
pub fn thread_count() -> usize {
    stat_field(std::process::id(), 17).and_then(|count| count.parse().ok()).unwrap_or(0)
}

/// A number that no other process draws, forked ones included.
pub fn unique_number() -> u64 {
    RandomState::new().hash_one((std::process::id(), time::monotonic_ns()))
}

fn read_text(path: &str) -> Option<String> {
    Some(name_from_bytes(std::fs::read(path).ok()?.trim_ascii_end()))
}

pub fn command_line() -> Vec<String> {
    words_of("self")
}

fn words_of(process: impl std::fmt::Display) -> Vec<String> {
    let mut command = std::fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    command.truncate(1 << 20);
    command.strip_suffix(&[0]).unwrap_or(&command).split(|&byte| byte == 0).map(name_from_bytes).collect()
}

pub fn describe_process(run: &str) -> meta::Process {
    let now = time::sync_with_real_time();
    let namespace = std::fs::read_link("/proc/self/ns/time").unwrap_or_default();
    let boot = read_text("/proc/sys/kernel/random/boot_id");
    meta::Process {
        rank: launcher_rank().unwrap_or(0),
        world_size: launcher_size().unwrap_or(0),
        pid: std::process::id(),
        parent_pid: std::os::unix::process::parent_id(),
        started: now.local,
        started_unix_ns: now.reference,
        run: run.into(),
        host: read_text("/proc/sys/kernel/hostname").unwrap_or_default(),
        clock: boot.map(|boot| format!("{boot}/{}", namespace.display())).unwrap_or_default(),
        command: command_line(),
    }
}

/// The calling thread's id and name.
pub fn describe_thread() -> (u64, String) {
    let id = sys::thread_id();
    let fallback =
        || if id == u64::from(std::process::id()) { "main".into() } else { format!("thread {id}") };
    (id, system_thread_name(id).unwrap_or_else(fallback))
}

/// The name that the system has for a thread, unless it is merely the program's.
pub fn system_thread_name(id: u64) -> Option<String> {
    let name = read_text(&format!("/proc/self/task/{id}/comm"))?;
    (Some(&name) != read_text("/proc/self/comm").as_ref()).then_some(name)
}
