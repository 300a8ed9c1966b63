//! Threads that take turns at Python's interpreter lock are not told to get more cores.

use trace_analysis::causality::analyze;
use trace_analysis::{Account, Scope, SymptomKind};
use trace_core::codec::SampleBuilder;
use trace_core::codec::builder::Builder;
use trace_core::read::{Options, Run};
use trace_core::samples::{SampledThread, Sampling, StateTimes};
use trace_core::{Category, Event, Meaning, Paradigm, Role, TrackKind, meta};

const MS: u64 = 1_000_000;
const THREADS: u64 = 4;
/// Each thread has the lock once, for so long. It lacks a processor for the first part of that.
const TURN_NS: u64 = 100 * MS;
const PREEMPTED_NS: u64 = 40 * MS;

/// A process on processor 0, whose threads wait in calls of `wait_name` before and after their turns.
fn trace_of(pid: u32, wait_name: &str) -> Vec<u8> {
    let process = meta::Process { pid, clock: "boot".into(), ..Default::default() };
    let mut trace = Builder::new(Vec::new(), &process);
    let wait = trace.name(wait_name, Category::Lock);
    let meaning = Meaning::new(Paradigm::Posix, Role::Lock);
    trace.define(&meta::Name { meaning, ..meta::Name::classified(wait, wait_name.into(), Category::Lock) });
    let mut samples = SampleBuilder::new(Sampling { period_ns: MS, ..Sampling::default() }, "python");
    for turn in 0..THREADS {
        let system_id = u64::from(pid) + turn;
        let kind = TrackKind::Thread;
        let id = trace.track("thread", kind);
        trace.define(&meta::Track { id, kind, device: 0, system_id, name: "thread".into() });
        let thread = samples.thread(SampledThread { system_id, allowed_cpus: vec![0], ..Default::default() });
        let none = StateTimes::default();
        let mut now = 0;
        for times in [
            StateTimes { blocked_ns: turn * TURN_NS, ..none },
            StateTimes { preempted_ns: PREEMPTED_NS, ..none },
            StateTimes { running_ns: TURN_NS - PREEMPTED_NS, ..none },
            StateTimes { blocked_ns: (THREADS - 1 - turn) * TURN_NS, ..none },
        ] {
            if times.blocked_ns > 0 {
                trace.event(id, now, Event::Enter(wait)).unwrap();
                trace.event(id, now + times.blocked_ns, Event::Leave(wait)).unwrap();
            }
            if times.total_ns() > 0 {
                samples.state(thread, now, times);
            }
            now += times.total_ns();
        }
    }
    trace.add_samples(samples);
    trace.finish().unwrap()
}

/// How many workers the analysis says share the processor, if it says that they lack one.
fn crowd_of(process_count: u32, wait_name: &str) -> Option<usize> {
    let dir = tempfile::tempdir().unwrap();
    for number in 1..=process_count {
        std::fs::write(dir.path().join(format!("{number}.rtrace")), trace_of(100 * number, wait_name))
            .unwrap();
    }
    let run = Run::read_native(&[dir.path()], &Options::default()).unwrap();
    let analysis = analyze(&run, &Scope::default(), 0.02).unwrap();
    assert_eq!(analysis.accounting.ns(Account::Preempted), u64::from(process_count) * THREADS * PREEMPTED_NS);
    let lock = SymptomKind::Lock { name: wait_name.into() };
    assert!(analysis.symptoms.iter().any(|symptom| symptom.kind == lock), "{:?}", analysis.symptoms);
    analysis.symptoms.iter().find_map(|symptom| match &symptom.kind {
        SymptomKind::NoProcessor { binding, .. } => Some(binding.as_ref().unwrap().workers),
        _ => None,
    })
}

#[test]
fn threads_that_take_turns_at_the_gil_need_one_processor_together() {
    assert_eq!(crowd_of(1, "GIL"), None);
    assert_eq!(crowd_of(2, "GIL"), Some(2));
    assert_eq!(crowd_of(1, "pthread_mutex_lock"), Some(4));
}
