//! The native window, on a real X server.

use crate::support::screen::Screen;
use crate::support::{Execute, Outcome, Sandbox, assert_mentions, files_in};

/// For each thread of a process, the part of its status that counts the times that it has gone to sleep.
fn context_switches(pid: u32) -> Vec<Option<String>> {
    let mut switches = Vec::new();
    for thread in std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten() {
        let status = std::fs::read_to_string(thread.path().join("status")).unwrap_or_default();
        switches.push(status.split("voluntary_ctxt_switches").nth(1).map(String::from));
    }
    switches
}

#[test]
#[ignore = "needs Xvfb, xdotool and Mesa"]
fn the_demo_opens_a_window_that_answers_the_pointer_and_the_keys() {
    let sandbox = Sandbox::new();
    let screen = Screen::start(&sandbox).expect("Xvfb starts");
    let viewer = screen.show(&mut sandbox.rtrace(&["demo"]));
    // C folds the rank's tracks away, and a click on its heading brings them back.
    let has_tracks = |screen: &Screen| screen.span_pixels_from(170) > 1000;
    screen.wait_until(has_tracks);
    screen.drive("mousemove 700 250 key c sleep 0.5");
    screen.wait_until(|screen| !has_tracks(screen));
    screen.drive("mousemove 50 136 sleep 0.2 click 1");
    screen.wait_until(has_tracks);
    // The margin after the run's end, where there are no spans.
    screen.drive("mousemove 1085 300 keydown w");
    let pixels_of_legend = 300;
    screen.wait_until(|screen| screen.span_pixels() < pixels_of_legend);
    screen.drive("keyup w key ctrl+q");
    let outcome = Outcome::of(viewer);
    assert!(outcome.status.success(), "{outcome:?}");
}

#[test]
fn a_display_that_does_not_answer_is_explained() {
    let sandbox = Sandbox::new();
    let message = sandbox.rtrace(&["view"]).env("WAYLAND_DISPLAY", sandbox.path("no-socket")).fails();
    assert_mentions(&message, &["cannot open a window", "rtrace render"]);
}

#[test]
#[ignore = "needs Xvfb, xdotool and Mesa"]
fn a_search_typed_into_the_window_is_remembered_and_a_still_window_uses_no_processor() {
    let sandbox = Sandbox::new();
    crate::panels::write_job(&sandbox, "job", 4);
    let screen = Screen::start(&sandbox).expect("Xvfb starts");
    let viewer = screen.show(&mut sandbox.rtrace(&["view", "job"]));
    let all = screen.span_pixels();
    screen.drive("mousemove 700 250 key slash sleep 0.5 type force");
    screen.wait_until(|screen| (all / 10..all * 3 / 4).contains(&screen.span_pixels()));
    screen.drive("key Return sleep 0.5 key r");

    screen.wait_until(|_| {
        let before = context_switches(viewer.id());
        std::thread::sleep(std::time::Duration::from_secs(2));
        before == context_switches(viewer.id())
    });
    screen.drive("key ctrl+q");
    assert!(Outcome::of(viewer).status.success());
    let preferences = std::fs::read_to_string(sandbox.path("state/rtrace/window.json")).unwrap();
    assert_mentions(&preferences, &[r#""window_size":[1440.0,900.0]"#, r#"/job"]"#]);
    let saved_views = files_in(&sandbox.path("state/rtrace/views"), "json");
    let kept = std::fs::read_to_string(&saved_views[0]).unwrap();
    assert_mentions(&kept, &[r#""search":"force""#, r#""layout":"Dense""#]);
}

#[test]
#[ignore = "needs fontconfig and a font for Chinese"]
fn names_in_other_scripts_get_their_own_letters() {
    let sandbox = Sandbox::new();
    // Without the font, both would be two empty boxes. The search dims them to one colour.
    let picture_of = |name: &str| {
        let trace = format!(r#"[{{"ph":"X","name":"{name}","ts":0,"dur":9}}]"#);
        std::fs::write(sandbox.cwd().join("a.json"), trace).unwrap();
        sandbox.rtrace(&["render", "a.json", "-o", "a.png", "--search", "none"]).succeeds();
        std::fs::read(sandbox.cwd().join("a.png")).unwrap()
    };
    assert!(picture_of("求解") != picture_of("通信"));
}
