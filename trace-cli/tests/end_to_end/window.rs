//! The native window, on a real X server.

use crate::support::screen::Screen;
use crate::support::{Execute, Outcome, Sandbox, assert_mentions};

#[test]
#[ignore = "needs Xvfb, xdotool and Mesa"]
fn the_demo_opens_a_window_that_answers_the_pointer_and_the_keys() {
    let sandbox = Sandbox::new();
    let screen = Screen::start(&sandbox).expect("Xvfb starts");
    let viewer = screen.show(&mut sandbox.rtrace(&["demo"]));
    // The rank's heading, which folds its tracks away.
    screen.drive("mousemove 50 136 sleep 0.2 click 1");
    screen.wait_until(|screen| screen.span_pixels() < 26 * 1440);
    screen.drive("click 1");
    screen.wait_until(|screen| screen.span_pixels() > 26 * 1440 * 2);
    // The margin after the run's end, where there are no spans.
    screen.drive("mousemove 1420 300 keydown w");
    screen.wait_until(|screen| screen.span_pixels() == 0);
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
