/*
 * Jobs of four ranks that hang, or only seem to. A rank that is late never comes.
 *
 *   circle     each rank receives from the next before it sends
 *   calls      rank 2 calls MPI_Allreduce where the others call MPI_Barrier
 *   any        ranks 0-2 wait for each other, but rank 0 would also take a message from late rank 3
 *   tree       rank 1 awaits a broadcast from late rank 0, and rank 2 awaits rank 1 before it joins
 *   split      rank 3 is late for the making of a communicator
 *   polls      rank 0 tests in a loop for rank 1, and rank 1 receives from rank 0
 *   threads    the circle, with MPI_THREAD_MULTIPLE
 *   stopped    rank 1 is stopped by a signal inside a receive, before its message is sent
 */
#include <mpi.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IS(name) (argc > 1 && 0 == strcmp(argv[1], name))

static int rank;
static int value;

static void receive(int from)
{
    MPI_Recv(&value, 1, MPI_INT, from, 5, WORLD, MPI_STATUS_IGNORE);
}

static void await_any(void)
{
    MPI_Request requests[2];
    int values[2];

    MPI_Irecv(&values[0], 1, MPI_INT, 1, 5, WORLD, &requests[0]);
    MPI_Irecv(&values[1], 1, MPI_INT, 3, 5, WORLD, &requests[1]);
    MPI_Waitany(2, requests, &value, MPI_STATUS_IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void poll_for(int from)
{
    for (int found = 0; !found;) {
        MPI_Iprobe(from, 5, WORLD, &found, MPI_STATUS_IGNORE);
    }
}

static void stop(int number)
{
    (void) number;
    (void) raise(SIGSTOP);
}

int main(int argc, char **argv)
{
    MPI_Comm comm;

    MPI_Init_thread(&argc, &argv, IS("threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &value);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Barrier(WORLD);
    if (rank == (IS("tree") ? 0 : IS("any") || IS("split") ? 3 : -1)) {
        pause();
    }
    if (IS("circle") || IS("threads")) {
        receive((rank + 1) % 4);
    } else if (IS("calls") && 2 == rank) {
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
    } else if (IS("any")) {
        0 == rank ? await_any() : receive((rank + 1) % 3);
    } else if (IS("tree")) {
        2 == rank ? receive(1) : (void) MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    } else if (IS("split")) {
        MPI_Comm_split(WORLD, rank % 2, 0, &comm);
    } else if (IS("polls") && rank < 2) {
        0 == rank ? poll_for(1) : receive(0);
    } else if (IS("stopped")) {
        (void) signal(SIGALRM, stop);
        alarm(1 == rank);
        if (0 == rank) {
            usleep(1500000);
            MPI_Ssend(&value, 1, MPI_INT, 1, 5, WORLD);
        } else if (1 == rank) {
            receive(0);
        }
    }
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
