//! What Chrome JSON's events become. Times are written in microseconds, and checked in nanoseconds.

use fastrand::Rng;
use trace_analysis::{flows, launches, summary};

use crate::{assert_mentions, contents, figures, import, open, timeline, tracks, warnings};

/// An array of complete events on one thread, each a name, a start and a length.
fn complete(events: &[(&str, &str, &str)]) -> String {
    let each = events.iter().map(|(name, ts, dur)| {
        format!(r#"{{"ph":"X","pid":3,"tid":4,"name":"{name}","ts":{ts},"dur":{dur}}}"#)
    });
    format!("[{}]", Vec::from_iter(each).join(",\n"))
}

#[test]
fn nanoseconds_are_exact_on_epoch_times() {
    let run = import(complete(&[
        ("all", "1790000000000000.001", "2"),
        ("left", "1790000000000000.007", "0.500"),
        ("right", "1790000000000000.508", "0.003"),
    ]));
    assert_eq!(timeline(&run), ["all 0-2000", "all/left 6-506", "all/right 507-510"]);
}

#[test]
fn the_display_unit_is_not_the_datas() {
    for unit in ["ns", "ms"] {
        let run = import(format!(
            r#"{{"displayTimeUnit":"{unit}","traceEvents":{}}}"#,
            complete(&[("a", "1", "7")])
        ));
        assert_eq!(timeline(&run), ["a 0-7000"]);
    }
}

#[test]
fn spans_that_cross_are_all_kept_however_many() {
    let run = import(complete(&[("a", "0", "4"), ("b", "3", "3"), ("c", "5", "4")]));
    assert_eq!(timeline(&run), ["a 0-4000", "b 3000-6000", "c 5000-9000"]);
    assert_mentions(&warnings(&run), &["overlap", ": 1"]);

    let starts = Vec::from_iter((0..100).map(|start| start.to_string()));
    let run = import(complete(&Vec::from_iter(starts.iter().map(|start| ("a", start.as_str(), "500")))));
    assert_eq!(
        timeline(&run),
        Vec::from_iter((0..100).map(|at| format!("a {}-{}", at * 1000, at * 1000 + 500_000)))
    );
}

#[test]
fn nesting_is_by_time_in_any_order() {
    let mut events =
        [("top", "0", "9"), ("one", "0", "2"), ("two", "2", "7"), ("deep", "8", "1"), ("after", "9", "1")];
    for seed in 0..30 {
        Rng::with_seed(seed).shuffle(&mut events);
        let wanted = [
            "top 0-9000",
            "top/one 0-2000",
            "top/two 2000-9000",
            "top/two/deep 8000-9000",
            "after 9000-10000",
        ];
        assert_eq!(timeline(&import(complete(&events))), wanted);
    }
}

#[test]
fn a_recursion_is_inclusive_once() {
    let run = import(complete(&[("f", "0", "9"), ("f", "1", "6"), ("f", "2", "4"), ("g", "3", "2")]));
    assert_eq!(figures(&run)["f"], [3, 19_000, 9000, 7000]);
}

#[test]
fn begins_and_ends_pair_by_thread_and_what_has_no_partner_is_told() {
    let run = import(
        r#"[{"ph":"E","tid":1,"ts":0},
            {"ph":"E","tid":1,"ts":5,"args":{"late":1}},
            {"ph":"B","tid":2,"ts":2,"name":"other"},
            {"ph":"B","tid":1,"ts":1,"name":"outer","args":{"early":2}},
            {"ph":"X","tid":1,"ts":2,"name":"inner","dur":1},
            {"ph":"E","tid":2,"ts":3,"name":"other"},
            {"ph":"B","tid":1,"ts":6,"name":"endless"},"#,
    );
    assert_eq!(timeline(&run), ["outer 0-4000", "other 1000-2000", "outer/inner 1000-2000"]);
    assert_eq!(contents(&run).notes, ["outer: early=2", "outer: late=1"]);
    assert_mentions(&warnings(&run), &["ends that have no begin", "unfinished", "\"endless\""]);
}

#[test]
fn odd_bytes_in_names_stay_text() {
    let mut bytes = complete(&[
        ("tab\t", "0", "1"),
        ("@", "1", "1"),
        (r"\u03bc \\ \ud83e\udd80", "2", "1"),
        (r"μ \\ 🦀", "3", "1"),
    ])
    .into_bytes();
    *bytes.iter_mut().find(|byte| **byte == b'@').unwrap() = 0xe9;
    let calls = Vec::from_iter(figures(&import(bytes)).into_iter().map(|(name, row)| (name, row[0])));
    assert_eq!(calls, [("tab\t".into(), 1), (r"μ \ 🦀".into(), 2), ("\u{fffd}".to_owned(), 1)]);
}

#[test]
fn lost_times_do_not_stretch_the_run() {
    let run = import(complete(&[
        ("lost", "0", "0"),
        ("work", "1790000000000000", "8"),
        ("open", "1790000000000001", "-1"),
    ]));
    assert_eq!((run.duration(), timeline(&run)), (8000, vec!["work 0-8000".into()]));
    assert_mentions(&warnings(&run), &["time 0", "negative length"]);
    assert_eq!(
        timeline(&import(complete(&[("a", "-5", "5"), ("b", "0", "0")]))),
        ["a 0-5000", "b 5000-5000"]
    );
}

#[test]
fn asynchronous_events_pair_by_category_and_id_across_threads() {
    let run = import(
        r#"[{"ph":"b","cat":"c","id":0,"name":"file","ts":4},{"ph":"e","cat":"c","id":0,"name":"file","ts":5},
            {"ph":"b","cat":"c","id":0,"name":"file","ts":1},{"ph":"e","cat":"c","id":0,"name":"file","ts":9},
            {"ph":"b","cat":"c","id":"0x2","name":"get","ts":2,"tid":1},{"ph":"b","cat":"d","id":"0x2","name":"get","ts":3},
            {"ph":"e","cat":"c","id":"0x2","name":"get","ts":6,"tid":2},{"ph":"e","cat":"d","id":"0x2","name":"get","ts":8},
            {"ph":"S","id":1,"name":"old","ts":1},{"ph":"F","id":1,"name":"old","ts":2}]"#,
    );
    assert_eq!(
        timeline(&run),
        ["file 0-8000", "old 0-1000", "get 1000-5000", "get 2000-7000", "file 3000-4000"]
    );
    assert_eq!(warnings(&run), "");
}

#[test]
fn arguments_counters_instants_and_names_are_kept_and_other_kinds_are_counted() {
    let run = import(
        r#"{"traceEvents":[
            {"ph":"X","pid":1,"tid":2,"ts":0,"dur":9,"name":"op","args":{"n":-3,"x":0.5,"s":"t","dims":[[1, 2]],"no":null,"big":18446744073709551615}},
            {"ph":"i","pid":1,"tid":2,"ts":1,"name":"tick"},
            {"ph":"I","pid":1,"tid":2,"ts":1,"name":"alloc","args":{"bytes":8}},
            {"ph":"C","pid":1,"ts":2,"name":"heap","args":{"used":9007199254740993,"part":"0.25"}},
            {"ph":"M","pid":1,"tid":2,"name":"thread_name","args":{"name":"worker"}},
            {"ph":"O","pid":1,"ts":3},{"ph":"O","pid":1,"ts":4}],
            "systemTraceEvents":{"events":[]},"samples":[ ]}"#,
    );
    let wanted = [
        "alloc: bytes=8",
        "heap part is 0.25",
        "heap used is 9007199254740993",
        "op: big='18446744073709551615'",
        "op: dims='[[1,2]]'",
        "op: n=-3",
        "op: s='t'",
        "op: tick",
        "op: x=0.5",
    ];
    assert_eq!(contents(&run).notes, wanted);
    assert_eq!(tracks(&run)[0], "0 Thread worker");
    assert!(
        warnings(&run).ends_with("show: phase O (2), the section systemTraceEvents (1)"),
        "{}",
        warnings(&run)
    );
}

fn pytorch(rank: u32, base_ns: u64) -> String {
    format!(
        r#"{{"distributedInfo":{{"backend":"nccl","rank":{rank},"world_size":2}},"traceEvents":[
            {{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":77,"tid":77,"ts":1,"dur":5}},
            {{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":77,"tid":77,"ts":2,"dur":1,"args":{{"correlation":12}}}},
            {{"ph":"X","cat":"cuda_runtime","name":"cudaEventQuery","pid":77,"tid":78,"ts":30,"dur":1}},
            {{"ph":"X","cat":"kernel","name":"gemm","pid":1,"tid":7,"ts":4,"dur":9,"args":{{"correlation":12}}}},
            {{"ph":"X","cat":"kernel","name":"early","pid":1,"tid":7,"ts":12,"dur":9}}],
            "baseTimeNanoseconds":{base_ns}}}"#
    )
}

#[test]
fn pytorchs_files_are_ranks_with_streams_and_launches_on_one_axis() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("a.json"), pytorch(1, 1_790_000_000_000_000_500)).unwrap();
    std::fs::write(dir.path().join("b.json"), pytorch(0, 1_790_000_000_000_000_000)).unwrap();
    let run = open(dir.path());
    assert_eq!(tracks(&run)[..3], ["0 Thread thread 77", "0 Thread thread 78", "0 Device stream 7"]);
    assert_eq!((summary(&run).processes, warnings(&run).as_str()), (2, ""));
    for (process, late) in run.processes().iter().zip([0, 500]) {
        let [launch] = launches(process)[..] else { panic!("{:?}", launches(process)) };
        let times =
            [launch.call.start, launch.work.start, launch.work.end].map(|time| process.run_from_local(time));
        assert_eq!(
            (times, process.tracks[launch.queue].meta.device),
            ([1000 + late, 3000 + late, 12_000 + late], 1)
        );
    }
    // The thread that only polls is last to end, and holds nothing up.
    let analysis = trace_analysis::analyze(&run, &Default::default(), 0.02);
    assert!(analysis.critical_path.iter().all(|part| run.track(part.track).1.meta.name != "thread 78"));
}

#[test]
fn a_flow_links_the_spans_that_it_starts_and_ends_in() {
    let run = import(
        r#"[{"ph":"f","id":5,"cat":"c","name":"post","tid":2,"ts":4},{"ph":"s","id":5,"cat":"c","name":"post","tid":1,"ts":1},
            {"ph":"X","name":"poster","tid":1,"ts":0,"dur":2},{"ph":"X","name":"around","tid":2,"ts":3,"dur":9},
            {"ph":"X","name":"task","tid":2,"ts":6,"dur":1},{"ph":"X","name":"relay","tid":3,"ts":2,"dur":1},
            {"ph":"t","id":5,"cat":"c","name":"post","tid":3,"ts":2}]"#,
    );
    let process = &run.processes()[0];
    let names = |flow: trace_analysis::Launch| {
        [flow.call.name, flow.work.name].map(|name| &process.names().get(name).text)
    };
    assert_eq!(
        Vec::from_iter(flows(process).into_iter().map(names)),
        [["relay", "task"], ["poster", "relay"]]
    );
}
