/* Each rank's calls, summed by their sites, and the rows of the profile that those sums make. */
#include "analysis.h"

#include <errno.h>
#include <math.h>

/* A dead rank's last call stands for its end if the run goes on for less than this share more. */
#define DEATH_TOLERANCE 0.01

/* What one rank's calls from one site come to. */
typedef struct {
    timed_profile_row_t row;
    int64_t latest_ns; /* The parts so far of its latest call. */
    bool exchanges;    /* It is MPI_Sendrecv or its like, whose bytes are those that it sends. */
} sum_t;

static sum_t *sum_for(analysis_t *analysis, rank_t *rank, const timed_call_t *call)
{
    /* The text is the reader's own, so equal sites of a rank have one address. */
    const uint64_t key = (uintptr_t) api_of(call) ^ (uint64_t) call->site_number << 48;
    sum_t *sum = timed_map_get(&rank->profile.sums, key);

    if (NULL != sum) {
        return sum;
    }
    if (!allocated(analysis, NULL != (sum = malloc(sizeof(*sum)))
                                 && 0 == timed_map_put(&rank->profile.sums, key, sum))) {
        free(sum);
        return NULL;
    }
    *sum = (sum_t){.row = {.api = api_of(call),
                           .function = call->function,
                           .site = call->site,
                           .ranks = 1,
                           .rank = call->rank},
                   .exchanges = exchanges(call)};
    return sum;
}

void timed_profile_add(analysis_t *analysis, rank_t *rank, const timed_call_t *call,
                       int64_t from_ns, int64_t to_ns, double share)
{
    sum_t *sum = has_part(analysis, TIMED_ANALYSIS_PROFILE) ? sum_for(analysis, rank, call) : NULL;
    const int64_t time_ns = llround(MIN(share, 1) * (double) MAX(to_ns - from_ns, 0));

    if (NULL == sum) {
        return;
    }
    /* A window, or a ring, may begin in the middle of a call. */
    const bool continues = call->continues && sum->row.count > 0;
    const bool is_cut_loop = timed_calls_is_cut_loop(analysis, call);
    sum->row.count += continues ? 0 : timed_calls_count_within(analysis, call);
    sum->row.count_is_estimate |= is_cut_loop;
    sum->row.lacks_count |= call->is_loose;
    sum->row.estimated |= call->estimated;
    const bool sends = TIMED_ROLE_SEND == call->role || TIMED_ROLE_SEND_START == call->role;
    sum->row.bytes += 0 == call->end_ns || (sum->exchanges && !sends) ? 0 : call->bytes;
    sum->row.time_ns = add_capped(sum->row.time_ns, time_ns);
    sum->latest_ns = add_capped(continues ? sum->latest_ns : 0, is_cut_loop ? 0
                                                                : call->count > 1
                                                                    ? MIN(call->longest_ns, time_ns)
                                                                    : time_ns);
    sum->row.max_ns = MAX(sum->row.max_ns, sum->latest_ns);
    sum->row.lacks_max |= is_cut_loop || (call->count > 1 && 0 == call->longest_ns);
    rank->profile.first_ns
        = 0 == rank->profile.first_ns ? from_ns : MIN(rank->profile.first_ns, from_ns);
    rank->profile.last_ns = MAX(rank->profile.last_ns, to_ns);
}

/* The part of the run in which the rank was there, and its calls are known; or -1 if unknown. */
static int64_t run_of(const analysis_t *analysis, const rank_t *rank)
{
    const timed_analysis_t *pub = &analysis->pub;
    const timed_rank_t *row = &rank->pub.row;
    const int64_t end_ns = known_until_ns(rank, MAX(pub->now_ns, pub->last_ns));
    const int64_t died_ns = rank->ending.is_dead ? rank->ending.died_ns : 0;
    const int64_t heard_ns = MIN(MAX(MAX(rank->heard_ns, rank->profile.last_ns), died_ns), end_ns);
    const int64_t to_ns = rank_is_live(rank) || TIMED_CUT_STOPPED == row->cut ? end_ns : heard_ns;
    int64_t from_ns = MAX(clamp_instant(analysis, row->start_ns), pub->since_ns);

    if (rank->pub.blind_ns > 0) {
        from_ns = MAX(from_ns, pub->first_ns + rank->pub.blind_ns);
    }
    if (0 != rank->profile.first_ns) {
        from_ns = MIN(from_ns, rank->profile.first_ns);
    }
    /* A rank that died may have computed on after its last sign of life. */
    const int64_t doubt_ns = 0 == died_ns                                  ? end_ns - to_ns
                             : TIMED_DEATH_NONE == rank->ending.death.kind ? TIMED_BEAT_NS
                                                                           : 0;
    if (0 == rank->known_ns && rank_died(row) && NULL == timed_hang_unreturned(rank)
        && from_ns < end_ns && (double) doubt_ns > DEATH_TOLERANCE * (double) (end_ns - from_ns)) {
        return -1;
    }
    return MAX(to_ns - from_ns, 0);
}

static int by_names(const timed_profile_row_t *first, const timed_profile_row_t *second)
{
    int order = strcmp(first->api, second->api);

    order = 0 != order ? order : strverscmp(first->site, second->site);
    return 0 != order ? order : strcmp(first->function, second->function);
}

static int by_names_and_rank(const void *left, const void *right)
{
    const timed_profile_row_t *first = left;
    const timed_profile_row_t *second = right;
    const int order = by_names(first, second);

    return 0 != order ? order : (first->rank > second->rank) - (first->rank < second->rank);
}

static int by_cost(const void *left, const void *right)
{
    const timed_profile_row_t *first = left;
    const timed_profile_row_t *second = right;

    return first->time_ns == second->time_ns  ? by_names_and_rank(left, right)
           : first->time_ns > second->time_ns ? -1
                                              : 1;
}

static void add_row(timed_profile_row_t *sum, const timed_profile_row_t *row)
{
    sum->count += row->count;
    sum->bytes += row->bytes;
    sum->time_ns = add_capped(sum->time_ns, row->time_ns);
    sum->max_ns = MAX(sum->max_ns, row->max_ns);
    sum->lacks_max |= row->lacks_max;
    sum->lacks_count |= row->lacks_count;
    sum->count_is_estimate |= row->count_is_estimate;
    sum->estimated |= row->estimated;
}

void timed_profile_add_sum(analysis_t *analysis, rank_t *rank, const timed_call_t *calls)
{
    sum_t *sum = has_part(analysis, TIMED_ANALYSIS_PROFILE) ? sum_for(analysis, rank, calls) : NULL;

    if (NULL != sum) {
        add_row(&sum->row, &(timed_profile_row_t){.count = calls->count,
                                                  .bytes = calls->bytes,
                                                  .time_ns = calls->inside_ns,
                                                  .max_ns = calls->longest_ns,
                                                  .lacks_count = calls->is_loose,
                                                  .estimated = calls->estimated});
    }
}

/* Adds the rank's sums to the rows, with only the names that the view has. */
static void list_rank(const analysis_t *analysis, const rank_t *rank, timed_profile_by_t by,
                      timed_profile_row_t *rows, timed_profile_t *profile)
{
    const timed_map_t *sums = &rank->profile.sums;
    timed_profile_row_t whole
        = {"", "", "", .ranks = 1, .rank = rank->pub.row.rank, .run_ns = run_of(analysis, rank)};

    for (size_t i = 0; i < sums->capacity; i++) {
        const sum_t *sum = sums->entries[i].value;
        if (NULL == sum) {
            continue;
        }
        add_row(&whole, &sum->row);
        if (TIMED_PROFILE_BY_RANK != by) {
            timed_profile_row_t *row = &rows[profile->row_count++];
            *row = sum->row;
            row->function = TIMED_PROFILE_BY_SITE == by ? row->function : "";
            row->site = TIMED_PROFILE_BY_SITE == by ? row->site : "";
        }
    }
    if (TIMED_PROFILE_BY_RANK == by) {
        rows[profile->row_count++] = whole;
    }
    add_row(&profile->total, &whole);
    profile->total.ranks++;
    profile->total.run_ns = profile->total.run_ns < 0 || whole.run_ns < 0
                                ? -1
                                : add_capped(profile->total.run_ns, whole.run_ns);
}

/* Makes the rows that have the same names one. Returns how many are left. */
static size_t merge_rows(timed_profile_row_t *rows, size_t count, int64_t run_ns)
{
    size_t merged = 0;
    int32_t last_rank = TIMED_NO_RANK;

    qsort(rows, count, sizeof(*rows), by_names_and_rank);
    for (size_t i = 0; i < count; i++) {
        const timed_profile_row_t row = rows[i];
        if (merged > 0 && 0 == by_names(&rows[merged - 1], &row)) {
            add_row(&rows[merged - 1], &row);
            rows[merged - 1].ranks += last_rank != row.rank;
        } else {
            rows[merged] = row;
            rows[merged].rank = TIMED_NO_RANK;
            rows[merged++].run_ns = run_ns;
        }
        last_rank = row.rank;
    }
    return merged;
}

int timed_analysis_profile(timed_analysis_t *analysis, timed_profile_by_t by,
                           bool (*wants_rank)(const void *context, int32_t rank),
                           const void *context, timed_profile_t *profile)
{
    analysis_t *whole = (analysis_t *) analysis;
    size_t most = 1;

    if (!has_part(whole, TIMED_ANALYSIS_PROFILE)) {
        return -EINVAL;
    }
    EACH_RANK (rank, whole) {
        most += TIMED_PROFILE_BY_RANK == by ? 1 : rank->profile.sums.count;
    }
    free(whole->profile_rows);
    timed_profile_row_t *rows = whole->profile_rows = calloc(most, sizeof(*rows));
    if (NULL == rows || whole->out_of_memory) {
        return -ENOMEM;
    }
    *profile = (timed_profile_t){.rows = rows, .total = {"", "", "", .rank = TIMED_NO_RANK}};
    EACH_RANK (rank, whole) {
        if (rank->pub.row.has_calls && '\0' == *rank->pub.row.bypass
            && (NULL == wants_rank || wants_rank(context, rank->pub.row.rank))) {
            list_rank(whole, rank, by, rows, profile);
        }
    }
    if (TIMED_PROFILE_BY_RANK != by) {
        profile->row_count = merge_rows(rows, profile->row_count, profile->total.run_ns);
    }
    qsort(rows, profile->row_count, sizeof(*rows), by_cost);
    return 0;
}

void timed_profile_clear(analysis_t *analysis)
{
    EACH_RANK (rank, analysis) {
        timed_map_clear(&rank->profile.sums, free);
    }
    free(analysis->profile_rows);
}
