/*
 * Makes exactly the traffic that its arguments name, from rank 0 to rank 1, and checks the payload.
 *
 *   traffic [RANK/]STEP...
 *
 *   send:COUNT:BYTES      blocking sends          put:COUNT:BYTES    one-sided, each flushed
 *   back:COUNT:BYTES      the same from 1 to 0    get:COUNT:BYTES
 *   burst:COUNT:BYTES     all posted at once      atomic:COUNT       fetch and add
 *   pingpong:COUNT:BYTES  there and back          abandon:BYTES      a send that is never awaited
 *   threads:COUNT:BYTES   four ping-pongs at once, under MPI_THREAD_MULTIPLE
 *   ssend:COUNT:BYTES     synchronous sends
 *   idle_threads:COUNT    four threads probe in vain that often, and then outlive MPI
 *
 *   barrier, abort:CODE   as MPI's                spawn:COUNT        starts ranks, and greets them
 *   start, elapsed        the second prints the seconds since the first
 *
 * These call no MPI: sleep:MS, touch:FILE, await:FILE, exit:CODE, die (SIGKILL), and fork:MS, whose
 * child sleeps that long and calls exit(), unawaited if MS is not 0.
 * A step with RANK/ before it is taken by that rank alone.
 */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 4,
    CHECK_STRIDE = 509, /* Checking each byte of gigabytes would take longer than sending them. */
};

static int rank, count, bytes;
static bool is_synchronous;
static double started_s;

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "traffic: rank %d: %s\n", rank, what);
        exit(1);
    }
}

static void *allocate(size_t size)
{
    void *memory = calloc(size + 1, 1);
    require(NULL != memory, "no memory");
    return memory;
}

static void fill(char *buffer, int number)
{
    for (int i = bytes - 1; i >= 0; i -= CHECK_STRIDE) {
        buffer[i] = (char) (number + i + 1);
    }
}

static void check(const char *buffer, int number)
{
    for (int i = bytes - 1; i >= 0; i -= CHECK_STRIDE) {
        require((char) (number + i + 1) == buffer[i], "wrong payload");
    }
}

static void transfer(char *buffer, int from, int tag, int number)
{
    if (from == rank) {
        fill(buffer, number);
        (is_synchronous ? MPI_Ssend : MPI_Send)(buffer, bytes, MPI_BYTE, 1 - from, tag,
                                                MPI_COMM_WORLD);
    } else if (1 - from == rank) {
        MPI_Recv(buffer, bytes, MPI_BYTE, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check(buffer, number);
    }
}

static void stream(int from)
{
    char *buffer = allocate(bytes);
    for (int i = 0; i < count; i++) {
        transfer(buffer, from, 0, i);
    }
    free(buffer);
}

static void *pingpong(void *tag)
{
    char *buffer = allocate(bytes);
    for (int i = 0; i < 2 * count; i++) {
        transfer(buffer, i % 2, *(int *) tag, i);
    }
    free(buffer);
    return NULL;
}

static void threads(void)
{
    pthread_t ids[THREADS];
    int tags[THREADS];
    for (int i = 0; i < THREADS; i++) {
        tags[i] = i;
        require(0 == pthread_create(&ids[i], NULL, pingpong, &tags[i]), "no thread");
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(ids[i], NULL);
    }
}

static void *probe_and_idle(void *probed)
{
    for (int i = 0, found; i < count; i++) {
        MPI_Iprobe(MPI_ANY_SOURCE, THREADS, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    pthread_barrier_wait(probed);
    pause();
    return NULL;
}

static void idle_threads(void)
{
    static pthread_barrier_t probed;
    pthread_t id;

    pthread_barrier_init(&probed, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) {
        require(0 == pthread_create(&id, NULL, probe_and_idle, &probed), "no thread");
    }
    pthread_barrier_wait(&probed);
}

static void burst(void)
{
    char *buffers = allocate((size_t) count * bytes);
    MPI_Request *requests = allocate(count * sizeof(MPI_Request));
    for (int i = 0; i < count && rank < 2; i++) {
        char *buffer = buffers + (size_t) i * bytes;
        if (0 == rank) {
            fill(buffer, i);
            MPI_Isend(buffer, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
        } else {
            MPI_Irecv(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
        }
    }
    MPI_Waitall(rank < 2 ? count : 0, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count && 1 == rank; i++) {
        check(buffers + (size_t) i * bytes, i);
    }
    free(requests);
    free(buffers);
}

static void abandon(int size)
{
    static char *buffer;
    static MPI_Request request;
    if (0 == rank) {
        buffer = allocate(size);
        MPI_Isend(buffer, size, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &request);
    }
}

static void one_sided(char op)
{
    const long one = 1;
    char *exposed = allocate(bytes + sizeof(long)), *local = allocate(bytes);
    MPI_Win window;

    /* Ranks of a host would reach an allocated window with loads and stores, past the BTLs. */
    MPI_Win_create(exposed, bytes + sizeof(long), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    fill('g' == op ? exposed : local, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    if (0 == rank) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, MPI_MODE_NOCHECK, window);
        for (long i = 0, before = 0; i < count; i++) {
            if ('p' == op) {
                MPI_Put(local, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window);
            } else if ('g' == op) {
                MPI_Get(local, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window);
            } else {
                MPI_Fetch_and_op(&one, &before, MPI_LONG, 1, 0, MPI_SUM, window);
            }
            MPI_Win_flush(1, window);
            require('a' != op || i == before, "wrong sum");
        }
        MPI_Win_unlock(1, window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank < 2) {
        check(0 == rank ? local : exposed, 1);
    }
    MPI_Win_free(&window);
    free(local);
    free(exposed);
}

static void greet(MPI_Comm others)
{
    int sum = 0;
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, others);
    MPI_Comm_remote_size(others, &count);
    require(sum == count, "wrong sum");
    MPI_Comm_disconnect(&others);
}

static void spawn(void)
{
    MPI_Comm children;
    MPI_Comm_spawn("traffic", (char *[]){"pingpong:5:77", NULL}, count, MPI_INFO_NULL, 0,
                   MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    greet(children);
}

static void make_child(void)
{
    const pid_t child = fork();
    int status = 0;

    if (0 == child) {
        usleep(1000 * count);
        exit(0);
    }
    require(child > 0 && (count > 0 || child == waitpid(child, &status, 0)) && 0 == status,
            "the child failed");
}

static void take_without_mpi(const char *name, const char *argument)
{
    if (0 == strcmp("sleep", name)) {
        usleep(1000 * count);
    } else if (0 == strcmp("touch", name)) {
        require(0 == close(creat(argument, 0600)), "cannot make the file");
    } else if (0 == strcmp("await", name)) {
        while (0 != access(argument, F_OK)) {
            usleep(10000);
        }
    } else if (0 == strcmp("fork", name)) {
        make_child();
    } else if (0 == strcmp("exit", name)) {
        exit(count);
    } else {
        require(0 == strcmp("die", name), "no such step");
        raise(SIGKILL);
    }
}

static void take(const char *name, const char *argument)
{
    char *rest;
    count = (int) strtol(argument, &rest, 10);
    bytes = ':' == *rest ? (int) strtol(rest + 1, NULL, 10) : 0;

    if (0 == strcmp("send", name) || 0 == strcmp("back", name)) {
        stream('b' == name[0]);
    } else if (0 == strcmp("ssend", name)) {
        is_synchronous = true;
        stream(0);
        is_synchronous = false;
    } else if (0 == strcmp("burst", name)) {
        burst();
    } else if (0 == strcmp("pingpong", name)) {
        pingpong(&(int){0});
    } else if (0 == strcmp("threads", name)) {
        threads();
    } else if (0 == strcmp("idle_threads", name)) {
        idle_threads();
    } else if (0 == strcmp("put", name) || 0 == strcmp("get", name)
               || 0 == strcmp("atomic", name)) {
        one_sided(name[0]);
    } else if (0 == strcmp("abandon", name)) {
        abandon(count);
    } else if (0 == strcmp("barrier", name)) {
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (0 == strcmp("start", name)) {
        started_s = MPI_Wtime();
    } else if (0 == strcmp("elapsed", name)) {
        printf("%.6f\n", MPI_Wtime() - started_s);
    } else if (0 == strcmp("abort", name)) {
        MPI_Abort(MPI_COMM_WORLD, count);
    } else if (0 == strcmp("spawn", name)) {
        spawn();
    } else {
        take_without_mpi(name, argument);
    }
}

int main(int argc, char **argv)
{
    int wanted = MPI_THREAD_SINGLE, provided;
    for (int i = 1; i < argc; i++) {
        wanted = NULL != strstr(argv[i], "threads:") ? MPI_THREAD_MULTIPLE : wanted;
    }
    MPI_Init_thread(NULL, NULL, wanted, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    require(provided >= wanted, "no MPI_THREAD_MULTIPLE");
    MPI_Comm parents;
    MPI_Comm_get_parent(&parents);
    if (MPI_COMM_NULL != parents) {
        greet(parents);
    }

    for (int i = 1; i < argc; i++) {
        char *step;
        long only = strtol(argv[i], &step, 10);
        bool for_one = '/' == *step;
        step += for_one;
        const char *name = strsep(&step, ":");
        if (!for_one || only == rank) {
            take(name, NULL == step ? "" : step);
        }
    }
    MPI_Finalize();
    if (0 == rank) {
        puts("traffic: done");
    }
    return 0;
}
