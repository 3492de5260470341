/* Follows the interfaces and endpoints that libucp makes, by redirecting its calls into libuct. */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ucx_transports.h"
#include "ompi/mca/hook/timed/pml/ucx_uct.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdlib.h>

typedef ompi_hook_timed_ucx_iface_t iface_t;
typedef ompi_hook_timed_ucx_entry_t entry_t;
typedef ompi_hook_timed_ucx_table_t table_t;

_Atomic(table_t *) ompi_hook_timed_ucx_table;
_Atomic bool ompi_hook_timed_ucx_is_attached;

static struct {
    pthread_mutex_t lock; /* For the list, and for changes to the table. */
    iface_t *first;
    size_t entry_count;
    uct_worker_h pml_worker;
    __typeof__(uct_iface_open) *real_open;
    __typeof__(uct_iface_set_am_handler) *real_set_handler;
    void (*in_libucs)(void);
    opal_common_timed_redirect_t redirects[2];
} ifaces = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Returns a table that is under half full, or NULL. */
static table_t *table_with_room(void)
{
    table_t *old = atomic_load_explicit(&ompi_hook_timed_ucx_table, memory_order_relaxed);
    if (NULL != old && 2 * ifaces.entry_count < old->mask) {
        return old;
    }
    const size_t capacity = NULL == old ? 64 : 2 * (old->mask + 1);
    table_t *table = calloc(1, sizeof(*table) + capacity * sizeof(entry_t));
    if (NULL == table) {
        return NULL;
    }
    table->mask = capacity - 1;
    table->smaller = old;
    for (size_t i = 0; NULL != old && i <= old->mask; i++) {
        const void *address = atomic_load_explicit(&old->entries[i].address, memory_order_relaxed);
        if (NULL != address) {
            memcpy(ompi_hook_timed_ucx_probe(table, address), &old->entries[i], sizeof(entry_t));
        }
    }
    atomic_store_explicit(&ompi_hook_timed_ucx_table, table, memory_order_release);
    return table;
}

/* No entry is removed: a new object at an old address takes it over. */
static bool enter(const void *address, iface_t *iface, ompi_hook_timed_ucx_peer_t *peer)
{
    pthread_mutex_lock(&ifaces.lock);
    table_t *table = atomic_load_explicit(&ompi_hook_timed_ucx_table, memory_order_relaxed);
    if (NULL == table || NULL == ompi_hook_timed_ucx_probe(table, address)->iface) {
        table = table_with_room();
        ifaces.entry_count += NULL != table;
    }
    if (NULL != table) {
        entry_t *entry = ompi_hook_timed_ucx_probe(table, address);
        entry->iface = iface;
        entry->peer = peer;
        entry->chances = 0;
        atomic_store_explicit(&entry->target, TIMED_NO_RANK, memory_order_relaxed);
        atomic_store_explicit(&entry->address, address, memory_order_relaxed);
    }
    pthread_mutex_unlock(&ifaces.lock);
    return NULL != table;
}

const entry_t *ompi_hook_timed_ucx_entry_of_iface(uct_iface_h handle)
{
    return ompi_hook_timed_ucx_probe(
        atomic_load_explicit(&ompi_hook_timed_ucx_table, memory_order_acquire), handle);
}

static ucs_status_t create_endpoint(const uct_ep_params_t *params, uct_ep_h *ep)
{
    iface_t *iface = ompi_hook_timed_ucx_entry_of_iface(params->iface)->iface;
    const ucs_status_t status = iface->real.ep_create(params, ep);

    /* Without an entry it is found by its interface, and has no peer. */
    if (UCS_OK == status) {
        enter(*ep, iface, iface->is_pml ? ompi_hook_timed_ucx_meeting : NULL);
    }
    return status;
}

static void close_iface(uct_iface_h handle)
{
    iface_t *iface = ompi_hook_timed_ucx_entry_of_iface(handle)->iface;

    iface->real.iface_close(handle);
    ompi_hook_timed_ucx_ops_close(iface);
    pthread_mutex_lock(&ifaces.lock);
    iface->handle = NULL;
    pthread_mutex_unlock(&ifaces.lock);
}

bool ompi_hook_timed_ucx_is_called_from(const void *start)
{
    enum {
        MOST_FRAMES = 64
    };
    void *frames[MOST_FRAMES];
    const int count = backtrace(frames, MOST_FRAMES);
    Dl_info frame;

    for (int i = 0; i < count; i++) {
        if (0 != dladdr(frames[i], &frame)
            && (start == frame.dli_fbase || start == frame.dli_saddr)) {
            return true;
        }
    }
    return false;
}

/* A program may use UCX itself, and from threads of which MPI knows nothing. */
static bool is_called_by_mpi(void)
{
    Dl_info mpi;

    return 0 != dladdr((void *) ompi_proc_all, &mpi)
           && ompi_hook_timed_ucx_is_called_from(mpi.dli_fbase);
}

/* These only copy within a process. */
static bool has_no_wire(const char *transport)
{
    static const char *const names[]
        = {"self", "cuda_copy", "gdr_copy", "rocm_copy", "rocm_gdr", "ze_copy", NULL};

    return timed_parse_word(transport, names) >= 0;
}

static bool is_within_host(const char *transport)
{
    static const char *const names[]
        = {"sysv", "posix", "xpmem", "cma", "knem", "cuda_ipc", "rocm_ipc", "ze_ipc", NULL};

    return timed_parse_word(transport, names) >= 0;
}

static void observe(uct_iface_h handle, bool is_pml, const char *transport, const char *device)
{
    iface_t *iface = calloc(1, sizeof(*iface));

    if (NULL == iface || !ompi_hook_timed_ucx_ops_open(iface) || !enter(handle, iface, NULL)) {
        opal_common_timed_warn("There is no memory to follow UCX's %s on %s, so its traffic will "
                               "be missing.",
                               transport, device);
        ompi_hook_timed_ucx_stop_tying("one of UCX's interfaces is not followed");
        free(NULL == iface ? NULL : iface->completions);
        free(iface);
        return;
    }
    iface->is_pml = is_pml;
    iface->is_tcp = 0 == strcmp("tcp", transport);
    iface->real = handle->ops;
    iface->handle = handle;
    (void) snprintf(iface->transport, sizeof(iface->transport), "%s", transport);
    (void) snprintf(iface->device, sizeof(iface->device), "%s", device);

    /* tcp's come first, as there must be a route with sockets when the recorder starts. */
    pthread_mutex_lock(&ifaces.lock);
    iface_t **place = &ifaces.first;
    while (NULL != *place && (!iface->is_tcp || (*place)->is_tcp)) {
        place = &(*place)->next;
    }
    iface->next = *place;
    *place = iface;
    pthread_mutex_unlock(&ifaces.lock);

    handle->ops.ep_create = create_endpoint;
    handle->ops.iface_close = close_iface;
    ompi_hook_timed_ucx_ops_wrap(iface, &handle->ops);
}

static ucs_status_t open_iface(uct_md_h md, uct_worker_h worker, const uct_iface_params_t *params,
                               const uct_iface_config_t *config, uct_iface_h *handle)
{
    const ucs_status_t status = ifaces.real_open(md, worker, params, config, handle);

    if (UCS_OK != status || 0 == (params->open_mode & UCT_IFACE_OPEN_MODE_DEVICE)) {
        return status;
    }
    /* Open MPI selects its PML before any component that makes a worker of its own. */
    if (NULL == ifaces.pml_worker) {
        ifaces.pml_worker = worker;
    }
    if (!has_no_wire(params->mode.device.tl_name)
        && (worker == ifaces.pml_worker || is_called_by_mpi())) {
        observe(*handle, worker == ifaces.pml_worker, params->mode.device.tl_name,
                params->mode.device.dev_name);
    }
    return status;
}

static ucs_status_t set_handler(uct_iface_h handle, uint8_t id, uct_am_callback_t real,
                                void *argument, uint32_t flags)
{
    if (close_iface != handle->ops.iface_close || NULL == real || id >= UCT_AM_ID_MAX) {
        return ifaces.real_set_handler(handle, id, real, argument, flags);
    }
    iface_t *iface = ompi_hook_timed_ucx_entry_of_iface(handle)->iface;

    iface->handlers[id] = (ompi_hook_timed_ucx_handler_t){
        .iface = iface, .real = real, .argument = argument, .id = id};
    return ifaces.real_set_handler(handle, id, ompi_hook_timed_ucx_handler_for(id),
                                   &iface->handlers[id], flags);
}

__attribute__((noinline)) const opal_common_timed_route_t *
ompi_hook_timed_ucx_add_route(iface_t *iface)
{
    timed_route_t description = {.rail = TIMED_SHM_RAIL};

    if (!is_within_host(iface->transport)) {
        opal_common_timed_route_set_rail(iface->device, &description);
    }
    (void) snprintf(description.btl, sizeof(description.btl), "ucx:%s", iface->transport);
    const opal_common_timed_route_t *route
        = opal_common_timed_route_share(&description, iface->is_tcp);
    atomic_store_explicit(&iface->route, route, memory_order_release);
    return route;
}

static void undo_redirects(void)
{
    opal_common_timed_redirect_undo(&ifaces.redirects[0]);
    opal_common_timed_redirect_undo(&ifaces.redirects[1]);
}

const char *ompi_hook_timed_ucx_ifaces_open(void *libucp, const mca_pml_base_component_t *pml)
{
    void (*in_libucp)(void) = dlsym(libucp, "ucp_worker_create");

    ifaces.real_open = dlsym(libucp, "uct_iface_open");
    ifaces.real_set_handler = dlsym(libucp, "uct_iface_set_am_handler");
    ifaces.in_libucs = dlsym(libucp, "ucs_socket_send_nb");
    if (NULL == in_libucp || NULL == ifaces.real_open || NULL == ifaces.real_set_handler
        || NULL == ifaces.in_libucs) {
        return "this UCX lacks a function that its release should have";
    }
    ifaces.redirects[0] = (opal_common_timed_redirect_t){
        .name = "uct_iface_open", .replacement = (void (*)(void)) open_iface, .caller = in_libucp};
    ifaces.redirects[1]
        = (opal_common_timed_redirect_t){.name = "uct_iface_set_am_handler",
                                         .replacement = (void (*)(void)) set_handler,
                                         .caller = in_libucp};
    const char *failure = NULL != opal_common_timed_redirect(&ifaces.redirects[0])
                                  || NULL != opal_common_timed_redirect(&ifaces.redirects[1])
                              ? "libucp's calls into libuct cannot be redirected"
                              : ompi_hook_timed_ucx_peers_open(libucp, pml);
    if (NULL != failure) {
        undo_redirects();
    }
    return failure;
}

/* A host may have more transports and devices than the page has room for. The rest wait for use. */
void ompi_hook_timed_ucx_ifaces_describe(void)
{
    int count = 0;

    pthread_mutex_lock(&ifaces.lock);
    for (iface_t *iface = ifaces.first; NULL != iface && count++ < TIMED_MAX_ROUTES / 2;
         iface = iface->next) {
        ompi_hook_timed_ucx_route_of(iface);
    }
    pthread_mutex_unlock(&ifaces.lock);
}

void ompi_hook_timed_ucx_ifaces_attach(void)
{
    opal_common_timed_tap_t tap = ompi_hook_timed_ucx_tap;

    tap.caller = ifaces.in_libucs;
    const char *failure = opal_common_timed_tap_open(&tap);
    if (NULL != failure && 0 == OPAL_PROC_MY_NAME.vpid && ompi_hook_timed_pml_is_expected()) {
        opal_common_timed_warn("Cannot stand in for UCX's writes to sockets, as %s. Fragments on "
                               "tcp will have no wire_ns.",
                               failure);
    }
    ompi_hook_timed_ucx_main_thread = pthread_self();
    /* Releases the recorder's state to UCX's own thread. */
    atomic_store_explicit(&ompi_hook_timed_ucx_is_attached, true, memory_order_release);
}

void ompi_hook_timed_ucx_ifaces_detach(void)
{
    if (ompi_hook_timed_ucx_is_observing()) {
        opal_common_timed_tap_close();
        atomic_store_explicit(&ompi_hook_timed_ucx_is_attached, false, memory_order_relaxed);
        ompi_hook_timed_ucx_header_close();
    }
}

void ompi_hook_timed_ucx_ifaces_close(void)
{
    bool is_in_use = false;

    undo_redirects();
    ifaces.pml_worker = NULL;
    for (iface_t *iface = ifaces.first; NULL != iface; iface = iface->next) {
        is_in_use = is_in_use || NULL != iface->handle;
        iface->is_pml = false;
        atomic_store_explicit(&iface->route, NULL, memory_order_relaxed);
    }
    ompi_hook_timed_ucx_peers_close();
    /* A worker that outlives MPI goes on calling us, and we pass its calls on. */
    if (is_in_use) {
        return;
    }
    for (iface_t *iface; NULL != (iface = ifaces.first); free(iface)) {
        ifaces.first = iface->next;
    }
    table_t *table
        = atomic_exchange_explicit(&ompi_hook_timed_ucx_table, NULL, memory_order_relaxed);
    while (NULL != table) {
        table_t *smaller = table->smaller;
        free(table);
        table = smaller;
    }
    ifaces.entry_count = 0;
}
