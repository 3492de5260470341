/*
 * `shuffle SEED THREADS ROUNDS [session]` mixes the ways to send, probe, cancel, free and wait, and
 * writes down what it did. Thread N of every rank draws the same numbers, and so knows the others'
 * parts. All take a round's messages in one order, so no blocking call can wait for ever.
 */
#include "witness.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* The checker cannot follow a request from one function to another. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */

enum {
    MAX_THREADS = 8,
    MAX_MESSAGES = 8, /* In a round. */
    MAX_ENDS = 4 * MAX_MESSAGES,
    POOL_TAG = 500,
    POOL_MESSAGES = 100, /* For each thread. */
    TAGS_A_THREAD = 100000,
    UNSENT_TAG = 999,
};

typedef struct {
    int number;
    unsigned short seed[3];
    comm_t parent;
    int unique_tags;
    /* The round's. */
    comm_t comm;
    bool is_short_lived;
    bool is_shared; /* Other threads use its communicator too. */
    int member;
    end_t ends[MAX_ENDS];
    int open;
} thread_t;

static int ranks, rounds, threads;

static int draw(thread_t *thread, int count)
{
    return (int) (nrand48(thread->seed) / 256 % count);
}

static int64_t draw_bytes(thread_t *thread)
{
    static const int64_t sizes[] = {8, 8, SMALL, SMALL, 1000, 1000, 5000, MEDIUM, MEDIUM, LARGE};
    return sizes[draw(thread, sizeof(sizes) / sizeof(sizes[0]))];
}

/* What is under way goes on. The parent has the same members, and serves for the notes. */
static void free_comm(thread_t *thread)
{
    if (thread->is_short_lived) {
        MPI_Comm_free(&thread->comm.mpi);
        thread->comm.mpi = thread->parent.mpi;
        thread->is_short_lived = false;
    }
}

enum {
    PROBE,
    IPROBE,
    MPROBE,
    IMPROBE,
    PROBES
};

static void probe(end_t *end, int way)
{
    static const char *const names[] = {"MPI_Probe", "MPI_Iprobe", "MPI_Mprobe", "MPI_Improbe"};
    const int64_t before_ns = now_ns();
    MPI_Comm comm = end->comm->mpi;
    MPI_Status status;
    int64_t polls = 0;

    for (int found = 0; !found; polls++) {
        found = 1;
        if (PROBE == way) {
            MPI_Probe(end->peer, end->tag, comm, &status);
        } else if (IPROBE == way) {
            MPI_Iprobe(end->peer, end->tag, comm, &found, &status);
        } else if (MPROBE == way) {
            MPI_Mprobe(end->peer, end->tag, comm, &end->matched, &status);
        } else {
            MPI_Improbe(end->peer, end->tag, comm, &found, &end->matched, &status);
        }
    }
    saw_call(names[way], before_ns, -1, -1, polls);
}

/* A persistent request is used again, and any other end is made anew. */
static void post(thread_t *thread, end_t model, bool sends, int times, bool frees)
{
    for (int time = 0; time < times; time++) {
        end_t *end = &thread->ends[thread->open];
        if (PERSISTENT == model.style && time > 0) {
            finish(--end);
            start(end, 1);
            continue;
        }
        *end = model;
        (sends ? post_send : post_recv)(end);
        if (PERSISTENT == end->style) {
            start(end, 1);
        }
        if (frees) {
            abandon(end);
        } else if (BLOCKING != end->style) {
            thread->open++;
        }
    }
}

static void cancel(thread_t *thread, int style)
{
    end_t end = {.comm = &thread->comm,
                 .peer = any_source_or(0),
                 .tag = TAGS_A_THREAD + UNSENT_TAG,
                 .bytes = 8,
                 .style = style};

    post(thread, end, false, 1, false);
    MPI_Cancel(&thread->ends[thread->open - 1].request);
}

static style_t unblocked(style_t style, bool must)
{
    return must && BLOCKING == style ? NONBLOCKING : style;
}

/* A tag tells the sender, so that a wildcard takes the message that is meant for it. */
static void pass_message(thread_t *thread, bool is_last)
{
    const int sender = draw(thread, ranks), receiver = draw(thread, ranks);
    const int freer = draw(thread, 12), way = draw(thread, 2 * PROBES), wildcard = draw(thread, 6);
    const int cancelled = draw(thread, 16);
    const bool frees = freer < 2, is_own = sender == receiver;
    end_t out = {.comm = &thread->comm, .peer = receiver, .mode = draw(thread, MODES)};

    out.bytes = draw_bytes(thread);
    out.tag = TAGS_A_THREAD * (thread->number + 1)
              + (frees ? UNSENT_TAG + ++thread->unique_tags : 2 * sender + draw(thread, 2));
    out.mode = READY == out.mode && thread->is_shared ? STANDARD : out.mode;
    /* The ofi MTL never acknowledges a synchronous send that a matched probe has taken. */
    if (SYNCHRONOUS == out.mode && (MPROBE == way || IMPROBE == way) && under("cm")) {
        out.mode = STANDARD;
    }
    const bool ready = READY == out.mode, probes = way < PROBES && !ready;
    const int times = 0 == draw(thread, 4) && !frees && !is_own && !ready && !probes ? 2 : 1;
    end_t in = {.comm = &thread->comm,
                .peer = 0 == wildcard ? any_source_or(sender) : sender,
                .tag = 1 == wildcard && !thread->is_shared && !frees ? MPI_ANY_TAG : out.tag,
                .bytes = out.bytes,
                .arrival = EITHER};

    out.style = unblocked(draw(thread, STYLES), is_own || 0 == freer);
    /* cm can send a persistent buffered request's old data when it is started again. */
    if (PERSISTENT == out.style && BUFFERED == out.mode && times > 1 && under("cm")) {
        out.mode = STANDARD;
    }
    in.style = unblocked(draw(thread, STYLES), ready || 1 == freer);
    in.peer = frees ? sender : in.peer;
    if (ready) {
        if (thread->member == receiver) {
            post(thread, in, false, 1, 1 == freer);
        }
        MPI_Barrier(thread->comm.mpi);
    }
    if (thread->member == sender) {
        post(thread, out, true, times, 0 == freer);
    }
    if (thread->member != receiver || ready) {
        return;
    }
    if (cancelled < 2) {
        cancel(thread, NONBLOCKING + cancelled);
    }
    if (probes) {
        probe(&in, way);
    }
    if (NULL != in.matched) {
        in.style = PERSISTENT == in.style ? NONBLOCKING : in.style;
        if (is_last) {
            free_comm(thread);
        }
    }
    post(thread, in, false, times, 1 == freer);
}

enum {
    WAIT,
    WAITALL,
    WAITANY,
    WAITSOME,
    TEST,
    TESTALL,
    TESTANY,
    TESTSOME,
    WAYS
};

/* Returns how many have completed, and says which. */
static int try_to_complete(int way, int count, MPI_Request *requests, int *which,
                           MPI_Status *statuses)
{
    int done = 1;

    for (int i = 0; i < count; i++) {
        which[i] = i;
    }
    switch (way) {
    case WAIT:
        MPI_Wait(requests, statuses);
        return 1;
    case WAITALL:
        MPI_Waitall(count, requests, statuses);
        return count;
    case WAITANY:
        MPI_Waitany(count, requests, which, statuses);
        return 1;
    case WAITSOME:
        MPI_Waitsome(count, requests, &done, which, statuses);
        return done;
    case TEST:
        MPI_Test(requests, &done, statuses);
        return done;
    case TESTALL:
        MPI_Testall(count, requests, &done, statuses);
        return done ? count : 0;
    case TESTANY:
        MPI_Testany(count, requests, which, &done, statuses);
        return done;
    default:
        MPI_Testsome(count, requests, &done, which, statuses);
        return done;
    }
}

static void complete_some(thread_t *thread, int way)
{
    static const char *const names[WAYS]
        = {"MPI_Wait", "MPI_Waitall", "MPI_Waitany", "MPI_Waitsome",
           "MPI_Test", "MPI_Testall", "MPI_Testany", "MPI_Testsome"};
    MPI_Request requests[MAX_ENDS];
    MPI_Status statuses[MAX_ENDS];
    int which[MAX_ENDS], done = 0, kept = 0;
    int64_t polls = 0;

    for (int i = 0; i < thread->open; i++) {
        requests[i] = thread->ends[i].request;
    }
    const int64_t before_ns = now_ns();
    for (; 0 == done; polls++) {
        done = try_to_complete(way, thread->open, requests, which, statuses);
    }
    saw_call(names[way], before_ns, -1, -1, polls);
    for (int i = 0, cancelled; i < done; i++) {
        end_t *end = &thread->ends[which[i]];
        MPI_Test_cancelled(&statuses[i], &cancelled);
        if (!cancelled) {
            finished(end, &statuses[i]);
        }
        if (PERSISTENT == end->style) {
            MPI_Request_free(&end->request);
        }
        free(end->buffer);
        end->comm = NULL;
    }
    for (int i = 0; i < thread->open; i++) {
        if (NULL != thread->ends[i].comm) {
            thread->ends[kept++] = thread->ends[i];
        }
    }
    thread->open = kept;
}

static void play_round(thread_t *thread, int round)
{
    const int sort = draw(thread, 4), messages = 1 + draw(thread, MAX_MESSAGES);
    const int way = draw(thread, WAYS), frees_early = draw(thread, 2);

    thread->is_shared = 0 == sort;
    thread->is_short_lived = sort >= 2;
    thread->comm = thread->is_shared ? world : thread->parent;
    if (thread->is_short_lived) {
        MPI_Comm_dup(thread->parent.mpi, &thread->comm.mpi);
        snprintf(thread->comm.label, sizeof(thread->comm.label), "%c%d.%d", 2 == sort ? '~' : 'n',
                 thread->number, round);
    }
    if (3 == sort) {
        MPI_Comm_set_name(thread->comm.mpi, thread->comm.label);
    }
    MPI_Comm_rank(thread->comm.mpi, &thread->member);
    for (int i = 1; i <= messages; i++) {
        pass_message(thread, messages == i);
    }
    if (frees_early) {
        free_comm(thread);
    }
    while (thread->open > 0) {
        complete_some(thread, way);
    }
    free_comm(thread);
}

/* One thread sends like messages, and all of the next rank's compete for them. */
static void share_a_pool(const thread_t *thread)
{
    for (int i = 0; 0 == thread->number && i < POOL_MESSAGES * threads; i++) {
        put(&world, (rank + 1) % ranks, POOL_TAG, SMALL);
    }
    for (int i = 0; i < POOL_MESSAGES; i++) {
        end_t end = {.comm = &world,
                     .peer = (rank + ranks - 1) % ranks,
                     .tag = POOL_TAG,
                     .bytes = SMALL,
                     .style = i % 2,
                     .arrival = EITHER};
        probe(&end, MPROBE + i / 2 % 2);
        post_recv(&end);
        finish(&end);
    }
}

static void *play(void *thread)
{
    for (int round = 0; round < rounds; round++) {
        play_round(thread, round);
    }
    share_a_pool(thread);
    return NULL;
}

static void play_all(MPI_Comm everyone, const char *label, int seed)
{
    static thread_t all[MAX_THREADS];
    pthread_t ids[MAX_THREADS];
    int room = 4 * MAX_MESSAGES * LARGE * threads;
    void *buffer = malloc(room);

    MPI_Buffer_attach(buffer, room);
    MPI_Comm_size(everyone, &ranks);
    MPI_Comm_rank(everyone, &rank);
    for (int i = 0; i < threads; i++) {
        all[i] = (thread_t){.number = i, .seed = {i, seed, seed >> 16}};
        /* Every other one has the ranks in reverse. */
        MPI_Comm_split(everyone, 0, (i + seed) % 2 ? -rank : rank, &all[i].parent.mpi);
        snprintf(all[i].parent.label, sizeof(all[i].parent.label), "~parent%d", i);
    }
    linger();
    witness_open(everyone, label);
    witness_scene("shuffle");
    for (int i = 1; i < threads; i++) {
        require(0 == pthread_create(&ids[i], NULL, play, &all[i]), "a thread");
    }
    play(&all[0]);
    for (int i = 1; i < threads; i++) {
        pthread_join(ids[i], NULL);
    }
    MPI_Buffer_detach(&buffer, &room);
    free(buffer);
    barrier();
    witness_close();
    for (int i = 0; i < threads; i++) {
        MPI_Comm_free(&all[i].parent.mpi);
    }
}

int main(int argc, char **argv)
{
    require(argc >= 4, "a seed, and the numbers of threads and rounds");
    threads = (int) strtol(argv[2], NULL, 10);
    rounds = (int) strtol(argv[3], NULL, 10);
    require(0 < threads && threads <= MAX_THREADS, "room for its threads");

    const bool in_session = argc > 4;
    MPI_Comm everyone = begin_mpi(in_session, threads > 1);
    play_all(everyone, in_session ? "session" : "MPI_COMM_WORLD", (int) strtol(argv[1], NULL, 10));
    end_mpi(everyone);
    return 0;
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
