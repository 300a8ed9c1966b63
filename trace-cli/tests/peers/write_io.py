"""Writes an archive with libotf2 into the folder argv[1], with I/O, a lock and a window as Score-P has them."""

import sys

import otf2
from otf2 import GroupType, IoOperationFlag, IoOperationMode, IoParadigmClass, IoParadigmFlag, IoSeekOption, Paradigm, RegionRole

with otf2.writer.open(sys.argv[1], timer_resolution=1_000_000_000) as trace:
    new = trace.definitions
    machine = new.system_tree_node("machine")
    mains = [new.location("main", group=new.location_group(f"MPI Rank {rank}", system_tree_parent=machine)) for rank in range(2)]
    new.group("ranks", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=mains)
    reverse = new.comm("reverse", new.group("reverse", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=[1, 0]))
    first, second = (trace.event_writer_from_location(main) for main in mains)

    posix = new.io_paradigm("POSIX", "POSIX I/O", IoParadigmClass.SERIAL, IoParadigmFlag.OS)
    mpi_io = new.io_paradigm("MPI-IO", "MPI I/O", IoParadigmClass.PARALLEL, IoParadigmFlag.NONE)
    file = new.io_regular_file("/data/out", scope=machine)
    upper = new.io_handle("upper", file, mpi_io)
    lower = new.io_handle("lower", file, posix, parent=upper)

    write_at = new.region("MPI_File_write_at", paradigm=Paradigm.MPI, region_role=RegionRole.FILE_IO)
    write = new.region("write", paradigm=Paradigm.NONE, region_role=RegionRole.FILE_IO)
    seek = new.region("lseek", paradigm=Paradigm.NONE, region_role=RegionRole.FILE_IO_METADATA)

    # One call of MPI-IO makes three writes, and seeks before the last.
    first.enter(100, write_at)
    first.io_operation_begin(100, upper, IoOperationMode.WRITE, IoOperationFlag.NONE, 6000, 1)
    for start in (200, 300, 500):
        if start == 500:
            first.enter(400, seek)
            first.io_seek(405, lower, 9000, IoSeekOption.FROM_START, 9000)
            first.leave(410, seek)
        first.enter(start, write)
        first.io_operation_begin(start, lower, IoOperationMode.WRITE, IoOperationFlag.NONE, 2000, 2)
        first.io_operation_complete(start + 50, lower, 2000, 2)
        first.leave(start + 50, write)
    first.io_operation_complete(600, upper, 6000, 1)
    first.leave(600, write_at)

    lock = new.region("pthread_mutex_lock", paradigm=Paradigm.PTHREAD, region_role=RegionRole.WRAPPER)
    second.enter(100, lock)
    second.thread_acquire_lock(170, Paradigm.PTHREAD, 5, 1)
    second.leave(170, lock)

    put = new.region("MPI_Put", paradigm=Paradigm.MPI, region_role=RegionRole.RMA)
    second.enter(200, put)
    second.rma_put(200, new.rma_win("window", reverse), 1, 640, 1)
    second.leave(210, put)
