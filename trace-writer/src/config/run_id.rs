//! Which run this process belongs to, and which `rtrace record` is to index its trace.
//!
//! All that one `rtrace record` starts is one run, unless a job inside it is larger than it: `torchrun` on one of
//! several hosts, or any launcher under a `record` that is itself one of many ranks. Such a job has its launcher's
//! id, and the names of its files say which `record` they are under. So do those of a run that a script under it names.

use trace_core::meta;
use trace_core::text::run_tag;

use super::ancestry::{self, Lineage, Subject};
use super::identity::unique_number;
use super::launchers::{self, JobIdentity, Task};
use crate::sys::environment::text_variable;
use crate::sys::procfs;

/// Names the run that a process belongs to.
pub const RUN_VARIABLE: &str = "RTRACE_RUN";
/// Describes the nearest `rtrace record` to the processes under it: `TAG[-rRANK][:named]`.
pub const RECORDER_VARIABLE: &str = "RTRACE_RECORDER";
/// Ends [`RECORDER_VARIABLE`] if the user has named the run, which then holds for every job in it.
const NAMED: &str = ":named";

/// The `rtrace record` that this process is under.
struct Recorder {
    /// The tag of the recorder's run, and its rank if it has one: `TAG-rRANK` or `TAG`.
    mark: String,
    /// Whether the user has named the run.
    is_named: bool,
}

impl Recorder {
    /// The nearest recorder, unless there is none or a script under it has chosen another run.
    fn inherited_by(subject: &Subject) -> Option<Self> {
        let text = subject.text_variable(RECORDER_VARIABLE)?;
        let mark = text.strip_suffix(NAMED).unwrap_or(&text);
        let tag = run_tag(&subject.text_variable(RUN_VARIABLE)?);
        let after_tag = mark.strip_prefix(&tag)?;
        let has_rank = after_tag.strip_prefix("-r").is_some_and(|rank| rank.parse::<u32>().is_ok());
        if !after_tag.is_empty() && !has_rank {
            return None;
        }
        Some(Self { mark: mark.into(), is_named: text.ends_with(NAMED) })
    }

    /// Whether the job of a process's `task` was launched under the recorder, and may go beyond it.
    fn has_larger_job(&self, subject: &Subject, task: &Task) -> bool {
        let is_one_of_many =
            self.mark.contains("-r") || matches!(task.job, JobIdentity::StartedOnEachHost(_));
        is_one_of_many && task.generations < Lineage::of(subject).generations(&[RECORDER_VARIABLE])
    }
}

/// The value of [`RECORDER_VARIABLE`] that an `rtrace record` with this run and rank gives its program.
pub fn describe_recorder(run: &str, rank: Option<u32>) -> String {
    let is_named = match Recorder::inherited_by(&Subject::Own) {
        Some(outer) => outer.is_named,
        None => text_variable(RUN_VARIABLE).is_some(),
    };
    mark_of_recorder(run, rank) + if is_named { NAMED } else { "" }
}

/// What stands for an `rtrace record` with this run and rank in the names of a larger job's files.
pub fn mark_of_recorder(run: &str, rank: Option<u32>) -> String {
    let rank = rank.map(|rank| format!("-r{rank}")).unwrap_or_default();
    run_tag(run) + &rank
}

/// The mark of the `rtrace record` that this process is under.
pub fn own_recorder() -> Option<String> {
    let text = text_variable(RECORDER_VARIABLE)?;
    Some(text.strip_suffix(NAMED).unwrap_or(&text).into())
}

/// The mark by which `rtrace record` knows this process's files, if their tag and rank are not its own.
pub fn recorder_mark() -> Option<String> {
    let Some(recorder) = Recorder::inherited_by(&Subject::Own) else {
        let is_safe_in_name =
            |mark: &String| mark.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        return own_recorder().filter(is_safe_in_name);
    };
    recorder.has_larger_job(&Subject::Own, launchers::task()?).then_some(recorder.mark)
}

/// An id that the processes of this launch share, and no other.
pub fn run_id() -> String {
    launchers::task()
        .and_then(|task| id_of_larger_job(&Subject::Own, task))
        .or_else(|| text_variable(RUN_VARIABLE))
        .or_else(|| id_of_job(launchers::task()?))
        .or_else(id_of_process_tree)
        .unwrap_or_else(|| format!("{:016x}", unique_number()))
}

/// Gives `process`, which the sampler watches as `pid`, the rank and the run that its own writer would give it.
pub fn place_in_job(pid: u32, process: &mut meta::Process) {
    let subject = Subject::other(pid);
    if Recorder::inherited_by(&subject).is_none()
        && subject.variable(RECORDER_VARIABLE).is_some()
        && let Some(chosen_run) = subject.text_variable(RUN_VARIABLE)
    {
        process.run = chosen_run;
    }
    let Some(task) = launchers::task_of(&subject) else { return };
    process.rank = task.rank;
    process.world_size = task.size.unwrap_or(0);
    if let Some(run) = id_of_larger_job(&subject, &task) {
        process.run = run;
    }
}

/// The id of a job that goes beyond the recorder that it was launched under, unless the user has named the run.
fn id_of_larger_job(subject: &Subject, task: &Task) -> Option<String> {
    let recorder = Recorder::inherited_by(subject)?;
    if recorder.is_named || !recorder.has_larger_job(subject, task) {
        return None;
    }
    id_of_job(task)
}

fn id_of_job(task: &Task) -> Option<String> {
    match &task.job {
        JobIdentity::Whole(id) | JobIdentity::StartedOnEachHost(id) => Some(id.clone()),
        JobIdentity::Separate | JobIdentity::Unknown => None,
    }
}

/// Children join the run of a recording ancestor, and so do copies of the writer that cannot see each other.
/// A Python script's workers are one run even if the script itself records nothing.
fn id_of_process_tree() -> Option<String> {
    let boot = procfs::read_text("/proc/sys/kernel/random/boot_id")?;
    let farthest_recording = Subject::Own.ancestors().filter(|&pid| ancestry::is_recording(pid)).last();
    let pid = ancestry::python_script_of(farthest_recording.unwrap_or(std::process::id()));
    let namespace = std::fs::read_link("/proc/self/ns/pid").ok()?;
    Some(format!("{boot}-{}-{pid}-{}", namespace.display(), procfs::start_time(pid)?))
}
