/*
 * The few items that need attention, so that nobody walks all of them. Any thread may add an item
 * or take the whole list, and none waits. Whoever takes an item adds it again if it is not
 * finished.
 */
#ifndef OPAL_COMMON_TIMED_WORKLIST_H
#define OPAL_COMMON_TIMED_WORKLIST_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct mca_btl_timed_work {
    struct mca_btl_timed_work *next;
    void *item;
    _Atomic bool listed;
} opal_common_timed_work_t;

typedef struct {
    _Atomic(opal_common_timed_work_t *) first;
} opal_common_timed_worklist_t;

/* Comes after the change that needs attention. */
static inline void opal_common_timed_worklist_add(opal_common_timed_worklist_t *list,
                                                  opal_common_timed_work_t *work, void *item)
{
    /* Pairs with the exchange below: either its thread sees the change, or we list the item. */
    if (atomic_exchange_explicit(&work->listed, true, memory_order_acq_rel)) {
        return;
    }
    work->item = item;
    work->next = atomic_load_explicit(&list->first, memory_order_relaxed);
    /* Releases the two fields to whoever takes the list. */
    while (!atomic_compare_exchange_weak_explicit(&list->first, &work->next, work,
                                                  memory_order_release, memory_order_relaxed)) {
    }
}

/* The caller must go through all that it takes, with opal_common_timed_worklist_next(). */
static inline opal_common_timed_work_t *
opal_common_timed_worklist_take(opal_common_timed_worklist_t *list)
{
    return NULL == atomic_load_explicit(&list->first, memory_order_relaxed)
               ? NULL
               : atomic_exchange_explicit(&list->first, NULL, memory_order_acquire);
}

static inline void *opal_common_timed_worklist_next(opal_common_timed_work_t **taken)
{
    opal_common_timed_work_t *work = *taken;
    void *item = work->item;

    *taken = work->next;
    (void) atomic_exchange_explicit(&work->listed, false, memory_order_acq_rel);
    return item;
}

/* These two are for a thread that has the list to itself. The first returns NULL if it is empty. */
static inline void *opal_common_timed_worklist_first(opal_common_timed_worklist_t *list)
{
    const opal_common_timed_work_t *work = atomic_load_explicit(&list->first, memory_order_relaxed);
    return NULL == work ? NULL : work->item;
}

static inline void opal_common_timed_worklist_drop_first(opal_common_timed_worklist_t *list)
{
    opal_common_timed_work_t *work = atomic_load_explicit(&list->first, memory_order_relaxed);

    atomic_store_explicit(&list->first, work->next, memory_order_relaxed);
    atomic_store_explicit(&work->listed, false, memory_order_relaxed);
}

#endif
