//! What is written is read back, whole and through any window.

use fastrand::Rng;
use trace_core::codec::SampleBuilder;
use trace_core::codec::builder::Builder;
use trace_core::format::samples::BLOCK_LEN;
use trace_core::read::Run;
use trace_core::samples::{PathId, SampledThread, StateSlice, StateTimes, Trigger};
use trace_core::{LocalNs, TIME_LIMIT};

use super::job::process;
use crate::sample_script::{BINARY, SampleScript, ThreadScript, file_of, random_times, stack_of};
use crate::{Folder, bytes, sealed};

const START: LocalNs = 1_000_000;

pub fn trace_of(samples: SampleBuilder) -> Vec<u8> {
    let mut builder = Builder::new(Vec::new(), &process("solver", 7, START));
    builder.add_samples(samples);
    builder.finish().unwrap()
}

fn script_of(run: &Run) -> SampleScript {
    SampleScript::read(&run.processes()[0]).unwrap()
}

fn as_array(times: StateTimes) -> [u64; 3] {
    [times.running_ns, times.preempted_ns, times.blocked_ns]
}

/// The time in each state during `from..to`, with a mixed slice spread evenly, in floating point.
fn model_times(thread: &ThreadScript, from: LocalNs, to: LocalNs) -> [f64; 3] {
    let mut sums = [0.0; 3];
    for slice in &thread.slices {
        let overlap_ns = slice.end().min(to).saturating_sub(slice.start.max(from));
        for (sum, ns) in sums.iter_mut().zip(as_array(slice.times)) {
            *sum += ns as f64 * overlap_ns as f64 / slice.times.total_ns() as f64;
        }
    }
    sums
}

#[test]
fn samples_and_states_come_back_whole_and_through_any_window() {
    let folder = Folder::new();
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let most_slices = if seed == 0 { 3 * BLOCK_LEN } else { rng.usize(1..60) };
        let script = SampleScript::random(rng, 7, START, most_slices);
        let file = trace_of(script.builder());
        let run = folder.open(&if rng.bool() { sealed(&file) } else { file });
        assert!(script_of(&run) == script, "seed {seed}");
        assert!(run.problems().is_empty() && run.processes()[0].is_only_sampled());
        let end_of = |thread: &ThreadScript| thread.slices.last().unwrap().end();
        assert_eq!(run.duration() as u64, script.threads.iter().map(end_of).max().unwrap() - START);

        for (track, thread) in run.processes()[0].tracks.iter().zip(&script.threads) {
            let read = track.sampled.as_ref().unwrap();
            assert_eq!(read.summary.states, thread.state_times());
            assert_eq!(read.summary.samples, thread.clock_times().len() as u64);
            // The edges of slices, of samples and of blocks are where a window is most likely to go wrong.
            let mut edges = thread.clock_times();
            edges.extend(thread.slices.iter().map(|slice| slice.start));
            let mut block_edges = Vec::from_iter(thread.clock_times().into_iter().step_by(BLOCK_LEN));
            block_edges.extend(thread.slices.iter().step_by(BLOCK_LEN).map(|slice| slice.start));
            for _ in 0..12 {
                let mut any_time = || {
                    let edges = if rng.bool() { &edges } else { &block_edges };
                    rng.choice(edges).unwrap() + rng.u64(..3) - 1
                };
                let [from, to] = [any_time(), any_time()];
                let times = read.samples(Trigger::CLOCK, from, to).map(|sample| sample.time);
                let wanted = thread.clock_times().into_iter().filter(|time| (from..to).contains(time));
                assert!(times.eq(wanted), "seed {seed}, {from}..{to}");

                let times = read.state_times(from, to);
                let listed =
                    ThreadScript { slices: read.states(from, to).collect(), ..ThreadScript::default() };
                assert_eq!(listed.state_times(), times, "seed {seed}, {from}..{to}");
                let model = model_times(thread, from, to);
                assert_eq!(times.total_ns() as f64, model.iter().sum::<f64>().round());
                for (ns, model_ns) in as_array(times).into_iter().zip(model) {
                    assert!((ns as f64 - model_ns).abs() < 4.0, "seed {seed}, {from}..{to}");
                }
            }
        }
    }
}

#[test]
fn the_parts_of_a_slice_add_up_to_the_slice() {
    let rng = &mut Rng::with_seed(1);
    for round in 0..5000 {
        let most_ns = 1 << rng.u32(..60);
        let slice = StateSlice { start: rng.u64(..1000), times: random_times(rng, most_ns) };
        let mut cuts = vec![0, TIME_LIMIT];
        cuts.extend((0..4).map(|_| rng.u64(..slice.end() + 2)));
        cuts.sort_unstable();
        let mut sum = StateTimes::default();
        for pair in cuts.windows(2) {
            let part = slice.clipped(pair[0], pair[1]);
            assert_eq!(part.start, pair[0].clamp(slice.start, slice.end()), "round {round}");
            assert_eq!(part.end(), pair[1].clamp(slice.start, slice.end()), "round {round}");
            sum.add(&part.times);
        }
        assert_eq!(sum, slice.times, "round {round}");
    }
}

#[test]
fn a_frame_has_its_function_binary_file_and_inlining() {
    let stack = vec![("main".to_string(), 1), ("solve".into(), 2), ("step".into(), 3)];
    let mut thread = ThreadScript::busy(7, "main", START, 2 * START);
    thread.samples.insert(Trigger::CLOCK, vec![(START, stack.clone())]);
    let folder = Folder::new();
    let run = folder.open(&trace_of(SampleScript::new(vec![thread]).builder()));
    let process = &run.processes()[0];
    let stacks = process.samples.as_ref().unwrap().stacks();
    let sample = process.tracks[0].sampled.as_ref().unwrap().samples(Trigger::CLOCK, 0, TIME_LIMIT).next();
    let frames = stacks.frames(sample.unwrap().path);
    assert_eq!(Vec::from_iter(frames.iter().map(|frame| frame.is_inlined)), [false, false, true]);
    for (frame, (name, _)) in frames.iter().zip(&stack) {
        let function = stacks.function(frame.function);
        assert_eq!([&*function.name, &*function.binary], [name, BINARY]);
        assert_eq!([&*function.file, &*frame.file], [file_of(name), file_of(name)]);
    }
}

#[test]
fn a_whole_stack_starts_after_the_code_that_only_starts_its_thread() {
    let cases: [(&[&str], &[&str]); 5] = [
        (&["__libc_start_main", "__libc_start_call_main", "main", "f"], &["main", "f"]),
        (&["start_thread", "worker"], &["worker"]),
        (&["libc.so.6+0x100", "libc.so.6+0x200", "libc.so.6+0x300"], &["libc.so.6+0x300"]),
        (&["__libc_start_main"], &["__libc_start_main"]),
        (&[], &["_start"]),
    ];
    let mut builder = SampleScript::new(Vec::new()).builder();
    builder.thread(SampledThread::default());
    let paths: Vec<PathId> = cases.iter().map(|(functions, _)| builder.path(functions)).collect();
    let folder = Folder::new();
    let run = folder.open(&trace_of(builder));
    let stacks = run.processes()[0].samples.as_ref().unwrap().stacks();
    for (path, (_, wanted)) in paths.into_iter().zip(cases) {
        assert_eq!(Vec::from_iter(stack_of(stacks, path).into_iter().map(|(name, _)| name)), wanted);
    }
}

#[test]
fn a_copy_on_a_clock_that_runs_faster_or_backwards_is_sound() {
    let script = SampleScript::random(&mut Rng::with_seed(2), 7, START, 50);
    let folder = Folder::new();
    let run = folder.open(&trace_of(script.builder()));
    let copy_with = |new_time: &dyn Fn(LocalNs) -> LocalNs| {
        let mut file = bytes::file_of(&bytes::frames(&trace_of(script.builder()))[..1]);
        let all_time = 0..TIME_LIMIT;
        run.processes()[0].write_moved_samples(&mut file, 0, &[all_time], new_time).unwrap();
        let path = folder.write("copy.rtrace", &file);
        let copy = crate::open(&path);
        let copied = script_of(&copy);
        assert!(!crate::mentions(&copy, "damaged"), "{:?}", copy.problems());
        copied
    };
    let doubled = copy_with(&|time| 2 * time + 5);
    for (copy, thread) in doubled.threads.iter().zip(&script.threads) {
        assert!(copy.clock_times().into_iter().eq(thread.clock_times().into_iter().map(|time| 2 * time + 5)));
        assert_eq!(as_array(copy.state_times()), as_array(thread.state_times()).map(|ns| 2 * ns));
    }
    let backwards = copy_with(&|time| u64::MAX - time);
    assert_eq!(backwards.threads[0].clock_times().len(), script.threads[0].clock_times().len());
}
