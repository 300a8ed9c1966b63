//! The analyses: their speed on a real trace, their memory, and a job of thousands of ranks.

use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::ThreadPoolBuilder;
use trace_analysis::causality::analyze;
use trace_analysis::health::summary;
use trace_analysis::profiles::tree;
use trace_analysis::{Scope, USUAL_THRESHOLD, View};
use trace_core::read::{Options, Run};
use trace_source::Progress;

use crate::figures::{Measurements, Scale, Targets};
use crate::simulated_job::{self, CALL_NS, CALL_PATHS, EVENTS_PER_STEP, FUNCTIONS, SLOW_RANK, STEP_NS};
use crate::support::mpi::Family;
use crate::support::{Execute, Sandbox};
use crate::system::{is_installed, peak_megabytes, seconds, source, this_program, timed};

pub fn measure(trace: &Path, scale: &Scale, targets: &mut Targets) {
    measure_speed(trace, scale, targets);
    println!("\nFrom opening a run to the result, on two cores");
    measure_waits("SQLite", trace, scale, targets);
    let sandbox = Sandbox::new();
    if let Some(ring) = record_ring(&sandbox) {
        measure_waits("ring", &ring, scale, targets);
    }

    println!(
        "\nSimulated jobs with {CALL_PATHS} call paths, on all cores, with the whole process's peak memory"
    );
    let ranks = 8;
    let steps = scale.events / 2 / u64::from(ranks) / (2 * FUNCTIONS);
    let [short, _] = measure_job(ranks, steps);
    let [long, _] = measure_job(ranks, 10 * steps);
    targets.at_most("memory for 10 x events", Some(long.megabytes / short.megabytes), 1.5);
    for ranks in [1024, 4096] {
        measure_job(ranks, 50);
    }
    let [paths, waits] = measure_job(65_536, 10);
    targets.at_most("65,536 ranks: tree, GB", Some(paths.megabytes / 1e3), 8.0);
    targets.at_most("65,536 ranks: analyze, GB", Some(waits.megabytes / 1e3), 8.0);
    #[cfg(feature = "viewer")]
    crate::viewer::measure_many_ranks(65_536, 10, targets);
}

/// Records two ranks that pass two million messages round, if Open MPI is there.
fn record_ring(sandbox: &Sandbox) -> Option<PathBuf> {
    let program = is_installed(&Family::OpenMpi.program("mpicc"))
        .then(|| sandbox.compile_mpi(Family::OpenMpi, &source("grown_mpi.c"), &["-O2"]))?;
    sandbox.record_ranks(Family::OpenMpi, 2, &[], program).args(["ring", "1000000"]).succeeds();
    Some(sandbox.cwd())
}

/// Times the first `analyze` of a trace beside its `profile --tree`, on one core and on two, and the second `analyze`.
fn measure_waits(title: &str, trace: &Path, scale: &Scale, targets: &mut Targets) {
    let scope = Scope::default();
    let [one_core, two_cores] =
        [1, 2].map(|cores| ThreadPoolBuilder::new().num_threads(cores).build().unwrap());
    let [mut paths, mut on_one, mut on_two, mut again]: [Measurements; 4] = Default::default();
    for _ in 0..scale.rounds {
        let cache = tempfile::tempdir().unwrap();
        let remembering = Options { cache: Some(cache.path().into()), ..Options::default() };
        let waits_of = |options| {
            let run = trace_source::open(&[trace], options, &Progress::default()).unwrap();
            analyze(&run, &scope, USUAL_THRESHOLD).unwrap()
        };
        let forgetting = Options::default();
        paths.push(seconds(|| two_cores.install(|| tree(&open(trace), &scope, View::TopDown).unwrap())));
        on_one.push(seconds(|| one_core.install(|| waits_of(&forgetting))));
        on_two.push(seconds(|| two_cores.install(|| waits_of(&remembering))));
        again.push(1e3 * seconds(|| waits_of(&remembering)));
    }
    let [over_tree, speedup] = [on_two.over(&paths), on_one.over(&on_two)];
    println!(
        "  {title}: call paths {paths:.2} s; analyze {on_two:.2} s, which is {over_tree:.1} times as long"
    );
    println!("    two cores over one: {speedup:.2}; the second analyze: {again:.1} ms");
    targets.at_most(&format!("analyze over tree: {title}"), over_tree.median(), 4.0);
    targets.at_least("its speed on two cores", speedup.median(), 1.7);
}

fn open(path: &Path) -> Run {
    trace_source::open(&[path], &Options::default(), &Progress::default()).unwrap()
}

/// Measures the call-path profile on one core and on two, in millions of events per second.
fn measure_speed(trace: &Path, scale: &Scale, targets: &mut Targets) {
    let run = open(trace);
    let scope = Scope::default();
    let totals = summary(&run).unwrap();
    let millions = totals.events as f64 / 1e6;

    let mut paths = 0;
    let mut tree_rate = |pool: &rayon::ThreadPool| {
        let (time, found) = timed(|| pool.install(|| tree(&run, &scope, View::TopDown).unwrap()));
        let calls: u64 = found.nodes.iter().map(|node| node.calls.sum).sum();
        assert_eq!(calls, totals.spans + totals.stalls);
        paths = found.nodes.len();
        millions / time
    };
    let one_core = ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let two_cores = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let mut on_one = Measurements::default();
    let mut on_two = Measurements::default();
    // The two take turns at going first.
    for round in 0..3 * scale.rounds {
        if round % 2 == 0 {
            on_one.push(tree_rate(&one_core));
            on_two.push(tree_rate(&two_cores));
        } else {
            on_two.push(tree_rate(&two_cores));
            on_one.push(tree_rate(&one_core));
        }
    }
    let speedup = on_two.over(&on_one);

    println!("\nThe analyses on that trace, which has {paths} call paths, in millions of events per second");
    println!("  call paths on one core: {on_one}; on two: {on_two}; two over one: {speedup:.2}");
    targets.at_least("call paths, M events/s", on_one.median(), 100.0);
    targets.at_least("the same on two cores", speedup.median(), 1.8);
}

/// What one analysis of a simulated job cost, in a process of its own.
struct AnalysisCost {
    open_seconds: f64,
    work_seconds: f64,
    megabytes: f64,
}

/// Prints the costs of both analyses of a simulated job, and returns those of the call-path profile and of `analyze`.
fn measure_job(ranks: u32, steps: u64) -> [AnalysisCost; 2] {
    let sandbox = Sandbox::new();
    let job = sandbox.path("job");
    simulated_job::write(&job, ranks, steps);
    let cost_of = |analysis: &str| {
        let printed = Command::new(this_program()).arg(analysis).arg(&job).succeeds().numbers();
        let [open_seconds, work_seconds, megabytes] = printed[..] else { panic!("{printed:?}") };
        AnalysisCost { open_seconds, work_seconds, megabytes }
    };
    let paths = cost_of("tree");
    let waits = cost_of("analyze");
    let millions = u64::from(ranks) * steps * EVENTS_PER_STEP / 1_000_000;
    println!(
        "  {ranks:>5} ranks, {millions:>3} million events: open {:.2} s; call paths {:.2} s, {:.0} MB; analyze {:.2} s, \
         {:.0} MB",
        paths.open_seconds, paths.work_seconds, paths.megabytes, waits.work_seconds, waits.megabytes
    );
    [paths, waits]
}

/// For the arguments `tree DIR` or `analyze DIR`: opens a simulated job, analyses it, checks the result, and prints
/// an [`AnalysisCost`].
pub fn run_as_child(arguments: &[String]) -> bool {
    let [analysis, dir] = arguments else { return false };
    let analyse_and_check = match analysis.as_str() {
        "tree" => check_tree,
        "analyze" => check_waits,
        _ => return false,
    };
    let (open_seconds, run) = timed(|| open(dir.as_ref()));
    let ranks = run.processes().len() as u64;
    let steps = run.duration() as u64 / STEP_NS;
    let work_seconds = seconds(|| analyse_and_check(&run, ranks, steps));
    println!("{open_seconds} {work_seconds} {}", peak_megabytes());
    true
}

fn check_tree(run: &Run, ranks: u64, steps: u64) {
    let nodes = tree(run, &Scope::default(), View::TopDown).unwrap().nodes;
    assert_eq!(nodes.len() as u64, CALL_PATHS);
    let function = nodes.iter().rfind(|node| node.depth == 1).unwrap();
    assert_eq!(function.calls.sum, ranks * steps);
    assert_eq!(function.exclusive_ns.max_rank, SLOW_RANK);
    assert_eq!(function.exclusive_ns.min, CALL_NS * steps);
}

fn check_waits(run: &Run, ranks: u64, steps: u64) {
    let findings = analyze(run, &Scope::default(), 0.0).unwrap().findings;
    let lost_ns: u64 = findings.iter().map(|finding| finding.lost_ns).sum();
    assert_eq!(lost_ns, (ranks - 1) * steps * FUNCTIONS * CALL_NS);
    assert_eq!(findings[0].cause_rank, SLOW_RANK);
}
