#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_comm.h"

#include "opal/timed/map.h"

#include <stdlib.h>

ompi_hook_timed_comm_t *ompi_hook_timed_comms[OMPI_HOOK_TIMED_MAX_COMMS];
_Atomic(ompi_hook_timed_comm_t *) ompi_hook_timed_extended_comms;

/* Guards the list of extended communicators, and `generations`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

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
    return mca_btl_timed_rank_of(ompi_group_get_proc_name(group, rank));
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
    if (!MCA_BTL_TIMED_COMM_INDEX_IS_GLOBAL(comm)) {
        return ompi_hook_timed_comm_extended_id(&comm->c_contextid);
    }
    if (&ompi_mpi_comm_world.comm == comm) {
        return TIMED_COMM_WORLD;
    }
    if (&ompi_mpi_comm_self.comm == comm) {
        return TIMED_COMM_SELF;
    }
    /* The sum is the same from both sides of an intercommunicator. */
    uint64_t key = timed_hash(hash_members(comm->c_local_group) + hash_members(comm->c_remote_group)
                              + MCA_BTL_TIMED_COMM_INDEX(comm));
    const uintptr_t earlier = (uintptr_t) timed_map_get(&generations, key);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed. */
    if (0 != timed_map_put(&generations, key, (void *) (earlier + 1))) {
        mca_btl_timed_warn("There is no memory to count communicators, so their ids may differ "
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

static void release(ompi_hook_timed_comm_t *timed)
{
    if (NULL != timed) {
        free(timed->tags);
        free(timed->worlds);
        free(timed->by_world);
        free(timed);
    }
}

void ompi_hook_timed_comm_add(ompi_communicator_t *comm)
{
    const int size = comm->c_remote_group->grp_proc_count;
    ompi_hook_timed_comm_t *timed = calloc(1, sizeof(*timed) + size * sizeof(timed->traffic[0]));

    if (NULL != timed) {
        timed->comm = comm;
        timed->size = size;
        timed->spans_hosts = ompi_group_have_remote_peers(comm->c_remote_group)
                             || ompi_group_have_remote_peers(comm->c_local_group);
    }
    if (NULL == timed || !list_members(timed, comm->c_remote_group)) {
        mca_btl_timed_warn("There is no memory for a communicator, so its messages go unnamed.");
        release(timed);
        return;
    }
    pthread_mutex_lock(&lock);
    timed->id = id_of(comm);
    if (!MCA_BTL_TIMED_COMM_INDEX_IS_GLOBAL(comm)) {
        timed->next_extended = atomic_exchange_explicit(&ompi_hook_timed_extended_comms, timed,
                                                        memory_order_relaxed);
    }
    /* A thread that handles an arrival may look at once, and must find the fields set. */
    atomic_thread_fence(memory_order_release);
    ompi_hook_timed_comms[(uint16_t) MCA_BTL_TIMED_COMM_INDEX(comm)] = timed;
    pthread_mutex_unlock(&lock);
}

void ompi_hook_timed_comm_remove(ompi_communicator_t *comm)
{
    ompi_hook_timed_comm_t *timed = ompi_hook_timed_comm_of(comm);
    if (NULL == timed || comm != timed->comm) {
        return;
    }
    pthread_mutex_lock(&lock);
    ompi_hook_timed_comms[(uint16_t) MCA_BTL_TIMED_COMM_INDEX(comm)] = NULL;
    ompi_hook_timed_comm_t *first
        = atomic_load_explicit(&ompi_hook_timed_extended_comms, memory_order_relaxed);
    for (ompi_hook_timed_comm_t **link = &first; NULL != *link; link = &(*link)->next_extended) {
        if (timed == *link) {
            *link = timed->next_extended;
            break;
        }
    }
    atomic_store_explicit(&ompi_hook_timed_extended_comms, first, memory_order_relaxed);
    pthread_mutex_unlock(&lock);
    release(timed);
}

static bool is_known_as(const ompi_hook_timed_comm_t *timed, const void *extended_id, int32_t world,
                        uint16_t index_there)
{
    if (NULL != extended_id) {
        return timed->id == ompi_hook_timed_comm_extended_id(extended_id);
    }
    int32_t rank = ompi_hook_timed_comm_rank(timed, world);
    return rank >= 0 && 0 != index_there
           && index_there == MCA_BTL_TIMED_COMM_INDEX_AT(timed->comm, rank);
}

ompi_hook_timed_comm_t *ompi_hook_timed_comm_find_extended(const void *extended_id, int32_t world,
                                                           uint16_t index_there)
{
    if (mca_btl_timed.threaded) {
        pthread_mutex_lock(&lock);
    }
    ompi_hook_timed_comm_t *timed
        = atomic_load_explicit(&ompi_hook_timed_extended_comms, memory_order_relaxed);
    while (NULL != timed && !is_known_as(timed, extended_id, world, index_there)) {
        timed = timed->next_extended;
    }
    if (mca_btl_timed.threaded) {
        pthread_mutex_unlock(&lock);
    }
    return timed;
}

void ompi_hook_timed_comm_close(void)
{
    for (size_t i = 0; i < OMPI_HOOK_TIMED_MAX_COMMS; i++) {
        /* Writing to every entry would make the whole table resident. */
        if (NULL != ompi_hook_timed_comms[i]) {
            release(ompi_hook_timed_comms[i]);
            ompi_hook_timed_comms[i] = NULL;
        }
    }
    atomic_store_explicit(&ompi_hook_timed_extended_comms, NULL, memory_order_relaxed);
    timed_map_clear(&generations, NULL);
}
