/* A rank's samples, summed over its whole run: one for itself, and for each link, rail and name. */
#ifndef TIMED_SAMPLE_SUMS_H
#define TIMED_SAMPLE_SUMS_H

#include "opal/timed/sample.h"

#include <stddef.h>

#define TIMED_MAX_SAMPLE_SUMS 4096

/* Zeroed, it is empty. */
typedef struct {
    size_t count;
    uint64_t lost;                              /* Samples for which there was no room. */
    uint16_t places[2 * TIMED_MAX_SAMPLE_SUMS]; /* By hash: the index of a sum, plus one. */
    double rtt_sums_us[TIMED_MAX_SAMPLE_SUMS];
    timed_sample_t sums[TIMED_MAX_SAMPLE_SUMS];
} timed_sample_sums_t;

/* It does not allocate. */
void timed_sample_sums_add(timed_sample_sums_t *sums, const timed_sample_t *sample);

#endif
