"""Tests of the installed wheel. `packaging/check` runs them."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import rtrace

COMMAND = Path(sys.executable).with_name("rtrace")

PROGRAM = """
import asyncio, inspect, threading, rtrace

@rtrace.region
def fib(n):
    "The docstring."
    return n if n < 2 else fib(n - 1) + fib(n - 2)

@rtrace.region("fails")
def fails():
    raise KeyError

@rtrace.region
def numbers():
    sent = yield 1
    yield sent

@rtrace.region
async def task(n):
    async with rtrace.region("sleep"):
        await asyncio.sleep(0.01)
    return n

class Grid:
    @rtrace.region
    @staticmethod
    def static(n):
        return n

    @rtrace.region("of class")
    @classmethod
    def of_class(cls, n):
        return cls, n

async def both():
    return await asyncio.gather(task(1), task(2))

with rtrace.region("all"):
    assert (fib(10), fib.__doc__, str(inspect.signature(fib))) == (55, "The docstring.", "(n)")
    assert (Grid().static(3), Grid().of_class(4)) == (3, (Grid, 4))
    try:
        fails()
        raise SystemExit("the exception is lost")
    except KeyError:
        pass
    generator = numbers()
    assert (next(generator), generator.send(5), list(generator)) == (1, 5, [])
    assert asyncio.run(both()) == [1, 2]
    thread = threading.Thread(target=rtrace.region("a\\0é\\udc80")(int))
    thread.start()
    thread.join()
    rtrace.mark("half")
    rtrace.counter("residual", 0.25)
"""


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        os.environ["XDG_CACHE_HOME"] = str(self.folder / "cache")

    def record(self, program, *launcher):
        run = Path(tempfile.mkdtemp(dir=self.folder))
        done = subprocess.run([*launcher, sys.executable, "-c", program], cwd=run, capture_output=True, text=True, check=False)
        return run, done


class Regions(Case):
    def test_every_form_is_counted_with_and_without_record(self):
        for launcher in [[], [COMMAND, "record", "--"]]:
            run, done = self.record(PROGRAM, *launcher)
            self.assertEqual(done.returncode, 0, done.stderr)
            profile = rtrace.profile(run).set_index("name")
            # fib(n) takes 2 F(n + 1) - 1 calls.
            calls = {"all": 1, "fib": 2 * 89 - 1, "fails": 1, "numbers": 1, "task": 2, "sleep": 2, "a\\x00é\\udc80": 1}
            calls |= {"Grid.static": 1, "of class": 1}
            self.assertEqual(profile[profile.category == "user"].calls.to_dict(), calls)
            self.assertEqual(set(profile[profile.kind == "async"].index), {"numbers", "task", "sleep"})
            self.assertGreaterEqual(profile.min_ns["sleep"], 9_000_000)
            events = map(json.loads, subprocess.check_output([COMMAND, "dump", run]).splitlines())
            points = [(event["name"], event.get("value")) for event in events if event["event"] in ("mark", "counter")]
            self.assertEqual(points, [("half", None), ("residual", 0.25)])

    def test_forked_workers_finish_cleanly_with_and_without_record(self):
        program = """
import multiprocessing, rtrace
rtrace.mark("parent")
workers = [multiprocessing.get_context("fork").Process(target=rtrace.region("work")(int)) for _ in range(3)]
[worker.start() for worker in workers]
[worker.join() for worker in workers]
"""
        for launcher in [[], [COMMAND, "record", "--"]]:
            run, _ = self.record(program, *launcher)
            info = json.loads(subprocess.check_output([COMMAND, "info", run, "--json"]))
            self.assertEqual((info["complete"], info["warnings"], info["spans"]), (True, [], 3))
            self.assertEqual([end["status"] for end in info["exits"]], [0] * 4)

    def test_importing_leaves_no_file(self):
        run, done = self.record("import rtrace")
        self.assertEqual((done.returncode, done.stderr, list(run.iterdir())), (0, "", []))

    def test_a_killed_program_keeps_its_regions_and_the_table_warns(self):
        run, _ = self.record("import os, rtrace\nwith rtrace.region('last'): os.kill(os.getpid(), 9)")
        for table in [rtrace.profile, rtrace.spans]:
            with self.assertWarnsRegex(UserWarning, "did not finish"):
                self.assertEqual(list(table(run).name), ["last"])

    def test_what_cannot_be_a_region_is_refused(self):
        async def stream():
            yield

        for wrong in [3, stream]:
            self.assertRaises(TypeError, rtrace.region, wrong)


class Tables(Case):
    def setUp(self):
        super().setUp()
        self.trace = self.folder / "-trace.json"
        spans = [(1, "outer", 0, 10), (1, "inner", 2, 3), (2, "outer", 1, 4)]
        self.trace.write_text(json.dumps([{"ph": "X", "pid": p, "tid": 1, "name": n, "ts": t, "dur": d} for p, n, t, d in spans]))

    def rows(self, table, *columns):
        return sorted(table[list(columns)].itertuples(index=False, name=None))

    def test_spans_and_profile_have_the_files_times(self):
        found = self.rows(rtrace.spans(self.trace), "rank", "name", "start_ns", "duration_ns")
        self.assertEqual(found, [(0, "inner", 2000, 3000), (0, "outer", 0, 10000), (1, "outer", 1000, 4000)])
        found = self.rows(rtrace.profile(self.trace), "name", "calls", "exclusive_ns")
        self.assertEqual(found, [("inner", 1, 3000), ("outer", 2, 11000)])

    def test_ranks_and_times_clip_both(self):
        for table in [rtrace.spans, rtrace.profile]:
            for ranks, start in [("0", 4000), (0, 3999.9), (range(1), "4us")]:
                found = self.rows(table(self.trace, ranks=ranks, start=start, end="8us"), "name", "exclusive_ns")
                self.assertEqual(found, [("inner", 1000), ("outer", 3000)])

    def test_an_empty_profile_keeps_its_columns(self):
        empty = rtrace.profile(self.trace, ranks=1, start="6us")
        self.assertEqual(list(empty.columns), list(rtrace.profile(self.trace).columns))
        self.assertEqual(len(empty.nlargest(10, "exclusive_ns")), 0)

    def test_a_run_without_samples_has_no_functions(self):
        functions = rtrace.functions(self.trace)
        self.assertEqual(len(functions.nlargest(10, "self_ns")), 0)
        self.assertIn("binary", functions.columns)

    def test_an_error_names_the_file(self):
        self.assertRaisesRegex(rtrace.Error, "--absent: No such file", rtrace.spans, "--absent")
