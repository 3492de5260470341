#include "timeline.h"

#include "../tool.h"
#include "excerpts.h"
#include "prose.h"

#include <math.h>
#include <stdlib.h>

/* These bound the size of the page. Beyond the first two, neighbours share a lane. */
#define MAX_RANK_LANES 256
#define MAX_HOST_GROUPS 32
#define MAX_LANES 512
#define ALL_BINS 400000
#define MAX_BINS 16384
#define ALL_FIELDS 640000

#define MARK_FIELDS 5
#define ARROW_FIELDS 11

typedef struct lane {
    size_t index;
    const host_t *host; /* Its first. */
    const host_t *last_host;
    const char *rail; /* NULL for ranks. */
    size_t group;     /* Of hosts, for a rail. */
    size_t members;
    numbers_t ranks;
    series_t series[MARKS];
} lane_t;

typedef struct timeline {
    lane_t lanes[MAX_LANES];
    size_t lane_count;
    size_t bins;
    size_t ranks_per_lane;
    size_t hosts_per_lane;
    size_t *host_groups; /* By the host's index. */
    excerpts_t excerpts;
} timeline_t;

static lane_t *new_lane(timeline_t *timeline, const host_t *host)
{
    lane_t *lane = &timeline->lanes[timeline->lane_count];

    *lane = (lane_t){.index = timeline->lane_count++, .host = host};
    for (int kind = 0; kind < MARKS; kind++) {
        lane->series[kind].count = timeline->bins;
    }
    return lane;
}

static int by_host(const void *a, const void *b)
{
    const rank_t *first = *(rank_t *const *) a;
    const rank_t *second = *(rank_t *const *) b;

    if (first->host != second->host) {
        return first->host->index < second->host->index ? -1 : 1;
    }
    return (first > second) - (first < second);
}

static size_t group_size(size_t count, size_t groups)
{
    size_t size = 1;
    while (size * groups < count) {
        size *= 2;
    }
    return size;
}

bool timeline_open(run_t *run, const rank_set_t *chosen)
{
    timeline_t *timeline = run->timeline = must(calloc(1, sizeof(*timeline)));
    rank_t **shown = must(calloc(run->rank_count + 1, sizeof(rank_t *)));
    size_t count = 0;
    size_t hosts = 0;

    EACH_RANK (rank, run) {
        if (rank_set_has(chosen, rank->info->rank)) {
            shown[count++] = rank;
            hosts += !rank->host->shown;
            rank->host->shown = true;
        }
    }
    timeline->excerpts.limit = ALL_FIELDS;
    timeline->ranks_per_lane = group_size(count, MAX_RANK_LANES);
    timeline->hosts_per_lane = group_size(hosts, MAX_HOST_GROUPS);
    const size_t lanes = count / timeline->ranks_per_lane + 2 * hosts / timeline->hosts_per_lane;
    for (timeline->bins = MAX_BINS; timeline->bins * lanes > ALL_BINS;) {
        timeline->bins /= 2;
    }

    timeline->host_groups = must(calloc(HASH_COUNT(run->hosts) + 1, sizeof(size_t)));
    hosts = 0;
    EACH_HOST (host, run) {
        timeline->host_groups[host->index] = hosts / timeline->hosts_per_lane;
        hosts += host->shown;
    }
    qsort(shown, count, sizeof(rank_t *), by_host);
    for (size_t i = 0; i < count; i++) {
        lane_t *lane = 0 == i % timeline->ranks_per_lane ? new_lane(timeline, shown[i]->host)
                                                         : shown[i - 1]->lane;
        lane->members++;
        lane->last_host = shown[i]->host;
        numbers_add(&lane->ranks, shown[i]->info->rank);
        shown[i]->lane = lane;
    }
    free(shown);
    return count > 0;
}

lane_t *timeline_rail_lane(run_t *run, rail_t *rail)
{
    timeline_t *timeline = run->timeline;
    const host_t *host = rail->host;

    if (NULL != rail->lane || !host->shown) {
        return rail->lane;
    }
    const size_t group = timeline->host_groups[host->index];
    lane_t *lane = timeline->lanes;
    while (lane < timeline->lanes + timeline->lane_count
           && (NULL == lane->rail || group != lane->group || 0 != strcmp(rail->name, lane->rail))) {
        lane++;
    }
    if (lane == timeline->lanes + MAX_LANES) {
        return NULL;
    }
    if (lane == timeline->lanes + timeline->lane_count) {
        new_lane(timeline, host);
        lane->last_host = host;
        lane->rail = rail->name;
        lane->group = group;
    }
    lane->host = host->index < lane->host->index ? host : lane->host;
    lane->last_host = host->index > lane->last_host->index ? host : lane->last_host;
    lane->members++;
    return rail->lane = lane;
}

void timeline_mark(run_t *run, lane_t *lane, const mark_t *mark, double share)
{
    timeline_t *timeline = run->timeline;
    const int64_t from_ns = mark->from_ns - run->base_ns;
    const int64_t to_ns = mark->to_ns - run->base_ns;

    if (NULL == lane) {
        return;
    }
    series_spread(&lane->series[mark->kind], from_ns, to_ns, share);
    /* The events of several ranks or rails in one lane would only hide each other. */
    if (share >= 0.5
        && 1 == (NULL == lane->rail ? timeline->ranks_per_lane : timeline->hosts_per_lane)) {
        const event_t event = {.from_ns = from_ns,
                               .to_ns = to_ns,
                               .fields = {(int64_t) lane->index, mark->kind, mark->site, mark->peer,
                                          (int64_t) mark->amount},
                               .field_count = MARK_FIELDS};
        excerpts_add(&timeline->excerpts, &event);
    }
}

static int64_t after(int64_t at_ns, int64_t from_ns)
{
    return 0 == at_ns ? INT64_MIN : at_ns - from_ns;
}

void timeline_arrow(run_t *run, const timed_message_t *message, uint32_t site)
{
    const rank_t *sender = run_rank(run, message->message.sender);
    const rank_t *receiver = run_rank(run, message->message.receiver);
    const int64_t from_ns = 0 != message->issued_ns ? message->issued_ns : message->started_ns;
    const int64_t to_ns = 0 != message->delivered_ns ? message->delivered_ns : message->arrived_ns;

    if (NULL == sender || NULL == receiver || NULL == sender->lane || NULL == receiver->lane
        || sender->lane == receiver->lane || 0 == from_ns || 0 == to_ns) {
        return;
    }
    const event_t event
        = {.from_ns = from_ns - run->base_ns,
           .to_ns = to_ns - run->base_ns,
           .fields = {(int64_t) sender->lane->index, (int64_t) receiver->lane->index,
                      message->message.sender, message->message.receiver, site, message->tag,
                      (int64_t) message->bytes, message->protocol, after(message->wire_ns, from_ns),
                      after(message->recv_posted_ns, from_ns), 0 != message->delivered_ns},
           .field_count = ARROW_FIELDS};
    excerpts_add(&run->timeline->excerpts, &event);
}

/* One character a bin, from '?' for none to '~' for all. Anything at all is at least a step. */
static json_t *describe_series(series_t *series, int64_t end_ns, size_t members)
{
    if (NULL == series->bins) {
        return json_string("");
    }
    series_reach(series, end_ns);
    const size_t used = (size_t) (end_ns >> series->shift) + 1;
    char *levels = must(malloc(used));
    for (size_t i = 0; i < used; i++) {
        const double share = ldexp(series->bins[i], -series->shift) / (double) members;
        levels[i] = (char) ('?' + (share <= 0 ? 0 : fmax(1, fmin(63, round(63 * share)))));
    }
    json_t *text = json_stringn(levels, used);
    free(levels);
    return text;
}

static json_t *describe_lane(lane_t *lane, int64_t end_ns)
{
    json_t *levels = json_array();

    for (int kind = 0; kind < MARKS; kind++) {
        json_array_append_new(levels, describe_series(&lane->series[kind], end_ns, lane->members));
    }
    return must(json_pack(
        "{so si sI sI so}", "name",
        prose_json("%s", NULL == lane->rail ? prose_ranks(&lane->ranks).text : lane->rail), "rank",
        NULL == lane->rail ? lane->ranks.last : TIMED_NO_RANK, "host",
        (json_int_t) lane->host->index, "lastHost", (json_int_t) lane->last_host->index, "levels",
        levels));
}

static int by_beginning(const void *a, const void *b)
{
    const int64_t first = ((const event_t *) a)->from_ns;
    const int64_t second = ((const event_t *) b)->from_ns;
    return (first > second) - (first < second);
}

/*
 * A flat list: for each event, how long after the one before it began, its length and its fields.
 */
static json_t *describe_events(const excerpts_t *excerpts, bool marks)
{
    json_t *list = json_array();
    int64_t before_ns = 0;

    for (size_t i = 0; i < excerpts->count; i++) {
        const event_t *event = &excerpts->events[i];
        if (marks != (MARK_FIELDS == event->field_count)) {
            continue;
        }
        json_array_append_new(list, json_integer(event->from_ns - before_ns));
        json_array_append_new(list, json_integer(event->to_ns - event->from_ns));
        for (size_t k = 0; k < event->field_count; k++) {
            const int64_t value = event->fields[k];
            json_array_append_new(list, INT64_MIN == value ? json_null() : json_integer(value));
        }
        before_ns = event->from_ns;
    }
    return list;
}

json_t *timeline_describe(run_t *run)
{
    timeline_t *timeline = run->timeline;
    excerpts_t *excerpts = &timeline->excerpts;
    const int64_t end_ns = later(run->last_ns - run->base_ns, 0);
    json_t *lanes = json_array();
    int shift = 0;

    while (end_ns >> shift >= (int64_t) timeline->bins) {
        shift++;
    }
    for (size_t i = 0; i < timeline->lane_count; i++) {
        json_array_append_new(lanes, describe_lane(&timeline->lanes[i], end_ns));
    }
    if (excerpts->count > 0) {
        qsort(excerpts->events, excerpts->count, sizeof(event_t), by_beginning);
    }
    return must(json_pack(
        "{sI sI sI sI sI sI so so so}", "base", (json_int_t) (run->base_ns - run->start_ns), "bin",
        (json_int_t) 1 << shift, "period", (json_int_t) excerpts->period_ns, "width",
        (json_int_t) excerpts->width_ns, "ranksPerLane", (json_int_t) timeline->ranks_per_lane,
        "hostsPerLane", (json_int_t) timeline->hosts_per_lane, "lanes", lanes, "marks",
        describe_events(excerpts, true), "arrows", describe_events(excerpts, false)));
}

void timeline_close(run_t *run)
{
    timeline_t *timeline = run->timeline;

    for (size_t i = 0; i < timeline->lane_count; i++) {
        for (int kind = 0; kind < MARKS; kind++) {
            series_clear(&timeline->lanes[i].series[kind]);
        }
    }
    excerpts_clear(&timeline->excerpts);
    free(timeline->host_groups);
    free(timeline);
}
