/*
 * cm's table. Its requests, thin and heavy, come from two free lists, and hold their communicator.
 * Those of its blocking calls lie on its stack, and never reach us.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/cm_fragments.h"
#include "ompi/mca/hook/timed/pml/offload.h"
#include "ompi/mca/pml/base/pml_base_request.h"

/* This also holds for a request without a note, such as the one that MPI_Bsend makes and frees. */
static int free_kind(const ompi_request_t *request)
{
    return mca_pml_base_send_requests.fl_frag_class == request->super.super.super.obj_class;
}

/* cm promises that this field is where the base request has it. Only a receive sets it early. */
static bool is_completing(const ompi_request_t *request)
{
    return ((const mca_pml_base_request_t *) request)->req_pml_complete;
}

const ompi_hook_timed_pml_t ompi_hook_timed_cm = {
    .name = "cm",
    OMPI_HOOK_TIMED_OFFLOAD_ENTRIES,
    .transports = &ompi_hook_timed_cm_transports,
    .inline_bytes = 256,
    .free_kind = free_kind,
    .posted = ompi_hook_timed_offload_posted,
    .is_completing = is_completing,
};
