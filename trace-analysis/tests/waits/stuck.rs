//! Jobs that hang, and jobs that only seem to.

use trace_analysis::Stuck;
use trace_analysis::causality::stuck;
use trace_core::Detail;
use trace_report::wording::{blocked, verdicts};

use crate::{Rank, open, post, receive, send};

/// Where a job stands whose ranks pass one barrier and then do what `write` adds.
pub fn job(size: usize, write: impl FnOnce(&mut [Rank])) -> Stuck {
    let mut ranks = vec![Rank::default(); size];
    for rank in &mut ranks {
        rank.collective("MPI_Barrier", 10);
    }
    write(&mut ranks);
    let (run, _dir) = open(&ranks, 3);
    stuck(&run, None).unwrap()
}

fn hang_in(rank: &mut Rank, name: &str) {
    let part = rank.part(name, -1, 0);
    rank.enter(name).add(&[part]);
}

#[test]
fn a_cycle_runs_through_sends_waits_and_collectives() {
    let found = job(5, |ranks| {
        ranks[0].enter("MPI_Recv").add(&[post(1, 0, 0)]);
        ranks[1].enter("MPI_Ssend").add(&[send(2, 5, 0)]);
        ranks[2].call("MPI_Irecv", 10, &[post(3, 0, 1)], &[]).enter("MPI_Wait");
        ranks[3].call("MPI_Irecv", 10, &[post(1, 0, 1), post(2, 1, 2)], &[]).enter("MPI_Waitany");
        hang_in(&mut ranks[4], "MPI_Allreduce");
    });
    assert_eq!((found.cycles, found.missing), (vec![vec![1, 2, 3]], vec![]));
    let waits = Vec::from_iter(found.waits.iter().map(|wait| (wait.ranks[0], &wait.awaited[..])));
    assert_eq!(waits, [(0, &[1][..]), (1, &[2]), (2, &[3]), (3, &[1]), (3, &[2]), (4, &[0, 1, 2, 3])]);
}

#[test]
fn a_wrong_tag_is_pointed_out() {
    let found = job(2, |ranks| {
        ranks[0].call("MPI_Send", 20, &[send(1, 3, 0)], &[]).enter("MPI_Recv").add(&[post(1, 0, 0)]);
        ranks[1].enter("MPI_Recv").add(&[post(0, 4, 0)]);
    });
    let wanted = "Rank 1 waits in MPI_Recv for rank 0 to send a message with tag 4 (rank 0 has sent one with tag 3, which \
                  nothing receives).";
    assert_eq!((blocked(&found.waits[1]).as_str(), found.cycles.len()), (wanted, 1));
}

#[test]
fn what_is_under_way_or_can_still_come_is_no_deadlock() {
    let in_flight = job(2, |ranks| {
        ranks[0].enter("MPI_Sendrecv").add(&[send(1, 0, 0), post(1, 0, 0)]);
        ranks[1].enter("MPI_Sendrecv").add(&[send(0, 0, 0), post(-1, -1, 0)]);
    });
    assert_eq!((verdicts(&in_flight), in_flight.waits), (vec![], vec![]));

    let wildcard = job(3, |ranks| {
        ranks[0].enter("MPI_Recv").add(&[post(-1, 0, 0)]);
        ranks[1].enter("MPI_Recv").add(&[post(0, 0, 0)]);
        ranks[2].enter("compute");
    });
    assert_eq!(verdicts(&wildcard), ["Rank 2 was last seen in compute, and is waited for in MPI_Recv."]);

    let helper = job(2, |ranks| {
        ranks[0].enter("MPI_Recv").add(&[post(1, 0, 0)]);
        ranks[1].enter("MPI_Recv").add(&[post(0, 0, 0)]).on(1).enter("produce").work("MPI_Send", 5);
    });
    assert_eq!((helper.cycles, helper.missing), (vec![], vec![1]));

    let settled = job(2, |ranks| {
        ranks[0].call("MPI_Irecv", 10, &[post(1, 0, 1)], &[]).call(
            "MPI_Wait",
            20,
            &[],
            &[Detail::RequestCancelled { request: 1 }],
        );
        ranks[0]
            .call("MPI_Irecv", 20, &[post(1, 1, 2)], &[])
            .call("MPI_Test", 30, &[], &[receive(1, 1, 2)])
            .enter("MPI_Wait");
        ranks[1].call("MPI_Send", 15, &[send(0, 1, 0)], &[]).enter("MPI_Recv").add(&[post(0, 0, 0)]);
    });
    assert_eq!((settled.cycles, settled.waits.len()), (vec![], 1));
}

#[test]
fn the_rank_that_is_missing_from_a_collective_is_named() {
    let verdict = |odd: fn(&mut Rank)| {
        let found = job(300, |ranks| {
            for (index, rank) in ranks.iter_mut().enumerate() {
                if index == 77 { odd(rank) } else { hang_in(rank.enter("solve"), "MPI_Allreduce") }
            }
        });
        assert_eq!(
            (&found.missing[..], found.groups[0].threads, &found.waits[0].awaited[..]),
            (&[77][..], 299, &[77][..])
        );
        verdicts(&found).remove(0)
    };
    let skipped = "Rank 77 skipped MPI_Allreduce, where others wait, and";
    assert_eq!(
        verdict(|rank| _ = rank.enter("MPI_Finalize")),
        format!("{skipped} has gone on to MPI_Finalize.")
    );
    assert_eq!(
        verdict(|rank| _ = rank.work("exit", 1)),
        format!("{skipped} has exited without MPI_Finalize.")
    );
    assert_eq!(verdict(|rank| hang_in(rank, "MPI_Bcast")), format!("{skipped} was last seen in MPI_Bcast."));
    assert_eq!(
        verdict(|rank| rank.events.clear()),
        "Rank 77 has no trace of MPI, and is waited for in MPI_Allreduce."
    );
}

#[test]
fn a_long_cycle_is_told_briefly() {
    let found = job(20, |ranks| {
        for (index, rank) in (0..).zip(ranks) {
            rank.enter("MPI_Ssend").add(&[send((index + 1) % 20, 0, 0)]);
        }
    });
    assert_eq!(found.cycles, [Vec::from_iter(0..20)]);
    let wanted = "Deadlock: rank 0 waits for rank 1, which waits for rank 2, and so on through 20 ranks to rank 19, which \
                  waits for rank 0.";
    assert_eq!(verdicts(&found), [wanted]);
}

#[test]
fn a_poll_waits_only_once_it_has_gone_on_for_a_while_and_makes_no_cycle_certain() {
    let polling = |ns: u64| {
        job(2, |ranks| {
            ranks[0]
                .call("MPI_Irecv", 10, &[post(1, 0, 1)], &[])
                .work("MPI_Test", 5)
                .work("sleep", ns)
                .work("MPI_Testany", 5);
            ranks[1].enter("MPI_Recv").add(&[post(0, 0, 0)]);
        })
    };
    assert_eq!(
        verdicts(&polling(1000)),
        ["Rank 0 was last seen outside MPI, in its own code, and is waited for in MPI_Recv."]
    );
    let found = polling(2_000_000_000);
    assert_eq!((found.cycles.len(), found.possible_cycles, found.groups[0].since), (0, vec![vec![0, 1]], 10));
}

#[test]
fn a_busy_rank_comes_before_a_cycle_that_rests_on_a_guess() {
    // The send may long have been buffered.
    let buffered = job(3, |ranks| {
        ranks[0].call("MPI_Isend", 10, &[send(1, 0, 1), post(2, 0, 2)], &[]).enter("MPI_Waitall");
        ranks[1].enter("MPI_Recv").add(&[post(0, 9, 0)]);
    });
    assert!(
        verdicts(&buffered)[0].starts_with("Rank 2")
            && verdicts(&buffered)[1].starts_with("Possible deadlock")
    );

    let listeners = job(2, |ranks| {
        for (index, rank) in (0..).zip(ranks) {
            rank.on(1).enter("MPI_Recv").add(&[post(1 - index, 0, 0)]);
        }
    });
    assert_eq!((listeners.cycles.len(), listeners.possible_cycles.len(), listeners.groups.len()), (0, 1, 2));
}

#[test]
fn roots_and_the_end_of_the_job_are_waited_for_too() {
    let broadcast = |rank: &mut Rank, root| {
        let part = rank.part("MPI_Bcast", root, 0);
        rank.enter("MPI_Bcast").add(&[part]);
    };
    let slow_root = job(3, |ranks| {
        broadcast(&mut ranks[1], 0);
        ranks[2].enter("MPI_Recv").add(&[post(1, 0, 0)]);
    });
    assert_eq!((verdicts(&slow_root).len(), slow_root.missing), (1, vec![0]));

    let other_root = job(3, |ranks| {
        for (rank, root) in ranks.iter_mut().zip([0, 0, 2]) {
            broadcast(rank, root);
        }
    });
    assert_eq!(other_root.missing, [2]);
    assert_eq!(
        blocked(&other_root.waits[0]),
        "Ranks 0-1 wait in MPI_Bcast for rank 2 to join it (rank 2 called it with root 2)."
    );

    let looping = job(3, |ranks| {
        ranks[0].enter("MPI_Finalize");
        ranks[1].enter("loop");
        ranks[2].enter("MPI_Finalize");
    });
    assert_eq!(verdicts(&looping), ["Rank 1 was last seen in loop, and is waited for in MPI_Finalize."]);
}

#[test]
fn a_collective_that_few_call_is_laid_at_their_door() {
    let found = job(3, |ranks| {
        hang_in(&mut ranks[0], "MPI_Allreduce");
        ranks[1].work("MPI_Finalize", 1);
        ranks[2].work("MPI_Finalize", 1);
    });
    assert_eq!(
        verdicts(&found),
        ["Each of ranks 1-2 has finished with MPI without MPI_Allreduce, which only rank 0 called."]
    );
}

#[test]
fn the_waits_of_one_call_are_listed_by_the_digits_of_their_tags() {
    let found = job(2, |ranks| {
        ranks[0]
            .call("MPI_Irecv", 10, &[post(1, 9, 1), post(1, 10, 2), post(1, -1, 3)], &[])
            .enter("MPI_Waitall");
    });
    let wanted = ["any tag", "tag 10", "tag 9"]
        .map(|tag| format!("Rank 0 waits in MPI_Waitall for rank 1 to send a message with {tag}."));
    assert_eq!(Vec::from_iter(found.waits.iter().map(blocked)), wanted);
}

#[test]
fn a_wait_for_a_window_whose_holder_waits_in_turn_is_a_possible_deadlock() {
    let mut ranks = vec![Rank::default(); 2];
    ranks[0].work("MPI_Win_lock", 10).enter("MPI_Recv").add(&[post(1, 0, 0)]);
    ranks[1].at(20).enter("MPI_Win_lock");
    let (run, _dir) = open(&ranks, 5);
    let found = stuck(&run, None).unwrap();
    assert_eq!((found.cycles, found.possible_cycles), (vec![], vec![vec![0, 1]]));
}
