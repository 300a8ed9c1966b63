//! Samples and states in pieces and in exports, against the lists that they were made from.

use std::fs::{self, File};
use std::path::Path;

use fastrand::Rng;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use tempfile::TempDir;
use trace_analysis::Scope;
use trace_analysis::lookup::{rates, series};
use trace_core::codec::builder::Builder;
use trace_core::read::{Axis, Clock, Process, Run};
use trace_core::samples::{Helpers, Trigger};
use trace_core::{Category, Detail, Event, RunNs, TrackKind, meta};

use crate::sample_script::{BINARY, PERIOD_NS, SampleScript, ThreadScript, file_of};
use crate::support::{convert, figures, open};

/// Two ranks on separate clocks, which start at one date. Only the first has events, on its main thread.
pub fn random_run(rng: &mut Rng) -> (Run, [SampleScript; 2], TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let scripts = [0, 1].map(|rank: u32| {
        let started = 1_000_000 + u64::from(rank) * 7_000_000_000;
        let about = meta::Process {
            rank,
            pid: 1,
            started,
            started_unix_ns: 1 << 60,
            run: "run".into(),
            clock: format!("clock {rank}"),
            ..meta::Process::default()
        };
        let mut builder = Builder::new(Vec::new(), &about);
        if rank == 0 {
            let track = builder.track("main", TrackKind::Thread);
            let name = builder.name("step", Category::User);
            builder.event(track, started + 100, Event::Enter(name)).unwrap();
            builder.event(track, started + 30_000, Event::Leave(name)).unwrap();
            builder.define(&Helpers { processes: 1, running_ns: 5, program: "sed".into() });
        }
        let script = SampleScript::random(rng, 1, started, 60);
        builder.add_samples(script.builder());
        fs::write(dir.path().join(format!("{rank}.rtrace")), builder.finish().unwrap()).unwrap();
        script
    });
    (open(dir.path()), scripts, dir)
}

/// Each sample of a thread as text, if its time on the run's axis is in `from..to`. Times count from `zero`.
fn samples_in(process: &Process, thread: &ThreadScript, [from, to, zero]: [RunNs; 3]) -> Vec<String> {
    let mut lines = Vec::new();
    for (trigger, samples) in &thread.samples {
        for (time, stack) in samples {
            let time = process.run_from_local(*time);
            if (from..to).contains(&time) {
                lines.push(format!("{} {trigger:?} {} {stack:?}", thread.system_id, time - zero));
            }
        }
    }
    lines
}

#[test]
fn a_piece_has_its_part_of_the_samples_and_states_on_the_runs_axis() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let (mut run, scripts, _dir) = random_run(rng);
        let drifts = seed % 2 == 1;
        if drifts {
            let start = run.processes()[1].meta.started;
            let axis = Axis::through([(start, 0), (start + 1_000_000, 1_001_000)]);
            run.set_clocks(vec![run.clocks()[0].clone(), Clock { axis, ..Clock::default() }]);
        }
        let from = rng.i64(0..50_000);
        let to = from + rng.i64(20_000..run.duration().max(20_001));
        let output =
            convert(&run, &Scope { from: Some(from), to: Some(to), ..Scope::default() }, "piece.rtrace");
        let piece = open(&output.path);
        // The piece's own axis starts at the first thing in it.
        let zero = piece.processes()[0].local_from_run(0) as RunNs - run.processes()[0].meta.started as RunNs;
        assert!((from - 1..from + 4000).contains(&zero), "seed {seed}");

        for ((process, script), copy) in run.processes().iter().zip(&scripts).zip(piece.processes()) {
            let copied = SampleScript::read(copy).unwrap();
            assert_eq!((&copied.sampling, &copy.helpers), (&script.sampling, &vec![]));
            let found = copied.threads.iter().flat_map(|thread| samples_in(copy, thread, [0, RunNs::MAX, 0]));
            let wanted =
                script.threads.iter().flat_map(|thread| samples_in(process, thread, [from, to, zero]));
            assert_eq!(Vec::from_iter(found), Vec::from_iter(wanted), "seed {seed}");

            let overlap_ns =
                |start, end| process.run_from_local(end).min(to) - process.run_from_local(start).max(from);
            let slices = script.threads.iter().flat_map(|thread| &thread.slices);
            let wanted_ns: i64 = slices.map(|slice| overlap_ns(slice.start, slice.end()).max(0)).sum();
            let found_ns: u64 = copied.threads.iter().map(|thread| thread.state_times().total_ns()).sum();
            assert!((found_ns as i64 - wanted_ns).abs() <= if drifts { 6 } else { 0 }, "seed {seed}");
        }
    }
}

#[test]
fn a_piece_of_some_ranks_has_all_that_those_ranks_have() {
    let (run, scripts, _dir) = random_run(&mut Rng::with_seed(1));
    let output = convert(&run, &Scope { ranks: "0".parse().unwrap(), ..Scope::default() }, "piece.rtrace");
    let piece = open(&output.path);
    let [process] = piece.processes() else { panic!("the piece has one rank") };
    assert!(SampleScript::read(process).unwrap() == scripts[0]);
    assert_eq!(process.helpers, run.processes()[0].helpers);
    let names = Vec::from_iter(process.tracks.iter().map(|track| &track.meta.name));
    assert_eq!(names, ["main", "worker 2", "worker 3"]);
}

/// Each row of a table, as its values in these columns.
fn rows(path: &Path, columns: &[&str]) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for row in SerializedFileReader::new(File::open(path).unwrap()).unwrap().get_row_iter(None).unwrap() {
        let row = row.unwrap();
        let text_of = |column: &&str| match row.get_column_iter().find(|(name, _)| name == column).unwrap() {
            (_, Field::Str(text)) => text.clone(),
            (_, other) => other.to_string(),
        };
        rows.push(columns.iter().map(text_of).collect());
    }
    rows
}

#[test]
fn the_tables_have_a_row_for_each_sample_and_each_slice() {
    let (run, scripts, _dir) = random_run(&mut Rng::with_seed(2));
    let output = convert(&run, &Scope::default(), "run.parquet");
    let mut samples = Vec::new();
    let mut states = Vec::new();
    for (process, script) in run.processes().iter().zip(&scripts) {
        let since_start = |time: u64| (time - process.meta.started).to_string();
        let rank = process.meta.rank.to_string();
        for thread in &script.threads {
            for (&trigger, of_trigger) in &thread.samples {
                let is_of_clock = trigger == Trigger::CLOCK;
                for (time, stack) in of_trigger {
                    let (function, line) = stack.last().unwrap();
                    let is_lost = function == "[lost]";
                    let names = stack.iter().filter(|(name, _)| is_of_clock || name != "[cut]");
                    samples.push(vec![
                        rank.clone(),
                        since_start(*time),
                        if is_of_clock { "clock" } else { "page-faults" }.into(),
                        function.clone(),
                        if is_lost { String::new() } else { BINARY.into() },
                        if is_lost { String::new() } else { file_of(function) },
                        line.to_string(),
                        Vec::from_iter(names.map(|(name, _)| name.replace(';', ":"))).join(";"),
                        if is_of_clock { PERIOD_NS } else { 0 }.to_string(),
                        if is_of_clock { "0" } else { "100" }.into(),
                        (is_of_clock && stack[0].0 == "[cut]").to_string(),
                        is_lost.to_string(),
                    ]);
                }
            }
            for slice in &thread.slices {
                let times = [slice.times.running_ns, slice.times.preempted_ns, slice.times.blocked_ns];
                let state = match times {
                    [_, 0, 0] => "running",
                    [0, _, 0] => "preempted",
                    [0, 0, _] => "blocked",
                    _ => "mixed",
                };
                let start = vec![rank.clone(), since_start(slice.start), state.into()];
                states.push([start, times.map(|ns| ns.to_string()).into()].concat());
            }
        }
    }
    let columns = "rank time_ns event function binary file line stack weight_ns weight_count cut lost";
    assert_eq!(
        rows(&output.path.with_extension("samples.parquet"), &Vec::from_iter(columns.split(' '))),
        samples
    );
    let columns = ["rank", "start_ns", "state", "running_ns", "preempted_ns", "blocked_ns"];
    assert_eq!(rows(&output.path.with_extension("states.parquet"), &columns), states);
}

#[test]
fn formats_without_samples_keep_the_events_the_processes_and_the_rates() {
    let (run, _, _dir) = random_run(&mut Rng::with_seed(3));
    let mut wanted = Vec::new();
    for (process, track) in run.track_indexes().map(|index| run.track(index)) {
        for rate in rates(process, track).unwrap() {
            wanted.extend(rate.changes().map(|(_, value)| value.unwrap_or(0.0)));
        }
    }
    wanted.sort_by(f64::total_cmp);
    for name in ["run.json", "run.otf2"] {
        assert!(trace_convert::leaves_out_samples(&run, Path::new(name)));
        let output = convert(&run, &Scope::default(), name);
        let back = open(&output.path);
        assert_eq!((figures(&back), back.processes().len()), (figures(&run), 2), "{name}");
        assert!(!trace_convert::leaves_out_samples(&back, Path::new(name)));
        for listed in series(&back).unwrap() {
            let (process, _) = back.track(listed.id.track);
            assert!(
                listed.id.counter.unwrap().name(process).starts_with("~page-faults per second"),
                "{name}"
            );
        }
        let mut values = CounterValues(Vec::new());
        for index in back.track_indexes() {
            back.track(index).1.visit(&mut values);
        }
        values.0.sort_by(f64::total_cmp);
        assert_eq!(values.0, wanted, "{name}");
    }
    assert!(!trace_convert::leaves_out_samples(&run, Path::new("run.pftrace")));
}

struct CounterValues(Vec<f64>);

impl trace_core::codec::Visitor for CounterValues {
    fn detail(&mut self, _: u64, detail: Detail, _: &[trace_core::Open]) {
        match detail {
            Detail::Counter { value, .. } => self.0.push(value),
            Detail::CounterInt { value, .. } => self.0.push(value as f64),
            _ => {}
        }
    }
}
