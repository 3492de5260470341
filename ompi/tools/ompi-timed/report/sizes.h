/* Where messages' time went, by their size and by whether they left the host. */
#ifndef REPORT_SIZES_H
#define REPORT_SIZES_H

#include "run.h"

/* They add up to the time from the send call to delivery. The page has them in the same order. */
typedef enum {
    PHASE_MPI,
    PHASE_QUEUED,
    PHASE_WIRE,
    PHASE_RECEIVER,
    PHASES,
} phase_t;

void sizes_open(run_t *run);

void sizes_add(run_t *run, const timed_message_t *message, const int64_t phases_ns[PHASES]);

/* Whether most of the time on the network's wires was that of messages of up to 4 KiB. */
bool sizes_mostly_small(const run_t *run);

json_t *sizes_describe(const run_t *run);

void sizes_close(run_t *run);

#endif
