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

/* Relaxed, as it only says when to sample. */
extern _Atomic uint64_t ompi_hook_timed_backlog;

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

static inline uint64_t ompi_hook_timed_queue_depth(void)
{
    return atomic_load_explicit(&opal_common_timed.ring.page->unexpected, memory_order_relaxed);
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

/* An arrival that a receive takes at once, as it never enters the queue. Returns its `backlog`. */
static inline uint32_t ompi_hook_timed_queue_pass(ompi_hook_timed_comm_t *comm, int32_t rank, int tag)
{
    ompi_hook_timed_traffic_t *traffic = ompi_hook_timed_ob1_traffic(comm, rank);
    const uint32_t backlog = atomic_load_explicit(&traffic->backlog, memory_order_relaxed);

    ompi_hook_timed_count(&traffic->taken, tag >= 0);
    if (OPAL_UNLIKELY(0 != backlog)) {
        /* ob1 may go on to queue those that have overtaken it. */
        ompi_hook_timed_queue_touch(comm, rank);
    }
    return backlog + 1;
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
