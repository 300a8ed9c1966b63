"""Writes archives of programs on a GPU with libotf2, as Score-P 8 writes them, into the folder argv[1]. A tick is 1 µs."""

import os
import sys
from contextlib import contextmanager

import _otf2
import otf2
from otf2 import GroupType, LocationGroupType, LocationType, Paradigm, RegionRole, Type

# Score-P gives every copy this number.
MATCHING_ID = 42


class Process:
    """One thread, and two streams of one device."""

    def __init__(self, trace, paradigm):
        new = self.definitions = trace.definitions
        node = new.system_tree_node("node")
        process = new.location_group("Process", system_tree_parent=node)
        context = new.location_group(
            "Context", location_group_type=LocationGroupType.ACCELERATOR, system_tree_parent=node, creating_location_group=process
        )
        thread = new.location("Master thread", group=process)
        self.locations = [new.location(f"stream {number}", type=LocationType.ACCELERATOR_STREAM, group=context) for number in (0, 1)]
        # The window's ranks are in another order than the paradigm's locations: the thread is its rank 0.
        new.group("all", group_type=GroupType.COMM_LOCATIONS, paradigm=paradigm, members=[*self.locations, thread])
        members = new.group("own", group_type=GroupType.COMM_GROUP, paradigm=paradigm, members=[2, 0, 1])
        self.window = new.rma_win("window", new.comm("", members))
        self.paradigm = paradigm
        self.thread = trace.event_writer_from_location(thread)
        self.streams = [trace.event_writer_from_location(location) for location in self.locations]

    def swap_stream_ids(self):
        """Has the thread's events know each stream by the other's id. Score-P too maps a process's own ids of locations."""
        first, second = (location._ref for location in self.locations)
        mapping = _otf2.IdMap_Create(_otf2.ID_MAP_SPARSE, 2)
        _otf2.IdMap_AddIdPair(mapping, first, second)
        _otf2.IdMap_AddIdPair(mapping, second, first)
        _otf2.DefWriter_WriteMappingTable(self.thread._def_handle, _otf2.MAPPING_LOCATION, mapping)
        self.locations.reverse()

    def region(self, name, paradigm=None, role=RegionRole.WRAPPER):
        return self.definitions.region(name, paradigm=paradigm or self.paradigm, region_role=role)

    def call(self, start, end, *regions, attributes=None):
        """Regions within each other, outermost first."""
        for region in regions:
            self.thread.enter(start, region, attributes=attributes)
        for region in reversed(regions):
            self.thread.leave(end, region)

    def compute(self, start, end, name):
        self.call(start, end, self.region(name, Paradigm.COMPILER, RegionRole.FUNCTION))

    def kernel(self, start, end, name, stream=0):
        region = self.region(name, role=RegionRole.FUNCTION)
        self.streams[stream].enter(start, region)
        self.streams[stream].leave(end, region)

    def copy(self, start, end, direction, size):
        stream = self.streams[0]
        transfer = stream.rma_put if direction == "DtoH" else stream.rma_get
        transfer(start, self.window, 1 if direction == "DtoD" else 0, size, MATCHING_ID)
        stream.rma_op_complete_blocking(end, self.window, MATCHING_ID)


@contextmanager
def archive(name, paradigm):
    with otf2.writer.open(os.path.join(sys.argv[1], name), timer_resolution=1_000_000) as trace:
        yield Process(trace, paradigm)


def solve(process, upload, launch, wait, download):
    """The program that each runtime runs. Each argument is the regions of a call."""
    process.compute(0, 500, "read input")
    process.call(500, 620, *upload)
    process.call(620, 630, *launch)
    process.call(630, 640, *launch)
    process.call(640, 1050, *wait)
    process.compute(1050, 1250, "prepare")
    process.call(1250, 1400, *download)
    process.compute(1400, 1500, "write output")
    process.copy(510, 610, "HtoD", 4000)
    process.kernel(640, 940, "stencil")
    process.kernel(940, 1040, "reduce")
    process.copy(1260, 1390, "DtoH", 3000)


os.makedirs(sys.argv[1])

with archive("cuda", Paradigm.CUDA) as process:
    region = process.region
    solve(
        process,
        upload=[region("cudaMemcpy"), region("cuMemcpyHtoD_v2")],
        launch=[region("cudaLaunchKernel"), region("cuLaunchKernel")],
        wait=[region("DEVICE SYNCHRONIZE", role=RegionRole.IMPLICIT_BARRIER)],
        download=[region("cudaMemcpy")],
    )

with archive("opencl", Paradigm.OPENCL) as process:
    region = process.region
    solve(
        process,
        upload=[region("clEnqueueWriteBuffer")],
        launch=[region("clEnqueueNDRangeKernel")],
        wait=[region("WAIT FOR COMMAND QUEUE", role=RegionRole.ARTIFICIAL)],
        download=[region("clEnqueueReadBuffer")],
    )

# The streams of an OpenACC program come from Score-P's adapter for CUDA.
with archive("openacc", Paradigm.CUDA) as process:

    def acc(event):
        return process.region(f"acc_{event}@Free.c:7", Paradigm.OPENACC)

    solve(
        process,
        upload=[acc("data_enter"), acc("upload")],
        launch=[acc("compute"), acc("launch_kernel")],
        wait=[acc("wait")],
        download=[acc("data_exit"), acc("download")],
    )

# The second kernel overtakes the first, on another stream. Only one of the archives says which call is for which.
for name in ("named-streams", "unnamed-streams"):
    with archive(name, Paradigm.CUDA) as process:
        stream_attribute = process.definitions.attribute("CUDA_STREAM_REF", type=Type.LOCATION)
        process.swap_stream_ids()
        process.compute(0, 100, "read input")
        for start, stream in ((100, 0), (110, 1), (500, 1)):
            attributes = {stream_attribute: process.locations[stream]} if name == "named-streams" else None
            process.call(start, start + 10, process.region("cuLaunchKernel"), attributes=attributes)
        process.call(510, 700, process.region("cuCtxSynchronize"))
        process.kernel(200, 300, "first", stream=0)
        process.kernel(130, 180, "second", stream=1)
        process.kernel(520, 600, "third", stream=1)
        # Score-P fills the first stream's gaps between kernels with a region.
        idle = process.region("COMPUTE IDLE", role=RegionRole.ARTIFICIAL)
        process.streams[0].enter(300, idle)
        process.copy(310, 320, "DtoD", 64)
        process.streams[0].leave(520, idle)
