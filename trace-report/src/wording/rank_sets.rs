//! Ranks within a sentence.

use trace_analysis::Ranks;

/// A set of ranks as a sentence has it: `rank 3`, or `ranks 0,4-7`.
pub fn ranks(ranks: &Ranks) -> String {
    let noun = if ranks.is_single() { "rank" } else { "ranks" };
    format!("{noun} {ranks}")
}

/// The words of [`ranks`] for a list of ranks in any order.
pub fn rank_list(list: &[u32]) -> String {
    ranks(&list.iter().copied().collect())
}
