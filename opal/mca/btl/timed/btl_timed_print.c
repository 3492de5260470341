#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_print.h"

#include "opal/timed/fragments.h"
#include "opal/util/output.h"

#include <inttypes.h>

/* An unfinished row holds later ones back for this long. */
#define PATIENCE_NS (200 * TIMED_NS_PER_MS)

static int stream = -1;
static timed_fragment_queue_t *queue;
static timed_fragment_join_t *join;

typedef struct {
    char text[24];
} number_t;

/* What was not observed is empty. */
static number_t number(int64_t value, bool observed)
{
    number_t result = {""};
    if (observed) {
        (void) snprintf(result.text, sizeof(result.text), "%" PRId64, value);
    }
    return result;
}

static number_t instant(int64_t time_ns)
{
    return number(time_ns, 0 != time_ns);
}

static void print_rows(int64_t overdue_ns)
{
    char message[TIMED_MESSAGE_NAME_MAX];

    for (const timed_fragment_t *row;
         NULL != (row = timed_fragment_queue_next(queue, overdue_ns));) {
        opal_output(stream,
                    "fragment rank=%d peer=%s btl=%s rail=%s op=%s class=%s kind=%s bytes=%" PRIu64
                    " posted_ns=%s wire_ns=%s wire_source=%s complete_ns=%s acked_ns=%s status=%s"
                    " message=%s",
                    row->rank, number(row->peer, row->peer >= 0).text, row->btl, row->rail,
                    timed_op_name(row->op), timed_class_name(row->class_),
                    timed_kind_name(row->kind), row->bytes, instant(row->posted_ns).text,
                    instant(row->wire_ns).text, timed_wire_source_name(row->wire_source),
                    instant(row->complete_ns).text, instant(row->acked_ns).text,
                    timed_status_name(row->status), timed_message_name(&row->message, message));
    }
}

void mca_btl_timed_print_records(const timed_record_t *records, size_t count, uint64_t lost)
{
    if (NULL == join) {
        return;
    }
    for (size_t i = 0; i <= count; i++) {
        if (lost > 0) {
            timed_fragment_join_flush(join, TIMED_STATUS_UNKNOWN);
            opal_output(stream, "lost rank=%d records=%" PRIu64, mca_btl_timed.ring.page->rank,
                        lost);
        }
        lost = i < count && 0 != timed_fragment_join_add(join, &records[i]);
    }
    print_rows(0 == count ? timed_clock_exact_ns(&mca_btl_timed.clock) - PATIENCE_NS : 0);
}

bool mca_btl_timed_print_wants_records(void)
{
    return NULL != join;
}

void mca_btl_timed_print_open(void)
{
    const timed_status_page_t *page = mca_btl_timed.ring.page;
    const mca_btl_timed_print_t print = mca_btl_timed.params.print;

    if (MCA_BTL_TIMED_PRINT_NONE == print
        || (MCA_BTL_TIMED_PRINT_SUMMARY == print && 0 != page->rank)) {
        return;
    }
    stream = mca_btl_timed_output_open();
    if (stream < 0 || print < MCA_BTL_TIMED_PRINT_FRAGMENTS) {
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

static void print_route(int rank, const timed_route_t *route)
{
    const timed_route_totals_t *totals = &route->totals;
    const uint64_t sent = total(&totals->sent_fragments[0]) + total(&totals->sent_fragments[1]);
    const uint64_t received
        = total(&totals->received_fragments[0]) + total(&totals->received_fragments[1]);
    const int64_t delay_ns = atomic_load_explicit(&totals->max_delay_ns, memory_order_relaxed);
    char delay[64] = "";

    if (0 == sent + received) {
        return;
    }
    if (delay_ns > 0) {
        (void) snprintf(delay, sizeof(delay), "; waited up to %" PRId64 " us for the wire",
                        (delay_ns + 999) / 1000);
    }
    opal_output(stream,
                "rank %d %s/%s: posted %" PRIu64 " fragments (%" PRIu64 " control) of %" PRIu64
                " bytes, received %" PRIu64 " of %" PRIu64 " bytes%s",
                rank, route->btl, route->rail, sent,
                total(&totals->sent_fragments[TIMED_CLASS_CONTROL]),
                total(&totals->sent_bytes[0]) + total(&totals->sent_bytes[1]), received,
                total(&totals->received_bytes[0]) + total(&totals->received_bytes[1]), delay);
}

static void print_totals(void)
{
    const timed_status_page_t *page = mca_btl_timed.ring.page;
    const uint32_t routes = atomic_load_explicit(&page->route_count, memory_order_relaxed);

    opal_output(stream, "rank %d of %d, job %s: %" PRIu64 " records in %" PRId64 " ms", page->rank,
                page->ranks, page->job, total(&page->head),
                (mca_btl_timed_now_ns() - page->start_ns) / TIMED_NS_PER_MS);
    for (uint32_t i = 0; i < routes; i++) {
        print_route(page->rank, &page->routes[i]);
    }
}

void mca_btl_timed_print_close(void)
{
    if (stream < 0) {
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
    opal_output_close(stream);
    stream = -1;
}
