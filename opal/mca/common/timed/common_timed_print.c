#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_print.h"

#include "opal/mca/common/timed/common_timed_recording.h"
#include "opal/timed/columns.h"
#include "opal/timed/join/calls.h"
#include "opal/timed/join/comm_names.h"
#include "opal/timed/join/fragments.h"
#include "opal/timed/join/messages.h"

#include <inttypes.h>

/* An unfinished row holds later ones back for this long. */
#define PATIENCE_NS (200 * TIMED_NS_PER_MS)

#define ROW_BYTES 1024

static bool is_open;
static timed_comm_names_t names;
static timed_fragment_queue_t *queue;
static timed_fragment_join_t *join;

/* With print=messages. It is the reader's own join, which here sees one end of each message. */
static timed_messages_t *messages;
static timed_messages_rank_t *this_end;

static void print_row(const char *noun, const timed_columns_t *columns, const void *row)
{
    char cells[ROW_BYTES];

    timed_columns_line(columns, row, cells, sizeof(cells));
    opal_common_timed_output_line("%s%s", noun, cells);
}

static void print_rows(int64_t overdue_ns)
{
    const bool wanted = OPAL_COMMON_TIMED_PRINT_FRAGMENTS == opal_common_timed.params.print;

    for (const timed_fragment_t *row;
         NULL != (row = timed_fragment_queue_next(queue, wanted ? overdue_ns : INT64_MAX));) {
        if (wanted) {
            print_row("fragment", &timed_fragment_columns, row);
        }
    }
    for (const timed_message_t *row;
         NULL != messages && NULL != (row = timed_messages_next(messages, overdue_ns));) {
        if (row->message.sender == opal_common_timed.ring.page->rank) {
            print_row("message", &timed_send_columns, row);
        }
    }
}

/* Prints the unfinished messages as they are. */
static void close_messages(void)
{
    if (NULL != this_end) {
        timed_fragment_join_observe(join, (timed_fragment_observer_t){0});
        timed_messages_end(this_end);
        print_rows(0);
        if (timed_messages_given_up(messages) > 0) {
            opal_common_timed_output_line("given_up rank=%d messages=%" PRIu64,
                                          opal_common_timed.ring.page->rank,
                                          timed_messages_given_up(messages));
        }
    }
    timed_messages_free(messages);
    messages = NULL;
    this_end = NULL;
}

static void give_up_messages(void)
{
    close_messages();
    opal_common_timed_warn("There is no memory to follow messages. The job goes on, and this rank "
                           "prints no more of them.");
}

static void print_call(const timed_record_t *record)
{
    timed_call_t row;

    if (timed_call_from_record(opal_common_timed.ring.page->rank, record, &row)) {
        row.comm = timed_comm_names_get(&names, row.comm_id);
        print_row("call", &timed_call_columns, &row);
    }
}

static int take(const timed_record_t *record)
{
    static timed_record_name_t half_name;

    if (TIMED_RECORD_NAME == record->type) {
        timed_comm_names_add(&names, opal_common_timed.ring.page->rank, record, &half_name);
    }
    if (OPAL_COMMON_TIMED_PRINT_CALLS == opal_common_timed.params.print) {
        print_call(record);
        return 0;
    }
    const int rc = timed_fragment_join_add(join, record);
    if (0 == rc && NULL != this_end && 0 != timed_messages_add(this_end, record)) {
        give_up_messages();
    }
    return rc;
}

static int take_unfolded(timed_record_t record)
{
    if (timed_record_has_fragment(&record)) {
        const timed_record_t fragment = timed_record_unfold(&record);
        const int rc = take(&fragment);
        if (0 != rc) {
            return rc;
        }
    }
    return take(&record);
}

void opal_common_timed_print_records(const timed_record_t *records, size_t count, uint64_t lost)
{
    if (NULL == join) {
        return;
    }
    for (size_t i = 0; i <= count; i++) {
        if (lost > 0) {
            timed_fragment_join_flush(join, TIMED_STATUS_UNKNOWN);
            if (NULL != this_end) {
                timed_messages_lose(this_end, i < count ? records[i].time_ns : 0);
            }
            opal_common_timed_output_line("lost rank=%d records=%" PRIu64,
                                          opal_common_timed.ring.page->rank, lost);
        }
        lost = i < count && 0 != take_unfolded(records[i]);
    }
    print_rows(0 == count ? timed_clock_exact_ns(&opal_common_timed.clock) - PATIENCE_NS : 0);
}

bool opal_common_timed_print_wants_records(void)
{
    return NULL != join;
}

void opal_common_timed_print_open(void)
{
    const timed_status_page_t *page = opal_common_timed.ring.page;
    const opal_common_timed_print_t print = opal_common_timed.params.print;

    if (OPAL_COMMON_TIMED_PRINT_NONE == print
        || (OPAL_COMMON_TIMED_PRINT_SUMMARY == print && 0 != page->rank)) {
        return;
    }
    is_open = opal_common_timed_output_open();
    if (!is_open || print < OPAL_COMMON_TIMED_PRINT_FRAGMENTS) {
        return;
    }
    queue = timed_fragment_queue_new();
    join = NULL == queue ? NULL : timed_fragment_join_new(queue, page->rank, page->routes);
    if (NULL != join && OPAL_COMMON_TIMED_PRINT_MESSAGES == print) {
        messages = timed_messages_new(&names);
        this_end = NULL == messages ? NULL : timed_messages_add_rank(messages, page, join);
        if (NULL == this_end) {
            give_up_messages();
        }
    }
    /* opal_output takes its lock only if told of threads, as tcp's progress thread tells it. */
    opal_set_using_threads(true);
}

static uint64_t total(const _Atomic uint64_t *value)
{
    return atomic_load_explicit(value, memory_order_relaxed);
}

static void print_route(int rank, const timed_route_t *route, const opal_common_timed_gets_t *gets)
{
    const timed_route_totals_t *totals = &route->totals;
    const uint64_t sent = total(&totals->sent_fragments[0]) + total(&totals->sent_fragments[1]);
    const uint64_t received
        = total(&totals->received_fragments[0]) + total(&totals->received_fragments[1]);
    const int64_t delay_ns = atomic_load_explicit(&totals->max_delay_ns, memory_order_relaxed);
    const uint64_t fetched_bytes = total(&gets->fetched_bytes);
    const uint64_t sent_bytes
        = total(&totals->sent_bytes[0]) + total(&totals->sent_bytes[1]) - fetched_bytes;
    const uint64_t received_bytes = total(&totals->received_bytes[0])
                                    + total(&totals->received_bytes[1])
                                    + total(&totals->put_requested_bytes) + fetched_bytes;
    char offered[64] = "";
    char delay[64] = "";
    char device[sizeof(route->detail) + sizeof("; through ")] = "";

    if (0 == sent + received) {
        return;
    }
    if (total(&gets->offered_bytes) > 0) {
        (void) snprintf(offered, sizeof(offered), ", offered %" PRIu64 " bytes for peers to get",
                        total(&gets->offered_bytes));
    }
    if (delay_ns > 0) {
        (void) snprintf(delay, sizeof(delay), "; waited up to %" PRId64 " us for the wire",
                        (delay_ns + 999) / 1000);
    }
    if ('\0' != route->detail[0]) {
        (void) snprintf(device, sizeof(device), "; through %s", route->detail);
    }
    opal_common_timed_output_line(
        "rank %d %s/%s: sent %" PRIu64 " bytes%s, received %" PRIu64 " bytes; posted %" PRIu64
        " fragments (%" PRIu64 " control), and %" PRIu64 " came in%s%s",
        rank, route->btl, route->rail, sent_bytes, offered, received_bytes, sent,
        total(&totals->sent_fragments[TIMED_CLASS_CONTROL]), received, delay, device);
}

/* MPI_Init counts only from the rank's start. */
static void print_profile(const timed_status_page_t *page, int64_t length_ns)
{
    const timed_totals_t *totals = &opal_common_timed.ring.totals;
    uint64_t calls = 0;
    uint64_t time_ns = 0;
    uint64_t messages[2] = {0};
    bool is_estimated = false;

    for (size_t i = 0; i < TIMED_UNSITED_TOTALS + totals->room; i++) {
        const timed_site_totals_t *site = &totals->sites[i];
        calls += total(&site->count);
        time_ns
            += total(&site->time_ns)
               + (TIMED_ROLE_RUNTIME == timed_call_role(site->call) ? total(&site->other_ns) : 0);
        is_estimated |= 0 != (site->flags & TIMED_CALL_IS_ESTIMATED);
    }
    for (size_t i = 0; i <= totals->room; i++) {
        messages[0] += total(&totals->peers[i].messages[0]);
        messages[1] += total(&totals->peers[i].messages[1]);
    }
    opal_common_timed_output_line(
        "rank %d of %d, job %s: %" PRIu64 " calls took %s%" PRIu64 " of %" PRId64
        " ms; sent %" PRIu64 " messages and received %" PRIu64,
        page->rank, page->first_rank + page->ranks, page->job, calls, is_estimated ? "about " : "",
        time_ns / TIMED_NS_PER_MS, length_ns / TIMED_NS_PER_MS, messages[1], messages[0]);
}

static void print_totals(void)
{
    const timed_status_page_t *page = opal_common_timed.ring.page;
    const uint32_t routes = atomic_load_explicit(&page->route_count, memory_order_relaxed);
    const int64_t length_ns = opal_common_timed_now_ns() - page->start_ns;

    if (TIMED_LEVEL_PROFILE == page->level) {
        print_profile(page, length_ns);
    } else {
        opal_common_timed_output_line("rank %d of %d, job %s: %" PRIu64 " records in %" PRId64
                                      " ms",
                                      page->rank, page->first_rank + page->ranks, page->job,
                                      total(&page->head), length_ns / TIMED_NS_PER_MS);
    }
    for (uint32_t i = 0; i < routes; i++) {
        print_route(page->rank, &page->routes[i], &opal_common_timed.gets[i]);
    }
    if (opal_common_timed.ring_is_shrunk) {
        opal_common_timed_output_line(
            "rank %d had a ring of %" PRIu64 " KiB, as %s could spare no more", page->rank,
            page->capacity * sizeof(timed_record_t) >> 10, opal_common_timed.params.dir);
    }
    if (opal_common_timed_recording_was_made()) {
        opal_common_timed_output_line("rank %d recorded in %s/%s", page->rank,
                                      opal_common_timed.params.record, page->job);
    }
}

void opal_common_timed_print_close(void)
{
    if (!is_open) {
        return;
    }
    if (NULL != join) {
        timed_fragment_join_flush(join, TIMED_STATUS_PENDING);
        print_rows(0);
        close_messages();
    } else {
        print_totals();
    }
    timed_fragment_join_free(join);
    timed_fragment_queue_free(queue);
    join = NULL;
    queue = NULL;
    timed_comm_names_clear(&names);
    opal_common_timed_output_close();
    is_open = false;
}
