//! The findings that need no wait.

use trace_analysis::{Account, Binding, HotCode, Symptom, SymptomKind};
use trace_core::text::{GIL, brief};

use super::accounting::account;
use super::function_names::{file_name, short_function_name};
use super::rank_sets::ranks;
use super::training::AVOID_SYNCHRONISING;
use crate::units::{count, duration, percent};

/// A sentence gives this many characters of a name.
const NAME_CHARS: usize = 160;
/// The sampler may take about so long to read the unwinding tables of a large program.
const SAMPLER_START_NS: u64 = 250_000_000;

/// `relax (grid.c:42)`.
pub(super) fn hot_code(code: &HotCode) -> String {
    let function = short_function_name(&code.function);
    if code.line == 0 { function } else { format!("{function} ({}:{})", file_name(&code.file), code.line) }
}

/// What is wrong, and how much time it takes.
pub(super) fn sentences(symptom: &Symptom) -> Vec<String> {
    let time = format!("{} ({} of the workers' time)", duration(symptom.lost_ns), percent(symptom.share));
    let rank = symptom.rank;
    let (headline, detail) = match &symptom.kind {
        SymptomKind::Deadlock { ranks: all } => {
            (format!("There is a deadlock in {}.", ranks(all)), format!("It takes {time}."))
        }
        SymptomKind::Hang => {
            ("Calls never returned: the job hung, or was stopped.".into(), format!("They take {time}."))
        }
        SymptomKind::NoProcessor { running, runnable, binding } => (
            lack_of_processors(binding.as_ref()),
            format!(
                "On average {runnable:.1} threads want to run and {running:.1} do, which stretches their own work by {time}."
            ),
        ),
        SymptomKind::Lock { name } => (
            format!("Threads queue for {}.", brief(name, NAME_CHARS)),
            format!("Waits for locks take {time}."),
        ),
        SymptomKind::Barrier { name } => (
            format!("Threads wait for the slowest at the barrier {}.", brief(name, NAME_CHARS)),
            format!("Waits at barriers and for locks take {time}."),
        ),
        SymptomKind::OtherThreads { lock } => (
            match lock {
                Some(name) => format!(
                    "Rank {rank} waits for threads of its own, which queue for {}.",
                    brief(name, NAME_CHARS)
                ),
                None => format!("Rank {rank} waits for threads of its own."),
            },
            format!("The accounting does not follow those, so it cannot judge {time}."),
        ),
        SymptomKind::Io { file, is_flood, is_funnelled } => {
            let calls = file.reads.calls.saturating_add(file.writes.calls);
            let headline = match (is_flood, is_funnelled) {
                (true, _) => format!(
                    "A file gets {} calls of {} bytes on average.",
                    count(calls),
                    count(file.bytes() / calls.max(1))
                ),
                (false, true) => format!("Rank {rank} alone does the I/O."),
                (false, false) => "The workers spend long on files.".into(),
            };
            let path = if file.path.is_empty() {
                String::new()
            } else {
                format!(", most of all on {}", brief(&file.path, NAME_CHARS))
            };
            (headline, format!("Calls on files take {time}{path}."))
        }
        SymptomKind::SmallMessages { messages, mean_bytes } => (
            format!(
                "The ranks send {} messages of {} bytes on average.",
                count(*messages),
                count(*mean_bytes)
            ),
            format!("Beyond its waits, MPI takes {time}."),
        ),
        SymptomKind::UnevenWork { times_mean } => (
            format!("Rank {rank} works {times_mean:.2} times as long as the mean, while the others are in MPI."),
            format!("They seem to wait for it in ways that the trace does not show: beyond its known waits, MPI takes {time}."),
        ),
        SymptomKind::Transfer => (
            "MPI takes long to move data, or in waits that the trace does not show.".into(),
            format!("That is {time}."),
        ),
        SymptomKind::ExposedTransfer => {
            ("Computing stops while data moves.".into(), format!("Without the waits for late ranks, that takes {time}."))
        }
        SymptomKind::UnmatchedCommunication { suspect } => (
            "The ranks spend long in communication whose partners are not known, and which may be mostly waiting.".into(),
            match suspect {
                Some(rank) => format!("It takes {time}. Rank {rank} has by far the least, so the others may be waiting for it."),
                None => format!("It takes {time}."),
            },
        ),
        SymptomKind::DataLoading => (
            format!("Training waits for its data, most of all on rank {rank}."),
            format!("That takes {time}."),
        ),
        SymptomKind::UnseenTraining => (
            format!("Some of the time cannot be explained, and rank {rank} has the most of it."),
            format!("For {time}, one rank is recorded and another is not, or launched work does not start."),
        ),
        SymptomKind::Synchronising => (
            "Hosts wait for their devices, which then have no work.".into(),
            format!("They are idle for {time}."),
        ),
        SymptomKind::KernelGaps => (
            "Devices are idle between kernels that are launched already.".into(),
            format!("Those gaps take {time}."),
        ),
        SymptomKind::SmallWaits(kind) => (
            format!("There are {} that no one rank causes much of.", account(Account::Wait(*kind), false)),
            format!("They take {time}."),
        ),
        SymptomKind::Serial => (
            "Much of the time is outside parallel regions, or in starting them.".into(),
            format!("The teams' other threads are idle for {time}."),
        ),
        SymptomKind::Idle => (
            "Threads have no work.".into(),
            format!("They wait for it, or have not started or have ended, for {time}."),
        ),
        SymptomKind::Runtime => ("The runtimes' other calls take long.".into(), format!("That is {time}.")),
        SymptomKind::Tracer => ("rtrace itself holds the program up.".into(), format!("It takes {time}.")),
        SymptomKind::Unexplained => (
            format!("The trace does not cover all of the run, least of all on rank {rank}."),
            format!("It lacks {time}."),
        ),
        SymptomKind::HotFunction(code) => (
            format!("Little time is lost, and the hottest code is {}.", hot_code(code)),
            format!("It takes ~{time}."),
        ),
    };
    vec![headline, detail]
}

fn lack_of_processors(binding: Option<&Binding>) -> String {
    let Some(binding) = binding else { return "The workers lack processors.".into() };
    if !binding.is_crowded() {
        return "The workers lack processors, though they are bound to enough: something else takes them."
            .into();
    }
    let host = brief(&binding.host, NAME_CHARS);
    let processors = match binding.cpus[..] {
        [only] => format!("processor {only}"),
        ref all => format!("{} processors", all.len()),
    };
    format!(
        "The workers lack processors: {} of them, in {}, share {processors} of {host}.",
        binding.workers,
        ranks(&binding.ranks)
    )
}

/// What to do about it. `run` names the run as it would be typed in a shell.
pub(super) fn next_step(symptom: &Symptom, run: &str) -> String {
    match &symptom.kind {
        SymptomKind::Deadlock { .. } | SymptomKind::Hang => format!("`rtrace stuck {run}` says who waits for whom."),
        SymptomKind::NoProcessor { binding: Some(binding), .. } if binding.is_crowded() => {
            "Bind them to more cores; if there are none, fewer workers will do about as well. Until then, trust no wait.".into()
        }
        SymptomKind::NoProcessor { binding: Some(_), .. } if symptom.lost_ns < SAMPLER_START_NS => {
            "Record for longer: with no core to spare, this may be rtrace's sampler as it starts. Or look for other programs.".into()
        }
        SymptomKind::NoProcessor { binding: Some(_), .. } => {
            "Look for other programs or threads on those cores, or for a container's quota. Until then, trust no wait.".into()
        }
        SymptomKind::NoProcessor { .. } => {
            "Give each worker a free core: check their number, their binding, and what else runs. Until then, trust no wait.".into()
        }
        SymptomKind::Lock { name } if name == GIL => {
            "Only one thread runs Python at a time: use processes, libraries that release the GIL, or a free-threaded build.".into()
        }
        SymptomKind::Lock { .. } => format!("Hold it for less, or split it; `rtrace profile {run} --locks` has its holders."),
        SymptomKind::Barrier { .. } => format!("Share the work more evenly; `rtrace profile {run} --locks` has the thread that comes last."),
        SymptomKind::OtherThreads { .. } => format!("`rtrace profile {run}` has all threads' time, and `--locks` their waits."),
        SymptomKind::Io { is_flood: true, .. } => format!("Buffer them, or use collective I/O; `rtrace profile {run} --io` has their sizes."),
        SymptomKind::Io { is_funnelled: true, .. } => "Have each rank write its own part, or write in the background.".into(),
        SymptomKind::Io { .. } => format!("Write less, or to a faster disk; `rtrace profile {run} --io` has the bandwidth."),
        SymptomKind::SmallMessages { .. } => format!("Send fewer and larger ones; `rtrace profile {run} --callers` has the senders."),
        SymptomKind::UnevenWork { .. } => format!("Move work off rank {}; `rtrace profile {run} --tree` compares the ranks.", symptom.rank),
        SymptomKind::Transfer => format!("`rtrace profile {run} --callers` has the calls, and `rtrace profile {run}` their bytes."),
        SymptomKind::ExposedTransfer => "Overlap the two, or move less data; the collectives' table has their bandwidth.".into(),
        SymptomKind::UnmatchedCommunication { .. } => format!(
            "Open all ranks' files, whole. Sends, receives and gloo's subgroups are never matched: for those, `rtrace profile {run} --tree` compares the ranks."
        ),
        SymptomKind::DataLoading => "Raise the DataLoader's `num_workers`, set `persistent_workers`, or prepare the data beforehand.".into(),
        SymptomKind::Synchronising => AVOID_SYNCHRONISING.into(),
        SymptomKind::UnseenTraining => "Record the same steps on all ranks, and more of them. On a GPU, check that no other process uses it.".into(),
        SymptomKind::KernelGaps => "Fuse small kernels, or launch them as a graph.".into(),
        SymptomKind::SmallWaits(_) => format!("`rtrace analyze {run} --threshold 0.1` has their causes."),
        SymptomKind::Serial => format!("`rtrace profile {run} --tree` shows what is outside the parallel regions."),
        SymptomKind::Idle => format!("`rtrace profile {run} --locks` shows what they wait for, and who brings it."),
        SymptomKind::Runtime => format!("`rtrace profile {run}` lists them."),
        SymptomKind::Tracer => format!("Record for longer, or leave out the calls that `rtrace profile {run} --suggest-filter` finds."),
        SymptomKind::Unexplained => format!("`rtrace info {run}` says what is missing. Record all ranks, to their ends."),
        SymptomKind::HotFunction(_) => format!("Tune it; `rtrace profile {run} --lines` has its lines."),
    }
}
