//! The members of a communicator, in space that does not grow with the size of a regular one.

use std::fmt;

use super::malformed::Malformed;

/// Ranks at equal steps, such as 0 to 65,535 or every eighth from 3 on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Progression {
    /// The first rank.
    pub first: u32,
    /// What each rank adds to the one before, modulo 2^32.
    pub step: u32,
    /// How many ranks there are.
    pub count: u32,
}

impl Progression {
    fn at(self, offset: u32) -> u32 {
        self.first.wrapping_add(self.step.wrapping_mul(offset))
    }
}

/// A list of world ranks. Equal lists have equal progressions, however they were made.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "read", serde(try_from = "Vec<Progression>", into = "Vec<Progression>"))]
pub struct Members {
    /// Each progression, after the place in the list at which it begins.
    parts: Vec<(usize, Progression)>,
}

impl Members {
    /// No list that is stored as progressions is longer. A few bytes could else stand for any amount of work.
    pub const MAX_LEN: usize = 1 << 24;

    /// How many ranks the list has.
    pub fn len(&self) -> usize {
        self.parts.last().map_or(0, |(start, last)| start + last.count as usize)
    }

    /// Whether the list has no rank.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// The rank at this place.
    #[inline]
    pub fn get(&self, place: usize) -> Option<u32> {
        let begun = self.parts.partition_point(|&(start, _)| start <= place);
        let &(start, progression) = self.parts[..begun].last()?;
        (place - start < progression.count as usize).then(|| progression.at((place - start) as u32))
    }

    /// The ranks, in order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.progressions()
            .flat_map(|progression| (0..progression.count).map(move |offset| progression.at(offset)))
    }

    /// The ranks, written out.
    pub fn to_vec(&self) -> Vec<u32> {
        self.iter().collect()
    }

    /// The progressions that make up the list.
    pub fn progressions(&self) -> impl ExactSizeIterator<Item = Progression> {
        self.parts.iter().map(|&(_, progression)| progression)
    }

    fn push(&mut self, rank: u32) {
        let len = self.len();
        match self.parts.last_mut() {
            Some((_, last)) if last.count == 1 => {
                last.step = rank.wrapping_sub(last.first);
                last.count = 2;
            }
            Some((_, last)) if last.at(last.count) == rank => last.count += 1,
            _ => self.parts.push((len, Progression { first: rank, step: 0, count: 1 })),
        }
    }
}

impl FromIterator<u32> for Members {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        let mut members = Self::default();
        for rank in ranks {
            members.push(rank);
        }
        members
    }
}

impl From<Vec<u32>> for Members {
    fn from(ranks: Vec<u32>) -> Self {
        ranks.into_iter().collect()
    }
}

impl TryFrom<Vec<Progression>> for Members {
    type Error = Malformed;

    fn try_from(progressions: Vec<Progression>) -> Result<Self, Malformed> {
        /// After so many of its ranks, the list's last part has a progression's step, whatever came before.
        const SETTLING_RANKS: u32 = 3;
        let mut members = Self::default();
        for progression in progressions {
            if members.len() + progression.count as usize > Self::MAX_LEN {
                return Err(Malformed("its communicator has too many members"));
            }
            for offset in 0..progression.count.min(SETTLING_RANKS) {
                members.push(progression.at(offset));
            }
            if let Some((_, last)) = members.parts.last_mut() {
                last.count += progression.count.saturating_sub(SETTLING_RANKS);
            }
        }
        Ok(members)
    }
}

impl From<Members> for Vec<Progression> {
    fn from(members: Members) -> Self {
        members.progressions().collect()
    }
}

impl<const N: usize> PartialEq<[u32; N]> for Members {
    fn eq(&self, ranks: &[u32; N]) -> bool {
        self.iter().eq(*ranks)
    }
}

impl fmt::Debug for Members {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_progressions_give_the_list_of_their_ranks() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut ranks = Vec::new();
            let mut progressions = Vec::new();
            for _ in 0..random.usize(..5) {
                let [first, step, count] = [random.u32(..6), random.i32(-2..3) as u32, random.u32(..7)];
                ranks.extend((0..count).map(|offset| first.wrapping_add(step.wrapping_mul(offset))));
                progressions.push(Progression { first, step, count });
            }
            let members = Members::try_from(progressions).unwrap();
            assert_eq!((members.to_vec(), members.len()), (ranks.clone(), ranks.len()));
            assert!((0..=ranks.len()).all(|place| members.get(place) == ranks.get(place).copied()));
            assert_eq!(members, Members::from(ranks));
        }
    }

    #[test]
    fn a_list_past_the_limit_is_refused() {
        let of_count = |count| Members::try_from(vec![Progression { first: 0, step: 1, count }; 2]);
        assert_eq!(of_count(1 << 23).unwrap().len(), Members::MAX_LEN);
        assert!(of_count((1 << 23) + 1).is_err());
    }
}
