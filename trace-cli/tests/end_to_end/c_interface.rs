//! What a program records through `rtrace.h` is what the commands show.

use std::collections::BTreeMap;
use std::fs;

use trace_core::codec::Visitor;
use trace_core::text::MAX_NAME;
use trace_core::{Detail, LocalNs, Open};

use crate::support::{Execute, Outcome, Sandbox, assert_mentions, calls, count, warnings};

fn check_round_trip(options: &str) {
    let sandbox = Sandbox::new();
    let outcome = sandbox.command(sandbox.link("api.c")).env("RTRACE", options).succeeds();
    let [trace] = &sandbox.files("rtrace")[..] else { panic!("not one trace") };
    assert_eq!(outcome.stdout, "done\n");
    assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
    assert_mentions(&outcome.stderr, &[trace.file_name().unwrap().to_str().unwrap()]);

    sandbox.assert_clean();
    let expected = [("outer", 1), ("inner", 2), ("task 0", 300), ("task 1", 300), ("task 2", 300)];
    assert_eq!(sandbox.calls(), calls(expected));
    let info = sandbox.info();
    assert_eq!(["processes", "spans", "events"].map(|key| count(&info, key)), [1, 903, 2 * 903 + 2]);
    let tracks = info["tracks"].as_array().unwrap().iter();
    let spans: BTreeMap<_, _> =
        tracks.map(|track| (track["name"].as_str().unwrap().into(), count(track, "spans"))).collect();
    assert_eq!(spans, calls([("driver", 3), ("worker 1", 300), ("worker 2", 600)]));
}

#[test]
fn everything_recorded_is_read_back() {
    check_round_trip("");
}

#[test]
fn plain_writes_give_the_same_trace() {
    check_round_trip("write=plain");
}

#[test]
fn the_monotonic_clock_gives_the_same_trace() {
    check_round_trip("clock=monotonic");
}

#[test]
fn dump_prints_each_event_in_order() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("api.c");
    let child = sandbox.command(program).env("PMI_RANK", "3").start();
    let pid = child.id();
    assert!(Outcome::of(child).status.success());

    let mut lines = sandbox.dump();
    assert!(lines.iter().all(|line| line["rank"] == 3 && line["pid"] == pid));
    lines.retain(|line| !line["name"].as_str().unwrap().starts_with("rtrace: "));
    assert_eq!(lines.len(), 2 * 903 + 2);
    let driver = lines.iter().find(|line| line["name"] == "outer").unwrap()["track"].clone();
    lines.retain(|line| line["track"] == driver);
    let shown: Vec<_> =
        lines.iter().map(|line| ["event", "name"].map(|key| line[key].as_str().unwrap()).join(" ")).collect();
    assert_eq!(
        shown.join(", "),
        "enter outer, mark ready, counter level, enter inner, leave inner, enter inner, leave inner, leave outer"
    );
    assert_eq!(lines[2]["value"], -2.5);
    assert!(lines.is_sorted_by_key(|line| count(line, "time_ns")));
}

#[test]
fn times_agree_with_the_programs_own_clock() {
    struct Marks {
        times: Vec<LocalNs>,
    }
    impl Visitor for Marks {
        fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
            if matches!(detail, Detail::Mark { .. }) {
                self.times.push(time);
            }
        }
    }

    let sandbox = Sandbox::new();
    let program = sandbox.link("clock.c");
    for (options, slack_ns) in [("clock=monotonic", 1), ("", 20_000)] {
        sandbox.clear();
        let readings: Vec<u64> = sandbox.command(&program).env("RTRACE", options).succeeds().numbers();
        let mut marks = Marks { times: Vec::new() };
        sandbox.open().processes()[0].tracks[0].visit(&mut marks);
        assert_eq!((marks.times.len(), readings.len()), (21, 42));
        for (time, around) in marks.times.iter().zip(readings.chunks(2)) {
            let allowed = around[0] - slack_ns..=around[1] + slack_ns;
            assert!(allowed.contains(time), "{time} is outside {around:?} with {options:?}");
        }
    }
}

#[test]
fn a_tiny_buffer_stalls_visibly_and_loses_nothing() {
    let sandbox = Sandbox::new();
    sandbox.command(sandbox.link("steps.c")).arg("1000000").env("RTRACE", "buffer=4K").succeeds();
    assert_eq!(sandbox.calls(), calls([("all", 1), ("step", 1_000_000)]));
    let info = sandbox.info();
    assert_eq!(["events", "spans", "dropped"].map(|key| count(&info, key)), [2_000_002, 1_000_001, 0]);
    assert!(info["complete"] == true && count(&info, "stalls") > 0, "{info}");

    let mut waits = sandbox.regions();
    waits.retain(|region| region["category"] == "tracer");
    assert!(waits.iter().all(|region| region["name"].as_str().unwrap().starts_with("rtrace: ")));
    let waited: u64 = waits.iter().map(|region| count(region, "total_ns")).sum();
    assert!((1..=waited).contains(&count(&info, "stall_ns")), "{info}\n{waits:?}");
}

#[test]
fn an_unknown_option_is_named_and_the_program_still_runs() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.command(sandbox.link("steps.c")).arg("5").env("RTRACE", "bufer=1M").succeeds();
    assert_mentions(&outcome.stderr, &["bufer"]);
    assert_eq!(sandbox.calls()["step"], 5);
}

/// Records one call of a region with each of these names.
fn record_names(names: &[&[u8]]) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("list"), [names.join(&0), vec![0]].concat()).unwrap();
    sandbox.command(sandbox.link("names.c")).arg(sandbox.path("list")).succeeds();
    sandbox
}

#[test]
fn long_names_return_whole_or_cut_and_stay_apart() {
    let padded = |bytes: usize, last: &str| "€".repeat((bytes - 1) / 3) + &"-".repeat((bytes - 1) % 3) + last;
    let whole = [padded(101, "a"), padded(256, "a"), padded(5000, "a"), padded(5000, "b")];
    let cut = [padded(70_000, "a"), padded(2_000_000, "a"), padded(2_000_000, "b")];
    let names: Vec<_> = whole.iter().chain(&cut).map(String::as_bytes).collect();

    let mut found = record_names(&names).calls();
    assert!(whole.iter().all(|name| found.remove(name) == Some(1)));
    assert_eq!(found.len(), cut.len());
    for (name, calls) in found {
        assert!(calls == 1 && name.len() <= MAX_NAME && name.starts_with(&"€".repeat(20_000)));
    }
}

#[test]
fn odd_names_survive_and_cannot_act_on_a_terminal() {
    let odd = ["", " ", "\"quoted\" \\ 'text'", "two\nlines\t", "\x1b[2Jclear", "<a & b>", "%s%n", "数値 🦀"];
    let names: Vec<_> = odd.iter().map(|name| name.as_bytes()).chain([&b"bad \xff byte"[..]]).collect();
    let sandbox = record_names(&names);

    let expected = odd.into_iter().chain(["bad \\xff byte"]).map(|name| (name.into(), 1)).collect();
    assert_eq!(sandbox.calls(), expected);
    assert!(sandbox.dump().iter().any(|line| line["name"] == odd[3]));
    assert!(!sandbox.rtrace(&["profile", "."]).succeeds().stdout.contains('\x1b'));
}

#[test]
fn stray_leaves_are_reported_with_their_threads() {
    let sandbox = Sandbox::new();
    sandbox.command(sandbox.link("stray.c")).succeeds();
    assert_eq!(sandbox.calls(), calls([("work", 1), ("job", 0)]));
    let info = sandbox.info();
    assert_eq!(count(&info, "unfinished"), 1);
    let warnings = warnings(&info);
    for (thread, region) in [("thread A", "boot"), ("thread B", "job")] {
        assert!(warnings.lines().any(|line| line.contains(thread) && line.contains(region)), "{warnings}");
    }
}
