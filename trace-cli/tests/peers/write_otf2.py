"""Writes an archive of three ranks with libotf2 into the folder argv[1]. A tick is 4 ns."""

import sys

import otf2
from otf2 import CollectiveOp, GroupType, LocationGroupType, LocationType, MetricMode, Paradigm, RegionRole, Type

with otf2.writer.open(sys.argv[1], archive_name="job", timer_resolution=250_000_000) as trace:
    new = trace.definitions
    machine = new.system_tree_node("machine")
    nodes = [new.system_tree_node(name, parent=machine) for name in ("left", "right")]
    # The groups are defined in another order than their ranks have.
    groups = {rank: new.location_group(f"MPI Rank {rank}", system_tree_parent=nodes[rank // 2]) for rank in (2, 0, 1)}
    mains = [new.location("Master thread", group=groups[rank]) for rank in range(3)]
    helper = new.location("OMP thread 1", group=groups[0])
    card = new.location_group(
        "CUDA context", location_group_type=LocationGroupType.ACCELERATOR, system_tree_parent=nodes[0], creating_location_group=groups[1]
    )
    stream = new.location("CUDA[0:7]", type=LocationType.ACCELERATOR_STREAM, group=card)

    def communicator(name, paradigm, members):
        return new.comm(name, new.group(name, group_type=GroupType.COMM_GROUP, paradigm=paradigm, members=members))

    new.group("ranks", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=mains)
    new.group("threads", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.OPENMP, members=[mains[0], helper])
    world, pair = communicator("MPI_COMM_WORLD", Paradigm.MPI, [0, 1, 2]), communicator("pair", Paradigm.MPI, [2, 0])
    team = communicator("team", Paradigm.OPENMP, [0, 1])
    members = [
        new.metric_member("heap", metric_mode=MetricMode.ABSOLUTE_POINT, value_type=Type.DOUBLE),
        new.metric_member("faults", metric_mode=MetricMode.ACCUMULATED_START, value_type=Type.UINT64),
    ]
    metric = new.metric_class(members)
    writers = [trace.event_writer_from_location(location) for location in [*mains, helper, stream]]

    def region(name, paradigm=Paradigm.USER, role=RegionRole.FUNCTION):
        return new.region(name, paradigm=paradigm, region_role=role)

    def span(writer, start, end, *about, within=lambda: None):
        writer.enter(start, region(*about))
        within()
        writer.leave(end, region(*about))

    first, second, third, thread, device = writers

    # Rank 0 waits 60 ticks in a barrier for its second thread.
    first.thread_fork(1000, Paradigm.OPENMP, 2)
    for writer, arrival in ((first, 1020), (thread, 1080)):
        writer.thread_team_begin(1000, team)
        writer.enter(1000, region("!$omp parallel @a.c:3", Paradigm.OPENMP, RegionRole.PARALLEL))
        span(writer, 1000, arrival, "!$omp for @a.c:4", Paradigm.OPENMP, RegionRole.LOOP)
        span(writer, arrival, 1090, "!$omp implicit barrier @a.c:9", Paradigm.OPENMP, RegionRole.IMPLICIT_BARRIER)
        writer.leave(1100, region("!$omp parallel @a.c:3", Paradigm.OPENMP, RegionRole.PARALLEL))
        writer.thread_team_end(1100, team)
    first.thread_join(1100, Paradigm.OPENMP)

    # Rank 2 waits 100 ticks for rank 0, which is the second member of the pair.
    span(first, 1110, 1120, "MPI_Send", Paradigm.MPI, within=lambda: first.mpi_send(1110, 0, pair, 5, 64))
    span(third, 1010, 1130, "MPI_Recv", Paradigm.MPI, within=lambda: third.mpi_recv(1130, 1, pair, 5, 64))

    # Rank 1 samples two metrics, launches a kernel, and copies.
    second.metric(1000, metric, [5.0, 0])
    second.enter(1000, region("solve"), attributes={new.attribute("size", type=Type.UINT32): 12})
    second.metric(1010, metric, [9.0, 10])
    span(second, 1020, 1030, "cuLaunchKernel", Paradigm.CUDA, RegionRole.WRAPPER)
    second.leave(1200, region("solve"))
    second.metric(1200, metric, [7.0, 25])
    span(device, 1040, 1140, "stencil", Paradigm.CUDA)
    span(device, 1150, 1160, "copy to host", Paradigm.CUDA, RegionRole.DATA_TRANSFER)

    # The others wait 80 and 70 ticks for rank 1.
    for writer, arrival in ((first, 1120), (second, 1200), (third, 1130)):
        writer.enter(arrival, region("MPI_Allreduce", Paradigm.MPI, RegionRole.COLL_ALL2ALL))
        writer.mpi_collective_begin(arrival)
        writer.mpi_collective_end(1210, CollectiveOp.ALLREDUCE, world, 0xFFFFFFFF, 8, 8)
        writer.leave(1210, region("MPI_Allreduce", Paradigm.MPI, RegionRole.COLL_ALL2ALL))
