//! Waits, hangs and differences, on runs that are written down to the nanosecond.

mod causes;
mod devices;
mod diff;
mod simulated;
mod stuck;

use std::fs::File;

use tempfile::TempDir;
use trace_analysis::{Analysis, Frame, Scope, WaitKind, analyze};
use trace_core::builder::Builder;
use trace_core::read::{Options, Run};
use trace_core::{Category, Detail, Event, NameId, TrackId, TrackKind, meta};

/// Tracks 0 to 2 are threads, and these are two streams of one device.
const STREAMS: [u32; 2] = [3, 4];

/// One rank's trace. Names say their category by how they start.
#[derive(Clone, Default)]
struct Rank {
    names: Vec<String>,
    events: Vec<(u32, u64, Event)>,
    /// The thread that is written to, and each thread's time.
    track: u32,
    times: [u64; 3],
    collectives: u64,
}

fn send(peer: u32, tag: i64, request: u64) -> Detail {
    Detail::Send { communicator: 1, peer, tag, bytes: 8, request }
}

fn post(peer: i64, tag: i64, request: u64) -> Detail {
    Detail::ReceivePosted { communicator: 1, peer, tag, request }
}

fn receive(peer: u32, tag: i64, request: u64) -> Detail {
    Detail::Receive { communicator: 1, peer, tag, bytes: 8, request }
}

impl Rank {
    fn name(&mut self, text: &str) -> NameId {
        let index = self.names.iter().position(|name| name == text).unwrap_or_else(|| {
            self.names.push(text.into());
            self.names.len() - 1
        });
        NameId(index as u32 + 1)
    }

    fn now(&self) -> u64 {
        self.times[self.track as usize]
    }

    fn on(&mut self, track: u32) -> &mut Self {
        self.track = track;
        self
    }

    fn at(&mut self, time: u64) -> &mut Self {
        assert!(time >= self.now());
        self.times[self.track as usize] = time;
        self
    }

    fn add(&mut self, details: &[Detail]) -> &mut Self {
        let (track, now) = (self.track, self.now());
        self.events.extend(details.iter().map(|&detail| (track, now, Event::Detail(detail))));
        self
    }

    fn enter(&mut self, name: &str) -> &mut Self {
        let event = Event::Enter(self.name(name));
        self.events.push((self.track, self.now(), event));
        self
    }

    fn leave(&mut self, name: &str) -> &mut Self {
        let event = Event::Leave(self.name(name));
        self.events.push((self.track, self.now(), event));
        self
    }

    /// A call from now until `end`, with details at its start and at its end.
    fn call(&mut self, name: &str, end: u64, first: &[Detail], last: &[Detail]) -> &mut Self {
        self.enter(name).add(first).at(end).add(last).leave(name)
    }

    fn work(&mut self, name: &str, ns: u64) -> &mut Self {
        self.call(name, self.now() + ns, &[], &[])
    }

    /// This rank's part in the world's next collective.
    fn part(&mut self, name: &str, root: i64, request: u64) -> Detail {
        self.collectives += 1;
        let (operation, sequence) = (self.name(name), self.collectives);
        Detail::Collective {
            communicator: 1,
            operation,
            root,
            sent_bytes: 8,
            received_bytes: 8,
            request,
            sequence,
        }
    }

    fn collective(&mut self, name: &str, end: u64) -> &mut Self {
        let part = self.part(name, -1, 0);
        self.call(name, end, &[part], &[])
    }

    fn kernel(&mut self, stream: u32, name: &str, [start, end]: [u64; 2], link: u64) -> &mut Self {
        let work = Detail::Interval { name: self.name(name), duration_ns: end - start, lane: 0, link };
        self.events.push((stream, start, Event::Detail(work)));
        self
    }
}

/// A rank with no events leaves no file. One has finished cleanly only if its last new name is `exit`.
fn open(ranks: &[Rank], chunk_events: usize) -> (Run, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    for (rank, Rank { names, events, .. }) in (0..).zip(ranks).filter(|(_, rank)| !rank.events.is_empty()) {
        let process = meta::Process { rank, clock: "boot".into(), ..Default::default() };
        let file = File::create(dir.path().join(format!("{rank}.rtrace"))).unwrap();
        let mut trace = Builder::new(&file, &process).with_chunk_events(chunk_events);
        for name in names {
            let kinds = [
                ("MPI_", Category::Mpi),
                ("omp barrier", Category::OpenMp),
                ("cuda", Category::DeviceApi),
                ("kernel", Category::Kernel),
            ];
            trace.name(
                name,
                kinds.iter().find(|kind| name.starts_with(kind.0)).map_or(Category::User, |kind| kind.1),
            );
        }
        let members = (0..ranks.len() as u32).collect();
        trace.define(&meta::Communicator {
            id: 1,
            parent: 0,
            key: 9,
            name: String::new(),
            members,
            remote_members: vec![],
        });
        for track in 0..5 {
            trace.track("track", if track < STREAMS[0] { TrackKind::Thread } else { TrackKind::Device });
        }
        events.iter().for_each(|&(track, time, event)| trace.event(TrackId(track + 1), time, event).unwrap());
        trace.finish().unwrap();
        if names.last().is_none_or(|name| name != "exit") {
            file.set_len(file.metadata().unwrap().len() - trace_core::frame::FrameHeader::LEN as u64)
                .unwrap();
        }
    }
    (trace_analysis::open(&[dir.path()], &Options::default()).unwrap(), dir)
}

fn analysis_of(ranks: &[Rank]) -> Analysis {
    analyze(&open(ranks, 5).0, &Scope::default(), 0.02)
}

fn text(path: &[Frame]) -> String {
    path.iter().map(|frame| frame.name.as_str()).collect::<Vec<_>>().join("/")
}

/// Each is a kind, the waiting path, the causing rank and path, and the time.
#[track_caller]
fn assert_charges(analysis: &Analysis, wanted: &[(WaitKind, &str, u32, &str, u64)]) {
    let path = |index: usize| text(&analysis.paths[index]);
    let mut found = Vec::from_iter(
        analysis
            .charges
            .iter()
            .map(|it| (it.kind, path(it.path), it.cause_rank, path(it.cause_path), it.lost_ns)),
    );
    let mut wanted =
        Vec::from_iter(wanted.iter().map(|it| (it.0, it.1.to_owned(), it.2, it.3.to_owned(), it.4)));
    found.sort();
    wanted.sort();
    assert_eq!(found, wanted);
}

/// Each is a rank, a track, a path and its time, from the most time.
#[track_caller]
fn assert_critical(analysis: &Analysis, wanted: &[(usize, usize, &str, u64)]) {
    let found = analysis
        .critical_path
        .iter()
        .map(|it| (it.track.process, it.track.track, text(&analysis.paths[it.path]), it.ns));
    assert_eq!(
        Vec::from_iter(found),
        Vec::from_iter(wanted.iter().map(|it| (it.0, it.1, it.2.to_owned(), it.3)))
    );
}
