//! Sampled counters as series, against the rates that were planted.

use fastrand::Rng;
use tempfile::TempDir;
use trace_analysis::lookup::{Rate, rates, series};
use trace_analysis::{Counter, SeriesIndex};
use trace_core::codec::SampleBuilder;
use trace_core::codec::builder::Builder;
use trace_core::read::Run;
use trace_core::samples::{PathId, SampledCounter, SampledThread, Sampling, StateTimes, Trigger};
use trace_core::zoom::TileKey;
use trace_core::{LocalNs, meta};

use crate::open_files;

const MS: u64 = 1_000_000;

/// A thread that is recorded between these milliseconds. Each counter has a name, a period and its samples' times.
fn run_of(recorded: &[[u64; 2]], counters: &[(&str, u64, Vec<LocalNs>)]) -> (Run, TempDir) {
    let defined = counters.iter().map(|&(name, period, _)| SampledCounter { name: name.into(), period });
    let sampling = Sampling { period_ns: MS, counters: defined.collect(), ..Sampling::default() };
    let mut samples = SampleBuilder::new(sampling, "app");
    let thread = samples.thread(SampledThread::default());
    for &[from, to] in recorded {
        samples.state(
            thread,
            from * MS,
            StateTimes { running_ns: (to - from) * MS, ..StateTimes::default() },
        );
    }
    for (index, (_, _, times)) in counters.iter().enumerate() {
        for &time in times {
            samples.sample(thread, Trigger::counter(index), time, PathId::LOST);
        }
    }
    let mut builder = Builder::new(Vec::new(), &meta::Process::default());
    builder.add_samples(samples);
    open_files([builder.finish().unwrap()])
}

fn rates_of(run: &Run) -> Vec<Rate> {
    rates(&run.processes()[0], &run.processes()[0].tracks[0]).unwrap()
}

/// The times after `from_ms` and up to `to_ms`, `step_us` apart.
fn every(step_us: u64, from_ms: u64, to_ms: u64) -> Vec<LocalNs> {
    (from_ms * MS..=to_ms * MS).step_by(step_us as usize * 1000).skip(1).collect()
}

fn value_at(rate: &Rate, ms: u64) -> Option<f64> {
    let (_, value) = rate.changes().take_while(|&(time, _)| time <= ms * MS).last()?;
    value.map(|value| (value * 1000.0).round() / 1000.0)
}

#[test]
fn a_rate_follows_its_bursts_and_is_unknown_in_a_pause() {
    let times = [every(1000, 100, 200), every(100, 200, 300), every(500, 700, 800)].concat();
    let (run, _dir) =
        run_of(&[[100, 600], [700, 800]], &[("page-faults", 50, times), ("branches", 1, vec![])]);
    let [rate] = &rates_of(&run)[..] else { panic!("only one counter has samples") };
    assert_eq!(rate.counter.name(&run.processes()[0]), "~page-faults per second");
    let values = [50, 150, 250, 450, 650, 750, 850].map(|ms| value_at(rate, ms));
    assert_eq!(values, [None, Some(50_000.0), Some(500_000.0), Some(0.0), None, Some(100_000.0), None]);

    let [listed] = series(&run).unwrap()[..] else { panic!("the run has one series") };
    assert_eq!((listed.id.counter, listed.range.map(f64::round)), (Some(Counter::Rate(0)), [0.0, 500_000.0]));
    let (process, track) = run.track(listed.id.track);
    let index = SeriesIndex::build(process, track).unwrap();
    for (ms, wanted) in [(250, 500_000.0), (450, 0.0), (650, f64::NAN)] {
        let key = TileKey::covering(0, ms * MS + 1000, ms * MS + 1001).next().unwrap();
        let points = index.tile(track, listed.id.counter, key).unwrap();
        assert_eq!(points[0].value().round().to_bits(), f64::to_bits(wanted), "{ms} ms");
    }
}

#[test]
fn the_area_under_a_rate_is_the_count() {
    for seed in 0..50 {
        let rng = &mut Rng::with_seed(seed);
        let mut times = Vec::new();
        for _ in 0..rng.usize(1..10) {
            let burst = rng.u64(1..900 * MS);
            let width = 1 << rng.u32(..26);
            times.extend((0..rng.usize(1..200)).map(|_| burst + rng.u64(..width)));
        }
        times.sort_unstable();
        let count = 7.0 * times.len() as f64;
        let (run, _dir) = run_of(&[[0, 400], [400, 1000]], &[("page-faults", 7, times)]);
        let steps = rates_of(&run).remove(0).steps;
        let area: f64 = steps.iter().map(|step| step.value * (step.end - step.start) as f64 / 1e9).sum();
        assert!((area - count).abs() < 1e-6, "seed {seed}: {area} of {count}");
        assert!(steps.windows(2).all(|pair| pair[0].end == pair[1].start), "seed {seed}");
        assert_eq!([steps[0].start, steps[steps.len() - 1].end], [0, 1000 * MS]);
    }
}

#[test]
fn instructions_per_cycle_need_both_counters_and_enough_samples() {
    let cycles = [every(100, 0, 200), every(1000, 300, 320)].concat();
    let instructions = [every(100, 0, 100), every(400, 100, 200), every(1000, 300, 320)].concat();
    let recorded = [[0, 200], [300, 320]];
    let (run, _dir) =
        run_of(&recorded, &[("instructions", 2000, instructions), ("cycles", 1000, cycles.clone())]);
    let rates = rates_of(&run);
    let counters = Vec::from_iter(rates.iter().map(|rate| rate.counter));
    assert_eq!(counters, [Counter::Rate(0), Counter::Rate(1), Counter::InstructionsPerCycle]);
    assert_eq!([55, 155, 250, 310].map(|ms| value_at(&rates[2], ms)), [Some(2.0), Some(0.5), None, None]);

    let (run, _dir) = run_of(&recorded, &[("instructions", 2000, vec![]), ("cycles", 1000, cycles)]);
    assert_eq!(Vec::from_iter(rates_of(&run).iter().map(|rate| rate.counter)), [Counter::Rate(1)]);
}
