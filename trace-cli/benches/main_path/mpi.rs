//! What recording adds to an MPI call, beside EZTrace, and to a run of LAMMPS.

use std::path::Path;
use std::process::Command;

use crate::figures::{Measurements, Scale, Targets};
use crate::support::mpi::Family;
use crate::support::{Execute, Outcome, RTRACE, Sandbox, count};
use crate::system::{bytes_under, is_installed, source, timed};

const TURNS: u64 = 20;
const ROUND_TRIPS: u64 = 50_000;
const MELT: &str = "/usr/share/lammps/examples/melt/in.melt";

/// The words that go between the launcher and the program.
const UNTRACED: &[&str] = &[];
const UNDER_RTRACE: &[&str] = &[RTRACE, "record"];
const UNDER_EZTRACE: &[&str] = &["eztrace", "-t", "openmpi"];

pub fn measure(scale: &Scale, targets: &mut Targets) {
    targets.at_most("MPI call over EZTrace's", ping_pong(scale), 1.0 / 5.0);
    targets.at_most("LAMMPS slower, percent", lammps_slowdown(scale), 2.0);
    targets.at_most("its size over EZTrace's", lammps_size(), 1.0 / 3.0);
}

/// Two ranks, each bound to a core that its writer thread must share.
fn two_ranks(sandbox: &Sandbox, tracer: &[&str]) -> Command {
    let options = "--allow-run-as-root --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo -n 2";
    let mut command = sandbox.command("mpiexec.openmpi");
    command.args(options.split(' ')).args(["--use-hwthread-cpus", "--bind-to", "hwthread"]).args(tracer);
    command.env("HOME", sandbox.path(""));
    command
}

/// The nanoseconds of one MPI call, as `ping_pong.c` times it by turns with the tracer and past it.
struct CallTimes {
    traced: f64,
    untraced: f64,
}

fn run_ping_pong(sandbox: &Sandbox, program: &Path, tracer: &[&str]) -> CallTimes {
    sandbox.clear();
    let mut command = two_ranks(sandbox, tracer);
    let stdout = command.arg(program).arg(TURNS.to_string()).arg(ROUND_TRIPS.to_string()).succeeds().stdout;
    // A tracer may print lines of its own.
    let numbers_in = |line: &str| line.split(' ').map(str::parse).collect::<Result<Vec<f64>, _>>().ok();
    let times = stdout.lines().find_map(numbers_in).unwrap();
    CallTimes { traced: times[0], untraced: times[1] }
}

/// Prints the cost of a call, and returns it as a part of EZTrace's.
fn ping_pong(scale: &Scale) -> Option<f64> {
    if !is_installed("mpicc.openmpi") || !is_installed("eztrace") {
        return None;
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile_mpi(Family::OpenMpi, &source("ping_pong.c"), &["-O2", "-ldl"]);
    let mut plain = Measurements::default();
    let mut ours = Measurements::default();
    let mut theirs = Measurements::default();
    for _ in 0..2 * scale.rounds + 1 {
        let times = run_ping_pong(&sandbox, &program, UNDER_RTRACE);
        ours.push(times.traced - times.untraced);
        plain.push(times.untraced);
        let info = sandbox.info();
        assert_eq!(count(&info, "messages"), 2 * (TURNS + 1) * ROUND_TRIPS);
        assert_eq!(count(&info, "unmatched_messages"), 0);

        let times = run_ping_pong(&sandbox, &program, UNDER_EZTRACE);
        theirs.push(times.traced - times.untraced);
        plain.push(times.untraced);
    }
    let ratio = ours.over(&theirs);
    println!("\nPing-pong of 8 bytes, ns for each call of one rank: {} rounds, median (range)", ours.count());
    println!("  untraced          {plain}\n  added by rtrace   {ours}\n  added by EZTrace  {theirs}");
    println!("  rtrace's as a percentage of EZTrace's: {}", ratio.map(|ratio| 100.0 * ratio));
    ratio.median()
}

fn run_lammps(sandbox: &Sandbox, tracer: &[&str]) -> Outcome {
    two_ranks(sandbox, tracer).args(["lmp", "-in", MELT, "-log", "none"]).succeeds()
}

/// The seconds of several runs of LAMMPS.
#[derive(Default)]
struct LammpsTimes {
    whole_job: Measurements,
    /// The time steps alone, as LAMMPS times them.
    time_steps: Measurements,
}

impl LammpsTimes {
    fn add_run(&mut self, sandbox: &Sandbox, tracer: &[&str]) {
        sandbox.clear();
        let (seconds, outcome) = timed(|| run_lammps(sandbox, tracer));
        self.whole_job.push(seconds);
        let (_, after_label) = outcome.stdout.split_once("Loop time of ").unwrap();
        self.time_steps.push(after_label.split(' ').next().unwrap().parse().unwrap());
    }
}

/// Prints the slowdown in pairs of runs, and returns that of the whole job as a percentage.
fn lammps_slowdown(scale: &Scale) -> Option<f64> {
    if !Path::new(MELT).exists() {
        return None;
    }
    let sandbox = Sandbox::new();
    let mut plain = LammpsTimes::default();
    let mut traced = LammpsTimes::default();
    let pairs = 7 * scale.rounds;
    // The two take turns at going first.
    for pair in 0..pairs {
        if pair % 2 == 0 {
            plain.add_run(&sandbox, UNTRACED);
            traced.add_run(&sandbox, UNDER_RTRACE);
        } else {
            traced.add_run(&sandbox, UNDER_RTRACE);
            plain.add_run(&sandbox, UNTRACED);
        }
    }
    println!("\nLAMMPS's melt on 2 ranks, slowdown in percent: {pairs} pairs, median (range)");
    let whole_job = print_slowdown("whole job", &traced.whole_job, &plain.whole_job);
    print_slowdown("time steps", &traced.time_steps, &plain.time_steps);
    whole_job
}

/// Prints a slowdown as a percentage, and returns its median.
fn print_slowdown(label: &str, traced: &Measurements, plain: &Measurements) -> Option<f64> {
    let slowdown = traced.over(plain).map(|ratio| 100.0 * ratio - 100.0);
    println!("  {label:<11} {slowdown}, of {:.2} s", plain.median()?);
    slowdown.median()
}

/// Prints the size of LAMMPS's trace, and returns it as a part of EZTrace's.
fn lammps_size() -> Option<f64> {
    if !Path::new(MELT).exists() || !is_installed("eztrace") {
        return None;
    }
    let sandbox = Sandbox::new();
    let trace_bytes = |tracer| {
        sandbox.clear();
        run_lammps(&sandbox, tracer);
        bytes_under(&sandbox.cwd())
    };
    let theirs = trace_bytes(UNDER_EZTRACE);
    let ours = trace_bytes(UNDER_RTRACE);
    println!("  its trace: {ours} bytes with names and index, and {theirs} from EZTrace");
    Some(ours as f64 / theirs as f64)
}
