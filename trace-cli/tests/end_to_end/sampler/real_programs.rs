//! Debian's programs, unmodified, against `perf`.

use std::collections::HashMap;

use super::milliseconds_in;
use crate::support::workloads::Workload;
use crate::support::{Execute, RTRACE, Sandbox, count};

/// How many standard errors two samplers' shares may be apart.
const ERRORS_ALLOWED: f64 = 4.0;

/// The unwind entries of a binary, from `readelf`.
struct UnwindEntries {
    /// The address of the file's first byte.
    base: u64,
    /// The first address of each entry, sorted.
    starts: Vec<u64>,
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

impl UnwindEntries {
    fn of(sandbox: &Sandbox, binary: &str) -> Self {
        let listed = sandbox.command("readelf").args(["-lW", "-wN", "-wf", binary]).outcome().stdout;
        let first_segment = listed.lines().find(|line| line.trim_start().starts_with("LOAD"));
        let base = first_segment.map_or(0, |line| hex(line.split_whitespace().nth(2).unwrap()));
        let ranges = listed.lines().filter_map(|line| line.split_once(" pc="));
        let mut starts: Vec<u64> = ranges.map(|(_, range)| hex(range.split_once("..").unwrap().0)).collect();
        starts.sort_unstable();
        Self { base, starts }
    }

    /// The start of the entry that an offset in the file is in.
    fn start_around(&self, offset: u64) -> u64 {
        let earlier = self.starts.partition_point(|&start| start <= self.base + offset);
        self.starts[..earlier].last().copied().unwrap_or(0)
    }
}

/// How many samples perf has for each [`key`], in the program's main thread. perf leaves code with no symbol as bare
/// offsets, which are grouped here by their unwind entry.
fn samples_of_perf(sandbox: &Sandbox) -> HashMap<String, f64> {
    let perf = |arguments: &str| sandbox.command("perf").args(arguments.split(' ')).succeeds().stdout;
    let paths = perf("buildid-list -i ../perf.data");
    let report = perf("report -i ../perf.data --stdio -q --fields sample,pid,dso,sym -t |");
    let rows: Vec<Vec<&str>> = report
        .lines()
        .filter(|line| line.contains('|'))
        .map(|line| line.splitn(4, '|').map(str::trim).collect())
        .collect();
    let mut entries = HashMap::new();
    let mut samples = HashMap::new();
    let pid = rows.iter().find(|row| !row[1].contains("rtrace")).unwrap()[1];
    for row in rows.iter().filter(|row| row[1] == pid) {
        let binary = row[2];
        let mut function = row[3].trim_start_matches("[.] ").to_owned();
        if function.starts_with("0x")
            && let Some(path) = paths.split_whitespace().find(|path| path.ends_with(&format!("/{binary}")))
        {
            let entries = entries.entry(path).or_insert_with(|| UnwindEntries::of(sandbox, path));
            function = format!("{binary}+{:#x}", entries.start_around(hex(&function)));
        }
        *samples.entry(key(&function, binary)).or_default() += row[0].parse::<f64>().unwrap();
    }
    samples
}

/// A name for a function on which both tools agree: its binary's, and its own without types.
fn key(function: &str, binary: &str) -> String {
    let name = function.split(['(', '<', '@']).next().unwrap();
    format!("{} {}", binary.rsplit('/').next().unwrap(), name.rsplit(' ').next().unwrap())
}

/// Samples one run of the workload with both tools at once, and compares the five hottest functions.
fn check(workload: Workload) {
    let sandbox = Sandbox::new();
    // A fast machine ends the usual number of time steps with too few samples.
    let words = workload.prepare(&sandbox, 2.0);
    let mut record = sandbox.command("perf");
    record.args("record --no-buildid-cache -q -e task-clock:u -F 311 -o ../perf.data --".split(' '));
    record.args([RTRACE, "record", "--"]).args(&words).envs(Workload::ENVIRONMENT).succeeds();
    let info = sandbox.info();
    // On processors without AVX-512, OpenBLAS's kernel is assembly code that has no unwind tables.
    let cut_in_assembly_ms = milliseconds_in(&sandbox.open(), "[cut]/dgemm_kernel_");
    let cut_in_assembly = cut_in_assembly_ms * 1e6 / count(&info, "sample_period_ns") as f64;
    let cut_elsewhere = count(&info, "cut_stacks") as f64 - cut_in_assembly;
    assert!(cut_elsewhere <= 0.03 * count(&info, "samples") as f64, "{info}");

    let mut ours: HashMap<String, f64> = HashMap::new();
    for function in sandbox.json(&["profile", "."])["functions"].as_array().unwrap() {
        if let Some(binary) = function["binary"].as_str().filter(|binary| !binary.is_empty()) {
            *ours.entry(key(function["name"].as_str().unwrap(), binary)).or_default() +=
                count(function, "samples") as f64;
        }
    }
    let theirs = samples_of_perf(&sandbox);
    let (our_total, their_total): (f64, f64) = (ours.values().sum(), theirs.values().sum());
    assert!(our_total > 300.0, "{info}");
    let mut hottest: Vec<_> = theirs.iter().collect();
    hottest.sort_by(|one, other| other.1.total_cmp(one.1));
    for (name, their_samples) in hottest.into_iter().take(5) {
        let our_samples = ours.get(name).copied().unwrap_or(0.0);
        let share = (our_samples + their_samples) / (our_total + their_total);
        let error = (share * (1.0 - share) * (1.0 / our_total + 1.0 / their_total)).sqrt();
        let (our_share, their_share) = (our_samples / our_total, their_samples / their_total);
        println!(
            "{:5.1}% here, {:5.1}% in perf, ±{:.1}: {name}",
            100.0 * our_share,
            100.0 * their_share,
            100.0 * error
        );
        assert!((our_share - their_share).abs() <= ERRORS_ALLOWED * error, "{name}: {ours:#?}");
    }
}

#[test]
#[ignore = "needs perf and LAMMPS"]
fn lammps_has_perfs_shares() {
    check(Workload::Lammps);
}

#[test]
#[ignore = "needs perf and GROMACS"]
fn gromacs_has_perfs_shares() {
    check(Workload::Gromacs);
}

#[test]
#[ignore = "needs perf and OpenFOAM"]
fn openfoam_has_perfs_shares() {
    check(Workload::OpenFoam);
}

#[test]
#[ignore = "needs perf and xz"]
fn xz_has_perfs_shares() {
    check(Workload::Xz);
}

#[test]
#[ignore = "needs perf and NumPy"]
fn numpy_has_perfs_shares() {
    check(Workload::NumPy);
}
