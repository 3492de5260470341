/* btl_timed_record: saves the records that the helper thread passes on. */
#ifndef OPAL_COMMON_TIMED_RECORDING_H
#define OPAL_COMMON_TIMED_RECORDING_H

#include "opal/mca/common/timed/common_timed.h"

#pragma GCC visibility push(hidden)

void opal_common_timed_recording_open(void);

/* Whether this rank has a file, even one that is closed or cut. */
bool opal_common_timed_recording_was_made(void);

/* False once the recording has had to end. */
bool opal_common_timed_recording_wants_records(void);

void opal_common_timed_recording_add(const timed_record_t *records, size_t count);

/* Saves the status page from time to time: it is what shows the call that a killed rank hung in. */
void opal_common_timed_recording_tick(int64_t waited_ns);

void opal_common_timed_recording_close(int64_t waited_ns);

#pragma GCC visibility pop

#endif
