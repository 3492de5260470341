#include "witness.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

comm_t world;
int rank;

static FILE *notes;
static _Atomic int32_t serials;

typedef int (*blocking_t)(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int (*requesting_t)(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static const struct {
    const char *names[2];
    blocking_t blocking;
    requesting_t nonblocking, persistent;
} sends[MODES] = {
    [STANDARD] = {{"MPI_Send", "MPI_Isend"}, MPI_Send, MPI_Isend, MPI_Send_init},
    [SYNCHRONOUS] = {{"MPI_Ssend", "MPI_Issend"}, MPI_Ssend, MPI_Issend, MPI_Ssend_init},
    [BUFFERED] = {{"MPI_Bsend", "MPI_Ibsend"}, MPI_Bsend, MPI_Ibsend, MPI_Bsend_init},
    [READY] = {{"MPI_Rsend", "MPI_Irsend"}, MPI_Rsend, MPI_Irsend, MPI_Rsend_init},
};

void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "scenes: rank %d lacks %s\n", rank, what);
        abort();
    }
}

bool under(const char *pml)
{
    const char *chosen = getenv("TIMED_PML");
    return NULL != chosen && 0 == strcmp(pml, chosen);
}

/* libfabric 2.6 lets a receive that names its source pass an earlier wildcard, against MPI's rule.
 */
int any_source_or(int source)
{
    return OMPI_MAJOR_VERSION >= 5 && under("cm") ? source : MPI_ANY_SOURCE;
}

int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

void linger(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1500000}, NULL);
}

void barrier(void)
{
    MPI_Barrier(world.mpi);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static MPI_Session session;

/* A communicator of its own gives each rank other indices than its peers have. */
static MPI_Comm begin_session(bool with_threads)
{
    MPI_Comm everyone, own;
    MPI_Group group;
    MPI_Info info;

    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", with_threads ? "MPI_THREAD_MULTIPLE" : "MPI_THREAD_SINGLE");
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Info_free(&info);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "scenes", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &everyone);
    MPI_Comm_set_name(everyone, "session");
    MPI_Group_free(&group);
    MPI_Comm_rank(everyone, &rank);
    MPI_Comm_split(everyone, 0 == rank ? 0 : MPI_UNDEFINED, 0, &own);
    return everyone;
}

static void end_session(MPI_Comm everyone)
{
    MPI_Comm_free(&everyone);
    MPI_Session_finalize(&session);
}
#else
#    define begin_session(with_threads) (require(false, "sessions"), MPI_COMM_NULL)
#    define end_session(everyone) ((void) 0)
#endif

MPI_Comm begin_mpi(bool in_session, bool with_threads)
{
    int provided;

    if (in_session) {
        return begin_session(with_threads);
    }
    MPI_Init_thread(NULL, NULL, with_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    return MPI_COMM_WORLD;
}

void end_mpi(MPI_Comm everyone)
{
    if (MPI_COMM_WORLD == everyone) {
        MPI_Finalize();
    } else {
        end_session(everyone);
    }
}

void witness_open(MPI_Comm everyone, const char *label)
{
    char path[32];

    world.mpi = everyone;
    snprintf(world.label, sizeof(world.label), "%s", label);
    MPI_Comm_rank(everyone, &rank);
    snprintf(path, sizeof(path), "witness.%d", rank);
    notes = fopen(path, "w");
    require(NULL != notes, path);
    linger();
}

void witness_scene(const char *name)
{
    fprintf(notes, "scene %s %" PRId64 "\n", name, now_ns());
}

void witness_close(void)
{
    witness_scene("end");
    require(0 == fclose(notes), "room for its notes");
    linger();
}

static int world_rank(const comm_t *comm, int member)
{
    MPI_Group group, everyone;
    int is_inter, result;

    if (member < 0) {
        return -1;
    }
    MPI_Comm_test_inter(comm->mpi, &is_inter);
    (is_inter ? MPI_Comm_remote_group : MPI_Comm_group)(comm->mpi, &group);
    MPI_Comm_group(world.mpi, &everyone);
    MPI_Group_translate_ranks(group, 1, &member, everyone, &result);
    MPI_Group_free(&group);
    MPI_Group_free(&everyone);
    return result;
}

static void note_call(const char *name, span_t span, int peer, int64_t bytes, int64_t count)
{
    fprintf(notes, "call %s %" PRId64 " %" PRId64 " %d %" PRId64 " %" PRId64 "\n", name,
            span.before_ns, span.after_ns, peer, bytes, count);
}

void saw_call(const char *name, int64_t before_ns, int peer, int64_t bytes, int64_t count)
{
    note_call(name, (span_t){before_ns, now_ns()}, peer, bytes, count);
}

void saw_opaque(int64_t before_ns)
{
    fprintf(notes, "opaque %" PRId64 " %" PRId64 "\n", before_ns, now_ns());
}

/* The protocol, where the size settles it. */
static const char *protocol_of(const end_t *end)
{
    if (end->bytes <= SMALL) {
        return SYNCHRONOUS == end->mode ? "rndv" : "eager";
    }
    return end->bytes >= LARGE && NULL == end->type && BUFFERED != end->mode ? "large" : "any";
}

/* `done_ns` is 0 if the application never learnt of the end. */
static void note_end(const end_t *end, int peer, int tag, int64_t done_ns)
{
    const int32_t serial = end->is_send ? end->serial : 0 == done_ns ? -1 : end->buffer[0];

    flockfile(notes);
    fprintf(notes, "%s %d %d %" PRId32 " %" PRId64 " %" PRId64 " %" PRId64,
            end->is_send ? "send" : "recv", world_rank(end->comm, peer), tag, serial,
            end->span.before_ns, end->span.after_ns, done_ns);
    if (end->is_send) {
        fprintf(notes, " %s %" PRId64 " %s %s\n", end->comm->label, end->bytes, end->call,
                protocol_of(end));
    } else {
        fprintf(notes, " %d\n", end->arrival);
    }
    funlockfile(notes);
}

void finished(end_t *end, const MPI_Status *status)
{
    note_end(end, end->is_send ? end->peer : status->MPI_SOURCE,
             end->is_send ? end->tag : status->MPI_TAG, now_ns());
    if (PERSISTENT != end->style) {
        free(end->buffer);
        end->buffer = NULL;
    }
}

/* A message too short for a serial number has number 0, and needs a tag of its own. */
static void number(end_t *end)
{
    end->serial = end->is_send && end->bytes >= (int64_t) sizeof(end->serial) ? ++serials : 0;
    end->buffer[0] = end->serial;
}

static void prepare(end_t *end, bool is_send, const char *call)
{
    end->is_send = is_send;
    end->call = PERSISTENT == end->style ? "MPI_Start" : call;
    end->request = MPI_REQUEST_NULL;
    end->buffer = calloc(1, (0 == end->extent ? end->bytes : end->extent) + sizeof(end->serial));
    require(NULL != end->buffer, "memory");
    number(end);
    end->span.before_ns = now_ns();
}

static int count_of(const end_t *end)
{
    return NULL == end->type ? (int) end->bytes : 1;
}

static MPI_Datatype type_of(const end_t *end)
{
    return NULL == end->type ? MPI_BYTE : end->type;
}

static void note_post(const end_t *end)
{
    note_call(end->call, end->span, world_rank(end->comm, end->peer),
              end->is_send ? end->bytes : -1, 1);
}

static void returned(end_t *end, const MPI_Status *status)
{
    end->span.after_ns = now_ns();
    if (PERSISTENT != end->style) {
        note_post(end);
    }
    if (BLOCKING == end->style) {
        finished(end, status);
    }
}

void post_send(end_t *end)
{
    const MPI_Status unused = {0};

    prepare(end, true, sends[end->mode].names[BLOCKING != end->style]);
    if (BLOCKING == end->style) {
        sends[end->mode].blocking(end->buffer, count_of(end), type_of(end), end->peer, end->tag,
                                  end->comm->mpi);
    } else {
        requesting_t call = NONBLOCKING == end->style ? sends[end->mode].nonblocking
                                                      : sends[end->mode].persistent;
        call(end->buffer, count_of(end), type_of(end), end->peer, end->tag, end->comm->mpi,
             &end->request);
    }
    returned(end, &unused);
}

void post_recv(end_t *end)
{
    static const char *const names[2][2] = {{"MPI_Recv", "MPI_Irecv"}, {"MPI_Mrecv", "MPI_Imrecv"}};
    const bool is_matched = NULL != end->matched;
    MPI_Status status = {0};

    prepare(end, false, names[is_matched][BLOCKING != end->style]);
    if (is_matched && BLOCKING == end->style) {
        MPI_Mrecv(end->buffer, count_of(end), type_of(end), &end->matched, &status);
    } else if (is_matched) {
        MPI_Imrecv(end->buffer, count_of(end), type_of(end), &end->matched, &end->request);
    } else if (BLOCKING == end->style) {
        MPI_Recv(end->buffer, count_of(end), type_of(end), end->peer, end->tag, end->comm->mpi,
                 &status);
    } else {
        (NONBLOCKING == end->style ? MPI_Irecv : MPI_Recv_init)(end->buffer, count_of(end),
                                                                type_of(end), end->peer, end->tag,
                                                                end->comm->mpi, &end->request);
    }
    returned(end, &status);
}

void start(end_t *ends, int count)
{
    MPI_Request requests[8];

    require(count <= 8, "room for requests");
    for (int i = 0; i < count; i++) {
        number(&ends[i]);
        requests[i] = ends[i].request;
    }
    span_t span = {now_ns(), 0};
    if (1 == count) {
        MPI_Start(requests);
    } else {
        MPI_Startall(count, requests);
    }
    span.after_ns = now_ns();
    for (int i = 0; i < count; i++) {
        ends[i].request = requests[i];
        ends[i].span = span;
        note_post(&ends[i]);
    }
}

void exchange(end_t *out, end_t *in)
{
    MPI_Status status;

    prepare(out, true, "MPI_Send");
    prepare(in, false, "MPI_Irecv");
    MPI_Sendrecv(out->buffer, count_of(out), type_of(out), out->peer, out->tag, in->buffer,
                 count_of(in), type_of(in), in->peer, in->tag, out->comm->mpi, &status);
    saw_call("MPI_Wait", in->span.before_ns, -1, -1, 1);
    returned(out, &status);
    returned(in, &status);
}

void finish(end_t *end)
{
    MPI_Status status;
    int cancelled = 0;

    if (BLOCKING == end->style) {
        return;
    }
    int64_t before_ns = now_ns();
    MPI_Wait(&end->request, &status); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    saw_call("MPI_Wait", before_ns, -1, -1, 1);
    MPI_Test_cancelled(&status, &cancelled);
    if (!cancelled) {
        finished(end, &status);
    }
}

void abandon(end_t *end)
{
    MPI_Request_free(&end->request);
    note_end(end, end->peer, end->tag, 0);
}

void put(const comm_t *comm, int peer, int tag, int64_t bytes)
{
    post_send(&(end_t){.comm = comm, .peer = peer, .tag = tag, .bytes = bytes});
}

void take(const comm_t *comm, int peer, int tag, int64_t bytes, arrival_t arrival)
{
    post_recv(&(end_t){.comm = comm, .peer = peer, .tag = tag, .bytes = bytes, .arrival = arrival});
}
