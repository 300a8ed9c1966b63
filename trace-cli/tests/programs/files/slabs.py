"""Each rank writes its columns of a matrix with HDF5: independently, or with the argument `collective` together."""

import contextlib
import sys

import h5py
import numpy
from mpi4py import MPI

SIDE = 1024
world = MPI.COMM_WORLD
with h5py.File("matrix.h5", "w", driver="mpio", comm=world) as file:
    matrix = file.create_dataset("matrix", (SIDE, SIDE * world.size), "f8")
    with matrix.collective if sys.argv[1] == "collective" else contextlib.nullcontext():
        matrix[:, world.rank * SIDE : (world.rank + 1) * SIDE] = numpy.ones((SIDE, SIDE))
