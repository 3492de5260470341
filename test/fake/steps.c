/*
 * Writes the recording of a job whose ranks work and then reduce, over and over. The
 * reduction has no messages, as with a collective that the network's hardware does.
 *
 *   steps DIR [NAME=NUMBER...]
 *
 * Times are in microseconds. `options` below has the names.
 */
#include "opal/timed/call_names.h"
#include "opal/timed/map.h"
#include "opal/timed/recording.h"
#include "opal/timed/ring.h"
#include "opal/timed/sample.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <zstd.h>

#define START_NS INT64_C(1800000000000000000)
#define CALL_NS 2000
#define BATCH_RECORDS 4096

static long ranks = 4, steps = 100, work = 10000, jitter, late_start, heavy = -1, extra, rotate;
static long starved = -1, lost, throttled, cpus, sampled = 1, hosts = 1;

static const struct {
    const char *name;
    long *value;
} options[] = {
    {"ranks=", &ranks},
    {"hosts=", &hosts}, /* It must divide the ranks, which they take in turn. */
    {"steps=", &steps},
    {"work=", &work},
    {"jitter=", &jitter},         /* Each piece of work is longer by up to this. */
    {"late_start=", &late_start}, /* Rank 0's MPI_Init lasts this much longer. */
    {"heavy=", &heavy},           /* This rank has `extra` more work in each step. */
    {"extra=", &extra},
    {"rotate=", &rotate},   /* If 1, `heavy` moves on with each step. */
    {"starved=", &starved}, /* This rank has no core for `lost` percent of its time. */
    {"lost=", &lost},
    {"throttled=", &throttled}, /* If 1, a cgroup's quota is why. */
    {"cpus=", &cpus},           /* The ranks share so many. By default each has its own. */
    {"sampled=", &sampled},
};

static timed_status_page_t page;
static timed_recording_t file;
static timed_record_t batch[BATCH_RECORDS];

static void check(int rc)
{
    if (0 != rc) {
        (void) fprintf(stderr, "%s: %s\n", file.path, strerror(-rc));
        exit(EXIT_FAILURE);
    }
}

static void add_call(timed_call_id_t call, int64_t begin_ns, int64_t end_ns)
{
    const uint64_t index = page.head;

    batch[index % BATCH_RECORDS]
        = (timed_record_t){.commit = timed_commit_word(index, TIMED_SLOT_READY),
                           .type = TIMED_RECORD_CALL,
                           .flags = TIMED_CALL_IS_COMPLETE,
                           .peer = TIMED_NO_RANK,
                           .time_ns = end_ns,
                           .call = {.begin_ns = begin_ns, .comm = TIMED_COMM_WORLD, .call = call}};
    atomic_init(&page.head, index + 1);
    if (0 == (index + 1) % BATCH_RECORDS) {
        check(timed_recording_append(&file, batch, BATCH_RECORDS));
    }
}

static int64_t work_ns(long rank, long step)
{
    const uint64_t noise = timed_hash(timed_hash((uint64_t) step + 1) + (uint64_t) rank) >> 32;
    const long us = work + (long) (noise % (uint64_t) (jitter + 1))
                    + (heavy >= 0 && rank == (heavy + rotate * step) % ranks ? extra : 0);

    return 1000 * us * 100 / (rank == starved ? 100 - lost : 100);
}

static int64_t step_ns(long step)
{
    int64_t longest_ns = 0;

    for (long rank = 0; rank < ranks; rank++) {
        longest_ns = MAX(longest_ns, work_ns(rank, step));
    }
    return longest_ns + CALL_NS;
}

static void add_samples(long rank, int64_t end_ns)
{
    const int64_t lost_ns = rank == starved ? TIMED_SAMPLE_PERIOD_NS * lost / 100 : 0;
    uint64_t index = 0;

    for (int64_t from_ns = START_NS; from_ns < end_ns; from_ns += TIMED_SAMPLE_PERIOD_NS) {
        const timed_sample_t sample = {.type = TIMED_SAMPLE_RANK,
                                       .from_ns = from_ns,
                                       .time_ns = from_ns + TIMED_SAMPLE_PERIOD_NS,
                                       .rank = {.wait_ns = lost_ns,
                                                .all_wait_ns = lost_ns,
                                                .run_ns = TIMED_SAMPLE_PERIOD_NS - lost_ns,
                                                .all_run_ns = TIMED_SAMPLE_PERIOD_NS - lost_ns,
                                                .throttled_ns = throttled * lost_ns,
                                                .stolen_ns = TIMED_UNKNOWN,
                                                .busy_ns = TIMED_UNKNOWN}};
        check(timed_recording_add_samples(&file, &sample, 1, index++));
    }
}

static void write_rank(const char *dir, long rank, timed_compressor_t compressor)
{
    const int64_t late_ns = 1000 * late_start;
    int64_t now_ns = START_NS + CALL_NS + late_ns;
    int64_t end_ns = now_ns;

    page = (timed_status_page_t){
        .start_ns = START_NS,
        .rank = (int32_t) rank,
        .ranks = (int32_t) ranks,
        .pid = 1000 + (int32_t) rank,
        .level = TIMED_LEVEL_MESSAGES,
        .host_ranks = (int32_t) (ranks / hosts),
        .sample_capacity = 0 != sampled,

        .sampled = 0 == sampled ? 0 : TIMED_SAMPLED_CPU_WAIT | TIMED_SAMPLED_THROTTLING,
        .job = "steps",
        .numa = "0",
        .program = "steps"};
    (void) snprintf(page.host, sizeof(page.host), "node%ld", rank % hosts);
    (void) snprintf(page.cpus, sizeof(page.cpus), "%ld", 0 == cpus ? rank : rank % cpus);
    check(timed_recording_create(&file, dir, &page, UINT64_MAX, compressor));
    for (long step = 0; step < steps; step++) {
        end_ns += step_ns(step);
    }
    if (0 != sampled) {
        add_samples(rank, end_ns);
    }
    int64_t left_ns = 0 == rank ? now_ns : now_ns - late_ns;
    add_call(TIMED_CALL_INIT, START_NS, left_ns);
    for (long step = 0; step < steps; step++, left_ns = now_ns) {
        now_ns += step_ns(step);
        add_call(TIMED_CALL_ALLREDUCE, left_ns + work_ns(rank, step), now_ns);
    }
    add_call(TIMED_CALL_FINALIZE, now_ns + CALL_NS, now_ns + CALL_NS + CALL_NS);
    check(timed_recording_append(&file, batch, page.head % BATCH_RECORDS));
    page.state = TIMED_PAGE_FINISHED;
    check(timed_recording_close(&file, &page, TIMED_RECORDING_WHOLE, true));
}

static bool read_option(const char *word)
{
    for (size_t i = 0; i < sizeof(options) / sizeof(options[0]); i++) {
        if (0 == strncmp(word, options[i].name, strlen(options[i].name))) {
            *options[i].value = strtol(word + strlen(options[i].name), NULL, 10);
            return true;
        }
    }
    return false;
}

int main(int argc, char **argv)
{
    const timed_compressor_t compressor = {ZSTD_compressCCtx, ZSTD_createCCtx()};
    bool is_right = argc > 1;

    for (int i = 2; i < argc; i++) {
        is_right &= read_option(argv[i]);
    }
    if (!is_right) {
        (void) fputs("usage: steps DIR [NAME=NUMBER...]\n", stderr);
        return 2;
    }
    for (long rank = 0; rank < ranks; rank++) {
        write_rank(argv[1], rank, compressor);
    }
    return EXIT_SUCCESS;
}
