/*
 * Rank 1 is late for an exchange, and then both make calls whose counts are known. Rank 0 then
 * waits in a barrier, from a file with an odd name, until a file named `go` appears.
 */
#include <mpi.h>
#include <unistd.h>

static char buffer[2][1000];
static int peer;

static void exchange(void)
{
    MPI_Sendrecv(buffer[0], 100, MPI_BYTE, peer, 7, buffer[1], 1000, MPI_BYTE, peer, 7,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send_late(void)
{
    usleep(400000);
    MPI_Send(buffer[0], 100, MPI_BYTE, peer, 7, MPI_COMM_WORLD);
    MPI_Recv(buffer[1], 100, MPI_BYTE, peer, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void poll_in_turn(void)
{
    MPI_Request request;
    int found;

    MPI_Irecv(buffer[1], 10, MPI_BYTE, peer, 8, MPI_COMM_WORLD, &request);
    for (int i = 0; i < 500; i++) {
        MPI_Test(&request, &found, MPI_STATUS_IGNORE);
        MPI_Iprobe(peer, 9, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Ssend(buffer[0], 10, MPI_BYTE, peer, 8, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void odd(void);

int main(int argc, char **argv)
{
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = 1 - rank;
    MPI_Allreduce(MPI_IN_PLACE, buffer[0], 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    for (int i = 0; i < 3; i++) {
        (0 == rank ? exchange : send_late)();
    }
    poll_in_turn();
    while (1 == rank && 0 != access("go", F_OK)) {
        usleep(5000);
    }
    odd();
    MPI_Finalize();
    return 0;
}

static void odd(void)
{
#line 5 "=<b>\"{}\",%41\t\n\033[31m.c"
    MPI_Barrier(MPI_COMM_WORLD);
}
