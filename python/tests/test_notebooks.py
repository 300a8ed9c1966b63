"""Tests of the installed wheel's tables and pictures, on traces that are written down."""

import json
import os
import struct
import tempfile
import unittest
from pathlib import Path

import rtrace


class Notebooks(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        os.environ["XDG_CACHE_HOME"] = str(Path(folder.name, "cache"))
        self.job = Path(folder.name, "job")
        self.job.mkdir()
        # Rank 1 comes to the all-reduce 8 ms after rank 0.
        for rank, called in enumerate([1000, 9000]):
            spans = [("ProfilerStep#1", 1, 0, 10000), ("aten::mm", 1, 0, called), ("c10d::allreduce_", 1, called, 10)]
            spans.append(("gloo:all_reduce", 2, called + 10, 9980 - called))
            events = [
                {"ph": "X", "cat": "cpu_op", "pid": 1, "name": name, "tid": tid, "ts": 500 + ts, "dur": dur}
                for name, tid, ts, dur in spans
            ]
            events += [{"ph": "C", "pid": 1, "name": "loss", "ts": 500 + ts, "args": {"value": 0.5 / ts}} for ts in [1, 4]]
            header = {"distributedInfo": {"rank": rank, "world_size": 2}, "host_name": "here"}
            (self.job / f"{rank}.json").write_text(json.dumps({**header, "traceEvents": events}))

    def test_counters_have_their_values_and_times(self):
        found = rtrace.counters(self.job, ranks=1)[["name", "rank", "time_ns", "value"]]
        self.assertEqual(found.to_numpy().tolist(), [["loss", 1, 1000, 0.5], ["loss", 1, 4000, 0.125]])

    def test_findings_name_the_late_rank(self):
        first = rtrace.findings(self.job).iloc[0]
        self.assertEqual((first.cause_rank, first.region, first.lost_ns), (1, "aten::mm", 8_000_000))

    def test_the_call_tree_has_each_path_under_its_parent(self):
        tree = rtrace.call_tree(self.job).set_index("name")
        self.assertEqual((tree.parent["aten::mm"], tree.inclusive_ns["aten::mm"]), (tree.id["ProfilerStep"], 10_000_000))

    def test_tables_without_rows_keep_their_columns(self):
        for table, column in [(rtrace.samples, "stack"), (rtrace.messages, "bytes")]:
            self.assertEqual(list(table(self.job)[column]), [])
        self.assertEqual(list(rtrace.findings(self.job, end="500us").gain_ns), [])

    def test_the_timeline_is_a_picture_of_the_width_that_is_asked_for(self):
        png = rtrace.timeline(self.job, width=640)._repr_png_()
        self.assertEqual((png[1:4], struct.unpack(">I", png[16:20])), (b"PNG", (640,)))
