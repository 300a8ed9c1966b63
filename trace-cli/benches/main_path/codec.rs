//! The encoder and the decoder alone, on one core, with a real program's events.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use trace_core::codec::encode_slots;
use trace_core::codec::simd::Level;
use trace_core::codec::{ChunkEncoder, Columns, TrackState, Visitor};
use trace_core::format::ring::{Slot, Slots, enter_word, leave_word};
use trace_core::model::ticks::{ClockPair, TickMap};
use trace_core::read::{Options, Run, Track};
use trace_core::{LocalNs, NameId, Open};

use crate::figures::{Measurements, Scale, Targets};

const TICKS_PER_NS: u64 = 4;

/// Events as a ring has them.
struct Ring {
    slots: Vec<Slot>,
    noise: Option<fastrand::Rng>,
}

impl Ring {
    fn push(&mut self, time: LocalNs, word: u64) {
        let noise_ns = self.noise.as_mut().map_or(0, |noise| noise.u64(..10));
        let previous_ticks = self.slots.last().map_or(0, |slot| slot.ticks);
        let ticks = ((time + noise_ns) * TICKS_PER_NS).max(previous_ticks);
        self.slots.push(Slot { ticks, word });
    }
}

impl Visitor for Ring {
    fn enter(&mut self, time: LocalNs, name: NameId, _: &[Open]) {
        self.push(time, enter_word(name));
    }

    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        self.push(time, leave_word(open.name));
    }
}

/// What encoding costs for each event.
struct EncodingCost {
    seconds: f64,
    bytes: f64,
}

/// Does all that the writer does between the ring and the file.
///
/// With `noise`, each time gains up to 9 ns, as if from a counter that is exact to the nanosecond.
fn encode(track: &Track, noise: Option<fastrand::Rng>) -> EncodingCost {
    let mut ring = Ring { slots: Vec::new(), noise };
    let mut state = TrackState::new(track.meta.id, track.meta.kind);
    let mut columns = Columns::default();
    let clock_pairs = [0, 1 << 20].map(|ns| ClockPair { ticks: ns * TICKS_PER_NS, ns });
    let mut frame = Vec::new();
    let mut seconds = 0.0;
    let mut bytes = 0;
    let mut events = 0;
    for index in 0..track.chunks().len() {
        ring.slots.clear();
        track.visit_chunk(index, &mut ring);
        let start = Instant::now();
        let slots = Slots::new(0, &ring.slots, &[]);
        let mut position = 0;
        while position < slots.end() {
            let mut chunk = ChunkEncoder::new(&mut state, &mut columns);
            let mut tick_map = TickMap::new(clock_pairs.to_vec());
            position = encode_slots(slots, position, slots.end(), &mut tick_map, &mut chunk);
            frame.clear();
            chunk.finish(&mut frame, 0, position);
            bytes += frame.len();
        }
        seconds += start.elapsed().as_secs_f64();
        events += position;
    }
    EncodingCost { seconds: seconds / events as f64, bytes: bytes as f64 / events as f64 }
}

/// A visitor that uses every event's name and time, so that none can be optimised away.
#[derive(Default)]
struct Sum {
    spans: u64,
    digest: u64,
}

impl Visitor for Sum {
    fn leave(&mut self, end: LocalNs, open: Open, _: &[Open]) {
        self.spans += 1;
        self.digest = self.digest.wrapping_add((end - open.start) ^ u64::from(open.name.0));
    }
}

/// Reads, checks, decompresses and visits the track. Returns the seconds for each event.
fn decode(track: &Track) -> f64 {
    let mut sum = Sum::default();
    let start = Instant::now();
    track.visit(&mut sum);
    black_box(sum.digest);
    assert_eq!(2 * sum.spans, track.records());
    start.elapsed().as_secs_f64() / track.records() as f64
}

/// Millions of events a second, with one set of vector instructions.
#[derive(Default)]
struct Rates {
    encoding: Measurements,
    noisy_encoding: Measurements,
    decoding: Measurements,
}

pub fn measure(trace: &Path, scale: &Scale, targets: &mut Targets) {
    let run = Run::read_native(&[trace], &Options::default()).unwrap();
    let track = &run.processes()[0].tracks[0];
    let mut levels: Vec<(Level, Rates)> = Level::available().map(|level| (level, Rates::default())).collect();
    let mut plain_bytes = 0.0;
    let mut noisy_bytes = 0.0;
    for _ in 0..scale.rounds {
        // The best level comes last, and stays in force.
        for (level, rates) in &mut levels {
            level.make_ceiling();
            let plain = encode(track, None);
            let noisy = encode(track, Some(fastrand::Rng::with_seed(1)));
            rates.encoding.push(1e-6 / plain.seconds);
            rates.noisy_encoding.push(1e-6 / noisy.seconds);
            rates.decoding.push(1e-6 / decode(track));
            plain_bytes = plain.bytes;
            noisy_bytes = noisy.bytes;
        }
    }
    println!("\n| Millions of SQLite's events a second | Encoding | The same with noise | Decoding |");
    for (level, Rates { encoding, noisy_encoding, decoding }) in levels.iter().rev() {
        println!("| {level:?} | {encoding:.0} | {noisy_encoding:.0} | {decoding:.0} |");
    }
    println!("  bytes per event, without names or index: {plain_bytes:.2}, and {noisy_bytes:.2} with noise");
    let (_, best) = levels.last().unwrap();
    targets.at_least("encoder, M events/s", best.encoding.median(), 300.0);
    targets.at_least("decoder, M events/s", best.decoding.median(), 500.0);
}
