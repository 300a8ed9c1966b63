//! The part of a run that an analysis looks at.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use trace_core::read::{Process, Run};
use trace_core::{LocalNs, RunNs, TIME_LIMIT};

/// A set of ranks, written `0,4-7` or `all`. The default is all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ranks(Option<Vec<RangeInclusive<u32>>>);

impl Ranks {
    /// Whether any process of `run` is in the set.
    pub fn has_any_of(&self, run: &Run) -> bool {
        run.processes().iter().any(|process| self.contains(process.meta.rank))
    }

    /// As a sentence has it: `rank 3`, or `ranks 0,4-7`.
    pub fn in_words(&self) -> String {
        let is_one = matches!(self.0.as_deref(), Some([only]) if only.start() == only.end());
        format!("{} {self}", if is_one { "rank" } else { "ranks" })
    }

    /// Whether `rank` is in the set.
    pub fn contains(&self, rank: u32) -> bool {
        self.0.as_ref().is_none_or(|ranges| ranges.iter().any(|range| range.contains(&rank)))
    }
}

impl FromIterator<u32> for Ranks {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        let mut ranks = Vec::from_iter(ranks);
        ranks.sort_unstable();
        Self(Some(ranks.chunk_by(|a, b| b - a <= 1).map(|run| run[0]..=run[run.len() - 1]).collect()))
    }
}

impl FromStr for Ranks {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim() == "all" {
            return Ok(Self::default());
        }
        let range = |part: &str| {
            let part = part.trim();
            let rank = |text: &str| {
                text.trim().parse::<u32>().map_err(|_| {
                    format!("{part:?} is not a rank or a range of ranks; write a list such as 0,4-7")
                })
            };
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match (rank(first)?, rank(last)?) {
                (first, last) if first <= last => Ok(first..=last),
                (first, last) => Err(format!("the range {part} runs backwards; write {last}-{first}")),
            }
        };
        Ok(Self(Some(text.split(',').map(range).collect::<Result<_, _>>()?)))
    }
}

impl fmt::Display for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(ranges) = &self.0 else { return f.pad("all") };
        let part = |range: &RangeInclusive<u32>| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.pad(&ranges.iter().map(part).collect::<Vec<_>>().join(","))
    }
}

/// Some ranks, over the time `from..to`. The default is the whole run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    /// The ranks whose processes count.
    pub ranks: Ranks,
    /// The first instant that counts.
    pub from: Option<RunNs>,
    /// The first instant that no longer counts.
    pub to: Option<RunNs>,
}

impl Scope {
    /// The window on the clock of `process`, unless none of that process is in scope.
    pub(crate) fn window(&self, process: &Process) -> Option<Window> {
        Some(self.any_window(process))
            .filter(|window| window.from < window.to && self.ranks.contains(process.meta.rank))
    }

    /// The same whatever its rank, and perhaps empty.
    pub(crate) fn any_window(&self, process: &Process) -> Window {
        let from = self.from.map_or(0, |time| process.local_from_run(time));
        Window { from, to: self.to.map_or(TIME_LIMIT, |time| process.local_from_run(time)) }
    }

    /// The processes of `run` that are in scope, each with its window.
    pub(crate) fn select<'a>(&self, run: &'a Run) -> Vec<(&'a Process, Window)> {
        run.processes().iter().filter_map(|process| Some((process, self.window(process)?))).collect()
    }
}

/// A stretch of one process's time.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Window {
    pub from: LocalNs,
    pub to: LocalNs,
}

impl Window {
    pub const ALL: Self = Self { from: 0, to: TIME_LIMIT };

    /// The nearest time in the window, or its end.
    #[inline]
    pub fn clip(self, time: LocalNs) -> LocalNs {
        time.max(self.from).min(self.to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_parse_and_print() {
        let ranks: Ranks = "0, 4-7,4294967295".parse().unwrap();
        assert_eq!((0..10).filter(|&rank| ranks.contains(rank)).collect::<Vec<_>>(), [0, 4, 5, 6, 7]);
        assert_eq!(ranks.to_string(), "0,4-7,4294967295");
        assert_eq!(Ranks::from_iter([5, 0, 4, 5, 6]).to_string(), "0,4-6");
        assert!(Ranks::default().contains(u32::MAX));
        assert_eq!(Ranks::default().to_string().parse(), Ok(Ranks::default()));
    }

    #[test]
    fn bad_ranks_are_explained() {
        for text in ["", "1,", "-1", "1-", "1-2-3", "one", "4294967296"] {
            assert!(text.parse::<Ranks>().unwrap_err().contains("such as 0,4-7"), "{text}");
        }
        assert!("7-4".parse::<Ranks>().unwrap_err().contains("write 4-7"));
    }
}
