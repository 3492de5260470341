#include "gate/use.h"

#include "opal/timed/clock.h"
#include "opal/timed/ports.h"

#include <string.h>

/*
 * A host's ranks make their rings within this of each other. Any that has none by then is untimed.
 */
#define START_UP_NS (5 * TIMED_NS_PER_S)

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)

/* What one rank's page says. Instants are on its timeline. */
typedef struct {
    bool unobserved;
    bool spans_hosts;
    bool unpromising;
    bool busy;        /* It has bytes under way, or is in a call that may wait on this rail. */
    uint64_t routes;  /* Those on the rail that it has used. */
    bool has_network; /* It has used some rail that leaves the host. */
    int32_t host_ranks;
    int64_t start_ns;
    int64_t used_ns;
    int64_t epoch_offset_ns;
} reading_t;

static int64_t later(int64_t one_ns, int64_t other_ns)
{
    return one_ns > other_ns ? one_ns : other_ns;
}

/* The subtraction is unsigned, as a damaged page could make it overflow. */
static int64_t monotonic_ns(const reading_t *reading, int64_t instant_ns)
{
    return (int64_t) ((uint64_t) instant_ns - (uint64_t) reading->epoch_offset_ns);
}

static bool may_be_on(const timed_route_t *route, const char *rail)
{
    /* What cannot be placed may be on any rail that leaves the host. */
    if (0 == strncmp(TIMED_UNKNOWN_RAIL, route->rail, sizeof(route->rail))) {
        return 0 != strcmp("lo", rail);
    }
    return '\0' == *rail ? 0 != (route->flags & TIMED_ROUTE_NETWORK)
                         : 0 == strncmp(rail, route->rail, sizeof(route->rail));
}

static void learn_routes(timed_watched_rank_t *rank, const char *rail)
{
    const timed_status_page_t *page = rank->mapping.memory;
    /* Pairs with the release that publishes a route. */
    const uint32_t count = atomic_load_explicit(&page->route_count, memory_order_acquire);

    for (uint32_t i = rank->routes_known; i < count && i < TIMED_MAX_ROUTES; i++) {
        const timed_route_t *route = &page->routes[i];
        const bool network = 0 != (route->flags & TIMED_ROUTE_NETWORK);
        rank->network |= (uint64_t) network << i;
        rank->on_rail |= (uint64_t) may_be_on(route, rail) << i;
        rank->routes_known = i + 1;
    }
}

/* In these two, a load that shows the end of a use acquires, so its instant is seen too. */
static bool is_busy_with_calls(const timed_status_page_t *page, int64_t *used_ns)
{
    /* A call that gets an entry is shown there before it leaves this count. */
    if (0 != atomic_load_explicit(&page->unseen_holds, memory_order_acquire)) {
        return true;
    }
    const uint32_t count = LOAD(page->activity_count);

    for (uint32_t i = 0; i < count && i < TIMED_MAX_ACTIVITIES; i++) {
        const timed_activity_t *activity = &page->activities[i];
        if (0 != atomic_load_explicit(&activity->since_ns, memory_order_acquire)
            && 0 != (LOAD(activity->what) >> 8 & TIMED_CALL_IS_BUSY)) {
            return true;
        }
        *used_ns = later(*used_ns, LOAD(activity->remote_end_ns));
    }
    return false;
}

static bool is_busy_with_bytes(const timed_route_t *route, int64_t *used_ns)
{
    const timed_route_totals_t *totals = &route->totals;
    const bool busy
        = (int64_t) atomic_load_explicit(&totals->occupied_sockets, memory_order_acquire) > 0
          || (int64_t) LOAD(totals->transfers) > 0
          || (0 != (route->flags & TIMED_ROUTE_POLLED)
              && timed_route_backlog_bytes(totals) >= TIMED_BACKLOG_BYTES);
    *used_ns = later(*used_ns, later(LOAD(totals->last_use_ns), LOAD(totals->last_wire_ns)));
    return busy;
}

static reading_t read_page(timed_watched_rank_t *rank, const char *rail)
{
    const timed_status_page_t *page = rank->mapping.memory;

    learn_routes(rank, rail);
    if (TIMED_PAGE_FINISHED == LOAD(page->state)) {
        return (reading_t){0};
    }
    reading_t reading = {.unobserved = timed_status_hides_traffic(page),
                         .spans_hosts = page->host_ranks < page->ranks,
                         .unpromising = !timed_level_has_records(page->level),
                         .host_ranks = page->host_ranks,
                         .start_ns = page->start_ns,
                         .used_ns = page->start_ns,
                         .epoch_offset_ns = page->epoch_offset_ns};

    for (uint64_t rest = rank->network | rank->on_rail; 0 != rest; rest &= rest - 1) {
        const uint64_t route = rest & -rest;
        const timed_route_t *shown = &page->routes[__builtin_ctzll(rest)];
        if (0 != (route & rank->on_rail)) {
            reading.busy = is_busy_with_bytes(shown, &reading.used_ns) || reading.busy;
        }
        if (0 != LOAD(shown->totals.last_use_ns)) {
            reading.routes |= route & rank->on_rail;
            reading.has_network = reading.has_network || 0 != (route & rank->network);
        }
    }
    if (0 != (rank->network & (reading.has_network ? reading.routes : rank->on_rail))) {
        reading.busy = is_busy_with_calls(page, &reading.used_ns) || reading.busy;
    }
    return reading;
}

static reading_t read_rank(const timed_watched_job_t *job, timed_watched_rank_t *rank,
                           const char *rail)
{
    if (!timed_watched_is_local(job, rank)) {
        return (reading_t){0};
    }
    if (NULL == rank->mapping.memory) {
        return (reading_t){.unobserved = true};
    }
    timed_guard_enter(&rank->mapping);
    const reading_t reading = read_page(rank, rail);
    timed_guard_leave();
    return 0 != rank->mapping.shrank ? (reading_t){.unobserved = true} : reading;
}

static void add(timed_use_t *use, timed_rail_state_t state, int64_t used_ns)
{
    use->state = state > use->state ? state : use->state;
    use->used_ns = later(use->used_ns, used_ns);
    use->may_use_rail = true;
}

/* Whether a rank that has used no network could yet wait on the rail. */
static bool is_undecided(const timed_watched_rank_t *rank, const reading_t *reading)
{
    return !reading->has_network && reading->spans_hosts && 0 != (rank->on_rail & rank->network);
}

timed_use_t timed_use_of_job(timed_watched_job_t *job, const char *rail, int64_t now_ns)
{
    const int rings = job->rings;
    timed_use_t use = {0};
    timed_use_t undecided = {0};
    bool has_network = false;

    for (timed_watched_rank_t *rank = job->ranks; NULL != rank; rank = rank->next) {
        const reading_t reading = read_rank(job, rank, rail);
        const timed_rail_state_t state = reading.busy ? TIMED_RAIL_BUSY : TIMED_RAIL_FREE;

        if (reading.unobserved) {
            add(&use, TIMED_RAIL_UNOBSERVED, 0);
        } else if (reading.spans_hosts && rings - rank->strangers < reading.host_ranks) {
            const bool is_starting
                = monotonic_ns(&reading, reading.start_ns) > now_ns - START_UP_NS;
            add(&use, is_starting ? TIMED_RAIL_BUSY : TIMED_RAIL_UNOBSERVED, 0);
        } else if (0 != reading.routes || is_undecided(rank, &reading)) {
            add(0 != reading.routes ? &use : &undecided, state,
                monotonic_ns(&reading, reading.used_ns));
        }
        has_network = has_network || reading.has_network;
        use.unpromising = use.unpromising || reading.unpromising;
    }
    /*
     * Such a rank waits on the rails that the host's other ranks use, or on all if they use none.
     */
    if (undecided.may_use_rail && (use.may_use_rail || !has_network)) {
        add(&use, undecided.state, undecided.used_ns);
    }
    if (use.may_use_rail && use.used_ns > now_ns - TIMED_MIN_GAP_NS) {
        add(&use, TIMED_RAIL_BUSY, 0);
    }
    return use;
}

static int64_t promised_for_route(const timed_watched_job_t *job, timed_watched_rank_t *rank,
                                  int route, int64_t used_ns)
{
    const timed_status_page_t *page = rank->mapping.memory;
    char host[sizeof(page->host)] = "";
    char rail[TIMED_RAIL_NAME_MAX] = "";

    timed_guard_enter(&rank->mapping);
    memcpy(host, page->host, sizeof(host) - 1);
    memcpy(rail, page->routes[route].rail, sizeof(rail) - 1);
    timed_guard_leave();
    return timed_promises_until_ns(&job->promises, host, rail, used_ns);
}

int64_t timed_use_promised_until_ns(timed_watched_job_t *job, const char *rail)
{
    int64_t undecided_ns = 0;
    int64_t until_ns = INT64_MAX;

    for (timed_watched_rank_t *rank = job->ranks; NULL != rank; rank = rank->next) {
        const reading_t reading = read_rank(job, rank, rail);
        undecided_ns = later(undecided_ns, is_undecided(rank, &reading) ? reading.used_ns : 0);
    }
    for (timed_watched_rank_t *rank = job->ranks; NULL != rank; rank = rank->next) {
        const reading_t reading = read_rank(job, rank, rail);
        for (uint64_t rest = reading.routes; 0 != rest; rest &= rest - 1) {
            const int64_t route_ns = promised_for_route(job, rank, __builtin_ctzll(rest),
                                                        later(reading.used_ns, undecided_ns));
            if (0 == route_ns || reading.busy) {
                return 0;
            }
            if (monotonic_ns(&reading, route_ns) < until_ns) {
                until_ns = monotonic_ns(&reading, route_ns);
            }
        }
    }
    return INT64_MAX == until_ns ? 0 : until_ns;
}

/* A put's target sees nothing of it, so the bytes that a rank asked for are counted instead. */
static uint64_t bytes_of_route(const timed_route_totals_t *totals)
{
    uint64_t bytes = LOAD(totals->put_requested_bytes);

    for (int class_ = TIMED_CLASS_CONTROL; class_ <= TIMED_CLASS_DATA; class_++) {
        bytes += LOAD(totals->sent_bytes[class_]) + LOAD(totals->received_bytes[class_]);
        bytes
            += TIMED_PACKET_OVERHEAD_BYTES
               * (LOAD(totals->sent_fragments[class_]) + LOAD(totals->received_fragments[class_]));
    }
    return bytes;
}

uint64_t timed_use_bytes(timed_watched_job_t *job, const char *rail)
{
    uint64_t bytes = 0;

    for (timed_watched_rank_t *rank = job->ranks; NULL != rank; rank = rank->next) {
        const timed_status_page_t *page = rank->mapping.memory;
        for (uint64_t rest = read_rank(job, rank, rail).routes; 0 != rest; rest &= rest - 1) {
            timed_guard_enter(&rank->mapping);
            bytes += bytes_of_route(&page->routes[__builtin_ctzll(rest)].totals);
            timed_guard_leave();
        }
    }
    return bytes;
}

static uint64_t rdma_bytes_of(const timed_status_page_t *page, const char *rail)
{
    /* Pairs with the release that publishes a route. */
    const uint32_t count = atomic_load_explicit(&page->route_count, memory_order_acquire);
    uint64_t bytes = 0;

    for (uint32_t i = 0; i < count && i < TIMED_MAX_ROUTES; i++) {
        const timed_route_t *route = &page->routes[i];
        if (0 == (route->flags & (TIMED_ROUTE_STAMPED | TIMED_ROUTE_POLLED))
            && may_be_on(route, rail)) {
            bytes += bytes_of_route(&route->totals);
        }
    }
    return bytes;
}

uint64_t timed_use_rdma_bytes(timed_watched_job_t *job, const char *rail)
{
    uint64_t bytes = 0;

    for (timed_watched_rank_t *rank = job->ranks; NULL != rank; rank = rank->next) {
        if (timed_watched_is_local(job, rank) && NULL != rank->mapping.memory) {
            timed_guard_enter(&rank->mapping);
            bytes += rdma_bytes_of(rank->mapping.memory, rail);
            timed_guard_leave();
        }
    }
    return bytes;
}

bool timed_use_has_rail(timed_watched_job_t *job, const char *rail)
{
    uint64_t routes = 0;

    for (timed_watched_rank_t *rank = job->ranks; NULL != rank; rank = rank->next) {
        (void) read_rank(job, rank, rail);
        routes |= rank->on_rail & rank->network;
    }
    return 0 != routes;
}
