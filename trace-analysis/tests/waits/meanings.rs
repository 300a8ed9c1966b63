//! A region is treated by its stored meaning, whatever it is called.

use trace_analysis::WaitKind::{HostWaiting, LateSender, OpenMpBarrier};
use trace_analysis::profiles::{diff, tree};
use trace_analysis::{Scope, View};
use trace_core::{Collective, Detail, Meaning, Paradigm, Role};
use trace_report::wording::verdicts;

use crate::stuck::job;
use crate::{Rank, STREAMS, analysis_of, assert_charges, open, post, receive, send};

impl Rank {
    /// Has the trace store this meaning for `name`.
    fn means(&mut self, name: &str, paradigm: Paradigm, role: Role) -> &mut Self {
        self.meanings.insert(name.into(), Meaning::new(paradigm, role));
        self
    }
}

#[test]
fn a_posix_read_is_not_mpi() {
    // Each rank works for 100 ns, and reads for 300 ns from the function `load`.
    let run_of = |paradigm| {
        let mut rank = Rank::default();
        let site = Detail::CallSite { name: rank.name("load") };
        rank.means("read", paradigm, Role::Read).work("solve", 100).call("read", 400, &[site], &[]);
        vec![rank; 2]
    };
    let label_of_read = |ranks: &[Rank]| {
        let (run, _dir) = open(ranks, 5);
        tree(&run, &Scope::default(), View::TopDown).unwrap().nodes[0].frame.label()
    };
    let posix = run_of(Paradigm::Posix);
    assert_eq!(analysis_of(&posix).ranks[&0].useful_ns, 400);
    assert_eq!(label_of_read(&posix), "read");

    let mpi_io = run_of(Paradigm::Mpi);
    assert_eq!(analysis_of(&mpi_io).ranks[&0].useful_ns, 100);
    assert_eq!(label_of_read(&mpi_io), "read from load");
}

#[test]
fn a_rank_that_only_reads_a_file_has_made_no_mpi_call() {
    let found = job(2, |ranks| {
        ranks[0].enter("MPI_Recv").add(&[post(1, 0, 0)]);
        ranks[1] = Rank::default();
        ranks[1].means("read", Paradigm::Posix, Role::Read).enter("read");
    });
    assert_eq!(verdicts(&found), ["Rank 1 has no trace of MPI, and is waited for in MPI_Recv."]);
}

#[test]
fn an_unfamiliar_probe_waits_for_the_sender() {
    let mut ranks = vec![Rank::default(); 2];
    ranks[0].means("peek", Paradigm::Mpi, Role::Probe).call("peek", 305, &[post(-1, -1, 0)], &[]);
    ranks[0].call("MPI_Recv", 320, &[post(1, 4, 0)], &[receive(1, 4, 0)]);
    ranks[1].work("slow", 300).call("MPI_Send", 301, &[send(0, 4, 0)], &[]);
    assert_charges(&analysis_of(&ranks), &[(LateSender, "peek", 1, "slow", 300)]);
}

#[test]
fn an_unfamiliar_scan_blames_no_rank_that_it_long_outlasts() {
    let mut ranks = vec![Rank::default(); 2];
    ranks[1].work("slow", 200);
    for rank in &mut ranks {
        rank.meanings.insert("prefix sum".into(), Meaning::of_collective(Paradigm::Mpi, Collective::Scan));
        rank.collective("prefix sum", 500);
    }
    assert_charges(&analysis_of(&ranks), &[]);
}

#[test]
fn an_unfamiliar_team_waits_at_its_barrier() {
    let mut rank = Rank::default();
    rank.means("crew", Paradigm::OpenMp, Role::Parallel).means(
        "meet",
        Paradigm::OpenMp,
        Role::ImplicitBarrier,
    );
    rank.enter("crew").call("meet", 201, &[], &[]).leave("crew");
    rank.on(1).enter("crew").work("slow", 200).call("meet", 201, &[], &[]).leave("crew");
    assert_charges(&analysis_of(&[rank]), &[(OpenMpBarrier, "crew/meet", 0, "crew/slow", 200)]);
}

#[test]
fn an_unfamiliar_runtime_waits_for_its_device() {
    let mut rank = Rank::default();
    rank.means("submit", Paradigm::OtherDevice, Role::DeviceCall).means(
        "drain",
        Paradigm::OtherDevice,
        Role::DeviceWait,
    );
    rank.call("submit", 10, &[Detail::LinkSource { link: 1 }], &[]).call("drain", 510, &[], &[]);
    rank.kernel(STREAMS[0], "kernel", [10, 510], 1);
    assert_charges(&analysis_of(&[rank]), &[(HostWaiting, "drain", 0, "submit/kernel", 500)]);
}

#[test]
fn an_unfamiliar_wait_and_finalize_are_understood_in_a_hang() {
    let deadlock = job(2, |ranks| {
        for (index, rank) in (0..).zip(ranks) {
            rank.means("await", Paradigm::Mpi, Role::WaitAll);
            rank.call("MPI_Irecv", 10, &[post(1 - index, 0, 1)], &[]).enter("await");
        }
    });
    assert_eq!(deadlock.cycles, [[0, 1]]);

    let finalizing = job(2, |ranks| {
        ranks[0].means("goodbye", Paradigm::Mpi, Role::Finalize).enter("goodbye");
        ranks[1].enter("loop");
    });
    assert_eq!(verdicts(&finalizing), ["Rank 1 was last seen in loop, and is waited for in goodbye."]);
}

#[test]
fn only_a_call_that_starts_mpi_may_grow_unnoticed() {
    let run_of = |ns| {
        let mut rank = Rank::default();
        rank.means("hello", Paradigm::Mpi, Role::Init).work("hello", 2 * ns);
        rank.means("MPI_Init_grid", Paradigm::User, Role::Function).work("MPI_Init_grid", ns);
        open(&[rank], 5)
    };
    let (before, _first) = run_of(100);
    let (after, _second) = run_of(200);
    let diff = diff([&before, &after]).unwrap();
    let grown = diff.changes.iter().filter(|change| diff.has_grown_by(change, 0.5));
    assert_eq!(Vec::from_iter(grown.map(|change| diff.path(change)[0].label())), ["MPI_Init_grid"]);
}
