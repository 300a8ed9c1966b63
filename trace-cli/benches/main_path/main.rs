//! The main path against its targets: `cargo bench`, or `cargo bench -- --quick` for a rough look.

mod children;
mod reading;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;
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

    /// The ratio within each round.
    fn over(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(ours, theirs)| ours / theirs).collect())
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sorted = self.sorted();
        let [least, median, most] = [0, sorted.len() / 2, sorted.len() - 1].map(|index| sorted[index]);
        f.pad(&format!("{median:.1} ({least:.1} to {most:.1})"))
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let given = |flag: &str| arguments.iter().any(|argument| argument == flag);
    // `cargo test --benches` runs this too, unoptimised and without the flag.
    if children::run(&arguments) || !given("--bench") {
        return;
    }
    let scale = if given("--quick") {
        Scale { rounds: 3, events: 10_000_000 }
    } else {
        Scale { rounds: 9, events: 40_000_000 }
    };

    let over_floor = writing::measure(&scale);
    let (trace, bytes_per_event) = reading::record_sqlite();
    reading::chunk_sizes(&trace, &scale);
    #[cfg(feature = "viewer")]
    let first_frame_ms = Some(reading::first_frame(&trace, &scale));
    #[cfg(not(feature = "viewer"))]
    let first_frame_ms: Option<f64> = None;

    println!("\nTargets");
    let targets = [
        ("scope! over the floor", Some(over_floor), 1.3),
        ("bytes per event", Some(bytes_per_event), 2.0),
        ("first frame, seconds", first_frame_ms.map(|ms| ms / 1e3), 1.0),
    ];
    for (label, figure, limit) in targets {
        let verdict = match figure {
            Some(figure) => format!("{figure:.2}, {}", if figure <= limit { "met" } else { "MISSED" }),
            None => "not measured: built without the viewer".into(),
        };
        println!("  {label:<22} at most {limit:.1}: {verdict}");
    }
}
