"""The traffic of ring.f90. mpi4py asks for MPI_THREAD_MULTIPLE."""
from mpi4py import MPI

world = MPI.COMM_WORLD
if world.rank == 0:
    world.Ssend(bytes(80), 1, 1)
    world.Mprobe(1, 2).Recv(bytearray(12))
else:
    world.Recv(bytearray(80), 0, 1)
    world.Isend(bytes(12), 0, 2).Wait()
