//! Real programs with planted delays. These tests compare times, so they have a binary to themselves and
//! run one at a time: another test's load would be a delay too.

#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use support::mpi::{FAMILIES, Family};
use support::{Execute, Sandbox, count, source};

fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Panics unless `finding` has this kind and rank, a region that starts so, and `held` ns within 5%.
#[track_caller]
fn assert_finding(finding: &Value, (kind, rank, region): (&str, u64, &str), held: u64) {
    assert_eq!((finding["kind"].as_str(), count(finding, "cause_rank")), (Some(kind), rank), "{finding:#}");
    assert!(finding["region"].as_str().unwrap().starts_with(region), "{finding:#}");
    assert!(count(finding, "lost_ns").abs_diff(held) < held / 20, "{held} {finding:#}");
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_planted_delay_is_the_first_finding_with_the_time_that_the_program_lost() {
    let _turn = alone();
    for family in FAMILIES {
        let sandbox = Sandbox::new();
        let program = sandbox.faults(family);
        let cases = [
            ("sender", 2, "late_sender", 1),
            ("probe", 2, "late_sender", 1),
            ("poll", 2, "late_sender", 1),
            ("receiver", 2, "late_receiver", 1),
            ("allreduce", 3, "collective_wait", 1),
            ("chain", 3, "late_sender", 2),
        ];
        for (fault, ranks, kind, cause) in cases {
            sandbox.clear();
            let held =
                sandbox.record_ranks(family, ranks, &[], &program).arg(fault).succeeds().numbers::<u64>();
            let analysis = sandbox.json(&["analyze", "."]);
            assert_finding(&analysis["findings"][0], (kind, cause, "planted"), held.iter().sum());
            let on_path = analysis["critical_path"]
                .as_array()
                .unwrap()
                .iter()
                .find(|step| step["path"][0] == "planted");
            assert!(
                on_path.is_some_and(|step| step["rank"] == cause && count(step, "time_ns") >= 1_000_000_000),
                "{fault}"
            );
        }

        // Its command names a run, a time and ranks that the other commands take.
        #[cfg(feature = "viewer")]
        {
            let analysis = sandbox.json(&["analyze", "."]);
            let words: Vec<_> = analysis["findings"][0]["view"].as_str().unwrap().split(' ').collect();
            sandbox.rtrace(&["render", "-o", "../worst.svg"]).args(&words[2..]).succeeds();
            support::assert_mentions(
                &fs::read_to_string(sandbox.path("worst.svg")).unwrap(),
                &["planted", "MPI_Recv"],
            );
        }

        sandbox.clear();
        sandbox.record_ranks(family, 2, &[], &program).arg("balanced").succeeds();
        let analysis = sandbox.json(&["analyze", "."]);
        assert_eq!(analysis["findings"], Value::Array(vec![]), "{family:?}");
        assert!(analysis["efficiency"]["parallel_efficiency"].as_f64().unwrap() > 0.95);
    }
}

#[test]
#[ignore = "needs clang and libomp"]
fn an_openmp_team_waits_for_its_slow_thread() {
    let (_turn, sandbox) = (alone(), Sandbox::new());
    let mut clang = sandbox.command("clang");
    clang.args(["-Wall", "-Wextra", "-Werror", "-fopenmp", "-o", "../team"]).arg(source("slow_thread.c"));
    clang.args(sandbox.flags()).succeeds();
    let held = sandbox.record("../team").succeeds().numbers::<u64>();
    let analysis = sandbox.json(&["analyze", "."]);
    assert_finding(&analysis["findings"][0], ("openmp_barrier", 0, "planted"), held[0]);
    // The three threads work for 200, 500 and 500 ms.
    assert!((analysis["efficiency"]["load_balance"].as_f64().unwrap() - 0.8).abs() < 0.03, "{analysis:#}");
}

#[test]
#[ignore = "needs pocl and OpenCL's headers"]
fn a_host_and_its_device_wait_for_each_other() {
    let (_turn, sandbox) = (alone(), Sandbox::new());
    sandbox.compiler(&source("by_turns.c"), "turns").args(sandbox.flags_with(&[], "-lOpenCL")).succeeds();
    let held =
        sandbox.record("../turns").env("POCL_CACHE_DIR", sandbox.path("pocl")).succeeds().numbers::<u64>();
    let findings = &sandbox.json(&["analyze", "."])["findings"];
    assert_finding(&findings[0], ("device_wait", 0, "native kernel"), held[0]);
    assert_finding(&findings[1], ("device_starved", 0, "prepare"), held[1]);
    let tree = sandbox.json(&["profile", "--tree", "."]);
    let launcher = tree["nodes"].as_array().unwrap().iter().find(|node| node["name"] == "solve").unwrap();
    assert!(count(launcher, "device_ns").abs_diff(held[0]) < held[0] / 20, "{tree:#}");
}

#[test]
#[ignore = "needs LAMMPS and its examples"]
fn lammps_without_balancing_waits_for_the_rank_with_most_atoms() {
    let (_turn, sandbox) = (alone(), Sandbox::new());
    let example = fs::read_to_string("/usr/share/lammps/examples/balance/in.balance").unwrap();
    let setup = example.split("thermo_style").next().unwrap();
    // The drop is in the other corner, so that its owner is not rank 0.
    let balanced = setup.replace("sphere $(v_d/2+1)", "sphere $(v_x-v_d/2-2)")
        + "compute owner all property/atom proc\ndump last all custom 1000000 ../owners c_owner\nrun 1500\n";
    let lines = balanced.lines().filter(|line| !line.contains("all balance"));
    let unbalanced: String = lines.flat_map(|line| [line, "\n"]).collect();
    for (name, input) in [("with", &balanced), ("without", &unbalanced)] {
        fs::write(sandbox.path("input"), input).unwrap();
        let sizes = "-in ../input -log none -var x 200 -var y 150 -var d 130 -var v 0 -var w 0";
        sandbox.record_ranks(Family::OpenMpi, 4, &["-o", name], "lmp").args(sizes.split(' ')).succeeds();
    }
    let mut atoms = BTreeMap::<u64, u32>::new();
    for line in fs::read_to_string(sandbox.path("owners"))
        .unwrap()
        .split("c_owner")
        .nth(1)
        .unwrap()
        .split_whitespace()
    {
        *atoms.entry(line.parse().unwrap()).or_default() += 1;
    }
    let owner = *atoms.iter().max_by_key(|(_, atoms)| **atoms).unwrap().0;
    let [without, with] = ["without", "with"].map(|name| sandbox.json(&["analyze", name]));
    assert!(
        owner > 0 && without["findings"][0]["cause_rank"] == owner,
        "{atoms:?} {:#}",
        without["findings"]
    );
    assert_eq!(without["critical_path"][0]["rank"], owner);
    let balance = |analysis: &Value| analysis["efficiency"]["load_balance"].as_f64().unwrap();
    assert!(balance(&without) < 0.5 && balance(&with) > 0.7);

    let diff = sandbox.json(&["diff", "without", "with"]);
    let most = &diff["paths"][0];
    assert!(count(&diff, "duration_after_ns") < count(&diff, "duration_before_ns"), "{diff:#}");
    assert!(
        most["exclusive_change_ns"].as_i64().unwrap() < 0
            && most["path"][0].as_str().unwrap().starts_with("MPI_")
    );
}
