//! Which processes behave alike.
//!
//! Two are as far apart as the share of their time that would have to move, from one region to another, to
//! make their profiles equal.

use std::collections::BTreeMap;

use rayon::prelude::*;
use trace_core::read::{Process, Run};
use trace_core::text::stable_hash;

use crate::profile::Tallies;
use crate::scope::Window;

/// Processes are alike up to so many times the distance at which half of them are from the typical profile,
/// within these bounds.
const SPREAD: f64 = 3.0;
const NEAR: [f64; 2] = [0.02, 0.15];
/// Past this many groups, a process that fits none stays alone without starting one.
const MOST_GROUPS: usize = 256;

/// Exclusive time by the hash of a region's name, in the order of the hashes.
type Profile = Vec<(u64, f64)>;

fn profile_of(process: &Process) -> Profile {
    let rows = Tallies::of(&[(process, Window::ALL)], true).rows();
    let hashed =
        rows.iter().map(|row| (stable_hash(row.name.as_bytes()) ^ row.kind as u64, row.exclusive_ns as f64));
    // All of an unannotated program's own work is in no region.
    let life = process.extent().map_or(0, |(start, end)| end - start) as f64;
    let outside = (life - rows.iter().map(|row| row.exclusive_ns as f64).sum::<f64>()).max(0.0);
    BTreeMap::from_iter(hashed.chain([(0, outside)])).into_iter().collect()
}

fn distance(one: &Profile, other: &Profile) -> f64 {
    let (mut others, mut common) = (other.iter().peekable(), 0.0);
    for &(region, ns) in one {
        while others.next_if(|other| other.0 < region).is_some() {}
        common += others.next_if(|other| other.0 == region).map_or(0.0, |other| other.1.min(ns));
    }
    let all: f64 = one.iter().chain(other).map(|(_, ns)| ns).sum();
    (all - 2.0 * common) / all.max(1.0)
}

/// The median of `values` and as many zeros as make `count`.
fn median(mut values: Vec<f64>, count: usize) -> f64 {
    let Some(index) = (count.saturating_sub(1) / 2).checked_sub(count - values.len()) else { return 0.0 };
    *values.select_nth_unstable_by(index, f64::total_cmp).1
}

/// Every process's index, in groups that behave alike. The most typical of each comes first in it.
pub fn alike(run: &Run) -> Vec<Vec<usize>> {
    let profiles: Vec<Profile> = run.processes().par_iter().map(profile_of).collect();
    if profiles.is_empty() {
        return Vec::new();
    }
    let mut by_region = BTreeMap::<u64, Vec<f64>>::new();
    profiles.iter().flatten().for_each(|&(region, ns)| by_region.entry(region).or_default().push(ns));
    let typical: Profile =
        by_region.into_iter().map(|(region, all)| (region, median(all, profiles.len()))).collect();
    let distances: Vec<f64> = profiles.iter().map(|profile| distance(profile, &typical)).collect();
    let near = (SPREAD * median(distances.clone(), profiles.len())).clamp(NEAR[0], NEAR[1]);

    let mut order = Vec::from_iter(0..profiles.len());
    order.sort_by(|&a, &b| distances[a].total_cmp(&distances[b]));
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for index in order {
        let fits = |group: &&mut Vec<usize>| distance(&profiles[group[0]], &profiles[index]) <= near;
        match groups.iter_mut().take(MOST_GROUPS).find(fits) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups
}
