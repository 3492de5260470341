#include "trace.h"

#include "../progress.h"
#include "../target.h"
#include "../tool.h"

#include <inttypes.h>
#include <stdlib.h>

/* Only a damaged source has instants before the epoch. */
static int64_t observed(int64_t ns)
{
    return ns > 0 ? ns : 0;
}

static int64_t either(int64_t ns, int64_t otherwise_ns)
{
    return ns > 0 ? ns : observed(otherwise_ns);
}

static int64_t later(int64_t a_ns, int64_t b_ns)
{
    return a_ns > b_ns ? a_ns : b_ns;
}

static bool in_window(const trace_t *trace, int64_t begin_ns, int64_t end_ns)
{
    return begin_ns > 0 && begin_ns <= trace->choice.until.ns
           && later(begin_ns, end_ns) >= trace->choice.since.ns;
}

bool trace_has_rank(const trace_t *trace, int32_t rank)
{
    return 0 <= rank && rank < trace->rank_count && NULL != trace->ranks[rank]
           && rank_set_has(&trace->choice.ranks, rank);
}

/* A following reader finds ranks as they start, so this looks for new ones. */
static void find_ranks(trace_t *trace)
{
    for (const timed_rank_t *rank;
         NULL != (rank = timed_reader_rank(trace->reader, trace->ranks_found));
         trace->ranks_found++) {
        if (0 <= rank->rank && rank->rank < trace->rank_count) {
            trace->ranks[rank->rank] = rank;
        }
    }
}

static void add(trace_t *trace, item_t item)
{
    /* Clocks of two cores can differ a little. */
    item.end_ns = item.end_ns > 0 ? later(item.begin_ns, item.end_ns) : 0;
    item.serial = trace->rows;
    trace->items++;
    trace->first_ns = item.begin_ns < trace->first_ns ? item.begin_ns : trace->first_ns;
    trace->last_ns = later(trace->last_ns, later(item.begin_ns, item.end_ns));
    sorter_add(trace->sorter, &item);
}

static void add_call(trace_t *trace, const timed_call_t *call)
{
    if (trace_has_rank(trace, call->rank)
        && in_window(trace, call->begin_ns, either(call->end_ns, INT64_MAX))) {
        add(trace, (item_t){.kind = ITEM_CALL,
                            .track = call->rank,
                            .begin_ns = call->begin_ns,
                            .end_ns = call->end_ns,
                            .inside_ns = call->inside_ns,
                            .bytes = call->bytes,
                            .call = {call->count, call->comm_id},
                            .peer = call->peer,
                            .tag = call->tag,
                            .name = names_number(&trace->names, call->call),
                            .comm_name = names_number(&trace->names, call->comm),
                            .role = call->role});
    }
}

static void add_message(trace_t *trace, const timed_message_t *row)
{
    const timed_message_id_t *id = &row->message;
    const int64_t sent_ns = either(row->issued_ns, row->started_ns);
    const int64_t there_ns = either(row->delivered_ns, row->arrived_ns);
    const bool sent = sent_ns > 0 && trace_has_rank(trace, id->sender);
    const bool received = there_ns > 0 && trace_has_rank(trace, id->receiver);

    if ((!sent && !received) || (row->collective && !trace->choice.collective_messages)
        || !in_window(trace, either(sent_ns, row->arrived_ns), later(row->wire_ns, there_ns))) {
        return;
    }
    trace->messages++;
    trace->unmatched += !sent || !received || row->delivered_ns <= 0;
    item_t item
        = {.bytes = row->bytes,
           .message = *id,
           .tag = row->tag,
           .name = names_number(&trace->names, row->call),
           .comm_name = names_number(&trace->names, row->comm),
           .flags = (row->collective ? ITEM_COLLECTIVE : 0) | (sent && received ? ITEM_PAIRED : 0)
                    | (row->delivered_ns > 0 ? ITEM_DELIVERED : 0)
                    | (row->unexpected > 0 ? ITEM_UNEXPECTED : 0),
           .protocol = row->protocol,
           .wire_source = row->wire_source};
    if (sent) {
        item.kind = ITEM_SEND;
        item.track = id->sender;
        item.peer = id->receiver;
        item.begin_ns = sent_ns;
        item.end_ns = row->complete_ns;
        item.wire_ns = observed(row->wire_ns);
        add(trace, item);
    }
    if (received) {
        item.kind = ITEM_RECEIVE;
        item.peer = id->sender;
        if (!sent || !trace->choice.receives_follow_sends) {
            item.track = id->receiver;
            item.begin_ns
                = row->delivered_ns > 0 ? either(row->recv_posted_ns, there_ns) : there_ns;
        }
        item.end_ns = there_ns;
        item.arrived_ns = observed(row->arrived_ns);
        add(trace, item);
    }
}

static uint32_t rail_track(trace_t *trace, const char *host, const char *name)
{
    const trace_rail_t rail
        = {names_number(&trace->names, host), names_number(&trace->names, name)};
    const uint32_t known = trace->rail_keys.count;
    const uint32_t index = names_number_bytes(&trace->rail_keys, &rail, sizeof(rail));

    if (index == known) {
        trace->rails = must(reallocarray(trace->rails, known + 1, sizeof(rail)));
        trace->rails[index] = rail;
    }
    return trace->rank_count + index;
}

static void add_fragment(trace_t *trace, const timed_fragment_t *fragment)
{
    if (!trace_has_rank(trace, fragment->rank)
        || !in_window(trace, fragment->posted_ns, fragment->wire_ns)) {
        return;
    }
    add(trace,
        (item_t){.kind = ITEM_FRAGMENT,
                 .track = rail_track(trace, trace->ranks[fragment->rank]->host,
                                     '\0' == *fragment->rail ? fragment->btl : fragment->rail),
                 .begin_ns = fragment->posted_ns,
                 .end_ns = fragment->wire_ns,
                 .bytes = fragment->bytes,
                 .message = fragment->message,
                 .peer = fragment->peer,
                 .rank = fragment->rank,
                 .name = names_number(&trace->names, timed_kind_name(fragment->kind)),
                 .flags = TIMED_CLASS_DATA == fragment->class_ ? ITEM_DATA : 0,
                 .status = fragment->status,
                 .wire_source = fragment->wire_source});
}

static void add_gap(trace_t *trace, const timed_gap_t *gap)
{
    const int64_t end_ns = (int64_t) ((uint64_t) gap->start_ns + (uint64_t) gap->length_ns);

    if (end_ns > 0 && in_window(trace, gap->start_ns, end_ns)) {
        add(trace, (item_t){.kind = ITEM_GAP,
                            .track = rail_track(trace, gap->host, gap->rail),
                            .begin_ns = gap->start_ns,
                            .end_ns = end_ns,
                            .promised_ns = gap->promised_ns});
    }
}

int trace_read(trace_t *trace)
{
    const timed_job_t *job = timed_reader_job(trace->reader);
    const timed_row_t *row;
    int rc;

    trace->rank_count = job->ranks;
    trace->ranks = must(calloc(job->ranks, sizeof(timed_rank_t *)));
    trace->first_ns = trace->last_ns = observed(job->start_ns);
    trace->choice.since.ns = moment_instant(trace->choice.since, job->start_ns);
    trace->choice.until.ns = moment_instant(trace->choice.until, job->start_ns);
    while (0 < (rc = timed_reader_next(trace->reader, &row, TIMED_FOREVER))) {
        trace->rows++;
        progress_update(timed_reader_progress(trace->reader));
        find_ranks(trace);
        if (TIMED_TABLE_CALLS == row->table) {
            add_call(trace, row->call);
        } else if (TIMED_TABLE_MESSAGES == row->table) {
            add_message(trace, row->message);
        } else if (TIMED_TABLE_FRAGMENTS == row->table) {
            add_fragment(trace, row->fragment);
        } else if (TIMED_TABLE_GAPS == row->table) {
            add_gap(trace, row->gap);
        }
    }
    /* Asking for a rank again brings its row up to date. */
    trace->ranks_found = 0;
    find_ranks(trace);
    return rc;
}

bool trace_next(trace_t *trace, uint32_t track, item_t *item)
{
    target_heed_signals();
    progress_update(sorter_progress(trace->sorter));
    return sorter_take(trace->sorter, track, item);
}

/* Adds to a list of remarks, which is NULL while it is empty. It frees the remark. */
static void remark(char **list, char *text)
{
    char *longer = text_of("%s%s%s", NULL == *list ? "" : *list, NULL == *list ? "" : "; ", text);
    free(*list);
    free(text);
    *list = longer;
}

static void remark_loss(char **list, uint64_t lost)
{
    if (lost > 0) {
        remark(list, text_of("%" PRIu64 " record%s lost", lost, 1 == lost ? "" : "s"));
    }
}

char *trace_rank_caveat(const trace_t *trace, int32_t rank)
{
    const timed_rank_t *row = trace->ranks[rank];
    char *list = NULL;

    if (!trace_has_rank(trace, rank)) {
        return text_of(NULL == row ? "not in the source" : "not exported");
    }
    if ('\0' != *row->bypass) {
        remark(&list, text_of("unobserved: the %s PML bypasses the BTLs", row->bypass));
    } else if (!row->has_calls) {
        remark(&list, text_of(row->counters_only ? "no records" : "no calls recorded"));
    }
    remark_loss(&list, row->lost);
    if (TIMED_CUT_NONE != row->cut) {
        remark(&list, text_of("recording cut: %s", timed_cut_name(row->cut)));
    } else if (TIMED_STATE_DEAD == row->state) {
        remark(&list, text_of("died"));
    }
    if (row->clock_error_ns < 0) {
        remark(&list, text_of("clock not aligned"));
    }
    return list;
}

char *trace_caveat(const trace_t *trace)
{
    int32_t absent = 0;
    int32_t unobserved = 0;
    int32_t cut = 0;
    char *list = NULL;

    for (int32_t i = 0; i < trace->rank_count; i++) {
        const timed_rank_t *rank = trace->ranks[i];
        absent += NULL == rank;
        cut += NULL != rank && TIMED_CUT_NONE != rank->cut;
        unobserved += NULL != rank && ('\0' != *rank->bypass || rank->counters_only);
    }
    remark_loss(&list, timed_reader_lost(trace->reader));
    const uint64_t given_up = timed_reader_given_up(trace->reader, TIMED_TABLE_MESSAGES)
                              + timed_reader_given_up(trace->reader, TIMED_TABLE_FRAGMENTS);
    if (given_up > 0) {
        remark(&list, text_of("%" PRIu64 " messages or fragments given up", given_up));
    }
    if (unobserved > 0) {
        remark(&list, text_of("%d of %d ranks unobserved", unobserved, trace->rank_count));
    }
    if (cut > 0) {
        remark(&list, text_of("recording cut for %d of %d ranks", cut, trace->rank_count));
    }
    if (absent > 0) {
        remark(&list, text_of("%d of %d ranks not in the source", absent, trace->rank_count));
    }
    size_t skipped = 0;
    while (NULL != timed_reader_skipped(trace->reader, skipped)) {
        skipped++;
    }
    if (skipped > 0) {
        remark(&list, text_of("%zu file%s skipped", skipped, 1 == skipped ? "" : "s"));
    }
    if ('\0' != *timed_reader_error(trace->reader)) {
        remark(&list, text_of("a file could not be read to its end"));
    }
    return list;
}

void trace_clear(trace_t *trace)
{
    free(trace->rails);
    names_clear(&trace->rail_keys);
    free(trace->ranks);
    names_clear(&trace->names);
    sorter_free(trace->sorter);
    free(trace->choice.ranks.ranges);
}
