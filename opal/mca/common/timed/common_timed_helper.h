/* The rank's one helper thread, for what must go on while the application computes. */
#ifndef OPAL_COMMON_TIMED_HELPER_H
#define OPAL_COMMON_TIMED_HELPER_H

#include "opal/mca/common/timed/wire/socket.h"

#pragma GCC visibility push(hidden)

/*
 * Who may read stamps and write records, as a set of these. While it is IDLE, a rank with one
 * thread has its ring and its sockets to itself, and only that thread can change it.
 */
typedef enum {
    OPAL_COMMON_TIMED_WATCH_IDLE = 0,
    OPAL_COMMON_TIMED_WATCH_OFFERED
        = 1,                            /* Stamps are due. The helper steps in if the timer ends. */
    OPAL_COMMON_TIMED_WATCH_TAKEN = 2,  /* It is reading them, or has been told to. */
    OPAL_COMMON_TIMED_WATCH_PINNED = 4, /* Another thread may write a record at any time. */
} opal_common_timed_watch_t;

/* Opens the recording, and starts the thread if it could ever have work. */
void opal_common_timed_helper_start(void);

/* Ends it, once it has passed on every record, and closes the recording. */
void opal_common_timed_helper_stop(void);

/*
 * Has the stamps that are due read within 2 ms, this socket's among them, even if this thread
 * never calls MPI again.
 */
void opal_common_timed_helper_watch(opal_common_timed_socket_t *socket);

/* Takes that back for a moment, unless the helper has begun. The call above must follow. */
static inline void opal_common_timed_helper_stand_by(void)
{
    int watch = atomic_load_explicit(&opal_common_timed.watch, memory_order_relaxed);

    if (OPAL_COMMON_TIMED_WATCH_OFFERED == watch) {
        atomic_store_explicit(&opal_common_timed.standing_by, pthread_self(), memory_order_relaxed);
        /* Acquires what the helper wrote in its last round. */
        atomic_compare_exchange_strong_explicit(&opal_common_timed.watch, &watch,
                                                OPAL_COMMON_TIMED_WATCH_IDLE, memory_order_acquire,
                                                memory_order_relaxed);
    }
}

/* Hurries the helper, and waits rather than overwrite a record that it has yet to pass on. */
void opal_common_timed_helper_wait_for_space(void);

/* For the helper, between slow steps: passes records on if a writer has hurried it. */
void opal_common_timed_helper_catch_up(void);

/*
 * The process may be about to end, or `is_dying`. Waits, for 2 s at most, until every record is in
 * the recording and its count is marked as final. The next record takes that mark back. It is safe
 * in a signal handler, and returns false at once on the helper thread or in a forked child.
 */
bool opal_common_timed_helper_seal(bool is_dying);

/* If another thread is dying and we have delayed it, this one must not end the process first. */
void opal_common_timed_helper_let_dying_thread_end(void);

#pragma GCC visibility pop

#endif
