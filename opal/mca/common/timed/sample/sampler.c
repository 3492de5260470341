#include "opal_config.h"

#include "opal/mca/common/timed/sample/sampler.h"

#include "opal/mca/common/timed/common_timed_recording.h"
#include "opal/mca/common/timed/sample/troubles.h"

#include <sys/param.h>

/*
 * While a rank writes no record and waits for under this part of the time, its periods are summed,
 * for up to so long. One that also sleeps has nothing to say until it wakes.
 */
#define CALM_PART 50
#define MAX_CALM_NS (5 * TIMED_NS_PER_S)
#define ASLEEP_PART 100

static struct {
    bool is_open;
    int64_t due_ns;    /* On CLOCK_MONOTONIC. */
    int64_t looked_ns; /* On the timeline. */
    uint64_t head;     /* The ring's at that look, as is this: */
    uint64_t route_fragments[TIMED_MAX_ROUTES];
    timed_sample_t calm; /* Its type is 0 if there is none. */
} sampler;

static int64_t now_ns(void)
{
    return timed_clock_exact_ns(&opal_common_timed.clock);
}

static uint64_t load(const _Atomic uint64_t *total)
{
    return atomic_load_explicit(total, memory_order_relaxed);
}

void opal_common_timed_sampler_publish(const timed_sample_t *sample)
{
    opal_common_timed_recording_add_sample(sample,
                                           timed_ring_add_sample(&opal_common_timed.ring, sample));
}

static void add_to_page(_Atomic int64_t *total, int64_t more, uint32_t flag)
{
    if (more >= 0) {
        atomic_fetch_add_explicit(total, more, memory_order_relaxed);
        atomic_fetch_or_explicit(&opal_common_timed.ring.page->sampled, flag, memory_order_relaxed);
    }
}

static void publish_rank(const timed_sample_t *sample)
{
    timed_status_page_t *page = opal_common_timed.ring.page;

    add_to_page(&page->cpu_wait_ns, sample->rank.wait_ns, TIMED_SAMPLED_CPU_WAIT);
    add_to_page(&page->throttled_ns, sample->rank.throttled_ns, TIMED_SAMPLED_THROTTLING);
    opal_common_timed_sampler_publish(sample);
}

static void end_calm(void)
{
    if (0 != sampler.calm.type) {
        publish_rank(&sampler.calm);
        sampler.calm.type = 0;
    }
}

static void add_calm(const timed_sample_t *sample)
{
    timed_sample_t *calm = &sampler.calm;

    if (0 == calm->type) {
        *calm = *sample;
        return;
    }
    calm->time_ns = sample->time_ns;
    opal_common_timed_add_known(&calm->rank.wait_ns, sample->rank.wait_ns);
    opal_common_timed_add_known(&calm->rank.all_wait_ns, sample->rank.all_wait_ns);
    opal_common_timed_add_known(&calm->rank.run_ns, sample->rank.run_ns);
    opal_common_timed_add_known(&calm->rank.all_run_ns, sample->rank.all_run_ns);
    opal_common_timed_add_known(&calm->rank.throttled_ns, sample->rank.throttled_ns);
    opal_common_timed_add_known(&calm->rank.stolen_ns, sample->rank.stolen_ns);
    opal_common_timed_add_known(&calm->rank.busy_ns, sample->rank.busy_ns);
}

static bool is_asleep(const timed_sample_t *sample)
{
    return sample->rank.run_ns < (sample->time_ns - sample->from_ns) / ASLEEP_PART;
}

/* A mask of the routes to other hosts that have carried something since the last call. */
static uint64_t used_routes(void)
{
    const timed_status_page_t *page = opal_common_timed.ring.page;
    /* Pairs with the release that publishes a route. */
    const uint32_t count = atomic_load_explicit(&page->route_count, memory_order_acquire);
    uint64_t used = 0;

    for (uint32_t i = 0; i < count; i++) {
        const timed_route_totals_t *totals = &page->routes[i].totals;
        if (0 == (page->routes[i].flags & TIMED_ROUTE_NETWORK)) {
            continue;
        }
        /* A fragment that is only posted may be waiting for its connection. */
        const uint64_t fragments = load(&totals->completed) - load(&totals->failed)
                                   + load(&totals->received_fragments[TIMED_CLASS_CONTROL])
                                   + load(&totals->received_fragments[TIMED_CLASS_DATA]);
        used |= (uint64_t) (fragments > sampler.route_fragments[i]) << i;
        sampler.route_fragments[i] = fragments;
    }
    return used;
}

static void sample_all(bool is_last)
{
    const uint64_t head = load(&opal_common_timed.ring.page->head);
    const uint64_t used = used_routes();
    timed_sample_t sample = {.peer = TIMED_NO_RANK, .from_ns = sampler.looked_ns};

    sample.time_ns = sampler.looked_ns = now_ns();
    /* A byte that is sent between these two is then the job's before it is the rail's. */
    const bool has_host = opal_common_timed_rails_sample(&sample, is_last);
    const uint64_t sampled = opal_common_timed_connections_sample(&sample, is_last);

    sample.type = TIMED_SAMPLE_RANK;
    sample.rank.unsampled_routes = used & ~sampled;
    opal_common_timed_cores_read(&sample.rank, has_host);
    /* Totals do not show when the rank was calm. */
    const bool is_calm = !is_last && opal_common_timed.recording && head == sampler.head
                         && 0 == used
                         && sample.rank.wait_ns < (sample.time_ns - sample.from_ns) / CALM_PART;
    if (!is_calm || is_asleep(&sample) != is_asleep(&sampler.calm)) {
        end_calm();
    }
    sampler.head = head;
    if (!is_calm) {
        publish_rank(&sample);
        return;
    }
    add_calm(&sample);
    if (sample.time_ns - sampler.calm.from_ns >= MAX_CALM_NS && !is_asleep(&sampler.calm)) {
        end_calm();
    }
}

static int64_t next_turn_ns(int64_t monotonic_ns)
{
    return monotonic_ns + TIMED_SAMPLE_PERIOD_NS - monotonic_ns % TIMED_SAMPLE_PERIOD_NS;
}

bool opal_common_timed_sampler_open(void)
{
    timed_sample_t blank = {.peer = TIMED_NO_RANK};

    memset(&sampler, 0, sizeof(sampler));
    if (0 == opal_common_timed.ring.sample_capacity) {
        return false;
    }
    sampler.is_open = true;
    opal_common_timed_attempts_begin();
    sampler.head = UINT64_MAX;
    sampler.due_ns = next_turn_ns(timed_monotonic_ns());
    blank.from_ns = blank.time_ns = sampler.looked_ns = now_ns();
    opal_common_timed_cores_open();
    opal_common_timed_cores_read(&blank.rank, opal_common_timed_rails_sample(&blank, false));
    add_to_page(&opal_common_timed.ring.page->cpu_wait_ns, blank.rank.wait_ns < 0 ? -1 : 0,
                TIMED_SAMPLED_CPU_WAIT);
    return true;
}

int opal_common_timed_sampler_tick(void)
{
    int64_t monotonic_ns = timed_monotonic_ns();

    if (monotonic_ns >= sampler.due_ns) {
        sample_all(false);
        opal_common_timed_attempts_look();
        opal_common_timed_troubles_probe();
        monotonic_ns = timed_monotonic_ns();
        sampler.due_ns = next_turn_ns(monotonic_ns);
    }
    return (int) ((MIN(sampler.due_ns, opal_common_timed_backlog_tick(monotonic_ns)) - monotonic_ns)
                  / TIMED_NS_PER_MS)
           + 1;
}

void opal_common_timed_sampler_close(void)
{
    if (sampler.is_open) {
        sample_all(true);
        opal_common_timed_attempts_end();
        opal_common_timed_troubles_end();
        sampler.is_open = false;
    }
}
