//! A released file with every frame of the sampler's. It must open for ever.

use std::collections::BTreeSet;
use std::path::Path;

use trace_core::samples::{Helpers, StateSlice, StateTimes, Trigger};

use super::job::{Trace, process, seen};
use crate::bytes::{self, DIRECTORY, Frame, SAMPLES, SAMPLING, STACKS, STATES, TILE};
use crate::open;
use crate::sample_script::{SampleScript, ThreadScript};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/v1-samples.rtrace");

/// The main thread has events too. The second has only samples and states.
fn script() -> SampleScript {
    let stack =
        |frames: &[(&str, u32)]| Vec::from_iter(frames.iter().map(|&(name, line)| (name.into(), line)));
    let slice = |start, [running_ns, preempted_ns, blocked_ns]: [u64; 3]| StateSlice {
        start,
        times: StateTimes { running_ns, preempted_ns, blocked_ns },
    };
    let of_clock = vec![
        (5000, stack(&[("main", 1), ("solve", 2), ("résidu", 3)])),
        (9000, stack(&[("[cut]", 0), ("solve", 2), ("résidu", 3)])),
        (13_000, stack(&[("[lost]", 0)])),
    ];
    let of_counter = vec![(6000, stack(&[("[cut]", 0), ("main", 1)]))];
    let main = ThreadScript {
        system_id: 7,
        unsampled_ns: 300,
        samples: [(Trigger::CLOCK, of_clock), (Trigger::counter(0), of_counter)].into(),
        slices: vec![slice(1000, [12_300, 0, 0]), slice(13_300, [0, 0, 700]), slice(15_000, [10, 20, 30])],
    };
    SampleScript::new(vec![main, ThreadScript::busy(8, "main", 2000, 42_000)])
}

fn helpers() -> Helpers {
    Helpers { processes: 2, running_ns: 900, program: "sed".into() }
}

fn written() -> Vec<u8> {
    let trace = Trace {
        about: process("solver", 7, 1000),
        threads: vec![(7, vec![(4000, "+step"), (9500, "-step")])],
    };
    let mut builder = trace.builder();
    builder.add_samples(script().builder());
    builder.define(&helpers());
    builder.finish().unwrap()
}

#[test]
fn the_golden_samples_hold_what_they_should_and_this_build_writes_them() {
    let run = open(Path::new(PATH));
    let [process] = &seen(&run)[..] else { panic!("the file has one process") };
    assert_eq!((&process.samples, &process.helpers[..]), (&Some(script()), &[helpers()][..]));
    assert_eq!(process.tracks, [("traced 1".into(), 2, 3), ("worker 8".into(), 0, 10)]);
    assert_eq!((run.duration(), run.problems()), (41_000, vec![]));

    let mut frames = bytes::frames(&std::fs::read(PATH).unwrap());
    frames.retain(|frame| ![TILE, DIRECTORY].contains(&frame.kind));
    assert_eq!(frames, bytes::frames(&written()));
    let optional_kinds = frames.iter().filter(|frame| frame.flags == 0).map(|frame| frame.kind);
    assert_eq!(BTreeSet::from_iter(optional_kinds), BTreeSet::from_iter(SAMPLING..=STATES));
}

/// These bytes are worked out from `docs/format.md`.
#[test]
fn the_golden_samples_are_laid_out_as_specified() {
    let frames = bytes::frames(&std::fs::read(PATH).unwrap());
    let first = |kind| -> &Frame { frames.iter().find(|frame| frame.kind == kind).unwrap() };
    let [word, long] =
        [|value: u64| (value as u32).to_le_bytes().to_vec(), |value: u64| value.to_le_bytes().to_vec()];

    let sampling = [long(4000), word(0), word(0), word(1), long(100), word(11), b"page-faults".into()];
    assert_eq!(first(SAMPLING).head, sampling.concat());

    let binaries = [&[0, 1, 11][..], b"/opt/solver", &[0]].concat();
    let addresses = vec![0, 3, 0, 0, 0, 1, 0, 2];
    let paths = vec![3, 5, 0, 0, 3, 1, 4, 2, 1, 2, 1, 1];
    assert_eq!(first(STACKS).body, [binaries, addresses, paths].concat());

    assert_eq!(first(SAMPLES).head, [word(1), word(0), word(3), long(5000), long(13_000)].concat());
    assert_eq!(first(SAMPLES).body, [0, 5, 0xa0, 0x1f, 6, 0xa0, 0x1f, 2]);

    let head = [word(1), word(3), long(1000), long(15_060), long(12_310), long(20), long(730)];
    assert_eq!(first(STATES).head, head.concat());
    assert_eq!(first(STATES).body, [0, 0x8c, 0x60, 0, 0, 0, 0, 0, 0xbc, 0x05, 0xe8, 0x07, 10, 20, 30]);
}
