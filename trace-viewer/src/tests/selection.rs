//! Hovering, clicking, measuring and searching, and the pane of details.

use egui::{Key, PointerButton, Shape};
use trace_core::read::TrackIndex;
use trace_core::{Category, Meaning, NameId, meta};

use super::driver::Driver;
use super::runs::{MS, NEEDLE, hung, launched, steps};

#[test]
fn hovering_names_a_call_and_clicking_selects_it() {
    let mut window = Driver::showing(2, steps);
    let exchange = window.on(TrackIndex { process: 1, track: 0 }, 275 * MS, 1);
    window.harness.hover_at(exchange);
    window.wait_for("30.0 ms  ·  from 260 ms");
    assert!(!window.has_selected_call());

    window.click(exchange);
    let details = ["Start", "End", "Duration", "Depth", "Track"].map(|label| window.detail(label));
    assert_eq!(details, ["260 ms", "290 ms", "30 ms", "1", "main, rank 1 (pid 101)"]);

    window.click(window.at(295 * MS, 1));
    assert!(!window.shows("Details"));
}

#[test]
fn a_call_far_narrower_than_a_pixel_can_be_clicked_and_zoomed_to() {
    let mut window = Driver::showing(1, steps);
    window.click(window.at(NEEDLE, 2));
    assert_eq!([window.detail("Start"), window.detail("Duration")], ["555.555555 ms", "5 ns"]);
    window.press("Zoom to span");
    assert_eq!(window.time_range(), (NEEDLE as i64 - 2, NEEDLE as i64 + 7));
    window.key(Key::Escape);
    assert!(!window.has_selected_call());
}

#[test]
fn a_double_click_zooms_to_the_call() {
    let mut window = Driver::showing(1, steps);
    window.double_click(window.at(230 * MS, 1));
    assert_eq!(window.time_range(), (194 * MS as i64, 266 * MS as i64));
}

#[test]
fn a_drag_measures() {
    let mut window = Driver::showing(1, steps);
    window.drag(PointerButton::Primary, window.at(700 * MS, 0), window.at(200 * MS, 0));
    window.key(Key::F);
    let (from, to) = window.time_range();
    assert!(from.abs_diff(150 * MS as i64) < MS && to.abs_diff(750 * MS as i64) < MS, "{from} {to}");
}

#[test]
fn unfinished_calls_say_so() {
    let mut window = Driver::showing(1, hung);
    window.click(window.at(700 * MS, 1));
    assert_eq!(
        [window.detail("Duration"), window.detail("End")],
        ["unfinished, at least 600 ms", "not in the trace"]
    );
    assert!(window.shows("stuck (1 unfinished)"));
    // This one has no length, and is found by its tail.
    window.click(window.on(TrackIndex { process: 0, track: 1 }, 1010 * MS, 0));
    assert_eq!(window.detail("Start"), "1 s");
}

#[test]
fn a_kernel_shows_its_launch_and_its_attributes() {
    let mut window = Driver::showing(1, launched);
    window.click(window.on(TrackIndex { process: 0, track: 1 }, 500 * MS, 0));
    assert_eq!(["grid", "registers"].map(|label| window.detail(label)), ["64 × 2 × 1", "32"]);
    let from = window.at(100 * MS, 1);
    let to = window.on(TrackIndex { process: 0, track: 1 }, 400 * MS, 0);
    // The arrow is in pieces, since it passes behind names.
    let mut pieces = Vec::new();
    for clipped in &window.harness.output().shapes {
        if let Shape::LineSegment { points, .. } = clipped.shape {
            pieces.push(points);
        }
    }
    assert!(pieces.iter().any(|[tail, _]| tail.distance(from) < 2.0), "{from:?} {pieces:?}");
    assert!(pieces.iter().any(|[_, head]| head.distance(to) < 6.0), "{to:?} {pieces:?}");
    window.press("launch, 300 ms earlier");
    window.assert_selected(0, "launch", 100 * MS);
    window.press("saxpy, 300 ms later");
    window.assert_selected(0, "saxpy", 400 * MS);
}

#[test]
fn a_search_counts_its_matches_and_goes_from_one_to_the_next() {
    let mut window = Driver::showing(2, steps);
    window.fill("Search", "EXCH");
    assert!(window.shows("20 matches"));
    window.key(Key::Enter);
    window.assert_selected(0, "exchange", 60 * MS);
    window.key(Key::N);
    window.assert_selected(1, "exchange", 60 * MS);
    window.press("Previous");
    window.press("Previous");
    window.assert_selected(1, "exchange", 960 * MS);

    window.fill("Search", "/^(needle|com.*)$/");
    assert!(window.shows("22 matches"));
    window.press("Longest");
    assert_eq!(window.time_range(), (-4_000_000, 68_000_000));
    window.fill("Search", "/(/");
    assert!(window.shows("not a regular expression"));
}

#[test]
fn the_details_show_the_lines_of_the_source() {
    let source = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&source, String::from_iter((1..=20).map(|line| format!("\tcode {line}\r\n")))).unwrap();
    let mut window = Driver::showing_each(1, |trace, _| {
        steps(trace);
        // The first name, `solve`, is defined again with a place in that file.
        trace.define(&meta::Name {
            id: NameId(1),
            category: Category::User,
            line: 12,
            text: "solve".into(),
            file: source.path().to_str().unwrap().into(),
            meaning: Meaning::USER,
            caller: NameId::NONE,
        });
    });
    window.click(window.at(500 * MS, 0));
    assert_eq!(
        [8, 9, 15, 16].map(|line| window.shows(&format!("{line}      code {line}"))),
        [false, true, true, false]
    );
}
