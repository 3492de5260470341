/*
 * Jobs that start or meet others. Each message holds its sender's pid, and its receiver prints
 * "got TAG FROM-PID TO-PID".
 *
 *   family tree [HOST]   on two ranks. Once the file `go` exists they spawn two children, on HOST
 *                        if one is given, who spawn a grandchild. When those have disconnected,
 * each rank spawns a child of its own. That makes seven ranks in five worlds.
 *                        They end once the file `end` exists. family late HOST one
 * rank waits 0.5 s in MPI_Wait for its child on HOST family accept, family connect   two jobs meet
 * at the port in the file `port`
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum {
    ACROSS = 1,
    MERGED,
    OWN_WORLD,
    ALL_THREE,
    ONLY_CHILD,
    STRANGER,
    LATE
};

static char *program;
static const char *host;

static void await(const char *file)
{
    while (0 != access(file, F_OK)) {
        usleep(1000);
    }
}

static void exchange(MPI_Comm comm, int to, int from, int tag)
{
    const int own = getpid();
    int other = 0;

    MPI_Sendrecv(&own, 1, MPI_INT, to, tag, &other, 1, MPI_INT, from, tag, comm, MPI_STATUS_IGNORE);
    printf("got %d %d %d\n", tag, other, own);
    (void) fflush(stdout);
}

static void pass_round(MPI_Comm comm, int tag)
{
    int rank = 0;
    int size = 0;

    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    exchange(comm, (rank + 1) % size, (rank + size - 1) % size, tag);
}

static MPI_Comm spawn(MPI_Comm parents, int count, char *role)
{
    MPI_Comm children;
    MPI_Info info;

    MPI_Info_create(&info);
    if (NULL != host) {
        MPI_Info_set(info, "host", host);
    }
    /* Relative paths must still start where the job was launched. */
    MPI_Info_set(info, "wdir", "/");
    MPI_Comm_spawn(program, (char *[]){role, NULL}, count, info, 0, parents, &children,
                   MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    return children;
}

/* `others` leads to the parents or to their children. */
static void join_grandchild(MPI_Comm others, int is_child)
{
    MPI_Comm merged;
    MPI_Comm all;
    int rank = 0;

    MPI_Comm_rank(WORLD, &rank);
    exchange(others, !rank, !rank, ACROSS);
    MPI_Intercomm_merge(others, is_child, &merged);
    pass_round(merged, MERGED);
    pass_round(WORLD, OWN_WORLD);

    /* The first child is the root, and so the one whose environment is handed on. */
    MPI_Comm rotated;
    MPI_Comm_split(merged, 0, !is_child, &rotated);
    MPI_Comm grandchild = spawn(rotated, 1, "grandchild");
    MPI_Intercomm_merge(grandchild, 0, &all);
    pass_round(all, ALL_THREE);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&grandchild);
    MPI_Comm_free(&rotated);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&others);
}

static void be_grandchild(MPI_Comm parents)
{
    MPI_Comm all;

    MPI_Intercomm_merge(parents, 1, &all);
    pass_round(all, ALL_THREE);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&parents);
}

static void greet(MPI_Comm other, int tag)
{
    exchange(other, 0, 0, tag);
    MPI_Comm_disconnect(&other);
}

static void tree(void)
{
    int rank = 0;

    MPI_Comm_rank(WORLD, &rank);
    await("go");
    join_grandchild(spawn(WORLD, 2, "child"), 0);
    /* The second hears nothing of the first's child, and must still number its own after it. */
    for (int turn = 0; turn < 2; turn++) {
        if (turn == rank) {
            greet(spawn(MPI_COMM_SELF, 1, "only-child"), ONLY_CHILD);
        }
        MPI_Barrier(WORLD);
    }
    await("end");
}

static void be_late(MPI_Comm other, int is_child)
{
    MPI_Request request;

    exchange(other, 0, 0, LATE);
    if (is_child) {
        usleep(500000);
        MPI_Send(NULL, 0, MPI_INT, 0, LATE, other);
    } else {
        MPI_Irecv(NULL, 0, MPI_INT, 0, LATE, other, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Comm_disconnect(&other);
}

static void meet(int accepts)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm other;

    if (accepts) {
        MPI_Open_port(MPI_INFO_NULL, port);
        if (0 != symlink(port, "port")) {
            MPI_Abort(WORLD, 1);
        }
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &other);
    } else {
        while (readlink("port", port, sizeof(port) - 1) < 0) {
            usleep(1000);
        }
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &other);
    }
    greet(other, STRANGER);
}

int main(int argc, char **argv)
{
    const char *role = argc > 1 ? argv[1] : "";
    MPI_Comm parents;

    program = realpath("/proc/self/exe", NULL);
    host = argc > 2 ? argv[2] : NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parents);
    if (0 == strcmp("tree", role)) {
        tree();
    } else if (0 == strcmp("child", role)) {
        join_grandchild(parents, 1);
    } else if (0 == strcmp("grandchild", role)) {
        be_grandchild(parents);
    } else if (0 == strcmp("only-child", role)) {
        greet(parents, ONLY_CHILD);
    } else if (0 == strcmp("late", role)) {
        be_late(MPI_COMM_NULL == parents ? spawn(WORLD, 1, "late") : parents,
                MPI_COMM_NULL != parents);
    } else if (0 == strcmp("accept", role) || 0 == strcmp("connect", role)) {
        meet(0 == strcmp("accept", role));
    } else {
        MPI_Abort(WORLD, 2);
    }
    return MPI_Finalize();
}
