//! Which processes behave alike.
//!
//! The *distance* between two is the share of their time that would have to move, from one region to another, to make
//! their profiles equal. The *typical* profile has the median of each region's time.

use std::collections::BTreeMap;

use rayon::prelude::*;
use trace_core::read::{Cancel, Cancelled, Process, Run};
use trace_core::text::stable_hash;

use super::flat::FlatSums;
use super::functions::FunctionSums;
use crate::base::scope::{ScopedProcess, Window};

/// A cluster's radius is this many times the median distance from the typical profile, within the two bounds below.
const RADIUS_PER_MEDIAN_DISTANCE: f64 = 3.0;
const MIN_RADIUS: f64 = 0.02;
const MAX_RADIUS: f64 = 0.15;
/// Only the first so many clusters take further members. A process that fits none of them stays alone.
const MAX_OPEN_CLUSTERS: usize = 256;
/// Stands for the time in no region, which is all of an unannotated program's own work.
const OUTSIDE_REGIONS: u64 = 0;

/// One region's exclusive time.
struct RegionTime {
    /// A hash of the region's name and kind.
    region: u64,
    ns: f64,
}

/// A flat profile, in the order of its regions' hashes.
type HashedProfile = Vec<RegionTime>;

/// Every process's index, in clusters that behave alike. The most typical of each cluster comes first in it.
pub fn similar_ranks(run: &Run) -> Result<Vec<Vec<usize>>, Cancelled> {
    let profiles: Vec<_> =
        Cancel::whole_or_cancelled(|| run.processes().par_iter().map(profile_of).collect())?;
    if profiles.is_empty() {
        return Ok(Vec::new());
    }
    let typical = typical_profile(&profiles);
    let distances: Vec<f64> = profiles.iter().map(|profile| distance(profile, &typical)).collect();
    let median_distance = median(distances.clone(), profiles.len());
    let radius = (RADIUS_PER_MEDIAN_DISTANCE * median_distance).clamp(MIN_RADIUS, MAX_RADIUS);

    let mut most_typical_first = Vec::from_iter(0..profiles.len());
    most_typical_first.sort_by(|&a, &b| distances[a].total_cmp(&distances[b]));
    let mut clusters: Vec<Vec<usize>> = Vec::new();
    for index in most_typical_first {
        let mut open_clusters = clusters.iter_mut().take(MAX_OPEN_CLUSTERS);
        match open_clusters.find(|cluster| distance(&profiles[cluster[0]], &profiles[index]) <= radius) {
            Some(cluster) => cluster.push(index),
            None => clusters.push(vec![index]),
        }
    }
    Ok(clusters)
}

/// The time in each of the process's regions. A process that has only samples goes by its functions.
fn profile_of(process: &Process) -> HashedProfile {
    let whole = [ScopedProcess { process, window: Window::ALL }];
    let mut by_region = BTreeMap::new();
    if process.is_only_watched() {
        for row in FunctionSums::of(&whole, false).into_profile().functions {
            *by_region.entry(stable_hash(row.function.name.as_bytes())).or_default() += row.self_ns as f64;
        }
    }
    for row in FlatSums::of(&whole, true).into_profile().regions {
        by_region.insert(stable_hash(row.name.as_bytes()) ^ row.kind as u64, row.exclusive_ns as f64);
    }
    let lifetime_ns = process.extent().or(process.lifetime()).map_or(0, |(start, end)| end - start) as f64;
    let inside_ns: f64 = by_region.values().sum();
    by_region.insert(OUTSIDE_REGIONS, (lifetime_ns - inside_ns).max(0.0));
    by_region.into_iter().map(|(region, ns)| RegionTime { region, ns }).collect()
}

fn typical_profile(profiles: &[HashedProfile]) -> HashedProfile {
    let mut times_by_region = BTreeMap::<u64, Vec<f64>>::new();
    for time in profiles.iter().flatten() {
        times_by_region.entry(time.region).or_default().push(time.ns);
    }
    let typical_time = |(region, times)| RegionTime { region, ns: median(times, profiles.len()) };
    times_by_region.into_iter().map(typical_time).collect()
}

fn distance(one: &HashedProfile, other: &HashedProfile) -> f64 {
    let mut others = other.iter().peekable();
    let mut common_ns = 0.0;
    for own in one {
        while others.next_if(|other| other.region < own.region).is_some() {}
        if let Some(other) = others.next_if(|other| other.region == own.region) {
            common_ns += other.ns.min(own.ns);
        }
    }
    let both_ns: f64 = one.iter().chain(other).map(|time| time.ns).sum();
    (both_ns - 2.0 * common_ns) / both_ns.max(1.0)
}

/// The median of `values` and as many zeros as make `count`.
fn median(mut values: Vec<f64>, count: usize) -> f64 {
    let zeros = count - values.len();
    let Some(index) = (count.saturating_sub(1) / 2).checked_sub(zeros) else { return 0.0 };
    let (_, median, _) = values.select_nth_unstable_by(index, f64::total_cmp);
    *median
}
