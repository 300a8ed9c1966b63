//! Real programs with planted delays. These tests compare times, so they have a binary to themselves and
//! run one at a time: another test's load would be a delay too.

#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "../support/mod.rs"]
mod support;

mod gains;
mod kinds;

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use support::mpi::{FAMILIES, Family};
use support::{Execute, Sandbox, count, source};

/// Waits until no other test runs. The others wait in turn until the guard is dropped.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Panics unless `finding` has this kind, blames `cause_rank` and a region whose name starts with `region`, and has
/// `lost_ns` within 5%.
#[track_caller]
fn assert_finding(finding: &Value, kind: &str, cause_rank: u64, region: &str, lost_ns: u64) {
    assert_eq!(finding["kind"], kind, "{finding:#}");
    assert_eq!(count(finding, "cause_rank"), cause_rank, "{finding:#}");
    assert!(finding["region"].as_str().unwrap().starts_with(region), "{finding:#}");
    assert!(count(finding, "lost_ns").abs_diff(lost_ns) < lost_ns / 20, "{lost_ns} {finding:#}");
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_planted_delay_is_the_first_finding_with_the_time_that_the_program_lost() {
    let _turn = alone();
    for family in FAMILIES {
        let sandbox = Sandbox::new();
        let program = sandbox.build_faults(family);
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
            let analysis = sandbox.analysis(".");
            assert_finding(&analysis["findings"][0], kind, cause, "planted", held.iter().sum());
            let critical_path = analysis["critical_path"].as_array().unwrap();
            let on_path = critical_path.iter().find(|step| step["path"][0] == "planted");
            assert!(
                on_path.is_some_and(|step| step["rank"] == cause && count(step, "time_ns") >= 1_000_000_000),
                "{fault}"
            );
        }

        // A finding's command names a run, a time and ranks that the other commands take.
        #[cfg(feature = "viewer")]
        {
            let analysis = sandbox.analysis(".");
            let words: Vec<_> = analysis["findings"][0]["view"].as_str().unwrap().split(' ').collect();
            sandbox.rtrace(&["render", "-o", "../worst.svg"]).args(&words[2..]).succeeds();
            support::assert_mentions(
                &fs::read_to_string(sandbox.path("worst.svg")).unwrap(),
                &["planted", "MPI_Recv"],
            );
        }

        sandbox.clear();
        sandbox.record_ranks(family, 2, &[], &program).arg("balanced").succeeds();
        let analysis = sandbox.analysis(".");
        assert_eq!(analysis["findings"], Value::Array(vec![]), "{family:?}");
        assert!(analysis["efficiency"]["parallel_efficiency"].as_f64().unwrap() > 0.95);
    }
}

#[test]
#[ignore = "needs clang and libomp"]
fn an_openmp_team_waits_for_its_slow_thread() {
    let _turn = alone();
    let sandbox = Sandbox::new();
    let mut clang = sandbox.command("clang");
    clang.args(["-Wall", "-Wextra", "-Werror", "-fopenmp", "-o", "../team"]).arg(source("slow_thread.c"));
    clang.args(sandbox.flags()).succeeds();
    let held = sandbox.record("../team").succeeds().numbers::<u64>();
    let analysis = sandbox.analysis(".");
    assert_finding(&analysis["findings"][0], "openmp_barrier", 0, "planted", held[0]);
    // The three threads work for 200, 500 and 500 ms.
    assert!((analysis["efficiency"]["load_balance"].as_f64().unwrap() - 0.8).abs() < 0.03, "{analysis:#}");
}

#[test]
#[ignore = "needs pocl and OpenCL's headers"]
fn a_host_and_its_device_wait_for_each_other() {
    let _turn = alone();
    let sandbox = Sandbox::new();
    sandbox.compiler(&source("by_turns.c"), "turns").args(sandbox.flags_with(&[], "-lOpenCL")).succeeds();
    let held =
        sandbox.record("../turns").env("POCL_CACHE_DIR", sandbox.path("pocl")).succeeds().numbers::<u64>();
    let findings = &sandbox.analysis(".")["findings"];
    assert_finding(&findings[0], "device_wait", 0, "native kernel", held[0]);
    assert_finding(&findings[1], "device_starved", 0, "prepare", held[1]);
    let tree = sandbox.json(&["profile", "--tree", "."]);
    let launcher = tree["nodes"].as_array().unwrap().iter().find(|node| node["name"] == "solve").unwrap();
    assert!(count(launcher, "device_ns").abs_diff(held[0]) < held[0] / 20, "{tree:#}");
}

/// What LAMMPS's own timers say of its time steps, in seconds.
struct LammpsTimers {
    elapsed: f64,
    /// A rank's mean time for forces and neighbour lists, which is nearly all its time outside MPI.
    mean_work: f64,
    most_work: f64,
}

impl LammpsTimers {
    fn from_output(output: &str) -> Self {
        let numbers = |start: &str| -> Vec<f64> {
            let line = output.lines().find(|line| line.starts_with(start)).unwrap();
            line.split_whitespace().filter_map(|word| word.parse().ok()).collect()
        };
        // A section's line has the least, the mean and the largest time of a rank.
        let work = |column: usize| numbers("Pair  ")[column] + numbers("Neigh  ")[column];
        Self { elapsed: numbers("Loop time")[0], mean_work: work(1), most_work: work(2) }
    }

    fn load_balance(&self) -> f64 {
        self.mean_work / self.most_work
    }
}

/// On a busy machine each message costs a turn on a core, and balancing may well make the run slower. So a
/// long cutoff makes the steps few and heavy, and each run is held against its own timers.
#[test]
#[ignore = "needs LAMMPS and its examples"]
fn lammps_without_balancing_waits_for_the_rank_with_most_atoms() {
    let _turn = alone();
    let sandbox = Sandbox::new();
    let example = fs::read_to_string("/usr/share/lammps/examples/balance/in.balance").unwrap();
    let setup = example.split("thermo_style").next().unwrap();
    // The drop is in the other corner, so that its owner is not rank 0.
    let balanced = setup.replace("sphere $(v_d/2+1)", "sphere $(v_x-v_d/2-2)")
        + "pair_style lj/cut 12\npair_coeff 1 1 10.0 1.0\nneighbor 2.0 bin\n"
        + "compute owner all property/atom proc\ndump last all custom 1000000 ../owners c_owner\nrun 100\n";
    let lines = balanced.lines().filter(|line| !line.contains("all balance"));
    let unbalanced: String = lines.flat_map(|line| [line, "\n"]).collect();
    let run = |name: &str, input: &str| {
        fs::write(sandbox.path("input"), input).unwrap();
        let sizes = "-in ../input -log none -var x 200 -var y 150 -var d 130 -var v 0 -var w 0";
        let mut command = sandbox.record_ranks(Family::OpenMpi, 4, &["-o", name], "lmp");
        LammpsTimers::from_output(&command.args(sizes.split(' ')).succeeds().stdout)
    };
    let timers_with = run("with", &balanced);
    let timers_without = run("without", &unbalanced);
    let mut atoms = BTreeMap::<u64, u32>::new();
    let dump = fs::read_to_string(sandbox.path("owners")).unwrap();
    // After the column's heading, the dump has each atom's rank.
    for rank in dump.split("c_owner").nth(1).unwrap().split_whitespace() {
        *atoms.entry(rank.parse().unwrap()).or_default() += 1;
    }
    let (&owner, _) = atoms.iter().max_by_key(|(_, atoms)| **atoms).unwrap();
    let without = sandbox.json(&["analyze", "without"]);
    let with = sandbox.json(&["analyze", "with"]);
    assert!(
        owner > 0 && without["findings"][0]["cause_rank"] == owner,
        "{atoms:?} {:#}",
        without["findings"]
    );
    assert_eq!(without["critical_path"][0]["rank"], owner);
    assert!(timers_without.load_balance() < 0.5 && timers_with.load_balance() > 0.6);

    let diff = sandbox.json(&["diff", "without", "with"]);
    let seconds = |object: &Value, key: &str| count(object, key) as f64 / 1e9;
    for (analysis, timers, side) in [(&without, timers_without, "before"), (&with, timers_with, "after")] {
        let balance = analysis["efficiency"]["load_balance"].as_f64().unwrap();
        assert!((balance - timers.load_balance()).abs() < 0.05, "{balance} {}", timers.load_balance());

        assert!(seconds(&diff, &format!("duration_{side}_ns")) > timers.elapsed, "{diff:#}");
        let mut in_mpi = 0.0;
        for path in diff["paths"].as_array().unwrap() {
            let name = path["path"][0].as_str().unwrap();
            if name.starts_with("MPI_") && !name.starts_with("MPI_Init") && !name.starts_with("MPI_Finalize")
            {
                in_mpi += seconds(path, &format!("exclusive_{side}_ns"));
            }
        }
        let idle = timers.elapsed - timers.mean_work;
        assert!((in_mpi - idle).abs() < timers.elapsed / 8.0, "{side}: {in_mpi} s, not {idle} s");
    }
}
