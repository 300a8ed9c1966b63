//! NCCL's and gloo's collectives, through cuts and exports.

use std::fs;

use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::{Value, json};
use tempfile::TempDir;
use trace_analysis::Scope;
use trace_core::codec::Visitor;
use trace_core::codec::builder::Builder;
use trace_core::read::Run;
use trace_core::{Category, Collective, Detail, Event, LocalNs, Meaning, Open, Paradigm, TrackKind, meta};

use crate::contents::contents;
use crate::meanings::meanings;
use crate::support::{analyze, convert, open};

const LIBRARIES: [(Paradigm, TrackKind); 2] =
    [(Paradigm::Nccl, TrackKind::Device), (Paradigm::Gloo, TrackKind::Async)];

/// Ranks 0 and 1 of a group of three. Step n starts at 1000 n with the call that enqueues collective n. That runs
/// until 800 in the step: from 100 on rank 0, and from 400 on rank 1. The last of the four never runs.
fn training(paradigm: Paradigm, kind: TrackKind) -> (Run, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    for rank in 0..2 {
        let process = meta::Process { rank, run: "run".into(), clock: "boot".into(), ..Default::default() };
        let mut trace = Builder::new(Vec::new(), &process).with_chunk_events(3);
        // Each process has its own id for the group.
        let communicator = 1 + rank;
        trace.define(&meta::Communicator {
            id: communicator,
            parent: 0,
            key: 9,
            name: "data".into(),
            members: vec![0, 1, 2].into(),
            remote_members: Default::default(),
            paradigm,
        });
        let call = trace.name("all_reduce", Category::User);
        let name = trace.name("ncclDevKernel_AllReduce", Category::Kernel);
        let operation = trace.name("AllReduce", Category::User);
        let meaning = Meaning::of_collective(paradigm, Collective::Allreduce);
        trace.define(&meta::Name {
            meaning,
            ..meta::Name::classified(operation, "AllReduce".into(), Category::User)
        });
        let thread = trace.track("main", TrackKind::Thread);
        let queue = trace.track("queue", kind);
        for sequence in 0..4 {
            let step = 1000 * sequence;
            let enqueued = Detail::CollectiveEnqueued { communicator, operation, root: -1, sequence };
            trace.event(thread, step, Event::Enter(call)).unwrap();
            trace.event(thread, step, Event::Detail(enqueued)).unwrap();
            trace.event(thread, step + 50, Event::Leave(call)).unwrap();
            if sequence == 3 {
                break;
            }
            let start = step + 100 + 300 * u64::from(rank);
            let interval = Detail::Interval { name, duration_ns: step + 800 - start, lane: 0, link: 0 };
            let part = |sequence, root| Detail::IntervalCollective {
                communicator,
                operation,
                root,
                sent_bytes: 64,
                received_bytes: 32,
                sequence,
            };
            trace.event(queue, start, Event::Detail(interval)).unwrap();
            trace.event(queue, start, Event::Detail(part(sequence, -1))).unwrap();
            // One kernel does two collectives.
            if sequence == 1 {
                trace.event(queue, start, Event::Detail(part(10, 2))).unwrap();
            }
        }
        fs::write(dir.path().join(format!("{rank}.rtrace")), trace.finish().unwrap()).unwrap();
    }
    (open(dir.path()), dir)
}

/// The sequence numbers that one process has.
#[derive(Debug, Default, PartialEq)]
struct Sequences {
    enqueued: Vec<u64>,
    done: Vec<u64>,
}

impl Visitor for Sequences {
    fn detail(&mut self, _: LocalNs, detail: Detail, _: &[Open]) {
        match detail {
            Detail::CollectiveEnqueued { sequence, .. } => self.enqueued.push(sequence),
            Detail::IntervalCollective { sequence, .. } => self.done.push(sequence),
            _ => {}
        }
    }
}

#[test]
fn a_piece_has_the_collectives_that_all_members_do_within_it_and_their_group() {
    for (paradigm, kind) in LIBRARIES {
        let (run, _dir) = training(paradigm, kind);
        for (ranks, from, to, enqueued, done) in [
            ("1", None, None, vec![0, 1, 2, 3], vec![0, 1, 10, 2]),
            // Rank 0 is in collective 0 already, and collective 2 has not ended.
            ("all", Some(200), Some(2700), vec![1], vec![1, 10]),
            // Collective 1 was enqueued before, and collective 2 runs afterwards.
            ("all", Some(1060), Some(2060), vec![], vec![1, 10]),
            // Only rank 0 has begun collective 1.
            ("all", None, Some(1200), vec![0], vec![0]),
            ("all", Some(1900), None, vec![2, 3], vec![2]),
        ] {
            let scope = Scope { ranks: ranks.parse().unwrap(), from, to };
            let output = convert(&run, &scope, "piece.rtrace");
            let piece = open(&output.path);
            let wanted = Sequences { enqueued, done };
            assert_eq!(piece.processes().len(), if ranks == "all" { 2 } else { 1 });
            for process in piece.processes() {
                let mut found = Sequences::default();
                for track in &process.tracks {
                    track.visit(&mut found);
                }
                assert_eq!(found, wanted, "{scope:?}");
                assert_eq!(process.communicators, run.processes()[process.meta.rank as usize].communicators);
            }
            assert_eq!(
                meanings(&piece)["AllReduce"],
                Meaning::of_collective(paradigm, Collective::Allreduce)
            );
            assert!(analyze(&piece, 0.0).critical_ns() > 0, "{scope:?}");
        }
    }
}

/// The arguments of rank 0's second interval.
fn arguments_of_double_kernel() -> Value {
    json!({
        "collective": "AllReduce", "group": "data", "sequence": 1, "sent_bytes": 64, "received_bytes": 32,
        "collective_2": "AllReduce", "group_2": "data", "sequence_2": 10, "root_2": 2, "sent_bytes_2": 64,
        "received_bytes_2": 32,
    })
}

#[test]
fn json_has_each_collective_in_the_arguments_of_its_interval_and_of_its_call() {
    for (paradigm, kind) in LIBRARIES {
        let (run, _dir) = training(paradigm, kind);
        let output = convert(&run, &Scope::default(), "a.json");
        let all: Value = serde_json::from_slice(&fs::read(&output.path).unwrap()).unwrap();
        let events = all["traceEvents"].as_array().unwrap();
        let arguments_at = |us: f64| &events.iter().find(|event| event["ts"] == us).unwrap()["args"];
        assert_eq!(arguments_at(1.1), &arguments_of_double_kernel());
        assert_eq!(arguments_at(3.0), &json!({"collective": "AllReduce", "group": "data", "sequence": 3}));
    }
}

#[test]
fn otf2_has_the_collectives_as_parameters_and_no_communicator_or_rank_for_their_group() {
    for (paradigm, kind) in LIBRARIES {
        let (run, _dir) = training(paradigm, kind);
        let scope = Scope { from: Some(1060), to: Some(1900), ..Scope::default() };
        let output = convert(&run, &scope, "a.otf2");
        let back = open(&output.path);
        assert_eq!(back.processes().len(), 2);
        assert!(back.processes().iter().all(|process| process.communicators.is_empty()));

        let mut wanted = Vec::new();
        for (key, value) in arguments_of_double_kernel().as_object().unwrap() {
            let note = format!("ncclDevKernel_AllReduce: {key}={value}").replace('"', "'");
            wanted.extend([note.clone(), note]);
        }
        wanted.sort();
        assert_eq!(contents(&back).notes, wanted);
        if kind == TrackKind::Device {
            assert_eq!(meanings(&back)["ncclDevKernel_AllReduce"].paradigm, Paradigm::Nccl);
        }
    }
}

#[test]
fn the_table_has_a_row_for_each_span_and_none_for_a_collective() {
    for (paradigm, kind) in LIBRARIES {
        let (run, _dir) = training(paradigm, kind);
        let output = convert(&run, &Scope::default(), "a.parquet");
        let table = SerializedFileReader::new(fs::File::open(&output.path).unwrap()).unwrap();
        assert_eq!(table.metadata().file_metadata().num_rows(), 2 * (4 + 3));
    }
}
