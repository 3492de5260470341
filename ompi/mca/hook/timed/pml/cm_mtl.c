/* The observer of cm's transports, and what it sees in the module of any MTL. */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/cm_fragments.h"
#include "ompi/mca/hook/timed/pml/offload.h"
#include "ompi/mca/mtl/base/base.h"
#include "ompi/mca/mtl/mtl.h"

#include <glob.h>
#include <unistd.h>

/* A blocking send of up to this size returns at once, so one record after it will do. */
#define BRIEF_BYTES 64

typedef ompi_hook_timed_cm_fragment_t fragment_t;
typedef ompi_hook_timed_cm_peer_t peer_t;
typedef void (*callback_t)(mca_mtl_request_t *request);

static ompi_hook_timed_cm_state_t *const state = &ompi_hook_timed_cm_state;
static mca_mtl_base_module_t real;

static bool is_attached(void)
{
    return atomic_load_explicit(&state->is_attached, memory_order_relaxed);
}

static __attribute__((noinline)) peer_t *meet(const ompi_hook_timed_comm_t *comm, int rank)
{
    return ompi_hook_timed_cm_peer(ompi_hook_timed_world_rank(comm, rank),
                                   !ompi_hook_timed_is_remote(comm, rank));
}

/* Returns NULL for a communicator that we have no room for. */
static peer_t *peer_of(const ompi_communicator_t *comm, int rank)
{
    ompi_hook_timed_comm_t *timed = ompi_hook_timed_comm_of(comm);

    if (OPAL_UNLIKELY(NULL == timed || (uint32_t) rank >= (uint32_t) timed->size)) {
        return NULL;
    }
    void **peer = &ompi_hook_timed_offload_tallies(timed, rank)->peer;
    if (OPAL_UNLIKELY(NULL == *peer)) {
        *peer = meet(timed, rank);
        OPAL_COMMON_TIMED_HAND_OVER(timed);
    }
    return *peer;
}

static void on_sent(const mca_mtl_request_t *request)
{
    ompi_hook_timed_cm_complete(request, MPI_SUCCESS != request->ompi_req->req_status.MPI_ERROR,
                                ompi_hook_timed_cm_now_ns());
}

/* A library shows nothing of a message before the receive that takes it is complete. */
static void on_received(const mca_mtl_request_t *request)
{
    const ompi_status_public_t *status = &request->ompi_req->req_status;
    const int64_t polled_ns = atomic_load_explicit(&state->polled_ns, memory_order_relaxed);
    peer_t *peer = MPI_SUCCESS != status->MPI_ERROR || status->_cancelled
                       ? NULL
                       : peer_of(request->ompi_req->req_mpi_object.comm, status->MPI_SOURCE);

    if (NULL != peer) {
        ompi_hook_timed_cm_arrive(peer, status->_ucount,
                                  0 != polled_ns ? polled_ns : ompi_hook_timed_cm_now_ns());
    }
}

/*
 * cm has one callback for sends and two for receives. Each gets a stand-in of its own, so nothing
 * is kept for a request. A slot is set once, and so relaxed loads are enough.
 */
#define SLOTS 2
static _Atomic(callback_t) send_owners[SLOTS];
static _Atomic(callback_t) receive_owners[SLOTS];

static inline void call_back(mca_mtl_request_t *request, void (*see)(const mca_mtl_request_t *),
                             _Atomic(callback_t) *owner)
{
    request->completion_callback = atomic_load_explicit(owner, memory_order_relaxed);
    if (OPAL_LIKELY(is_attached())) {
        ompi_hook_timed_cm_enter();
        see(request);
        ompi_hook_timed_cm_leave();
    }
    request->completion_callback(request);
}

#define DEFINE_STAND_INS(slot)                                                                     \
    static void sent_##slot(mca_mtl_request_t *request)                                            \
    {                                                                                              \
        call_back(request, on_sent, &send_owners[slot]);                                           \
    }                                                                                              \
    static OPAL_COMMON_TIMED_HOT void received_##slot(mca_mtl_request_t *request)                  \
    {                                                                                              \
        call_back(request, on_received, &receive_owners[slot]);                                    \
    }
DEFINE_STAND_INS(0)
DEFINE_STAND_INS(1)

static const callback_t send_stand_ins[SLOTS] = {sent_0, sent_1};
static const callback_t receive_stand_ins[SLOTS] = {received_0, received_1};

/* Returns false if every slot has another owner. */
static inline bool stand_in(mca_mtl_request_t *request, _Atomic(callback_t) *owners,
                            const callback_t *stand_ins)
{
    const callback_t owner = request->completion_callback;

    for (int slot = 0; slot < SLOTS; slot++) {
        callback_t found = atomic_load_explicit(&owners[slot], memory_order_relaxed);
        /* A request that the MTL refused went back to its pool with ours in it. */
        if (owner == found || owner == stand_ins[slot]
            || (NULL == found
                && (atomic_compare_exchange_strong_explicit(
                        &owners[slot], &found, owner, memory_order_relaxed, memory_order_relaxed)
                    || owner == found))) {
            request->completion_callback = stand_ins[slot];
            return true;
        }
    }
    return false;
}

static int irecv(mca_mtl_base_module_t *mtl, ompi_communicator_t *comm, int source, int tag,
                 opal_convertor_t *convertor, mca_mtl_request_t *request)
{
    /* cm leaves this unset in the request of a blocking receive. */
    request->ompi_req->req_mpi_object.comm = comm;
    stand_in(request, receive_owners, receive_stand_ins);
    return real.mtl_irecv(mtl, comm, source, tag, convertor, request);
}

static int imrecv(mca_mtl_base_module_t *mtl, opal_convertor_t *convertor, ompi_message_t **message,
                  mca_mtl_request_t *request)
{
    stand_in(request, receive_owners, receive_stand_ins);
    return real.mtl_imrecv(mtl, convertor, message, request);
}

/* It is accepted at once, as it may complete before the MTL returns. */
static void begin(const ompi_communicator_t *comm, int rank, const opal_convertor_t *convertor,
                  const void *context)
{
    fragment_t spare;

    ompi_hook_timed_cm_enter();
    peer_t *peer = peer_of(comm, rank);

    if (NULL != peer) {
        fragment_t *fragment = ompi_hook_timed_cm_take(&spare);
        ompi_hook_timed_cm_begin(fragment, peer, TIMED_KIND_OTHER, TIMED_CLASS_DATA,
                                 convertor->local_size);
        ompi_hook_timed_cm_accept(fragment, context);
    }
    ompi_hook_timed_cm_leave();
}

static __attribute__((noinline)) int complete(const void *context, int rc)
{
    ompi_hook_timed_cm_enter();
    ompi_hook_timed_cm_complete(context, OMPI_SUCCESS != rc, ompi_hook_timed_cm_now_ns());
    ompi_hook_timed_cm_leave();
    return rc;
}

static OPAL_COMMON_TIMED_HOT int send_blocking(mca_mtl_base_module_t *mtl,
                                               ompi_communicator_t *comm, int rank, int tag,
                                               opal_convertor_t *convertor,
                                               mca_pml_base_send_mode_t mode)
{
    const size_t bytes = convertor->local_size;

    if (bytes > BRIEF_BYTES || opal_common_timed.threaded
        || MCA_PML_BASE_SEND_SYNCHRONOUS == mode) {
        begin(comm, rank, convertor, convertor);
        return complete(convertor, real.mtl_send(mtl, comm, rank, tag, convertor, mode));
    }
    peer_t *peer = peer_of(comm, rank);
    const ompi_hook_timed_offload_posting_t posted = NULL == peer
                                                         ? (ompi_hook_timed_offload_posting_t){0}
                                                         : ompi_hook_timed_cm_begin_brief(peer);
    const int rc = real.mtl_send(mtl, comm, rank, tag, convertor, mode);

    if (NULL != peer && OMPI_SUCCESS == rc) {
        ompi_hook_timed_cm_end_brief(peer, TIMED_KIND_OTHER, bytes, posted);
    }
    return rc;
}

static int isend(mca_mtl_base_module_t *mtl, ompi_communicator_t *comm, int rank, int tag,
                 opal_convertor_t *convertor, mca_pml_base_send_mode_t mode, bool blocking,
                 mca_mtl_request_t *request)
{
    if (stand_in(request, send_owners, send_stand_ins)) {
        begin(comm, rank, convertor, request);
    }
    const int rc = real.mtl_isend(mtl, comm, rank, tag, convertor, mode, blocking, request);
    return OMPI_SUCCESS == rc ? rc : complete(request, rc);
}

static int add_procs(mca_mtl_base_module_t *mtl, size_t count, ompi_proc_t **procs)
{
    ompi_hook_timed_cm_ofi_adding(procs, count);
    const int rc = real.mtl_add_procs(mtl, count, procs);
    ompi_hook_timed_cm_ofi_adding(NULL, 0);
    return rc;
}

static const char *mtl_name(void)
{
    return ompi_mtl_base_selected_component->mtl_version.mca_component_name;
}

static bool mtl_is(const char *name)
{
    return 0 == strcmp(name, mtl_name());
}

/* Where the library does not name its device, it is the one that the process has open. */
static void find_open_device(timed_route_t *route)
{
    char device[TIMED_RAIL_BYTES] = "";
    char rail[TIMED_RAIL_BYTES];
    bool has_several = false;
    glob_t fds;

    if (0 == glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &fds)) {
        for (size_t i = 0; i < fds.gl_pathc; i++) {
            char path[TIMED_RAIL_BYTES] = "";
            const char *name = path + strlen("/dev/");
            if (readlink(fds.gl_pathv[i], path, sizeof(path) - 1) > 0
                && (0 == strncmp("/dev/hfi1_", path, strlen("/dev/hfi1_"))
                    || 0 == strncmp("/dev/cxi", path, strlen("/dev/cxi")))) {
                has_several = has_several || ('\0' != *device && 0 != strcmp(device, name));
                (void) snprintf(device, sizeof(device), "%s", name);
            }
        }
        globfree(&fds);
    }
    if ('\0' != *device && !has_several && timed_rail_of_device(device, rail)) {
        opal_common_timed_route_set_rail(device, route);
    } else {
        (void) snprintf(route->rail, sizeof(route->rail), TIMED_UNKNOWN_RAIL);
        route->flags = TIMED_ROUTE_NETWORK;
    }
}

static void describe(timed_status_page_t *page)
{
    (void) page;
    state->device = (timed_route_t){0};
    state->has_shm = mtl_is("psm") || mtl_is("psm2");
    (void) snprintf(state->device.btl, sizeof(state->device.btl), "cm:%.12s", mtl_name());
    const bool has_sockets = mtl_is("ofi") && ompi_hook_timed_cm_ofi_describe();

    if ('\0' == *state->device.rail) {
        find_open_device(&state->device);
    }
    state->device_route = opal_common_timed_route_share(&state->device, has_sockets);
    state->has_stamps = 0 != state->device_route->stamps;
    /* The tap also finds the connections whose health is sampled. */
    if (!state->has_stamps && !opal_common_timed_keeps_totals()) {
        ompi_hook_timed_cm_tcp_close();
    }
}

static void detach(void)
{
    if (atomic_exchange_explicit(&state->is_attached, false, memory_order_relaxed)) {
        ompi_hook_timed_cm_ofi_detach();
        ompi_mtl->mtl_add_procs = real.mtl_add_procs;
        ompi_mtl->mtl_finalize = real.mtl_finalize;
        ompi_mtl->mtl_send = real.mtl_send;
        ompi_mtl->mtl_isend = real.mtl_isend;
        ompi_mtl->mtl_irecv = real.mtl_irecv;
        ompi_mtl->mtl_imrecv = real.mtl_imrecv;
    }
}

/* The module and its library may be gone by the time that the recorder stops. */
static int finalize(mca_mtl_base_module_t *mtl)
{
    detach();
    return real.mtl_finalize(mtl);
}

static void attach(void)
{
    ompi_hook_timed_cm_fragments_open();
    atomic_store_explicit(&state->polled_ns, 0, memory_order_relaxed);
    atomic_store_explicit(&state->is_attached, true, memory_order_relaxed);
    real = *ompi_mtl;
    ompi_mtl->mtl_add_procs = add_procs;
    ompi_mtl->mtl_finalize = finalize;
    ompi_mtl->mtl_irecv = irecv;
    ompi_mtl->mtl_imrecv = imrecv;
    if (!mtl_is("ofi") || !ompi_hook_timed_cm_ofi_attach()) {
        ompi_mtl->mtl_send = send_blocking;
        ompi_mtl->mtl_isend = isend;
    }
}

static void close_observer(void)
{
    ompi_hook_timed_cm_ofi_close();
    ompi_hook_timed_cm_fragments_close();
    for (int slot = 0; slot < SLOTS; slot++) {
        atomic_store_explicit(&send_owners[slot], NULL, memory_order_relaxed);
        atomic_store_explicit(&receive_owners[slot], NULL, memory_order_relaxed);
    }
}

const ompi_hook_timed_transports_t ompi_hook_timed_cm_transports = {
    .open = ompi_hook_timed_cm_ofi_open,
    .describe = describe,
    .attach = attach,
    .detach = detach,
    .close = close_observer,
};
