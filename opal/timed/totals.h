/*
 * What a rank keeps at the level `profile` in place of records: totals for each call site and for
 * each peer. They follow the ring's samples. Each word stands alone, so a reader may see a call in
 * one of them a moment before it is in the next.
 */
#ifndef TIMED_TOTALS_H
#define TIMED_TOTALS_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* The first entries are by timed_call_id_t, for calls whose site has no number or no room. */
#define TIMED_UNSITED_TOTALS 256

#define TIMED_MAX_TOTALS_ROOM 65536

/* What the rows of `calls` from one site would come to. */
typedef struct {
    _Atomic uint16_t call;  /* That of its latest row, or 0 if it has had none. */
    _Atomic uint16_t flags; /* Those of TIMED_SITE_FLAGS that any had. */
    uint32_t reserved;
    _Atomic uint64_t count;    /* The parts of one call count once. */
    _Atomic uint64_t bytes[2]; /* The second has those of sends. */
    _Atomic uint64_t time_ns;
    _Atomic uint64_t max_ns;
    _Atomic uint64_t latest_ns; /* The parts so far of its latest call. */
    /*
     * Signed. For a call that reads or writes a file, its time of exchanging data. For others, what
     * the rank's time in MPI has beyond `time_ns`: the pauses of a loop that only polls, or less
     * the part of MPI_Init that came before the rank's start.
     */
    _Atomic uint64_t other_ns;
} timed_site_totals_t;

/* A loop of tests that is inside MPI for less than this share of its span is work with polls. */
#define TIMED_WAITING_SPIN_SHARE 0.25

#define TIMED_SITE_FLAGS (TIMED_CALL_BEGINS | TIMED_CALL_CONTINUES | TIMED_CALL_IS_ESTIMATED)

/* Messages and their payload, MPI's own too. The second of each pair has those that were sent. */
typedef struct {
    _Atomic uint64_t key; /* The peer's rank plus one, or 0 if the entry is free. */
    _Atomic uint64_t messages[2];
    _Atomic uint64_t bytes[2];
} timed_peer_totals_t;

_Static_assert(64 == sizeof(timed_site_totals_t) && 40 == sizeof(timed_peer_totals_t),
               "the format fixes these sizes");

/* A view of them. `room` is a power of two, or 0 if the rank keeps none. */
typedef struct {
    timed_site_totals_t *sites; /* The unsited ones, and then `room` by the site's number. */
    timed_peer_totals_t *peers; /* `room`, hashed by rank; and one for all other peers. */
    uint32_t room;
} timed_totals_t;

static inline size_t timed_totals_bytes(uint32_t room)
{
    return 0 == room ? 0
                     : (TIMED_UNSITED_TOTALS + (size_t) room) * sizeof(timed_site_totals_t)
                           + ((size_t) room + 1) * sizeof(timed_peer_totals_t);
}

/* A steady copy of one entry, as recordings and agents have it. */
typedef struct {
    uint16_t call; /* 0 for a peer. */
    uint16_t flags;
    int32_t number;    /* The site's, or 0; the peer's rank, or TIMED_NO_RANK for all others. */
    uint64_t count[2]; /* A site has only the first. */
    uint64_t bytes[2];
    int64_t time_ns;
    int64_t max_ns;
    int64_t other_ns;
} timed_total_t;

_Static_assert(64 == sizeof(timed_total_t), "the format fixes a total's size");

/* Zeroed, it is empty. Its owner frees `items`, and fills it by only one of the two functions. */
typedef struct {
    timed_total_t *items;
    size_t count;
} timed_total_list_t;

/* Copies the entries that are in use. Only the first call allocates. Returns 0 or -ENOMEM. */
int timed_totals_copy(timed_total_list_t *list, const timed_totals_t *totals);

/* Takes a copy's next piece, or its first. Returns 0, -EBADMSG or -ENOMEM. */
int timed_totals_put(timed_total_list_t *list, uint64_t index, const void *items, size_t bytes);

#endif
