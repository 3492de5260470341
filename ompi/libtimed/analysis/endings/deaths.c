/*
 * Who died first. A fault, an exit and an abort leave a trace on the status page. SIGKILL and
 * SIGTERM leave none, so they differ only in whom they hit: a time limit ends all ranks at once,
 * and a launcher ends the others some time after the first.
 */
#include "endings.h"

#include "opal/timed/recording.h"

#include <signal.h>

/* A launcher ends the others within this. If they live on, a rank may only have been stopped. */
#define LAUNCHER_NS (TIMED_STUCK_NS - 3 * TIMED_BEAT_NS)

/* No handler of a fatal signal takes this long. */
#define SURVIVED_NS (10 * INT64_C(1000000000))

/* A call's end, by the cycle counter, can seem this much later than a fault that came after it. */
#define SAME_CLOCK_NS 100000

/* Ranks that meet the same error die within this, and none of them is the cause of the others'. */
#define TOGETHER_NS 1000000

/* A rank is gone before another if its heartbeat ends this much sooner. */
static int64_t least_lead_ns(const analysis_t *analysis)
{
    const int64_t age_ns = analysis->endings.last_ns - analysis->pub.first_ns;
    const bool recorded = analysis->pub.job.recorded;

    /* A snapshot has no heartbeat but its own writing. */
    if (recorded && is_profiled(analysis)) {
        return 2 * timed_snapshot_period_ns(age_ns);
    }
    return recorded && age_ns >= TIMED_SLOW_BEAT_AGE_NS ? 2 * TIMED_SLOW_BEAT_NS
                                                        : 5 * TIMED_BEAT_NS;
}

static bool has_survived(const rank_t *rank, const timed_status_page_t *page)
{
    const rank_ending_t *ending = &rank->ending;

    return TIMED_DEATH_SIGNAL == ending->death.kind
           && (ending->alive_ns > ending->died_ns + SURVIVED_NS
               || (1 == page->activity_count && rank->heard_ns > ending->died_ns + SAME_CLOCK_NS));
}

bool timed_deaths_follows(const analysis_t *analysis, const rank_t *rank,
                          const timed_trouble_t *trouble)
{
    const rank_ending_t *ending = &rank->ending;
    const bool gave_up
        = TIMED_DEATH_FATAL == ending->death.kind || TIMED_DEATH_ABORT == ending->death.kind
          || (TIMED_DEATH_SIGNAL == ending->death.kind && SIGABRT == ending->death.code);

    return gave_up && TIMED_TROUBLE_NONE != trouble->kind
           && instant_in(analysis, rank, trouble->since_ns) <= ending->died_ns
           && (0 == trouble->closed_ns
               || instant_in(analysis, rank, trouble->closed_ns)
                      > ending->died_ns - TIMED_STUCK_NS);
}

static bool was_stuck(const rank_t *rank)
{
    const timed_open_call_t *call = timed_hang_unreturned(rank);

    return NULL != call && rank->ending.died_ns - call->since_ns >= TIMED_STUCK_NS;
}

static void read_ending(analysis_t *analysis, rank_t *rank)
{
    const timed_status_page_t *page = timed_hang_page(analysis, rank);
    rank_ending_t *ending = &rank->ending;

    *ending = (rank_ending_t){0};
    if (NULL == page) {
        return;
    }
    ending->fate = &page->fate;
    ending->is_dead = rank->pub.died && rank->pub.ended;
    ending->alive_ns = instant_in(analysis, rank, page->fate.alive_ns);
    ending->died_ns = instant_in(analysis, rank, page->fate.died_ns);
    ending->death = timed_fate_death(&page->fate);
    if (!ending->is_dead || ending->death.kind > TIMED_DEATH_TERMINATED
        || TIMED_DEATH_NONE == ending->death.kind || has_survived(rank, page)) {
        ending->death = (timed_death_t){0};
        ending->alive_ns = 0 == ending->alive_ns ? 0 : MAX(ending->alive_ns, rank->heard_ns);
        ending->died_ns = ending->alive_ns;
        return;
    }
    ending->alive_ns = MAX(ending->alive_ns, ending->died_ns);
    EACH_TROUBLE (trouble, rank) {
        ending->had_trouble |= timed_deaths_follows(analysis, rank, trouble);
    }
    ending->may_follow
        = ending->had_trouble || (TIMED_DEATH_FATAL == ending->death.kind && was_stuck(rank));
}

static bool has_vanished(const rank_t *rank)
{
    return rank->ending.is_dead && TIMED_DEATH_NONE == rank->ending.death.kind
           && 0 != rank->ending.alive_ns;
}

static const rank_t *earliest(const analysis_t *analysis, bool (*counts)(const rank_t *))
{
    const rank_t *first = NULL;

    EACH_RANK (rank, analysis) {
        if (counts(rank) && (NULL == first || rank->ending.died_ns < first->ending.died_ns)) {
            first = rank;
        }
    }
    return first;
}

static bool died_of_itself(const rank_t *rank)
{
    return has_trace(rank) && !rank->ending.may_follow;
}

static bool was_terminated(const rank_t *rank)
{
    return TIMED_DEATH_TERMINATED == rank->ending.death.kind;
}

/* Whether `rank` certainly ended over `gap_ns` after `other`. */
static bool is_later(const rank_t *rank, const rank_t *other, int64_t gap_ns)
{
    return rank->ending.died_ns > other->ending.died_ns + gap_ns + clock_doubt_ns(rank, other);
}

static void mark(analysis_t *analysis, const rank_t *first, bool (*counts)(const rank_t *),
                 int64_t gap_ns)
{
    analysis->endings.first = &first->pub;
    EACH_RANK (rank, analysis) {
        rank->ending.is_first = counts(rank) && !is_later(rank, first, gap_ns);
    }
}

/* Returns by how much most others outlived a rank that left no trace, or 0 if they did not. */
static int64_t lead_of(const analysis_t *analysis, const rank_t *first)
{
    size_t early = 0;
    size_t late = 0;
    bool has_witness = false; /* On its own host. */
    bool was_waiting = false;
    int64_t last_ns = 0;

    EACH_RANK (rank, analysis) {
        const rank_ending_t *ending = &rank->ending;
        if (NULL == ending->fate || 0 == ending->alive_ns) {
            continue;
        }
        const int64_t end_ns = was_terminated(rank) ? ending->died_ns : ending->alive_ns;
        if (end_ns
            <= first->ending.alive_ns + least_lead_ns(analysis) + clock_doubt_ns(rank, first)) {
            early += has_vanished(rank) || was_terminated(rank);
            was_waiting |= has_vanished(rank) && was_stuck(rank);
        } else if (0 == ending->fate->outlives_term || 0 != first->ending.fate->outlives_term
                   || was_terminated(rank)) {
            late++;
            has_witness |= rank->pub.host == first->pub.host;
            last_ns = MAX(last_ns, end_ns);
        }
    }
    /* A kill reaches the hosts one after another, so a job that hung has not crashed by that. */
    return late >= early && late > 0 && (has_witness || !was_waiting)
               ? last_ns - first->ending.alive_ns
               : 0;
}

static bool is_hung_up(const timed_trouble_t *trouble)
{
    return TIMED_TROUBLE_CLOSED == trouble->kind || TIMED_TROUBLE_RESET == trouble->kind;
}

/* Whether its end was seen while others still ran, or closed its connections then. */
static bool is_seen_dead(const analysis_t *analysis, const rank_t *vanished)
{
    bool is_seen = false;

    EACH_RANK (rank, analysis) {
        is_seen |= NULL != rank->ending.fate && !rank->pub.ended;
        EACH_TROUBLE (trouble, rank) {
            const int64_t after_ns
                = instant_in(analysis, rank, trouble->since_ns) - vanished->ending.alive_ns;
            is_seen
                |= is_hung_up(trouble) && llabs(after_ns) < LAUNCHER_NS - least_lead_ns(analysis);
        }
    }
    return is_seen;
}

/* Neither MPI's answer to a lost peer nor a program's to a kill looks like this. */
static bool is_own_fault(const rank_t *rank)
{
    const timed_death_t death = rank->ending.death;

    return 0 == rank->ending.fate->outlives_term
           && (TIMED_DEATH_EXIT == death.kind
               || (TIMED_DEATH_SIGNAL == death.kind && SIGABRT != death.code));
}

/* When a peer last hung up on any rank before that instant, or INT64_MIN. */
static int64_t last_hang_up_ns(const analysis_t *analysis, int64_t before_ns)
{
    int64_t last_ns = INT64_MIN;

    EACH_RANK (rank, analysis) {
        EACH_TROUBLE (trouble, rank) {
            const int64_t since_ns = instant_in(analysis, rank, trouble->since_ns);
            if (is_hung_up(trouble) && since_ns < before_ns) {
                last_ns = MAX(last_ns, since_ns);
            }
        }
    }
    return last_ns;
}

/*
 * Whether the job may have been under a kill already when this rank died. A slow disk stops a
 * heartbeat too, so silence outweighs a rank's own fault only if a connection closed with it.
 */
static bool may_be_victim(const analysis_t *analysis, const rank_t *traced)
{
    const int64_t lead_ns = least_lead_ns(analysis);
    const int64_t hang_up_ns
        = is_own_fault(traced) ? last_hang_up_ns(analysis, traced->ending.died_ns) : INT64_MAX;
    bool is_preceded = false;

    EACH_RANK (rank, analysis) {
        if (was_terminated(rank) || (has_vanished(rank) && traced->ending.had_trouble)) {
            is_preceded |= !is_later(rank, traced, 0);
        } else if (has_vanished(rank)) {
            is_preceded
                |= is_later(traced, rank, lead_ns) && hang_up_ns > rank->ending.died_ns - lead_ns;
        }
    }
    return is_preceded;
}

static bool is_mute(const rank_t *rank)
{
    return rank->ending.is_dead && 0 == rank->ending.alive_ns;
}

static bool is_mute_and_sealed(const rank_t *rank)
{
    return is_mute(rank) && !rank->pub.row.loss_is_unknown;
}

/* Release 0.1.0 and the level `counters` show neither heartbeat nor trace. */
static void judge_mute(analysis_t *analysis)
{
    const rank_t *sealed
        = analysis->pub.job.recorded ? earliest(analysis, is_mute_and_sealed) : NULL;
    const rank_t *mute = earliest(analysis, is_mute);
    bool has_hung = false;

    EACH_RANK (rank, analysis) {
        has_hung |= rank->stuck_ns > 0;
    }
    if (NULL != sealed) {
        mark(analysis, sealed, is_mute_and_sealed, 0);
    } else if (NULL != mute
               && (!has_hung || analysis->endings.dead.count < analysis->pub.rank_count)) {
        mark(analysis, mute, is_mute, 0);
    }
}

void timed_deaths_judge(analysis_t *analysis)
{
    endings_t *endings = &analysis->endings;

    EACH_RANK (rank, analysis) {
        read_ending(analysis, rank);
        if (rank->ending.is_dead) {
            ranks_add_if(&endings->dead, rank->pub.row.rank, true);
            endings->last_ns = MAX(endings->last_ns, rank->ending.alive_ns);
        }
    }
    if (0 == endings->dead.count) {
        return;
    }
    const rank_t *vanished = earliest(analysis, has_vanished);
    const rank_t *own = earliest(analysis, died_of_itself);
    const rank_t *any = earliest(analysis, has_trace);
    const bool is_own = NULL != own && !is_later(own, any, TOGETHER_NS);
    const rank_t *traced = is_own ? own : any;
    const int64_t lead_ns = NULL == vanished ? 0 : lead_of(analysis, vanished);
    const bool is_traced_first = NULL != traced && !may_be_victim(analysis, traced);

    if (is_traced_first) {
        mark(analysis, traced, is_own ? died_of_itself : has_trace, TOGETHER_NS);
        if (NULL != vanished && is_later(traced, vanished, least_lead_ns(analysis))) {
            endings->lead_ns = traced->ending.died_ns - vanished->ending.died_ns;
            endings->silent = &vanished->pub;
        }
    } else if (lead_ns >= LAUNCHER_NS && !is_seen_dead(analysis, vanished)) {
        endings->lead_ns = lead_ns;
        endings->silent = &vanished->pub;
    } else if (lead_ns > 0) {
        endings->lead_ns = lead_ns;
        mark(analysis, vanished, has_vanished, least_lead_ns(analysis));
    } else {
        judge_mute(analysis);
    }
    EACH_RANK (rank, analysis) {
        ranks_add_if(&endings->firsts, rank->pub.row.rank, rank->ending.is_first);
    }
}
