//! Files that are cut, corrupted or forged lose no more than they must, and say so.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use trace_core::read::{Error, Options, Run};
use trace_core::rewrite::seal;
use trace_core::zoom::TileKey;
use trace_core::{Event, NameId, Span, TrackKind};

use crate::bytes::{self, CHUNK, DIRECTORY, FILE_HEADER, Frame, TILE, u32_at, u64_at};
use crate::script::{Events, Script, Shape};
use crate::{Folder, events_of, is_incomplete, mentions, sealed, track_of};

/// A small file, sealed and unsealed, with a thread and a track of intervals.
fn small_files() -> [Vec<u8>; 2] {
    let script = Script::random(&mut Rng::with_seed(6), &[Shape::Unfinished, Shape::Intervals], 90, 12);
    [sealed(&script.bytes()), script.bytes()]
}

/// The events of each track that has any.
fn contents(run: &Run) -> BTreeMap<u32, Events> {
    let tracks = run.processes().iter().flat_map(|process| &process.tracks);
    tracks.map(|track| (track.meta.id.0, events_of(track))).filter(|(_, events)| !events.is_empty()).collect()
}

struct StoredChunk {
    /// The bytes of the file that the chunk's frame takes.
    place: Range<usize>,
    track: u32,
    events: Events,
}

/// The chunks of an undamaged file.
struct Chunks {
    chunks: Vec<StoredChunk>,
}

impl Chunks {
    fn of(file: &[u8]) -> Self {
        let whole = contents(&Folder::new().open(file));
        let mut chunks = Vec::new();
        for (place, frame) in bytes::placed_frames(file) {
            if frame.kind == CHUNK {
                let track = u32_at(&frame.head, 0);
                let first_event = u64_at(&frame.head, 8) as usize;
                let count = u32_at(&frame.head, 40) as usize;
                chunks.push(StoredChunk {
                    place,
                    track,
                    events: whole[&track][first_event..][..count].to_vec(),
                });
            }
        }
        Self { chunks }
    }

    /// Each track's events in the chunks whose places `keep` accepts.
    fn contents(&self, keep: impl Fn(&Range<usize>) -> bool) -> BTreeMap<u32, Events> {
        let mut contents = BTreeMap::<u32, Events>::new();
        for chunk in self.chunks.iter().filter(|chunk| keep(&chunk.place)) {
            contents.entry(chunk.track).or_default().extend(&chunk.events);
        }
        contents
    }
}

/// Asks for a coarse and a fine tile of every track, and checks that they are fit to be drawn.
fn zoom_about(run: &Run) {
    let tracks = Vec::from_iter(run.track_indexes());
    for to in [run.duration() + 1, 200] {
        for tile in run.zoom(&tracks, 0, to, 200).concat() {
            assert!(tile.spans.iter().all(|span| span.start <= span.end));
            assert!((0..tile.depths.len()).all(|bin| tile.path(bin).len() <= tile.depths[bin].into()));
        }
    }
}

#[test]
fn a_file_cut_at_any_byte_keeps_its_whole_chunks() {
    let folder = Folder::new();
    for file in small_files() {
        let chunks = Chunks::of(&file);
        assert!(chunks.chunks.len() > 12);
        for len in 1..file.len() {
            let run = folder.open(&file[..len]);
            assert!(is_incomplete(&run) && mentions(&run, "trace.rtrace"), "cut at {len}");
            assert_eq!(contents(&run), chunks.contents(|place| place.end <= len), "cut at {len}");
        }
    }
}

#[test]
fn a_file_cut_among_its_tiles_keeps_everything() {
    let script = Script::random(&mut Rng::with_seed(7), &[Shape::Calls], 400, 1);
    let file = sealed(&script.bytes());
    let folder = Folder::new();
    let whole = folder.open(&file);
    let wanted = (contents(&whole), track_of(&whole, 1).tile(TileKey::ROOT));
    let index = bytes::placed_frames(&file).into_iter().filter(|(_, frame)| frame.kind >= TILE);
    let cuts: Vec<usize> =
        index.flat_map(|(place, _)| [place.start, place.start + 40, place.end - 1]).collect();
    assert!(cuts.len() > 30);
    for len in cuts {
        let run = folder.open(&file[..len]);
        assert!(is_incomplete(&run), "cut at {len}");
        assert_eq!((contents(&run), track_of(&run, 1).tile(TileKey::ROOT)), wanted, "cut at {len}");
    }
}

#[test]
fn a_flipped_byte_costs_at_most_its_frame() {
    let folder = Folder::new();
    let rng = &mut Rng::with_seed(8);
    for file in small_files() {
        let chunks = Chunks::of(&file);
        let whole = chunks.contents(|_| true);
        let mut losses = 0;
        for at in 0..file.len() {
            let mut flipped = file.clone();
            flipped[at] ^= rng.u8(1..);
            let run = match Run::read_native(&[folder.write("trace.rtrace", &flipped)], &Options::default()) {
                Ok(run) => run,
                Err(Error::Foreign(_)) if at < 8 => continue,
                Err(Error::Newer { .. }) if (8..12).contains(&at) => continue,
                Err(error) => panic!("byte {at}: {error}"),
            };
            let read = contents(&run);
            if read != whole {
                assert_eq!(read, chunks.contents(|place| !place.contains(&at)), "byte {at}");
                assert!(is_incomplete(&run), "byte {at}");
                losses += 1;
            }
            zoom_about(&run);
        }
        assert!(losses > 500, "{losses}");
    }
}

#[test]
fn nonsense_with_good_checksums_is_survived() {
    let rng = &mut Rng::with_seed(9);
    let script = Script::random(rng, &[Shape::Unfinished, Shape::Intervals], 140, 1);
    let mut frames = bytes::frames(&sealed(&script.bytes()));
    frames.retain(|frame| frame.kind != DIRECTORY);
    let folder = Folder::new();
    let mut reported = 0;
    for round in 0..300 {
        let mut forged = frames.clone();
        for _ in 0..8 {
            let frame = &mut forged[rng.usize(..frames.len())];
            let part = if rng.bool() { &mut frame.head } else { &mut frame.body };
            match rng.usize(..=part.len()) {
                at if at == part.len() => part.truncate(at / 2),
                at => part[at] = [0, 1, 0x7f, 0xff, rng.u8(..)][rng.usize(..5)],
            }
        }
        let mut file = bytes::file_of(&forged);
        if round % 2 == 0 {
            // Stored tiles are only trusted through a directory.
            let mut directory = Frame { kind: DIRECTORY, ..Frame::default() };
            for (place, frame) in bytes::placed_frames(&file) {
                directory.body.extend((place.start as u64).to_le_bytes());
                directory.body.extend(&file[place.start..][..32 + frame.head.len()]);
            }
            let offset = file.len() as u64;
            file.extend(&bytes::file_of(&[directory])[FILE_HEADER..]);
            file[24..32].copy_from_slice(&offset.to_le_bytes());
        }
        let run = folder.open(&file);
        assert!(contents(&run).values().map(Vec::len).sum::<usize>() > 0, "round {round}");
        zoom_about(&run);
        reported += u32::from(is_incomplete(&run));
    }
    assert!(reported > 150, "{reported}");
}

#[test]
fn a_span_is_not_given_the_end_of_another_after_a_lost_chunk() {
    let main = NameId(1);
    let a = NameId(2);
    let b = NameId(3);
    let events = [Event::Enter(main), Event::Enter(a), Event::Leave(a), Event::Enter(b), Event::Leave(b)];
    let events = (1..).map(|step| step * 100).zip(events).collect();
    let mut frames =
        bytes::frames(&Script { tracks: vec![(TrackKind::Thread, events)], ..Script::new(2) }.bytes());
    frames.retain(|frame| frame.kind != CHUNK || u64_at(&frame.head, 8) != 2);
    let folder = Folder::new();
    let run = folder.open(&bytes::file_of(&frames));
    assert!(mentions(&run, "track \"t1\" has lost chunks"));
    let wanted = [
        Span { depth: 0, start: 100, end: 500, name: main, finished: false },
        Span { depth: 1, start: 200, end: 200, name: a, finished: false },
        Span { depth: 1, start: 400, end: 500, name: b, finished: true },
    ];
    assert_eq!(track_of(&run, 1).tile(TileKey::covering(2, 0, 1).next().unwrap()).spans, wanted);
}

#[test]
fn sealing_only_appends_and_leaves_doubtful_files_alone() {
    let [indexed, plain] = small_files();
    assert_eq!(indexed[FILE_HEADER..plain.len()], plain[FILE_HEADER..]);
    let mut damaged = plain.clone();
    damaged[200] ^= 1;
    let folder = Folder::new();
    let cases = [
        (&indexed[..], true),
        (&indexed[..indexed.len() - 1], false),
        (&plain[..900], false),
        (&damaged, false),
    ];
    for (file, is_sealed) in cases {
        let path = folder.write("trace.rtrace", file);
        assert_eq!(seal(&path).unwrap(), is_sealed);
        assert_eq!(std::fs::read(path).unwrap(), file);
    }
}
