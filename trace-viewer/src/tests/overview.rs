//! The overview beside the timeline, and the ways from it to the evidence.

use egui_kittest::kittest::Queryable;
use trace_core::format::frame::FrameHeader;
use trace_core::{Category, Detail, Event, TrackKind, meta};
use trace_source::Layout;

use super::driver::Driver;
use super::runs::{MS, Trace, call, detail, hung, lopsided, steps, world, write_each};

#[test]
fn the_first_screen_names_the_late_rank_and_one_click_shows_it() {
    // In each of 10 steps of 10 ms, three ranks work for 6 ms and wait for 3, and all are in MPI for 1 more.
    let mut window = Driver::showing_each(4, |trace, rank| lopsided(trace, rank, 4, 2, 10));
    for text in [
        "Late to collectives",
        "Rank 2 comes late to collectives",
        // Shared among all, the 3 ms of surplus work would leave 0.75 ms to each.
        "gain 23 to 30%",
        "work takes 270 ms (67.5%)",
    ] {
        assert!(window.shows(text), "{text} is not in {:?}", window.painted());
    }
    let key =
        ["useful work", "waits in collectives", "other time in MPI"].map(|account| window.detail(account));
    assert_eq!(key, ["67.5%", "22.5%", "10.0%"]);
    assert!(
        window.paints("75.0%") && window.paints("90.0%"),
        "the load balance and the communication efficiency"
    );

    window.press("Evidence of Late to collectives");
    let setup = window.timeline().setup();
    assert!(setup.waits && setup.rows.ranks.contains(2) && window.timeline().rows.processes().len() == 2);
    assert!(window.time_width() < 10.0 * MS as f64 && window.shows("Move work off rank 2"));
    window.press("Back to the first view");
    assert_eq!(window.timeline().setup(), Default::default());
}

/// Ranks 0 and 2 each work for 8 ms of every 10, and then send to the next rank, which waits for that.
fn two_late_senders(trace: &mut Trace, rank: u32) {
    trace.define(&world(vec![0, 1, 2, 3]));
    let work = trace.name("work", Category::User);
    let send = trace.name("MPI_Send", Category::Mpi);
    let receive = trace.name("MPI_Recv", Category::Mpi);
    let main = trace.track("main", TrackKind::Thread);
    for start in (0..10).map(|step| step * 10 * MS) {
        let sent = start + 8 * MS;
        let end = start + 10 * MS;
        if rank.is_multiple_of(2) {
            call(trace, main, work, start, sent, |_| {});
            let message = Detail::Send { communicator: 1, peer: rank + 1, tag: 0, bytes: 8, request: 0 };
            call(trace, main, send, sent, end, |trace| detail(trace, main, sent, message));
        } else {
            let message = Detail::Receive { communicator: 1, peer: rank - 1, tag: 0, bytes: 8, request: 0 };
            call(trace, main, receive, start, end, |trace| detail(trace, main, end, message));
        }
    }
}

#[test]
fn findings_of_one_kind_are_one_card() {
    let mut window = Driver::showing_each(4, two_late_senders);
    assert_eq!(window.harness.query_all_by_label("Evidence of Late sender").count(), 1);
    assert!(window.shows("Each of ranks 0,2 sends late"), "{:?}", window.painted());
    window.press("Findings");
    assert!(window.shows("Rank 0 sends late") && window.shows("Rank 2 sends late"));

    window.press("Evidence of Slow transfers");
    assert!(window.shows("Own time of recorded calls"));
}

#[test]
fn the_matrix_says_who_waits_for_whom() {
    let mut window = Driver::showing_each(4, two_late_senders);
    window.press("Messages");
    window.press("By waiting time");
    let matrix = window.harness.get_by_label("Matrix").rect();
    window.harness.hover_at(matrix.lerp_inside([0.85, 0.6]));
    window.wait_for("From rank 2 to rank 3: 10 messages, 80 B\nWaits of rank 3 for rank 2: 80.0 ms");
    window.harness.hover_at(matrix.lerp_inside([0.6, 0.85]));
    window.wait_for("From rank 3 to rank 2: 0 messages");
    assert!(!window.shows("Waits of rank 2"));
}

#[test]
fn a_hot_function_is_lit_by_a_click_and_no_longer_after_another() {
    let mut window = Driver::showing(1, steps);
    window.press("compute takes 600 ms (60.0%)");
    assert!(window.shows("10 matches"));
    window.press("compute takes 600 ms (60.0%)");
    assert_eq!(window.timeline().setup().search, "");
}

#[test]
fn only_a_job_that_has_not_finished_has_a_state_and_the_panel_of_hangs() {
    let mut window = Driver::showing(1, hung);
    assert!(!window.shows("Stuck") && !window.shows("the job died"));

    let trace = window.dir.path().join("r0.rtrace");
    let bytes = std::fs::read(&trace).unwrap();
    std::fs::write(&trace, &bytes[..bytes.len() - 1]).unwrap();
    window = window.reopened(None);
    assert!(window.shows("The trace of rank 0 has no end: the job died"), "{:?}", window.painted());
    window.press("Stuck");
    assert!(window.shows("stuck in solve"), "{:?}", window.painted());
}

#[test]
fn one_busy_rank_among_many_is_named_though_no_wait_shows_and_one_click_marks_it() {
    let mut window = Driver::showing_each(200, |trace, rank| {
        let work = trace.name("work", Category::User);
        let fence = trace.name("MPI_Win_fence", Category::Mpi);
        let main = trace.track("main", TrackKind::Thread);
        let done = if rank == 77 { 90 * MS } else { 45 * MS };
        call(trace, main, work, 0, done, |_| {});
        call(trace, main, fence, done, 100 * MS, |_| {});
    });
    // The mean is 45.225 ms.
    assert!(window.shows("Rank 77 works 1.99 times as long as the mean"), "{:?}", window.painted());
    assert!(window.shows("gain ~44.8 ms (45%)") && !window.paints("Rank 77"));
    window.press("Evidence of Uneven work");
    assert!(window.timeline().rows.layout == Layout::Stragglers && window.paints("Rank 77"));
}

/// One of two ranks that wait for each other's message until they exit with `status`.
fn exits_in_deadlock(trace: &mut Trace, rank: u32, status: u32) {
    trace.define(&world(vec![0, 1]));
    let receive = trace.name("MPI_Recv", Category::Mpi);
    let main = trace.track("main", TrackKind::Thread);
    trace.event(main, 0, Event::Enter(receive)).unwrap();
    let peer = i64::from(1 - rank);
    detail(trace, main, 0, Detail::ReceivePosted { communicator: 1, peer, tag: 0, request: 0 });
    trace.define(&meta::Alive { time: 5000 * MS, period_ns: 0, has_open_regions: true });
    trace.define(&meta::Exit { time: 5000 * MS, signal: 0, status });
}

#[test]
fn a_deadlock_is_named_though_its_ranks_exited_when_they_were_stopped() {
    let mut window = Driver::showing_each(2, |trace, rank| exits_in_deadlock(trace, rank, 195));
    assert!(window.shows("The job failed: ranks 0-1 exited with status 195."), "{:?}", window.painted());
    window.press("Evidence of Deadlock");
    assert!(window.shows("Deadlock: rank 0 waits for rank 1, which waits for rank 0."));

    window = Driver::showing_each(2, |trace, rank| exits_in_deadlock(trace, rank, 0));
    assert!(
        window.shows("Evidence of Deadlock") && !window.shows("The job failed"),
        "{:?}",
        window.painted()
    );
}

/// Ranks 0 and 1 wait for rank 2, until they get SIGTERM after two seconds. Rank 2 has died of `signal` after one.
fn job_with_death(signal: u32) -> Driver {
    let dir = tempfile::tempdir().unwrap();
    let paths = write_each(dir.path(), 3, |trace, rank| {
        trace.define(&world(vec![0, 1, 2]));
        let work = trace.name("work", Category::User);
        let receive = trace.name("MPI_Recv", Category::Mpi);
        let main = trace.track("main", TrackKind::Thread);
        call(trace, main, work, 0, 10 * MS, |_| {});
        if rank == 2 {
            return trace.define(&meta::Exit { time: 1000 * MS, signal, status: 0 });
        }
        trace.event(main, 10 * MS, Event::Enter(receive)).unwrap();
        detail(trace, main, 10 * MS, Detail::ReceivePosted { communicator: 1, peer: 2, tag: 0, request: 0 });
        trace.define(&meta::Exit { time: 2000 * MS, signal: 15, status: 0 });
    });
    for path in &paths {
        let bytes = std::fs::read(path).unwrap();
        std::fs::write(path, &bytes[..bytes.len() - FrameHeader::LEN]).unwrap();
    }
    Driver::open(paths, None, dir)
}

#[test]
fn the_rank_that_crashed_is_named_before_those_that_wait_for_it() {
    let window = job_with_death(11);
    assert!(
        window.shows("The job died: SIGSEGV killed rank 2; SIGTERM killed ranks 0-1."),
        "{:?}",
        window.painted()
    );
    assert!(
        window.shows("Rank 2 (pid 102) died first: SIGSEGV killed it at 1.00 s."),
        "{:?}",
        window.painted()
    );
    assert!(window.shows("Evidence of Crash") && !window.shows("Evidence of Held up"));

    let window = job_with_death(15);
    assert!(window.shows("Evidence of Held up") && !window.shows("Evidence of Crash"));
}

#[test]
fn a_serial_program_that_failed_is_said_to_have() {
    let window = Driver::showing(1, |trace| {
        steps(trace);
        trace.define(&meta::Exit { time: 1000 * MS, signal: 0, status: 1 });
    });
    assert!(window.shows("The job failed: rank 0 exited with status 1.") && !window.shows("Stuck"));
}
