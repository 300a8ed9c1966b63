"""Recording, through librtrace."""

from __future__ import annotations

import ctypes
import functools
import inspect
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, TypeVar, cast, overload

F = TypeVar("F", bound=Callable[..., Any])


def _load() -> ctypes.PyDLL:
    # PyDLL keeps the GIL, so that a region does not change which thread runs next.
    # Under `rtrace record`, or in a program that links it, the library is there already.
    library = ctypes.PyDLL(None)
    if not hasattr(library, "rtrace_enter"):
        library = ctypes.PyDLL(str(Path(__file__).with_name("librtrace.so")))
    text, handle = ctypes.c_char_p, ctypes.c_ulonglong
    signatures: dict[str, list[Any]] = {
        "enter": [text],
        "leave": [text],
        "mark": [text],
        "counter": [text, ctypes.c_double],
        "async_begin": [text],
        "async_end": [handle],
    }
    for name, arguments in signatures.items():
        function = getattr(library, f"rtrace_{name}")
        function.argtypes, function.restype = arguments, handle if name == "async_begin" else None
    return library


_library = _load()


def _encoded(name: str) -> bytes:
    return name.replace("\0", "\\x00").encode(errors="backslashreplace")


class _Region:
    def __init__(self, name: str) -> None:
        self._name = _encoded(name)
        self._handles: list[int] = []

    def __enter__(self) -> None:
        _library.rtrace_enter(self._name)

    def __exit__(self, *_: object) -> None:
        _library.rtrace_leave(self._name)

    async def __aenter__(self) -> None:
        self._handles.append(_library.rtrace_async_begin(self._name))

    async def __aexit__(self, *_: object) -> None:
        _library.rtrace_async_end(self._handles.pop())

    def __call__(self, function: F) -> F:
        if isinstance(function, (staticmethod, classmethod)):
            return cast(F, type(function)(self(function.__func__)))
        name = self._name

        def plain(*args: Any, **kwargs: Any) -> Any:
            _library.rtrace_enter(name)
            try:
                return function(*args, **kwargs)
            finally:
                _library.rtrace_leave(name)

        # These two run by turns with others, so they cannot nest in their thread's regions.
        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            handle = _library.rtrace_async_begin(name)
            try:
                return await function(*args, **kwargs)
            finally:
                _library.rtrace_async_end(handle)

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            handle = _library.rtrace_async_begin(name)
            try:
                return (yield from function(*args, **kwargs))
            finally:
                _library.rtrace_async_end(handle)

        if inspect.isasyncgenfunction(function):
            raise TypeError("rtrace.region cannot decorate an asynchronous generator; use `async with` inside it")
        if inspect.iscoroutinefunction(function):
            return cast(F, functools.wraps(function)(coroutine))
        return cast(F, functools.wraps(function)(generator if inspect.isgeneratorfunction(function) else plain))


@overload
def region(name: str, /) -> _Region: ...
@overload
def region(function: F, /) -> F: ...
def region(named: str | F, /) -> _Region | F:
    """A region: `with region("a")`, `async with region("a")`, `@region("a")`, or `@region` for the function's own name."""
    if isinstance(named, str):
        return _Region(named)
    function = named.__func__ if isinstance(named, (staticmethod, classmethod)) else named
    if not callable(function):
        raise TypeError(f"rtrace.region takes a name or a function, not {type(named).__name__}")
    return _Region(getattr(function, "__qualname__", None) or repr(function))(named)


def mark(name: str) -> None:
    """Records an instant."""
    _library.rtrace_mark(_encoded(name))


def counter(name: str, value: float) -> None:
    """Records a counter's new value."""
    _library.rtrace_counter(_encoded(name), float(value))
