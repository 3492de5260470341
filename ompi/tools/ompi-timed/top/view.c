#include "view.h"

#include "../tool.h"
#include "../units.h"
#include "links.h"
#include "waits.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* From here on, a delay is worth a look. */
#define LONG_DELAY_NS 10000000

/* While rows keep coming, the clock is read after this many. */
#define ROWS_A_LOOK 1024

/* The analysis finds ranks that poll when a wait for rows ends, so those are kept short. */
#define LOOK_NS 20000000

enum {
    RANK,
    HOST,
    RAIL,
    NOW,
    SITE,
    RATE,
    MESSAGE_RATE,
    CONTROL,
    MEDIAN,
    P99,
    WAITING,
    UNEXPECTED,
    GAP,
    BUSY,
    NO_CORE,
    STRIP
};

const char *const view_sort_words[]
    = {"rank", "host", "rail",    "call",       "site", "bytes", "messages", "control",
       "p50",  "p99",  "waiting", "unexpected", "gap",  "busy",  "nocpu",    NULL};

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

void view_follow(timed_analysis_t *run, int64_t length_ns)
{
    const int64_t deadline_ns = monotonic_ns() + length_ns;

    for (int64_t left_ns = length_ns; run->live && left_ns > 0;
         left_ns = deadline_ns - monotonic_ns()) {
        int rc = timed_analysis_next(run, NULL, MIN(left_ns, LOOK_NS));
        for (int i = 0; i < ROWS_A_LOOK && rc > 0; i++) {
            rc = timed_analysis_next(run, NULL, 0);
        }
    }
}

int64_t view_period_ns(const timed_analysis_t *run)
{
    return run->live ? run->period_ns : run->now_ns - run->since_ns;
}

static uint64_t count_of(const view_t *view, const timed_analysis_t *run,
                         const timed_counter_t *counter)
{
    return run->live && !view->totals ? counter->period : counter->total;
}

double view_amount(const view_t *view, const timed_analysis_t *run, const timed_counter_t *counter)
{
    const double amount = (double) count_of(view, run, counter);
    if (view->totals) {
        return amount;
    }
    return view_period_ns(run) > 0 ? amount * 1e9 / (double) view_period_ns(run) : -1;
}

bool view_has_amounts(const view_t *view, const timed_analysis_t *run,
                      const timed_rank_figures_t *rank)
{
    return !run->live || view->totals || !rank->lacks_period;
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

static void set_control(const view_t *view, const timed_analysis_t *run, sheet_row_t *row,
                        int column, const timed_counter_t fragments[2])
{
    const double control = (double) count_of(view, run, &fragments[TIMED_CLASS_CONTROL]);
    const double all = control + (double) count_of(view, run, &fragments[TIMED_CLASS_DATA]);
    if (all > 0) {
        sheet_set(row, column, STYLE_PLAIN, control / all, units_share(control / all).text);
    }
}

static void set_gap(const timed_analysis_t *run, const timed_rank_figures_t *rank,
                    const timed_rail_t *rail, sheet_row_t *row)
{
    const int64_t left_ns = rail->promise_left_ns;

    if (rail->in_gap) {
        sheet_set(row, GAP, left_ns > 0 ? STYLE_GOOD : STYLE_PLAIN, (double) left_ns,
                  left_ns > 0 ? units_duration(left_ns).text : "idle");
    } else if (rail->network && !rank->row.counters_only
               && (run->live ? !rank->row.ended : run->now_ns == run->until_ns)) {
        sheet_set(row, GAP, STYLE_FAINT, -1, "busy");
    }
}

static void set_use(const view_t *view, const timed_analysis_t *run,
                    const timed_rank_figures_t *rank, const timed_rail_use_t *use,
                    const sheet_t *sheet, sheet_row_t *row)
{
    const timed_delays_t *delays = run->live && !view->totals ? &use->period_delays : &use->delays;

    sheet_set(row, RAIL, STYLE_PLAIN, 0, use->rail->name);
    if (rank->row.counters_only && run->windowed) {
        return;
    }
    if (view_has_amounts(view, run, rank)) {
        set_amount(row, RATE, STYLE_STRONG, view_amount(view, run, &use->moved_bytes), "B");
        set_control(view, run, row, CONTROL, use->sent_fragments);
    }
    if (use->stamped) {
        set_amount(row, WAITING, STYLE_WARNING, (double) use->waiting_bytes, "B");
    }
    if (rank->row.counters_only || rank->row.is_profiled || run->job.totals_only) {
        return;
    }
    set_amount(row, MESSAGE_RATE, STYLE_PLAIN, view_amount(view, run, &use->messages), "");
    if (delays->known) {
        set_delay(row, MEDIAN, delays->median_ns);
        set_delay(row, P99, delays->p99_ns);
    }
    set_gap(run, rank, use->rail, row);

    bool blind;
    const double share = timed_strip_share(use->strip, MAX(sheet->strip_begin_ns, run->start_ns),
                                           sheet->strip_end_ns, &blind);
    if (!blind) {
        sheet_set(row, BUSY, STYLE_PLAIN, share, units_share(share).text);
        sheet_set(row, STRIP, STYLE_PLAIN, share, "");
    }
    row->strip = use->strip;
    row->is_idle = !blind && 0 == share && 0 == use->waiting_bytes
                   && 0 == count_of(view, run, &use->moved_bytes)
                   && 0 == count_of(view, run, &use->received_bytes[TIMED_CLASS_CONTROL])
                   && 0 == count_of(view, run, &use->received_bytes[TIMED_CLASS_DATA]);
}

/* A whole run shows the most that queues held, and has no present gap. */
static bool shows_peak(const timed_analysis_t *run)
{
    return !run->live && !run->windowed;
}

double view_cpu_wait(const view_t *view, const timed_analysis_t *run,
                     const timed_rank_figures_t *rank)
{
    return run->live && !view->totals ? rank->period_cpu_wait_share : rank->cpu_wait_share;
}

static sheet_row_t *add_rank_row(const view_t *view, const timed_analysis_t *run,
                                 const timed_rank_figures_t *rank, int part, sheet_t *sheet)
{
    sheet_row_t *row = sheet_add_row(sheet, rank->row.rank, part);
    const style_t style = rank->died ? STYLE_ALARM : STYLE_PLAIN;
    const char *doing = waits_doing(rank);
    const double cpu_wait = view_cpu_wait(view, run, rank);

    sheet_set_number(row, RANK, style, rank->row.rank);
    sheet_set(row, HOST, STYLE_PLAIN, 0, rank->row.host);
    if (NULL != doing) {
        sheet_set(row, NOW, style, 0, doing + (0 == strncmp(doing, "MPI_", 4) ? 4 : 0));
    }
    if (TIMED_DOING_CALL == rank->doing && '\0' != *rank->calls[0].row.site) {
        sheet_set(row, SITE, style, 0, rank->calls[0].row.site);
    }
    if (cpu_wait >= 0) {
        sheet_set(row, NO_CORE, cpu_wait < LONG_CPU_WAIT ? STYLE_PLAIN : STYLE_WARNING, cpu_wait,
                  units_share(cpu_wait).text);
        sheet->columns[NO_CORE].kind = COLUMN_FIGURE;
    }
    if (rank->row.has_queue) {
        set_amount(row, UNEXPECTED, STYLE_PLAIN,
                   (double) (shows_peak(run) ? rank->max_unexpected : rank->unexpected), "");
    }
    return row;
}

static void add_rank(const view_t *view, const timed_analysis_t *run,
                     const timed_rank_figures_t *rank, sheet_t *sheet)
{
    const size_t before = sheet->count;

    if (TIMED_CUT_UNSEEN == rank->row.cut) {
        sheet_row_t *row = sheet_add_row(sheet, rank->row.rank, 0);
        sheet_set_number(row, RANK, STYLE_WARNING, rank->row.rank);
        sheet_set(row, HOST, STYLE_WARNING, 0, rank->row.host);
        sheet_set(row, NOW, STYLE_WARNING, 0, waits_doing(rank));
        return;
    }
    if ('\0' != *rank->row.bypass) {
        add_rank_row(view, run, rank, 0, sheet)->remark
            = text_of("unobserved: the %s PML bypasses the BTLs", rank->row.bypass);
        return;
    }
    for (size_t i = 0; i < rank->use_count; i++) {
        if (rank->uses[i]->used) {
            set_use(view, run, rank, rank->uses[i], sheet,
                    add_rank_row(view, run, rank, (int) i, sheet));
        }
    }
    if (before == sheet->count) {
        add_rank_row(view, run, rank, 0, sheet);
    }
}

static void fill_ranks(const view_t *view, const timed_analysis_t *run, sheet_t *sheet)
{
    static figure_t strip_title;
    const bool slides = view->interval_ns > 0;
    const bool peak = shows_peak(run);

    *sheet = (sheet_t){
        .columns = {[RANK] = {"RANK", COLUMN_NUMBER},
                    [HOST] = {"HOST", run->job.hosts > 1 ? COLUMN_TEXT : COLUMN_HIDDEN},
                    [RAIL] = {"RAIL", COLUMN_TEXT},
                    [NOW] = {"CALL", COLUMN_TEXT, .width = 9},
                    [SITE] = {"SITE", run->has_sites && !peak ? COLUMN_TEXT : COLUMN_HIDDEN,
                              .width = 20, .spare = 5},
                    [RATE] = {view->totals ? "BYTES" : "BYTES/s", COLUMN_FIGURE, 7},
                    [MESSAGE_RATE] = {view->totals ? "MSGS" : "MSG/s", COLUMN_FIGURE, 5},
                    [CONTROL] = {"CTRL", COLUMN_FIGURE, .spare = 3},
                    [MEDIAN] = {"P50", COLUMN_FIGURE, 6, .spare = 2},
                    [P99] = {"P99", COLUMN_FIGURE, 6},
                    [WAITING] = {"WAITING", COLUMN_FIGURE},
                    [UNEXPECTED] = {peak ? "MAXUX" : "UNEXP", COLUMN_FIGURE},
                    [GAP] = {"GAP", peak ? COLUMN_HIDDEN : COLUMN_FIGURE, 6},
                    [BUSY] = {"BUSY", COLUMN_FIGURE, .spare = 4},
                    [NO_CORE] = {"NOCPU", COLUMN_HIDDEN, .spare = 6},
                    [STRIP] = {strip_title.text, COLUMN_STRIP, 10}},
        .strip_begin_ns = slides ? run->now_ns - STRIP_PERIODS * view->interval_ns : run->since_ns,
        .strip_end_ns = run->now_ns,
        .if_empty = "No rank matches."};
    static const int from_records[] = {MESSAGE_RATE, MEDIAN, P99, GAP, BUSY, STRIP};
    const bool has_records = !run->job.totals_only && run->missing.profiled.count < run->rank_count;
    for (size_t i = 0; !has_records && i < sizeof(from_records) / sizeof(int); i++) {
        sheet->columns[from_records[i]].kind = COLUMN_HIDDEN;
    }
    strip_title = figure_of("%s %s", slides ? "LAST" : "OVER",
                            units_duration(sheet->strip_end_ns - sheet->strip_begin_ns).text);
    for (size_t i = 0; i < run->rank_count; i++) {
        if (rank_set_has(&view->ranks, run->ranks[i]->row.rank)) {
            add_rank(view, run, run->ranks[i], sheet);
        }
    }
}

static void set_rails(const timed_rank_figures_t *rank, const timed_peer_t *peer, sheet_row_t *row)
{
    for (size_t i = 0; i < MIN(rank->use_count, 64); i++) {
        if (0 != (peer->uses >> i & 1)) {
            const char *before = row->cells[PEER_RAILS].text;
            char *list = text_of("%s%s%s", NULL == before ? "" : before, NULL == before ? "" : ",",
                                 rank->uses[i]->rail->name);
            sheet_set(row, PEER_RAILS, STYLE_PLAIN, 0, list);
            free(list);
        }
    }
}

static void add_peer(const view_t *view, const timed_analysis_t *run,
                     const timed_rank_figures_t *rank, const timed_peer_t *peer, sheet_t *sheet)
{
    sheet_row_t *row = sheet_add_row(sheet, peer->rank, 0);
    const timed_rank_figures_t *other = timed_analysis_rank(run, peer->rank);
    const uint64_t delays = count_of(view, run, &peer->delays);

    if (peer->rank >= 0) {
        sheet_set_number(row, PEER, STYLE_PLAIN, peer->rank);
    }
    if (NULL != other) {
        sheet_set(row, PEER_HOST, STYLE_PLAIN, 0, other->row.host);
    }
    set_rails(rank, peer, row);
    set_amount(row, TO, STYLE_STRONG, view_amount(view, run, &peer->sent_bytes), "B");
    set_amount(row, TO_MESSAGES, STYLE_PLAIN, view_amount(view, run, &peer->sent_messages), "");
    if (rank->row.has_calls) {
        set_amount(row, FROM, STYLE_STRONG, view_amount(view, run, &peer->received_bytes), "B");
        set_amount(row, FROM_MESSAGES, STYLE_PLAIN,
                   view_amount(view, run, &peer->received_messages), "");
    }
    set_control(view, run, row, PEER_CONTROL, peer->sent_fragments);
    if (delays > 0) {
        set_delay(row, MEAN, (int64_t) (count_of(view, run, &peer->delay_sum_ns) / delays));
    }
    if (peer->delays.total > 0) {
        set_delay(row, WORST, peer->max_delay_ns);
    }
}

static void fill_peers(const view_t *view, const timed_analysis_t *run, sheet_t *sheet)
{
    const timed_rank_figures_t *rank = timed_analysis_rank(run, view->opened);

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
                       .if_empty = run->job.totals_only && (NULL == rank || !rank->row.is_profiled)
                                       ? "Peers need records: run top on the rank's host."
                                       : "No peer has been seen."};
    for (size_t i = 0; NULL != rank && i < rank->peer_count; i++) {
        add_peer(view, run, rank, rank->peers[i], sheet);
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

static bool has_all_ranks(const view_t *view, const timed_analysis_t *run)
{
    bool has = true;

    for (size_t i = 0; has && i < run->rank_count; i++) {
        has = rank_set_has(&view->ranks, run->ranks[i]->row.rank);
    }
    return has;
}

void view_fill(const view_t *view, const timed_analysis_t *run, sheet_t *sheet)
{
    if (PAGE_RANKS == view->page) {
        fill_ranks(view, run, sheet);
    } else if (PAGE_PEERS == view->page) {
        fill_peers(view, run, sheet);
    } else if (PAGE_LINKS == view->page) {
        links_fill(view, run, sheet);
    } else {
        waits_fill(run, &view->ranks, sheet);
    }
    if ('\0' != *view->filter && sheet->count > 0) {
        sheet->if_empty = "Nothing matches the filter.";
        sheet_keep(sheet, passes, view->filter);
    }
    sheet_sort(sheet, view->order[view->page].column, view->order[view->page].reverse);
}

static bool is_among_first(const sheet_t *sheet, const sheet_row_t *row, const void *unused)
{
    (void) unused;
    return row - sheet->rows < PANEL_LINKS;
}

void view_fill_panel(const view_t *view, const timed_analysis_t *run, sheet_t *sheet)
{
    view_t below = *view;

    *sheet = (sheet_t){0};
    below.page = NULL != run->hang.oldest ? PAGE_WAITS : PAGE_LINKS;
    if (PAGE_RANKS != view->page) {
        return;
    }
    /* One who has chosen ranks is shown their own waits. */
    if (PAGE_WAITS == below.page && '\0' == *view->filter && has_all_ranks(view, run)) {
        waits_fill_stands(run, sheet);
    } else {
        view_fill(&below, run, sheet);
    }
    if (PAGE_LINKS == below.page) {
        sheet_keep(sheet, is_among_first, NULL);
    }
}
