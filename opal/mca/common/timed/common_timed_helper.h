/* The rank's one helper thread, for what must go on while the application computes. */
#ifndef OPAL_COMMON_TIMED_HELPER_H
#define OPAL_COMMON_TIMED_HELPER_H

#include "opal/mca/common/timed/wire/socket.h"

#pragma GCC visibility push(hidden)

/* The helper's watch over late stamps. It writes records in every state but IDLE. */
typedef enum {
    OPAL_COMMON_TIMED_WATCH_IDLE,    /* No stamp is due. */
    OPAL_COMMON_TIMED_WATCH_STALLED, /* Some are, but none is coming: it sleeps on those sockets. */
    OPAL_COMMON_TIMED_WATCH_TICKING, /* It looks every millisecond. */
    OPAL_COMMON_TIMED_WATCH_WANTED,  /* ... and has been asked for again since it last looked. */
} opal_common_timed_watch_t;

/* Opens the recording, and starts the thread if it could ever have work. */
void opal_common_timed_helper_start(void);

/* Ends it, once it has passed on every record, and closes the recording. */
void opal_common_timed_helper_stop(void);

void opal_common_timed_helper_wake(void);

/* Makes a socket whose stamps are due one of those that the helper reads. */
void opal_common_timed_helper_expect(opal_common_timed_socket_t *socket);

/* Asks for stamps to be read even if this thread never calls MPI again. */
static inline void opal_common_timed_helper_watch(void)
{
    /* No order is needed: from WANTED, the helper takes several ticks to stop looking. */
    if (OPAL_COMMON_TIMED_WATCH_WANTED
        != atomic_load_explicit(&opal_common_timed.watch, memory_order_relaxed)) {
        opal_common_timed_helper_wake();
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
