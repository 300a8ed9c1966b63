#!/usr/bin/env python3
"""Checks rtrace's CUDA and NCCL paths on a machine with a GPU, and leaves rtrace-gpu-check.tar.gz.

    python3 samples/check_gpu.py [FOLDER]

FOLDER has `rtrace` and `sample-streams`. With no FOLDER, Cargo builds both. This Python needs PyTorch for CUDA 12 or 13,
whose wheels bring all of NVIDIA's libraries that the checks use. The checks of NCCL's collectives need two GPUs.

The bundle has each check's result, and the small traces. Those name this host, its GPUs and the commands that ran.
"""

import json
import math
import os
import signal
import statistics
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

BUNDLE = Path("rtrace-gpu-check.tar.gz")
LARGEST_CAPTURE_BYTES = 1 << 20
TIMEOUT_S = 300

TIMED_LAUNCHES = 20_000
LAUNCHES = 50
GRAPH_NODES = 5
GRAPH_LAUNCHES = 7
ALL_REDUCES = 4
ELEMENTS = 1 << 18
# What PyTorch calls the kernels of `Tensor.add_`, and of `torch.cuda._sleep`.
ADD_KERNEL = "CUDAFunctorOnSelf_add"
SLEEP_KERNEL = "spin_kernel"


# The scenes, each of which runs in a process of its own.


def launch(count: int) -> None:
    """Launches so many tiny kernels, and waits for them."""
    import torch

    tiny = torch.zeros(1, device="cuda")
    for _ in range(count):
        tiny.add_(1)
    torch.cuda.synchronize()


def die_after(seconds: float) -> None:
    threading.Timer(seconds, os.kill, [os.getpid(), signal.SIGKILL]).start()


def profiled(work: Callable[[], None], export: Path) -> list[dict[str, Any]]:
    """The kernels that torch.profiler sees `work` run. Its trace goes to `export`."""
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        work()
    profile.export_chrome_trace(str(export))
    return [event for event in json.loads(export.read_text())["traceEvents"] if event.get("cat") == "kernel"]


def scene_machine() -> dict[str, Any]:
    import torch

    devices = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    gpus = [{"model": device.name, "uuid": str(getattr(device, "uuid", ""))} for device in devices]
    nccl = torch.cuda.nccl.version() if gpus else None
    return {"torch": torch.__version__, "cuda": torch.version.cuda, "nccl": nccl, "gpus": gpus}


def scene_model() -> dict[str, Any]:
    import torch

    torch.manual_seed(0)
    values = torch.randn(1024, 1024, device="cuda")
    for _ in range(20):
        values = torch.relu(values @ values) / 1024
    launch(1)
    start = time.perf_counter()
    launch(TIMED_LAUNCHES)
    return {"launch_us": (time.perf_counter() - start) / TIMED_LAUNCHES * 1e6}


def scene_profiled_model() -> dict[str, Any]:
    result: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        kernels = profiled(lambda: result.update(scene_model()), Path(folder) / "trace.json")
    result["counts"] = sorted(Counter(kernel["name"] for kernel in kernels).values())
    result["total_ns"] = sum(kernel["dur"] for kernel in kernels) * 1000
    return result


def scene_graph() -> None:
    import torch

    tiny = torch.zeros(1, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(GRAPH_NODES):
            tiny.add_(1)
    for _ in range(GRAPH_LAUNCHES):
        graph.replay()
    torch.cuda.synchronize()


def scene_immediate_exit() -> None:
    launch(LAUNCHES)
    os._exit(0)


def scene_hang() -> None:
    import torch

    tiny = torch.zeros(1, device="cuda").add_(1)
    # Loading a kernel may wait for the device, so both are loaded before the hang.
    torch.cuda._sleep(1)
    torch.cuda.synchronize()
    time.sleep(1)
    die_after(4)
    for _ in range(LAUNCHES - 1):
        tiny.add_(1)
    torch.cuda._sleep(1 << 40)
    tiny.add_(1)
    torch.cuda.synchronize()


def scene_own_profiler() -> dict[str, Any]:
    launch(LAUNCHES)
    kernels = profiled(lambda: launch(LAUNCHES), Path("torch-profiler.json"))
    launch(LAUNCHES)
    return {"kernels": len(kernels)}


def all_reduce(count: int) -> Any:
    """Joins the job, does so many all-reduces, and returns their tensor."""
    import torch

    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("nccl")
    values = torch.zeros(ELEMENTS, device="cuda")
    for _ in range(count):
        torch.distributed.all_reduce(values)
    torch.cuda.synchronize()
    return values


def scene_collectives() -> None:
    import torch

    torch.distributed.broadcast(all_reduce(ALL_REDUCES), 0)
    torch.cuda.synchronize()
    torch.distributed.destroy_process_group()


def scene_absent_rank() -> None:
    import torch

    values = all_reduce(1)
    die_after(4)
    if torch.distributed.get_rank() == 0:
        torch.distributed.all_reduce(values)
    with torch.cuda.nvtx.range("elsewhere"):
        time.sleep(60)


SCENES: list[Callable[[], Any]] = [
    scene_machine,
    scene_model,
    scene_profiled_model,
    scene_graph,
    scene_immediate_exit,
    scene_hang,
    scene_own_profiler,
    scene_collectives,
    scene_absent_rank,
]


def command_of(scene: Callable[[], Any], ranks: int = 0) -> list[str]:
    """The command that plays a scene: alone, or as so many ranks under torchrun."""
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}"]
    return [sys.executable, *(torchrun if ranks else []), str(Path(__file__).resolve()), "scene", scene.__name__]


# Running the scenes, and reading their traces.


class Skipped(Exception):
    """The machine lacks what a check needs."""


class Session:
    """The binaries, the folder that becomes the bundle, and the results so far."""

    def __init__(self, binaries: Path, scratch: Path) -> None:
        self.binaries = binaries
        self.scratch = scratch
        self.bundle = scratch / "rtrace-gpu-check"
        self.bundle.mkdir()
        self.environment = os.environ | {"LD_LIBRARY_PATH": library_path(scratch)}
        self.machine: dict[str, Any] = {}
        self.lines: list[str] = []

    def say(self, line: str) -> None:
        print(line, flush=True)
        self.lines.append(line)

    def expect(self, holds: bool, what: str) -> None:
        self.say(f"  {'ok' if holds else 'FAILED'}: {what}")

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        """Runs a command in the bundle's folder, and keeps what it says on standard error."""
        with (self.bundle / "stderr.txt").open("a") as log:
            return subprocess.run(
                command, cwd=self.bundle, env=self.environment, stdout=subprocess.PIPE, stderr=log, text=True, timeout=TIMEOUT_S, check=False
            )

    def output(self, *command: str | Path) -> str:
        done = self.run(*command)
        done.check_returncode()
        return done.stdout

    def play(self, scene: Callable[[], Any]) -> Any:
        """The result of a scene that is not recorded."""
        return last_json(self.output(*command_of(scene)))

    def need_gpus(self, count: int) -> None:
        if len(self.machine.get("gpus", [])) < count:
            raise Skipped(f"it needs PyTorch and {count} GPU{'s' * (count > 1)}")


class Trace:
    """One recorded run of a command. A small one goes into the bundle."""

    def __init__(self, session: Session, name: str, command: list[str], *flags: str) -> None:
        self.session = session
        self.rtrace = session.binaries / "rtrace"
        self.folder = tempfile.mkdtemp(dir=session.scratch)
        done = session.run(self.rtrace, "record", "--cuda", "--sample=off", "--io=off", *flags, "-o", self.folder, "--", *command)
        self.printed = done.stdout
        self.status = done.returncode
        capture = session.bundle / f"{name}.rtrace"
        capture.unlink(missing_ok=True)
        session.output(self.rtrace, "merge", self.folder, "-o", capture)
        if capture.stat().st_size > LARGEST_CAPTURE_BYTES:
            capture.unlink()

    def ask(self, *arguments: str) -> Any:
        return json.loads(self.session.output(self.rtrace, *arguments, self.folder, "--json"))

    def events(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.session.output(self.rtrace, "dump", self.folder).splitlines()]

    def kernels(self) -> list[dict[str, Any]]:
        return [kernel for device in self.ask("profile", "--device")["devices"] for kernel in device["kernels"]]

    def runs_of(self, part_of_name: str) -> int:
        return sum(kernel["calls"] for kernel in self.kernels() if part_of_name in kernel["name"])

    def expect_complete(self) -> None:
        info = self.ask("info")
        self.session.expect(self.status == 0 and info["complete"], f"it runs, and its trace is complete {info['warnings']}")


def last_json(printed: str) -> Any:
    return json.loads(printed.splitlines()[-1])


def library_path(scratch: Path) -> str:
    """A search path with NVIDIA's wheels of either CUDA version, in which the sample finds NVRTC by its plain name."""
    folders = [folder for entry in sys.path for folder in sorted(Path(entry).resolve().glob("nvidia/*/lib"))]
    toolkits = [Path(sys.prefix) / "lib", Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "lib64"]
    compilers = [library for folder in folders + toolkits for library in folder.glob("libnvrtc.so.1[23]")]
    links = scratch / "lib"
    links.mkdir()
    if compilers:
        (links / "libnvrtc.so").symlink_to(compilers[0])
        folders.append(compilers[0].parent)
    inherited = [os.environ["LD_LIBRARY_PATH"]] if os.environ.get("LD_LIBRARY_PATH") else []
    return ":".join([str(links), *map(str, folders), *inherited])


# The checks.


def check_sample(session: Session) -> None:
    """Kernels and regions, against CUDA's own events."""
    session.need_gpus(1)
    expect = session.expect
    trace = Trace(session, "sample", [str(session.binaries / "sample-streams")])
    trace.expect_complete()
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


def check_model(session: Session) -> None:
    """A PyTorch model against torch.profiler, with the cost of a launch under each."""
    session.need_gpus(1)
    plain = [session.play(scene_model) for _ in range(3)]
    theirs = [session.play(scene_profiled_model) for _ in range(3)]
    traces = [Trace(session, "model", command_of(scene_model)) for _ in range(3)]
    for label, runs in [("alone", plain), ("rtrace", [last_json(trace.printed) for trace in traces]), ("torch.profiler", theirs)]:
        session.say(f"  a launch, {label}: {statistics.median(run['launch_us'] for run in runs):.2f} us")
    trace = traces[0]
    trace.expect_complete()
    kernels = trace.kernels()
    session.expect(sorted(kernel["calls"] for kernel in kernels) == theirs[0]["counts"], "each kernel's count equals torch.profiler's")
    ratio = sum(kernel["total_ns"] for kernel in kernels) / theirs[0]["total_ns"]
    session.expect(0.8 < ratio < 1.25, f"their time is {ratio:.2f} times torch.profiler's")
    device = trace.ask("profile", "--device")["devices"][0]
    gpu = session.machine["gpus"][0]
    is_same = device["model"] == gpu["model"] and (device["uuid"] or "").endswith(gpu["uuid"])
    session.expect(is_same, f"the device is {device['model']}, {device['uuid']}, as PyTorch says")
    names = {region["name"] for region in trace.ask("profile")["regions"]}
    session.expect(not names & {"cudaGetDevice", "cudaGetLastError", "cuCtxGetCurrent"}, "getters are left out")


def check_graphs(session: Session) -> None:
    """A graph as a whole, and node by node. Its captured launches are not counted as lost."""
    session.need_gpus(1)
    whole = Trace(session, "graph-whole", command_of(scene_graph))
    whole.expect_complete()
    session.expect((whole.runs_of("CUDA graph"), whole.runs_of(ADD_KERNEL)) == (GRAPH_LAUNCHES, 0), "each launch is one span")
    nodes = Trace(session, "graph-nodes", command_of(scene_graph), "--cuda-graphs=nodes")
    nodes.expect_complete()
    session.expect(nodes.runs_of(ADD_KERNEL) == GRAPH_LAUNCHES * GRAPH_NODES, "with --cuda-graphs=nodes, each node is one")


def check_immediate_exit(session: Session) -> None:
    """A process that ends by _exit, as Python's workers do."""
    session.need_gpus(1)
    trace = Trace(session, "immediate-exit", command_of(scene_immediate_exit))
    trace.expect_complete()
    session.expect(trace.runs_of(ADD_KERNEL) == LAUNCHES, "it keeps its last kernels")


def check_hang(session: Session) -> None:
    """A process that is killed while a kernel hangs."""
    session.need_gpus(1)
    trace = Trace(session, "hang", command_of(scene_hang))
    finished = trace.runs_of(ADD_KERNEL)
    session.expect(finished == LAUNCHES, f"{finished} of the {LAUNCHES} kernels before the hung one are in the trace")
    unfinished = [(SLEEP_KERNEL in kernel["name"], kernel["later_launches"]) for kernel in trace.ask("stuck")["kernels"]]
    session.expect(unfinished == [(True, 1)], "stuck names the hung kernel, with one behind it")
    session.expect(trace.ask("info")["launches_without_work"] == 2, "info counts both")


def check_own_profiler(session: Session) -> None:
    """A program that starts torch.profiler while it is recorded."""
    session.need_gpus(1)
    untraced = session.play(scene_own_profiler)["kernels"]
    trace = Trace(session, "own-profiler", command_of(scene_own_profiler))
    traced = last_json(trace.printed)["kernels"]
    session.expect(traced == untraced > 0, f"torch.profiler has {traced} kernels, and {untraced} untraced")
    session.expect(trace.runs_of(ADD_KERNEL) == LAUNCHES, "rtrace has the kernels from before it")
    info = trace.ask("info")
    session.expect(not info["complete"] and "profiler" in " ".join(info["warnings"]), "the trace says what it lacks")


def check_nccl_start(session: Session) -> None:
    """NCCL with one rank, which starts the plugin and makes NVTX ranges, and has no collectives."""
    session.need_gpus(1)
    trace = Trace(session, "nccl-one-rank", command_of(scene_collectives, ranks=1))
    trace.expect_complete()
    starts = [region for region in trace.ask("profile")["regions"] if region["name"].startswith("ncclCommInit")]
    session.expect(sum(region["calls"] for region in starts) > 0, "the range of NCCL's start has ended")


def check_nccl_collectives(session: Session) -> None:
    """NCCL with two ranks."""
    session.need_gpus(2)
    trace = Trace(session, "nccl", command_of(scene_collectives, ranks=2))
    trace.expect_complete()
    parts: dict[int, list[dict[str, Any]]] = {0: [], 1: []}
    for event in trace.events():
        if event["event"] == "collective":
            parts[event["rank"]].append(event)
    wanted = [("all_reduce", 4 * ELEMENTS)] * ALL_REDUCES + [("broadcast", 4 * ELEMENTS)]
    for rank, own in parts.items():
        found = sorted((part["operation"], part["received_bytes"]) for part in own)
        session.expect(found == wanted, f"rank {rank}'s kernels have their collectives, with their sizes")
    first, second = ({(part["operation"], part["sequence"]) for part in own} for own in parts.values())
    session.expect(first == second and len(first) == len(wanted), "both ranks number them alike")


def check_nccl_hang(session: Session) -> None:
    """An all-reduce to which one of two ranks never comes."""
    session.need_gpus(2)
    stuck = Trace(session, "nccl-hang", command_of(scene_absent_rank, ranks=2)).ask("stuck")
    waits = [(wait["operation"], wait["callers"], wait["absent"]) for wait in stuck["collectives"]]
    session.expect(waits == [("all_reduce", [0], [1])], f"stuck names rank 1: {stuck['verdicts']}")


CHECKS = [
    check_sample,
    check_model,
    check_graphs,
    check_immediate_exit,
    check_hang,
    check_own_profiler,
    check_nccl_start,
    check_nccl_collectives,
    check_nccl_hang,
]
FAILURES = (OSError, LookupError, ValueError, ArithmeticError, subprocess.SubprocessError)


def outcome_of(check: Callable[[Session], None], session: Session) -> str:
    """Runs a check, and says whether it has passed, failed or been skipped."""
    session.say(f"{check.__name__}: {check.__doc__}")
    first_line = len(session.lines)
    try:
        check(session)
    except Skipped as lack:
        session.say(f"  skipped: {lack}")
        return "skipped"
    except FAILURES as cause:
        session.expect(False, f"it stopped with {cause!r}")
    return "failed" if any(line.startswith("  FAILED") for line in session.lines[first_line:]) else "passed"


def build() -> Path:
    """Builds the command and the sample, and returns their folder."""
    root = Path(__file__).resolve().parent.parent
    packages = ["--package", "trace-cli", "--package", "sample-streams"]
    subprocess.run(["cargo", "build", "--release", "--no-default-features", "--target-dir", "target", *packages], cwd=root, check=True)
    return root / "target/release"


def main(binaries: Path) -> int:
    """Runs every check. The status is 0 only if none has failed and some have passed."""
    with tempfile.TemporaryDirectory() as scratch:
        session = Session(binaries, Path(scratch))
        session.say(session.output(binaries / "rtrace", "--version") + session.output(binaries / "rtrace", "doctor"))
        try:
            session.machine = session.play(scene_machine)
        except FAILURES:
            session.say("PyTorch does not run in this Python. The bundle's stderr.txt says why.")
        outcomes = {check.__name__: outcome_of(check, session) for check in CHECKS}
        results = {"machine": session.machine, "outcomes": outcomes, "log": session.lines}
        (session.bundle / "results.json").write_text(json.dumps(results, indent=1))
        with tarfile.open(BUNDLE, "w:gz") as archive:
            archive.add(session.bundle, session.bundle.name)
    counts = Counter(outcomes.values())
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped. The results are in {BUNDLE}.")
    return int(counts["failed"] > 0 or counts["passed"] == 0)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["scene", name]:
            print(json.dumps({scene.__name__: scene for scene in SCENES}[name]()))
        case []:
            sys.exit(main(build()))
        case [folder] if Path(folder, "rtrace").is_file():
            sys.exit(main(Path(folder).resolve()))
        case _:
            sys.exit(__doc__)
