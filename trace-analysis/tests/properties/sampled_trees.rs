//! Call trees with samples, against what a made-up program knows that it did.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use trace_analysis::profiles::distributed::Share;
use trace_analysis::profiles::{Content, flat_profile, tree, tree_of};
use trace_analysis::{Frame, Scope, Spread, Tree, View};

use crate::distributed::together;
use crate::program::{Call, PERIOD_NS, Position, Recording, Truth, random_program};
use crate::{open_files, trees};

type Path = Vec<String>;
/// A figure of each rank, by path. Paths on which all ranks have 0 are left out.
type ByPath = BTreeMap<Path, [u64; 3]>;

/// The path that the manual promises: the open regions, and then the functions within the innermost one.
fn path_of(position: &Position) -> Path {
    let stack = &position.stack;
    let mut path: Path = stack.iter().filter_map(Call::region).collect();
    let inside_from = match stack.iter().rposition(|call| call.region().is_some()) {
        Some(last) if last + 1 == stack.len() && stack[last].recording == Recording::Annotation => last,
        Some(last) => last + 1,
        None => 0,
    };
    path.extend(stack[inside_from..].iter().map(Call::function));
    if position.is_in_mpi {
        path.push("MPI_Recv".into());
    }
    path
}

fn path_of_span(position: &Position) -> Path {
    if position.is_in_mpi {
        path_of(position)
    } else {
        position.stack.iter().filter_map(Call::region).collect()
    }
}

fn paths_of(tree: &Tree) -> Vec<Path> {
    trees::paths_of(tree).iter().map(|path| path.iter().map(Frame::label).collect()).collect()
}

fn assert_spread(found: Spread, wanted: Option<&[u64; 3]>, scale: u64, path: &Path) {
    let wanted = wanted.unwrap_or(&[0; 3]).map(|value| value * scale);
    let [min, max] = [wanted.iter().min(), wanted.iter().max()].map(|value| *value.unwrap());
    assert_eq!((found.sum, found.min, found.max), (wanted.iter().sum(), min, max), "{path:?}");
    assert_eq!(wanted[found.max_rank as usize], max, "{path:?}");
}

/// The whole run, and then a random part of it.
fn scopes(rng: &mut Rng) -> [Scope; 2] {
    let from = rng.i64(0..1500);
    [Scope::default(), Scope { from: Some(from), to: Some(from + rng.i64(1..3000)), ..Scope::default() }]
}

fn window_of(scope: &Scope) -> std::ops::Range<u64> {
    scope.from.map_or(0, |from| from as u64)..scope.to.map_or(u64::MAX, |to| to as u64)
}

/// Each sample in scope, with its rank.
fn samples_in<'a>(truths: &'a [Truth], scope: &Scope) -> Vec<(usize, &'a Position)> {
    let mut samples = Vec::new();
    for (rank, truth) in truths.iter().enumerate() {
        let in_scope = truth.samples.iter().filter(|(time, _)| window_of(scope).contains(time));
        samples.extend(in_scope.map(|(_, position)| (rank, position)));
    }
    samples
}

fn exact_times(truths: &[Truth], scope: &Scope) -> ByPath {
    let window = window_of(scope);
    let mut times = ByPath::new();
    for (rank, truth) in truths.iter().enumerate() {
        for (start, end, position) in &truth.spans {
            let ns = window.end.min(*end).saturating_sub(window.start.max(*start));
            if ns > 0 {
                times.entry(path_of_span(position)).or_default()[rank] += ns;
            }
        }
    }
    times
}

#[test]
fn each_sample_and_each_call_is_on_its_true_path() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (files, truths) = random_program(rng);
        let (run, _dir) = open_files(files);
        for scope in scopes(rng) {
            let mut inclusive = ByPath::new();
            let mut exclusive = ByPath::new();
            let samples = samples_in(&truths, &scope);
            for &(rank, position) in &samples {
                let path = path_of(position);
                for length in 1..=path.len() {
                    inclusive.entry(path[..length].into()).or_default()[rank] += 1;
                }
                exclusive.entry(path).or_default()[rank] += 1;
            }
            let exact = exact_times(&truths, &scope);

            let tree = tree(&run, &scope, View::TopDown).unwrap();
            let paths = paths_of(&tree);
            let distinct = BTreeSet::from_iter(&paths);
            assert_eq!(distinct.len(), paths.len(), "seed {seed}");
            for path in inclusive.keys().chain(exact.keys()) {
                assert!(distinct.contains(path), "seed {seed}: {path:?} is missing from {paths:?}");
            }
            for (node, path) in tree.nodes.iter().zip(&paths) {
                let estimate = node.estimate.clone().unwrap_or_default();
                assert_spread(estimate.samples, inclusive.get(path), 1, path);
                assert_spread(estimate.inclusive_ns, inclusive.get(path), PERIOD_NS, path);
                assert_spread(estimate.exclusive_ns, exclusive.get(path), PERIOD_NS, path);
                assert_spread(node.inclusive_ns, exact.get(path), 1, path);
                assert_eq!(node.is_sampled, !exact.contains_key(path), "seed {seed}: {path:?}");
            }
            let sampling = tree.sampling.unwrap();
            assert_eq!(sampling.samples, samples.len() as u64);
            assert_eq!(sampling.thread_ns, flat_profile(&run, &scope).unwrap().time.awake_ns());
        }
    }
}

#[test]
fn a_region_is_as_wide_as_its_exact_time_and_a_frame_knows_the_calls_beneath_it() {
    for seed in 0..40 {
        let (files, truths) = random_program(&mut Rng::with_seed(seed));
        let (run, _dir) = open_files(files);
        let exact = exact_times(&truths, &Scope::default());
        let tree = tree(&run, &Scope::default(), View::TopDown).unwrap();
        for (index, (node, path)) in tree.nodes.iter().zip(paths_of(&tree)).enumerate() {
            let children = tree.nodes.iter().filter(|child| child.parent == Some(index));
            let widths: Vec<u64> = children.map(|child| child.width_ns).collect();
            assert_eq!(node.width_ns, node.own_width_ns + widths.iter().sum::<u64>());
            assert!(widths.is_sorted_by(|a, b| a >= b));
            if node.is_sampled {
                let beneath = exact.iter().filter(|(call, _)| call.starts_with(&path));
                assert_eq!(node.exact_beneath_ns, beneath.flat_map(|(_, by_rank)| by_rank).sum::<u64>());
            } else {
                assert_eq!(node.width_ns, node.inclusive_ns.sum, "seed {seed}: {path:?}");
            }
        }
    }
}

#[test]
fn from_the_bottom_up_a_function_has_every_sample_that_was_taken_under_it() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let (files, truths) = random_program(rng);
        let (run, _dir) = open_files(files);
        for scope in scopes(rng) {
            let mut inclusive = ByPath::new();
            let mut exclusive = ByPath::new();
            for (rank, position) in samples_in(&truths, &scope) {
                let name_of = |call: &Call| match call.recording {
                    Recording::Homonym => call.region().unwrap(),
                    _ => call.function(),
                };
                let mut names: Vec<String> = position.stack.iter().map(name_of).collect();
                if position.is_in_mpi {
                    names.push("MPI_Recv".into());
                }
                exclusive.entry(vec![names.last().unwrap().clone()]).or_default()[rank] += 1;
                names.extend(position.stack.iter().filter_map(Call::region));
                for name in BTreeSet::from_iter(names) {
                    inclusive.entry(vec![name]).or_default()[rank] += 1;
                }
            }

            let view = View::BottomUp { levels: 1 };
            let flat = tree(&run, &scope, view).unwrap();
            let paths = paths_of(&flat);
            assert!(inclusive.keys().all(|path| paths.contains(path)), "seed {seed}");
            for (node, path) in flat.nodes.iter().zip(&paths) {
                let estimate = node.estimate.clone().unwrap_or_default();
                assert_spread(estimate.samples, inclusive.get(path), 1, path);
                assert_spread(estimate.exclusive_ns, exclusive.get(path), PERIOD_NS, path);
            }

            let exact_rows = |tree: &Tree| -> BTreeMap<String, String> {
                let exact = tree.nodes.iter().filter(|node| !node.is_sampled);
                let figures =
                    exact.map(|it| (it.frame.label(), (it.calls, it.inclusive_ns, it.exclusive_ns)));
                figures.map(|(label, figures)| (label, format!("{figures:?}"))).collect()
            };
            let regions_alone = tree_of(&run, &scope, view, Content::Exact).unwrap();
            assert_eq!(exact_rows(&flat), exact_rows(&regions_alone), "seed {seed}");
            assert_eq!(regions_alone.sampling, None);
        }
    }
}

#[test]
fn any_number_of_peers_gives_the_sampled_tree_of_one() {
    for (seed, peers) in (0..).zip([1, 2, 3, 5]) {
        let rng = &mut Rng::with_seed(seed);
        let (run, dir) = open_files(random_program(rng).0);
        for scope in scopes(rng) {
            for view in [View::TopDown, View::BottomUp { levels: 3 }] {
                let work = |share: &Share| share.tree(view, Content::WithSamples);
                let found = together(peers, dir.path(), &scope, || {}, work).remove(0).unwrap();
                assert!(found.sampling.is_some());
                assert!(found == tree(&run, &scope, view).unwrap(), "seed {seed}, {scope:?}");
            }
        }
    }
}
