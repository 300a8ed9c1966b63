"""An MPI job whose rank 1 is late, in Python or in BLAS as the first argument says."""

import sys
import time

import numpy
from mpi4py import MPI

MATRIX = numpy.ones((400, 400))


def in_python() -> None:
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        for _ in range(20_000):
            pass


def in_blas() -> None:
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        MATRIX @ MATRIX


def exchange() -> None:
    MPI.COMM_WORLD.Barrier()  # EXCHANGE


def finish() -> None:
    MPI.COMM_WORLD.Barrier()


exchange()
for _ in range(10):
    if MPI.COMM_WORLD.rank == 1:
        globals()[sys.argv[1]]()
    exchange()
finish()
