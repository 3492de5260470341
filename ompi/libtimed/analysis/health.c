/* What the samples say of each rail, and of each rank's cores. */
#include "analysis.h"

#include <math.h>

enum {
    MAX_KNOTS = 256,
    RECENT_KNOTS = 64, /* These are never merged. */
};

/* The sums that a rank's samples make. */
enum {
    COVERED, /* The time that they cover. */
    WAITED,
    RAN,
    QUOTA_COVERED,
    THROTTLED,
    STOLEN,
    HOST_BUSY,
    SUMS,
};

typedef struct {
    int64_t time_ns;
    double sums[SUMS]; /* Up to then. */
} knot_t;

struct cores {
    size_t count;
    size_t capacity;
    knot_t knots[];
};

typedef struct {
    timed_link_health_t pub;
    timed_health_t open_health; /* Since the last refresh. */
} link_figures_t;

/* A live job's row comes this long after its period at most. */
#define ROW_DELAY_NS (5 * TIMED_SAMPLE_PERIOD_NS)

/* Drops the older knot whose neighbours are closest, so that the rest stay evenly spread. */
static void thin(struct cores *cores)
{
    knot_t *knots = cores->knots;
    size_t best = 1;

    for (size_t i = 2; i < MAX_KNOTS - RECENT_KNOTS; i++) {
        if (knots[i + 1].time_ns - knots[i - 1].time_ns
            < knots[best + 1].time_ns - knots[best - 1].time_ns) {
            best = i;
        }
    }
    memmove(knots + best, knots + best + 1, (--cores->count - best) * sizeof(*knots));
}

/* Returns a new knot that has the last one's sums, or NULL. */
static knot_t *add_knot(analysis_t *analysis, rank_t *rank, int64_t time_ns)
{
    struct cores *cores = rank->cores;
    const size_t count = NULL == cores ? 0 : cores->count;

    if (MAX_KNOTS == count) {
        thin(cores);
    } else if (NULL == cores || count == cores->capacity) {
        const size_t capacity = MAX(2 * count, 8);
        cores = realloc(cores, sizeof(*cores) + capacity * sizeof(knot_t));
        if (!allocated(analysis, NULL != cores)) {
            return NULL;
        }
        *cores = (struct cores){.count = count, .capacity = capacity};
        rank->cores = cores;
    }
    knot_t *knot = &cores->knots[cores->count++];
    *knot = 1 == cores->count ? (knot_t){0} : knot[-1];
    knot->time_ns = time_ns;
    return knot;
}

static void add_cores(void *context, size_t rank_index, const timed_sample_t *sample)
{
    analysis_t *analysis = context;
    const timed_sample_rank_t *grown = &sample->rank;

    timed_ranks_discover(analysis);
    if (rank_index >= analysis->pub.rank_count || grown->wait_ns < 0) {
        return;
    }
    rank_t *rank = (rank_t *) analysis->pub.ranks[rank_index];
    const int64_t last_ns
        = NULL == rank->cores ? 0 : rank->cores->knots[rank->cores->count - 1].time_ns;
    const int64_t from_ns = MAX(sample->from_ns, last_ns);
    knot_t *knot;

    if (sample->time_ns <= from_ns || (from_ns > last_ns && !add_knot(analysis, rank, from_ns))
        || NULL == (knot = add_knot(analysis, rank, sample->time_ns))) {
        return;
    }
    const double span_ns = (double) (sample->time_ns - from_ns);
    knot->sums[COVERED] += span_ns;
    knot->sums[WAITED] += (double) grown->wait_ns;
    knot->sums[RAN] += fmin((double) MAX(grown->run_ns, 0), span_ns);
    knot->sums[QUOTA_COVERED] += grown->throttled_ns < 0 ? 0 : span_ns;
    knot->sums[THROTTLED] += fmin((double) MAX(grown->throttled_ns, 0), span_ns);
    if (grown->stolen_ns >= 0 && grown->busy_ns >= 0) {
        knot->sums[STOLEN] += (double) grown->stolen_ns;
        knot->sums[HOST_BUSY] += (double) (grown->stolen_ns + grown->busy_ns);
        ((host_t *) rank->pub.host)->sampler = &rank->pub;
    }
    /* A wait is counted when it ends, so one that is longer than its span began in an earlier one.
     */
    for (double least;
         knot > rank->cores->knots
         && (least = knot->sums[WAITED] - (knot->sums[COVERED] - knot[-1].sums[COVERED]))
                > knot[-1].sums[WAITED];
         knot--) {
        knot[-1].sums[WAITED] = least;
    }
}

void timed_health_open(analysis_t *analysis)
{
    if (has_part(analysis, TIMED_ANALYSIS_CAUSES | TIMED_ANALYSIS_HEALTH)) {
        timed_reader_watch_cores(analysis->pub.reader, add_cores, analysis);
    }
}

/* The last knot that is not after an instant, or else the first. */
static const knot_t *knot_before(const struct cores *cores, int64_t time_ns)
{
    const knot_t *knot = cores->knots;

    for (size_t count = cores->count; count > 1; count -= count / 2) {
        knot += knot[count / 2].time_ns <= time_ns ? count / 2 : 0;
    }
    return knot;
}

/* Gives what the sums grew by in a span. One of no length stands for the next nanosecond. */
static void grow_within(const struct cores *cores, int64_t from_ns, int64_t to_ns,
                        double grown[SUMS])
{
    const knot_t *last = &cores->knots[cores->count - 1];

    memset(grown, 0, SUMS * sizeof(*grown));
    from_ns = MIN(from_ns, last->time_ns);
    to_ns = MAX(to_ns, from_ns + 1);
    for (const knot_t *knot = knot_before(cores, from_ns); knot < last && knot->time_ns < to_ns;
         knot++) {
        const double part = (double) (MIN(to_ns, knot[1].time_ns) - MAX(from_ns, knot->time_ns))
                            / (double) (knot[1].time_ns - knot->time_ns);
        for (int i = 0; i < SUMS; i++) {
            grown[i] += part * (knot[1].sums[i] - knot->sums[i]);
        }
    }
}

static double share_of(double part, double whole)
{
    return whole > 0 ? fmin(fmax(part / whole, 0), 1) : -1;
}

bool timed_health_cpu(const analysis_t *analysis, const rank_t *rank, int64_t from_ns,
                      int64_t to_ns, cpu_shares_t *shares)
{
    const rank_t *sampler = (const rank_t *) ((const host_t *) rank->pub.host)->sampler;
    double grown[SUMS];

    (void) analysis;
    if (NULL == rank->cores) {
        return false;
    }
    grow_within(rank->cores, from_ns, to_ns, grown);
    *shares = (cpu_shares_t){.waiting = share_of(grown[WAITED], grown[COVERED]),
                             .running = share_of(grown[RAN], grown[COVERED]),
                             .throttled = share_of(grown[THROTTLED], grown[QUOTA_COVERED]),
                             .stolen = -1};
    /* A cgroup's time is summed over all of its cores, whichever of its processes were on them. */
    shares->throttled = fmin(shares->throttled, shares->waiting);
    if (NULL != sampler) {
        if (sampler != rank) {
            grow_within(sampler->cores, from_ns, to_ns, grown);
        }
        shares->stolen = share_of(grown[STOLEN], grown[HOST_BUSY]);
    }
    return shares->waiting >= 0;
}

double timed_health_cpu_share(const analysis_t *analysis, const rank_t *rank, int64_t from_ns,
                              int64_t to_ns)
{
    cpu_shares_t shares;

    return timed_health_cpu(analysis, rank, from_ns, to_ns, &shares) ? shares.waiting : -1;
}

static uint64_t count_of(int64_t figure)
{
    return (uint64_t) MAX(figure, 0);
}

static void add_health(timed_health_t *sum, const timed_health_t *more)
{
    sum->sent_bytes += more->sent_bytes;
    sum->segments += more->segments;
    sum->retransmits += more->retransmits;
    sum->rtt_ns = MAX(sum->rtt_ns, more->rtt_ns);
    sum->foreign_bytes += more->foreign_bytes;
    sum->drops += more->drops;
    sum->errors += more->errors;
    sum->port_waits += more->port_waits;
    sum->length_ns = add_capped(sum->length_ns, more->length_ns);
    sum->lacks_foreign |= more->lacks_foreign;
}

static void add_to_series(analysis_t *analysis, timed_rail_t *rail, int64_t at_ns,
                          const timed_health_t *more)
{
    timed_health_series_t *series = rail->health_series;

    if (NULL == series) {
        if (!allocated(analysis, NULL != (series = calloc(1, sizeof(*series))))) {
            return;
        }
        /* Each bin then has the middles of as many periods as any other. */
        series->start_ns = at_ns - TIMED_SAMPLE_PERIOD_NS / 2;
        series->bin_ns = TIMED_SAMPLE_PERIOD_NS;
        rail->health_series = series;
    }
    for (; (at_ns - series->start_ns) / series->bin_ns >= TIMED_HEALTH_BINS; series->bin_ns *= 2) {
        for (size_t i = 1; i < TIMED_HEALTH_BINS; i++) {
            const timed_health_t moved = series->bins[i];
            series->bins[i] = (timed_health_t){0};
            add_health(&series->bins[i / 2], &moved);
        }
        series->count = (series->count + 1) / 2;
    }
    const size_t bin = (size_t) (MAX(at_ns - series->start_ns, 0) / series->bin_ns);
    add_health(&series->bins[bin], more);
    series->count = MAX(series->count, bin + 1);
}

static timed_rail_t *rail_of(const analysis_t *analysis, const timed_link_t *link)
{
    const host_t *host = timed_ranks_host(analysis, link->host);

    for (size_t i = 0; NULL != host && i < host->pub.rail_count; i++) {
        if (0 == strcmp(link->rail, host->pub.rails[i]->name)) {
            return host->pub.rails[i];
        }
    }
    return NULL;
}

/* The reader keeps each name once, for as long as it lasts. */
static link_figures_t *figures_of(analysis_t *analysis, timed_rail_t *rail, const char *peer_host)
{
    const uint64_t key = timed_hash((uintptr_t) rail) + (uintptr_t) peer_host;
    link_figures_t *link = timed_map_get(&analysis->link_figures, key);

    if (NULL != link || analysis->link_figures.count >= TIMED_MAX_PAIRS) {
        return link;
    }
    link = calloc(1, sizeof(*link));
    if (!allocated(analysis,
                   NULL != link && 0 == timed_map_put(&analysis->link_figures, key, link))) {
        free(link);
        return NULL;
    }
    link->pub = (timed_link_health_t){.rail = rail, .peer_host = peer_host, .rate = -1};
    APPEND(analysis, rail->host->links, rail->host->link_count, &link->pub);
    return link;
}

void timed_health_add_link(analysis_t *analysis, const timed_link_t *row)
{
    const int64_t end_ns = clamp_instant(analysis, row->start_ns + row->length_ns);
    /* What a ring held when we came is no part of the first period. */
    const bool is_recent = end_ns > analysis->opened_ns - ROW_DELAY_NS;
    timed_health_t more = {.sent_bytes = count_of(row->sent_bytes),
                           .segments = count_of(row->segments),
                           .retransmits = count_of(row->retransmits),
                           .rtt_ns = MAX(row->rtt_ns, 0),
                           .length_ns = row->length_ns};

    timed_ranks_discover(analysis);
    rail_t *rail = (rail_t *) rail_of(analysis, row);
    if (NULL == rail) {
        return;
    }
    rail->pub.sampled = true;
    rail->pub.speed = row->speed;
    rail->pub.physical = row->physical;
    if (end_ns < analysis->pub.since_ns || row->start_ns > analysis->pub.until_ns) {
        return;
    }
    link_figures_t *link
        = has_part(analysis, TIMED_ANALYSIS_HEALTH) && rail->pub.network && '\0' != *row->peer_host
              ? figures_of(analysis, &rail->pub, row->peer_host)
              : NULL;
    if (NULL != link) {
        add_health(&link->pub.health, &more);
        add_health(&link->open_health, is_recent ? &more : &(timed_health_t){0});
        link->pub.rate = row->rate < 0 ? link->pub.rate : row->rate;
        link->pub.unacked_bytes = count_of(row->unacked_bytes);
    }
    more.foreign_bytes = count_of(row->foreign_bytes);
    more.drops = count_of(row->drops) + count_of(row->queue_drops);
    more.errors = count_of(row->errors);
    more.port_waits = count_of(row->port_waits);
    more.lacks_foreign = row->has_rail && row->foreign_bytes < 0;
    more.length_ns = end_ns == rail->health_ns ? 0 : row->length_ns;
    rail->health_ns = end_ns;
    rail->pub.has_counters |= row->has_rail;
    add_health(&rail->pub.health, &more);
    add_health(&rail->open_health, is_recent ? &more : &(timed_health_t){0});
    if (has_part(analysis, TIMED_ANALYSIS_CAUSES)) {
        add_to_series(analysis, &rail->pub, end_ns - TIMED_SAMPLE_PERIOD_NS / 2, &more);
    }
}

static void refresh_cores(const analysis_t *analysis, rank_t *rank)
{
    const timed_analysis_t *pub = &analysis->pub;
    const int64_t last_ns
        = NULL == rank->cores ? 0 : rank->cores->knots[rank->cores->count - 1].time_ns;

    rank->pub.cpu_wait_share = timed_health_cpu_share(analysis, rank, pub->since_ns, pub->now_ns);
    /* A rank that has nothing to say takes no sample, and one that waits has something. */
    rank->pub.period_cpu_wait_share
        = last_ns < pub->now_ns - ROW_DELAY_NS
              ? fmin(rank->pub.cpu_wait_share, 0)
              : timed_health_cpu_share(analysis, rank, last_ns - MAX(pub->period_ns, 1), last_ns);
}

void timed_health_refresh(analysis_t *analysis)
{
    EACH_RANK (rank, analysis) {
        refresh_cores(analysis, rank);
    }
    EACH_HOST (host, analysis) {
        EACH_RAIL (rail, host) {
            rail->pub.period_health = rail->open_health;
            rail->open_health = (timed_health_t){0};
        }
        EACH(link_figures_t, link, host->pub.links, host->pub.link_count)
        {
            link->pub.period_health = link->open_health;
            link->open_health = (timed_health_t){0};
        }
    }
}

void timed_health_clear(analysis_t *analysis)
{
    timed_reader_watch_cores(analysis->pub.reader, NULL, NULL);
    EACH_RANK (rank, analysis) {
        free(rank->cores);
    }
    EACH_HOST (host, analysis) {
        EACH_RAIL (rail, host) {
            free(rail->pub.health_series);
        }
        free(host->pub.links);
    }
    timed_map_clear(&analysis->link_figures, free);
}
