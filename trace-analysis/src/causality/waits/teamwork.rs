//! One analysis by many peers. The first [leads](Leader), and all others [`assist`] it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::read::problem::Problem;
use trace_core::read::{Axis, Cancelled, Options, Pick, Process, Run, Survey, is_sampler_file};

use super::analysis::{Analysis, analyze_with};
use super::cues::{CUES, CuePlan, send_cues};
use super::handovers::HandoverPass;
use super::worker_times::WorkerPass;
use crate::base::Scope;
use crate::base::addresses::Addresses;
use crate::base::peers::{Failure, Peers, broadcast, guarded, pack, reduce, unpack};
use crate::base::readers::{Order, OwnProcess, Pass, Readers, Team, shares_of};
use crate::comms::{CollectivePass, Listing, fit_clocks_with};
use crate::profiles::passes::{FilePass, FunctionPass, LockPass};

/// The name of the work of gathering the damage that the peers have met.
const PROBLEMS: &str = "problems";

/// One process of a peer's share.
#[derive(Serialize, Deserialize)]
struct AssignedProcess {
    index: usize,
    /// Unlike a `PathBuf`, an `OsString` can be serialised whatever its bytes are.
    file: OsString,
    number_in_file: u32,
    /// What the peer must find of it, or the file has changed: how many tracks and records it has.
    size: (usize, u64),
    clock: usize,
    communicator_numbers: Vec<u32>,
}

fn size_of_process(process: &Process) -> (usize, u64) {
    (process.tracks.len(), process.records())
}

/// What one peer reads.
#[derive(Serialize, Deserialize)]
struct Assignment {
    files: BTreeSet<OsString>,
    processes: Vec<AssignedProcess>,
}

impl Assignment {
    fn of(run: &Run, addresses: &[Addresses], share: Range<usize>) -> Self {
        let assigned = |index: usize| {
            let process = &run.processes()[index];
            let numbered =
                process.communicators.iter().filter_map(|known| addresses[index].communicator(known.id));
            AssignedProcess {
                index,
                file: process.path().into(),
                number_in_file: process.number_in_file(),
                size: size_of_process(process),
                clock: process.clock,
                communicator_numbers: numbered.map(|communicator| communicator.number).collect(),
            }
        };
        let processes = Vec::from_iter(share.map(assigned));
        let mut files = BTreeSet::from_iter(processes.iter().map(|process| process.file.clone()));
        // A killed job leaves its samplers' own files. Whose samples they have shows only beside all the traces.
        if !processes.is_empty() && run.files().iter().any(|file| is_sampler_file(file)) {
            files.extend(run.files().iter().map(OsString::from));
        }
        Self { files, processes }
    }
}

/// Finds what kind of events each track has.
#[derive(Serialize, Deserialize)]
struct SurveyPass;

impl Pass for SurveyPass {
    const NAME: &str = "survey";
    type Sums = Vec<Survey>;

    fn read(&self, processes: &[OwnProcess]) -> Vec<Survey> {
        processes.par_iter().flat_map_iter(|own| &own.process.tracks).map(|track| track.survey()).collect()
    }

    fn merge(all: &mut Vec<Survey>, later: Vec<Survey>) {
        all.extend(later);
    }
}

/// The first peer. The others are released when it is dropped.
pub struct Leader<'a> {
    team: Team<'a>,
}

impl<'a> Leader<'a> {
    /// Shares out `run` among the peers. With `None` they get nothing to do.
    pub fn new(peers: &'a dyn Peers, run: Option<&Run>) -> Self {
        let shares = shares_of(run.iter().flat_map(|run| run.processes()), peers.count());
        let addresses = run.map(Addresses::of).unwrap_or_default();
        for (peer, share) in shares.iter().enumerate().skip(1) {
            peers.send(peer, &pack(&Ok(run.map(|run| Assignment::of(run, &addresses, share.clone())))));
        }
        Self { team: Team { peers, shares, failure: RefCell::new(None) } }
    }

    /// Does what [`crate::comms::fit_clocks`] does. It must come first.
    pub fn fit_clocks(&self, run: &mut Run) -> Result<(), Failure> {
        let surveys = self.or_failure(Readers::new(run, Some(&self.team)).pass(&SurveyPass))?;
        for (index, survey) in run.track_indexes().zip(surveys) {
            run.track(index).1.adopt_survey(survey);
        }
        self.or_failure(fit_clocks_with(run, Some(&self.team)))
    }

    /// What [`super::analyze`] gives.
    pub fn analyze(&self, run: &Run, scope: &Scope, threshold: f64) -> Result<Analysis, Failure> {
        self.or_failure(analyze_with(&Readers::new(run, Some(&self.team)), scope, threshold))
    }

    /// The damage that the other peers have met in their files.
    pub fn problems(&self) -> Result<BTreeSet<Problem>, Failure> {
        self.team.give_work(PROBLEMS, &());
        reduce(self.team.peers, Ok(BTreeSet::new()), BTreeSet::extend)
    }

    fn or_failure<T>(&self, result: Result<T, Cancelled>) -> Result<T, Failure> {
        result.map_err(|Cancelled| self.team.failure.take().unwrap_or(Failure::Cancelled))
    }
}

impl Drop for Leader<'_> {
    fn drop(&mut self) {
        // After a panic the others may be anywhere. The launcher ends them.
        if !std::thread::panicking() {
            self.team.give(Order::Stop);
        }
    }
}

/// The share that an assistant has opened.
struct OpenShare {
    run: Run,
    /// Each assigned process, with its index in `run`.
    processes: Vec<(AssignedProcess, usize)>,
}

impl OpenShare {
    fn of(assignment: Assignment) -> Result<Option<Self>, Failure> {
        if assignment.processes.is_empty() {
            return Ok(None);
        }
        let files = Vec::from_iter(assignment.files);
        let run =
            Run::read_native(&files, &Options { pick: Pick::All, cache: None }).map_err(Failure::other)?;
        let mut indexes = BTreeMap::new();
        for (index, process) in run.processes().iter().enumerate() {
            indexes.insert(
                (process.path().as_os_str(), process.number_in_file(), size_of_process(process)),
                index,
            );
        }
        let mut own_indexes = Vec::new();
        for assigned in &assignment.processes {
            let Some(&index) = indexes.get(&(&assigned.file, assigned.number_in_file, assigned.size)) else {
                let file = assigned.file.display();
                return Err(Failure::other(format!(
                    "{file} has changed while it was read; --mpi needs a job that has ended"
                )));
            };
            own_indexes.push(index);
        }
        Ok(Some(Self { processes: assignment.processes.into_iter().zip(own_indexes).collect(), run }))
    }

    fn place(&mut self, axes: &[Axis]) {
        for (assigned, index) in &self.processes {
            self.run.place_as_in_whole(*index, assigned.clock, axes[assigned.clock].clone());
        }
    }

    fn own_processes(&self) -> Vec<OwnProcess<'_>> {
        let own = |(assigned, index): &(AssignedProcess, usize)| {
            let process = &self.run.processes()[*index];
            let addresses = Addresses::with_numbers(process, assigned.communicator_numbers.iter().copied());
            OwnProcess { index: assigned.index, process, addresses }
        };
        self.processes.iter().map(own).collect()
    }
}

/// Reads the share that the leader gives this peer, in whatever ways the leader asks for, until it stops. The leader learns
/// of any failure.
pub fn assist(peers: &dyn Peers) -> Result<(), Failure> {
    let assignment = unpack::<Option<Assignment>>(&peers.receive(0))?;
    let mut share = guarded(peers, || assignment.map_or(Ok(None), OpenShare::of));
    loop {
        match broadcast(peers, || Ok(Order::Stop))? {
            Order::Stop => return Ok(()),
            Order::Place(axes) => share.iter_mut().flatten().for_each(|share| share.place(&axes)),
            Order::Work(name, _) if name == PROBLEMS => {
                let problems = share.iter().flatten().flat_map(|share| share.run.problems_of_files());
                let _ = reduce(peers, Ok(BTreeSet::from_iter(problems)), BTreeSet::extend);
            }
            Order::Work(name, description) => {
                let processes = Vec::from_iter(share.iter().flatten().flat_map(OpenShare::own_processes));
                let processes = share.as_ref().map(|_| processes.as_slice()).map_err(Failure::clone);
                work(peers, &name, &description, processes)?;
            }
        }
    }
}

fn work(
    peers: &dyn Peers,
    name: &str,
    description: &[u8],
    processes: Result<&[OwnProcess], Failure>,
) -> Result<(), Failure> {
    let make_pass = match name {
        SurveyPass::NAME => take_part::<SurveyPass>,
        Listing::NAME => take_part::<Listing>,
        CollectivePass::NAME => take_part::<CollectivePass>,
        HandoverPass::NAME => take_part::<HandoverPass>,
        WorkerPass::NAME => take_part::<WorkerPass>,
        FunctionPass::NAME => take_part::<FunctionPass>,
        LockPass::NAME => take_part::<LockPass>,
        FilePass::NAME => take_part::<FilePass>,
        CUES => {
            let plan: CuePlan = unpack(description)?;
            send_cues(peers, processes.map(|processes| (&plan, processes)));
            return Ok(());
        }
        _ => return Err(Failure::VersionMismatch),
    };
    make_pass(peers, description, processes);
    Ok(())
}

/// Makes a pass over this peer's processes. Its sums, or its failure, go on towards the leader.
fn take_part<P: Pass>(peers: &dyn Peers, description: &[u8], processes: Result<&[OwnProcess], Failure>) {
    let own = guarded(peers, || Ok(unpack::<P>(description)?.read(processes?)));
    let _ = reduce(peers, own, P::merge);
}
