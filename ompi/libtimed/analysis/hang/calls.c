/*
 * The calls that have not returned, which of them are stuck, and what the judge is told of each
 * rank. A live rank's come from its status page. Those at the end of a window or of the records
 * come from rows.
 */
#include "../analysis.h"

#include "opal/timed/call_names.h"
#include "opal/timed/clock.h"
#include "opal/timed/recording.h"

#include <stdio.h>

/* A circle is written out as far as this. */
#define NAMED_RANKS 5

/* An instant of a row and one of a page may differ by this, as clocks' corrections change. */
#define SAME_NS 10000000

/* The ranks' calls are looked at no more often than this between refreshes. */
#define LOOK_NS 15000000

static void forget_calls(rank_t *rank)
{
    for (; rank->pub.call_count > 0; rank->pub.call_count--) {
        free((char *) rank->pub.calls[rank->pub.call_count - 1].row.comm);
    }
}

static const timed_status_page_t *page_of(const analysis_t *analysis, const rank_t *rank)
{
    return timed_reader_stream(analysis->pub.reader, rank->pub.row.index)->page;
}

static void add_open_call(analysis_t *analysis, rank_t *rank, const timed_call_t *call)
{
    /* A rank that shows its waits says itself when a loop began. */
    const bool polls = TIMED_ROLE_TEST == call->role && 0 != rank->polling_ns
                       && 0 == page_of(analysis, rank)->wait.turn;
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
static void notice_polling(const analysis_t *analysis, rank_t *rank, const timed_call_t *call)
{
    /* Without rows, nothing would show that it had ended. */
    if (!analysis->pub.job.totals_only && !rank->pub.row.is_profiled && NULL != call
        && TIMED_ROLE_TEST == call->role && 0 == rank->polling_ns) {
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
        notice_polling(analysis, rank,
                       timed_reader_open_call(analysis->pub.reader, rank->pub.row.index, 0));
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
        notice_polling(analysis, rank, call);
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

bool timed_hang_is_stale(const analysis_t *analysis, const rank_t *rank)
{
    /* On a busy host or file system, a save comes late. */
    const int64_t slack_ns = 3 * TIMED_NS_PER_S;
    const int64_t period_ns = timed_snapshot_period_ns(rank->known_ns - rank->first_call_ns);

    return 0 != rank->known_ns
           && timed_endings_kill_ns(analysis, rank) - rank->known_ns > 2 * period_ns + slack_ns;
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
    return rank->row.has_calls && !past_cut && !timed_hang_is_stale(analysis, (const rank_t *) rank)
               ? TIMED_DOING_COMPUTING
               : TIMED_DOING_UNKNOWN;
}

const timed_status_page_t *timed_hang_page(const analysis_t *analysis, const rank_t *rank)
{
    return analysis->pub.now_ns < analysis->pub.until_ns && !is_cut_off(&rank->pub.row)
               ? page_of(analysis, rank)
               : NULL;
}

static int64_t instant_of(const analysis_t *analysis, const rank_t *rank, int64_t own_ns)
{
    return clamp_instant(analysis,
                         timed_reader_correct(analysis->pub.reader, rank->pub.row.index, own_ns));
}

/* Whether a waiting thread would have looked again by now. */
static bool is_overdue(const analysis_t *analysis, const rank_t *rank, int64_t since_ns,
                       int64_t looked_ns)
{
    const int64_t now_ns = known_until_ns(rank, timed_endings_kill_ns(analysis, rank));

    return now_ns - looked_ns
           >= TIMED_STUCK_NS + (looked_ns - since_ns) / (TIMED_WAIT_LAG_SHARE / 2);
}

/* A look may fall between two tests of a loop. */
static void add_loop(analysis_t *analysis, rank_t *rank, const timed_wait_t *wait, int64_t since_ns)
{
    const timed_site_t *site
        = timed_reader_site(analysis->pub.reader, rank->pub.row.rank, wait->what >> 16);

    add_open_call(analysis, rank,
                  &(timed_call_t){.rank = rank->pub.row.rank,
                                  .peer = TIMED_NO_RANK,
                                  .call = timed_call_name((uint8_t) wait->what),
                                  .comm = "",
                                  .tag = TIMED_NO_TAG,
                                  .role = TIMED_ROLE_TEST,
                                  .begin_ns = since_ns,
                                  .count = 1,
                                  .api = site->api,
                                  .function = site->function,
                                  .site = site->site});
}

/* Finds the call that the page's wait is of. Returns until when the rank is known to be in it. */
static int64_t find_shown(analysis_t *analysis, rank_t *rank, waiter_t *waiter)
{
    const timed_wait_t *wait = &waiter->page->wait;
    const int64_t since_ns = instant_of(analysis, rank, wait->since_ns);
    const int64_t looked_ns = instant_of(analysis, rank, wait->looked_ns);
    const bool polls = 0 != (timed_wait_flags(wait) & TIMED_WAIT_POLLS);
    const bool is_sparse = 0 != (timed_wait_flags(wait) & TIMED_WAIT_IS_SPARSE);
    const bool is_late = is_overdue(analysis, rank, polls ? looked_ns : since_ns, looked_ns);

    if (polls && is_late) {
        return 0;
    }
    if (polls && !is_sparse && 0 == rank->pub.call_count) {
        add_loop(analysis, rank, wait, since_ns);
    }
    EACH_OPEN_CALL (call, rank) {
        if (polls ? TIMED_ROLE_TEST == call->row.role
                  : llabs(call->since_ns - since_ns) < SAME_NS
                        && 0 == strcmp(call->row.call, timed_call_name((uint8_t) wait->what))) {
            waiter->shown = call;
        }
    }
    if (polls && !is_sparse && NULL != waiter->shown) {
        waiter->shown->since_ns = since_ns;
    }
    waiter->shows = polls || NULL != waiter->shown;
    waiter->quiet_ns = looked_ns - instant_of(analysis, rank, wait->changed_ns);
    waiter->root = rank->pub.call_count > 1   ? ROOT_OPAQUE
                   : is_sparse                ? ROOT_TESTING
                   : waiter->shows && is_late ? ROOT_STALLED
                                              : ROOT_OPAQUE;
    return is_sparse ? 0 : looked_ns;
}

/* What a rank that shows no wait is to those that await it. */
static root_t root_of(const analysis_t *analysis, const rank_t *rank,
                      const timed_status_page_t *page)
{
    const timed_rank_figures_t *pub = &rank->pub;

    if (TIMED_DOING_FINISHED == pub->doing) {
        return ROOT_FINISHED;
    }
    if (TIMED_DOING_UNKNOWN == pub->doing || !pub->row.has_calls || '\0' != *pub->row.bypass
        || timed_hang_is_stale(analysis, rank)) {
        return ROOT_UNOBSERVED;
    }
    if (0 == pub->call_count) {
        return ROOT_OUTSIDE;
    }
    if (0 == rank->stuck_ns) {
        return ROOT_WORKING;
    }
    /* Some MTLs send without Open MPI's progress engine, and wait all the same. */
    if (0 == strcmp("cm", pub->row.pml)) {
        return ROOT_OPAQUE;
    }
    /* Of several threads that wait, only one makes progress. */
    return NULL != page && 0 != page->wait.turn && 1 == pub->call_count ? ROOT_STALLED
                                                                        : ROOT_OPAQUE;
}

static waiter_t judge_rank(analysis_t *analysis, rank_t *rank)
{
    const int64_t now_ns = analysis->pub.now_ns;
    waiter_t waiter = {.rank = rank->pub.row.rank,
                       .in_first_world = rank->pub.row.rank == rank->pub.row.world_rank,
                       .page = timed_hang_page(analysis, rank),
                       .comms = rank->comms,
                       .comm_count = RECENT_COMMS};
    const bool is_stale = timed_hang_is_stale(analysis, rank);
    const int64_t looked_ns = NULL != waiter.page && timed_status_waits(waiter.page) && !is_stale
                                  ? find_shown(analysis, rank, &waiter)
                                  : 0;

    rank->pub.died = rank_died(&rank->pub.row);
    /* Within a window, how a rank ended is still to come. */
    rank->pub.ended = rank->pub.row.ended && now_ns < analysis->pub.until_ns;
    rank->pub.doing = doing_of(analysis, &rank->pub);
    rank->pub.wait_ns = rank->stuck_ns = 0;
    EACH_OPEN_CALL (call, rank) {
        call->age_ns = MAX(MAX(known_until_ns(rank, now_ns), call == waiter.shown ? looked_ns : 0)
                               - call->since_ns,
                           0);
        call->stuck = rank->pub.ended ? !analysis->pub.live : is_stuck(call);
        rank->pub.wait_ns = rank->pub.ended ? 0 : MAX(rank->pub.wait_ns, call->age_ns);
        rank->stuck_ns = MAX(rank->stuck_ns, is_stuck(call) ? call->age_ns : 0);
    }
    waiter.calls = rank->pub.calls;
    waiter.call_count = is_stale ? 0 : rank->pub.call_count;
    waiter.root = waiter.shows ? waiter.root : root_of(analysis, rank, waiter.page);
    return waiter;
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

timed_ranks_t timed_analysis_awaited(const timed_analysis_t *analysis,
                                     const timed_open_call_t *call)
{
    (void) analysis;
    return call->awaited;
}

int64_t timed_hang_culprits_ns(const analysis_t *analysis)
{
    int64_t least_ns = analysis->pub.hang.age_ns;

    EACH_RANK (rank, analysis) {
        if (rank->is_culprit && rank->pub.call_count > 0) {
            least_ns = MIN(least_ns, rank->pub.calls->age_ns);
        }
    }
    return least_ns;
}

static void write_circle(analysis_t *analysis)
{
    const timed_hang_t *hang = &analysis->pub.hang;
    const size_t room = sizeof(analysis->circle);
    size_t used = 0;

    for (size_t i = 0; i < MIN(hang->circle_length, NAMED_RANKS); i++) {
        used += (size_t) snprintf(analysis->circle + used, room - used, "%d > ", hang->circle[i]);
    }
    (void) snprintf(analysis->circle + used, room - used, "%s%d",
                    hang->circle_length > NAMED_RANKS ? "... > " : "",
                    0 == hang->circle_length ? 0 : hang->circle[0]);
}

static void take_judgement(analysis_t *analysis, const waiter_t *waiters)
{
    timed_hang_t *hang = &analysis->pub.hang;

    hang->verdict = analysis->judgement.verdict;
    hang->culprits = analysis->judgement.culprits;
    hang->circle = analysis->judgement.circle;
    hang->circle_length = analysis->judgement.circle_length;
    write_circle(analysis);
    EACH_RANK (rank, analysis) {
        rank->is_culprit = waiters[rank_index].is_culprit;
    }
}

static void forget_verdict(analysis_t *analysis)
{
    free(analysis->judgement.circle);
    free(analysis->pub.hang.stands);
    analysis->judgement = (judgement_t){0};
    analysis->pub.hang = (timed_hang_t){0};
}

void timed_hang_refresh(analysis_t *analysis)
{
    timed_hang_t *hang = &analysis->pub.hang;
    waiter_t *waiters = calloc(analysis->pub.rank_count + 1, sizeof(*waiters));
    int64_t since_ns = INT64_MAX;

    forget_verdict(analysis);
    if (!allocated(analysis, NULL != waiters)) {
        return;
    }
    EACH_RANK (rank, analysis) {
        if (rank->calls_sampled || 0 == rank->pub.call_count) {
            sample_calls(analysis, rank);
        }
        waiters[rank_index] = judge_rank(analysis, rank);
        rank->is_culprit = false;

        const timed_open_call_t *call = stuck_call(rank);
        ranks_add_if(&hang->ranks, rank->pub.row.rank, NULL != call);
        if (NULL != call && call->since_ns < since_ns) {
            since_ns = call->since_ns;
            hang->oldest = &rank->pub;
            hang->age_ns = call->age_ns;
        }
    }
    const bool is_judged
        = allocated(analysis, timed_judge(waiters, analysis->pub.rank_count, &analysis->judgement));
    hang->verdict = timed_endings_judge(analysis);
    if (is_judged && TIMED_VERDICT_NONE == hang->verdict) {
        take_judgement(analysis, waiters);
    }
    if (NULL != hang->oldest || TIMED_VERDICT_NONE != hang->verdict) {
        timed_hang_gather(analysis);
    }
    free(waiters);
}

void timed_hang_clear(analysis_t *analysis)
{
    EACH_RANK (rank, analysis) {
        forget_calls(rank);
        free(rank->pub.calls);
    }
    forget_verdict(analysis);
}
