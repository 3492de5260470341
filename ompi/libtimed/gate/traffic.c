#include "gate/traffic.h"

#include "opal/timed/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPAN_NS (500 * TIMED_NS_PER_MS)

/* Headers and acknowledgements add up to this share to the bytes that we know of. */
#define OVERHEAD_DIVISOR 8

enum {
    RECEIVED_FIELD = 0,
    SENT_FIELD = 8,
};

/* Unlike sysfs, this file is always that of our own network namespace. */
static uint64_t device_bytes(const char *rail)
{
    FILE *file = fopen("/proc/net/dev", "re");
    char line[512];
    uint64_t bytes = 0;

    while (NULL != file && NULL != fgets(line, sizeof(line), file)) {
        char *name = line + strspn(line, " ");
        char *field = strchr(name, ':');
        if (NULL == field) {
            continue;
        }
        *field++ = '\0';
        for (int i = 0; i <= SENT_FIELD && 0 == strcmp(rail, name); i++) {
            uint64_t value = strtoull(field, &field, 10);
            bytes += RECEIVED_FIELD == i || SENT_FIELD == i ? value : 0;
        }
    }
    if (NULL != file) {
        (void) fclose(file);
    }
    return bytes;
}

bool timed_traffic_is_due(const timed_traffic_t *traffic, int64_t now_ns)
{
    return now_ns - traffic->sampled_ns >= SPAN_NS;
}

void timed_traffic_sample(timed_traffic_t *traffic, const char *rail, uint64_t known_bytes,
                          int64_t now_ns)
{
    const uint64_t device = device_bytes(rail);
    uint64_t rate = 0;

    if (0 != traffic->sampled_ns && device >= traffic->device_bytes
        && known_bytes >= traffic->known_bytes) {
        uint64_t carried = device - traffic->device_bytes;
        uint64_t explained = known_bytes - traffic->known_bytes;
        explained += explained / OVERHEAD_DIVISOR;
        if (carried > explained) {
            rate = (uint64_t) ((double) (carried - explained) * (double) TIMED_NS_PER_S
                               / (double) (now_ns - traffic->sampled_ns));
        }
    }
    *traffic = (timed_traffic_t){.sampled_ns = now_ns,
                                 .device_bytes = device,
                                 .known_bytes = known_bytes,
                                 .rates = {rate, traffic->rates[0]}};
}
