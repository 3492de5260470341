/*
 * A PMPI library that gives one rank of an unchanged program more work, or a bad order of calls.
 * test/tools/fault preloads it in every rank, and describes the faults.
 *
 * Only `imbalance` adds work. The others add messages in such an order that the program's own work
 * or messages are held up. It wraps the calls that can wait in the programs of contrib/bench.
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    NS_PER_S = 1000000000,
    LEAST_WORK_NS = 200000, /* Less is saved up, so that a loop of tests stays cheap. */
    SMALL_BYTES = 8,
    PIECE_BYTES = 30000, /* tcp sends this much eagerly. */
    LAST_TAG = 1,
    STRAY_TAG = 32767,
};

static struct {
    bool imbalance, asleep, late_receiver, socket_queue, unexpected_queue;
    bool wait_ends_step;
    int rank, next; /* The rank with the fault, and the one after it. */
    int amount;
} fault;

static int rank;
static MPI_Comm comm;
static char out[PIECE_BYTES], in[PIECE_BYTES];
static int64_t left_ns, worked_ns;
static bool receive_is_due;

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t) now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void work(int64_t ns)
{
    if (fault.asleep) {
        nanosleep(&(struct timespec){ns / NS_PER_S, ns % NS_PER_S}, NULL);
        return;
    }
    const int64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + ns;
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
    }
}

static void send_bulk(int64_t bytes)
{
    for (; bytes > 0; bytes -= PIECE_BYTES) {
        MPI_Request request;

        PMPI_Isend(out, bytes < PIECE_BYTES ? (int) bytes : PIECE_BYTES, MPI_BYTE, fault.next, 0,
                   comm, &request);
        PMPI_Request_free(&request);
    }
}

/* Returns the piece's tag. */
static int receive_piece(void)
{
    MPI_Status status;

    PMPI_Recv(in, PIECE_BYTES, MPI_BYTE, fault.rank, MPI_ANY_TAG, comm, &status);
    return status.MPI_TAG;
}

static bool piece_has_come(void)
{
    int found;

    PMPI_Iprobe(fault.rank, 0, comm, &found, MPI_STATUS_IGNORE);
    return found;
}

static void enter(void)
{
    worked_ns += now_ns(CLOCK_MONOTONIC) - left_ns;
    if (receive_is_due) {
        PMPI_Recv(in, SMALL_BYTES, MPI_BYTE, fault.next, 0, comm, MPI_STATUS_IGNORE);
        receive_is_due = false;
    }
    if (worked_ns < LEAST_WORK_NS) {
        return;
    }
    if (fault.imbalance && rank == fault.rank) {
        work(worked_ns * fault.amount / 100);
    } else if (fault.socket_queue && rank == fault.rank) {
        send_bulk(worked_ns * fault.amount / 8000);
    } else if (fault.socket_queue && rank == fault.next) {
        while (piece_has_come()) {
            receive_piece();
        }
    }
    worked_ns = 0;
}

static void leave(bool ends_step)
{
    /* Every rank draws the same numbers. */
    static unsigned short seed[3] = {1, 2, 3};

    if (fault.late_receiver && ends_step && erand48(seed) * 100 < fault.amount) {
        receive_is_due = rank == fault.rank;
        if (rank == fault.next) {
            PMPI_Ssend(out, SMALL_BYTES, MPI_BYTE, fault.rank, 0, comm);
        }
    }
    left_ns = now_ns(CLOCK_MONOTONIC);
}

static bool is(const char *variable, const char *value)
{
    const char *actual = getenv(variable);

    return NULL != actual && 0 == strcmp(actual, value);
}

static int number(const char *variable)
{
    const char *value = getenv(variable);

    return NULL == value ? 0 : atoi(value);
}

int MPI_Init(int *argc, char ***argv)
{
    const int result = PMPI_Init(argc, argv);
    int size;

    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    fault.asleep = is("FAULT_KIND", "imbalance-asleep");
    fault.imbalance = fault.asleep || is("FAULT_KIND", "imbalance");
    fault.late_receiver = is("FAULT_KIND", "late-receiver");
    fault.socket_queue = is("FAULT_KIND", "socket-queue");
    fault.unexpected_queue = is("FAULT_KIND", "unexpected-queue");
    fault.wait_ends_step = is("FAULT_STEP", "wait");
    fault.rank = number("FAULT_RANK");
    fault.next = (fault.rank + 1) % size;
    fault.amount = number("FAULT_AMOUNT");

    if (fault.late_receiver || fault.socket_queue) {
        PMPI_Comm_dup(MPI_COMM_WORLD, &comm);
    }
    /* On the program's own communicator, so that each of its receives must search them. */
    for (int i = 0; fault.unexpected_queue && rank == fault.next && i < fault.amount; i++) {
        PMPI_Send(out, SMALL_BYTES, MPI_BYTE, fault.rank, STRAY_TAG, MPI_COMM_WORLD);
    }
    leave(false);
    return result;
}

int MPI_Finalize(void)
{
    enter();
    if (fault.socket_queue && rank == fault.rank) {
        PMPI_Send(out, 0, MPI_BYTE, fault.next, LAST_TAG, comm);
    }
    while (fault.socket_queue && rank == fault.next && LAST_TAG != receive_piece()) {
    }
    for (int i = 0; fault.unexpected_queue && rank == fault.rank && i < fault.amount; i++) {
        PMPI_Recv(in, SMALL_BYTES, MPI_BYTE, fault.next, STRAY_TAG, MPI_COMM_WORLD,
                  MPI_STATUS_IGNORE);
    }
    return PMPI_Finalize();
}

#define WRAP(name, ends_step, parameters, arguments)                                               \
    int MPI_##name parameters                                                                      \
    {                                                                                              \
        enter();                                                                                   \
        const int result = PMPI_##name arguments;                                                  \
        leave(ends_step);                                                                          \
        return result;                                                                             \
    }

#define OF_ALL (!fault.wait_ends_step && MPI_COMM_WORLD == c)

/* The parameters that many calls share, and the arguments that pass them on. */
#define OUT_P const void *out_data, int out_count, MPI_Datatype out_type
#define OUT out_data, out_count, out_type
#define IN_P void *in_data, int in_count, MPI_Datatype in_type
#define IN in_data, in_count, in_type
#define PEER_P int peer, int tag, MPI_Comm c
#define PEER peer, tag, c

/* clang-format off */
WRAP(Send, false, (OUT_P, PEER_P), (OUT, PEER))
WRAP(Ssend, false, (OUT_P, PEER_P), (OUT, PEER))
WRAP(Isend, false, (OUT_P, PEER_P, MPI_Request *r), (OUT, PEER, r))
WRAP(Issend, false, (OUT_P, PEER_P, MPI_Request *r), (OUT, PEER, r))
WRAP(Recv, false, (IN_P, PEER_P, MPI_Status *s), (IN, PEER, s))
WRAP(Irecv, false, (IN_P, PEER_P, MPI_Request *r), (IN, PEER, r))
WRAP(Sendrecv, false, (OUT_P, int to, int out_tag, IN_P, PEER_P, MPI_Status *s),
     (OUT, to, out_tag, IN, PEER, s))
WRAP(Iprobe, false, (PEER_P, int *found, MPI_Status *s), (PEER, found, s))
WRAP(Test, false, (MPI_Request *r, int *done, MPI_Status *s), (r, done, s))
WRAP(Testany, false, (int n, MPI_Request r[], int *i, int *done, MPI_Status *s), (n, r, i, done, s))
WRAP(Wait, fault.wait_ends_step, (MPI_Request *r, MPI_Status *s), (r, s))
WRAP(Waitany, false, (int n, MPI_Request r[], int *i, MPI_Status *s), (n, r, i, s))
WRAP(Waitall, false, (int n, MPI_Request r[], MPI_Status *s), (n, r, s))
WRAP(Barrier, OF_ALL, (MPI_Comm c), (c))
WRAP(Bcast, OF_ALL, (IN_P, int root, MPI_Comm c), (IN, root, c))
WRAP(Allreduce, OF_ALL, (const void *data, IN_P, MPI_Op op, MPI_Comm c), (data, IN, op, c))
WRAP(Reduce, OF_ALL, (const void *data, IN_P, MPI_Op op, int root, MPI_Comm c),
     (data, IN, op, root, c))
WRAP(Scan, false, (const void *data, IN_P, MPI_Op op, MPI_Comm c), (data, IN, op, c))
WRAP(Gather, false, (OUT_P, IN_P, int root, MPI_Comm c), (OUT, IN, root, c))
WRAP(Allgather, false, (OUT_P, IN_P, MPI_Comm c), (OUT, IN, c))
WRAP(Alltoall, false, (OUT_P, IN_P, MPI_Comm c), (OUT, IN, c))
WRAP(Comm_split, false, (MPI_Comm c, int colour, int key, MPI_Comm *part), (c, colour, key, part))
WRAP(Cart_create, false,
     (MPI_Comm c, int n, const int sizes[], const int periodic[], int reorder, MPI_Comm *grid),
     (c, n, sizes, periodic, reorder, grid))
/* clang-format on */
