//! The questions that may read every event.

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use trace_analysis::{
    self as analysis, Call, Efficiency, Finding, Frame, Launch, Listing, Matches, Means, Message, Overlay,
    Pattern, Ranks, RegionProfile, Scope, Series, Summary, Traffic, Tree, View,
};
use trace_core::RunNs;
use trace_core::read::{Options, Pick, Run};

use crate::Progress;
use crate::local::Local;

/// The matrix has at most this many rows.
const SIDE: usize = 256;
/// A comparison lists this many paths, those that changed most.
const CHANGES: usize = 2000;

/// A long question.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Study {
    Summary,
    /// Which counters and marks there are.
    Series,
    /// Which processes behave alike.
    Alike,
    /// Every launch of the process with this index.
    Launches(usize),
    /// About so many messages at most, of the whole run or within a stretch.
    Messages(usize, Option<Range<RunNs>>),
    /// So many waits and legs of the critical path at most, in a stretch.
    Overlay(usize, Range<RunNs>),
    Matches(Pattern, Scope),
    /// See [`analysis::next_match`].
    NextMatch {
        pattern: Pattern,
        ranks: Ranks,
        past: (RunNs, Option<Call>),
        forward: bool,
    },
    Profile(Scope),
    Tree(Scope, View),
    Traffic(Scope),
    Findings(Scope),
    /// What has changed since the run at this path, which is on the same machine.
    Comparison(PathBuf),
}

/// When a message is sent and when it arrives, and the indexes of its two processes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Flight {
    pub times: [RunNs; 2],
    pub processes: [u32; 2],
}

/// Messages. Any number from the start are a fair sample.
#[derive(Debug, Serialize, Deserialize)]
pub struct Arrows {
    /// All that is known of each.
    pub messages: Vec<Message>,
    /// As little of each as tells whether it is in view.
    pub flights: Vec<Flight>,
    /// What part of the messages they are.
    pub part: f64,
}

/// Why a part of a run was slow.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Findings {
    pub findings: Vec<Finding>,
    pub efficiency: Option<Efficiency>,
    pub unexplained_receives: u64,
}

/// One call path in the other run and in this.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct PathChange {
    pub path: Vec<Frame>,
    pub before: Means,
    pub after: Means,
}

/// Another run, and this.
#[derive(Debug, Serialize, Deserialize)]
pub struct Comparison {
    /// Their lengths.
    pub duration_ns: [u64; 2],
    /// How many ranks each has.
    pub ranks: [usize; 2],
    /// The paths that changed most.
    pub changes: Vec<PathChange>,
    /// How many there are in all.
    pub paths: usize,
    /// Whether events are missing from the other run.
    pub is_incomplete: bool,
}

/// What the [`Study`] of the same name asks for.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Outcome {
    Summary(Summary),
    Series(Vec<Series>),
    Alike(Vec<Vec<usize>>),
    Launches(Vec<Launch>),
    Messages(Arrows),
    Overlay(Overlay),
    Matches(Matches),
    NextMatch(Option<Call>),
    Profile(Vec<RegionProfile>),
    Tree(Tree),
    Traffic(Traffic),
    Findings(Findings),
    Comparison(Comparison),
}

impl Study {
    pub(crate) fn outcome(&self, local: &Local) -> Result<Outcome, String> {
        let run = &*local.run;
        Ok(match self {
            Self::Summary => Outcome::Summary(analysis::summary(run)),
            Self::Series => Outcome::Series(analysis::series(run)),
            Self::Alike => Outcome::Alike(analysis::alike(run)),
            Self::Launches(process) => {
                let process = run.processes().get(*process).ok_or("there is no such process")?;
                let mut all = analysis::launches(process);
                if process.meta.is_imported() {
                    all.extend(analysis::flows(process));
                    all.sort_by_key(|launch| launch.work.start);
                }
                Outcome::Launches(all)
            }
            Self::Messages(most, within) => {
                Outcome::Messages(Arrows::of(run, &Listing { most: *most, within: within.clone(), seed: 0 }))
            }
            Self::Overlay(most, within) => Outcome::Overlay(analysis::overlay(run, within.clone(), *most)),
            Self::Matches(pattern, scope) => {
                Outcome::Matches(analysis::matches(run, scope, &pattern.matcher()?))
            }
            Self::NextMatch { pattern, ranks, past, forward } => {
                Outcome::NextMatch(analysis::next_match(run, ranks, &pattern.matcher()?, *past, *forward))
            }
            Self::Profile(scope) => Outcome::Profile(analysis::profile(run, scope)),
            Self::Tree(scope, view) => Outcome::Tree(analysis::tree(run, scope, *view)),
            Self::Traffic(scope) => Outcome::Traffic(analysis::traffic(run, scope, SIDE)),
            Self::Findings(scope) => {
                let analysis::Analysis { findings, efficiency, unexplained_receives, .. } =
                    analysis::analyze(run, scope, analysis::USUAL_THRESHOLD);
                Outcome::Findings(Findings { findings, efficiency, unexplained_receives })
            }
            Self::Comparison(path) => {
                let options = Options { pick: Pick::Newest, ..local.options.clone() };
                let other =
                    trace_convert::open(&[crate::local::from_home(path)], &options, &Progress::default());
                Outcome::Comparison(Comparison::of(&other.map_err(|error| error.to_string())?, run)?)
            }
        })
    }
}

impl Arrows {
    fn of(run: &Run, listing: &Listing) -> Self {
        let analysis::Messages { listed: mut messages, part, .. } = analysis::messages(run, listing);
        messages.sort_unstable_by_key(|message| message.lot);
        let flight = |message: &Message| {
            let ends = [message.sent, message.received];
            Flight {
                times: ends.map(|end| end.time_in(run)),
                processes: ends.map(|end| end.track.process as u32),
            }
        };
        Self { flights: messages.iter().map(flight).collect(), messages, part }
    }
}

impl Comparison {
    fn of(before: &Run, after: &Run) -> Result<Self, String> {
        if let Some(table) =
            before.processes().iter().chain(after.processes()).find(|one| one.table_ns.is_some())
        {
            return Err(format!("{} is a time table, which has no call paths", table.path().display()));
        }
        let diff = analysis::diff([before, after]);
        let change = |change: &analysis::Change| PathChange {
            path: diff.path(change),
            before: change.before,
            after: change.after,
        };
        Ok(Self {
            duration_ns: diff.duration_ns,
            ranks: diff.ranks,
            changes: diff.changes.iter().take(CHANGES).map(change).collect(),
            paths: diff.changes.len(),
            is_incomplete: before.problems().iter().any(|problem| problem.incomplete),
        })
    }
}
