//! The cost of a call under `rtrace record --python`, beside VizTracer's, and the cost of a region in Python.

use std::process::Command;

use crate::figures::{Measurements, Scale, Targets};
use crate::support::{Execute, Sandbox};
use crate::system::{bytes_under, source};

/// Where `.ci/run` puts the newest Python, which has VizTracer.
const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/launchers/python-newest/bin/python");
/// The folder that holds the package.
const PACKAGE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../python");
/// VizTracer keeps every call in memory, so the loops have one turn for so many of the scale's events.
const EVENTS_PER_TURN: u64 = 20;

/// Each form of a region: its loop in `python_calls.py`, that loop without the region, and its row's label.
const REGION_FORMS: [(&str, &str, &str); 4] = [
    ("blocks_by_name", "nothing", "`with rtrace.region(\"name\")`"),
    ("blocks_of_object", "nothing", "`with region`, of a region that is kept"),
    ("blocks_in_calls", "calls", "`with rtrace.region(\"name\")`, as the first in its function's call"),
    ("decorated_calls", "calls", "`@rtrace.region`"),
];

/// Runs the loops of `python_calls.py`.
struct Loops {
    sandbox: Sandbox,
    turns: u64,
}

impl Loops {
    /// The nanoseconds of a turn. `command` ends with the interpreter and its options.
    fn turn_ns(&self, mut command: Command, name: &str) -> f64 {
        self.sandbox.clear();
        command.env("PYTHONPATH", PACKAGE_PATH).env("PYTHONDONTWRITEBYTECODE", "1");
        command.arg(source("python_calls.py")).args([name, &self.turns.to_string()]);
        command.succeeds().numbers()[0]
    }

    fn untraced_ns(&self, name: &str) -> f64 {
        self.turn_ns(self.sandbox.command(PYTHON), name)
    }

    /// The size of the last run's files, for each turn.
    fn bytes_per_turn(&self) -> f64 {
        bytes_under(&self.sandbox.cwd()) as f64 / self.turns as f64
    }
}

pub fn measure(scale: &Scale, targets: &mut Targets) {
    if !std::path::Path::new(PYTHON).exists() {
        println!("The newest Python, with VizTracer, is not installed");
        return;
    }
    let loops = Loops { sandbox: Sandbox::new(), turns: scale.events / EVENTS_PER_TURN };
    measure_calls(&loops, scale, targets);
    measure_regions(&loops, scale, targets);
}

fn measure_calls(loops: &Loops, scale: &Scale, targets: &mut Targets) {
    let mut our_ns = Measurements::default();
    let mut our_bytes = Measurements::default();
    let mut their_ns = Measurements::default();
    let mut their_bytes = Measurements::default();
    // VizTracer drops the oldest calls once its buffer is full.
    let entries = format!("--tracer_entries={}", loops.turns + 10_000);
    for _ in 0..scale.rounds {
        let untraced_ns = loops.untraced_ns("calls");

        let ours = loops.sandbox.rtrace(&["record", "--python", "--", PYTHON]);
        our_ns.push(loops.turn_ns(ours, "calls") - untraced_ns);
        our_bytes.push(loops.bytes_per_turn());

        let mut theirs = loops.sandbox.command(PYTHON);
        theirs.args(["-m", "viztracer", "--quiet", &entries]);
        their_ns.push(loops.turn_ns(theirs, "calls") - untraced_ns);
        their_bytes.push(loops.bytes_per_turn());
    }
    println!("\n| A Python call | Added ns | Bytes in the file |");
    println!("| `rtrace record --python` | {our_ns:.0} | {our_bytes:.1} |");
    println!("| VizTracer | {their_ns:.0} | {their_bytes:.1} |");
    targets.at_most("Python call / VizTracer's", our_ns.over(&their_ns).median(), 0.5);
    targets.at_most("Python file / VizTracer's", our_bytes.over(&their_bytes).median(), 0.05);
}

fn measure_regions(loops: &Loops, scale: &Scale, targets: &mut Targets) {
    println!("\n| A Python region | Added ns |");
    for (name, without_region, label) in REGION_FORMS {
        let mut added_ns = Measurements::default();
        for _ in 0..scale.rounds {
            added_ns
                .push(loops.turn_ns(loops.sandbox.record(PYTHON), name) - loops.untraced_ns(without_region));
        }
        println!("| {label} | {added_ns:.0} |");
        targets.at_most(&format!("Python {name}, ns"), added_ns.median(), 150.0);
    }
}
