#include "opal/timed/ports.h"

#include "opal/timed/rail.h"
#include "opal/timed/status.h"

#include <glob.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEVICES "/sys/class/infiniband/"
#define INTERFACES "/sys/class/net/"

/* A fabric's management and its keep-alives stay below both: this, and a byte a microsecond. */
#define NOISE_BYTES 16384
#define NOISE_NS_PER_BYTE 1000

/* A reading that takes this much more than twice the last was interrupted. */
#define STALL_NS 200000
#define MOST_READINGS 4

enum {
    RECEIVED_FIELD = 0,
    SENT_FIELD = 8,
};

/* Unlike sysfs, this file is always that of our own network namespace. */
uint64_t timed_interface_bytes(const char *interface)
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
        for (int i = 0; i <= SENT_FIELD && 0 == strcmp(interface, name); i++) {
            uint64_t value = strtoull(field, &field, 10);
            bytes += RECEIVED_FIELD == i || SENT_FIELD == i ? value : 0;
        }
    }
    if (NULL != file) {
        (void) fclose(file);
    }
    return bytes;
}

/* Returns 0 if there is no such file. */
static uint64_t number_in(const char *directory, const char *name)
{
    char path[256];
    char text[32] = "";

    (void) snprintf(path, sizeof(path), "%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    if (NULL == file) {
        return 0;
    }
    const bool found = NULL != fgets(text, sizeof(text), file);
    (void) fclose(file);
    return found ? strtoull(text, NULL, 10) : 0;
}

static bool is_on(const char *device, const char *rail)
{
    char its_rail[TIMED_RAIL_BYTES];

    return '\0' == *rail || 0 == strcmp(TIMED_UNKNOWN_RAIL, rail)
           || (timed_rail_of_device(device, its_rail) && 0 == strcmp(rail, its_rail));
}

/* A partition's bytes are not among those of its port's own interface. */
static void find_ipoib(timed_ports_t *ports, const char *rail)
{
    glob_t found;

    if (0 != glob(INTERFACES "*", 0, NULL, &found)) {
        return;
    }
    for (size_t i = 0; i < found.gl_pathc && ports->ipoib_count < TIMED_MAX_PORTS; i++) {
        const char *name = found.gl_pathv[i] + strlen(INTERFACES);
        if (ARPHRD_INFINIBAND == number_in(found.gl_pathv[i], "type") && is_on(name, rail)) {
            (void) snprintf(ports->ipoib[ports->ipoib_count++], IF_NAMESIZE, "%s", name);
        }
    }
    globfree(&found);
}

void timed_ports_find(timed_ports_t *ports, const char *rail)
{
    glob_t found;

    ports->count = ports->ipoib_count = 0;
    if (0 != glob(DEVICES "*/ports/*", 0, NULL, &found)) {
        return;
    }
    for (size_t i = 0; i < found.gl_pathc && ports->count < TIMED_MAX_PORTS; i++) {
        const char *path = found.gl_pathv[i];
        const char *device = path + strlen(DEVICES);
        char name[TIMED_RAIL_BYTES];

        (void) snprintf(name, sizeof(name), "%.*s:%s", (int) strcspn(device, "/"), device,
                        strrchr(path, '/') + 1);
        if (is_on(name, rail)) {
            (void) snprintf(ports->paths[ports->count++], sizeof(*ports->paths), "%s", path);
        }
    }
    globfree(&found);
    if (ports->count > 0) {
        find_ipoib(ports, rail);
    }
}

/* The standard counters are of words of four bytes. EFA has only its driver's own. */
static uint64_t bytes_of_port(const char *port)
{
    const uint64_t words
        = number_in(port, "counters/port_xmit_data") + number_in(port, "counters/port_rcv_data");

    return 0 != words
               ? 4 * words
               : number_in(port, "hw_counters/tx_bytes") + number_in(port, "hw_counters/rx_bytes");
}

timed_record_port_t timed_ports_read(const timed_ports_t *ports)
{
    timed_record_port_t counters = {0};

    for (int i = 0; i < ports->count; i++) {
        counters.bytes += bytes_of_port(ports->paths[i]);
    }
    for (int i = 0; i < ports->ipoib_count; i++) {
        counters.ipoib_bytes += timed_interface_bytes(ports->ipoib[i]);
    }
    return counters;
}

/*
 * A thread that loses its core between the counters and the clock would move traffic into another
 * span, so it reads again. If every reading is slow, then it is the device that is.
 */
void timed_ports_sample(timed_ports_t *ports, int64_t (*now_ns)(void), timed_record_t *record)
{
    int64_t took_ns = INT64_MAX;

    for (int i = 0; i < MOST_READINGS && took_ns > 2 * ports->reading_ns + STALL_NS; i++) {
        const int64_t began_ns = now_ns();
        record->port = timed_ports_read(ports);
        record->time_ns = now_ns();
        took_ns = record->time_ns - began_ns;
    }
    ports->reading_ns = took_ns;
}

bool timed_port_audit(timed_port_audit_t *audit, const timed_record_port_t *counters,
                      uint64_t observed_bytes, int64_t now_ns)
{
    const bool is_first = 0 == audit->sampled_ns;
    const uint64_t noise_bytes
        = NOISE_BYTES + ((uint64_t) now_ns - (uint64_t) audit->sampled_ns) / NOISE_NS_PER_BYTE;
    const uint64_t carried = timed_counter_advance(&audit->counters.bytes, counters->bytes);
    const uint64_t by_ip
        = timed_counter_advance(&audit->counters.ipoib_bytes, counters->ipoib_bytes);

    audit->sampled_ns = now_ns;
    /* What has not crossed by the time that the port is quiet never will. */
    if (is_first || carried <= noise_bytes) {
        audit->credit_bytes = observed_bytes;
        return false;
    }
    const uint64_t known = audit->credit_bytes + observed_bytes + by_ip;
    audit->credit_bytes = known > carried ? known - carried : 0;
    return carried - noise_bytes > timed_with_overhead(known);
}
