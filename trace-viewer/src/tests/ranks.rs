//! Hosts, ranks and the messages between them.

use egui::{Key, Modifiers, pos2};
use egui_kittest::kittest::Queryable;
use trace_core::read::TrackIndex;

use super::driver::Driver;
use super::runs::{MS, ring};
use crate::timeline::Content;

/// The rows from the top, with a host as its name and a process as its rank.
fn headings(window: &Driver) -> String {
    let timeline = window.timeline();
    let meta = |index: usize| &timeline.run.processes()[index].meta;
    let name = |row: &crate::timeline::Row| match row.content {
        Content::Host(first) => Some(meta(first).host.clone()),
        Content::Heading(process) => Some(meta(process).rank.to_string()),
        Content::Track(_) => None,
    };
    timeline.rows.between(0.0, f32::INFINITY).iter().filter_map(name).collect::<Vec<_>>().join(" ")
}

/// Clicks beside a row's name.
fn select(window: &mut Driver, name: &str, modifiers: Modifiers) {
    let y = window.harness.get_by_label(name).rect().center().y;
    window.click_with(pos2(600.0, y), modifiers);
}

#[test]
fn ranks_are_grouped_by_host_and_can_be_zoomed_to() {
    let mut window = Driver::showing_each(4, |trace, rank| ring(trace, rank, 2));
    assert_eq!(headings(&window), "even 0 2 odd 1 3");
    select(&mut window, "Rank 2", Modifiers::NONE);
    select(&mut window, "Rank 1", Modifiers::SHIFT);
    window.press("Zoom to 1-2");
    assert_eq!(headings(&window), "even 2 odd 1");
    // The profile follows: two ranks, with two calls of 100 ms each.
    window.wait_for("400 ms");
    window.key(Key::Z);
    assert_eq!(headings(&window), "even 0 2 odd 1 3");
    select(&mut window, "odd", Modifiers::NONE);
    window.key(Key::Z);
    assert_eq!(headings(&window), "odd 1 3");

    window.harness.get_by_label("Ranks").focus();
    window.settle();
    window.harness.get_by_label("Ranks").type_text(",0");
    window.settle();
    assert_eq!(headings(&window), "even 0 odd 1 3");
}

#[test]
fn one_key_gives_one_row_a_rank_and_back() {
    let mut window = Driver::showing_each(4, |trace, rank| ring(trace, rank, 2));
    let rows = |window: &Driver| window.timeline().rows.between(0.0, f32::INFINITY).len();
    let all = rows(&window);
    window.key(Key::C);
    assert_eq!((all, rows(&window)), (10, 6));
    window.key(Key::C);
    assert_eq!(rows(&window), all);
}

#[test]
fn a_call_tells_of_its_message_and_its_caller() {
    let mut window = Driver::showing_each(4, |trace, rank| ring(trace, rank, 2));
    window.click(window.on(TrackIndex { process: 1, track: 0 }, 50 * MS, 0), 1);
    assert_eq!(window.detail("Sends to"), "rank 2, tag 5, 4,096 bytes");
    assert_eq!(window.detail("Receives from"), "rank 0, tag 5, 4,096 bytes");
    assert!(window.detail("Called from").starts_with("exchange"));
}
