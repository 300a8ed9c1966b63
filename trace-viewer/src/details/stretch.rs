//! What is known about a sampled box, or about a piece of a thread's states: its tooltip and its pane.

use egui::{Label, RichText, Ui};
use trace_analysis::profiles::FEW_SAMPLES;
use trace_core::read::Run;
use trace_core::samples::StateTimes;
use trace_core::text::brief;
use trace_report::units::{count, duration, exact, percent};
use trace_report::wording::{file_name, short_function_name};
use trace_source::{Answer, FrameFacts, Query, Stretch, StretchFacts, Subject};

use super::facts::{Fact, facts_grid, facts_ui};
use crate::data::Queries;
use crate::theme::{Palette, SampledColors};
use crate::timeline::Timeline;
use crate::widgets::{SEPARATOR, counted, filling_scroll_area, sampled_swatch};

/// A tooltip names this many callers.
const MAX_TOOLTIP_CALLERS: usize = 4;
/// The pane lists this many callers.
const MAX_LISTED_CALLERS: usize = 200;

/// What is known of a stretch, once that has been read.
fn facts_of(queries: &mut Queries, stretch: Stretch) -> Option<&StretchFacts> {
    match queries.ask(&Query::Stretch(stretch))? {
        Answer::Stretch(facts) => Some(facts),
        _ => None,
    }
}

pub fn tooltip_ui(ui: &mut Ui, timeline: &mut Timeline, stretch: Stretch) {
    let run = &timeline.run;
    let Some(facts) = facts_of(&mut timeline.caches.queries, stretch) else { return };
    ui.set_max_width(520.0);
    if timeline.rows.layout.is_dense() {
        ui.label(timeline.rows.title_of(run, stretch.track.process));
    }
    let Some((frame, callers)) = facts.stack.split_first() else {
        if stretch.subject == Subject::States {
            ui.label(format!("{} of this thread", duration(facts.states.total_ns())));
            for Fact { label, value } in state_facts(facts) {
                ui.weak(format!("{label} {value}"));
            }
        }
        return;
    };
    title_ui(ui, frame, 240, 13.0);
    let period_ns = period_ns(run, stretch);
    ui.weak(format!(
        "An estimate: {}{SEPARATOR}{}",
        describe_samples(facts),
        estimated_time(facts.samples, period_ns)
    ));
    ui.weak(brief(&place_of(frame), 240));
    for caller in callers.iter().take(MAX_TOOLTIP_CALLERS) {
        let name = brief(&short_function_name(&caller.function.name), 100);
        ui.add(Label::new(RichText::new(format!("in {name}")).weak()).truncate());
    }
    if callers.len() > MAX_TOOLTIP_CALLERS {
        ui.weak(format!("and {} more: click for the stack", callers.len() - MAX_TOOLTIP_CALLERS));
    }
}

/// Fills the pane under its heading.
pub fn pane_ui(ui: &mut Ui, timeline: &mut Timeline, stretch: Stretch) {
    let run = &timeline.run;
    let Some(facts) = facts_of(&mut timeline.caches.queries, stretch) else { return };
    filling_scroll_area().show(ui, |ui| {
        let mut all = Vec::new();
        if let Some(frame) = facts.stack.first() {
            title_ui(ui, frame, 2000, 14.0);
            all.extend(sample_facts(facts, frame, period_ns(run, stretch)));
        } else if stretch.subject == Subject::States {
            ui.label(RichText::new("The thread's states").size(14.0));
        } else {
            ui.weak("No call and no sample is here.");
            return;
        }
        all.extend(state_facts(facts));
        all.extend(place_facts(run, stretch, facts));
        facts_grid(ui, |ui| facts_ui(ui, all));
        if facts.stack.len() > 1 {
            ui.add_space(4.0);
            ui.weak("Called from");
            for caller in facts.stack[1..].iter().take(MAX_LISTED_CALLERS) {
                caller_ui(ui, caller);
            }
        }
    });
}

fn title_ui(ui: &mut Ui, frame: &FrameFacts, max_length: usize, size: f32) {
    let function = &frame.function;
    ui.horizontal(|ui| {
        sampled_swatch(
            ui,
            SampledColors::of(&function.name, function.category, Palette::of(ui.ctx().theme())),
        );
        let title = RichText::new(brief(&function.name, max_length)).size(size).italics();
        ui.add(Label::new(title).wrap().selectable(true));
    });
}

fn caller_ui(ui: &mut Ui, caller: &FrameFacts) {
    let name = brief(&short_function_name(&caller.function.name), 200);
    ui.add(Label::new(format!("{name}  ({})", brief(&place_of(caller), 100))).truncate());
}

fn period_ns(run: &Run, stretch: Stretch) -> u64 {
    let (process, _) = run.track(stretch.track);
    process.samples.as_ref().map_or(0, |samples| samples.sampling.period_ns)
}

fn describe_samples(facts: &StretchFacts) -> String {
    if facts.samples == facts.all_samples {
        counted(facts.samples, "sample", "samples")
    } else {
        format!("{} of the {} samples here", count(facts.samples), count(facts.all_samples))
    }
}

fn estimated_time(samples: u64, period_ns: u64) -> String {
    if samples < FEW_SAMPLES {
        return "too few to tell the time".into();
    }
    format!("~{}", duration(samples.saturating_mul(period_ns)))
}

/// A frame's file and line without their folders, or else its binary.
fn place_of(frame: &FrameFacts) -> String {
    match frame.line {
        0 => file_name(&frame.binary).into(),
        line => format!("{}:{line}", file_name(&frame.file)),
    }
}

fn sample_facts(facts: &StretchFacts, frame: &FrameFacts, period_ns: u64) -> Vec<Fact<'static>> {
    let own = if facts.self_samples == facts.samples { "all".into() } else { count(facts.self_samples) };
    let samples = format!("{}, {own} in its own code", describe_samples(facts));
    let source = match frame.line {
        0 => String::new(),
        line => format!("{}:{line}", frame.file),
    };
    let inlined = if frame.is_inlined { ", inlined" } else { "" };
    vec![
        Fact::new("Estimated time", estimated_time(facts.samples, period_ns)),
        Fact::new("Samples", samples),
        Fact::new("Hottest line", source),
        Fact::new("Binary", format!("{}{inlined}", file_name(&frame.binary))),
    ]
}

/// The states in which the stretch has any time.
fn state_facts(facts: &StretchFacts) -> Vec<Fact<'static>> {
    let StateTimes { running_ns, preempted_ns, blocked_ns } = facts.states;
    let share_of = |ns: u64| percent(ns as f64 / facts.states.total_ns() as f64);
    let states = [
        ("Running", "", running_ns),
        ("In the kernel", "~", facts.kernel_ns),
        ("Preempted", "", preempted_ns),
        ("Blocked", "", blocked_ns),
    ];
    let with_time = states.into_iter().filter(|&(_, _, ns)| ns > 0);
    with_time
        .map(|(label, mark, ns)| Fact::new(label, format!("{mark}{} ({})", duration(ns), share_of(ns))))
        .collect()
}

fn place_facts(run: &Run, stretch: Stretch, facts: &StretchFacts) -> [Fact<'static>; 2] {
    let (process, track) = run.track(stretch.track);
    let [start, end] = [facts.time.start, facts.time.end].map(|time| process.run_from_local(time));
    // A box's edges are no better than a period, so they lose their finer digits.
    let step_ns = match stretch.subject {
        Subject::States => 1,
        _ => 10_u64.pow(period_ns(run, stretch).max(1).ilog10()),
    };
    let [start, end] = [start, end].map(|time| exact((time.max(0) as u64 + step_ns / 2) / step_ns * step_ns));
    let about = if stretch.subject == Subject::States { "" } else { "about " };
    [
        Fact::new("Stretch", format!("{about}{start} to {end}")),
        Fact::new("Track", format!("{}, {}", track.meta.name, process.label())),
    ]
}
