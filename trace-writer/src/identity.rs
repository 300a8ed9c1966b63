//! Who is being recorded: the run, the rank, the process and the thread.

use std::hash::{BuildHasher, RandomState};

use trace_core::meta;
use trace_core::text::name_from_bytes;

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
    let hydra = || {
        variable("HYDI_CONTROL_FD")?;
        let launcher = std::os::unix::process::parent_id();
        let started = start_time(launcher)?;
        Some(format!("hydra-{launcher}-{started}"))
    };
    let slurm = || {
        // An interactive shell has a step too, in which each run is a run of its own.
        first_number(&["SLURM_STEP_NUM_TASKS"]).filter(|&tasks| tasks > 1)?;
        Some(format!("slurm-{}.{}", text_variable("SLURM_JOB_ID")?, text_variable("SLURM_STEP_ID")?))
    };
    // Copies of the writer that cannot see each other still make one run.
    let own = || {
        let (boot, pid) = (read_text("/proc/sys/kernel/random/boot_id")?, std::process::id());
        let namespace = std::fs::read_link("/proc/self/ns/pid").ok()?;
        Some(format!("{boot}-{}-{pid}-{}", namespace.display(), start_time(pid)?))
    };
    text_variable(RUN_VARIABLE)
        .or_else(|| text_variable("PMIX_NAMESPACE"))
        .or_else(hydra)
        .or_else(slurm)
        .or_else(own)
        .unwrap_or_else(|| format!("{:016x}", unique_number()))
}

/// When a process started, in the kernel's ticks since boot.
fn start_time(pid: u32) -> Option<String> {
    let stat = read_text(&format!("/proc/{pid}/stat"))?;
    Some(stat.rsplit(')').next()?.split_whitespace().nth(19)?.to_owned())
}

/// A number that no other process draws, forked ones included.
pub fn unique_number() -> u64 {
    RandomState::new().hash_one((std::process::id(), time::monotonic_ns()))
}

fn read_text(path: &str) -> Option<String> {
    Some(name_from_bytes(std::fs::read(path).ok()?.trim_ascii_end()))
}

pub fn command_line() -> Vec<String> {
    let mut command = std::fs::read("/proc/self/cmdline").unwrap_or_default();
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
