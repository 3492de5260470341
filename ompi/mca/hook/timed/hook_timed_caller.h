/* What a thread is doing in MPI. hook_timed_call.c and hook_timed_poll.c change it. */
#ifndef OMPI_HOOK_TIMED_CALLER_H
#define OMPI_HOOK_TIMED_CALLER_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_activity.h"
#include "ompi/mca/hook/timed/hook_timed_poll.h"

#pragma GCC visibility push(hidden)

/* How an entry treats the calls that MPI makes of it. */
typedef enum {
    NO_ENTRY,
    IN_PARTS,  /* They are its rows. */
    ENCLOSING, /* They hold the rails as they would by themselves, and it holds none. */
    OUTERMOST, /* It is their outer call. */
} entry_kind_t;

/* It is not on the wrapper's stack, as an error handler may leave that by longjmp(). */
typedef struct {
    entry_kind_t kind;
    bool has_parts;
    bool found;
    uint16_t site;
    timed_call_id_t id;
    ompi_communicator_t *comm;
    uintptr_t depth; /* The stack pointer of its caller. */
    uintptr_t return_address;
    int64_t resume_ns; /* Where its next part begins. */
    int64_t exchange_ns;
    ompi_hook_timed_call_t call;
} entry_t;

typedef struct ompi_hook_timed_caller {
    ompi_hook_timed_call_t *call; /* The innermost one. */
    bool is_known;
    unsigned turns;        /* Of the progress engine. */
    int64_t progressed_ns; /* The beginning of the call in which it last made progress. */
    entry_t entry;
    ompi_hook_timed_activity_t activity;
    LIST_ENTRY(ompi_hook_timed_caller) in_callers;
    ompi_hook_timed_polls_t polls;
} caller_t;

/* In a threaded job the first stays zeroed, and in any other the second is not used. */
extern caller_t ompi_hook_timed_only_caller;
extern _Thread_local caller_t ompi_hook_timed_this_caller;

static inline caller_t *this(void)
{
    return OPAL_UNLIKELY(opal_common_timed.threaded) ? &ompi_hook_timed_this_caller
                                                     : &ompi_hook_timed_only_caller;
}

#pragma GCC visibility pop

#endif
