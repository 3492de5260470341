#include "waits.h"

#include "../report/prose.h"
#include "../tool.h"
#include "../units.h"

#include <sys/param.h>

#define LISTED_RANGES 3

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
    if (TIMED_CUT_UNSEEN == rank->row.cut) {
        return "not seen";
    }
    return TIMED_DOING_CALL == rank->doing ? api_of(&rank->calls[0].row) : words[rank->doing];
}

static void set_awaited(const timed_analysis_t *run, const timed_stand_t *stand, sheet_row_t *row)
{
    const timed_ranks_t *awaited = &stand->awaited;

    if (0 == awaited->count) {
        if (stand->awaits_anyone) {
            sheet_set(row, AWAITED, STYLE_PLAIN, 0, "any");
        } else if (stand->call->row.collective) {
            sheet_set(row, AWAITED, STYLE_PLAIN, 0,
                      run->missing.absent.count > 0 ? "others" : "all");
        }
        return;
    }
    sheet_set(
        row, AWAITED, STYLE_STRONG, 0,
        figure_of("%s%s", units_ranks(awaited).text, stand->awaits_anyone ? ",any" : "").text);

    const timed_rank_figures_t *other = timed_analysis_rank(run, awaited->ranges[0].first);
    const char *doing = NULL != other     ? waits_doing(other)
                        : run->job.remote ? "not seen"
                                          : "elsewhere";
    if (NULL != doing) {
        const bool dead = NULL != other && TIMED_DOING_DEAD == other->doing;
        sheet_set(row, ITS_STATE, dead ? STYLE_ALARM : STYLE_PLAIN, 0, doing);
    }
}

/* As "3", "0-2,7" or "0-2,7,9+60". */
static figure_t list_of(const timed_ranks_t *ranks)
{
    figure_t list = {""};
    size_t listed = 0;

    for (size_t i = 0; i < MIN(ranks->range_count, LISTED_RANGES); i++) {
        const int32_t first = ranks->ranges[i].first;
        const int32_t last = ranks->ranges[i].last;
        list = figure_of(first == last ? "%s%s%d" : "%s%s%d-%d", list.text, 0 == i ? "" : ",",
                         first, last);
        listed += (size_t) ((int64_t) last - first + 1);
    }
    return listed < ranks->count ? figure_of("%s+%zu", list.text, ranks->count - listed) : list;
}

static void add_stand(const timed_analysis_t *run, const timed_stand_t *stand, int part,
                      sheet_t *sheet)
{
    const timed_rank_figures_t *rank = stand->rank;
    const timed_open_call_t *open = stand->call;
    sheet_row_t *row = sheet_add_row(sheet, rank->row.rank, part);
    const style_t style = stand->culprit_count > 0 ? STYLE_ALARM : STYLE_PLAIN;

    sheet_set(row, RANK, style, rank->row.rank, list_of(&stand->ranks).text);
    if (NULL == open) {
        if (NULL != waits_doing(rank)) {
            sheet_set(row, CALL, style, 0, waits_doing(rank));
        }
        return;
    }
    const timed_call_t *call = &open->row;
    sheet_set(row, CALL, style, 0, api_of(call));
    if ('\0' != *call->site) {
        sheet_set(row, SITE, STYLE_PLAIN, 0, call->site);
    }
    if ('\0' != *call->function) {
        sheet_set(row, FUNCTION, STYLE_PLAIN, 0, call->function);
    }
    set_awaited(run, stand, row);
    if ('\0' != *call->comm && !stand->comms_differ) {
        sheet_set(row, COMM, STYLE_PLAIN, 0, call->comm);
    }
    if (call->tag >= 0 && TIMED_ROLE_COLLECTIVE != call->role && 0 != call->comm_id
        && !stand->tags_differ) {
        sheet_set_number(row, TAG, STYLE_PLAIN, call->tag);
    }
    if (call->bytes > 0 && !stand->bytes_differ) {
        sheet_set(row, SIZE, STYLE_PLAIN, (double) call->bytes,
                  units_amount((double) call->bytes, "B").text);
    }
    sheet_set(row, SINCE, STYLE_PLAIN, (double) (open->since_ns - run->start_ns),
              units_clock(open->since_ns).text);
    sheet_set(row, LENGTH, open->stuck ? STYLE_ALARM : STYLE_PLAIN, (double) open->age_ns,
              rank->ended ? "ended" : units_duration(open->age_ns).text);
}

static void set_columns(const timed_analysis_t *run, sheet_t *sheet)
{
    const column_kind_t site_kind = run->has_sites ? COLUMN_TEXT : COLUMN_HIDDEN;
    const int spare = run->has_sites;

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
}

void waits_fill(const timed_analysis_t *run, const rank_set_t *ranks, sheet_t *sheet)
{
    bool has_calls = false;

    set_columns(run, sheet);
    for (size_t i = 0; i < run->rank_count; i++) {
        const timed_rank_figures_t *rank = run->ranks[i];
        has_calls |= rank->row.has_calls;
        for (size_t j = 0; j < rank->call_count && rank_set_has(ranks, rank->row.rank); j++) {
            const timed_stand_t alone = {.ranks = {1, 1, {{rank->row.rank, rank->row.rank}}},
                                         .rank = rank,
                                         .call = &rank->calls[j],
                                         .awaited = rank->calls[j].awaited,
                                         .awaits_anyone = rank->calls[j].awaits_anyone};
            add_stand(run, &alone, (int) j, sheet);
        }
    }
    sheet->if_empty = has_calls ? "No rank is in an MPI call."
                                : "Calls are seen only with '--mca btl_timed_level messages'.";
}

void waits_fill_stands(const timed_analysis_t *run, sheet_t *sheet)
{
    set_columns(run, sheet);
    sheet->sorted = -1;
    sheet->if_empty = "";
    for (size_t i = 0; i < run->hang.stand_count; i++) {
        add_stand(run, &run->hang.stands[i], 0, sheet);
    }
}

char *waits_explain(timed_analysis_t *run)
{
    const timed_finding_t *verdict = timed_analysis_verdict(run);
    const size_t count = run->hang.ranks.count;

    if (NULL != verdict) {
        return prose_words(&verdict->headline);
    }
    return 0 == count ? NULL
                      : text_of("%zu rank%s ended while waiting.", count, 1 == count ? "" : "s");
}
