"""A run's timeline, as a picture that a notebook shows."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from ._command import Ranks, RunPath, Time, output_of, scope


@dataclass(frozen=True)
class Picture:
    """A picture of a timeline. A notebook shows it where it is a cell's value."""

    png: bytes = field(repr=False)

    def _repr_png_(self) -> bytes:
        return self.png


def timeline(
    path: RunPath,
    *,
    ranks: Ranks = None,
    start: Time = None,
    end: Time = None,
    run: str | None = None,
    width: int = 1200,
    theme: str = "light",
) -> Picture:
    """The timeline as `rtrace render` draws it. `width` is in pixels, and the rest is as for `spans`."""
    with tempfile.TemporaryDirectory(prefix="rtrace-") as folder:
        picture = Path(folder, "timeline.png")
        flags = {**scope(ranks, start, end, run), "width": str(width), "theme": theme, "output": str(picture)}
        output_of(["render"], [path], flags, stacklevel=2)
        return Picture(picture.read_bytes())
