#include "opal/timed/ports.h"

#include "opal/timed/procfs.h"
#include "opal/timed/rail.h"
#include "opal/timed/status.h"

#include <glob.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define DEVICES "/sys/class/infiniband/"
#define INTERFACES "/sys/class/net/"

/* A fabric's management and its keep-alives stay below both: this, and a byte a microsecond. */
#define NOISE_BYTES 16384
#define NOISE_NS_PER_BYTE 1000

/* A reading that takes this much more than twice the last was interrupted. */
#define STALL_NS 200000
#define MOST_READINGS 4

/* Counters wrap here, so that their sums do not overflow. */
#define MAX_COUNT (INT64_MAX / 8)

/* The fields of a line of /proc/net/dev. */
enum {
    RECEIVED_BYTES,
    RECEIVED_PACKETS,
    RECEIVE_ERRORS,
    RECEIVE_DROPS,
    SENT_BYTES = 8,
    SENT_PACKETS,
    SEND_ERRORS,
    SEND_DROPS,
    FIELDS,
};

typedef struct {
    timed_interface_taker_t *take;
    void *context;
} taker_t;

static void take_line(void *context, char *line)
{
    const taker_t *taker = context;
    char *field = strchr(line, ':');
    int64_t values[FIELDS];

    if (NULL == field) {
        return;
    }
    *field++ = '\0';
    for (int i = 0; i < FIELDS; i++) {
        values[i] = (int64_t) (strtoull(field, &field, 10) & INT64_MAX / 2);
    }
    taker->take(taker->context, line + strspn(line, " "),
                &(timed_rail_counters_t){.sent_bytes = values[SENT_BYTES],
                                         .received_bytes = values[RECEIVED_BYTES],
                                         .sent_packets = values[SENT_PACKETS],
                                         .received_packets = values[RECEIVED_PACKETS],
                                         .drops = values[RECEIVE_DROPS] + values[SEND_DROPS],
                                         .queue_drops = TIMED_UNKNOWN,
                                         .errors = values[RECEIVE_ERRORS] + values[SEND_ERRORS],
                                         .port_waits = TIMED_UNKNOWN,
                                         .port_sent_bytes = TIMED_UNKNOWN,
                                         .port_received_bytes = TIMED_UNKNOWN});
}

/* Unlike sysfs, this file is always that of our own network namespace. */
void timed_interfaces_read(timed_interface_taker_t *take, void *context)
{
    timed_read_lines("/proc/net/dev", take_line, &(taker_t){take, context});
}

typedef struct {
    const char *interface;
    uint64_t bytes;
} wanted_t;

static void take_wanted(void *context, const char *name, const timed_rail_counters_t *counters)
{
    wanted_t *wanted = context;

    if (0 == strcmp(name, wanted->interface)) {
        wanted->bytes = (uint64_t) (counters->sent_bytes + counters->received_bytes);
    }
}

uint64_t timed_interface_bytes(const char *interface)
{
    wanted_t wanted = {.interface = interface};

    timed_interfaces_read(take_wanted, &wanted);
    return wanted.bytes;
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
        if (ARPHRD_INFINIBAND == timed_read_number(found.gl_pathv[i], "type")
            && is_on(name, rail)) {
            (void) snprintf(ports->ipoib[ports->ipoib_count++], IF_NAMESIZE, "%s", name);
        }
    }
    globfree(&found);
}

static void name_port(const char *path, char name[TIMED_RAIL_BYTES])
{
    const char *device = path + strlen(DEVICES);

    (void) snprintf(name, TIMED_RAIL_BYTES, "%.*s:%s", (int) strcspn(device, "/"), device,
                    strrchr(path, '/') + 1);
}

bool timed_port_is_active(const char *path, char name[TIMED_RAIL_BYTES])
{
    name_port(path, name);
    return TIMED_PORT_ACTIVE == timed_read_number(path, "state");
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
        char name[TIMED_RAIL_BYTES];

        name_port(path, name);
        if (is_on(name, rail)) {
            (void) snprintf(ports->paths[ports->count++], sizeof(*ports->paths), "%s", path);
        }
    }
    globfree(&found);
    if (ports->count > 0) {
        find_ipoib(ports, rail);
    }
}

/* Sums the counters of a list that ends with NULL. It is unknown if no port has any of them. */
static int64_t sum_of(const timed_ports_t *ports, const char *const *names)
{
    int64_t sum = TIMED_UNKNOWN;

    for (; NULL != *names; names++) {
        for (int i = 0; i < ports->count; i++) {
            const int64_t value = timed_read_number(ports->paths[i], *names);
            sum = value < 0 ? sum : (MAX(sum, 0) + (value & MAX_COUNT)) & MAX_COUNT;
        }
    }
    return sum;
}

#define SUM_OF(ports, ...) sum_of(ports, (const char *const[]){__VA_ARGS__, NULL})

/* The standard counters are of words of four bytes. EFA has only its driver's own. */
static void read_bytes(const timed_ports_t *ports, int64_t *sent, int64_t *received)
{
    *sent = 4 * SUM_OF(ports, "counters/port_xmit_data");
    *received = 4 * SUM_OF(ports, "counters/port_rcv_data");
    if (*sent <= 0 && *received <= 0) {
        const int64_t least = *sent < 0 ? TIMED_UNKNOWN : 0;
        *sent = SUM_OF(ports, "hw_counters/tx_bytes");
        *received = SUM_OF(ports, "hw_counters/rx_bytes");
        *sent = MAX(*sent, least);
        *received = MAX(*received, least);
    }
}

void timed_ports_read_use(const timed_ports_t *ports, timed_rail_counters_t *counters)
{
    read_bytes(ports, &counters->port_sent_bytes, &counters->port_received_bytes);
    counters->port_waits = SUM_OF(ports, "counters/port_xmit_wait");
}

timed_port_faults_t timed_ports_read_faults(const timed_ports_t *ports)
{
    return (timed_port_faults_t){
        .drops = SUM_OF(ports, "counters/port_xmit_discards", "hw_counters/out_of_buffer",
                        "hw_counters/rx_drops"),
        .errors = SUM_OF(ports, "counters/symbol_error", "counters/port_rcv_errors",
                         "counters/link_error_recovery", "counters/link_downed",
                         "hw_counters/packet_seq_err", "hw_counters/local_ack_timeout_err")};
}

/* A port's file is like "2.5 Gb/sec (1X SDR)". The application's locale may have no decimal point.
 */
int64_t timed_ports_speed(const timed_ports_t *ports)
{
    int64_t tenths = 0;

    for (int i = 0; i < ports->count; i++) {
        char text[32];
        char *end;

        if (timed_read_text(text, sizeof(text), "%s/rate", ports->paths[i])) {
            tenths += 10 * strtol(text, &end, 10);
            tenths += '.' == *end ? end[1] - '0' : 0;
        }
    }
    return tenths > 0 ? tenths * 12500000 : TIMED_UNKNOWN;
}

timed_record_port_t timed_ports_read(const timed_ports_t *ports)
{
    int64_t sent;
    int64_t received;

    read_bytes(ports, &sent, &received);
    timed_record_port_t counters = {.bytes = (uint64_t) MAX(sent, 0) + (uint64_t) MAX(received, 0)};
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
