#include "join/joins.h"

#include "opal/timed/join/calls.h"

#include <errno.h>
#include <sys/param.h>

/* An open message takes about 450 bytes, so a frugal reader holds up to 15 MB of them a rank. */
#define FRUGAL_OPEN_PER_RANK 32768
#define FRUGAL_WINDOW 4096

typedef struct {
    timed_queued_t queued;
    timed_call_t row;
} call_entry_t;

static bool wants(const timed_joins_t *joins, timed_table_t table)
{
    return 0 != (joins->selected & 1U << table);
}

#define TYPE(name) (1U << TIMED_RECORD_##name)

int timed_joins_select(timed_joins_t *joins, timed_table_t table)
{
    static const uint32_t ordered[] = {
        [TIMED_TABLE_FRAGMENTS] = TYPE(FRAGMENT),
        [TIMED_TABLE_MESSAGES]
        = TYPE(FRAGMENT) | TYPE(SELF) | TYPE(CALL) | TYPE(DONE) | TYPE(NAME) | TYPE(LAST_SENT),
        [TIMED_TABLE_CALLS] = TYPE(CALL) | TYPE(SPIN) | TYPE(NAME),
        [TIMED_TABLE_GAPS] = UINT32_MAX,
    };

    if (table < TIMED_TABLE_FRAGMENTS || table > TIMED_TABLE_GAPS) {
        return -EINVAL;
    }
    if (TIMED_TABLE_GAPS == table && NULL == joins->gaps
        && NULL == (joins->gaps = timed_gaps_new())) {
        return -ENOMEM;
    }
    if (table <= TIMED_TABLE_MESSAGES && NULL == joins->fragments
        && NULL == (joins->fragments = timed_fragment_queue_new())) {
        return -ENOMEM;
    }
    if (TIMED_TABLE_MESSAGES == table && NULL == joins->messages
        && NULL == (joins->messages = timed_messages_new(&joins->names))) {
        return -ENOMEM;
    }
    joins->selected |= 1U << table;
    joins->ordered |= ordered[table];
    joins->taken = joins->ordered
                   | (NULL == joins->fragments
                          ? 0
                          : TYPE(RNDV_HEADER) | TYPE(OUTCOME) | TYPE(STAMP) | TYPE(MOVE));
    return 0;
}

void timed_joins_limit(timed_joins_t *joins, size_t ranks)
{
    timed_limits_t limits = TIMED_FULL_LIMITS;

    if (joins->frugal) {
        limits.open = MIN(limits.open, FRUGAL_OPEN_PER_RANK * MAX(ranks, 2));
        limits.window = FRUGAL_WINDOW;
    }
    if (NULL != joins->fragments) {
        timed_fragment_queue_limit(joins->fragments, limits);
    }
    if (NULL != joins->messages) {
        timed_messages_limit(joins->messages, limits);
    }
}

uint64_t timed_joins_given_up(const timed_joins_t *joins, timed_table_t table)
{
    if (TIMED_TABLE_FRAGMENTS == table && NULL != joins->fragments) {
        return timed_fragment_queue_given_up(joins->fragments);
    }
    return TIMED_TABLE_MESSAGES == table && NULL != joins->messages
               ? timed_messages_given_up(joins->messages)
               : 0;
}

static int add_to_tables(timed_joins_t *joins, timed_track_t *track)
{
    const timed_status_page_t *page = track->stream->page;

    if (NULL != joins->gaps && NULL == (track->gaps = timed_gaps_add_rank(joins->gaps, page))) {
        return -ENOMEM;
    }
    if (NULL == joins->fragments) {
        return 0;
    }
    track->fragments = timed_fragment_join_new(joins->fragments, page->rank, page->routes);
    if (NULL == track->fragments) {
        return -ENOMEM;
    }
    if (NULL != joins->messages && TIMED_LEVEL_MESSAGES == page->level) {
        track->messages = timed_messages_add_rank(joins->messages, page, track->fragments);
        if (NULL == track->messages) {
            return -ENOMEM;
        }
    }
    return 0;
}

int timed_joins_add_rank(timed_joins_t *joins, timed_track_t *track)
{
    if (0 != timed_map_put(&joins->tracks, (uint32_t) track->stream->page->rank, track)
        || 0 != add_to_tables(joins, track)) {
        timed_joins_drop_rank(joins, track);
        return -ENOMEM;
    }
    return 0;
}

void timed_joins_drop_rank(timed_joins_t *joins, timed_track_t *track)
{
    timed_map_take(&joins->tracks, (uint32_t) track->stream->page->rank);
    timed_gaps_drop_rank(track->gaps);
    timed_fragment_join_free(track->fragments);
    if (NULL != track->messages) {
        timed_messages_end(track->messages);
    }
}

const timed_site_t *timed_joins_site(timed_joins_t *joins, int32_t rank, unsigned number)
{
    timed_track_t *track = 0 == number ? NULL : timed_map_get(&joins->tracks, (uint32_t) rank);

    return NULL == track ? &timed_no_site
                         : timed_names_get(&joins->sites, &track->sites, track->stream, number);
}

/* Without a site, `call` may be only a part of what the program called. */
static const char *api_of(const timed_site_t *site, const char *call)
{
    return '\0' != *site->api || &timed_no_site == site ? site->api : call;
}

void timed_joins_name_call(timed_joins_t *joins, timed_track_t *track, timed_call_t *call)
{
    const timed_site_t *site
        = timed_names_get(&joins->sites, &track->sites, track->stream, call->site_number);

    call->api = api_of(site, call->call);
    call->function = site->function;
    call->site = site->site;
    call->is_loose = call->is_loose && '\0' != *call->api && 0 != strcmp(call->api, call->call);
    /* That is a receive, a send and a wait. MPI_PROC_NULL leaves out the send, or the other two. */
    if (call->is_loose && 0 == strncmp(call->api, "MPI_Sendrecv", strlen("MPI_Sendrecv"))) {
        const bool begins = TIMED_ROLE_RECV_START == call->role;
        const bool ends = TIMED_ROLE_WAIT == call->role;

        call->is_loose = false;
        call->continues = ends || (!begins && track->open_exchanges > 0);
        if (0 != call->end_ns) {
            track->open_exchanges += begins - (ends && track->open_exchanges > 0);
        }
    }
}

static void name_message(timed_joins_t *joins, timed_message_t *row)
{
    const timed_site_t *site = timed_joins_site(joins, row->message.sender, row->site_number);

    row->api = api_of(site, row->call);
    row->function = site->function;
    row->site = site->site;
    row->recv_site = timed_joins_site(joins, row->message.receiver, row->recv_site_number)->site;
}

static int add_call(timed_joins_t *joins, timed_track_t *track, const timed_call_t *row)
{
    call_entry_t *entry = timed_queue_add(&joins->calls, sizeof(*entry), row->begin_ns);
    if (NULL == entry) {
        return -ENOMEM;
    }
    entry->row = *row;
    entry->row.comm = timed_comm_names_given(&joins->names, row->comm_id);
    timed_joins_name_call(joins, track, &entry->row);
    timed_queue_finish(&joins->calls, &entry->queued);
    return 0;
}

int timed_joins_add_record(timed_joins_t *joins, timed_track_t *track, const timed_record_t *record)
{
    int rc = NULL == track->fragments ? 0 : timed_fragment_join_add(track->fragments, record);
    timed_call_t call;

    if (0 == rc && NULL != track->messages) {
        rc = timed_messages_add(track->messages, record);
    }
    if (0 == rc && NULL != track->gaps) {
        rc = timed_gaps_add(track->gaps, record);
    }
    if (TIMED_RECORD_NAME == record->type) {
        timed_comm_names_add(&joins->names, track->stream->page->rank, record, &track->half_name);
    } else if (0 == rc && wants(joins, TIMED_TABLE_CALLS)
               && timed_call_from_record(track->stream->page->rank, record, &call)) {
        track->last_call_ns = call.begin_ns;
        rc = add_call(joins, track, &call);
    }
    return rc;
}

void timed_joins_lose(timed_joins_t *joins, timed_track_t *track)
{
    const int64_t until_ns = track->next < track->end ? track->next->time_ns : 0;

    timed_comm_names_add_page(&joins->names, track->stream->page);
    if (NULL != track->gaps) {
        timed_gaps_lose(track->gaps, until_ns);
    }
    if (NULL != track->fragments) {
        timed_fragment_join_flush(track->fragments, TIMED_STATUS_UNKNOWN);
    }
    if (NULL != track->messages) {
        timed_messages_lose(track->messages, until_ns);
    }
}

void timed_joins_end(timed_joins_t *joins, timed_track_t *track)
{
    /* A recording that ended early has a page from later on. */
    const bool page_fits
        = track->stream->cut <= TIMED_CUT_KILLED || TIMED_CUT_STOPPED == track->stream->cut;
    const bool threaded = track->stream->page->activity_count > 1;
    timed_call_t call;

    if (NULL != track->fragments) {
        timed_fragment_join_flush(track->fragments,
                                  page_fits ? TIMED_STATUS_PENDING : TIMED_STATUS_UNKNOWN);
    }
    /* A rank whose records merely stop has not let go of its rails. */
    if (NULL != track->gaps && track->stream->cut > TIMED_CUT_KILLED) {
        timed_gaps_lose(track->gaps, INT64_MAX);
    } else if (NULL != track->gaps && TIMED_STATE_RUNNING != track->stream->state) {
        timed_gaps_end(track->gaps);
    }
    if (TIMED_LEVEL_PROFILE == track->stream->page->level) {
        timed_comm_names_add_page(&joins->names, track->stream->page);
    }
    /* The page may be older than the last records, and show a call that they have ended. */
    for (size_t i = 0; page_fits && timed_track_open_call(track, i, &call); i++) {
        if (NULL != track->messages) {
            timed_messages_add_unreturned(track->messages, &call);
        }
        if (wants(joins, TIMED_TABLE_CALLS) && (call.begin_ns > track->last_call_ns || threaded)) {
            (void) add_call(joins, track, &call); /* Without memory, the next record fails too. */
        }
    }
    if (NULL != track->messages) {
        timed_messages_end(track->messages);
    }
}

bool timed_joins_take(timed_joins_t *joins, int64_t overdue_ns, timed_row_t *row)
{
    if (wants(joins, TIMED_TABLE_FRAGMENTS)) {
        row->table = TIMED_TABLE_FRAGMENTS;
        if (NULL != (row->fragment = timed_fragment_queue_next(joins->fragments, overdue_ns))) {
            return true;
        }
    } else if (NULL != joins->fragments) {
        while (NULL != timed_fragment_queue_next(joins->fragments, INT64_MAX)) {
        }
    }
    if (NULL != joins->messages) {
        timed_message_t *message = timed_messages_next(joins->messages, overdue_ns);
        if (NULL != message) {
            name_message(joins, message);
            row->table = TIMED_TABLE_MESSAGES;
            row->message = message;
            return true;
        }
    }
    if (NULL != joins->gaps && NULL != (row->gap = timed_gaps_next(joins->gaps))) {
        row->table = TIMED_TABLE_GAPS;
        return true;
    }
    call_entry_t *entry = timed_queue_next(&joins->calls, 0);
    if (NULL == entry) {
        return false;
    }
    if (NULL == entry->row.comm) {
        entry->row.comm = timed_comm_names_get(&joins->names, entry->row.comm_id);
    }
    row->table = TIMED_TABLE_CALLS;
    row->call = &entry->row;
    return true;
}

void timed_joins_clear(timed_joins_t *joins)
{
    timed_gaps_free(joins->gaps);
    timed_messages_free(joins->messages);
    timed_fragment_queue_free(joins->fragments);
    timed_queue_clear(&joins->calls);
    timed_comm_names_clear(&joins->names);
    timed_names_clear(&joins->sites);
    timed_map_clear(&joins->tracks, NULL);
}
