//! Hosts, ranks and the messages between them.

use egui::{Key, Modifiers, PointerButton, Shape, pos2};
use egui_kittest::kittest::Queryable;
use trace_core::read::TrackIndex;
use trace_source::Setup;

use super::driver::Driver;
use super::runs::{MS, lopsided, ring};
use crate::timeline::{RowContent, TimelineRow};

/// The rows from the top, with a host as its name and a process as its rank.
fn headings(window: &Driver) -> String {
    let timeline = window.timeline();
    let meta = |index: usize| &timeline.run.processes()[index].meta;
    let name = |row: &TimelineRow| match row.content {
        RowContent::Host(first) => Some(meta(first).host.clone()),
        RowContent::Heading(process) => Some(meta(process).rank.to_string()),
        RowContent::Track(index) if timeline.rows.is_one_row(index.process) => {
            Some(meta(index.process).rank.to_string())
        }
        _ => None,
    };
    window.all_rows().iter().filter_map(name).collect::<Vec<_>>().join(" ")
}

/// Clicks beside a row's name.
fn select(window: &mut Driver, name: &str, modifiers: Modifiers) {
    let name = window.harness.get_by_label(name).rect();
    window.click_with(pos2(name.right() + 50.0, name.center().y), modifiers);
}

#[test]
fn ranks_are_in_their_order_and_have_rows_of_hosts_only_where_that_keeps_them_so() {
    let mut window = Driver::showing_each(4, |trace, rank| ring(trace, rank, 2));
    assert_eq!(headings(&window), "0 1 2 3");
    window.fill("Ranks", "0,2,3");
    assert_eq!(headings(&window), "even 0 2 odd 3");
    window.fill("Ranks", "");
    window.key(Key::Escape);
    window.key(Key::R);
    assert_eq!(
        Vec::from_iter(window.timeline().rows.ribbons.iter().map(|ribbon| ribbon.track().process)),
        [0, 1, 2, 3]
    );
}

#[test]
fn ranks_can_be_grouped_by_host_and_zoomed_to() {
    let mut window = Driver::showing_each(4, |trace, rank| ring(trace, rank, 2));
    window.pick("Rows:", "Sort by host");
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

    window.fill("Ranks", "1,3,0");
    assert_eq!(headings(&window), "even 0 odd 1 3");
}

#[test]
fn one_key_gives_one_row_a_rank_and_back() {
    let mut window = Driver::showing_each(4, |trace, rank| ring(trace, rank, 2));
    let headings = |window: &Driver| {
        window.all_rows().iter().filter(|row| matches!(row.content, RowContent::Heading(_))).count()
    };
    assert_eq!((window.all_rows().len(), headings(&window)), (4, 0));
    window.key(Key::C);
    assert_eq!((window.all_rows().len(), headings(&window)), (4, 4));
    window.key(Key::C);
    assert_eq!((window.all_rows().len(), headings(&window)), (4, 0));
}

#[test]
fn arrows_pass_behind_names_and_fade_in_a_search() {
    // Rank 3's messages to rank 0 cross the starts of the calls of ranks 1 and 2, where their names are.
    let mut window = Driver::showing_each(4, |trace, rank| ring(trace, rank, 4));
    let arrows = |window: &Driver| {
        let plot = window.geometry().plot;
        let shapes = window.harness.output().shapes.iter().filter(|clipped| clipped.clip_rect == plot);
        Vec::from_iter(shapes.filter_map(|clipped| match clipped.shape {
            Shape::LineSegment { points, stroke } => Some((points, stroke.color.a())),
            _ => None,
        }))
    };
    let names =
        Vec::from_iter(window.harness.output().shapes.iter().filter_map(|clipped| match &clipped.shape {
            Shape::Text(text) if text.galley.text().contains("Sendrecv") => Some(text.visual_bounding_rect()),
            _ => None,
        }));
    let bright = arrows(&window);
    assert!(
        names.len() >= 16 && bright.len() > 16,
        "{} names, {} pieces of arrows",
        names.len(),
        bright.len()
    );
    for ([from, to], _) in &bright {
        let mut points = (0..=500).map(|step| from.lerp(*to, step as f32 / 500.0));
        assert!(!points.any(|point| names.iter().any(|name| name.contains(point))), "{from:?} to {to:?}");
    }
    window.fill("Search", "Sendrecv");
    assert!(arrows(&window).iter().all(|&(_, opacity)| opacity < bright[0].1 / 5));
}

#[test]
fn a_call_tells_of_its_message_and_its_caller() {
    let mut window = Driver::showing_each(4, |trace, rank| ring(trace, rank, 2));
    window.click(window.on(TrackIndex { process: 1, track: 0 }, 50 * MS, 0));
    assert_eq!(window.detail("Sends to"), "rank 2, tag 5, 4,096 bytes");
    assert_eq!(window.detail("Receives from"), "rank 0, tag 5, 4,096 bytes");
    assert!(window.detail("Called from").starts_with("exchange"));
}

#[test]
fn a_message_leads_to_its_other_end() {
    let mut window = Driver::showing_each(4, |trace, rank| ring(trace, rank, 2));
    window.click(window.on(TrackIndex { process: 1, track: 0 }, 250 * MS, 0));
    window.press("on rank 2, 100 ms later");
    window.assert_selected(2, "MPI_Sendrecv", 200 * MS);
    window.press("on rank 1, 100 ms earlier");
    window.assert_selected(1, "MPI_Sendrecv", 200 * MS);
}

#[test]
fn ranks_that_behave_alike_fold_and_the_odd_one_stays() {
    let mut window = Driver::showing_each(6, |trace, rank| lopsided(trace, rank, 6, 4, 5));
    window.key(Key::G);
    assert_eq!(headings(&window), "0 4");
    assert!(window.painted().iter().any(|text| text.ends_with("stands for ranks 0-3,5")));
    select(&mut window, "Rank 0 + 4 alike", Modifiers::NONE);
    assert_eq!(headings(&window), "0 1 2 3 4 5");
}

#[test]
fn ranks_sort_by_their_time_in_the_selected_region() {
    let mut window = Driver::showing_each(3, |trace, rank| lopsided(trace, rank, 3, 1, 5));
    window.click(window.at(2 * MS, 0));
    window.pick("Rows:", "Sort by time in work");
    assert_eq!(headings(&window), "1 0 2");
    window.click(window.at(8 * MS, 0));
    window.pick("Rows:", "Sort by time in MPI_Barrier");
    assert_eq!(headings(&window), "0 2 1");
}

#[test]
fn many_ranks_share_the_screen_and_can_be_zoomed_in_rank() {
    let mut window = Driver::showing_each(1000, |trace, rank| lopsided(trace, rank, 1000, 777, 2));
    let first = window.y_of_process(0);
    assert!(first.span() < 0.5);
    assert!(window.y_of_process(999).max <= window.geometry().body.bottom());

    let pointer = pos2(window.x_of(8 * MS), first.min + 777.5 * first.span());
    window.harness.hover_at(pointer);
    window.harness.key_down(Key::E);
    window.harness.run_steps(130);
    window.harness.key_up(Key::E);
    window.settle();
    let zoomed = window.y_of_process(777);
    assert!(zoomed.span() == 110.0 && zoomed.contains(pointer.y), "{zoomed:?}");
    window.wait_for("Rank 777  ·  9.00 ms");

    let from = pos2(50.0, window.y_of_process(776).center());
    let to = pos2(50.0, window.y_of_process(778).center());
    window.drag(PointerButton::Primary, from, to);
    window.key(Key::Z);
    assert_eq!(headings(&window), "776 777 778");
}

#[test]
fn a_double_click_among_many_ranks_opens_that_call() {
    let mut window = Driver::showing_each(150, |trace, rank| lopsided(trace, rank, 150, 99, 2));
    window.double_click(pos2(window.x_of(18 * MS), window.y_of_process(99).center()));
    window.assert_selected(99, "work", 10 * MS);
    let on_call = window.on(TrackIndex { process: 99, track: 0 }, 15 * MS, 0);
    assert!(window.geometry().body.contains(on_call));
}

#[test]
fn a_call_says_whom_it_waits_for_even_among_more_waits_than_are_kept() {
    let mut window = Driver::showing_each(3, |trace, rank| lopsided(trace, rank, 3, 2, 1000));
    window.press("Waits");
    assert!(window.painted().iter().any(|text| text.contains("are left out")));
    let setup =
        Setup { from: Some(7000 * MS as i64), to: Some(7020 * MS as i64), ..window.timeline().setup() };
    window.harness.state_mut().as_mut().unwrap().show(setup);
    window.settle();
    window.click(window.at(7008 * MS, 0));
    assert_eq!(window.detail("Waits"), "3.00 ms for rank 2 (collective wait)");
}
