/*
 * The few peers that need a look, so that nobody walks all of them. Any thread may add a peer or
 * take the whole list, and none waits. Whoever takes a peer adds it again if it needs another look.
 */
#ifndef MCA_BTL_TIMED_WORKLIST_H
#define MCA_BTL_TIMED_WORKLIST_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct mca_btl_timed_work {
    struct mca_btl_timed_work *next;
    struct mca_btl_timed_peer *peer;
    _Atomic bool listed;
} mca_btl_timed_work_t;

typedef struct {
    _Atomic(mca_btl_timed_work_t *) first;
} mca_btl_timed_worklist_t;

/* Comes after the change that needs the look. */
static inline void mca_btl_timed_worklist_add(mca_btl_timed_worklist_t *list,
                                              mca_btl_timed_work_t *work,
                                              struct mca_btl_timed_peer *peer)
{
    /* Pairs with the exchange below: either its thread sees the change, or we list the peer. */
    if (atomic_exchange_explicit(&work->listed, true, memory_order_acq_rel)) {
        return;
    }
    work->peer = peer;
    work->next = atomic_load_explicit(&list->first, memory_order_relaxed);
    /* Releases the two fields to whoever takes the list. */
    while (!atomic_compare_exchange_weak_explicit(&list->first, &work->next, work,
                                                  memory_order_release, memory_order_relaxed)) {
    }
}

/* The caller must go through all that it takes, with mca_btl_timed_worklist_next(). */
static inline mca_btl_timed_work_t *mca_btl_timed_worklist_take(mca_btl_timed_worklist_t *list)
{
    return NULL == atomic_load_explicit(&list->first, memory_order_relaxed)
               ? NULL
               : atomic_exchange_explicit(&list->first, NULL, memory_order_acquire);
}

static inline struct mca_btl_timed_peer *mca_btl_timed_worklist_next(mca_btl_timed_work_t **taken)
{
    mca_btl_timed_work_t *work = *taken;
    struct mca_btl_timed_peer *peer = work->peer;

    *taken = work->next;
    (void) atomic_exchange_explicit(&work->listed, false, memory_order_acq_rel);
    return peer;
}

#endif
