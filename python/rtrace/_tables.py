"""Reading, through the command."""

from __future__ import annotations

import importlib.util
import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas

# What a profile has even with no rows.
_TEXTS = ["name", "kind", "category"]
_NUMBERS = ["calls", "throttled", "total_ns", "inclusive_ns", "exclusive_ns", "min_ns", "max_ns", "unfinished", "bytes"]
_FUNCTION_TEXTS = ["name", "binary", "file"]
_FUNCTION_NUMBERS = ["samples", "total_ns", "self_ns", "self_error_ns"]


class Error(Exception):
    """The run cannot be read. The text names the file and the cause."""


def _command() -> str:
    """The one that came in this wheel, whether or not it is on the PATH."""
    from importlib import metadata

    try:
        own = [str(file.locate()) for file in metadata.files("rtrace") or [] if file.name == "rtrace"]
    except metadata.PackageNotFoundError:
        own = []
    return next(filter(os.path.isfile, own), "rtrace")


def _need(*modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise ImportError(f"this table needs another package: pip install {' '.join(modules)}")


def _run(words: list[str], paths: list[str | os.PathLike[str]], **flags: str | None) -> str:
    given = [f"--{flag}={value}" for flag, value in flags.items() if value is not None]
    command = [_command(), *words, *given, "--", *(os.fspath(path) for path in paths)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    said = [line.removeprefix("rtrace: ") for line in done.stderr.splitlines()]
    if done.returncode != 0:
        raise Error("\n".join(said) or f"rtrace ended with status {done.returncode}")
    for line in said:
        if line.startswith("warning: "):
            warnings.warn(line.removeprefix("warning: "), stacklevel=3)
    return done.stdout


def _in_ns(time: float | str | None) -> str | None:
    return time if time is None or isinstance(time, str) else f"{round(time)}ns"


def _scope(
    ranks: int | str | Iterable[int] | None, start: float | str | None, end: float | str | None, run: str | None
) -> dict[str, str | None]:
    if ranks is not None and not isinstance(ranks, str):
        ranks = ",".join(map(str, ranks)) if isinstance(ranks, Iterable) else str(ranks)
    return {"ranks": ranks, "from": _in_ns(start), "to": _in_ns(end), "run": run}


def spans(
    path: str | os.PathLike[str],
    *,
    ranks: int | str | Iterable[int] | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
    run: str | None = None,
) -> pandas.DataFrame:
    """A row for each span. `ranks` is like "0,4-7" or [0, 4], a time is nanoseconds or like "1.5s", and `run` is a tag."""
    _need("pandas", "pyarrow")
    import pandas

    with tempfile.TemporaryDirectory(prefix="rtrace-") as folder:
        table = os.path.join(folder, "spans.parquet")
        _run(["convert"], [path, table], **_scope(ranks, start, end, run))
        return pandas.read_parquet(table)


def profile(
    path: str | os.PathLike[str],
    *,
    ranks: int | str | Iterable[int] | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
    run: str | None = None,
) -> pandas.DataFrame:
    """A row for each region, summed over threads and ranks. It takes what `spans` does."""
    _need("pandas")
    import pandas

    printed = _run(["profile", "--json"], [path], **_scope(ranks, start, end, run))
    regions = json.loads(printed)["regions"]
    if not regions:
        return pandas.DataFrame(columns=_TEXTS + _NUMBERS).astype(dict.fromkeys(_NUMBERS, "int64"))
    return pandas.DataFrame(regions)


def functions(
    path: str | os.PathLike[str],
    *,
    ranks: int | str | Iterable[int] | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
    run: str | None = None,
) -> pandas.DataFrame:
    """A row for each sampled function, hottest first. Its times are estimates. It takes what `spans` does."""
    _need("pandas")
    import pandas

    printed = _run(["profile", "--functions", "--json"], [path], **_scope(ranks, start, end, run))
    rows = json.loads(printed)["functions"]
    if not rows:
        types = {**dict.fromkeys(_FUNCTION_NUMBERS, "int64"), "inlined": "bool"}
        return pandas.DataFrame(columns=_FUNCTION_TEXTS + list(types)).astype(types)
    return pandas.DataFrame(rows)
