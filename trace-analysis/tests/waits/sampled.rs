//! Samples change no wait, critical path, efficiency or hang.

use trace_analysis::causality::{analyze, stuck};
use trace_analysis::health::first_to_die;
use trace_analysis::{Analysis, ProcessState, Scope};
use trace_core::codec::SampleBuilder;
use trace_core::codec::builder::Builder;
use trace_core::read::{Options, Run};
use trace_core::samples::{SampledThread, Sampling, StateTimes};
use trace_core::{TrackId, TrackKind, meta};

use crate::{Rank, category_of, post, receive, send, text, world};

const PID: u32 = 100;
/// The events come so long after the sampler first sees a process, and end about as long before it last does.
const MARGIN_NS: u64 = 1_000_000;

/// Samples of a main thread that has no events, of the threads that have, and of one that only sleeps.
fn samples_around_the_events() -> SampleBuilder {
    let mut samples = SampleBuilder::new(Sampling { period_ns: 100, ..Sampling::default() }, "app");
    for index in 0..5 {
        let thread =
            samples.thread(SampledThread { system_id: u64::from(PID + index), ..Default::default() });
        let running_ns = if index < 4 { 2 * MARGIN_NS } else { 0 };
        samples.state(
            thread,
            0,
            StateTimes { running_ns, preempted_ns: 0, blocked_ns: 2 * MARGIN_NS - running_ns },
        );
    }
    samples
}

fn trace_of(rank: &Rank, number: u32, world_size: u32, is_sampled: bool) -> Vec<u8> {
    let process = meta::Process { rank: number, pid: PID, clock: "boot".into(), ..Default::default() };
    let mut trace = Builder::new(Vec::new(), &process);
    for name in &rank.names {
        trace.name(name, category_of(name));
    }
    if world_size > 1 {
        trace.define(&world(world_size));
    }
    for track in rank.events.iter().map(|&(track, ..)| track).collect::<std::collections::BTreeSet<_>>() {
        let id = trace.track("thread", TrackKind::Thread);
        let system_id = u64::from(PID + 1 + track);
        trace.define(&meta::Track {
            id,
            kind: TrackKind::Thread,
            device: 0,
            system_id,
            name: "thread".into(),
        });
    }
    for &(track, time, event) in &rank.events {
        trace.event(TrackId(track + 1), MARGIN_NS + time, event).unwrap();
    }
    if is_sampled {
        trace.add_samples(samples_around_the_events());
    }
    trace.finish().unwrap()
}

/// The trace of a script that has only samples, and was killed.
fn killed_script() -> Vec<u8> {
    let mut bytes = trace_of(&Rank::default(), 0, 1, true);
    bytes.truncate(bytes.len() - trace_core::format::frame::FrameHeader::LEN);
    bytes
}

fn open_traces(traces: Vec<Vec<u8>>) -> (Run, tempfile::TempDir) {
    let dir = tempfile::tempdir().unwrap();
    for (index, bytes) in traces.into_iter().enumerate() {
        std::fs::write(dir.path().join(format!("{index}.rtrace")), bytes).unwrap();
    }
    (Run::read_native(&[dir.path()], &Options::default()).unwrap(), dir)
}

/// The analyses of `ranks` alone, and with samples and a script around them.
fn without_and_with_samples(ranks: &[Rank]) -> [Analysis; 2] {
    [false, true].map(|is_sampled| {
        let mut traces = if is_sampled { vec![killed_script()] } else { Vec::new() };
        traces.extend(
            (0..).zip(ranks).map(|(number, rank)| trace_of(rank, number, ranks.len() as u32, is_sampled)),
        );
        let (run, _dir) = open_traces(traces);
        assert_eq!(first_to_die(&run), None);
        analyze(&run, &Scope::default(), 0.02).unwrap()
    })
}

#[track_caller]
fn assert_alike([plain, sampled]: &[Analysis; 2]) {
    assert!(!plain.findings.is_empty() && plain.efficiency.is_some());
    assert_eq!((&plain.charges, &plain.ranks), (&sampled.charges, &sampled.ranks));
    assert_eq!(plain.efficiency, sampled.efficiency);
    let findings = |analysis: &Analysis| {
        Vec::from_iter(analysis.findings.iter().map(|found| (found.lost_ns, found.share)))
    };
    assert_eq!(findings(plain), findings(sampled));
    let critical_path = |analysis: &Analysis| {
        Vec::from_iter(
            analysis.critical_path.iter().map(|step| (text(&analysis.paths.frames(step.path)), step.ns)),
        )
    };
    assert_eq!(critical_path(plain), critical_path(sampled));
}

#[test]
fn an_mpi_job_has_the_findings_that_it_has_without_samples() {
    let mut ranks = vec![Rank::default(); 2];
    ranks[0].work("solve", 100).call("MPI_Recv", 910, &[post(1, 0, 0)], &[receive(1, 0, 0)]);
    ranks[1].work("solve", 900).call("MPI_Send", 905, &[send(0, 0, 0)], &[]);
    assert_alike(&without_and_with_samples(&ranks));
}

#[test]
fn a_main_thread_without_events_is_no_worker() {
    let mut rank = Rank::default();
    let team = "omp parallel in f";
    rank.work("serial", 100).enter(team).work("loop", 200).call("omp barrier", 701, &[], &[]).leave(team);
    rank.on(1).at(100).enter(team).work("loop", 600).call("omp barrier", 701, &[], &[]).leave(team);
    let analyses = without_and_with_samples(&[rank]);
    assert_alike(&analyses);
    assert_eq!(analyses[1].efficiency.unwrap().workers, 2);
}

#[test]
fn a_killed_process_that_has_only_samples_has_not_finished() {
    let (run, _dir) = open_traces(vec![killed_script()]);
    let groups = stuck(&run, None).unwrap().groups;
    assert_eq!(Vec::from_iter(groups.iter().map(|group| group.state)), [ProcessState::Stopped]);
}
