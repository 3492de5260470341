/* btl_timed_record: saves the records that the helper thread passes on. */
#ifndef MCA_BTL_TIMED_RECORD_H
#define MCA_BTL_TIMED_RECORD_H

#include "opal/mca/btl/timed/btl_timed.h"

#pragma GCC visibility push(hidden)

void mca_btl_timed_record_open(void);

/* Whether this rank has a file, even one that is closed or cut. */
bool mca_btl_timed_record_was_made(void);

/* False once the recording has had to end. */
bool mca_btl_timed_record_wants_records(void);

void mca_btl_timed_record_add(const timed_record_t *records, size_t count);

/* Saves the status page from time to time: it is what shows the call that a killed rank hung in. */
void mca_btl_timed_record_tick(int64_t waited_ns);

void mca_btl_timed_record_close(int64_t waited_ns);

#pragma GCC visibility pop

#endif
