/* Free or busy, from the status pages; and for how long, from the records. */
#include "timed.h"

#include "gate/promises.h"
#include "gate/traffic.h"
#include "gate/watcher.h"
#include "opal/timed/clock.h"
#include "opal/timed/rail.h"
#include "opal/timed/record.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WAIT_STEP_NS 250000

/* The headers of a fragment's packet and of its acknowledgement. */
#define PACKET_OVERHEAD_BYTES 150

struct timed_gate {
    timed_watcher_t watcher;
    timed_promises_t promises;
    timed_traffic_t traffic;
    uint64_t accounted_bytes;
    char rail[TIMED_RAIL_NAME_MAX]; /* Empty for all. */
    timed_gate_view_t view;
};

/* What a rank's page says of the gate's rail. */
typedef struct {
    timed_rail_state_t state;
    uint64_t routes; /* Those on the rail that it uses or may use; 0 if it has no part in it. */
    int64_t used_ns; /* On CLOCK_MONOTONIC. */
} use_t;

static int64_t now_ns(void)
{
    return timed_clock_read_ns(CLOCK_MONOTONIC);
}

static int64_t later(int64_t one_ns, int64_t other_ns)
{
    return one_ns > other_ns ? one_ns : other_ns;
}

static uint32_t route_count(const timed_gate_t *gate, timed_watched_t *rank)
{
    const timed_status_page_t *page = rank->mapping.memory;
    /* Pairs with the release that publishes a route. */
    uint32_t count = atomic_load_explicit(&page->route_count, memory_order_acquire);

    for (; rank->routes_known < count && rank->routes_known < TIMED_MAX_ROUTES;
         rank->routes_known++) {
        const timed_route_t *route = &page->routes[rank->routes_known];
        const bool ours = '\0' == *gate->rail
                              ? 0 != (route->flags & TIMED_ROUTE_NETWORK)
                              : 0 == strncmp(gate->rail, route->rail, sizeof(route->rail));
        rank->routes |= (uint64_t) ours << rank->routes_known;
    }
    return rank->routes_known;
}

/* The loads that show an end acquire the instant of that end. */
static bool is_held_by_calls(const timed_status_page_t *page, int64_t *used_ns)
{
    uint32_t count = atomic_load_explicit(&page->activity_count, memory_order_relaxed);

    for (uint32_t i = 0; i < count && i < TIMED_MAX_ACTIVITIES; i++) {
        const timed_activity_t *activity = &page->activities[i];
        if (0 != atomic_load_explicit(&activity->since_ns, memory_order_acquire)
            && 0
                   != (atomic_load_explicit(&activity->what, memory_order_relaxed) >> 8
                       & TIMED_CALL_IS_HOLDING)) {
            return true;
        }
        *used_ns
            = later(*used_ns, atomic_load_explicit(&activity->remote_end_ns, memory_order_relaxed));
    }
    return false;
}

static bool is_held_by_bytes(const timed_route_totals_t *totals, int64_t *used_ns)
{
    const bool held
        = (int64_t) atomic_load_explicit(&totals->occupied_sockets, memory_order_acquire) > 0
          || (int64_t) atomic_load_explicit(&totals->transfers, memory_order_relaxed) > 0;
    *used_ns = later(*used_ns, atomic_load_explicit(&totals->last_use_ns, memory_order_relaxed));
    *used_ns = later(*used_ns, atomic_load_explicit(&totals->last_wire_ns, memory_order_relaxed));
    return held;
}

/* The caller guards the page. */
static use_t read_page(const timed_gate_t *gate, timed_watched_t *rank)
{
    const timed_status_page_t *page = rank->mapping.memory;
    use_t use = {.state = TIMED_RAIL_FREE};
    uint64_t network = 0;
    uint64_t used = 0;
    bool held = false;

    if (TIMED_PAGE_FINISHED == atomic_load_explicit(&page->state, memory_order_relaxed)) {
        return use;
    }
    if ('\0' != page->unobserved[0]) {
        return (use_t){.state = TIMED_RAIL_UNOBSERVED, .routes = 1};
    }
    for (uint32_t i = 0, count = route_count(gate, rank); i < count; i++) {
        const timed_route_t *route = &page->routes[i];
        network |= (uint64_t) (0 != (route->flags & TIMED_ROUTE_NETWORK)) << i;
        used |= (uint64_t) (0
                            != atomic_load_explicit(&route->totals.last_use_ns,
                                                    memory_order_relaxed))
                << i;
        if (0 != (rank->routes >> i & 1)) {
            held = is_held_by_bytes(&route->totals, &use.used_ns) || held;
        }
    }
    /* A call may wait on any rail that the rank has used, or on all while it has used none. */
    uint64_t of_calls = 0 != (used & network) ? used & network : network;
    of_calls = page->host_ranks < page->ranks || 0 != (used & network) ? of_calls : 0;
    if (0 != (of_calls & rank->routes)) {
        held = held || is_held_by_calls(page, &use.used_ns);
    }
    use.routes = (of_calls | used) & rank->routes;
    use.used_ns = (int64_t) ((uint64_t) later(use.used_ns, page->start_ns)
                             - (uint64_t) page->epoch_offset_ns);
    use.state = held ? TIMED_RAIL_BUSY : TIMED_RAIL_FREE;
    return use;
}

static use_t use_of(const timed_gate_t *gate, timed_watched_t *rank)
{
    const use_t unobserved = {.state = TIMED_RAIL_UNOBSERVED, .routes = 1};

    if (NULL == rank->mapping.memory) {
        return unobserved;
    }
    timed_guard_enter(&rank->mapping);
    use_t use = read_page(gate, rank);
    timed_guard_leave();
    return 0 != rank->mapping.shrank ? unobserved : use;
}

/* The caller holds the watcher's lock. */
static use_t use_by_all(const timed_gate_t *gate)
{
    use_t all = {.state = TIMED_RAIL_FREE, .used_ns = INT64_MIN};

    for (timed_watched_t *rank = gate->watcher.ranks; NULL != rank; rank = rank->next) {
        use_t use = use_of(gate, rank);
        if (0 != use.routes) {
            all.state = use.state > all.state ? use.state : all.state;
            all.used_ns = later(all.used_ns, use.used_ns);
            all.routes = 1;
        }
    }
    if (TIMED_RAIL_FREE == all.state && all.used_ns > now_ns() - TIMED_MIN_GAP_NS) {
        all.state = TIMED_RAIL_BUSY;
    }
    return all;
}

timed_rail_state_t timed_gate_state(timed_gate_t *gate)
{
    pthread_mutex_lock(&gate->watcher.lock);
    timed_rail_state_t state = use_by_all(gate).state;
    pthread_mutex_unlock(&gate->watcher.lock);
    return state;
}

static bool is_first_of_job(const timed_gate_t *gate, const timed_watched_t *rank)
{
    timed_watched_t *other = gate->watcher.ranks;
    while (other != rank
           && (0 != strcmp(other->job, rank->job) || 0 == use_of(gate, other).routes)) {
        other = other->next;
    }
    return other == rank;
}

/* Until when a rank's job leaves all of that rank's routes on the rail alone. */
static int64_t promised_until_ns(const timed_gate_t *gate, timed_watched_t *rank, use_t use)
{
    const timed_status_page_t *page = rank->mapping.memory;
    int64_t until_ns = INT64_MAX;

    for (uint64_t rest = use.routes; 0 != rest && 0 != until_ns; rest &= rest - 1) {
        char rail[TIMED_RAIL_NAME_MAX] = "";
        timed_guard_enter(&rank->mapping);
        memcpy(rail, page->routes[__builtin_ctzll(rest)].rail, sizeof(rail) - 1);
        const int64_t epoch_offset_ns = page->epoch_offset_ns;
        timed_guard_leave();
        const int64_t rail_ns = timed_promises_until_ns(&gate->promises, rank->job, rail,
                                                        use.used_ns, epoch_offset_ns);
        until_ns = rail_ns < until_ns ? rail_ns : until_ns;
    }
    return until_ns;
}

/* A put's target sees nothing of it, so the bytes that a rank asked for are counted instead. */
static uint64_t known_bytes(const timed_gate_t *gate)
{
    uint64_t bytes = gate->accounted_bytes;

    for (timed_watched_t *rank = gate->watcher.ranks; NULL != rank; rank = rank->next) {
        const timed_status_page_t *page = rank->mapping.memory;
        timed_guard_enter(&rank->mapping);
        for (uint64_t rest = rank->routes; 0 != rest; rest &= rest - 1) {
            const timed_route_totals_t *totals = &page->routes[__builtin_ctzll(rest)].totals;
            bytes += totals->invited_bytes;
            for (int class_ = TIMED_CLASS_CONTROL; class_ <= TIMED_CLASS_DATA; class_++) {
                bytes += totals->sent_bytes[class_] + totals->received_bytes[class_]
                         + PACKET_OVERHEAD_BYTES
                               * (totals->sent_fragments[class_]
                                  + totals->received_fragments[class_]);
            }
        }
        timed_guard_leave();
    }
    return bytes;
}

const timed_gate_view_t *timed_gate_look(timed_gate_t *gate)
{
    timed_gate_view_t *view = &gate->view;
    int64_t until_ns = INT64_MAX;

    pthread_mutex_lock(&gate->watcher.lock);
    view->jobs = 0;
    for (timed_watched_t *rank = gate->watcher.ranks; NULL != rank; rank = rank->next) {
        if (0 != use_of(gate, rank).routes && is_first_of_job(gate, rank)) {
            timed_promises_want(&gate->promises, rank->job);
            view->jobs++;
        }
    }
    timed_promises_update(&gate->promises, gate->watcher.dir);

    const use_t all = use_by_all(gate);
    for (timed_watched_t *rank = gate->watcher.ranks; TIMED_RAIL_FREE == all.state && NULL != rank;
         rank = rank->next) {
        const use_t use = use_of(gate, rank);
        const int64_t rank_ns
            = TIMED_RAIL_FREE == use.state ? promised_until_ns(gate, rank, use) : 0;
        until_ns = rank_ns < until_ns ? rank_ns : until_ns;
    }
    const int64_t at_ns = now_ns();
    if ('\0' != *gate->rail && timed_traffic_is_due(&gate->traffic, at_ns)) {
        timed_traffic_sample(&gate->traffic, gate->rail, known_bytes(gate), at_ns);
    }
    pthread_mutex_unlock(&gate->watcher.lock);

    view->state = all.state;
    view->foreign_rate = timed_traffic_foreign_rate(&gate->traffic);
    if (TIMED_RAIL_FREE != all.state) {
        view->idle_ns = view->promised_ns = 0;
    } else if (0 == all.routes || INT64_MAX == until_ns) {
        view->idle_ns = view->promised_ns = TIMED_ENDLESS_NS;
    } else {
        view->idle_ns = at_ns - later(all.used_ns, 0);
        view->promised_ns = until_ns > at_ns ? until_ns - at_ns : 0;
    }
    return view;
}

int timed_gate_wait(timed_gate_t *gate, int64_t length_ns, int64_t timeout_ns)
{
    const int64_t start_ns = now_ns();

    for (;;) {
        const timed_gate_view_t *view = timed_gate_look(gate);
        if (TIMED_RAIL_FREE == view->state && view->promised_ns >= length_ns) {
            return 0;
        }
        if (timeout_ns >= 0 && now_ns() - start_ns >= timeout_ns) {
            return -EAGAIN;
        }
        if (0 != nanosleep(&(struct timespec){.tv_nsec = WAIT_STEP_NS}, NULL)) {
            return -errno;
        }
    }
}

void timed_gate_account(timed_gate_t *gate, uint64_t bytes)
{
    gate->accounted_bytes += bytes;
}

static bool some_job_has_rail(timed_gate_t *gate)
{
    uint64_t routes = 0;

    pthread_mutex_lock(&gate->watcher.lock);
    for (timed_watched_t *rank = gate->watcher.ranks; NULL != rank; rank = rank->next) {
        (void) use_of(gate, rank);
        routes |= rank->routes;
    }
    pthread_mutex_unlock(&gate->watcher.lock);
    return 0 != routes;
}

int timed_gate_open(const char *dir, const char *rail, timed_gate_t **gate)
{
    if (NULL != rail && ('\0' == *rail || strlen(rail) >= TIMED_RAIL_NAME_MAX)) {
        return -ENODEV;
    }
    timed_gate_t *opened = calloc(1, sizeof(*opened));
    if (NULL == opened) {
        return -ENOMEM;
    }
    const bool is_device = NULL == rail || timed_rail_of_device(rail, opened->rail);
    int rc = timed_watcher_start(&opened->watcher, dir);
    if (0 != rc) {
        free(opened);
        return rc;
    }
    if (!is_device && !some_job_has_rail(opened)) {
        timed_gate_close(opened);
        return -ENODEV;
    }
    *gate = opened;
    return 0;
}

void timed_gate_close(timed_gate_t *gate)
{
    if (NULL != gate) {
        timed_promises_clear(&gate->promises);
        timed_watcher_stop(&gate->watcher);
        free(gate);
    }
}
