/*
 * Ranks that sleep, and then exchange with both neighbours. There is no collective, so a delay
 * travels from rank to rank, and there may be more ranks than cores.
 *
 *   ring STEPS BYTES MS
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static char out[1 << 20], in[2][sizeof(out)];
    int rank, size;

    if (4 != argc || (size_t) atoi(argv[2]) > sizeof(out)) {
        (void) fputs("usage: ring STEPS BYTES MS, with at most 1 MiB\n", stderr);
        return 2;
    }
    const int steps = atoi(argv[1]), bytes = atoi(argv[2]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);

    const int neighbours[2] = {(rank + 1) % size, (rank + size - 1) % size};
    for (int step = 0; step < steps; step++) {
        MPI_Request requests[4];

        usleep((useconds_t) (atof(argv[3]) * 1000));
        for (int i = 0; i < 2; i++) {
            MPI_Irecv(in[i], bytes, MPI_BYTE, neighbours[!i], i, MPI_COMM_WORLD, &requests[i]);
            MPI_Isend(out, bytes, MPI_BYTE, neighbours[i], i, MPI_COMM_WORLD, &requests[2 + i]);
        }
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
    return MPI_Finalize();
}
