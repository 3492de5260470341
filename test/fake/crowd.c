/*
 * Keeps the status pages of many running ranks on this host, until it is killed.
 *
 *   crowd JOB FIRST COUNT RANKS [busy|stuck]
 *
 * Busy ranks each send 1 MB/s over two rails, change their calls and take samples. Stuck ones
 * entered a barrier 100 s before this program started. It returns once the rings are there, and
 * prints the id of the process that keeps them.
 */
#include "opal/timed/call_names.h"
#include "opal/timed/clock.h"
#include "opal/timed/ring_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CAPACITY 64
#define STEP_NS (20 * TIMED_NS_PER_MS)

static int64_t epoch_ns;

static void make_ring(timed_ring_t *ring, char **argv, int32_t rank, int64_t start_ns)
{
    const size_t sample_bytes = timed_ring_sample_bytes(CAPACITY);
    timed_ring_file_t file;

    if (0
        != timed_ring_file_create(&file, TIMED_DEFAULT_DIR, argv[1], rank,
                                  timed_ring_bytes(CAPACITY) + sample_bytes, (gid_t) -1)) {
        perror(file.path);
        exit(EXIT_FAILURE);
    }
    timed_ring_init(ring, file.memory, CAPACITY);
    timed_ring_add_sample_room(ring, sample_bytes);

    timed_status_page_t *page = ring->page;
    page->start_ns = start_ns;
    page->epoch_offset_ns = epoch_ns;
    page->rank = rank;
    page->host_ranks = (int32_t) strtol(argv[3], NULL, 10);
    page->ranks = (int32_t) strtol(argv[4], NULL, 10);
    page->level = TIMED_LEVEL_MESSAGES;
    page->activity_count = 1;
    page->sampled = TIMED_SAMPLED_CPU_WAIT;
    (void) snprintf(page->job, sizeof(page->job), "%s", argv[1]);
    (void) snprintf(page->program, sizeof(page->program), "crowd");
    gethostname(page->host, sizeof(page->host));
    page->routes[0] = (timed_route_t){.btl = "vader", .rail = TIMED_SHM_RAIL};
    page->routes[1] = (timed_route_t){.btl = "tcp", .rail = "eth0", .flags = TIMED_ROUTE_NETWORK};
    page->route_count = 2;
    page->activities[0].what = TIMED_CALL_BARRIER | (uint64_t) UINT32_MAX << 32;
    page->activities[0].since_ns = start_ns;
    timed_ring_publish(ring);
}

static void work(const timed_ring_t *ring, int64_t now_ns)
{
    timed_status_page_t *page = ring->page;
    const uint64_t bytes = (uint64_t) (now_ns - page->start_ns) / 2000;

    for (int route = 0; route < 2; route++) {
        timed_route_totals_t *totals = &page->routes[route].totals;
        totals->sent_bytes[TIMED_CLASS_DATA] = totals->received_bytes[TIMED_CLASS_DATA] = bytes;
        totals->sent_fragments[TIMED_CLASS_DATA] = totals->completed = bytes / 1000;
        totals->received_fragments[TIMED_CLASS_DATA] = bytes / 1000;
        totals->last_use_ns = now_ns;
    }
    page->activities[0].since_ns = now_ns;
    page->collectives[0] += UINT64_C(1) << 32;
}

static void take_samples(const timed_ring_t *ring, int64_t now_ns)
{
    const int32_t peer = (ring->page->rank + ring->page->host_ranks) % ring->page->ranks;
    timed_sample_t sample
        = {.type = TIMED_SAMPLE_RANK,
           .route = 1,
           .peer = peer,
           .from_ns = now_ns - TIMED_SAMPLE_PERIOD_NS,
           .time_ns = now_ns,
           .rank = {.wait_ns = random() % 100000, .run_ns = random() % 200000000}};

    timed_ring_add_sample(ring, &sample);
    sample.type = TIMED_SAMPLE_LINK;
    sample.link = (timed_sample_link_t){.there.bytes = {[10] = 0xff, 0xff, 10, 0, 0, 1},
                                        .sent_bytes = 100000,
                                        .acked_bytes = 100000,
                                        .data_segments = 70,
                                        .rate = random(),
                                        .rtt_us = random() % 1000,
                                        .arrival_route = 1};
    timed_ring_add_sample(ring, &sample);
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        (void) fputs("usage: crowd JOB FIRST COUNT RANKS [busy|stuck]\n", stderr);
        return 2;
    }
    const long count = strtol(argv[3], NULL, 10);
    timed_ring_t rings[count];

    epoch_ns = timed_clock_wall_offset_ns();
    const int64_t start_ns = epoch_ns + timed_monotonic_ns() - 100 * TIMED_NS_PER_S;
    for (long i = 0; i < count; i++) {
        make_ring(&rings[i], argv, (int32_t) (strtol(argv[2], NULL, 10) + i), start_ns);
        if (argc < 6 || 0 != strcmp("stuck", argv[5])) {
            work(&rings[i], epoch_ns + timed_monotonic_ns());
        }
    }
    const pid_t keeper = fork();
    if (0 != keeper) {
        return printf("%d\n", keeper) < 0 || keeper < 0;
    }
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    while (argc > 5 && 0 == strcmp("stuck", argv[5])) {
        pause();
    }
    for (int64_t period = 0;; usleep(STEP_NS / 1000)) {
        const int64_t now_ns = timed_monotonic_ns();
        for (long i = 0; i < count; i++) {
            work(&rings[i], epoch_ns + now_ns);
            if (period != now_ns / TIMED_SAMPLE_PERIOD_NS) {
                take_samples(&rings[i], epoch_ns + now_ns);
            }
        }
        period = now_ns / TIMED_SAMPLE_PERIOD_NS;
    }
}
