/*
 * steps BYTES EXTRA_MS: ten steps of work, a halo and a reduction. The ranks share the work, which
 * is sleep, and rank 1 has so much more in each step.
 */
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

#define WORK_MS 80

static char out[1 << 20];
static char in[1 << 20];

/* In a build whose lines are one further down, the first call has the line of the second. */
static void exchange(int bytes, int to, int from, MPI_Comm comm)
{
    MPI_Status *none = MPI_STATUS_IGNORE;

    MPI_Sendrecv(out, bytes, MPI_BYTE, to, 0, in, bytes, MPI_BYTE, from, 0, comm, none);
    MPI_Sendrecv(out, 8, MPI_BYTE, from, 1, in, 8, MPI_BYTE, to, 1, comm, none);
}

int main(int argc, char **argv)
{
    int rank;
    int size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int bytes = (int) strtol(argv[1], NULL, 10);
    const long work_ms = WORK_MS / size + (1 == rank ? strtol(argv[2], NULL, 10) : 0);

    for (int step = 0; step < 10; step++) {
        nanosleep(&(struct timespec){.tv_nsec = work_ms * 1000000}, NULL);
        exchange(bytes, (rank + 1) % size, (rank + size - 1) % size, MPI_COMM_WORLD);
        MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
