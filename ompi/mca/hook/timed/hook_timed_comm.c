#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_comm.h"

#include <stdlib.h>

_Atomic(ompi_hook_timed_comm_t *) ompi_hook_timed_comms[OMPI_HOOK_TIMED_MAX_COMMS];
atomic_bool ompi_hook_timed_has_other_hosts;

/* Guards all below, and keeps a communicator from being removed. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The newest comes first. */
static LIST_HEAD(, ompi_hook_timed_comm) all;

/*
 * How many communicators there have been with each set of members and index. The count takes the
 * pointer's place. No entry can be dropped, as the other members would go on counting.
 */
static timed_map_t generations;

static uint32_t nonzero(uint32_t id)
{
    return 0 == id ? UINT32_MAX : id;
}

uint32_t ompi_hook_timed_comm_extended_id(const void *extended_id)
{
    return nonzero(timed_hash_bytes(0, extended_id, OMPI_HOOK_TIMED_EXTENDED_ID_BYTES) >> 32);
}

static int32_t world_of(ompi_group_t *group, int rank)
{
    return opal_common_timed_rank_of(ompi_group_get_proc_name(group, rank));
}

/* It is a sum, so that the same members in another order need no entry of their own. */
static uint64_t hash_members(ompi_group_t *group)
{
    uint64_t hash = 0;
    for (int rank = 0; rank < group->grp_proc_count; rank++) {
        /* Leaving our own job's number out keeps the ids the same from run to run. */
        const int32_t world = world_of(group, rank);
        hash += timed_hash_bytes(0, &world, sizeof(world));
    }
    return hash;
}

/*
 * The ranks cannot agree on an id by talking, as some may not be timed. But all of them have made
 * the same communicators with these members and this index, so all can count them.
 */
static uint32_t id_of(ompi_communicator_t *comm)
{
    if (!OMPI_HOOK_TIMED_COMM_INDEX_IS_GLOBAL(comm)) {
        return ompi_hook_timed_comm_extended_id(&comm->c_contextid);
    }
    if (&ompi_mpi_comm_world.comm == comm && 0 == opal_common_timed.ring.page->first_rank) {
        return TIMED_COMM_WORLD;
    }
    if (&ompi_mpi_comm_self.comm == comm) {
        return TIMED_COMM_SELF;
    }
    /* The sum is the same from both sides of an intercommunicator. */
    uint64_t key = timed_hash(hash_members(comm->c_local_group) + hash_members(comm->c_remote_group)
                              + OMPI_HOOK_TIMED_COMM_INDEX(comm));
    const uintptr_t earlier = (uintptr_t) timed_map_get(&generations, key);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed. */
    if (0 != timed_map_put(&generations, key, (void *) (earlier + 1))) {
        opal_common_timed_warn("There is no memory to count communicators, so their ids may differ "
                               "between ranks.");
    }
    return nonzero((uint32_t) (key >> 32) + (uint32_t) earlier);
}

static int by_world(const void *one, const void *other)
{
    int32_t a = ((const ompi_hook_timed_member_t *) one)->world;
    int32_t b = ((const ompi_hook_timed_member_t *) other)->world;
    return (a > b) - (a < b);
}

int32_t ompi_hook_timed_search_rank(const ompi_hook_timed_comm_t *comm, int32_t world)
{
    const ompi_hook_timed_member_t *member
        = bsearch(&(ompi_hook_timed_member_t){.world = world}, comm->by_world, (size_t) comm->size,
                  sizeof(*member), by_world);
    return NULL == member ? TIMED_NO_RANK : member->rank;
}

static bool list_members(ompi_hook_timed_comm_t *timed, ompi_group_t *group)
{
    int rank = 0;

    timed->first_world = 0 == timed->size ? 0 : world_of(group, 0);
    while (rank < timed->size && timed->first_world + rank == world_of(group, rank)) {
        rank++;
    }
    if (rank >= timed->size) {
        return true;
    }
    timed->worlds = calloc((size_t) timed->size, sizeof(*timed->worlds));
    timed->by_world = calloc((size_t) timed->size, sizeof(*timed->by_world));
    if (NULL == timed->worlds || NULL == timed->by_world) {
        return false;
    }
    for (rank = 0; rank < timed->size; rank++) {
        timed->worlds[rank] = world_of(group, rank);
        timed->by_world[rank] = (ompi_hook_timed_member_t){timed->worlds[rank], rank};
    }
    qsort(timed->by_world, (size_t) timed->size, sizeof(*timed->by_world), by_world);
    return true;
}

void ompi_hook_timed_comm_free(ompi_hook_timed_comm_t *comm)
{
    if (NULL != comm) {
        ompi_hook_timed_tags_free(&comm->tags);
        free(comm->worlds);
        free(comm->by_world);
        free(comm);
    }
}

/* Pairs with the acquire in ompi_hook_timed_comm_at(). */
static void set_entry(uint32_t index, ompi_hook_timed_comm_t *timed)
{
    atomic_store_explicit(&ompi_hook_timed_comms[index], timed, memory_order_release);
}

ompi_hook_timed_comm_t *ompi_hook_timed_comm_add(ompi_communicator_t *comm, size_t comm_bytes,
                                                 size_t member_bytes)
{
    const int size = comm->c_remote_group->grp_proc_count;
    const uint32_t index = OMPI_HOOK_TIMED_COMM_INDEX(comm);
    ompi_hook_timed_comm_t *timed
        = index < OMPI_HOOK_TIMED_MAX_COMMS
              ? calloc(1, sizeof(*timed) + comm_bytes + size * member_bytes)
              : NULL;

    if (NULL != timed) {
        timed->comm = comm;
        timed->index = index;
        timed->size = size;
        timed->spans_hosts = ompi_group_have_remote_peers(comm->c_remote_group)
                             || ompi_group_have_remote_peers(comm->c_local_group);
    }
    if (NULL == timed || timed->spans_hosts) {
        atomic_store_explicit(&ompi_hook_timed_has_other_hosts, true, memory_order_relaxed);
    }
    if (NULL == timed || !list_members(timed, comm->c_remote_group)) {
        opal_common_timed_warn(
            "There is no memory for a communicator, so its messages go unnamed.");
        ompi_hook_timed_comm_free(timed);
        return NULL;
    }
    pthread_mutex_lock(&lock);
    timed->id = id_of(comm);
    LIST_INSERT_HEAD(&all, timed, in_all);
    set_entry(index, timed);
    pthread_mutex_unlock(&lock);
    return timed;
}

ompi_hook_timed_comm_t *ompi_hook_timed_comm_remove(const ompi_communicator_t *comm)
{
    ompi_hook_timed_comm_t *timed = ompi_hook_timed_comm_of(comm);
    if (NULL == timed || comm != timed->comm) {
        return NULL;
    }
    pthread_mutex_lock(&lock);
    set_entry(timed->index, NULL);
    LIST_REMOVE(timed, in_all);
    pthread_mutex_unlock(&lock);
    return timed;
}

ompi_hook_timed_comm_t *ompi_hook_timed_comm_lock(void)
{
    pthread_mutex_lock(&lock);
    return LIST_FIRST(&all);
}

void ompi_hook_timed_comm_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((noinline)) ompi_hook_timed_comm_t *
ompi_hook_timed_comm_by_extended_id(const void *extended_id)
{
    const ompi_communicator_t *comm = OMPI_HOOK_TIMED_COMM_BY_EXTENDED_ID(extended_id);
    return NULL == comm ? NULL : ompi_hook_timed_comm_of(comm);
}

/* Open MPI may have freed its side of those that are left. */
void ompi_hook_timed_comm_close(void)
{
    for (ompi_hook_timed_comm_t *comm = LIST_FIRST(&all), *next; NULL != comm; comm = next) {
        next = LIST_NEXT(comm, in_all);
        set_entry(comm->index, NULL);
        ompi_hook_timed_comm_free(comm);
    }
    LIST_INIT(&all);
    timed_map_clear(&generations, NULL);
}
