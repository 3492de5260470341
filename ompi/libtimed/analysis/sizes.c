/* Where messages' time went, by their size and by whether they left the host. */
#include "analysis.h"
#include "histogram.h"

/* Each class holds messages of up to four times the one before. */
#define FIRST_LIMIT_BYTES UINT64_C(16)

typedef struct sizes {
    timed_histogram_t times[2][TIMED_SIZE_CLASSES];
} sizes_t;

bool timed_sizes_open(analysis_t *analysis)
{
    for (int network = 0; network < 2; network++) {
        for (int index = 0; index < TIMED_SIZE_CLASSES; index++) {
            analysis->pub.sizes[network][index].limit_bytes
                = TIMED_SIZE_CLASSES - 1 == index ? UINT64_MAX : FIRST_LIMIT_BYTES << 2 * index;
        }
    }
    analysis->sizes = calloc(1, sizeof(*analysis->sizes));
    return NULL != analysis->sizes;
}

void timed_sizes_add(analysis_t *analysis, const timed_message_t *message,
                     const int64_t phases_ns[TIMED_PHASES])
{
    timed_size_class_t *classes = analysis->pub.sizes[message->network];
    int index = 0;
    int64_t total_ns = 0;

    while (message->bytes > classes[index].limit_bytes) {
        index++;
    }
    for (int phase = 0; phase < TIMED_PHASES; phase++) {
        classes[index].phases_ns[phase] += (double) phases_ns[phase];
        total_ns += phases_ns[phase];
    }
    classes[index].count++;
    classes[index].bytes += message->bytes;
    timed_histogram_add(&analysis->sizes->times[message->network][index], total_ns);
}

void timed_sizes_finish(analysis_t *analysis)
{
    for (int network = 0; network < 2; network++) {
        for (int index = 0; index < TIMED_SIZE_CLASSES; index++) {
            const timed_histogram_t *times = &analysis->sizes->times[network][index];
            analysis->pub.sizes[network][index].median_ns = timed_histogram_percentile(times, 50);
            analysis->pub.sizes[network][index].p99_ns = timed_histogram_percentile(times, 99);
        }
    }
}
