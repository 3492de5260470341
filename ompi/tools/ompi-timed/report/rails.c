#include "rails.h"

#include "../tool.h"
#include "prose.h"
#include "timeline.h"

/* A device's queue swallows less than this at once, so a shorter spell overstates its rate. */
#define BULK_SPELL_BYTES (256 << 10)
#define MIN_BULK_BYTES (1 << 20)

void rails_open(run_t *run)
{
    EACH_RANK (rank, run) {
        const timed_route_info_t *route;
        for (size_t i = 0; NULL != (route = timed_reader_route(run->reader, rank->info->index, i));
             i++) {
            const uint64_t bytes = route->sent_bytes[TIMED_CLASS_DATA];
            rail_t *rail = run_rail(rank->host, route->rail);

            rail->network = rail->network || route->network;
            rail->numa = route->numa;
            if (route->network && route->distant && bytes > rank->distant_bytes) {
                rank->distant_rail = rail;
                rank->distant_bytes = bytes;
            }
        }
    }
}

static void end_spell(run_t *run, rail_t *rail)
{
    const mark_t mark = {.kind = MARK_SENDING,
                         .from_ns = rail->spell.from_ns,
                         .to_ns = rail->spell.to_ns,
                         .amount = rail->spell.bytes};

    if (0 == mark.from_ns) {
        return;
    }
    rail->sending_ns += mark.to_ns - mark.from_ns;
    if (rail->spell.bytes >= BULK_SPELL_BYTES && mark.to_ns > mark.from_ns) {
        rail->bulk_ns += mark.to_ns - mark.from_ns;
        rail->bulk_bytes += rail->spell.bytes;
    }
    timeline_mark(run, timeline_rail_lane(run, rail), &mark, 1);
}

void rails_add_fragment(run_t *run, const timed_fragment_t *fragment)
{
    const rank_t *rank = run_rank(run, fragment->rank);
    const bool stamped
        = TIMED_WIRE_KERNEL == fragment->wire_source || TIMED_WIRE_NIC == fragment->wire_source;
    int64_t from_ns = fragment->posted_ns;
    /* Where nothing stamps the last byte, completion is the next best sign that it has left. */
    const int64_t left_ns
        = stamped ? fragment->wire_ns : later(fragment->wire_ns, fragment->complete_ns);
    int64_t to_ns = left_ns;

    if (NULL == rank || TIMED_OP_RECV == fragment->op || from_ns < run->since_ns
        || !run_admit(run, &from_ns, &to_ns)) {
        return;
    }
    rail_t *rail = run_rail(rank->host, fragment->rail);
    rail->sent_bytes[TIMED_CLASS_DATA == fragment->class_] += fragment->bytes;
    rail->failed += TIMED_STATUS_FAILED == fragment->status;
    rail->unstamped += !stamped;
    rail->fragments++;
    if (!rail->network || to_ns != left_ns) {
        return;
    }
    if (from_ns > rail->spell.to_ns) {
        end_spell(run, rail);
        rail->spell.from_ns = from_ns;
        rail->spell.bytes = 0;
    }
    rail->spell.to_ns = later(rail->spell.to_ns, to_ns);
    rail->spell.bytes += fragment->bytes;
}

void rails_add_gap(run_t *run, const timed_gap_t *gap)
{
    mark_t mark = {.kind = MARK_GAP,
                   .from_ns = gap->start_ns,
                   .to_ns = gap->start_ns + gap->length_ns,
                   .amount = (uint64_t) gap->promised_ns};
    host_t *host;
    int index = 0;

    HASH_FIND_STR(run->hosts, gap->host, host);
    rail_t *rail = NULL == host ? NULL : run_rail(host, gap->rail);
    if (NULL == rail || !rail->network || !run_admit(run, &mark.from_ns, &mark.to_ns)) {
        return;
    }
    const int64_t length_ns = mark.to_ns - mark.from_ns;
    for (int64_t limit_ns = 10 * TIMED_MIN_GAP_NS; index < GAP_CLASSES - 1 && length_ns >= limit_ns;
         limit_ns *= 10) {
        index++;
    }
    rail->gaps[index]++;
    rail->gap_ns[index] += length_ns;
    if (gap->promised_ns > 0) {
        const bool held = gap->promised_ns <= gap->length_ns;
        rail->promises++;
        rail->promises_held += held;
        rail->promised_ns += held ? earlier(gap->promised_ns, length_ns) : 0;
    }
    timeline_mark(run, timeline_rail_lane(run, rail), &mark, 1);
}

void rails_finish(run_t *run)
{
    EACH_HOST (host, run) {
        EACH_RAIL (rail, host) {
            end_spell(run, rail);
        }
    }
}

double rail_rate(const rail_t *rail)
{
    return rail->bulk_bytes < MIN_BULK_BYTES ? 0
                                             : (double) rail->bulk_bytes / (double) rail->bulk_ns;
}

int64_t rail_idle_ns(const rail_t *rail, int from_class)
{
    int64_t idle_ns = 0;

    for (int index = from_class; index < GAP_CLASSES; index++) {
        idle_ns += rail->gap_ns[index];
    }
    return idle_ns;
}

static json_t *describe_rail(const rail_t *rail)
{
    json_t *gaps = json_array();
    json_t *idle = json_array();

    for (int index = 0; index < GAP_CLASSES; index++) {
        json_array_append_new(gaps, json_integer((json_int_t) rail->gaps[index]));
        json_array_append_new(idle, json_integer(rail->gap_ns[index]));
    }
    return must(
        json_pack("{sI so si sI sI sI sI so so sI sI sI}", "host", (json_int_t) rail->host->index,
                  "name", prose_json("%s", rail->name), "numa", rail->numa, "data",
                  (json_int_t) rail->sent_bytes[TIMED_CLASS_DATA], "control",
                  (json_int_t) rail->sent_bytes[TIMED_CLASS_CONTROL], "sending",
                  (json_int_t) rail->sending_ns, "rate", (json_int_t) (1e9 * rail_rate(rail)),
                  "gaps", gaps, "idle", idle, "promises", (json_int_t) rail->promises, "held",
                  (json_int_t) rail->promises_held, "promised", (json_int_t) rail->promised_ns));
}

json_t *rails_describe(const run_t *run)
{
    json_t *list = json_array();

    EACH_HOST (host, run) {
        EACH_RAIL (rail, host) {
            if (rail->network && (rail->fragments > 0 || rail_idle_ns(rail, 0) > 0)) {
                json_array_append_new(list, describe_rail(rail));
            }
        }
    }
    return list;
}
