#include "view.h"

#include "../tool.h"
#include "../units.h"
#include "waits.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* From here on, a delay is worth a look. */
#define LONG_DELAY_NS 10000000

enum {
    RANK,
    HOST,
    RAIL,
    NOW,
    RATE,
    MESSAGE_RATE,
    CONTROL,
    MEDIAN,
    P99,
    WAITING,
    UNEXPECTED,
    GAP,
    BUSY,
    STRIP
};

const char *const view_sort_words[]
    = {"rank", "host", "rail",    "call",       "bytes", "messages", "control",
       "p50",  "p99",  "waiting", "unexpected", "gap",   "busy",     NULL};

enum {
    PEER,
    PEER_HOST,
    PEER_RAILS,
    TO,
    TO_MESSAGES,
    FROM,
    FROM_MESSAGES,
    PEER_CONTROL,
    MEAN,
    WORST
};

static const uint64_t *amounts(const view_t *view, const flow_t *flow)
{
    return view->totals ? flow->total : flow->period;
}

double view_amount(const view_t *view, const model_t *model, const flow_t *flow,
                   quantity_t quantity)
{
    const double amount = (double) amounts(view, flow)[quantity];
    if (view->totals) {
        return amount;
    }
    return model->period_ns > 0 ? amount * 1e9 / (double) model->period_ns : -1;
}

static void set_amount(sheet_row_t *row, int column, style_t style, double amount, const char *unit)
{
    if (amount >= 0) {
        sheet_set(row, column, 0 == amount ? STYLE_FAINT : style, amount,
                  units_amount(amount, unit).text);
    }
}

static void set_delay(sheet_row_t *row, int column, int64_t ns)
{
    sheet_set(row, column,
              0 == ns              ? STYLE_FAINT
              : ns < LONG_DELAY_NS ? STYLE_PLAIN
                                   : STYLE_WARNING,
              (double) ns, units_duration(ns).text);
}

static void set_control(sheet_row_t *row, int column, const uint64_t *counts)
{
    const double all = (double) counts[CONTROL_FRAGMENTS] + (double) counts[DATA_FRAGMENTS];
    if (all > 0) {
        const double share = (double) counts[CONTROL_FRAGMENTS] / all;
        sheet_set(row, column, STYLE_PLAIN, share, units_share(share).text);
    }
}

static void set_gap(const model_t *model, const rank_t *rank, const lane_t *lane, sheet_row_t *row)
{
    const rail_gap_t *gap = model_gap(model, rank->row.host, lane->rail);

    if (NULL != gap) {
        sheet_set(row, GAP, gap->promised_ns > 0 ? STYLE_GOOD : STYLE_PLAIN,
                  (double) gap->promised_ns,
                  gap->promised_ns > 0 ? units_duration(gap->promised_ns).text : "idle");
    } else if (lane->network && !rank->row.counters_only
               && (model->live ? !rank->row.ended : model->now_ns == model->until_ns)) {
        sheet_set(row, GAP, STYLE_FAINT, -1, "busy");
    }
}

static void set_lane(const view_t *view, const model_t *model, const rank_t *rank,
                     const lane_t *lane, const sheet_t *sheet, sheet_row_t *row)
{
    const delays_t *delays = view->totals ? &lane->total_delays : &lane->period_delays;

    sheet_set(row, RAIL, STYLE_PLAIN, 0, lane->rail);
    if (rank->row.counters_only && model->windowed) {
        return;
    }
    set_amount(row, RATE, STYLE_STRONG, view_amount(view, model, &lane->flow, BYTES), "B");
    set_control(row, CONTROL, amounts(view, &lane->flow));
    if (lane->stamped) {
        set_amount(row, WAITING, STYLE_WARNING, (double) lane->waiting_bytes, "B");
    }
    if (rank->row.counters_only) {
        return;
    }
    set_amount(row, MESSAGE_RATE, STYLE_PLAIN, view_amount(view, model, &lane->flow, MESSAGES), "");
    if (delays->known) {
        set_delay(row, MEDIAN, delays->median_ns);
        set_delay(row, P99, delays->p99_ns);
    }
    set_gap(model, rank, lane, row);

    bool blind;
    const double share
        = strip_share(&lane->strip, MAX(sheet->strip_begin_ns, 0), sheet->strip_end_ns, &blind);
    if (!blind) {
        sheet_set(row, BUSY, STYLE_PLAIN, share, units_share(share).text);
        sheet_set(row, STRIP, STYLE_PLAIN, share, "");
    }
    row->strip = &lane->strip;
}

static sheet_row_t *add_rank_row(const model_t *model, const rank_t *rank, int part, sheet_t *sheet)
{
    sheet_row_t *row = sheet_add_row(sheet, rank->row.rank, part);
    const style_t style = TIMED_STATE_DEAD == rank->row.state ? STYLE_ALARM : STYLE_PLAIN;
    const char *doing = waits_doing(model, rank);

    sheet_set_number(row, RANK, style, rank->row.rank);
    sheet_set(row, HOST, STYLE_PLAIN, 0, rank->row.host);
    if (NULL != doing) {
        sheet_set(row, NOW, style, 0, doing + (0 == strncmp(doing, "MPI_", 4) ? 4 : 0));
    }
    if (rank->row.has_calls) {
        set_amount(row, UNEXPECTED, STYLE_PLAIN, (double) rank->unexpected, "");
    }
    return row;
}

static void add_rank(const view_t *view, const model_t *model, const rank_t *rank, sheet_t *sheet)
{
    const size_t before = sheet->count;

    if ('\0' != *rank->row.bypass) {
        add_rank_row(model, rank, 0, sheet)->remark
            = text_of("unobserved: the %s PML bypasses the BTLs", rank->row.bypass);
        return;
    }
    for (size_t i = 0; i < rank->lane_count; i++) {
        if (rank->lanes[i]->used) {
            set_lane(view, model, rank, rank->lanes[i], sheet,
                     add_rank_row(model, rank, (int) i, sheet));
        }
    }
    if (before == sheet->count) {
        add_rank_row(model, rank, 0, sheet);
    }
}

static void fill_ranks(const view_t *view, const model_t *model, sheet_t *sheet)
{
    static figure_t strip_title;
    const bool slides = model->interval_ns > 0;
    const bool peak = !model->live && !model->windowed;

    *sheet = (sheet_t){.columns
                       = {[RANK] = {"RANK", COLUMN_NUMBER},
                          [HOST] = {"HOST", model->job.hosts > 1 ? COLUMN_TEXT : COLUMN_HIDDEN},
                          [RAIL] = {"RAIL", COLUMN_TEXT},
                          [NOW] = {"CALL", COLUMN_TEXT, .width = 9, .spare = 2},
                          [RATE] = {view->totals ? "BYTES" : "BYTES/s", COLUMN_FIGURE, 7},
                          [MESSAGE_RATE] = {view->totals ? "MSGS" : "MSG/s", COLUMN_FIGURE, 5},
                          [CONTROL] = {"CTRL", COLUMN_FIGURE},
                          [MEDIAN] = {"P50", COLUMN_FIGURE, 6},
                          [P99] = {"P99", COLUMN_FIGURE, 6},
                          [WAITING] = {"WAITING", COLUMN_FIGURE},
                          [UNEXPECTED] = {peak ? "MAXUX" : "UNEXP", COLUMN_FIGURE},
                          [GAP] = {"GAP", peak ? COLUMN_HIDDEN : COLUMN_FIGURE, 6},
                          [BUSY] = {"BUSY", COLUMN_FIGURE, .spare = 1},
                          [STRIP] = {strip_title.text, COLUMN_STRIP, 10}},
                       .strip_begin_ns = slides ? model->now_ns - STRIP_PERIODS * model->interval_ns
                                                : model->since_ns,
                       .strip_end_ns = model->now_ns,
                       .if_empty = "No rank matches."};
    strip_title = figure_of("%s %s", slides ? "LAST" : "OVER",
                            units_duration(sheet->strip_end_ns - sheet->strip_begin_ns).text);
    for (size_t i = 0; i < model->rank_count; i++) {
        if (rank_set_has(&view->ranks, model->ranks[i]->row.rank)) {
            add_rank(view, model, model->ranks[i], sheet);
        }
    }
}

static void set_rails(const rank_t *rank, const peer_t *peer, sheet_row_t *row)
{
    for (size_t i = 0; i < MIN(rank->lane_count, 64); i++) {
        if (0 != (peer->lanes >> i & 1)) {
            const char *before = row->cells[PEER_RAILS].text;
            char *list = text_of("%s%s%s", NULL == before ? "" : before, NULL == before ? "" : ",",
                                 rank->lanes[i]->rail);
            sheet_set(row, PEER_RAILS, STYLE_PLAIN, 0, list);
            free(list);
        }
    }
}

static void add_peer(const view_t *view, const model_t *model, const rank_t *rank,
                     const peer_t *peer, sheet_t *sheet)
{
    sheet_row_t *row = sheet_add_row(sheet, peer->number, 0);
    const rank_t *other = model_rank(model, peer->number);
    const uint64_t *counts = amounts(view, &peer->flow);

    if (peer->number >= 0) {
        sheet_set_number(row, PEER, STYLE_PLAIN, peer->number);
    }
    if (NULL != other) {
        sheet_set(row, PEER_HOST, STYLE_PLAIN, 0, other->row.host);
    }
    set_rails(rank, peer, row);
    set_amount(row, TO, STYLE_STRONG, view_amount(view, model, &peer->flow, BYTES), "B");
    set_amount(row, TO_MESSAGES, STYLE_PLAIN, view_amount(view, model, &peer->flow, MESSAGES), "");
    if (rank->row.has_calls) {
        set_amount(row, FROM, STYLE_STRONG, view_amount(view, model, &peer->flow, BYTES_IN), "B");
        set_amount(row, FROM_MESSAGES, STYLE_PLAIN,
                   view_amount(view, model, &peer->flow, MESSAGES_IN), "");
    }
    set_control(row, PEER_CONTROL, counts);
    if (counts[DELAYS] > 0) {
        set_delay(row, MEAN, (int64_t) (counts[DELAY_SUM_NS] / counts[DELAYS]));
    }
    if (peer->flow.total[DELAYS] > 0) {
        set_delay(row, WORST, peer->max_delay_ns);
    }
}

static void fill_peers(const view_t *view, const model_t *model, sheet_t *sheet)
{
    const rank_t *rank = model_rank(model, view->opened);

    *sheet = (sheet_t){.columns
                       = {[PEER] = {"PEER", COLUMN_NUMBER},
                          [PEER_HOST] = {"HOST", COLUMN_TEXT},
                          [PEER_RAILS] = {"RAILS", COLUMN_TEXT},
                          [TO] = {view->totals ? "OUT" : "OUT/s", COLUMN_FIGURE, 7},
                          [TO_MESSAGES] = {view->totals ? "MSGS" : "MSG/s", COLUMN_FIGURE, 6},
                          [FROM] = {view->totals ? "IN" : "IN/s", COLUMN_FIGURE, 7},
                          [FROM_MESSAGES] = {view->totals ? "MSGS" : "MSG/s", COLUMN_FIGURE, 6},
                          [PEER_CONTROL] = {"CTRL", COLUMN_FIGURE, 5},
                          [MEAN] = {"DELAY", COLUMN_FIGURE, 7},
                          [WORST] = {"WORST", COLUMN_FIGURE, 7}},
                       .if_empty = "No peer has been seen."};
    for (const peer_t *peer = NULL == rank ? NULL : rank->peers; NULL != peer;
         peer = peer->hh.next) {
        add_peer(view, model, rank, peer, sheet);
    }
}

/* A list such as "0-3,8". It may be half typed, and "4-" has no upper end. */
static bool lists_rank(const char *list, int32_t rank)
{
    for (char *end; '\0' != *list; list = end + ('\0' != *end)) {
        const long first = strtol(list, &end, 10);
        const bool some = end != list;
        long last = first;
        if (some && '-' == *end) {
            list = end + 1;
            last = strtol(list, &end, 10);
            last = end == list ? INT32_MAX : last;
        }
        if (some && first <= rank && rank <= last) {
            return true;
        }
    }
    return false;
}

static bool word_matches(const char *word, const sheet_t *sheet, const sheet_row_t *row)
{
    if ('\0' == word[strspn(word, "0123456789,-")] && '-' != *word) {
        return lists_rank(word, row->rank);
    }
    for (int i = 0; i < MAX_COLUMNS; i++) {
        const column_kind_t kind = sheet->columns[i].kind;
        if ((COLUMN_TEXT == kind || COLUMN_HIDDEN == kind) && NULL != row->cells[i].text
            && NULL != strcasestr(row->cells[i].text, word)) {
            return true;
        }
    }
    return false;
}

static bool passes(const sheet_t *sheet, const sheet_row_t *row, const void *filter)
{
    char *words = must(strdup(filter));
    char *rest = words;
    bool all = true;

    for (const char *word; all && NULL != (word = strtok_r(rest, " ", &rest));) {
        all = word_matches(word, sheet, row);
    }
    free(words);
    return all;
}

void view_fill(const view_t *view, const model_t *model, sheet_t *sheet)
{
    if (PAGE_RANKS == view->page) {
        fill_ranks(view, model, sheet);
    } else if (PAGE_PEERS == view->page) {
        fill_peers(view, model, sheet);
    } else {
        waits_fill(model, &view->ranks, sheet);
    }
    if ('\0' != *view->filter && sheet->count > 0) {
        sheet->if_empty = "Nothing matches the filter.";
        sheet_keep(sheet, passes, view->filter);
    }
    sheet_sort(sheet, view->order[view->page].column, view->order[view->page].reverse);
}
