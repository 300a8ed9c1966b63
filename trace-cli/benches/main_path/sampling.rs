//! What sampling costs real programs, beside `perf record --call-graph dwarf` at the same rate.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use crate::figures::{Measurements, Scale, Targets};
use crate::support::workloads::Workload;
use crate::support::{Execute, Outcome, RTRACE, Sandbox, count};
use crate::system::{bytes_under, is_installed, proc_kibibytes, seconds, source};

const UNDER_RTRACE: &[&str] = &[RTRACE, "record", "--"];
/// perf copies as much of the stack as rtrace does. Its default of 8 KiB cuts most of GROMACS's and NumPy's stacks.
const UNDER_PERF: &[&str] = &[
    "perf",
    "record",
    "-q",
    "--output=perf.data",
    "--no-buildid-cache",
    "-e",
    "task-clock:u",
    "-F",
    "244",
    "--call-graph",
    "dwarf,32768",
    "--",
];
const WORKLOADS: [Workload; 5] =
    [Workload::Lammps, Workload::Gromacs, Workload::NumPy, Workload::OpenFoam, Workload::Xz];
const LOOK_AT_MEMORY_EVERY: Duration = Duration::from_millis(50);

/// A program with its input, ready to be run again and again.
struct Job {
    sandbox: Sandbox,
    words: Vec<String>,
}

impl Job {
    fn of(workload: Workload) -> Self {
        let sandbox = Sandbox::new();
        Self { words: workload.prepare(&sandbox, 1.0), sandbox }
    }

    /// The command that runs the job under `wrapper`, in an empty directory.
    fn command(&self, wrapper: &[&str]) -> Command {
        self.sandbox.clear();
        let mut command = self.sandbox.command("env");
        command.args(wrapper).args(&self.words).envs(Workload::ENVIRONMENT);
        command
    }

    /// The processor seconds of the job and all of `tool`'s processes, on processor 0.
    fn cpu_seconds(&self, tool: &[&str]) -> f64 {
        let timed =
            ["taskset", "-c", "0", "bash", "-c", "TIMEFORMAT='%3U %3S'; time \"$@\" >/dev/null 2>&1", "bash"];
        let said = self.command(&[&timed, tool].concat()).succeeds().stderr;
        said.split_whitespace().map(|seconds| seconds.parse::<f64>().unwrap()).sum()
    }

    /// The most memory that the job and all of `tool`'s processes have at once.
    fn peak_mebibytes(&self, tool: &[&str]) -> f64 {
        let child = self.command(tool).start();
        let pid = child.id();
        let has_ended = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                assert!(Outcome::of(child).status.success());
                has_ended.store(true, Ordering::Relaxed);
            });
            let mut peak_kibibytes = 0;
            while !has_ended.load(Ordering::Relaxed) {
                peak_kibibytes = peak_kibibytes.max(kibibytes_of_tree(pid));
                thread::sleep(LOOK_AT_MEMORY_EVERY);
            }
            peak_kibibytes as f64 / 1024.0
        })
    }
}

/// The memory of a process and its descendants. Shared pages count once, and so do the kernel's rings.
fn kibibytes_of_tree(pid: u32) -> u64 {
    let read = |name: &str| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
    let mut sum = proc_kibibytes(&format!("/proc/{pid}/smaps_rollup"), "Pss:").unwrap_or(0);
    for ring in read("maps").lines().filter(|line| line.ends_with("[perf_event]")) {
        let (start, end) = ring.split(' ').next().unwrap().split_once('-').unwrap();
        let address = |text| u64::from_str_radix(text, 16).unwrap();
        sum += (address(end) - address(start)) / 1024;
    }
    let children = read(&format!("task/{pid}/children"));
    sum + children.split_whitespace().map(|child| kibibytes_of_tree(child.parse().unwrap())).sum::<u64>()
}

/// By how many percent `tool` raises the processor time of a job, in each round.
///
/// A virtual machine's speed drifts by more than that from one second to the next. So two copies of the job, one of them
/// under the tool, share one processor, and meet the same speed.
fn added_cpu_percent(jobs: &[Job; 2], tool: &[&str], rounds: usize) -> Measurements {
    let mut added = Measurements::default();
    for round in 0..rounds {
        let (plain_job, traced_job) = (&jobs[round % 2], &jobs[1 - round % 2]);
        thread::scope(|scope| {
            let plain = scope.spawn(|| plain_job.cpu_seconds(&[]));
            let traced = traced_job.cpu_seconds(tool);
            added.push(100.0 * (traced / plain.join().unwrap() - 1.0));
        });
    }
    added
}

/// What one tool leaves of one run.
struct Left {
    bytes: u64,
    /// The time that the tool takes to print its profile.
    profile_seconds: f64,
}

fn record_and_profile(job: &Job, tool: &[&str], profile: &[&str]) -> Left {
    job.command(tool).succeeds();
    let bytes = bytes_under(&job.sandbox.cwd());
    let profile_seconds = seconds(|| job.sandbox.command(profile[0]).args(&profile[1..]).succeeds());
    Left { bytes, profile_seconds }
}

fn measure_workload(workload: Workload, scale: &Scale, targets: &mut Targets) {
    let jobs = [Job::of(workload), Job::of(workload)];
    let job = &jobs[0];
    let plain_seconds = job.cpu_seconds(&[]);
    let ours_cpu = added_cpu_percent(&jobs, UNDER_RTRACE, scale.rounds);
    let perfs_cpu = added_cpu_percent(&jobs, UNDER_PERF, scale.rounds / 2);
    let added_mebibytes = job.peak_mebibytes(UNDER_RTRACE) - job.peak_mebibytes(&[]);

    let perfs =
        record_and_profile(job, UNDER_PERF, &["perf", "report", "--stdio", "--no-children", "-g", "none"]);
    let ours = record_and_profile(job, UNDER_RTRACE, &[RTRACE, "profile", "."]);
    let info = job.sandbox.info();
    let whole_percent = 100.0 - 100.0 * count(&info, "cut_stacks") as f64 / count(&info, "samples") as f64;
    let size_percent = 100.0 * ours.bytes as f64 / perfs.bytes as f64;
    println!(
        "| {workload:?} | {plain_seconds:.1} | {ours_cpu} | {perfs_cpu} | {added_mebibytes:.1} | {} | {size_percent:.2} \
         | {:.3} | {:.3} | {whole_percent:.1} |",
        ours.bytes, ours.profile_seconds, perfs.profile_seconds
    );
    targets.at_most(&format!("{workload:?}: CPU, %"), ours_cpu.median(), 1.5);
    targets.at_most(&format!("{workload:?}: MiB"), Some(added_mebibytes), 10.0);
    targets.at_most(&format!("{workload:?}: size, % of perf"), Some(size_percent), 1.0);
    targets.at_most(
        &format!("{workload:?}: profile / perf"),
        Some(ours.profile_seconds / perfs.profile_seconds),
        1.0,
    );
    targets.at_least(&format!("{workload:?}: whole stacks"), Some(whole_percent), 99.0);
}

/// Two threads that hand one processor to each other, as ranks do that yield while they wait.
fn measure_switching(scale: &Scale, targets: &mut Targets) {
    let sandbox = Sandbox::new();
    sandbox.compiler(&source("yielding.c"), "yielding").arg("-O2").succeeds();
    let job = Job { words: vec!["../yielding".into()], sandbox };
    let mut plain = Measurements::default();
    let mut traced = Measurements::default();
    for _ in 0..scale.rounds {
        plain.push(job.cpu_seconds(&[]));
        traced.push(job.cpu_seconds(UNDER_RTRACE));
    }
    let added = traced.over(&plain).map(|ratio| 100.0 * (ratio - 1.0));
    let bytes = bytes_under(&job.sandbox.cwd());
    println!("\nTwo threads that only yield, for {plain} s: {added}% more CPU, and {bytes} bytes");
    targets.at_most("yielding: CPU, %", added.median(), 1.5);
}

pub fn measure(scale: &Scale, targets: &mut Targets) {
    println!(
        "\n| Program | CPU, s | More CPU, % | With perf, % | More memory, MiB | Bytes | % of perf's | Profile, s \
         | perf report, s | Whole stacks, % |"
    );
    for workload in WORKLOADS {
        if is_installed("perf") && is_installed(workload.program()) {
            measure_workload(workload, scale, targets);
        } else {
            targets.at_most(&format!("{workload:?}: CPU, %"), None, 1.5);
        }
    }
    measure_switching(scale, targets);
}
