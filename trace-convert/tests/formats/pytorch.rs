//! What is particular to the files of PyTorch's profiler, and to tools like it.

use serde_json::json;
use trace_analysis::{RegionKind, Scope};

use crate::contents::{contents, timeline};
use crate::support::{analyze, assert_mentions, figures, import, profile, warnings};
use crate::training::{Profile, open_all};

fn event(category: &str, name: &str, ts: f64, dur: f64) -> serde_json::Value {
    json!({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": ts, "dur": dur})
}

#[test]
fn a_span_that_crosses_another_only_by_rounding_stays_on_its_track() {
    let spans = [
        ("step", 0.0, 100.0),
        ("linear", 10.0, 50.0),
        ("addmm", 20.0, 40.001),
        ("a", 70.0, 11.0),
        ("b", 80.0, 9.0),
    ];
    let run = import(json!(spans.map(|(name, ts, dur)| event("cpu_op", name, ts, dur))).to_string());
    let wanted = [
        "step 0-100000",
        "step/a 70000-80000",
        "step/b 80000-89000",
        "step/linear 10000-60000",
        "step/linear/addmm 20000-60000",
    ];
    let mut found = timeline(&run);
    found.sort();
    assert_eq!(found, wanted);
    assert_eq!(warnings(&run), "");
}

#[test]
fn python_frames_give_way_to_the_annotation_that_they_open_and_close() {
    let frames = [
        ("train", 0.0, 200.0),
        ("__enter__", 10.0, 20.0),
        ("model", 40.0, 50.0),
        ("__exit__", 100.0, 50.0),
        ("<built-in method get of dict object at 0x7f1b>", 102.0, 4.0),
        ("call", 110.0, 10.5),
    ];
    let mut events = frames.map(|(name, ts, dur)| event("python_function", name, ts, dur)).to_vec();
    events.push(event("user_annotation", "forward", 20.0, 100.0));
    let run = import(json!(events).to_string());
    let figures = figures(&run);
    let self_us =
        ["train", "__enter__", "forward", "model", "__exit__"].map(|name| figures[name].exclusive_ns / 1000);
    assert_eq!(self_us, [60, 10, 50, 50, 29]);
    assert_eq!(figures["<built-in method get of dict object>"].calls, 1);
    assert_eq!(warnings(&run), "");
}

#[test]
fn a_begin_whose_end_is_lost_ends_with_the_span_around_it() {
    let halves = |list: &[(&str, &str, u64)]| {
        let events = list
            .iter()
            .map(|(phase, name, ts)| json!({"ph": phase, "name": name, "ts": ts, "pid": 1, "tid": 1}));
        import(json!(Vec::from_iter(events)).to_string())
    };
    let start =
        [("B", "run", 0), ("B", "read", 10), ("B", "lost", 20), ("E", "read", 30), ("B", "solve", 40)];
    let run = halves(&[&start[..], &[("E", "solve", 140), ("E", "run", 150)]].concat());
    let lengths = |run| ["run", "read", "lost", "solve"].map(|name| figures(run)[name].total_ns / 1000);
    assert_eq!(lengths(&run), [150, 20, 10, 100]);
    assert_mentions(&warnings(&run), &["begins that have no end", ": 1"]);
    // An end that only comes late still closes its own begin.
    let crossing =
        halves(&[&start[..], &[("E", "lost", 50), ("E", "solve", 140), ("E", "run", 150)]].concat());
    assert_eq!(lengths(&crossing), [150, 20, 30, 100]);
}

#[test]
fn an_annotation_on_a_device_has_no_time_of_its_own() {
    let mut file = Profile::of_rank(0, 1);
    file.operator("aten::mm", [0, 10]);
    file.span("kernel", "gemm", 7, [20, 120], json!({}));
    file.span("gpu_user_annotation", "forward", 7, [20, 920], json!({}));
    let regions = profile(&import(file.text()), &Scope::default());
    let on_device = regions.iter().filter(|region| region.kind == RegionKind::Device);
    let times: Vec<_> =
        on_device.map(|region| (&*region.name, region.exclusive_ns, region.total_ns)).collect();
    assert_eq!(times, [("gemm", 100_000, 100_000), ("forward", 0, 900_000)]);
}

fn cycle(rank: u64, world_size: u64, step: u64) -> Profile {
    let mut file = Profile::of_rank(rank, world_size);
    file.origin += 10_000 * step;
    file.annotation(&format!("ProfilerStep#{step}"), [0, 1000]);
    file.operator("mm", [100, 900]);
    file
}

#[test]
fn the_cycles_of_one_process_are_one_worker_and_steps_are_numbered_by_an_attribute() {
    let (run, _dir) = open_all(&[cycle(0, 2, 1), cycle(0, 2, 0), cycle(1, 2, 0), cycle(1, 2, 1)]);
    assert_eq!(analyze(&run, 0.02).accounting.workers, 2);
    assert_eq!(figures(&run)["ProfilerStep"].calls, 4);
    assert_eq!(warnings(&run), "");
    let (alone, _dir) = open_all(&[cycle(0, 1, 7), cycle(0, 1, 8)]);
    assert_eq!(alone.processes().len(), 1);
    let steps = analyze(&alone, 0.02).training.unwrap().steps;
    assert_eq!(Vec::from_iter(steps.iter().map(|row| row.step)), [Some(7), Some(8)]);
}

#[test]
fn a_folder_with_one_trace_twice_has_it_once() {
    let mut copy = cycle(0, 1, 0);
    copy.header = json!({"displayTimeUnit": "ns"});
    let (run, _dir) = open_all(&[cycle(0, 1, 0), copy]);
    assert_eq!(contents(&run).spans, contents(&import(cycle(0, 1, 0).text())).spans);
    assert_mentions(&warnings(&run), &["1.pt.trace.json", "repeats"]);
}

#[test]
fn names_that_never_repeat_become_few() {
    let request =
        |number: u64| event("", &format!("request {number}, try {}", number % 7), number as f64, 0.5);
    let run = import(json!(Vec::from_iter((0..60_000).map(request))).to_string());
    let figures = figures(&run);
    assert_eq!((figures.len(), figures["request #, try #"].calls), (50_001, 10_000));
    assert_mentions(&warnings(&run), &["50,000 different names"]);
}
