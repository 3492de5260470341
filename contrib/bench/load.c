/*
 * Measures latency, message rate and bandwidth between two ranks, for contrib/bench/overhead.
 *
 *   load THREADS OWN NEXT    prints "METRIC LAP VALUE": latency in ns, messages or bytes a second
 *   load FIFO MESSAGES       sends and receives that many, and never waits, to count instructions
 *   load                     prints the seconds that MPI_Init and the first messages take
 *
 * A machine's speed changes from second to second, so the jobs that are compared take turns of a
 * few milliseconds. Each rank sleeps until the FIFO OWN.RANK has a byte, and hands it to NEXT.RANK.
 */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_THREADS = 16,
    WINDOW = 64,
    LARGE_BYTES = 1 << 20,
    LAPS = 20,
};

#define BLOCK_S 0.002

typedef struct {
    pthread_t thread;
    MPI_Comm comm;
    char *buffer;
    void (*step)(MPI_Comm comm, char *buffer);
    int steps;
} worker_t;

static int rank;
static int own_fd;
static int next_fd;

static void require(int holds, const char *what)
{
    if (!holds) {
        perror(what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static int open_turn(const char *name)
{
    char path[4096];
    (void) snprintf(path, sizeof(path), "%s.%d", name, rank);
    const int fd = open(path, O_RDWR);
    require(fd >= 0, path);
    return fd;
}

static void await_turn(void)
{
    char token;
    require(1 == read(own_fd, &token, 1), "read");
}

static void pass_turn(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    require(1 == write(next_fd, "", 1), "write");
}

static void exchange(MPI_Comm comm, char *buffer, int bytes)
{
    if (0 == rank) {
        MPI_Send(buffer, bytes, MPI_BYTE, 1, 0, comm);
    }
    MPI_Recv(buffer, bytes, MPI_BYTE, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
    if (1 == rank) {
        MPI_Send(buffer, bytes, MPI_BYTE, 0, 0, comm);
    }
}

static void small_exchange(MPI_Comm comm, char *buffer)
{
    exchange(comm, buffer, 8);
}

static void large_exchange(MPI_Comm comm, char *buffer)
{
    exchange(comm, buffer, LARGE_BYTES);
}

static void window(MPI_Comm comm, char *buffer)
{
    MPI_Request requests[WINDOW];

    for (size_t i = 0; i < WINDOW; i++) {
        if (0 == rank) {
            MPI_Isend(buffer + 8 * i, 8, MPI_BYTE, 1, 1, comm, &requests[i]);
        } else {
            MPI_Irecv(buffer + 8 * i, 8, MPI_BYTE, 0, 1, comm, &requests[i]);
        }
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (0 == rank) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 2, comm, MPI_STATUS_IGNORE);
    } else {
        MPI_Send(NULL, 0, MPI_BYTE, 0, 2, comm);
    }
}

static void *work(void *argument)
{
    worker_t *worker = argument;
    for (int i = 0; i < worker->steps; i++) {
        worker->step(worker->comm, worker->buffer);
    }
    return NULL;
}

/* Returns the time that one step of one thread takes while all run. */
static double block_s(worker_t *workers, int threads, int steps)
{
    MPI_Barrier(MPI_COMM_WORLD);
    const double start_s = MPI_Wtime();
    for (int i = threads - 1; i >= 0; i--) {
        workers[i].steps = steps;
        if (0 == i) {
            work(&workers[i]);
        } else {
            pthread_create(&workers[i].thread, NULL, work, &workers[i]);
        }
    }
    for (int i = 1; i < threads; i++) {
        pthread_join(workers[i].thread, NULL);
    }
    return (MPI_Wtime() - start_s) / steps;
}

/* Fills `times_s` with the time of a step in each lap. */
static void run_laps(worker_t *workers, int threads, void (*step)(MPI_Comm, char *),
                     double *times_s)
{
    for (int i = 0; i < threads; i++) {
        workers[i].step = step;
    }
    await_turn();
    block_s(workers, threads, 10);
    int steps = 4 + (int) (BLOCK_S / block_s(workers, threads, 10));
    MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD);
    pass_turn();
    for (int lap = 0; lap < LAPS; lap++) {
        await_turn();
        block_s(workers, threads, steps / 4); /* The other jobs have had the caches. */
        times_s[lap] = block_s(workers, threads, steps);
        pass_turn();
    }
}

static void measure(int threads)
{
    worker_t workers[MAX_THREADS];
    double small_s[LAPS];
    double window_s[LAPS];
    double large_s[LAPS];

    for (int i = 0; i < threads; i++) {
        workers[i].buffer = calloc(1, LARGE_BYTES);
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
    }
    /* Threads that share a core would measure its time slices in a ping-pong. */
    run_laps(workers, 1, small_exchange, small_s);
    run_laps(workers, threads, window, window_s);
    run_laps(workers, 1, large_exchange, large_s);
    /* No job may end while another still measures. */
    await_turn();
    pass_turn();
    for (int lap = 0; 0 == rank && lap < LAPS; lap++) {
        printf("latency %d %.1f\n", lap, small_s[lap] / 2 * 1e9);
        printf("rate %d %.0f\n", lap, threads * WINDOW / window_s[lap]);
        printf("bandwidth %d %.0f\n", lap, 2.0 * LARGE_BYTES / large_s[lap]);
    }
    for (int i = 0; i < threads; i++) {
        MPI_Comm_free(&workers[i].comm);
        free(workers[i].buffer);
    }
}

/* callgrind counts only inside this. */
static __attribute__((noinline)) void counted(char *buffer, int sends)
{
    if (sends) {
        MPI_Send(buffer, 8, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(buffer, 8, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

/* callgrind starts again from zero here, once the calls' sites are known. */
static __attribute__((noinline)) void warmed_up(void)
{
    __asm__ volatile("");
}

/* Polling would be counted too, so rank 1 says through a FIFO when its message is there. */
static void count(const char *path, int messages)
{
    const int fifo = open(path, 0 == rank ? O_RDONLY : O_WRONLY);
    char buffer[8] = "";

    for (volatile int i = -100; i < messages; i++) {
        if (0 == i) {
            warmed_up();
        }
        if (0 == rank) {
            counted(buffer, 1);
        } else {
            small_exchange(MPI_COMM_WORLD, buffer);
        }
        require(1 == (0 == rank ? read(fifo, buffer, 1) : write(fifo, buffer, 1)), path);
        if (0 == rank) {
            counted(buffer, 0);
        }
    }
    close(fifo);
}

static double now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

static int start_up(void)
{
    const double start_s = now_s();
    char buffer[8 * WINDOW] = "";

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    small_exchange(MPI_COMM_WORLD, buffer);
    window(MPI_COMM_WORLD, buffer);
    if (0 == rank) {
        printf("seconds 0 %.6f\n", now_s() - start_s);
    }
    return MPI_Finalize();
}

int main(int argc, char **argv)
{
    const int counts = 3 == argc;
    const int number = argc < 3 ? 0 : (int) strtol(argv[counts ? 2 : 1], NULL, 10);
    int provided;

    if (1 == argc) {
        return start_up();
    }
    if (number < 1 || (!counts && (4 != argc || number > MAX_THREADS))) {
        (void) fputs("usage: load THREADS OWN NEXT | load FIFO MESSAGES | load\n", stderr);
        return 2;
    }
    MPI_Init_thread(&argc, &argv, counts || 1 == number ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE,
                    &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (counts) {
        count(argv[1], number);
    } else {
        own_fd = open_turn(argv[2]);
        next_fd = open_turn(argv[3]);
        measure(number);
    }
    MPI_Finalize();
    return 0;
}
