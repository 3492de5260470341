/*
 * Measures latency, message rate, bandwidth, polling and the use of the cache on two ranks, for
 * contrib/bench/overhead.
 *
 *   load THREADS OWN NEXT    prints "METRIC LAP VALUE": times in ns, messages or bytes a second
 *   load cache OWN NEXT      the same for the ns that a line of data takes after many messages
 *   load FIFO MESSAGES       makes that many of each kind, and never waits, to count instructions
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
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The analyser cannot follow a request from one function to another. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */

enum {
    MAX_THREADS = 16,
    WINDOW = 64,
    LARGE_BYTES = 1 << 20,
    LAPS = 20,
    TESTS = 256,
    BURST_WINDOWS = 64,
    STRIDE_LINES = 1021, /* A prime, and too far for a prefetcher. */
};

#define BLOCK_S 0.002

typedef struct {
    pthread_t thread;
    MPI_Comm comm;
    char *buffer;
    void (*step)(MPI_Comm comm, char *buffer);
    int steps;
} worker_t;

typedef struct {
    _Alignas(64) size_t zero;
} line_t;

static int rank;
static int own_fd;
static int next_fd;
static MPI_Request pending;
static const volatile line_t *lines;
static size_t line_count;
static double excluded_s; /* What a block's time leaves out. */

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

static void post_window(MPI_Comm comm, char *buffer, int sends, MPI_Request *requests)
{
    for (size_t i = 0; i < WINDOW; i++) {
        if (sends) {
            MPI_Isend(buffer + 8 * i, 8, MPI_BYTE, 1 - rank, 1, comm, &requests[i]);
        } else {
            MPI_Irecv(buffer + 8 * i, 8, MPI_BYTE, 1 - rank, 1, comm, &requests[i]);
        }
    }
}

static void window(MPI_Comm comm, char *buffer)
{
    MPI_Request requests[WINDOW];

    post_window(comm, buffer, 0 == rank, requests);
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (0 == rank) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 2, comm, MPI_STATUS_IGNORE);
    } else {
        MPI_Send(NULL, 0, MPI_BYTE, 0, 2, comm);
    }
}

/* Posts the receive that empty_tests() asks about. */
static void begin_tests(void)
{
    MPI_Irecv(NULL, 0, MPI_BYTE, 1 - rank, 3, MPI_COMM_WORLD, &pending);
}

static void empty_tests(MPI_Comm comm __attribute__((unused)), char *buffer __attribute__((unused)))
{
    for (int i = 0, done; i < TESTS; i++) {
        MPI_Test(&pending, &done, MPI_STATUS_IGNORE);
    }
}

static void end_tests(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Send(NULL, 0, MPI_BYTE, 1 - rank, 3, MPI_COMM_WORLD);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
}

/*
 * Maps half of the L2 cache, as more overflows some of its sets. Which ones depends on the physical
 * pages, so all jobs in a directory use the same.
 */
static void map_lines(void)
{
    const long cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    const long bytes = (cache_bytes > 0 ? cache_bytes : 1 << 20) / 2;
    const int fd = open("lines", O_RDWR | O_CREAT, 0600);

    require(fd >= 0 && 0 == ftruncate(fd, bytes), "lines");
    lines = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0);
    require(MAP_FAILED != lines, "mmap");
    line_count = bytes / sizeof(line_t);
    close(fd);
}

/* Only the walk counts, so this shows what the messages before it pushed out of the cache. */
static void burst_and_walk(MPI_Comm comm, char *buffer)
{
    const double start_s = MPI_Wtime();
    for (int i = 0; i < BURST_WINDOWS; i++) {
        window(comm, buffer);
    }
    excluded_s += MPI_Wtime() - start_s;
    for (size_t i = 0, at = 0; i < line_count; i++) {
        at += STRIDE_LINES + lines[at].zero;
        at -= at < line_count ? 0 : line_count;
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
    excluded_s = 0;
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
    return (MPI_Wtime() - start_s - excluded_s) / steps;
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
    const double step_s = block_s(workers, threads, 10);
    int steps = 4 + (int) (BLOCK_S / (step_s + excluded_s / 10));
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
    double tests_s[LAPS];

    for (int i = 0; i < threads; i++) {
        workers[i].buffer = calloc(1, LARGE_BYTES);
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
    }
    /* Threads that share a core would measure its time slices in a ping-pong. */
    run_laps(workers, 1, small_exchange, small_s);
    run_laps(workers, threads, window, window_s);
    run_laps(workers, 1, large_exchange, large_s);
    begin_tests();
    run_laps(workers, 1, empty_tests, tests_s);
    /* No job may end while another still measures. */
    await_turn();
    end_tests();
    pass_turn();
    for (int lap = 0; 0 == rank && lap < LAPS; lap++) {
        printf("latency %d %.1f\n", lap, small_s[lap] / 2 * 1e9);
        printf("rate %d %.0f\n", lap, threads * WINDOW / window_s[lap]);
        printf("bandwidth %d %.0f\n", lap, 2.0 * LARGE_BYTES / large_s[lap]);
        printf("test %d %.2f\n", lap, tests_s[lap] / TESTS * 1e9);
    }
    for (int i = 0; i < threads; i++) {
        MPI_Comm_free(&workers[i].comm);
        free(workers[i].buffer);
    }
}

static void measure_cache(void)
{
    char buffer[8 * WINDOW] = "";
    worker_t worker = {.comm = MPI_COMM_WORLD, .buffer = buffer};
    double walk_s[LAPS];

    map_lines();
    run_laps(&worker, 1, burst_and_walk, walk_s);
    await_turn();
    pass_turn();
    for (int lap = 0; 0 == rank && lap < LAPS; lap++) {
        printf("walk %d %.3f\n", lap, walk_s[lap] / line_count * 1e9);
    }
}

/* callgrind counts only inside functions whose names begin like this one's. */
static __attribute__((noinline)) void counted(char *buffer, int sends)
{
    if (sends) {
        MPI_Send(buffer, 8, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(buffer, 8, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static __attribute__((noinline)) void counted_posts(char *buffer, int sends, MPI_Request *requests)
{
    post_window(MPI_COMM_WORLD, buffer, sends, requests);
}

static __attribute__((noinline)) void counted_wait(MPI_Request *requests)
{
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
}

static __attribute__((noinline)) void counted_tests(void)
{
    empty_tests(MPI_COMM_WORLD, NULL);
}

/* callgrind writes its counts here, and starts again from zero. */
static __attribute__((noinline)) void boundary(void)
{
    __asm__ volatile("");
}

/* Polling would be counted too, so rank 1 says through a FIFO when its messages are there. */
static void await_rank_1(void)
{
    char token = 0;
    require(1 == (0 == rank ? read(own_fd, &token, 1) : write(own_fd, &token, 1)), "FIFO");
}

/* Each of these returns how many messages or tests it made. */
static int count_exchange(char *buffer)
{
    counted(buffer, 0 == rank);
    if (1 == rank) {
        counted(buffer, 1);
    }
    await_rank_1();
    if (0 == rank) {
        counted(buffer, 0);
    }
    return 1;
}

static int count_window(char *buffer, int sends)
{
    MPI_Request requests[WINDOW];

    if (!sends) {
        counted_posts(buffer, 0, requests);
    }
    /* The receiver only sends here, so it takes no message before its wait. */
    if (sends) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1 - rank, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        counted_posts(buffer, 1, requests);
        counted_wait(requests);
    } else {
        MPI_Send(NULL, 0, MPI_BYTE, 1 - rank, 2, MPI_COMM_WORLD);
    }
    await_rank_1();
    if (!sends) {
        counted_wait(requests);
    }
    return WINDOW;
}

static int count_isends(char *buffer)
{
    return count_window(buffer, 0 == rank);
}

static int count_irecvs(char *buffer)
{
    return count_window(buffer, 1 == rank);
}

static int count_tests(char *buffer __attribute__((unused)))
{
    counted_tests();
    return TESTS;
}

/* The first pass warms up: it makes the calls' sites known. The other two count. */
static void count(int (*step)(char *buffer), int messages)
{
    char buffer[8 * WINDOW] = "";

    for (volatile int pass = 0; pass < 3; pass++) {
        for (int made = 0; made < messages;) {
            made += step(buffer);
        }
        boundary();
    }
}

static void count_all(const char *path, int messages)
{
    own_fd = open(path, 0 == rank ? O_RDONLY : O_WRONLY);
    count(count_exchange, messages);
    count(count_isends, messages);
    count(count_irecvs, messages);
    begin_tests();
    count(count_tests, messages);
    end_tests();
    close(own_fd);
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
    const int walks = 4 == argc && 0 == strcmp("cache", argv[1]);
    const int number = argc < 3 || walks ? walks : (int) strtol(argv[counts ? 2 : 1], NULL, 10);
    int provided;

    if (1 == argc) {
        return start_up();
    }
    if (number < 1 || (!counts && (4 != argc || number > MAX_THREADS))) {
        (void) fputs("usage: load THREADS|cache OWN NEXT | load FIFO MESSAGES | load\n", stderr);
        return 2;
    }
    MPI_Init_thread(&argc, &argv, counts || 1 == number ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE,
                    &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (counts) {
        count_all(argv[1], number);
    } else {
        own_fd = open_turn(argv[2]);
        next_fd = open_turn(argv[3]);
        if (walks) {
            measure_cache();
        } else {
            measure(number);
        }
    }
    MPI_Finalize();
    return 0;
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
