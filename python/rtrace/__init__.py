"""Regions for Python programs, and rtrace's traces as pandas tables."""

from ._command import Error
from ._regions import counter, mark, region
from ._tables import call_tree, counters, findings, functions, messages, profile, samples, spans
from ._timeline import Picture, timeline

__all__ = [
    "Error",
    "Picture",
    "call_tree",
    "counter",
    "counters",
    "findings",
    "functions",
    "mark",
    "messages",
    "profile",
    "region",
    "samples",
    "spans",
    "timeline",
]
