//! Arrows from sends to their receives.

use std::ops::ControlFlow;

use egui::Painter;
use trace_analysis::{Message, MessageEnd};
use trace_report::units::count;
use trace_source::Layout;

use super::arrow::{Arrow, ArrowEnd};
use super::notes::Notes;
use crate::timeline::caches::Caches;
use crate::timeline::caches::messages::{KnownMessages, messages_of_call};
use crate::timeline::scene::Scene;

/// Arrows are thinned until they are this many points apart, on average.
const MIN_SPACING: f32 = 20.0;
/// No more than this many messages in view are counted.
const MAX_COUNTED: u64 = 10_000;
/// Where arrows are thinned, a narrower one has no head.
const MIN_WIDTH_FOR_HEAD: f32 = 6.0;
/// A dense layout has arrows once each ribbon has this many points.
const MIN_DENSE_HEIGHT: f32 = 12.0;

/// Paints faint arrows for the messages in view, and strong ones for those of the highlighted calls.
pub fn paint_messages(painter: &Painter, scene: &Scene, caches: &mut Caches, notes: &mut Notes) {
    let is_searching = caches.colors.is_searching();
    let analyses = &mut caches.analyses;
    let view = &scene.viewport.time;
    let has_room = match scene.rows.layout {
        Layout::Nested | Layout::Collapsed => true,
        Layout::Dense => scene.rows.ribbon_height() >= MIN_DENSE_HEIGHT,
        Layout::Stragglers => false,
    };
    if has_room
        && !scene.options.no_messages
        && let Some(known) = KnownMessages::near(analyses, scene.run, view)
    {
        paint_messages_in_view(painter, scene, &known, is_searching, notes);
    }
    for call in scene.highlighted_calls() {
        let messages = messages_of_call(analyses, scene.run, view, call);
        for arrow in messages.iter().filter_map(|message| arrow_of(scene, message)) {
            arrow.paint(painter, scene.viewport, &notes.labels, scene.palette.accent);
        }
    }
}

fn paint_messages_in_view(
    painter: &Painter,
    scene: &Scene,
    known: &KnownMessages,
    is_searching: bool,
    notes: &mut Notes,
) {
    let visible_processes = scene.visible_processes();
    let is_visible = |&process: &u32| visible_processes.get(process as usize) == Some(&true);
    let max_arrows = (scene.geometry().plot.width() / MIN_SPACING) as usize;
    let mut arrows = Vec::new();
    let mut in_view = 0;
    let (from, to) = scene.viewport.time.range();
    let outcome = known.visit(from, to, |flight, message| {
        if flight.processes.iter().any(is_visible)
            && let Some(arrow) = arrow_of(scene, message)
        {
            in_view += 1;
            if arrows.len() < max_arrows {
                arrows.push(arrow);
            }
        }
        if in_view < MAX_COUNTED { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });

    let is_count_unknown = outcome.is_break() || known.is_subset();
    let drawn = arrows.len() as u64;
    let is_thinned = is_count_unknown || drawn < in_view;
    if is_count_unknown {
        notes.add("arrows: a sample of the messages");
    } else if is_thinned {
        notes.add(&format!("arrows: {} of {} messages", count(drawn), count(in_view)));
    }
    let opacity = match (is_searching, is_thinned) {
        (true, _) => 0.08,
        (false, true) => 0.2,
        (false, false) => 0.6,
    };
    let color = scene.palette.text.gamma_multiply(opacity);
    for arrow in arrows {
        // The heads of faint and upright arrows would show only as specks.
        let width = (scene.x_of(arrow.head.time) - scene.x_of(arrow.tail.time)).abs();
        if is_thinned && width < MIN_WIDTH_FOR_HEAD {
            arrow.paint_shaft(painter, scene.viewport, &notes.labels, color);
        } else {
            arrow.paint(painter, scene.viewport, &notes.labels, color);
        }
    }
}

/// A message's arrow, if both its processes are shown.
fn arrow_of(scene: &Scene, message: &Message) -> Option<Arrow> {
    Some(Arrow { tail: arrow_end(scene, message.sent)?, head: arrow_end(scene, message.received)? })
}

/// An end of a message is in its call, or in its process's row if its track has none.
fn arrow_end(scene: &Scene, end: MessageEnd) -> Option<ArrowEnd> {
    let y = match scene.y_of_track(end.track) {
        Some(track_y) => scene.y_of_level(track_y, end.depth as usize).center().min(track_y.max),
        None => scene.y_of_stand_in(end.track)?,
    };
    Some(ArrowEnd { time: end.time_in(scene.run), y })
}
