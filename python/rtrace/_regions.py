"""Regions, marks and counters.

The usual cases are built-in functions, which the library adds to this module: see `trace-adapters/src/python/regions.rs`.
"""

from __future__ import annotations

import functools
import inspect
import numbers
import sys
from collections.abc import Callable, Generator
from types import CodeType, FrameType, FunctionType
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from . import _blocks, _workers
from ._library import ENTERING_HELPERS, add_builtins, encoded, library

F = TypeVar("F", bound=Callable[..., Any])
# An attribute's key, the code of its type, and its value.
Attribute = tuple[bytes, int, object]

_INTEGER, _FLOAT, _TEXT = range(3)
_MAX_ATTRIBUTES = 32
# A cache is emptied once it has this many entries, since a program may make names and functions without end.
_CACHE_SIZE = 4096
_SUSPENDABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# The functions that enter or leave a region for their callers: those of a context manager, and of an `ExitStack`.
_HELPERS = {*ENTERING_HELPERS, "__exit__", "__aenter__", "__aexit__", "enter_async_context"}
_WRAPPER_SOURCE = """
def make(_rtrace_function, _rtrace_region, _rtrace_start, _rtrace_end):
    def plain({parameters}):
        _rtrace_start(_rtrace_region)
        try:
            return _rtrace_function({parameters})
        finally:
            _rtrace_end(_rtrace_region)
    return plain
"""

# The regions that `region` gives again without calling `make_region`.
regions_by_name: dict[str, Region] = {}
# Whether a block can be suspended, by the id of its code and its offset. The code is kept so that its id stays its own.
_known_blocks: dict[tuple[int, int], tuple[CodeType, bool]] = {}

if TYPE_CHECKING:

    @overload
    def region(name: str, /, **attributes: object) -> Region: ...
    @overload
    def region(function: F, /, **attributes: object) -> F: ...
    def region(name_or_function: str | F, /, **attributes: object) -> Region | F: ...
    def start(region: Region, /) -> None: ...
    def end(region: Region, /) -> None: ...
    def begin_async(region: Region, /) -> int: ...
    def name_thread() -> None: ...
    def records_calls() -> int: ...


class Region:
    """A named part of the program. Any number of threads and tasks may be in one at once."""

    __slots__ = ("__weakref__", "_attributes", "_blocks", "_file", "_id", "_line", "_name")

    def __init__(self, name: str, attributes: tuple[Attribute, ...] = (), file: str = "", line: int = 0) -> None:
        self._name = name
        self._attributes = attributes
        self._file = file
        self._line = line
        # Defining a name makes the trace's file, so that waits until the region is first entered.
        self._id = 0
        # The open blocks that did not take the fast path, by the id of the frame that each belongs to. A block is the handle
        # of its asynchronous span, or `None` if its span is on its thread.
        self._blocks: dict[int, list[int | None]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Region, (self._name, self._attributes, self._file, self._line)

    if TYPE_CHECKING:

        def __enter__(self) -> None: ...
        def __exit__(self, *_: object) -> None: ...

    async def __aenter__(self) -> None:
        self._open_block(sys._getframe(), begin_async(self))

    async def __aexit__(self, *_: object) -> None:
        self._close_block(sys._getframe())

    def __call__(self, function: F) -> F:
        if isinstance(function, (staticmethod, classmethod)):
            return cast(F, type(function)(self(function.__func__)))
        code = getattr(function, "__code__", None)
        if isinstance(code, CodeType):
            return _decorated(function, Region(self._name, self._attributes, code.co_filename, code.co_firstlineno))
        return _decorated(function, self)

    def _define(self) -> int:
        """Gives the region its id. The library calls this."""
        self._id = _id_of(self._name, self._file, self._line)
        return self._id

    def _enter_slowly(self) -> None:
        """`__enter__`, for a caller that is a generator, a coroutine or a helper."""
        caller = sys._getframe(1)
        if _nests_in_thread(caller):
            start(self)
            self._open_block(caller, None)
        else:
            self._open_block(caller, begin_async(self))

    def _exit_slowly(self) -> None:
        """`__exit__`, while any block is open that did not take the fast path."""
        caller = sys._getframe(1)
        if caller.f_code.co_flags & _SUSPENDABLE or caller.f_code.co_name in _HELPERS:
            self._close_block(caller)
        else:
            end(self)

    def _open_block(self, frame: FrameType, handle: int | None) -> None:
        self._blocks.setdefault(id(_owner(frame)), []).append(handle)

    def _close_block(self, frame: FrameType) -> None:
        owner = id(_owner(frame))
        if owner not in self._blocks:
            # One function has entered the block, and another leaves it. The latest block is the best guess.
            owner = next(reversed(list(self._blocks)), owner)
        handles = self._blocks.pop(owner, None) or [None]
        handle = handles.pop()
        if handles:
            self._blocks[owner] = handles
        if handle is None:
            end(self)
        else:
            library.rtrace_async_end(handle)


@functools.lru_cache(_CACHE_SIZE)
def _id_of(name: str, file: str, line: int) -> int:
    _workers.watch()
    return int(library.rtrace_define_(None, encoded(name), encoded(file), line))


def _owner(frame: FrameType) -> FrameType:
    """The frame whose `with` statement has led to `frame`, which may be that frame itself."""
    while frame.f_code.co_name in _HELPERS and frame.f_back:
        frame = frame.f_back
    return frame


def _nests_in_thread(frame: FrameType) -> bool:
    """Whether the block that `frame` is opening is sure to end before any span that is open on the thread now."""
    while True:
        caller = frame.f_back
        if frame.f_code.co_name in ENTERING_HELPERS:
            # The block outlasts the helper's call.
            if records_calls():
                return False
        elif not _can_be_suspended(frame):
            return True
        elif caller is None or caller.f_code.co_name != "__enter__":
            # Only the generator of a `contextmanager` is known to be resumed in order.
            return False
        if caller is None:
            return True
        frame = caller


def _can_be_suspended(frame: FrameType) -> bool:
    """Whether the block that `frame` is opening has an `await` or a `yield`."""
    code = frame.f_code
    if not code.co_flags & _SUSPENDABLE:
        return False
    place = (id(code), frame.f_lasti)
    known = _known_blocks.get(place)
    if known is None:
        known = (code, _blocks.can_be_suspended(code, frame.f_lasti))
        _remember(_known_blocks, place, known)
    return known[1]


def _remember(cache: dict[Any, Any], key: object, value: object) -> None:
    if len(cache) >= _CACHE_SIZE:
        cache.clear()
    cache[key] = value


def _decorated(function: F, region: Region) -> F:
    def plain(*args: Any, **kwargs: Any) -> Any:
        start(region)
        try:
            return function(*args, **kwargs)
        finally:
            end(region)

    # These two run by turns with others, so they cannot nest in their thread's regions.
    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        handle = begin_async(region)
        try:
            return await function(*args, **kwargs)
        finally:
            library.rtrace_async_end(handle)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        handle = begin_async(region)
        try:
            return (yield from function(*args, **kwargs))
        finally:
            library.rtrace_async_end(handle)

    if inspect.isasyncgenfunction(function):
        raise TypeError("rtrace.region cannot decorate an asynchronous generator; use `async with` inside it")
    if inspect.iscoroutinefunction(function):
        return cast(F, functools.wraps(function)(coroutine))
    if inspect.isgeneratorfunction(function):
        return cast(F, functools.wraps(function)(generator))
    return cast(F, functools.wraps(function)(_with_same_parameters(function, region) or plain))


def _with_same_parameters(function: object, region: Region) -> Callable[..., Any] | None:
    """A wrapper without `*args` and `**kwargs`, which cost as much as the region, if the function's parameters are plain."""
    if not isinstance(function, FunctionType):
        return None
    code = function.__code__
    parameters = code.co_varnames[: code.co_argcount]
    if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS) or code.co_kwonlyargcount or code.co_posonlyargcount:
        return None
    if not all(name.isidentifier() and not name.startswith("_rtrace_") for name in parameters):
        return None
    wrapper = _wrapper_maker(parameters)(function, region, start, end)
    wrapper.__defaults__ = function.__defaults__
    return wrapper


@functools.lru_cache(_CACHE_SIZE)
def _wrapper_maker(parameters: tuple[str, ...]) -> Callable[..., FunctionType]:
    source = _WRAPPER_SOURCE.format(parameters=", ".join(parameters))
    namespace: dict[str, Any] = {"__name__": __name__}
    exec(compile(source, "<rtrace.region>", "exec"), namespace)  # noqa: S102 (only parameters' names are put in)
    return cast("Callable[..., FunctionType]", namespace["make"])


def _attribute(key: str, value: Any) -> Attribute:
    # The test for the built-in types comes first because it is much the faster. NumPy's numbers pass the other.
    if isinstance(value, bool):
        return encoded(key), _TEXT, b"true" if value else b"false"
    if isinstance(value, (int, numbers.Integral)):
        if -(2**63) <= int(value) < 2**63:
            return encoded(key), _INTEGER, int(value)
    elif isinstance(value, (float, numbers.Real)):
        return encoded(key), _FLOAT, float(value)
    return encoded(key), _TEXT, encoded(str(value))


def make_region(values: tuple[Any, ...], keywords: tuple[str, ...] | None) -> Any:
    """`region`, for all but a name that it knows. The last of `values` are those of the keyword arguments."""
    keywords = keywords or ()
    if len(values) != len(keywords) + 1:
        raise TypeError("rtrace.region takes one name or function, and then attributes as keyword arguments")
    if len(keywords) > _MAX_ATTRIBUTES:
        raise TypeError(f"a region takes at most {_MAX_ATTRIBUTES} attributes")
    named = values[0]
    attributes = tuple(map(_attribute, keywords, values[1:]))
    if isinstance(named, str):
        made = Region(named, attributes)
        if not attributes:
            _remember(regions_by_name, named, made)
        return made
    function = named.__func__ if isinstance(named, (staticmethod, classmethod)) else named
    if not callable(function):
        raise TypeError(f"rtrace.region takes a name or a function, not {type(named).__name__}")
    return Region(getattr(function, "__qualname__", None) or repr(function), attributes)(named)


def mark(name: str) -> None:
    """Records an instant."""
    name_thread()
    library.rtrace_mark(encoded(name))


def counter(name: str, value: float) -> None:
    """Records a counter's new value."""
    name_thread()
    library.rtrace_counter(encoded(name), float(value))


# The line is not 0, so that the id is the only slot that holds 0.
add_builtins(sys.modules[__name__], Region("", line=1))
