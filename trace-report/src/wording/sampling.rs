//! The sentences about where all time went, and about what samples can and cannot say.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use trace_analysis::{FunctionProfile, ThreadTime, TimeKind};
use trace_core::samples::Helpers;
use trace_core::text::brief;

use super::function_names::file_name;
use crate::units::{count, duration, percent};

/// A sentence names this many programs or binaries, and counts the rest.
const NAMES_LISTED: usize = 4;
/// A sentence shows this many characters of a name.
const NAME_CHARS: usize = 40;
/// With fewer samples than this in all, even the order of the hottest functions is chance.
const ENOUGH_SAMPLES: u64 = 100;
/// A smaller share is printed as 0.0%.
const VISIBLE_SHARE: f64 = 0.0005;
/// A part of the samples or of their time is worth a sentence from this share on.
const NOTABLE_SHARE: f64 = 0.05;
/// Helpers are worth a sentence in a profile if they ran for this long, and for a notable share.
const NOTABLE_HELPERS_NS: u64 = 100_000_000;

const HOW_TO_SAMPLE: &str =
    "`rtrace record` samples by default, and `rtrace doctor` says whether the system allows it";

/// A count with its noun: `1 thread`, `1,200 threads`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// The first few of `names`, and how many more there are.
fn first_few(mut names: Vec<String>) -> String {
    let left_out = names.len().saturating_sub(NAMES_LISTED);
    names.truncate(NAMES_LISTED);
    let more = if left_out > 0 { format!(" and {} more", count(left_out as u64)) } else { String::new() };
    names.join(", ") + &more
}

/// How many samples a second of running gives.
pub fn rate_hz(period_ns: u64) -> Option<u64> {
    (1_000_000_000 + period_ns / 2).checked_div(period_ns)
}

/// Says what every share of a profile is of.
pub fn all_thread_time(time: &ThreadTime) -> String {
    let threads = counted(time.threads.saturating_sub(time.dormant_threads), "thread");
    format!("All thread time is {}, on {threads}. Every share is of that.", duration(time.awake_ns()))
}

/// Says that dormant threads are left out, if there are any.
pub fn dormant_threads(time: &ThreadTime) -> Option<String> {
    if time.dormant_threads == 0 {
        return None;
    }
    let threads = counted(time.dormant_threads, "thread");
    Some(format!(
        "Left out: {} of sleep on {threads} that did next to nothing else.",
        duration(time.dormant_ns)
    ))
}

/// Says how much time is unseen and how to see it, if any is.
pub fn unseen_time(time: &ThreadTime) -> Option<String> {
    let share = time.share(time.ns(TimeKind::Unseen));
    if share < VISIBLE_SHARE {
        return None;
    }
    let share = percent(share);
    if time.sampled_threads == time.threads && time.has_let_go {
        return Some(format!(
            "{share} is unseen, since the flight recorder has let it go. It was computing, idle or preempted, so those rows are lower bounds."
        ));
    }
    if time.sampled_threads == time.threads {
        return Some(format!("{share} is unseen: the recording was paused then, or has lost that part."));
    }
    Some(format!("{share} is unseen: it is in no region, and has no samples. {HOW_TO_SAMPLE}."))
}

/// Says that much of the time in runtimes' calls was a wait for a processor, if it was.
pub fn preemption_in_calls(time: &ThreadTime, profile: &FunctionProfile) -> Option<String> {
    let ns = profile.preempted_ns.saturating_sub(time.ns(TimeKind::Preempted));
    if time.share(ns) < NOTABLE_SHARE {
        return None;
    }
    Some(format!(
        "Inside recorded calls, threads waited {} ({}) for a processor. The table counts that with the calls.",
        duration(ns),
        percent(time.share(ns))
    ))
}

/// Says what the estimates rest on, or that they rest on too little or on nothing.
pub fn sampling_basis(profile: &FunctionProfile) -> String {
    if !profile.is_sampled() {
        return format!("There are no samples here. {HOW_TO_SAMPLE}.");
    }
    let samples = counted(profile.samples, "sample");
    let running = duration(profile.running_ns);
    if profile.samples < ENOUGH_SAMPLES && helpers_dominate(profile).is_some() {
        return format!("Too few samples to rely on: {samples} in {running} of running.");
    }
    if profile.samples < ENOUGH_SAMPLES {
        return format!(
            "Too few samples to rely on: {samples} in {running} of running. Record for longer, or raise --sample=HZ."
        );
    }
    format!("Estimates (~) from {samples} in {running} of running, in or out of the regions:")
}

/// Says that many stacks are cut, if they are.
pub fn cut_stacks(profile: &FunctionProfile) -> Option<String> {
    let share = profile.cut_stacks as f64 / profile.samples.max(1) as f64;
    if share < NOTABLE_SHARE {
        return None;
    }
    Some(format!(
        "{} of the stacks are cut short, so outer functions have too small a total.",
        percent(share)
    ))
}

/// Names the hot binaries that have no source lines and says how to get them, if there are any.
pub fn missing_lines(profile: &FunctionProfile) -> Vec<String> {
    let mut by_binary = BTreeMap::<&str, u64>::new();
    for row in profile.lines.iter().filter(|row| row.line == 0 && row.samples > 0) {
        let samples = by_binary.entry(file_name(&row.function.binary)).or_default();
        *samples = samples.saturating_add(row.samples);
    }
    let share =
        by_binary.values().map(|&samples| samples as f64).sum::<f64>() / profile.samples.max(1) as f64;
    if share < NOTABLE_SHARE {
        return Vec::new();
    }
    let mut binaries = Vec::from_iter(by_binary);
    binaries.sort_by_key(|&(_, samples)| Reverse(samples));
    let names = first_few(binaries.iter().map(|(name, _)| brief(name, NAME_CHARS)).collect());
    vec![
        format!("{} of the samples are in code that has no source lines: {names}.", percent(share)),
        "Build it with -g and record again, or install its debug symbols and run `rtrace symbolize` on this run.".into(),
    ]
}

fn running_ns(helpers: &[Helpers]) -> u64 {
    helpers.iter().map(|helpers| helpers.running_ns).fold(0, u64::saturating_add)
}

/// `mpirun, sed x 120: 312 ms of CPU, left out`.
pub fn helpers(helpers: &[Helpers]) -> String {
    let name_of = |helpers: &Helpers| match helpers.processes {
        1 => brief(&helpers.program, NAME_CHARS),
        processes => format!("{} x {}", brief(&helpers.program, NAME_CHARS), count(processes)),
    };
    let names = first_few(helpers.iter().map(name_of).collect());
    format!("{names}: {} of CPU, left out", duration(running_ns(helpers)))
}

/// Names the helpers, if they ran for long beside the processes of `profile`.
pub fn busy_helpers(profile: &FunctionProfile) -> Option<String> {
    let ns = running_ns(&profile.helpers);
    if ns < NOTABLE_HELPERS_NS || (ns as f64) < NOTABLE_SHARE * profile.running_ns as f64 {
        return None;
    }
    Some(format!("Helpers: {}.", helpers(&profile.helpers)))
}

/// Says that most of the job's processor time was its helpers', if it was. A table of them is to follow.
pub fn helpers_dominate(profile: &FunctionProfile) -> Option<String> {
    let ns = running_ns(&profile.helpers);
    if ns < NOTABLE_HELPERS_NS || ns < profile.running_ns {
        return None;
    }
    let share = ns as f64 / (ns as f64 + profile.running_ns as f64);
    Some(format!(
        "{} of the job's CPU time, {}, is in launchers and processes too brief to sample, which are left out below:",
        percent(share),
        duration(ns)
    ))
}

/// Says why a run that has only samples shows no waits, and where to look instead.
pub fn waits_are_unknown(typed_run: &str) -> String {
    format!(
        "This run has no calls of MPI, OpenMP or a device, so the causes of its waits are unknown. `rtrace profile \
         {typed_run}` shows where its time went."
    )
}
