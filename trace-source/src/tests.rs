//! Opening runs and asking them questions, as a caller does.

use std::fs;

use tempfile::TempDir;
use trace_analysis::{Pattern, Scope};
use trace_core::read::{Cancel, Options};

use crate::{Failure, Progress, RunLocation, Source, open, request};

/// A Chrome trace in which `outer` takes 9 µs, and holds two calls of `inner` that take 2 µs each.
fn folder_with_chrome_trace() -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    let events = r#"[{"ph":"X","name":"outer","ts":0,"dur":9},
        {"ph":"X","name":"inner","ts":1,"dur":2},{"ph":"X","name":"inner","ts":5,"dur":2}]"#;
    fs::write(dir.path().join("run.json"), events).unwrap();
    dir
}

fn source_of(dir: &TempDir) -> Source {
    let location = RunLocation { paths: vec![dir.path().into()], ..RunLocation::default() };
    Source::open(&location, None, &Progress::default()).unwrap()
}

#[test]
fn another_format_opens_and_its_problems_name_the_users_files() {
    let dir = folder_with_chrome_trace();
    let other_json = dir.path().join("settings.json");
    fs::write(&other_json, r#"{"theme":"dark"}"#).unwrap();
    let run = open(&[dir.path()], &Options::default(), &Progress::default()).unwrap();
    assert_eq!(run.duration(), 9000);
    let problems: Vec<String> = run.problems().iter().map(ToString::to_string).collect();
    assert_eq!(problems, [format!("{}: this JSON is no trace, and is left out", other_json.display())]);
}

#[test]
fn a_request_gets_an_answer_of_its_own_type() {
    let dir = folder_with_chrome_trace();
    let source = source_of(&dir);
    let regions =
        source.ask(request::Profile { scope: Scope::default() }, &Cancel::default()).unwrap().regions;
    let mut figures: Vec<_> =
        regions.iter().map(|region| (region.name.as_str(), region.calls, region.exclusive_ns)).collect();
    figures.sort_unstable();
    assert_eq!(figures, [("inner", 2, 4000), ("outer", 1, 5000)]);
    assert_eq!(source.ask(request::Summary, &Cancel::default()).unwrap().spans, 3);
}

#[test]
fn a_request_that_is_cancelled_or_at_fault_fails() {
    let dir = folder_with_chrome_trace();
    let source = source_of(&dir);
    let cancel = Cancel::default();
    let refusal = source.ask(request::Launches { process: 1 }, &cancel).unwrap_err();
    assert_eq!(refusal, Failure::refused("there is no such process"));

    cancel.set();
    let search = request::Matches { pattern: Pattern::Exact("inner".into()), scope: Scope::default() };
    assert_eq!(source.ask(search, &cancel).unwrap_err(), Failure::Cancelled);
}
