//! The rows of the pane that lead to the other ends of a call's launches and messages.

use egui::{TextWrapMode, Ui};
use trace_analysis::{Call, Launch, Message};
use trace_core::read::{Run, TrackIndex};
use trace_core::text::brief;
use trace_report::units::duration;
use trace_source::Probe;

use crate::timeline::{Timeline, Zoom, is_end_in_call, is_launched_work};

/// A call has links for this many of its launches, and this many of its messages.
const MAX_LINKS: usize = 6;

/// Adds the links as rows of a grid. `run` is the timeline's.
pub fn links_ui(ui: &mut Ui, timeline: &mut Timeline, run: &Run, call: Call) {
    let launches = Vec::from_iter(timeline.launches_of(call).iter().take(MAX_LINKS).copied());
    for launch in &launches {
        launch_ui(ui, timeline, run, call, launch);
    }
    for message in timeline.messages_of(call).iter().take(MAX_LINKS) {
        message_ui(ui, timeline, run, call, message);
    }
}

fn launch_ui(ui: &mut Ui, timeline: &mut Timeline, run: &Run, call: Call, launch: &Launch) {
    let (process, _) = run.track(call.track);
    let text_of = |name| brief(&process.names().get(name).text, 80);
    let lag = duration(launch.work.start.saturating_sub(launch.call.start));
    if is_launched_work(launch, call) {
        if link_row(ui, "Launched by", format!("{}, {lag} earlier", text_of(launch.call.name))) {
            let track = TrackIndex { track: launch.thread, ..call.track };
            let start = launch.call.start;
            let probe =
                Probe { track, depth: Some(launch.depth), instant: start, from: start, to: start + 1 };
            timeline.selection.go_to_probed(probe, Zoom::IfNeeded);
        }
    } else if link_row(ui, "Launches", format!("{}, {lag} later", text_of(launch.work.name))) {
        let track = TrackIndex { track: launch.queue, ..call.track };
        timeline.select(Call { track, span: launch.work }, Zoom::IfNeeded);
    }
}

fn message_ui(ui: &mut Ui, timeline: &mut Timeline, run: &Run, call: Call, message: &Message) {
    let is_sent_here = is_end_in_call(message.sent, call);
    let other_end = if is_sent_here { message.received } else { message.sent };
    let flight_ns = message.received.time_in(run) - message.sent.time_in(run);
    let when = match u64::try_from(flight_ns) {
        Ok(ns) if is_sent_here => format!("{} later", duration(ns)),
        Ok(ns) => format!("{} earlier", duration(ns)),
        // The two hosts' clocks disagree by more than the flight took.
        Err(_) => "the wrong way round".into(),
    };
    let (_, track) = run.track(call.track);
    // An interval's arrows are those of a collective.
    let label = match (track.is_nested(), is_sent_here) {
        (true, true) => "Arrives",
        (true, false) => "Was sent",
        (false, true) => "Ends",
        (false, false) => "Last began",
    };
    let (other_process, _) = run.track(other_end.track);
    if link_row(ui, label, format!("on rank {}, {when}", other_process.meta.rank)) {
        timeline.selection.go_to_message_end(other_end, is_sent_here);
    }
}

/// A row whose value leads somewhere. Returns whether it was clicked.
fn link_row(ui: &mut Ui, label: &str, value: String) -> bool {
    ui.weak(label);
    ui.style_mut().wrap_mode = Some(TextWrapMode::Wrap);
    let was_clicked = ui.link(value).clicked();
    ui.style_mut().wrap_mode = None;
    ui.end_row();
    was_clicked
}
