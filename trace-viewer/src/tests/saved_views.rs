//! Views that are remembered, bookmarks, and exported pictures.

use egui::Key;
use egui_kittest::kittest::Queryable;
use trace_source::Setup;

use super::driver::Driver;
use super::runs::{MS, steps};

#[test]
fn the_view_and_the_bookmarks_outlast_the_window_and_flags_win_over_them() {
    let mut window = Driver::scrolling(12, steps);
    window.double_click(window.at(230 * MS, 1));
    let marked = window.timeline().setup();
    window.pick("Bookmarks", "Add this view");
    window.key(Key::Escape);
    window.key(Key::Escape);
    window.key(Key::D);
    window.wheel(window.at(230 * MS, 1), -3.0, Default::default());
    window.fill("Search", "needle");
    let last = window.timeline().setup();
    assert!(last.scroll > 0 && last.from != marked.from);

    let mut window = window.reopened(None);
    assert_eq!(window.timeline().setup(), last);
    window.pick("Bookmarks", "72.0 ms from 194 ms");
    assert_eq!(window.timeline().setup(), marked);

    let given = Setup { to: Some(5), ..Setup::default() };
    let mut window = window.reopened(Some(given.clone()));
    assert_eq!(window.timeline().setup(), given);
    window.pick("Bookmarks", "Remove");
    let mut window = window.reopened(None);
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

#[test]
fn what_is_typed_into_an_open_menu_is_a_name_and_no_command() {
    let mut window = Driver::showing(2, steps);
    let before = window.timeline().setup();
    window.press("Bookmarks");
    for (key, letter) in [(Key::W, "w"), (Key::A, "a"), (Key::R, "r"), (Key::M, "m")] {
        window.harness.key_press(key);
        window.harness.event(egui::Event::Text(letter.into()));
    }
    window.key(Key::Enter);
    assert!(window.harness.query_by_label("warm").is_some());
    window.key(Key::Escape);
    window.press("Share");
    window.key(Key::W);
    assert_eq!(window.timeline().setup(), before);
}
