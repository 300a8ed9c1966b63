//! Exports of a trace that has lost a chunk, and exports that are cancelled.

use std::fs::{self, File};

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::RowAccessor;
use trace_analysis::Scope;
use trace_convert::Error;
use trace_core::read::{Cancel, Run};
use trace_core::{Category, Event, NameId, TrackKind};

use crate::contents::timeline;
use crate::script::Script;
use crate::support::{TempFile, convert, file, open};

/// `main` from 0 to 10,000, around nine calls of `step`.
fn nine_steps() -> TempFile {
    const MAIN: NameId = NameId(1);
    const STEP: NameId = NameId(2);
    let mut script = Script::new(4);
    script.names = vec![("main".into(), Category::User), ("step".into(), Category::User)];
    let mut events = vec![(0, Event::Enter(MAIN))];
    for step in 1..10 {
        events.push((1000 * step, Event::Enter(STEP)));
        events.push((1000 * step + 500, Event::Leave(STEP)));
    }
    events.push((10_000, Event::Leave(MAIN)));
    script.tracks.push((TrackKind::Thread, events));
    file(script.bytes())
}

/// Flips one byte after another, until one makes the track's third chunk unreadable and harms nothing else.
fn lose_third_chunk(trace: &TempFile) -> Run {
    let sound = fs::read(&trace.path).unwrap();
    for at in 0..sound.len() {
        let mut bytes = sound.clone();
        bytes[at] ^= 0xff;
        fs::write(&trace.path, bytes).unwrap();
        let Ok(run) = crate::support::try_open(&trace.path) else { continue };
        let Some(track) = run.processes().first().and_then(|process| process.tracks.first()) else {
            continue;
        };
        let readable: Vec<bool> =
            (0..track.chunks().len()).map(|chunk| track.replay(chunk).is_some()).collect();
        if readable == [true, true, false, true, true] {
            return run;
        }
    }
    panic!("no byte belongs to the third chunk alone");
}

#[test]
fn every_export_leaves_a_gap_out_of_the_spans_around_it() {
    let trace = nine_steps();
    let run = lose_third_chunk(&trace);
    let chunks = run.processes()[0].tracks[0].chunks();
    let gap_start = chunks[1].head.end.get();
    let gap_end = chunks[3].head.start.get();
    assert!(0 < gap_start && gap_start < gap_end && gap_end < 10_000);
    let wanted = [format!("main 0-{gap_start}"), format!("main {gap_end}-10000")];

    for name in ["a.json", "a.otf2"] {
        let output = convert(&run, &Scope::default(), name);
        let mut spans = timeline(&open(&output.path));
        spans.retain(|span| span.starts_with("main "));
        assert_eq!(spans, wanted, "{name}");
    }

    const NAME_COLUMN: usize = 0;
    const START_COLUMN: usize = 9;
    const DURATION_COLUMN: usize = 10;
    let output = convert(&run, &Scope::default(), "a.parquet");
    let table = SerializedFileReader::new(File::open(&output.path).unwrap()).unwrap();
    let mut spans = Vec::new();
    for row in table.get_row_iter(None).unwrap() {
        let row = row.unwrap();
        if row.get_string(NAME_COLUMN).unwrap() == "main" {
            let start = row.get_long(START_COLUMN).unwrap();
            spans.push(format!("main {start}-{}", start + row.get_long(DURATION_COLUMN).unwrap()));
        }
    }
    assert_eq!(spans, wanted);
}

#[test]
fn a_cancelled_export_is_an_error_and_leaves_no_file() {
    let trace = nine_steps();
    let run = open(&trace.path);
    let dir = tempfile::tempdir().unwrap();
    let export_all = || {
        let cancel = Cancel::default();
        cancel.heed();
        cancel.set();
        for name in ["a.json", "a.otf2", "a.pftrace", "a.folded", "a.parquet"] {
            let outcome = trace_convert::convert(&run, &Scope::default(), &dir.path().join(name));
            assert!(matches!(outcome, Err(Error::Cancelled(_))), "{name}: {outcome:?}");
        }
    };
    // A thread heeds a flag for the rest of its life.
    std::thread::scope(|threads| threads.spawn(export_all).join().unwrap());
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}
