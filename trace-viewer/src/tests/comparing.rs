//! Two runs in one window.

use egui::{Key, Modifiers, pos2};
use egui_kittest::kittest::Queryable;
use tempfile::TempDir;
use trace_core::{Category, TrackKind};
use trace_source::Setup;

use super::driver::Driver;
use super::runs::{self, MS, Trace, call, slow_to_start};
use crate::timeline::Timeline;

/// Has the window compare its run with one that `fill` writes. The folder must outlive the window.
fn compare_with(window: &mut Driver, fill: impl FnOnce(&mut Trace)) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    let path = runs::write(dir.path(), 0, fill);
    window.press("Compare");
    window.fill("The run before", path.to_str().unwrap());
    window.key(Key::Enter);
    dir
}

fn baseline(window: &mut Driver) -> Option<&mut Timeline> {
    window.harness.state_mut().as_mut()?.open_run.as_mut()?.baseline.as_mut()?.timeline()
}

#[test]
fn the_run_before_is_under_this_one_with_its_work_at_the_same_place() {
    let mut window = Driver::showing_each(1, |trace, _| slow_to_start(trace, 1, 40 * MS));
    let _dir = compare_with(&mut window, |trace| slow_to_start(trace, 1, 70 * MS));
    let lower = baseline(&mut window).unwrap().viewport.geometry.plot;
    assert!(lower.top() > window.geometry().plot.bottom());

    // Either timeline moves both.
    let mut width = window.time_width();
    for place in [window.geometry().plot.center(), lower.center()] {
        window.wheel(place, 2.0, Modifiers::COMMAND);
        assert!(window.time_width() < 0.9 * width);
        width = window.time_width();
        let x = window.x_of(45 * MS);
        assert_eq!(baseline(&mut window).unwrap().viewport.x_of(75 * MS as i64), x);
    }
    window.click(pos2(lower.center().x, lower.top() + 12.0));
    assert_eq!(window.detail("Start"), "70 ms");
    window.press("Whole run");
    assert!(baseline(&mut window).unwrap().viewport.time.range().0 <= 0);

    window.press("Its timeline");
    assert!(baseline(&mut window).is_none());
}

/// `solve` calls `force` for so many milliseconds, and then `output` for so many.
fn phases(trace: &mut Trace, force_ms: u64, output_ms: u64) {
    let [solve, force, output] = ["solve", "force", "output"].map(|name| trace.name(name, Category::User));
    let main = trace.track("main", TrackKind::Thread);
    call(trace, main, solve, 0, (force_ms + output_ms) * MS, |trace| {
        call(trace, main, force, 0, force_ms * MS, |_| {});
        call(trace, main, output, force_ms * MS, (force_ms + output_ms) * MS, |_| {});
    });
}

#[test]
fn a_differential_flame_graph_has_each_path_with_its_change() {
    let mut window = Driver::showing(1, |trace| phases(trace, 90, 10));
    let _dir = compare_with(&mut window, |trace| phases(trace, 60, 40));
    window.press("Differential flames");
    let width = |label: &str| window.harness.get_by_label(label).rect().width();
    let all = width("solve: from 100 ms to 100 ms, +0 ns");
    assert!((width("force: from 60.0 ms to 90.0 ms, +30.0 ms") / all - 0.75).abs() < 0.005);
    assert!((width("output: from 40.0 ms to 10.0 ms, -30.0 ms") / all - 0.25).abs() < 0.005);
    assert!(window.paints("+50.0%") && window.paints("-75.0%"));
}

#[test]
fn a_view_that_reaches_the_end_goes_on_to_that_of_a_longer_run_before() {
    let mut window = Driver::showing(1, |trace| phases(trace, 90, 10));
    window = window.reopened(Some(Setup { from: Some(50 * MS as i64), ..Setup::default() }));
    let _dir = compare_with(&mut window, |trace| phases(trace, 290, 10));
    let (from, to) = window.timeline().viewport.time.range();
    assert!(from == 50 * MS as i64 && to >= 300 * MS as i64, "{from}..{to}");
}
