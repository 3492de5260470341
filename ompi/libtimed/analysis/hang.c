/*
 * The calls that have not returned, which of them are stuck, and who waits for whom. A live rank's
 * come from its status page. Those at the end of a window or of the records come from rows.
 */
#include "analysis.h"

/* The ranks' calls are looked at no more often than this between refreshes. */
#define LOOK_NS 15000000

static void forget_calls(rank_t *rank)
{
    for (; rank->pub.call_count > 0; rank->pub.call_count--) {
        free((char *) rank->pub.calls[rank->pub.call_count - 1].row.comm);
    }
}

static void add_open_call(analysis_t *analysis, rank_t *rank, const timed_call_t *call)
{
    const bool polls = TIMED_ROLE_TEST == call->role && 0 != rank->polling_ns;
    timed_open_call_t open
        = {.row = *call,
           .since_ns = clamp_instant(analysis, polls ? rank->polling_ns : call->begin_ns)};
    char *comm = strdup(call->comm);

    open.row.comm = comm;
    analysis->pub.has_sites |= '\0' != *call->site;
    if (!allocated(analysis, NULL != comm)
        || !APPEND(analysis, rank->pub.calls, rank->pub.call_count, open)) {
        free(comm);
    }
}

void timed_hang_add_call(analysis_t *analysis, rank_t *rank, const timed_call_t *call)
{
    bool known = 0 == call->comm_id || call->begin_ns > analysis->pub.until_ns;

    for (int i = 0; i < RECENT_COMMS && !known; i++) {
        known = call->comm_id == rank->comms[i];
    }
    if (!known) {
        memmove(rank->comms + 1, rank->comms, (RECENT_COMMS - 1) * sizeof(*rank->comms));
        rank->comms[0] = call->comm_id;
    }
    rank->polling_ns = 0;
    if (spans_end(analysis, call->begin_ns, call->end_ns)) {
        if (rank->calls_sampled) {
            forget_calls(rank);
            rank->calls_sampled = false;
        }
        add_open_call(analysis, rank, call);
    }
}

/* A loop of tests has a row only when it ends, so it has lasted since it was first seen. */
static void notice_polling(rank_t *rank, const timed_call_t *call)
{
    if (NULL != call && TIMED_ROLE_TEST == call->role && 0 == rank->polling_ns) {
        rank->polling_ns = call->begin_ns;
    }
}

void timed_hang_look(analysis_t *analysis)
{
    const int64_t now_ns = clamp_instant(analysis, timed_reader_now_ns(analysis->pub.reader));

    if (now_ns - analysis->looked_ns < LOOK_NS) {
        return;
    }
    analysis->looked_ns = now_ns;
    EACH_RANK (rank, analysis) {
        notice_polling(rank, timed_reader_open_call(analysis->pub.reader, rank->pub.row.index, 0));
    }
}

/* Its recording ends while it runs on, so its status page is out of date. */
static bool is_cut_off(const timed_rank_t *row)
{
    return row->cut > TIMED_CUT_KILLED;
}

static void sample_calls(analysis_t *analysis, rank_t *rank)
{
    const bool current = analysis->pub.live && !is_cut_off(&rank->pub.row);
    const timed_call_t *call;

    forget_calls(rank);
    rank->calls_sampled = true;
    for (size_t i = 0;
         current
         && NULL != (call = timed_reader_open_call(analysis->pub.reader, rank->pub.row.index, i));
         i++) {
        notice_polling(rank, call);
        add_open_call(analysis, rank, call);
    }
}

const timed_open_call_t *timed_hang_unreturned(const rank_t *rank)
{
    const timed_open_call_t *oldest = NULL;

    EACH_OPEN_CALL (call, rank) {
        if (0 == call->row.end_ns && (NULL == oldest || call->since_ns < oldest->since_ns)) {
            oldest = call;
        }
    }
    return oldest;
}

static timed_doing_t doing_of(const analysis_t *analysis, const timed_rank_figures_t *rank)
{
    if (rank->ended && (analysis->pub.live || 0 == rank->call_count)) {
        return rank->died                            ? TIMED_DOING_DEAD
               : TIMED_STATE_DEAD == rank->row.state ? TIMED_DOING_UNKNOWN
                                                     : TIMED_DOING_FINISHED;
    }
    if (rank->call_count > 0) {
        return TIMED_DOING_CALL;
    }
    const bool past_cut = is_cut_off(&rank->row) && analysis->pub.now_ns < analysis->pub.until_ns;
    return rank->row.has_calls && !past_cut ? TIMED_DOING_COMPUTING : TIMED_DOING_UNKNOWN;
}

static void judge_rank(const analysis_t *analysis, rank_t *rank)
{
    const int64_t now_ns = analysis->pub.now_ns;

    rank->pub.died = rank_died(&rank->pub.row);
    /* Within a window, how a rank ended is still to come. */
    rank->pub.ended = rank->pub.row.ended && now_ns < analysis->pub.until_ns;
    rank->pub.doing = doing_of(analysis, &rank->pub);
    rank->pub.wait_ns = 0;
    EACH_OPEN_CALL (call, rank) {
        call->age_ns = MAX(now_ns - call->since_ns, 0);
        call->stuck = rank->pub.ended ? !analysis->pub.live : call->age_ns >= TIMED_STUCK_NS;
        rank->pub.wait_ns = rank->pub.ended ? 0 : MAX(rank->pub.wait_ns, call->age_ns);
    }
}

static const timed_open_call_t *stuck_call(const rank_t *rank)
{
    const timed_open_call_t *oldest = NULL;

    EACH_OPEN_CALL (call, rank) {
        if (call->stuck && (NULL == oldest || call->since_ns < oldest->since_ns)) {
            oldest = call;
        }
    }
    return oldest;
}

/* Whether a rank is known to be in the collective's communicator, and is not in the collective. */
static bool is_absent(const rank_t *rank, const timed_call_t *call)
{
    bool member
        = TIMED_COMM_WORLD == call->comm_id && rank->pub.row.rank == rank->pub.row.world_rank;

    for (int i = 0; i < RECENT_COMMS; i++) {
        member |= 0 != call->comm_id && call->comm_id == rank->comms[i];
    }
    EACH_OPEN_CALL (its, rank) {
        if (its->row.comm_id == call->comm_id && 0 == strcmp(its->row.call, call->call)) {
            return false;
        }
    }
    return member && rank->pub.row.has_calls;
}

timed_ranks_t timed_analysis_awaited(const timed_analysis_t *analysis,
                                     const timed_open_call_t *call)
{
    timed_ranks_t awaited = {0};

    if (!call->row.collective) {
        ranks_add_if(&awaited, call->row.peer, call->row.peer >= 0);
        return awaited;
    }
    EACH_RANK (rank, (const analysis_t *) analysis) {
        ranks_add_if(&awaited, rank->pub.row.rank, is_absent(rank, &call->row));
    }
    return awaited;
}

/* Follows the waits from a stuck rank to one that is not, or round a circle. */
static void follow_waits(analysis_t *analysis, const rank_t *rank)
{
    timed_hang_t *hang = &analysis->pub.hang;
    /* For each rank, its place on the way plus one. */
    size_t *places = calloc(analysis->pub.rank_count, sizeof(*places));
    size_t length = 0;

    hang->circle = calloc(analysis->pub.rank_count, sizeof(*hang->circle));
    if (!allocated(analysis, NULL != places && NULL != hang->circle)) {
        free(places);
        return;
    }
    for (const timed_open_call_t *call; NULL != rank && NULL != (call = stuck_call(rank));) {
        const size_t place = places[rank->pub.row.index];
        if (0 != place) {
            hang->behind = TIMED_NO_RANK;
            hang->circle_length = length - (place - 1);
            memmove(hang->circle, hang->circle + place - 1,
                    hang->circle_length * sizeof(*hang->circle));
            break;
        }
        hang->circle[length++] = rank->pub.row.rank;
        places[rank->pub.row.index] = length;

        const timed_ranks_t awaited = timed_analysis_awaited(&analysis->pub, call);
        hang->behind = 0 == awaited.count ? TIMED_NO_RANK : awaited.ranges[0].first;
        rank = 0 == awaited.count ? NULL : find_rank(analysis, hang->behind);
    }
    free(places);
}

void timed_hang_refresh(analysis_t *analysis)
{
    timed_hang_t *hang = &analysis->pub.hang;
    int64_t since_ns = INT64_MAX;

    free(hang->circle);
    *hang = (timed_hang_t){.behind = TIMED_NO_RANK};
    EACH_RANK (rank, analysis) {
        if (rank->calls_sampled || 0 == rank->pub.call_count) {
            sample_calls(analysis, rank);
        }
        judge_rank(analysis, rank);

        const timed_open_call_t *call = stuck_call(rank);
        ranks_add_if(&hang->ranks, rank->pub.row.rank, NULL != call);
        if (NULL != call && call->since_ns < since_ns) {
            since_ns = call->since_ns;
            hang->oldest = &rank->pub;
            hang->age_ns = call->age_ns;
        }
    }
    hang->verdict = timed_endings_judge(analysis);
    if (NULL != hang->oldest) {
        follow_waits(analysis, (const rank_t *) hang->oldest);
    }
}

void timed_hang_clear(analysis_t *analysis)
{
    EACH_RANK (rank, analysis) {
        forget_calls(rank);
        free(rank->pub.calls);
    }
    free(analysis->pub.hang.circle);
}
