/*
 * Whose worker an endpoint of UCT leads to. UCP makes endpoints in ucp_ep_create(), or when a
 * wireup message asks it to. Both have the worker's address, and that has the worker's id. The PML
 * publishes each rank's address, so we can read the same id there.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ucx_uct.h"

#include <dlfcn.h>
#include <stdlib.h>

typedef ompi_hook_timed_ucx_peer_t peer_t;

_Thread_local peer_t *ompi_hook_timed_ucx_meeting;

static struct {
    pthread_mutex_t lock; /* For the maps. */
    timed_map_t by_id;
    timed_map_t by_rank;
    peer_t unknown; /* For ranks whose address could not be read, so that we ask only once. */
    mca_base_component_t pml;
    __typeof__(ucp_ep_create) *real_create;
    __typeof__(ucp_worker_address_query) *query;
    const void *progress;
    opal_common_timed_redirect_t redirect;
} peers = {.lock = PTHREAD_MUTEX_INITIALIZER, .unknown.rank = TIMED_NO_RANK};

peer_t *ompi_hook_timed_ucx_peer_at(const void *worker_address)
{
    ucp_worker_address_attr_t attributes = {.field_mask = UCP_WORKER_ADDRESS_ATTR_FIELD_UID};

    if (UCS_OK != peers.query((ucp_address_t *) worker_address, &attributes)
        || 0 == attributes.worker_uid) {
        return NULL;
    }
    pthread_mutex_lock(&peers.lock);
    peer_t *peer = timed_map_get(&peers.by_id, attributes.worker_uid);
    if (NULL == peer && NULL != (peer = calloc(1, sizeof(*peer)))) {
        atomic_init(&peer->rank, TIMED_NO_RANK);
        if (0 != timed_map_put(&peers.by_id, attributes.worker_uid, peer)) {
            free(peer);
            peer = NULL;
        }
    }
    pthread_mutex_unlock(&peers.lock);
    return peer;
}

static peer_t *peer_named(opal_process_name_t name, bool may_wait)
{
    const int32_t rank = opal_common_timed_rank_of(name);

    /* UCX's own thread never uses this map. */
    if (opal_common_timed.threaded) {
        pthread_mutex_lock(&peers.lock);
    }
    peer_t *peer = timed_map_get(&peers.by_rank, (uint32_t) rank);
    if (opal_common_timed.threaded) {
        pthread_mutex_unlock(&peers.lock);
    }
    if (OPAL_UNLIKELY(NULL == peer)) {
        void *address = may_wait ? opal_common_timed_compat_fetch_bytes(&peers.pml, name)
                                 : opal_common_timed_compat_peek_bytes(&peers.pml, name);
        if (NULL == address && !may_wait) {
            return NULL;
        }
        peer = NULL == address ? NULL : ompi_hook_timed_ucx_peer_at(address);
        free(address);
        if (NULL != peer) {
            atomic_store_explicit(&peer->rank, rank, memory_order_relaxed);
        }
        pthread_mutex_lock(&peers.lock);
        (void) timed_map_put(&peers.by_rank, (uint32_t) rank, NULL == peer ? &peers.unknown : peer);
        pthread_mutex_unlock(&peers.lock);
    }
    return &peers.unknown == peer ? NULL : peer;
}

static opal_process_name_t name_of(const ompi_hook_timed_comm_t *comm, int32_t rank)
{
    return ompi_group_get_proc_name(comm->comm->c_remote_group, rank);
}

peer_t *ompi_hook_timed_ucx_peer_of(const ompi_hook_timed_comm_t *comm, int32_t rank)
{
    return peer_named(name_of(comm, rank), false);
}

static bool is_known(const peer_t *peer)
{
    return TIMED_NO_RANK != atomic_load_explicit(&peer->rank, memory_order_relaxed);
}

/* The PML connects to a process that it has a structure for: in a send, or as it adds processes. */
static void identify(const peer_t *peer)
{
    const ompi_hook_timed_call_t *call = ompi_hook_timed_call_current();
    size_t count = 0;

    if (!is_known(peer) && NULL != call && call->is_send && TIMED_NO_RANK != call->record.peer) {
        peer_named(name_of(call->comm, call->rank), true);
    }
    ompi_proc_t **procs = is_known(peer) ? NULL : ompi_proc_all(&count);
    /* The newest come last. */
    for (size_t i = NULL == procs ? 0 : count; i-- > 0;) {
        if (!is_known(peer)) {
            peer_named(procs[i]->super.proc_name, true);
        }
        OBJ_RELEASE(procs[i]);
    }
    free(procs);
}

static ucs_status_t create_endpoint(ucp_worker_h worker, const ucp_ep_params_t *params,
                                    ucp_ep_h *ep)
{
    peer_t *outer = ompi_hook_timed_ucx_meeting;
    peer_t *peer = 0 == (params->field_mask & UCP_EP_PARAM_FIELD_REMOTE_ADDRESS)
                       ? NULL
                       : ompi_hook_timed_ucx_peer_at(params->address);

    if (NULL != peer) {
        identify(peer);
    }
    /* The call's beginning is long before its first fragment's. */
    if (!opal_common_timed.threaded) {
        opal_common_timed.began_ns = 0;
    }
    ompi_hook_timed_ucx_meeting = peer;
    const ucs_status_t status = peers.real_create(worker, params, ep);
    ompi_hook_timed_ucx_meeting = outer;
    return status;
}

/* Reading the stack is slow. A backlog may use up the first tries, so a few more come ever later.
 */
static bool is_worth_a_try(ompi_hook_timed_ucx_entry_t *entry)
{
    enum {
        FIRST_TRIES = 8,
        LAST_CHANCE = 1 << 16
    };

    if (LAST_CHANCE == entry->chances) {
        return false;
    }
    const uint32_t chance = ++entry->chances;
    return chance <= FIRST_TRIES || 0 == (chance & (chance - 1));
}

/*
 * osc ucx publishes no address. But what an operation on a window posts itself goes to its target,
 * and all else is posted by UCP's progress.
 */
void ompi_hook_timed_ucx_learn_target(uct_ep_h ep)
{
    const ompi_hook_timed_call_t *call = ompi_hook_timed_call_current();
    ompi_hook_timed_ucx_entry_t *entry = ompi_hook_timed_ucx_probe(
        atomic_load_explicit(&ompi_hook_timed_ucx_table, memory_order_acquire), ep);

    if (NULL != call && TIMED_ROLE_ONE_SIDED == timed_call_role(call->record.call.call)
        && ep == atomic_load_explicit(&entry->address, memory_order_relaxed)
        && is_worth_a_try(entry) && !ompi_hook_timed_ucx_is_called_from(peers.progress)) {
        atomic_store_explicit(&entry->target, call->record.peer, memory_order_relaxed);
    }
}

const char *ompi_hook_timed_ucx_peers_open(void *libucp, const mca_pml_base_component_t *pml)
{
    peers.pml = pml->pmlm_version;
    peers.real_create = dlsym(libucp, "ucp_ep_create");
    peers.progress = dlsym(libucp, "ucp_worker_progress");
    peers.query = dlsym(libucp, "ucp_worker_address_query");
    peers.redirect = (opal_common_timed_redirect_t){.name = "ucp_ep_create",
                                                    .replacement = (void (*)(void)) create_endpoint,
                                                    .caller = (void (*)(void)) pml->pmlm_init};
    return NULL == peers.real_create || NULL == peers.query || NULL == peers.progress
                   || NULL != opal_common_timed_redirect(&peers.redirect)
               ? "the PML's calls into libucp cannot be redirected"
               : NULL;
}

void ompi_hook_timed_ucx_peers_close(void)
{
    opal_common_timed_redirect_undo(&peers.redirect);
    timed_map_clear(&peers.by_rank, NULL);
    timed_map_clear(&peers.by_id, free);
}
