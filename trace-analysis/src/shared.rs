//! Profiles that many processes make together, each from its share of a run's ranks.
//!
//! Results go up a binomial tree, in which a process always joins its own ranks with those that follow them.
//! A failure travels in place of a result, and reaches every process, so none is left waiting.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trace_core::read::{Files, Member, Options, Process, Run, missing_ranks};

use crate::callers::{self, Caller};
use crate::paths::Paths;
use crate::profile::{RegionProfile, Tallies};
use crate::scope::{Scope, Window};
use crate::tree::{self, Metrics, Tree, View};

/// The processes that work together. They are numbered from 0.
pub trait Peers {
    /// This one's number.
    fn index(&self) -> usize;
    /// How many there are.
    fn count(&self) -> usize;
    /// Sends a message to one.
    fn send(&self, to: usize, bytes: &[u8]);
    /// Waits for the next message from one.
    fn receive(&self, from: usize) -> Vec<u8>;
    /// Gives all of them what the first has in `bytes`.
    fn broadcast(&self, bytes: &mut Vec<u8>);
}

/// A value, or a sentence that says why there is none.
pub type Outcome<T> = Result<T, String>;

trait Portable: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> Portable for T {}

fn pack<T: Portable>(outcome: &Outcome<T>) -> Vec<u8> {
    postcard::to_stdvec(outcome).unwrap_or_default()
}

fn unpack<T: Portable>(bytes: &[u8]) -> Outcome<T> {
    postcard::from_bytes(bytes)
        .map_err(|_| "the processes do not all run the same version of rtrace".to_owned())?
}

/// Does this process's own work, and turns a panic into a failure that names it.
fn guarded<T>(peers: &dyn Peers, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let failed = |_| Err(format!("process {} of {} failed", peers.index(), peers.count()));
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(failed)
}

/// Joins every process's value in the first, in their order. The others are left with a part.
fn reduce<T: Portable>(peers: &dyn Peers, mut own: Outcome<T>, join: impl Fn(&mut T, T)) -> Outcome<T> {
    let index = peers.index();
    for step in (0..usize::BITS).map(|bit| 1 << bit).take_while(|&step| step < peers.count()) {
        if index & step != 0 {
            peers.send(index - step, &pack(&own));
            break;
        } else if index + step < peers.count() {
            let later = unpack(&peers.receive(index + step));
            own = guarded(peers, || {
                own.and_then(|mut own| later.map(|later| join(&mut own, later)).map(|()| own))
            });
        }
    }
    own
}

/// Gives every process what `make` gives the first.
fn broadcast<T: Portable>(peers: &dyn Peers, make: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let mut bytes = if peers.index() == 0 { pack(&guarded(peers, make)) } else { Vec::new() };
    peers.broadcast(&mut bytes);
    unpack(&bytes)
}

/// What tells a process from the others of its run.
type Identity = (u32, u32, u64);

fn identity(process: &Process) -> Identity {
    (process.meta.rank, process.meta.pid, process.meta.started_unix_ns)
}

/// What opening a file shows of one of its processes.
#[derive(Serialize, Deserialize)]
pub struct Sighting {
    /// Its rank.
    pub rank: u32,
    /// Whether it left a time table in place of events.
    pub is_table: bool,
    /// Whether it used MPI.
    pub uses_mpi: bool,
    file: usize,
    events: u64,
    run: String,
    member: Member,
}

/// What the first process needs for the plan.
#[derive(Default, Serialize, Deserialize)]
struct Survey {
    sightings: Vec<Sighting>,
    /// For each file that does not open, its index and the error.
    errors: Vec<(usize, String)>,
    warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Plan {
    /// For each process, its first and last rank and their files, if it has any.
    shares: Vec<Option<([u32; 2], Vec<usize>)>>,
    /// If the scope has a window: where that is, for each process that it holds.
    windows: Option<BTreeMap<Identity, Window>>,
    uses_mpi: bool,
}

/// What the first process asks of a run before the work is shared out.
pub struct Checks<'a> {
    /// Whether its processes will do.
    pub processes: &'a dyn Fn(&[Sighting]) -> Outcome<()>,
    /// Whether a scope with a window will. Only then is the whole run opened in one process.
    pub whole: &'a dyn Fn(&Run) -> Outcome<()>,
}

/// One process's share of a run.
pub struct Share<'a> {
    peers: &'a dyn Peers,
    run: Outcome<Option<Run>>,
    ranks: [u32; 2],
    scope: &'a Scope,
    windows: Option<BTreeMap<Identity, Window>>,
    warnings: Vec<String>,
    /// Whether any process of the whole run used MPI.
    pub uses_mpi: bool,
}

fn survey(files: &[(OsString, bool)], range: std::ops::Range<usize>) -> Survey {
    let look = |file: usize| match Run::open(&[&files[file].0], &Options::default()) {
        Err(error) => Survey { errors: vec![(file, error.to_string())], ..Survey::default() },
        Ok(run) => {
            let sighting = |process: &Process| {
                let (is_table, uses_mpi) = (process.table_ns.is_some(), !process.communicators.is_empty());
                Sighting {
                    rank: process.meta.rank,
                    is_table,
                    uses_mpi,
                    file,
                    events: process.records(),
                    member: Member::of(process),
                    run: process.meta.run.clone(),
                }
            };
            let warnings = run.problems_of_files().into_iter().map(|problem| problem.text).collect();
            Survey { sightings: run.processes().iter().map(sighting).collect(), errors: Vec::new(), warnings }
        }
    };
    let mut all = Survey::default();
    range.into_par_iter().map(look).collect::<Vec<_>>().into_iter().for_each(|more| all.append(more));
    all
}

impl Survey {
    fn append(&mut self, later: Self) {
        self.sightings.extend(later.sightings);
        self.errors.extend(later.errors);
        self.warnings.extend(later.warnings);
    }

    /// Cuts the ranks in scope into `count` stretches with about as many events each.
    fn shares(&mut self, scope: &Scope, count: usize) -> Vec<Option<([u32; 2], Vec<usize>)>> {
        self.sightings.retain(|sighting| scope.ranks.contains(sighting.rank));
        self.sightings.sort_by_key(|sighting| (sighting.rank, sighting.file));
        let weight =
            |sightings: &[Sighting]| sightings.iter().map(|one| u128::from(one.events) + 1).sum::<u128>();
        let (all, mut before, mut shares) = (weight(&self.sightings), 0, vec![None; count]);
        for own in self.sightings.chunk_by(|a, b| a.rank == b.rank) {
            let middle = before + weight(own) / 2;
            let share = &mut shares[(middle * count as u128 / all) as usize];
            let (ranks, files): &mut ([u32; 2], Vec<usize>) =
                share.get_or_insert(([own[0].rank; 2], Vec::new()));
            ranks[1] = own[0].rank;
            files.extend(own.iter().map(|sighting| sighting.file));
            files.dedup();
            before += weight(own);
        }
        shares
    }
}

impl<'a> Share<'a> {
    /// Shares out the run at the first process's `paths`, and opens this process's part. Every process calls this, and then the
    /// same methods in the same order. All but the first get only a part of each result.
    pub fn open(
        peers: &'a dyn Peers,
        paths: Outcome<&[PathBuf]>,
        options: &Options,
        scope: &'a Scope,
        checks: &Checks,
    ) -> Outcome<Self> {
        let mut warnings = Vec::new();
        let files: Vec<(OsString, bool)> = broadcast(peers, || {
            let Files { files, problems } =
                Files::of(paths.clone()?, &options.pick).map_err(|error| error.to_string())?;
            warnings.extend(problems.into_iter().map(|problem| problem.text));
            Ok(files.into_iter().map(|(path, is_named)| (path.into(), is_named)).collect())
        })?;
        let [first, end] = [0, 1].map(|next| files.len() * (peers.index() + next) / peers.count());
        let surveyed = reduce(peers, guarded(peers, || Ok(survey(&files, first..end))), Survey::append);
        let Plan { mut shares, windows, uses_mpi } = broadcast(peers, || {
            let mut survey = surveyed?;
            if let Some((_, error)) =
                survey.errors.iter().find(|error| files[error.0].1 || survey.sightings.is_empty())
            {
                return Err(error.clone());
            }
            (checks.processes)(&survey.sightings)?;
            warnings.extend(survey.errors.drain(..).map(|error| error.1).chain(survey.warnings.drain(..)));
            warnings
                .extend(options.pick.warning(survey.sightings.iter().map(|sighting| sighting.run.as_str())));
            let missing = missing_ranks(survey.sightings.iter().map(|sighting| &sighting.member));
            warnings.extend(missing.into_iter().map(|problem| problem.text));
            // Where a time is on each host's clock follows from the messages of all ranks.
            let windows = scope.from.or(scope.to).map(|_| {
                let run = crate::open(paths?, options).map_err(|error| error.to_string())?;
                (checks.whole)(&run)?;
                warnings.extend(run.problems().into_iter().map(|problem| problem.text));
                Ok::<_, String>(
                    scope
                        .select(&run)
                        .into_iter()
                        .map(|(process, window)| (identity(process), window))
                        .collect(),
                )
            });
            let uses_mpi = survey.sightings.iter().any(|sighting| sighting.uses_mpi);
            Ok(Plan { windows: windows.transpose()?, shares: survey.shares(scope, peers.count()), uses_mpi })
        })?;
        let (ranks, own) = shares.swap_remove(peers.index()).unzip();
        let run = guarded(peers, || {
            let paths = own.map(|own| own.into_iter().map(|file| &files[file].0).collect::<Vec<_>>());
            paths.map(|paths| Run::open(&paths, options)).transpose().map_err(|error| error.to_string())
        });
        Ok(Self { peers, run, ranks: ranks.unwrap_or_default(), scope, windows, warnings, uses_mpi })
    }

    /// What `work` makes of this share's processes.
    fn work<T>(&self, work: impl FnOnce(&[(&Process, Window)]) -> T) -> Outcome<T> {
        let processes = self.run.as_ref()?.iter().flat_map(Run::processes);
        let window = |process| {
            self.windows.as_ref().map_or(Some(Window::ALL), |all| all.get(&identity(process)).copied())
        };
        let is_own = |process: &&Process| {
            (self.ranks[0]..=self.ranks[1]).contains(&process.meta.rank)
                && self.scope.ranks.contains(process.meta.rank)
        };
        let own: Vec<_> =
            processes.filter(is_own).filter_map(|process| Some((process, window(process)?))).collect();
        guarded(self.peers, || Ok(work(&own)))
    }

    /// As [`reduce`], and tells every process if any has failed.
    fn gather<T: Portable>(&self, own: Outcome<T>, join: impl Fn(&mut T, T)) -> Outcome<T> {
        let all = reduce(self.peers, own, join);
        broadcast(self.peers, || all.as_ref().map(|_| ()).map_err(String::clone))?;
        all
    }

    /// What [`crate::profile`] gives for the whole run.
    pub fn profile(&self) -> Outcome<Vec<RegionProfile>> {
        let own = self.work(|processes| Tallies::of(processes, self.windows.is_none()));
        Ok(self.gather(own, Tallies::merge)?.rows())
    }

    /// What [`crate::callers`] gives for the whole run.
    pub fn callers(&self) -> Outcome<Vec<Caller>> {
        Ok(self.gather(self.work(callers::Sums::of), callers::Sums::merge)?.rows())
    }

    /// What [`crate::tree`] gives for the whole run.
    ///
    /// First the names and paths are merged, with no figures, and broadcast. All processes then have one
    /// numbering, so their figures are tables of one shape.
    pub fn tree(&self, view: View) -> Outcome<Tree> {
        let measured = self.work(|processes| tree::measure(processes, view));
        let own = measured.as_ref().map(|(paths, _)| paths.clone()).map_err(String::clone);
        let merged = reduce(self.peers, own, |paths: &mut Paths, later| _ = paths.absorb(&later));
        let (merged, mut paths) = (broadcast(self.peers, || merged)?, Paths::default());
        paths.absorb(&merged);
        let packed = measured.map(|(own, metrics)| {
            let (places, mut packed) = (paths.absorb(&own), Metrics::default());
            packed.append(paths.len(), places, metrics);
            packed
        });
        let metrics = self.gather(packed, |metrics, later| metrics.append(paths.len(), 0.., later))?;
        Ok(if self.peers.index() == 0 { tree::finish(&paths, &metrics, view) } else { Tree::default() })
    }

    /// What is wrong with the run, as far as the work so far has shown.
    pub fn warnings(&self) -> Outcome<BTreeSet<String>> {
        let problems = self.run.iter().flatten().flat_map(Run::problems_of_files).map(|problem| problem.text);
        self.gather(Ok(problems.chain(self.warnings.iter().cloned()).collect()), BTreeSet::extend)
    }
}
