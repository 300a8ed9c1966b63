//! Views that are remembered, bookmarks, and exported pictures.

use egui::Key;
use trace_source::Setup;

use super::driver::Driver;
use super::runs::{MS, steps};

/// Closes a window, and opens its run in a new one.
fn reopened(window: Driver, setup: Option<Setup>) -> Driver {
    let Driver { harness, dir } = window;
    drop(harness);
    Driver::open(vec![dir.path().into()], setup, dir)
}

#[test]
fn the_view_and_the_bookmarks_outlast_the_window_and_flags_win_over_them() {
    let mut window = Driver::showing(8, steps);
    window.double_click(window.at(230 * MS, 1));
    let marked = window.timeline().setup();
    window.pick("Bookmarks", "Add this view");
    window.key(Key::Escape);
    window.key(Key::D);
    window.wheel(window.at(230 * MS, 1), -3.0, Default::default());
    window.fill("Search", "needle");
    let last = window.timeline().setup();
    assert!(last.scroll > 0 && last.from != marked.from);

    let mut window = reopened(window, None);
    assert_eq!(window.timeline().setup(), last);
    window.pick("Bookmarks", "72.0 ms from 194 ms");
    assert_eq!(window.timeline().setup(), marked);

    let given = Setup { to: Some(5), ..Setup::default() };
    let mut window = reopened(window, Some(given.clone()));
    assert_eq!(window.timeline().setup(), given);
    window.pick("Bookmarks", "Remove");
    let mut window = reopened(window, None);
    window.press("Bookmarks");
    assert!(window.shows("Add this view") && !window.shows("Remove"));
}

#[test]
fn an_export_replaces_no_file() {
    let mut window = Driver::showing(1, steps);
    std::fs::write(window.dir.path().join("rtrace-1.svg"), "mine").unwrap();
    window.pick("Share", "Export SVG");
    window.wait_for("rtrace-2.svg");
    let read = |name| std::fs::read_to_string(window.dir.path().join(name)).unwrap();
    assert_eq!(read("rtrace-1.svg"), "mine");
    assert!(read("rtrace-2.svg").contains(">solve<"));
}
