"""Prints the sum of 1..size, and the library that added it up."""
from mpi4py import MPI

world = MPI.COMM_WORLD
total = world.allreduce(world.rank + 1)
if world.rank == 0:
    with open("/proc/self/maps") as maps:
        print(total, next(line.split()[-1] for line in maps if "/libmpi.so" in line))
