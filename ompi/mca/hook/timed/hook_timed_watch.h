/* Records the completion of each point-to-point request exactly once. */
#ifndef OMPI_HOOK_TIMED_WATCH_H
#define OMPI_HOOK_TIMED_WATCH_H

#include "ompi/mca/hook/timed/pml/offload.h"

#pragma GCC visibility push(hidden)

typedef enum {
    OMPI_HOOK_TIMED_SENDS = 1,
    OMPI_HOOK_TIMED_RECEIVES,
    OMPI_HOOK_TIMED_RECEIVES_PROBED, /* A matched probe has taken the message already. */
} ompi_hook_timed_purpose_t;

/* What a point-to-point request that is under way is for, or 0 if that is not known. */
ompi_hook_timed_purpose_t ompi_hook_timed_purpose(const ompi_request_t *request);

/* Gives a send's call the number that its request has, if the PML shows one. */
void ompi_hook_timed_number(ompi_hook_timed_call_t *call, const ompi_request_t *request);

/* Withdraws from the tallies a call that has failed, and has not returned yet. */
void ompi_hook_timed_failed(const ompi_hook_timed_call_t *call);

/* Ends a nonblocking call, and has its request's completion recorded. That is NULL if it failed. */
void ompi_hook_timed_watch(ompi_hook_timed_call_t *call, ompi_request_t *request,
                           ompi_hook_timed_purpose_t purpose);

/* Starts a persistent request, and then does the same. Returns what `start` does. */
int ompi_hook_timed_watch_start(ompi_hook_timed_call_t *call, ompi_request_t **request,
                                ompi_request_start_fn_t start, ompi_hook_timed_purpose_t purpose);

/* Has the request pass the PML's `freeing` from now on, even if it is never watched. */
void ompi_hook_timed_watch_free(ompi_request_t *request);

/*
 * Makes a record say which message was found by a receive or a probe that asked for `tag`, and
 * `takes` it from the backlog.
 */
static inline void ompi_hook_timed_found(timed_record_t *record, ompi_hook_timed_comm_t *comm,
                                         int tag, const ompi_status_public_t *status, int error,
                                         bool takes)
{
    if (OPAL_UNLIKELY((OMPI_SUCCESS != error && MPI_ERR_TRUNCATE != error)
                      || NULL == comm
                      /* Only a request can be cancelled. A PML may leave this unset elsewhere. */
                      || (TIMED_RECORD_DONE == record->type && status->_cancelled)
                      || (uint32_t) status->MPI_SOURCE >= (uint32_t) comm->size)) {
        timed_record_add_flags(record, TIMED_CALL_IS_COMPLETE | TIMED_CALL_HAS_NO_MESSAGE);
        return;
    }
    record->head = timed_halves((uint32_t) record->head,
                                (uint32_t) ompi_hook_timed_world_rank(comm, status->MPI_SOURCE));
    timed_record_add_flags(record, TIMED_CALL_IS_COMPLETE
                                       | (MPI_ERR_TRUNCATE == error ? TIMED_CALL_IS_TRUNCATED : 0));
    record->words[1]
        = (record->words[1] & ~TIMED_MAX_CALL_BYTES) | (status->_ucount & TIMED_MAX_CALL_BYTES);
    /* A library has only so many bits for a tag, and a status may lose the sign of MPI's own. */
    record->words[2] = timed_halves(
        comm->id,
        OPAL_LIKELY(ompi_hook_timed_pml_is_direct) || tag >= MPI_ANY_TAG ? status->MPI_TAG : tag);
    if (takes) {
        OMPI_HOOK_TIMED_PML_EITHER(take, record, comm, status->MPI_SOURCE);
    }
}

#pragma GCC visibility pop

#endif
