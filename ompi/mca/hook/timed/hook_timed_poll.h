/*
 * A thread's run of tests and nonblocking probes, which becomes a SPIN record for each site.
 *
 * Every poll is counted. Timing one takes longer than a poll that finds nothing, so a thread that
 * polls fast times a sample, and credits the rest with the sample's mean.
 */
#ifndef OMPI_HOOK_TIMED_POLL_H
#define OMPI_HOOK_TIMED_POLL_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_call.h"
#include "ompi/mca/hook/timed/hook_timed_site.h"

#pragma GCC visibility push(hidden)

/* A run of polls from more sites than this is recorded in pieces. */
#define OMPI_HOOK_TIMED_MAX_SPINS 16

/* A run's polls from one site. */
typedef struct {
    uint32_t key;     /* Its site and call. These two outlast the run, as the next is often alike. */
    uint32_t mean_ns; /* Of its latest timed polls. */
    uint32_t untimed; /* The polls that `record` has yet to count. */
    ompi_hook_timed_call_t call; /* Stands for each untimed poll, while that lasts. */
    timed_record_t record;
} ompi_hook_timed_spin_t;

/* It starts zeroed. */
typedef struct {
    int64_t polled_ns; /* The end of the latest poll that has one, or 0 outside a run. */
    uint32_t untimed_left;
    uint32_t spin_count;
    int64_t timed_ns;  /* The end of the latest timed poll, in whichever run. */
    int64_t period_ns; /* From one poll to the next, before that. */
    int64_t debt_ns;   /* By how much timed polls have outrun their allowance. */
    int64_t shown_ns;  /* The run's beginning, if it has lasted long enough to be shown. */
    bool is_busy;      /* Its polls come so close together that they count as a wait. */
    bool is_remote;    /* Any of them may involve another host. */
    ompi_hook_timed_spin_t spins[OMPI_HOOK_TIMED_MAX_SPINS]; /* Oldest first. */
} ompi_hook_timed_polls_t;

bool ompi_hook_timed_poll_may_be_untimed(void);
ompi_hook_timed_spin_t *ompi_hook_timed_poll_begin_untimed(timed_call_id_t id, uint16_t site);

/*
 * Comes first in the wrapper of a poll. If it gives a spin, the wrapper makes only the real call,
 * and then calls the next function. Otherwise it times the poll as a call.
 */
#define OMPI_HOOK_TIMED_POLL_UNTIMED(id) \
    (OPAL_LIKELY(ompi_hook_timed_poll_may_be_untimed()) \
         ? ompi_hook_timed_poll_begin_untimed(id, ompi_hook_timed_site_find(id)) : NULL)

/* Returns true if the poll was in vain and is over. Otherwise the next must follow. */
bool ompi_hook_timed_poll_end_untimed(bool found);

/* `found` is NULL for a poll in which something moved, or else has the peer and the tag. */
void ompi_hook_timed_poll_end_eventful(ompi_hook_timed_spin_t *spin, const timed_record_t *found);

/* Comes after ompi_hook_timed_call_begin(), so that a sample is of the real call alone. */
void ompi_hook_timed_poll_begin(ompi_hook_timed_call_t *call);

/*
 * Takes the place of publishing for a timed poll that has returned. Polls add up until a call of
 * any other sort, or the first that finds something.
 */
void ompi_hook_timed_poll_add(ompi_hook_timed_call_t *call, bool found);

/* The thread is turning the progress engine, in no call that we see. */
void ompi_hook_timed_poll_note_progress(struct ompi_hook_timed_caller *caller);

/* Records the thread's run, if it is in one. It is over by `now_ns`. */
void ompi_hook_timed_poll_end_run(struct ompi_hook_timed_caller *caller, int64_t now_ns);

#pragma GCC visibility pop

#endif
