/*
 * Rank 0 polls as fast as it can, and prints how often it called each function.
 *
 *   polls [threads] SCENE
 *
 *   each     a loop of each test and probe, until rank 1's message comes
 *   sites    two callers of one function that tests, a million times and three million
 *   pause    100,000 tests, a sleep of 0.3 s, and as many again
 *   slow     300 tests, 0.1 ms apart
 *   large    a loop until 64 MiB have come; prints the nanoseconds of its last test
 *   stuck    a loop that never ends
 */
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FUNCTIONS = 6,
    WARM_UP = 100000,
    LARGE_BYTES = 64 << 20,
};

static const char *const names[FUNCTIONS]
    = {"MPI_Test", "MPI_Testany", "MPI_Testall", "MPI_Testsome", "MPI_Iprobe", "MPI_Improbe"};

static int rank;
static MPI_Request request;
static MPI_Message message;
static char word[8];

static int poll_by(int function)
{
    int found = 0;
    int index;

    switch (function) {
    case 0:
        MPI_Test(&request, &found, MPI_STATUS_IGNORE);
        break;
    case 1:
        MPI_Testany(1, &request, &index, &found, MPI_STATUS_IGNORE);
        break;
    case 2:
        MPI_Testall(1, &request, &found, MPI_STATUSES_IGNORE);
        break;
    case 3:
        MPI_Testsome(1, &request, &found, &index, MPI_STATUSES_IGNORE);
        break;
    case 4:
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        break;
    default:
        MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &message,
                    MPI_STATUS_IGNORE);
    }
    return found;
}

/* Rank 1 sends once rank 0 has been polling for a while. */
static void ask_for(void *buffer, int bytes, int tag)
{
    MPI_Sendrecv(NULL, 0, MPI_BYTE, 1 - rank, 99, NULL, 0, MPI_BYTE, 1 - rank, 99, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    if (1 == rank) {
        usleep(100000);
        MPI_Send(buffer, bytes, MPI_BYTE, 0, tag, MPI_COMM_WORLD);
    }
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): tests complete these requests. */
static void each(void)
{
    for (int function = 0; function < FUNCTIONS; function++) {
        long count = 1;
        ask_for(word, sizeof(word), function);
        if (1 == rank) {
            continue;
        }
        if (function < 4) {
            MPI_Irecv(word, sizeof(word), MPI_BYTE, 1, function, MPI_COMM_WORLD, &request);
        }
        while (!poll_by(function)) {
            count++;
        }
        if (4 == function) {
            MPI_Recv(word, sizeof(word), MPI_BYTE, 1, function, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else if (5 == function) {
            MPI_Mrecv(word, sizeof(word), MPI_BYTE, &message, MPI_STATUS_IGNORE);
        }
        printf("%s %ld\n", names[function], count);
    }
}

static void large(void)
{
    char *buffer = calloc(1, LARGE_BYTES);
    double last_s = 0;

    ask_for(buffer, LARGE_BYTES, 0);
    if (0 == rank) {
        MPI_Irecv(buffer, LARGE_BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        do {
            last_s = MPI_Wtime();
        } while (!poll_by(0));
        printf("%.0f\n", (MPI_Wtime() - last_s) * 1e9);
    }
    free(buffer);
}

static volatile int sink;

static __attribute__((noinline)) void test_once(void)
{
    int found;

    MPI_Test(&request, &found, MPI_STATUS_IGNORE);
    sink += found;
}

static void test_for(long count, useconds_t apart_us)
{
    for (long i = 0; i < count; i++) {
        test_once();
        if (0 != apart_us) {
            usleep(apart_us);
        }
    }
}

static void poll_in_vain(const char *scene)
{
    MPI_Irecv(word, sizeof(word), MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    if (0 == strcmp("sites", scene)) {
        for (int i = 0; i < 4000000; i++) {
            if (0 == i % 4) {
                test_once();
                sink += 1;
            } else {
                sink += 2;
                test_once();
            }
        }
    } else if (0 == strcmp("pause", scene)) {
        for (volatile int half = 0; half < 2; half++) {
            usleep(300000 * half);
            test_for(WARM_UP, 0);
        }
    } else if (0 == strcmp("slow", scene)) {
        test_for(300, 100);
    } else {
        test_for(LONG_MAX, 0);
    }
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

int main(int argc, char **argv)
{
    const char *scene = argv[argc - 1];
    int provided;

    MPI_Init_thread(&argc, &argv, 3 == argc ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (0 == strcmp("each", scene)) {
        each();
    } else if (0 == strcmp("large", scene)) {
        large();
    } else if (0 == rank) {
        poll_in_vain(scene);
    } else if (0 == strcmp("stuck", scene)) {
        pause();
    }
    return MPI_Finalize();
}
