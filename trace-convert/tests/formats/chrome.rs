//! What Chrome JSON's events become. Times are written in microseconds, and checked in nanoseconds.

use fastrand::Rng;
use trace_analysis::lookup::{flows, launches};
use trace_analysis::{Launch, Scope};

use crate::contents::{contents, timeline};
use crate::support::{
    Figures, analyze, assert_mentions, convert, figures, import, open, summary, tracks, warnings,
};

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
    assert_eq!(
        figures(&run)["f"],
        Figures { calls: 3, total_ns: 19_000, inclusive_ns: 9000, exclusive_ns: 7000 }
    );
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

/// An array of begins and ends on one thread. Each is a phase, a name and a time, such as `B a 10`.
fn halves<'a>(events: impl IntoIterator<Item = &'a str>) -> String {
    let each = events.into_iter().map(|event| {
        let [ph, name, ts] = Vec::from_iter(event.split(' '))[..] else { panic!("{event}") };
        format!(r#"{{"ph":"{ph}","name":"{name}","ts":{ts},"id":1}}"#)
    });
    format!("[{}]", Vec::from_iter(each).join(","))
}

#[test]
fn names_pair_begins_and_ends_of_one_time_in_any_order() {
    let all =
        "B o 0,B a 0,E a 10,B b 10,B z 12,E z 12,B c 15,B d 17,E d 20,E c 20,E b 20,E o 30,B y 40,E y 40";
    // The asynchronous ones are all within the first.
    for all in [all.into(), all.replace(" 40", " 25").to_lowercase()] {
        let mut events = Vec::from_iter(all.split(','));
        for seed in 0..60 {
            Rng::with_seed(seed).shuffle(&mut events);
            let run = import(halves(events.clone()));
            let lengths = Vec::from_iter(
                figures(&run).into_iter().map(|(name, row)| format!("{name} {}", row.total_ns)),
            );
            assert_eq!(
                lengths,
                ["a 10000", "b 10000", "c 5000", "d 3000", "o 30000", "y 0", "z 0"],
                "{events:?}"
            );
            assert_eq!(warnings(&run), "", "{events:?}");
        }
    }
}

#[test]
fn an_end_whose_name_does_not_help_goes_by_the_files_order() {
    let run = import(halves("B a 0,E x 10,B b 10,E y 30".split(',')));
    assert_eq!(timeline(&run), ["a 0-10000", "b 10000-30000"]);
    assert_mentions(&warnings(&run), &["another name: 2"]);

    // The trace starts inside the first step.
    let steps = "E step 10,B step 10,E step 30,B step 30,E step 35";
    for steps in [steps.into(), steps.to_lowercase()] {
        let run = import(halves(steps.split(',')));
        assert_eq!(timeline(&run), ["step 0-20000", "step 20000-25000"]);
        assert_mentions(&warnings(&run), &["no begin, and are left out: 1"]);
    }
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
    let calls = Vec::from_iter(figures(&import(bytes)).into_iter().map(|(name, row)| (name, row.calls)));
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
    let run =
        import(r#"[{"ph":"i","name":"start","ts":0},{"ph":"X","name":"a","ts":1790000000000000,"dur":5}]"#);
    assert_mentions(&warnings(&run), &["time 0", "left out: 1"]);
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
fn an_asynchronous_end_prefers_its_own_thread_and_then_its_own_process() {
    let event = |(ph, ts, pid, tid)| {
        format!(r#"{{"ph":"{ph}","name":"r","id":1,"ts":{ts},"pid":{pid},"tid":{tid}}}"#)
    };
    let begins = [("b", 0, 1, 1), ("b", 1, 1, 2), ("b", 2, 2, 1), ("b", 3, 3, 1)];
    let ends = [("e", 10, 1, 1), ("e", 20, 1, 9), ("e", 30, 4, 1), ("e", 40, 2, 1)];
    let run = import([begins, ends].map(|events| events.map(event).join("\n")).join("\n"));
    assert_eq!(timeline(&run), ["r 0-10000", "r 1000-20000", "r 2000-40000", "r 3000-30000"]);
}

#[test]
fn a_files_own_start_places_it_unless_that_is_out_of_range() {
    let dir = tempfile::tempdir().unwrap();
    for (name, start) in [("a", 1_790_000_000_000_000_u64), ("b", 1_790_000_000_000_020)] {
        let text =
            format!(r#"{{"traceEvents":{},"beginningOfTime":{start}}}"#, complete(&[(name, "0", "5")]));
        std::fs::write(dir.path().join(format!("{name}.json")), text).unwrap();
    }
    std::fs::write(dir.path().join("compile_commands.json"), r#"[{"command":"cc","file":"a.c"}]"#).unwrap();
    let run = open(dir.path());
    assert_eq!(timeline(&run), ["a 0-5000", "b 20000-25000"]);
    assert!(
        summary(&run).complete && warnings(&run).contains("compile_commands.json: this JSON is no trace")
    );

    let with = |base: &str| {
        let events = complete(&[("a", "4000000000000000", "5")]);
        import(format!(r#"{{"baseTimeNanoseconds":{base},"traceEvents":{events}}}"#))
    };
    for run in ["9000000000000000000", r#""noon""#].map(with) {
        assert_eq!(timeline(&run), ["a 0-5000"]);
        assert_mentions(&warnings(&run), &["baseTimeNanoseconds", "ignored"]);
    }
    assert_mentions(&warnings(&with("1.7e18")), &["out of range, and are moved to its edge: 1"]);
}

#[test]
fn instants_keep_their_thread_and_arguments_of_any_shape_are_kept() {
    let run = import(
        r#"[{"ph":"i","s":"t","name":"a","tid":1,"ts":1,"args":[1, 2]},{"ph":"i","name":"b","tid":2,"ts":2,"args":"hi"},
            {"ph":"i","s":"p","name":"c","tid":2,"ts":2,"args":{"k":1}},{"ph":"C","name":"d","ts":3,"args":5},
            {"ph":"X","name":"e","tid":1,"ts":0,"dur":9,"args":null},
            {"ph":"M","tid":2,"name":"thread_name","args":{"name":"worker"}}]"#,
    );
    let wanted = [
        "0 Thread thread 1",
        "0 Async instants of thread 1",
        "0 Async instants of worker",
        "0 Async instants",
    ];
    assert_eq!(tracks(&run), wanted);
    assert_eq!(contents(&run).notes, ["a: args='[1,2]'", "b: args='hi'", "c: k=1"]);
    assert_mentions(&warnings(&run), &["counter whose args are no object (1)"]);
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
        let launches = launches(process).unwrap();
        let [launch] = launches[..] else { panic!("{launches:?}") };
        let times =
            [launch.call.start, launch.work.start, launch.work.end].map(|time| process.run_from_local(time));
        assert_eq!(times, [1000 + late, 3000 + late, 12_000 + late]);
        assert_eq!(process.tracks[launch.queue].meta.device, 1);
    }
    // The thread that only polls is last to end, and holds nothing up.
    let analysis = analyze(&run, 0.02);
    assert!(analysis.critical_path.iter().all(|part| run.track(part.track).1.meta.name != "thread 78"));
}

#[test]
fn pytorchs_older_categories_make_one_rank_only_with_its_arguments() {
    let cases = [
        ("Runtime", "{}", 2),
        ("Operator", r#"{"id":1}"#, 2),
        ("Runtime", r#"{"correlation":5}"#, 1),
        ("Operator", r#"{"External id":1}"#, 1),
    ];
    for (category, args, processes) in cases {
        let run = import(format!(
            r#"[{{"ph":"X","cat":"{category}","name":"a","pid":1,"ts":0,"dur":1,"args":{args}}},
                {{"ph":"X","name":"b","pid":2,"ts":0,"dur":1}}]"#
        ));
        assert_eq!(run.processes().len(), processes, "{category} {args}");
    }
}

#[test]
fn several_files_of_one_rank_are_told_and_keep_their_rank_in_exports() {
    let dir = tempfile::tempdir().unwrap();
    for (name, rank, base_ns) in [("a", 0, 0), ("b", 0, 90_000), ("c", 1, 0)] {
        std::fs::write(dir.path().join(format!("{name}.json")), pytorch(rank, base_ns)).unwrap();
    }
    let run = open(dir.path());
    assert_mentions(&warnings(&run), &["several processes", "Rank 0 has 2"]);
    for name in ["a.otf2", "a.json"] {
        let output = convert(&run, &Scope::default(), name);
        let back = open(&output.path);
        assert_eq!(Vec::from_iter(back.processes().iter().map(|process| process.meta.rank)), [0, 0, 1]);
        assert_mentions(&warnings(&back), &["Rank 0 has 2"]);
    }
}

#[test]
fn a_profiler_that_outlasts_the_work_is_no_part_of_the_efficiency() {
    let dir = tempfile::tempdir().unwrap();
    for (rank, work) in [100, 50].into_iter().enumerate() {
        let text = format!(
            r#"{{"distributedInfo":{{"rank":{rank}}},"traceEvents":[
                {{"ph":"X","cat":"Trace","name":"PyTorch Profiler (0)","pid":"Spans","tid":"PyTorch Profiler","ts":0,"dur":300}},
                {{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":7,"tid":7,"ts":2,"dur":{work}}}]}}"#
        );
        std::fs::write(dir.path().join(format!("{rank}.json")), text).unwrap();
    }
    let found = analyze(&open(dir.path()), 0.02).efficiency.unwrap();
    assert_eq!((found.elapsed_ns, found.communication, found.load_balance), (100_000, 1.0, 0.75));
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
    let names = |flow: Launch| [flow.call.name, flow.work.name].map(|name| &process.names().get(name).text);
    assert_eq!(
        Vec::from_iter(flows(process).unwrap().into_iter().map(names)),
        [["relay", "task"], ["poster", "relay"]]
    );
}
