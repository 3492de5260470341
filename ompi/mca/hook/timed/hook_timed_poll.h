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

/* The most frames between a wrapper's caller and the end of a site whose polls can go untimed. */
#define OMPI_HOOK_TIMED_MAX_STEPS 6

/* A run's polls from one site. */
typedef struct {
    /* The stack of its latest timed poll: the wrapper's caller, and what lies beyond that. */
    uintptr_t sp; /* 0 if that is not known. */
    uintptr_t pc;
    ompi_hook_timed_step_t steps[OMPI_HOOK_TIMED_MAX_STEPS];
    uint32_t more_steps; /* There is at least one. */
    uint32_t untimed;    /* The polls that `record` has yet to count. */
    uint32_t key; /* Its site and call. These two outlast the run, as the next is often alike. */
    uint32_t mean_ns;            /* Of its latest timed polls. */
    ompi_hook_timed_call_t call; /* Stands for each untimed poll, while that lasts. */
    timed_record_t record;
} ompi_hook_timed_spin_t;

/* It starts zeroed. */
typedef struct {
    int64_t polled_ns; /* The end of the latest poll that has one, or 0 outside a run. */
    uint32_t untimed_left;
    uint32_t spin_count;
    int64_t timed_ns;    /* The end of the latest timed poll, in whichever run. */
    int64_t period_ns;   /* From one poll to the next, before that. */
    int64_t debt_ns;     /* By how much timed polls have outrun their allowance. */
    int64_t shown_ns;    /* The run's beginning, if it has lasted long enough to be shown. */
    int64_t offered_ns;  /* When it was last offered for that. */
    int64_t cpu_wait_ns; /* The rank's, when the oldest spin began. */
    bool has_grant;      /* Some polls since the latest timed one may be untimed. */
    bool is_busy;        /* Its polls come so close together that they count as a wait. */
    bool is_remote;      /* Any of them may involve another host. */
    /* That of the last untimed poll, if the next can repeat it. */
    ompi_hook_timed_spin_t *last;
    ompi_hook_timed_spin_t spins[OMPI_HOOK_TIMED_MAX_SPINS]; /* Oldest first. */
} ompi_hook_timed_polls_t;

/* The `pc` and `sp` of the function that has called this one. */
#define OMPI_HOOK_TIMED_FROM                                                                       \
    (uintptr_t) __builtin_return_address(0), (uintptr_t) __builtin_dwarf_cfa()

/*
 * Comes first in the wrapper of a poll, whose caller has that `pc` and `sp`. If it returns a spin,
 * the wrapper makes only the real call, and calls the next function. Otherwise it times the poll.
 */
ompi_hook_timed_spin_t *ompi_hook_timed_poll_begin_untimed(timed_call_id_t id, uintptr_t pc,
                                                           uintptr_t sp);

/* Returns true if the poll was in vain and is over. Otherwise the next must follow. */
bool ompi_hook_timed_poll_end_untimed(bool found);

/* `found` is NULL for a poll in which something moved, or else has the peer and the tag. */
void ompi_hook_timed_poll_end_eventful(ompi_hook_timed_spin_t *spin, const timed_record_t *found);

/*
 * A shorter way for those three, in a rank that has one thread, for a test that comes from the same
 * place as the last. The second returns `rc`.
 */
bool ompi_hook_timed_poll_begin_repeat(timed_call_id_t id, uintptr_t pc, uintptr_t sp);
int ompi_hook_timed_poll_end_repeat(int rc, bool found);

/* Comes after ompi_hook_timed_call_begin(), so that a sample is of the real call alone. */
void ompi_hook_timed_poll_begin(ompi_hook_timed_call_t *call);

/*
 * Takes the place of publishing for a timed poll that has returned. Polls add up until a call of
 * any other sort, or the first that finds something. `frame` is the wrapper's caller, or NULL if it
 * times every poll.
 */
void ompi_hook_timed_poll_add(ompi_hook_timed_call_t *call, bool found,
                              const ompi_hook_timed_frame_t *frame);

/* The thread is turning the progress engine, in no call that we see. */
void ompi_hook_timed_poll_note_progress(struct ompi_hook_timed_caller *caller);

/* Records the thread's run, if it is in one. It is over by `now_ns`. */
void ompi_hook_timed_poll_end_run(struct ompi_hook_timed_caller *caller, int64_t now_ns);

#pragma GCC visibility pop

#endif
