/*
 * Writes one rank's ring from a script, so that readers can be tested without MPI.
 *
 *   rank DIR JOB RANK [SETTING=VALUE...] [STEP...]
 *
 * Settings: capacity ranks host_ranks host slurm program bypass unseen level kept version skew
 * (ns). Steps: route=RAIL at=US peer=N bytes=N send=COUNT recv=COUNT control=COUNT post=KEY
 * complete=KEY tear garbage=SEED touch=FILE await=FILE keep end. Without keep or end, the rank
 * dies.
 *
 * The setting samples=ROOM allows these steps, for the period of 0.2 s that period=N has begun:
 * link=SENT,RECEIVED,RETRANSMITS to `peer`, rail=SENT,RECEIVED,DROPS, and cpu=WAIT_MS,UNSAMPLED.
 * The first two are for the latest route, and may add the number of PACKETS sent.
 *
 * These steps show a fate as of `at`: alive, death=KIND,CODE, trouble=KIND to `peer` (the kinds are
 * the numbers of fate.h), handles_term, and barrier, which enters one for good.
 *
 * The job starts at START_NS, and each fragment moves the rank's clock on by 10 us.
 */
#include "opal/timed/call_names.h"
#include "opal/timed/ring_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define START_NS INT64_C(1800000000000000000)

static char **words;
static timed_ring_file_t file;
static timed_ring_t ring;
static int64_t origin_ns;
static int64_t now_ns;
static int32_t peer;
static uint64_t bytes = 100;
static int64_t period;

static const char *value_of(const char *word, const char *key)
{
    const size_t length = strlen(key);
    return 0 == strncmp(word, key, length) && '=' == word[length] ? word + length + 1 : NULL;
}

static const char *setting(const char *key, const char *otherwise)
{
    for (char **word = words; NULL != *word; word++) {
        if (NULL != value_of(*word, key)) {
            return value_of(*word, key);
        }
    }
    return otherwise;
}

static int64_t number(const char *text)
{
    return strtoll(text, NULL, 10);
}

/* Text that fills its field has no NUL, as in a damaged ring. */
#define SET_TEXT(field, text) memcpy(field, text, MIN(strlen(text), sizeof(field)))

static void add_route(const char *rail)
{
    timed_route_t *route = &ring.page->routes[ring.page->route_count];
    SET_TEXT(route->btl, "tcp");
    SET_TEXT(route->rail, rail);
    route->flags = 0 == strcmp(rail, "shm") ? 0 : TIMED_ROUTE_NETWORK;
    ring.page->route_count++;
}

static void add_fragment(timed_op_t op, timed_class_t class_, uint16_t flags, uint32_t key)
{
    static uint32_t seq;
    const uint8_t route = ring.page->route_count - 1;
    const bool data = TIMED_CLASS_DATA == class_;
    const bool sent = TIMED_OP_RECV != op;
    const timed_record_t record = {.type = TIMED_RECORD_FRAGMENT,
                                   .route = route,
                                   .flags = flags | (sent ? TIMED_FLAG_WIRE_POSTED : 0),
                                   .peer = peer,
                                   .time_ns = now_ns,
                                   .fragment = {.bytes = bytes,
                                                .key = key,
                                                .took_ns = sent ? 500 : 0,
                                                .comm = data ? 1 : 0,
                                                .seq = data ? ++seq : 0,
                                                .op = op,
                                                .kind = data ? TIMED_KIND_MATCH : TIMED_KIND_OTHER,
                                                .class_ = class_}};
    timed_ring_append(&ring, &record);
    timed_route_totals_t *totals = &ring.page->routes[route].totals;
    (sent ? totals->sent_bytes : totals->received_bytes)[class_] += record.fragment.bytes;
    now_ns += 10000;
}

static void add_whole(const char *count, timed_op_t op, timed_class_t class_)
{
    for (int64_t i = number(count); i > 0; i--) {
        add_fragment(op, class_, TIMED_FLAG_COMPLETE, 0);
    }
}

static void add_sample(timed_sample_type_t type, const char *list)
{
    const uint8_t route = ring.page->route_count - 1;
    timed_sample_t sample = {.type = type,
                             .route = route,
                             .peer = peer,
                             .from_ns = origin_ns + period * TIMED_SAMPLE_PERIOD_NS,
                             .time_ns = origin_ns + (period + 1) * TIMED_SAMPLE_PERIOD_NS};
    int64_t values[4];

    for (int i = 0; i < 4; i++) {
        values[i] = strtoll(list, (char **) &list, 10);
        list += ',' == *list;
    }
    if (TIMED_SAMPLE_LINK == type) {
        sample.link = (timed_sample_link_t){
            .here.bytes = {[10] = 0xff, 0xff, 10, 0, 0, (uint8_t) ring.page->rank},
            .there.bytes = {[10] = 0xff, 0xff, 10, 0, 0, (uint8_t) peer},
            .sent_bytes = values[0],
            .received_bytes = values[1],
            .sent_segments = values[3],
            .data_segments = values[0] / 1000,
            .retransmits = values[2],
            .rtt_us = 100 * (ring.page->rank + 1),
            .arrival_route = route};
    } else if (TIMED_SAMPLE_RAIL == type) {
        sample.rail = (timed_sample_rail_t){.speed = 125000000,
                                            .grown = {.sent_bytes = values[0],
                                                      .received_bytes = values[1],
                                                      .sent_packets = values[3],
                                                      .drops = values[2],
                                                      .port_waits = TIMED_UNKNOWN}};
        memcpy(sample.rail.name, ring.page->routes[route].rail, sizeof(sample.rail.name));
    } else {
        sample.rank = (timed_sample_rank_t){.wait_ns = values[0] * 1000000,
                                            .throttled_ns = TIMED_UNKNOWN,
                                            .unsampled_routes = values[1]};
        ring.page->cpu_wait_ns += sample.rank.wait_ns;
        ring.page->sampled = TIMED_SAMPLED_CPU_WAIT;
    }
    timed_ring_add_sample(&ring, &sample);
}

/* Fills the ring with records of known types and random contents, and spoils the routes. */
static void add_garbage(unsigned seed)
{
    for (uint64_t i = 0; i <= ring.mask; i++) {
        timed_record_t record;
        for (size_t byte = 0; byte < sizeof(record); byte++) {
            ((uint8_t *) &record)[byte] = rand_r(&seed) % (0 == i % 2 ? 256 : 4);
        }
        record.type %= 6;
        timed_ring_append(&ring, &record);
    }
    memset(ring.page->routes, 0x9b, sizeof(ring.page->routes));
    ring.page->route_count = UINT32_MAX;
}

static void await(const char *path)
{
    for (int waited_ms = 0; 0 != access(path, F_OK); waited_ms++) {
        if (waited_ms > 30000) {
            exit(EXIT_FAILURE);
        }
        usleep(1000);
    }
}

static void show_fate(const char *word)
{
    timed_fate_t *fate = &ring.page->fate;
    const char *value;

    if (0 == strcmp(word, "alive")) {
        fate->alive_ns = now_ns;
    } else if (0 == strcmp(word, "handles_term")) {
        fate->outlives_term = 1;
    } else if (0 == strcmp(word, "barrier")) {
        ring.page->activity_count = 1;
        ring.page->activities[0].what = TIMED_CALL_BARRIER | (uint64_t) UINT32_MAX << 32;
        ring.page->activities[0].since_ns = now_ns;
    } else if (NULL != (value = value_of(word, "death"))) {
        const timed_death_t death = {.kind = number(value), .code = number(value + 2)};
        timed_fate_set_death(fate, death, now_ns);
    } else if (NULL != (value = value_of(word, "trouble"))) {
        const timed_trouble_t trouble = {.kind = number(value), .peer = peer, .since_ns = now_ns};
        timed_fate_set_troubles(fate, &(timed_troubles_t){.list = {trouble}});
    }
}

static void step(const char *word)
{
    const char *value;
    if (NULL != (value = value_of(word, "route"))) {
        add_route(value);
    } else if (NULL != (value = value_of(word, "at"))) {
        now_ns = origin_ns + 1000 * number(value);
    } else if (NULL != (value = value_of(word, "peer"))) {
        peer = (int32_t) number(value);
    } else if (NULL != (value = value_of(word, "bytes"))) {
        bytes = strtoull(value, NULL, 10);
    } else if (NULL != (value = value_of(word, "send"))) {
        add_whole(value, TIMED_OP_SEND, TIMED_CLASS_DATA);
    } else if (NULL != (value = value_of(word, "recv"))) {
        add_whole(value, TIMED_OP_RECV, TIMED_CLASS_DATA);
    } else if (NULL != (value = value_of(word, "control"))) {
        add_whole(value, TIMED_OP_SEND, TIMED_CLASS_CONTROL);
    } else if (NULL != (value = value_of(word, "post"))) {
        add_fragment(TIMED_OP_SEND, TIMED_CLASS_DATA, 0, number(value));
    } else if (NULL != (value = value_of(word, "complete"))) {
        timed_ring_append(&ring, &(timed_record_t){.type = TIMED_RECORD_OUTCOME,
                                                   .route = ring.page->route_count - 1,
                                                   .flags = TIMED_FLAG_COMPLETE,
                                                   .time_ns = now_ns,
                                                   .outcome.key = number(value)});
    } else if (NULL != (value = value_of(word, "period"))) {
        period = number(value);
    } else if (NULL != (value = value_of(word, "link"))) {
        add_sample(TIMED_SAMPLE_LINK, value);
    } else if (NULL != (value = value_of(word, "rail"))) {
        add_sample(TIMED_SAMPLE_RAIL, value);
    } else if (NULL != (value = value_of(word, "cpu"))) {
        add_sample(TIMED_SAMPLE_RANK, value);
    } else if (0 == strcmp(word, "tear")) {
        ring.page->head++;
    } else if (NULL != (value = value_of(word, "garbage"))) {
        add_garbage(number(value));
    } else if (NULL != (value = value_of(word, "touch"))) {
        close(creat(value, 0600));
    } else if (NULL != (value = value_of(word, "await"))) {
        await(value);
    } else if (0 == strcmp(word, "keep") || 0 == strcmp(word, "end")) {
        ring.page->state = TIMED_PAGE_FINISHED;
        timed_ring_file_close(&file, 0 == strcmp(word, "keep"));
        exit(EXIT_SUCCESS);
    } else {
        show_fate(word);
    }
}

static void describe(timed_status_page_t *page, const char *job, int32_t rank)
{
    page->version = number(setting("version", "1"));
    page->start_ns = origin_ns;
    page->epoch_offset_ns = origin_ns;
    page->rank = rank;
    page->ranks = number(setting("ranks", "2"));
    page->host_ranks = number(setting("host_ranks", "1"));
    page->pid = 1000 + rank;
    page->level = number(setting("level", "2"));
    page->kept = number(setting("kept", "0"));
    SET_TEXT(page->job, job);
    SET_TEXT(page->slurm, setting("slurm", ""));
    SET_TEXT(page->host, setting("host", "node1"));
    SET_TEXT(page->cpus, "0-3,8");
    SET_TEXT(page->numa, "0");
    SET_TEXT(page->program, setting("program", "app"));
    SET_TEXT(page->unobserved, setting("bypass", ""));
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        (void) fputs("usage: rank DIR JOB RANK [SETTING=VALUE...] [STEP...]\n", stderr);
        return 2;
    }
    words = argv + 4;
    const int32_t rank = number(argv[3]);
    const uint64_t capacity = number(setting("capacity", "1024"));
    const size_t sample_bytes = number(setting("samples", "0")) * sizeof(timed_sample_t);
    const int rc = timed_ring_file_create(&file, argv[1], argv[2], rank,
                                          timed_ring_bytes(capacity) + sample_bytes, (gid_t) -1);
    if (0 != rc) {
        (void) fprintf(stderr, "%s: %s\n", file.path, strerror(-rc));
        return EXIT_FAILURE;
    }
    now_ns = origin_ns = START_NS + number(setting("skew", "0"));
    peer = rank ^ 1;
    timed_ring_init(&ring, file.memory, capacity);
    timed_ring_add_sample_room(&ring, sample_bytes);
    describe(ring.page, argv[2], rank);
    add_route("eth0");
    ring.page->routes[0].flags |= number(setting("unseen", "0")) ? TIMED_ROUTE_UNSEEN : 0;
    timed_ring_publish(&ring);
    for (char **word = words; NULL != *word; word++) {
        step(*word);
    }
    return EXIT_SUCCESS;
}
