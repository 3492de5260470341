/* Time in MPI, for each rank and for each function at each site on each communicator. */
#include "blame/blame.h"

#include "opal/timed/totals.h"

#include <float.h>
#include <math.h>

/* The timeline shows a call that never returned as one of -1 bytes. */
#define OPEN_AMOUNT UINT64_MAX

/* Further communicators share one group for each function and site. */
#define MAX_NAMED_GROUPS 1000

/* Returns its index plus one, or 0 with the key under which it belongs. */
static uintptr_t find_group(const analysis_t *analysis, const timed_call_t *call, const char *comm,
                            uint64_t *key)
{
    const char *api = api_of(call);

    /* Equal sites have one address, but for the empty one. */
    *key = timed_hash_bytes('\0' == *call->site ? 0 : (uintptr_t) call->site, api, strlen(api));
    *key = timed_hash_bytes(*key, comm, strlen(comm));
    for (uintptr_t place; 0 != (place = (uintptr_t) timed_map_get(&analysis->groups_by_name, *key));
         ++*key) {
        const timed_call_group_t *group = &analysis->pub.groups[place - 1];
        if (0 == strcmp(api, group->call) && 0 == strcmp(comm, group->comm)
            && (call->site == group->site || ('\0' == *call->site && '\0' == *group->site))) {
            return place;
        }
    }
    return 0;
}

uint32_t timed_calls_group(analysis_t *analysis, const timed_call_t *call)
{
    timed_analysis_t *pub = &analysis->pub;
    const char *comm = call->comm;
    uint64_t key;
    uintptr_t place = find_group(analysis, call, comm, &key);

    if (0 == place && pub->group_count >= MAX_NAMED_GROUPS && '\0' != *comm) {
        comm = "(other communicators)";
        place = find_group(analysis, call, comm, &key);
    }
    if (0 != place) {
        return place - 1;
    }
    const timed_call_group_t group = {
        .call = api_of(call), .comm = strdup(comm), .function = call->function, .site = call->site};
    if (!allocated(analysis, NULL != group.comm)
        || !APPEND(analysis, pub->groups, pub->group_count, group)) {
        free(group.comm);
        return NO_GROUP;
    }
    allocated(analysis,
              0 == timed_map_put(&analysis->groups_by_name, key, (void *) pub->group_count));
    return pub->group_count - 1;
}

bool timed_calls_is_cut_loop(const analysis_t *analysis, const timed_call_t *call)
{
    return call->count > 1 && call->end_ns > call->begin_ns
           && (call->begin_ns < analysis->options.since_ns
               || call->end_ns > analysis->pub.until_ns);
}

uint64_t timed_calls_count_within(const analysis_t *analysis, const timed_call_t *call)
{
    if (!timed_calls_is_cut_loop(analysis, call)) {
        return call->count;
    }
    const uint64_t within_ns = (uint64_t) MIN(call->end_ns, analysis->pub.until_ns)
                               - (uint64_t) MAX(call->begin_ns, analysis->options.since_ns);
    const double part
        = (double) within_ns / (double) ((uint64_t) call->end_ns - (uint64_t) call->begin_ns);
    return (uint64_t) MAX(llround(MIN(part, 1) * (double) call->count), 1);
}

static void remember(analysis_t *analysis, rank_t *rank, const timed_call_t *call,
                     const mark_t *mark)
{
    const bool probes = TIMED_ROLE_TEST == call->role && NULL != strstr(call->call, "probe");
    const timed_past_call_t past = {.begin_ns = mark->from_ns,
                                    .end_ns = mark->to_ns,
                                    .group = mark->group,
                                    .comm_id = call->collective ? call->comm_id : 0,
                                    .role = probes ? TIMED_ROLE_PROBE : call->role};

    timed_stretch_add_call(analysis, rank, call, past);
}

void timed_calls_count_time(rank_t *rank, timed_role_t role, int64_t mpi_ns, int64_t exchange_ns)
{
    rank->pub.mpi_ns = add_capped(rank->pub.mpi_ns, mpi_ns);
    if (TIMED_ROLE_RUNTIME == role) {
        rank->runtime_ns = add_capped(rank->runtime_ns, mpi_ns);
    } else if (TIMED_ROLE_FILE == role || TIMED_ROLE_FILE_CONTROL == role) {
        rank->file_ns = add_capped(rank->file_ns, MAX(mpi_ns - exchange_ns, 0));
    }
}

/* Counts `share` of a span of a call as time in MPI, less `counted_ns`, and returns that time. */
static int64_t count(analysis_t *analysis, rank_t *rank, const timed_call_t *call, int64_t from_ns,
                     int64_t to_ns, double share, int64_t counted_ns)
{
    /* Of threads that are in MPI together, only the first counts. */
    mark_t mark = {.kind = TIMED_MARK_CALL,
                   .from_ns = MIN(MAX(from_ns, rank->left_mpi_ns), to_ns),
                   .to_ns = to_ns,
                   .peer = call->peer,
                   .amount = 0 == call->end_ns ? OPEN_AMOUNT : call->bytes};
    const int64_t mpi_ns = MAX((int64_t) (share * (double) (to_ns - mark.from_ns)) - counted_ns, 0);
    const bool waited = 1 == share && to_ns > rank->left_mpi_ns && 0 != call->end_ns;

    /* A window of time may hold only a part of the call. */
    timed_calls_count_time(rank, call->role, mpi_ns,
                           0 == call->exchange_ns
                               ? 0
                               : (int64_t) ((double) call->exchange_ns
                                            / (double) MAX(call->inside_ns, 1) * (double) mpi_ns));
    rank->left_mpi_ns = waited ? to_ns : rank->left_mpi_ns;
    if (has_part(analysis, TIMED_ANALYSIS_CAUSES)
        && NO_GROUP != (mark.group = timed_calls_group(analysis, call))) {
        timed_call_group_t *group = &analysis->pub.groups[mark.group];

        group->mpi_ns = add_capped(group->mpi_ns, mpi_ns);
        group->count += call->continues ? 0 : timed_calls_count_within(analysis, call);
        group->lacks_count |= call->is_loose;
        group->estimated |= call->estimated;
        group->bytes += 0 == call->end_ns ? 0 : mark.amount;
        if (waited) {
            remember(analysis, rank, call, &mark);
            timed_targets_add(analysis, call, &mark);
        }
        timed_timeline_mark(analysis, rank->lane, &mark, share);
    }
    return mpi_ns;
}

/* A loop that polls at several sites has rows that overlap, and their shares add up. */
static int64_t count_polls(analysis_t *analysis, rank_t *rank, const timed_call_t *call,
                           int64_t from_ns, int64_t to_ns, double share)
{
    if (from_ns < rank->polls.from_ns || from_ns >= rank->polls.to_ns) {
        rank->polls.from_ns = from_ns;
        rank->polls.to_ns = rank->polls.counted_ns = 0;
    }
    const int64_t end_ns = MAX(rank->polls.to_ns, to_ns);
    if ((double) rank->polls.counted_ns + share * (double) (to_ns - from_ns)
        >= TIMED_WAITING_SPIN_SHARE * (double) (end_ns - rank->polls.from_ns)) {
        rank->polls.to_ns = 0;
        return count(analysis, rank, call, rank->polls.from_ns, end_ns, 1, rank->polls.counted_ns);
    }
    /* Only a wait has a share of 1. */
    const int64_t mpi_ns
        = count(analysis, rank, call, from_ns, to_ns, MIN(share, 1 - DBL_EPSILON), 0);
    rank->polls.to_ns = end_ns;
    rank->polls.counted_ns += mpi_ns;
    return mpi_ns;
}

int64_t timed_calls_add(analysis_t *analysis, rank_t *rank, const timed_call_t *call)
{
    int64_t from_ns = call->begin_ns;
    int64_t to_ns = call->end_ns;
    double share = 1;

    analysis->pub.has_sites |= '\0' != *call->site;
    rank->heard_ns = MAX(rank->heard_ns, clamp_instant(analysis, MAX(from_ns, to_ns)));
    if (0 == rank->first_call_ns) {
        rank->first_call_ns = clamp_instant(analysis, call->begin_ns);
    }
    /* MPI_Init begins before its rank's records do, and so before the run. */
    if (TIMED_ROLE_RUNTIME == call->role) {
        from_ns = MAX(from_ns, rank->pub.row.start_ns);
    }
    /* The run lasts for as long as a rank is known to be in a call. */
    if (0 == call->end_ns && call->begin_ns <= analysis->pub.until_ns) {
        to_ns = rank_is_live(rank) ? known_until_ns(rank, analysis->opened_ns)
                                   : analysis->options.since_ns;
    }
    if (!timed_analysis_admit(analysis, &from_ns, &to_ns) || 0 == call->end_ns) {
        return -1;
    }
    if (call->count > 1) {
        share = (double) MAX(call->inside_ns, 0)
                / (double) ((uint64_t) call->end_ns - (uint64_t) call->begin_ns);
    }
    if (call->estimated) {
        rank->estimated_ns = add_capped(rank->estimated_ns,
                                        (int64_t) (MIN(share, 1) * (double) (to_ns - from_ns)));
    }
    /* A profile has the whole of MPI_Init, as a PMPI tool's does. */
    const bool is_early = TIMED_ROLE_RUNTIME == call->role
                          && call->begin_ns > MAX(analysis->pub.start_ns - MAX_RUN_NS, 0);
    timed_profile_add(analysis, rank, call,
                      is_early ? MAX(call->begin_ns, analysis->options.since_ns) : from_ns, to_ns,
                      share);
    return TIMED_ROLE_TEST == call->role || call->count > 1
               ? count_polls(analysis, rank, call, from_ns, to_ns, share)
               : count(analysis, rank, call, from_ns, to_ns, 1, 0);
}

/* The parts of the run in which the rank's calls are not known. */
static void find_unseen(const analysis_t *analysis, rank_t *rank, bool in_call)
{
    const timed_analysis_t *pub = &analysis->pub;

    if (rank->pub.row.lost > 0) {
        const int64_t first_ns = 0 == rank->first_call_ns ? pub->last_ns : rank->first_call_ns;
        rank->pub.blind_ns = MAX(MIN(first_ns, pub->last_ns), pub->first_ns) - pub->first_ns;
    }
    if (0 != rank->known_ns ? TIMED_STATE_FINISHED != rank->pub.row.state
                            : TIMED_CUT_NONE != rank->pub.row.cut && !in_call) {
        const int64_t heard_ns = MAX(rank->heard_ns, pub->first_ns + rank->pub.blind_ns);
        rank->pub.tail_ns = MAX(pub->last_ns - heard_ns, 0);
    }
}

void timed_calls_finish(analysis_t *analysis)
{
    EACH_RANK (rank, analysis) {
        const timed_open_call_t *open = timed_hang_unreturned(rank);
        const int64_t last_ns = known_until_ns(rank, analysis->pub.last_ns);

        if (NULL != open) {
            count(analysis, rank, &open->row, MAX(open->since_ns, analysis->options.since_ns),
                  last_ns, 1, 0);
        }
        /* What the last refresh saw on the status page has had its row since. */
        EACH_OPEN_CALL (call, rank) {
            if (0 == call->row.end_ns && !rank->calls_sampled) {
                timed_profile_add(analysis, rank, &call->row,
                                  MAX(call->since_ns, analysis->options.since_ns), last_ns, 1);
            }
        }
        find_unseen(analysis, rank, NULL != open);
    }
}

void timed_calls_clear(analysis_t *analysis)
{
    for (size_t i = 0; i < analysis->pub.group_count; i++) {
        free(analysis->pub.groups[i].comm);
    }
    free(analysis->pub.groups);
    timed_map_clear(&analysis->groups_by_name, NULL);
}
