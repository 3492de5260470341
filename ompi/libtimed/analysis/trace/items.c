/* Makes a trace, and makes the rows that were asked for into its items. */
#include "analysis/trace/state.h"

#include "analysis/tags.h"
#include "reader/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Only a damaged source has instants before the epoch. */
static int64_t observed(int64_t ns)
{
    return ns > 0 ? ns : 0;
}

static int64_t either(int64_t ns, int64_t otherwise_ns)
{
    return ns > 0 ? ns : observed(otherwise_ns);
}

static bool in_window(const timed_trace_state_t *state, int64_t begin_ns, int64_t end_ns)
{
    return begin_ns > 0 && begin_ns <= state->options.until_ns
           && MAX(begin_ns, end_ns) >= state->options.since_ns;
}

bool timed_trace_has_rank(const timed_trace_t *trace, int32_t rank)
{
    const timed_trace_options_t *options = &((const timed_trace_state_t *) trace)->options;

    return 0 <= rank && rank < trace->rank_count && NULL != trace->ranks[rank]
           && (NULL == options->wants_rank || options->wants_rank(options->context, rank));
}

/* The job has spawned more. */
static void add_ranks(timed_trace_state_t *state)
{
    timed_trace_t *trace = &state->shown;
    const int32_t count = MIN(timed_reader_job(trace->reader)->ranks, TIMED_TRACE_MAX_RANKS);

    if (count <= trace->rank_count) {
        return;
    }
    const timed_rank_t **ranks = reallocarray(trace->ranks, count, sizeof(timed_rank_t *));
    if (NULL == ranks) {
        state->error = -ENOMEM;
        return;
    }
    for (trace->ranks = ranks; trace->rank_count < count; trace->rank_count++) {
        ranks[trace->rank_count] = NULL;
    }
}

/* A following reader finds ranks as they start, so this looks for new ones. */
static void find_ranks(timed_trace_state_t *state)
{
    for (const timed_rank_t *rank;
         NULL != (rank = timed_reader_rank(state->shown.reader, state->ranks_found));
         state->ranks_found++) {
        if (rank->rank >= state->shown.rank_count) {
            add_ranks(state);
        }
        if (0 <= rank->rank && rank->rank < state->shown.rank_count) {
            state->shown.ranks[rank->rank] = rank;
        }
    }
}

/* Returns the array with room for one more, or NULL. It doubles when `count` is a power of two. */
static void *grown(void *array, uint32_t count, size_t bytes)
{
    return 0 == (count & (count - 1)) ? reallocarray(array, 2 * (size_t) count + 1, bytes) : array;
}

/* Numbers each distinct text. It and rail_track() set the error if memory runs out. */
static uint32_t text_number(timed_trace_state_t *state, const char *text)
{
    timed_trace_t *trace = &state->shown;
    uint64_t key = timed_hash_bytes(0, text, strlen(text));

    /* A text whose hash another has taken goes under the next free key. */
    for (uintptr_t found; 0 != (found = (uintptr_t) timed_map_get(&state->text_numbers, key));
         key++) {
        if (0 == strcmp(text, trace->texts[found - 1])) {
            return found - 1;
        }
    }
    const uintptr_t number = trace->text_count;
    char **texts = grown(trace->texts, number, sizeof(*texts));
    char *copy = strdup(text);

    trace->texts = NULL == texts ? trace->texts : texts;
    if (NULL == texts || NULL == copy
        || 0 != timed_map_put(&state->text_numbers, key, (void *) (number + 1))) {
        free(copy);
        state->error = -ENOMEM;
        return 0;
    }
    texts[trace->text_count++] = copy;
    return number;
}

static uint32_t rail_track(timed_trace_state_t *state, const char *host, const char *name)
{
    timed_trace_t *trace = &state->shown;
    const timed_trace_rail_t rail = {text_number(state, host), text_number(state, name)};
    const uint64_t key = (uint64_t) rail.host << 32 | rail.name;
    uintptr_t found = (uintptr_t) timed_map_get(&state->rail_numbers, key);

    if (0 == found) {
        timed_trace_rail_t *rails = grown(trace->rails, trace->rail_count, sizeof(rail));
        trace->rails = NULL == rails ? trace->rails : rails;
        found = trace->rail_count + 1;
        if (NULL == rails || 0 != timed_map_put(&state->rail_numbers, key, (void *) found)) {
            state->error = -ENOMEM;
            return 0;
        }
        rails[trace->rail_count++] = rail;
    }
    return TIMED_TRACE_MAX_RANKS + found - 1;
}

/* `api` and the site's texts are the reader's own, which keeps each site's in one piece. */
static uint32_t site_number(timed_trace_state_t *state, const char *api, const char *function,
                            const char *site)
{
    timed_trace_t *trace = &state->shown;
    const uint64_t key = timed_hash_bytes((uintptr_t) site, &api, sizeof(api));
    uintptr_t found = (uintptr_t) timed_map_get(&state->site_numbers, key);

    if (0 == found) {
        timed_trace_site_t *sites = grown(trace->sites, trace->site_count, sizeof(*sites));
        trace->sites = NULL == sites ? trace->sites : sites;
        found = trace->site_count + 1;
        if (NULL == sites || 0 != timed_map_put(&state->site_numbers, key, (void *) found)) {
            state->error = -ENOMEM;
            return 0;
        }
        sites[trace->site_count++] = (timed_trace_site_t){
            text_number(state, api), text_number(state, function), text_number(state, site)};
    }
    return found - 1;
}

static void add(timed_trace_state_t *state, timed_item_t item)
{
    /* Clocks of two cores can differ a little. */
    item.end_ns = item.end_ns > 0 ? MAX(item.begin_ns, item.end_ns) : 0;
    item.serial = state->rows;
    state->shown.items++;
    state->shown.first_ns = MIN(state->shown.first_ns, item.begin_ns);
    state->shown.last_ns = MAX(state->shown.last_ns, MAX(item.begin_ns, item.end_ns));
    if (0 == state->error) {
        state->error = timed_sorter_add(state->sorter, &item);
    }
}

static void add_call(timed_trace_state_t *state, const timed_call_t *call)
{
    if (timed_trace_has_rank(&state->shown, call->rank)
        && in_window(state, call->begin_ns, either(call->end_ns, INT64_MAX))) {
        add(state, (timed_item_t){.kind = TIMED_ITEM_CALL,
                                  .track = call->rank,
                                  .begin_ns = call->begin_ns,
                                  .end_ns = call->end_ns,
                                  .inside_ns = call->inside_ns,
                                  .bytes = call->bytes,
                                  .call = {call->count, call->comm_id},
                                  .peer = call->peer,
                                  .tag = call->tag,
                                  .name = text_number(state, call->call),
                                  .comm_name = text_number(state, call->comm),
                                  .site = site_number(state, call->api, call->function, call->site),
                                  .role = call->role});
    }
}

static void add_message(timed_trace_state_t *state, const timed_message_t *row)
{
    const timed_message_id_t *id = &row->message;
    const bool spans = TIMED_TRACE_SPANS == state->options.layout;
    const int64_t sent_ns = either(row->issued_ns, row->started_ns);
    const int64_t there_ns = either(row->delivered_ns, row->arrived_ns);
    const bool sent = sent_ns > 0 && timed_trace_has_rank(&state->shown, id->sender);
    const bool received = there_ns > 0 && timed_trace_has_rank(&state->shown, id->receiver);

    if ((!sent && !received) || (row->collective && !spans)
        || !in_window(state, either(sent_ns, either(row->arrived_ns, there_ns)),
                      MAX(row->wire_ns, there_ns))) {
        return;
    }
    state->shown.messages++;
    state->shown.unmatched += !sent || !received || row->delivered_ns <= 0;
    timed_item_t item = {.bytes = row->bytes,
                         .message = *id,
                         .tag = row->tag,
                         .name = text_number(state, row->call),
                         .comm_name = text_number(state, row->comm),
                         .flags = (sent && received ? TIMED_ITEM_PAIRED : 0)
                                  | (row->delivered_ns > 0 ? TIMED_ITEM_DELIVERED : 0)
                                  | (row->unexpected > 0 ? TIMED_ITEM_UNEXPECTED : 0)
                                  | (has_programs_tag(row) ? 0 : TIMED_ITEM_MPIS_TAG),
                         .protocol = row->protocol,
                         .wire_source = row->wire_source};
    if (sent) {
        item.kind = TIMED_ITEM_SEND;
        item.track = id->sender;
        item.peer = id->receiver;
        item.site = site_number(state, row->api, row->function, row->site);
        item.begin_ns = sent_ns;
        item.end_ns = row->complete_ns;
        item.wire_ns = observed(row->wire_ns);
        add(state, item);
    }
    if (received) {
        const timed_site_t *site
            = timed_reader_site(state->shown.reader, id->receiver, row->recv_site_number);
        item.site = site_number(state, site->api, site->function, site->site);
        item.kind = TIMED_ITEM_RECEIVE;
        item.peer = id->sender;
        if (!sent || !spans) {
            item.track = id->receiver;
            item.begin_ns
                = row->delivered_ns > 0 ? either(row->recv_posted_ns, there_ns) : there_ns;
        }
        item.end_ns = there_ns;
        item.arrived_ns = observed(row->arrived_ns);
        add(state, item);
    }
}

static void add_fragment(timed_trace_state_t *state, const timed_fragment_t *fragment)
{
    if (!timed_trace_has_rank(&state->shown, fragment->rank)
        || !in_window(state, fragment->posted_ns, fragment->wire_ns)) {
        return;
    }
    add(state, (timed_item_t){
                   .kind = TIMED_ITEM_FRAGMENT,
                   .track = rail_track(state, state->shown.ranks[fragment->rank]->host,
                                       '\0' == *fragment->rail ? fragment->btl : fragment->rail),
                   .begin_ns = fragment->posted_ns,
                   .end_ns = fragment->wire_ns,
                   .bytes = fragment->bytes,
                   .message = fragment->message,
                   .peer = fragment->peer,
                   .rank = fragment->rank,
                   .name = text_number(state, timed_kind_name(fragment->kind)),
                   .flags = TIMED_CLASS_DATA == fragment->class_ ? TIMED_ITEM_DATA : 0,
                   .status = fragment->status,
                   .wire_source = fragment->wire_source});
}

static void add_gap(timed_trace_state_t *state, const timed_gap_t *gap)
{
    const int64_t end_ns = (int64_t) ((uint64_t) gap->start_ns + (uint64_t) gap->length_ns);

    if (end_ns > 0 && in_window(state, gap->start_ns, end_ns)) {
        add(state, (timed_item_t){.kind = TIMED_ITEM_GAP,
                                  .track = rail_track(state, gap->host, gap->rail),
                                  .begin_ns = gap->start_ns,
                                  .end_ns = end_ns,
                                  .promised_ns = gap->promised_ns});
    }
}

int timed_trace_add(timed_trace_t *trace, const timed_row_t *row)
{
    timed_trace_state_t *state = (timed_trace_state_t *) trace;

    if (state->sorted || 0 != state->error) {
        return state->sorted ? -EBUSY : state->error;
    }
    if (NULL == row) {
        /* Asking for a rank again brings its row up to date. */
        state->ranks_found = 0;
        add_ranks(state);
        find_ranks(state);
        state->error = 0 != state->error ? state->error : timed_sorter_sort(state->sorter);
        state->sorted = 0 == state->error;
        return state->error;
    }
    state->rows++;
    find_ranks(state);
    if (TIMED_TABLE_CALLS == row->table) {
        add_call(state, row->call);
    } else if (TIMED_TABLE_MESSAGES == row->table) {
        add_message(state, row->message);
    } else if (TIMED_TABLE_FRAGMENTS == row->table) {
        add_fragment(state, row->fragment);
    } else if (TIMED_TABLE_GAPS == row->table) {
        add_gap(state, row->gap);
    }
    return state->error;
}

int timed_trace_new(timed_reader_t *reader, const timed_trace_options_t *options,
                    timed_trace_t **trace)
{
    const timed_job_t *job = timed_reader_job(reader);

    if (NULL == job || job->ranks < 1 || job->ranks > TIMED_TRACE_MAX_RANKS) {
        return NULL == job ? -EBADF : -ERANGE;
    }
    timed_trace_state_t *state = malloc(sizeof(*state));
    if (NULL == state) {
        return -ENOMEM;
    }
    *state = (timed_trace_state_t){.shown = {.reader = reader,
                                             .rank_count = job->ranks,
                                             .ranks = calloc(job->ranks, sizeof(timed_rank_t *)),
                                             .first_ns = observed(job->start_ns),
                                             .last_ns = observed(job->start_ns)},
                                   .options = *options,
                                   .sorter = timed_sorter_new(options->scratch_dir),
                                   .ends.compare = timed_heap_by_end};
    if (NULL == state->shown.ranks || NULL == state->sorter) {
        timed_trace_free(&state->shown);
        return -ENOMEM;
    }
    *trace = &state->shown;
    return 0;
}

void timed_trace_free(timed_trace_t *trace)
{
    timed_trace_state_t *state = (timed_trace_state_t *) trace;

    if (NULL == trace) {
        return;
    }
    if (NULL != state->sorter) {
        timed_sorter_free(state->sorter);
    }
    free(state->ends.entries);
    timed_map_clear(&state->rail_numbers, NULL);
    timed_map_clear(&state->site_numbers, NULL);
    timed_map_clear(&state->text_numbers, NULL);
    for (uint32_t i = 0; i < trace->text_count; i++) {
        free(trace->texts[i]);
    }
    free(trace->texts);
    free(trace->sites);
    free(trace->rails);
    free(trace->ranks);
    free(state);
}
