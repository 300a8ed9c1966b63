//! Opening runs from inside the window.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use egui::{Key, Modifiers, PointerButton, Role, Theme, vec2};
use egui_kittest::kittest::Queryable;

use super::driver::Driver;
use super::runs::{self, hung, steps};

#[derive(Debug)]
struct Dropped(PathBuf);

impl egui::DroppedFile for Dropped {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        Err("the viewer reads by path".into())
    }
}

fn drop_file(window: &mut Driver, path: PathBuf) {
    window.harness.input_mut().dropped_files.push(Arc::new(Dropped(path)));
    window.harness.step();
}

#[test]
fn the_dialog_walks_to_a_trace() {
    let mut window = Driver::showing(0, steps);
    let folder = window.dir.path().join("job");
    std::fs::create_dir(&folder).unwrap();
    runs::write(&folder, 7, steps);
    std::fs::write(folder.join("notes.txt"), "").unwrap();

    window.press("Open a trace…");
    window.harness.get_by_role(Role::TextInput).click();
    window.harness.key_press_modifiers(Modifiers::COMMAND, Key::A);
    window.harness.get_by_role(Role::TextInput).type_text(window.dir.path().to_str().unwrap());
    window.key(Key::Enter);
    window.wait_for("job/");
    window.press("job/ ");
    window.wait_for("r7.rtrace");
    assert!(!window.shows("notes.txt"));
    window.press("Open the newest run here");
    window.wait_for("Rank 7");
}

#[test]
fn a_dropped_trace_opens_and_a_bad_one_leaves_it_open() {
    let mut window = Driver::showing(1, hung);
    let trace = runs::write(window.dir.path(), 3, steps);
    drop_file(&mut window, trace);
    window.wait_for("Rank 3");

    let foreign = window.dir.path().join("photo.rtrace");
    std::fs::write(&foreign, "this is no trace, though it is long enough to be one").unwrap();
    drop_file(&mut window, foreign);
    window.wait_for("photo.rtrace: not an rtrace file");
    assert!(window.shows("Rank 3"));
}

#[test]
fn a_cut_trace_is_called_incomplete() {
    let mut window = Driver::showing(0, steps);
    let trace = runs::write(window.dir.path(), 0, steps);
    let bytes = std::fs::read(&trace).unwrap();
    std::fs::write(&trace, &bytes[..bytes.len() - 1]).unwrap();
    drop_file(&mut window, trace);
    window.wait_for("Incomplete: ");
}

#[test]
fn a_file_may_shrink_grow_or_change_under_the_window() {
    check_change_of_file("halved", |bytes| bytes[..bytes.len() / 2].to_vec(), true);
    check_change_of_file("emptied", |_| Vec::new(), true);
    check_change_of_file("reversed", |bytes| bytes.iter().rev().copied().collect(), true);
    check_change_of_file("grown", |bytes| bytes.repeat(2), false);
}

/// Changes a trace that a window has open, and then has the window read more of it.
fn check_change_of_file(what: &str, change: fn(&[u8]) -> Vec<u8>, is_damage: bool) {
    let mut window = Driver::showing(1, steps);
    let trace = window.dir.path().join("r0.rtrace");
    std::fs::write(&trace, change(&std::fs::read(&trace).unwrap())).unwrap();
    window.wheel(window.at(500 * runs::MS, 1), 20.0, Modifiers::NONE);
    window.click(window.at(500 * runs::MS, 0));
    window.press("Call tree");
    window.press("Findings");

    let problems = window.timeline().run.problems();
    let is_unreadable = problems.iter().any(|problem| problem.to_string().contains("cannot be read"));
    assert_eq!(is_unreadable, is_damage, "{what}");
    assert!(window.shows("Rank 0") && !window.shows("please report it"), "{what}");
    assert_eq!(window.shows("Incomplete: "), is_damage, "{what}");
}

#[test]
fn a_run_with_no_events_has_every_panel_and_layout() {
    let mut window = Driver::showing(2, |_| {});
    for label in [
        "Waits",
        "Critical path",
        "Call tree",
        "Flame graph",
        "Histogram",
        "Messages",
        "Summary",
        "By rank",
        "Over time",
        "Counters",
        "Message sizes",
        "Findings",
    ] {
        window.press(label);
    }
    for key in [Key::G, Key::C, Key::R, Key::R, Key::E] {
        window.key(key);
    }
    assert!(
        window.shows("No worker has any time") && window.painted().contains(&"No track is shown.".into())
    );
}

#[test]
fn the_theme_and_the_layout_of_the_panels_outlast_the_window() {
    let mut window = Driver::showing(1, steps);
    let usual = window.geometry().whole;
    window.press("Light");
    window.press("Call tree");
    window.drag(PointerButton::Primary, usual.center_bottom(), usual.center_bottom() - vec2(0.0, 100.0));
    let edge = usual.right_center() + vec2(2.0, 0.0);
    window.drag(PointerButton::Primary, edge, edge - vec2(82.0, 0.0));
    let dragged = window.geometry().whole;
    assert!((usual.size() - dragged.size() - vec2(80.0, 100.0)).length() < 3.0, "{usual:?} {dragged:?}");

    let mut window = window.reopened(None);
    assert_eq!(window.harness.ctx.theme(), Theme::Light);
    assert_eq!(window.geometry().whole, dragged);
    assert!(window.shows("From the bottom up"));
    window.press("Dark");
    assert_eq!(window.reopened(None).harness.ctx.theme(), Theme::Dark);
}

#[test]
fn the_start_page_lists_the_recent_runs_and_says_when_one_is_gone() {
    let mut window = Driver::showing(0, steps);
    assert!(window.shows("Drop a trace") && !window.shows("Recent runs"));
    for rank in [3, 5, 3] {
        let trace = runs::write(window.dir.path(), rank, steps);
        drop_file(&mut window, trace);
        window.wait_for(&format!("Rank {rank}"));
    }
    let Driver { harness, dir } = window;
    drop(harness);
    let mut window = Driver::open(Vec::new(), None, dir);
    let top_of = |name: &str| window.harness.get_by_label(&format!("Open {name} again")).rect().top();
    assert!(top_of("r3.rtrace") < top_of("r5.rtrace"));
    assert!(window.shows("1 process  ·  1.00 s") && window.shows("just now"));
    window.press("Open r5.rtrace again");
    window.wait_for("Rank 5");

    window.press("Start page");
    std::fs::remove_file(window.dir.path().join("r3.rtrace")).unwrap();
    window.press("Open r3.rtrace again");
    window.wait_for("r3.rtrace: No such file");
    assert!(window.shows("Recent runs"));
}

#[test]
fn preferences_that_cannot_be_read_are_passed_over() {
    for contents in
        ["", "[1", r#"{"look":{"panels":{"side_width":-1e30,"panels_height":1e30,"open_panel":"gone"}}}"#]
    {
        let window = Driver::showing(1, steps);
        let Driver { harness, dir } = window;
        drop(harness);
        std::fs::write(dir.path().join("views/window.json"), contents).unwrap();
        let window = Driver::open(vec![dir.path().into()], None, dir);
        assert!(window.shows("Filter by name") && window.shows("What to fix"), "{contents}");
    }
}
