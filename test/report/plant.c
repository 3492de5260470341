/*
 * Plants one fault in a job, for the report to find.
 *
 *   plant SCENE [NAME...]
 *
 * Work is sleep, which leaves the cores to others. The scene is played on a communicator of each
 * NAME, or else on MPI_COMM_WORLD.
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    STEPS = 4,
    WORK_MS = 100,
    LARGE_BYTES = 1 << 20,
    EAGER_BYTES = 30000,
};

static char buffer[2][LARGE_BYTES];
static MPI_Comm comm;
static int rank;
static int size;

static void work(long milliseconds)
{
    const struct timespec length = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    nanosleep(&length, NULL);
}

static void send_to(int peer, int bytes, int tag)
{
    MPI_Send(buffer[0], bytes, MPI_BYTE, peer, tag, comm);
}

static void receive_from(int peer, int tag)
{
    MPI_Recv(buffer[1], LARGE_BYTES, MPI_BYTE, peer, tag, comm, MPI_STATUS_IGNORE);
}

/* Equal work, and a halo whose receive is posted long before it is waited for. */
static void healthy(void)
{
    MPI_Request request;

    MPI_Irecv(buffer[1], EAGER_BYTES, MPI_BYTE, (rank + size - 1) % size, 0, comm, &request);
    work(4 * WORK_MS);
    send_to((rank + 1) % size, EAGER_BYTES, 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, buffer[0], 1, MPI_INT, MPI_MAX, comm);
}

/* Each rank always waits for the other, and neither is late. */
static void ping_pong(void)
{
    for (int i = 0; i < 2; i++) {
        if (rank == i) {
            send_to(1 - rank, LARGE_BYTES, 0);
        } else {
            receive_from(1 - rank, 0);
        }
    }
}

/* Only rank 0 is late, but each rank waits for the one before it. */
static void late_sender(void)
{
    if (0 == rank) {
        work(WORK_MS);
    } else {
        receive_from(rank - 1, 0);
    }
    if (rank + 1 < size) {
        send_to(rank + 1, 100, 0);
    }
}

/* Rank 1 waits for two late messages at once, then for one in a probe, and then polls. */
static void late_twice(void)
{
    MPI_Request requests[2];

    for (int tag = 0; tag < 4; tag++) {
        if (0 == rank) {
            work(WORK_MS / 2);
            send_to(1, 100, tag);
        } else if (tag < 2) {
            MPI_Irecv(buffer[tag], 100, MPI_BYTE, 0, tag, comm, &requests[tag]);
        } else if (2 == tag) {
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
            MPI_Probe(0, tag, comm, MPI_STATUS_IGNORE);
            receive_from(0, tag);
        } else {
            for (int found = 0; !found;) {
                MPI_Iprobe(0, tag, comm, &found, MPI_STATUS_IGNORE);
            }
            receive_from(0, tag);
        }
    }
}

static void late_receiver(void)
{
    if (0 == rank) {
        send_to(1, LARGE_BYTES, 0);
    } else {
        work(WORK_MS);
        receive_from(0, 0);
    }
}

/* Equal work, which the order of calls makes the two ranks do in turn. */
static void in_turn(void)
{
    if (0 == rank) {
        send_to(1, LARGE_BYTES, 0);
    }
    work(WORK_MS);
    if (1 == rank) {
        receive_from(0, 0);
    }
    MPI_Allreduce(MPI_IN_PLACE, buffer[0], 1, MPI_INT, MPI_MAX, comm);
}

/* Rank 0 waits in its send too, but needs rank 1's data anyway. */
static void exchange(void)
{
    work(1 == rank ? WORK_MS : WORK_MS / 4);
    MPI_Sendrecv(buffer[0], LARGE_BYTES, MPI_BYTE, 1 - rank, 0, buffer[1], LARGE_BYTES, MPI_BYTE,
                 1 - rank, 0, comm, MPI_STATUS_IGNORE);
}

/* Over tcp, the rest of a large message is sent only when its sender is next in MPI. */
static void left_send(void)
{
    MPI_Request request;

    if (0 == rank) {
        MPI_Isend(buffer[0], LARGE_BYTES, MPI_BYTE, 1, 0, comm, &request);
        work(WORK_MS);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        receive_from(0, 0);
        work(WORK_MS);
    }
    MPI_Barrier(comm);
}

static void late_collective(void)
{
    work(size - 1 == rank ? WORK_MS : 0);
    MPI_Allreduce(MPI_IN_PLACE, buffer[0], 1, MPI_INT, MPI_MAX, comm);
}

/* The message that rank 1 needs first is sent behind a burst of others. */
static void burst(void)
{
    enum {
        BURST = 20
    };
    for (int i = 0; i <= BURST; i++) {
        if (0 == rank) {
            send_to(1, BURST == i ? 8 : EAGER_BYTES, BURST == i);
        } else {
            receive_from(0, 0 == i);
        }
    }
    MPI_Barrier(comm);
}

/* Rank 1 takes one message in ten, and never the rest. */
static void flood(void)
{
    for (int i = 1; i <= 100; i++) {
        if (0 == rank) {
            send_to(1, 8, 0 == i % 10);
        } else if (0 == i % 10) {
            receive_from(0, 1);
        }
    }
}

static void deadlock(void)
{
    receive_from(1 - rank, 7);
}

static void crash(void)
{
    MPI_Barrier(comm);
    if (1 == rank) {
        work(WORK_MS);
        (void) raise(SIGKILL);
    }
    receive_from(1, 7);
}

static const struct {
    const char *name;
    void (*step)(void);
} scenes[] = {
    {"healthy", healthy},
    {"ping-pong", ping_pong},
    {"late-sender", late_sender},
    {"late-twice", late_twice},
    {"late-receiver", late_receiver},
    {"in-turn", in_turn},
    {"exchange", exchange},
    {"left-send", left_send},
    {"late-collective", late_collective},
    {"burst", burst},
    {"flood", flood},
    {"deadlock", deadlock},
    {"crash", crash},
};

int main(int argc, char **argv)
{
    void (*step)(void) = NULL;

    for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(scenes[0]); i++) {
        step = 0 == strcmp(argv[1], scenes[i].name) ? scenes[i].step : step;
    }
    if (NULL == step) {
        (void) fputs("usage: plant SCENE [NAME...]\n", stderr);
        return 2;
    }
    MPI_Init(&argc, &argv);
    comm = MPI_COMM_WORLD;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);

    /* They are made first, as a rank that is slow to return from that is late for the scene. */
    const int names = argc - 2;
    MPI_Comm comms[names + 1];
    for (int i = 0; i < names; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        MPI_Comm_set_name(comms[i], argv[2 + i]);
    }
    MPI_Barrier(comm);
    for (int i = 0; i < (names > 0 ? names : STEPS); i++) {
        comm = names > 0 ? comms[i] : comm;
        step();
    }
    MPI_Finalize();
    return 0;
}
