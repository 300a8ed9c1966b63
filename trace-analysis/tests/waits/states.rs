//! What a late rank's states, samples, host and binding say of the cause.

use trace_analysis::causality::analyze;
use trace_analysis::{Account, Analysis, CauseState, RankedFinding, Scope, SymptomKind};
use trace_core::codec::SampleBuilder;
use trace_core::codec::builder::Builder;
use trace_core::read::{Options, Run};
use trace_core::samples::{SampledThread, Sampling, StateTimes, Trigger};
use trace_core::{Category, Detail, Event, TrackKind, meta};
use trace_report::wording;

use crate::world;

const MS: u64 = 1_000_000;

/// What a rank does before the job's one barrier, in this order and in milliseconds.
#[derive(Clone, Copy, Default)]
struct Plan {
    solving: u64,
    refining: u64,
    preempted: u64,
    asleep: u64,
    host: &'static str,
    cpus: &'static [u32],
}

const USUAL: Plan = Plan { solving: 400, refining: 0, preempted: 0, asleep: 0, host: "a", cpus: &[] };

impl Plan {
    fn arrival_ns(self) -> u64 {
        (self.solving + self.refining + self.preempted + self.asleep) * MS
    }

    fn samples(self, end: u64) -> SampleBuilder {
        let mut samples = SampleBuilder::new(Sampling { period_ns: MS, ..Sampling::default() }, "app");
        let thread = samples.thread(SampledThread {
            system_id: 7,
            allowed_cpus: self.cpus.into(),
            ..Default::default()
        });
        let [solve, refine] = ["solve", "refine"].map(|function| samples.path(&["main", function]));
        for ms in 0..self.solving + self.refining {
            samples.sample(
                thread,
                Trigger::CLOCK,
                ms * MS + 1,
                if ms < self.solving { solve } else { refine },
            );
        }
        let none = StateTimes::default();
        let mut time = 0;
        for times in [
            StateTimes { running_ns: (self.solving + self.refining) * MS, ..none },
            StateTimes { preempted_ns: self.preempted * MS, ..none },
            StateTimes { blocked_ns: self.asleep * MS, ..none },
            StateTimes { running_ns: end - self.arrival_ns(), ..none },
        ] {
            if times.total_ns() > 0 {
                samples.state(thread, time, times);
                time += times.total_ns();
            }
        }
        samples
    }

    fn trace(self, rank: u32, world_size: u32, end: u64) -> Vec<u8> {
        let process = meta::Process {
            rank,
            pid: 7,
            host: self.host.into(),
            clock: "boot".into(),
            ..Default::default()
        };
        let mut trace = Builder::new(Vec::new(), &process);
        trace.define(&world(world_size));
        let id = trace.track("main", TrackKind::Thread);
        trace.define(&meta::Track {
            id,
            kind: TrackKind::Thread,
            device: 0,
            system_id: 7,
            name: "main".into(),
        });
        let [init, operation] = ["MPI_Init", "MPI_Barrier"].map(|name| trace.name(name, Category::Mpi));
        let part = Detail::Collective {
            communicator: 1,
            operation,
            root: -1,
            sent_bytes: 0,
            received_bytes: 0,
            request: 0,
            sequence: 1,
        };
        for (time, event) in [
            (0, Event::Enter(init)),
            (0, Event::Leave(init)),
            (self.arrival_ns(), Event::Enter(operation)),
            (self.arrival_ns(), Event::Detail(part)),
            (end, Event::Leave(operation)),
        ] {
            trace.event(id, time, event).unwrap();
        }
        trace.add_samples(self.samples(end));
        trace.finish().unwrap()
    }
}

fn analysis_of(plans: &[Plan]) -> Analysis {
    let dir = tempfile::tempdir().unwrap();
    let end = plans.iter().map(|plan| plan.arrival_ns()).max().unwrap();
    for (rank, plan) in (0..).zip(plans) {
        std::fs::write(dir.path().join(format!("{rank}.rtrace")), plan.trace(rank, plans.len() as u32, end))
            .unwrap();
    }
    let analysis =
        analyze(&Run::read_native(&[dir.path()], &Options::default()).unwrap(), &Scope::default(), 0.02)
            .unwrap();
    assert_eq!(analysis.accounting.total_ns(), plans.len() as u64 * end);
    analysis
}

#[test]
fn the_same_delay_has_three_causes() {
    for (late, state, function) in [
        (Plan { refining: 300, ..USUAL }, CauseState::Computing, Some("refine")),
        (Plan { preempted: 300, ..USUAL }, CauseState::Preempted, None),
        (Plan { asleep: 300, ..USUAL }, CauseState::Blocked, None),
    ] {
        let analysis = analysis_of(&[USUAL, late, USUAL]);
        let [finding] = &analysis.findings[..] else { panic!("{analysis:?}") };
        assert_eq!((finding.cause_rank, finding.cause_state, finding.gain_ns), (1, Some(state), 300 * MS));
        assert_eq!(finding.cause_code.as_ref().map(|code| code.function.as_str()), function);
    }
}

#[test]
fn a_rank_that_is_nearly_as_late_limits_the_gain() {
    let analysis = analysis_of(&[USUAL, Plan { refining: 300, ..USUAL }, Plan { refining: 250, ..USUAL }]);
    assert_eq!((analysis.findings[0].lost_ns, analysis.findings[0].gain_ns), (350 * MS, 50 * MS));
}

#[test]
fn a_host_is_slow_only_if_all_its_ranks_are() {
    let slow = |solving| Plan { solving, host: "b", ..USUAL };
    assert_eq!(
        analysis_of(&[USUAL, USUAL, slow(700), slow(690)]).findings[0].slow_host.as_deref(),
        Some("b")
    );
    assert_eq!(analysis_of(&[USUAL, USUAL, slow(700), slow(400)]).findings[0].slow_host, None);
}

#[test]
fn ranks_that_share_a_core_are_told_from_ranks_on_busy_cores() {
    let on = |cpus| Plan { preempted: 400, cpus, ..USUAL };
    for (plans, label, words) in [
        ([on(&[3]), on(&[3])], "oversubscribed", "2 of them, in ranks 0-1, share processor 3 of a"),
        ([on(&[3]), on(&[4])], "no_processor", "something else takes them"),
        ([on(&[3]), Plan { host: "b", ..on(&[3]) }], "no_processor", "something else takes them"),
        ([on(&[]), on(&[])], "no_processor", "The workers lack processors."),
    ] {
        let analysis = analysis_of(&plans);
        let [symptom] = &analysis.symptoms[..] else { panic!("{analysis:?}") };
        assert_eq!((symptom.kind.label(), symptom.gain_ns), (label, 400 * MS));
        assert_eq!(analysis.accounting.ns(Account::Preempted), 800 * MS);
        let text = wording::finding(RankedFinding::Other(symptom));
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn a_balanced_job_has_only_its_hot_function() {
    let analysis = analysis_of(&[Plan { refining: 100, ..USUAL }; 3]);
    assert!(analysis.accounting.is_well() && analysis.findings.is_empty());
    let [symptom] = &analysis.symptoms[..] else { panic!("{analysis:?}") };
    assert!(
        matches!(&symptom.kind, SymptomKind::HotFunction(code) if code.function == "solve"),
        "{symptom:?}"
    );
    assert_eq!(symptom.gain_ns, 400 * MS);
}

#[test]
fn on_busy_cores_more_work_is_still_the_cause() {
    let late = Plan { refining: 300, preempted: 840, ..USUAL };
    let analysis = analysis_of(&[Plan { preempted: 480, ..USUAL }, late]);
    assert_eq!(analysis.findings[0].cause_state, Some(CauseState::Computing));
}

#[test]
fn more_processors_do_not_shorten_a_ranks_sleep() {
    // The sleeper alone needs 950 of the run's 1,000 ms.
    let crowded = Plan { preempted: 600, cpus: &[3], ..USUAL };
    let sleeper = Plan { solving: 10, asleep: 940, cpus: &[3], ..USUAL };
    let analysis = analysis_of(&[crowded, crowded, sleeper]);
    let crowding = analysis.symptoms.iter().find(|symptom| symptom.kind.label() == "oversubscribed");
    assert_eq!(crowding.unwrap().gain_ns, 50 * MS);
}
