//! Pinning, hiding, filtering and sorting tracks, and the rows of counters and marks.

use egui::{Modifiers, pos2};
use trace_core::codec::SampleBuilder;
use trace_core::read::TrackIndex;
use trace_core::samples::{PathId, SampledCounter, SampledThread, Sampling, StateTimes, Trigger};
use trace_core::{Category, Detail, TrackKind};

use super::driver::Driver;
use super::runs::{MS, Trace, detail, interval, launched, steps};
use crate::timeline::RowContent;

/// Two streams, and a thread with a counter and a mark.
fn mixed(trace: &mut Trace) {
    let copy = trace.name("copy", Category::User);
    let depth = trace.name("depth", Category::User);
    let saved = trace.name("saved", Category::User);
    for name in ["stream 10", "stream 9"] {
        let stream = trace.track(name, TrackKind::Async);
        interval(trace, stream, copy, 0, 0, 100 * MS);
    }
    let thread = trace.track("worker", TrackKind::Thread);
    detail(trace, thread, 20 * MS, Detail::CounterInt { name: depth, value: (1 << 60) + 1 });
    detail(trace, thread, 70 * MS, Detail::Mark { name: saved });
}

/// The rows in view that are no headings, from the top.
fn rows(window: &Driver) -> Vec<String> {
    let mut rows = window.visible_rows();
    rows.sort_by(|a, b| a.y.min.total_cmp(&b.y.min));
    let name_of = |content| match content {
        RowContent::Track(index) | RowContent::Samples(index) => {
            let (_, track) = window.timeline().run.track(index);
            Some(format!("{} {}", index.process, track.meta.name))
        }
        RowContent::Series(series) if series.id.counter.is_some() => Some("counter".into()),
        RowContent::Series(_) => Some("marks".into()),
        _ => None,
    };
    rows.into_iter().filter_map(|row| name_of(row.content)).collect()
}

#[test]
fn tracks_are_sorted_filtered_and_hidden() {
    let mut window = Driver::showing(1, mixed);
    assert_eq!(rows(&window), ["marks", "counter", "0 stream 10", "0 stream 9"]);
    window.pick("Rows:", "Sort tracks by name");
    assert_eq!(rows(&window), ["0 stream 9", "0 stream 10", "marks", "counter"]);
    window.fill("Tracks", "/10|dep/");
    assert_eq!(rows(&window), ["0 stream 10", "counter"]);
    window.pick("Track 0:1", "Hide");
    assert_eq!(rows(&window), ["counter"]);
    window.pick("Rows:", "Show the 1 hidden");
    assert_eq!(rows(&window), ["0 stream 10", "counter"]);
    let counter = window.visible_rows().pop().unwrap();
    window.click(pos2(40.0, window.geometry().y_of(counter.y).center()));
    window.press("Pin to the top");
    assert_eq!(rows(&window), ["counter", "0 stream 10"]);
}

#[test]
fn a_pinned_track_stays_at_the_top_and_can_be_clicked() {
    let mut window = Driver::scrolling(20, steps);
    window.pick_for_row("Track 2:0", "Pin to the top");
    window.wheel(window.at(500 * MS, 0), -100.0, Modifiers::NONE);
    assert_eq!(rows(&window).first().unwrap(), "2 main");
    assert_eq!(rows(&window).last().unwrap(), "19 main");
    window.click(window.on(TrackIndex { process: 2, track: 0 }, 70 * MS, 1));
    window.assert_selected(2, "exchange", 60 * MS);
}

/// A thread with no events, which has 20 page faults in each millisecond.
fn faulting(trace: &mut Trace) {
    let counters = vec![SampledCounter { name: "page-faults".into(), period: 20 }];
    let mut samples = SampleBuilder::new(Sampling { period_ns: MS, counters, ..Sampling::default() }, "app");
    let thread = samples.thread(SampledThread { name: "main".into(), ..SampledThread::default() });
    samples.state(thread, 0, StateTimes { running_ns: 100 * MS, ..StateTimes::default() });
    for ms in 1..=100 {
        samples.sample(thread, Trigger::counter(0), ms * MS, PathId::LOST);
    }
    trace.add_samples(samples);
}

#[test]
fn a_sampled_counter_has_a_row_with_its_estimated_rate() {
    let mut window = Driver::showing(1, faulting);
    assert_eq!(rows(&window), ["0 main", "counter"]);
    let is_series = |content| matches!(content, RowContent::Series(_));
    let row = window.visible_rows().into_iter().find(|row| is_series(row.content)).unwrap();
    window.harness.hover_at(pos2(window.x_of(55 * MS), window.geometry().y_of(row.y).center()));
    window.settle();
    assert!(window.shows("~page-faults per second = 20000, estimated from samples"));
}

#[test]
fn counters_and_marks_answer_the_pointer_exactly() {
    let mut window = Driver::showing(1, mixed);
    let hover = |window: &mut Driver, row: usize, time: u64| {
        let y = window.geometry().y_of(window.visible_rows()[row].y).center();
        window.harness.hover_at(pos2(window.x_of(time), y));
        window.settle();
    };
    hover(&mut window, 2, 90 * MS);
    assert!(window.shows("depth = 1152921504606846977") && window.shows("since 20 ms"));
    hover(&mut window, 1, 70 * MS);
    assert!(window.shows("saved") && window.shows("at 70 ms"));
}

#[test]
fn the_filter_of_tracks_takes_all_that_a_name_says() {
    let mut window = Driver::showing(1, launched);
    for text in ["device", "stream 7 device 0", "/^device 0$/"] {
        window.fill("Tracks", text);
        assert_eq!(rows(&window), ["0 stream 7"], "{text}");
    }
}
