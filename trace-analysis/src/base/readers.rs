//! Who reads a run's events: this process alone, or a team of peers that each read a share of the run's processes.
//!
//! The team's first peer *leads*. It has the whole run open, and runs the analysis as if it were alone. Whenever that makes a
//! [`Pass`] over the events, the leader orders every peer to make it over its own share, and joins their sums.

use std::cell::RefCell;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use trace_core::read::{Axis, Cancel, Cancelled, Process, Run};

use super::addresses::Addresses;
use super::peers::{Failure, Peers, Portable, broadcast, guarded, pack, reduce};
use super::scope::{Scope, ScopedProcess};

/// A process that is the caller's to read.
pub struct OwnProcess<'a> {
    /// The process's index in the whole run.
    pub index: usize,
    pub process: &'a Process,
    pub addresses: Addresses<'a>,
}

/// Those of `processes` that are in `scope`.
pub fn in_scope<'a>(processes: &[OwnProcess<'a>], scope: &Scope) -> Vec<ScopedProcess<'a>> {
    let scoped = |own: &OwnProcess<'a>| {
        Some(ScopedProcess { process: own.process, window: scope.window(own.process)? })
    };
    processes.iter().filter_map(scoped).collect()
}

/// Cuts `processes` into `count` ranges of their places, with about as many records each. Some may be empty.
pub fn shares_of<'a>(processes: impl Iterator<Item = &'a Process>, count: usize) -> Vec<Range<usize>> {
    let weights = Vec::from_iter(processes.map(|process| u128::from(process.records()) + 1));
    let total_weight: u128 = weights.iter().sum();
    let mut ends = vec![0; count];
    let mut weight_before = 0;
    for (place, weight) in weights.into_iter().enumerate() {
        ends[((weight_before + weight / 2) * count as u128 / total_weight) as usize] = place + 1;
        weight_before += weight;
    }
    let mut start = 0;
    let share_until = |end: usize| {
        let share = start..end.max(start);
        start = share.end;
        share
    };
    ends.into_iter().map(share_until).collect()
}

/// Work on the events of each process alone.
pub trait Pass: Portable {
    /// What the peers know the pass by.
    const NAME: &str;
    type Sums: Portable;

    fn read(&self, processes: &[OwnProcess]) -> Self::Sums;
    /// Adds the sums of processes that come later in the run.
    fn merge(sums: &mut Self::Sums, later: Self::Sums);
}

/// What the leader tells all other peers.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The run's clocks have these axes from now on.
    Place(Vec<Axis>),
    /// Do the work with this name, which the bytes describe.
    Work(String, Vec<u8>),
    Stop,
}

/// The peers, as their leader sees them.
pub struct Team<'a> {
    pub peers: &'a dyn Peers,
    /// By peer, the indexes of its processes.
    pub shares: Vec<Range<usize>>,
    /// The first failure of any peer. To the analysis it is a cancellation.
    pub failure: RefCell<Option<Failure>>,
}

impl Team<'_> {
    pub fn give(&self, order: Order) {
        // The leader's own order cannot fail to arrive.
        let _ = broadcast(self.peers, || Ok(order));
    }

    /// Has the peers start on the work with this name.
    pub fn give_work<T: Serialize>(&self, name: &str, description: &T) {
        self.give(Order::Work(name.into(), pack(&Ok(description))));
    }

    pub fn fail(&self, failure: Failure) -> Cancelled {
        self.failure.borrow_mut().get_or_insert(failure);
        Cancelled
    }
}

/// The readers of one run.
pub struct Readers<'a> {
    pub run: &'a Run,
    /// All processes, in the run's order.
    pub processes: Vec<OwnProcess<'a>>,
    pub team: Option<&'a Team<'a>>,
}

impl<'a> Readers<'a> {
    /// This process reads all of `run`.
    pub fn alone(run: &'a Run) -> Self {
        Self::new(run, None)
    }

    /// A team reads `run`, if there is one, with the run's clocks as they are now.
    pub fn new(run: &'a Run, team: Option<&'a Team<'a>>) -> Self {
        if let Some(team) = team {
            team.give(Order::Place(run.clocks().iter().map(|clock| clock.axis.clone()).collect()));
        }
        let numbered = run.processes().iter().zip(Addresses::of(run)).enumerate();
        let processes =
            numbered.map(|(index, (process, addresses))| OwnProcess { index, process, addresses });
        Self { run, processes: processes.collect(), team }
    }

    /// The processes that this process reads itself.
    pub fn own_share(&self) -> &[OwnProcess<'a>] {
        self.team.map_or(&self.processes, |team| &self.processes[team.shares[0].clone()])
    }

    /// Makes a pass over the whole run.
    pub fn pass<P: Pass>(&self, pass: &P) -> Result<P::Sums, Cancelled> {
        let Some(team) = self.team else { return Cancel::whole_or_cancelled(|| pass.read(&self.processes)) };
        team.give_work(P::NAME, pass);
        let own = guarded(team.peers, || Ok(pass.read(self.own_share())));
        reduce(team.peers, own, P::merge).map_err(|failure| team.fail(failure))
    }
}
