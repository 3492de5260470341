/*
 * pvars SCENE: prints every btl_timed_ variable at several moments, as "moment rank name value".
 *
 *   life     MPI_T starts before MPI_Init and outlives MPI_Finalize
 *   inside   MPI_T starts and ends while MPI runs
 *   late     MPI_T starts after MPI_Finalize
 *   queue    bursts of unexpected messages, on an inter-communicator too; needs three ranks
 *   flood    rank 0 sends much more than the link carries at once
 */
#include "opal/timed/status.h"

#include <mpi.h>

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(call) check(call, #call)

enum {
    MAX_VARIABLES = 64,
    NAME_BYTES = 128,
    DATA_TAG = 1,
    MARK_TAG,
};

static struct {
    char name[NAME_BYTES];
    MPI_T_pvar_handle handle;
} variables[MAX_VARIABLES];
static int variable_count;
static MPI_T_pvar_session session;
static int rank;

static void check(int rc, const char *call)
{
    if (MPI_SUCCESS != rc) {
        (void) fprintf(stderr, "%s gave %d\n", call, rc);
        exit(EXIT_FAILURE);
    }
}

static void tool_open(void)
{
    int count;

    CHECK(MPI_T_init_thread(MPI_THREAD_SINGLE, &count));
    CHECK(MPI_T_pvar_session_create(&session));
    CHECK(MPI_T_pvar_get_num(&count));
    for (int i = 0; i < count && variable_count < MAX_VARIABLES; i++) {
        char *name = variables[variable_count].name;
        int length = NAME_BYTES;
        int values;
        MPI_Datatype type;
        if (MPI_SUCCESS
                == MPI_T_pvar_get_info(i, name, &length, NULL, NULL, &type, NULL, NULL, NULL, NULL,
                                       NULL, NULL, NULL)
            && 0 == strncmp("btl_timed_", name, strlen("btl_timed_"))) {
            CHECK(MPI_T_pvar_handle_alloc(session, i, NULL, &variables[variable_count++].handle,
                                          &values));
        }
    }
}

static void tool_close(void)
{
    CHECK(MPI_T_pvar_session_free(&session));
    CHECK(MPI_T_finalize());
}

static void show(const char *moment)
{
    for (int i = 0; i < variable_count; i++) {
        unsigned long long value;
        CHECK(MPI_T_pvar_read(session, variables[i].handle, &value));
        printf("%s %d %s %llu\n", moment, rank, variables[i].name + strlen("btl_timed_"), value);
    }
    (void) fflush(stdout);
}

/* Reading a variable takes a sample, so first print what the status page says by itself. */
static void show_queue(const char *moment)
{
    static timed_status_page_t page;
    glob_t rings;

    CHECK(glob("rings/*", 0, NULL, &rings));
    for (size_t i = 0; i < rings.gl_pathc; i++) {
        FILE *file = fopen(rings.gl_pathv[i], "r");
        if (NULL != file) {
            if (1 == fread(&page, sizeof(page), 1, file) && getpid() == page.pid) {
                printf("%s %d page %llu %llu\n", moment, rank, (unsigned long long) page.unexpected,
                       (unsigned long long) page.max_unexpected);
            }
            (void) fclose(file);
        }
    }
    globfree(&rings);
    show(moment);
}

static void init(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
}

static void pass(int count, int bytes, int tag)
{
    static char buffer[16384];

    for (int i = 0; i < count; i++) {
        if (0 == rank) {
            MPI_Ssend(buffer, bytes, MPI_BYTE, 1, tag, MPI_COMM_WORLD);
        } else {
            MPI_Recv(buffer, bytes, MPI_BYTE, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
}

/*
 * World rank 0 sends a burst and a mark to world rank 2, which is `to`. That waits for the mark, so
 * that the whole burst is unexpected. Nothing else is ever: each step waits for the one before.
 */
static void burst(MPI_Comm comm, int to, int count, const char *moment)
{
    MPI_Request mark;

    if (0 == rank) {
        MPI_Recv(NULL, 0, MPI_INT, to, MARK_TAG, comm, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++) {
            MPI_Send(&i, 1, MPI_INT, to, DATA_TAG, comm);
        }
        MPI_Send(NULL, 0, MPI_INT, to, MARK_TAG, comm);
    } else if (2 == rank) {
        int item;
        MPI_Irecv(NULL, 0, MPI_INT, 0, MARK_TAG, comm, &mark);
        MPI_Send(NULL, 0, MPI_INT, 0, MARK_TAG, comm);
        MPI_Wait(&mark, MPI_STATUS_IGNORE);
        if (NULL != moment) {
            show_queue(moment);
        }
        for (int i = 0; i < count; i++) {
            MPI_Recv(&item, 1, MPI_INT, MPI_ANY_SOURCE, DATA_TAG, comm, MPI_STATUS_IGNORE);
        }
    }
}

static void queue(void)
{
    MPI_Comm local;
    MPI_Comm inter;

    MPI_Comm_split(MPI_COMM_WORLD, 2 == rank, 0, &local);
    MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, 2 == rank ? 0 : 2, 0, &inter);
    burst(MPI_COMM_WORLD, 2, 100, NULL);
    show_queue("first");
    burst(inter, 0, 300, NULL);
    show_queue("second");
    burst(inter, 0, 40, "during");
    show_queue("third");
    MPI_Comm_free(&inter);
    MPI_Comm_free(&local);
}

static void flood(void)
{
    static char buffer[64][16384];
    MPI_Request requests[64];

    pass(3, 1, MARK_TAG);
    for (int i = 0; i < 64; i++) {
        if (0 == rank) {
            MPI_Isend(buffer[i], sizeof(buffer[i]), MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
        } else {
            MPI_Irecv(buffer[i], sizeof(buffer[i]), MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
        }
    }
    show("posted");
    MPI_Waitall(64, requests, MPI_STATUSES_IGNORE);
    pass(1, 1, MARK_TAG);
    show("drained");
}

int main(int argc, char **argv)
{
    const char *scene = 2 == argc ? argv[1] : "";

    if (0 == strcmp("life", scene)) {
        tool_open();
        show("before");
        init();
        pass(10, 100, DATA_TAG);
        show("running");
        MPI_Finalize();
        show("after");
        /* Open MPI 4.1 and 5.0.0 themselves crash in MPI_T_finalize here. */
        if (OMPI_MAJOR_VERSION * 10000 + OMPI_MINOR_VERSION * 100 + OMPI_RELEASE_VERSION > 50000) {
            tool_close();
        }
        return EXIT_SUCCESS;
    }
    init();
    if (0 == strcmp("late", scene)) {
        MPI_Finalize();
        tool_open();
        show("after");
        tool_close();
        return EXIT_SUCCESS;
    }
    tool_open();
    if (0 == strcmp("queue", scene)) {
        queue();
    } else if (0 == strcmp("flood", scene)) {
        flood();
    } else {
        show("running");
    }
    tool_close();
    return MPI_Finalize();
}
