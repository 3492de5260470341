#include "data.h"

#include "../tool.h"
#include "prose.h"

#include <math.h>
#include <stdlib.h>

/* A JSON array of `item`, for each `i` below `count`. An item that is NULL is left out. */
#define LIST(i, count, item)                                                                       \
    __extension__({                                                                                \
        json_t *list_##i = json_array();                                                           \
        for (size_t(i) = 0; (i) < (size_t) (count); (i)++) {                                       \
            json_array_append_new(list_##i, item);                                                 \
        }                                                                                          \
        list_##i;                                                                                  \
    })

#define INTEGERS(count, values) LIST(k, count, json_integer((json_int_t) (values)[k]))

static json_t *text(const char *string)
{
    return prose_json("%s", string);
}

static json_t *describe_job(const timed_analysis_t *run)
{
    const timed_job_t *job = &run->job;

    return must(json_pack(
        "{so so so ss si sI sI sI sI sI sI sI sb ss sI sb}", "id", text(job->id), "slurm",
        text(job->slurm), "program", text(job->program), "state", timed_state_name(job->state),
        "ranks", job->ranks > 1 ? job->ranks : 1, "startMs", (json_int_t) (run->start_ns / 1000000),
        "first", (json_int_t) (run->first_ns - run->start_ns), "last",
        (json_int_t) (run->last_ns - run->start_ns), "messages", (json_int_t) run->messages,
        "bytes", (json_int_t) run->bytes, "networkBytes", (json_int_t) run->network_bytes, "lost",
        (json_int_t) run->missing.lost, "lossUnknown", run->missing.loss_unknown.count > 0,
        "version", timed_version(), "leastCost", (json_int_t) TIMED_PROBLEM_NS, "totals",
        run->missing.profiled.count > 0));
}

static json_t *describe_rank(const timed_rank_figures_t *rank)
{
    const timed_rank_t *row = &rank->row;

    return must(json_pack(
        "{si sI so so so ss ss sb sI sI sI sI so sI sI sI}", "rank", row->rank, "host",
        (json_int_t) rank->host->index, "cpus", text(row->cpus), "numa", text(row->numa), "rails",
        text(row->rails), "state", timed_state_name(row->state), "cut", timed_cut_name(row->cut),
        "timed", row->has_calls && '\0' == *row->bypass, "lost", (json_int_t) row->lost, "blind",
        (json_int_t) rank->blind_ns, "tail", (json_int_t) rank->tail_ns, "mpi",
        (json_int_t) rank->mpi_ns, "waits", INTEGERS(TIMED_CAUSES, rank->lost_ns), "messages",
        (json_int_t) rank->sent_messages, "bytes", (json_int_t) rank->sent_bytes, "coreWait",
        (json_int_t) row->cpu_wait_ns));
}

static json_t *describe_group(const timed_call_group_t *group)
{
    return must(json_pack("{so so so so sI sb sI sI so sb}", "call", text(group->call), "comm",
                          text(group->comm), "function", text(group->function), "site",
                          text(group->site), "count", (json_int_t) group->count, "counted",
                          !group->lacks_count, "bytes", (json_int_t) group->bytes, "mpi",
                          (json_int_t) group->mpi_ns, "waits",
                          INTEGERS(TIMED_CAUSES, group->lost_ns), "estimated", group->estimated));
}

static json_t *describe_finding(const timed_analysis_t *run, const timed_finding_t *finding)
{
    json_t *place = 0 == finding->example.from_ns
                        ? NULL
                        : json_pack("{sI sI si}", "from",
                                    (json_int_t) (finding->example.from_ns - run->start_ns), "to",
                                    (json_int_t) (finding->example.to_ns - run->start_ns), "rank",
                                    finding->example.rank);

    return must(json_pack(
        "{ss so sb so so so so* sI so so}", "kind", finding->kind, "site", text(finding->site),
        "problem", TIMED_SEVERITY_PROBLEM == finding->severity, "title",
        prose_sentence(&finding->headline), "evidence",
        LIST(i, finding->evidence_count, prose_sentence(&finding->evidence[i])), "advice",
        LIST(i, finding->advice_count, text(finding->advice[i])), "place", place, "cost",
        (json_int_t) finding->cost_ns, "ranks", INTEGERS(finding->rank_count, finding->ranks),
        "lanes",
        LIST(i, run->timeline.lane_count,
             timed_analysis_blames_lane(run, finding, i) ? json_integer((json_int_t) i) : NULL)));
}

static json_t *describe_caveat(const timed_caveat_t *caveat)
{
    return must(json_pack("{ss sb so}", "kind", caveat->kind, "hole", caveat->hole, "text",
                          prose_sentence(&caveat->sentence)));
}

static json_t *share_if(bool known, double share)
{
    return known ? json_real(share) : NULL;
}

static json_t *describe_efficiency(const timed_efficiency_t *efficiency)
{
    const bool replayed = efficiency->replayed;

    return must(json_pack(
        "{so* so* so* so* sI sI so* ss*}", "parallel",
        share_if(efficiency->known, efficiency->parallel), "balance",
        share_if(efficiency->known, efficiency->load_balance), "serialisation",
        share_if(replayed, efficiency->serialisation), "transfer",
        share_if(replayed, efficiency->transfer), "measured", (json_int_t) efficiency->measured_ns,
        "startStop", (json_int_t) efficiency->start_stop_ns, "ideal",
        replayed ? json_integer(efficiency->ideal_ns) : NULL, "obstacle", efficiency->obstacle));
}

static bool is_blamed(const timed_rail_t *rail, const timed_finding_t *findings, int count)
{
    for (const timed_finding_t *finding = findings; finding < findings + count; finding++) {
        for (size_t i = 0; TIMED_SEVERITY_PROBLEM == finding->severity && i < finding->rail_count;
             i++) {
            if (rail == finding->rails[i]) {
                return true;
            }
        }
    }
    return false;
}

/* Returns NULL for a rail that was not sampled. */
static json_t *describe_samples(const timed_rail_t *rail)
{
    const timed_health_t *health = &rail->health;

    if (!rail->sampled) {
        return NULL;
    }
    return must(json_pack("{sI sI sI sI sI sb sI sI}", "speed", (json_int_t) rail->speed,
                          "segments", (json_int_t) health->segments, "retransmits",
                          (json_int_t) health->retransmits, "rtt", (json_int_t) health->rtt_ns,
                          "foreign", (json_int_t) health->foreign_bytes, "lacksForeign",
                          health->lacks_foreign || !rail->has_counters, "drops",
                          rail->has_counters ? (json_int_t) health->drops : -1, "errors",
                          rail->has_counters ? (json_int_t) health->errors : -1));
}

/* Returns NULL for a rail that stays within its host, or of which there is no row. */
static json_t *describe_rail(const timed_analysis_t *run, const timed_rail_t *rail, bool blamed)
{
    bool seen
        = blamed || rail->fragments > 0
          || (run->missing.profiled.count > 0 && 0 != (rail->sent_bytes[0] | rail->sent_bytes[1]));

    for (int index = 0; index < TIMED_GAP_CLASSES; index++) {
        seen |= rail->gap_ns[index] > 0;
    }
    if (!rail->network || !seen) {
        return NULL;
    }
    return must(json_pack("{sI so si sI sI sI sI so so sI sI sI sb so*}", "host",
                          (json_int_t) rail->host->index, "name", text(rail->name), "numa",
                          rail->numa, "data", (json_int_t) rail->sent_bytes[TIMED_CLASS_DATA],
                          "control", (json_int_t) rail->sent_bytes[TIMED_CLASS_CONTROL], "sending",
                          (json_int_t) rail->sending_ns, "rate", (json_int_t) (1e9 * rail->rate),
                          "gaps", INTEGERS(TIMED_GAP_CLASSES, rail->gaps), "idle",
                          INTEGERS(TIMED_GAP_CLASSES, rail->gap_ns), "promises",
                          (json_int_t) rail->promises, "held", (json_int_t) rail->promises_held,
                          "promised", (json_int_t) rail->promised_ns, "blamed", blamed, "health",
                          describe_samples(rail)));
}

static json_t *describe_rails(const timed_analysis_t *run, const timed_finding_t *findings,
                              int count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < run->host_count; i++) {
        for (size_t j = 0; j < run->hosts[i]->rail_count; j++) {
            const timed_rail_t *rail = run->hosts[i]->rails[j];
            json_array_append_new(list, describe_rail(run, rail, is_blamed(rail, findings, count)));
        }
    }
    return list;
}

/* The classes between hosts come first. Returns NULL for one that is empty. */
static json_t *describe_size(const timed_analysis_t *run, size_t index)
{
    const bool network = index < TIMED_SIZE_CLASSES;
    const timed_size_class_t *size = &run->sizes[network][index % TIMED_SIZE_CLASSES];
    const bool above = UINT64_MAX == size->limit_bytes;

    if (0 == size->count) {
        return NULL;
    }
    return must(
        json_pack("{sb sI sb sI sI so sI sI}", "network", network, "limit",
                  (json_int_t) (above ? size - 1 : size)->limit_bytes, "above", above, "count",
                  (json_int_t) size->count, "bytes", (json_int_t) size->bytes, "phases",
                  LIST(i, TIMED_PHASES,
                       json_integer((json_int_t) (size->phases_ns[i] / (double) size->count))),
                  "median", (json_int_t) size->median_ns, "p99", (json_int_t) size->p99_ns));
}

static json_t *describe_matrix(const timed_matrix_t *matrix)
{
    return must(json_pack(
        "{si si so}", "side", matrix->side, "group", matrix->ranks_per_row, "measures",
        LIST(measure, TIMED_MATRIX_MEASURES,
             LIST(i, matrix->side * matrix->side, json_integer(matrix->cells[i][measure])))));
}

/* One character a bin, from '?' for none to '~' for all. Anything at all is at least a step. */
static json_t *describe_shares(const double *shares, size_t count)
{
    char *levels = must(malloc(count));

    for (size_t i = 0; NULL != shares && i < count; i++) {
        levels[i] = (char) ('?' + (shares[i] <= 0 ? 0 : fmax(1, fmin(63, round(63 * shares[i])))));
    }
    json_t *string = json_stringn(levels, NULL == shares ? 0 : count);
    free(levels);
    return string;
}

/* In thousandths, which are shorter than fractions. */
static json_t *describe_health(const double *steps)
{
    return LIST(i, NULL == steps ? 0 : TIMED_HEALTH_STEPS,
                steps[i] < 0 ? json_null() : json_integer(llround(fmin(1000 * steps[i], 0x1p53))));
}

static json_t *describe_lane(const timed_timeline_lane_t *lane, size_t bins)
{
    return must(json_pack("{so si sI sI so so}", "name",
                          text(NULL == lane->rail ? prose_ranks(&lane->ranks).text : lane->rail),
                          "rank", lane->last_rank, "host", (json_int_t) lane->first_host->index,
                          "lastHost", (json_int_t) lane->last_host->index, "levels",
                          LIST(kind, TIMED_MARKS, describe_shares(lane->shares[kind], bins)),
                          "health",
                          LIST(kind, TIMED_HEALTH_KINDS, describe_health(lane->health[kind]))));
}

/* A flat list: for each event, how long after the one before it began, its length and fields. */
static json_t *describe_events(const timed_timeline_t *timeline, bool messages)
{
    json_t *list = json_array();
    int64_t before_ns = 0;

    for (size_t i = 0; i < timeline->event_count; i++) {
        const timed_event_t *event = &timeline->events[i];
        if (messages != (TIMED_EVENT_FIELDS == event->field_count)) {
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

static json_t *describe_timeline(const timed_timeline_t *timeline, int64_t start_ns)
{
    return must(json_pack(
        "{sI sI sI sI sI sI so so so}", "base", (json_int_t) (timeline->base_ns - start_ns), "bin",
        (json_int_t) timeline->bin_ns, "period", (json_int_t) timeline->period_ns, "width",
        (json_int_t) timeline->width_ns, "ranksPerLane", (json_int_t) timeline->ranks_per_lane,
        "hostsPerLane", (json_int_t) timeline->hosts_per_lane, "lanes",
        LIST(i, timeline->lane_count, describe_lane(&timeline->lanes[i], timeline->bin_count)),
        "marks", describe_events(timeline, false), "arrows", describe_events(timeline, true)));
}

json_t *data_describe(timed_analysis_t *run)
{
    const timed_finding_t *findings;
    const timed_caveat_t *caveats;
    const int caveat_count = timed_analysis_caveats(run, &caveats);
    const int count = timed_analysis_findings(run, &findings);

    must(count < 0 || caveat_count < 0 ? NULL : run);
    return must(json_pack(
        "{so so so so so so so so so so so}", "coverage",
        LIST(i, caveat_count, describe_caveat(&caveats[i])), "findings",
        LIST(i, count, describe_finding(run, &findings[i])), "rails",
        describe_rails(run, findings, count), "efficiency", describe_efficiency(&run->efficiency),
        "sizes", LIST(i, 2 * TIMED_SIZE_CLASSES, describe_size(run, i)), "matrix",
        describe_matrix(&run->matrix), "timeline", describe_timeline(&run->timeline, run->start_ns),
        "job", describe_job(run), "hosts", LIST(i, run->host_count, text(run->hosts[i]->name)),
        "ranks", LIST(i, run->rank_count, describe_rank(run->ranks[i])), "sites",
        LIST(i, run->group_count, describe_group(&run->groups[i]))));
}
