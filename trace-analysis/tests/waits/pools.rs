//! The workers of a program with regions, whose main thread may leave the work to a pool.

use trace_analysis::causality::analyze;
use trace_analysis::{Account, Accounting, Scope};
use trace_core::codec::SampleBuilder;
use trace_core::codec::builder::Builder;
use trace_core::read::{Options, Run};
use trace_core::samples::{SampledThread, Sampling, StateTimes};
use trace_core::{Category, Event, TrackKind, meta};

const MS: u64 = 1_000_000;
const PID: u32 = 100;

/// Each thread is in a region for 100 ms, and runs for so many of those. The first is the main thread.
fn accounting_of(running_ms: [u64; 3]) -> Accounting {
    let process = meta::Process { pid: PID, clock: "boot".into(), ..Default::default() };
    let mut trace = Builder::new(Vec::new(), &process);
    let solve = trace.name("solve", Category::User);
    let mut samples = SampleBuilder::new(Sampling { period_ns: MS, ..Sampling::default() }, "app");
    for (system_id, running_ms) in (u64::from(PID)..).zip(running_ms) {
        let kind = TrackKind::Thread;
        let id = trace.track("thread", kind);
        trace.define(&meta::Track { id, kind, device: 0, system_id, name: "thread".into() });
        trace.event(id, 0, Event::Enter(solve)).unwrap();
        trace.event(id, 100 * MS, Event::Leave(solve)).unwrap();
        let thread = samples.thread(SampledThread { system_id, ..Default::default() });
        let none = StateTimes::default();
        samples.state(thread, 0, StateTimes { running_ns: running_ms * MS, ..none });
        samples.state(thread, running_ms * MS, StateTimes { blocked_ns: (100 - running_ms) * MS, ..none });
    }
    trace.add_samples(samples);
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("a.rtrace"), trace.finish().unwrap()).unwrap();
    let run = Run::read_native(&[dir.path()], &Options::default()).unwrap();
    analyze(&run, &Scope::default(), 0.02).unwrap().accounting
}

#[test]
fn a_pool_is_the_workers_only_if_it_runs_and_the_main_thread_hardly_does() {
    for (running_ms, workers, useful_ms) in [([2, 90, 70], 2, 160), ([60, 90, 70], 1, 60), ([2, 5, 5], 1, 2)]
    {
        let accounting = accounting_of(running_ms);
        assert_eq!((accounting.workers, accounting.ns(Account::Useful)), (workers, useful_ms * MS));
        assert_eq!(accounting.total_ns(), workers as u64 * 100 * MS);
    }
}
