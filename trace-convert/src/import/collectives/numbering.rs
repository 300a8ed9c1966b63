//! Giving the parts of one collective the same number in every member.
//!
//! All members start a group's collectives in the same order. But their recordings may begin at different places in it.

use super::identify::Part;

/// A collective that has no number of its own gets its step's times this, plus its place in that step.
const PER_STEP: u64 = 1_000_000;

/// Numbers the parts of one group, which are in the order of their launches. They end up sorted by member.
pub fn number(parts: &mut [Part]) {
    parts.sort_by_key(|part| part.member);
    let mut members: Vec<&mut [Part]> = parts.chunk_by_mut(|a, b| a.member == b.member).collect();
    if members.iter().all(|parts| has_own_numbers(parts)) {
        return;
    }
    let has_steps = members.iter().all(|parts| parts.iter().any(|part| part.step.is_some()));
    if let [first, others @ ..] = &mut members[..]
        && !others.is_empty()
        && !has_steps
    {
        number_by_overlap(first, others);
        return;
    }
    for parts in members {
        number_by_launch(parts, has_steps);
    }
}

fn has_own_numbers(parts: &[Part]) -> bool {
    parts[0].sequence.is_some() && parts.is_sorted_by(|a, b| a.sequence < b.sequence)
}

/// A part that was launched before the recording began may have ended before it in another member, and gets no number.
fn number_by_launch(parts: &mut [Part], has_steps: bool) {
    let mut step = None;
    let mut count = 0;
    for part in parts {
        if part.launched.is_none() || (has_steps && part.step.is_none()) {
            part.sequence = None;
            continue;
        }
        if has_steps && part.step != step {
            step = part.step;
            count = 0;
        }
        part.sequence = Some(step.unwrap_or(0).wrapping_mul(PER_STEP).wrapping_add(count));
        count += 1;
    }
}

/// Members in one file have one clock, and the parts of one collective overlap.
fn number_by_overlap(first: &mut [Part], others: &mut [&mut [Part]]) {
    let shifts: Vec<i64> = others.iter().map(|parts| shift_from(first, parts)).collect();
    let lowest = shifts.iter().copied().min().unwrap_or(0).min(0);
    count_from(-lowest as u64, first);
    for (parts, shift) in others.iter_mut().zip(shifts) {
        count_from((shift - lowest) as u64, parts);
    }
}

fn count_from(first_number: u64, parts: &mut [Part]) {
    for (number, part) in (first_number..).zip(parts) {
        part.sequence = Some(number);
    }
}

/// How many places later in `reference` the parts of `own` have their partners: the median of what the overlaps say.
fn shift_from(reference: &[Part], own: &[Part]) -> i64 {
    let mut shifts = Vec::new();
    for (index, part) in own.iter().enumerate() {
        let partner = reference.partition_point(|other| other.end < part.start);
        if reference
            .get(partner)
            .is_some_and(|other| other.start <= part.end && other.operation == part.operation)
        {
            shifts.push(partner as i64 - index as i64);
        }
    }
    shifts.sort_unstable();
    shifts.get(shifts.len() / 2).copied().unwrap_or(0)
}
