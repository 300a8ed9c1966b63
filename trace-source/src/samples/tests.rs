//! Tiles of samples against a thread that is simulated tick by tick.

use std::fs::File;
use std::sync::Arc;

use tempfile::TempDir;
use trace_analysis::{Pattern, Ranks, Scope};
use trace_core::codec::{SampleBuilder, builder::Builder};
use trace_core::meta;
use trace_core::read::{Cancel, TrackIndex};
use trace_core::samples::{SampledThread, Sampling, StateTimes, Trigger};
use trace_core::text::mix;
use trace_core::zoom::TileKey;

use crate::{
    Answer, Band, BandImage, BandRegion, Progress, Query, Ribbon, RunLocation, SampleTile, Source, StackView,
    Stretch, Subject, request,
};

const TICK: u64 = 1 << 10;
const TICKS_PER_PERIOD: usize = 16;
const PERIOD: u64 = TICK * TICKS_PER_PERIOD as u64;
/// From this level on, tiles come from the index.
const INDEX_LEVEL: u32 = 21;
const TRACK: TrackIndex = TrackIndex { process: 0, track: 0 };
const LEAVES: [&str; 3] = ["a", "b", "c"];

/// What a thread does in one tick. The order is that of `StateShares`.
#[derive(Clone, Copy, PartialEq)]
enum State {
    User,
    Kernel,
    Preempted,
    Blocked,
}

/// One tick, with the leaf of the sample that stands for it.
type Tick = (State, Option<&'static str>);

/// A thread that works for whole periods, each in user code or in the kernel, and is put off the processor at random.
fn simulate(seed: u64, periods: u64) -> Vec<Tick> {
    let mut draws = (0..).map(|number| mix(seed << 32 | number));
    let mut draw = |below: u64| draws.next().unwrap() % below;
    let mut ticks = Vec::new();
    for period in 0..periods {
        let is_kernel = draw(5) == 0 && period + 1 < periods;
        let tick =
            if is_kernel { (State::Kernel, None) } else { (State::User, Some(LEAVES[draw(3) as usize])) };
        for _ in 0..TICKS_PER_PERIOD {
            if draw(40) == 0 {
                let state = if draw(2) == 0 { State::Preempted } else { State::Blocked };
                let longest = if draw(50) == 0 { 5000 } else { 30 };
                ticks.extend((0..=draw(longest)).map(|_| (state, None)));
            }
            ticks.push(tick);
        }
    }
    ticks
}

fn open(fill: impl FnOnce(&mut SampleBuilder, u32)) -> (TempDir, Source) {
    let dir = tempfile::tempdir().unwrap();
    let mut samples = SampleBuilder::new(Sampling { period_ns: PERIOD, ..Sampling::default() }, "/bin/app");
    let thread =
        samples.thread(SampledThread { system_id: 7, name: "main".into(), ..SampledThread::default() });
    fill(&mut samples, thread);
    let process = meta::Process { pid: 7, run: "test".into(), ..Default::default() };
    let mut trace = Builder::new(File::create(dir.path().join("a.rtrace")).unwrap(), &process);
    trace.add_samples(samples);
    trace.finish().unwrap();
    let location = RunLocation { paths: vec![dir.path().into()], ..RunLocation::default() };
    let source = Source::open(&location, None, &Progress::default()).unwrap();
    (dir, source)
}

fn open_ticks(ticks: &[Tick]) -> (TempDir, Source) {
    open(|samples, thread| {
        let mut start = 0;
        for alike in ticks.chunk_by(|a, b| a.0 == b.0) {
            let ns = alike.len() as u64 * TICK;
            let mut times = StateTimes::default();
            match alike[0].0 {
                State::User | State::Kernel => times.running_ns = ns,
                State::Preempted => times.preempted_ns = ns,
                State::Blocked => times.blocked_ns = ns,
            }
            samples.state(thread, start, times);
            start += ns;
        }
        let user_ticks = (1..).zip(ticks).filter_map(|(end, &(_, leaf))| Some((end, leaf?)));
        for (end, leaf) in user_ticks.skip(TICKS_PER_PERIOD - 1).step_by(TICKS_PER_PERIOD) {
            let path = samples.path(&["main", leaf]);
            samples.sample(thread, Trigger::CLOCK, end * TICK, path);
        }
    })
}

/// A thread that always runs, with one sample for each of these stacks.
fn open_stacks(stacks: &[Vec<&str>]) -> (TempDir, Source) {
    open(|samples, thread| {
        samples.state(
            thread,
            0,
            StateTimes { running_ns: stacks.len() as u64 * PERIOD, ..StateTimes::default() },
        );
        for (number, stack) in (1..).zip(stacks) {
            let path = samples.path(stack);
            samples.sample(thread, Trigger::CLOCK, number * PERIOD, path);
        }
    })
}

fn tile(source: &Source, key: TileKey, view: StackView) -> SampleTile {
    match source.answer(&Query::Samples(TRACK, key, view)).unwrap() {
        Answer::Samples(tile) => tile,
        other => panic!("{other:?}"),
    }
}

fn names_in(tile: &SampleTile, bin: usize) -> Vec<&str> {
    let levels = tile.stack_of(&tile.bins[bin]).map_or(&[][..], |stack| &stack.levels);
    levels.iter().map(|frame| &*tile.functions[frame.function as usize].name).collect()
}

#[test]
fn every_bin_has_the_sample_and_the_states_of_the_simulated_thread() {
    for seed in 0..3 {
        // This is more than one block of samples.
        let ticks = simulate(seed, 12_000);
        let (_dir, source) = open_ticks(&ticks);
        let end = ticks.len() as u64 * TICK;
        for level in [10, 13, 16, 20, INDEX_LEVEL, 22, 24, 31] {
            let keys = Vec::from_iter(TileKey::covering(level, 0, end));
            for &key in keys.iter().step_by(keys.len().div_ceil(8)).chain(keys.last()) {
                let tile = tile(&source, key, StackView::Whole);
                for (index, bin) in tile.bins.iter().enumerate() {
                    let [from, to] =
                        [index, index + 1].map(|bin| (key.bin_start(bin).min(end) / TICK) as usize);
                    let is_running = |tick: &&Tick| matches!(tick.0, State::User | State::Kernel);
                    let leaves = Vec::from_iter(ticks[from..to].iter().filter(is_running).map(|tick| tick.1));
                    let shown = names_in(&tile, index).last().copied();
                    if bin.states.is_asleep() {
                        assert_eq!(shown, None);
                    } else if level <= INDEX_LEVEL {
                        let offset = key.snapshot_time(index) - key.bin_start(index);
                        let picked = leaves.get((offset * leaves.len() as u64 / key.bin_ns()) as usize);
                        assert_eq!(shown, picked.copied().flatten(), "seed {seed}, {key:?}, bin {index}");
                    } else {
                        assert!(leaves.contains(&shown) || (leaves.is_empty() && shown.is_none()));
                    }
                    for (state, share) in bin.states.to_array().into_iter().enumerate() {
                        let ticks_in_state =
                            ticks[from..to].iter().filter(|tick| tick.0 as usize == state).count();
                        let expected = 255.0 * (ticks_in_state as u64 * TICK) as f64 / key.bin_ns() as f64;
                        assert!(
                            (f64::from(share) - expected).abs() <= 2.0,
                            "seed {seed}, {key:?}, bin {index}"
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn in_a_slice_of_mixed_states_a_sample_is_as_strong_as_the_thread_runs() {
    let (_dir, source) = open(|samples, thread| {
        samples.state(
            thread,
            0,
            StateTimes { running_ns: PERIOD, preempted_ns: PERIOD, blocked_ns: 2 * PERIOD },
        );
        let path = samples.path(&["main"]);
        samples.sample(thread, Trigger::CLOCK, 4 * PERIOD, path);
    });
    let key = TileKey::covering((4 * PERIOD / 256).ilog2(), 0, 1).next().unwrap();
    for bin in tile(&source, key, StackView::Whole).bins {
        assert_eq!((bin.stack, bin.strength, bin.states.to_array()), (Some(0), 64, [64, 0, 64, 127]));
    }
}

#[test]
fn a_compact_row_keeps_the_hot_leaf_under_its_callers() {
    let trunk = ["main", "t1", "t2", "t3", "t4", "t5", "t6", "t7"];
    let under_trunk = |tail: &[&'static str]| [&trunk, tail].concat();
    let mut stacks = vec![under_trunk(&["hot"]); 20];
    stacks.extend([under_trunk(&["x", "y", "deep"]), under_trunk(&[]), vec!["main", "t1", "early"]]);
    let (_dir, source) = open_stacks(&stacks);
    let key = TileKey::covering(PERIOD.ilog2(), 0, 1).next().unwrap();

    let compact = tile(&source, key, StackView::Compact);
    assert_eq!(names_in(&compact, 0), ["t3", "t4", "t5", "t6", "t7", "hot"]);
    assert_eq!(names_in(&compact, 20), ["t3", "t4", "t5", "t6", "t7", "deep"]);
    assert_eq!(names_in(&compact, 21), ["t3", "t4", "t5", "t6", "t7"]);
    assert_eq!(names_in(&compact, 22), ["main", "t1", "early"]);
    let deep = compact.stack_of(&compact.bins[20]).unwrap();
    assert_eq!(
        Vec::from_iter(deep.levels.iter().map(|frame| frame.lacks_caller)),
        [true, false, false, false, false, true]
    );
    assert_eq!(names_in(&tile(&source, key, StackView::Whole), 20), stacks[20]);
    assert_eq!(names_in(&tile(&source, key, StackView::Innermost), 20), ["deep"]);

    let depth_in = |view| source.ask(request::StackDepths { view }, &Cancel::default()).unwrap()[&TRACK];
    assert_eq!([StackView::Compact, StackView::Whole].map(depth_in), [6, 11]);
}

#[test]
fn a_search_finds_each_run_of_samples_and_its_facts_count_them() {
    let leaves = ["a", "b", "b", "a", "a", "a", "b", "a"];
    let (_dir, source) = open_stacks(&leaves.map(|leaf| vec!["main", leaf]));
    let pattern = Pattern::Exact("a".into());
    let step = |time, forward| {
        let past = (time, Some(TRACK));
        let request =
            request::NextSampledMatch { pattern: pattern.clone(), ranks: Ranks::default(), past, forward };
        let found = source.ask(request, &Cancel::default()).unwrap().unwrap();
        (found.stretch.first / PERIOD, found.samples)
    };
    let period = PERIOD as i64;
    assert_eq!([0, 3, 7].map(|start| step(start * period, true)), [(3, 3), (7, 1), (0, 1)]);
    assert_eq!([0, 3, 7].map(|start| step(start * period, false)), [(7, 1), (0, 1), (3, 3)]);

    let request = request::SampledMatches { pattern, scope: Scope::default() };
    let totals = source.ask(request, &Cancel::default()).unwrap();
    assert_eq!((totals.samples, totals.ns_by_track[&TRACK]), (5, 5 * PERIOD));
    let wider = Stretch { first: PERIOD, ..totals.longest.unwrap().stretch };
    let Answer::Stretch(facts) = source.answer(&Query::Stretch(wider)).unwrap() else { panic!() };
    assert_eq!((facts.samples, facts.all_samples, facts.states.running_ns), (3, 5, 5 * PERIOD));
    assert_eq!(Vec::from_iter(facts.stack.iter().map(|frame| &*frame.function.name)), ["a", "main"]);

    let reversed = Stretch { track: TRACK, first: 2, last: 1, subject: Subject::States };
    assert!(source.answer(&Query::Stretch(reversed)).is_err());
}

#[test]
fn a_band_shows_a_thread_that_has_only_samples() {
    let ticks = simulate(9, 100);
    let (_dir, source) = open_ticks(&ticks);
    let band = Band {
        ribbons: Arc::new([Ribbon::Track(TRACK)]),
        per_row: 1,
        level: 10,
        first: 0,
        columns: ticks.len() + 5,
    };
    let Answer::Band(image) = source.answer(&Query::Band(band)).unwrap() else { panic!() };
    for (column, &(state, leaf)) in ticks.iter().enumerate() {
        let shown = match image.regions.get(usize::from(image.snapshots[column])) {
            Some(BandRegion::Sampled(function)) => Some(&*function.name),
            _ => None,
        };
        assert_eq!(shown, leaf);
        assert_eq!(image.busiest[column] == 255, matches!(state, State::User | State::Kernel));
    }
    assert_eq!(image.snapshots[ticks.len()..], [BandImage::ABSENT; 5]);
}
