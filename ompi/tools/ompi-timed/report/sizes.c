#include "sizes.h"

#include "../histogram.h"
#include "../tool.h"

#include <stdlib.h>

/* Each class holds messages of up to four times the one before. The last has no limit. */
#define CLASSES 12
#define FIRST_LIMIT_BYTES 16
#define SMALL_BYTES 4096

typedef struct {
    uint64_t bytes;
    double phases_ns[PHASES];
    histogram_t times;
} size_class_t;

typedef struct sizes {
    size_class_t classes[2][CLASSES]; /* Within a host, and between hosts. */
} sizes_t;

static uint64_t limit_bytes(int index)
{
    return (uint64_t) FIRST_LIMIT_BYTES << 2 * index;
}

void sizes_open(run_t *run)
{
    run->sizes = must(calloc(1, sizeof(*run->sizes)));
}

void sizes_add(run_t *run, const timed_message_t *message, const int64_t phases_ns[PHASES])
{
    int index = 0;
    int64_t total_ns = 0;

    while (index < CLASSES - 1 && message->bytes > limit_bytes(index)) {
        index++;
    }
    size_class_t *size = &run->sizes->classes[message->network][index];
    for (int phase = 0; phase < PHASES; phase++) {
        size->phases_ns[phase] += (double) phases_ns[phase];
        total_ns += phases_ns[phase];
    }
    size->bytes += message->bytes;
    histogram_add(&size->times, total_ns);
}

bool sizes_mostly_small(const run_t *run)
{
    double balance_ns = 0;

    for (int index = 0; index < CLASSES; index++) {
        const double wire_ns = run->sizes->classes[true][index].phases_ns[PHASE_WIRE];
        balance_ns += limit_bytes(index) <= SMALL_BYTES ? wire_ns : -wire_ns;
    }
    return balance_ns > 0;
}

static json_t *describe_class(const size_class_t *size, bool network, int index)
{
    json_t *phases = json_array();

    for (int phase = 0; phase < PHASES; phase++) {
        json_array_append_new(phases, json_integer((json_int_t) (size->phases_ns[phase]
                                                                 / (double) size->times.count)));
    }
    return must(json_pack("{sb sI sb sI sI so sI sI}", "network", network, "limit",
                          (json_int_t) limit_bytes((int) earlier(index, CLASSES - 2)), "above",
                          CLASSES - 1 == index, "count", (json_int_t) size->times.count, "bytes",
                          (json_int_t) size->bytes, "phases", phases, "median",
                          (json_int_t) histogram_percentile(&size->times, 50), "p99",
                          (json_int_t) histogram_percentile(&size->times, 99)));
}

json_t *sizes_describe(const run_t *run)
{
    json_t *list = json_array();

    for (int network = 1; network >= 0; network--) {
        for (int index = 0; index < CLASSES; index++) {
            const size_class_t *size = &run->sizes->classes[network][index];
            if (size->times.count > 0) {
                json_array_append_new(list, describe_class(size, network, index));
            }
        }
    }
    return list;
}

void sizes_close(run_t *run)
{
    free(run->sizes);
}
