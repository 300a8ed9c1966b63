//! Small runs whose every time is known.

use std::fs::File;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use trace_core::builder::Builder;
use trace_core::{Category, Detail, Event, NameId, TrackId, TrackKind, meta};
use trace_query::{Place, Source};

pub const MS: u64 = 1_000_000;
/// When the one call of `needle` in [`steps`] begins. It lasts 5 ns.
pub const NEEDLE: u64 = 555_555_555;

pub type Trace = Builder<File>;

pub fn write(dir: &Path, rank: u32, fill: impl FnOnce(&mut Trace)) -> PathBuf {
    let path = dir.join(format!("r{rank}.rtrace"));
    let process = meta::Process {
        rank,
        pid: 100 + rank,
        run: "test".into(),
        clock: "one".into(),
        ..Default::default()
    };
    let mut trace = Builder::new(File::create(&path).unwrap(), &process);
    fill(&mut trace);
    trace.finish().unwrap();
    path
}

pub fn open(fill: impl Fn(&mut Trace)) -> (TempDir, Source) {
    open_each(1, |trace, _| fill(trace))
}

pub fn open_each(ranks: u32, fill: impl Fn(&mut Trace, u32)) -> (TempDir, Source) {
    let dir = tempfile::tempdir().unwrap();
    let paths = (0..ranks).map(|rank| write(dir.path(), rank, |trace| fill(trace, rank))).collect();
    (dir, Source::open(&Place { paths, ..Place::default() }, None, &Default::default()).unwrap())
}

pub fn call(
    trace: &mut Trace,
    track: TrackId,
    name: NameId,
    from: u64,
    to: u64,
    inside: impl FnOnce(&mut Trace),
) {
    trace.event(track, from, Event::Enter(name)).unwrap();
    inside(trace);
    trace.event(track, to, Event::Leave(name)).unwrap();
}

pub fn interval(trace: &mut Trace, track: TrackId, name: NameId, lane: u32, from: u64, to: u64) {
    trace
        .event(track, from, Event::Detail(Detail::Interval { name, duration_ns: to - from, lane, link: 0 }))
        .unwrap();
}

/// `solve` lasts a second. In each tenth of it, `compute` takes the first 60 ms and `exchange` the next 30.
pub fn steps(trace: &mut Trace) {
    let [solve, compute, exchange, needle] =
        ["solve", "compute", "exchange", "needle"].map(|name| trace.name(name, Category::User));
    let main = trace.track("main", TrackKind::Thread);
    call(trace, main, solve, 0, 1000 * MS, |trace| {
        for start in (0..10).map(|step| step * 100 * MS) {
            call(trace, main, compute, start, start + 60 * MS, |trace| {
                if start == 500 * MS {
                    call(trace, main, needle, NEEDLE, NEEDLE + 5, |_| {});
                }
            });
            call(trace, main, exchange, start + 60 * MS, start + 90 * MS, |_| {});
        }
    });
}

/// `solve` and, from 400 ms, `stuck` never end. Another thread's last event is at one second.
pub fn hung(trace: &mut Trace) {
    let [solve, stuck, tick] = ["solve", "stuck", "tick"].map(|name| trace.name(name, Category::User));
    let [main, other] = ["main", "other"].map(|name| trace.track(name, TrackKind::Thread));
    trace.event(main, 0, Event::Enter(solve)).unwrap();
    trace.event(main, 400 * MS, Event::Enter(stuck)).unwrap();
    trace.event(other, 1000 * MS, Event::Enter(tick)).unwrap();
}

/// `launch`, at 100 ms, starts `saxpy` on a stream at 400 ms.
pub fn launched(trace: &mut Trace) {
    let names = [("solve", Category::User), ("launch", Category::DeviceApi), ("saxpy", Category::Kernel)];
    let [solve, launch, saxpy] = names.map(|(name, category)| trace.name(name, category));
    let (main, stream) = (trace.track("main", TrackKind::Thread), trace.track("stream 7", TrackKind::Device));
    call(trace, main, solve, 0, 1000 * MS, |trace| {
        call(trace, main, launch, 100 * MS, 150 * MS, |trace| {
            trace.event(main, 100 * MS, Event::Detail(Detail::LinkSource { link: 5 })).unwrap();
        });
    });
    let work = Detail::Interval { name: saxpy, duration_ns: 300 * MS, lane: 0, link: 5 };
    trace.event(stream, 400 * MS, Event::Detail(work)).unwrap();
    for (key, value) in [("grid_x", 64), ("grid_y", 2), ("grid_z", 1), ("registers", 32)] {
        let key = trace.name(key, Category::User);
        trace.event(stream, 400 * MS, Event::Detail(Detail::AttributeInt { key, value })).unwrap();
    }
}

fn world(members: Vec<u32>) -> meta::Communicator {
    meta::Communicator { id: 1, parent: 0, key: 1, name: String::new(), members, remote_members: Vec::new() }
}

/// One of four ranks on two hosts. They pass so many messages round in 400 ms, in calls that take half of it.
pub fn ring(trace: &mut Trace, rank: u32, messages: u64) {
    let host = ["even", "odd"][rank as usize % 2].into();
    trace.define(&meta::Process { rank, host, clock: "one".into(), ..Default::default() });
    trace.define(&world(vec![0, 1, 2, 3]));
    let (name, site) = (trace.name("MPI_Sendrecv", Category::Mpi), trace.name("exchange", Category::User));
    let (main, period) = (trace.track("main", TrackKind::Thread), 400 * MS / messages);
    let send = Detail::Send { communicator: 1, peer: (rank + 1) % 4, tag: 5, bytes: 4096, request: 0 };
    let receive = Detail::Receive { communicator: 1, peer: (rank + 3) % 4, tag: 5, bytes: 4096, request: 0 };
    for start in (0..messages).map(|turn| turn * period) {
        call(trace, main, name, start, start + period / 2, |trace| {
            for (time, detail) in
                [(start, Detail::CallSite { name: site }), (start, send), (start + period / 2, receive)]
            {
                trace.event(main, time, Event::Detail(detail)).unwrap();
            }
        });
    }
}

/// Each of so many steps lasts 10 ms, and ends in a barrier. The rank `slow` works for 9 ms of it, and the others for 6.
pub fn lopsided(trace: &mut Trace, rank: u32, ranks: u32, slow: u32, steps: u64) {
    trace.define(&world((0..ranks).collect()));
    let (work, barrier) = (trace.name("work", Category::User), trace.name("MPI_Barrier", Category::Mpi));
    let main = trace.track("main", TrackKind::Thread);
    for sequence in 0..steps {
        let (start, arrival) = (sequence * 10 * MS, (sequence * 10 + if rank == slow { 9 } else { 6 }) * MS);
        call(trace, main, work, start, arrival, |_| {});
        let (operation, sent_bytes, received_bytes) = (barrier, 0, 0);
        let detail = Detail::Collective {
            communicator: 1,
            operation,
            root: -1,
            sent_bytes,
            received_bytes,
            request: 0,
            sequence,
        };
        call(trace, main, barrier, arrival, start + 10 * MS, |trace| {
            trace.event(main, arrival, Event::Detail(detail)).unwrap()
        });
    }
}
