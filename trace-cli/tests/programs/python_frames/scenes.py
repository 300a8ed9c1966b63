"""Python whose time is planted. The first argument names a scene."""

import gc
import math
import multiprocessing
import os
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator


def burn(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(20_000):  # BURNING
            pass


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


class Größe:
    def __init__(self) -> None:
        burn(0.2)


def produce() -> Iterator[int]:
    burn(0.2)
    yield 1


def key(_: int) -> float:
    burn(0.1)
    return 0.0


def in_thread() -> None:
    burn(0.2)


def in_child() -> None:
    burn(0.3)


def shapes() -> None:
    Größe()
    list(produce())
    sorted([1, 2], key=key)
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join()


def compress(data: bytes) -> None:
    zlib.crc32(data)


def add() -> None:
    for _ in range(300):
        pass


def alternate() -> None:
    """Changes between native code and Python every few microseconds, which a late read of the frames would confuse."""
    data = bytes(20_000)
    end = time.thread_time() + 1
    while time.thread_time() < end:
        for _ in range(500):
            compress(data)
            add()


def generated() -> None:
    """Runs two functions whose code objects are likely to have one address."""
    for name in ["first", "second"]:
        names = {"burn": burn}
        exec(f"def {name}(): burn(0.2)\n{name}()", names)  # noqa: S102
        del names
        gc.collect()


def descend(depth: int) -> int:
    if depth == 0:
        burn(0.2)
        return 0
    return descend(depth - 1) + 1


def deep() -> None:
    assert sys.version_info >= (3, 12)
    sys.setrecursionlimit(10**6)
    print(descend(200_000), sys.is_stack_trampoline_active(), os.path.exists(f"/tmp/perf-{os.getpid()}.map"))


def contend() -> None:
    threads = [threading.Thread(target=burn, args=[0.3]) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def recursion() -> None:
    fib(18)


def arithmetic() -> None:
    total = 0.0
    for number in range(10_000):
        total += math.sqrt(number)


def text() -> None:
    "".join([str(number) for number in range(2_000)])


def mixture() -> None:
    end = time.thread_time() + 3
    while time.thread_time() < end:
        recursion()
        arithmetic()
        text()


def calls() -> None:
    fib(int(sys.argv[2]))


def plain() -> None:
    burn(0.6)


scene: Callable[[], None] = globals()[sys.argv[1]]
scene()
