/*
 * one-sided SCENE: makes the calls of windows on two ranks, and checks what they move. Each rank
 * writes the rows that `calls` should have to expected.RANK, as "rank call peer bytes".
 */
#include <mpi.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGS = 16,
    NONE = -1,
};

/* The communicator has the world's ranks in reverse, so a target's rank is the origin's world rank.
 */
static int rank, target;
static MPI_Comm comm;
static MPI_Win win;
static long exposed[LONGS];
static FILE *expected;

static void expect(const char *call, int longs, bool has_target)
{
    (void) fprintf(expected, "%d %s %s %zu\n", rank, call,
                   !has_target ? ""
                   : 0 == rank ? "1"
                               : "0",
                   longs * sizeof(long));
}

#define AT_PEER(longs, call, ...) (call(__VA_ARGS__), expect(#call, longs, true))
#define AT_ALL(longs, call, ...) (call(__VA_ARGS__), expect(#call, longs, false))

static void require(bool holds, const char *what)
{
    if (!holds) {
        (void) fprintf(stderr, "rank %d: %s\n", rank, what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void finish(MPI_Request *request)
{
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it knows few of the calls. */
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

static const long given[LONGS] = {1, 2, 3, 4, 5, 6, 7, 8};

static void active(void)
{
    MPI_Group all, peer;
    long got[3];

    AT_ALL(0, MPI_Win_fence, MPI_MODE_NOPRECEDE, win);
    AT_PEER(2, MPI_Put, given, 2, MPI_LONG, target, 0, 2, MPI_LONG, win);
    AT_ALL(0, MPI_Win_fence, MPI_MODE_NOSUCCEED, win);
    require(2 == exposed[1], "a put left wrong bytes");

    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &target, &peer);
    for (int tests = 0; tests < 2; tests++) {
        AT_PEER(0, MPI_Win_post, peer, 0, win);
        AT_PEER(0, MPI_Win_start, peer, 0, win);
        AT_PEER(3, MPI_Get, got, 3, MPI_LONG, target, 0, 3, MPI_LONG, win);
        AT_PEER(0, MPI_Win_complete, win);
        require(2 == got[1], "a get brought wrong bytes");
        if (0 == tests) {
            AT_PEER(0, MPI_Win_wait, win);
        }
    }
    for (int done = 0; !done;) {
        MPI_Win_test(win, &done);
    }
    expect("MPI_Win_test", 0, true);
    MPI_Group_free(&peer);
    MPI_Group_free(&all);
}

static void passive(void)
{
    const long ten = 10;
    MPI_Request request;
    long got[LONGS];

    AT_PEER(0, MPI_Win_lock, MPI_LOCK_EXCLUSIVE, target, 0, win);
    AT_PEER(4, MPI_Accumulate, given, 4, MPI_LONG, target, 0, 4, MPI_LONG, MPI_SUM, win);
    AT_PEER(0, MPI_Win_flush, target, win);
    AT_PEER(5, MPI_Get_accumulate, given, 0, MPI_LONG, got, 5, MPI_LONG, target, 0, 5, MPI_LONG,
            MPI_NO_OP, win);
    AT_PEER(0, MPI_Win_flush_local, target, win);
    require(4 == got[1], "an accumulation left wrong bytes");
    AT_PEER(1, MPI_Fetch_and_op, &ten, got, MPI_LONG, target, 8, MPI_SUM, win);
    AT_PEER(0, MPI_Win_flush, target, win);
    AT_PEER(1, MPI_Compare_and_swap, given, &ten, got, MPI_LONG, target, 8, win);
    AT_PEER(0, MPI_Win_unlock, target, win);
    require(ten == got[0], "a swap fetched a wrong value");
    MPI_Barrier(MPI_COMM_WORLD);

    AT_ALL(0, MPI_Win_lock_all, 0, win);
    AT_PEER(6, MPI_Rput, given, 6, MPI_LONG, target, 0, 6, MPI_LONG, win, &request);
    finish(&request);
    AT_ALL(0, MPI_Win_flush_all, win);
    AT_PEER(7, MPI_Raccumulate, given, 7, MPI_LONG, target, 0, 7, MPI_LONG, MPI_SUM, win, &request);
    finish(&request);
    AT_PEER(8, MPI_Rget_accumulate, given, 8, MPI_LONG, got, 8, MPI_LONG, target, 0, 8, MPI_LONG,
            MPI_SUM, win, &request);
    finish(&request);
    AT_ALL(0, MPI_Win_flush_local_all, win);
    AT_PEER(0, MPI_Win_flush, target, win);
    AT_PEER(9, MPI_Rget, got, 9, MPI_LONG, target, 0, 9, MPI_LONG, win, &request);
    finish(&request);
    require(18 == got[5] && 1 == got[8], "requests left wrong bytes");
    for (int i = 0; i < 100; i++) {
        MPI_Win_sync(win);
    }
    expect("MPI_Win_sync", 0, false);
    AT_ALL(0, MPI_Win_unlock_all, win);
}

static void all(void)
{
    MPI_Win other;
    long *base;

    AT_ALL(3, MPI_Win_allocate, 3 * sizeof(long), 1, MPI_INFO_NULL, comm, &base, &other);
    AT_ALL(0, MPI_Win_free, &other);
    AT_ALL(0, MPI_Win_create_dynamic, MPI_INFO_NULL, comm, &other);
    AT_ALL(LONGS, MPI_Win_create, exposed, sizeof(exposed), sizeof(long), MPI_INFO_NULL, comm,
           &win);
    AT_ALL(0, MPI_Comm_free, &comm);
    active();
    MPI_Barrier(MPI_COMM_WORLD);
    passive();
    AT_ALL(0, MPI_Win_free, &win); /* MPI_Finalize frees the other. */
}

/* Rank 1 makes `waiting`, and keeps rank 0 in a fence until `go` appears. */
static void late(void)
{
    MPI_Win_create(exposed, sizeof(exposed), 1, MPI_INFO_NULL, comm, &win);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    if (1 == rank) {
        require(0 == mkdir("waiting", 0700), "cannot make `waiting`");
    }
    while (1 == rank && 0 != access("go", F_OK)) {
        usleep(10000);
    }
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

int main(int argc, char **argv)
{
    char name[32];

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    target = rank;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    MPI_Comm_set_name(comm, "scene");
    (void) snprintf(name, sizeof(name), "expected.%d", rank);
    expected = fopen(name, "w");
    require(2 == argc && NULL != expected, "usage: one-sided all|late");
    0 == strcmp("late", argv[1]) ? late() : all();
    return MPI_Finalize();
}
