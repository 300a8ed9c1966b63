//! Every zoom level against a loop over all spans.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use trace_core::read::{Options, Run, Track};
use trace_core::zoom::{BINS, MAX_ROWS, TileKey};
use trace_core::{Category, Detail, Event, NameId, Span, TrackKind};

use crate::bytes::{self, CHUNK, TILE, u32_at, u64_at};
use crate::model::{TrackModel, model, overlap, touches};
use crate::script::{Script, Shape, any_size};
use crate::{Folder, is_incomplete, sealed, track_of};

fn key_at(level: u32, time: u64) -> TileKey {
    TileKey::covering(level, time, time + 1).next().unwrap()
}

pub fn check_tile(track: &Track, key: TileKey, script: &Script, model: &TrackModel, context: &str) {
    let category = |span: &Span| script.names[span.name.0 as usize - 1].1;
    let mut spans = BTreeSet::new();
    let mut depths = vec![0; BINS];
    let mut shares = BTreeMap::<Category, Vec<u64>>::new();
    let mut paths = vec![Vec::new(); BINS];
    let snapshots: Vec<u64> = (0..BINS).map(|bin| key.snapshot_time(bin)).collect();
    let all = model.spans.iter().zip(&model.parents);
    for (span, parent) in all.filter(|(span, _)| touches(span, key.start(), key.end())) {
        let row = span.depth as usize;
        if row < MAX_ROWS && (key.level() == 0 || !span.finished || span.end - span.start >= 4 * key.bin_ns())
        {
            spans.insert(*span);
        }
        for bin in 0..BINS {
            let from = key.start() + bin as u64 * key.bin_ns();
            let to = from + key.bin_ns();
            if !touches(span, from, to) {
                continue;
            }
            depths[bin] = depths[bin].max((row + 1).min(MAX_ROWS) as u16);
            // A parent comes before its children, which take their time back from it.
            let ns = overlap(span, from, to);
            shares.entry(category(span)).or_insert_with(|| vec![0; BINS])[bin] += ns;
            if let Some(parent) = parent.filter(|_| ns > 0) {
                shares.get_mut(&category(&model.spans[parent])).unwrap()[bin] -= ns;
            }
            assert!((from..to).contains(&snapshots[bin]));
            if row < MAX_ROWS && (span.start..span.end).contains(&snapshots[bin]) {
                let path = &mut paths[bin];
                path.resize(path.len().max(row + 1), NameId::NONE);
                path[row] = span.name;
            }
        }
    }
    shares.retain(|_, ns| ns.iter().any(|&ns| ns > 0));

    let tile = track.tile(key);
    assert_eq!(tile.spans, Vec::from_iter(spans), "{context}, {key:?}: spans");
    assert_eq!(tile.depths, depths, "{context}, {key:?}: depths");
    assert_eq!(tile.shares, Vec::from_iter(shares), "{context}, {key:?}: shares");
    for (bin, path) in paths.iter().enumerate() {
        assert_eq!(tile.path(bin), path, "{context}, {key:?}: path of bin {bin}");
    }
}

/// The tiles that a sealed file holds for one track of its first process.
pub fn stored_keys(file: &[u8], track: u32) -> Vec<TileKey> {
    let tiles = bytes::frames(file).into_iter().filter(|frame| frame.kind == TILE && frame.process == 0);
    let key = |head: &[u8]| key_at(u32_at(head, 4), (u64_at(head, 8) * BINS as u64) << u32_at(head, 4));
    tiles.filter(|tile| u32_at(&tile.head, 0) == track).map(|tile| key(&tile.head)).collect()
}

/// At every level, the tiles at the edges of the track, at random events, and at random times.
fn probes(rng: &mut Rng, model: &TrackModel, horizon: u64) -> BTreeSet<TileKey> {
    let (first, last) = model.extent().unwrap_or((horizon, horizon));
    let mut keys = BTreeSet::new();
    for level in 0..=TileKey::ROOT.level() {
        let mut times =
            vec![first.saturating_sub(1), first, last, horizon, horizon + 1, rng.u64(first..=horizon)];
        times.extend((0..3).filter_map(|_| Some(rng.choice(&model.events)?.0)));
        keys.extend(times.into_iter().map(|time| key_at(level, time)));
    }
    keys
}

/// Checks a track of this shape, beside one that sets the horizon, before and after sealing.
fn check_shape(shape: Shape, seeds: u64, events: usize) {
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let chunk_events = [2, 5, 200][seed as usize % 3];
        let mut script = Script::random(rng, &[shape, Shape::Calls], events, chunk_events);
        let late = model(&script)[0].extent().map_or(0, |(_, last)| last) + seed % 2 * any_size(rng, 24);
        script.tracks[1].1 = vec![(late, Event::Detail(Detail::Mark { name: NameId(1) }))];
        let wanted = &model(&script)[0];
        let keys = probes(rng, wanted, late);
        let plain = script.bytes();
        let indexed = sealed(&plain);
        let stored = stored_keys(&indexed, 1);
        assert!(stored.len() > 10 || shape == Shape::Empty || chunk_events == 200, "seed {seed}");

        for (form, file) in [("unsealed", plain), ("sealed", indexed)] {
            let context = format!("{shape:?}, seed {seed}, {form}");
            let folder = Folder::new();
            let run = folder.open(&file);
            let track = track_of(&run, 1);
            for &key in keys.iter().filter(|key| !stored.contains(key)) {
                check_tile(track, key, &script, wanted, &context);
            }
            if form == "unsealed" {
                check_tile(track, TileKey::ROOT, &script, wanted, &context);
            }
            // From here no event can be read, so these tiles can only come from the index.
            std::fs::write(run.processes()[0].path(), bytes::with_bodies_spoilt(&file, CHUNK)).unwrap();
            for &key in &stored {
                check_tile(track, key, &script, wanted, &context);
            }
            assert_eq!(run.problems(), [], "{context}");
        }
    }
}

#[test]
fn tiles_of_an_empty_track() {
    check_shape(Shape::Empty, 2, 0);
}

#[test]
fn tiles_of_calls() {
    check_shape(Shape::Calls, 6, 2000);
}

#[test]
fn tiles_deeper_than_their_rows() {
    check_shape(Shape::Deep, 2, 2 * MAX_ROWS + 300);
}

#[test]
fn tiles_of_bursts() {
    check_shape(Shape::Bursty, 6, 2000);
}

#[test]
fn tiles_of_unfinished_calls() {
    check_shape(Shape::Unfinished, 6, 2000);
}

#[test]
fn tiles_of_repaired_calls() {
    check_shape(Shape::Messy, 3, 2000);
}

#[test]
fn tiles_of_intervals() {
    check_shape(Shape::Intervals, 6, 2000);
}

#[test]
fn damaged_tiles_are_made_again_from_events() {
    let script = Script::random(&mut Rng::with_seed(3), &[Shape::Calls], 1000, 3);
    let file = sealed(&script.bytes());
    let folder = Folder::new();
    let run = folder.open(&bytes::with_bodies_spoilt(&file, TILE));
    assert!(stored_keys(&file, 1).contains(&TileKey::ROOT));
    check_tile(track_of(&run, 1), TileKey::ROOT, &script, &model(&script)[0], "spoilt tiles");
    assert!(!is_incomplete(&run));
}

#[test]
fn an_index_built_on_demand_is_cached() {
    let script = periodic(1000, 130_000, 32_768);
    let wanted = &model(&script)[0];
    let file = script.bytes();
    let folder = Folder::new();
    let cache = Folder::new();
    let options = Options { cache: Some(cache.path().into()), ..Options::default() };
    let key = key_at(20, 0);
    let check = |file: &[u8], context| {
        let run = Run::read_native(&[folder.write("trace.rtrace", file)], &options).unwrap();
        check_tile(track_of(&run, 1), key, &script, wanted, context);
        assert_eq!(run.problems(), []);
    };
    check(&file, "built");
    assert_eq!(std::fs::read(folder.path().join("trace.rtrace")).unwrap(), file);
    let cached: Vec<_> = cache.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(cached.len(), 1);
    let index = std::fs::read(&cached[0]).unwrap();
    std::fs::write(&cached[0], &index[..index.len() / 2]).unwrap();
    check(&file, "built again, over half an index");
    check(&bytes::with_bodies_spoilt(&file, CHUNK), "from the cache alone");
}

const COMPUTE: NameId = NameId(1);
const MPI: NameId = NameId(2);

/// A loop whose every turn ends with 30% of its time in MPI.
pub fn periodic(period: u64, turns: u64, chunk_events: usize) -> Script {
    let turn = |turn: u64| {
        let start = turn * period;
        let middle = turn * period + period * 7 / 10;
        let end = (turn + 1) * period;
        [
            (start, Event::Enter(COMPUTE)),
            (middle, Event::Leave(COMPUTE)),
            (middle, Event::Enter(MPI)),
            (end, Event::Leave(MPI)),
        ]
    };
    Script {
        tracks: vec![(TrackKind::Thread, (0..turns).flat_map(turn).collect())],
        ..Script::new(chunk_events)
    }
}

#[test]
fn thirty_percent_of_the_time_gets_thirty_percent_of_the_snapshots() {
    const TURNS: u64 = 1 << 15;
    for period in [1000, 1024, 77_777, 1 << 20] {
        let folder = Folder::new();
        let run = folder.open(&sealed(&periodic(period, TURNS, 4096).bytes()));
        let end = period * TURNS;
        // From bins of half a turn to those of which a hundred hold the whole loop.
        for level in (period / 2).ilog2()..=(end / 100).ilog2() {
            let mut snapshots = 0;
            let mut in_mpi = 0;
            let mut mpi_ns = 0;
            for key in TileKey::covering(level, 0, end) {
                let tile = track_of(&run, 1).tile(key);
                snapshots += (0..BINS).filter(|&bin| !tile.path(bin).is_empty()).count();
                in_mpi += (0..BINS).filter(|&bin| tile.path(bin) == [MPI]).count();
                let shares = tile.shares.iter().filter(|(category, _)| *category == Category::Mpi);
                mpi_ns += shares.flat_map(|(_, ns)| ns).sum::<u64>();
            }
            assert_eq!(mpi_ns, (period - period * 7 / 10) * TURNS);
            let share = in_mpi as f64 / snapshots as f64;
            let deviation = (0.3 * 0.7 / snapshots as f64).sqrt();
            assert!(
                (share - 0.3).abs() < 4.0 * deviation,
                "period {period}, level {level}: {share} of {snapshots}"
            );
        }
    }
}

#[test]
fn a_lone_short_span_shows_at_every_level() {
    let rng = &mut Rng::with_seed(4);
    for (kind, length) in
        [(TrackKind::Thread, 0), (TrackKind::Thread, 1), (TrackKind::Device, 0), (TrackKind::Device, 1)]
    {
        let start = rng.u64(1 << 30..1 << 40);
        // Marks on both sides make the coarse tiles stored ones.
        let marks =
            |from: u64| (from..from + 200).map(|time| (time, Event::Detail(Detail::Mark { name: MPI })));
        let lone = match kind {
            TrackKind::Thread => {
                vec![(start, Event::Enter(COMPUTE)), (start + length, Event::Leave(COMPUTE))]
            }
            _ => vec![(
                start,
                Event::Detail(Detail::Interval { name: COMPUTE, duration_ns: length, lane: 0, link: 0 }),
            )],
        };
        let events = marks(0).chain(lone).chain(marks(1 << 41)).collect();
        let folder = Folder::new();
        let run = folder.open(&sealed(&Script { tracks: vec![(kind, events)], ..Script::new(1) }.bytes()));
        let track = track_of(&run, 1);
        for level in 0..=TileKey::ROOT.level() {
            let key = key_at(level, start);
            let depths = track.tile(key).depths;
            let shown: Vec<usize> = (0..BINS).filter(|&bin| depths[bin] > 0).collect();
            assert_eq!(shown, [key.bin_of(start)], "{kind:?}, length {length}, level {level}");
            let span = track.first_span(0, key.bin_start(shown[0]), key.bin_start(shown[0] + 1));
            assert_eq!(
                span,
                Some(Span { depth: 0, start, end: start + length, name: COMPUTE, finished: true })
            );
        }
    }
}

#[test]
fn first_span_finds_the_earliest_in_its_row() {
    let mut found = 0;
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let script = Script::random(rng, &Shape::ALL, 600, [3, 40][seed as usize % 2]);
        let folder = Folder::new();
        let run = folder.open(&script.bytes());
        for (id, wanted) in (1..).zip(model(&script)) {
            for _ in 0..100 {
                let near = rng.choice(&wanted.events).map_or(0, |&(time, _)| time);
                let from = (near + any_size(rng, 16)).saturating_sub(any_size(rng, 16));
                let to = from + 1 + any_size(rng, 16);
                let depth = any_size(rng, 4) as u32;
                let row = wanted.spans.iter().filter(|span| span.depth == depth && touches(span, from, to));
                let row: Vec<Span> = row.copied().collect();
                let span = track_of(&run, id).first_span(depth, from, to);
                let context = format!("seed {seed}, track {id}, depth {depth}, {from}..{to}");
                // Spans of no length may share an instant, and then any of them will do.
                let times = |span: &Span| (span.start, span.end);
                assert_eq!(span.as_ref().map(times), row.iter().map(times).min(), "{context}");
                assert!(span.is_none_or(|span| row.contains(&span)), "{context}");
                found += u32::from(span.is_some());
            }
        }
    }
    assert!(found > 2000, "{found}");
}

#[test]
fn a_view_costs_a_few_tiles_that_cover_it() {
    let rng = &mut Rng::with_seed(5);
    let script = Script::random(rng, &[Shape::Bursty], 2000, 50);
    let folder = Folder::new();
    let run = folder.open(&script.bytes());
    let process = &run.processes()[0];
    let indexes = Vec::from_iter(run.track_indexes());
    for _ in 0..200 {
        let from = rng.i64(0..run.duration());
        let to = (from + 1 + any_size(rng, 40) as i64).min(run.duration());
        let pixels = rng.u32(1..3000);
        let tiles = &run.zoom(&indexes, from, to, pixels)[0];
        let first = tiles[0].key;
        let last = tiles[tiles.len() - 1].key;
        assert!(first.start() <= process.local_from_run(from) && process.local_from_run(to) <= last.end());
        assert!(tiles.windows(2).all(|pair| pair[0].key.end() == pair[1].key.start()));
        assert!(tiles.len() <= pixels as usize / BINS + 2);
        let pixel_ns = (to - from) as f64 / f64::from(pixels);
        assert!((pixel_ns..=(2.0 * pixel_ns).max(1.0)).contains(&(first.bin_ns() as f64)));
    }
}
