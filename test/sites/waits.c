/* waits COUNT: makes many calls from one site, once the file `go` is there, and never ends. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static __attribute__((noinline)) void many(long count)
{
    MPI_Status status;

    for (volatile long i = 0; i < count; i++) {
        MPI_Sendrecv_replace(NULL, 0, MPI_BYTE, 0, 0, 0, 0, MPI_COMM_SELF, &status); /* in many */
    }
}

int main(int argc, char **argv)
{
    MPI_Status status;
    int value;

    MPI_Init(&argc, &argv);
    many(1);
    while (0 != access("go", F_OK)) {
        usleep(1000);
    }
    many(strtol(argv[1], NULL, 10));
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &status); /* in main */
    return value;
}
