/* What we keep for each communicator: its id, its members' world ranks and their sequences. */
#ifndef OMPI_HOOK_TIMED_COMM_H
#define OMPI_HOOK_TIMED_COMM_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ob1.h"
#include "ompi/mca/hook/timed/hook_timed_tags.h"
#include "opal/mca/common/timed/common_timed_handover.h"

#include <sys/queue.h>

#pragma GCC visibility push(hidden)

/* ob1's headers have 16 bits for a communicator's index. */
#define OMPI_HOOK_TIMED_MAX_COMMS 65536

/* The bytes of the id by which Open MPI 5 knows a communicator that was made from a session. */
#define OMPI_HOOK_TIMED_EXTENDED_ID_BYTES 16

typedef struct {
    int32_t world;
    int32_t rank;
} ompi_hook_timed_member_t;

/* Where a member stands with those whose unexpected messages are to be counted again. */
enum {
    OMPI_HOOK_TIMED_UNLISTED,
    OMPI_HOOK_TIMED_READ_ONCE,
    OMPI_HOOK_TIMED_CHANGED,
};

/* The traffic with one member. */
typedef struct ompi_hook_timed_traffic {
    _Atomic(const ompi_hook_timed_ob1_peer_t *) peer; /* NULL until we have found it. */
    _Atomic uint32_t sent;         /* Messages whose first fragment a BTL has taken. */
    _Atomic uint32_t next_arrival; /* ob1's, as last seen, widened to 32 bits. */
    _Atomic uint32_t unordered[2]; /* Sent and arrived where overtaking is allowed. */
    /* These are hook_timed_queue's. */
    _Atomic uint32_t backlog; /* Messages that have arrived, and that no receive has taken. */
    uint32_t unexpected;
    _Atomic int32_t rank; /* Set when it is listed. */
    _Atomic uint8_t change;
    struct ompi_hook_timed_traffic *next_changed;
} ompi_hook_timed_traffic_t;

typedef struct ompi_hook_timed_comm {
    ompi_communicator_t *comm;
    uint32_t id;         /* The same in all of its ranks, and never 0. */
    int32_t size;        /* Of the remote group, as is all below. */
    int32_t first_world; /* The world rank of rank 0. */
    bool spans_hosts;
    /* These two are NULL if the world ranks are consecutive. */
    int32_t *worlds;
    ompi_hook_timed_member_t *by_world;
    _Atomic(const ompi_hook_timed_ob1_comm_t *) ob1; /* NULL until ob1 has made it. */
    LIST_ENTRY(ompi_hook_timed_comm) in_all;
    ompi_hook_timed_tags_t tags;
    _Atomic uint64_t name[TIMED_NAME_BYTES / sizeof(uint64_t)]; /* As last published. */
    ompi_hook_timed_traffic_t traffic[];
} ompi_hook_timed_comm_t;

extern _Atomic(ompi_hook_timed_comm_t *) ompi_hook_timed_comms[OMPI_HOOK_TIMED_MAX_COMMS];

/* Set once there has been a communicator from a session. */
extern _Atomic bool ompi_hook_timed_has_extended_comms;

/* Set if this ob1's structures are not those that we mirror. */
extern _Atomic bool ompi_hook_timed_ob1_differs;

/* These two enclose ob1's own adding of the communicator. */
void ompi_hook_timed_comm_add(ompi_communicator_t *comm);
void ompi_hook_timed_comm_ready(ompi_communicator_t *comm);

/* Returns its entry, if it has one, which nobody can find any more. */
ompi_hook_timed_comm_t *ompi_hook_timed_comm_remove(const ompi_communicator_t *comm);
void ompi_hook_timed_comm_free(ompi_hook_timed_comm_t *comm);

/* None is removed meanwhile. */
void ompi_hook_timed_comm_each(void (*visit)(ompi_hook_timed_comm_t *));

void ompi_hook_timed_comm_close(void);

/* The highest number up to `most` whose low bits are these. */
static inline uint32_t ompi_hook_timed_widen_down(uint32_t most, uint16_t seq)
{
    return most - (uint16_t) (most - seq);
}

/* The lowest from `least` on. */
static inline uint32_t ompi_hook_timed_widen_up(uint32_t least, uint16_t seq)
{
    return least + (uint16_t) (seq - least);
}

/* Changes a count and returns its new value. Relaxed, as no other memory depends on it. */
static inline uint32_t ompi_hook_timed_count(_Atomic uint32_t *count, int32_t change)
{
    if (OPAL_UNLIKELY(opal_common_timed.threaded)) {
        return atomic_fetch_add_explicit(count, change, memory_order_relaxed) + change;
    }
    uint32_t value = atomic_load_explicit(count, memory_order_relaxed) + change;
    atomic_store_explicit(count, value, memory_order_relaxed);
    return value;
}

/* Returns NULL if there is none, or was no memory for it. */
static inline ompi_hook_timed_comm_t *ompi_hook_timed_comm_at(uint16_t index)
{
    /* A thread that handles an arrival may look as soon as it is added, and must find it whole. */
    return atomic_load_explicit(&ompi_hook_timed_comms[index], memory_order_acquire);
}

static inline ompi_hook_timed_comm_t *ompi_hook_timed_comm_of(const ompi_communicator_t *comm)
{
    return ompi_hook_timed_comm_at(MCA_BTL_TIMED_COMM_INDEX(comm));
}

const ompi_hook_timed_ob1_peer_t *ompi_hook_timed_comm_find_peer(ompi_hook_timed_comm_t *comm,
                                                                 int32_t rank);

/* ob1's state for a member. Returns NULL if ob1 has yet to make it, or differs. */
static inline const ompi_hook_timed_ob1_peer_t *
ompi_hook_timed_comm_peer(ompi_hook_timed_comm_t *comm, int32_t rank)
{
    const ompi_hook_timed_ob1_peer_t *peer
        = atomic_load_explicit(&comm->traffic[rank].peer, memory_order_acquire);
    return OPAL_LIKELY(NULL != peer) ? peer : ompi_hook_timed_comm_find_peer(comm, rank);
}

/* Returns TIMED_NO_RANK for a wildcard or any other number that is no member's. */
static inline int32_t ompi_hook_timed_world_rank(const ompi_hook_timed_comm_t *comm, int32_t rank)
{
    if ((uint32_t) rank >= (uint32_t) comm->size) {
        return TIMED_NO_RANK;
    }
    return NULL == comm->worlds ? comm->first_world + rank : comm->worlds[rank];
}

int32_t ompi_hook_timed_search_rank(const ompi_hook_timed_comm_t *comm, int32_t world);

/* The reverse. */
static inline int32_t ompi_hook_timed_comm_rank(const ompi_hook_timed_comm_t *comm, int32_t world)
{
    if (NULL != comm->worlds) {
        return ompi_hook_timed_search_rank(comm, world);
    }
    uint32_t rank = (uint32_t) world - (uint32_t) comm->first_world;
    return rank < (uint32_t) comm->size ? (int32_t) rank : TIMED_NO_RANK;
}

/* Whether the given world rank is a member, and knows the communicator by this index. */
bool ompi_hook_timed_comm_is_known_as(ompi_hook_timed_comm_t *comm, int32_t world, uint16_t index);

/* Finds the communicator for which that holds. Only those from sessions need it. */
ompi_hook_timed_comm_t *ompi_hook_timed_comm_known_as(int32_t world, uint16_t index);

/* Returns NULL until the communicator is made here. */
ompi_hook_timed_comm_t *ompi_hook_timed_comm_by_extended_id(const void *extended_id);

/* Its id, which is known even before the communicator is made here. */
uint32_t ompi_hook_timed_comm_extended_id(const void *extended_id);

#pragma GCC visibility pop

#endif
