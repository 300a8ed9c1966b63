//! Call trees, comparisons and folded stacks of real recordings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::mpi::Family;
use crate::support::{Execute, RTRACE, Sandbox, assert_mentions, count};

fn build_phases(sandbox: &Sandbox, more_flags: &str) -> PathBuf {
    let flags = sandbox.flags_with(&[], &format!("-O2 -g -fno-optimize-sibling-calls {more_flags}"));
    sandbox.compile("sampled/phases.c", &flags.iter().map(String::as_str).collect::<Vec<_>>())
}

fn record_phases(sandbox: &Sandbox, program: &Path, run: &str, milliseconds: [&str; 2]) {
    sandbox.rtrace(&["record", "-o", run, "--"]).arg(program).args(milliseconds).succeeds();
}

/// The nodes of `rtrace profile run FLAGS` by their paths, such as `main;solve`. No two have one path.
fn nodes_of(sandbox: &Sandbox, flags: &[&str]) -> BTreeMap<String, Value> {
    let tree = sandbox.json(&[&["profile", "run"], flags].concat());
    let mut nodes = BTreeMap::new();
    for node in tree["nodes"].as_array().unwrap() {
        let steps: Vec<&str> =
            node["path"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
        assert!(nodes.insert(steps.join(";"), node.clone()).is_none(), "{steps:?}");
    }
    nodes
}

#[track_caller]
fn assert_estimated(nodes: &BTreeMap<String, Value>, path: &str, planted_ms: u64) {
    let Some(node) = nodes.get(path) else { panic!("{path} is not among {:#?}", nodes.keys()) };
    let found_ms = count(node, "estimated_inclusive_ns") / 1_000_000;
    // On a busy machine some samples may be lost.
    assert!(found_ms > planted_ms / 2 && found_ms < planted_ms * 13 / 10, "{path} has {found_ms} ms");
}

#[test]
#[ignore = "needs perf events"]
fn frames_are_under_their_regions_in_the_tree_and_in_folded_stacks() {
    let sandbox = Sandbox::new();
    record_phases(&sandbox, &build_phases(&sandbox, ""), "run", ["600", "300"]);
    let nodes = nodes_of(&sandbox, &["--tree"]);
    assert_estimated(&nodes, "all;step;relax", 600);
    assert_estimated(&nodes, "all;step;norm", 300);
    assert_estimated(&nodes_of(&sandbox, &["--flat"]), "solve", 900);

    sandbox.rtrace(&["convert", "run", "run.folded"]).succeeds();
    let folded = std::fs::read_to_string(sandbox.cwd().join("run.folded")).unwrap();
    assert_mentions(&folded, &["all;step;relax "]);
    let regions = nodes_of(&sandbox, &["--tree", "--exact"]);
    assert_eq!(Vec::from_iter(regions.keys()), ["all", "all;rest", "all;step"]);
    for (path, region) in &regions {
        for key in ["calls", "inclusive_ns", "exclusive_ns"] {
            assert_eq!(nodes[path][key], region[key], "{path}");
        }
        let lines = folded.lines().filter(|line| line.starts_with(path));
        let folded_ns: u64 = lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum();
        assert_eq!(folded_ns, count(region, "inclusive_ns"), "{path}");
    }
}

#[test]
#[ignore = "needs perf events"]
fn hooked_functions_are_not_shown_again_as_frames() {
    let sandbox = Sandbox::new();
    let flags = "-finstrument-functions -finstrument-functions-exclude-function-list=norm,running_ns";
    record_phases(&sandbox, &build_phases(&sandbox, flags), "run", ["300", "300"]);
    let nodes = nodes_of(&sandbox, &["--tree"]);
    for (path, is_sampled) in [("main;all;solve;step;relax", false), ("main;all;solve;step;norm", true)] {
        assert_estimated(&nodes, path, 300);
        assert_eq!(nodes[path]["sampled"], is_sampled);
    }
    assert!(nodes.keys().all(|path| path.matches("solve").count() <= 1), "{:#?}", nodes.keys());
}

#[test]
#[ignore = "needs perf events"]
fn a_function_that_takes_another_s_time_fails_the_comparison() {
    let sandbox = Sandbox::new();
    let program = build_phases(&sandbox, "");
    record_phases(&sandbox, &program, "before", ["800", "200"]);
    record_phases(&sandbox, &program, "again", ["800", "200"]);
    record_phases(&sandbox, &program, "after", ["200", "800"]);
    // The exact paths are wall time, which a busy machine changes, so only the sampled ones are judged here.
    let failing_functions = |second: &str| {
        let outcome = sandbox.rtrace(&["diff", "before", second, "--fail-above", "20", "--json"]).outcome();
        let diff: Value = serde_json::from_str(&outcome.stdout).unwrap();
        let failing = diff["sampled_paths"].as_array().unwrap().iter().filter(|path| path["failed"] == true);
        let functions: Vec<Value> = failing.map(|path| path["path"][2].clone()).collect();
        assert!(functions.is_empty() || outcome.status.code() == Some(3));
        functions
    };
    assert_eq!(failing_functions("again"), [""; 0]);
    assert_eq!(failing_functions("after"), ["norm"]);
}

#[test]
#[ignore = "needs perf events, LAMMPS and Open MPI"]
fn lammps_has_its_functions_and_its_mpi_calls_on_one_tree() {
    let sandbox = Sandbox::new();
    let input = ["-in", "/usr/share/lammps/examples/melt/in.melt", "-log", "none"];
    sandbox.record_ranks(Family::OpenMpi, 2, &["-o", "run"], "lmp").args(input).succeeds();
    let nodes = nodes_of(&sandbox, &["--tree"]);
    let under_the_run = |last_steps: &[&str]| {
        let is_wanted = |path: &str| {
            let steps: Vec<&str> = path.split(';').collect();
            let wanted = ["Verlet::run"].iter().chain(last_steps);
            steps[0] != "[cut]"
                && steps.iter().rev().zip(wanted.rev()).all(|(step, part)| step.contains(part))
        };
        let found = Vec::from_iter(nodes.iter().filter(|(path, _)| is_wanted(path)));
        let [(_, node)] = found[..] else { panic!("{last_steps:?}: {found:#?}") };
        node
    };
    let forces = under_the_run(&["PairLJCut::compute"]);
    assert!(forces["sampled"] == true && count(forces, "samples") > 20);
    // Of 250 steps, 12 rebuild the neighbour lists. Each other one sends both ways along the one divided axis.
    assert_eq!(count(under_the_run(&["CommBrick::forward_comm", "MPI_Send"]), "calls"), 2 * 238 * 2);

    for view in ["--tree", "--bottom-up"] {
        let alone = sandbox.rtrace(&["profile", "run", view]).succeeds().stdout;
        let mut together = sandbox.mpiexec(Family::OpenMpi, 2);
        assert_eq!(together.args([RTRACE, "profile", "--mpi", "run", view]).succeeds().stdout, alone);
    }
}
