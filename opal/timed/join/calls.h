/* Makes rows of the calls table. A call is one record, so this keeps no state. */
#ifndef TIMED_CALLS_H
#define TIMED_CALLS_H

#include "opal/timed/record.h"
#include "opal/timed/status.h"

/* Each returns whether there is a row, and leaves its `comm` and the names of its site to the
 * caller. */
bool timed_call_from_record(int32_t rank, const timed_record_t *record, timed_call_t *row);

/* The call that a thread is in, from a steady copy of its entry in the status page. */
bool timed_call_from_activity(int32_t rank, const timed_activity_t *activity, timed_call_t *row);

#endif
