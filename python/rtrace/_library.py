"""Loading librtrace, and giving it what its built-in functions need to know of this interpreter."""

from __future__ import annotations

import ctypes
import sys
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

# The functions that enter a region for their callers. The library compares the addresses of these names.
ENTERING_HELPERS = (sys.intern("__enter__"), sys.intern("enter_context"))


class Layout(ctypes.Structure):
    """`Layout` in `trace-adapters/src/python/regions.rs`."""

    _fields_ = (
        ("region_id", ctypes.c_size_t),
        ("region_attributes", ctypes.c_size_t),
        ("region_blocks", ctypes.c_size_t),
        ("code_flags", ctypes.c_size_t),
        ("code_name", ctypes.c_size_t),
        ("helper_names", ctypes.c_size_t * 2),
    )


def _load() -> ctypes.PyDLL:
    # PyDLL keeps the GIL, so that a region does not change which thread runs next.
    # Under `rtrace record`, or in a program that links it, the library is there already.
    loaded = ctypes.PyDLL(None)
    if not hasattr(loaded, "rtrace_python_v1"):
        loaded = ctypes.PyDLL(str(Path(__file__).with_name("librtrace.so")))
    text = ctypes.c_char_p
    signatures: dict[str, tuple[list[Any], Any]] = {
        "rtrace_async_end": ([ctypes.c_ulonglong], None),
        "rtrace_counter": ([text, ctypes.c_double], None),
        "rtrace_define_": ([ctypes.c_void_p, text, text, ctypes.c_int], ctypes.c_uint),
        "rtrace_flush": ([], None),
        "rtrace_mark": ([text], None),
        "rtrace_mode": ([], ctypes.c_int),
        "rtrace_python_v1": ([ctypes.py_object, ctypes.py_object, ctypes.POINTER(Layout)], ctypes.c_int),
    }
    for name, (arguments, result) in signatures.items():
        function = getattr(loaded, name)
        function.argtypes = arguments
        function.restype = result
    return loaded


library = _load()


def encoded(text: str) -> bytes:
    """A name or a text, as the library takes it."""
    return text.replace("\0", "\\x00").encode(errors="backslashreplace")


def _offset_of(value: int, field_type: Any, holder: object) -> int:
    """Where `holder` keeps `value`. Looking for it spares the library a table of each version's structures."""
    size = ctypes.sizeof(field_type)
    for offset in range(object.__basicsize__, type(holder).__basicsize__ - size + 1, size):
        if field_type.from_address(id(holder) + offset).value == value:
            return offset
    raise ImportError(f"rtrace does not know this interpreter's {type(holder).__name__} objects")


def add_builtins(module: ModuleType, region: Any) -> None:
    """Has the library add its functions to `module`, and `__enter__` and `__exit__` to the class of `region`."""
    unusual_flags = 0x0155_0043
    code: CodeType = (lambda: None).__code__.replace(co_flags=unusual_flags, co_name="unusual name")
    layout = Layout(
        region_id=_offset_of(id(region._id), ctypes.c_size_t, region),
        region_attributes=_offset_of(id(region._attributes), ctypes.c_size_t, region),
        region_blocks=_offset_of(id(region._blocks), ctypes.c_size_t, region),
        code_flags=_offset_of(code.co_flags, ctypes.c_int, code),
        code_name=_offset_of(id(code.co_name), ctypes.c_size_t, code),
        helper_names=tuple(map(id, ENTERING_HELPERS)),
    )
    if not library.rtrace_python_v1(module, type(region), layout):
        raise ImportError("rtrace cannot find this interpreter's functions")
