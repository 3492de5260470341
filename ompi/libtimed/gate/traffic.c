#include "gate/traffic.h"

#include "opal/timed/clock.h"
#include "opal/timed/rail.h"

#include <glob.h>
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
static uint64_t interface_bytes(const char *rail)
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

/* RDMA passes the interface by. Its port counts words of four bytes. */
static uint64_t port_bytes(const char *port, const char *counter)
{
    char path[256];
    char text[32] = "";

    (void) snprintf(path, sizeof(path), "%s/counters/%s", port, counter);
    FILE *file = fopen(path, "re");
    if (NULL == file) {
        return 0;
    }
    const bool found = NULL != fgets(text, sizeof(text), file);
    (void) fclose(file);
    return found ? 4 * strtoull(text, NULL, 10) : 0;
}

static uint64_t rdma_bytes(const timed_traffic_t *traffic)
{
    uint64_t bytes = 0;

    for (int i = 0; i < traffic->port_count; i++) {
        bytes += port_bytes(traffic->ports[i], "port_xmit_data")
                 + port_bytes(traffic->ports[i], "port_rcv_data");
    }
    return bytes;
}

void timed_traffic_open(timed_traffic_t *traffic, const char *rail)
{
    glob_t ports;

    if (0 != glob("/sys/class/infiniband/*/ports/*", 0, NULL, &ports)) {
        return;
    }
    for (size_t i = 0; i < ports.gl_pathc && traffic->port_count < TIMED_TRAFFIC_MAX_PORTS; i++) {
        const char *path = ports.gl_pathv[i];
        const char *device = path + strlen("/sys/class/infiniband/");
        char name[TIMED_RAIL_BYTES];
        char its_rail[TIMED_RAIL_BYTES];

        (void) snprintf(name, sizeof(name), "%.*s:%s", (int) strcspn(device, "/"), device,
                        strrchr(path, '/') + 1);
        if (timed_rail_of_device(name, its_rail) && 0 == strcmp(rail, its_rail)) {
            (void) snprintf(traffic->ports[traffic->port_count++], sizeof(*traffic->ports), "%s",
                            path);
        }
    }
    globfree(&ports);
}

bool timed_traffic_is_due(const timed_traffic_t *traffic, int64_t now_ns)
{
    return now_ns - traffic->sampled_ns >= SPAN_NS;
}

/* A counter that was reset has grown by nothing. */
static uint64_t advance(uint64_t *counter, uint64_t value)
{
    const uint64_t growth = value > *counter ? value - *counter : 0;
    *counter = value;
    return growth;
}

void timed_traffic_sample(timed_traffic_t *traffic, const char *rail, uint64_t known_bytes,
                          int64_t now_ns)
{
    const bool is_whole = 0 != traffic->sampled_ns && known_bytes >= traffic->known_bytes;
    const uint64_t by_interface = advance(&traffic->interface_bytes, interface_bytes(rail));
    const uint64_t by_port = advance(&traffic->port_bytes, rdma_bytes(traffic));
    /* On InfiniBand the port's counters include the interface's. */
    const uint64_t carried = by_port > by_interface ? by_port : by_interface;
    uint64_t explained = advance(&traffic->known_bytes, known_bytes);

    explained += explained / OVERHEAD_DIVISOR;
    traffic->rates[1] = traffic->rates[0];
    traffic->rates[0] = 0;
    if (is_whole && carried > explained) {
        traffic->rates[0] = (uint64_t) ((double) (carried - explained) * (double) TIMED_NS_PER_S
                                        / (double) (now_ns - traffic->sampled_ns));
    }
    traffic->sampled_ns = now_ns;
}
