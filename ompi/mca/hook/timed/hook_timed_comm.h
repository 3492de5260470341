/*
 * What we keep for each communicator: its id and its members' world ranks, which number a
 * spawned job's processes on from its parent's.
 */
#ifndef OMPI_HOOK_TIMED_COMM_H
#define OMPI_HOOK_TIMED_COMM_H

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"
#include "ompi/mca/hook/timed/hook_timed.h"
#include "ompi/mca/hook/timed/hook_timed_tags.h"

#include <sys/queue.h>

#pragma GCC visibility push(hidden)

/*
 * A communicator's index has 16 bits under ob1, and 20 under ucx. An MTL may allow more, but the
 * lowest free one is taken, so only a job that has this many at once leaves some unnamed.
 */
#define OMPI_HOOK_TIMED_MAX_COMMS (UINT32_C(1) << 20)

/* The bytes of the id by which Open MPI 5 knows a communicator that was made from a session. */
#define OMPI_HOOK_TIMED_EXTENDED_ID_BYTES 16

typedef struct {
    int32_t world;
    int32_t rank;
} ompi_hook_timed_member_t;

#define OMPI_HOOK_TIMED_KEPT_COLLECTIVES 4
typedef uint64_t ompi_hook_timed_collective_t; /* hook_timed_wait.c packs it. */

typedef struct ompi_hook_timed_comm {
    ompi_communicator_t *comm;
    uint32_t index;
    uint32_t id;         /* The same in all of its ranks, and never 0. */
    int32_t size;        /* Of the remote group, as is all below. */
    int32_t first_world; /* The world rank of rank 0. */
    bool spans_hosts;
    /* These two are NULL if the world ranks are consecutive. */
    int32_t *worlds;
    ompi_hook_timed_member_t *by_world;
    LIST_ENTRY(ompi_hook_timed_comm) in_all;
    ompi_hook_timed_tags_t tags;
    _Atomic uint64_t name[TIMED_NAME_BYTES / sizeof(uint64_t)]; /* As last published. */
    _Atomic size_t short_name_bytes;   /* With its NUL, if they are 8 to 16; or else 0. */
    _Atomic uint64_t name_end;         /* The last 8 of those. */
    _Atomic bool has_lost_count;       /* Its members may count its collectives differently. */
    _Atomic uint32_t collective_count; /* Those that the program has called, and the latest: */
    _Atomic ompi_hook_timed_collective_t collectives[OMPI_HOOK_TIMED_KEPT_COLLECTIVES];
    uint64_t pml_state[];
} ompi_hook_timed_comm_t;

extern _Atomic(ompi_hook_timed_comm_t *) ompi_hook_timed_comms[OMPI_HOOK_TIMED_MAX_COMMS];

/* Whether any communicator has spanned hosts. One to another job may be the first that does. */
extern atomic_bool ompi_hook_timed_has_other_hosts;

/*
 * Comes before the PML adds the communicator. The entry is followed by zeroed state for the PML's
 * table, of these sizes. Returns NULL if there is no room for it.
 */
ompi_hook_timed_comm_t *ompi_hook_timed_comm_add(ompi_communicator_t *comm, size_t comm_bytes,
                                                 size_t member_bytes);

/* Returns its entry, if it has one, which nobody can find any more. */
ompi_hook_timed_comm_t *ompi_hook_timed_comm_remove(const ompi_communicator_t *comm);
void ompi_hook_timed_comm_free(ompi_hook_timed_comm_t *comm);

/* No entry is added or removed between these two. The first returns the newest, or NULL. */
ompi_hook_timed_comm_t *ompi_hook_timed_comm_lock(void);
void ompi_hook_timed_comm_unlock(void);

void ompi_hook_timed_comm_close(void);

/* Returns NULL if there is none, or was no room for it. */
static inline ompi_hook_timed_comm_t *ompi_hook_timed_comm_at(uint32_t index)
{
    if (OPAL_UNLIKELY(index >= OMPI_HOOK_TIMED_MAX_COMMS)) {
        return NULL;
    }
    /* A thread that handles an arrival may look as soon as it is added, and must find it whole. */
    return atomic_load_explicit(&ompi_hook_timed_comms[index], memory_order_acquire);
}

static inline ompi_hook_timed_comm_t *ompi_hook_timed_comm_of(const ompi_communicator_t *comm)
{
    return ompi_hook_timed_comm_at(OMPI_HOOK_TIMED_COMM_INDEX(comm));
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

/* Returns NULL until the communicator is made here. */
ompi_hook_timed_comm_t *ompi_hook_timed_comm_by_extended_id(const void *extended_id);

/* Its id, which is known even before the communicator is made here. */
uint32_t ompi_hook_timed_comm_extended_id(const void *extended_id);

#pragma GCC visibility pop

#endif
