//! The warnings about a run.

use trace_analysis::{Death, Flaw, FlawKind, Summary, TrackFlaw};
use trace_core::meta::Exit;
use trace_core::read::Run;
use trace_core::text::{brief, signal_name};
use trace_core::{LossCause, NameId};

use super::capitalised;
use crate::units::{count, duration, exact};

/// A sentence names this many tracks, and counts the rest.
const NAMED_TRACKS: usize = 3;
/// A sentence names this many throttled regions, and counts the rest.
const NAMED_REGIONS: usize = 20;
/// A sentence shows this many characters of a name.
const NAME_CHARS: usize = 60;

/// A sentence for each of the problems in `summary`, and then for each other thing that is wrong with `run`.
///
/// Only the run's names are read, so its outline will do.
pub fn warnings(run: &Run, summary: &Summary) -> Vec<String> {
    let mut warnings: Vec<String> = summary.problems.iter().map(ToString::to_string).collect();
    if let Some(death) = &summary.first_death
        && death.broke_the_job
    {
        warnings.extend(first_death(run, death));
    }
    warnings.extend(backward_messages(summary));
    warnings.extend(flaws(run, &summary.flaws));
    warnings.extend(launches_without_work(summary));
    warnings.extend(throttling(summary));
    warnings
}

/// One sentence that names the process which died first, and says how and when.
pub fn crash(run: &Run, death: &Death) -> Option<String> {
    Some(capitalised(first_death(run, death)?) + ".")
}

/// Names the process, and says how and when it died.
fn first_death(run: &Run, death: &Death) -> Option<String> {
    let process = run.processes().get(death.process)?;
    let time = duration(death.time.max(0) as u64);
    let how = match process.exit {
        Some(Exit { signal: 0, status, .. }) => format!("it exited with status {status} at {time}"),
        Some(Exit { signal, .. }) => format!("{} killed it at {time}", signal_name(signal)),
        None => format!("it was last seen at {time}"),
    };
    Some(format!("{} died first: {how}", process.label()))
}

fn backward_messages(summary: &Summary) -> Option<String> {
    let worst = summary.worst_backward_message?;
    let how_many = count(summary.backward_messages);
    let among =
        summary.checked_subset.map(|size| format!(" in a sample of {}", count(size))).unwrap_or_default();
    Some(format!(
        "messages that arrive before they are sent, even after the clocks are corrected: {how_many}{among}. \
         The worst is {} early, from rank {} to rank {} at {}",
        duration(worst.early_ns),
        worst.from_rank,
        worst.to_rank,
        exact(worst.sent.max(0) as u64),
    ))
}

/// A sentence for each kind. One slip in a program can unbalance its regions in several ways, so those share one.
fn flaws(run: &Run, flaws: &[Flaw]) -> Vec<String> {
    let mut sentences = Vec::new();
    let mut imbalances = Vec::new();
    for flaw in flaws {
        let clause =
            format!("{} {}: {}", count(flaw.count), what_happened(flaw), flawed_tracks(run, &flaw.tracks));
        match flaw.kind {
            FlawKind::Loss(LossCause::Dropped | LossCause::TimeReversed) => sentences.push(clause),
            _ => imbalances.push(clause),
        }
    }
    if !imbalances.is_empty() {
        sentences.push(imbalances.join("; "));
    }
    sentences
}

/// What follows a flaw's count.
fn what_happened(flaw: &Flaw) -> &'static str {
    let (singular, plural) = match flaw.kind {
        FlawKind::Loss(LossCause::Dropped) => ("event was dropped", "events were dropped"),
        FlawKind::Loss(LossCause::StrayLeave) => (
            "stray leave named a region that was not open, and was ignored",
            "stray leaves named regions that were not open, and were ignored",
        ),
        FlawKind::Loss(LossCause::MissingLeave) => (
            "region had a missing leave, and was closed with the region around it",
            "regions had missing leaves, and were closed with the regions around them",
        ),
        FlawKind::Loss(LossCause::TimeReversed) => (
            "time ran backwards, and was moved up to the one before it",
            "times ran backwards, and were moved up to the ones before them",
        ),
        FlawKind::Unfinished => (
            "region is unfinished, and counts until its process was last seen",
            "regions are unfinished, and count until their process was last seen",
        ),
    };
    if flaw.count == 1 { singular } else { plural }
}

fn flawed_tracks(run: &Run, tracks: &[TrackFlaw]) -> String {
    let mut places: Vec<String> =
        tracks.iter().take(NAMED_TRACKS).filter_map(|flaw| flawed_track(run, flaw)).collect();
    if tracks.len() > NAMED_TRACKS {
        places.push(format!("and on {} more", count((tracks.len() - NAMED_TRACKS) as u64)));
    }
    places.join(", ")
}

/// `"solve" on thread "main" of rank 0 (pid 7)`. A summary from another machine may name a track that `run` lacks.
fn flawed_track(run: &Run, flaw: &TrackFlaw) -> Option<String> {
    let process = run.processes().get(flaw.track.process)?;
    let track = process.tracks.get(flaw.track.track)?;
    let kind = if track.is_nested() { "thread" } else { "track" };
    let place = format!("on {kind} {} of {}", quoted(&track.meta.name), process.label());
    if flaw.region == NameId::NONE {
        return Some(place);
    }
    Some(format!("{} {place}", quoted(&process.names().get(flaw.region).text)))
}

fn launches_without_work(summary: &Summary) -> Option<String> {
    let subject = match summary.launches_without_work {
        0 => return None,
        1 => "1 launch of a kernel or graph has".into(),
        launches => format!("{} launches of kernels or graphs have", count(launches)),
    };
    Some(format!("{subject} no work in the trace: it was unfinished, or was lost"))
}

/// Says which regions were throttled, if any was.
fn throttling(summary: &Summary) -> Option<String> {
    let regions = &summary.throttled_regions;
    if regions.is_empty() {
        return None;
    }
    let mut names: Vec<String> = regions.iter().take(NAMED_REGIONS).map(|name| quoted(name)).collect();
    if regions.len() > NAMED_REGIONS {
        names.push(format!("and {} more, which `rtrace profile` marks", regions.len() - NAMED_REGIONS));
    }
    let calls = count(summary.throttled);
    let names = names.join(", ");
    Some(format!(
        "{calls} calls were throttled, so they are counted and their time is their callers': {names}"
    ))
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", brief(name, NAME_CHARS))
}
