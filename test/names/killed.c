/* Rank 1 leaves MPI for good. Rank 0 makes a later call, and then aborts the job with status 3. */
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (1 == rank) {
        close(creat("left", 0600));
        pause();
    }
    while (0 != access("left", F_OK)) {
        usleep(5000);
    }
    usleep(500000);
    MPI_Barrier(MPI_COMM_SELF);
    return MPI_Abort(MPI_COMM_WORLD, 3);
}
