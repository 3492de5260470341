/* The recorder's state. Observers read it, and write only `gets` and the shared readings. */
#ifndef OPAL_COMMON_TIMED_STATE_H
#define OPAL_COMMON_TIMED_STATE_H

#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_compat.h"
#include "opal/mca/common/timed/common_timed_params.h"
#include "opal/timed/clock.h"
#include "opal/timed/ring.h"
#include "opal/util/proc.h"

#include <pthread.h>

#pragma GCC visibility push(hidden)

/* A route's bytes that move by gets, against the direction of the fragment that is posted. */
typedef struct {
    _Atomic uint64_t fetched_bytes; /* By this rank. The page counts them among those sent. */
    _Atomic uint64_t offered_bytes; /* To peers, who may ask to have them sent instead. */
} opal_common_timed_gets_t;

typedef struct {
    timed_clock_t clock;
    timed_ring_t ring;
    /*
     * A small send within the host does little but call its transport, so the two share their
     * readings of the clock. The call offers the first, and the transport the second. Each is 0
     * otherwise, and neither is ever written if `threaded`.
     */
    int64_t began_ns;
    int64_t ended_ns;
    int64_t stirred_ns; /* See opal_common_timed_stirred_ns(). */
    bool threaded;      /* More than one thread may enter the observers. */
    bool recording;     /* Fragments leave records, not only totals. */
    bool started;
    _Atomic int watch;             /* opal_common_timed_watch_t */
    _Atomic pthread_t standing_by; /* The thread that last took back its offer of stamps. */
    _Atomic uint64_t wait_limit; /* Writers at or past this slot may have to wait for the helper. */
    opal_common_timed_params_t params;
    bool ring_is_shrunk; /* Its directory could not spare btl_timed_ring_size. */
    opal_common_timed_gets_t gets[TIMED_MAX_ROUTES];
} opal_common_timed_state_t;

extern opal_common_timed_state_t opal_common_timed;

/* The timeline. The helper thread uses timed_clock_exact_ns() instead. */
static inline int64_t opal_common_timed_now_ns(void)
{
    return timed_clock_now_ns(&opal_common_timed.clock);
}

extern _Thread_local int64_t opal_common_timed_thread_stirred_ns;

#define OPAL_COMMON_TIMED_STILL INT64_C(-1)

/*
 * A thread that is in MPI and has not read the clock for that sets this to STILL. It then becomes
 * the instant of the thread's next event.
 */
static inline int64_t *opal_common_timed_stirred_ns(void)
{
    return OPAL_UNLIKELY(opal_common_timed.threaded) ? &opal_common_timed_thread_stirred_ns
                                                     : &opal_common_timed.stirred_ns;
}

/* Observers call this at each fragment and completion, before they read the clock for it. */
static inline void opal_common_timed_stir(void)
{
    int64_t *stirred_ns = opal_common_timed_stirred_ns();

    if (OPAL_UNLIKELY(OPAL_COMMON_TIMED_STILL == *stirred_ns)) {
        *stirred_ns = opal_common_timed_now_ns();
    }
}

/* Adds to a total that only observers write, and not the helper. Relaxed, as it is a statistic. */
static inline void opal_common_timed_add(_Atomic uint64_t *total, uint64_t amount)
{
    if (OPAL_UNLIKELY(opal_common_timed.threaded)) {
        atomic_fetch_add_explicit(total, amount, memory_order_relaxed);
    } else {
        atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + amount,
                              memory_order_relaxed);
    }
}

/* A process's rank in the run, or a number below TIMED_NO_RANK if it is no part of it. */
int32_t opal_common_timed_rank_of(opal_process_name_t name);

/* Prints one line, which says what failed and what follows from it, on standard error. */
void opal_common_timed_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

#pragma GCC visibility pop

#endif
