//! Runs whose every time is known.

use std::fs::{self, File};

use trace_core::codec::builder::Builder;
use trace_core::{Category, Detail, Event, Paradigm, TrackId, TrackKind, meta};

use crate::support::Sandbox;

const NS_PER_MS: u64 = 1_000_000;
const WORLD: u32 = 1;

/// Writes the trace of one rank, call after call.
pub struct Rank {
    trace: Builder<File>,
    track: TrackId,
    now_ms: u64,
}

impl Rank {
    /// Starts a process without MPI, in the folder `run`. The words of `command` are separated by spaces.
    pub fn without_mpi(sandbox: &Sandbox, run: &str, command: &str, rank: u32, world_size: u32) -> Self {
        fs::create_dir_all(sandbox.cwd().join(run)).unwrap();
        let file = File::create(sandbox.cwd().join(format!("{run}/{rank}.rtrace"))).unwrap();
        let process = meta::Process {
            rank,
            world_size,
            pid: 100 + rank,
            run: run.into(),
            clock: "boot".into(),
            command: command.split(' ').map(String::from).collect(),
            ..Default::default()
        };
        let mut trace = Builder::new(file, &process);
        let track = trace.track("main", TrackKind::Thread);
        Self { trace, track, now_ms: 0 }
    }

    /// Starts a rank of an MPI job, which spends 500 ms in `MPI_Init`.
    pub fn new(sandbox: &Sandbox, run: &str, command: &str, rank: u32, ranks: u32) -> Self {
        let mut this = Self::without_mpi(sandbox, run, command, rank, ranks);
        this.trace.define(&meta::Communicator {
            id: WORLD,
            parent: 0,
            key: 9,
            name: String::new(),
            members: (0..ranks).collect(),
            remote_members: Default::default(),
            paradigm: Paradigm::Mpi,
        });
        this.call("MPI_Init", Category::Mpi, 500);
        this
    }

    /// Goes on in a new thread, from `from_ms`.
    pub fn thread(&mut self, name: &str, from_ms: u64) {
        self.track = self.trace.track(name, TrackKind::Thread);
        self.now_ms = from_ms;
    }

    /// Adds a call, within which `inside` adds more.
    pub fn around(&mut self, name: &str, category: Category, inside: impl FnOnce(&mut Self)) {
        let name = self.trace.name(name, category);
        self.add(Event::Enter(name));
        inside(self);
        self.add(Event::Leave(name));
    }

    /// Adds a call that lasts `ms`.
    pub fn call(&mut self, name: &str, category: Category, ms: u64) {
        self.around(name, category, |rank| rank.now_ms += ms);
    }

    /// Sends 8 bytes to `peer`, which takes no time.
    pub fn send(&mut self, peer: u32) {
        let message = Detail::Send { communicator: WORLD, peer, tag: 0, bytes: 8, request: 0 };
        self.around("MPI_Send", Category::Mpi, |rank| rank.add(Event::Detail(message)));
    }

    /// Waits `ms` for 8 bytes from `peer`.
    pub fn receive(&mut self, peer: u32, ms: u64) {
        self.around("MPI_Recv", Category::Mpi, |rank| {
            rank.now_ms += ms;
            rank.add(Event::Detail(Detail::Receive {
                communicator: WORLD,
                peer,
                tag: 0,
                bytes: 8,
                request: 0,
            }));
        });
    }

    /// Ends the process.
    pub fn finish(self) {
        self.trace.finish().unwrap();
    }

    fn add(&mut self, event: Event) {
        self.trace.event(self.track, self.now_ms * NS_PER_MS, event).unwrap();
    }
}

/// Writes a job in which each rank solves for `solve_ms`, and all then wait while rank 0 works alone for 200 ms.
pub fn write_job(sandbox: &Sandbox, run: &str, command: &str, ranks: u32, solve_ms: u64) {
    for number in 0..ranks {
        let mut rank = Rank::new(sandbox, run, command, number, ranks);
        rank.call("solve", Category::User, solve_ms);
        if number == 0 {
            rank.call("serial", Category::User, 200);
            for peer in 1..ranks {
                rank.send(peer);
            }
        } else {
            rank.receive(0, 200);
        }
        rank.call("MPI_Finalize", Category::Mpi, 50);
        rank.finish();
    }
}
