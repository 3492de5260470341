/*
 * The depth of ob1's unexpected queue. Only ob1 knows it, and asking takes a walk over the ranks.
 * But the backlog, the messages that have arrived and that no completed receive has taken, is an
 * upper bound that costs little to keep, and it says when and where asking is worth while.
 */
#ifndef OMPI_HOOK_TIMED_QUEUE_H
#define OMPI_HOOK_TIMED_QUEUE_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_comm.h"

#pragma GCC visibility push(hidden)

/* In all, and by a communicator's index. They only steer the sampling, and order nothing. */
extern _Atomic uint64_t ompi_hook_timed_backlog;
extern _Atomic uint64_t ompi_hook_timed_backlogs[OMPI_HOOK_TIMED_MAX_COMMS];

void ompi_hook_timed_queue_review(void);

/* Goes with every change of a member's `backlog`: 1 for an arrival, -1 when one is taken. */
static inline void ompi_hook_timed_queue_count(const ompi_hook_timed_comm_t *comm, int change)
{
    _Atomic uint64_t *own
        = &ompi_hook_timed_backlogs[(uint16_t) MCA_BTL_TIMED_COMM_INDEX(comm->comm)];

    /* What came before its communicator was made has not been counted. */
    if (change > 0 || OPAL_LIKELY((int64_t) atomic_load_explicit(own, memory_order_relaxed) > 0)) {
        mca_btl_timed_add(own, (uint64_t) change);
        mca_btl_timed_add(&ompi_hook_timed_backlog, (uint64_t) change);
    }
    /* A call may have returned by now, and be the last for a long time. */
    if (change < 0
        && OPAL_UNLIKELY(
            atomic_load_explicit(&ompi_hook_timed_backlog, memory_order_relaxed)
            < atomic_load_explicit(&mca_btl_timed.ring.page->unexpected, memory_order_relaxed))) {
        ompi_hook_timed_queue_review();
    }
}

/* Comes before a receive or a matched probe is posted, and when an outermost call returns. */
static inline void ompi_hook_timed_queue_changed(void)
{
    if (OPAL_UNLIKELY(
            atomic_load_explicit(&ompi_hook_timed_backlog, memory_order_relaxed)
            != atomic_load_explicit(&mca_btl_timed.ring.page->unexpected, memory_order_relaxed))) {
        ompi_hook_timed_queue_review();
    }
}

/* Brings the status page up to date, whatever that costs. It works at every level. */
void ompi_hook_timed_queue_sample(void);

/* A communicator is sampled from after ob1 has it until before ob1 lets go of it. */
void ompi_hook_timed_queue_add(ompi_communicator_t *comm);
void ompi_hook_timed_queue_remove(ompi_communicator_t *comm);

void ompi_hook_timed_queue_open(void);
void ompi_hook_timed_queue_close(void);

#pragma GCC visibility pop

#endif
