/* btl_timed_record: saves the records that the helper thread passes on. */
#ifndef OPAL_COMMON_TIMED_RECORDING_H
#define OPAL_COMMON_TIMED_RECORDING_H

#include "opal/mca/common/timed/common_timed.h"

#pragma GCC visibility push(hidden)

void opal_common_timed_recording_open(void);

/* Whether this rank has a file, even one that is closed or cut. */
bool opal_common_timed_recording_was_made(void);

/* False for a snapshot, and once the recording has had to end. */
bool opal_common_timed_recording_wants_records(void);

/*
 * Takes consecutive records, and passes over those that it has had. In a hurry it neither
 * compresses nor allocates.
 */
void opal_common_timed_recording_add(const timed_record_t *records, size_t count, bool in_a_hurry);
void opal_common_timed_recording_add_sample(const timed_sample_t *sample, uint64_t index);

/* Flushes, and from time to time saves the status page, which shows the call that a rank hangs in.
 */
void opal_common_timed_recording_tick(int64_t waited_ns);

/* Saves that the rank lived then, with its records so far; or a snapshot, if one is due. */
void opal_common_timed_recording_beat(int64_t alive_ns);

/* Saves all that it has had, in a hurry, and marks its count of records as final; or as not. */
void opal_common_timed_recording_seal(bool sealed, int64_t waited_ns);

/* MPI_Finalize has begun, and its ranks have yet to wait for each other. */
void opal_common_timed_recording_expect_close(void);

void opal_common_timed_recording_close(int64_t waited_ns);

#pragma GCC visibility pop

#endif
