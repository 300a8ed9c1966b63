//! A scaling study: one program, run at several sizes.
//!
//! Each run is reduced to a [`Measurement`], so that only one is open at a time. All figures are of the accounting's
//! elapsed time, which leaves start-up out.

use std::collections::{BTreeMap, BTreeSet};

use trace_core::read::{Cancelled, Run};
use trace_core::{Category, RunNs};

use crate::base::sums::add;
use crate::base::{RegionKind, Scope};
use crate::causality::{self, Account, Accounting, Analysis, USUAL_THRESHOLD};
use crate::profiles::{self, Content, FEW_SAMPLES, OFFSET_MARK, Tree, View};

/// Call paths are told apart by this many of their last steps.
const STEPS_KEPT: usize = 4;
/// A path's excess counts from this part of the largest run's elapsed time on.
const NOTICEABLE_PART_OF_RUN: f64 = 0.01;
/// A sampled function's excess must be this many standard deviations. Many functions are compared, so two are too few.
const SIGNIFICANT_DEVIATIONS: f64 = 3.0;
/// A run has too few processors if its workers wait for one for this share of their time.
const CROWDED_SHARE: f64 = 0.1;

/// How the problem changes with the number of workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scaling {
    /// Every run solves the same problem. Ideally, twice the workers take half the time.
    Strong,
    /// Every worker has the same work in every run. Ideally, all runs take the same time.
    Weak,
}

/// What a study keeps of one run.
pub struct Measurement {
    /// How many workers the run counts as having.
    pub size: usize,
    /// How many ranks the run has.
    pub ranks: usize,
    /// The run's own analysis.
    pub analysis: Analysis,
    /// The exclusive time of each exact call path over all threads, by the path's labels.
    paths: BTreeMap<Vec<String>, u64>,
    /// The self time of each function outside the runtimes' calls, if the run was sampled.
    functions: Option<BTreeMap<String, SampledTime>>,
}

/// A function's samples, and the time that they stand for.
#[derive(Clone, Copy, Default)]
struct SampledTime {
    samples: u64,
    ns: u64,
}

impl Measurement {
    /// Analyses `run`. Its size is the number of its workers, unless `size` gives another.
    pub fn of(run: &Run, size: Option<usize>) -> Result<Self, Cancelled> {
        let analysis = causality::analyze(run, &Scope::default(), USUAL_THRESHOLD)?;
        let scope = elapsed_scope(&analysis.accounting);
        let paths = path_times(&profiles::tree_of(run, &scope, View::TopDown, Content::Exact)?);
        let mut functions = None;
        if run.processes().iter().any(|process| process.samples.is_some()) {
            functions = Some(function_times(&profiles::tree(run, &scope, View::TopDown)?));
        }
        let ranks: BTreeSet<u32> = run.processes().iter().map(|process| process.meta.rank).collect();
        let size = size.unwrap_or(analysis.accounting.workers);
        Ok(Self { size, ranks: ranks.len(), analysis, paths, functions })
    }

    /// The run's time without start-up.
    pub fn elapsed_ns(&self) -> u64 {
        self.analysis.accounting.elapsed_ns
    }

    /// Whether the run has samples.
    pub fn is_sampled(&self) -> bool {
        self.functions.is_some()
    }

    /// Whether the workers lacked processors for much of their time.
    pub fn is_crowded(&self) -> bool {
        let accounting = &self.analysis.accounting;
        accounting.share(accounting.without_processor_ns) >= CROWDED_SHARE
    }

    /// A worker's mean time in one account. These sum to the elapsed time.
    pub fn mean_ns(&self, account: Account) -> f64 {
        let accounting = &self.analysis.accounting;
        accounting.ns(account) as f64 / accounting.workers.max(1) as f64
    }
}

/// The part of a run that `accounting` covers, if that is of the whole run.
pub fn elapsed_scope(accounting: &Accounting) -> Scope {
    let from = RunNs::try_from(accounting.startup_ns).unwrap_or(RunNs::MAX);
    let to = from.saturating_add_unsigned(accounting.elapsed_ns.saturating_add(accounting.skipped_ns));
    Scope { from: Some(from), to: Some(to), ..Scope::default() }
}

/// The exclusive times of an exact tree. Waits for work are left out, since every service thread has them.
fn path_times(tree: &Tree) -> BTreeMap<Vec<String>, u64> {
    let mut times = BTreeMap::new();
    for node in &tree.nodes {
        if node.category == Category::Idle {
            continue;
        }
        let mut labels = Vec::new();
        let mut step = Some(node);
        while let Some(current) = step {
            if labels.len() == STEPS_KEPT {
                labels.push("…".into());
                break;
            }
            let mut frame = current.frame.clone();
            // A rebuild moves an offset, so such a caller would match nothing in another run.
            frame.caller.take_if(|caller| caller.contains(OFFSET_MARK));
            labels.push(frame.label());
            step = current.parent.map(|parent| &tree.nodes[parent]);
        }
        labels.reverse();
        add(times.entry(labels).or_default(), node.exclusive_ns.sum);
    }
    times
}

/// The self times of a tree's sampled functions. A runtime's call has its exact time, so what is under one is left out.
fn function_times(tree: &Tree) -> BTreeMap<String, SampledTime> {
    let mut times = BTreeMap::<String, SampledTime>::new();
    // By node, whether the innermost region around it is the program's own, or there is none.
    let mut is_own_code: Vec<bool> = Vec::with_capacity(tree.nodes.len());
    for node in &tree.nodes {
        let is_own = if node.is_sampled {
            node.parent.is_none_or(|parent| is_own_code[parent])
        } else {
            node.category == Category::User && node.frame.kind == RegionKind::Host
        };
        is_own_code.push(is_own);
        if is_own
            && node.is_sampled
            && let Some(estimate) = &node.estimate
        {
            let name = match node.frame.name.rsplit_once(OFFSET_MARK) {
                Some((binary, _)) => format!("{binary}+?"),
                None => node.frame.name.clone(),
            };
            let time = times.entry(name).or_default();
            add(&mut time.samples, estimate.exclusive_samples);
            add(&mut time.ns, estimate.exclusive_ns.sum);
        }
    }
    times
}

/// The figures of one size, against the smallest.
#[derive(Clone, Debug, PartialEq)]
pub struct SizeFigures {
    /// The index of the run that stands for the size: the median by time, or the faster of the middle two.
    pub run: usize,
    /// How many runs have this size.
    pub repeats: usize,
    /// The elapsed time of the fastest of those runs.
    pub fastest_ns: u64,
    /// The elapsed time of the slowest of those runs.
    pub slowest_ns: u64,
    /// How many times the work of the smallest size is done in the same time.
    pub speedup: f64,
    /// This size over the smallest.
    pub ideal_speedup: f64,
    /// The ideal time over the elapsed time, which is also `speedup` over `ideal_speedup`.
    pub efficiency: f64,
    /// The ideal useful time over the useful time. It falls as the same work takes longer. It is `None` if either run has
    /// no useful time, or is crowded, which blurs the line between working and waiting for a processor.
    pub computation: Option<f64>,
}

/// A worker's mean time in something at the largest size, against the ideal.
#[derive(Clone, Debug, PartialEq)]
pub struct Excess<Place> {
    /// What the time went to.
    pub place: Place,
    /// The time at the smallest size.
    pub smallest_ns: f64,
    /// The time at the largest size.
    pub ns: f64,
    /// What `ns` would be if the smallest size's time scaled perfectly.
    pub ideal_ns: f64,
}

impl<Place> Excess<Place> {
    /// The time beyond the ideal. It is negative for what scales better than that.
    pub fn excess_ns(&self) -> f64 {
        self.ns - self.ideal_ns
    }
}

/// Why runs make no study.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoStudy {
    /// The run with this index has no workers, or no elapsed time.
    EmptyRun(usize),
    /// All runs have this size.
    OneSize(usize),
}

/// Runs at two sizes or more.
pub struct Study {
    /// What is ideal.
    pub scaling: Scaling,
    /// The runs, in the order in which they were given.
    pub runs: Vec<Measurement>,
    /// The sizes, rising. Equal numbers of workers on different numbers of ranks are separate sizes.
    pub sizes: Vec<SizeFigures>,
}

impl Study {
    /// Sets `runs` against the smallest of them.
    pub fn of(runs: Vec<Measurement>, scaling: Scaling) -> Result<Self, NoStudy> {
        if let Some(index) = runs.iter().position(|run| run.size == 0 || run.elapsed_ns() == 0) {
            return Err(NoStudy::EmptyRun(index));
        }
        let first_size = runs.first().map_or(0, |run| run.size);
        if runs.iter().all(|run| run.size == first_size) {
            return Err(NoStudy::OneSize(first_size));
        }
        let shape_of = |index: usize| (runs[index].size, runs[index].ranks);
        let mut order: Vec<usize> = (0..runs.len()).collect();
        order.sort_by_key(|&index| (shape_of(index), runs[index].elapsed_ns()));
        let groups: Vec<&[usize]> = order.chunk_by(|&a, &b| shape_of(a) == shape_of(b)).collect();
        let median_of = |group: &[usize]| group[(group.len() - 1) / 2];

        let smallest = &runs[median_of(groups[0])];
        let mut sizes = Vec::new();
        for group in groups {
            let run = &runs[median_of(group)];
            let shrinking = ideal_shrinking(scaling, smallest, run);
            let ideal_speedup = run.size as f64 / smallest.size as f64;
            let efficiency = smallest.elapsed_ns() as f64 * shrinking / run.elapsed_ns() as f64;
            let ideal_useful_ns = smallest.mean_ns(Account::Useful) * shrinking;
            let computation = ideal_useful_ns / run.mean_ns(Account::Useful);
            let is_known = computation.is_normal() && !smallest.is_crowded() && !run.is_crowded();
            sizes.push(SizeFigures {
                run: median_of(group),
                repeats: group.len(),
                fastest_ns: runs[group[0]].elapsed_ns(),
                slowest_ns: runs[group[group.len() - 1]].elapsed_ns(),
                speedup: efficiency * ideal_speedup,
                ideal_speedup,
                efficiency,
                computation: if is_known { Some(computation) } else { None },
            });
        }
        Ok(Self { scaling, runs, sizes })
    }

    /// The figures of the largest size.
    pub fn largest_size(&self) -> &SizeFigures {
        &self.sizes[self.sizes.len() - 1]
    }

    /// The run that stands for the smallest size.
    pub fn smallest(&self) -> &Measurement {
        &self.runs[self.sizes[0].run]
    }

    /// The run that stands for the largest size.
    pub fn largest(&self) -> &Measurement {
        &self.runs[self.largest_size().run]
    }

    /// The accounts that have any time, by their excess from the most. The excesses sum to that of the elapsed time.
    pub fn account_excesses(&self) -> Vec<Excess<Account>> {
        let mut excesses = Vec::new();
        for account in Account::ALL {
            let excess =
                self.excess(account, self.smallest().mean_ns(account), self.largest().mean_ns(account));
            if excess.ns > 0.0 || excess.smallest_ns > 0.0 {
                excesses.push(excess);
            }
        }
        sorted(excesses)
    }

    /// The exact call paths that stop scaling, by their excess from the most. Each is given by its labels.
    pub fn path_excesses(&self) -> Vec<Excess<Vec<String>>> {
        let smallest = self.smallest();
        let largest = self.largest();
        // A team's other threads lack the main thread's outer regions, so their work would seem to be new.
        let has_more_threads = smallest.size * largest.ranks != largest.size * smallest.ranks;
        let mut sums = BTreeMap::<&[String], [u64; 2]>::new();
        for (side, run) in [smallest, largest].into_iter().enumerate() {
            for (path, &ns) in &run.paths {
                let first_step = if has_more_threads { path.len() - 1 } else { 0 };
                add(&mut sums.entry(&path[first_step..]).or_default()[side], ns);
            }
        }
        let mut excesses = Vec::new();
        for (path, [smallest_ns, largest_ns]) in sums {
            let excess = self.excess_of_sums(path.to_vec(), smallest_ns, largest_ns);
            if self.is_noticeable(&excess) {
                excesses.push(excess);
            }
        }
        sorted(excesses)
    }

    /// The sampled functions that stop scaling by more than chance, by their excess from the most.
    pub fn function_excesses(&self) -> Vec<Excess<String>> {
        let (Some(smallest), Some(largest)) = (&self.smallest().functions, &self.largest().functions) else {
            return Vec::new();
        };
        let mut excesses = Vec::new();
        for (name, &time) in largest {
            if time.samples < FEW_SAMPLES {
                continue;
            }
            let before = smallest.get(name).copied().unwrap_or_default();
            let excess = self.excess_of_sums(name.clone(), before.ns, time.ns);
            // A count of samples has itself as its variance. One that was 0 might as well have been 1.
            let sample_ns = time.ns / time.samples;
            let sample_before_ns = before.ns.checked_div(before.samples).unwrap_or(sample_ns);
            let one_sample = self.excess_of_sums((), sample_before_ns, sample_ns);
            let variance = one_sample.ns.powi(2) * time.samples as f64
                + one_sample.ideal_ns.powi(2) * before.samples.max(1) as f64;
            if self.is_noticeable(&excess) && excess.excess_ns() > SIGNIFICANT_DEVIATIONS * variance.sqrt() {
                excesses.push(excess);
            }
        }
        sorted(excesses)
    }

    fn excess<Place>(&self, place: Place, smallest_ns: f64, ns: f64) -> Excess<Place> {
        let ideal_ns = smallest_ns * ideal_shrinking(self.scaling, self.smallest(), self.largest());
        Excess { place, smallest_ns, ns, ideal_ns }
    }

    /// The excess of times that are sums over all workers.
    fn excess_of_sums<Place>(&self, place: Place, smallest_ns: u64, largest_ns: u64) -> Excess<Place> {
        let smallest_mean_ns = smallest_ns as f64 / self.smallest().size as f64;
        self.excess(place, smallest_mean_ns, largest_ns as f64 / self.largest().size as f64)
    }

    fn is_noticeable<Place>(&self, excess: &Excess<Place>) -> bool {
        excess.excess_ns() > NOTICEABLE_PART_OF_RUN * self.largest().elapsed_ns() as f64
    }
}

/// What part of a worker's time in `smallest` would remain in `run`, if the program scaled perfectly.
fn ideal_shrinking(scaling: Scaling, smallest: &Measurement, run: &Measurement) -> f64 {
    match scaling {
        Scaling::Strong => smallest.size as f64 / run.size as f64,
        Scaling::Weak => 1.0,
    }
}

fn sorted<Place>(mut excesses: Vec<Excess<Place>>) -> Vec<Excess<Place>> {
    excesses.sort_by(|one, other| other.excess_ns().total_cmp(&one.excess_ns()));
    excesses
}
