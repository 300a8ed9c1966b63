//! Losses and repairs: counted by track, and told in few sentences.

use std::collections::{BTreeMap, BTreeSet};

use trace_core::read::{Run, TrackIndex};
use trace_core::text::brief;
use trace_core::{LossCause, NameId};

use crate::units;

/// A sentence names this many tracks, and counts the rest.
const NAMED_TRACKS: usize = 3;
/// A sentence shows this many characters of a name.
const NAME_CHARS: usize = 60;

/// A way in which a trace differs from a whole and balanced one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    Loss(LossCause),
    Unfinished,
}

impl Flaw {
    /// What happened, said of one and of many.
    fn phrases(self) -> [&'static str; 2] {
        match self {
            Self::Loss(LossCause::Dropped) => ["event was dropped", "events were dropped"],
            Self::Loss(LossCause::StrayLeave) => [
                "stray leave named a region that was not open, and was ignored",
                "stray leaves named regions that were not open, and were ignored",
            ],
            Self::Loss(LossCause::MissingLeave) => [
                "region had a missing leave, and was closed with the region around it",
                "regions had missing leaves, and were closed with the regions around them",
            ],
            Self::Loss(LossCause::TimeReversed) => [
                "time ran backwards, and was moved up to the one before it",
                "times ran backwards, and were moved up to the ones before them",
            ],
            Self::Unfinished => [
                "region is unfinished, and counts up to its process's last event",
                "regions are unfinished, and count up to their process's last event",
            ],
        }
    }
}

/// For each flaw and track, a count and the first region concerned.
#[derive(Default)]
pub struct Losses(BTreeMap<Flaw, BTreeMap<TrackIndex, (u64, NameId)>>);

impl Losses {
    pub fn add(&mut self, flaw: Flaw, track: TrackIndex, count: u64, name: NameId) {
        if count > 0 {
            let (sum, first) = self.0.entry(flaw).or_default().entry(track).or_default();
            *sum = sum.saturating_add(count);
            if *first == NameId::NONE {
                *first = name;
            }
        }
    }

    /// Adds those of later chunks.
    pub fn merge(&mut self, later: Self) {
        for (flaw, tracks) in later.0 {
            tracks.into_iter().for_each(|(track, (count, name))| self.add(flaw, track, count, name));
        }
    }

    pub fn count(&self, flaw: Flaw) -> u64 {
        let tracks = self.0.get(&flaw).into_iter().flat_map(BTreeMap::values);
        tracks.fold(0, |sum, &(count, _)| sum.saturating_add(count))
    }

    /// One for each kind. One slip in a program can unbalance its regions in several ways, so those share one.
    pub fn sentences(&self, run: &Run) -> impl Iterator<Item = String> {
        let clauses = self.0.iter().map(|(&flaw, tracks)| {
            let mut places: Vec<String> = tracks
                .iter()
                .take(NAMED_TRACKS)
                .map(|(&track, &(_, name))| place(run, track, name))
                .collect();
            if tracks.len() > NAMED_TRACKS {
                places.push(format!("and on {} more", units::count((tracks.len() - NAMED_TRACKS) as u64)));
            }
            let count = self.count(flaw);
            let phrase = flaw.phrases()[usize::from(count != 1)];
            (flaw, format!("{} {phrase}: {}", units::count(count), places.join(", ")))
        });
        let (others, unbalanced): (Vec<_>, Vec<_>) = clauses
            .partition(|(flaw, _)| matches!(flaw, Flaw::Loss(LossCause::Dropped | LossCause::TimeReversed)));
        let unbalanced =
            unbalanced.into_iter().map(|(_, clause)| clause).reduce(|all, next| all + "; " + &next);
        others.into_iter().map(|(_, clause)| clause).chain(unbalanced)
    }
}

/// Says which regions were throttled, if any was.
pub fn throttling_sentence(calls: u64, regions: &BTreeSet<String>) -> Option<String> {
    const NAMED: usize = 20;
    let mut names: Vec<String> = regions.iter().take(NAMED).map(|name| quoted(name)).collect();
    if regions.len() > NAMED {
        names.push(format!("and {} more, which `rtrace profile` marks", regions.len() - NAMED));
    }
    let (calls, names) = (units::count(calls), names.join(", "));
    (!regions.is_empty()).then(|| {
        format!("{calls} calls were throttled, so they are counted and their time is their callers': {names}")
    })
}

fn place(run: &Run, index: TrackIndex, name: NameId) -> String {
    let (process, track) = run.track(index);
    let kind = if track.is_nested() { "thread" } else { "track" };
    let place = format!("on {kind} {} of {}", quoted(&track.meta.name), process.label());
    match name {
        NameId::NONE => place,
        name => format!("{} {place}", quoted(&process.names().get(name).text)),
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", brief(name, NAME_CHARS))
}
