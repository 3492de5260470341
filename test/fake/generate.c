/*
 * Writes the recording of a job that never ran, for tests and benchmarks of any size.
 *
 *   generate DIR RANKS HOSTS MESSAGES
 *
 * In each step every rank sends 1 KiB over tcp and receives as much. The peers are, in turn, the
 * next rank, the one before, and those of the next host and of the one before. After every eight
 * steps the ranks compute for 2 ms. MESSAGES is rounded up to whole steps.
 */
#include "opal/timed/call_names.h"
#include "opal/timed/map.h"
#include "opal/timed/recording.h"
#include "opal/timed/ring.h"

#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

#define START_NS INT64_C(1800000000000000000)
#define STEP_NS 60000
#define COMPUTE_NS 2000000
#define PAYLOAD_BYTES 1024
#define FRAGMENT_BYTES (TIMED_MATCH_HEADER_BYTES + PAYLOAD_BYTES)
#define BATCH_RECORDS 4096

static int32_t ranks;
static int32_t host_ranks;
static timed_status_page_t page;
static timed_recording_t file;
static timed_compressor_t compressor;
static timed_record_t batch[BATCH_RECORDS];

static void check(int rc)
{
    if (0 != rc) {
        (void) fprintf(stderr, "%s: %s\n", file.path, strerror(-rc));
        exit(EXIT_FAILURE);
    }
}

static void add(timed_record_t record)
{
    const uint64_t index = page.head;

    record.commit = timed_commit_word(index, TIMED_SLOT_READY);
    batch[index % BATCH_RECORDS] = record;
    atomic_init(&page.head, index + 1);
    if (0 == (index + 1) % BATCH_RECORDS) {
        check(timed_recording_append(&file, batch, BATCH_RECORDS));
    }
}

static int32_t distance(int64_t step)
{
    const int32_t distances[] = {1, ranks - 1, host_ranks, ranks - host_ranks};
    return distances[host_ranks < ranks ? step % 4 : step % 2];
}

/* Counts the steps up to this one that have the same peers. */
static uint32_t seq_of(int64_t step)
{
    uint32_t seq = 0;
    for (int64_t first = 0; first < 4 && first <= step; first++) {
        seq += distance(first) == distance(step) ? (step - first) / 4 + 1 : 0;
    }
    return seq;
}

static int64_t noise_ns(int32_t rank, int64_t step, uint64_t most_ns)
{
    return (int64_t) ((timed_hash(timed_hash(most_ns + (uint64_t) step) + (uint64_t) rank) >> 32)
                      % most_ns);
}

static int64_t issued_ns(int32_t rank, int64_t step)
{
    return START_NS + (step + 1) * STEP_NS + step / 8 * COMPUTE_NS + noise_ns(rank, step, 5000);
}

static timed_record_t fragment_of(int32_t peer, int64_t step, timed_op_t op, int64_t time_ns)
{
    return (timed_record_t){.type = TIMED_RECORD_FRAGMENT,
                            .flags = TIMED_FLAG_COMPLETE,
                            .peer = peer,
                            .time_ns = time_ns,
                            .fragment = {.bytes = FRAGMENT_BYTES,
                                         .comm = TIMED_COMM_WORLD,
                                         .seq = seq_of(step),
                                         .op = op,
                                         .kind = TIMED_KIND_MATCH,
                                         .class_ = TIMED_CLASS_DATA}};
}

static timed_record_t call_of(int32_t peer, timed_call_id_t call, int64_t begin_ns, int64_t end_ns)
{
    return (timed_record_t){
        .type = TIMED_RECORD_CALL,
        .flags = TIMED_CALL_IS_COMPLETE | TIMED_CALL_IS_REMOTE,
        .peer = peer,
        .time_ns = end_ns,
        .call
        = {.begin_ns = begin_ns, .bytes = PAYLOAD_BYTES, .comm = TIMED_COMM_WORLD, .call = call}};
}

static void add_send(int32_t peer, int64_t step, int64_t now_ns)
{
    timed_record_t fragment = fragment_of(peer, step, TIMED_OP_SEND, now_ns + 200);
    timed_record_t call = call_of(peer, TIMED_CALL_SEND, now_ns, now_ns + 4500);
    const uint64_t stream_end = (uint64_t) fragment.fragment.seq * FRAGMENT_BYTES;

    fragment.flags |= TIMED_FLAG_BUSY_BEGIN;
    fragment.fragment.took_ns = 4000;
    fragment.fragment.awaits = 1 << TIMED_STAMP_KERNEL;
    fragment.fragment.stream_end = stream_end;
    call.call.seq = fragment.fragment.seq;
    add(fragment);
    add((timed_record_t){.type = TIMED_RECORD_STAMP,
                         .flags = TIMED_FLAG_BUSY_END,
                         .peer = peer,
                         .time_ns = now_ns + 3000,
                         .stamp = {.stream_end = stream_end}});
    add(call);
}

static void add_receive(int32_t peer, int64_t step, int64_t now_ns)
{
    const int64_t arrived_ns = issued_ns(peer, step) + 15000 + noise_ns(peer, step, 20000);
    timed_record_t call = call_of(peer, TIMED_CALL_RECV, now_ns, arrived_ns + 500);

    call.flags |= TIMED_CALL_IS_BUSY;
    call.call.backlog = 1;
    add((timed_record_t){.type = TIMED_RECORD_BUSY,
                         .route = TIMED_ANY_ROUTE,
                         .flags = TIMED_FLAG_BUSY_BEGIN,
                         .peer = TIMED_NO_RANK,
                         .time_ns = now_ns});
    add(fragment_of(peer, step, TIMED_OP_RECV, arrived_ns));
    add(call);
}

static void write_rank(const char *dir, int32_t rank, int64_t steps)
{
    page = (timed_status_page_t){
        .start_ns = START_NS,
        .rank = rank,
        .ranks = ranks,
        .pid = 1000 + rank,
        .level = TIMED_LEVEL_MESSAGES,
        .host_ranks = host_ranks,
        .job = "generated",
        .numa = "0",
        .program = "generate",
        .route_count = 1,
        .routes
        = {{.btl = "tcp", .rail = "eth0", .flags = TIMED_ROUTE_NETWORK | TIMED_ROUTE_STAMPED}}};
    (void) snprintf(page.host, sizeof(page.host), "node%d", rank / host_ranks);
    (void) snprintf(page.cpus, sizeof(page.cpus), "%d", rank % host_ranks);
    check(timed_recording_create(&file, dir, &page, UINT64_MAX, compressor));

    for (int64_t step = 0; step < steps; step++) {
        add_send((rank + distance(step)) % ranks, step, issued_ns(rank, step));
        add_receive((rank + ranks - distance(step)) % ranks, step, issued_ns(rank, step) + 5000);
    }
    check(timed_recording_append(&file, batch, page.head % BATCH_RECORDS));

    timed_route_totals_t *totals = &page.routes[0].totals;
    totals->sent_fragments[TIMED_CLASS_DATA] = totals->received_fragments[TIMED_CLASS_DATA]
        = totals->completed = steps;
    totals->sent_bytes[TIMED_CLASS_DATA] = totals->received_bytes[TIMED_CLASS_DATA]
        = steps * FRAGMENT_BYTES;
    page.state = TIMED_PAGE_FINISHED;
    check(timed_recording_close(&file, &page, TIMED_RECORDING_WHOLE, true));
}

int main(int argc, char **argv)
{
    const long hosts = 5 == argc ? strtol(argv[3], NULL, 10) : 0;

    ranks = hosts > 0 ? (int32_t) strtol(argv[2], NULL, 10) : 0;
    if (ranks < 2 || 0 != ranks % hosts) {
        (void) fputs("usage: generate DIR RANKS HOSTS MESSAGES, with HOSTS dividing RANKS\n",
                     stderr);
        return 2;
    }
    compressor = (timed_compressor_t){ZSTD_compressCCtx, ZSTD_createCCtx()};
    host_ranks = (int32_t) (ranks / hosts);
    for (int32_t rank = 0; rank < ranks; rank++) {
        write_rank(argv[1], rank, (strtoll(argv[4], NULL, 10) + ranks - 1) / ranks);
    }
    return EXIT_SUCCESS;
}
