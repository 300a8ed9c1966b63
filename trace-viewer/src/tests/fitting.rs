//! The first view, and how the rows suit the run and the window.

use egui::{Key, Modifiers, pos2};
use trace_core::read::TrackIndex;
use trace_core::{Category, TrackKind};
use trace_source::{Layout, Ribbon, Setup};

use super::driver::Driver;
use super::runs::{MS, call, lopsided, slow_to_start, steps, training};
use crate::timeline::RowContent;

#[test]
fn every_rank_is_in_sight_at_first_whatever_their_number_and_the_size_of_the_window() {
    for (ranks, layouts) in
        [(2, [Layout::Nested; 2]), (20, [Layout::Dense, Layout::Nested]), (64, [Layout::Dense; 2])]
    {
        let mut window = Driver::showing_each(ranks, |trace, rank| lopsided(trace, rank, ranks, 1, 3));
        for ((width, height), layout) in [(1280.0, 720.0), (1920.0, 1080.0)].into_iter().zip(layouts) {
            window.resize(width, height);
            let body = window.geometry().body;
            let last = window.y_of_process(ranks as usize - 1);
            assert_eq!(window.timeline().rows.layout, layout, "{ranks} ranks in {height}");
            assert!(last.max <= body.bottom(), "{ranks} ranks in {height}");
            // A few ranks have tall rows, and many fill the height.
            assert!(
                last.span() >= 60.0 || last.max > body.top() + 0.9 * body.height(),
                "{ranks} ranks in {height}"
            );
        }
    }
}

#[test]
fn the_view_opens_on_the_work_only_if_the_start_up_dominates() {
    let mut window = Driver::showing_each(2, |trace, _| slow_to_start(trace, 2, 1500 * MS));
    let work = (1500 * MS as i64, 1510 * MS as i64);
    assert_eq!(window.time_range(), work);
    assert!(window.shows("solve takes 20.0 ms (100.0%)") && !window.shows("MPI_Init"));
    window.press("Whole run");
    assert!(window.shows("MPI_Init"));
    window.press("The work");
    assert_eq!(window.time_range(), work);
    let given = Setup { search: "solve".into(), ..Setup::default() };
    assert_eq!(window.reopened(Some(given)).timeline().setup().from, None);

    let window = Driver::showing_each(2, |trace, _| slow_to_start(trace, 2, MS));
    assert_eq!(window.timeline().setup(), Setup::default());
}

#[test]
fn a_name_loses_its_prefix_and_its_template_arguments_before_its_end() {
    let window = Driver::showing(1, |trace| {
        let main = trace.track("main", TrackKind::Thread);
        let wide = trace.name("MPI_Barrier", Category::Mpi);
        let narrow = trace.name("MPI_Allreduce", Category::Mpi);
        let templated = trace.name("void lib::relax<double, std::vector<int>>(int, double)", Category::User);
        call(trace, main, wide, 0, 800 * MS, |_| {});
        call(trace, main, narrow, 800 * MS, 900 * MS, |_| {});
        call(trace, main, templated, 900 * MS, 1000 * MS, |_| {});
    });
    for label in ["MPI_Barrier", "Allreduce", "lib::relax"] {
        assert!(
            window.paints(label) || window.paints(&format!("{label}(…)")),
            "{label} is not in {:?}",
            window.painted()
        );
    }
}

#[test]
fn each_rank_has_a_ribbon_for_its_gpu_in_which_compute_hides_communication() {
    let mut window = Driver::showing(8, training);
    let rows = &window.timeline().rows;
    let devices = Vec::from_iter(rows.ribbons.iter().filter(|ribbon| matches!(ribbon, Ribbon::Device(_))));
    assert_eq!(Vec::from_iter(devices.iter().map(|ribbon| ribbon.track().process)), Vec::from_iter(0..8));
    let y = window.geometry().y_of(rows.y_of_ribbon(devices[7].track()).unwrap());
    assert!(y.max <= window.geometry().body.bottom());
    // The overview lists the kernel too.
    assert_eq!(window.painted().iter().filter(|text| *text == "ncclDevKernel_AllReduce").count(), 8 + 1);

    for (ms, name, start) in [(350, "gemm", 100), (500, "ncclDevKernel_AllReduce", 300)] {
        let place = pos2(window.x_of(ms * MS), y.center());
        window.harness.hover_at(place);
        window.settle();
        window.click(place);
        window.assert_selected(7, name, start * MS);
    }
}

#[test]
fn the_row_of_a_gpu_stays_in_sight_while_its_rank_scrolls_by() {
    let mut window = Driver::scrolling(2, training);
    let rank_of_gpu_at_top = |window: &Driver| {
        let top = window.geometry().scrolled().min;
        let at_top = window.visible_rows().into_iter().rfind(|row| row.y.contains(top + 1.0))?;
        let RowContent::Device(position) = at_top.content else { return None };
        Some(window.timeline().rows.ribbons[position].track().process)
    };
    let middle = window.geometry().plot.center();
    window.wheel(middle, -8.0, Modifiers::NONE);
    assert_eq!(rank_of_gpu_at_top(&window), Some(0));
    window.wheel(middle, -100.0, Modifiers::NONE);
    assert_eq!(rank_of_gpu_at_top(&window), Some(1));
    window.key(Key::C);
    assert_eq!(window.painted().iter().filter(|text| *text == "GPU 0").count(), 2);
}

#[test]
fn a_double_click_on_a_name_among_all_ranks_shows_every_call_of_that_rank() {
    let mut window = Driver::showing(20, steps);
    window.double_click(pos2(50.0, window.y_of_process(7).center()));
    assert_eq!(window.timeline().rows.processes(), [7]);
    assert!(window.timeline().rows.y_of_track(TrackIndex { process: 7, track: 0 }).is_some());
}

#[test]
fn a_ribbon_has_the_right_name_where_the_ranks_number_their_names_differently() {
    let window = Driver::showing_each(20, |trace, rank| {
        for unused in 0..rank {
            trace.name(&format!("unused {unused}"), Category::User);
        }
        let solve = trace.name("solve", Category::User);
        let main = trace.track("main", TrackKind::Thread);
        call(trace, main, solve, 0, 100 * MS, |_| {});
    });
    assert_eq!(window.timeline().rows.layout, Layout::Dense);
    assert!(window.painted().iter().filter(|text| *text == "solve").count() >= 20);
    assert!(!window.painted().iter().any(|text| text.starts_with("unused")));
}
