//! Zooming, panning, scrolling and collapsing.

use egui::{Key, Modifiers, PointerButton, pos2, vec2};
use egui_kittest::kittest::Queryable;

use super::driver::Driver;
use super::runs::{MS, NEEDLE, lopsided, steps};

#[test]
fn keys_zoom_at_the_pointer() {
    let mut window = Driver::showing(1, steps);
    let whole = window.timeline().viewport.time;
    let pointer = window.at(300 * MS, 1);
    window.harness.hover_at(pointer);
    window.key(Key::W);
    let tapped = window.time_width();
    assert!(tapped < whole.width() * 0.8);

    window.harness.key_down(Key::W);
    window.harness.run_steps(30);
    window.harness.key_up(Key::W);
    window.settle();
    assert!(window.time_width() < tapped / 5.0);
    assert!((window.at(300 * MS, 1).x - pointer.x).abs() < 0.1);

    window.harness.key_down(Key::S);
    window.harness.run_steps(120);
    assert_eq!(window.time_range(), whole.range());
}

#[test]
fn the_wheel_zooms_from_the_whole_run_to_nanoseconds() {
    let mut window = Driver::showing(1, steps);
    for _ in 0..20 {
        window.wheel(window.at(NEEDLE, 2), 5.0, Modifiers::COMMAND);
    }
    let (from, to) = window.time_range();
    assert_eq!(window.time_width(), 4.0);
    assert!((from..to).contains(&(NEEDLE as i64)), "{from}..{to}");
    assert!(window.shows("555.55555"));

    window.press("Whole run");
    let (_, to) = window.time_range();
    assert!(to >= 1000 * MS as i64);
    assert!(window.shows("0 ns to"));
}

#[test]
fn keys_and_a_right_drag_pan() {
    let mut window = Driver::showing(1, steps);
    window.wheel(window.at(500 * MS, 0), 5.0, Modifiers::COMMAND);
    let width = window.time_width();
    let before = window.at(500 * MS, 0);
    window.key(Key::D);
    assert!(window.at(500 * MS, 0).x < before.x - 50.0);
    window.key(Key::A);
    assert!((window.at(500 * MS, 0).x - before.x).abs() < 0.1);

    window.drag(PointerButton::Secondary, before, before + vec2(200.0, 0.0));
    assert!((window.at(500 * MS, 0).x - before.x - 200.0).abs() < 0.1);
    assert_eq!(window.time_width(), width);
    assert!(!window.has_selected_call());
}

#[test]
fn the_plain_wheel_scrolls_rows() {
    let mut window = Driver::scrolling(20, steps);
    let view = window.timeline().viewport.time;
    assert!(window.shows("Rank 0") && !window.shows("Rank 19"));
    window.wheel(window.at(500 * MS, 0), -100.0, Modifiers::NONE);
    assert!(!window.shows("Rank 0") && window.shows("Rank 19"));
    assert_eq!(window.timeline().viewport.time, view);
}

#[test]
fn ranks_collapse() {
    let mut window = Driver::scrolling(12, steps);
    let height = window.timeline().rows.height();
    window.press("Rank 0");
    let timeline = window.timeline();
    assert!(timeline.rows.is_collapsed(&timeline.run, 0));
    assert!(timeline.rows.height() < height);
    assert!(!window.shows("Rank 11"));
    window.pick("Rows:", "One row a rank");
    assert!(window.shows("Rank 11"));
    window.pick("Rows:", "Every call");
    assert_eq!(window.timeline().rows.height(), height);
}

#[test]
fn a_still_window_does_not_repaint() {
    let mut window = Driver::showing(1, steps);
    window.wait_for("44 events");
    window.harness.hover_at(window.at(30 * MS, 1));
    window.settle();
    assert_eq!(window.harness.run(), 1);
}

#[test]
fn a_narrow_window_shows_each_column_whole_or_not_at_all() {
    let mut window = Driver::showing(1, steps);
    assert!(window.shows("Max"));
    for width in [900.0, 800.0, 720.0] {
        window.harness.set_size(vec2(width, 420.0));
        window.harness.run_steps(5);
        let edge = window.harness.get_by_label("What to fix").rect().left();
        for title in ["Inclusive", "Calls", "Mean", "Min", "Max"] {
            let right = window.harness.query_by_label(title).map(|node| node.rect().right());
            assert!(right.is_none_or(|right| right <= edge), "{title} at {width}");
        }
        assert!(window.shows("Exclusive"));
    }
    assert!(!window.shows("Max"));
}

#[test]
fn a_pinch_zooms_and_backspace_undoes_each_gesture() {
    let mut window = Driver::showing(1, steps);
    let mut ranges = vec![window.time_range()];
    window.harness.hover_at(window.at(300 * MS, 0));
    for _ in 0..2 {
        for _ in 0..5 {
            window.harness.event(egui::Event::Zoom(1.2));
        }
        window.settle();
        ranges.push(window.time_range());
    }
    let (from, to) = window.time_range();
    assert!(to - from < 40 * MS as i64, "{ranges:?}");
    window.key(Key::Home);
    // One more Backspace than there were moves changes nothing.
    for range in ranges.iter().rev().chain([&ranges[0]]) {
        window.key(Key::Backspace);
        assert_eq!(window.time_range(), *range);
    }
}

#[test]
fn arrows_go_to_the_parent_the_child_and_the_neighbours() {
    let mut window = Driver::showing(1, steps);
    window.click(window.at(470 * MS, 1));
    for (key, name, start) in [
        (Key::ArrowDown, "exchange", 460 * MS),
        (Key::ArrowRight, "compute", 500 * MS),
        (Key::ArrowDown, "needle", NEEDLE),
        (Key::ArrowRight, "needle", NEEDLE),
        (Key::ArrowUp, "compute", 500 * MS),
        (Key::ArrowLeft, "exchange", 460 * MS),
        (Key::ArrowUp, "solve", 0),
        (Key::ArrowDown, "compute", 0),
    ] {
        window.key(key);
        window.assert_selected(0, name, start);
        let (from, to) = window.time_range();
        let selected = window.timeline().selection.call.unwrap();
        assert!(selected.span.touches(from.max(0) as u64, to as u64), "{name}");
    }
}

#[test]
fn the_minimap_zooms_to_a_drag_and_then_moves_the_view() {
    let mut window = Driver::showing(1, steps);
    let y = window.harness.get_by_label("Minimap").rect().center().y;
    let from = pos2(window.x_of(200 * MS), y);
    let to = pos2(window.x_of(300 * MS), y);
    let later = pos2(window.x_of(800 * MS), y);
    let in_ms = |window: &Driver| {
        let (from, to) = window.time_range();
        [from, to].map(|ns| (ns + 500_000) / MS as i64)
    };
    window.drag(PointerButton::Primary, from, to);
    assert_eq!(in_ms(&window), [200, 300]);
    window.click(later);
    assert_eq!(in_ms(&window), [750, 850]);
}

#[test]
fn a_question_mark_lists_the_keys() {
    let mut window = Driver::showing(1, steps);
    window.harness.event(egui::Event::Text("?".into()));
    window.wait_for("Undo a zoom");
    window.key(Key::Escape);
    assert!(!window.shows("Undo a zoom"));
}

#[test]
fn a_window_with_no_room_for_the_timeline_still_draws() {
    let mut window = Driver::showing_each(2, |trace, rank| lopsided(trace, rank, 2, 1, 4));
    window.press("Critical path");
    for (key, height) in [(Key::R, 150.0), (Key::R, 100.0), (Key::R, 170.0), (Key::C, 60.0)] {
        window.harness.set_size(vec2(150.0, height));
        window.key(key);
    }
    window.harness.set_size(vec2(1200.0, 800.0));
    window.wait_for("Rank 1");
}
