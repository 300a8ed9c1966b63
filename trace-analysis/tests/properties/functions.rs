//! Sampled functions, lines and counters, against plain loops over the samples.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fastrand::Rng;
use trace_analysis::health::summary;
use trace_analysis::profiles::{functions, similar_ranks};
use trace_analysis::{FunctionProfile, Scope};
use trace_core::LocalNs;
use trace_core::codec::SampleBuilder;
use trace_core::samples::{PathId, SampledCounter, SampledThread, Sampling, SourceFrame, Trigger};
use trace_report::table::Table;
use trace_report::{tables, wording};

use crate::open_files;
use crate::sampled_runs::{
    COUNTER_PERIOD, PERIOD_NS, SampledProcess, SampledScript, Stack, random_sampled_run, random_windows,
    slice,
};
use crate::script::Script;

/// Self and total time, by function or by line.
type Times<Key> = BTreeMap<Key, [u64; 2]>;

#[derive(Debug, Default, PartialEq)]
struct Figures {
    functions: Times<String>,
    lines: Times<(String, u32)>,
    faults: BTreeMap<String, u64>,
    samples: u64,
    cut_stacks: u64,
    running_ns: u64,
}

fn add_sample<Key: Ord + Clone>(times: &mut Times<Key>, outermost_first: Vec<Key>) {
    times.entry(outermost_first[outermost_first.len() - 1].clone()).or_default()[0] += PERIOD_NS;
    for key in BTreeSet::from_iter(outermost_first) {
        times.entry(key).or_default()[1] += PERIOD_NS;
    }
}

fn slow_figures(processes: &[SampledProcess], scope: &Scope, window: &Range<LocalNs>) -> Figures {
    let mut figures = Figures::default();
    let in_scope = processes.iter().filter(|process| scope.ranks.contains(process.script.process.rank));
    for thread in in_scope.flat_map(|process| &process.threads) {
        for (_, stack) in thread.samples.iter().filter(|(time, _)| window.contains(time)) {
            figures.samples += 1;
            let Stack::Found { is_cut, frames } = stack else {
                add_sample(&mut figures.functions, vec!["[lost]".into()]);
                continue;
            };
            figures.cut_stacks += u64::from(*is_cut);
            add_sample(&mut figures.functions, frames.iter().map(|&(name, _)| name.into()).collect());
            add_sample(&mut figures.lines, frames.iter().map(|&(name, line)| (name.into(), line)).collect());
        }
        for &(_, function) in thread.faults.iter().filter(|(time, _)| window.contains(time)) {
            *figures.faults.entry(function.into()).or_default() += COUNTER_PERIOD;
        }
        for slice in thread.slices.iter().filter(|slice| slice.times.running_ns > 0) {
            figures.running_ns += slice.end().min(window.end).saturating_sub(slice.start.max(window.start));
        }
    }
    figures
}

/// The figures that come from samples, which leaves out the kernel and the time too brief to sample.
fn figures_of(profile: &FunctionProfile) -> Figures {
    let FunctionProfile { samples, cut_stacks, running_ns, .. } = *profile;
    let mut figures = Figures { samples, cut_stacks, running_ns, ..Figures::default() };
    for row in
        profile.functions.iter().filter(|row| !["[kernel]", "[unsampled]"].contains(&&*row.function.name))
    {
        assert_eq!(row.self_ns, row.samples * PERIOD_NS);
        if row.total_ns > 0 {
            figures.functions.insert(row.function.name.to_string(), [row.self_ns, row.total_ns]);
        }
        if row.counts[0].count > 0 {
            figures.faults.insert(row.function.name.to_string(), row.counts[0].count);
        }
    }
    for row in &profile.lines {
        figures.lines.insert((row.function.name.to_string(), row.line), [row.self_ns, row.total_ns]);
    }
    figures
}

#[test]
fn functions_lines_and_counters_equal_the_model_in_any_window() {
    let mut samples = 0;
    for seed in 0..25 {
        let rng = &mut Rng::with_seed(seed);
        let processes = random_sampled_run(rng, false);
        let (run, _dir) = open_files(processes.iter().map(SampledProcess::bytes));
        for (scope, window) in random_windows(rng, 12) {
            let profile = functions(&run, &scope).unwrap();
            let wanted = slow_figures(&processes, &scope, &window);
            assert_eq!(figures_of(&profile), wanted, "seed {seed}, {scope:?}");
            let self_ns: u64 = profile.functions.iter().map(|row| row.self_ns).sum();
            assert_eq!(self_ns, wanted.running_ns.max(wanted.samples * PERIOD_NS), "seed {seed}, {scope:?}");
            assert!(profile.functions.is_sorted_by(|a, b| a.self_ns >= b.self_ns));
            assert!(profile.lines.is_sorted_by(|a, b| a.self_ns >= b.self_ns));
            samples += wanted.samples;
        }

        let whole = slow_figures(&processes, &Scope::default(), &(0..LocalNs::MAX));
        let lost = whole.functions.get("[lost]").map_or(0, |[self_ns, _]| self_ns / PERIOD_NS);
        let summary = summary(&run).unwrap();
        let found = &summary.sampling;
        assert_eq!(
            [found.samples, found.cut_stacks, found.lost_samples, found.states.running_ns],
            [whole.samples, whole.cut_stacks, lost, whole.running_ns]
        );
        let are_sampled = Vec::from_iter(summary.tracks.iter().map(|track| track.sampled.is_some()));
        assert_eq!(are_sampled, [true, true, true, true, true, false, false]);
    }
    assert!(samples > 5000, "{samples}");
}

/// A thread that runs for 100 periods, and has so many samples in `function`.
fn busy_thread(function: &'static str, samples: u64, unsampled_ns: u64) -> SampledScript {
    let stack = Stack::Found { is_cut: false, frames: vec![(function, 0)] };
    SampledScript {
        slices: vec![slice(0, [100 * PERIOD_NS, 0, 0])],
        samples: (0..samples).map(|time| (time, stack.clone())).collect(),
        unsampled_ns,
        ..SampledScript::default()
    }
}

fn only_sampled(rank: u32, threads: Vec<SampledScript>) -> Vec<u8> {
    SampledProcess { threads, ..SampledProcess::new(rank, Vec::new(), 9) }.bytes()
}

fn profile_of(file: Vec<u8>) -> FunctionProfile {
    let (run, _dir) = open_files([file]);
    functions(&run, &Scope::default()).unwrap()
}

fn column(table: &Table, key: &str) -> Vec<String> {
    (0..table.len()).map(|row| table.text(row, table.column_index(key))).collect()
}

#[test]
fn one_threads_excess_of_samples_is_taken_from_anothers_kernel_time() {
    let profile =
        profile_of(only_sampled(0, vec![busy_thread("solve", 110, 0), busy_thread("solve", 60, 100)]));
    let table = tables::functions(&profile, 4000);
    assert_eq!(column(&table, "name"), ["solve", "[kernel]", "[unsampled]"]);
    assert_eq!(column(&table, "self_ns"), ["~3.40 µs", "~500 ns", "~100 ns"]);
    assert_eq!(column(&table, "share"), ["~85.0%", "~12.5%", "~2.5%"]);
    // Twice the deviation of a share of 0.85 in 200 trials is 0.05.
    let errors = column(&table, "error");
    assert!(["±5.0%", "±5.1%", "±5.2%"].contains(&&*errors[0]) && errors[2] == "too few", "{errors:?}");
    assert!(wording::missing_lines(&profile)[0].starts_with("100.0% of the samples"));
}

#[test]
fn the_error_holds_the_true_share_in_about_19_runs_of_20() {
    let rng = &mut Rng::with_seed(1);
    let profile = FunctionProfile { period_ns: 1000, running_ns: 400_000, ..FunctionProfile::default() };
    for true_ns in [20_000, 200_000, 390_000] {
        let is_within = |_: &u32| {
            let found_ns = 1000 * (0..400).filter(|_| rng.u64(..400_000) < true_ns).count() as u64;
            found_ns.abs_diff(true_ns) <= profile.error_ns(found_ns)
        };
        let within = (0..1000).filter(is_within).count();
        assert!((930..990).contains(&within), "{within} for {true_ns}");
    }
}

#[test]
fn instructions_per_cycle_need_enough_samples_of_both_counters() {
    let counter = |name: &str, period| SampledCounter { name: name.into(), period };
    let counters = vec![counter("instructions", 3000), counter("cycles", 1000)];
    let mut samples = SampleBuilder::new(Sampling { period_ns: 10, counters, ..Sampling::default() }, "app");
    let thread = samples.thread(SampledThread::default());
    let mut time = 0;
    for (function, counts) in [("dense", [200, 250]), ("rare", [5, 400]), ("sparse", [100, 1200])] {
        let frames =
            ["caller", function].map(|name| SourceFrame { function: name.into(), ..SourceFrame::default() });
        let path = samples.step(PathId::CUT, &frames);
        for (index, count) in counts.into_iter().enumerate() {
            for _ in 0..count {
                time += 1;
                samples.sample(thread, Trigger::counter(index), time, path);
            }
        }
    }
    let mut builder = Script::new(9).builder();
    builder.add_samples(samples);
    let profile = profile_of(builder.finish().unwrap());
    let table = tables::functions(&profile, 1);
    assert_eq!(column(&table, "label"), ["dense (inlined)", "rare (inlined)", "sparse (inlined)"]);
    assert_eq!(column(&table, "ipc"), ["~2.40", "too few", "~0.25"]);
    assert_eq!(column(&table, "shown_instructions"), ["~600,000", "too few", "~300,000"]);
    assert_eq!((profile.samples, profile.cut_stacks), (0, 0));
}

#[test]
fn processes_that_have_only_samples_are_alike_by_their_functions() {
    let files = (0..)
        .zip(["solve", "pack", "solve"])
        .map(|(rank, name)| only_sampled(rank, vec![busy_thread(name, 99, 0)]));
    let (run, _dir) = open_files(files);
    assert_eq!(similar_ranks(&run).unwrap(), [vec![0, 2], vec![1]]);
}
