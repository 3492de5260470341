/*
 * Keeps the calls and hops of up to two stretches of the run, and then settles the older one. Most
 * runs are a single stretch.
 */
#include "blame.h"

/* A stretch has this many calls and hops, or this many for each rank if that is more. */
#define STRETCH_ITEMS (1 << 19)
#define RANK_ITEMS 128

/* The reader counts lost records before the rows of up to this many earlier ones are out. */
#define DOUBTED_CALLS 64

/* A shorter gap between two calls cannot hide enough lost records to matter. */
#define MIN_LOSS_NS 1000000

/* A sender that has made this many more calls without needing new data did not need any. */
#define FREE_CALLS 64

/* A rank's bulk for one peer is looked for among so many of its latest. */
#define RECENT_BULKS 64

static bool add_place(analysis_t *analysis)
{
    blame_state_t *blame = &analysis->blame;
    const timed_call_group_t *group = &analysis->pub.groups[blame->placed_groups];
    /* Equal sites have one address, but for the empty one. */
    const uint64_t key = timed_hash_bytes('\0' == *group->site ? 0 : (uintptr_t) group->site,
                                          group->call, strlen(group->call));
    uintptr_t number = (uintptr_t) timed_map_get(&blame->places_by_key, key);

    if (0 == number) {
        number = blame->place_count + 1;
        if (!APPEND(analysis, blame->places, blame->place_count, (uint32_t) blame->placed_groups)
            || !allocated(analysis,
                          0 == timed_map_put(&blame->places_by_key, key, (void *) number))) {
            return false;
        }
    }
    return APPEND(analysis, blame->place_of_group, blame->placed_groups, (uint32_t) (number - 1));
}

stint_t *timed_stretch_stint(analysis_t *analysis, rank_t *rank, uint32_t group)
{
    rank_blame_t *blame = &rank->blame;

    while (group >= analysis->blame.placed_groups) {
        if (!add_place(analysis)) {
            return NULL;
        }
    }
    const size_t place = analysis->blame.place_of_group[group];
    if (place >= blame->stint_count) {
        const size_t count = analysis->blame.place_count;
        stint_t *stints = reallocarray(blame->stints, count, sizeof(*stints));

        if (!allocated(analysis, NULL != stints)) {
            return NULL;
        }
        memset(stints + blame->stint_count, 0, (count - blame->stint_count) * sizeof(*stints));
        blame->stints = stints;
        blame->stint_count = count;
    }
    return &blame->stints[place];
}

static size_t stretch_items(const analysis_t *analysis)
{
    return MAX(STRETCH_ITEMS, RANK_ITEMS * analysis->pub.rank_count);
}

void timed_stretch_add_hop(analysis_t *analysis, rank_t *rank, hop_t hop)
{
    rank_blame_t *blame = &rank->blame;

    /* Only a call ends a stretch, and one call may have any number of messages. */
    if (hop.seen_ns <= analysis->blame.settled_ns
        || analysis->blame.added >= 2 * stretch_items(analysis)) {
        return;
    }
    hop_t *hops
        = timed_history_fit(blame->hops, &blame->hop_room, blame->hop_count + 1, sizeof(hop));
    if (allocated(analysis, NULL != hops)) {
        /* Two hosts' clocks may disagree by more than a hop takes. */
        hop.posted_ns = MIN(hop.posted_ns, hop.seen_ns - 1);
        hop.left_ns = MIN(MAX(hop.left_ns, hop.posted_ns), hop.seen_ns);
        blame->hops = hops;
        blame->hops[blame->hop_count++] = hop;
        analysis->blame.added++;
    }
}

bulk_t *timed_stretch_bulk_at(const rank_t *rank, size_t to, int64_t at_ns)
{
    bulk_t *bulks = rank->blame.bulks;
    size_t low = 0;

    for (size_t high = rank->blame.bulk_count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (bulks[middle].from_ns <= at_ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    for (size_t i = low; i > 0 && low - i < RECENT_BULKS; i--) {
        if (to == bulks[i - 1].to && at_ns <= bulks[i - 1].to_ns) {
            return &bulks[i - 1];
        }
    }
    return NULL;
}

void timed_stretch_add_bulk(analysis_t *analysis, rank_t *rank, bulk_t bulk)
{
    rank_blame_t *blame = &rank->blame;
    bulk_t *ahead = timed_stretch_bulk_at(rank, bulk.to, bulk.from_ns);

    if (NULL != ahead) {
        ahead->to_ns = MAX(ahead->to_ns, bulk.to_ns);
        return;
    }
    if (analysis->blame.added >= 2 * stretch_items(analysis)) {
        return;
    }
    bulk_t *bulks
        = timed_history_fit(blame->bulks, &blame->bulk_room, blame->bulk_count + 1, sizeof(bulk));
    if (allocated(analysis, NULL != bulks)) {
        blame->bulks = bulks;
        blame->bulks[blame->bulk_count++] = bulk;
        analysis->blame.added++;
    }
}

static int by_seen(const void *left, const void *right)
{
    const int64_t first = ((const hop_t *) left)->seen_ns;
    const int64_t second = ((const hop_t *) right)->seen_ns;
    return (first > second) - (first < second);
}

static void sort_hops(rank_blame_t *blame)
{
    for (size_t i = 1; i < blame->hop_count; i++) {
        if (blame->hops[i].seen_ns < blame->hops[i - 1].seen_ns) {
            qsort(blame->hops, blame->hop_count, sizeof(hop_t), by_seen);
            return;
        }
    }
}

/* Counts each call that had begun by the stretch's end, and the work before it. The first has been.
 */
static void count_work(analysis_t *analysis, rank_t *rank, int64_t from_ns, int64_t to_ns)
{
    const timed_history_t *history = &rank->history;
    const int64_t run_ns = analysis->blame.from_ns;

    for (size_t i = 0; i < history->count; i++) {
        const timed_past_call_t *call = &history->calls[i];
        const int64_t inside_ns = MIN(call->end_ns, to_ns) - MAX(call->begin_ns, from_ns);

        rank->blame.inside_ns += (double) MAX(inside_ns, 0);
        if (0 == i || call->after_loss || call->begin_ns <= run_ns || call->begin_ns > to_ns) {
            continue;
        }
        const int64_t begin_ns = MAX(call[-1].end_ns, run_ns);
        const double work_ns
            = (double) (call->begin_ns - begin_ns)
              - timed_cores_lost_ns(analysis, rank, begin_ns, call->begin_ns, DOING_WORK);
        stint_t *stint = timed_stretch_stint(analysis, rank, call->group);

        rank->blame.seen_ns += (double) (call->begin_ns - MAX(call[-1].begin_ns, run_ns));
        rank->blame.work_ns += work_ns;
        if (NULL != stint) {
            stint->work_ns += work_ns;
        }
    }
}

/*
 * A send's wait is the receiver's fault only as far as the sender had something else to do. If it
 * next needed data that was sent as late, it would have waited for that instead.
 */
static int64_t avoidable_ns(const rank_t *sender, const hop_t *hop)
{
    const timed_history_t *history = &sender->history;
    const timed_past_call_t *first = timed_history_at(history, hop->posted_ns);
    int64_t free_ns = 0;

    for (const timed_past_call_t *call = first;
         NULL != call && call < history->calls + history->count && call - first < FREE_CALLS;
         call++) {
        free_ns += call == first ? 0 : call->begin_ns - call[-1].end_ns;
        if (free_ns >= hop->held_ns || call->newest_ns >= hop->posted_ns - hop->held_ns / 2) {
            return MIN(free_ns, hop->held_ns);
        }
    }
    return hop->held_ns;
}

static void count_held(analysis_t *analysis, rank_t *sender, int64_t from_ns, int64_t to_ns)
{
    int64_t counted_ns = from_ns;

    for (size_t i = 0; i < sender->blame.hop_count && sender->blame.hops[i].seen_ns <= to_ns; i++) {
        hop_t *hop = &sender->blame.hops[i];
        rank_t *receiver = rank_at(analysis, hop->from);

        /* One call may wait for several sends at once. */
        hop->held_ns = MIN(hop->held_ns, MAX(hop->posted_ns - counted_ns, 0));
        const timed_past_call_t *call
            = 0 == hop->held_ns ? NULL : timed_history_begun_by(&receiver->history, hop->posted_ns);
        if (NULL == call) {
            continue;
        }
        counted_ns = hop->posted_ns;
        hop->held_ns -= (int64_t) timed_cores_lost_ns(
            analysis, receiver, hop->posted_ns - hop->held_ns, hop->posted_ns, DOING_WORK);
        hop->held_ns = avoidable_ns(sender, hop);
        sender->blame.kept_ns += (double) hop->held_ns;
        receiver->blame.held_ns += (double) hop->held_ns;
        stint_t *stint = timed_stretch_stint(analysis, receiver, call->group);
        if (NULL != stint) {
            stint->held_ns += (double) hop->held_ns;
        }
    }
}

static void forget(rank_t *rank, int64_t to_ns)
{
    rank_blame_t *blame = &rank->blame;
    size_t old = 0;

    while (old < blame->hop_count && blame->hops[old].seen_ns <= to_ns) {
        old++;
    }
    if (old > 0) {
        blame->hop_count -= old;
        memmove(blame->hops, blame->hops + old, blame->hop_count * sizeof(hop_t));
        blame->hops
            = timed_history_fit(blame->hops, &blame->hop_room, blame->hop_count, sizeof(hop_t));
    }
    size_t kept = 0;
    for (size_t i = 0; i < blame->bulk_count; i++) {
        if (blame->bulks[i].to_ns > to_ns) {
            blame->bulks[kept++] = blame->bulks[i];
        }
    }
    if (kept < blame->bulk_count) {
        blame->bulk_count = kept;
        blame->bulks = timed_history_fit(blame->bulks, &blame->bulk_room, kept, sizeof(bulk_t));
    }
    timed_history_forget(&rank->history, to_ns);
}

/* As far as its calls show. */
static int64_t busy_until_ns(const rank_t *rank)
{
    const timed_history_t *history = &rank->history;

    if (0 != rank->blame.left_ns) {
        return rank->blame.left_ns;
    }
    return 0 == history->count ? 0 : history->calls[history->count - 1].end_ns;
}

/*
 * The walk begins at the latest instant that is known. By the end of the stretch it has mostly
 * joined the path that the end of the run will have waited for.
 */
static void settle(analysis_t *analysis, int64_t to_ns)
{
    blame_state_t *blame = &analysis->blame;
    rank_t *last = NULL;

    blame->from_ns = MAX(blame->from_ns, analysis->pub.first_ns);
    EACH_RANK (rank, analysis) {
        last = NULL == last || busy_until_ns(rank) > busy_until_ns(last) ? rank : last;
        sort_hops(&rank->blame);
    }
    const int64_t from_ns = MAX(blame->settled_ns, blame->from_ns);
    const int64_t end_ns = NULL == last ? 0 : MIN(to_ns, busy_until_ns(last));

    if (NULL != last && from_ns < end_ns) {
        blame->settled_ns = from_ns;
        EACH_RANK (rank, analysis) {
            timed_cores_begin(analysis, rank, from_ns, end_ns);
        }
        EACH_RANK (rank, analysis) {
            count_work(analysis, rank, from_ns, end_ns);
            count_held(analysis, rank, blame->from_ns, end_ns);
        }
        timed_path_walk(analysis, last, busy_until_ns(last), from_ns, end_ns);
        EACH_RANK (rank, analysis) {
            timed_cores_end(analysis, rank);
        }
        blame->to_ns = end_ns;
    }
    blame->settled_ns = MAX(blame->settled_ns, to_ns);
    EACH_RANK (rank, analysis) {
        forget(rank, to_ns);
    }
}

static bool is_call_named(const timed_call_t *call, const char *world, const char *session)
{
    return TIMED_ROLE_RUNTIME == call->role
           && (0 == strncmp(call->call, world, strlen(world)) || 0 == strcmp(call->call, session));
}

/* The run begins once all ranks have started MPI, but for those that are spawned later. */
static void note_limits(analysis_t *analysis, rank_t *rank, const timed_call_t *call,
                        const timed_past_call_t *past)
{
    blame_state_t *blame = &analysis->blame;
    const bool is_first = 0 == rank->history.count;
    const bool starts = is_first && is_call_named(call, "MPI_Init", "MPI_Session_init");

    if (starts && 0 == blame->started_ns) {
        blame->started_ns = past->end_ns;
    }
    if (0 == blame->to_ns && starts && call->begin_ns <= blame->started_ns) {
        blame->from_ns = MAX(blame->from_ns, past->end_ns);
    }
    rank->blame.left_ns
        = is_call_named(call, "MPI_Finalize", "MPI_Session_finalize") ? past->begin_ns : 0;
}

static bool follows_loss(analysis_t *analysis, rank_t *rank, int64_t begin_ns)
{
    const timed_history_t *history = &rank->history;
    rank_blame_t *blame = &rank->blame;

    blame->doubted_calls -= blame->doubted_calls > 0;
    if (history->count > 0 && begin_ns - history->calls[history->count - 1].end_ns < MIN_LOSS_NS) {
        return false;
    }
    const uint64_t lost = timed_reader_rank(analysis->pub.reader, rank->pub.row.index)->lost;
    if (lost != blame->lost_records && history->count > 0) {
        blame->doubted_calls = DOUBTED_CALLS;
    } else if (lost != blame->lost_records && 0 == analysis->blame.to_ns) {
        /* A ring that has wrapped lacks the beginning, so the ranks are compared from here on. */
        analysis->blame.from_ns = MAX(analysis->blame.from_ns, begin_ns);
    }
    blame->lost_records = lost;
    return blame->doubted_calls > 0;
}

void timed_stretch_add_call(analysis_t *analysis, rank_t *rank, const timed_call_t *call,
                            timed_past_call_t past)
{
    blame_state_t *blame = &analysis->blame;

    note_limits(analysis, rank, call, &past);
    past.after_loss = follows_loss(analysis, rank, past.begin_ns);
    allocated(analysis, timed_history_add(&rank->history, past));
    if (++blame->added >= stretch_items(analysis)) {
        timed_traffic_judge_until(analysis, blame->mark_ns);
        settle(analysis, blame->mark_ns);
        blame->mark_ns = MAX(blame->mark_ns, past.end_ns);
        blame->added = 0;
    }
}

void timed_stretch_finish(analysis_t *analysis)
{
    settle(analysis, analysis->pub.last_ns);
    while (analysis->blame.placed_groups < analysis->pub.group_count && add_place(analysis)) {
    }
}

void timed_stretch_clear(analysis_t *analysis)
{
    EACH_RANK (rank, analysis) {
        free(rank->blame.hops);
        free(rank->blame.bulks);
        free(rank->blame.stints);
        free(rank->blame.periods);
    }
    timed_map_clear(&analysis->blame.places_by_key, NULL);
    free(analysis->blame.places);
    free(analysis->blame.place_of_group);
    free(analysis->blame.handshakes);
}
