//! Adding up the tallies of all chunks, on all cores.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::read::{Process, Track};

use super::count::count_part;
use super::let_go::whole_time;
use super::meter::time_in_table;
use super::parts::TrackPart;
use super::regions::{RegionKey, RegionNumbers, RegionTable};
use super::tally::{RegionProfile, Tally};
use super::thread_time::{ThreadTime, TimeKind};
use crate::base::RegionKind;
use crate::base::scope::{ScopedProcess, Window};
use crate::training::inferred_waits;

/// What [`super::flat_profile`] finds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FlatProfile {
    /// Where all thread time went.
    pub time: ThreadTime,
    /// The regions, by exclusive time from the most, then by name.
    pub regions: Vec<RegionProfile>,
}

/// The flat profile of some processes, in a form that can be merged with that of others.
#[derive(Serialize, Deserialize)]
pub struct FlatSums {
    /// The key ends in whether the region is a system call.
    by_name_and_kind: BTreeMap<(String, RegionKind, bool), Tally>,
    time: ThreadTime,
}

impl FlatSums {
    /// With `with_totals`, the calls that have no events count too.
    pub fn of(processes: &[ScopedProcess], with_totals: bool) -> Self {
        let mut regions = RegionNumbers::default();
        let tables: Vec<RegionTable> =
            processes.iter().map(|scoped| regions.add(scoped.process.names())).collect();
        let region_count = regions.keys.len();

        let mut tracks = Vec::new();
        let mut parts = Vec::new();
        for (scoped, table) in processes.iter().zip(&tables) {
            for track in &scoped.process.tracks {
                for part in TrackPart::list(track, scoped.window) {
                    parts.push((tracks.len(), part, table));
                }
                tracks.push((scoped, track));
            }
        }
        let add_part = |mut tallies: DenseTallies,
                        (index, part, table): &(usize, TrackPart, &RegionTable)| {
            let (scoped, track) = tracks[*index];
            let process = scoped.process;
            let time =
                count_part(process, track, part, table, tallies.of_kind(RegionKind::of(track), region_count));
            tallies.time_by_track.entry(*index).or_default().merge(&time);
            tallies
        };
        let mut tallies = parts
            .par_iter()
            .fold(DenseTallies::default, add_part)
            .reduce(DenseTallies::default, DenseTallies::merge);

        let mut time = ThreadTime::default();
        for (index, mut of_track) in std::mem::take(&mut tallies.time_by_track) {
            let (scoped, track) = tracks[index];
            let process = scoped.process;
            move_inferred_waits(&mut of_track, scoped, track);
            match process.table_ns {
                Some(table_ns) if with_totals && track.is_nested() => {
                    add_thread(&mut time, process, track, time_in_table(process, track, table_ns));
                }
                _ if with_totals && track.is_nested() && track.has_let_go() => {
                    add_thread(
                        &mut time,
                        process,
                        track,
                        whole_time(process, track, &of_track, &track.let_go_sums()),
                    );
                }
                _ => add_thread(&mut time, process, track, of_track),
            }
        }
        if with_totals {
            for (scoped, table) in processes.iter().zip(&tables) {
                tallies.add_totals(scoped, table, region_count);
            }
        }
        Self { by_name_and_kind: tallies.into_named(&regions.keys), time }
    }

    pub fn merge(&mut self, other: Self) {
        self.time.merge(&other.time);
        for (key, more) in other.by_name_and_kind {
            self.by_name_and_kind.entry(key).or_insert(Tally::EMPTY).merge(&more);
        }
    }

    pub fn into_profile(self) -> FlatProfile {
        let tallies = self.by_name_and_kind.into_iter();
        let mut rows: Vec<_> =
            tallies.filter_map(|((name, kind, _), tally)| tally.into_row(name, kind)).collect();
        rows.sort_by_key(|row| Reverse(row.exclusive_ns));
        FlatProfile { time: self.time, regions: rows }
    }
}

/// Where one thread's time in `window` went.
pub fn time_of_thread(process: &Process, track: &Track, window: Window) -> ThreadTime {
    let mut regions = RegionNumbers::default();
    let table = regions.add(process.names());
    let new_tallies = || vec![Tally::EMPTY; regions.keys.len()];
    let count =
        |tallies: &mut Vec<Tally>, part: &TrackPart| count_part(process, track, part, &table, tallies);
    let of_parts: Vec<ThreadTime> =
        TrackPart::list(track, window).par_iter().map_init(new_tallies, count).collect();
    let mut time = ThreadTime::default();
    for of_part in &of_parts {
        time.merge(of_part);
    }
    time.move_counted_io();
    time
}

/// Makes a training thread's waits idle time. They have no spans, so without states they have counted as its own work.
fn move_inferred_waits(time: &mut ThreadTime, scoped: &ScopedProcess, track: &Track) {
    if track.sampled.is_some() || time.total_ns() == 0 {
        return;
    }
    // A cancelled profile is thrown away as a whole.
    for wait in inferred_waits(scoped.process, track).unwrap_or_default() {
        let counted_as = if wait.is_in_region { TimeKind::Compute } else { TimeKind::Unseen };
        let ns = scoped.window.clip(wait.period.end) - scoped.window.clip(wait.period.start);
        time.move_ns(ns, counted_as, TimeKind::Idle);
    }
}

/// Adds all the time of one thread to `sum`, and counts the thread if it has any.
fn add_thread(sum: &mut ThreadTime, process: &Process, track: &Track, mut time: ThreadTime) {
    if time.total_ns() == 0 {
        return;
    }
    time.move_counted_io();
    time.threads = 1;
    time.sampled_threads = track.sampled.is_some().into();
    if process.is_dormant(track) {
        time.dormant_threads = 1;
        time.mark_dormant();
    }
    sum.merge(&time);
}

/// One worker's tallies.
#[derive(Default)]
struct DenseTallies {
    /// By kind, then by region number. A kind has none until a track of that kind is met.
    by_kind: [Vec<Tally>; RegionKind::ALL.len()],
    /// By the track's number among all that are in scope.
    time_by_track: BTreeMap<usize, ThreadTime>,
}

impl DenseTallies {
    fn of_kind(&mut self, kind: RegionKind, region_count: usize) -> &mut [Tally] {
        let tallies = &mut self.by_kind[kind as usize];
        tallies.resize(region_count, Tally::EMPTY);
        tallies
    }

    /// Adds the calls of one process that have no events.
    fn add_totals(&mut self, scoped: &ScopedProcess, table: &RegionTable, region_count: usize) {
        for track in &scoped.process.tracks {
            let tallies = self.of_kind(RegionKind::of(track), region_count);
            for totals in &track.totals {
                let region = table.get(totals.name);
                tallies[region.number as usize].merge(&Tally::of_totals(totals, region.category));
            }
            for sum in track.let_go_sums().regions {
                let region = table.get(sum.totals.name);
                let mut tally = Tally::of_totals(&sum.totals, region.category);
                tally.counted_twice_ns = sum.counted_twice_ns;
                tally.bytes = sum.bytes;
                tallies[region.number as usize].merge(&tally);
            }
        }
    }

    fn merge(mut self, other: Self) -> Self {
        for (index, time) in other.time_by_track {
            self.time_by_track.entry(index).or_default().merge(&time);
        }
        for (tallies, others) in self.by_kind.iter_mut().zip(other.by_kind) {
            if tallies.is_empty() {
                *tallies = others;
                continue;
            }
            for (tally, other) in tallies.iter_mut().zip(&others) {
                tally.merge(other);
            }
        }
        self
    }

    /// `keys` has the key of each region number.
    fn into_named(self, keys: &[RegionKey]) -> BTreeMap<(String, RegionKind, bool), Tally> {
        let mut by_name_and_kind = BTreeMap::new();
        for (kind, tallies) in RegionKind::ALL.into_iter().zip(self.by_kind) {
            for (tally, &(name, is_system_call)) in tallies.into_iter().zip(keys) {
                if tally != Tally::EMPTY {
                    by_name_and_kind.insert((name.to_owned(), kind, is_system_call), tally);
                }
            }
        }
        by_name_and_kind
    }
}
