//! A host and a device that hold each other up.

use trace_analysis::WaitKind::{DeviceStarved, HostWaiting, LateSender};
use trace_core::Detail;

use crate::{Rank, STREAMS, analysis_of, assert_charges, assert_critical, post, receive, send};

/// A millisecond, beside which the allowance for a device's clock is nothing.
const MS: u64 = 1_000_000;

fn launch(rank: &mut Rank, link: u64) -> &mut Rank {
    rank.call("cudaLaunchKernel", rank.now() + MS, &[Detail::LinkSource { link }], &[])
}

#[test]
fn the_host_waits_for_its_kernels_and_starves_the_device_while_it_prepares() {
    let mut rank = Rank::default();
    launch(launch(&mut rank, 1), 2)
        .call("cudaDeviceSynchronize", 104 * MS, &[], &[])
        .work("prepare", 50 * MS);
    launch(&mut rank, 3).work("overlapped", 60 * MS).call("cudaDeviceSynchronize", 220 * MS, &[], &[]);
    rank.kernel(STREAMS[0], "kernel a", [2 * MS, 32 * MS], 1).kernel(
        STREAMS[0],
        "kernel b",
        [32 * MS, 102 * MS],
        2,
    );
    rank.kernel(STREAMS[1], "kernel c", [157 * MS, 180 * MS], 3);
    let analysis = analysis_of(&[rank]);
    let sync = "cudaDeviceSynchronize";
    let a = "cudaLaunchKernel/kernel a";
    let b = "cudaLaunchKernel/kernel b";
    let c = "cudaLaunchKernel/kernel c";
    assert_charges(
        &analysis,
        &[
            (HostWaiting, sync, 0, a, 30 * MS),
            (HostWaiting, sync, 0, b, 70 * MS),
            (DeviceStarved, c, 0, "prepare", 50 * MS),
            (DeviceStarved, c, 0, sync, 2 * MS),
        ],
    );
    assert_eq!(
        analysis.findings.iter().map(|finding| finding.region.as_str()).collect::<Vec<_>>(),
        ["kernel b", "prepare"]
    );
    assert_critical(
        &analysis,
        &[
            (0, 3, b, 70 * MS),
            (0, 0, "overlapped", 60 * MS),
            (0, 0, "prepare", 50 * MS),
            (0, 3, a, 30 * MS),
            (0, 0, sync, 7 * MS),
            (0, 3, "cudaLaunchKernel/the start of kernel a", 2 * MS),
            (0, 0, "cudaLaunchKernel", MS),
        ],
    );
}

#[test]
fn causes_cross_from_a_device_to_another_rank_and_its_device() {
    let mut ranks = vec![Rank::default(); 2];
    launch(&mut ranks[0], 1).call("cudaStreamSynchronize", 101 * MS, &[], &[]).kernel(
        STREAMS[0],
        "kernel slow",
        [MS, 101 * MS],
        1,
    );
    ranks[0].call("MPI_Send", 102 * MS, &[send(1, 0, 0)], &[]);
    launch(&mut ranks[1], 1).kernel(STREAMS[0], "kernel", [0, MS], 1);
    launch(ranks[1].call("MPI_Recv", 101 * MS, &[post(0, 0, 0)], &[receive(0, 0, 0)]), 2);
    ranks[1].kernel(STREAMS[0], "kernel", [101 * MS, 110 * MS], 2);
    let analysis = analysis_of(&ranks);
    let slow = "cudaLaunchKernel/kernel slow";
    assert_charges(
        &analysis,
        &[
            (HostWaiting, "cudaStreamSynchronize", 0, slow, 100 * MS),
            (LateSender, "MPI_Recv", 0, slow, 100 * MS),
            (DeviceStarved, "cudaLaunchKernel/kernel", 0, slow, 100 * MS),
        ],
    );
    let start = "cudaLaunchKernel/the start of kernel slow";
    assert_critical(
        &analysis,
        &[(0, 3, slow, 100 * MS), (1, 3, "cudaLaunchKernel/kernel", 9 * MS), (0, 3, start, MS)],
    );
}

#[test]
fn a_device_that_is_busy_on_another_stream_is_not_starved() {
    let mut rank = Rank::default();
    launch(launch(launch(&mut rank, 1), 2).work("prepare", 50 * MS), 3);
    rank.kernel(STREAMS[0], "kernel long", [MS, 90 * MS], 1).kernel(
        STREAMS[1],
        "kernel short",
        [2 * MS, 3 * MS],
        2,
    );
    rank.kernel(STREAMS[1], "kernel short", [53 * MS, 54 * MS], 3);
    assert_charges(&analysis_of(&[rank]), &[]);
}

#[test]
fn the_path_through_work_with_no_known_launch_keeps_what_the_host_did_before() {
    let mut rank = Rank::default();
    rank.work("read input", 500 * MS).work("cudaLaunchKernel", MS).work("cudaLaunchKernel", MS);
    rank.call("cudaDeviceSynchronize", 600 * MS, &[], &[]).work("prepare", 200 * MS);
    rank.call("cudaMemcpy", 850 * MS, &[], &[]);
    // The second kernel is queued behind the first. The device is idle before the others.
    rank.kernel(STREAMS[0], "kernel a", [500 * MS, 560 * MS], 0);
    rank.kernel(STREAMS[0], "kernel b", [560 * MS, 600 * MS], 0);
    rank.kernel(STREAMS[0], "kernel c", [803 * MS, 850 * MS], 0);
    assert_critical(
        &analysis_of(&[rank]),
        &[
            (0, 0, "read input", 500 * MS),
            (0, 0, "prepare", 200 * MS),
            (0, 3, "kernel a", 60 * MS),
            (0, 3, "kernel c", 47 * MS),
            (0, 3, "kernel b", 40 * MS),
            (0, 3, "the start of kernel c", 3 * MS),
        ],
    );
}
