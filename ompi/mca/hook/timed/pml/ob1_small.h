/*
 * A message that is one fragment, within the host, in a rank that has one thread. The record of
 * its send, or of the receive that awaits it, stands for that fragment too.
 */
#ifndef OMPI_HOOK_TIMED_OB1_SMALL_H
#define OMPI_HOOK_TIMED_OB1_SMALL_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_call.h"
#include "ompi/request/request.h"

#pragma GCC visibility push(hidden)

/* ob1 hands these straight to the BTL's sendi, and copies one in far less than a microsecond. */
#define OMPI_HOOK_TIMED_OB1_SMALL_BYTES 256

/*
 * An arrival's record is held back while ob1 handles it, and until a blocking receive that it ends
 * has returned. Any other arrival, or a DONE that is not its own, must release it first.
 */
bool ompi_hook_timed_ob1_holds_arrival(void);

/* While one is held: writes it with the DONE of a request that has just taken it, or returns false.
 */
bool ompi_hook_timed_ob1_fold_into_done(const ompi_request_t *request);

/* The same in place of ompi_hook_timed_found(), for a blocking receive. Either way it is released.
 */
bool ompi_hook_timed_ob1_fold_into_call(ompi_hook_timed_call_t *call,
                                        const ompi_status_public_t *status, int error);

#pragma GCC visibility pop

#endif
