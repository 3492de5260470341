/*
 * collectives SCENE: makes collective calls on four ranks. Each rank writes the rows that `calls`
 * should have to expected.RANK, as "rank call peer bytes", and what it received to results.RANK.
 * Arguments that are insignificant on a rank are garbage there.
 */
#include <mpi.h>

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#    define PERSISTENT(Name) MPI_##Name##_init
#else
#    include <mpi-ext.h>
#    define PERSISTENT(Name) MPIX_##Name##_init
#endif

enum {
    RANKS = 4,
    INTS = 64,
    NONE = -1,
    THREADS = 3,
};

static int rank;
static bool is_bystander;
static int in[INTS];
static int out[INTS];
static FILE *expected;
static FILE *results;

static void expect(const char *call, int peer, int ints)
{
    if (NONE == peer) {
        (void) fprintf(expected, "%d %s  %d\n", rank, call, ints * 4);
    } else {
        (void) fprintf(expected, "%d %s %d %d\n", rank, call, peer, ints * 4);
    }
}

static void fill(void)
{
    for (int i = 0; i < INTS; i++) {
        in[i] = 100 * rank + i;
        out[i] = -in[i];
    }
}

static void done(const char *call, int peer, int ints)
{
    /* A start that has nothing to do on this rank reaches no component. */
    if (!is_bystander || NULL == strstr(call, "_init")) {
        expect(call, peer, ints);
    }
    for (int i = 0; i < INTS; i++) {
        (void) fprintf(results, "%d%c", out[i], INTS - 1 == i ? '\n' : ' ');
    }
    fill();
}

static void finish(MPI_Request *request)
{
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it knows few of the calls. */
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void start_twice(MPI_Request *request, const char *call, int peer, int ints)
{
    for (int i = 0; i < 2; i++) {
        MPI_Start(request);
        finish(request);
        done(call, peer, ints);
    }
    MPI_Request_free(request);
}

static MPI_Request pending;

/* A collective in its three forms, with its root's world rank and this rank's share. */
#define RUN(Name, name, peer, ints, ...)                                                           \
    (MPI_##Name(__VA_ARGS__), done("MPI_" #Name, peer, ints), MPI_I##name(__VA_ARGS__, &pending),  \
     finish(&pending), done("MPI_I" #name, peer, ints),                                            \
     PERSISTENT(Name)(__VA_ARGS__, MPI_INFO_NULL, &pending),                                       \
     start_twice(&pending, "MPI_" #Name "_init", peer, ints))

#define UNUSED NULL, 1 << 30, MPI_DATATYPE_NULL
#define UNUSED_V NULL, NULL, NULL, MPI_DATATYPE_NULL
#define IN_PLACE MPI_IN_PLACE, 1 << 30, MPI_DATATYPE_NULL

static const int rising[RANKS] = {1, 2, 3, 4};
static const int twos[RANKS] = {2, 2, 2, 2};
static const int at[RANKS] = {0, 8, 16, 24};
static const int byte_at[RANKS] = {0, 32, 64, 96};
static const MPI_Datatype types[RANKS] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not follow finish(). */

static void rooted(MPI_Comm comm)
{
    const int own = rank + 1;

    RUN(Bcast, bcast, 2, 5, out, 5, MPI_INT, 2, comm);
    RUN(Reduce, reduce, 1, 6, in, out, 6, MPI_INT, MPI_SUM, 1, comm);
    if (3 == rank) {
        RUN(Gather, gather, 3, 2, IN_PLACE, out, 2, MPI_INT, 3, comm);
        RUN(Gatherv, gatherv, 3, own, IN_PLACE, out, rising, at, MPI_INT, 3, comm);
        RUN(Scatter, scatter, 3, 3, in, 3, MPI_INT, IN_PLACE, 3, comm);
        RUN(Scatterv, scatterv, 3, own, in, rising, at, MPI_INT, IN_PLACE, 3, comm);
    } else {
        RUN(Gather, gather, 3, 2, in, 2, MPI_INT, UNUSED, 3, comm);
        RUN(Gatherv, gatherv, 3, own, in, own, MPI_INT, UNUSED_V, 3, comm);
        RUN(Scatter, scatter, 3, 3, UNUSED, out, 3, MPI_INT, 3, comm);
        RUN(Scatterv, scatterv, 3, own, UNUSED_V, out, own, MPI_INT, 3, comm);
    }
}

static void all(void)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    const int own = rank + 1;
    const int owns[RANKS] = {own, own, own, own};

    RUN(Barrier, barrier, NONE, 0, comm);
    rooted(comm);
    RUN(Allgather, allgather, NONE, 2, in, 2, MPI_INT, out, 2, MPI_INT, comm);
    RUN(Allgather, allgather, NONE, 3, IN_PLACE, out, 3, MPI_INT, comm);
    RUN(Allgatherv, allgatherv, NONE, own, in, own, MPI_INT, out, rising, at, MPI_INT, comm);
    RUN(Allgatherv, allgatherv, NONE, own, IN_PLACE, out, rising, at, MPI_INT, comm);
    RUN(Allreduce, allreduce, NONE, 7, in, out, 7, MPI_INT, MPI_SUM, comm);
    RUN(Alltoall, alltoall, NONE, 12, in, 3, MPI_INT, out, 3, MPI_INT, comm);
    RUN(Alltoall, alltoall, NONE, 8, IN_PLACE, out, 2, MPI_INT, comm);
    RUN(Alltoallv, alltoallv, NONE, 10, in, rising, at, MPI_INT, out, owns, at, MPI_INT, comm);
    RUN(Alltoallv, alltoallv, NONE, 8, MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, out, twos, at,
        MPI_INT, comm);
    RUN(Alltoallw, alltoallw, NONE, 10, in, rising, byte_at, types, out, owns, byte_at, types,
        comm);
    RUN(Exscan, exscan, NONE, 2, in, 0 == rank ? in + 8 : out, 2, MPI_INT, MPI_SUM, comm);
    RUN(Scan, scan, NONE, 3, in, out, 3, MPI_INT, MPI_SUM, comm);
    RUN(Reduce_scatter, reduce_scatter, NONE, own, in, out, rising, MPI_INT, MPI_SUM, comm);
    RUN(Reduce_scatter_block, reduce_scatter_block, NONE, 2, in, out, 2, MPI_INT, MPI_SUM, comm);
}

/* Each rank sends to the next two, but rank 0 to only one, so the degrees differ. */
static void neighbours(void)
{
    static const MPI_Aint far_at[2] = {0, 32};
    const int to[2] = {(rank + 1) % RANKS, (rank + 2) % RANKS};
    const int from[2] = {(rank + 3) % RANKS, (rank + 2) % RANKS};
    const int outdegree = 0 == rank ? 1 : 2;
    const int share = 0 == rank ? 1 : 3;
    MPI_Comm comm;

    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2 == rank ? 1 : 2, from, twos, outdegree, to,
                                   twos, MPI_INFO_NULL, 0, &comm);
    MPI_Comm_set_name(comm, "scene");
    RUN(Neighbor_allgather, neighbor_allgather, NONE, 3, in, 3, MPI_INT, out, 3, MPI_INT, comm);
    RUN(Neighbor_allgatherv, neighbor_allgatherv, NONE, 2, in, 2, MPI_INT, out, twos, at, MPI_INT,
        comm);
    RUN(Neighbor_alltoall, neighbor_alltoall, NONE, 3 * outdegree, in, 3, MPI_INT, out, 3, MPI_INT,
        comm);
    RUN(Neighbor_alltoallv, neighbor_alltoallv, NONE, share, in, rising, at, MPI_INT, out, rising,
        at, MPI_INT, comm);
    RUN(Neighbor_alltoallw, neighbor_alltoallw, NONE, share, in, rising, far_at, types, out, rising,
        far_at, types, comm);
    MPI_Comm_free(&comm);
}

/* Ranks 0 to 2 face rank 3, and rank 1 is the root. */
static void inter(void)
{
    MPI_Comm local;
    MPI_Comm comm;

    MPI_Comm_split(MPI_COMM_WORLD, 3 == rank, 0, &local);
    MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, 3 == rank ? 0 : 3, 0, &comm);
    MPI_Comm_set_name(comm, "scene");
    if (3 == rank) {
        RUN(Bcast, bcast, 1, 5, out, 5, MPI_INT, 1, comm);
        RUN(Gather, gather, 1, 2, in, 2, MPI_INT, UNUSED, 1, comm);
        RUN(Scatterv, scatterv, 1, 1, UNUSED_V, out, 1, MPI_INT, 1, comm);
    } else if (1 == rank) {
        RUN(Bcast, bcast, 1, 5, in, 5, MPI_INT, MPI_ROOT, comm);
        RUN(Gather, gather, 1, 0, UNUSED, out, 2, MPI_INT, MPI_ROOT, comm);
        RUN(Scatterv, scatterv, 1, 0, in, rising, at, MPI_INT, UNUSED, MPI_ROOT, comm);
    } else {
        is_bystander = true;
        RUN(Bcast, bcast, NONE, 0, out, 5, MPI_INT, MPI_PROC_NULL, comm);
        RUN(Gather, gather, NONE, 0, UNUSED, UNUSED, MPI_PROC_NULL, comm);
        RUN(Scatterv, scatterv, NONE, 0, UNUSED_V, UNUSED, MPI_PROC_NULL, comm);
        is_bystander = false;
    }
    RUN(Alltoall, alltoall, NONE, 3 == rank ? 6 : 2, in, 2, MPI_INT, out, 2, MPI_INT, comm);
    MPI_Comm_free(&comm);
    MPI_Comm_free(&local);
}

/* Collectives that send while others are being called, and a persistent one made long before. */
static void overlap(void)
{
    MPI_Request requests[3];

    PERSISTENT(Allreduce)(in, out, 11, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, requests);
    for (int i = 0; i < 150; i++) {
        MPI_Iallreduce(in, out + 16, 7, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[1]);
        MPI_Ibcast(out + 32, 5, MPI_INT, 0, MPI_COMM_WORLD, &requests[2]);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Waitall(2, &requests[1], MPI_STATUSES_IGNORE);
    }
    MPI_Start(requests);
    MPI_Barrier(MPI_COMM_WORLD);
    finish(requests);
    MPI_Request_free(requests);
}

static void *one_thread(void *comm)
{
    for (int i = 0; i < 20; i++) {
        MPI_Request request;
        MPI_Comm copy;
        int sum = 1;
        MPI_Comm_dup(*(MPI_Comm *) comm, &copy);
        MPI_Comm_set_name(copy, "scene");
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, copy);
        MPI_Ibcast(&sum, 1, MPI_INT, 0, copy, &request);
        finish(&request);
        MPI_Comm_free(&copy);
        expect("MPI_Allreduce", NONE, 1);
        expect("MPI_Ibcast", 0, 1);
    }
    return NULL;
}

static void threads(void)
{
    pthread_t ids[THREADS];
    MPI_Comm comms[THREADS];

    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_create(&ids[i], NULL, one_thread, &comms[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(ids[i], NULL);
    }
}

/* Makes, uses and frees $ROUNDS communicators, whose members come in ever new orders. */
static void churn(void)
{
    const char *rounds = getenv("ROUNDS");
    unsigned order = rank;

    for (long i = NULL == rounds ? 1 : strtol(rounds, NULL, 10); i > 0; i--) {
        MPI_Comm comm;
        MPI_Comm_split(MPI_COMM_WORLD, 0, rand_r(&order), &comm);
        RUN(Allreduce, allreduce, NONE, 1, in, out, 1, MPI_INT, MPI_SUM, comm);
        MPI_Comm_free(&comm);
    }
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

/* Rank 1 makes `waiting`, and keeps the others in a collective until `go` appears. */
static void late(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (1 == rank && 0 != mkdir("waiting", 0700)) {
        abort();
    }
    while (1 == rank && 0 != access("go", F_OK)) {
        usleep(10000);
    }
    MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void open_files(void)
{
    char name[32];

    (void) snprintf(name, sizeof(name), "expected.%d", rank);
    expected = fopen(name, "w");
    (void) snprintf(name, sizeof(name), "results.%d", rank);
    results = fopen(name, "w");
    if (NULL == expected || NULL == results) {
        abort();
    }
    fill();
}

static int session(void)
{
#if OMPI_MAJOR_VERSION >= 5
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_set_name(comm, "scene");
    MPI_Comm_rank(comm, &rank);
    open_files();
    rooted(comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    return MPI_Session_finalize(&session);
#else
    return EXIT_FAILURE;
#endif
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[]
        = {{"all", all},         {"neighbours", neighbours}, {"inter", inter}, {"overlap", overlap},
           {"threads", threads}, {"churn", churn},           {"late", late}};
    int provided;

    if (2 == argc && 0 == strcmp("session", argv[1])) {
        return session();
    }
    for (size_t i = 0; 2 == argc && i < sizeof(scenes) / sizeof(scenes[0]); i++) {
        if (0 == strcmp(scenes[i].name, argv[1])) {
            MPI_Init_thread(NULL, NULL,
                            threads == scenes[i].play ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                            &provided);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            if (all == scenes[i].play) {
                MPI_Comm_set_name(MPI_COMM_WORLD, "scene");
            }
            open_files();
            scenes[i].play();
            return MPI_Finalize();
        }
    }
    return 2;
}
