//! Which launcher started this process, as which rank of which job.
//!
//! Launchers nest, as `mpirun` and `torchrun` do under `srun`, and a process inherits the variables of them all. The
//! innermost launcher is the one whose variables were set by the nearest ancestor.

use trace_core::text::{HYDRA_RUN, part_of_job, stable_hash};

use super::ancestry::{self, Lineage, Subject};
use crate::sys::fork::Inherited;
use crate::sys::procfs;

/// What a launcher says of this process.
pub struct Task {
    pub rank: u32,
    /// How many ranks the launcher started, if it says.
    pub size: Option<u32>,
    pub job: JobIdentity,
    /// Through how many ancestors the launcher's variables were inherited.
    pub generations: usize,
}

/// Which job a task belongs to, as far as its launcher says.
pub enum JobIdentity {
    /// A job that one command started, with its run id.
    Whole(String),
    /// A job that was started by a command on each of its hosts, with this host's run id.
    StartedOnEachHost(String),
    /// The task is a batch script, a shell or the only task, so each program that it runs is a job of its own.
    Separate,
    /// The launcher gives only a rank. An outer launcher may know the job.
    Unknown,
}

/// How to read one launcher's variables.
struct Launcher {
    /// Variables that the launcher sets for each task, and that together differ between tasks and between jobs.
    variables: &'static [&'static str],
    /// The variables that may hold the rank. The first that is set counts.
    rank: &'static [&'static str],
    /// The variables that may hold the number of ranks. The first that is set counts.
    size: &'static [&'static str],
    /// The process that starts the launcher's tasks, if it hands them the whole environment of the job's submitter.
    daemon: Option<&'static str>,
    /// Finds the job that a task belongs to.
    job: fn(&Origin) -> JobIdentity,
}

/// Where a task's variables came from.
struct Origin<'a> {
    /// The process whose variables they are.
    subject: &'a Subject,
    /// The ancestors that are part of the task, the nearest first.
    within: &'a [u32],
    /// The ancestor that started the task, unless a PID namespace hides it.
    starter: Option<u32>,
    size: Option<u32>,
}

/// A launcher is present if its first variable is set. Where the ancestors do not tell which is innermost, the
/// first in this table is taken.
const LAUNCHERS: [Launcher; 7] = [
    Launcher {
        // `RANK` alone is too common a name to mean anything.
        variables: &["TORCHELASTIC_RUN_ID", "TORCHELASTIC_ERROR_FILE", "RANK"],
        rank: &["RANK"],
        size: &["WORLD_SIZE"],
        daemon: None,
        job: torchrun_job,
    },
    Launcher {
        variables: &["OMPI_COMM_WORLD_RANK", "PMIX_NAMESPACE"],
        rank: &["OMPI_COMM_WORLD_RANK"],
        size: &["OMPI_COMM_WORLD_SIZE"],
        daemon: None,
        job: pmix_job,
    },
    // Hydra, of MPICH and Intel MPI.
    Launcher {
        variables: &["MPI_LOCALRANKID", "PMI_RANK", "PMI_ID", "PMI_FD", "I_MPI_HYDRA_UUID"],
        rank: &["PMI_RANK", "PMI_ID"],
        size: &["PMI_SIZE"],
        daemon: None,
        job: hydra_job,
    },
    Launcher {
        variables: &["FLUX_JOB_ID", "FLUX_TASK_RANK"],
        rank: &["FLUX_TASK_RANK", "PMI_RANK"],
        size: &["FLUX_JOB_SIZE", "PMI_SIZE"],
        daemon: Some("flux-shell"),
        job: flux_job,
    },
    Launcher {
        variables: &["SLURM_PROCID", "SLURM_JOB_ID", "SLURM_STEP_ID"],
        rank: &["SLURM_PROCID"],
        size: &["SLURM_STEP_NUM_TASKS"],
        daemon: Some("slurmstepd"),
        job: slurm_job,
    },
    // Any other launcher that speaks PMIx or PMI.
    Launcher {
        variables: &["PMIX_RANK", "PMIX_NAMESPACE"],
        rank: &["PMIX_RANK"],
        size: &["PMI_SIZE"],
        daemon: None,
        job: pmix_job,
    },
    Launcher {
        variables: &["PMI_RANK"],
        rank: &["PMI_RANK"],
        size: &["PMI_SIZE"],
        daemon: None,
        job: hydra_job,
    },
];

/// What the innermost launcher says, if there is one. It is read once, and holds for forked children too.
pub fn task() -> Option<&'static Task> {
    static TASK: Inherited<Option<Task>> = Inherited::new();
    TASK.get_or_init(|| task_of(&Subject::Own)).as_ref()
}

/// The rank that a launcher gave this process, if one did.
pub fn launcher_rank() -> Option<u32> {
    Some(task()?.rank)
}

/// How many ranks the launcher started, if it says.
pub fn launcher_size() -> Option<u32> {
    task()?.size
}

/// What the innermost launcher says of a process, if it has one.
pub fn task_of(subject: &Subject) -> Option<Task> {
    let mut present: Vec<&Launcher> =
        LAUNCHERS.iter().filter(|launcher| launcher.is_present(subject)).collect();
    if present.is_empty() {
        return None;
    }
    let lineage = Lineage::of(subject);
    present.sort_by_cached_key(|launcher| {
        let generations = lineage.generations(launcher.variables);
        // All that a daemon hands on seems to start with it, the variables of the submitter's own launcher too.
        let starter = lineage.pids.get(generations).map(|&pid| ancestry::name(pid));
        let is_own_daemon = launcher.daemon.is_some() && starter.as_deref() == launcher.daemon;
        (generations, !is_own_daemon)
    });
    let mut tasks = present.into_iter().filter_map(|launcher| launcher.task(&lineage));
    let mut task = tasks.next()?;
    while matches!(task.job, JobIdentity::Unknown)
        && let Some(outer) = tasks.next()
    {
        task.job = outer.job;
        if outer.rank == task.rank {
            task.size = task.size.or(outer.size);
        }
    }
    Some(task)
}

impl Launcher {
    fn is_present(&self, subject: &Subject) -> bool {
        self.variables.first().is_some_and(|name| subject.variable(name).is_some())
    }

    fn task(&self, lineage: &Lineage) -> Option<Task> {
        let rank = first_number(lineage.subject, self.rank)?;
        let size = first_number(lineage.subject, self.size);
        let generations = lineage.generations(self.variables);
        let (within, outside) = lineage.pids.split_at_checked(generations)?;
        let origin = Origin { subject: lineage.subject, within, starter: outside.first().copied(), size };
        let job = (self.job)(&origin);
        // What a shell runs is not one of the step's ranks, however many the step has.
        let size = if matches!(job, JobIdentity::Separate) { None } else { size };
        Some(Task { rank, size, job, generations })
    }
}

impl Origin<'_> {
    /// Whether the task is the only one, or a shell at a terminal as in `srun --pty bash`.
    fn runs_separate_jobs(&self) -> bool {
        self.size == Some(1) || self.within.iter().any(|&pid| ancestry::is_interactive_shell(pid))
    }
}

fn first_number(subject: &Subject, names: &[&str]) -> Option<u32> {
    names.iter().find_map(|name| subject.text_variable(name)?.parse().ok())
}

/// A hash of these variables' values. A run id is written to the trace, and the environment must not be.
fn digest(subject: &Subject, names: &[&str]) -> String {
    let values: Vec<Vec<u8>> = names.iter().map(|name| subject.variable(name).unwrap_or_default()).collect();
    format!("{:016x}", stable_hash(&values.join(&0)))
}

/// What tells a process from the others that its host has had.
pub fn process_key(pid: u32) -> Option<String> {
    Some(format!("{pid}-{}", procfs::start_time(pid)?))
}

fn slurm_job(origin: &Origin) -> JobIdentity {
    let subject = origin.subject;
    // A batch script that was submitted from within a step inherits that step's variables. Its daemon's title
    // is `slurmstepd: [JOB.batch]`.
    let title = origin.starter.map(|pid| ancestry::arguments(pid).concat()).unwrap_or_default();
    let is_batch_script = title.starts_with("slurmstepd") && title.contains(".batch");
    if is_batch_script || origin.runs_separate_jobs() {
        return JobIdentity::Separate;
    }
    let Some(job) = subject.text_variable("SLURM_JOB_ID") else { return JobIdentity::Unknown };
    let Some(step) = subject.text_variable("SLURM_STEP_ID") else { return JobIdentity::Unknown };
    if origin.size.is_none() {
        return JobIdentity::Separate;
    }
    // A requeued job keeps its id, and numbers its steps from 0 again.
    JobIdentity::Whole(format!(
        "slurm-{job}.{step}-{}",
        digest(subject, &["SLURM_CLUSTER_NAME", "SLURM_RESTART_COUNT"])
    ))
}

fn flux_job(origin: &Origin) -> JobIdentity {
    let subject = origin.subject;
    if origin.runs_separate_jobs() {
        return JobIdentity::Separate;
    }
    // A job's id counts the time since its Flux instance began, so another instance may give the same one.
    let job = format!("flux-{}", digest(subject, &["FLUX_JOB_ID", "FLUX_ENCLOSING_ID", "FLUX_JOB_ID_PATH"]));
    if subject.variable("FLUX_ENCLOSING_ID").is_some() {
        return JobIdentity::Whole(job);
    }
    // Only its sockets tell an outermost instance from another, and each host may have its own.
    JobIdentity::Whole(part_of_job(&job, &digest(subject, &["FLUX_URI"])))
}

fn torchrun_job(origin: &Origin) -> JobIdentity {
    let subject = origin.subject;
    // Unless the user gives one, the run id may be "none" and the port 29500, so later jobs have the same name.
    let job = format!("torchrun-{}", digest(subject, &["TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"]));
    // Each host's agent makes a folder with a random name, and gives a worker `FOLDER/attempt_N/RANK/error.json`.
    let error_file = subject.text_variable("TORCHELASTIC_ERROR_FILE").unwrap_or_default();
    let agent = match error_file.rsplit_once("/attempt_") {
        Some((folder, _)) => format!("{:016x}", stable_hash(folder.as_bytes())),
        None => origin.starter.and_then(process_key).unwrap_or_default(),
    };
    let attempt = first_number(subject, &["TORCHELASTIC_RESTART_COUNT"]).unwrap_or(0);
    let host = format!("{agent}-{attempt}");
    if origin.size.is_some() && first_number(subject, &["LOCAL_WORLD_SIZE"]) == origin.size {
        return JobIdentity::Whole(format!("{job}-{host}"));
    }
    JobIdentity::StartedOnEachHost(part_of_job(&job, &host))
}

fn pmix_job(origin: &Origin) -> JobIdentity {
    let subject = origin.subject;
    let Some(namespace) = subject.text_variable("PMIX_NAMESPACE") else { return JobIdentity::Unknown };
    // Slurm's namespace is only its job and step, which a requeued job has again.
    if namespace.starts_with("slurm.pmix.") {
        return JobIdentity::Unknown;
    }
    // Open MPI 4 has only 16 bits for a job, and a random key beside them.
    if let Some(key) = subject.variable("OMPI_MCA_orte_precondition_transports") {
        return JobIdentity::Whole(format!("{namespace}-{:08x}", stable_hash(&key) >> 32));
    }
    // Open MPI 5 names a job by its launcher's host and process id, which a container has again when it is run
    // again. Each host's server listens on a random port.
    if subject.variable("PRTE_LAUNCHED").is_some() {
        return JobIdentity::Whole(part_of_job(
            &namespace,
            &digest(subject, &["PMIX_SERVER_URI2", "PMIX_SERVER_URI4"]),
        ));
    }
    JobIdentity::Whole(namespace)
}

fn hydra_job(origin: &Origin) -> JobIdentity {
    let subject = origin.subject;
    // Each host has a proxy. MPICH's all talk to one port, and Intel's have an id for the job.
    let is_proxy =
        |pid: &u32| ancestry::arguments(pid).first().is_some_and(|name| name.contains("pmi_proxy"));
    let mut proxy = subject.ancestors().find(is_proxy);
    if proxy.is_none() && subject.variable("HYDI_CONTROL_FD").is_some() {
        proxy = origin.starter;
    }
    let arguments = proxy.map(ancestry::arguments).unwrap_or_default();
    let port = arguments.into_iter().skip_while(|word| word != "--control-port").nth(1);
    if port.is_none()
        && let Some(id) = subject.text_variable("I_MPI_HYDRA_UUID")
    {
        return JobIdentity::Whole(format!("impi-{id}"));
    }
    match proxy.and_then(process_key) {
        Some(proxy) => JobIdentity::Whole(format!("{HYDRA_RUN}{}/{proxy}", port.unwrap_or_default())),
        None => JobIdentity::Unknown,
    }
}
