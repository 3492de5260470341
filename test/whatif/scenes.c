/*
 * Ways to depend on a network. Each rank exchanges with the one at the other end of the world.
 *
 *   scenes SCENE STEPS BYTES MICROSECONDS
 *
 *   exchange  work, then MPI_Sendrecv and a reduction
 *   sizes     the same with BYTES, a third and a ninth of it in turn
 *   overlap   start an exchange, work, then wait for it
 *   test      work, then start an exchange and test until it is over
 *   probe     the two take turns: one works and sends, the other probes until that comes
 *   stream    send after each piece of work, and take whatever has come, without ever waiting
 *   window    work, then put and wait for that to end
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows no test. */
static char out[16 << 20], in[16 << 20];
static int rank, peer, steps, bytes;
static long work_us;

/* It sleeps, so that more ranks than cores keep their times. */
static void work(void)
{
    nanosleep(&(struct timespec){work_us / 1000000, work_us % 1000000 * 1000}, NULL);
}

static void start(MPI_Request requests[2])
{
    MPI_Irecv(in, bytes, MPI_BYTE, peer, 0, WORLD, &requests[0]);
    MPI_Isend(out, bytes, MPI_BYTE, peer, 0, WORLD, &requests[1]);
}

static void exchange(int step)
{
    work();
    MPI_Sendrecv(out, bytes, MPI_BYTE, peer, 0, in, bytes, MPI_BYTE, peer, 0, WORLD, IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &step, 1, MPI_INT, MPI_MAX, WORLD);
}

static void overlap(void)
{
    MPI_Request requests[2];

    start(requests);
    work();
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void test(void)
{
    MPI_Request requests[2];

    work();
    start(requests);
    for (int over = 0; !over;) {
        MPI_Testall(2, requests, &over, MPI_STATUSES_IGNORE);
    }
}

static void probe(int step)
{
    if (step % 2 == (rank < peer)) {
        work();
        MPI_Send(out, bytes, MPI_BYTE, peer, 0, WORLD);
        return;
    }
    for (int found = 0; !found;) {
        MPI_Iprobe(peer, 0, WORLD, &found, IGNORE);
    }
    MPI_Recv(in, bytes, MPI_BYTE, peer, 0, WORLD, IGNORE);
}

/* Its work is a fixed number of polls, with next to nothing between them. */
static void stream(void)
{
    MPI_Request request;
    int taken = 0;

    MPI_Irecv(in, bytes, MPI_BYTE, peer, 0, WORLD, &request);
    for (int step = 0; step < steps; step++) {
        for (long i = 0; i < work_us; i++) {
            int found;
            MPI_Test(&request, &found, IGNORE);
            if (found && taken < steps && ++taken < steps) {
                MPI_Irecv(in, bytes, MPI_BYTE, peer, 0, WORLD, &request);
            }
        }
        MPI_Send(out, bytes, MPI_BYTE, peer, 0, WORLD);
    }
    MPI_Wait(&request, IGNORE);
    while (++taken < steps) {
        MPI_Recv(in, bytes, MPI_BYTE, peer, 0, WORLD, IGNORE);
    }
}

static void window(void)
{
    MPI_Win win;

    MPI_Win_create(in, sizeof(in), 1, MPI_INFO_NULL, WORLD, &win);
    for (int step = 0; step < steps; step++) {
        work();
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, win);
        MPI_Put(out, bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, win);
        MPI_Win_unlock(peer, win);
    }
    MPI_Win_free(&win);
}

int main(int argc, char **argv)
{
    int size;

    if (5 != argc) {
        (void) fputs("usage: scenes SCENE STEPS BYTES MICROSECONDS\n", stderr);
        return 2;
    }
    steps = atoi(argv[2]);
    bytes = atoi(argv[3]);
    work_us = atol(argv[4]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    peer = size - 1 - rank;
    MPI_Barrier(WORLD);
    if (0 == strcmp(argv[1], "stream")) {
        stream();
    } else if (0 == strcmp(argv[1], "window")) {
        window();
    } else {
        for (int step = 0; step < steps; step++) {
            if (0 == strcmp(argv[1], "exchange")) {
                exchange(step);
            } else if (0 == strcmp(argv[1], "sizes")) {
                bytes = 0 == step % 3 ? atoi(argv[3]) : bytes / 3;
                exchange(step);
            } else if (0 == strcmp(argv[1], "overlap")) {
                overlap();
            } else if (0 == strcmp(argv[1], "test")) {
                test();
            } else if (0 == strcmp(argv[1], "probe")) {
                probe(step);
            } else {
                MPI_Abort(WORLD, 2);
            }
        }
    }
    return MPI_Finalize();
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
