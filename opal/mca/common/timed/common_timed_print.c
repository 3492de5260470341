#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_print.h"

#include "opal/mca/common/timed/common_timed_recording.h"
#include "opal/timed/columns.h"
#include "opal/timed/join/calls.h"
#include "opal/timed/join/comm_names.h"
#include "opal/timed/join/fragments.h"

#include <inttypes.h>

/* An unfinished row holds later ones back for this long. */
#define PATIENCE_NS (200 * TIMED_NS_PER_MS)

#define ROW_BYTES 1024

static bool is_open;
static timed_comm_names_t names;
static timed_fragment_queue_t *queue;
static timed_fragment_join_t *join;

static void print_row(const char *noun, const timed_columns_t *columns, const void *row)
{
    char cells[ROW_BYTES];

    timed_columns_line(columns, row, cells, sizeof(cells));
    opal_common_timed_output_line("%s%s", noun, cells);
}

static void print_rows(int64_t overdue_ns)
{
    for (const timed_fragment_t *row;
         NULL != (row = timed_fragment_queue_next(queue, overdue_ns));) {
        print_row("fragment", &timed_fragment_columns, row);
    }
}

static void print_call(const timed_record_t *record)
{
    static timed_record_name_t half_name;
    const int32_t rank = opal_common_timed.ring.page->rank;
    timed_call_t row;

    if (TIMED_RECORD_NAME == record->type) {
        timed_comm_names_add(&names, rank, record, &half_name);
    } else if (timed_call_from_record(rank, record, &row)) {
        row.comm = timed_comm_names_get(&names, row.comm_id);
        print_row("call", &timed_call_columns, &row);
    }
}

static int take(const timed_record_t *record)
{
    if (OPAL_COMMON_TIMED_PRINT_FRAGMENTS == opal_common_timed.params.print) {
        return timed_fragment_join_add(join, record);
    }
    print_call(record);
    return 0;
}

void opal_common_timed_print_records(const timed_record_t *records, size_t count, uint64_t lost)
{
    if (NULL == join) {
        return;
    }
    for (size_t i = 0; i <= count; i++) {
        if (lost > 0) {
            timed_fragment_join_flush(join, TIMED_STATUS_UNKNOWN);
            opal_common_timed_output_line("lost rank=%d records=%" PRIu64,
                                          opal_common_timed.ring.page->rank, lost);
        }
        lost = i < count && 0 != take(&records[i]);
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

static void print_totals(void)
{
    const timed_status_page_t *page = opal_common_timed.ring.page;
    const uint32_t routes = atomic_load_explicit(&page->route_count, memory_order_relaxed);

    opal_common_timed_output_line("rank %d of %d, job %s: %" PRIu64 " records in %" PRId64 " ms",
                                  page->rank, page->ranks, page->job, total(&page->head),
                                  (opal_common_timed_now_ns() - page->start_ns) / TIMED_NS_PER_MS);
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
