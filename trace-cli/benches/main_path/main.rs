//! The main path against its peers and its targets: `cargo bench`, or `cargo bench -- --quick` for a rough look.
//! A flag in [`PARTS`] measures only that. So does `--viewer`, which is no part of the whole.

mod analysis;
mod chart;
mod children;
mod codec;
mod contenders;
#[cfg(feature = "viewer")]
mod crowd;
mod footprint;
mod imports;
mod mpi;
mod reading;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;
mod timed;
mod tracers;
#[cfg(feature = "viewer")]
mod viewer;
mod writing;

use std::fmt;
use std::path::{Path, PathBuf};

const PARTS: [&str; 6] = ["--events", "--footprint", "--sqlite", "--mpi", "--analysis", "--imports"];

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
        if sorted.is_empty() {
            return f.write_str("not measured");
        }
        let [least, median, most] = [0, sorted.len() / 2, sorted.len() - 1].map(|index| sorted[index]);
        let (digits, width) = (f.precision().unwrap_or(1), f.width().unwrap_or(0));
        write!(f, "{:<width$}", format!("{median:.digits$} ({least:.digits$} to {most:.digits$})"))
    }
}

/// A verdict on each target.
#[derive(Default)]
struct Targets(Vec<String>);

impl Targets {
    fn at_most(&mut self, label: &str, figure: Option<f64>, limit: f64) {
        self.add(label, "most", limit, figure.map(|figure| (figure, figure <= limit)));
    }

    fn at_least(&mut self, label: &str, figure: Option<f64>, limit: f64) {
        self.add(label, "least", limit, figure.map(|figure| (figure, figure >= limit)));
    }

    fn add(&mut self, label: &str, bound: &str, limit: f64, result: Option<(f64, bool)>) {
        let verdict = match result {
            Some((figure, is_met)) => format!("{figure:.2}, {}", if is_met { "met" } else { "MISSED" }),
            None => "not measured: a program that it needs is not installed".into(),
        };
        self.0.push(format!("  {label:<26} at {bound} {limit:.2}: {verdict}"));
    }
}

/// A file beside this one.
fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/main_path").join(name)
}

fn is_installed(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join(program).exists())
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
        Scale { rounds: 3, events: 4_000_000 }
    } else {
        Scale { rounds: 7, events: 40_000_000 }
    };

    let wanted = |part: &str| given(part) || !(PARTS.into_iter().any(given) || given("--viewer"));
    let mut targets = Targets::default();
    if wanted("--events") {
        writing::measure(&scale, &mut targets);
    }
    if wanted("--footprint") {
        footprint::measure(&scale, &mut targets);
    }
    if wanted("--sqlite") {
        reading::beside_peers(&scale, &mut targets);
        let trace = reading::record_sqlite();
        reading::chunk_sizes(&trace, &scale);
        codec::measure(&trace, &scale, &mut targets);
    }
    if wanted("--mpi") {
        targets.at_most("MPI call over EZTrace's", mpi::ping_pong(&scale), 1.0 / 3.0);
        targets.at_most("LAMMPS slower, percent", mpi::lammps(&scale), 2.0);
        targets.at_most("its size over EZTrace's", mpi::lammps_size(), 1.0 / 3.0);
    }
    if wanted("--analysis") {
        let trace = reading::record_sqlite();
        #[cfg(feature = "viewer")]
        targets.at_most("first frame, seconds", Some(reading::first_frame(&trace, &scale) / 1e3), 1.0);
        let (rate, speedup) = analysis::speed(&trace, &scale);
        targets.at_least("call paths, M events/s", Some(rate), 100.0);
        targets.at_least("the same on two cores", Some(speedup), 1.8);
        targets.at_most("memory for 10 x events", Some(analysis::memory(&scale)), 1.5);
        analysis::many_ranks();
    }
    if wanted("--imports") {
        let (rate, megabytes, growth) = imports::json(&scale);
        targets.at_least("OTF2 over libotf2", imports::otf2(&scale), 2.0);
        targets.at_least("JSON, MB/s", Some(rate), 300.0);
        targets.at_most("JSON, MB of memory", Some(megabytes), 500.0);
        targets.at_most("time for 10 x JSON", Some(growth), 11.0);
    }
    #[cfg(feature = "viewer")]
    if given("--viewer") {
        viewer::measure(&scale)
            .into_iter()
            .for_each(|(label, figure, limit)| targets.at_most(label, figure, limit));
    }
    println!("\nTargets\n{}", targets.0.join("\n"));
}
