#include "links.h"

#include "../units.h"

#include <sys/param.h>

/* A period's rows may all have been a sample short of it. */
#define SAMPLE_NS 200000000

enum {
    HOST,
    RAIL,
    PEER,
    SENT,
    RATE,
    ROUND_TRIP,
    RETRANSMITS,
    UNACKED,
    FOREIGN,
    DROPS,
    ERRORS,
    PORT_WAITS,
    SPEED,
};

_Static_assert(RETRANSMITS == LINKS_LOSS_COLUMN, "the page is sorted by it");

static void set_count(sheet_row_t *row, int column, style_t style, double amount, const char *unit)
{
    sheet_set(row, column, 0 == amount ? STYLE_FAINT : style, amount,
              units_amount(amount, unit).text);
}

/* What turns a sum into the figure that is shown. */
static double scale_of(const view_t *view, const timed_analysis_t *run, const timed_health_t *sum)
{
    const int64_t span_ns
        = run->live ? MAX(sum->length_ns, run->period_ns - SAMPLE_NS) : view_period_ns(run);
    return view->totals ? 1 : 1e9 / (double) MAX(span_ns, 1);
}

static sheet_row_t *add_row(const view_t *view, const timed_analysis_t *run,
                            const timed_rail_t *rail, sheet_t *sheet)
{
    const timed_health_t *sum = run->live && !view->totals ? &rail->period_health : &rail->health;
    const double scale = scale_of(view, run, sum);
    sheet_row_t *row = sheet_add_row(sheet, TIMED_NO_RANK, (int) sheet->count);

    sheet_set(row, HOST, STYLE_PLAIN, 0, rail->host->name);
    sheet_set(row, RAIL, STYLE_PLAIN, 0, rail->name);
    if (rail->speed > 0) {
        set_count(row, SPEED, STYLE_PLAIN, (double) rail->speed, "B");
    }
    if (!rail->has_counters) {
        return row;
    }
    if (!sum->lacks_foreign || sum->foreign_bytes > 0) {
        set_count(row, FOREIGN, STYLE_WARNING, scale * (double) sum->foreign_bytes, "B");
    }
    set_count(row, DROPS, STYLE_WARNING, scale * (double) sum->drops, "");
    set_count(row, ERRORS, STYLE_ALARM, scale * (double) sum->errors, "");
    if (rail->health.port_waits > 0) {
        set_count(row, PORT_WAITS, STYLE_WARNING, scale * (double) sum->port_waits, "");
        sheet->columns[PORT_WAITS].kind = COLUMN_FIGURE;
    }
    return row;
}

static void add_link(const view_t *view, const timed_analysis_t *run,
                     const timed_link_health_t *link, sheet_t *sheet)
{
    const timed_health_t *sum = run->live && !view->totals ? &link->period_health : &link->health;
    const double scale = scale_of(view, run, sum);
    sheet_row_t *row = add_row(view, run, link->rail, sheet);

    sheet_set(row, PEER, STYLE_PLAIN, 0, link->peer_host);
    set_count(row, SENT, STYLE_STRONG, scale * (double) sum->sent_bytes, "B");
    set_count(row, RETRANSMITS, STYLE_ALARM, scale * (double) sum->retransmits, "");
    set_count(row, UNACKED, STYLE_PLAIN, (double) link->unacked_bytes, "B");
    if (link->rate >= 0) {
        set_count(row, RATE, STYLE_PLAIN, (double) link->rate, "B");
    }
    if (sum->rtt_ns > 0) {
        sheet_set(row, ROUND_TRIP, STYLE_PLAIN, (double) sum->rtt_ns,
                  units_duration(sum->rtt_ns).text);
    }
}

/* RDMA has no connections that we see, so such a rail has a row without a peer. */
static bool needs_own_row(const timed_rail_t *rail)
{
    for (size_t i = 0; i < rail->host->link_count; i++) {
        if (rail == rail->host->links[i]->rail) {
            return false;
        }
    }
    return rail->has_counters && 0 != (rail->sent_bytes[0] | rail->sent_bytes[1]);
}

void links_fill(const view_t *view, const timed_analysis_t *run, sheet_t *sheet)
{
    const bool totals = view->totals;
    const column_kind_t if_live = run->live ? COLUMN_FIGURE : COLUMN_HIDDEN;

    *sheet
        = (sheet_t){.columns = {[HOST] = {"HOST", run->job.hosts > 1 ? COLUMN_TEXT : COLUMN_HIDDEN},
                                [RAIL] = {"RAIL", COLUMN_TEXT},
                                [PEER] = {"TO", COLUMN_TEXT},
                                [SENT] = {totals ? "SENT" : "SENT/s", COLUMN_FIGURE, 6},
                                [RATE] = {"RATE", if_live, 6, .spare = 2},
                                [ROUND_TRIP] = {"RTT", COLUMN_FIGURE, 6},
                                [RETRANSMITS] = {totals ? "RETRANS" : "RETRANS/s", COLUMN_FIGURE},
                                [UNACKED] = {"UNACKED", if_live, .spare = 1},
                                [FOREIGN] = {totals ? "FOREIGN" : "FOREIGN/s", COLUMN_FIGURE},
                                [DROPS] = {totals ? "DROPS" : "DROP/s", COLUMN_FIGURE},
                                [ERRORS] = {totals ? "ERRORS" : "ERR/s", COLUMN_FIGURE},
                                [PORT_WAITS] = {totals ? "STALLS" : "STALL/s", COLUMN_HIDDEN},
                                [SPEED] = {"SPEED", COLUMN_FIGURE, .spare = 3}},
                    .if_empty = "No link to another host has been sampled."};
    for (size_t i = 0; i < run->host_count; i++) {
        const timed_host_t *host = run->hosts[i];
        for (size_t k = 0; k < host->link_count; k++) {
            add_link(view, run, host->links[k], sheet);
        }
        for (size_t k = 0; k < host->rail_count; k++) {
            if (needs_own_row(host->rails[k])) {
                add_row(view, run, host->rails[k], sheet);
            }
        }
    }
}
