//! What Python's frames in samples cost a program that does nothing but make calls.

use std::path::{Path, PathBuf};
use std::{fs, thread};

use crate::figures::{Measurements, Scale, Targets};
use crate::support::{Execute, RTRACE, Sandbox, count};

/// Makes 48 million calls, up to 36 deep. Then prints the processor seconds of its parent's children: its own, and the
/// sampler's with all its threads. What `rtrace record` does after the program's end slows no program.
const PROGRAM: &str = "
import glob, os
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
fib(36)
pids = open(f'/proc/{os.getppid()}/task/{os.getppid()}/children').read().split()
files = [file for pid in pids for file in glob.glob(f'/proc/{pid}/task/*/schedstat')]
print(sum(int(open(file).read().split()[0]) for file in files) / 1e9)";
const TARGET: &str = "Python frames: CPU, %";

/// One way to run the program.
struct Job<'a> {
    sandbox: Sandbox,
    /// The interpreter's installation.
    home: &'a Path,
    interpreter: PathBuf,
    is_recorded: bool,
}

impl<'a> Job<'a> {
    /// A job whose interpreter is a copy called `name`. Under a name that is not Python's, it has only native frames.
    fn new(home: &'a Path, name: &str, is_recorded: bool) -> Self {
        let sandbox = Sandbox::new();
        let interpreter = sandbox.path(name);
        fs::copy(home.join("bin/python"), &interpreter).unwrap();
        Self { sandbox, home, interpreter, is_recorded }
    }

    /// The processor seconds of the program and its sampler, on processor 0.
    fn cpu_seconds(&self) -> f64 {
        self.sandbox.clear();
        let mut command = self.sandbox.command("taskset");
        command.args(["-c", "0", "sh", "-c", "\"$@\"; exit", "sh"]);
        if self.is_recorded {
            command.args([RTRACE, "record", "--"]);
        }
        command.arg(&self.interpreter).args(["-c", PROGRAM]);
        command.env("PYTHONHOME", self.home).succeeds().numbers()[0]
    }

    /// By how many percent this job takes more processor time than `other`. They share the processor, and so its speed.
    fn added_percent(&self, other: &Self, rounds: usize) -> Measurements {
        let one_round = |_| {
            thread::scope(|scope| {
                let others = scope.spawn(|| other.cpu_seconds());
                100.0 * (self.cpu_seconds() / others.join().unwrap() - 1.0)
            })
        };
        (0..rounds).map(one_round).collect()
    }

    /// The percentage of the last run's samples that have the program's function as their innermost.
    fn percent_read(&self) -> f64 {
        let profile = self.sandbox.json(&["profile", "."]);
        let fib = profile["functions"].as_array().unwrap().iter().find(|row| row["name"] == "fib").unwrap();
        100.0 * count(fib, "samples") as f64 / count(&self.sandbox.info(), "samples") as f64
    }
}

pub fn measure(scale: &Scale, targets: &mut Targets) {
    let home = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/launchers/python-newest");
    if !home.is_dir() {
        targets.at_most(TARGET, None, 5.0);
        return;
    }
    let with_frames = Job::new(&home, "python", true);
    let over_native = with_frames.added_percent(&Job::new(&home, "unrecognised", true), scale.rounds);
    let over_plain = with_frames.added_percent(&Job::new(&home, "python", false), scale.rounds);
    let seconds = with_frames.cpu_seconds();
    println!(
        "\nPython frames, in {seconds:.1} s of calls: {over_native}% more CPU than with native frames alone, and \
         {over_plain}% more than unrecorded. {:.1}% of the samples have them.",
        with_frames.percent_read()
    );
    targets.at_most(TARGET, over_native.median(), 5.0);
}
