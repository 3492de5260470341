/*
 * lifetimes SCENE: requests and messages that outlive what they were made from. Each message has a
 * tag of its own, as many ints as that tag says, and the tag in each of them.
 */
#include <mpi.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few of the calls. */

enum {
    MAX_INTS = 1 << 16,
    BEYOND_16_BITS = 1 << 16,
};

static int rank;
static int buffers[8][MAX_INTS];

static int *filled(int slot, int tag)
{
    for (int i = 0; i < tag; i++) {
        buffers[slot][i] = tag;
    }
    return buffers[slot];
}

static void check(int slot, int tag)
{
    if (tag != buffers[slot][0] || tag != buffers[slot][tag - 1]) {
        (void) fprintf(stderr, "The message of tag %d is wrong.\n", tag);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

/* The world's ranks in reverse, so that a wrong communicator gives a wrong peer. */
static MPI_Comm reversed(void)
{
    MPI_Comm comm;

    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    MPI_Comm_set_name(comm, "scene");
    return comm;
}

/* World rank 0 sends and 1 receives. Both free the communicator before they complete anything. */
static void freed(void)
{
    MPI_Comm comm = reversed();
    MPI_Request requests[3];
    MPI_Message message;

    if (0 == rank) {
        MPI_Send(filled(0, 1), 1, MPI_INT, 0, 1, comm);
        MPI_Issend(filled(1, 2), 2, MPI_INT, 0, 2, comm, &requests[0]);
        MPI_Send_init(filled(2, 3), 3, MPI_INT, 0, 3, comm, &requests[1]);
        MPI_Isend(filled(3, MAX_INTS), MAX_INTS, MPI_INT, 0, MAX_INTS, comm, &requests[2]);
        MPI_Request_free(&requests[2]);
    } else {
        MPI_Mprobe(MPI_ANY_SOURCE, 1, comm, &message, MPI_STATUS_IGNORE);
        MPI_Irecv(buffers[1], 2, MPI_INT, MPI_ANY_SOURCE, 2, comm, &requests[0]);
        MPI_Recv_init(buffers[2], 3, MPI_INT, 1, 3, comm, &requests[1]);
        MPI_Irecv(buffers[3], MAX_INTS, MPI_INT, 1, MAX_INTS, comm, &requests[2]);
    }
    MPI_Comm_free(&comm);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&requests[1]);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    }
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    if (1 == rank) {
        MPI_Imrecv(buffers[0], 1, MPI_INT, &message, &requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        check(0, 1);
        check(1, 2);
        check(2, 3);
        check(3, MAX_INTS);
    }
    MPI_Request_free(&requests[1]);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* As often as $ROUNDS says. */
static void churn(void)
{
    const char *rounds = getenv("ROUNDS");

    for (long i = NULL == rounds ? 1 : strtol(rounds, NULL, 10); i > 0; i--) {
        freed();
    }
}

/* Nobody waits for rank 0's send, so it may complete at any point of MPI_Finalize. */
static void forgotten(void)
{
    MPI_Comm comm = reversed();
    MPI_Request request;

    if (0 == rank) {
        MPI_Barrier(comm);
        MPI_Issend(filled(0, 4), 4, MPI_INT, 0, 4, comm, &request);
        MPI_Request_free(&request);
    } else {
        MPI_Irecv(buffers[0], 4, MPI_INT, 1, 4, comm, &request);
        MPI_Barrier(comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check(0, 4);
        MPI_Recv_init(buffers[1], 5, MPI_INT, 1, 5, comm, &request);
    }
    MPI_Comm_free(&comm);
}

/* The second message frees the communicator as it arrives, as nothing else holds that by then. */
static void orphaned(void)
{
    MPI_Comm comm = reversed();
    MPI_Request request;

    if (1 == rank) {
        MPI_Recv(buffers[0], 1, MPI_INT, 1, 1, comm, MPI_STATUS_IGNORE);
        MPI_Irecv(buffers[1], 2, MPI_INT, 1, 2, comm, &request);
        MPI_Request_free(&request);
        MPI_Comm_free(&comm);
        MPI_Barrier(MPI_COMM_WORLD);
    } else {
        MPI_Send(filled(0, 1), 1, MPI_INT, 0, 1, comm);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Send(filled(1, 2), 2, MPI_INT, 0, 2, comm);
        MPI_Comm_free(&comm);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    check(1, 2);
}

/* One rank uses two communicators whose indices have the same low 16 bits. */
static void many(void)
{
    MPI_Comm first, last;

    MPI_Comm_dup(MPI_COMM_SELF, &first);
    for (int i = 0; i < BEYOND_16_BITS; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &last);
    }
    MPI_Comm_set_name(first, "first");
    MPI_Comm_set_name(last, "last");
    MPI_Sendrecv(filled(0, 1), 1, MPI_INT, 0, 1, buffers[1], 1, MPI_INT, 0, 1, first,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv(filled(0, 2), 2, MPI_INT, 0, 2, buffers[1], 2, MPI_INT, 0, 2, last,
                 MPI_STATUS_IGNORE);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[]
        = {{"freed", churn}, {"forgotten", forgotten}, {"orphaned", orphaned}, {"many", many}};

    for (size_t i = 0; 2 == argc && i < sizeof(scenes) / sizeof(scenes[0]); i++) {
        if (0 == strcmp(scenes[i].name, argv[1])) {
            MPI_Init(NULL, NULL);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            scenes[i].play();
            return MPI_Finalize();
        }
    }
    return 2;
}
