/*
 * every-call SCENE...: makes the calls of MPI that can wait, on two ranks. Each rank writes them to
 * expected.RANK in order, as "function bytes", with "-" where the bytes are not judged.
 */
#include <mpi.h>

#include <arpa/inet.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few of the calls. */

#define WORLD MPI_COMM_WORLD
#define NO_INFO MPI_INFO_NULL
#define IGNORE MPI_STATUS_IGNORE

static int rank, peer;
static char *program;
static FILE *expected;
static int out[64], in[64];
static MPI_Request request;

static void require(bool holds, const char *what)
{
    if (!holds) {
        (void) fprintf(stderr, "rank %d: %s\n", rank, what);
        MPI_Abort(WORLD, 1);
    }
}

static void expect(const char *name, bool succeeded, int bytes)
{
    require(succeeded, name);
    (void) fprintf(expected, bytes < 0 ? "MPI_%s -\n" : "MPI_%s %d\n", name, bytes);
}

#define MOVE(bytes, name, ...) expect(#name, MPI_SUCCESS == MPI_##name(__VA_ARGS__), bytes)
#define CALL(name, ...) MOVE(-1, name, __VA_ARGS__)
#define REFUSE(name, ...) expect(#name, MPI_SUCCESS != MPI_##name(__VA_ARGS__), -1)
#define AWAIT(bytes, name, ...)                                                                    \
    (MOVE(bytes, name, __VA_ARGS__, &request), CALL(Wait, &request, IGNORE))
#define POLL(name, ...)                                                                            \
    for (int done = 0; done <= 0;) {                                                               \
        CALL(name, __VA_ARGS__);                                                                   \
    }

#define ONE(buffer) buffer, 1, MPI_INT
#define TO(peer) ONE(out), peer, 0, WORLD
#define FROM(peer) ONE(in), peer, 0, WORLD

/* With MPI_PROC_NULL, none of these reaches the PML. */
static void sends_to(int other)
{
    static char room[4096];
    MPI_Request receive;
    MPI_Message message;
    void *detached;
    int size;

#define RECEIVED(send)                                                                             \
    (CALL(Irecv, FROM(other), &receive), CALL(Barrier, WORLD), send, CALL(Wait, &receive, IGNORE))
#define BOTH(name, iname)                                                                          \
    RECEIVED(CALL(name, TO(other)));                                                               \
    RECEIVED(AWAIT(-1, iname, TO(other)))
    MPI_Buffer_attach(room, sizeof(room));
    BOTH(Send, Isend);
    BOTH(Ssend, Issend);
    BOTH(Rsend, Irsend);
    BOTH(Bsend, Ibsend);
    CALL(Buffer_detach, &detached, &size);

    CALL(Send, TO(other));
    CALL(Probe, other, 0, WORLD, IGNORE);
    POLL(Iprobe, other, 0, WORLD, &done, IGNORE);
    CALL(Recv, FROM(other), IGNORE);
    CALL(Send, TO(other));
    CALL(Mprobe, other, 0, WORLD, &message, IGNORE);
    CALL(Mrecv, ONE(in), &message, IGNORE);
    CALL(Send, TO(other));
    POLL(Improbe, other, 0, WORLD, &done, &message, IGNORE);
    AWAIT(-1, Imrecv, ONE(in), &message);

    CALL(Sendrecv, ONE(out), other, 0, FROM(other), IGNORE);
    CALL(Sendrecv_replace, ONE(in), other, 0, other, 0, WORLD, IGNORE);
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    AWAIT(-1, Isendrecv, ONE(out), other, 0, FROM(other));
    AWAIT(-1, Isendrecv_replace, ONE(in), other, 0, other, 0, WORLD);
#endif
}

static void requests(void)
{
    MPI_Request pair[2];
    int which[2], count;

    MPI_Recv_init(FROM(peer), &pair[0]);
    MPI_Send_init(TO(peer), &pair[1]);
#define THEN(wait)                                                                                 \
    CALL(Startall, 2, pair);                                                                       \
    wait;                                                                                          \
    CALL(Waitall, 2, pair, MPI_STATUSES_IGNORE)
    THEN(CALL(Waitany, 2, pair, which, IGNORE));
    THEN(CALL(Waitsome, 2, pair, &count, which, MPI_STATUSES_IGNORE));
    THEN(POLL(Test, pair, &done, IGNORE));
    THEN(POLL(Testany, 2, pair, which, &done, IGNORE));
    THEN(POLL(Testall, 2, pair, &done, MPI_STATUSES_IGNORE));
    THEN(POLL(Testsome, 2, pair, &done, which, MPI_STATUSES_IGNORE));
    THEN(POLL(Request_get_status, pair[0], &done, IGNORE));
    CALL(Start, &pair[0]);
    CALL(Send, TO(peer));
    CALL(Wait, &pair[0], IGNORE);
    MPI_Request_free(&pair[0]);
    MPI_Request_free(&pair[1]);

    CALL(Irecv, ONE(in), peer, 99, WORLD, &request);
    CALL(Cancel, &request);
    CALL(Wait, &request, IGNORE);
    CALL(Waitall, 0, pair, MPI_STATUSES_IGNORE);
    CALL(Wait, &request, IGNORE);
}

/* With no element, or one rank, many of these reach no component. */
static void collectives_on(MPI_Comm comm, int n)
{
    const int counts[] = {n, n}, at[] = {0, 4};
    const MPI_Aint wide_at[] = {0, 4};
    const MPI_Datatype types[] = {MPI_INT, MPI_INT};
    MPI_Comm ring;
    int size;

#define ALL(name, iname, ...) (CALL(name, __VA_ARGS__), AWAIT(-1, iname, __VA_ARGS__))
#define OUT out, n, MPI_INT
#define IN in, n, MPI_INT
#define OUTV out, counts, at, MPI_INT
#define INV in, counts, at, MPI_INT
#define SUM out, in, n, MPI_INT, MPI_SUM
    ALL(Allgather, Iallgather, OUT, IN, comm);
    ALL(Allgatherv, Iallgatherv, OUT, INV, comm);
    ALL(Allreduce, Iallreduce, SUM, comm);
    ALL(Alltoall, Ialltoall, OUT, IN, comm);
    ALL(Alltoallv, Ialltoallv, OUTV, INV, comm);
    ALL(Alltoallw, Ialltoallw, out, counts, at, types, in, counts, at, types, comm);
    ALL(Barrier, Ibarrier, comm);
    ALL(Bcast, Ibcast, IN, 0, comm);
    ALL(Exscan, Iexscan, SUM, comm);
    ALL(Gather, Igather, OUT, IN, 0, comm);
    ALL(Gatherv, Igatherv, OUT, INV, 0, comm);
    ALL(Reduce, Ireduce, SUM, 0, comm);
    ALL(Reduce_scatter, Ireduce_scatter, out, in, counts, MPI_INT, MPI_SUM, comm);
    ALL(Reduce_scatter_block, Ireduce_scatter_block, SUM, comm);
    ALL(Scan, Iscan, SUM, comm);
    ALL(Scatter, Iscatter, OUT, IN, 0, comm);
    ALL(Scatterv, Iscatterv, OUTV, IN, 0, comm);

    MPI_Comm_size(comm, &size);
    CALL(Cart_create, comm, 1, &size, (int[]){0}, 0, &ring);
    ALL(Neighbor_allgather, Ineighbor_allgather, OUT, IN, ring);
    ALL(Neighbor_allgatherv, Ineighbor_allgatherv, OUT, INV, ring);
    ALL(Neighbor_alltoall, Ineighbor_alltoall, OUT, IN, ring);
    ALL(Neighbor_alltoallv, Ineighbor_alltoallv, OUTV, INV, ring);
    ALL(Neighbor_alltoallw, Ineighbor_alltoallw, out, counts, wide_at, types, in, counts, wide_at,
        types, ring);
    CALL(Comm_free, &ring);
}

static void messages(void)
{
    sends_to(peer);
    sends_to(MPI_PROC_NULL);
    requests();
    collectives_on(WORLD, 1);
    collectives_on(WORLD, 0);
    collectives_on(MPI_COMM_SELF, 1);
}

static void communicators(void)
{
    const int one = 1;
    MPI_Comm made, outer;
    MPI_Group group;
    MPI_Info info;

#define MAKE(name, ...) (CALL(name, __VA_ARGS__, &made), CALL(Comm_free, &made))
    MPI_Comm_group(WORLD, &group);
    MPI_Info_create(&info);
    MAKE(Comm_dup, WORLD);
    MAKE(Comm_dup_with_info, WORLD, info);
    AWAIT(-1, Comm_idup, WORLD, &made);
    CALL(Comm_set_info, made, info);
    CALL(Comm_free, &made);
    MAKE(Comm_create, WORLD, group);
    MAKE(Comm_create_group, WORLD, group, 5);
    MAKE(Comm_split, WORLD, 0, peer);
    MAKE(Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, NO_INFO);
    MAKE(Graph_create, WORLD, 2, (int[]){1, 2}, (int[]){1, 0}, 0);
    MAKE(Dist_graph_create, WORLD, 1, &rank, &one, &peer, &one, NO_INFO, 0);
    MAKE(Dist_graph_create_adjacent, WORLD, 1, &peer, &one, 1, &peer, &one, NO_INFO, 0);
    CALL(Cart_create, WORLD, 1, (int[]){2}, &one, 0, &outer);
    MAKE(Cart_sub, outer, &one);
    CALL(Comm_free, &outer);
    CALL(Intercomm_create, MPI_COMM_SELF, 0, WORLD, peer, 6, &outer);
    MAKE(Intercomm_merge, outer, rank);
    CALL(Comm_free, &outer);
#if OMPI_MAJOR_VERSION >= 5
    AWAIT(-1, Comm_idup_with_info, WORLD, info, &made);
    CALL(Comm_free, &made);
#endif
    MPI_Info_free(&info);
    MPI_Group_free(&group);
}

static void windows(void)
{
    static int exposed[16];
    MPI_Group all, other;
    MPI_Comm host;
    MPI_Info info;
    MPI_Win win;
    int *base;

    CALL(Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, NO_INFO, &host);
    MOVE(12, Win_allocate_shared, 12, 4, NO_INFO, host, &base, &win);
    CALL(Win_free, &win);
    CALL(Comm_free, &host);
    MOVE(8, Win_allocate, 8, 4, NO_INFO, WORLD, &base, &win);
    CALL(Win_free, &win);
    CALL(Win_create_dynamic, NO_INFO, WORLD, &win);
    CALL(Win_attach, win, exposed, sizeof(exposed));
    CALL(Win_detach, win, exposed);
    CALL(Win_free, &win);

#define THERE peer, 0, 1, MPI_INT
    MOVE(64, Win_create, exposed, sizeof(exposed), 4, NO_INFO, WORLD, &win);
    MPI_Info_create(&info);
    CALL(Win_set_info, win, info);
    MPI_Info_free(&info);
    CALL(Win_fence, 0, win);
    MOVE(4, Put, ONE(out), THERE, win);
    CALL(Win_fence, MPI_MODE_NOSUCCEED, win);

    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &peer, &other);
    for (int polls = 0; polls < 2; polls++) {
        CALL(Win_post, other, 0, win);
        CALL(Win_start, other, 0, win);
        MOVE(4, Get, ONE(in), THERE, win);
        CALL(Win_complete, win);
        if (polls) {
            POLL(Win_test, win, &done);
        } else {
            CALL(Win_wait, win);
        }
    }
    MPI_Group_free(&other);
    MPI_Group_free(&all);

    CALL(Barrier, WORLD);
    CALL(Win_lock, MPI_LOCK_EXCLUSIVE, peer, 0, win);
    MOVE(4, Accumulate, ONE(out), THERE, MPI_SUM, win);
    CALL(Win_flush_local, peer, win);
    MOVE(4, Get_accumulate, ONE(out), ONE(in), THERE, MPI_SUM, win);
    CALL(Win_flush, peer, win);
    MOVE(4, Fetch_and_op, out, in + 1, MPI_INT, peer, 1, MPI_SUM, win);
    MOVE(4, Compare_and_swap, out, out + 1, in + 2, MPI_INT, peer, 2, win);
    CALL(Win_unlock, peer, win);
    CALL(Barrier, WORLD);
    CALL(Win_lock_all, 0, win);
    AWAIT(4, Rput, ONE(out), THERE, win);
    CALL(Win_flush_all, win);
    AWAIT(4, Rget, ONE(in), THERE, win);
    AWAIT(4, Raccumulate, ONE(out), THERE, MPI_SUM, win);
    AWAIT(4, Rget_accumulate, ONE(out), ONE(in), THERE, MPI_SUM, win);
    CALL(Win_flush_local_all, win);
    CALL(Win_sync, win);
    CALL(Win_unlock_all, win);
    CALL(Win_free, &win);
}

/* Each has another size. A plain job that starts a collective access under ROMIO may crash. */
#define ACCESSES(verb, buffer)                                                                     \
    CALL(File_seek, file, at, MPI_SEEK_SET);                                                       \
    MOVE(4, File_##verb, file, buffer, 1, MPI_INT, IGNORE);                                        \
    MOVE(8, File_##verb##_at, file, at, buffer, 2, MPI_INT, IGNORE);                               \
    MOVE(12, File_##verb##_all, file, buffer, 3, MPI_INT, IGNORE);                                 \
    MOVE(16, File_##verb##_at_all, file, at, buffer, 4, MPI_INT, IGNORE);                          \
    MOVE(20, File_##verb##_shared, file, buffer, 5, MPI_INT, IGNORE);                              \
    MOVE(24, File_##verb##_ordered, file, buffer, 6, MPI_INT, IGNORE);                             \
    AWAIT(28, File_i##verb, file, buffer, 7, MPI_INT);                                             \
    AWAIT(32, File_i##verb##_at, file, at, buffer, 8, MPI_INT);                                    \
    if (NULL == getenv("ROMIO")) {                                                                 \
        AWAIT(36, File_i##verb##_all, file, buffer, 9, MPI_INT);                                   \
        AWAIT(40, File_i##verb##_at_all, file, at, buffer, 10, MPI_INT);                           \
    }                                                                                              \
    AWAIT(44, File_i##verb##_shared, file, buffer, 11, MPI_INT);                                   \
    MOVE(48, File_##verb##_all_begin, file, buffer, 12, MPI_INT);                                  \
    MOVE(0, File_##verb##_all_end, file, buffer, &status);                                         \
    MOVE(52, File_##verb##_at_all_begin, file, at, buffer, 13, MPI_INT);                           \
    MOVE(0, File_##verb##_at_all_end, file, buffer, &status);                                      \
    MOVE(56, File_##verb##_ordered_begin, file, buffer, 14, MPI_INT);                              \
    MOVE(0, File_##verb##_ordered_end, file, buffer, &status)

static void files(void)
{
    const MPI_Offset at = (MPI_Offset) 256 * (1 + rank);
    MPI_Offset offset;
    MPI_Status status;
    MPI_File file;
    MPI_Info info;

    CALL(File_open, WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, NO_INFO, &file);
    CALL(File_preallocate, file, 1024);
    CALL(File_set_size, file, 4096);
    CALL(File_get_size, file, &offset);
    MPI_Info_create(&info);
    CALL(File_set_info, file, info);
    MPI_Info_free(&info);
    CALL(File_set_atomicity, file, 0);
    CALL(File_set_view, file, 0, MPI_INT, MPI_INT, "native", NO_INFO);
    ACCESSES(write, out);
    CALL(File_sync, file);
    CALL(File_seek_shared, file, 0, MPI_SEEK_SET);
    CALL(File_get_position_shared, file, &offset);
    ACCESSES(read, in);
    /* The file ends two ints on. */
    MOVE(8, File_read_at, file, 1022, in, 10, MPI_INT, IGNORE);
    CALL(File_close, &file);
    CALL(Barrier, WORLD);
    if (0 == rank) {
        CALL(File_delete, "data", NO_INFO);
    }
}

static int connected_socket(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    const int own = socket(AF_INET, SOCK_STREAM, 0);

    require(own >= 0, "no socket");
    require(1 == rank
                || (0 == bind(own, (void *) &address, size) && 0 == listen(own, 1)
                    && 0 == getsockname(own, (void *) &address, &size)),
            "cannot listen");
    CALL(Bcast, &address, sizeof(address), MPI_BYTE, 0, WORLD);
    require(0 == rank || 0 == connect(own, (void *) &address, size), "cannot connect");
    return 0 == rank ? accept(own, NULL, NULL) : own;
}

static void processes(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm made;

#define MEET(name, ...) (CALL(name, __VA_ARGS__), CALL(Comm_disconnect, &made))
    if (0 == rank) {
        CALL(Open_port, NO_INFO, port);
        CALL(Publish_name, "service", NO_INFO, port);
        CALL(Barrier, WORLD);
        MEET(Comm_accept, port, NO_INFO, 0, MPI_COMM_SELF, &made);
        CALL(Unpublish_name, "service", NO_INFO, port);
        CALL(Close_port, port);
    } else {
        CALL(Barrier, WORLD);
        CALL(Lookup_name, "service", NO_INFO, port);
        MEET(Comm_connect, port, NO_INFO, 0, MPI_COMM_SELF, &made);
    }
    const int descriptor = connected_socket();
    MEET(Comm_join, descriptor, &made);
    MEET(Comm_spawn, program, MPI_ARGV_NULL, 1, NO_INFO, 0, WORLD, &made, MPI_ERRCODES_IGNORE);
    MEET(Comm_spawn_multiple, 1, &program, MPI_ARGVS_NULL, (int[]){1}, (MPI_Info[]){NO_INFO}, 0,
         WORLD, &made, MPI_ERRCODES_IGNORE);
}

#if OMPI_MAJOR_VERSION >= 5
static void partitions(void)
{
    if (0 == rank) {
        CALL(Psend_init, out, 6, 2, MPI_INT, peer, 0, WORLD, NO_INFO, &request);
        CALL(Start, &request);
        MOVE(8, Pready, 0, request);
        MOVE(24, Pready_range, 1, 3, request);
        MOVE(16, Pready_list, 2, (int[]){4, 5}, request);
    } else {
        CALL(Precv_init, in, 6, 2, MPI_INT, peer, 0, WORLD, NO_INFO, &request);
        CALL(Start, &request);
        POLL(Parrived, request, 0, &done);
    }
    CALL(Wait, &request, IGNORE);
    MPI_Request_free(&request);
}

static void sessions(void)
{
    char name[MPI_MAX_PSET_NAME_LEN];
    int count, length = sizeof(name);
    MPI_Group all, own, other;
    MPI_Session session;
    MPI_Comm made;
    MPI_Info info;

    /* Open MPI 5.0.7 calls the handler even when MPI_Session_get_pset_info succeeds. */
    CALL(Session_init, NO_INFO, MPI_ERRORS_RETURN, &session);
    CALL(Session_get_num_psets, session, NO_INFO, &count);
    CALL(Session_get_nth_pset, session, NO_INFO, 0, &length, name);
    CALL(Session_get_pset_info, session, "mpi://WORLD", &info);
    MPI_Info_free(&info);
    CALL(Group_from_session_pset, session, "mpi://WORLD", &all);
    MAKE(Comm_create_from_group, all, "all", NO_INFO, MPI_ERRORS_ARE_FATAL);
    MPI_Group_incl(all, 1, &rank, &own);
    MPI_Group_incl(all, 1, &peer, &other);
    MAKE(Intercomm_create_from_groups, own, 0, other, 0, "both", NO_INFO, MPI_ERRORS_ARE_FATAL);
    MPI_Group_free(&other);
    MPI_Group_free(&own);
    MPI_Group_free(&all);
    CALL(Session_finalize, &session);
}
#endif

static jmp_buf before_error;

static void jump_out(MPI_Comm *comm, int *error, ...) /* NOLINT(readability-non-const-parameter) */
{
    (void) comm;
    (void) error;
    longjmp(before_error, 1);
}

/* MPI refuses these, and nothing may follow a bad handle before it does. */
static void errors(void)
{
    MPI_Errhandler handler;
    MPI_Comm made;

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    REFUSE(Comm_dup, NULL, &made);
    REFUSE(Comm_split, MPI_COMM_NULL, 0, 0, &made);
    REFUSE(Barrier, NULL);
    REFUSE(Bcast, ONE(in), 7, WORLD);
    REFUSE(Put, ONE(out), peer, 0, 1, NULL, NULL);
    REFUSE(Win_fence, 0, MPI_WIN_NULL);
    REFUSE(Win_start, NULL, 0, MPI_WIN_NULL);
    REFUSE(Win_create, in, -1, 1, NO_INFO, WORLD, &(MPI_Win){NULL});
    MOVE(-1, Barrier, WORLD);
    REFUSE(File_write, MPI_FILE_NULL, out, -1, NULL, IGNORE);
    REFUSE(File_close, NULL);
    REFUSE(Request_get_status, NULL, NULL, IGNORE);

    /* This call never returns, and has no row. The next ones have theirs. */
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (0 == setjmp(before_error)) {
        MPI_Comm_dup(WORLD, NULL);
    }
    MAKE(Comm_split, WORLD, 0, 0);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
}

static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    {"messages", messages},     {"communicators", communicators}, {"windows", windows},
    {"files", files},           {"processes", processes},         {"errors", errors},
#if OMPI_MAJOR_VERSION >= 5
    {"partitions", partitions}, {"sessions", sessions},
#endif
};

int main(int argc, char **argv)
{
    const bool threaded = NULL != getenv("THREADED");
    MPI_Comm parent;
    char name[32];
    int level;

    threaded ? MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level) : MPI_Init(NULL, NULL);
    MPI_Comm_get_parent(&parent);
    if (MPI_COMM_NULL != parent) {
        MPI_Comm_disconnect(&parent);
        return MPI_Finalize();
    }
    MPI_Comm_rank(WORLD, &rank);
    peer = !rank;
    program = argv[0];
    (void) snprintf(name, sizeof(name), "expected.%d", rank);
    expected = fopen(name, "w");
    require(NULL != expected, "cannot write its calls");
    expect(threaded ? "Init_thread" : "Init", true, -1);
    for (int i = 1; i < argc; i++) {
        size_t scene = 0;
        while (0 != strcmp(argv[i], scenes[scene].name)) {
            require(++scene < sizeof(scenes) / sizeof(*scenes), "no such scene");
        }
        scenes[scene].play();
    }
    CALL(Finalize, );
    return fclose(expected);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
