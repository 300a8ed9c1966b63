//! What a recording with no flag costs: each wrapped call, and long runs of real programs.

use std::sync::Barrier;
use std::thread;

use crate::figures::{Measurements, Scale, Targets};
use crate::support::workloads::Workload;
use crate::support::{Execute, RTRACE, Sandbox};
use crate::system::{is_installed, source};

/// Each call that `wrapped.c` times, with its target in nanoseconds.
const CALLS: [(&str, f64); 3] =
    [("A free mutex", 5.0), ("A write of 8 bytes", 60.0), ("A buffered fwrite", 15.0)];
const WORKLOADS: [Workload; 3] = [Workload::Lammps, Workload::Gromacs, Workload::Cp2k];
/// The runs are made so long, in the program's own processor time.
const RUN_SECONDS: f64 = 32.0;

fn measure_calls(scale: &Scale, targets: &mut Targets) {
    let sandbox = Sandbox::new();
    sandbox.compiler(&source("wrapped.c"), "wrapped").args(["-O2", "-fPIE", "-pie"]).succeeds();
    let mut added: [Measurements; 3] = Default::default();
    for _ in 0..scale.rounds {
        sandbox.clear();
        for (all, ns) in added.iter_mut().zip(sandbox.record("../wrapped").succeeds().numbers()) {
            all.push(ns);
        }
    }
    println!("\n| Call | Added, ns |");
    for ((call, target), added) in CALLS.into_iter().zip(added) {
        println!("| {call} | {added} |");
        targets.at_most(&format!("{call}: ns"), added.median(), target);
    }
}

/// The processor seconds of one run on processor 0, with all that `tool` starts.
fn time_run(workload: Workload, length: f64, tool: &[&str], start: &Barrier) -> f64 {
    let sandbox = Sandbox::new();
    let words = workload.prepare(&sandbox, length);
    let mut command = sandbox.command("taskset");
    command.args(["-c", "0", "bash", "-c", "TIMEFORMAT='%3U %3S'; time \"$@\" >/dev/null 2>&1", "bash"]);
    command.args(tool).args(words).envs(Workload::ENVIRONMENT);
    start.wait();
    let said = command.succeeds().stderr;
    said.split_whitespace().map(|seconds| seconds.parse::<f64>().unwrap()).sum()
}

/// A virtual machine's speed drifts by more than the target. So a plain run and a recorded one share one processor, and meet
/// the same speed. On a processor of its own, a run takes as long as its processor time, with the recorder's.
fn measure_workload(workload: Workload, scale: &Scale, targets: &mut Targets) {
    let alone = Barrier::new(1);
    let [short, longer] = [1.0, 2.0].map(|length| time_run(workload, length, &[], &alone));
    let length = 1.0 + (RUN_SECONDS - short) / (longer - short).max(short / 2.0);
    let mut plain_seconds = Measurements::default();
    let mut added = Measurements::default();
    for _ in 0..scale.rounds / 2 {
        let together = Barrier::new(2);
        thread::scope(|scope| {
            let plain = scope.spawn(|| time_run(workload, length, &[], &together));
            let recorded = time_run(workload, length, &[RTRACE, "record", "--"], &together);
            let plain = plain.join().unwrap();
            plain_seconds.push(plain);
            added.push(100.0 * (recorded / plain - 1.0));
        });
    }
    println!("| {workload:?} | {plain_seconds} | {added} |");
    targets.at_most(&format!("{workload:?}, all defaults: %"), added.median(), 2.0);
}

pub fn measure(scale: &Scale, targets: &mut Targets) {
    measure_calls(scale, targets);
    println!("\n| Program | Plain, s | Longer by, % |");
    for workload in WORKLOADS {
        if is_installed(workload.program()) {
            measure_workload(workload, scale, targets);
        } else {
            targets.at_most(&format!("{workload:?}, all defaults: %"), None, 2.0);
        }
    }
}
