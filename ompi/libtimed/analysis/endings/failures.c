/* Which of the connections in trouble can explain the job's standstill or its end. */
#include "endings.h"

#include <stdio.h>

/* What the whole job says, against which each trouble is held. */
typedef struct {
    int64_t stuck_ns;       /* When the oldest stuck call began, or INT64_MAX. */
    const rank_t *earliest; /* The first that may be gone for a cause of its own, or NULL. */
    bool lacks_ranks;
} scene_t;

static scene_t survey(const analysis_t *analysis)
{
    scene_t scene = {.stuck_ns = INT64_MAX, .lacks_ranks = 0 != analysis->pub.missing.absent.count};

    EACH_RANK (rank, analysis) {
        const rank_ending_t *ending = &rank->ending;
        if (rank->stuck_ns > 0) {
            scene.stuck_ns = MIN(scene.stuck_ns, analysis->pub.now_ns - rank->stuck_ns);
        }
        scene.lacks_ranks |= 0 == ending->alive_ns;
        /* A spawned rank may have finished long ago. */
        if (0 != ending->alive_ns && !ending->may_follow && (ending->is_dead || !rank->pub.ended)
            && (NULL == scene.earliest || ending->died_ns < scene.earliest->ending.died_ns)) {
            scene.earliest = rank;
        }
    }
    return scene;
}

/* A rank's end resets its connections and refuses new ones. */
static bool may_be_of_death(const analysis_t *analysis, const scene_t *scene, const rank_t *rank,
                            const failure_t *failure)
{
    const rank_t *peer = find_rank(analysis, failure->trouble.peer);

    if (NULL != scene->earliest
        && scene->earliest->ending.died_ns
               <= failure->since_ns + clock_doubt_ns(rank, scene->earliest)) {
        return true;
    }
    if (NULL != peer && 0 != peer->ending.alive_ns) {
        return TIMED_DOING_FINISHED == peer->pub.doing;
    }
    /* The launcher would have ended this rank too by then. */
    return scene->lacks_ranks && !failure->leads_back
           && rank->ending.alive_ns - failure->since_ns < TIMED_STUCK_NS;
}

/* Whether one of its ends is stuck. A peer that is not known or not seen may be. */
static bool holds_up(const analysis_t *analysis, const rank_t *rank, const timed_trouble_t *trouble)
{
    const rank_t *peer = find_rank(analysis, trouble->peer);

    return rank->stuck_ns > 0 || NULL == peer || peer->stuck_ns > 0;
}

static bool explains(const analysis_t *analysis, const scene_t *scene, const rank_t *rank,
                     const failure_t *failure)
{
    const timed_trouble_t *trouble = &failure->trouble;
    const rank_t *first = (const rank_t *) analysis->endings.first;
    const bool is_fatal = timed_deaths_follows(analysis, rank, trouble);
    /* TCP gets over three losses in a row in 1.4 s. */
    const bool has_lasted
        = failure->until_ns - failure->since_ns >= (is_fatal ? TIMED_STUCK_NS / 2 : TIMED_STUCK_NS);
    /* tcp does not get over an attempt that has failed. Other libraries may try another way. */
    const bool is_current = 0 == trouble->closed_ns
                            || (TIMED_TROUBLE_UNCONNECTED == trouble->kind && trouble->peer >= 0)
                            || scene->stuck_ns <= failure->until_ns + TIMED_STUCK_NS;

    if (!is_fatal && (INT64_MAX == scene->stuck_ns || !is_current)) {
        return false;
    }
    if (TIMED_TROUBLE_SILENT == trouble->kind) {
        return has_lasted && (is_fatal || holds_up(analysis, rank, trouble))
               && (NULL == first || first->ending.may_follow
                   || failure->since_ns + TIMED_STUCK_NS < first->ending.died_ns);
    }
    return (TIMED_TROUBLE_RESET == trouble->kind || TIMED_TROUBLE_UNCONNECTED == trouble->kind)
           && !may_be_of_death(analysis, scene, rank, failure);
}

/* The other end of a connection that was reset may only see silence. */
static int worth_of(const failure_t *failure)
{
    const timed_trouble_t *trouble = &failure->trouble;

    return failure->leads_back                                ? 4
           : 0 != (trouble->flags & TIMED_TROUBLE_SMALL_PASS) ? 3
           : TIMED_TROUBLE_RESET == trouble->kind             ? 2
                                                  : TIMED_TROUBLE_SILENT == trouble->kind;
}

static bool comes_before(const failure_t *one, const failure_t *other)
{
    return worth_of(one) != worth_of(other) ? worth_of(one) > worth_of(other)
                                            : one->since_ns < other->since_ns;
}

static void keep(endings_t *endings, const failure_t *failure)
{
    size_t place = MIN(endings->failure_count, NAMED_FAILURES);

    endings->failure_count++;
    for (; place > 0 && comes_before(failure, &endings->failures[place - 1]); place--) {
        if (place < NAMED_FAILURES) {
            endings->failures[place] = endings->failures[place - 1];
        }
    }
    if (place < NAMED_FAILURES) {
        endings->failures[place] = *failure;
    }
}

static bool leads_back(const analysis_t *analysis, const rank_t *rank,
                       const timed_trouble_t *trouble)
{
    const timed_status_page_t *page = timed_hang_page(analysis, rank);
    const rank_t *peer = find_rank(analysis, trouble->peer);

    return 0 != (trouble->flags & TIMED_TROUBLE_IS_OWN_ADDRESS)
           && (NULL != peer ? peer->pub.host != rank->pub.host : page->host_ranks < page->ranks);
}

/* Returns NULL unless exactly one host has the address. */
static const timed_host_t *host_at(const analysis_t *analysis, const timed_address_t *address)
{
    const timed_host_t *host = NULL;
    bool is_shared = false;

    EACH_RANK (rank, analysis) {
        for (int i = 0; NULL != rank->ending.fate && i < TIMED_OWN_ADDRESSES; i++) {
            if (0 == memcmp(address, &rank->ending.fate->troubles.addresses[i], sizeof(*address))) {
                is_shared |= NULL != host && host != rank->pub.host;
                host = rank->pub.host;
            }
        }
    }
    return is_shared ? NULL : host;
}

static void name_ends(const analysis_t *analysis, failure_t *failure)
{
    const timed_trouble_t *trouble = &failure->trouble;
    const rank_t *peer = find_rank(analysis, trouble->peer);
    char rank[32] = "";

    timed_address_text(&trouble->here, failure->here);
    timed_address_text(&trouble->there, failure->there);
    failure->peer_host = NULL != peer          ? peer->pub.host
                         : failure->leads_back ? NULL
                                               : host_at(analysis, &trouble->there);
    const char *host = NULL == failure->peer_host ? "" : failure->peer_host->name;
    if (trouble->peer >= 0) {
        (void) snprintf(rank, sizeof(rank), "rank %d%s", trouble->peer,
                        '\0' == *host ? "" : " on ");
    }
    const bool is_named = '\0' != *rank || '\0' != *host;
    (void) snprintf(failure->peer, sizeof(failure->peer), "%s%.256s%s%s%s", rank, host,
                    is_named ? " (" : "", failure->there, is_named ? ")" : "");
}

void timed_failures_judge(analysis_t *analysis)
{
    endings_t *endings = &analysis->endings;
    const scene_t scene = survey(analysis);

    EACH_RANK (rank, analysis) {
        EACH_TROUBLE (trouble, rank) {
            if (TIMED_TROUBLE_NONE == trouble->kind) {
                continue;
            }
            const int64_t closed_ns = instant_in(analysis, rank, trouble->closed_ns);
            const failure_t failure
                = {.rank = &rank->pub,
                   .trouble = *trouble,
                   .since_ns = instant_in(analysis, rank, trouble->since_ns),
                   .until_ns = 0 != closed_ns ? closed_ns : rank->ending.alive_ns,
                   .leads_back = leads_back(analysis, rank, trouble)};
            if (explains(analysis, &scene, rank, &failure)) {
                keep(endings, &failure);
            }
        }
    }
    for (size_t i = 0; i < MIN(endings->failure_count, NAMED_FAILURES); i++) {
        name_ends(analysis, &endings->failures[i]);
    }
}
