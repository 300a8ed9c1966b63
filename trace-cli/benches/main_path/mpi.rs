//! What recording adds to an MPI call, beside EZTrace, and to a run of LAMMPS.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use crate::support::mpi::RTRACE;
use crate::support::{Execute, Sandbox, count};
use crate::tracers::bytes_under;
use crate::{Samples, Scale, is_installed, source};

const TURNS: u64 = 20;
const ROUND_TRIPS: u64 = 50_000;
const MELT: &str = "/usr/share/lammps/examples/melt/in.melt";

/// Two ranks, each bound to a core that its writer thread must share.
fn two_ranks(sandbox: &Sandbox, tracer: &[&str]) -> Command {
    let options = "--allow-run-as-root --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo -n 2";
    let mut command = sandbox.command("mpiexec.openmpi");
    command.args(options.split(' ')).args(["--use-hwthread-cpus", "--bind-to", "hwthread"]).args(tracer);
    command.env("HOME", sandbox.path(""));
    command
}

/// Prints the cost of a call, and returns it as a part of EZTrace's.
pub fn ping_pong(scale: &Scale) -> Option<f64> {
    if !is_installed("mpicc.openmpi") || !is_installed("eztrace") {
        return None;
    }
    let sandbox = Sandbox::new();
    let program =
        sandbox.compile_mpi(crate::support::mpi::Family::OpenMpi, &source("ping_pong.c"), &["-O2", "-ldl"]);
    let [mut plain, mut ours, mut theirs]: [Samples; 3] = Default::default();
    for _ in 0..2 * scale.rounds + 1 {
        for (tracer, added) in
            [(&[RTRACE, "record"][..], &mut ours), (&["eztrace", "-t", "openmpi"], &mut theirs)]
        {
            sandbox.clear();
            let mut command = two_ranks(&sandbox, tracer);
            let stdout = command
                .arg(&program)
                .args([TURNS, ROUND_TRIPS].map(|count| count.to_string()))
                .succeeds()
                .stdout;
            let figures = |line: &str| line.split(' ').map(str::parse).collect::<Result<Vec<f64>, _>>().ok();
            let times = stdout.lines().find_map(figures).unwrap();
            added.0.push(times[0] - times[1]);
            plain.0.push(times[1]);
            if tracer[0] == RTRACE {
                let info = sandbox.info();
                assert_eq!(
                    [count(&info, "messages"), count(&info, "unmatched_messages")],
                    [2 * (TURNS + 1) * ROUND_TRIPS, 0]
                );
            }
        }
    }
    let ratio = ours.over(&theirs);
    println!("\nPing-pong of 8 bytes, ns for each call of one rank: {} rounds, median (range)", ours.0.len());
    println!("  untraced          {plain}\n  added by rtrace   {ours}\n  added by EZTrace  {theirs}");
    println!("  rtrace's as a percentage of EZTrace's: {}", ratio.percent(0.0));
    ratio.median()
}

/// Prints the slowdown in pairs of runs, and returns that of the whole job as a percentage.
pub fn lammps(scale: &Scale) -> Option<f64> {
    if !Path::new(MELT).exists() {
        return None;
    }
    let sandbox = Sandbox::new();
    // Without rtrace and with it: the whole job, and the time steps as LAMMPS times them.
    let mut times: [[Samples; 2]; 2] = Default::default();
    for pair in 0..7 * scale.rounds {
        for traced in [pair % 2, 1 - pair % 2] {
            sandbox.clear();
            let (mut command, start) =
                (two_ranks(&sandbox, &[RTRACE, "record"][..2 * traced]), Instant::now());
            let stdout = command.args(["lmp", "-in", MELT, "-log", "none"]).succeeds().stdout;
            times[traced][0].0.push(start.elapsed().as_secs_f64());
            let steps = stdout.split_once("Loop time of ").unwrap().1.split(' ').next().unwrap();
            times[traced][1].0.push(steps.parse().unwrap());
        }
    }
    println!(
        "\nLAMMPS's melt on 2 ranks, slowdown in percent: {} pairs, median (range)",
        times[0][0].0.len()
    );
    let slowdowns = [0, 1].map(|part| times[1][part].over(&times[0][part]).percent(100.0));
    for ((label, slowdown), plain) in ["whole job", "time steps"].iter().zip(&slowdowns).zip(&times[0]) {
        println!("  {label:<11} {slowdown}, of {:.2} s", plain.median()?);
    }
    slowdowns[0].median()
}

/// Prints the size of LAMMPS's trace, and returns it as a part of EZTrace's.
pub fn lammps_size() -> Option<f64> {
    if !Path::new(MELT).exists() || !is_installed("eztrace") {
        return None;
    }
    let sandbox = Sandbox::new();
    let [theirs, ours] = [&["eztrace", "-t", "openmpi"][..], &[RTRACE, "record"]].map(|tracer| {
        sandbox.clear();
        two_ranks(&sandbox, tracer).args(["lmp", "-in", MELT, "-log", "none"]).succeeds();
        bytes_under(&sandbox.cwd())
    });
    println!("  its trace: {ours} bytes with names and index, and {theirs} from EZTrace");
    Some(ours as f64 / theirs as f64)
}
