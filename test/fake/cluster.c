/*
 * Writes the recording of a job on a cluster that does not exist, with faults of its links.
 *
 *   cluster DIR WORD[=VALUE]...
 *
 * Each host has one rank. In each round it works, sends to one neighbour in a ring, and receives
 * from the other; with `all`, every other host takes its turn. The first message of each pair is
 * small, as in a barrier, so that the reader can align the clocks.
 *
 *   hosts=2 rounds=200 bytes=200000 work=1000 (microseconds) rate=25000 (Mbit/s, of a sound port)
 *   extra=US   the first host works this much longer in each round.
 *   rdma       there are no sockets, and a send completes when it has arrived.
 *   virtual    the ports are virtual devices.
 *   twin=MBIT  each host has a second port, which is idle.
 *   unsampled  as in a recording of 0.1.0.
 *
 * A fault is KIND=FROM:TO:AMOUNT, where a host is its number or `*`. It lies in the sender's port,
 * unless only TO is a number. After `during=FIRST:LAST`, it holds only in those rounds.
 *
 *   slow        Mbit/s.
 *   negotiated  the same, and the port says so.
 *   latency     microseconds.
 *   loss        one message in so many waits for a timeout.
 *   overflow    one segment in so many is sent again, at no cost.
 *   foreign     Mbit/s of others' bytes, which leave the job the rest.
 */
#include "opal/timed/call_names.h"
#include "opal/timed/recording.h"
#include "opal/timed/ring.h"
#include "opal/timed/sample.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <zstd.h>

#define START_NS INT64_C(1800000000000000000)
#define CALL_NS 3000
#define LATENCY_NS 10000
#define TIMEOUT_NS 200000000
#define SEGMENT_BYTES 1448
#define FIRST_BYTES 8
#define MBIT 0.000125 /* In bytes a nanosecond. */
#define ANY (-1)
#define MAX_FAULTS 16

typedef struct {
    char kind[16];
    int from;
    int to;
    double amount;
    long first;
    long last;
} fault_t;

typedef struct {
    int64_t posted_ns;
    int64_t wire_ns;
    int64_t arrived_ns;
    int64_t sent_ns;  /* When the send returned. */
    int64_t queue_ns; /* What a packet waited for a bottleneck. */
    int64_t latency_ns;
    uint32_t retransmits;
    bool timed_out;
    bool held_beyond; /* The bottleneck is not its own port. */
} message_t;

static long extra, hosts = 2, rounds = 200, bytes = 200000, work = 1000, rate = 25000, twin;
static long all, rdma, is_virtual, unsampled;
static fault_t faults[MAX_FAULTS];
static size_t fault_count;
static message_t *messages; /* By round and sender. */

static timed_status_page_t page;
static timed_recording_t file;
static timed_record_t *records;
static size_t record_count;

static void check(int rc)
{
    if (0 != rc) {
        (void) fprintf(stderr, "%s: %s\n", file.path, strerror(-rc));
        exit(EXIT_FAILURE);
    }
}

/* Either host may be ANY, to ask about a port. */
static const fault_t *find(const char *kind, long round, int from, int to)
{
    for (const fault_t *fault = faults; fault < faults + fault_count; fault++) {
        if (0 == strcmp(kind, fault->kind) && fault->first <= round && round <= fault->last
            && (ANY == fault->from || from == fault->from)
            && (ANY == fault->to || to == fault->to)) {
            return fault;
        }
    }
    return NULL;
}

static double amount(const char *kind, long round, int from, int to)
{
    const fault_t *fault = find(kind, round, from, to);
    return NULL == fault ? 0 : fault->amount;
}

static long turns(void)
{
    return all ? hosts - 1 : MIN(hosts - 1, 2);
}

static int peer_of(int host, long round, int direction)
{
    const long distance = all || 0 == round % turns() ? 1 + round % turns() : hosts - 1;
    return (int) ((host + hosts + direction * distance) % hosts);
}

static message_t *sent_by(int host, long round)
{
    return &messages[round * hosts + host];
}

static long bytes_in(long round)
{
    return round < turns() ? FIRST_BYTES : bytes;
}

static uint32_t segments(long round)
{
    return (uint32_t) (bytes_in(round) / SEGMENT_BYTES + 1);
}

static message_t carry(int from, long round, int64_t posted_ns)
{
    const int to = peer_of(from, round, 1);
    const fault_t *slow = find("slow", round, from, to) ?: find("negotiated", round, from, to);
    const fault_t *foreign = find("foreign", round, from, to);
    const fault_t *limit = slow ?: foreign;
    const double mbit = (slow ? slow->amount : (double) rate) - (foreign ? foreign->amount : 0);
    const int64_t sound_ns = (int64_t) ((double) bytes_in(round) / ((double) rate * MBIT));
    const int64_t length_ns = (int64_t) ((double) bytes_in(round) / (mbit * MBIT));
    const long loss = (long) amount("loss", round, from, to);
    const long overflow = (long) amount("overflow", round, from, to);
    message_t message
        = {.posted_ns = posted_ns,
           .latency_ns = LATENCY_NS + (int64_t) (1000 * amount("latency", round, from, to)),
           .queue_ns = limit ? length_ns / 2 : 0,
           .timed_out = loss > 0 && 0 == (round / turns() + 1) % loss,
           .held_beyond = limit && ANY == limit->from && ANY != limit->to};
    const int64_t left_ns = round > 0 ? sent_by(from, round - 1)->wire_ns : 0;
    const int64_t begun_ns = MAX(posted_ns + 1000, left_ns);
    const int64_t taken_ns = round > 0 && message.held_beyond
                                 ? sent_by(peer_of(to, round - 1, -1), round - 1)->arrived_ns
                                 : 0;

    message.retransmits = message.timed_out + (overflow > 0 ? segments(round) / overflow : 0);
    message.wire_ns = begun_ns + (message.held_beyond ? sound_ns : length_ns);
    message.arrived_ns = MAX(begun_ns + message.latency_ns, taken_ns) + length_ns
                         + (message.timed_out ? TIMEOUT_NS : 0);
    message.sent_ns = rdma ? message.arrived_ns + CALL_NS : posted_ns + CALL_NS;
    return message;
}

static int64_t received_ns(int host, long round)
{
    return MAX(sent_by(host, round)->sent_ns + CALL_NS,
               sent_by(peer_of(host, round, -1), round)->arrived_ns + 500);
}

static void simulate(void)
{
    for (long round = 0; round < rounds; round++) {
        for (int host = 0; host < hosts; host++) {
            const int64_t free_ns = round > 0 ? received_ns(host, round - 1) : START_NS;
            const int64_t work_ns = 1000 * (work + (0 == host ? extra : 0));
            *sent_by(host, round) = carry(host, round, free_ns + work_ns + 1000);
        }
    }
}

static void add(timed_record_t record)
{
    size_t at = record_count++;

    for (; at > 0 && records[at - 1].time_ns > record.time_ns; at--) {
        records[at] = records[at - 1];
    }
    records[at] = record;
}

static timed_record_t fragment_of(int peer, long round, timed_op_t op, int64_t time_ns)
{
    return (timed_record_t){.type = TIMED_RECORD_FRAGMENT,
                            .flags = TIMED_FLAG_COMPLETE,
                            .peer = peer,
                            .time_ns = time_ns,
                            .fragment = {.bytes = TIMED_MATCH_HEADER_BYTES + bytes_in(round),
                                         .comm = TIMED_COMM_WORLD,
                                         .seq = round / turns() + 1,
                                         .op = op,
                                         .kind = TIMED_KIND_MATCH,
                                         .class_ = TIMED_CLASS_DATA}};
}

static timed_record_t call_of(int peer, long round, timed_call_id_t call, int64_t begin_ns,
                              int64_t end_ns)
{
    return (timed_record_t){
        .type = TIMED_RECORD_CALL,
        .flags = TIMED_CALL_IS_COMPLETE | TIMED_CALL_IS_REMOTE,
        .peer = peer,
        .time_ns = end_ns,
        .call
        = {.begin_ns = begin_ns, .bytes = bytes_in(round), .comm = TIMED_COMM_WORLD, .call = call}};
}

static void add_round(int host, long round)
{
    const message_t *sent = sent_by(host, round);
    const int to = peer_of(host, round, 1);
    const int from = peer_of(host, round, -1);
    const int64_t end_ns = received_ns(host, round);
    timed_record_t fragment = fragment_of(to, round, TIMED_OP_SEND, sent->posted_ns);
    timed_record_t send = call_of(to, round, TIMED_CALL_SEND, sent->posted_ns - 200, sent->sent_ns);
    timed_record_t receive = call_of(from, round, TIMED_CALL_RECV, sent->sent_ns + 100, end_ns);

    fragment.fragment.took_ns = (uint32_t) (sent->sent_ns - sent->posted_ns - 500);
    if (rdma) {
        fragment.flags |= TIMED_FLAG_WIRE_POSTED;
    } else {
        fragment.flags |= TIMED_FLAG_BUSY_BEGIN;
        fragment.fragment.awaits = 1 << TIMED_STAMP_KERNEL;
        fragment.fragment.stream_end = TIMED_MATCH_HEADER_BYTES + FIRST_BYTES
                                       + (fragment.fragment.seq - 1) * fragment.fragment.bytes;
        add((timed_record_t){.type = TIMED_RECORD_STAMP,
                             .flags = TIMED_FLAG_BUSY_END,
                             .peer = to,
                             .time_ns = sent->wire_ns,
                             .stamp = {.stream_end = fragment.fragment.stream_end}});
    }
    send.call.seq = fragment.fragment.seq;
    receive.flags |= TIMED_CALL_IS_BUSY;
    receive.call.backlog = 1;
    add(fragment);
    add(send);
    add((timed_record_t){.type = TIMED_RECORD_BUSY,
                         .route = TIMED_ANY_ROUTE,
                         .flags = TIMED_FLAG_BUSY_BEGIN,
                         .peer = TIMED_NO_RANK,
                         .time_ns = receive.call.begin_ns});
    add(fragment_of(from, round, TIMED_OP_RECV, end_ns - 500));
    add(receive);
}

static void add_sample(timed_sample_t sample, int64_t from_ns)
{
    sample.from_ns = from_ns;
    sample.time_ns = from_ns + TIMED_SAMPLE_PERIOD_NS;
    check(timed_recording_add_samples(&file, &sample, 1, page.samples++));
}

static timed_address_t address_of(int host)
{
    return (timed_address_t){{[10] = 0xff, 0xff, 10, 0, host >> 8, host & 0xff}};
}

static bool is_within(int64_t at_ns, int64_t from_ns)
{
    return from_ns <= at_ns && at_ns < from_ns + TIMED_SAMPLE_PERIOD_NS;
}

/* Sums the messages that arrived in a period. */
static void sample_links(int host, int64_t from_ns, timed_rail_counters_t *counters)
{
    timed_sample_link_t *links = calloc(hosts, sizeof(*links));

    for (long round = 0; round < rounds; round++) {
        const message_t *sent = sent_by(host, round);
        const int from = peer_of(host, round, -1);
        timed_sample_link_t *link = &links[peer_of(host, round, 1)];
        if (is_within(sent->arrived_ns, from_ns)) {
            link->acked_bytes = link->sent_bytes += bytes_in(round);
            link->sent_segments = link->data_segments += segments(round) + sent->retransmits;
            link->retransmits += sent->retransmits;
            link->min_rtt_us = 2 * sent->latency_ns / 1000;
            link->rtt_us = link->min_rtt_us + sent->queue_ns / 1000;
            link->busy_us += (sent->arrived_ns - sent->posted_ns) / 1000;
            link->mss = SEGMENT_BYTES;
            counters->sent_bytes += bytes_in(round);
            counters->port_waits += rdma && sent->held_beyond ? sent->queue_ns : 0;
        }
        if (is_within(sent_by(from, round)->arrived_ns, from_ns)) {
            links[from].received_bytes += bytes_in(round);
            counters->received_bytes += bytes_in(round);
            counters->errors += rdma && sent_by(from, round)->timed_out;
        }
    }
    for (int peer = 0; !rdma && peer < hosts; peer++) {
        links[peer].here = address_of(host);
        links[peer].there = address_of(peer);
        if (links[peer].sent_bytes + links[peer].received_bytes > 0) {
            add_sample(
                (timed_sample_t){.type = TIMED_SAMPLE_LINK, .peer = peer, .link = links[peer]},
                from_ns);
        }
    }
    free(links);
}

static int64_t foreign_bytes(long round, int from, int to)
{
    const fault_t *fault = find("foreign", round, from, to);
    return NULL == fault ? 0 : (int64_t) (fault->amount * MBIT * TIMED_SAMPLE_PERIOD_NS);
}

static void sample_period(int host, long round, int64_t from_ns)
{
    const fault_t *negotiated = find("negotiated", round, host, ANY);
    timed_sample_t port
        = {.type = TIMED_SAMPLE_RAIL,
           .flags = is_virtual ? TIMED_RAIL_IS_VIRTUAL : TIMED_RAIL_IS_PHYSICAL,
           .peer = TIMED_NO_RANK,
           .rail
           = {.name = "eth0", .speed = 125000 * (negotiated ? (long) negotiated->amount : rate)}};
    timed_rail_counters_t *counters = &port.rail.grown;

    sample_links(host, from_ns, counters);
    counters->sent_bytes += foreign_bytes(round, host, ANY);
    counters->received_bytes += foreign_bytes(round, ANY, host);
    if (rdma) {
        *counters = (timed_rail_counters_t){.errors = counters->errors,
                                            .port_waits = counters->port_waits,
                                            .port_sent_bytes = counters->sent_bytes,
                                            .port_received_bytes = counters->received_bytes};
    } else {
        counters->port_waits = counters->port_sent_bytes = counters->port_received_bytes
            = TIMED_UNKNOWN;
    }
    add_sample(port, from_ns);
    if (twin > 0 && START_NS == from_ns) {
        port.rail = (timed_sample_rail_t){.name = "eth1", .speed = 125000 * twin};
        add_sample(port, from_ns);
    }
    add_sample((timed_sample_t){.type = TIMED_SAMPLE_RANK,
                                .peer = TIMED_NO_RANK,
                                .rank = {.run_ns = TIMED_SAMPLE_PERIOD_NS,
                                         .all_run_ns = TIMED_SAMPLE_PERIOD_NS,
                                         .unsampled_routes = rdma}},
               from_ns);
}

static void add_samples(int host)
{
    long round = 0;

    for (long turn = 0; !rdma && turn < turns(); turn++) {
        const int peer = peer_of(host, turn, 1);
        timed_sample_t name
            = {.type = TIMED_SAMPLE_NAME, .peer = peer, .name = {.address = address_of(peer)}};
        (void) snprintf(name.name.host, sizeof(name.name.host), "node%d", peer);
        add_sample(name, START_NS);
    }
    for (int64_t from_ns = START_NS;
         from_ns < MAX(received_ns(host, rounds - 1), sent_by(host, rounds - 1)->arrived_ns);
         from_ns += TIMED_SAMPLE_PERIOD_NS) {
        while (round < rounds - 1
               && received_ns(host, round) < from_ns + TIMED_SAMPLE_PERIOD_NS / 2) {
            round++;
        }
        sample_period(host, round, from_ns);
    }
}

static void write_rank(const char *dir, int host, timed_compressor_t compressor)
{
    page = (timed_status_page_t){
        .start_ns = START_NS,
        .rank = host,
        .ranks = (int32_t) hosts,
        .pid = 1000,
        .level = TIMED_LEVEL_MESSAGES,
        .host_ranks = 1,
        .sample_capacity = unsampled ? 0 : 1024,
        .sampled = unsampled ? 0 : TIMED_SAMPLED_CPU_WAIT,
        .job = "cluster",
        .cpus = "0",
        .numa = "0",
        .program = "cluster",
        .route_count = 1,
        .routes
        = {{.rail = "eth0", .flags = TIMED_ROUTE_NETWORK | (rdma ? 0 : TIMED_ROUTE_STAMPED)}}};
    (void) snprintf(page.host, sizeof(page.host), "node%d", host);
    (void) snprintf(page.routes[0].btl, sizeof(page.routes[0].btl), rdma ? "ofi" : "tcp");
    check(timed_recording_create(&file, dir, &page, UINT64_MAX, compressor));

    record_count = 0;
    for (long round = 0; round < rounds; round++) {
        add_round(host, round);
    }
    for (size_t i = 0; i < record_count; i++) {
        records[i].commit = timed_commit_word(i, TIMED_SLOT_READY);
    }
    atomic_init(&page.head, record_count);
    if (!unsampled) {
        add_samples(host);
    }
    check(timed_recording_append(&file, records, record_count));

    timed_route_totals_t *totals = &page.routes[0].totals;
    totals->sent_fragments[TIMED_CLASS_DATA] = totals->received_fragments[TIMED_CLASS_DATA]
        = totals->completed = rounds;
    totals->sent_bytes[TIMED_CLASS_DATA] = totals->received_bytes[TIMED_CLASS_DATA]
        = rounds * (TIMED_MATCH_HEADER_BYTES + bytes) - turns() * (bytes - FIRST_BYTES);
    page.state = TIMED_PAGE_FINISHED;
    check(timed_recording_close(&file, &page, TIMED_RECORDING_WHOLE, true));
}

static int host_of(const char *word)
{
    return '*' == *word ? ANY : (int) strtol(word, NULL, 10);
}

static bool take(char *word)
{
    static const struct {
        const char *name;
        long *value;
    } settings[] = {{"hosts", &hosts}, {"rounds", &rounds},      {"bytes", &bytes},
                    {"work", &work},   {"rate", &rate},          {"twin", &twin},
                    {"all", &all},     {"virtual", &is_virtual}, {"unsampled", &unsampled},
                    {"rdma", &rdma},   {"extra", &extra}};
    static long first = 0, last = LONG_MAX;
    const char *name = strsep(&word, "=");
    const char *values[] = {strsep(&word, ":"), strsep(&word, ":"), word};

    for (size_t i = 0; i < sizeof(settings) / sizeof(settings[0]); i++) {
        if (0 == strcmp(name, settings[i].name)) {
            *settings[i].value = NULL == values[0] ? 1 : strtol(values[0], NULL, 10);
            return true;
        }
    }
    if (0 == strcmp(name, "during") && NULL != values[1]) {
        first = strtol(values[0], NULL, 10);
        last = strtol(values[1], NULL, 10);
        return true;
    }
    if (NULL == values[2] || MAX_FAULTS == fault_count) {
        return false;
    }
    fault_t *fault = &faults[fault_count++];
    *fault = (fault_t){"",  host_of(values[0]), host_of(values[1]), strtod(values[2], NULL), first,
                       last};
    (void) snprintf(fault->kind, sizeof(fault->kind), "%s", name);
    return true;
}

int main(int argc, char **argv)
{
    bool good = argc > 1;

    for (int i = 2; i < argc; i++) {
        good &= take(argv[i]);
    }
    if (!good || hosts < 2 || rounds < turns()) {
        (void) fputs("usage: cluster DIR WORD[=VALUE]..., as at the top of cluster.c\n", stderr);
        return 2;
    }
    const timed_compressor_t compressor = {ZSTD_compressCCtx, ZSTD_createCCtx()};
    messages = calloc(rounds * hosts, sizeof(*messages));
    records = calloc(rounds, 6 * sizeof(*records));
    simulate();
    for (int host = 0; host < hosts; host++) {
        write_rank(argv[1], host, compressor);
    }
    return EXIT_SUCCESS;
}
