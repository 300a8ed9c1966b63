//! All tracks of a process but its devices' streams, summed into one row.

use serde::{Deserialize, Serialize};
use trace_core::read::{Run, TrackIndex};
use trace_core::zoom::{BINS, TileKey};
use trace_core::{Category, TrackKind};

use crate::samples::{SampleCache, SampledTrack};

/// What a process's tracks do in each bin of a tile.
#[derive(Debug, Serialize, Deserialize)]
pub struct Activity {
    /// The nanoseconds that the tracks spend in each category.
    pub shares: Vec<[u64; Category::ALL.len()]>,
    /// The nanoseconds for which the threads that have only samples run. It is empty if there are no such threads.
    pub running: Vec<u64>,
    /// How many tracks have begun and not yet ended.
    pub tracks: Vec<u32>,
    /// Whether the bin holds any part of a span, however short, or any such running.
    pub touched: Vec<bool>,
}

impl Activity {
    pub(super) fn of(run: &Run, samples: &SampleCache, process_index: usize, key: TileKey) -> Self {
        let process = &run.processes()[process_index];
        let mut sum = Self {
            shares: vec![Default::default(); BINS],
            running: Vec::new(),
            tracks: vec![0; BINS],
            touched: vec![false; BINS],
        };
        for (track_index, track) in process.tracks.iter().enumerate() {
            // Each device has a row of its own.
            if track.meta.kind == TrackKind::Device {
                continue;
            }
            if track.depth() == 0
                && !process.is_dormant(track)
                && let Some(sampled) =
                    samples.track(run, TrackIndex { process: process_index, track: track_index })
            {
                sum.add_running(&sampled, key);
                continue;
            }
            let Some((start, end)) = track.extent() else { continue };
            if track.depth() == 0 {
                continue;
            }
            let tile = track.tile(key);
            for bin in 0..BINS {
                let has_span = tile.depths[bin] > 0;
                let is_alive = has_span || (start..=end).contains(&key.bin_start(bin));
                sum.touched[bin] |= has_span;
                sum.tracks[bin] += u32::from(is_alive);
                for (category, ns) in &tile.shares {
                    let share = &mut sum.shares[bin][*category as usize];
                    *share = share.saturating_add(ns[bin]);
                }
            }
        }
        sum
    }

    fn add_running(&mut self, track: &SampledTrack, key: TileKey) {
        self.running.resize(BINS, 0);
        for (index, bin) in track.bins(&[key]).into_iter().enumerate() {
            let running_ns = (f64::from(bin.states.running()) / 255.0 * key.bin_ns() as f64) as u64;
            self.running[index] = self.running[index].saturating_add(running_ns);
            self.touched[index] |= running_ns > 0;
            self.tracks[index] += u32::from(bin.states != Default::default());
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        size_of_val(&self.running[..])
            + size_of_val(&self.shares[..])
            + size_of_val(&self.tracks[..])
            + size_of_val(&self.touched[..])
    }
}
