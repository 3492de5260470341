/*
 * random SEED: runs that program. A rank that is late waits for a file named `go`. Each keeps the
 * file `at.RANK`, which has its count of calls so far and "late", "call" or "finalize".
 */
#include "program.h"

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LARGE_BYTES 300000

static program_t program;
static MPI_Comm comms[COMMS];
static MPI_Request requests[MAX_OPS];
static int request_count;
static char out[LARGE_BYTES];
static char in[MAX_OPS][LARGE_BYTES];
static int rank;

/* A rank of the world, in one of this rank's communicators. */
static int rank_in(int comm, int world)
{
    int place = 0;

    for (int other = 0; other < world; other++) {
        place += program_colour(&program, comm, other) == program_colour(&program, comm, world);
    }
    return ANY == world ? MPI_ANY_SOURCE : place;
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it cannot follow a drawn program. */
static void run(const op_t *op, char *buffer)
{
    const int bytes = LARGE == op->size ? LARGE_BYTES : 8;
    const int peer = rank_in(op->comm, op->peer);
    const int tag = ANY == op->tag ? MPI_ANY_TAG : op->tag;
    MPI_Comm comm = comms[op->comm];
    MPI_Request request;
    int index;

    switch (op->kind) {
    case OP_LATE:
        while (0 != access("go", F_OK)) {
            usleep(20000);
        }
        break;
    case OP_SEND:
        if (op->blocks) {
            (SYNCHRONOUS == op->size ? MPI_Ssend : MPI_Send)(out, bytes, MPI_BYTE, peer, tag, comm);
        } else {
            (SYNCHRONOUS == op->size ? MPI_Issend : MPI_Isend)(out, bytes, MPI_BYTE, peer, tag,
                                                               comm, &requests[request_count++]);
        }
        break;
    case OP_RECV:
        if (op->blocks) {
            MPI_Recv(buffer, LARGE_BYTES, MPI_BYTE, peer, tag, comm, MPI_STATUS_IGNORE);
        } else {
            MPI_Irecv(buffer, LARGE_BYTES, MPI_BYTE, peer, tag, comm, &requests[request_count++]);
        }
        break;
    case OP_WAITALL:
        MPI_Waitall(request_count, requests, MPI_STATUSES_IGNORE);
        break;
    case OP_WAITANY:
        MPI_Waitany(request_count, requests, &index, MPI_STATUS_IGNORE);
        break;
    case OP_BARRIER:
        MPI_Barrier(comm);
        break;
    case OP_IBARRIER:
        MPI_Ibarrier(comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        break;
    case OP_ALLREDUCE:
        MPI_Allreduce(out, buffer, bytes, MPI_BYTE, MPI_BOR, comm);
        break;
    case OP_BCAST:
        MPI_Bcast(buffer, bytes, MPI_BYTE, peer, comm);
        break;
    case OP_REDUCE:
        MPI_Reduce(out, buffer, bytes, MPI_BYTE, MPI_BOR, peer, comm);
        break;
    case OP_FINALIZE:
        MPI_Finalize();
        break;
    }
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

int main(int argc, char **argv)
{
    char text[32];
    int size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    (void) snprintf(text, sizeof(text), "at.%d", rank);
    const int fd = open(text, O_WRONLY | O_CREAT, 0600);
    if (2 != argc || size > MAX_RANKS || fd < 0) {
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    program_make(&program, size, strtoull(argv[1], NULL, 10));
    comms[0] = MPI_COMM_WORLD;
    for (int comm = 1; comm < COMMS; comm++) {
        MPI_Comm_split(MPI_COMM_WORLD, program_colour(&program, comm, rank), rank, &comms[comm]);
    }
    for (int at = 0;; at++) {
        const op_t *op = &program.ops[rank][at];
        const int bytes = snprintf(text, sizeof(text), "%2d %-8s\n", at,
                                   OP_LATE == op->kind       ? "late"
                                   : OP_FINALIZE == op->kind ? "finalize"
                                                             : "call");
        if (bytes != pwrite(fd, text, (size_t) bytes, 0)) {
            MPI_Abort(MPI_COMM_WORLD, 2);
        }
        run(op, in[at]);
        if (OP_FINALIZE == op->kind) {
            return 0;
        }
    }
}
