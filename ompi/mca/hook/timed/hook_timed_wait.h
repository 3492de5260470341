/*
 * Shows on the status page what a call that has lasted a while is waiting for, as opal/timed/wait.h
 * defines it. The waiting thread does that itself, as no other may touch MPI's objects.
 */
#ifndef OMPI_HOOK_TIMED_WAIT_H
#define OMPI_HOOK_TIMED_WAIT_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_call.h"

#pragma GCC visibility push(hidden)

/*
 * Shows an outermost call, or the latest test of a loop, unless it is too soon to look again.
 * `flags` are TIMED_WAIT_*, or these.
 */
enum {
    OMPI_HOOK_TIMED_WAIT_IS_OPAQUE = 1 << 8, /* The thread is not doing what the call says. */
    OMPI_HOOK_TIMED_WAIT_HAS_MORE = 1 << 9,  /* The loop has other tests too. */
};
void ompi_hook_timed_wait_show(const ompi_hook_timed_call_t *call, int64_t since_ns, int64_t now_ns,
                               unsigned flags);

/* A loop of tests that may have been shown is over. Any other call's end says so by itself. */
void ompi_hook_timed_wait_withdraw(int64_t since_ns);

/* Whether such a call is the next of its communicator's collectives, in each of the members. */
bool ompi_hook_timed_wait_is_counted(timed_call_id_t id);

/* Counts one that the program has called. It still has its `comm`. */
void ompi_hook_timed_wait_count(const ompi_hook_timed_call_t *call);

/*
 * A collective has come by a function that we do not wrap. That may be MPI_Comm_dup, which makes
 * several, and which another rank counts as one.
 */
void ompi_hook_timed_wait_lose_count(ompi_hook_timed_comm_t *comm);

/* A collective has made a request. `call` is NULL unless it was counted, and is the latest. */
void ompi_hook_timed_wait_note_request(const ompi_request_t *request,
                                       const ompi_hook_timed_call_t *call);

void ompi_hook_timed_wait_add_comm(const ompi_hook_timed_comm_t *comm);
void ompi_hook_timed_wait_open(void);

#pragma GCC visibility pop

#endif
