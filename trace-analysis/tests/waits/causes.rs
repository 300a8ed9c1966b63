//! Which rank and region a wait is charged to.

use trace_analysis::WaitKind::{Collective, LateReceiver, LateSender, OpenMpBarrier};
use trace_analysis::{Account, PathWaits, RankedFinding};
use trace_report::wording;

use crate::{Rank, analysis_of, assert_charges, assert_critical, post, receive, send};

#[test]
fn a_wait_is_charged_to_the_extra_work_and_not_to_what_ran_meanwhile() {
    let mut ranks = vec![Rank::default(); 3];
    ranks[0].work("solve", 1000).collective("MPI_Allreduce", 1410);
    ranks[1].work("solve", 1100).collective("MPI_Allreduce", 1410);
    ranks[2].work("output", 300).work("solve", 1100).collective("MPI_Allreduce", 1410);
    let analysis = analysis_of(&ranks);
    assert_charges(
        &analysis,
        &[(Collective, "MPI_Allreduce", 2, "output", 600), (Collective, "MPI_Allreduce", 2, "solve", 100)],
    );
    let [finding] = &analysis.findings[..] else { panic!("{analysis:?}") };
    assert_eq!((finding.cause_rank, finding.region.as_str(), finding.lost_ns), (2, "output", 700));
    assert_eq!((finding.worst.rank, finding.worst.from, finding.worst.to), (0, 1000, 1400));
    assert_eq!(
        wording::finding(RankedFinding::Wait(finding)),
        "Rank 2 comes late to collectives. The others lose 700 ns (17% of the ranks' time), 100% of it in \
         MPI_Allreduce. 86% of the delay comes from output. The run would be about 300 ns shorter without that work, \
         or 233 ns if all shared it."
    );
}

#[test]
fn a_wait_for_a_rank_that_waited_is_passed_on_to_the_first_cause() {
    let mut ranks = vec![Rank::default(); 3];
    ranks[0].work("work", 100).call("MPI_Recv", 1020, &[post(1, 0, 0)], &[receive(1, 0, 0)]);
    ranks[1].work("work", 100).call("MPI_Recv", 900, &[post(2, 0, 0)], &[receive(2, 0, 0)]).work("pack", 100);
    ranks[1].call("MPI_Send", 1001, &[send(0, 0, 0)], &[]);
    ranks[2].work("work", 100).at(900).call("MPI_Send", 901, &[send(1, 0, 0)], &[]);
    let analysis = analysis_of(&ranks);
    assert_charges(
        &analysis,
        &[
            (LateSender, "MPI_Recv", 2, "code before MPI_Send", 1600),
            (LateSender, "MPI_Recv", 1, "pack", 100),
        ],
    );
    assert_eq!(analysis.findings.iter().map(|finding| finding.cause_rank).collect::<Vec<_>>(), [2, 1]);
    let wanted = [
        (2, 0, "code before MPI_Send", 800),
        (1, 0, "pack", 100),
        (2, 0, "work", 100),
        (0, 0, "MPI_Recv", 20),
    ];
    assert_critical(&analysis, &wanted);
}

#[test]
fn messages_go_to_receives_in_the_order_of_posting() {
    let mut ranks = vec![Rank::default(); 2];
    ranks[0].call("MPI_Irecv", 0, &[post(-1, -1, 1)], &[]).call("MPI_Irecv", 0, &[post(1, 0, 2)], &[]);
    ranks[0].call("MPI_Wait", 510, &[], &[receive(1, 0, 2)]).call("MPI_Wait", 520, &[], &[receive(1, 0, 1)]);
    ranks[1].work("first", 100).call("MPI_Send", 100, &[send(0, 0, 0)], &[]);
    ranks[1].work("second", 400).call("MPI_Send", 500, &[send(0, 0, 0)], &[]);
    assert_charges(
        &analysis_of(&ranks),
        &[(LateSender, "MPI_Wait", 1, "first", 100), (LateSender, "MPI_Wait", 1, "second", 400)],
    );
}

#[test]
fn a_request_that_stays_open_for_the_whole_run_hides_no_wait() {
    // With so many ranks, each reads ahead less than this test's steps.
    let mut ranks = vec![Rank::default(); 512];
    for rank in &mut ranks {
        rank.work("start", 0);
    }
    ranks[0].call("MPI_Irecv", 0, &[post(1, 9, 1)], &[]);
    for end in (1..=3000).map(|turn| 10 * turn) {
        ranks[0].call("MPI_Recv", end, &[post(1, 0, 0)], &[receive(1, 0, 0)]);
        ranks[1].work("make", 10).call("MPI_Send", end, &[send(0, 0, 0)], &[]);
    }
    ranks[0].call("MPI_Wait", 30_070, &[], &[receive(1, 9, 1)]);
    ranks[1].work("end", 70).call("MPI_Send", 30_070, &[send(0, 9, 0)], &[]);
    assert_charges(
        &analysis_of(&ranks),
        &[(LateSender, "MPI_Recv", 1, "make", 30_000), (LateSender, "MPI_Wait", 1, "end", 70)],
    );
}

#[test]
fn a_call_that_waits_for_two_things_counts_each_nanosecond_once() {
    let mut ranks = vec![Rank::default(); 3];
    ranks[0].call("MPI_Sendrecv", 800, &[send(2, 0, 0), post(1, 0, 0)], &[receive(1, 0, 0)]);
    ranks[1].work("one", 300).call("MPI_Send", 310, &[send(0, 0, 0)], &[]);
    ranks[2].work("two", 700).call("MPI_Recv", 800, &[post(0, 0, 0)], &[receive(0, 0, 0)]);
    assert_charges(
        &analysis_of(&ranks),
        &[(LateSender, "MPI_Sendrecv", 1, "one", 300), (LateReceiver, "MPI_Sendrecv", 2, "two", 400)],
    );
}

#[test]
fn a_probe_waits_in_place_of_its_receive_and_a_missing_send_is_counted() {
    let mut ranks = vec![Rank::default(); 3];
    ranks[0].call("MPI_Probe", 305, &[post(-1, -1, 0)], &[]).call(
        "MPI_Recv",
        320,
        &[post(1, 4, 0)],
        &[receive(1, 4, 0)],
    );
    ranks[0].call("MPI_Recv", 900, &[post(2, 0, 0)], &[receive(2, 0, 0)]);
    ranks[1].work("slow", 300).call("MPI_Send", 301, &[send(0, 4, 0)], &[]);
    let analysis = analysis_of(&ranks);
    assert_charges(&analysis, &[(LateSender, "MPI_Probe", 1, "slow", 300)]);
    assert_eq!(analysis.unexplained_receives, 1);
}

#[test]
fn ranks_that_are_late_by_turns_are_one_finding_and_a_balanced_run_has_none() {
    let job = |extra: u64| {
        let mut ranks = vec![Rank::default(); 50];
        for (index, rank) in (0..).zip(&mut ranks) {
            for turn in 0..50 {
                rank.work("solve", 1000).work("refine", if turn == index { extra } else { 0 });
                rank.collective("MPI_Barrier", (turn + 1) * (1010 + extra));
            }
        }
        analysis_of(&ranks)
    };
    assert_eq!(job(10).findings, []);
    let [finding] = &job(500).findings[..] else { panic!() };
    assert_eq!((finding.lost_ns, finding.region.as_str()), (50 * 49 * 500, "refine"));
    let text = wording::finding(RankedFinding::Wait(finding));
    assert!(text.starts_with("Rank 0, and 49 more by turns, comes late"), "{text}");
}

#[test]
fn threads_wait_for_the_last_of_their_team_and_tasks_are_no_waiting() {
    let mut rank = Rank::default();
    let team = "omp parallel in f";
    rank.enter("main").work("serial", 100).enter(team).work("loop", 200).call("omp barrier", 701, &[], &[]);
    rank.work("loop", 9).call("omp barrier", 1000, &[], &[]).leave(team).work("serial", 50).leave("main");
    rank.on(1).at(100).enter(team).work("loop", 200).work("odd", 400).call("omp barrier", 701, &[], &[]);
    rank.work("loop", 9).enter("omp barrier").work("task", 280).at(1000).leave("omp barrier").leave(team);
    // It wakes only after the others have come to the next barrier.
    rank.on(2).at(100).enter(team).work("loop", 200).call("omp barrier", 720, &[], &[]);
    rank.work("loop", 9).call("omp barrier", 1000, &[], &[]).leave(team);
    let analysis = analysis_of(&[rank]);
    let first = "main/omp parallel in f/omp barrier";
    let other = "omp parallel in f/omp barrier";
    let odd = "omp parallel in f/odd";
    let task = "omp parallel in f/omp barrier/task";
    assert_charges(
        &analysis,
        &[
            (OpenMpBarrier, first, 0, odd, 400),
            (OpenMpBarrier, other, 0, odd, 400),
            (OpenMpBarrier, first, 0, task, 280),
            (OpenMpBarrier, other, 0, task, 261),
        ],
    );
    let on = |track| {
        analysis.critical_path.iter().filter(|it| it.track.track == track).map(|it| it.ns).sum::<u64>()
    };
    assert_eq!([0, 1, 2].map(on), [160, 890, 0]);
    let figures = analysis.efficiency.unwrap();
    assert_eq!(
        (figures.workers, figures.elapsed_ns, analysis.ranks[&0].useful_ns),
        (3, 1050, 359 + 889 + 209)
    );
}

#[test]
fn a_neighbourhood_collective_blames_no_stranger() {
    let mut ranks = vec![Rank::default(); 2];
    ranks[0].collective("MPI_Neighbor_alltoall", 500);
    ranks[1].work("far away", 200).collective("MPI_Neighbor_alltoall", 500);
    assert_charges(&analysis_of(&ranks), &[]);
}

#[test]
fn a_probe_is_for_the_receive_that_fits_it_and_not_for_the_next() {
    let mut ranks = vec![Rank::default(); 3];
    ranks[0].call("MPI_Probe", 505, &[post(1, 0, 0)], &[]).call("MPI_Probe", 506, &[post(2, 0, 0)], &[]);
    for peer in [2, 1] {
        ranks[0].call("MPI_Recv", 510, &[post(peer.into(), 0, 0)], &[receive(peer, 0, 0)]);
    }
    ranks[1].work("slow", 500).call("MPI_Send", 501, &[send(0, 0, 0)], &[]);
    ranks[2].call("MPI_Send", 1, &[send(0, 0, 0)], &[]);
    assert_charges(&analysis_of(&ranks), &[(LateSender, "MPI_Probe", 1, "slow", 500)]);
}

#[test]
fn waits_are_summed_by_path_and_set_against_the_idle_time() {
    let mut ranks = vec![Rank::default(); 3];
    ranks[0]
        .work("solve", 100)
        .collective("MPI_Barrier", 410)
        .work("solve", 100)
        .collective("MPI_Barrier", 720);
    ranks[1]
        .work("solve", 400)
        .collective("MPI_Barrier", 410)
        .work("solve", 100)
        .collective("MPI_Barrier", 720);
    ranks[2]
        .work("solve", 100)
        .collective("MPI_Barrier", 410)
        .work("solve", 300)
        .collective("MPI_Barrier", 720);
    let analysis = analysis_of(&ranks);
    // Two ranks wait 300 ns for rank 1, and then two wait 200 ns for rank 2. Each barrier itself takes 10 ns.
    let [PathWaits { kind, path, lost_ns, main_cause_rank, main_cause_ns }] = analysis.waits_by_path()[..]
    else {
        panic!("{analysis:?}")
    };
    assert_eq!((kind, &*analysis.paths.frames(path)[0].name, lost_ns), (Collective, "MPI_Barrier", 1000));
    assert_eq!((main_cause_rank, main_cause_ns), (1, 600));
    let accounting = &analysis.accounting;
    let waits = Account::ALL.into_iter().filter(|account| matches!(account, Account::Wait(_)));
    assert_eq!(waits.map(|account| accounting.ns(account)).sum::<u64>(), 1000);
    assert_eq!(accounting.total_ns() - accounting.ns(Account::Useful), 1000 + 60);
    assert_eq!(analysis.critical_ns(), 720);
    assert_eq!(
        wording::efficiency(&analysis.efficiency.unwrap()),
        "Parallel efficiency 50.9% = load balance 73.3% × communication efficiency 69.4%"
    );
}

#[test]
fn a_wait_that_follows_long_polling_counts_from_the_first_poll() {
    let mut ranks = vec![Rank::default(); 2];
    ranks[0].call("MPI_Irecv", 0, &[post(1, 0, 1)], &[]).call("MPI_Request_get_status", 9_000_100, &[], &[]);
    ranks[0].at(9_050_000).call("MPI_Wait", 9_050_010, &[], &[receive(1, 0, 1)]);
    ranks[1].work("slow", 9_000_000).call("MPI_Send", 9_000_010, &[send(0, 0, 0)], &[]);
    assert_charges(&analysis_of(&ranks), &[(LateSender, "MPI_Wait", 1, "slow", 9_000_000)]);
}

#[test]
fn ranks_that_are_a_little_late_by_turns_are_no_finding() {
    let mut ranks = vec![Rank::default(); 2];
    for (index, rank) in (0..).zip(&mut ranks) {
        for turn in 0..10 {
            rank.work("solve", if turn % 2 == index { 1000 } else { 880 })
                .collective("MPI_Barrier", (turn + 1) * 1000);
        }
    }
    let analysis = analysis_of(&ranks);
    assert_eq!(analysis.accounting.ns(Account::Wait(Collective)), 1200);
    assert_eq!((analysis.findings, analysis.symptoms), (vec![], vec![]));
}

#[test]
fn a_deep_recursion_is_listed_without_the_middle_of_its_paths() {
    let mut rank = Rank::default();
    for level in 1..=1000 {
        rank.enter("descend").at(level);
    }
    rank.work("leaf", 5000);
    for _ in 0..1000 {
        rank.leave("descend");
    }
    let analysis = analysis_of(&[rank]);
    assert_eq!(analysis.critical_ns(), 6000);
    let longest = &analysis.paths.frames(analysis.critical_path[0].path);
    assert_eq!((longest.len(), &*longest[50].name, &*longest[100].name), (101, "[901 more calls]", "leaf"));
}
