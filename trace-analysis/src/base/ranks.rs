//! Sets of ranks, as users write them.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use trace_core::read::Run;

/// A set of ranks, written `0,4-7` or `all`. The default is all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ranks {
    /// `None` stands for all ranks.
    ranges: Option<Vec<RangeInclusive<u32>>>,
}

/// Why a text is not a set of ranks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum RanksError {
    #[error("{part:?} is not a rank or a range of ranks; write a list such as 0,4-7")]
    NotARange { part: String },
    #[error("the range {part} runs backwards; write {last}-{first}")]
    Backwards { part: String, first: u32, last: u32 },
}

impl Ranks {
    /// Whether `rank` is in the set.
    pub fn contains(&self, rank: u32) -> bool {
        self.ranges.as_ref().is_none_or(|ranges| ranges.iter().any(|range| range.contains(&rank)))
    }

    /// Whether any process of `run` is in the set.
    pub fn has_any_of(&self, run: &Run) -> bool {
        run.processes().iter().any(|process| self.contains(process.meta.rank))
    }

    /// Whether the set is written as one rank.
    pub fn is_single(&self) -> bool {
        matches!(self.ranges.as_deref(), Some([only]) if only.start() == only.end())
    }
}

impl FromIterator<u32> for Ranks {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        let mut ranks = Vec::from_iter(ranks);
        ranks.sort_unstable();
        let consecutive = ranks.chunk_by(|lower, higher| higher - lower <= 1);
        let ranges = consecutive.map(|ranks| ranks[0]..=ranks[ranks.len() - 1]);
        Self { ranges: Some(ranges.collect()) }
    }
}

impl FromStr for Ranks {
    type Err = RanksError;

    fn from_str(text: &str) -> Result<Self, RanksError> {
        if text.trim() == "all" {
            return Ok(Self::default());
        }
        let ranges = text.split(',').map(parse_range).collect::<Result<_, _>>()?;
        Ok(Self { ranges: Some(ranges) })
    }
}

/// Reads `3` or `4-7`.
fn parse_range(part: &str) -> Result<RangeInclusive<u32>, RanksError> {
    let part = part.trim();
    let parse_rank =
        |text: &str| text.trim().parse().map_err(|_| RanksError::NotARange { part: part.into() });
    let (first, last) = part.split_once('-').unwrap_or((part, part));
    let first = parse_rank(first)?;
    let last = parse_rank(last)?;
    if first > last {
        return Err(RanksError::Backwards { part: part.into(), first, last });
    }
    Ok(first..=last)
}

impl fmt::Display for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(ranges) = &self.ranges else { return f.pad("all") };
        let mut parts = Vec::new();
        for range in ranges {
            if range.start() == range.end() {
                parts.push(range.start().to_string());
            } else {
                parts.push(format!("{}-{}", range.start(), range.end()));
            }
        }
        f.pad(&parts.join(","))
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
        let explanation = |text: &str| text.parse::<Ranks>().unwrap_err().to_string();
        for text in ["", "1,", "-1", "1-", "1-2-3", "one", "4294967296"] {
            assert!(explanation(text).contains("such as 0,4-7"), "{text}");
        }
        assert!(explanation("7-4").contains("write 4-7"));
    }
}
