/*
 * An MPI job that follows a script, for top and serve to watch.
 *
 *   talk STEP...
 *
 *   name=TEXT   goes on with a new communicator of that name
 *   bytes=N     sets the size of a message
 *   ring=N      every rank sends that many messages to the next
 *   beat=FILE   likewise, one every 20 ms, until the file exists
 *   early=N     rank 0 sends that many which rank 1 sees and does not receive
 *   touch=FILE  rank 0 makes the file
 *   await=FILE  waits for it outside MPI
 *   late=FILE   the last rank waits for it, and then joins the others in a barrier
 *   poll=FILE   rank 0 tests for a message that rank 1 sends once the file exists
 *   circle=TAG  every rank receives from the next, which never sends
 */
#include <fcntl.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static MPI_Comm comm;
static int rank;
static int size;
static int bytes = 1000;
static char out[1 << 24];
static char in[1 << 24];

static void await(const char *path)
{
    while (0 != access(path, F_OK)) {
        usleep(2000);
    }
}

static void ring(int count)
{
    for (int i = 0; i < count; i++) {
        MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % size, 0, in, bytes, MPI_BYTE,
                     (rank + size - 1) % size, 0, comm, MPI_STATUS_IGNORE);
    }
}

static void beat(const char *path)
{
    for (int over = 0; !over; usleep(20000)) {
        ring(1);
        over = 0 == access(path, F_OK);
        MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_MAX, comm);
    }
}

static void early(int count)
{
    for (int i = 0; 0 == rank && i <= count; i++) {
        MPI_Send(out, 8, MPI_BYTE, 1, i < count ? 1 : 2, comm);
    }
    if (1 == rank) {
        MPI_Recv(in, 8, MPI_BYTE, 0, 2, comm, MPI_STATUS_IGNORE);
    }
}

static void poll_for(const char *path)
{
    for (int found = 0; 0 == rank && !found;) {
        MPI_Iprobe(1, 3, comm, &found, MPI_STATUS_IGNORE);
    }
    if (0 == rank) {
        MPI_Recv(in, 8, MPI_BYTE, 1, 3, comm, MPI_STATUS_IGNORE);
    } else if (1 == rank) {
        await(path);
        MPI_Send(out, 8, MPI_BYTE, 0, 3, comm);
    }
}

static bool is(const char *word, const char *key)
{
    return 0 == strncmp(word, key, strlen(key));
}

static void step(const char *word)
{
    const char *value = word + strcspn(word, "=") + 1;
    const int number = (int) strtol(value, NULL, 10);

    if (is(word, "name=")) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Comm_set_name(comm, value);
    } else if (is(word, "bytes=")) {
        bytes = number;
    } else if (is(word, "ring=")) {
        ring(number);
    } else if (is(word, "beat=")) {
        beat(value);
    } else if (is(word, "early=")) {
        early(number);
    } else if (is(word, "touch=")) {
        if (0 == rank) {
            close(creat(value, 0600));
        }
    } else if (is(word, "await=")) {
        await(value);
    } else if (is(word, "late=")) {
        if (size - 1 == rank) {
            await(value);
        }
        MPI_Barrier(comm);
    } else if (is(word, "poll=")) {
        poll_for(value);
    } else if (is(word, "circle=")) {
        MPI_Recv(in, bytes, MPI_BYTE, (rank + 1) % size, number, comm, MPI_STATUS_IGNORE);
    } else {
        MPI_Abort(comm, 2);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    comm = MPI_COMM_WORLD;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (int i = 1; i < argc; i++) {
        step(argv[i]);
    }
    MPI_Finalize();
    return 0;
}
