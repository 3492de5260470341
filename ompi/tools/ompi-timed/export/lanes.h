/* Neither format allows spans to overlap on one line, so those that do go on further lanes. */
#ifndef EXPORT_LANES_H
#define EXPORT_LANES_H

#include <stdint.h>

#define MAX_LANES 64

/* Set `limit` and zero the rest. */
typedef struct {
    int limit;
    int count;
    int64_t busy_until_ns[MAX_LANES];
} lanes_t;

/*
 * Returns the first lane that is free for a span. Spans come in the order of their beginnings. The
 * last lane takes all that the others cannot, so there the span is cut to its first instant.
 */
static inline int lanes_take(lanes_t *lanes, int64_t begin_ns, int64_t *end_ns)
{
    int lane = 0;
    while (lane < lanes->limit - 1 && lanes->busy_until_ns[lane] > begin_ns) {
        lane++;
    }
    if (lane == lanes->limit - 1) {
        *end_ns = begin_ns;
    }
    lanes->busy_until_ns[lane] = *end_ns;
    lanes->count = lane < lanes->count ? lanes->count : lane + 1;
    return lane;
}

#endif
