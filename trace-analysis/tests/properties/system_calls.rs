//! The profiles of files and locks against the lists that their traces were made from.

use std::collections::BTreeMap;

use fastrand::Rng;
use trace_analysis::profiles::{files, locks};
use trace_analysis::{Counter, Scope};
use trace_core::files::Placement;
use trace_core::{Category, Detail, Event, NameId, TrackKind};

use crate::open;
use crate::script::{Events, Script};

const NAMES: [(&str, Category); 7] = [
    ("read", Category::Io),
    ("write", Category::Io),
    ("stat", Category::Io),
    ("pthread_mutex_lock", Category::Lock),
    ("pthread_cond_wait", Category::Idle),
    ("first", Category::User),
    ("second", Category::User),
];
const ORIGIN: u64 = 1_000_000;

/// Some calls on a file, or one wait.
struct Act {
    rank: u32,
    call: u32,
    object: u32,
    start: u64,
    end: u64,
    calls: u64,
    bytes: u64,
}

impl Act {
    fn object(&self) -> String {
        NAMES[self.object as usize - 1].0.into()
    }
}

fn random_thread(rng: &mut Rng, rank: u32, acts: &mut Vec<Act>) -> Events {
    let mut events = vec![(ORIGIN, Event::Detail(Detail::Mark { name: NameId(6) }))];
    let mut now = ORIGIN;
    for _ in 0..rng.usize(..60) {
        let start = now + rng.u64(1..100);
        let end = start + rng.u64(1..100);
        let call = rng.u32(1..=5);
        let calls = rng.u64(1..50);
        let bytes = if call < 3 { calls * rng.u64(..3000) } else { 0 };
        let act = Act { rank, call, object: rng.u32(6..=7), start, end, calls, bytes };
        let (name, object) = (NameId(call), NameId(act.object));
        now = end;
        if call > 3 {
            events.push((start, Event::Enter(name)));
            events.push((start, Event::Detail(Detail::WaitsFor { object, holder: 0 })));
            events.push((end, Event::Leave(name)));
        } else {
            // Counts are reported some time after their calls.
            now += rng.u64(..500);
            let detail = Detail::FileCalls {
                name,
                file: object,
                calls: calls as u32,
                bytes,
                busy_ns: end - start,
                sequential: 0,
                age_ns: now - start,
                period_ns: end - start,
                placement: Placement::Running,
            };
            events.push((now, Event::Detail(detail)));
        }
        acts.push(act);
    }
    events
}

fn random_scripts(rng: &mut Rng) -> (Vec<Script>, Vec<Act>) {
    let mut acts = Vec::new();
    let mut scripts = Vec::new();
    for rank in 0..2 {
        let mut script = Script::new(rng.usize(1..20));
        script.process.rank = rank;
        script.names = NAMES.map(|(text, category)| (text.into(), category)).to_vec();
        script.tracks = (0..2).map(|_| (TrackKind::Thread, random_thread(rng, rank, &mut acts))).collect();
        scripts.push(script);
    }
    (scripts, acts)
}

#[test]
fn files_and_locks_equal_their_sums_in_any_window() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let (scripts, acts) = random_scripts(rng);
        let (run, _dir) = open(&scripts);
        for _ in 0..10 {
            let from = rng.u64(..6000);
            let to = from + rng.u64(1..9000);
            let ranks = ["all", "1"][rng.usize(..2)].parse().unwrap();
            let scope = Scope { ranks, from: Some(from as i64), to: Some(to as i64) };
            let (from, to) = (ORIGIN + from, ORIGIN + to);

            // By file and call: calls, bytes and time. By object and call: waits and time.
            let mut wanted_calls = BTreeMap::<_, [u64; 3]>::new();
            let mut wanted_waits = BTreeMap::<_, [u64; 2]>::new();
            for act in acts.iter().filter(|act| scope.ranks.contains(act.rank)) {
                if act.call <= 3 && (from..to).contains(&act.start) {
                    let sums = wanted_calls.entry((act.object(), act.call)).or_default();
                    *sums = [sums[0] + act.calls, sums[1] + act.bytes, sums[2] + act.end - act.start];
                } else if act.call > 3 && act.start < to && act.end > from {
                    let sums = wanted_waits.entry((act.object(), act.call)).or_default();
                    *sums = [sums[0] + 1, sums[1] + act.end.min(to) - act.start.max(from)];
                }
            }

            let mut found_calls = BTreeMap::new();
            for file in files(&run, &scope).unwrap() {
                found_calls
                    .insert((file.path.clone(), 1), [file.reads.calls, file.reads.bytes, file.reads.ns]);
                found_calls
                    .insert((file.path.clone(), 2), [file.writes.calls, file.writes.bytes, file.writes.ns]);
                found_calls.insert((file.path, 3), [file.metadata_calls, 0, file.metadata_ns]);
            }
            found_calls.retain(|_, sums| sums[0] > 0);
            assert_eq!(found_calls, wanted_calls, "seed {seed}, {scope:?}");

            let profile = locks(&run, &scope).unwrap();
            let rows = profile
                .contended
                .into_iter()
                .map(|row| (4, row))
                .chain(profile.idle.into_iter().map(|row| (5, row)));
            let found_waits =
                BTreeMap::from_iter(rows.map(|(call, row)| ((row.name, call), [row.waits, row.wait_ns])));
            assert_eq!(found_waits, wanted_waits, "seed {seed}, {scope:?}");
        }
    }
}

#[test]
fn bandwidth_is_the_bytes_of_each_millisecond() {
    const MS: u64 = 1_000_000;
    let megabyte = Detail::FileCalls {
        name: NameId(2),
        file: NameId(6),
        calls: 10,
        bytes: 1_000_000,
        busy_ns: MS,
        sequential: 10,
        age_ns: 7 * MS,
        period_ns: 2 * MS,
        placement: Placement::Running,
    };
    let mut script = Script::new(10);
    script.names = NAMES.map(|(text, category)| (text.into(), category)).to_vec();
    script.tracks = vec![(
        TrackKind::Thread,
        vec![(MS, Event::Detail(Detail::PoolThread {})), (10 * MS, Event::Detail(megabyte))],
    )];
    let (run, _dir) = open(&[script]);
    let [series] = &trace_analysis::lookup::series(&run).unwrap()[..] else { panic!() };
    assert_eq!((series.id.counter, series.range), (Some(Counter::BytesWritten), [0.0, 5e8]));
}
