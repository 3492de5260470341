/*
 * Traffic that is known: `scenes NAME...` plays those scenes. They need two ranks, but for
 * `wildcards` and `communicators`, which need four.
 */
#include "witness.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The checker cannot follow a request from one function to another. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */

#define COUNT(array) ((int) (sizeof(array) / sizeof((array)[0])))

static const int64_t sizes[] = {SMALL, MEDIUM, LARGE};

/* A nonblocking end of a message between ranks 0 and 1. */
static end_t end_on(const comm_t *comm, int tag, int64_t bytes, arrival_t arrival)
{
    return (end_t){.comm = comm,
                   .peer = 1 - rank,
                   .tag = tag,
                   .bytes = bytes,
                   .style = NONBLOCKING,
                   .arrival = arrival};
}

/* Rank 0 sends and rank 1 receives. */
static void post(end_t *end)
{
    (0 == rank ? post_send : post_recv)(end);
    if (PERSISTENT == end->style) {
        start(end, 1);
    }
}

/* A barrier follows what was sent before it, so it settles which end comes first. */
static void post_in_turn(end_t *ends, int count, arrival_t arrival)
{
    for (int turn = 0; turn < 2; turn++) {
        for (int i = 0; rank == (UNEXPECTED == arrival ? turn : 1 - turn) && i < count; i++) {
            ends[i].arrival = arrival;
            post(&ends[i]);
            linger();
        }
        if (0 == turn) {
            barrier();
        }
    }
}

static void pass(end_t end, arrival_t arrival)
{
    post_in_turn(&end, 1, arrival);
    finish(&end);
    if (PERSISTENT == end.style) {
        MPI_Request_free(&end.request);
    }
}

static comm_t duplicate(const char *label)
{
    comm_t comm;
    snprintf(comm.label, sizeof(comm.label), "%s", label);
    OPAQUE(MPI_Comm_dup(world.mpi, &comm.mpi));
    return comm;
}

static void modes(void)
{
    static char space[4 * LARGE];
    void *detached;
    int tag = 0, size;

    MPI_Buffer_attach(space, sizeof(space));
    for (int each = 0; each < MODES * STYLES * COUNT(sizes); each++) {
        end_t end = end_on(&world, tag++, sizes[each / (MODES * STYLES)], EITHER);
        end.mode = each % MODES;
        end.style = 0 == rank ? each / MODES % STYLES : NONBLOCKING + each % 2;
        pass(end, EXPECTED);
    }
    MPI_Buffer_detach(&detached, &size);
}

static void unexpected(void)
{
    for (int each = 0; each < 2 * STYLES * COUNT(sizes); each++) {
        end_t end = end_on(&world, 100, sizes[each / (2 * STYLES)], EITHER);
        end.mode = each % 2 ? SYNCHRONOUS : STANDARD;
        end.style = 0 == rank ? NONBLOCKING : each / 2 % STYLES;
        pass(end, UNEXPECTED);
    }
}

static void persistent(void)
{
    end_t ends[COUNT(sizes)];

    for (int i = 0; i < COUNT(ends); i++) {
        ends[i] = end_on(&world, 110, sizes[i], EITHER);
        ends[i].style = PERSISTENT;
        (0 == rank ? post_send : post_recv)(&ends[i]);
    }
    for (int round = 0; round < 3; round++) {
        start(ends, COUNT(ends));
        for (int i = 0; i < COUNT(ends); i++) {
            finish(&ends[i]);
        }
        linger();
    }
    for (int i = 0; i < COUNT(ends); i++) {
        MPI_Request_free(&ends[i].request);
    }
}

static void sendrecv(void)
{
    for (int i = 0; i < COUNT(sizes); i++) {
        end_t out = {.comm = &world, .peer = 1 - rank, .tag = 120, .bytes = sizes[i]}, in = out;
        in.arrival = EITHER;
        exchange(&out, &in);
    }
}

static void empty(void)
{
    end_t end = end_on(&world, 130, 0, EITHER);

    pass(end, EXPECTED);
    end.tag++;
    pass(end, UNEXPECTED);
    end.tag++;
    end.mode = SYNCHRONOUS;
    pass(end, EXPECTED);
    pass(end_on(&world, 133, 1, EITHER), UNEXPECTED);
    /* These are no messages. */
    OPAQUE(MPI_Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 134, world.mpi));
    OPAQUE(MPI_Recv(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 134, world.mpi, MPI_STATUS_IGNORE));
}

static void self(void)
{
    const comm_t alone = {MPI_COMM_SELF, "MPI_COMM_SELF"};

    for (int each = 0; each < 4 * COUNT(sizes); each++) {
        end_t out = end_on(each & 2 ? &alone : &world, 140, sizes[each / 4], each & 1);
        out.peer = each & 2 ? 0 : rank;
        end_t in = out;
        if (UNEXPECTED == in.arrival) {
            post_send(&out);
            linger();
            post_recv(&in);
        } else {
            post_recv(&in);
            linger();
            post_send(&out);
        }
        finish(&out);
        finish(&in);
    }
}

static void probes(void)
{
    for (int i = 0; i < COUNT(sizes); i++) {
        if (0 == rank) {
            put(&world, 1, 150, sizes[i]);
            continue;
        }
        for (int again = 0; again < 2; again++) {
            int64_t before_ns = now_ns();
            MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, world.mpi, MPI_STATUS_IGNORE);
            saw_call("MPI_Probe", before_ns, 0, -1, 1);
            linger();
        }
        take(&world, 0, 150, LARGE, UNEXPECTED);
    }
}

/* Messages that differ in nothing are claimed in order, and received in the opposite order. */
static void matched(void)
{
    for (int size = 0; size < COUNT(sizes); size++) {
        end_t ends[5];
        for (int i = 0; i < COUNT(ends); i++) {
            ends[i] = end_on(&world, 160, sizes[size], UNEXPECTED);
            if (0 == rank) {
                post_send(&ends[i]);
                linger();
            }
        }
        barrier();
        for (int i = 0; 1 == rank && i < COUNT(ends) - 1; i++) {
            int found = 1;
            int64_t before_ns = now_ns();
            if (i % 2) {
                MPI_Improbe(0, 160, world.mpi, &found, &ends[i].matched, MPI_STATUS_IGNORE);
            } else {
                MPI_Mprobe(MPI_ANY_SOURCE, 160, world.mpi, &ends[i].matched, MPI_STATUS_IGNORE);
            }
            saw_call(i % 2 ? "MPI_Improbe" : "MPI_Mprobe", before_ns, 0, -1, 1);
            require(found, "a message that was sent before the barrier");
            ends[i].style = i < 2 ? BLOCKING : NONBLOCKING;
        }
        for (int i = COUNT(ends) - 1; i >= 0; i--) {
            if (1 == rank) {
                linger();
                post_recv(&ends[i]);
            }
            finish(&ends[i]);
        }
    }
}

/* The small ones complete first, and all are waited for in the opposite order. */
static void same_tag(void)
{
    static const int64_t mixed[] = {LARGE, SMALL, LARGE, SMALL, MEDIUM, SMALL, LARGE, MEDIUM};

    for (arrival_t arrival = EXPECTED; arrival <= UNEXPECTED; arrival++) {
        end_t ends[COUNT(mixed)];
        for (int i = 0; i < COUNT(ends); i++) {
            ends[i] = end_on(&world, 170, 0 == rank ? mixed[i] : LARGE, arrival);
            if (1 == rank && 0 == i % 3) {
                ends[i].peer = any_source_or(0);
            } else if (1 == rank && 1 == i % 3) {
                ends[i].tag = MPI_ANY_TAG;
            }
        }
        post_in_turn(ends, COUNT(ends), arrival);
        for (int i = COUNT(ends) - 1; i >= 0; i--) {
            finish(&ends[i]);
        }
    }
}

/* Tags are received in another order than they were sent in. */
static void by_tag(void)
{
    end_t ends[6];

    for (int i = 0; i < COUNT(ends); i++) {
        ends[i] = end_on(&world, 180 + (0 == rank ? i % 3 : 2 - i / 2), SMALL, EITHER);
    }
    post_in_turn(ends, COUNT(ends), UNEXPECTED);
    for (int i = 0; i < COUNT(ends); i++) {
        finish(&ends[i]);
    }
}

static void cancelled(void)
{
    for (style_t style = NONBLOCKING; style <= PERSISTENT; style++) {
        end_t end = end_on(&world, 190, SMALL, EITHER);
        end.style = style;
        if (1 == rank) {
            post(&end);
            MPI_Cancel(&end.request);
            finish(&end);
            linger();
        }
        pass(end_on(&world, 190, SMALL, EITHER), EXPECTED);
    }
}

/* Neither ob1 nor ucx cancels a send. */
static void cancelled_send(void)
{
    end_t end = end_on(&world, 191, MEDIUM, EITHER);

    post(&end);
    if (0 == rank) {
        MPI_Cancel(&end.request);
    }
    finish(&end);
}

/* The first of two like messages loses a request. The second must not take its place. */
static void freed(void)
{
    for (int each = 0; each < 4 * COUNT(sizes); each++) {
        const arrival_t arrival = each / 2 % 2;
        const bool frees = rank == each % 2;
        end_t first = end_on(&world, 400 + each, sizes[each / 4], arrival), second = first;

        for (int turn = 0; turn < 2; turn++) {
            if (rank == (UNEXPECTED == arrival ? turn : 1 - turn)) {
                post(&first);
                if (frees) {
                    abandon(&first);
                }
            }
            barrier();
        }
        linger();
        pass(second, arrival);
        if (!frees) {
            finish(&first);
        }
    }
}

static void truncated(void)
{
    comm_t comm = duplicate("~truncated");

    MPI_Comm_set_errhandler(comm.mpi, MPI_ERRORS_RETURN);
    for (int each = 0; each < 4; each++) {
        const int64_t bytes = each < 2 ? SMALL : MEDIUM;
        end_t end = end_on(&comm, 210 + each, 0 == rank ? bytes : bytes / 2, EITHER);
        end.extent = bytes; /* ob1's get writes the whole message, whatever room there is. */
        pass(end, each % 2);
        pass(end_on(&comm, 210 + each, bytes, EITHER), each % 2);
    }
}

static void typed(int tag, MPI_Datatype type, int64_t extent, bool at_receiver)
{
    MPI_Count bytes;

    MPI_Type_commit(&type);
#if MPI_VERSION >= 4
    MPI_Type_size_c(type, &bytes);
#else
    MPI_Type_size_x(type, &bytes);
#endif
    end_t end = end_on(&world, tag, bytes, EITHER);
    if (0 == rank || at_receiver) {
        end.type = type;
        end.extent = extent;
    }
    pass(end, EXPECTED);
    MPI_Type_free(&type);
}

static void derived(void)
{
    for (int each = 0; each < 2 * COUNT(sizes); each++) {
        MPI_Datatype type;
        MPI_Type_vector((int) sizes[each / 2] / 8, 2, 5, MPI_INT, &type);
        typed(220, type, 3 * sizes[each / 2], each % 2);
    }
}

/* The same mebibyte, again and again. Open MPI lets a receive's type overlap too. */
static void huge(void)
{
    MPI_Datatype type;
    MPI_Type_vector(4097, 1 << 20, 0, MPI_BYTE, &type);
    typed(230, type, 1 << 20, true);
}

static void waits(void)
{
    static const char *const names[] = {"MPI_Waitall", "MPI_Waitany", "MPI_Waitsome", "MPI_Test",
                                        "MPI_Testall", "MPI_Testany", "MPI_Testsome"};

    for (int each = 0; each < COUNT(names); each++) {
        end_t end = end_on(&world, 240, MEDIUM, EITHER);
        MPI_Status status;
        int done = 0, index;
        int64_t count = 0;

        post_in_turn(&end, 1, EXPECTED);
        int64_t before_ns = now_ns();
        for (; MPI_REQUEST_NULL != end.request; count++) {
            switch (each) {
            case 0:
                MPI_Waitall(1, &end.request, &status);
                break;
            case 1:
                MPI_Waitany(1, &end.request, &index, &status);
                break;
            case 2:
                MPI_Waitsome(1, &end.request, &done, &index, &status);
                break;
            case 3:
                MPI_Test(&end.request, &done, &status);
                break;
            case 4:
                MPI_Testall(1, &end.request, &done, &status);
                break;
            case 5:
                MPI_Testany(1, &end.request, &index, &done, &status);
                break;
            default:
                MPI_Testsome(1, &end.request, &done, &index, &status);
            }
        }
        saw_call(names[each], before_ns, -1, -1, count);
        finished(&end, &status);
    }
}

/* One spin is given up, and one ends by finding its message. */
static void spins(void)
{
    int found = 0;
    int64_t count = 0, before_ns = now_ns();

    for (; count < 200; count++) {
        MPI_Iprobe(1 - rank, 250, world.mpi, &found, MPI_STATUS_IGNORE);
    }
    saw_call("MPI_Iprobe", before_ns, 1 - rank, -1, count);
    barrier();
    linger();
    if (0 == rank) {
        linger();
        put(&world, 1, 250, SMALL);
        return;
    }
    for (count = 0, before_ns = now_ns(); !found; count++) {
        MPI_Iprobe(0, 250, world.mpi, &found, MPI_STATUS_IGNORE);
    }
    saw_call("MPI_Iprobe", before_ns, 0, -1, count);
    take(&world, 0, 250, SMALL, UNEXPECTED);
}

static void unreceived(void)
{
    if (0 == rank) {
        put(&world, 1, 260, SMALL);
    }
}

static void wildcards(void)
{
    for (int i = 0; i < 3 * COUNT(sizes); i++) {
        if (0 == rank) {
            take(&world, MPI_ANY_SOURCE, i % 2 ? MPI_ANY_TAG : 270, LARGE, EITHER);
            linger();
        } else if (i < COUNT(sizes)) {
            put(&world, 0, 270, sizes[(i + rank) % COUNT(sizes)]);
        }
    }
}

/* Each member sends to the next, or to its like in the other group. */
static void circle(const comm_t *comm)
{
    int member, size, is_inter;

    MPI_Comm_rank(comm->mpi, &member);
    MPI_Comm_size(comm->mpi, &size);
    MPI_Comm_test_inter(comm->mpi, &is_inter);
    for (int i = 0; i < COUNT(sizes); i += 2) {
        end_t out = {.comm = comm, .tag = 280, .bytes = sizes[i], .arrival = EITHER}, in = out;
        out.peer = (member + !is_inter) % size;
        in.peer = 0 == i ? MPI_ANY_SOURCE : (member + size - !is_inter) % size;
        exchange(&out, &in);
    }
}

static void communicators(void)
{
    comm_t half, reversed = {.label = "~reversed"}, inter = {.label = "~inter"},
                 merged = {.label = "~merged"};

    snprintf(half.label, sizeof(half.label), "~half%d", rank / 2);
    OPAQUE(MPI_Comm_split(world.mpi, rank / 2, -rank, &half.mpi));
    circle(&half);
    OPAQUE(MPI_Comm_split(world.mpi, 0, -rank, &reversed.mpi));
    circle(&reversed);
    OPAQUE(MPI_Intercomm_create(half.mpi, 0, world.mpi, rank < 2 ? 3 : 1, MPI_OWN_TAG, &inter.mpi));
    circle(&inter);
    OPAQUE(MPI_Intercomm_merge(inter.mpi, rank < 2, &merged.mpi));
    circle(&merged);
    for (int life = 0; life < 3; life++) {
        char label[32];
        snprintf(label, sizeof(label), "~life%d", life);
        comm_t reused = duplicate(label);
        circle(&reused);
        OPAQUE(MPI_Comm_free(&reused.mpi));
    }
    comm_t halo = duplicate("halo");
    MPI_Comm_set_name(halo.mpi, halo.label);
    circle(&halo);
}

/* Each end waits for its request only after it has freed the communicator. */
static void freed_communicator(void)
{
    for (int life = 0; life < 2; life++) {
        comm_t comm = duplicate(life ? "~short1" : "~short0");
        end_t end = end_on(&comm, 285, LARGE, EITHER);
        post(&end);
        OPAQUE(MPI_Comm_free(&comm.mpi));
        comm.mpi = world.mpi;
        finish(&end);
    }
}

/* The name is $COMM_NAME, for which the checker takes the label @. */
static void named(void)
{
    const char *name = getenv("COMM_NAME");
    comm_t comm = duplicate("@");

    require(NULL != name, "COMM_NAME");
    MPI_Comm_set_name(comm.mpi, name);
    circle(&comm);
}

static void overtaking(void)
{
    comm_t comm = {.label = "~overtaking"};
    MPI_Info info;

    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
    OPAQUE(MPI_Comm_dup_with_info(world.mpi, info, &comm.mpi));
    MPI_Info_free(&info);
    for (int each = 0; each < 4 * COUNT(sizes); each++) {
        pass(end_on(&comm, 290, sizes[each % COUNT(sizes)], EITHER), each % 2);
    }
}

/* Sizes have a period prime to 65536, so a message cannot pass for one of another lap. */
static void wrap(void)
{
    for (int i = 0; i < 67000; i++) {
        if (0 == rank) {
            put(&world, 1, 300, 4 + i % 19);
        } else {
            take(&world, 0, 300, SMALL, EITHER);
        }
        if (0 == i % 4000) {
            barrier();
        }
    }
}

/* Like messages, of which the receiver always has a few waiting. */
static void backlog(void)
{
    enum {
        MESSAGES = 300,
        BEHIND = 3
    };
    comm_t comm = duplicate("~backlog");

    for (int i = 0; i < MESSAGES + BEHIND; i++) {
        if (0 == rank && i < MESSAGES) {
            put(&comm, 1, 310, SMALL);
        }
        barrier();
        if (1 == rank && i >= BEHIND) {
            take(&comm, 0, 310, SMALL, UNEXPECTED);
        }
        linger();
    }
}

/* All threads use one tag, and take each other's messages. A size tells which one sent it. */
static void *thread_main(void *argument)
{
    const int64_t thread = *(int *) argument;

    for (int i = 0; i < 30; i++) {
        end_t in = end_on(&world, 320, MEDIUM + 8, EITHER);
        post_recv(&in);
        put(&world, 1 - rank, 320, (i % 5 ? 8 : MEDIUM) + thread);
        finish(&in);
    }
    return NULL;
}

static void threads(void)
{
    int numbers[] = {0, 1, 2};
    pthread_t ids[COUNT(numbers)];

    for (int i = 0; i < COUNT(ids); i++) {
        require(0 == pthread_create(&ids[i], NULL, thread_main, &numbers[i]), "a thread");
    }
    for (int i = 0; i < COUNT(ids); i++) {
        pthread_join(ids[i], NULL);
    }
}

/* The tags differ, so neither call returns. */
static void hang(void)
{
    if (0 == rank) {
        post_send(&(end_t){.comm = &world, .peer = 1, .tag = 7, .bytes = LARGE});
    } else {
        take(&world, 0, 8, LARGE, EITHER);
    }
}

#define SCENE(name)                                                                                \
    {                                                                                              \
#        name, name                                                                                \
    }
static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    SCENE(modes),          SCENE(unexpected),    SCENE(persistent),
    SCENE(sendrecv),       SCENE(empty),         SCENE(self),
    SCENE(probes),         SCENE(matched),       SCENE(same_tag),
    SCENE(by_tag),         SCENE(cancelled),     SCENE(freed),
    SCENE(truncated),      SCENE(derived),       SCENE(huge),
    SCENE(waits),          SCENE(spins),         SCENE(unreceived),
    SCENE(wildcards),      SCENE(communicators), SCENE(named),
    SCENE(overtaking),     SCENE(wrap),          SCENE(backlog),
    SCENE(threads),        SCENE(hang),          SCENE(freed_communicator),
    SCENE(cancelled_send),
};

static void play(MPI_Comm everyone, const char *label, char **names)
{
    witness_open(everyone, label);
    for (; NULL != *names; names++) {
        int i = 0;
        while (i < COUNT(scenes) && 0 != strcmp(*names, scenes[i].name)) {
            i++;
        }
        require(i < COUNT(scenes), *names);
        witness_scene(*names);
        scenes[i].play();
        barrier();
    }
    witness_close();
}

/* A first argument of `session` does without MPI_Init. One of `threads` allows them. */
int main(int argc, char **argv)
{
    require(argc > 1, "a scene");

    const bool in_session = 0 == strcmp("session", argv[1]);
    MPI_Comm everyone = begin_mpi(in_session, 0 == strcmp("threads", argv[1]));
    play(everyone, in_session ? "session" : "MPI_COMM_WORLD", argv + 1 + in_session);
    end_mpi(everyone);
    return 0;
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
