//! Pinning, hiding, filtering and sorting tracks, and the rows of counters and marks.

use egui::{Modifiers, pos2};
use trace_core::{Category, Detail, Event, TrackKind};

use super::driver::Driver;
use super::runs::{MS, Trace, interval, steps};
use crate::timeline::Content;

/// Two streams, and a thread with a counter and a mark.
fn mixed(trace: &mut Trace) {
    let [copy, depth, saved] = ["copy", "depth", "saved"].map(|name| trace.name(name, Category::User));
    for name in ["stream 10", "stream 9"] {
        let stream = trace.track(name, TrackKind::Async);
        interval(trace, stream, copy, 0, 0, 100 * MS);
    }
    let thread = trace.track("worker", TrackKind::Thread);
    for (time, detail) in
        [(20, Detail::CounterInt { name: depth, value: (1 << 60) + 1 }), (70, Detail::Mark { name: saved })]
    {
        trace.event(thread, time * MS, Event::Detail(detail)).unwrap();
    }
}

/// The rows in view that are no headings, from the top.
fn rows(window: &Driver) -> Vec<String> {
    let (timeline, mut rows) = (window.timeline(), window.timeline().visible_rows());
    rows.sort_by(|a, b| a.y.min.total_cmp(&b.y.min));
    let name = |content| match content {
        Content::Track(track) => Some(format!("{} {}", track.process, timeline.run.track(track).1.meta.name)),
        Content::Series(series) => Some(if series.id.counter.is_some() { "counter" } else { "marks" }.into()),
        _ => None,
    };
    rows.into_iter().filter_map(|row| name(row.content)).collect()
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
    let counter = window.timeline().visible_rows().pop().unwrap();
    window.click(pos2(40.0, window.timeline().frame.y_of(counter.y).center()), 1);
    window.press("Pin to the top");
    assert_eq!(rows(&window), ["counter", "0 stream 10"]);
}

#[test]
fn a_pinned_track_stays_at_the_top_and_can_be_clicked() {
    let mut window = Driver::showing(20, steps);
    window.pick("Track 2:0", "Pin to the top");
    window.wheel(window.at(500 * MS, 0), -100.0, Modifiers::NONE);
    assert_eq!(
        [rows(&window).first(), rows(&window).last()].map(|name| name.unwrap().clone()),
        ["2 main", "19 main"]
    );
    window.click(window.on(trace_core::read::TrackIndex { process: 2, track: 0 }, 70 * MS, 1), 1);
    assert_eq!(window.selected(), (2, "exchange".into(), 60 * MS));
}

#[test]
fn counters_and_marks_answer_the_pointer_exactly() {
    let mut window = Driver::showing(1, mixed);
    for (row, time, expected) in
        [(2, 90, ["depth = 1152921504606846977", "since 20 ms"]), (1, 70, ["saved", "at 70 ms"])]
    {
        let timeline = window.timeline();
        let y = timeline.frame.y_of(timeline.visible_rows()[row].y).center();
        window.harness.hover_at(pos2(timeline.x_of(time * MS as i64), y));
        window.settle();
        assert!(expected.iter().all(|text| window.shows(text)), "{expected:?}");
    }
}
