"""Prints what another tool's reader finds in the file argv[1], as JSON.

"regions" has each name's calls and its total, inclusive and exclusive nanoseconds. "messages" has each
message's ranks, tag and size. For a sampled run, "stacks" has the number of samples of each stack, "states" the
nanoseconds in each state, and "rates" the area under each sampled counter's rate, which is its count.
"""

import json
import os
import sys
from collections import Counter, defaultdict

STATES = ["running", "preempted", "blocked"]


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
    found = {"regions": {row[0]: row[1:] for row in regions}, "messages": sorted(messages.fetchall())}
    if os.path.exists(samples_path := path.replace(".parquet", ".samples.parquet")):
        samples = duckdb.read_parquet(samples_path)
        states = duckdb.read_parquet(path.replace(".parquet", ".states.parquet"))
        found["stacks"] = dict(samples.filter("event = 'clock'").aggregate("stack, count(*)").fetchall())
        found["states"] = dict(zip(STATES, states.aggregate(", ".join(f"sum({state}_ns)" for state in STATES)).fetchall()[0]))
        rates = samples.filter("event != 'clock'").aggregate("event, sum(weight_count)").fetchall()
        found["rates"] = {f"~{event} per second": count for event, count in rates}
    return found


def perfetto_samples(packets, names, tracks):
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TrackEvent

    threads = {(track.thread.pid, track.thread.tid) for track in tracks if track.HasField("thread")}
    track_names = {track.uuid: track.name for track in tracks}
    functions, mappings, frames, callstacks, latest = {}, set(), {}, {}, {}
    stacks, states, rates = Counter(), Counter(dict.fromkeys(STATES, 0)), Counter()
    for packet in packets:
        interned, event = packet.interned_data, packet.track_event
        functions.update({name.iid: name.str.decode().replace(";", ":") for name in interned.function_names})
        mappings.update(mapping.iid for mapping in interned.mappings)
        frames.update({frame.iid: functions[frame.function_name_id] for frame in interned.frames if frame.mapping_id in mappings})
        callstacks.update({stack.iid: ";".join(frames[frame] for frame in stack.frame_ids) for stack in interned.callstacks})
        if packet.HasField("perf_sample"):
            assert (packet.perf_sample.pid, packet.perf_sample.tid) in threads
            stacks[callstacks[packet.perf_sample.callstack_iid]] += 1
        track_name = track_names.get(event.track_uuid, "")
        before = latest.get(event.track_uuid)
        if track_name == "state" and event.type == TrackEvent.TYPE_SLICE_END:
            mixed = {arg.name.removesuffix("_ns"): arg.int_value for arg in before.track_event.debug_annotations}
            states.update(mixed or {names[before.track_event.name_iid]: packet.timestamp - before.timestamp})
        elif track_name.startswith("~") and before:
            rates[track_name] += before.track_event.double_counter_value * (packet.timestamp - before.timestamp) / 1e9
        latest[event.track_uuid] = packet
    return {"stacks": stacks, "states": states, "rates": {name: round(count) for name, count in rates.items()}}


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
    return {"regions": profile.regions, "messages": sorted(messages), **perfetto_samples(packets, names, tracks)}


readers = {"otf2": from_otf2, "parquet": from_parquet, "pftrace": from_perfetto}
json.dump(readers[sys.argv[1].rsplit(".")[-1]](sys.argv[1]), sys.stdout)
