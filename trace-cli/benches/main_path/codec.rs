//! The encoder and the decoder alone, on one core, with a real program's events.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use trace_core::chunk::{ChunkEncoder, Columns, TrackState, Visitor};
use trace_core::read::{Options, Run, Track};
use trace_core::ring::{Slot, Slots, encode_slots, enter_word, leave_word};
use trace_core::ticks::{ClockPair, TickMap};
use trace_core::vector::Level;
use trace_core::{LocalNs, NameId, Open};

use crate::{Samples, Scale, Targets};

const TICKS_PER_NS: u64 = 4;

/// Events as a ring has them.
struct Ring {
    slots: Vec<Slot>,
    noise: Option<fastrand::Rng>,
}

impl Ring {
    fn push(&mut self, time: LocalNs, word: u64) {
        let time = time + self.noise.as_mut().map_or(0, |noise| noise.u64(..10));
        let ticks = (time * TICKS_PER_NS).max(self.slots.last().map_or(0, |slot| slot.ticks));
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

/// Does all that the writer does between the ring and the file. Returns the seconds and the bytes for each event.
///
/// With `noisy`, each time gains up to 9 ns, as if from a counter that is exact to the nanosecond.
fn encode(track: &Track, noisy: bool) -> (f64, f64) {
    let mut ring = Ring { slots: Vec::new(), noise: noisy.then(|| fastrand::Rng::with_seed(1)) };
    let (mut state, mut columns) = (TrackState::new(track.meta.id, track.meta.kind), Columns::default());
    let pairs = [0, 1 << 20].map(|ns| ClockPair { ticks: ns * TICKS_PER_NS, ns });
    let (mut frame, mut seconds, mut bytes, mut events) = (Vec::new(), 0.0, 0, 0);
    for index in 0..track.chunks().len() {
        ring.slots.clear();
        track.visit_chunk(index, &mut ring);
        let (start, slots, mut at) = (Instant::now(), Slots::new(0, &ring.slots, &[]), 0);
        while at < slots.end() {
            let mut chunk = ChunkEncoder::new(&mut state, &mut columns);
            at = encode_slots(slots, at, slots.end(), &mut TickMap::new(pairs.to_vec()), &mut chunk);
            frame.clear();
            chunk.finish(&mut frame, 0, at);
            bytes += frame.len();
        }
        (seconds, events) = (seconds + start.elapsed().as_secs_f64(), events + at);
    }
    (seconds / events as f64, bytes as f64 / events as f64)
}

/// Uses every event's name and time.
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
    let (start, mut sum) = (Instant::now(), Sum::default());
    track.visit(&mut sum);
    black_box(sum.digest);
    assert_eq!(2 * sum.spans, track.records());
    start.elapsed().as_secs_f64() / track.records() as f64
}

pub fn measure(trace: &Path, scale: &Scale, targets: &mut Targets) {
    let run = Run::open(&[trace], &Options::default()).unwrap();
    let track = &run.processes()[0].tracks[0];
    let mut rows: Vec<(Level, [Samples; 3])> =
        Level::available().map(|level| (level, Default::default())).collect();
    let mut sizes = [0.0; 2];
    for _ in 0..scale.rounds {
        // The best comes last, and stays.
        for (level, rates) in &mut rows {
            level.make_ceiling();
            let (plain, noisy) = (encode(track, false), encode(track, true));
            sizes = [plain.1, noisy.1];
            rates
                .iter_mut()
                .zip([plain.0, noisy.0, decode(track)])
                .for_each(|(rate, time)| rate.0.push(1e-6 / time));
        }
    }
    println!("\n| Millions of SQLite's events a second | Encoding | The same with noise | Decoding |");
    for (level, [plain, noisy, decoded]) in rows.iter().rev() {
        println!("| {level:?} | {plain:.0} | {noisy:.0} | {decoded:.0} |");
    }
    println!("  bytes per event, without names or index: {:.2}, and {:.2} with noise", sizes[0], sizes[1]);
    let (_, [plain, _, decoded]) = rows.last().unwrap();
    targets.at_least("encoder, M events/s", plain.median(), 300.0);
    targets.at_least("decoder, M events/s", decoded.median(), 500.0);
}
