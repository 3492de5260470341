/* Requests: when they complete, and the calls that wait for them. */
#ifndef OMPI_HOOK_TIMED_REQUEST_H
#define OMPI_HOOK_TIMED_REQUEST_H

#include "ompi/mca/hook/timed/hook_timed_call.h"
#include "ompi/mca/hook/timed/hook_timed_queue.h"
#include "ompi/request/request.h"

#pragma GCC visibility push(hidden)

typedef enum {
    OMPI_HOOK_TIMED_SENDS,
    OMPI_HOOK_TIMED_RECEIVES,
    OMPI_HOOK_TIMED_RECEIVES_PROBED, /* A matched probe has taken the message already. */
} ompi_hook_timed_purpose_t;

/* Publishes a nonblocking call that has returned, and has its request's completion recorded. */
void ompi_hook_timed_request_watch(ompi_hook_timed_call_t *call, ompi_request_t *request,
                                   ompi_hook_timed_purpose_t purpose);

/* Makes a record say which message a receive or a probe found, and `takes` it from the backlog. */
static inline void ompi_hook_timed_found(timed_record_t *record, ompi_hook_timed_comm_t *comm,
                                         const ompi_status_public_t *status, int error, bool takes)
{
    record->flags |= TIMED_CALL_IS_COMPLETE;
    if (OPAL_UNLIKELY((OMPI_SUCCESS != error && MPI_ERR_TRUNCATE != error) || NULL == comm
                      || status->_cancelled
                      || (uint32_t) status->MPI_SOURCE >= (uint32_t) comm->size)) {
        record->flags |= TIMED_CALL_IS_FRUITLESS;
        return;
    }
    record->flags |= MPI_ERR_TRUNCATE == error ? TIMED_CALL_IS_TRUNCATED : 0;
    record->peer = ompi_hook_timed_world_rank(comm, status->MPI_SOURCE);
    record->call.comm = comm->id;
    record->call.tag = status->MPI_TAG;
    record->call.bytes = status->_ucount;
    if (takes) {
        ompi_hook_timed_queue_count(comm, -1);
        record->call.backlog
            = ompi_hook_timed_count(&comm->traffic[status->MPI_SOURCE].backlog, -1) + 1;
    }
}

/* These patch and restore MPI's tables: of waits and tests, and of the PML's calls. */
void ompi_hook_timed_request_open(void);
void ompi_hook_timed_request_close(void);
void ompi_hook_timed_pml_open(void);
void ompi_hook_timed_pml_close(void);

#pragma GCC visibility pop

#endif
