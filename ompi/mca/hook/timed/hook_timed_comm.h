/* What we keep for each communicator: its id, its members' world ranks and their sequences. */
#ifndef OMPI_HOOK_TIMED_COMM_H
#define OMPI_HOOK_TIMED_COMM_H

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"
#include "opal/mca/btl/timed/btl_timed.h"

#pragma GCC visibility push(hidden)

/* ob1's headers have 16 bits for a communicator's index. */
#define OMPI_HOOK_TIMED_MAX_COMMS 65536

/* The bytes of the id by which Open MPI 5 knows a communicator that was made from a session. */
#define OMPI_HOOK_TIMED_EXTENDED_ID_BYTES 16

typedef struct {
    int32_t world;
    int32_t rank;
} ompi_hook_timed_member_t;

/* The traffic with one member. The pairs are for what was sent and what arrived. */
typedef struct {
    _Atomic uint32_t seq[2];       /* The latest sequence numbers, widened to 32 bits. */
    _Atomic uint32_t unordered[2]; /* Messages without one, as overtaking is allowed. */
    _Atomic uint32_t backlog;      /* Messages that have arrived, and that no receive has taken. */
} ompi_hook_timed_traffic_t;

typedef struct ompi_hook_timed_comm {
    ompi_communicator_t *comm;
    uint32_t id;         /* The same in all of its ranks, and never 0. */
    int32_t size;        /* Of the remote group, as is all below. */
    int32_t first_world; /* The world rank of rank 0. */
    /* These two are NULL if the world ranks are consecutive. */
    int32_t *worlds;
    ompi_hook_timed_member_t *by_world;
    struct ompi_hook_timed_comm *next_extended;
    struct ompi_hook_timed_tags *tags; /* The collectives' own; one block, freed with this. */
    bool spans_hosts;
    char name[TIMED_NAME_BYTES]; /* As last published. */
    ompi_hook_timed_traffic_t traffic[];
} ompi_hook_timed_comm_t;

extern ompi_hook_timed_comm_t *ompi_hook_timed_comms[OMPI_HOOK_TIMED_MAX_COMMS];
extern _Atomic(ompi_hook_timed_comm_t *) ompi_hook_timed_extended_comms;

void ompi_hook_timed_comm_add(ompi_communicator_t *comm);
void ompi_hook_timed_comm_remove(ompi_communicator_t *comm);
void ompi_hook_timed_comm_close(void);

/* Widens a sequence number. Any recent one does that alike, so threads may race to store it. */
static inline uint32_t ompi_hook_timed_widen(const _Atomic uint32_t *latest, uint16_t seq)
{
    uint32_t recent = atomic_load_explicit(latest, memory_order_relaxed);
    return recent + (uint32_t) (int16_t) (seq - (uint16_t) recent);
}

/* Changes a count and returns its new value. Counts order nothing. */
static inline uint32_t ompi_hook_timed_count(_Atomic uint32_t *count, int32_t change)
{
    if (OPAL_UNLIKELY(mca_btl_timed.threaded)) {
        return atomic_fetch_add_explicit(count, change, memory_order_relaxed) + change;
    }
    uint32_t value = atomic_load_explicit(count, memory_order_relaxed) + change;
    atomic_store_explicit(count, value, memory_order_relaxed);
    return value;
}

/* Returns NULL if there was no memory for it. */
static inline ompi_hook_timed_comm_t *ompi_hook_timed_comm_of(const ompi_communicator_t *comm)
{
    return ompi_hook_timed_comms[(uint16_t) MCA_BTL_TIMED_COMM_INDEX(comm)];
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

/*
 * Finds a communicator that was made from a session: by its extended id unless that is NULL, else
 * by the index that it has in the given world rank.
 */
ompi_hook_timed_comm_t *ompi_hook_timed_comm_find_extended(const void *extended_id, int32_t world,
                                                           uint16_t index_there);

/* Its id, which is known even before the communicator is made here. */
uint32_t ompi_hook_timed_comm_extended_id(const void *extended_id);

#pragma GCC visibility pop

#endif
