"""Regions for Python programs, and rtrace's traces as pandas tables."""

from ._regions import counter, mark, region
from ._tables import Error, functions, profile, spans

__all__ = ["Error", "counter", "functions", "mark", "profile", "region", "spans"]
