//! The tabs under the timeline. `trace-cli`'s tests hold their figures against the command line.

use egui::{Key, PointerButton};
use egui_kittest::kittest::Queryable;

use super::driver::Driver;
use super::runs::{MS, launched, ring, steps};

/// The regions of `steps` that the profile lists, from the top.
fn listed_regions(window: &Driver) -> Vec<&'static str> {
    let top_of = |name: &str| {
        let mut tops = window.harness.query_all_by_label(name).map(|node| node.rect().top());
        tops.find(|&top| top > window.geometry().whole.bottom()).map(|top| top as i32)
    };
    let mut names = vec!["compute", "exchange", "needle", "solve"];
    names.retain(|name| top_of(name).is_some());
    names.sort_by_key(|name| top_of(name));
    names
}

#[test]
fn the_profile_sorts_and_filters() {
    let mut window = Driver::showing(1, steps);
    assert_eq!(listed_regions(&window), ["compute", "exchange", "solve", "needle"]);
    assert!(window.shows("60.0%") && window.shows("300 ms"));
    window.press("Inclusive");
    assert_eq!(listed_regions(&window), ["solve", "compute", "exchange", "needle"]);
    window.press("Inclusive");
    assert_eq!(listed_regions(&window), ["needle", "exchange", "compute", "solve"]);
    window.press("Region");
    assert_eq!(listed_regions(&window), ["compute", "exchange", "needle", "solve"]);

    let view = window.timeline().viewport.time;
    window.fill("Filter by name", "LE");
    window.key(Key::W);
    assert_eq!(listed_regions(&window), ["needle"]);
    assert_eq!(window.timeline().viewport.time, view);
}

#[test]
fn the_panels_follow_the_measured_range_or_the_view_unless_told_not_to() {
    let mut window = Driver::showing(1, steps);
    window.drag(PointerButton::Primary, window.at(195 * MS, 0), window.at(395 * MS, 0));
    assert!(window.shows("120 ms"));
    assert_eq!(listed_regions(&window), ["compute", "exchange", "solve"]);
    window.press("Follow the view");
    window.key(Key::Escape);
    assert!(window.shows("120 ms") && !window.shows("whole run"));
    window.press("Follow the view");
    assert!(window.shows("600 ms") && window.shows("whole run"));
}

#[test]
fn an_analysis_can_be_cancelled_and_resumed() {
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
fn the_hint_of_following_the_view_is_in_plain_words() {
    let mut window = Driver::showing(1, steps);
    window.harness.get_by_label("Follow the view").hover();
    window.wait_for("Study the measured range, or else the visible one");
}

#[test]
fn a_panel_with_nothing_to_ask_says_what_it_needs() {
    let mut window = Driver::showing(1, steps);
    window.press("Histogram");
    assert!(window.shows("Select a span or a region") && !window.shows("Cancel"));
    window.click(window.at(70 * MS, 1));
    assert!(window.shows("exchange: 10 calls of 30.0 ms") && !window.shows("Select a span or a region"));

    window.press("Compare");
    assert!(window.shows("The run before") && !window.shows("Follow the view"));
}

#[test]
fn the_profile_filters_by_all_that_a_row_says() {
    let mut window = Driver::showing(1, launched);
    window.fill("Filter by name", "[device]");
    assert!(window.shows("saxpy [device]") && window.harness.query_by_label("solve").is_none());
}

#[test]
fn the_time_outside_recorded_calls_has_a_row_in_each_panel_of_time() {
    // The first call begins at 0, and the last ends at 300 ms. They take 200 ms.
    let mut window = Driver::showing_each(4, |trace, rank| ring(trace, rank, 2));
    window.fill("Ranks", "0");
    assert!(window.harness.query_by_label("outside recorded calls").is_some() && window.shows("33.3%"));
    for (tab, text) in [
        ("Call tree", "outside recorded calls: 100 ms"),
        ("Flame graph", "outside recorded calls: 100 ms"),
        ("Summary", "outside recorded calls takes 100 ms (33.3%)"),
        ("By rank", "outside recorded calls 100 ms (33.3%)"),
        ("Over time", "outside recorded calls 33.3%"),
    ] {
        window.press(tab);
        assert!(window.shows(text), "{tab}");
    }
}
