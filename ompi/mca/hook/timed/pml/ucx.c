/*
 * ucx's table. A request is a bare ompi_request_t in UCP's memory, or a persistent one from a free
 * list. Sends that complete at once all get the same request, which we never write to.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_watch.h"
#include "ompi/mca/hook/timed/pml/offload.h"
#include "ompi/mca/hook/timed/pml/ucx_transports.h"

static int free_kind(const ompi_request_t *request)
{
    return request->req_persistent;
}

/*
 * The program may free a communicator that has requests, and ucx needs only its index. We need its
 * members, so a note holds the communicator, as a request of any other PML does.
 */
static void posted(const ompi_hook_timed_call_t *call, ompi_request_t *request)
{
    if (request->req_persistent ? ompi_hook_timed_offload_note(request)->is_noted
                                : call->is_send && REQUEST_COMPLETE(request)) {
        return;
    }
    ompi_hook_timed_offload_posted(call, request);
    request->req_mpi_object.comm = call->handle; /* MPI_Imrecv leaves an earlier one's. */
    OBJ_RETAIN(call->handle);
    ompi_hook_timed_watch_free(request);
}

static void freeing(ompi_request_t *request)
{
    ompi_communicator_t *comm = ompi_hook_timed_offload_envelope_of(request).comm;

    *ompi_hook_timed_offload_note(request) = (ompi_hook_timed_offload_note_t){0};
    if (NULL != comm) {
        OBJ_RELEASE(comm);
    }
}

const ompi_hook_timed_pml_t ompi_hook_timed_ucx = {
    .name = "ucx",
    OMPI_HOOK_TIMED_OFFLOAD_ENTRIES,
    .transports = &ompi_hook_timed_ucx_transports,
    .inline_bytes = 256, /* UCP hands these straight to a transport, as one fragment. */
    .free_kind = free_kind,
    .posted = posted,
    .freeing = freeing,
};
