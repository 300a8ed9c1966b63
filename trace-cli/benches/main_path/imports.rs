//! Importing OTF2 beside libotf2, and a gigabyte of JSON. The files are in the page cache.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use trace_convert::Progress;
use trace_core::read::Options;

use crate::support::{Execute, Sandbox};
use crate::{Samples, Scale, analysis, peak_megabytes, seconds};

/// In a process of its own: imports a file and opens it, and prints the seconds, its peak memory and the spans.
pub fn child(arguments: &[String]) -> bool {
    let [what, path] = arguments else { return false };
    if what == "import" {
        let (time, run) =
            seconds(|| trace_convert::open(&[path], &Options::default(), &Progress::default()).unwrap());
        println!("{time} {} {}", peak_megabytes(), trace_analysis::summary(&run).spans);
    }
    what == "import"
}

fn import(sandbox: &Sandbox, path: &Path, cores: u32) -> [f64; 3] {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg("import").arg(path).env("TMPDIR", sandbox.cwd()).env("RAYON_NUM_THREADS", cores.to_string());
    command.succeeds().numbers().try_into().unwrap()
}

/// Returns how many times as fast as libotf2 an import is, on two cores.
pub fn otf2(scale: &Scale) -> Option<f64> {
    let sandbox = Sandbox::new();
    sandbox
        .compiler(&crate::source("read_otf2.c"), "peer")
        .args(["-O2", "-lopen-trace-format2"])
        .outcome()
        .status
        .success()
        .then_some(())?;
    analysis::simulate(&sandbox.cwd().join("job"), 16, scale.events / 16 / 428);
    sandbox.rtrace(&["convert", "job", "archive.otf2"]).succeeds();
    let (anchor, mut events) = (sandbox.cwd().join("archive.otf2"), 0.0);
    let [mut theirs, mut one, mut two] = [(); 3].map(|()| Samples::default());
    for _ in 0..scale.rounds {
        let (time, outcome) = seconds(|| sandbox.command(sandbox.path("peer")).arg(&anchor).succeeds());
        events = outcome.numbers::<f64>()[0];
        theirs.0.push(events / time / 1e6);
        for (cores, rates) in [(1, &mut one), (2, &mut two)] {
            let [time, _, spans] = import(&sandbox, &anchor, cores);
            assert_eq!(2.0 * spans, events);
            rates.0.push(events / time / 1e6);
        }
    }
    println!("\nOTF2 with {:.0} million enters and leaves on 16 ranks, in millions per second", events / 1e6);
    println!("  libotf2, counting them: {theirs}");
    println!("  an import on one core: {one}, or {:.2} times that", one.over(&theirs));
    println!("  an import on two: {two}, or {:.2} times that", two.over(&theirs));
    two.over(&theirs).median()
}

/// Writes a trace in the shape of PyTorch's, and returns its spans. Parents follow their children, and four
/// threads take turns.
fn write_json(path: &Path, bytes: u64) -> u64 {
    let (mut out, rng) = (BufWriter::new(File::create(path).unwrap()), &mut fastrand::Rng::with_seed(1));
    let (mut written, mut step, mut text) = (0, 0_u64, String::from("{\"traceEvents\": [\n"));
    while written < bytes {
        let (now, tid, op) =
            (1_790_000_000_000_000_000 + step * 10_000 + rng.u64(..999), 100 + step % 4, rng.u32(..300));
        let mut event = |category: &str, name: &str, (pid, tid): (u64, u64), late: u64, args: String| {
            let (start, ns) = (now + late, 9000 - 2 * late + rng.u64(..500));
            text += &format!(
                "{{\"ph\": \"X\", \"cat\": \"{category}\", \"name\": \"{name}\", \"pid\": {pid}, \"tid\": {tid}, \"ts\": {}.{:03}, \
                 \"dur\": {}.{:03}, \"args\": {{\"External id\": {step}{args}}}}},\n",
                start / 1000,
                start % 1000,
                ns / 1000,
                ns % 1000
            );
        };
        event(
            "cuda_runtime",
            "cudaLaunchKernel",
            (100, tid),
            2000,
            format!(", \"cbid\": 211, \"correlation\": {}", step + 1),
        );
        event("cpu_op", &format!("aten::inner_{op}"), (100, tid), 1000, String::new());
        event(
            "cpu_op",
            &format!("aten::outer_{op}"),
            (100, tid),
            0,
            format!(", \"Input Dims\": [[{op}, 64], []]"),
        );
        let kernel =
            format!("void at::native::elementwise_kernel<{op}, at::native::Functor<float> >(int, float*)");
        event(
            "kernel",
            &kernel,
            (0, 7),
            3000,
            format!(", \"stream\": 7, \"correlation\": {}, \"grid\": [{op}, 1, 1]", step + 1),
        );
        out.write_all(text.as_bytes()).unwrap();
        (written, step) = (written + text.len() as u64, step + 1);
        text.clear();
    }
    out.write_all(b"{}]}\n").and_then(|()| out.flush()).unwrap();
    out.get_ref().sync_all().unwrap();
    4 * step
}

/// Returns the megabytes per second and of memory for a gigabyte, and its time over that for a tenth of it.
pub fn json(scale: &Scale) -> (f64, f64, f64) {
    let sandbox = Sandbox::new();
    let files = [100_000_000, 1_000_000_000].map(|bytes| {
        let path = sandbox.path(&format!("{bytes}.json"));
        (write_json(&path, bytes), path)
    });
    let ([mut small, mut large], mut memory) = ([(); 2].map(|()| Samples::default()), Samples::default());
    for _ in 0..scale.rounds {
        let [short, long] = files.each_ref().map(|(spans, path)| {
            let [time, megabytes, found] = import(&sandbox, path, 2);
            assert_eq!(found, *spans as f64);
            (time, megabytes)
        });
        small.0.push(short.0);
        large.0.push(long.0);
        memory.0.push(long.1);
    }
    let megabytes = fs::metadata(&files[1].1).unwrap().len() as f64 / 1e6;
    let (rate, growth) = (Samples(large.0.iter().map(|time| megabytes / time).collect()), large.over(&small));
    println!("\nChrome JSON, {megabytes:.0} MB with {} spans", files[1].0);
    println!("  {rate:.0} MB/s, in {memory:.0} MB of memory; {growth} times as long as a tenth of it");
    (rate.median().unwrap(), memory.median().unwrap(), growth.median().unwrap())
}
