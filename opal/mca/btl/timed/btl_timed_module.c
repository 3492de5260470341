/*
 * Wraps a real BTL's module in place, and follows its peers. A proxy could not work: the BTL gives
 * its own module to the receive callbacks, and ob1 looks that address up.
 */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed.h"

#include "opal/class/opal_bitmap.h"
#include "opal/mca/btl/timed/btl_timed_route.h"

#include <stdlib.h>
#include <unistd.h>

#define LAST_ROUNDS 100
#define LAST_ROUND_US 500

mca_btl_timed_module_t *mca_btl_timed_modules;
mca_btl_timed_thread_t mca_btl_timed_only_thread;
_Thread_local mca_btl_timed_thread_t mca_btl_timed_this_thread;

/* For adding peers. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const char *name_of(const mca_btl_base_module_t *btl)
{
    return btl->btl_component->btl_version.mca_component_name;
}

/* The caller has the lock. */
static mca_btl_timed_peer_t *add_peer(mca_btl_timed_module_t *module,
                                      opal_common_timed_route_t *route,
                                      mca_btl_timed_endpoint_t *endpoint, int32_t rank)
{
    if (!mca_btl_timed_peer_add(module, route, endpoint, rank)) {
        opal_common_timed_warn("There is no memory for peer %d, so it goes untimed.", rank);
        return NULL;
    }
    return mca_btl_timed_peer_find(endpoint);
}

__attribute__((noinline)) mca_btl_timed_peer_t *
mca_btl_timed_module_adopt(mca_btl_timed_module_t *module, mca_btl_timed_endpoint_t *endpoint)
{
    const opal_proc_t *proc = module->transport->sockets->proc_of(module->btl, endpoint);

    if (NULL == proc) {
        return NULL;
    }
    pthread_mutex_lock(&lock);
    mca_btl_timed_peer_t *peer = add_peer(module, mca_btl_timed_route_expect(module, endpoint),
                                          endpoint, opal_common_timed_rank_of(proc->proc_name));
    pthread_mutex_unlock(&lock);
    return peer;
}

static int add_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs,
                     mca_btl_timed_endpoint_t **endpoints, opal_bitmap_t *reachable)
{
    mca_btl_timed_module_t *module = mca_btl_timed_module_of(btl);

    if (!opal_common_timed.started) {
        opal_common_timed_start();
        mca_btl_timed_reach_check(count, procs);
    }
    /* Shared memory numbers the host's ranks as it meets them, so it must be shown them all. */
    int rc = module->real.btl_add_procs(btl, count, procs, endpoints, reachable);

    pthread_mutex_lock(&lock);
    /* Shared memory chooses its put and get only now. */
    mca_btl_timed_send_patch(module);
    for (size_t i = 0; OPAL_SUCCESS == rc && i < count; i++) {
        if (NULL == endpoints[i]
            || (NULL != reachable && !opal_bitmap_is_set_bit(reachable, (int) i))) {
            continue;
        }
        const int32_t rank = opal_common_timed_rank_of(procs[i]->proc_name);
        mca_btl_timed_peer_t *peer = add_peer(
            module, mca_btl_timed_route_expect(module, endpoints[i]), endpoints[i], rank);
        if (!mca_btl_timed_reach_admit(module, NULL == peer ? &module->route : peer->route, rank)) {
            if (NULL != peer) {
                atomic_store_explicit(&peer->barred, true, memory_order_relaxed);
            }
            endpoints[i] = NULL;
            if (NULL != reachable) {
                opal_bitmap_clear_bit(reachable, (int) i);
            }
        }
    }
    pthread_mutex_unlock(&lock);
    return rc;
}

static void forget(mca_btl_timed_peer_t *peer)
{
    if (NULL != peer && !atomic_load_explicit(&peer->deleted, memory_order_relaxed)) {
        if (0 != peer->route->stamps) {
            mca_btl_timed_sockets_of(peer)->forget(peer);
        }
        atomic_store_explicit(&peer->deleted, true, memory_order_relaxed);
    }
}

static bool has_incomplete(const timed_route_totals_t *totals)
{
    return NULL != totals
           && atomic_load_explicit(&totals->completed, memory_order_relaxed)
                  < atomic_load_explicit(&totals->sent_fragments[0], memory_order_relaxed)
                        + atomic_load_explicit(&totals->sent_fragments[1], memory_order_relaxed);
}

/*
 * A BTL reports completions only when it is asked, and MPI may stop asking before the last ones.
 * They would look like a hang. Their owners may be gone, so they are not called.
 */
static void collect_last_completions(mca_btl_timed_module_t *module)
{
    mca_btl_base_component_progress_fn_t progress = module->btl->btl_component->btl_progress;

    module->collected = true;
    mca_btl_timed_thread()->finalizing = true;
    for (int i = 0; NULL != progress && i < LAST_ROUNDS && has_incomplete(module->route.totals);
         i++) {
        /* A provider's own thread may have to run first. */
        if (0 == progress()) {
            usleep(LAST_ROUND_US);
        }
    }
    mca_btl_timed_thread()->finalizing = false;
}

static int del_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs,
                     mca_btl_timed_endpoint_t **endpoints)
{
    /* One component's progress touches all of its modules, so all go before any loses a peer. */
    for (mca_btl_timed_module_t *module
         = opal_common_timed_runtime->is_ending() ? mca_btl_timed_modules : NULL;
         NULL != module; module = module->next) {
        if (!module->collected) {
            collect_last_completions(module);
        }
    }
    for (size_t i = 0; i < count; i++) {
        mca_btl_timed_peer_t *peer = mca_btl_timed_peer_find(endpoints[i]);
        const bool has_socket = NULL != peer && NULL != mca_btl_timed_sockets_of(peer)
                                && !atomic_load_explicit(&peer->deleted, memory_order_relaxed);

        forget(peer);
        if (has_socket) {
            opal_common_timed_connection_close(mca_btl_timed_sockets_of(peer)->connected_fd(peer));
        }
    }
    return mca_btl_timed_module_of(btl)->real.btl_del_procs(btl, count, procs, endpoints);
}

static int register_tag(mca_btl_base_module_t *btl, mca_btl_base_tag_t tag,
                        mca_btl_base_module_recv_cb_fn_t callback, void *data)
{
    mca_btl_base_module_register_fn_t real = mca_btl_timed_module_of(btl)->real.btl_register;

    mca_btl_timed_recv_hook(tag);
    return NULL == real ? OPAL_SUCCESS : real(btl, tag, callback, data);
}

static void set_wrapper(mca_btl_base_module_t *btl, void *module)
{
    memcpy(mca_btl_timed_module_slot(btl), &module, sizeof(module));
}

static int finalize(mca_btl_base_module_t *btl)
{
    mca_btl_timed_module_t *module = mca_btl_timed_module_of(btl);

    for (mca_btl_timed_peer_t *peer = mca_btl_timed_peer_newest(); NULL != peer;
         peer = peer->next) {
        if (module == peer->module) {
            forget(peer);
        }
    }
    if (NULL != module->transport->detach) {
        module->transport->detach(btl);
    }
    module->collected = true; /* The real module may be freed while others go on. */
    /* A static module outlives us, and a later MPI session may use it again. */
    btl->btl_add_procs = module->real.btl_add_procs;
    btl->btl_del_procs = module->real.btl_del_procs;
    btl->btl_register = module->real.btl_register;
    btl->btl_finalize = module->real.btl_finalize;
    mca_btl_timed_send_unpatch(module);
    set_wrapper(btl, NULL);
    return btl->btl_finalize(btl);
}

void mca_btl_timed_module_wrap(mca_btl_base_module_t *btl)
{
    mca_btl_timed_module_t **end = &mca_btl_timed_modules;
    int count = 0;

    set_wrapper(btl, NULL);
    if (0 == strcmp("self", name_of(btl))) {
        return;
    }
    for (; NULL != *end; end = &(*end)->next) {
        count++;
    }
    mca_btl_timed_module_t *module
        = count < MCA_BTL_TIMED_MAX_MODULES ? calloc(1, sizeof(*module)) : NULL;
    if (NULL == module) {
        opal_common_timed_warn("There is room for %d BTL modules, so one of %s goes untimed.",
                               count, name_of(btl));
        return;
    }
    *end = module;
    module->real = *btl;
    module->btl = btl;
    module->transport = mca_btl_timed_transport_for(name_of(btl));

    set_wrapper(btl, module);
    btl->btl_add_procs = add_procs;
    btl->btl_del_procs = del_procs;
    btl->btl_register = register_tag;
    btl->btl_finalize = finalize;
    mca_btl_timed_send_patch(module);
    if (NULL != module->transport->attach) {
        module->transport->attach(btl);
    }
}

void mca_btl_timed_module_close(void)
{
    while (NULL != mca_btl_timed_modules) {
        mca_btl_timed_module_t *module = mca_btl_timed_modules;
        mca_btl_timed_modules = module->next;
        mca_btl_timed_route_close(module);
        free(module);
    }
}
