//! What a scaling study shows, and what may mislead in it.

use std::collections::BTreeSet;

use trace_analysis::scaling::{Measurement, Scaling, Study};

use super::accounting::account;
use super::sampling::counted;
use crate::units::{duration, percent};

/// A program scales well for as long as its efficiency is at least this.
pub const GOOD_EFFICIENCY: f64 = 0.8;
/// An efficiency above this needs an explanation.
const SUSPICIOUS_EFFICIENCY: f64 = 1.1;
/// A run that is shorter than this is easily disturbed.
const SHORT_RUN_NS: u64 = 100_000_000;
/// The runs of one size disagree if the slowest takes this many times as long as the fastest.
const WIDE_SPREAD: f64 = 1.1;

/// What the sizes of `study` count: `rank`, `thread` or `worker`.
pub fn size_noun(study: &Study) -> &'static str {
    let counts_threads = |run: &Measurement| {
        let accounting = &run.analysis.accounting;
        run.ranks == 1 && run.size == accounting.workers && !accounting.is_training
    };
    if study.runs.iter().all(|run| run.size == run.ranks) {
        "rank"
    } else if study.runs.iter().all(counts_threads) {
        "thread"
    } else {
        "worker"
    }
}

/// The size of `run`: `4 ranks`, `8 threads` or `8 workers in 2 ranks`.
pub fn size(study: &Study, run: &Measurement) -> String {
    let noun = size_noun(study);
    let size = counted(run.size as u64, noun);
    if noun == "worker" && study.runs.iter().any(|other| other.ranks > 1) {
        return format!("{size} in {}", counted(run.ranks as u64, "rank"));
    }
    size
}

/// How well the largest size does.
pub fn headline(study: &Study) -> String {
    let figures = study.largest_size();
    let smallest = size(study, study.smallest());
    let largest = size(study, study.largest());
    let efficiency = percent(figures.efficiency);
    let change = match study.scaling {
        Scaling::Strong => format!("runs {:.2} times as fast", figures.speedup),
        Scaling::Weak => format!("takes {:.2} times as long", 1.0 / figures.efficiency),
    };
    format!("On {largest} the program {change} as on {smallest}: {efficiency} of ideal scaling.")
}

/// How far the program scales well, which size is fastest, and where most of the excess goes.
pub fn conclusions(study: &Study) -> Vec<String> {
    let mut sentences = Vec::new();
    let good = format!("{:.0}%", 100.0 * GOOD_EFFICIENCY);
    match study.sizes.iter().find(|figures| figures.efficiency < GOOD_EFFICIENCY) {
        Some(poor) => {
            let poor = size(study, &study.runs[poor.run]);
            sentences.push(format!("The efficiency first falls below {good} on {poor}."));
        }
        None => sentences.push(format!("The efficiency is at least {good} at every size.")),
    }
    let fastest = fastest(study);
    if study.scaling == Scaling::Strong && fastest.size < study.largest().size {
        sentences.push(format!("It is fastest on {}, and more do not help.", size(study, fastest)));
    }
    if let Some(worst) = study.account_excesses().first()
        && study.largest_size().efficiency < 1.0
    {
        let words = account(worst.place, study.largest().analysis.accounting.is_training);
        let excess = duration(worst.excess_ns().round() as u64);
        sentences.push(format!("The largest excess over the ideal is in {words}: {excess} for each worker."));
    }
    sentences
}

/// Of the runs that stand for the sizes, the one that takes least time.
pub fn fastest(study: &Study) -> &Measurement {
    let runs = study.sizes.iter().map(|figures| &study.runs[figures.run]);
    runs.min_by_key(|run| run.elapsed_ns()).unwrap_or(study.smallest())
}

/// The reasons for which the study's figures may not be those of the program.
pub fn caveats(study: &Study) -> Vec<String> {
    let mut caveats = Vec::new();
    let steps: BTreeSet<usize> = study.runs.iter().map(recorded_steps).collect();
    if steps.len() > 1 {
        caveats
            .push("the runs have different numbers of training steps, so their times do not compare".into());
    }
    if study.runs.iter().any(|run| run.is_sampled() != study.smallest().is_sampled()) {
        caveats.push(
            "only some runs have samples. In the others, sleep and preemption count as useful work".into(),
        );
    }
    let mut crowded = Vec::new();
    let mut short = Vec::new();
    let mut unsteady = Vec::new();
    let mut superlinear = Vec::new();
    for figures in &study.sizes {
        let run = &study.runs[figures.run];
        let accounting = &run.analysis.accounting;
        let size = size(study, run);
        let without_processor = accounting.share(accounting.without_processor_ns);
        if run.is_crowded() {
            crowded.push(format!("{} of their time on {size}", percent(without_processor)));
        }
        if run.elapsed_ns() < SHORT_RUN_NS {
            short.push(size.clone());
        }
        if figures.slowest_ns as f64 > WIDE_SPREAD * figures.fastest_ns as f64 {
            unsteady.push(size.clone());
        }
        if figures.efficiency > SUSPICIOUS_EFFICIENCY {
            superlinear.push(size);
        }
    }
    let mut add = |before: &str, sizes: Vec<String>, after: &str| {
        if !sizes.is_empty() {
            caveats.push(format!("{before} {}. {after}", sizes.join(", ")));
        }
    };
    add(
        "in and out of recorded calls, the workers lack a processor for",
        crowded,
        "Such a run measures the machine, and its accounts are only rough",
    );
    add(
        &format!("a run lasts under {} on", duration(SHORT_RUN_NS)),
        short,
        "Chance may decide so short a time",
    );
    add("the times of repeated runs lie over a tenth apart on", unsteady, "Smaller differences mean little");
    add(
        "the scaling is better than ideal on",
        superlinear,
        "Caches can do that, and so can a smaller problem",
    );
    caveats
}

/// How many training steps `run` has recorded.
fn recorded_steps(run: &Measurement) -> usize {
    let training = run.analysis.training.as_ref();
    training.map_or(0, |training| training.steps.chunk_by(|a, b| a.step == b.step).count())
}

/// How the figures of the table of sizes come about.
pub fn method(study: &Study) -> String {
    let smallest = size(study, study.smallest());
    let ideal = match study.scaling {
        Scaling::Strong => {
            "Every run is taken to solve one problem, so twice the size should take half the time."
        }
        Scaling::Weak => {
            "Every worker is taken to have the same work in every run, so all should take one time."
        }
    };
    let repeats = if study.sizes.iter().any(|size| size.repeats > 1) {
        "Of several runs of one size, the median counts."
    } else {
        "Each size has one run, so how much the times vary is not known."
    };
    format!(
        "{ideal} Scaling efficiency is that ideal time, from the run on {smallest}, over the elapsed time. \
         Computation is the same for useful work alone. The last three columns judge each run by itself. \
         Start-up is left out. {repeats}"
    )
}
