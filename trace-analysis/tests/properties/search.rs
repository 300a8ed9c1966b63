//! Searches, steps from call to call, and counters, against plain loops.

use fastrand::Rng;
use trace_analysis::lookup::{matches, neighbour, next_match, series};
use trace_analysis::{Call, Counter, Direction, Pattern, Scope, SeriesIndex};
use trace_core::read::Run;
use trace_core::zoom::TileKey;
use trace_core::{Detail, Event};

use crate::model::{TrackModel, model, overlap, touches};
use crate::script::Script;
use crate::{extent, name_of, open, random_run};

fn model_of<'a>(
    run: &Run,
    models: &'a [Vec<TrackModel>],
    index: trace_core::read::TrackIndex,
) -> &'a TrackModel {
    &models[index.process][run.track(index).1.meta.id.0 as usize - 1]
}

fn for_random_runs(check: impl Fn(&mut Rng, &[Script], &[Vec<TrackModel>], &Run)) {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let scripts = random_run(rng);
        let (run, _dir) = open(&scripts);
        check(rng, &scripts, &Vec::from_iter(scripts.iter().map(model)), &run);
    }
}

#[test]
fn matches_are_counted_measured_and_gone_through_in_order() {
    for_random_runs(|rng, scripts, models, run| {
        let matcher = Pattern::Typed("/ [13]$/".into()).compile().unwrap();
        let (zero, _) = extent(models);
        let is_match = |call: &Call| {
            [" 1", " 3"].iter().any(|end| name_of(&scripts[call.track.process], &call.span).0.ends_with(end))
        };
        let calls_of =
            |track| model_of(run, models, track).spans.iter().map(move |&span| Call { track, span });
        let mut all = Vec::from_iter(run.track_indexes().flat_map(calls_of).filter(is_match));
        let starts = [(); 2].map(|()| rng.choice(&all).map_or(zero, |call| call.span.start));
        let from = starts[0].min(starts[1]);
        let to = starts[0].max(starts[1]) + 1;
        let found = matches(
            run,
            &Scope { from: Some((from - zero) as i64), to: Some((to - zero) as i64), ..Scope::default() },
            &matcher,
        )
        .unwrap();
        let within = Vec::from_iter(all.iter().filter(|call| touches(&call.span, from, to)));
        assert_eq!(found.count(), within.len() as u64);
        assert_eq!(
            found.longest.map(|call| call.span.duration()),
            within.iter().map(|call| call.span.duration()).max()
        );
        for bucket in &found.buckets {
            let lengths = bucket.min_ns..=bucket.longest.span.duration();
            let own = Vec::from_iter(
                within.iter().filter(|call| call.span.finished && lengths.contains(&call.span.duration())),
            );
            assert_eq!(
                (bucket.calls, bucket.total_ns),
                (own.len() as u64, own.iter().map(|call| call.span.duration()).sum())
            );
            assert!(
                own.contains(&&&bucket.longest) && lengths.end() - lengths.start() <= lengths.start() / 32
            );
        }
        for track in run.track_indexes() {
            let TrackModel { spans, parents, .. } = model_of(run, models, track);
            let is_match = |index: usize| is_match(&Call { track, span: spans[index] });
            let outermost = (0..spans.len()).filter(|&index| {
                is_match(index) && !std::iter::successors(parents[index], |&up| parents[up]).any(is_match)
            });
            assert_eq!(
                found.ns_by_track.get(&track).copied().unwrap_or(0),
                outermost.map(|index| overlap(&spans[index], from, to)).sum::<u64>()
            );
        }

        all.sort_by_key(|call| (call.span.start, *call));
        all.dedup();
        for index in (0..20).filter_map(|_| rng.choice(0..all.len())) {
            let past = ((all[index].span.start - zero) as i64, Some(all[index]));
            let found = [true, false]
                .map(|forward| next_match(run, &Default::default(), &matcher, past, forward).unwrap());
            assert_eq!(found, [index + 1, index + all.len() - 1].map(|next| Some(all[next % all.len()])));
        }
    });
}

#[test]
fn a_call_has_the_neighbours_that_a_sorted_list_gives() {
    for_random_runs(|rng, _, models, run| {
        for index in run.track_indexes().filter(|&index| run.track(index).1.is_nested()) {
            let TrackModel { spans, parents, .. } = model_of(run, models, index);
            for place in (0..10).filter_map(|_| rng.choice(0..spans.len())) {
                let span = spans[place];
                let step = |direction| neighbour(run.track(index).1, span, direction).unwrap();
                let level = || spans.iter().copied().filter(|other| other.depth == span.depth);
                assert_eq!(step(Direction::Later), level().filter(|other| *other > span).min());
                assert_eq!(step(Direction::Earlier), level().filter(|other| *other < span).max());
                // Only its times say whose a call is, and one of no length may be anyone's.
                if span.duration() > 0 {
                    assert_eq!(step(Direction::Parent), parents[place].map(|parent| spans[parent]));
                    let child =
                        parents.iter().position(|parent| *parent == Some(place)).map(|child| spans[child]);
                    assert!(
                        step(Direction::Child) == child
                            || step(Direction::Child).is_some_and(|found| found.duration() == 0)
                    );
                }
            }
        }
    });
}

#[test]
fn a_tile_of_points_has_each_bins_count_range_and_last() {
    let checked = std::cell::Cell::new(0);
    for_random_runs(|rng, _, models, run| {
        let listed = series(run).unwrap();
        for index in run.track_indexes() {
            let (_, track) = run.track(index);
            let events = &model_of(run, models, index).events;
            let point = |&(time, event): &(u64, Event)| match event {
                Event::Detail(Detail::Counter { name, value }) => {
                    Some((Some(Counter::Named(name)), time, value))
                }
                Event::Detail(Detail::CounterInt { name, value }) => {
                    Some((Some(Counter::Named(name)), time, value as f64))
                }
                Event::Detail(Detail::Mark { .. }) => Some((None, time, 0.0)),
                _ => None,
            };
            let all = Vec::from_iter(events.iter().filter_map(point));
            let ids = std::collections::BTreeSet::from_iter(all.iter().map(|point| point.0));
            assert!(listed.iter().filter(|one| one.id.track == index).map(|one| one.id.counter).eq(ids));
            let Some(&(counter, time, _)) = rng.choice(&all) else { continue };
            let key = TileKey::covering(rng.u32(..24), time, time + 1).next().unwrap();
            let mut own =
                Vec::from_iter(all.iter().filter(|point| point.0 == counter && point.1 < key.end()));
            own.sort_by_key(|point| point.1);
            let bin = |time| (time >= key.start()).then(|| key.bin_of(time));
            let expected = own.chunk_by(|a, b| bin(a.1) == bin(b.1)).map(|points| {
                let most = points.iter().map(|point| point.2).reduce(f64::max).unwrap();
                (
                    points.len() as u64,
                    points[0].1,
                    points[points.len() - 1].1,
                    [most, points[points.len() - 1].2].map(f64::to_bits),
                )
            });
            let found = SeriesIndex::build(&run.processes()[index.process], track)
                .unwrap()
                .tile(track, counter, key)
                .unwrap();
            let found = found.iter().map(|point| {
                (point.count, point.first, point.time, [point.range[1], point.value()].map(f64::to_bits))
            });
            assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
            checked.set(checked.get() + 1);
        }
    });
    assert!(checked.get() > 100);
}
