/* The timeline's lanes: the whole run in bins, and as much as fits event by event. */
#include "analysis.h"
#include "excerpts.h"
#include "tags.h"

#include <errno.h>
#include <math.h>

/* These bound its size. Beyond the first two, neighbours share a lane. */
#define MAX_RANK_LANES 256
#define MAX_HOST_GROUPS 32
#define MAX_LANES 512
#define ALL_BINS 400000
#define MAX_BINS 16384
#define ALL_FIELDS 640000

#define MARK_FIELDS 5

struct lane {
    timed_timeline_lane_t *pub;
    size_t index;
    size_t host_group; /* For a rail. */
    size_t members;
    timed_series_t series[TIMED_MARKS];
};

typedef struct timeline {
    lane_t lanes[MAX_LANES];
    timed_timeline_lane_t pubs[MAX_LANES];
    size_t bins;
    timed_excerpts_t excerpts;
} timeline_t;

static lane_t *new_lane(analysis_t *analysis, const timed_host_t *host)
{
    timeline_t *timeline = analysis->timeline;
    const size_t index = analysis->pub.timeline.lane_count++;
    lane_t *lane = &timeline->lanes[index];

    *lane = (lane_t){.pub = &timeline->pubs[index], .index = index};
    *lane->pub = (timed_timeline_lane_t){
        .last_rank = TIMED_NO_RANK, .first_host = host, .last_host = host};
    for (int kind = 0; kind < TIMED_MARKS; kind++) {
        lane->series[kind].count = timeline->bins;
    }
    return lane;
}

static void join_lane(lane_t *lane, const timed_host_t *host)
{
    timed_timeline_lane_t *pub = lane->pub;

    pub->first_host = host->index < pub->first_host->index ? host : pub->first_host;
    pub->last_host = host->index > pub->last_host->index ? host : pub->last_host;
    lane->members++;
}

static int by_host(const void *left, const void *right)
{
    const timed_rank_figures_t *first = &(*(rank_t *const *) left)->pub;
    const timed_rank_figures_t *second = &(*(rank_t *const *) right)->pub;

    if (first->host != second->host) {
        return first->host->index < second->host->index ? -1 : 1;
    }
    return (first->row.index > second->row.index) - (first->row.index < second->row.index);
}

static size_t group_size(size_t count, size_t groups)
{
    size_t size = 1;
    while (size * groups < count) {
        size *= 2;
    }
    return size;
}

static void make_lanes(analysis_t *analysis, rank_t **shown, size_t count, size_t hosts)
{
    timeline_t *timeline = analysis->timeline;
    timed_timeline_t *pub = &analysis->pub.timeline;

    timeline->excerpts.limit = ALL_FIELDS;
    pub->lanes = timeline->pubs;
    pub->ranks_per_lane = group_size(count, MAX_RANK_LANES);
    pub->hosts_per_lane = group_size(hosts, MAX_HOST_GROUPS);
    const size_t lanes = count / pub->ranks_per_lane + 2 * hosts / pub->hosts_per_lane;
    for (timeline->bins = MAX_BINS; timeline->bins * lanes > ALL_BINS;) {
        timeline->bins /= 2;
    }
    hosts = 0;
    EACH_HOST (host, analysis) {
        host->lane_group = hosts / pub->hosts_per_lane;
        hosts += host->in_timeline;
    }
    qsort(shown, count, sizeof(rank_t *), by_host);
    for (size_t i = 0; i < count; i++) {
        const timed_rank_figures_t *rank = &shown[i]->pub;
        lane_t *lane
            = 0 == i % pub->ranks_per_lane ? new_lane(analysis, rank->host) : shown[i - 1]->lane;

        join_lane(lane, rank->host);
        ranks_add_if(&lane->pub->ranks, rank->row.rank, true);
        lane->pub->last_rank = rank->row.rank;
        shown[i]->lane = lane;
    }
}

int timed_timeline_open(analysis_t *analysis)
{
    const timed_analysis_options_t *options = &analysis->options;
    rank_t **shown = calloc(analysis->pub.rank_count + 1, sizeof(rank_t *));
    size_t count = 0;
    size_t hosts = 0;

    analysis->timeline = calloc(1, sizeof(*analysis->timeline));
    if (NULL == shown || NULL == analysis->timeline) {
        free(shown);
        return -ENOMEM;
    }
    EACH_RANK (rank, analysis) {
        host_t *host = (host_t *) rank->pub.host;
        if (NULL == options->in_timeline
            || options->in_timeline(options->context, rank->pub.row.rank)) {
            shown[count++] = rank;
            hosts += !host->in_timeline;
            host->in_timeline = true;
        }
    }
    make_lanes(analysis, shown, count, hosts);
    free(shown);
    return count > 0 ? 0 : -ESRCH;
}

lane_t *timed_timeline_rail_lane(analysis_t *analysis, rail_t *rail)
{
    const host_t *host = (const host_t *) rail->pub.host;

    if (NULL != rail->lane || !host->in_timeline) {
        return rail->lane;
    }
    lane_t *lane = analysis->timeline->lanes;
    const lane_t *end = lane + analysis->pub.timeline.lane_count;
    while (lane < end
           && (NULL == lane->pub->rail || host->lane_group != lane->host_group
               || 0 != strcmp(rail->pub.name, lane->pub->rail))) {
        lane++;
    }
    if (lane == analysis->timeline->lanes + MAX_LANES) {
        return NULL;
    }
    if (lane == end) {
        lane = new_lane(analysis, &host->pub);
        lane->pub->rail = rail->pub.name;
        lane->host_group = host->lane_group;
    }
    join_lane(lane, &host->pub);
    return rail->lane = lane;
}

void timed_timeline_mark(analysis_t *analysis, lane_t *lane, const mark_t *mark, double share)
{
    const timed_timeline_t *pub = &analysis->pub.timeline;
    const int64_t from_ns = mark->from_ns - analysis->base_ns;
    const int64_t to_ns = mark->to_ns - analysis->base_ns;

    if (NULL == lane) {
        return;
    }
    allocated(analysis, timed_series_spread(&lane->series[mark->kind], from_ns, to_ns, share));
    /* The events of several ranks or rails in one lane would only hide each other. */
    if (share >= 0.5
        && 1 == (NULL == lane->pub->rail ? pub->ranks_per_lane : pub->hosts_per_lane)) {
        const timed_event_t event = {.from_ns = from_ns,
                                     .to_ns = to_ns,
                                     .fields = {(int64_t) lane->index, mark->kind, mark->group,
                                                mark->peer, (int64_t) mark->amount},
                                     .field_count = MARK_FIELDS};
        allocated(analysis, timed_excerpts_add(&analysis->timeline->excerpts, &event));
    }
}

static int64_t after(int64_t at_ns, int64_t from_ns)
{
    return 0 == at_ns ? INT64_MIN : at_ns - from_ns;
}

void timed_timeline_add_message(analysis_t *analysis, const rank_t *sender, const rank_t *receiver,
                                const timed_message_t *message, uint32_t group)
{
    const int64_t from_ns = 0 != message->issued_ns ? message->issued_ns : message->started_ns;
    const int64_t to_ns = 0 != message->delivered_ns ? message->delivered_ns : message->arrived_ns;

    if (NULL == sender || NULL == receiver || NULL == sender->lane || NULL == receiver->lane
        || sender->lane == receiver->lane || 0 == from_ns || 0 == to_ns) {
        return;
    }
    const timed_event_t event
        = {.from_ns = from_ns - analysis->base_ns,
           .to_ns = to_ns - analysis->base_ns,
           .fields = {(int64_t) sender->lane->index, (int64_t) receiver->lane->index,
                      message->message.sender, message->message.receiver, group,
                      has_programs_tag(message) ? message->tag : INT64_MIN,
                      (int64_t) message->bytes, message->protocol, after(message->wire_ns, from_ns),
                      after(message->recv_posted_ns, from_ns), 0 != message->delivered_ns},
           .field_count = TIMED_EVENT_FIELDS};
    allocated(analysis, timed_excerpts_add(&analysis->timeline->excerpts, &event));
}

/* Turns the nanoseconds in a series' bins into shares of them. */
static const double *shares_of(timed_series_t *series, int64_t end_ns, size_t members)
{
    if (NULL != series->bins) {
        timed_series_reach(series, end_ns);
        for (size_t i = 0; i < series->count; i++) {
            series->bins[i] = ldexp(series->bins[i], -series->shift) / (double) members;
        }
    }
    return series->bins;
}

static void raise_health(analysis_t *analysis, lane_t *lane, timed_health_kind_t kind, int step,
                         double value)
{
    double **steps = &lane->pub->health[kind];

    if (value >= 0 && NULL == *steps
        && allocated(analysis, NULL != (*steps = malloc(TIMED_HEALTH_STEPS * sizeof(double))))) {
        for (int i = 0; i < TIMED_HEALTH_STEPS; i++) {
            (*steps)[i] = -1;
        }
    }
    if (NULL != *steps) {
        (*steps)[step] = fmax((*steps)[step], value);
    }
}

static void add_rail_health(analysis_t *analysis, const rail_t *rail, int step, int64_t at_ns)
{
    const timed_health_series_t *series = rail->pub.health_series;

    if (NULL == rail->lane || NULL == series || 0 == series->count || at_ns < series->start_ns) {
        return;
    }
    const size_t index = (size_t) ((at_ns - series->start_ns) / series->bin_ns);
    if (index >= series->count) {
        return;
    }
    const timed_health_t *bin = &series->bins[index];
    const int64_t from_ns = series->start_ns + (int64_t) index * series->bin_ns;
    /* The job may fill only a part of its first and last bins. */
    const int64_t filled_ns = MIN(from_ns + series->bin_ns, analysis->pub.latest_ns)
                              - MAX(from_ns, analysis->pub.start_ns);
    const double seconds = (double) MAX(filled_ns, TIMED_SAMPLE_PERIOD_NS / 2) / 1e9;

    /* A rail without TCP connections has no count of retransmissions. */
    raise_health(analysis, rail->lane, TIMED_HEALTH_RETRANSMITS, step,
                 0 == rail->pub.health.segments ? -1 : (double) bin->retransmits / seconds);
    raise_health(analysis, rail->lane, TIMED_HEALTH_RTT, step,
                 0 == bin->rtt_ns ? -1 : (double) bin->rtt_ns);
    raise_health(
        analysis, rail->lane, TIMED_HEALTH_FOREIGN, step,
        bin->lacks_foreign || !rail->pub.has_counters ? -1 : (double) bin->foreign_bytes / seconds);
}

static void add_health(analysis_t *analysis)
{
    const double step_ns = (double) run_span_ns(analysis) / TIMED_HEALTH_STEPS;

    for (int step = 0; step < TIMED_HEALTH_STEPS; step++) {
        const int64_t from_ns = analysis->pub.first_ns + (int64_t) (step * step_ns);
        const int64_t to_ns = analysis->pub.first_ns + (int64_t) ((step + 1) * step_ns);

        EACH_RANK (rank, analysis) {
            if (NULL != rank->lane) {
                raise_health(analysis, rank->lane, TIMED_HEALTH_CPU_WAIT, step,
                             timed_health_cpu_share(analysis, rank, from_ns, to_ns));
            }
        }
        EACH_HOST (host, analysis) {
            EACH_RAIL (rail, host) {
                add_rail_health(analysis, rail, step, from_ns + (to_ns - from_ns) / 2);
            }
        }
    }
}

static int by_beginning(const void *left, const void *right)
{
    const int64_t first = ((const timed_event_t *) left)->from_ns;
    const int64_t second = ((const timed_event_t *) right)->from_ns;
    return (first > second) - (first < second);
}

void timed_timeline_finish(analysis_t *analysis)
{
    timeline_t *timeline = analysis->timeline;
    timed_timeline_t *pub = &analysis->pub.timeline;
    timed_excerpts_t *excerpts = &timeline->excerpts;
    const int64_t end_ns = MAX(analysis->pub.last_ns - analysis->base_ns, 0);

    for (pub->bin_ns = 1; end_ns / pub->bin_ns >= (int64_t) timeline->bins;) {
        pub->bin_ns *= 2;
    }
    pub->bin_count = (size_t) (end_ns / pub->bin_ns) + 1;
    pub->base_ns = analysis->base_ns;
    for (lane_t *lane = timeline->lanes; lane < timeline->lanes + pub->lane_count; lane++) {
        for (int kind = 0; kind < TIMED_MARKS; kind++) {
            lane->pub->shares[kind] = shares_of(&lane->series[kind], end_ns, lane->members);
        }
    }
    add_health(analysis);
    if (excerpts->count > 0) {
        qsort(excerpts->events, excerpts->count, sizeof(timed_event_t), by_beginning);
    }
    pub->events = excerpts->events;
    pub->event_count = excerpts->count;
    pub->period_ns = excerpts->period_ns;
    pub->width_ns = excerpts->width_ns;
}

bool timed_analysis_blames_lane(const timed_analysis_t *analysis, const timed_finding_t *finding,
                                size_t lane)
{
    for (size_t i = 0; i < finding->rank_count; i++) {
        const rank_t *rank = (const rank_t *) timed_analysis_rank(analysis, finding->ranks[i]);
        if (NULL != rank && NULL != rank->lane && lane == rank->lane->index) {
            return true;
        }
    }
    for (size_t i = 0; i < finding->rail_count; i++) {
        const rail_t *rail = (const rail_t *) finding->rails[i];
        if (NULL != rail->lane && lane == rail->lane->index) {
            return true;
        }
    }
    return false;
}

void timed_timeline_clear(analysis_t *analysis)
{
    timeline_t *timeline = analysis->timeline;

    if (NULL == timeline) {
        return;
    }
    for (size_t i = 0; i < analysis->pub.timeline.lane_count; i++) {
        for (int kind = 0; kind < TIMED_MARKS; kind++) {
            timed_series_clear(&timeline->lanes[i].series[kind]);
        }
        for (int kind = 0; kind < TIMED_HEALTH_KINDS; kind++) {
            free(timeline->pubs[i].health[kind]);
        }
    }
    timed_excerpts_clear(&timeline->excerpts);
    free(timeline);
}
