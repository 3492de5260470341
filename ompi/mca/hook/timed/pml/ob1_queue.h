/*
 * The depth of ob1's unexpected queue, which is a list for each member of each communicator. We
 * keep the sum, and read again only the lists that may have changed. The backlog, the messages that
 * have arrived and that no completed receive has taken, is an upper bound: while it is 0, as in
 * most jobs at most times, nothing is read.
 */
#ifndef OMPI_HOOK_TIMED_QUEUE_H
#define OMPI_HOOK_TIMED_QUEUE_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ob1.h"

#pragma GCC visibility push(hidden)

/* These are relaxed, as they only say when to sample. Under other PMLs they stay 0. */
extern _Atomic uint64_t ompi_hook_timed_backlog;
extern _Atomic uint64_t ompi_hook_timed_shown_depth;

static inline uint64_t ompi_hook_timed_queue_depth(void)
{
    return atomic_load_explicit(&ompi_hook_timed_shown_depth, memory_order_relaxed);
}

static inline bool ompi_hook_timed_queue_is_empty(void)
{
    return 0
           == (atomic_load_explicit(&ompi_hook_timed_backlog, memory_order_relaxed)
               | ompi_hook_timed_queue_depth());
}

void ompi_hook_timed_queue_sample_changes(void);

/* Calls do this, so that the page keeps up. */
static inline void ompi_hook_timed_queue_maybe_sample(void)
{
    if (OPAL_UNLIKELY(!ompi_hook_timed_queue_is_empty())) {
        ompi_hook_timed_queue_sample_changes();
    }
}

void ompi_hook_timed_queue_list(ompi_hook_timed_comm_t *comm, int32_t rank);

/* Says that a member's list may have changed, or is about to. */
static inline void ompi_hook_timed_queue_touch(ompi_hook_timed_comm_t *comm, int32_t rank)
{
    if (OPAL_UNLIKELY(OMPI_HOOK_TIMED_CHANGED
                      != atomic_load_explicit(&ompi_hook_timed_ob1_traffic(comm, rank)->change,
                                              memory_order_relaxed))) {
        ompi_hook_timed_queue_list(comm, rank);
    }
}

/* A member's backlog is negative by what came before its communicator was made. */
static inline void ompi_hook_timed_queue_arrive(ompi_hook_timed_comm_t *comm, int32_t rank)
{
    if (OPAL_LIKELY(
            (int32_t) ompi_hook_timed_count(&ompi_hook_timed_ob1_traffic(comm, rank)->backlog, 1)
            > 0)) {
        opal_common_timed_add(&ompi_hook_timed_backlog, 1);
    }
    ompi_hook_timed_queue_touch(comm, rank);
}

/* A receive that has matched a large message has taken it from the queue, and is not complete. */
static inline void ompi_hook_timed_queue_posted(ompi_hook_timed_comm_t *comm,
                                                const ompi_request_t *request)
{
    if (OPAL_UNLIKELY(0 != ompi_hook_timed_queue_depth()) && NULL != comm) {
        const uint32_t source = request->req_status.MPI_SOURCE;
        if (source < (uint32_t) comm->size) {
            ompi_hook_timed_queue_touch(comm, (int32_t) source);
        }
    }
}

/* Brings the status page up to date, whatever that costs. It works at every level. */
void ompi_hook_timed_queue_sample(void);

/* Comes before ob1 deletes a communicator, when nobody else can find it any more. */
void ompi_hook_timed_queue_remove(ompi_hook_timed_comm_t *comm);

void ompi_hook_timed_queue_close(void);

#pragma GCC visibility pop

#endif
