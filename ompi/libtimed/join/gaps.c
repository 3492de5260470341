#include "join/gaps.h"

#include "gate/predictor.h"
#include "opal/timed/map.h"
#include "opal/timed/join/queue.h"
#include "opal/timed/ports.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Two ranks' samples of a port that are closer than this may be out of order. */
#define LEAST_SPAN_NS (TIMED_PORT_PERIOD_NS / 4)

/* No rank samples its ports this seldom, so no gap waits for a sample after this long. */
#define LONGEST_SPAN_NS (1000 * TIMED_PORT_PERIOD_NS)

/* What the counters of a rail's RDMA ports say. A span is the time between two samples. */
typedef struct {
    timed_port_audit_t audit;
    uint64_t observed_bytes; /* In the present span. */
    int64_t used_ns;         /* The end of the latest span with traffic that nothing explains. */
    timed_gap_t *held;       /* The gaps that have ended in the present span. */
    size_t held_count;
    size_t held_room;
} ports_t;

typedef struct host {
    char name[sizeof(((timed_status_page_t *) NULL)->host)];
    struct rail *rails;
    int64_t unobserved_until_ns; /* No gap begins before this, as records are missing. */
    int unobserved;   /* Its ranks that write no records, or whose call state is unknown. */
    int64_t missing;  /* Its ranks that have not been added, of the worlds that span hosts. */
    bool has_network; /* Some rank has used a rail that leaves it. */
} host_t;

typedef struct rail {
    char name[TIMED_RAIL_NAME_MAX];
    host_t *host;
    struct rail *next;
    timed_predictor_t *predictor;
    int64_t used_ns; /* The end of its latest use, or 0 before the first. */
    int busy_count;  /* The sockets, transfers and calls that keep it busy now. */
    bool was_used;
    bool is_unknown; /* Its fragments may have taken any rail. */
    bool continuous; /* No record has been lost since the predictor last learned. */
    ports_t ports;
} rail_t;

typedef struct {
    rail_t *rail;   /* NULL until it is needed, and for shared memory. */
    int busy_count; /* This rank's part of the rail's. */
} route_t;

struct timed_gaps_rank {
    timed_gaps_t *all;
    host_t *host;
    const timed_status_page_t *page;
    uint64_t used;           /* The network routes that it has used, as a mask. */
    uint64_t awaited_routes; /* Those that its calls keep busy. */
    uint64_t rndv_bytes;     /* The length in its latest RNDV_HEADER. */
    int calls;
    bool call_state_unknown; /* Records were lost, and it may be in a call whose beginning was among
                                them. */
    route_t routes[TIMED_MAX_ROUTES];
};
typedef struct timed_gaps_rank rank_t;

typedef struct {
    timed_queued_t queued;
    timed_gap_t row;
} entry_t;

struct timed_gaps {
    timed_map_t hosts;
    timed_map_t worlds; /* For each host and world, how many ranks are missing. */
    rail_t **rails;
    size_t rail_count;
    timed_queue_t rows;
    timed_gap_t open;
    int error;
};

timed_gaps_t *timed_gaps_new(void)
{
    return calloc(1, sizeof(timed_gaps_t));
}

void timed_gaps_free(timed_gaps_t *gaps)
{
    if (NULL == gaps) {
        return;
    }
    for (size_t i = 0; i < gaps->rail_count; i++) {
        timed_predictor_free(gaps->rails[i]->predictor);
        free(gaps->rails[i]->ports.held);
        free(gaps->rails[i]);
    }
    free(gaps->rails);
    timed_map_clear(&gaps->hosts, free);
    timed_map_clear(&gaps->worlds, free);
    timed_queue_clear(&gaps->rows);
    free(gaps);
}

static bool count_rank(timed_gaps_t *gaps, host_t *host, const timed_status_page_t *page)
{
    const uint64_t key
        = timed_hash_bytes(timed_hash((uint32_t) page->first_rank), page->host, strlen(page->host));
    int32_t *missing = timed_map_get(&gaps->worlds, key);

    if (NULL == missing) {
        missing = malloc(sizeof(*missing));
        if (NULL == missing || 0 != timed_map_put(&gaps->worlds, key, missing)) {
            free(missing);
            return false;
        }
        *missing = page->host_ranks > 0 && page->host_ranks < page->ranks ? page->host_ranks : 0;
        host->missing += *missing;
    }
    if (*missing > 0) {
        (*missing)--;
        host->missing--;
    }
    return true;
}

timed_gaps_rank_t *timed_gaps_add_rank(timed_gaps_t *gaps, const timed_status_page_t *page)
{
    const uint64_t key = timed_hash_bytes(0, page->host, strlen(page->host));
    host_t *host = timed_map_get(&gaps->hosts, key);

    if (NULL == host) {
        host = calloc(1, sizeof(*host));
        if (NULL == host || 0 != timed_map_put(&gaps->hosts, key, host)) {
            free(host);
            return NULL;
        }
        memcpy(host->name, page->host, sizeof(host->name));
    }
    rank_t *rank = count_rank(gaps, host, page) ? calloc(1, sizeof(*rank)) : NULL;
    if (NULL != rank) {
        *rank = (rank_t){.all = gaps, .host = host, .page = page};
        host->unobserved
            += timed_status_hides_traffic(page) || !timed_level_has_records(page->level);
    }
    return rank;
}

void timed_gaps_drop_rank(timed_gaps_rank_t *rank)
{
    free(rank);
}

static rail_t *new_rail(timed_gaps_t *gaps, host_t *host, const char *name)
{
    rail_t **rails = reallocarray(gaps->rails, gaps->rail_count + 1, sizeof(rail_t *));
    rail_t *rail = calloc(1, sizeof(*rail));

    gaps->rails = NULL == rails ? gaps->rails : rails;
    if (NULL == rails || NULL == rail || NULL == (rail->predictor = timed_predictor_new())) {
        free(rail);
        gaps->error = -ENOMEM;
        return NULL;
    }
    memcpy(rail->name, name, sizeof(rail->name));
    rail->is_unknown = 0 == strcmp(TIMED_UNKNOWN_RAIL, name);
    rail->host = host;
    rail->next = host->rails;
    host->rails = rail;
    gaps->rails[gaps->rail_count++] = rail;
    return rail;
}

static rail_t *rail_of(rank_t *rank, unsigned route)
{
    if (route >= rank->page->route_count) {
        return NULL;
    }
    const char *name = rank->page->routes[route].rail;
    if (NULL == rank->routes[route].rail && 0 != strcmp(TIMED_SHM_RAIL, name)) {
        rail_t *rail = rank->host->rails;
        while (NULL != rail && 0 != strcmp(name, rail->name)) {
            rail = rail->next;
        }
        rank->routes[route].rail = NULL != rail ? rail : new_rail(rank->all, rank->host, name);
    }
    return rank->routes[route].rail;
}

static bool is_in_gap(const rail_t *rail)
{
    const host_t *host = rail->host;
    return rail->busy_count <= 0 && rail->used_ns > 0 && rail->used_ns >= host->unobserved_until_ns
           && 0 == host->unobserved && 0 == host->missing;
}

static void extend(rail_t *rail, int64_t time_ns)
{
    rail->used_ns = time_ns > rail->used_ns ? time_ns : rail->used_ns;
}

/* Traffic on the ports puts off a gap's start, and not the end that is promised. */
static timed_gap_t begin_gap(rail_t *rail)
{
    const int64_t late_ns
        = rail->ports.used_ns > rail->used_ns ? rail->ports.used_ns - rail->used_ns : 0;
    const int64_t promised_ns = timed_predictor_promise(rail->predictor);

    return (timed_gap_t){.host = rail->host->name,
                         .rail = rail->name,
                         .start_ns = rail->used_ns + late_ns,
                         .promised_ns = promised_ns > late_ns ? promised_ns - late_ns : 0};
}

static bool is_long_enough(int64_t start_ns, int64_t end_ns)
{
    return end_ns > start_ns && end_ns - start_ns >= TIMED_MIN_GAP_NS;
}

/* Makes a row of as much of a gap as lies before an instant. */
static void add_row(timed_gaps_t *gaps, const timed_gap_t *gap, int64_t until_ns)
{
    if (!is_long_enough(gap->start_ns, until_ns)) {
        return;
    }
    entry_t *entry = timed_queue_add(&gaps->rows, sizeof(*entry), gap->start_ns);
    if (NULL == entry) {
        gaps->error = -ENOMEM;
        return;
    }
    entry->row = *gap;
    if (until_ns - gap->start_ns < gap->length_ns) {
        entry->row.length_ns = until_ns - gap->start_ns;
    }
    timed_queue_finish(&gaps->rows, &entry->queued);
}

static void release_held(timed_gaps_t *gaps, ports_t *ports, int64_t until_ns)
{
    for (size_t i = 0; i < ports->held_count; i++) {
        add_row(gaps, &ports->held[i], until_ns);
    }
    ports->held_count = 0;
}

static void hold(timed_gaps_t *gaps, ports_t *ports, const timed_gap_t *gap)
{
    if (ports->held_count == ports->held_room) {
        timed_gap_t *held = reallocarray(ports->held, 2 * ports->held_room + 1, sizeof(*held));
        if (NULL == held) {
            gaps->error = -ENOMEM;
            return;
        }
        ports->held = held;
        ports->held_room = 2 * ports->held_room + 1;
    }
    ports->held[ports->held_count++] = *gap;
}

static bool has_busy_ports(const rail_t *rail)
{
    return 0 != rail->ports.used_ns && rail->ports.used_ns == rail->ports.audit.sampled_ns;
}

/* No sample may come, so the present span is taken to be like the last. */
static void stop_awaiting_sample(timed_gaps_t *gaps, rail_t *rail)
{
    release_held(gaps, &rail->ports, has_busy_ports(rail) ? rail->ports.used_ns : INT64_MAX);
}

static void end_gap(timed_gaps_t *gaps, rail_t *rail, int64_t time_ns)
{
    const int64_t sampled_ns = rail->ports.audit.sampled_ns;
    timed_gap_t gap = begin_gap(rail);

    if (!is_long_enough(gap.start_ns, time_ns)) {
        return;
    }
    gap.length_ns = time_ns - gap.start_ns;
    hold(gaps, &rail->ports, &gap);
    if (0 == sampled_ns || time_ns - sampled_ns > LONGEST_SPAN_NS) {
        stop_awaiting_sample(gaps, rail);
    }
}

/* The rail is used at this instant, which ends its gap if it is in one. */
static void use(timed_gaps_t *gaps, rail_t *rail, int64_t time_ns)
{
    if (is_in_gap(rail) && is_long_enough(rail->used_ns, time_ns)) {
        end_gap(gaps, rail, time_ns);
        /* The promises are of the job's own rhythm, whatever else the ports carry. */
        timed_predictor_learn(rail->predictor, time_ns - rail->used_ns);
        rail->continuous = true;
    }
    extend(rail, time_ns);
}

/* Traffic that nothing explains may have crossed at any time in its span. */
static void add_sample(timed_gaps_t *gaps, rail_t *rail, const timed_record_t *record)
{
    ports_t *ports = &rail->ports;
    const int64_t from_ns = ports->audit.sampled_ns;

    if (record->time_ns <= from_ns || record->time_ns - from_ns < LEAST_SPAN_NS) {
        return;
    }
    if (timed_port_audit(&ports->audit, &record->port, ports->observed_bytes, record->time_ns)) {
        if (is_in_gap(rail)) {
            end_gap(gaps, rail, from_ns);
        }
        release_held(gaps, ports, from_ns);
        ports->used_ns = record->time_ns;
    }
    release_held(gaps, ports, INT64_MAX);
    ports->observed_bytes = 0;
}

/* Counts a fragment, or what a rendezvous has a peer put or get, unless a socket carries it. */
static void count_bytes(const rank_t *rank, rail_t *rail, unsigned route, uint64_t bytes)
{
    if (0 == (rank->page->routes[route].flags & TIMED_ROUTE_STAMPED)) {
        rail->ports.observed_bytes += bytes;
    }
}

static void begin_busy(rank_t *rank, unsigned route, int64_t time_ns)
{
    rail_t *rail = rail_of(rank, route);
    if (NULL != rail) {
        use(rank->all, rail, time_ns);
        rail->busy_count++;
        rank->routes[route].busy_count++;
    }
}

/* The rail was busy until this instant. If the beginning was lost, nothing before it is a gap. */
static void was_busy(rank_t *rank, unsigned route, int64_t time_ns)
{
    rail_t *rail = rail_of(rank, route);
    if (NULL != rail) {
        extend(rail, time_ns);
    }
}

static void end_busy(rank_t *rank, unsigned route, int64_t time_ns)
{
    was_busy(rank, route, time_ns);
    if (route < TIMED_MAX_ROUTES && rank->routes[route].busy_count > 0) {
        rank->routes[route].rail->busy_count--;
        rank->routes[route].busy_count--;
    }
}

#define EACH_ROUTE(route, mask)                                                                    \
    for (uint64_t rest = (mask), route; 0 != rest && ((route) = __builtin_ctzll(rest), true);      \
         rest &= rest - 1)

/*
 * A call may wait on any rail that the rank has used. While it has used none, that is any that the
 * host's other ranks have used, or any at all if they have used none either.
 */
static uint64_t routes_of_calls(rank_t *rank)
{
    uint64_t routes = rank->used;
    for (uint32_t i = 0; 0 == rank->used && i < rank->page->route_count; i++) {
        const rail_t *rail = rail_of(rank, i);
        if (NULL != rail && 0 != (rank->page->routes[i].flags & TIMED_ROUTE_NETWORK)
            && (rail->was_used || !rank->host->has_network)) {
            routes |= UINT64_C(1) << i;
        }
    }
    return routes;
}

static void begin_busy_for_calls(rank_t *rank, uint64_t routes, int64_t time_ns)
{
    EACH_ROUTE (route, routes & ~rank->awaited_routes) {
        begin_busy(rank, route, time_ns);
    }
    rank->awaited_routes |= routes;
}

static void end_call(rank_t *rank, int64_t time_ns)
{
    if (0 == rank->calls) {
        EACH_ROUTE (route, routes_of_calls(rank)) {
            was_busy(rank, route, time_ns);
        }
    } else if (0 == --rank->calls) {
        EACH_ROUTE (route, rank->awaited_routes) {
            end_busy(rank, route, time_ns);
        }
        rank->awaited_routes = 0;
    }
}

static void mark_unobserved_until(host_t *host, int64_t until_ns)
{
    host->unobserved_until_ns
        = until_ns > host->unobserved_until_ns ? until_ns : host->unobserved_until_ns;
}

/* After a loss, the beginning or the end of a call shows whether the rank is in one. */
static void learn_call_state(rank_t *rank, int64_t time_ns)
{
    if (rank->call_state_unknown) {
        rank->call_state_unknown = false;
        rank->host->unobserved--;
        mark_unobserved_until(rank->host, time_ns);
    }
}

static void add_busy(rank_t *rank, const timed_record_t *record)
{
    const bool begins = 0 != (record->flags & TIMED_FLAG_BUSY_BEGIN);

    if (TIMED_ANY_ROUTE != record->route) {
        (begins ? begin_busy : end_busy)(rank, record->route, record->time_ns);
        return;
    }
    learn_call_state(rank, record->time_ns);
    if (begins) {
        rank->calls++;
        begin_busy_for_calls(rank, routes_of_calls(rank), record->time_ns);
    } else {
        end_call(rank, record->time_ns);
    }
}

/*
 * The call that ends a phase need not use the rail: a wait's request may be complete already. One
 * that returns within a gap comes too late for its promise.
 */
static void note_site(rank_t *rank, unsigned site, int64_t time_ns)
{
    EACH_ROUTE (route, rank->host->has_network ? routes_of_calls(rank) : 0) {
        const rail_t *rail = rank->routes[route].rail;
        timed_predictor_note_site(rail->predictor, rank->page->rank, site,
                                  rail->busy_count <= 0 && is_long_enough(rail->used_ns, time_ns));
    }
}

static void add_call(rank_t *rank, const timed_record_t *record)
{
    EACH_ROUTE (route, rank->awaited_routes) {
        if (NULL != rank->routes[route].rail) {
            timed_predictor_note(rank->routes[route].rail->predictor, rank->page->rank,
                                 record->call.call, record->peer, record->call.bytes);
        }
    }
    end_call(rank, record->time_ns);
}

/* From now on, the rank's calls may wait on this route. */
static void adopt(rank_t *rank, unsigned route, int64_t time_ns)
{
    rail_t *rail = rail_of(rank, route);

    if (NULL != rail && 0 != (rank->page->routes[route].flags & TIMED_ROUTE_NETWORK)) {
        use(rank->all, rail, time_ns);
        rank->used |= UINT64_C(1) << route;
        rail->was_used = rank->host->has_network = true;
        if (rank->calls > 0) {
            begin_busy_for_calls(rank, rank->used, time_ns);
        }
    }
}

static void add_move(rank_t *rank, const timed_record_t *record)
{
    const unsigned from = record->move.from % TIMED_MAX_ROUTES;
    const uint64_t bit = UINT64_C(1) << from;

    if (0 != (record->flags & TIMED_FLAG_VACATED)) {
        if (0 != (rank->awaited_routes & bit)) {
            end_busy(rank, from, record->time_ns);
        }
        rank->awaited_routes &= ~bit;
        rank->used &= ~bit;
    }
    adopt(rank, record->route, record->time_ns);
}

static void add_fragment(rank_t *rank, rail_t *rail, const timed_record_t *record)
{
    const bool offers
        = 0 != (record->flags & TIMED_FLAG_RNDV_HEADER) && TIMED_OP_SEND == record->fragment.op
          && (TIMED_KIND_RGET == record->fragment.kind || TIMED_KIND_PUT == record->fragment.kind);

    count_bytes(rank, rail, record->route,
                record->fragment.bytes + TIMED_PACKET_OVERHEAD_BYTES
                    + (offers ? rank->rndv_bytes : 0));
    use(rank->all, rail, record->time_ns);
    extend(rail, (int64_t) ((uint64_t) record->time_ns + record->fragment.took_ns));
    if (0 != (record->flags & TIMED_FLAG_BUSY_BEGIN)) {
        begin_busy(rank, record->route, record->time_ns);
    }
    if (0 != (record->flags & TIMED_FLAG_BUSY_END)) {
        end_busy(rank, record->route, record->time_ns);
    }
    adopt(rank, record->route, record->time_ns);
    for (uint32_t i = 0; rail->is_unknown && i < rank->page->route_count; i++) {
        adopt(rank, i, record->time_ns);
    }
    if (0 == rank->calls && 0 != record->fragment.comm) {
        timed_predictor_note(rail->predictor, rank->page->rank, 0, record->peer,
                             record->fragment.bytes);
    }
}

int timed_gaps_add(timed_gaps_rank_t *rank, const timed_record_t *record)
{
    rail_t *rail;

    switch (record->type) {
    case TIMED_RECORD_FRAGMENT:
        if (NULL != (rail = rail_of(rank, record->route))) {
            add_fragment(rank, rail, record);
        }
        break;
    case TIMED_RECORD_OUTCOME:
        if (0 != (record->flags & TIMED_FLAG_BUSY_BEGIN)) {
            begin_busy(rank, record->route, record->time_ns);
        } else if (0 != (record->flags & TIMED_FLAG_BUSY_END)) {
            end_busy(rank, record->route, record->time_ns);
        } else if (NULL != (rail = rail_of(rank, record->route))) {
            use(rank->all, rail, record->time_ns);
        }
        break;
    case TIMED_RECORD_STAMP:
        if (0 != (record->flags & TIMED_FLAG_BUSY_END)) {
            end_busy(rank, record->route, record->time_ns);
        } else if (TIMED_STAMP_KERNEL == record->stamp.stamp) {
            was_busy(rank, record->route, record->time_ns);
        }
        break;
    case TIMED_RECORD_RNDV_HEADER:
        rank->rndv_bytes = record->rndv.length;
        break;
    case TIMED_RECORD_PORT:
        if (NULL != (rail = rail_of(rank, record->route))) {
            add_sample(rank->all, rail, record);
        }
        break;
    case TIMED_RECORD_MOVE:
        add_move(rank, record);
        break;
    case TIMED_RECORD_BUSY:
        add_busy(rank, record);
        break;
    case TIMED_RECORD_CALL:
        if (0 == (record->flags & TIMED_CALL_IS_NESTED)) {
            learn_call_state(rank, record->time_ns);
        }
        if (0 != (record->flags & TIMED_CALL_IS_BUSY)) {
            add_call(rank, record);
        }
        if (0 == (record->flags & TIMED_CALL_IS_NESTED)) {
            note_site(rank, record->call.site, record->time_ns);
        }
        break;
    default:
        break;
    }
    return rank->all->error;
}

/* Ends all of the rank's use at an unknown instant, so no gap is reported before the next use. */
static void forget_busy(rank_t *rank)
{
    for (int i = 0; i < TIMED_MAX_ROUTES; i++) {
        route_t *route = &rank->routes[i];
        if (route->busy_count > 0) {
            route->rail->busy_count -= route->busy_count;
            route->rail->used_ns = 0;
            route->busy_count = 0;
        }
    }
    rank->calls = 0;
    rank->awaited_routes = 0;
}

void timed_gaps_lose(timed_gaps_rank_t *rank, int64_t until_ns)
{
    host_t *host = rank->host;

    forget_busy(rank);
    mark_unobserved_until(host, until_ns);
    if (!rank->call_state_unknown && TIMED_LEVEL_MESSAGES == rank->page->level) {
        rank->call_state_unknown = true;
        host->unobserved++;
    }
    for (rail_t *rail = host->rails; NULL != rail; rail = rail->next) {
        rail->used_ns = 0;
        rail->ports.held_count = 0;
        if (rail->continuous) {
            timed_predictor_break(rail->predictor);
            rail->continuous = false;
        }
    }
}

void timed_gaps_end(timed_gaps_rank_t *rank)
{
    forget_busy(rank);
    for (rail_t *rail = rank->host->rails; NULL != rail; rail = rail->next) {
        stop_awaiting_sample(rank->all, rail);
    }
}

const timed_gap_t *timed_gaps_next(timed_gaps_t *gaps)
{
    entry_t *entry = timed_queue_next(&gaps->rows, 0);
    return NULL == entry ? NULL : &entry->row;
}

const timed_gap_t *timed_gaps_open(timed_gaps_t *gaps, size_t index)
{
    if (index >= gaps->rail_count) {
        return NULL;
    }
    rail_t *rail = gaps->rails[index];
    gaps->open = is_in_gap(rail) && !has_busy_ports(rail)
                     ? begin_gap(rail)
                     : (timed_gap_t){.host = rail->host->name, .rail = rail->name};
    return &gaps->open;
}
