#!/usr/bin/env python3
"""Checks rtrace's CUDA path on a machine with a GPU, from prebuilt binaries.

    cargo build --release -p trace-cli -p sample-streams
    python3 samples/check_gpu.py target/release

It needs libnvrtc.so.12 and a CUPTI on the library path, and PyTorch in this Python.
"""

import json
import math
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

LAUNCHES = 20_000


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def expect(holds: bool, what: str) -> None:
    print(f"  {'ok' if holds else 'FAILED'}: {what}")
    if not holds:
        raise AssertionError(what)


class Trace:
    """One recorded run of a command."""

    def __init__(self, rtrace: Path, folder: str, *command: str | Path) -> None:
        self.rtrace = rtrace
        self.folder = tempfile.mkdtemp(dir=folder)
        record: list[str | Path] = [rtrace, "record", "--cuda", "-o", self.folder, "--", *command]
        done = subprocess.run(record, stdout=subprocess.PIPE, text=True, check=False)
        self.printed = done.stdout
        self.status = done.returncode

    def ask(self, *arguments: str) -> Any:
        return json.loads(output(self.rtrace, *arguments, self.folder, "--json"))

    def events(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in output(self.rtrace, "dump", self.folder).splitlines()]

    def kernels(self) -> list[dict[str, Any]]:
        return [kernel for device in self.ask("profile", "--device")["devices"] for kernel in device["kernels"]]


def check_sample(binaries: Path, folder: str) -> None:
    trace = Trace(binaries / "rtrace", folder, binaries / "sample-streams")
    expect(trace.status == 0 and trace.ask("info")["complete"], "it runs, and its trace is complete")
    theirs: dict[str, list[int]] = defaultdict(list)
    for _, stream, ns in map(str.split, trace.printed.splitlines()):
        theirs[stream].append(int(ns))
    events = trace.events()
    intervals = sorted((event for event in events if event["event"] == "interval"), key=lambda event: event["time_ns"])
    kernels = [event for event in intervals if event["name"] == "newton"]
    ours: dict[int, list[int]] = defaultdict(list)
    for kernel in sorted(kernels, key=lambda kernel: kernel["link"]):
        ours[kernel["track"]].append(kernel["duration_ns"])
    expect(list(map(len, ours.values())) == list(map(len, theirs.values())) == [4, 4, 4], "4 kernels on each of 3 streams")

    # Events also hold the time for which a kernel waits for the other streams' kernels.
    pairs = [pair for both in zip(ours.values(), theirs.values()) for pair in zip(*both)]
    expect(all(our <= their + 5000 for our, their in pairs), "no kernel is longer than its events say")
    worst = min(our[-1] / their[-1] for our, their in zip(ours.values(), theirs.values()))
    expect(worst > 0.9, f"those that ran alone take at least {worst:.1%} of what their events say")

    launched = {event["link"]: event["time_ns"] for event in events if event["event"] == "link_source"}
    in_order = all(kernel["time_ns"] >= launched.get(kernel["link"], math.inf) for kernel in kernels)
    expect(in_order, "every kernel has a launch, and starts after it")

    def ends(name: str) -> list[int]:
        return sorted(event["time_ns"] + event["duration_ns"] for event in intervals if event["name"] == name)

    # A part ends with its copy back. Events time the one, and CUPTI the other.
    parts = ends("part")
    copies = ends("memcpy DtoH")
    apart = max(abs(part - copy) for part, copy in zip(parts[-3:], copies[-3:]))
    expect(len(parts) == len(copies) == 12 and apart < 50_000, f"12 regions, of which the last end within {apart} ns of their copies")
    expect(trace.ask("profile", "--device")["devices"][0]["overlap_ns"] > 0, "copies overlap kernels")


def torch_child(how: str) -> None:
    """Runs a small model and then many tiny launches, and prints what it measured."""
    import torch

    def work() -> float:
        torch.manual_seed(0)
        values = torch.randn(1024, 1024, device="cuda")
        for _ in range(20):
            values = torch.relu(values @ values) / 1024
        tiny = torch.zeros(1, device="cuda").add_(1)
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(LAUNCHES):
            tiny.add_(1)
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / LAUNCHES * 1e6

    if how != "profiled":
        print(json.dumps({"launch_us": work()}), flush=True)
        if how == "killed":
            time.sleep(1)
            signal.raise_signal(signal.SIGKILL)
        return
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        launch_us = work()
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        profile.export_chrome_trace(file.name)
        kernels = [event for event in json.loads(Path(file.name).read_text())["traceEvents"] if event.get("cat") == "kernel"]
    counts = sorted(Counter(kernel["name"] for kernel in kernels).values())
    print(json.dumps({"launch_us": launch_us, "counts": counts, "total_ns": sum(kernel["dur"] for kernel in kernels) * 1000}))


def check_torch(binaries: Path, folder: str) -> None:
    child = [sys.executable, __file__, "--torch"]
    plain = [json.loads(output(*child, "plain")) for _ in range(3)]
    profiled = [json.loads(output(*child, "profiled")) for _ in range(3)]
    traces = [Trace(binaries / "rtrace", folder, *child, "plain") for _ in range(3)]
    for label, runs in [("alone", plain), ("rtrace", [json.loads(trace.printed) for trace in traces]), ("torch.profiler", profiled)]:
        print(f"  a launch, {label}: {statistics.median(run['launch_us'] for run in runs):.2f} us")
    kernels = traces[0].kernels()
    theirs = profiled[0]
    expect(sorted(kernel["calls"] for kernel in kernels) == theirs["counts"], "each kernel's count equals torch.profiler's")
    ratio = sum(kernel["total_ns"] for kernel in kernels) / theirs["total_ns"]
    expect(0.8 < ratio < 1.25, f"their time is {ratio:.2f} times torch.profiler's")
    killed = Trace(binaries / "rtrace", folder, *child, "killed").kernels()
    expect(sum(kernel["calls"] for kernel in killed) == sum(theirs["counts"]), "a killed job keeps its kernels")


def main(binaries: Path) -> int:
    print(output(binaries / "rtrace", "doctor"))
    checks: list[Callable[[Path, str], None]] = [check_sample, check_torch]
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        for check in checks:
            print(check.__name__, flush=True)
            try:
                check(binaries, folder)
            except (AssertionError, LookupError, ValueError, subprocess.CalledProcessError) as cause:
                print(f"  stopped: {cause}")
                failed += 1
    return failed


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--torch", how]:
            torch_child(how)
        case [binaries]:
            sys.exit(main(Path(binaries).resolve()))
        case _:
            sys.exit(__doc__)
