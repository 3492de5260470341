/* Our handler of an interface's arrivals. */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/offload.h"
#include "ompi/mca/hook/timed/pml/ucx_uct.h"

typedef ompi_hook_timed_ucx_iface_t iface_t;

/* What tcp writes before each active message. */
#define TCP_FRAMING_BYTES 5

_Thread_local const opal_common_timed_tapped_t *ompi_hook_timed_ucx_socket_read;

/* What is read and does not arrive as an active message was put. */
void ompi_hook_timed_ucx_after_read(opal_common_timed_tapped_t *tapped, size_t bytes)
{
    ompi_hook_timed_ucx_socket_read = tapped;
    opal_common_timed_add(&tapped->arrival_route->totals->put_requested_bytes, bytes);
}

static inline void record_arrival(iface_t *iface, uint8_t id, const void *data, size_t bytes)
{
    const opal_common_timed_tapped_t *read = iface->is_tcp ? ompi_hook_timed_ucx_socket_read : NULL;
    const opal_common_timed_route_t *route
        = NULL == read ? ompi_hook_timed_ucx_route_of(iface) : read->arrival_route;
    timed_record_t record = {.type = TIMED_RECORD_FRAGMENT,
                             .route = route->index,
                             .flags = TIMED_FLAG_FOREIGN | TIMED_FLAG_COMPLETE,
                             .peer = TIMED_NO_RANK,
                             .time_ns = opal_common_timed_route_now_ns(route),
                             .fragment = {.bytes = bytes, .op = TIMED_OP_RECV}};

    ompi_hook_timed_offload_take_shared_reading();
    if (OMPI_HOOK_TIMED_UCX_EAGER_ONLY == id && NULL == read && !route->network
        && bytes <= TIMED_TAG_WORD_BYTES + ompi_hook_timed_pml.inline_bytes
        && !opal_common_timed.threaded) {
        ompi_hook_timed_offload_arrived_ns = record.time_ns;
    }
    ompi_hook_timed_ucx_describe_arrival(iface, id, data, &record);
    opal_common_timed_add(&route->totals->received_fragments[record.fragment.class_], 1);
    opal_common_timed_add(&route->totals->received_bytes[record.fragment.class_], bytes);
    if (NULL != read) {
        opal_common_timed_add(&route->totals->put_requested_bytes, -(bytes + TCP_FRAMING_BYTES));
    }
    ompi_hook_timed_offload_publish(&record);
}

static __attribute__((noinline)) ucs_status_t
handle_wireup(const ompi_hook_timed_ucx_handler_t *handler, void *data, size_t bytes,
              unsigned flags)
{
    ompi_hook_timed_ucx_peer_t *outer = ompi_hook_timed_ucx_meeting;

    ompi_hook_timed_ucx_meeting
        = handler->iface->is_pml && bytes > OMPI_HOOK_TIMED_UCX_WIREUP_BYTES + sizeof(uint64_t)
                  && *(const uint8_t *) data < OMPI_HOOK_TIMED_UCX_WIREUP_TYPES
              ? ompi_hook_timed_ucx_peer_at((const char *) data + OMPI_HOOK_TIMED_UCX_WIREUP_BYTES)
              : NULL;
    const ucs_status_t status = handler->real(handler->argument, data, bytes, flags);
    ompi_hook_timed_ucx_meeting = outer;
    return status;
}

static ucs_status_t on_arrival(void *argument, void *data, size_t bytes, unsigned flags)
{
    const ompi_hook_timed_ucx_handler_t *handler = argument;

    if (OPAL_LIKELY(ompi_hook_timed_ucx_is_recorded(handler->id))) {
        record_arrival(handler->iface, handler->id, data, bytes);
    }
    if (OPAL_UNLIKELY(OMPI_HOOK_TIMED_UCX_WIREUP == handler->id)) {
        return handle_wireup(handler, data, bytes, flags);
    }
    const ucs_status_t status = handler->real(handler->argument, data, bytes, flags);
    if (handler->iface->is_pml) {
        ompi_hook_timed_ucx_arrival_is_handled();
    }
    return status;
}

/* A whole message in one fragment sets nothing else going. */
static OPAL_COMMON_TIMED_HOT ucs_status_t on_eager(void *argument, void *data, size_t bytes,
                                                   unsigned flags)
{
    const ompi_hook_timed_ucx_handler_t *handler = argument;

    if (OPAL_LIKELY(ompi_hook_timed_ucx_is_observing())) {
        record_arrival(handler->iface, OMPI_HOOK_TIMED_UCX_EAGER_ONLY, data, bytes);
    }
    return handler->real(handler->argument, data, bytes, flags);
}

uct_am_callback_t ompi_hook_timed_ucx_handler_for(uint8_t id)
{
    return OMPI_HOOK_TIMED_UCX_EAGER_ONLY == id ? on_eager : on_arrival;
}
