"""Writes an archive of calling contexts and scoped metrics with libotf2 into the folder argv[1]. A tick is 1 ns."""

import sys

import otf2
from otf2 import LocationType, Type

with otf2.writer.open(sys.argv[1], timer_resolution=1_000_000_000) as trace:
    new = trace.definitions
    machine = new.system_tree_node("machine")
    group = new.location_group("job", system_tree_parent=machine)
    thread = trace.event_writer("thread", group=group)

    main = new.calling_context(new.region("main"), None, None)
    solve = new.calling_context(new.region("solve"), None, main)
    send = new.calling_context(new.region("send"), None, solve)

    # The distances say that solve is called at 100 and again at 500. The sample finds that it has returned.
    for start, distance in ((100, 4), (300, 2), (500, 3)):
        thread.calling_context_enter(start, send, distance)
        thread.calling_context_leave(start + 100, send)
    thread.calling_context_sample(750, main, 1, new.interrupt_generator("timer", period=1000))
    for start, end, file in ((800, 820, "a.c"), (970, 1000, "b.c")):
        init = new.calling_context(new.region("init", source_file=file), None, main)
        thread.calling_context_enter(start, init, 2)
        thread.calling_context_leave(end, init)

    meter = new.location("meter", type=LocationType.METRIC, group=group)
    power = new.metric_class([new.metric_member("power", value_type=Type.INT64)])
    sockets = [new.system_tree_node(name, parent=machine) for name in ("left", "right")]
    cpus = [new.system_tree_node("cpu", parent=socket) for socket in sockets]
    for number, scope in enumerate([sockets[0], *cpus, meter], 1):
        trace.event_writer_from_location(meter).metric(100 * number, new.metric_instance(power, meter, scope=scope), [10 * number])
