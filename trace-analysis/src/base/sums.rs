//! Arithmetic on times and counts that no trace, however damaged, can overflow.

use trace_core::RunNs;

/// Adds `more` to `sum`, which saturates.
#[inline]
pub fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

/// The sum of `values`, which saturates.
pub fn total(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, u64::saturating_add)
}

/// The time from `from` to `to`, or 0 if `to` is earlier.
#[inline]
pub fn between(from: RunNs, to: RunNs) -> u64 {
    to.saturating_sub(from).max(0) as u64
}

/// `ns` times `part` over `whole`.
#[inline]
pub fn scaled(ns: u64, part: u64, whole: u64) -> u64 {
    // Dividing 128 bits takes several times as long.
    if let Some(product) = ns.checked_mul(part) {
        return product / whole.max(1);
    }
    (u128::from(ns) * u128::from(part) / u128::from(whole.max(1))) as u64
}

/// The lower median, so that with two values it is the smaller.
pub fn median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values: Vec<T> = values.into_iter().collect();
    values.sort_unstable();
    values.get(values.len().checked_sub(1)? / 2).copied()
}
