/*
 * A message that is one fragment, within the host, in a rank that has one thread. Its send call, or
 * the DONE of its receive, stands for that fragment too: they share a record and its instants.
 */
#ifndef OMPI_HOOK_TIMED_OB1_SMALL_H
#define OMPI_HOOK_TIMED_OB1_SMALL_H

#include "ompi_config.h"

#include "ompi/request/request.h"

#pragma GCC visibility push(hidden)

/* ob1 hands these straight to the BTL's sendi, and copies one in far less than a microsecond. */
#define OMPI_HOOK_TIMED_OB1_SMALL_BYTES 256

/* Whether ob1 is handling the arrival of one, whose record is held back meanwhile. */
bool ompi_hook_timed_ob1_holds_arrival(void);

/* Writes that record now, or with it the DONE of a receive that has taken the like message. */
void ompi_hook_timed_ob1_release_arrival(void);
bool ompi_hook_timed_ob1_fold_arrival(const ompi_request_t *request);

#pragma GCC visibility pop

#endif
