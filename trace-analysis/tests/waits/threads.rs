//! Waits among one process's threads: for locks, for a thread's end, and for OpenMP's tasks.

use trace_analysis::WaitKind::OpenMpTasks;
use trace_analysis::{Account, SymptomKind};
use trace_core::{Detail, Meaning, Paradigm, Role};

use crate::{Rank, analysis_of, assert_charges, assert_critical, system_id};

const TEAM: &str = "omp parallel in f";

fn threaded_rank() -> Rank {
    let meanings = [
        ("lock", Paradigm::Posix, Role::Lock),
        ("join", Paradigm::Posix, Role::Idle),
        ("critical", Paradigm::OpenMp, Role::Lock),
        ("taskwait", Paradigm::OpenMp, Role::TaskWait),
    ];
    let meanings = meanings.map(|(name, paradigm, role)| (name.into(), Meaning::new(paradigm, role)));
    Rank { meanings: meanings.into(), ..Rank::default() }
}

impl Rank {
    /// A call that waits until `end` for the thread `holder`.
    fn wait_for(&mut self, call: &str, holder: u32, end: u64) -> &mut Self {
        let object = self.name("object");
        self.call(call, end, &[Detail::WaitsFor { object, holder: system_id(holder) }], &[])
    }
}

#[test]
fn the_critical_path_crosses_a_join_a_lock_and_the_start_of_a_thread() {
    let mut rank = threaded_rank();
    rank.work("setup", 150).wait_for("join", 1, 1010).work("print", 20);
    rank.on(1).at(110).work("own", 90).wait_for("lock", 2, 700).work("second", 300);
    // The holder goes on with other work after it has let go.
    rank.on(2).at(100).work("first", 590).work("aside", 200);
    let wanted = [
        (0, 2, "first", 590),
        (0, 1, "second", 300),
        (0, 0, "setup", 100),
        (0, 0, "print", 20),
        (0, 0, "join", 10),
        (0, 2, "aside", 10),
    ];
    assert_critical(&analysis_of(&[rank]), &wanted);
}

#[test]
fn the_holder_of_a_critical_section_is_the_thread_that_entered_it_last() {
    let mut rank = threaded_rank();
    rank.enter(TEAM).work("own", 200).call("critical", 9000, &[], &[]).work("second", 1000);
    rank.call("omp barrier", 10_000, &[], &[]).leave(TEAM).work("print", 5);
    rank.on(1).enter(TEAM).call("critical", 0, &[], &[]).work("first", 9000);
    rank.call("omp barrier", 10_000, &[], &[]).leave(TEAM);
    let analysis = analysis_of(&[rank]);
    let on_thread = |track| {
        analysis
            .critical_path
            .iter()
            .filter(|step| step.track.track == track)
            .map(|step| step.ns)
            .sum::<u64>()
    };
    assert_eq!([0, 1].map(on_thread), [1005, 9000]);
    assert_eq!(analysis.accounting.ns(Account::Lock), 8800);
    assert_eq!(analysis.symptoms[0].kind, SymptomKind::Lock { name: "critical".into() });
}

#[test]
fn a_wait_for_tasks_is_charged_to_the_last_of_them_and_not_for_the_time_in_its_own() {
    let mut rank = threaded_rank();
    rank.enter(TEAM).work("spawn", 100).enter("taskwait").work("short", 100).at(910).leave("taskwait");
    rank.call("omp barrier", 910, &[], &[]).leave(TEAM);
    rank.on(1)
        .enter(TEAM)
        .enter("omp barrier")
        .at(100)
        .work("long", 800)
        .at(900)
        .leave("omp barrier")
        .leave(TEAM);
    let mut analysis = analysis_of(&[rank]);
    analysis.charges.retain(|charge| charge.kind == OpenMpTasks);
    let waiting = "omp parallel in f/taskwait";
    assert_charges(&analysis, &[(OpenMpTasks, waiting, 0, "omp parallel in f/omp barrier/long", 700)]);
    assert_eq!(analysis.accounting.ns(Account::Wait(OpenMpTasks)), 700);
}

#[test]
fn a_lock_that_changes_hands_during_a_wait_leads_to_its_last_holder() {
    let mut rank = threaded_rank();
    rank.work("first", 300);
    rank.on(1).wait_for("lock", 0, 300).work("second", 200);
    rank.on(2).wait_for("lock", 0, 500).work("third", 100);
    assert_critical(
        &analysis_of(&[rank]),
        &[(0, 0, "first", 300), (0, 1, "second", 200), (0, 2, "third", 100)],
    );
}

#[test]
fn a_main_thread_that_waits_for_threads_which_are_no_workers_has_their_lock_and_no_gain() {
    let mut rank = threaded_rank();
    rank.work("setup", 10).wait_for("join", 1, 1000).work("exit", 0);
    rank.on(1).at(10).wait_for("lock", 2, 500).work("second", 490);
    rank.on(2).at(10).work("first", 490);
    let [symptom] = &analysis_of(&[rank]).symptoms[..] else { panic!() };
    assert_eq!(
        (&symptom.kind, symptom.gain_ns),
        (&SymptomKind::OtherThreads { lock: Some("object".into()) }, 0)
    );
}

#[test]
fn a_run_that_ends_with_every_worker_in_a_long_wait_has_hung() {
    let mut rank = threaded_rank();
    rank.work("setup", 10).enter("join");
    rank.on(1).at(900_000_000).work("last", 0);
    assert_eq!(analysis_of(&[rank]).symptoms[0].kind, SymptomKind::Hang);
}
