"""Passes buffers and objects round a ring of ranks, and sums the ranks."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
after, before = (world.rank + 1) % world.size, (world.rank - 1) % world.size
for count in range(1, 6):
    request = world.Isend(array("d", [0.0] * count), after, tag=1)
    world.Recv(array("d", [0.0] * 8), before, tag=1)
    request.Wait()
request = world.isend({"from": world.rank}, after, tag=2)
assert world.recv(source=MPI.ANY_SOURCE, tag=2) == {"from": before}
request.wait()
total = array("i", [world.rank])
world.Allreduce(MPI.IN_PLACE, total)
if world.rank == 0:
    print(total[0])
