"""python_calls.py LOOP COUNT: prints the nanoseconds of its thread's processor time that each turn of that loop takes."""

import sys
import time


def empty():
    pass


def nothing(count):
    for _ in range(count):
        pass


def calls(count):
    for _ in range(count):
        empty()


def blocks_by_name(count):
    import rtrace

    for _ in range(count):
        with rtrace.region("block"):
            pass


def blocks_of_object(count):
    import rtrace

    region = rtrace.region("block")
    for _ in range(count):
        with region:
            pass


def blocks_in_calls(count):
    import rtrace

    def step():
        with rtrace.region("block"):
            pass

    for _ in range(count):
        step()


def decorated_calls(count):
    import rtrace

    decorated = rtrace.region(empty)
    for _ in range(count):
        decorated()


loop = globals()[sys.argv[1]]
count = int(sys.argv[2])
loop(1000)
began = time.thread_time_ns()
loop(count)
print((time.thread_time_ns() - began) / count)
