//! Call trees against a model that keeps every span's whole path as text.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use trace_analysis::{Frame, RegionKind, Scope, Spread, Tree, View, profile, tree};
use trace_core::{Category, Detail, Event, NameId, TrackKind};

use crate::model::{TrackModel, model, overlap, touches};
use crate::script::Script;
use crate::{extent, name_of, open, random_run, random_scopes};

type Path = Vec<Frame>;
/// Calls, inclusive, exclusive and device time, and unfinished calls.
type Figures = [u64; 5];

/// Six processes of ranks 0, 1, 2, 2, 5 and 9, with call sites and launches. Few names make for much recursion.
pub fn linked_run(rng: &mut Rng) -> Vec<Script> {
    let mut scripts = [random_run(rng), random_run(rng)].concat();
    let names = rng.u32(2..=12);
    for ((pid, script), rank) in (0..).zip(&mut scripts).zip([0, 1, 2, 2, 5, 9]) {
        (script.process.rank, script.process.pid) = (rank, pid);
        let (mut launches, fewer) = (Vec::new(), |name: NameId| NameId(name.0 % names + 1));
        for (kind, events) in &mut script.tracks {
            let mut latest = 0;
            for (time, event) in std::mem::take(events) {
                latest = time.max(latest);
                match event {
                    Event::Enter(name) => {
                        events.push((time, Event::Enter(fewer(name))));
                        let site = Detail::CallSite { name: NameId(rng.u32(1..=3)) };
                        events.extend(rng.bool().then_some((time, Event::Detail(site))));
                        launches.push(latest);
                        events
                            .push((time, Event::Detail(Detail::LinkSource { link: launches.len() as u64 })));
                    }
                    Event::Leave(name) => events.push((time, Event::Leave(fewer(name)))),
                    Event::Detail(Detail::LinkSource { .. }) => {}
                    Event::Detail(Detail::Interval { name, duration_ns, lane, .. })
                        if *kind != TrackKind::Thread =>
                    {
                        let earlier = rng.choice(0..launches.len()).filter(|&index| launches[index] <= time);
                        let link = earlier.map_or(0, |index| index as u64 + 1);
                        events
                            .push((time, Event::Detail(Detail::Interval { name, duration_ns, lane, link })));
                    }
                    _ => events.push((time, event)),
                }
            }
        }
    }
    scripts
}

/// Each span of a process that touches the window: its path, and its own figures.
fn spans_of(script: &Script, tracks: &[TrackModel], from: u64, to: u64) -> Vec<(Path, Figures)> {
    let (mut found, mut launches) = (Vec::new(), BTreeMap::<u64, Path>::new());
    for ((kind, _), track) in script.tracks.iter().zip(tracks) {
        let kind = [RegionKind::Host, RegionKind::Device, RegionKind::Async][*kind as usize];
        let (mut paths, mut spans) = (Vec::<Path>::new(), track.spans.iter().enumerate());
        for (position, (_, event)) in track.events.iter().enumerate() {
            let link = match *event {
                Event::Enter(_) => 0,
                Event::Detail(Detail::Interval { link, .. }) => link,
                Event::Detail(Detail::LinkSource { link }) => {
                    launches.insert(link, paths.last().unwrap().clone());
                    continue;
                }
                _ => continue,
            };
            let (index, span) = spans.next().unwrap();
            let (name, category) = name_of(script, span).clone();
            let launch = || launches.get(&link).cloned().unwrap_or_default();
            let mut path = track.parents[index].map_or_else(launch, |parent| paths[parent].clone());
            let caller = match track.events.get(position + 1) {
                Some((_, Event::Detail(Detail::CallSite { name })))
                    if matches!(category, Category::Mpi | Category::Io) =>
                {
                    Some(script.names[name.0 as usize - 1].0.clone())
                }
                _ => None,
            };
            let is_parent = |caller: &String| {
                path.last().is_some_and(|last| last.name == *caller && last.caller.is_none())
            };
            let caller = caller.filter(|caller| !is_parent(caller));
            path.push(Frame { name, caller, kind });
            paths.push(path.clone());
            if touches(span, from, to) {
                let children =
                    track.spans.iter().zip(&track.parents).filter(|(_, parent)| **parent == Some(index));
                let (ns, within) = (
                    overlap(span, from, to),
                    children.map(|(child, _)| overlap(child, from, to)).sum::<u64>(),
                );
                let is_busy =
                    kind == RegionKind::Device && matches!(category, Category::Kernel | Category::Copy);
                found.push((
                    path,
                    [span.finished.into(), ns, ns - within, ns * u64::from(is_busy), (!span.finished).into()],
                ));
            }
        }
    }
    found
}

/// The path from its last region to its first, with each caller as a step.
fn reversed(path: &[Frame]) -> Path {
    let steps = |frame: &Frame| {
        let names = [Some(frame.name.clone()), frame.caller.clone()].into_iter().flatten();
        names.map(|name| Frame { name, caller: None, kind: frame.kind }).collect::<Path>()
    };
    path.iter().rev().flat_map(steps).collect()
}

fn slow_rank(spans: Vec<(Path, Figures)>, view: View) -> BTreeMap<Path, Figures> {
    let mut down = BTreeMap::<Path, Figures>::new();
    for (path, figures) in spans {
        (1..path.len()).for_each(|len| down.entry(path[..len].into()).or_default()[3] += figures[3]);
        down.entry(path).or_default().iter_mut().zip(figures).for_each(|(sum, more)| *sum += more);
    }
    let View::BottomUp { levels } = view else { return down };
    let mut up = BTreeMap::<Path, Figures>::new();
    for (path, figures) in down.iter().filter(|(_, figures)| **figures != [0; 5]) {
        let (chain, outer) =
            (reversed(path), Vec::from_iter((1..path.len()).map(|len| reversed(&path[..len]))));
        for key in (1..=levels.min(chain.len())).map(|len| &chain[..len]) {
            let once = u64::from(!outer.iter().any(|outer| outer.starts_with(key)));
            let more = figures.iter().zip([1, once, 1, once, 1]).map(|(figure, weight)| figure * weight);
            up.entry(key.into()).or_default().iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        }
    }
    up
}

#[track_caller]
fn assert_spread(found: Spread, values: &[(u32, u64)]) {
    let (count, sum) = (values.len() as f64, values.iter().map(|value| u128::from(value.1)).sum::<u128>());
    let least = values.iter().min_by_key(|&&(rank, value)| (value, rank)).unwrap();
    let most = values.iter().max_by_key(|&&(rank, value)| (value, !rank)).unwrap();
    assert_eq!(
        (u128::from(found.sum), &(found.min_rank, found.min), &(found.max_rank, found.max)),
        (sum, least, most)
    );
    let mean = sum as f64 / count;
    let deviation = (values.iter().map(|value| (value.1 as f64 - mean).powi(2)).sum::<f64>() / count).sqrt();
    assert!(
        (found.mean - mean).abs() <= 1e-9 * mean
            && (found.deviation - deviation).abs() <= 1e-9 * (mean + 1.0)
    );
}

fn paths_of(tree: &Tree) -> Vec<Path> {
    let mut paths = Vec::<Path>::new();
    for node in &tree.nodes {
        let above = node.parent.map_or(&[][..], |parent| &paths[parent]);
        assert_eq!(node.depth, above.len());
        paths.push([above, std::slice::from_ref(&node.frame)].concat());
    }
    paths
}

#[test]
fn trees_and_their_statistics_equal_the_model() {
    let (mut nodes, mut callers, mut launched) = (0, 0, 0);
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let scripts = linked_run(rng);
        let models: Vec<_> = scripts.iter().map(model).collect();
        let (run, _dir) = open(&scripts);
        let views =
            [View::TopDown, View::BottomUp { levels: 1 }, View::TopDown, View::BottomUp { levels: 4 }];
        for (scope, view) in
            random_scopes(rng, &models, 7).into_iter().zip(views.into_iter().cycle().skip(seed as usize))
        {
            let local = |time: i64| extent(&models).0.saturating_add_signed(time);
            let (from, to) = (scope.from.map_or(0, local), scope.to.map_or(u64::MAX, local));
            let mut spans = BTreeMap::<u32, Vec<_>>::new();
            for (script, tracks) in scripts.iter().zip(&models) {
                if from < to && scope.ranks.contains(script.process.rank) {
                    spans.entry(script.process.rank).or_default().extend(spans_of(script, tracks, from, to));
                }
            }
            let slow: BTreeMap<_, _> =
                spans.into_iter().map(|(rank, spans)| (rank, slow_rank(spans, view))).collect();

            let fast = tree(&run, &scope, view);
            let paths = paths_of(&fast);
            let wanted: BTreeSet<&Path> = slow.values().flat_map(BTreeMap::keys).collect();
            let odd = wanted.symmetric_difference(&paths.iter().collect()).next().map(|&path| path.clone());
            assert_eq!((odd, paths.len()), (None, wanted.len()), "seed {seed}, {scope:?}, {view:?}");
            assert!(fast.ranks.iter().eq(slow.keys()));
            for (node, path) in fast.nodes.iter().zip(&paths) {
                let values = |which: usize| {
                    Vec::from_iter(
                        slow.iter().map(|(&rank, paths)| (rank, paths.get(path).map_or(0, |own| own[which]))),
                    )
                };
                let spreads = [node.calls, node.inclusive_ns, node.exclusive_ns, node.device_ns];
                spreads
                    .into_iter()
                    .enumerate()
                    .for_each(|(which, spread)| assert_spread(spread, &values(which)));
                assert_eq!(node.unfinished, values(4).iter().map(|value| value.1).sum());
                callers += usize::from(node.frame.caller.is_some());
                launched += usize::from(node.frame.kind == RegionKind::Host && node.device_ns.sum > 0);
            }
            nodes += paths.len();
        }
    }
    assert!(nodes > 20_000 && callers > 1000 && launched > 500, "{nodes} {callers} {launched}");
}

#[test]
fn the_flat_view_of_a_tree_is_the_flat_profile() {
    for seed in 0..8 {
        let (run, _dir) = open(&linked_run(&mut Rng::with_seed(seed)));
        let nodes = tree(&run, &Scope::default(), View::BottomUp { levels: 1 }).nodes.into_iter();
        let nodes = nodes.map(|node| {
            (
                node.frame.name,
                node.frame.kind,
                [node.calls, node.inclusive_ns, node.exclusive_ns].map(|it| it.sum),
            )
        });
        let rows = profile(&run, &Scope::default()).into_iter();
        let rows = rows.map(|row| (row.name, row.kind, [row.calls, row.inclusive_ns, row.exclusive_ns]));
        assert_eq!(BTreeSet::from_iter(nodes), BTreeSet::from_iter(rows));
    }
}
