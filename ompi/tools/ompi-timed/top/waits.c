#include "waits.h"

#include "../tool.h"
#include "../units.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define STUCK_NS 1000000000

enum {
    RANK,
    CALL,
    AWAITED,
    ITS_STATE,
    COMM,
    TAG,
    SIZE,
    SINCE,
    LENGTH
};
_Static_assert(WAITS_LENGTH_COLUMN == LENGTH, "the page is first sorted by it");

/* Within a window, how a rank ended is still to come. */
static bool has_ended(const model_t *model, const rank_t *rank)
{
    return rank->row.ended && model->now_ns < model->until_ns;
}

const char *waits_doing(const model_t *model, const rank_t *rank)
{
    if (has_ended(model, rank) && (model->live || 0 == rank->call_count)) {
        return TIMED_STATE_DEAD == rank->row.state ? "dead" : "finished";
    }
    if (rank->call_count > 0) {
        return rank->calls[0].row.call;
    }
    return rank->row.has_calls ? "computing" : NULL;
}

static bool is_stuck(const model_t *model, const rank_t *rank, const open_call_t *call)
{
    return has_ended(model, rank) ? !model->live : model->now_ns - call->since_ns >= STUCK_NS;
}

static const open_call_t *stuck_call(const model_t *model, const rank_t *rank)
{
    for (size_t i = 0; i < rank->call_count; i++) {
        if (is_stuck(model, rank, &rank->calls[i])) {
            return &rank->calls[i];
        }
    }
    return NULL;
}

/* Whether a rank is known to be in the collective's communicator, and is not in the collective. */
static bool is_absent(const rank_t *rank, const timed_call_t *call)
{
    bool member = TIMED_COMM_WORLD == call->comm_id;

    for (int i = 0; i < RECENT_COMMS; i++) {
        member |= 0 != call->comm_id && call->comm_id == rank->comms[i];
    }
    for (size_t i = 0; i < rank->call_count; i++) {
        const timed_call_t *its = &rank->calls[i].row;
        if (its->comm_id == call->comm_id && 0 == strcmp(its->call, call->call)) {
            return false;
        }
    }
    return member && rank->row.has_calls;
}

static roll_t awaited_by(const model_t *model, const timed_call_t *call)
{
    roll_t awaited = {0};

    if (TIMED_ROLE_COLLECTIVE != call->role) {
        return (roll_t){.first = {call->peer}, .count = call->peer >= 0};
    }
    for (size_t i = 0; i < model->rank_count; i++) {
        roll_add_if(&awaited, model->ranks[i]->row.rank, is_absent(model->ranks[i], call));
    }
    return awaited;
}

static void set_awaited(const model_t *model, const timed_call_t *call, sheet_row_t *row)
{
    const roll_t awaited = awaited_by(model, call);

    if (0 == awaited.count) {
        const bool unseen = (int64_t) model->rank_count < model->job.ranks;
        if (TIMED_ROLE_COLLECTIVE == call->role) {
            sheet_set(row, AWAITED, STYLE_PLAIN, 0, unseen ? "others" : "all");
        } else if (TIMED_ROLE_RECV == call->role || TIMED_ROLE_PROBE == call->role) {
            sheet_set(row, AWAITED, STYLE_PLAIN, 0, "any");
        }
        return;
    }
    sheet_set(row, AWAITED, STYLE_STRONG, 0, units_roll(&awaited).text);

    const rank_t *other = model_rank(model, awaited.first[0]);
    const char *doing = NULL == other ? "elsewhere" : waits_doing(model, other);
    if (NULL != doing) {
        sheet_set(row, ITS_STATE, 0 == strcmp(doing, "dead") ? STYLE_ALARM : STYLE_PLAIN, 0, doing);
    }
}

static void add_wait(const model_t *model, const rank_t *rank, int index, sheet_t *sheet)
{
    const open_call_t *open = &rank->calls[index];
    const timed_call_t *call = &open->row;
    const int64_t length_ns = MAX(model->now_ns - open->since_ns, 0);
    sheet_row_t *row = sheet_add_row(sheet, rank->row.rank, index);

    sheet_set_number(row, RANK, STYLE_PLAIN, rank->row.rank);
    sheet_set(row, CALL, STYLE_PLAIN, 0, call->call);
    set_awaited(model, call, row);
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
    sheet_set(
        row, SINCE, STYLE_PLAIN, (double) open->since_ns,
        units_clock((int64_t) ((uint64_t) model->origin_ns + (uint64_t) open->since_ns)).text);
    sheet_set(row, LENGTH, is_stuck(model, rank, open) ? STYLE_ALARM : STYLE_PLAIN,
              (double) length_ns,
              has_ended(model, rank) ? "ended" : units_duration(length_ns).text);
}

void waits_fill(const model_t *model, const rank_set_t *ranks, sheet_t *sheet)
{
    bool has_calls = false;

    *sheet = (sheet_t){.columns = {[RANK] = {"RANK", COLUMN_NUMBER},
                                   [CALL] = {"IN", COLUMN_TEXT},
                                   [AWAITED] = {"AWAITS", COLUMN_TEXT},
                                   [ITS_STATE] = {"WHICH IS", COLUMN_TEXT},
                                   [COMM] = {"COMM", COLUMN_TEXT},
                                   [TAG] = {"TAG", COLUMN_NUMBER},
                                   [SIZE] = {"BYTES", COLUMN_FIGURE},
                                   [SINCE] = {"SINCE", COLUMN_NUMBER},
                                   [LENGTH] = {"FOR", COLUMN_FIGURE, 6}}};
    for (size_t i = 0; i < model->rank_count; i++) {
        const rank_t *rank = model->ranks[i];
        has_calls |= rank->row.has_calls;
        for (size_t j = 0; j < rank->call_count && rank_set_has(ranks, rank->row.rank); j++) {
            add_wait(model, rank, (int) j, sheet);
        }
    }
    sheet->if_empty = has_calls ? "No rank is in an MPI call."
                                : "Calls are seen only with '--mca btl_timed_level messages'.";
}

/* The first rank that this one is stuck waiting for, or TIMED_NO_RANK. */
static int32_t next_in_chain(const model_t *model, const rank_t *rank)
{
    const open_call_t *stuck = stuck_call(model, rank);
    const roll_t awaited = NULL == stuck ? (roll_t){0} : awaited_by(model, &stuck->row);
    return 0 == awaited.count ? TIMED_NO_RANK : awaited.first[0];
}

static char *explain_circle(const model_t *model, const rank_t *start)
{
    char *text = text_of("%d", start->row.rank);
    size_t count = 0;
    const rank_t *rank = start;

    do {
        const int32_t number = next_in_chain(model, rank);
        rank = model_rank(model, number);
        if (++count <= LISTED_RANKS || rank == start) {
            char *longer
                = text_of("%s > %s%d", text, count > LISTED_RANKS + 1 ? "... > " : "", number);
            free(text);
            text = longer;
        }
    } while (NULL != rank && rank != start);

    char *sentence = text_of(", in a circle: %s", text);
    free(text);
    return sentence;
}

/* Follows the waits from a rank to one that is not stuck, or round a circle. */
static char *explain_chain(const model_t *model, const rank_t *rank)
{
    bool *passed = must(calloc(model->rank_count, sizeof(*passed)));
    char *text = NULL;

    while (NULL != rank && NULL == text) {
        const int32_t number = next_in_chain(model, rank);
        passed[rank->row.index] = true;
        rank = model_rank(model, number);
        if (NULL == rank) {
            text = number < 0 ? text_of("%s", "")
                              : text_of(", behind rank %d, which is elsewhere", number);
        } else if (passed[rank->row.index]) {
            text = explain_circle(model, rank);
        } else if (NULL == stuck_call(model, rank)) {
            const char *doing = waits_doing(model, rank);
            text = NULL == doing ? text_of(", behind rank %d", number)
                                 : text_of(", behind rank %d (%s)", number, doing);
        }
    }
    free(passed);
    return text;
}

char *waits_explain(const model_t *model)
{
    const rank_t *oldest = NULL;
    int64_t since_ns = INT64_MAX;
    size_t count = 0;

    for (size_t i = 0; i < model->rank_count; i++) {
        const open_call_t *call = stuck_call(model, model->ranks[i]);
        count += NULL != call;
        if (NULL != call && call->since_ns < since_ns) {
            oldest = model->ranks[i];
            since_ns = call->since_ns;
        }
    }
    if (NULL == oldest) {
        return NULL;
    }
    char *cause = explain_chain(model, oldest);
    char *text
        = has_ended(model, oldest)
              ? text_of("%zu rank%s ended while waiting%s.", count, 1 == count ? "" : "s", cause)
              : text_of("%zu %s waited for %s%s%s.", count, 1 == count ? "rank has" : "ranks have",
                        1 == count ? "" : "up to ", units_duration(model->now_ns - since_ns).text,
                        cause);
    free(cause);
    return text;
}
