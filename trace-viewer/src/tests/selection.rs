//! Hovering, clicking and measuring, and the profile table.

use egui::{Key, PointerButton};
use egui_kittest::kittest::Queryable;
use trace_core::read::TrackIndex;

use super::driver::Driver;
use super::runs::{MS, NEEDLE, hung, steps};

#[test]
fn hovering_names_a_call_and_clicking_selects_it() {
    let mut window = Driver::showing(2, steps);
    let exchange = window.on(TrackIndex { process: 1, track: 0 }, 275 * MS, 1);
    window.harness.hover_at(exchange);
    window.wait_for("30.0 ms  ·  from 260 ms");
    assert_eq!(window.timeline().selected, None);

    window.click(exchange, 1);
    let details = ["Start", "End", "Duration", "Depth", "Track"].map(|label| window.detail(label));
    assert_eq!(details, ["260 ms", "290 ms", "30 ms", "1", "main, rank 1 (pid 101)"]);

    window.click(window.at(295 * MS, 1), 1);
    assert!(window.shows("Click a span"));
}

#[test]
fn a_call_far_narrower_than_a_pixel_can_be_clicked_and_zoomed_to() {
    let mut window = Driver::showing(1, steps);
    window.click(window.at(NEEDLE, 2), 1);
    assert_eq!([window.detail("Start"), window.detail("Duration")], ["555.555555 ms", "5 ns"]);
    window.press("Zoom to span");
    assert_eq!(window.timeline().view.range(), (NEEDLE as i64 - 2, NEEDLE as i64 + 7));
    window.key(Key::Escape);
    assert_eq!(window.timeline().selected, None);
}

#[test]
fn a_double_click_zooms_to_the_call() {
    let mut window = Driver::showing(1, steps);
    window.click(window.at(230 * MS, 1), 2);
    assert_eq!(window.timeline().view.range(), (194 * MS as i64, 266 * MS as i64));
}

#[test]
fn a_drag_measures() {
    let mut window = Driver::showing(1, steps);
    window.drag(PointerButton::Primary, window.at(700 * MS, 0), window.at(200 * MS, 0));
    window.key(Key::F);
    let (from, to) = window.timeline().view.range();
    assert!(from.abs_diff(150 * MS as i64) < MS && to.abs_diff(750 * MS as i64) < MS, "{from} {to}");
}

#[test]
fn unfinished_calls_say_so() {
    let mut window = Driver::showing(1, hung);
    window.click(window.at(700 * MS, 1), 1);
    assert_eq!(
        [window.detail("Duration"), window.detail("End")],
        ["unfinished, at least 600 ms", "not in the trace"]
    );
    assert!(window.shows("stuck (1 unfinished)"));
    // This one has no length, and is found by its tail.
    window.click(window.on(TrackIndex { process: 0, track: 1 }, 1010 * MS, 0), 1);
    assert_eq!(window.detail("Start"), "1 s");
}

#[test]
fn the_profile_sorts_and_filters() {
    let mut window = Driver::showing(1, steps);
    let order = |window: &Driver| {
        let top = |name| Some((window.harness.query_by_label(name)?.rect().top() as i32, name));
        let mut rows: Vec<_> =
            ["compute", "exchange", "needle", "solve"].into_iter().filter_map(top).collect();
        rows.sort();
        rows.into_iter().map(|(_, name)| name).collect::<Vec<_>>()
    };
    assert_eq!(order(&window), ["compute", "exchange", "solve", "needle"]);
    assert!(window.shows("60.0%") && window.shows("300 ms"));
    window.press("Inclusive");
    assert_eq!(order(&window), ["solve", "compute", "exchange", "needle"]);
    window.press("Inclusive");
    assert_eq!(order(&window), ["needle", "exchange", "compute", "solve"]);
    window.press("Region");
    assert_eq!(order(&window), ["compute", "exchange", "needle", "solve"]);

    let view = window.timeline().view;
    window.fill("Filter regions", "LE");
    window.key(Key::W);
    assert_eq!((order(&window), window.timeline().view), (vec!["needle"], view));
}

#[test]
fn a_kernel_shows_its_launch_and_its_attributes() {
    let mut window = Driver::showing(1, super::runs::launched);
    window.click(window.on(TrackIndex { process: 0, track: 1 }, 500 * MS, 0), 1);
    assert_eq!(["grid", "registers"].map(|label| window.detail(label)), ["64 × 2 × 1", "32"]);
    let (from, to) = (window.at(100 * MS, 1), window.on(TrackIndex { process: 0, track: 1 }, 400 * MS, 0));
    let joins = |shape: &egui::Shape| matches!(shape, egui::Shape::LineSegment { points, .. } if points[0].distance(from) < 2.0 && points[1].distance(to) < 6.0);
    assert!(window.harness.output().shapes.iter().any(|clipped| joins(&clipped.shape)));
    window.press("launch, 300 ms earlier");
    assert_eq!(window.selected(), (0, "launch".into(), 100 * MS));
    window.press("saxpy, 300 ms later");
    assert_eq!(window.selected(), (0, "saxpy".into(), 400 * MS));
}

#[test]
fn a_search_counts_its_matches_and_goes_from_one_to_the_next() {
    let mut window = Driver::showing(2, steps);
    window.fill("Search", "EXCH");
    assert!(window.shows("20 matches"));
    window.key(Key::Enter);
    assert_eq!(window.selected(), (0, "exchange".into(), 60 * MS));
    window.key(Key::N);
    assert_eq!(window.selected(), (1, "exchange".into(), 60 * MS));
    (0..2).for_each(|_| window.press("Previous"));
    assert_eq!(window.selected(), (1, "exchange".into(), 960 * MS));

    window.fill("Search", "/^(needle|com.*)$/");
    assert!(window.shows("22 matches"));
    window.press("Longest");
    assert_eq!(window.timeline().view.range(), (-4_000_000, 68_000_000));
    window.fill("Search", "/(/");
    assert!(window.shows("not a regular expression"));
}

#[test]
fn the_panels_follow_the_measured_range_or_the_view_unless_told_not_to() {
    let mut window = Driver::showing(1, steps);
    window.drag(PointerButton::Primary, window.at(195 * MS, 0), window.at(395 * MS, 0));
    assert!(window.shows("120 ms") && !window.shows("needle"));
    window.press("Follow the view");
    window.key(Key::Escape);
    assert!(window.shows("120 ms") && !window.shows("whole run"));
    window.press("Follow the view");
    assert!(window.shows("600 ms") && window.shows("whole run"));
}

#[test]
fn a_study_can_be_cancelled_and_resumed() {
    let mut window = Driver::showing(1, steps);
    window.harness.hover_at(window.at(30 * MS, 0));
    window.harness.key_press(Key::W);
    window.harness.run_steps(2);
    window.press("Cancel");
    assert!(window.shows("whole run  ·  cancelled"));
    window.press("Resume");
    assert!(!window.shows("whole run") && !window.shows("reading"));
}

#[test]
fn the_details_show_the_lines_of_the_source() {
    let source = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&source, String::from_iter((1..=20).map(|line| format!("\tcode {line}\r\n")))).unwrap();
    let mut window = Driver::showing_each(1, |trace, _| {
        steps(trace);
        let (id, category, file) =
            (trace_core::NameId(1), Default::default(), source.path().to_str().unwrap().into());
        trace.define(&trace_core::meta::Name { id, category, line: 12, text: "solve".into(), file });
    });
    window.click(window.at(500 * MS, 0), 1);
    assert_eq!(
        [8, 9, 15, 16].map(|line| window.shows(&format!("{line}      code {line}"))),
        [false, true, true, false]
    );
}
