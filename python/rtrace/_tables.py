"""A run's tables, as pandas data frames."""

from __future__ import annotations

import importlib.util
import json
import os
import tempfile
from typing import TYPE_CHECKING

from ._command import Flags, Ranks, RunPath, Time, output_of, scope

if TYPE_CHECKING:
    import pandas

# A table's warnings belong to the line that asked for it, which is two frames above the helper that runs the command.
_USERS_FRAME = 3


def _columns(*, texts: str = "", integers: str = "", flags: str = "") -> dict[str, str]:
    """The type of each column that a table has even with no rows. Each argument has names with spaces between them."""
    kinds = [(texts, "object"), (integers, "int64"), (flags, "bool")]
    return {name: kind for names, kind in kinds for name in names.split()}


_REGIONS = _columns(
    texts="name kind category",
    integers="calls throttled total_ns inclusive_ns exclusive_ns min_ns max_ns unfinished bytes",
)
_FUNCTIONS = _columns(texts="name binary file", integers="samples total_ns self_ns self_error_ns", flags="inlined")
_FINDINGS = _columns(texts="kind region text next_step", integers="lost_ns gain_ns cause_rank")
_NODES = _columns(texts="path name kind category", integers="id parent calls inclusive_ns exclusive_ns")


def _need(*modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise ImportError(f"this table needs another package: pip install {' '.join(modules)}")


def _converted(path: RunPath, ending: str, flags: Flags) -> pandas.DataFrame:
    """The Parquet table that `rtrace convert` writes under a name with this ending."""
    _need("pandas", "pyarrow")
    import pandas

    with tempfile.TemporaryDirectory(prefix="rtrace-") as folder:
        table = os.path.join(folder, f"table{ending}")
        output_of(["convert"], [path, table], flags, stacklevel=_USERS_FRAME)
        return pandas.read_parquet(table)


def _printed(path: RunPath, command: str, key: str, columns: dict[str, str], flags: Flags) -> pandas.DataFrame:
    """The rows under `key` in a command's JSON."""
    _need("pandas")
    import pandas

    rows = json.loads(output_of([*command.split(), "--json"], [path], flags, stacklevel=_USERS_FRAME))[key]
    return pandas.DataFrame(rows) if rows else pandas.DataFrame(columns=list(columns)).astype(columns)


def spans(
    path: RunPath, *, ranks: Ranks = None, start: Time = None, end: Time = None, run: str | None = None
) -> pandas.DataFrame:
    """A row for each span. `ranks` is like "0,4-7" or [0, 4], a time is nanoseconds or like "1.5s", and `run` is a tag."""
    return _converted(path, ".parquet", scope(ranks, start, end, run))


def samples(
    path: RunPath, *, ranks: Ranks = None, start: Time = None, end: Time = None, run: str | None = None
) -> pandas.DataFrame:
    """A row for each sample, with its stack. It takes what `spans` does."""
    return _converted(path, ".samples.parquet", scope(ranks, start, end, run))


def messages(
    path: RunPath, *, ranks: Ranks = None, start: Time = None, end: Time = None, run: str | None = None
) -> pandas.DataFrame:
    """A row for each message. It takes what `spans` does."""
    return _converted(path, ".messages.parquet", scope(ranks, start, end, run))


def counters(
    path: RunPath, *, ranks: Ranks = None, start: Time = None, end: Time = None, run: str | None = None
) -> pandas.DataFrame:
    """A row for each value of a counter. It takes what `spans` does."""
    return _converted(path, ".counters.parquet", scope(ranks, start, end, run))


def profile(
    path: RunPath, *, ranks: Ranks = None, start: Time = None, end: Time = None, run: str | None = None
) -> pandas.DataFrame:
    """A row for each region, summed over threads and ranks. It takes what `spans` does."""
    return _printed(path, "profile", "regions", _REGIONS, scope(ranks, start, end, run))


def functions(
    path: RunPath, *, ranks: Ranks = None, start: Time = None, end: Time = None, run: str | None = None
) -> pandas.DataFrame:
    """A row for each sampled function, hottest first. Its times are estimates. It takes what `spans` does."""
    return _printed(path, "profile --functions", "functions", _FUNCTIONS, scope(ranks, start, end, run))


def call_tree(
    path: RunPath, *, ranks: Ranks = None, start: Time = None, end: Time = None, run: str | None = None
) -> pandas.DataFrame:
    """A row for each call path, before those under it. It takes what `spans` does."""
    return _printed(path, "profile --tree", "nodes", _NODES, scope(ranks, start, end, run))


def findings(
    path: RunPath, *, ranks: Ranks = None, start: Time = None, end: Time = None, run: str | None = None
) -> pandas.DataFrame:
    """A row for each finding of `rtrace analyze`, from the largest gain. It takes what `spans` does."""
    return _printed(path, "analyze", "findings", _FINDINGS, scope(ranks, start, end, run))
