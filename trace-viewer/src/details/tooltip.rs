//! The tooltip of the call under the pointer.

use egui::{Label, RichText, Ui};
use trace_analysis::Call;
use trace_core::model::meaning::Paradigm;
use trace_core::text::brief;
use trace_report::units::{duration, exact};

use super::facts::{Fact, facts_of, length_of};
use crate::theme::name_color;
use crate::timeline::Timeline;
use crate::widgets::{SEPARATOR, swatch};

/// A tooltip has at most this many lines of facts.
const MAX_FACTS: usize = 5;

pub fn tooltip_ui(ui: &mut Ui, timeline: &mut Timeline, call: Call) {
    let run = timeline.run.clone();
    let (process, track) = run.track(call.track);
    let name = track.names().get(call.span.name);
    ui.set_max_width(520.0);
    ui.horizontal(|ui| {
        swatch(ui, name_color(name));
        ui.add(Label::new(brief(&name.text, 240)).wrap());
    });

    // A dense layout does not name every rank.
    let rank = if timeline.rows.layout.is_dense() {
        format!("Rank {}{SEPARATOR}", process.meta.rank)
    } else {
        String::new()
    };
    let (start, _) = call.times_in(&run);
    ui.weak(format!("{rank}{}{SEPARATOR}from {}", length_of(call, duration), exact(start as u64)));

    // The details of any other call may be spread over its whole track, which is too much to read on a hover.
    if name.meaning.paradigm == Paradigm::Mpi {
        for Fact { label, value } in facts_of(timeline, &run, call).into_iter().take(MAX_FACTS) {
            let line = brief(&format!("{label} {value}"), 240);
            ui.add(Label::new(RichText::new(line).weak()).wrap());
        }
    }
}
