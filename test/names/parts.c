/* Calls that MPI makes in parts: each shape of MPI_Sendrecv five times, and MPI_Startall. */
#include <mpi.h>

static void exchange(int to, int from)
{
    int numbers[2] = {0};

    MPI_Sendrecv(&numbers[0], 1, MPI_INT, to, 0, &numbers[1], 1, MPI_INT, from, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Request requests[2];
    int numbers[2] = {0};
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int peer = 1 - rank;
    MPI_Send_init(&numbers[0], 1, MPI_INT, peer, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Recv_init(&numbers[1], 1, MPI_INT, peer, 1, MPI_COMM_WORLD, &requests[1]);
    for (int i = 0; i < 5; i++) {
        exchange(peer, peer);
        exchange(0 == rank ? MPI_PROC_NULL : peer, 0 == rank ? peer : MPI_PROC_NULL);
        exchange(0 == rank ? peer : MPI_PROC_NULL, 0 == rank ? MPI_PROC_NULL : peer);
        MPI_Startall(2, requests);
        /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it knows no persistent request. */
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    return MPI_Finalize();
}
