//! Samples that are cut, corrupted or forged lose no more than they must, and say so.

use std::fs;

use fastrand::Rng;
use trace_core::format::frame::{self, FrameKind};
use trace_core::format::stacks::{Entries, StackTables, append_symbols};
use trace_core::read::{Options, Run, find_damage};
use trace_core::rewrite::merge;
use trace_core::samples::{AddressId, Binary, CodeAddress, PathId, PathStep, SourceFrame};

use super::job::{MS, Watched, problems, sampler_file, sampler_name, seen, write_random_job};
use super::round_trip::trace_of;
use crate::bytes::{self, SAMPLES, SAMPLING, STACKS, STATES, SYMBOLS};
use crate::sample_script::{SampleScript, stack_of};
use crate::{Folder, is_incomplete, mentions, open, sealed};

fn small_script() -> SampleScript {
    SampleScript::random(&mut Rng::with_seed(3), 7, MS, 3)
}

/// The times of all samples and slices that can be read.
fn times_in(run: &Run) -> Vec<u64> {
    let mut times = Vec::new();
    for thread in seen(run).into_iter().flat_map(|process| process.samples).flat_map(|script| script.threads)
    {
        times.extend(thread.samples.values().flatten().map(|(time, _)| *time));
        times.extend(thread.slices.iter().map(|slice| slice.start));
    }
    times
}

/// How many samples and slices are in the frames of `file` whose places `keep` accepts.
fn count_in(file: &[u8], keep: impl Fn(&std::ops::Range<usize>) -> bool) -> usize {
    let count_of = |frame: bytes::Frame| match frame.kind {
        SAMPLES => bytes::u32_at(&frame.head, 8) as usize,
        STATES => bytes::u32_at(&frame.head, 4) as usize,
        _ => 0,
    };
    bytes::placed_frames(file)
        .into_iter()
        .filter(|(place, _)| keep(place))
        .map(|(_, frame)| count_of(frame))
        .sum()
}

#[test]
fn a_trace_or_a_samplers_file_that_is_cut_at_any_byte_keeps_its_whole_blocks() {
    let folder = Folder::new();
    let file = sealed(&trace_of(small_script().builder()));
    for len in 1..file.len() {
        let run = folder.open(&file[..len]);
        assert!(is_incomplete(&run), "cut at {len}");
        assert_eq!(times_in(&run).len(), count_in(&file, |place| place.end <= len), "cut at {len}");
    }

    let folder = Folder::new();
    let watched = Watched { script: small_script(), ..Watched::busy("solver", 7, MS, MS) };
    folder.add_trace(&watched.trace_from(MS + 1));
    let file = sampler_file(&[watched]);
    for len in 1..file.len() {
        folder.write(&sampler_name(1), &file[..len]);
        let run = open(folder.path());
        assert_eq!(times_in(&run).len(), count_in(&file, |place| place.end <= len), "cut at {len}");
        let [process] = run.processes() else { panic!("cut at {len}") };
        assert!(process.samples.is_none() || mentions(&run, "samples end early"), "cut at {len}");
    }
}

#[test]
fn a_flipped_byte_is_told_of_and_costs_at_most_the_samples_of_its_frame() {
    let folder = Folder::new();
    let rng = &mut Rng::with_seed(4);
    let unsealed = trace_of(small_script().builder());
    for file in [sealed(&unsealed), unsealed] {
        let whole = seen(&folder.open(&file));
        let frames = bytes::placed_frames(&file);
        let mut losses = 0;
        for (place, frame) in &frames {
            for at in place.clone() {
                let mut flipped = file.clone();
                flipped[at] ^= rng.u8(1..);
                let path = folder.write("trace.rtrace", &flipped);
                assert_ne!(find_damage(&path).unwrap(), [], "byte {at}");
                let run = open(&path);
                if seen(&run) != whole {
                    losses += 1;
                    assert!(is_incomplete(&run), "byte {at}");
                    let kept =
                        if frame.kind == SAMPLING { 0 } else { count_in(&file, |other| other != place) };
                    assert_eq!(times_in(&run).len(), kept, "byte {at}");
                }
            }
        }
        assert!(losses > 300, "{losses}");
    }
}

#[test]
fn nonsense_with_good_checksums_is_survived_by_joining_and_merging() {
    let rng = &mut Rng::with_seed(5);
    let folder = Folder::new();
    let frames = bytes::frames(&fs::read(write_random_job(&folder, rng, 3)).unwrap());
    let mut reported = 0;
    for round in 0..200 {
        let mut forged = frames.clone();
        for _ in 0..8 {
            let frame = &mut forged[rng.usize(..frames.len())];
            let part = if rng.bool() { &mut frame.head } else { &mut frame.body };
            let at = rng.usize(..=part.len());
            let end = part.len().min(at + if rng.bool() { 1 } else { 8 });
            part[at..end].fill([0, 1, 0x3f, 0xff, rng.u8(..)][rng.usize(..5)]);
        }
        folder.write(&sampler_name(1), &bytes::file_of(&forged));
        let run = Run::read_native(&folder.files(), &Options::default()).unwrap();
        let times = times_in(&run);
        reported += u32::from(is_incomplete(&run));
        let elsewhere = Folder::new();
        let merged = elsewhere.path().join("merged.rtrace");
        merge(&run, &merged).unwrap();
        assert_eq!(find_damage(&merged).unwrap(), [], "round {round}");
        assert_eq!(times_in(&open(&merged)).len(), times.len(), "round {round}");
    }
    assert!(reported > 100, "{reported}");
}

/// A trace whose stacks are the frames that `append` makes.
fn trace_with(append: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut frames = bytes::frames(&trace_of(SampleScript::new(Vec::new()).builder()));
    frames.retain(|frame| frame.kind != STACKS);
    let mut file = bytes::file_of(&frames);
    append(&mut file);
    file
}

fn names_on(run: &Run, path: u32) -> Vec<String> {
    let stacks = run.processes()[0].samples.as_ref().unwrap().stacks();
    stack_of(stacks, PathId(path)).into_iter().map(|(name, _)| name).collect()
}

fn step(caller: u32, address: u32) -> PathStep {
    PathStep { caller: PathId(caller), address: AddressId(address) }
}

/// Tables with one binary and one address, and these paths. All ids count from `first`.
fn tables(first: u32, paths: Vec<PathStep>) -> StackTables {
    StackTables {
        binaries: Entries { first, items: vec![Binary { path: "/lib/x.so".into(), id: String::new() }] },
        addresses: Entries { first, items: vec![CodeAddress { binary: first, address: first.into() }] },
        paths: Entries { first, items: paths },
    }
}

#[test]
fn circles_and_gaps_among_the_paths_make_cut_stacks_which_survive_a_merge() {
    const FAR: u32 = u32::MAX - 9;
    let folder = Folder::new();
    let run = folder.open(&trace_with(|file| {
        tables(3, vec![step(3, 3), step(5, 3), step(4, 3), step(1, 99)]).flush_into(file, 0);
        tables(FAR, vec![step(1000, FAR), step(3, FAR)]).flush_into(file, 0);
    }));
    let merged = folder.path().join("merged.rtrace");
    merge(&run, &merged).unwrap();
    assert!(merged.metadata().unwrap().len() < 2000);
    for run in [run, open(&merged)] {
        assert_eq!(names_on(&run, 3), ["[cut]", "x.so+0x3"]);
        assert_eq!(names_on(&run, 5), ["[cut]", "x.so+0x3", "x.so+0x3"]);
        assert_eq!(names_on(&run, FAR), ["[cut]", "x.so+0xfffffff6"]);
        assert_eq!(names_on(&run, FAR + 1), ["[cut]", "x.so+0x3", "x.so+0xfffffff6"]);
        for unknown in [0, 1, 2, 6, 7, FAR + 2, u32::MAX] {
            assert_eq!(names_on(&run, unknown), ["[lost]"]);
        }
    }
}

#[test]
fn a_stack_of_any_depth_has_few_enough_frames() {
    let folder = Folder::new();
    let run = folder.open(&trace_with(|file| {
        tables(3, (2..50_000).map(|caller| step(caller, 3)).collect()).flush_into(file, 0);
        // These compress so well that they must be stored raw.
        let frame = SourceFrame { function: "f".into(), ..SourceFrame::default() };
        append_symbols(file, 0, [(AddressId(3), vec![frame; 100_000])]);
    }));
    let names = names_on(&run, 50_000);
    assert_eq!((names.len(), &*names[0], &*names[1]), (8193, "[cut]", "f"));
    assert_eq!(problems(&run), [""; 0]);
}

#[test]
fn impossible_lengths_and_sums_are_damage() {
    let most = [0xff, 0xff, 0xff, 0xff, 0x0f];
    let head_of = |words: &[u32], times: &[u64]| {
        let words = words.iter().flat_map(|word| word.to_le_bytes());
        Vec::from_iter(words.chain(times.iter().flat_map(|time| time.to_le_bytes())))
    };
    let cases: [(FrameKind, Vec<u8>, Vec<u8>, &str); 9] = [
        (FrameKind::Stacks, vec![], [&[0], &most[..]].concat(), "ends early"),
        (FrameKind::Stacks, vec![], [&most[..], &[2, 0, 0, 0, 0]].concat(), "32 bits"),
        (FrameKind::Symbols, vec![], [&[1], &most[..]].concat(), "ends early"),
        (FrameKind::Symbols, vec![], vec![0, 1, 0, 1, 7, 7, 7, 7], "lacks a text"),
        (FrameKind::Samples, head_of(&[1, 0, u32::MAX], &[0, 9]), vec![], "count is impossible"),
        (FrameKind::Samples, head_of(&[1, 0, 1], &[0, u64::MAX]), vec![0, 3], "times are impossible"),
        (
            FrameKind::States,
            head_of(&[1, 1], &[0, 9, u64::MAX, 2, 0]),
            vec![0, 1, 0, 0],
            "times are impossible",
        ),
        (FrameKind::States, head_of(&[1, 1], &[0, 9, 9, 0, 0]), vec![0, 1, 8, 0], "do not add up"),
        (FrameKind::Sampling, vec![0; 20], vec![], "period is impossible"),
    ];
    let folder = Folder::new();
    for (kind, head, body, cause) in cases {
        let run = folder.open(&trace_with(|file| frame::append(file, kind, 0, &head, &body)));
        assert_eq!((times_in(&run), names_on(&run, 3)), (vec![], vec!["[lost]".into()]));
        assert!(is_incomplete(&run) && mentions(&run, cause), "{cause}: {:?}", problems(&run));
    }
}

#[test]
fn a_small_frame_cannot_unpack_to_many_stacks_or_symbols() {
    let folder = Folder::new();
    for kind in [STACKS, SYMBOLS] {
        let run = folder.open(&trace_with(|file| {
            // A tile's body is compressed as far as it goes, and the frame then gets another kind.
            let start = file.len();
            frame::append(file, FrameKind::Tile, 0, &[], &vec![0; 1 << 20]);
            file[start + 8] = kind as u8;
            let crc = crc32fast::hash(&file[start + 8..start + 32]);
            file[start + 4..start + 8].copy_from_slice(&crc.to_le_bytes());
        }));
        assert_eq!(names_on(&run, 3), ["[lost]"]);
        assert!(mentions(&run, "size is impossible"), "{:?}", problems(&run));
    }
}
