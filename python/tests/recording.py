"""What the tests of recording share. They need only the standard library, so that they run on every Python."""

import collections
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

COMMAND = Path(sys.executable).with_name("rtrace")
MS = 1_000_000


class Run:
    """A folder of traces, and what the program that left them has printed."""

    def __init__(self, folder, done):
        self.folder = folder
        self.stdout = done.stdout
        self.stderr = done.stderr

    def output_of(self, *arguments):
        done = subprocess.run([COMMAND, *arguments, self.folder], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def info(self):
        return json.loads(self.output_of("info", "--json"))

    def regions(self):
        """The profile's rows for the program's own regions and functions."""
        rows = json.loads(self.output_of("profile", "--json"))["regions"]
        return [row for row in rows if row["category"] == "user"]

    def region(self, name):
        (row,) = [row for row in self.regions() if row["name"] == name]
        return row

    def calls(self, start=""):
        return {row["name"]: row["calls"] for row in self.regions() if row["name"].startswith(start)}

    def events(self):
        return [json.loads(line) for line in self.output_of("dump").splitlines()]

    def paths(self):
        """How often each path of the program's own spans, such as `main/solve`, was left."""
        names = set(self.calls())
        stacks = collections.defaultdict(list)
        paths = collections.Counter()
        for event in self.events():
            stack = stacks[event["pid"], event["track"]]
            if event["event"] == "enter" and event["name"] in names:
                stack.append(event["name"])
            elif event["event"] == "leave" and event["name"] in names:
                paths["/".join(stack)] += 1
                stack.pop()
        return paths

    def thread_names(self):
        return {track["name"] for track in self.info()["tracks"] if track["spans"]}


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()

    @classmethod
    def setUpClass(cls):
        cache = tempfile.TemporaryDirectory()
        cls.addClassCleanup(cache.cleanup)
        cls.cache = os.environ.get("XDG_CACHE_HOME", cache.name)

    def write(self, name, source):
        path = self.folder / name
        path.write_text(textwrap.dedent(source), encoding="utf-8")
        return path

    def run_script(self, source, *arguments, record=None, flags=(), environment=None):
        """Runs `source` as a script, under `rtrace record` if `record` is a list of its flags. The script must succeed."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        launcher = [] if record is None else [COMMAND, "record", "--sample=off", *record, "--"]
        command = [*launcher, sys.executable, *flags, self.write("script.py", source), *arguments]
        environment = {**os.environ, "XDG_CACHE_HOME": self.cache, **(environment or {})}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return Run(folder, done)

    def assert_clean(self, run):
        info = run.info()
        self.assertEqual((info["complete"], info["warnings"], info["unfinished"]), (True, [], 0))
