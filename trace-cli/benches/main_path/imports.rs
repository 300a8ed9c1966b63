//! Importing OTF2 beside libotf2, and a gigabyte of JSON. The files are in the page cache.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use trace_core::read::Options;
use trace_source::Progress;

use crate::figures::{Measurements, Scale, Targets};
use crate::simulated_job::{self, EVENTS_PER_STEP};
use crate::support::{Execute, Sandbox};
use crate::system::{bytes_under, peak_megabytes, source, this_program, timed};

pub fn measure(scale: &Scale, targets: &mut Targets) {
    let json = measure_json(scale);
    targets.at_least("OTF2 over libotf2", measure_otf2(scale), 2.0);
    targets.at_least("JSON, MB/s", json.megabytes_per_second.median(), 300.0);
    targets.at_most("JSON, MB of memory", json.memory_megabytes.median(), 500.0);
    targets.at_most("time for 10 x JSON", json.time_over_tenth.median(), 11.0);
}

/// What importing and opening a file cost, in a process of its own.
struct ImportCost {
    seconds: f64,
    megabytes: f64,
    spans: f64,
}

/// For the arguments `import FILE`: imports the file, opens it, and prints an [`ImportCost`].
pub fn run_as_child(arguments: &[String]) -> bool {
    let [command, path] = arguments else { return false };
    if command != "import" {
        return false;
    }
    let (seconds, run) =
        timed(|| trace_source::open(&[path], &Options::default(), &Progress::default()).unwrap());
    println!("{seconds} {} {}", peak_megabytes(), trace_analysis::health::summary(&run).unwrap().spans);
    true
}

fn import(sandbox: &Sandbox, path: &Path, cores: u32) -> ImportCost {
    let mut command = Command::new(this_program());
    command.arg("import").arg(path).env("TMPDIR", sandbox.cwd()).env("RAYON_NUM_THREADS", cores.to_string());
    let printed = command.succeeds().numbers();
    let [seconds, megabytes, spans] = printed[..] else { panic!("{printed:?}") };
    ImportCost { seconds, megabytes, spans }
}

/// Returns how many times as fast as libotf2 an import is, on two cores, if libotf2 is installed.
fn measure_otf2(scale: &Scale) -> Option<f64> {
    const RANKS: u32 = 16;
    let sandbox = Sandbox::new();
    let mut compiler = sandbox.compiler(&source("read_otf2.c"), "peer");
    if !compiler.args(["-O2", "-lopen-trace-format2"]).outcome().status.success() {
        return None;
    }
    simulated_job::write(
        &sandbox.cwd().join("job"),
        RANKS,
        scale.events / u64::from(RANKS) / EVENTS_PER_STEP,
    );
    sandbox.rtrace(&["convert", "job", "archive.otf2"]).succeeds();
    let archive = sandbox.cwd().join("archive.otf2");

    let mut events = 0.0;
    let mut theirs = Measurements::default();
    let mut on_one = Measurements::default();
    let mut on_two = Measurements::default();
    for _ in 0..scale.rounds {
        let (seconds, outcome) = timed(|| sandbox.command(sandbox.path("peer")).arg(&archive).succeeds());
        events = outcome.numbers::<f64>()[0];
        theirs.push(events / seconds / 1e6);
        for (cores, rates) in [(1, &mut on_one), (2, &mut on_two)] {
            let cost = import(&sandbox, &archive, cores);
            assert_eq!(2.0 * cost.spans, events);
            rates.push(events / cost.seconds / 1e6);
        }
    }
    println!(
        "\nOTF2 with {:.0} million enters and leaves on {RANKS} ranks, in millions per second",
        events / 1e6
    );
    println!("  libotf2, counting them: {theirs}");
    println!("  an import on one core: {on_one}, or {:.2} times that", on_one.over(&theirs));
    println!("  an import on two: {on_two}, or {:.2} times that", on_two.over(&theirs));
    on_two.over(&theirs).median()
}

/// A trace in the shape of PyTorch's. Parents follow their children, and four threads take turns.
struct JsonTrace {
    path: PathBuf,
    spans: u64,
}

/// One of the spans of a step in a [`JsonTrace`].
struct JsonSpan {
    category: &'static str,
    name: String,
    pid: u64,
    tid: u64,
    /// How long after the step's start the span begins, and about how long before its end it ends.
    inset_ns: u64,
    /// Further members of `args`, each after a comma.
    args: String,
}

impl JsonTrace {
    /// Writes a trace of a little over `bytes`.
    fn write(sandbox: &Sandbox, bytes: u64) -> Self {
        let path = sandbox.path(&format!("{bytes}.json"));
        let mut out = BufWriter::new(File::create(&path).unwrap());
        let mut rng = Rng::with_seed(1);
        let mut text = String::from("{\"traceEvents\": [\n");
        let mut written = 0;
        let mut spans = 0;
        let mut step = 0;
        while written < bytes {
            let step_start = 1_790_000_000_000_000_000 + step * 10_000 + rng.u64(..999);
            for span in json_spans(step, rng.u32(..300)) {
                let JsonSpan { category, name, pid, tid, inset_ns, args } = span;
                let start = microseconds(step_start + inset_ns);
                let duration = microseconds(9000 - 2 * inset_ns + rng.u64(..500));
                text += &format!(
                    "{{\"ph\": \"X\", \"cat\": \"{category}\", \"name\": \"{name}\", \"pid\": {pid}, \"tid\": {tid}, \
                     \"ts\": {start}, \"dur\": {duration}, \"args\": {{\"External id\": {step}{args}}}}},\n"
                );
                spans += 1;
            }
            out.write_all(text.as_bytes()).unwrap();
            written += text.len() as u64;
            text.clear();
            step += 1;
        }
        out.write_all(b"{}]}\n").unwrap();
        out.into_inner().unwrap().sync_all().unwrap();
        Self { path, spans }
    }

    /// Imports the trace on two cores, and checks that every span has arrived.
    fn import(&self, sandbox: &Sandbox) -> ImportCost {
        let cost = import(sandbox, &self.path, 2);
        assert_eq!(cost.spans, self.spans as f64);
        cost
    }
}

/// The spans of one step: a launch inside two operators, and its kernel.
fn json_spans(step: u64, operator: u32) -> [JsonSpan; 4] {
    let correlation = step + 1;
    let on_host = |category, name, inset_ns, args| JsonSpan {
        category,
        name,
        pid: 100,
        tid: 100 + step % 4,
        inset_ns,
        args,
    };
    [
        on_host(
            "cuda_runtime",
            "cudaLaunchKernel".into(),
            2000,
            format!(", \"cbid\": 211, \"correlation\": {correlation}"),
        ),
        on_host("cpu_op", format!("aten::inner_{operator}"), 1000, String::new()),
        on_host(
            "cpu_op",
            format!("aten::outer_{operator}"),
            0,
            format!(", \"Input Dims\": [[{operator}, 64], []]"),
        ),
        JsonSpan {
            category: "kernel",
            name: format!(
                "void at::native::elementwise_kernel<{operator}, at::native::Functor<float> >(int, float*)"
            ),
            pid: 0,
            tid: 7,
            inset_ns: 3000,
            args: format!(", \"stream\": 7, \"correlation\": {correlation}, \"grid\": [{operator}, 1, 1]"),
        },
    ]
}

fn microseconds(ns: u64) -> String {
    format!("{}.{:03}", ns / 1000, ns % 1000)
}

/// The cost of importing a gigabyte of JSON.
struct JsonCost {
    megabytes_per_second: Measurements,
    memory_megabytes: Measurements,
    /// The time, over that for a tenth of the size.
    time_over_tenth: Measurements,
}

fn measure_json(scale: &Scale) -> JsonCost {
    let sandbox = Sandbox::new();
    let small = JsonTrace::write(&sandbox, 100_000_000);
    let large = JsonTrace::write(&sandbox, 1_000_000_000);
    let mut small_seconds = Measurements::default();
    let mut large_seconds = Measurements::default();
    let mut memory = Measurements::default();
    for _ in 0..scale.rounds {
        small_seconds.push(small.import(&sandbox).seconds);
        let cost = large.import(&sandbox);
        large_seconds.push(cost.seconds);
        memory.push(cost.megabytes);
    }
    let megabytes = bytes_under(&large.path) as f64 / 1e6;
    let rate = large_seconds.map(|seconds| megabytes / seconds);
    let growth = large_seconds.over(&small_seconds);
    println!("\nChrome JSON, {megabytes:.0} MB with {} spans", large.spans);
    println!("  {rate:.0} MB/s, in {memory:.0} MB of memory; {growth} times as long as a tenth of it");
    JsonCost { megabytes_per_second: rate, memory_megabytes: memory, time_over_tenth: growth }
}
