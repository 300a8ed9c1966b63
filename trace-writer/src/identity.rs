//! Who is being recorded: the run, the rank, the process and the thread.

use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use trace_core::meta;
use trace_core::text::{name_from_bytes, run_tag};

use crate::config::Config;
use crate::sys::fork::Inherited;
use crate::sys::guest::{say, variable};
use crate::sys::{self, time};

/// Names the run that a process belongs to.
pub const RUN_VARIABLE: &str = "RTRACE_RUN";
/// Names the directory for traces.
pub const OUTPUT_VARIABLE: &str = "RTRACE_OUTPUT";
/// Keeps a process from saying where its trace is.
pub const QUIET_VARIABLE: &str = "RTRACE_QUIET";

/// What is read once, at the first event, and holds for forked children too.
pub struct Launch {
    pub config: Config,
    pub directory: PathBuf,
    run: String,
    pid: u32,
}

impl Launch {
    pub fn get() -> &'static Self {
        static LAUNCH: Inherited<Launch> = Inherited::new();
        LAUNCH.get_or_init(|| {
            let (config, complaints) = Config::parse(&text_variable("RTRACE").unwrap_or_default());
            if launcher_rank().unwrap_or(0) == 0 {
                complaints.iter().for_each(|complaint| say(complaint));
            }
            let directory =
                variable(OUTPUT_VARIABLE).map_or(".".into(), |dir| PathBuf::from(OsStr::from_bytes(&dir)));
            // Absolute, since the program may change directory.
            let directory = std::path::absolute(&directory).unwrap_or(directory);
            Self { config, directory, run: run_id(), pid: std::process::id() }
        })
    }

    /// Whether this process is the one of its job that says where the trace is.
    pub fn announces(&self, process: &meta::Process) -> bool {
        process.rank == 0 && process.pid == self.pid && variable(QUIET_VARIABLE).is_none()
    }
}

fn text_variable(name: &str) -> Option<String> {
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
        let stat = read_text(&format!("/proc/{launcher}/stat"))?;
        let started = stat.rsplit(')').next()?.split_whitespace().nth(19)?.to_owned();
        Some(format!("hydra-{launcher}-{started}"))
    };
    let slurm = || {
        // An interactive shell has a step too, in which each run is a run of its own.
        first_number(&["SLURM_STEP_NUM_TASKS"]).filter(|&tasks| tasks > 1)?;
        Some(format!("slurm-{}.{}", text_variable("SLURM_JOB_ID")?, text_variable("SLURM_STEP_ID")?))
    };
    text_variable(RUN_VARIABLE)
        .or_else(|| text_variable("PMIX_NAMESPACE"))
        .or_else(hydra)
        .or_else(slurm)
        .unwrap_or_else(|| format!("{:016x}", unique_number()))
}

/// A number that no other process draws, forked ones included.
pub fn unique_number() -> u64 {
    RandomState::new().hash_one((std::process::id(), time::monotonic_ns()))
}

fn read_text(path: &str) -> Option<String> {
    Some(name_from_bytes(std::fs::read(path).ok()?.trim_ascii_end()))
}

pub fn describe_process(launch: &Launch) -> meta::Process {
    let now = time::sync_with_real_time();
    let mut command = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    command.truncate(1 << 20);
    let namespace = std::fs::read_link("/proc/self/ns/time").unwrap_or_default();
    let boot = read_text("/proc/sys/kernel/random/boot_id");
    meta::Process {
        rank: launcher_rank().unwrap_or(0),
        world_size: launcher_size().unwrap_or(0),
        pid: std::process::id(),
        parent_pid: std::os::unix::process::parent_id(),
        started: now.local,
        started_unix_ns: now.reference,
        run: launch.run.clone(),
        host: read_text("/proc/sys/kernel/hostname").unwrap_or_default(),
        clock: boot.map(|boot| format!("{boot}/{}", namespace.display())).unwrap_or_default(),
        command: command
            .strip_suffix(&[0])
            .unwrap_or(&command)
            .split(|&byte| byte == 0)
            .map(name_from_bytes)
            .collect(),
    }
}

/// `program.tag.rank.pid`: a run's files sort together, and a glob picks them out.
pub fn file_stem(process: &meta::Process) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let program: String = process.program().trim_start_matches('-').chars().take(64).map(safe).collect();
    let program = if program.is_empty() { "program" } else { &program };
    format!("{program}.{}.r{}.{}", run_tag(&process.run), process.rank, process.pid)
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
