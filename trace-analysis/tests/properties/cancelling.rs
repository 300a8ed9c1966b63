//! Cancelled work gives an error, and never a part of a result.

use fastrand::Rng;
use trace_analysis::base::{SpanEnd, SpanStream, SpanVisitor};
use trace_analysis::{Direction, Listing, Pattern, Ranks, Scope, SeriesIndex, View};
use trace_analysis::{causality, comms, health, lookup, profiles, scaling};
use trace_core::Event;
use trace_core::read::{Cancel, Cancelled, Run};
use trace_core::zoom::TileKey;

use crate::{A, open, random_run, threads};

/// A pool of threads that heed `cancel`.
fn pool_heeding(cancel: &Cancel) -> rayon::ThreadPool {
    let cancel = cancel.clone();
    rayon::ThreadPoolBuilder::new().start_handler(move |_| cancel.heed()).build().unwrap()
}

/// Runs every analysis that reads events, and gives the name and the error of each. `index` is of the second track.
fn errors_of_all_analyses(run: &Run, index: &SeriesIndex) -> Vec<(&'static str, Option<Cancelled>)> {
    let all = Scope::default();
    let matcher = Pattern::Typed("region".into()).compile().unwrap();
    let process = &run.processes()[0];
    let track = &process.tracks[1];
    let span = trace_core::Span { depth: 0, start: 0, end: 1, name: A, finished: true };
    let tile = TileKey::covering(0, 0, 1).next().unwrap();
    vec![
        ("profile", profiles::profile(run, &all).err()),
        ("functions", profiles::functions(run, &all).err()),
        ("tree", profiles::tree(run, &all, View::TopDown).err()),
        ("callers", profiles::callers(run, &all).err()),
        ("devices", profiles::devices(run, &all).err()),
        ("diff", profiles::diff([run, run]).err()),
        ("similar_ranks", profiles::similar_ranks(run).err()),
        ("messages", comms::messages(run, &Listing::default()).err()),
        ("traffic", comms::traffic(run, &all, 8).err()),
        ("analyze", causality::analyze(run, &all, 0.02).err()),
        ("overlay", causality::overlay(run, 0..run.duration(), 100).err()),
        ("waits_by_pair", causality::waits_by_pair(run, &all, 8).err()),
        ("role_times", profiles::role_times(run, &all, 8).err()),
        ("time_outside_tree", profiles::time_outside_tree(run, &all, &Default::default()).err()),
        ("highlights", lookup::highlights(run, &all, &matcher, 8, 1000).err()),
        ("Measurement::of", scaling::Measurement::of(run, None).err()),
        ("stuck", causality::stuck(run, None).err()),
        ("matches", lookup::matches(run, &all, &matcher).err()),
        ("next_match", lookup::next_match(run, &Ranks::default(), &matcher, (0, None), true).err()),
        ("neighbour", lookup::neighbour(track, span, Direction::Later).err()),
        ("details_of", lookup::details_of(track, span, 9).err()),
        ("launches", lookup::launches(process).err()),
        ("flows", lookup::flows(process).err()),
        ("series", lookup::series(run).err()),
        ("SeriesIndex::build", SeriesIndex::build(&run.processes()[0], track).err()),
        ("SeriesIndex::tile", index.tile(track, None, tile).err()),
        ("summary", health::summary(run).err()),
    ]
}

#[test]
fn every_analysis_fails_once_cancelled_and_leaves_the_run_as_it_was() {
    let (run, _dir) = open(&random_run(&mut Rng::with_seed(3)));
    let before = health::summary(&run).unwrap();
    let index = SeriesIndex::build(&run.processes()[0], &run.processes()[0].tracks[1]).unwrap();
    let cancel = Cancel::default();
    let pool = pool_heeding(&cancel);
    assert!(!pool.install(|| profiles::profile(&run, &Scope::default())).unwrap().is_empty());
    for (name, error) in pool.install(|| errors_of_all_analyses(&run, &index)) {
        assert_eq!(error, None, "{name}");
    }
    cancel.set();
    for (name, error) in pool.install(|| errors_of_all_analyses(&run, &index)) {
        assert_eq!(error, Some(Cancelled), "{name}");
    }
    assert_eq!(health::summary(&run).unwrap(), before);
}

#[test]
fn a_stream_that_is_cancelled_halfway_stops_with_an_error() {
    struct CancelAtThirdSpan {
        cancel: Cancel,
        spans: usize,
    }

    impl SpanVisitor for CancelAtThirdSpan {
        fn end(&mut self, _: SpanEnd) {
            self.spans += 1;
            if self.spans == 3 {
                self.cancel.set();
            }
        }
    }

    let call = |turn: u64| [(turn * 10, Event::Enter(A)), (turn * 10 + 3, Event::Leave(A))];
    let (run, _dir) = open(&[threads(vec![(0..10).flat_map(call).collect()])]);
    let mut visitor = CancelAtThirdSpan { cancel: Cancel::default(), spans: 0 };
    let pool = pool_heeding(&visitor.cancel);
    let result = pool.install(|| SpanStream::new(&run.processes()[0].tracks[0]).read_all(&mut visitor));
    assert_eq!((result, visitor.spans), (Err(Cancelled), 3));
}
