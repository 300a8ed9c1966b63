//! The report of a scaling study.

use std::collections::BTreeSet;

use trace_analysis::scaling::{Scaling, SizeFigures, Study};
use trace_analysis::{Account, Analysis, Efficiency, Summary};
use trace_core::read::Run;
use trace_core::text::quoted;

use super::findings::{finding_cards, findings_section};
use super::{accounts, run};
use crate::document::{Chart, ChartLine, Document, KeyFigure, Part, Section, Tone, ValueAxis, Verdict};
use crate::table::Table;
use crate::tables;
use crate::units::{count, duration, percent};
use crate::wording::counted;
use crate::wording::scaling::{self as words, GOOD_EFFICIENCY};

/// A study has no more runs than this, which bounds the size of its page.
pub const MOST_RUNS: usize = 200;
/// A program scales badly if its efficiency is below this.
const BAD_EFFICIENCY: f64 = 0.5;
/// How many paths and functions are listed.
const EXCESSES_SHOWN: usize = 12;

/// What a study's report says of one run, beside its figures.
pub struct StudiedRun {
    typed_run: String,
    program: Option<String>,
    command: Vec<String>,
    warnings: Vec<String>,
}

impl StudiedRun {
    /// Takes what is needed from `run`. `typed_run` names the run as it would be typed in a shell.
    pub fn of(run: &Run, summary: &Summary, analysis: &Analysis, typed_run: String) -> Self {
        let mut warnings = run::warnings(run, summary, analysis);
        let mut workers = run.processes().iter().filter(|process| process.has_own_events());
        let first_has_failed = run.processes().first().is_some_and(|process| !process.has_ended_well());
        if first_has_failed || workers.any(|process| !process.has_ended_well()) {
            warnings.insert(0, "a process has failed, so the run may not have done all its work".into());
        }
        let program = run::program_name(run).map(String::from);
        Self { typed_run, program, command: run::command(run).to_vec(), warnings }
    }
}

/// The report of `study`. `runs` is in the order of the study's own.
pub fn scaling<'a>(study: &'a Study, runs: &'a [StudiedRun]) -> Document<'a> {
    let programs: BTreeSet<&str> = runs.iter().filter_map(|run| run.program.as_deref()).collect();
    let programs = Vec::from_iter(programs);
    let largest = &runs[study.largest_size().run].typed_run;
    let cards = finding_cards(&study.largest().analysis, largest);
    let sections = [
        Some(speedup(study)),
        Some(cost(study)),
        Some(paths(study)),
        findings_section(cards, "Findings at the largest size", largest),
        Some(list_of_runs(study, runs)),
    ];
    let smallest_size = count(study.smallest().size as u64);
    let largest_size = counted(study.largest().size as u64, words::size_noun(study));
    Document {
        kind: match study.scaling {
            Scaling::Strong => "Strong scaling study",
            Scaling::Weak => "Weak scaling study",
        },
        title: if programs.is_empty() { run::last_component(largest).into() } else { programs.join(", ") },
        subtitles: vec![format!("{smallest_size} to {largest_size}"), counted(runs.len() as u64, "run")],
        verdict: verdict(study),
        key_figures: key_figures(study),
        warnings: warnings(study, runs, &programs),
        sections: sections.into_iter().flatten().collect(),
    }
}

fn verdict(study: &Study) -> Verdict {
    let tone = match study.largest_size().efficiency {
        GOOD_EFFICIENCY.. => Tone::Good,
        BAD_EFFICIENCY.. => Tone::Fair,
        _ => Tone::Bad,
    };
    Verdict { tone, headline: words::headline(study), details: words::conclusions(study) }
}

fn key_figures(study: &Study) -> Vec<KeyFigure> {
    let largest = study.largest_size();
    let on_largest = format!("on {}", words::size(study, study.largest()));
    let speedup = KeyFigure {
        label: speedup_label(study),
        value: format!("{:.2}×", largest.speedup),
        remark: format!("{on_largest}, of an ideal {:.2}×", largest.ideal_speedup),
    };
    let efficiency = KeyFigure {
        label: "Scaling efficiency",
        value: percent(largest.efficiency),
        remark: on_largest.clone(),
    };
    let time = match study.scaling {
        Scaling::Strong => {
            let fastest = words::fastest(study);
            let remark = format!("on {}", words::size(study, fastest));
            KeyFigure { label: "Shortest time", value: duration(fastest.elapsed_ns()), remark }
        }
        Scaling::Weak => {
            KeyFigure { label: "Elapsed", value: duration(study.largest().elapsed_ns()), remark: on_largest }
        }
    };
    vec![speedup, efficiency, time]
}

fn speedup_label(study: &Study) -> &'static str {
    match study.scaling {
        Scaling::Strong => "Speed-up",
        Scaling::Weak => "Scaled speed-up",
    }
}

/// What may mislead in the study as a whole, and then each run's own warnings.
fn warnings(study: &Study, runs: &[StudiedRun], programs: &[&str]) -> Vec<String> {
    let mut warnings = Vec::new();
    let commands = runs.iter().filter_map(|run| run.command.split_first());
    let arguments: BTreeSet<&[String]> = commands.map(|(_, arguments)| arguments).collect();
    if programs.len() > 1 {
        warnings.push(format!("the runs are of different programs: {}", programs.join(", ")));
    } else if arguments.len() > 1 && study.scaling == Scaling::Strong {
        warnings.push(
            "the runs have different arguments. If the problem grows with the size, the study needs --weak"
                .into(),
        );
    }
    warnings.extend(words::caveats(study));
    for run in runs {
        warnings.extend(run.warnings.iter().map(|warning| format!("in {}: {warning}", run.typed_run)));
    }
    warnings
}

/// The charts and the table of all sizes.
fn speedup(study: &Study) -> Section<'_> {
    let line = |name, value_of: &dyn Fn(&SizeFigures) -> Option<f64>| ChartLine {
        name,
        is_ideal: false,
        values: study.sizes.iter().map(value_of).collect(),
    };
    let line_within_runs = |name, value_of: fn(Efficiency) -> f64| {
        line(name, &|size| study.runs[size.run].analysis.efficiency.map(value_of))
    };
    let chart = |title, axis, lines| Chart {
        title,
        size_label: format!("{}s", words::size_noun(study)),
        sizes: study.sizes.iter().map(|size| study.runs[size.run].size).collect(),
        axis,
        lines,
    };
    let speedups = vec![
        line("Measured", &|size| Some(size.speedup)),
        ChartLine { is_ideal: true, ..line("Ideal", &|size| Some(size.ideal_speedup)) },
    ];
    let efficiencies = vec![
        line("Scaling", &|size| Some(size.efficiency)),
        line("Computation", &|size| size.computation),
        line_within_runs("Load balance", |figures| figures.load_balance),
        line_within_runs("Communication", |figures| figures.communication),
    ];
    let charts = vec![
        chart(speedup_label(study), ValueAxis::Factor, speedups),
        chart("Efficiency", ValueAxis::Share, efficiencies),
    ];
    let parts =
        vec![Part::Charts(charts), Part::Table(tables::study_sizes(study)), Part::Text(words::method(study))];
    Section { id: "speedup", title: "Speed-up and efficiency", parts }
}

/// A bar of the accounts for each size, and their excesses at the largest.
fn cost(study: &Study) -> Section<'_> {
    let least_efficiency = study.sizes.iter().map(|size| size.efficiency).fold(f64::INFINITY, f64::min);
    let mut bars = Vec::new();
    for size in &study.sizes {
        let run = &study.runs[size.run];
        let length = least_efficiency / size.efficiency;
        bars.push(accounts::bar(&run.analysis.accounting, &Account::ALL, words::size(study, run), length));
    }
    let what_a_bar_is = match study.scaling {
        Scaling::Strong => "A bar is the time of all workers together.",
        Scaling::Weak => "A bar is the time of one worker.",
    };
    let text = format!(
        "{what_a_bar_is} With ideal scaling, all bars would be equally long. The table has a worker's mean time."
    );
    let accounts = study.account_excesses().iter().map(|excess| excess.place).collect();
    let table = tables::account_excesses(study);
    let parts = vec![Part::Text(text), Part::Bars(bars), Part::AccountTable { table, accounts }];
    Section { id: "accounting", title: "Where the time goes", parts }
}

/// The call paths and the sampled functions that stop scaling.
fn paths(study: &Study) -> Section<'_> {
    let paths = tables::path_excesses(study);
    let mut parts = Vec::new();
    if paths.is_empty() {
        parts.push(Part::Text("No recorded call exceeds its ideal time by 1% of the largest run.".into()));
    } else {
        let text = "Each of these calls exceeds its ideal time by over 1% of the largest run. \
                    The times are exclusive, and means over the workers.";
        parts.push(Part::Text(text.into()));
        add_top(&mut parts, paths, "smaller path");
    }
    let functions = tables::function_excesses(study);
    if !functions.is_empty() {
        parts.push(Part::Heading("Sampled functions"));
        let text = "These estimates (~) exceed the ideal by more than chance. \
                    A function's time is also in that of any recorded region around it.";
        parts.push(Part::Text(text.into()));
        add_top(&mut parts, functions, "smaller function");
    }
    Section { id: "paths", title: "What stops scaling", parts }
}

fn add_top<'a>(parts: &mut Vec<Part<'a>>, table: Table<'a>, noun: &str) {
    let left_out = table.len().saturating_sub(EXCESSES_SHOWN);
    parts.push(Part::Table(table.truncated(EXCESSES_SHOWN)));
    if left_out > 0 {
        parts.push(Part::Text(format!("Left out: {}.", counted(left_out as u64, noun))));
    }
}

fn list_of_runs<'a>(study: &'a Study, runs: &'a [StudiedRun]) -> Section<'a> {
    let names = runs.iter().map(|run| run.typed_run.as_str()).collect();
    let typed_command =
        |run: &StudiedRun| Vec::from_iter(run.command.iter().map(|word| quoted(word))).join(" ");
    let commands = runs.iter().map(typed_command).collect();
    Section {
        id: "runs",
        title: "The runs",
        parts: vec![Part::Table(tables::study_runs(study, names, commands))],
    }
}
