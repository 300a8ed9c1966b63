//! OpenCL programs, on pocl.

use std::path::Path;
use std::process::Command;

use crate::support::devices::Interval;
use crate::support::{Execute, SCRATCH, Sandbox, assert_mentions, count, source};

fn on_pocl(mut command: Command) -> Command {
    command.env("POCL_CACHE_DIR", Path::new(SCRATCH).join("pocl")).env("POCL_MAX_PTHREAD_COUNT", "2");
    command
}

fn launch_time(work: &Interval) -> u64 {
    let (_, start) = work.launch.as_ref().unwrap();
    *start
}

fn named<'a>(intervals: &'a [Interval], name: &str) -> Vec<&'a Interval> {
    intervals.iter().filter(|interval| interval.name == name).collect()
}

#[track_caller]
fn assert_none_starts_before_its_enqueue(intervals: &[Interval]) {
    for work in intervals.iter().filter(|interval| interval.track.starts_with("queue")) {
        let (call, start) = work.launch.as_ref().unwrap();
        let queued = work.start - work.attributes["queued_before_ns"].as_u64().unwrap();
        assert!(
            call.starts_with("clEnqueue") && *start <= work.start && queued + 100_000 >= *start,
            "{work:?}"
        );
    }
}

#[test]
#[ignore = "needs pocl and OpenCL's headers"]
fn the_samples_durations_are_those_of_its_own_events() {
    let sandbox = Sandbox::new();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples/opencl/queues.c");
    sandbox.compiler(&sample, "queues").args(sandbox.flags_with(&[], "-lOpenCL -lm")).succeeds();
    let printed: Vec<u64> = on_pocl(sandbox.record(sandbox.path("queues"))).succeeds().numbers();
    let intervals = sandbox.intervals();
    let mut kernels = named(&intervals, "newton");
    kernels.sort_by_key(|kernel| launch_time(kernel));
    let ours: Vec<(String, u64)> = kernels.iter().map(|kernel| (kernel.track.clone(), kernel.ns)).collect();
    assert_eq!(ours, printed.chunks(2).map(|run| (format!("queue {}", run[0]), run[1])).collect::<Vec<_>>());
    assert!(kernels.len() == 12 && kernels.iter().all(|kernel| kernel.attributes["global_x"] == 1 << 16));
    assert_none_starts_before_its_enqueue(&intervals);
    assert!(intervals.iter().filter(|work| work.track.starts_with("queue")).all(|work| work.lane == 0));
    let parts = named(&intervals, "part");
    for kernel in kernels {
        let holds = |part: &&&Interval| {
            part.start <= kernel.start && kernel.start + kernel.ns <= part.start + part.ns
        };
        assert_eq!(
            parts.iter().filter(|part| part.track.ends_with(&kernel.track)).filter(holds).count(),
            1,
            "{kernel:?}"
        );
    }
    sandbox.assert_clean();
    let device = &sandbox.json(&["profile", ".", "--device"])["devices"][0];
    assert_eq!([count(device, "copies"), count(device, "copy_bytes")], [24, 24 << 18]);
    assert_eq!(count(&device["kernels"][0], "total_ns"), printed.chunks(2).map(|run| run[1]).sum::<u64>());
    assert_mentions(
        &sandbox.rtrace(&["profile", ".", "--device"]).succeeds().stdout,
        &["Busy", "Overlap", "Latency", "newton"],
    );

    // With no launcher there is no layer, and the program's own regions are still there.
    sandbox.clear();
    on_pocl(sandbox.command(sandbox.path("queues"))).succeeds();
    assert!(sandbox.calls()["part"] == 12 && !sandbox.calls().contains_key("newton"));
    assert_mentions(&sandbox.rtrace(&["doctor"]).succeeds().stdout, &["OpenCL   yes", "pocl"]);
}

#[test]
#[ignore = "needs pocl and OpenCL's headers"]
fn the_layer_is_unseen_and_overlapping_work_gets_lanes() {
    let sandbox = Sandbox::new();
    sandbox.compiler(&source("opencl.cpp"), "opencl").args(sandbox.flags_with(&[], "-lOpenCL")).succeeds();
    let alone = on_pocl(sandbox.command(sandbox.path("opencl"))).succeeds().stdout;
    // Its queue does not profile, so these are timed by their callbacks.
    let regions = sandbox.intervals();
    assert!(regions.len() == 2 && regions.iter().all(|region| region.ns > 50_000_000), "{regions:?}");

    sandbox.clear();
    assert_eq!(on_pocl(sandbox.record(sandbox.path("opencl"))).succeeds().stdout, alone);
    let intervals = sandbox.intervals();
    let mut naps = named(&intervals, "native kernel");
    naps.sort_by_key(|nap| launch_time(nap));
    assert_eq!((naps[0].lane + naps[1].lane, named(&intervals, "first nap")[0].ns), (1, naps[0].ns));
    // A region on the host has that name too.
    assert_eq!(sandbox.json(&["profile", ".", "--device"])["devices"][0]["kernels"][0]["calls"], 2);
    let counts = ["map buffer", "unmap", "read buffer", "fill buffer", "naps"]
        .map(|name| named(&intervals, name).len());
    assert_eq!(counts, [1, 1, 0, 101, 1]);
    assert_eq!(named(&intervals, "copy buffer to image")[0].attributes["bytes"], 16 * 8 * 4);
    assert_none_starts_before_its_enqueue(&intervals);
    sandbox.assert_clean();
}

#[test]
#[ignore = "needs clpeak and pocl"]
fn clpeak_is_recorded_unmodified() {
    let sandbox = Sandbox::new();
    on_pocl(sandbox.record("clpeak")).arg("--kernel-latency").succeeds();
    let found = sandbox.calls();
    let intervals = sandbox.intervals();
    let device = &sandbox.json(&["profile", ".", "--device"])["devices"][0];
    let kernels: u64 =
        device["kernels"].as_array().unwrap().iter().map(|kernel| count(kernel, "calls")).sum();
    assert!(kernels > 100 && kernels == found["clEnqueueNDRangeKernel"], "{found:?}");
    assert_none_starts_before_its_enqueue(&intervals);
    sandbox.assert_clean();
}
