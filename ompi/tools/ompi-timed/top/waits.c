#include "waits.h"

#include "../tool.h"
#include "../units.h"

enum {
    RANK,
    CALL,
    AWAITED,
    ITS_STATE,
    COMM,
    TAG,
    SIZE,
    SINCE,
    LENGTH,
    SITE,
    FUNCTION
};
_Static_assert(WAITS_LENGTH_COLUMN == LENGTH, "the page is first sorted by it");

static const char *api_of(const timed_call_t *call)
{
    return '\0' != *call->api ? call->api : call->call;
}

const char *waits_doing(const timed_rank_figures_t *rank)
{
    static const char *const words[] = {[TIMED_DOING_COMPUTING] = "computing",
                                        [TIMED_DOING_FINISHED] = "finished",
                                        [TIMED_DOING_DEAD] = "dead"};
    return TIMED_DOING_CALL == rank->doing ? api_of(&rank->calls[0].row) : words[rank->doing];
}

static void set_awaited(const timed_analysis_t *run, const timed_open_call_t *open,
                        sheet_row_t *row)
{
    const timed_ranks_t awaited = timed_analysis_awaited(run, open);
    const timed_call_t *call = &open->row;

    if (0 == awaited.count) {
        const bool unseen = run->missing.absent.count > 0;
        if (call->collective) {
            sheet_set(row, AWAITED, STYLE_PLAIN, 0, unseen ? "others" : "all");
        } else if (TIMED_ROLE_RECV == call->role || TIMED_ROLE_PROBE == call->role) {
            sheet_set(row, AWAITED, STYLE_PLAIN, 0, "any");
        }
        return;
    }
    sheet_set(row, AWAITED, STYLE_STRONG, 0, units_ranks(&awaited).text);

    const timed_rank_figures_t *other = timed_analysis_rank(run, awaited.ranges[0].first);
    const char *doing = NULL == other ? "elsewhere" : waits_doing(other);
    if (NULL != doing) {
        const bool dead = NULL != other && TIMED_DOING_DEAD == other->doing;
        sheet_set(row, ITS_STATE, dead ? STYLE_ALARM : STYLE_PLAIN, 0, doing);
    }
}

static void add_wait(const timed_analysis_t *run, const timed_rank_figures_t *rank, int index,
                     sheet_t *sheet)
{
    const timed_open_call_t *open = &rank->calls[index];
    const timed_call_t *call = &open->row;
    sheet_row_t *row = sheet_add_row(sheet, rank->row.rank, index);

    sheet_set_number(row, RANK, STYLE_PLAIN, rank->row.rank);
    sheet_set(row, CALL, STYLE_PLAIN, 0, api_of(call));
    if ('\0' != *call->site) {
        sheet_set(row, SITE, STYLE_PLAIN, 0, call->site);
    }
    if ('\0' != *call->function) {
        sheet_set(row, FUNCTION, STYLE_PLAIN, 0, call->function);
    }
    set_awaited(run, open, row);
    if ('\0' != *call->comm) {
        sheet_set(row, COMM, STYLE_PLAIN, 0, call->comm);
    }
    if (call->tag >= 0 && TIMED_ROLE_COLLECTIVE != call->role && 0 != call->comm_id) {
        sheet_set_number(row, TAG, STYLE_PLAIN, call->tag);
    }
    if (call->bytes > 0) {
        sheet_set(row, SIZE, STYLE_PLAIN, (double) call->bytes,
                  units_amount((double) call->bytes, "B").text);
    }
    sheet_set(row, SINCE, STYLE_PLAIN, (double) (open->since_ns - run->start_ns),
              units_clock(open->since_ns).text);
    sheet_set(row, LENGTH, open->stuck ? STYLE_ALARM : STYLE_PLAIN, (double) open->age_ns,
              rank->ended ? "ended" : units_duration(open->age_ns).text);
}

void waits_fill(const timed_analysis_t *run, const rank_set_t *ranks, sheet_t *sheet)
{
    const column_kind_t site_kind = run->has_sites ? COLUMN_TEXT : COLUMN_HIDDEN;
    const int spare = run->has_sites;
    bool has_calls = false;

    *sheet = (sheet_t){.columns = {[RANK] = {"RANK", COLUMN_NUMBER},
                                   [CALL] = {"IN", COLUMN_TEXT},
                                   [AWAITED] = {"AWAITS", COLUMN_TEXT},
                                   [ITS_STATE] = {"WHICH IS", COLUMN_TEXT},
                                   [COMM] = {"COMM", COLUMN_TEXT},
                                   [TAG] = {"TAG", COLUMN_NUMBER},
                                   [SIZE] = {"BYTES", COLUMN_FIGURE, 0, 2 * spare, true},
                                   [SINCE] = {"SINCE", COLUMN_NUMBER, 0, 3 * spare, true},
                                   [LENGTH] = {"FOR", COLUMN_FIGURE, 6},
                                   [SITE] = {"SITE", site_kind},
                                   [FUNCTION] = {"FUNCTION", site_kind, 0, spare, true}}};
    for (size_t i = 0; i < run->rank_count; i++) {
        const timed_rank_figures_t *rank = run->ranks[i];
        has_calls |= rank->row.has_calls;
        for (size_t j = 0; j < rank->call_count && rank_set_has(ranks, rank->row.rank); j++) {
            add_wait(run, rank, (int) j, sheet);
        }
    }
    sheet->if_empty = has_calls ? "No rank is in an MPI call."
                                : "Calls are seen only with '--mca btl_timed_level messages'.";
}

static figure_t explain_cause(const timed_analysis_t *run)
{
    const timed_hang_t *hang = &run->hang;
    figure_t circle = {""};

    for (size_t i = 0; i < hang->circle_length && i <= LISTED_RANKS; i++) {
        circle = figure_of("%s%d > ", circle.text, hang->circle[i]);
    }
    if (hang->circle_length > 0) {
        return figure_of(", in a circle: %s%s%d", circle.text,
                         hang->circle_length > LISTED_RANKS + 1 ? "... > " : "", hang->circle[0]);
    }
    const timed_rank_figures_t *rank = timed_analysis_rank(run, hang->behind);
    if (hang->behind < 0 || NULL == rank) {
        return hang->behind < 0 ? (figure_t){""}
                                : figure_of(", behind rank %d, which is elsewhere", hang->behind);
    }
    return NULL == waits_doing(rank)
               ? figure_of(", behind rank %d", hang->behind)
               : figure_of(", behind rank %d (%s)", hang->behind, waits_doing(rank));
}

char *waits_explain(const timed_analysis_t *run)
{
    const size_t count = run->hang.ranks.count;

    if (0 == count) {
        return NULL;
    }
    return run->hang.oldest->ended
               ? text_of("%zu rank%s ended while waiting%s.", count, 1 == count ? "" : "s",
                         explain_cause(run).text)
               : text_of("%zu %s waited for %s%s%s.", count, 1 == count ? "rank has" : "ranks have",
                         1 == count ? "" : "up to ", units_duration(run->hang.age_ns).text,
                         explain_cause(run).text);
}
