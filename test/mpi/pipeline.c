/*
 * `pipeline ROUNDS` is a ring of ranks that always has something under way, on a communicator that
 * is named at the start and again half way. One receive is open throughout, and each round's are
 * posted a round ahead. Some messages are large or buffered, some wait a round for their receive,
 * and now and then a rank sleeps while its neighbour sends on.
 *
 * `pipeline 0 BYTES` has one message of that size under way while its sender talks to itself for
 * long, and until after it has sent one with tag 99.
 */
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

/* The checker cannot follow a request from one round to the next. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */

enum {
    SMALL_MESSAGES = 6,
    LARGE = 150000,
    LAST_TAG = 99,
};

static char out[LARGE], in[2][LARGE], buffer[8 * LARGE];

static void arrive_late(int rank, int bytes)
{
    MPI_Request requests[2];

    MPI_Barrier(MPI_COMM_WORLD);
    if (0 != rank) {
        close(creat("away", 0600));
        while (0 != access("sent", F_OK)) {
            usleep(1000);
        }
        MPI_Recv(in[0], bytes, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, LAST_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return;
    }
    while (0 != access("away", F_OK)) {
        usleep(1000);
    }
    MPI_Isend(out, bytes, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &requests[0]);
    for (int i = 0; i < 20000; i++) {
        MPI_Sendrecv_replace(in[0], 0, MPI_BYTE, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    }
    usleep(10000);
    MPI_Isend(NULL, 0, MPI_BYTE, 1, LAST_TAG, MPI_COMM_WORLD, &requests[1]);
    close(creat("sent", 0600));
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv)
{
    const int rounds = argc > 1 ? atoi(argv[1]) : 0;
    MPI_Request last, ahead[2], sends[SMALL_MESSAGES + 1];
    MPI_Comm comm;
    int rank, size;

    MPI_Init(&argc, &argv);
    MPI_Buffer_attach(buffer, sizeof(buffer));
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_name(comm, "first half");
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    const int to = (rank + 1) % size, from = (rank + size - 1) % size;

    if (argc > 2) {
        arrive_late(rank, atoi(argv[2]));
        return MPI_Finalize();
    }
    MPI_Irecv(NULL, 0, MPI_BYTE, from, LAST_TAG, comm, &last);
    MPI_Irecv(in[0], LARGE, MPI_BYTE, from, 1, comm, &ahead[0]);
    for (int round = 0; round < rounds; round++) {
        const int bytes = 0 == round % 5 ? LARGE : 8;
        if (round == rounds / 2) {
            MPI_Comm_set_name(comm, "second half");
        }
        if (round + 1 < rounds) {
            MPI_Irecv(in[1 - round % 2], LARGE, MPI_BYTE, from, 1, comm, &ahead[1 - round % 2]);
        }
        for (int i = 0; i < SMALL_MESSAGES; i++) {
            MPI_Isend(out, 4, MPI_BYTE, to, 2 + i % 2, comm, &sends[i]);
        }
        (0 == round % 35 ? MPI_Ibsend : MPI_Isend)(out, bytes, MPI_BYTE, to, 1, comm,
                                                   &sends[SMALL_MESSAGES]);
        if (round % 97 == rank) {
            usleep(3000);
        }
        /* In one round of four, these wait for the next. */
        for (int i = 0; i < (0 == round % 4 ? 0 : 1 == round % 4 ? 2 : 1) * SMALL_MESSAGES; i++) {
            char small[4];
            MPI_Recv(small, 4, MPI_BYTE, MPI_ANY_SOURCE, 3 - i % 2, comm, MPI_STATUS_IGNORE);
        }
        MPI_Wait(&ahead[round % 2], MPI_STATUS_IGNORE);
        MPI_Waitall(SMALL_MESSAGES + 1, sends, MPI_STATUSES_IGNORE);
    }
    MPI_Send(NULL, 0, MPI_BYTE, to, LAST_TAG, comm);
    MPI_Wait(&last, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
