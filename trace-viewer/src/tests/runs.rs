//! Small runs whose every time is known.

use std::fs::File;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use trace_core::codec::builder::Builder;
use trace_core::{Category, Detail, Event, NameId, Paradigm, TrackId, TrackKind, meta};
use trace_source::{RunLocation, Source};

pub const MS: u64 = 1_000_000;
/// When the one call of `needle` in [`steps`] begins. It lasts 5 ns.
pub const NEEDLE: u64 = 555_555_555;

pub type Trace = Builder<File>;

/// Writes the trace of one rank into `dir`, and returns its path.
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

/// Writes the traces of so many ranks. `fill` gets each one's rank.
pub fn write_each(dir: &Path, ranks: u32, fill: impl Fn(&mut Trace, u32)) -> Vec<PathBuf> {
    (0..ranks).map(|rank| write(dir, rank, |trace| fill(trace, rank))).collect()
}

/// Writes and opens a run of one process. The folder must outlive the source.
pub fn open(fill: impl Fn(&mut Trace)) -> (TempDir, Source) {
    open_each(1, |trace, _| fill(trace))
}

/// Writes and opens a run of so many ranks. The folder must outlive the source.
pub fn open_each(ranks: u32, fill: impl Fn(&mut Trace, u32)) -> (TempDir, Source) {
    let dir = tempfile::tempdir().unwrap();
    let location = RunLocation { paths: write_each(dir.path(), ranks, fill), ..RunLocation::default() };
    let source = Source::open(&location, None, &Default::default()).unwrap();
    (dir, source)
}

pub fn detail(trace: &mut Trace, track: TrackId, time: u64, detail: Detail) {
    trace.event(track, time, Event::Detail(detail)).unwrap();
}

/// Adds a call. `inside` adds what happens within it.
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

/// Adds work to a lane of a device's track.
pub fn interval(trace: &mut Trace, track: TrackId, name: NameId, lane: u32, from: u64, to: u64) {
    detail(trace, track, from, Detail::Interval { name, duration_ns: to - from, lane, link: 0 });
}

/// `solve` lasts a second. In each tenth of it, `compute` takes the first 60 ms and `exchange` the next 30.
pub fn steps(trace: &mut Trace) {
    let solve = trace.name("solve", Category::User);
    let compute = trace.name("compute", Category::User);
    let exchange = trace.name("exchange", Category::User);
    let needle = trace.name("needle", Category::User);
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
    let solve = trace.name("solve", Category::User);
    let stuck = trace.name("stuck", Category::User);
    let tick = trace.name("tick", Category::User);
    let main = trace.track("main", TrackKind::Thread);
    let other = trace.track("other", TrackKind::Thread);
    trace.event(main, 0, Event::Enter(solve)).unwrap();
    trace.event(main, 400 * MS, Event::Enter(stuck)).unwrap();
    trace.event(other, 1000 * MS, Event::Enter(tick)).unwrap();
}

/// `launch`, at 100 ms, starts `saxpy` on a stream at 400 ms.
pub fn launched(trace: &mut Trace) {
    let solve = trace.name("solve", Category::User);
    let launch = trace.name("launch", Category::DeviceApi);
    let saxpy = trace.name("saxpy", Category::Kernel);
    let main = trace.track("main", TrackKind::Thread);
    let stream = trace.track("stream 7", TrackKind::Device);
    call(trace, main, solve, 0, 1000 * MS, |trace| {
        call(trace, main, launch, 100 * MS, 150 * MS, |trace| {
            detail(trace, main, 100 * MS, Detail::LinkSource { link: 5 });
        });
    });
    detail(
        trace,
        stream,
        400 * MS,
        Detail::Interval { name: saxpy, duration_ns: 300 * MS, lane: 0, link: 5 },
    );
    for (key, value) in [("grid_x", 64), ("grid_y", 2), ("grid_z", 1), ("registers", 32)] {
        let key = trace.name(key, Category::User);
        detail(trace, stream, 400 * MS, Detail::AttributeInt { key, value });
    }
}

pub fn world(members: Vec<u32>) -> meta::Communicator {
    meta::Communicator {
        id: 1,
        parent: 0,
        key: 1,
        name: String::new(),
        members: members.into(),
        remote_members: Default::default(),
        paradigm: Paradigm::Mpi,
    }
}

/// One of four ranks on two hosts. They pass so many messages round in 400 ms, in calls that take half of it.
pub fn ring(trace: &mut Trace, rank: u32, messages: u64) {
    let host = ["even", "odd"][rank as usize % 2].into();
    trace.define(&meta::Process { rank, host, clock: "one".into(), ..Default::default() });
    trace.define(&world(vec![0, 1, 2, 3]));
    let sendrecv = trace.name("MPI_Sendrecv", Category::Mpi);
    let site = trace.name("exchange", Category::User);
    let main = trace.track("main", TrackKind::Thread);
    let send = Detail::Send { communicator: 1, peer: (rank + 1) % 4, tag: 5, bytes: 4096, request: 0 };
    let receive = Detail::Receive { communicator: 1, peer: (rank + 3) % 4, tag: 5, bytes: 4096, request: 0 };
    let period = 400 * MS / messages;
    for turn in 0..messages {
        let start = turn * period;
        let end = start + period / 2;
        call(trace, main, sendrecv, start, end, |trace| {
            detail(trace, main, start, Detail::CallSite { name: site });
            detail(trace, main, start, send);
            detail(trace, main, end, receive);
        });
    }
}

/// Each of so many steps lasts 10 ms, and ends in a barrier. The rank `slow` works for 9 ms of it, and the others for 6.
pub fn lopsided(trace: &mut Trace, rank: u32, ranks: u32, slow: u32, steps: u64) {
    trace.define(&world((0..ranks).collect()));
    let work = trace.name("work", Category::User);
    let barrier = trace.name("MPI_Barrier", Category::Mpi);
    let main = trace.track("main", TrackKind::Thread);
    let work_ns = if rank == slow { 9 * MS } else { 6 * MS };
    for sequence in 0..steps {
        let start = sequence * 10 * MS;
        let arrival = start + work_ns;
        let collective = Detail::Collective {
            communicator: 1,
            operation: barrier,
            root: -1,
            sent_bytes: 0,
            received_bytes: 0,
            request: 0,
            sequence,
        };
        call(trace, main, work, start, arrival, |_| {});
        call(trace, main, barrier, arrival, start + 10 * MS, |trace| {
            detail(trace, main, arrival, collective)
        });
    }
}

/// `MPI_Init` takes `start_up_ns`. Then `solve` takes 10 ms, and `MPI_Finalize` 1 ms.
pub fn slow_to_start(trace: &mut Trace, ranks: u32, start_up_ns: u64) {
    trace.define(&world((0..ranks).collect()));
    let init = trace.name("MPI_Init", Category::Mpi);
    let solve = trace.name("solve", Category::User);
    let finalize = trace.name("MPI_Finalize", Category::Mpi);
    let main = trace.track("main", TrackKind::Thread);
    call(trace, main, init, 0, start_up_ns, |_| {});
    call(trace, main, solve, start_up_ns, start_up_ns + 10 * MS, |_| {});
    call(trace, main, finalize, start_up_ns + 10 * MS, start_up_ns + 11 * MS, |_| {});
}

/// Two threads that are twenty calls deep for a second. One stream has `gemm` from 100 to 400 ms, and another an all-reduce
/// of NCCL's from 300 to 800 ms.
pub fn training(trace: &mut Trace) {
    let layer = trace.name("layer", Category::User);
    for name in ["main", "autograd"] {
        let thread = trace.track(name, TrackKind::Thread);
        for (time, event) in [(0, Event::Enter(layer)), (1000 * MS, Event::Leave(layer))] {
            for _ in 0..20 {
                trace.event(thread, time, event).unwrap();
            }
        }
    }
    for (stream, kernel, from, to) in
        [("stream 20", "ncclDevKernel_AllReduce", 300, 800), ("stream 7", "gemm", 100, 400)]
    {
        let kernel = trace.name(kernel, Category::Kernel);
        let stream = trace.track(stream, TrackKind::Device);
        interval(trace, stream, kernel, 0, from * MS, to * MS);
    }
}
