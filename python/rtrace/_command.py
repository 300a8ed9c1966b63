"""Running the command, through which all reading goes."""

from __future__ import annotations

import os
import subprocess
import warnings
from collections.abc import Iterable
from typing import Union

RunPath = Union[str, "os.PathLike[str]"]
Ranks = Union[int, str, Iterable[int], None]
Time = Union[float, str, None]
Flags = dict[str, Union[str, None]]


class Error(Exception):
    """The run cannot be read. The text names the file and the cause."""


def _program() -> str:
    """The command that came in this wheel, whether or not it is on the PATH."""
    from importlib import metadata

    try:
        own = [str(file.locate()) for file in metadata.files("rtrace") or [] if file.name == "rtrace"]
    except metadata.PackageNotFoundError:
        own = []
    return next(filter(os.path.isfile, own), "rtrace")


def output_of(words: list[str], paths: list[RunPath], flags: Flags, *, stacklevel: int) -> str:
    """What the command prints. Its warnings become Python's, at the frame that `stacklevel` counts from the caller."""
    given = [f"--{flag}={value}" for flag, value in flags.items() if value is not None]
    command = [_program(), *words, *given, "--", *(os.fspath(path) for path in paths)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    said = [line.removeprefix("rtrace: ") for line in done.stderr.splitlines()]
    if done.returncode != 0:
        raise Error("\n".join(said) or f"rtrace ended with status {done.returncode}")
    for line in said:
        if line.startswith("warning: "):
            warnings.warn(line.removeprefix("warning: "), stacklevel=stacklevel + 1)
    return done.stdout


def _in_ns(time: Time) -> str | None:
    return time if time is None or isinstance(time, str) else f"{round(time)}ns"


def scope(ranks: Ranks, start: Time, end: Time, run: str | None) -> Flags:
    """The flags that select a part of a run."""
    if ranks is not None and not isinstance(ranks, str):
        ranks = ",".join(map(str, ranks)) if isinstance(ranks, Iterable) else str(ranks)
    return {"ranks": ranks, "from": _in_ns(start), "to": _in_ns(end), "run": run}
