"""Keeping the time tables of `multiprocessing`'s workers whole.

A pool kills its workers once it has their results. A trace survives that, but a time table has only what was last written.
So in time mode a worker writes its table before it sends anything.
"""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from ._library import library

# The bit of `rtrace_mode` that stands for a time table.
_TIME_MODE = 2


@functools.cache
def watch() -> None:
    """Sees to this process and to those that it forks. The options are read now, if they have not been."""
    if library.rtrace_mode() & _TIME_MODE:
        _wrap_sending_if_used()
        os.register_at_fork(after_in_child=_wrap_sending_if_used)


def _wrap_sending_if_used() -> None:
    if "multiprocessing" in sys.modules:
        _wrap_sending()


@functools.cache
def _wrap_sending() -> None:
    import multiprocessing.connection

    connection_class: Any = multiprocessing.connection.Connection
    original = connection_class.send_bytes

    @functools.wraps(original)
    def send_bytes(*args: Any, **kwargs: Any) -> Any:
        # The daemons are the processes that `multiprocessing` kills.
        if multiprocessing.current_process().daemon:
            library.rtrace_flush()
        return original(*args, **kwargs)

    connection_class.send_bytes = send_bytes
