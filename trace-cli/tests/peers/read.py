"""Prints what another tool's reader finds in the file argv[1], as JSON.

"regions" has each name's calls and its total, inclusive and exclusive nanoseconds. "messages" has each
message's ranks, tag and size.
"""

import json
import sys
from collections import defaultdict


class Profile:
    def __init__(self):
        self.regions = defaultdict(lambda: [0, 0, 0, 0])
        self.stacks = defaultdict(list)

    def enter(self, track, time, name):
        self.stacks[track].append([name, time, 0])

    def leave(self, track, time):
        stack = self.stacks[track]
        name, start, within = stack.pop()
        ns = time - start
        parts = [1, ns, 0 if any(outer[0] == name for outer in stack) else ns, ns - within]
        self.regions[name] = [sum(pair) for pair in zip(self.regions[name], parts)]
        if stack:
            stack[-1][2] += ns


def from_otf2(path):
    """Also lists each location's regions, messages and collectives, with their times."""
    import otf2
    from otf2 import events

    profile, sends, receives, lines = Profile(), [], [], defaultdict(list)
    with otf2.reader.open(path) as trace:
        ticks = trace.timer_resolution
        groups = {(group.group_type, group.paradigm): group for group in trace.definitions.groups}
        ranks = {main.group: rank for rank, main in enumerate(groups[otf2.GroupType.COMM_LOCATIONS, otf2.Paradigm.MPI].members)}
        for location, event in trace.events:
            time = (event.time * 2_000_000_000 + ticks) // (2 * ticks)
            rank = ranks.get(location.group.creating_location_group or location.group)
            line = None
            if isinstance(event, events.Enter):
                profile.enter(location, time, line := event.region.name)
            elif isinstance(event, events.Leave):
                profile.leave(location, time)
                line = "leave"
            elif isinstance(event, (events.MpiSend, events.MpiIsend)):
                sends.append(line := [rank, ranks[event.communicator.location(event.receiver).group], event.msg_tag, event.msg_length])
            elif isinstance(event, (events.MpiRecv, events.MpiIrecv)):
                receives.append(line := [ranks[event.communicator.location(event.sender).group], rank, event.msg_tag, event.msg_length])
            elif isinstance(event, events.MpiCollectiveEnd):
                line = [str(event.collective_op), len(event.communicator.group.members), event.size_sent, event.size_received]
            if line:
                lines[f"{rank} {location.name}"].append([time, line])
    assert sorted(receive[:3] for receive in receives) == sorted(send[:3] for send in sends)
    return {"regions": profile.regions, "messages": sorted(sends), "events": lines}


def from_parquet(path):
    import duckdb

    sums = "sum(calls), sum(duration_ns), coalesce(sum(duration_ns) FILTER (outermost), 0), sum(exclusive_ns)"
    regions = duckdb.read_parquet(path).aggregate(f"name, {sums}").fetchall()
    messages = duckdb.read_parquet(path.replace(".parquet", ".messages.parquet")).select("from_rank, to_rank, tag, bytes")
    return {"regions": {row[0]: row[1:] for row in regions}, "messages": sorted(messages.fetchall())}


def from_perfetto(path):
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    with open(path, "rb") as file:
        packets = Trace.FromString(file.read()).packet
    names = {name.iid: name.name for packet in packets for name in packet.interned_data.event_names}
    tracks = [packet.track_descriptor for packet in packets if packet.HasField("track_descriptor")]
    processes = {track.process.pid: int(track.process.process_name.split()[1]) for track in tracks if track.HasField("process")}
    ranks = {track.uuid: processes[track.thread.pid] for track in tracks if track.HasField("thread")}
    profile, flows = Profile(), defaultdict(list)
    for packet in sorted(packets, key=lambda packet: packet.timestamp):
        event = packet.track_event
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            profile.enter(event.track_uuid, packet.timestamp, names[event.name_iid])
        elif event.type == TrackEvent.TYPE_SLICE_END:
            profile.leave(event.track_uuid, packet.timestamp)
        elif event.type == TrackEvent.TYPE_INSTANT and event.flow_ids:
            flows[event.flow_ids[0]].append(event)
    messages = []
    for sent, received in flows.values():
        args = {arg.name: arg.int_value for arg in sent.debug_annotations}
        messages.append([ranks[sent.track_uuid], ranks[received.track_uuid], args["tag"], args["bytes"]])
    return {"regions": profile.regions, "messages": sorted(messages)}


readers = {"otf2": from_otf2, "parquet": from_parquet, "pftrace": from_perfetto}
json.dump(readers[sys.argv[1].rsplit(".")[-1]](sys.argv[1]), sys.stdout)
