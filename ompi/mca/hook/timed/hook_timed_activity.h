/*
 * The status page's list of the calls in progress. A thread has an entry only while it is in a
 * call. Calls beyond the page's room are counted, and take the next entries that become free.
 */
#ifndef OMPI_HOOK_TIMED_ACTIVITY_H
#define OMPI_HOOK_TIMED_ACTIVITY_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed.h"

#pragma GCC visibility push(hidden)

/* A thread's claim to an entry. It starts zeroed. */
typedef struct ompi_hook_timed_activity {
    unsigned index; /* The entry that it has, or had last. */
    bool has_called;
    bool has_queued;     /* Its present call found no entry. */
    bool is_unseen;      /* ... and has none yet. */
    timed_record_t call; /* That call. */
    struct ompi_hook_timed_activity *next;
} ompi_hook_timed_activity_t;

/* These enclose an outermost call. */
void ompi_hook_timed_activity_begin(ompi_hook_timed_activity_t *activity,
                                    const timed_record_t *record, int64_t since_ns);
void ompi_hook_timed_activity_end(ompi_hook_timed_activity_t *activity);

/* The same in a rank that has one thread. */
void ompi_hook_timed_activity_show_only(const timed_record_t *record, int64_t since_ns);
void ompi_hook_timed_activity_hide_only(void);

/* There, a call that is like the last needs only this. */
void ompi_hook_timed_activity_show_again(int64_t since_ns);

/* Says that the thread waited for another host until then. */
void ompi_hook_timed_activity_was_remote(const ompi_hook_timed_activity_t *activity,
                                         int64_t end_ns);

void ompi_hook_timed_activity_open(void);

#pragma GCC visibility pop

#endif
