/*
 * Makes, uses and frees everything that timed keeps state for, for contrib/bench/soak.
 *
 *   churn SECONDS      then rank 0 prints "ROUNDS HEAP_BYTES ANONYMOUS_BYTES"
 *
 * Each round has a new communicator, and in it every rank talks to every other. Only the first have
 * names, because a reader keeps those on purpose.
 */
#include <malloc.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LARGEST_SHIFT = 19,
    NAMED_ROUNDS = 500,
    PAUSE_US = 500,
};

static char out[1 << LARGEST_SHIFT];
static char in[1 << LARGEST_SHIFT];

static void exchange(MPI_Comm comm, int to, int from, int bytes)
{
    MPI_Request request;
    MPI_Message message;

    MPI_Isend(out, bytes, MPI_BYTE, to, bytes, comm, &request);
    for (int found = 0; 0 == found;) {
        MPI_Improbe(from, MPI_ANY_TAG, comm, &found, &message, MPI_STATUS_IGNORE);
    }
    MPI_Mrecv(in, bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Returns whether any rank's time is up. */
static int run_round(long round, int rank, int ranks, int over)
{
    MPI_Comm comm;
    MPI_Request request;
    char name[MPI_MAX_OBJECT_NAME];

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    (void) snprintf(name, sizeof(name), "round %ld", round);
    if (round < NAMED_ROUNDS) {
        MPI_Comm_set_name(comm, name);
    }
    for (int step = 1; step < ranks; step++) {
        exchange(comm, (rank + step) % ranks, (rank + ranks - step) % ranks,
                 1 << round % (LARGEST_SHIFT + 1));
    }
    MPI_Iallreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_LOR, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    usleep(PAUSE_US);
    return over;
}

/* Resident pages less those that a file backs, the ring among them. */
static long anonymous_bytes(void)
{
    char line[128] = "";
    char *next = line;
    long pages[3];
    FILE *file = fopen("/proc/self/statm", "re");

    if (NULL == file || NULL == fgets(line, sizeof(line), file)) {
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    (void) fclose(file);
    for (int i = 0; i < 3; i++) {
        pages[i] = strtol(next, &next, 10);
    }
    return (pages[1] - pages[2]) * getpagesize();
}

int main(int argc, char **argv)
{
    int rank;
    int ranks;
    long rounds = 0;

    if (2 != argc) {
        (void) fputs("usage: churn SECONDS\n", stderr);
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const double end_s = MPI_Wtime() + strtod(argv[1], NULL);
    while (0 == run_round(rounds++, rank, ranks, MPI_Wtime() >= end_s)) {
    }
    if (0 == rank) {
        const struct mallinfo2 heap = mallinfo2();
        printf("%ld %zu %ld\n", rounds, heap.uordblks + heap.hblkhd, anonymous_bytes());
    }
    MPI_Finalize();
    return 0;
}
