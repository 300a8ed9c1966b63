//! The main path against its targets: `cargo bench`, or `cargo bench -- --quick` for a rough look.
//! `--mpi`, `--analysis` or `--imports` measures only that. So does `--viewer`, which is no part of the whole.

mod analysis;
mod children;
#[cfg(feature = "viewer")]
mod crowd;
mod imports;
mod mpi;
mod reading;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;
#[cfg(feature = "viewer")]
mod viewer;
mod writing;

use std::fmt;

/// How much to measure.
struct Scale {
    rounds: usize,
    /// Timed events in each run.
    events: u64,
}

/// One figure from each round.
#[derive(Default)]
struct Samples(Vec<f64>);

impl Samples {
    fn sorted(&self) -> Vec<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
    }

    fn median(&self) -> Option<f64> {
        self.sorted().get(self.0.len() / 2).copied()
    }

    /// Ratios as percentages, less `base`.
    fn percent(&self, base: f64) -> Self {
        Self(self.0.iter().map(|ratio| 100.0 * ratio - base).collect())
    }

    /// The ratio within each round.
    fn over(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(ours, theirs)| ours / theirs).collect())
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sorted = self.sorted();
        let [least, median, most] = [0, sorted.len() / 2, sorted.len() - 1].map(|index| sorted[index]);
        let (digits, width) = (f.precision().unwrap_or(1), f.width().unwrap_or(0));
        write!(f, "{:<width$}", format!("{median:.digits$} ({least:.digits$} to {most:.digits$})"))
    }
}

fn seconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = std::time::Instant::now();
    let result = work();
    (start.elapsed().as_secs_f64(), result)
}

/// The most memory that this process has had.
fn peak_megabytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kilobytes = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
    kilobytes.unwrap().parse::<f64>().unwrap() * 1.024e-3
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let given = |flag: &str| arguments.iter().any(|argument| argument == flag);
    #[cfg(feature = "viewer")]
    if viewer::child(&arguments) {
        return;
    }
    // `cargo test --benches` runs this too, unoptimised and without the flag.
    if children::run(&arguments)
        || analysis::child(&arguments)
        || imports::child(&arguments)
        || !given("--bench")
    {
        return;
    }
    let scale = if given("--quick") {
        Scale { rounds: 3, events: 10_000_000 }
    } else {
        Scale { rounds: 9, events: 40_000_000 }
    };

    let is_all = !["--mpi", "--analysis", "--imports", "--viewer"].into_iter().any(given);
    let (mut most, mut least) = (Vec::new(), Vec::new());
    if is_all {
        most.push(("scope! over the floor", Some(writing::measure(&scale)), 1.3));
    }
    if is_all || given("--analysis") {
        let (trace, bytes_per_event) = reading::record_sqlite();
        most.push(("bytes per event", Some(bytes_per_event), 2.0));
        reading::chunk_sizes(&trace, &scale);
        #[cfg(feature = "viewer")]
        most.push(("first frame, seconds", Some(reading::first_frame(&trace, &scale) / 1e3), 1.0));
        let (rate, speedup) = analysis::speed(&trace, &scale);
        least.extend([
            ("call paths, M events/s", Some(rate), 100.0),
            ("the same on two cores", Some(speedup), 1.8),
        ]);
        most.push(("memory for 10 x events", Some(analysis::memory(&scale)), 1.5));
        analysis::many_ranks();
    }
    if is_all || given("--imports") {
        let (rate, megabytes, growth) = imports::json(&scale);
        least.extend([("OTF2 over libotf2", imports::otf2(&scale), 2.0), ("JSON, MB/s", Some(rate), 300.0)]);
        most.extend([
            ("JSON, MB of memory", Some(megabytes), 500.0),
            ("time for 10 x JSON", Some(growth), 11.0),
        ]);
    }
    if is_all || given("--mpi") {
        most.push(("MPI call over EZTrace's", mpi::ping_pong(&scale), 1.0 / 3.0));
        most.push(("LAMMPS slower, percent", mpi::lammps(&scale), 2.0));
    }

    #[cfg(feature = "viewer")]
    if given("--viewer") {
        most.extend(viewer::measure(&scale));
    }

    println!("\nTargets");
    for (targets, bound, sign) in [(most, "most", 1.0), (least, "least", -1.0)] {
        for (label, figure, limit) in targets {
            let verdict = match figure {
                Some(figure) => {
                    format!("{figure:.2}, {}", if sign * figure <= sign * limit { "met" } else { "MISSED" })
                }
                None => "not measured: a program that it needs is not installed".into(),
            };
            println!("  {label:<24} at {bound} {limit:.2}: {verdict}");
        }
    }
}
