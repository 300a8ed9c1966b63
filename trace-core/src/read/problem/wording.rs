//! The sentence for each problem, and the sentences that the reader stores in files as notes.

use std::fmt::{self, Display, Formatter};
use std::io;

use super::kind::{DeathCause, ProblemKind, RankRange};
use super::place::{ProblemPlace, ProcessLabel};
use super::record::Problem;
use crate::text::{brief, signal_name};
use crate::{RunNs, TrackId};

const MAX_LISTED_TAGS: usize = 8;
const MAX_LISTED_STRETCHES: usize = 8;
const MAX_RANK_LIST_CHARS: usize = 200;
const MAX_HOST_CHARS: usize = 64;
const NOTHING_LOST: &str = "what it recorded until then is here";

/// Where a problem goes in a list for users: in the alphabetical order of the sentences.
/// Problems that read alike have equal keys, and are listed once.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ListingKey {
    sentence: String,
    is_incomplete: bool,
}

impl ListingKey {
    pub fn of(problem: &Problem) -> Self {
        Self { sentence: problem.to_string(), is_incomplete: problem.is_incomplete() }
    }
}

impl Display for Problem {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        // An error's message names its file already.
        if !matches!(self.kind, ProblemKind::UnreadableFile { .. }) {
            write_place(out, &self.place)?;
        }
        write_statement(out, self)
    }
}

/// Writes the start of a problem's sentence.
fn write_place(out: &mut Formatter, place: &ProblemPlace) -> fmt::Result {
    match place {
        ProblemPlace::Run => Ok(()),
        ProblemPlace::Directory(directory) => write!(out, "{} ", directory.display()),
        ProblemPlace::File(file) | ProblemPlace::Track { file, .. } => write!(out, "{}: ", file.display()),
        ProblemPlace::Process { file, process } => write!(out, "{}: {process} ", file.display()),
    }
}

/// Writes what follows the place in a problem's sentence.
fn write_statement(out: &mut Formatter, problem: &Problem) -> fmt::Result {
    let count = problem.count;
    let track = match &problem.place {
        ProblemPlace::Track { name, .. } => name.as_str(),
        _ => "",
    };
    match &problem.kind {
        ProblemKind::SeveralRuns { newest_tag, other_tags } => write!(
            out,
            "holds {count} runs, and this is the newest ({newest_tag}); \
             pick another with --run ({}), or all with --run all",
            tag_list(other_tags)
        ),
        ProblemKind::MixedRuns => {
            write!(out, "these files are from {count} separate runs, and are taken as one")
        }
        ProblemKind::DuplicateProcesses => {
            out.write_str("this repeats processes of another file, so only that file's are counted")
        }
        ProblemKind::UnreadableFile { error } => out.write_str(error),
        ProblemKind::NotATrace => out.write_str("this JSON is no trace, and is left out"),

        ProblemKind::OpenedWithoutIndex => {
            out.write_str("the file is cut short or damaged: its index is missing")
        }
        ProblemKind::IndexMissing => out.write_str("its index is missing: it is cut short or damaged"),
        ProblemKind::EndMissing => {
            out.write_str("its end is missing: it is cut short, or has lost its .rings file")
        }
        ProblemKind::EndsBeforeRings => {
            out.write_str("it ends before its .rings file begins: it is cut short, or was copied too early")
        }
        ProblemKind::DamagedBytes { start, end } => write!(out, "bytes {start} to {end} are damaged"),
        ProblemKind::DamagedFrame { offset, cause } => {
            write!(out, "the frame at byte {offset} is damaged: {cause}")
        }
        ProblemKind::UnreadableRings { rings, cause } => {
            write!(out, "its last events, in {}, cannot be read: {cause}", rings.display())
        }
        ProblemKind::LostChunks => write!(out, "track \"{track}\" has lost chunks"),
        ProblemKind::UnreadableChunk { offset, cause } => write!(
            out,
            "the chunk at byte {offset} ({count} events of track \"{track}\") cannot be read: {cause}"
        ),

        ProblemKind::StillRunning => out.write_str("is still running; what it has recorded so far is here"),
        ProblemKind::StoppedEarly => write!(out, "stopped recording early; {NOTHING_LOST}"),
        ProblemKind::Died(cause) => write!(out, "did not finish cleanly ({cause}); {NOTHING_LOST}"),
        ProblemKind::EndUnknown => {
            out.write_str("did not finish cleanly, or the file is cut short; its last events may be missing")
        }
        ProblemKind::UnfinishedTimeTable => out.write_str(
            "is still running or did not finish cleanly, or the file is cut short; \
             its last calls may be missing",
        ),
        ProblemKind::DroppedEvents => {
            let noun = if count == 1 { "event" } else { "events" };
            let count = with_thousands_separators(count);
            write!(out, "dropped {count} {noun}, so some of its calls are missing from the figures")
        }

        ProblemKind::MissingRanks { run_tag, world_size, ranks, .. } => {
            write_missing_ranks(out, run_tag.as_deref(), *world_size, ranks)
        }
        ProblemKind::UnalignedClocks { clocks, first_rank, first_host } => {
            let host = brief(first_host, MAX_HOST_CHARS);
            write!(out, "the processes ran on {clocks} clocks; that of rank {first_rank} on {host}")?;
            if count > 1 {
                write!(out, " and {} more", count - 1)?;
            }
            out.write_str(" is unaligned, and lines up only as well as the hosts' dates")
        }
        ProblemKind::LetGo { kept } => write_kept_stretches(out, kept),
        ProblemKind::SharedRanks { first_rank, first_rank_processes } => write!(
            out,
            "ranks that come as several processes, which count as separate workers: {}. \
             Rank {first_rank} has {first_rank_processes}; if they are of different jobs, \
             open the files of one",
            with_thousands_separators(count)
        ),

        ProblemKind::Note { text, .. } => out.write_str(text),
    }
}

/// The times are rounded inwards, so that they can be given to `--from` and `--to` as they stand.
fn write_kept_stretches(out: &mut Formatter, kept: &[(RunNs, RunNs)]) -> fmt::Result {
    const NS_PER_MS: u64 = 1_000_000;
    let seconds = |ms: u64| format!("{}.{:03}s", ms / 1000, ms % 1000);
    let (earlier, listed) = kept.split_at(kept.len().saturating_sub(MAX_LISTED_STRETCHES));
    let mut texts = Vec::new();
    for &(start, end) in listed {
        let start_ms = start.unsigned_abs().div_ceil(NS_PER_MS);
        texts.push(format!(
            "{} to {}",
            seconds(start_ms),
            seconds(start_ms.max(end.unsigned_abs() / NS_PER_MS))
        ));
    }
    write!(out, "the flight recorder has kept only {}", texts.join(", "))?;
    if !earlier.is_empty() {
        write!(out, " and {} earlier stretches, which `rtrace info --json` lists", earlier.len())?;
    }
    out.write_str(
        ". Without --from and --to, totals by region, function and file are of the whole run. All else is of ",
    )?;
    out.write_str(if kept.len() == 1 {
        "that stretch"
    } else {
        "the last stretch, unless --from and --to choose another"
    })
}

fn write_missing_ranks(
    out: &mut Formatter,
    run_tag: Option<&str>,
    world_size: u32,
    ranks: &[RankRange],
) -> fmt::Result {
    match run_tag {
        Some(tag) => write!(out, "of run {tag}'s {world_size} ranks, ")?,
        None => write!(out, "of the job's {world_size} ranks, ")?,
    }
    let ranges: Vec<String> = ranks.iter().map(RankRange::to_string).collect();
    let list = brief(&ranges.join(","), MAX_RANK_LIST_CHARS);
    match ranks {
        [only] if only.first == only.last => write!(out, "rank {list} has")?,
        _ => write!(out, "ranks {list} have")?,
    }
    out.write_str(" no trace here, so some time, waits and messages are missing")
}

fn with_thousands_separators(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", with_thousands_separators(number / 1000), number % 1000),
    }
}

impl Display for RankRange {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        if self.first == self.last {
            write!(out, "{}", self.first)
        } else {
            write!(out, "{}-{}", self.first, self.last)
        }
    }
}

impl Display for ProcessLabel {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self.pid {
            Some(pid) => write!(out, "rank {} (pid {pid})", self.rank),
            None => write!(out, "rank {}", self.rank),
        }
    }
}

impl Display for DeathCause {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Signal(signal) => write!(out, "{} killed it", signal_name(*signal)),
            Self::ExecOrDirectExit => out.write_str("it called exec, or left by a direct system call"),
            Self::Unknown => out.write_str("a signal, a crash or exec"),
        }
    }
}

/// The first few of some runs' tags, as a list for a sentence.
pub(crate) fn tag_list(tags: &[String]) -> String {
    if tags.len() > MAX_LISTED_TAGS {
        format!("{}, …", tags[..MAX_LISTED_TAGS].join(", "))
    } else {
        tags.join(", ")
    }
}

/// The note for a ring file which says that an error stopped the recording.
pub(crate) fn recording_stopped_note(cause: &io::Error) -> String {
    format!("recording stopped early, and later events are missing: {cause}")
}

/// The note for a track whose ring begins `slots` slots after its last chunk ends.
pub(crate) fn gap_before_ring_note(track: TrackId, slots: u64) -> String {
    format!("about {slots} events of track {} are in neither the trace nor its rings", track.0)
}

/// The note on a process that went on after its sampler was killed.
pub(crate) fn sampler_stopped_note(process: ProcessLabel) -> String {
    format!("the sampler stopped before {process} ended, so its samples end early")
}

/// The note in a trace whose later samples did not fit.
pub(crate) fn samples_cut_note() -> String {
    "the trace reached max-size, so its samples end early".into()
}

/// The note that a merged file gets for a process whose own file was damaged.
pub(crate) fn copied_from_damage_note(process: ProcessLabel) -> String {
    format!("{process} was copied from a damaged file")
}

/// The note that a merged file gets for a process that had not ended.
pub(crate) fn copied_while_running_note(process: ProcessLabel) -> String {
    format!("{process} was still running when it was copied")
}

/// The note that a merged file gets for a process whose ring file was missing or damaged.
pub(crate) fn copied_without_rings_note(process: ProcessLabel) -> String {
    format!("{process} was copied without its last events")
}
