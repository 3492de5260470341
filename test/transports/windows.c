/*
 * One-sided traffic between two ranks, under each kind of synchronization, with every byte checked.
 *
 *   windows
 *
 * Each rank puts PIECES pieces of PUT_BYTES and gets as many of GET_BYTES, three times over. No
 * other operation has those sizes. Rank 0 also adds to a counter of rank 1's, and swaps it.
 */
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PIECES = 40,
    PUT_BYTES = 3000,
    GET_BYTES = 5000,
    ADDITIONS = 20,
};

typedef enum {
    FENCE,
    LOCK,
    POST,
    STYLES,
} style_t;

static struct exposed {
    long counter;
    unsigned char target[PIECES][PUT_BYTES];
    unsigned char source[PIECES][GET_BYTES];
} exposed, local;

static int rank, peer;
static MPI_Group peer_group;
static MPI_Win window;

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "windows: rank %d: %s\n", rank, what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static unsigned char pattern(size_t at, int owner, style_t style)
{
    return (unsigned char) ((at * 2654435761U >> 13) + 31 * (size_t) owner + 7 * (size_t) style);
}

static void fill(void *bytes, size_t size, style_t style)
{
    for (size_t at = 0; at < size; at++) {
        ((unsigned char *) bytes)[at] = pattern(at, rank, style);
    }
}

static bool is_peers(const void *bytes, size_t size, style_t style)
{
    size_t at = 0;
    while (at < size && pattern(at, peer, style) == ((const unsigned char *) bytes)[at]) {
        at++;
    }
    return size == at;
}

static void begin(style_t style)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (FENCE == style) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    } else if (LOCK == style) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, window);
    } else {
        MPI_Win_post(peer_group, 0, window);
        MPI_Win_start(peer_group, 0, window);
    }
}

static void end(style_t style)
{
    if (FENCE == style) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    } else if (LOCK == style) {
        MPI_Win_unlock(peer, window);
    } else {
        MPI_Win_complete(window);
        MPI_Win_wait(window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void exchange(style_t style)
{
    fill(local.target, sizeof(local.target), style);
    fill(exposed.source, sizeof(exposed.source), style);
    begin(style);
    for (MPI_Aint i = 0; i < PIECES; i++) {
        MPI_Put(local.target[i], PUT_BYTES, MPI_BYTE, peer,
                (MPI_Aint) offsetof(struct exposed, target) + i * PUT_BYTES, PUT_BYTES, MPI_BYTE,
                window);
        MPI_Get(local.source[i], GET_BYTES, MPI_BYTE, peer,
                (MPI_Aint) offsetof(struct exposed, source) + i * GET_BYTES, GET_BYTES, MPI_BYTE,
                window);
    }
    end(style);
    require(is_peers(exposed.target, sizeof(exposed.target), style), "a put left wrong bytes");
    require(is_peers(local.source, sizeof(local.source), style), "a get brought wrong bytes");
}

static void count(void)
{
    const long one = 1, all = ADDITIONS, mark = -1;
    long before;

    begin(LOCK);
    for (long i = 0; 0 == rank && i <= ADDITIONS; i++) {
        if (i < ADDITIONS) {
            MPI_Fetch_and_op(&one, &before, MPI_LONG, peer, 0, MPI_SUM, window);
        } else {
            MPI_Compare_and_swap(&mark, &all, &before, MPI_LONG, peer, 0, window);
        }
        MPI_Win_flush(peer, window);
        require(i == before, "an atomic operation fetched a wrong value");
    }
    end(LOCK);
    require((0 == rank ? 0 : mark) == exposed.counter, "the counter is wrong");
}

int main(void)
{
    MPI_Group world;
    int size;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    require(2 == size, "it takes two ranks");
    peer = 1 - rank;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &peer, &peer_group);
    MPI_Win_create(&exposed, sizeof(exposed), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    for (style_t style = FENCE; style < STYLES; style++) {
        exchange(style);
    }
    count();
    MPI_Win_free(&window);
    MPI_Group_free(&peer_group);
    MPI_Group_free(&world);
    MPI_Finalize();
    if (0 == rank) {
        puts("windows: done");
    }
    return 0;
}
