//! The time by role, and the highlights of a search, against plain loops over all spans.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use trace_analysis::lookup::highlights;
use trace_analysis::profiles::{NsByRole, role_times, time_outside_tree, tree};
use trace_analysis::{Pattern, RoleGroup, Scope, View};
use trace_core::model::meaning::classify;
use trace_core::{Span, TrackKind};

use crate::model::{TrackModel, model, overlap};
use crate::script::Script;
use crate::{extent, name_of, open, random_run, random_scopes};

/// One track's time in `from..to`. A thread's goes to its innermost span, or is outside all.
fn time_by_role(script: &Script, kind: TrackKind, track: &TrackModel, from: u64, to: u64) -> NsByRole {
    let group_of = |span: &Span| {
        let (text, category) = name_of(script, span);
        RoleGroup::of(classify(text, *category))
    };
    let mut ns = [0_i128; RoleGroup::ALL.len()];
    for (span, parent) in track.spans.iter().zip(&track.parents) {
        let own_ns = i128::from(overlap(span, from, to));
        ns[group_of(span) as usize] += own_ns;
        if kind == TrackKind::Thread {
            ns[parent.map_or(RoleGroup::Outside, |parent| group_of(&track.spans[parent])) as usize] -= own_ns;
        }
    }
    if let (TrackKind::Thread, Some((first, last))) = (kind, track.extent()) {
        let end = track.spans.iter().map(|span| span.end).fold(last, u64::max);
        ns[RoleGroup::Outside as usize] += i128::from(end.min(to).saturating_sub(first.max(from)));
    }
    ns.map(|ns| ns as u64)
}

fn add(sums: &mut NsByRole, more: NsByRole) {
    for (sum, ns) in sums.iter_mut().zip(more) {
        *sum += ns;
    }
}

#[test]
fn each_rank_and_each_bin_has_the_time_of_its_innermost_calls() {
    for seed in 0..25 {
        let rng = &mut Rng::with_seed(seed);
        let scripts = random_run(rng);
        let models = Vec::from_iter(scripts.iter().map(model));
        let (run, _dir) = open(&scripts);
        let (origin, _) = extent(&models);
        for scope in random_scopes(rng, &models, 3) {
            let times = role_times(&run, &scope, 5).unwrap();
            for (kind, found) in [(TrackKind::Thread, &times.threads), (TrackKind::Device, &times.devices)] {
                let mut by_rank = BTreeMap::<u32, NsByRole>::new();
                let mut by_bin = vec![NsByRole::default(); times.edges.len() - 1];
                for (script, tracks) in scripts
                    .iter()
                    .zip(&models)
                    .filter(|(script, _)| scope.ranks.contains(script.process.rank))
                {
                    for (_, track) in
                        script.tracks.iter().zip(tracks).filter(|((other, _), _)| *other == kind)
                    {
                        for (bin, edges) in by_bin.iter_mut().zip(times.edges.windows(2)) {
                            let ns = time_by_role(
                                script,
                                kind,
                                track,
                                origin + edges[0] as u64,
                                origin + edges[1] as u64,
                            );
                            add(bin, ns);
                            add(by_rank.entry(script.process.rank).or_default(), ns);
                        }
                    }
                }
                by_rank.retain(|_, ns| *ns != NsByRole::default());
                assert_eq!(
                    (&found.by_rank, &found.by_bin),
                    (&by_rank, &by_bin),
                    "seed {seed}, {scope:?}, {kind:?}"
                );
            }
            let outside_ns: u64 = times.threads.by_bin.iter().map(|ns| ns[RoleGroup::Outside as usize]).sum();
            let paths = tree(&run, &scope, View::TopDown).unwrap();
            assert_eq!(
                time_outside_tree(&run, &scope, &paths).unwrap(),
                outside_ns,
                "seed {seed}, {scope:?}"
            );
        }
    }
}

#[test]
fn the_highlights_are_the_columns_that_hold_a_match() {
    for seed in 0..25 {
        let rng = &mut Rng::with_seed(seed);
        let scripts = random_run(rng);
        let models = Vec::from_iter(scripts.iter().map(model));
        let (run, _dir) = open(&scripts);
        let (origin, _) = extent(&models);
        let level = (run.duration() as u64 / 300).max(1).ilog2();
        let limit_ns = if rng.bool() { 4 << level } else { u64::MAX };
        let matcher = Pattern::Typed("/ [13]$/".into()).compile().unwrap();
        let found = highlights(&run, &Scope::default(), &matcher, level, limit_ns).unwrap();
        for index in run.track_indexes() {
            let script = &scripts[index.process];
            let mut expected = BTreeSet::new();
            for span in &models[index.process][run.track(index).1.meta.id.0 as usize - 1].spans {
                if matcher.takes(&name_of(script, span).0) && span.duration() < limit_ns {
                    let [first, last] =
                        [span.start, span.end.max(span.start + 1) - 1].map(|time| (time - origin) >> level);
                    expected.extend((first..=last).map(|column| (span.depth, column as i64)));
                }
            }
            let lit = found.get(&index).into_iter().flatten();
            let cells = lit.flat_map(|lit| {
                (lit.time.start >> level..lit.time.end >> level).map(|column| (lit.depth, column))
            });
            assert_eq!(BTreeSet::from_iter(cells), expected, "seed {seed}, {index:?}");
        }
    }
}
