//! Random runs, out and in again.

use std::fs;

use fastrand::Rng;
use trace_analysis::Scope;
use trace_analysis::lookup::{flows, launches};

use crate::contents::{Span, assert_same, contents, from_zero};
use crate::script::{Script, Shape};
use crate::support::{TempFile, convert, import, open, random_run, summary, try_open, warnings};

/// JSON does not say on which side of a span's edge one of no length is.
fn without_places_of_empty(mut spans: Vec<Span>) -> Vec<Span> {
    for span in spans.iter_mut().filter(|span| span.start == span.end) {
        span.path = span.path.rsplit('/').next().unwrap().into();
    }
    from_zero(spans)
}

#[test]
fn every_span_comes_back_with_its_rank_its_times_and_its_path() {
    for seed in 0..40 {
        let (run, _dir) = random_run(&mut Rng::with_seed(seed));
        for name in ["a.rtrace", "a.otf2", "a.json", "a.json.gz"] {
            let output = convert(&run, &Scope::default(), name);
            let back = open(&output.path);
            let plain = if name.contains("json") { without_places_of_empty } else { from_zero };
            assert_same(
                &plain(contents(&back).spans),
                &plain(contents(&run).spans),
                &format!("{name} {seed}"),
            );
            assert_eq!(summary(&back).unfinished, summary(&run).unfinished, "{name} {seed}");
            assert!(!warnings(&back).contains("overlap"), "{name} {seed}: {}", warnings(&back));
            let counters =
                |run| Vec::from_iter(contents(run).notes.into_iter().filter(|note| note.contains(" is ")));
            assert_eq!(counters(&back), counters(&run), "{name} {seed}");
        }
    }
}

#[test]
fn a_process_that_did_not_finish_and_a_run_that_lacks_events_stay_so() {
    let dir = tempfile::tempdir().unwrap();
    for rank in 0..2 {
        let mut script = Script::random(&mut Rng::with_seed(1), &[Shape::Calls], 40, 8);
        script.process.rank = rank;
        // Its last frame says that it has ended.
        let bytes = script.bytes();
        fs::write(dir.path().join(format!("{rank}.rtrace")), &bytes[..bytes.len() - rank as usize]).unwrap();
    }
    let short = import(r#"[{"ph":"X","name":"a","ts":0,"dur":1},{"ph":"#);
    for (run, wanted) in [(open(dir.path()), &[true, false][..]), (short, &[true])] {
        for name in ["a.otf2", "a.json"] {
            let output = convert(&run, &Scope::default(), name);
            let back = open(&output.path);
            assert_eq!(
                Vec::from_iter(back.processes().iter().map(|process| process.finished)),
                wanted,
                "{name}"
            );
            assert!(!summary(&back).complete, "{name}");
        }
    }
}

#[test]
fn our_json_is_strict() {
    for seed in 0..10 {
        let (run, _dir) = random_run(&mut Rng::with_seed(seed));
        let output = convert(&run, &Scope::default(), "a.json");
        let all: serde_json::Value = serde_json::from_slice(&fs::read(&output.path).unwrap()).unwrap();
        let starts = all["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| "BXb".contains(it["ph"].as_str().unwrap()));
        let figures = summary(&run);
        assert_eq!(starts.count() as u64, figures.spans + figures.unfinished);
    }
}

#[test]
fn folded_stacks_have_one_line_for_a_path_and_add_up_to_the_exclusive_time() {
    let run = import(
        r#"[{"ph":"X","name":"a;b\nc","ts":0,"dur":10},{"ph":"X","name":"in","ts":1,"dur":3},
            {"ph":"X","name":"in","ts":5,"dur":1},{"ph":"X","name":"in","ts":20,"dur":2,"pid":2}]"#,
    );
    let output = convert(&run, &Scope::default(), "a.folded");
    assert_eq!(fs::read_to_string(&output.path).unwrap(), "a:b\\nc 6000\na:b\\nc;in 4000\nin 2000\n");
}

#[test]
fn a_damaged_archive_gives_an_error_or_a_run_and_a_cut_one_says_so() {
    let rng = &mut Rng::with_seed(1);
    let (run, _dir) = random_run(rng);
    let TempFile { path: anchor, dir } = convert(&run, &Scope::default(), "a.otf2");
    let all_spans = summary(&run).spans;
    let mut opened = 0;
    for turn in 0..600 {
        let part = dir.path().join(["a.otf2", "a.def", "a/1.evt", "a/5.evt", "a/1.def"][turn % 5]);
        let whole = fs::read(&part).unwrap();
        let is_cut = turn % 3 == 0;
        let mut bytes = whole.clone();
        if is_cut {
            bytes.truncate(rng.usize(1..whole.len() - 1));
        } else {
            for _ in 0..rng.u8(1..4) {
                let byte = [0, 0xff, 8, rng.u8(..)][rng.usize(..4)];
                bytes[rng.usize(..whole.len())] = byte;
            }
        }
        fs::write(&part, bytes).unwrap();
        match try_open(&anchor) {
            Ok(back) => {
                let figures = summary(&back);
                if is_cut {
                    // The end of an anchor holds nothing that is read.
                    assert!(part == anchor || !figures.complete, "turn {turn}");
                    assert!(figures.spans <= all_spans, "turn {turn}");
                }
                opened += 1;
            }
            Err(error) => assert!(error.to_string().starts_with(dir.path().to_str().unwrap()), "{error}"),
        }
        fs::write(&part, whole).unwrap();
    }
    assert!(opened > 400, "{opened}");
}

#[test]
fn json_brings_back_each_launch_and_flow_in_its_direction() {
    let run = import(
        r#"[{"ph":"X","cat":"cuda_runtime","name":"cudaGraphLaunch","pid":7,"tid":7,"ts":1,"dur":1,"args":{"correlation":5}},
            {"ph":"X","cat":"kernel","name":"a","pid":0,"tid":1,"ts":3,"dur":1,"args":{"correlation":5}},
            {"ph":"X","cat":"kernel","name":"b","pid":0,"tid":1,"ts":4,"dur":1,"args":{"correlation":5}},
            {"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":7,"tid":7,"ts":7,"dur":1,"args":{"correlation":6}},
            {"ph":"X","cat":"kernel","name":"early","pid":0,"tid":1,"ts":6,"dur":3,"args":{"correlation":6}},
            {"ph":"X","name":"listen","pid":7,"tid":8,"ts":10,"dur":9},
            {"ph":"X","name":"post","pid":7,"tid":7,"ts":12,"dur":2},
            {"ph":"s","id":1,"pid":7,"tid":7,"ts":13},{"ph":"f","bp":"e","id":1,"pid":7,"tid":8,"ts":15}]"#,
    );
    let output = convert(&run, &Scope::default(), "a.json");
    let back = open(&output.path);
    let process = &back.processes()[0];
    let mut arrows = Vec::new();
    for arrow in [launches(process).unwrap(), flows(process).unwrap()].concat() {
        arrows.push([arrow.call.name, arrow.work.name].map(|name| process.names().get(name).text.as_str()));
    }
    let wanted = [
        ["cudaGraphLaunch", "a"],
        ["cudaGraphLaunch", "b"],
        ["cudaLaunchKernel", "early"],
        ["post", "listen"],
    ];
    assert_eq!(arrows, wanted);
}
