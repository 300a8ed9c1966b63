//! The charts of the Summary tab, and their links to the view.

use egui::{PointerButton, pos2};
use egui_kittest::kittest::Queryable;
use trace_core::{Category, Detail, TrackKind};

use super::driver::Driver;
use super::runs::{MS, detail, lopsided, ring, training};

fn showing_chart(mut window: Driver, chart: &str) -> Driver {
    window.press("Summary");
    window.press(chart);
    window
}

#[test]
fn each_rank_has_a_bar_and_a_click_shows_that_rank() {
    for ranks in [3, 40] {
        let window = Driver::showing_each(ranks, |trace, rank| lopsided(trace, rank, ranks, 1, 10));
        let mut window = showing_chart(window, "By rank");
        assert!(window.shows("Time of rank 2: own regions 60.0 ms (60.0%) collectives 40.0 ms (40.0%)"));
        window.press("Time of rank 1: own regions 90.0 ms (90.0%) collectives 10.0 ms (10.0%)");
        assert_eq!(window.timeline().rows.processes(), [1]);
    }
}

#[test]
fn the_devices_have_charts_of_their_own() {
    let mut window = showing_chart(Driver::showing(2, training), "By rank");
    window.press("GPUs");
    assert!(window.shows("Time of rank 1: NCCL 500 ms (62.5%) kernels 300 ms (37.5%)"));
}

#[test]
fn the_shares_over_time_lie_under_the_timeline_and_a_drag_zooms_both() {
    let window = Driver::showing_each(4, |trace, rank| lopsided(trace, rank, 4, 1, 10));
    let mut window = showing_chart(window, "Over time");
    let y = window.harness.get_by_label("Shares over time").rect().center().y;
    // From 6 to 9 ms into a step, one of the four ranks works.
    window.harness.hover_at(pos2(window.x_of(27 * MS + MS / 2), y));
    window.wait_for("collectives 750 µs (75.0%)\nown regions 250 µs (25.0%)");
    assert!(window.paints("100%: 4 threads"));

    window.drag(PointerButton::Primary, pos2(window.x_of(21 * MS), y), pos2(window.x_of(25 * MS), y));
    let (from, to) = window.time_range();
    assert!(from.abs_diff(21 * MS as i64) < MS / 10 && to.abs_diff(25 * MS as i64) < MS / 10, "{from} {to}");
    assert!(window.shows("own regions 100.0%"));
}

#[test]
fn a_counter_is_a_heat_map_over_ranks_in_which_a_brief_peak_shows() {
    let window = Driver::showing_each(4, |trace, rank| {
        let name = trace.name("load", Category::User);
        let main = trace.track("main", TrackKind::Thread);
        let usual = f64::from(rank);
        let peak = if rank == 2 { 50.0 } else { usual };
        for (time, value) in
            [(0, usual), (502 * MS, peak), (502 * MS + 1, usual), (750 * MS, usual + 10.0), (1000 * MS, 0.0)]
        {
            detail(trace, main, time, Detail::Counter { name, value });
        }
    });
    let mut window = showing_chart(window, "Counters");
    let map = window.harness.get_by_label("Heat map").rect();
    for (ms, rank, value) in [(100, 1, 1), (502, 2, 50), (502, 3, 3), (600, 2, 2), (900, 3, 13)] {
        window
            .harness
            .hover_at(pos2(window.x_of(ms * MS), map.top() + (rank as f32 + 0.5) * map.height() / 4.0));
        window.wait_until("the value", |window| {
            window.harness.query_by_label(&format!("Highest here on rank {rank}: {value}")).is_some()
        });
    }
}

#[test]
fn messages_are_counted_by_their_size() {
    let window = showing_chart(Driver::showing_each(4, |trace, rank| ring(trace, rank, 5)), "Message sizes");
    assert!(window.shows("20 messages of 4 KiB to under 8 KiB, 81.9 kB in all"));
}
