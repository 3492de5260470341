/* Gathers the ranks that stand at the same site, with the odd ones out first. */
#include "../analysis.h"

typedef struct {
    const rank_t *rank;
    const timed_open_call_t *call; /* Or NULL. */
} place_t;

static int compare_sites(const place_t *a, const place_t *b)
{
    if (NULL == a->call || NULL == b->call) {
        return a->call != b->call ? (NULL == a->call) - (NULL == b->call)
                                  : (int) a->rank->pub.doing - (int) b->rank->pub.doing;
    }
    const int order = strcmp(api_of(&a->call->row), api_of(&b->call->row));
    return 0 != order ? order : strcmp(a->call->row.site, b->call->row.site);
}

/* Culprits that are outside MPI stand apart from others that are. */
static int compare_places(const place_t *a, const place_t *b)
{
    const int order = compare_sites(a, b);

    return 0 != order || NULL != a->call ? order : a->rank->is_culprit - b->rank->is_culprit;
}

static int by_place(const void *left, const void *right)
{
    const int32_t a = ((const place_t *) left)->rank->pub.row.rank;
    const int32_t b = ((const place_t *) right)->rank->pub.row.rank;
    const int order = compare_places(left, right);

    return 0 != order ? order : (a > b) - (a < b);
}

static int by_oddity(const void *left, const void *right)
{
    const timed_stand_t *a = left;
    const timed_stand_t *b = right;
    const int32_t first[] = {a->ranks.ranges[0].first, b->ranks.ranges[0].first};
    const int order = (0 == a->culprit_count) - (0 == b->culprit_count);

    return 0 != order                         ? order
           : a->ranks.count != b->ranks.count ? (a->ranks.count > b->ranks.count ? 1 : -1)
                                              : (first[0] > first[1]) - (first[0] < first[1]);
}

static timed_stand_t stand_of(analysis_t *analysis, const place_t *places, size_t count)
{
    timed_stand_t stand = {.rank = &places->rank->pub, .call = places->call};
    union_t awaited = {0};

    for (const place_t *place = places; place < places + count; place++) {
        const bool is_new = place == places || place->rank != place[-1].rank;
        ranks_add_if(&stand.ranks, place->rank->pub.row.rank, is_new);
        stand.culprit_count += is_new && place->rank->is_culprit;
        if (NULL == place->call) {
            continue;
        }
        const timed_call_t *row = &place->call->row;
        timed_union_add(&awaited, &place->call->awaited);
        stand.awaits_anyone |= place->call->awaits_anyone;
        stand.comms_differ |= row->comm_id != places->call->row.comm_id;
        stand.tags_differ |= row->tag != places->call->row.tag;
        stand.bytes_differ |= row->bytes != places->call->row.bytes;
        if (place->call->since_ns < stand.call->since_ns) {
            stand.rank = &place->rank->pub;
            stand.call = place->call;
        }
    }
    stand.awaited = timed_union_take(&awaited);
    allocated(analysis, !awaited.out_of_memory);
    return stand;
}

void timed_hang_gather(analysis_t *analysis)
{
    timed_hang_t *hang = &analysis->pub.hang;
    size_t count = 0;

    EACH_RANK (rank, analysis) {
        count += MAX(rank->pub.call_count, 1);
    }
    place_t *places = calloc(count + 1, sizeof(*places));
    hang->stands = calloc(count + 1, sizeof(*hang->stands));
    if (!allocated(analysis, NULL != places && NULL != hang->stands)) {
        free(places);
        return;
    }
    count = 0;
    EACH_RANK (rank, analysis) {
        for (size_t i = 0; i < MAX(rank->pub.call_count, 1); i++) {
            places[count++]
                = (place_t){rank, i < rank->pub.call_count ? &rank->pub.calls[i] : NULL};
        }
    }
    qsort(places, count, sizeof(*places), by_place);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && 0 == compare_places(&places[first], &places[end])) {
            end++;
        }
        hang->stands[hang->stand_count++] = stand_of(analysis, &places[first], end - first);
    }
    qsort(hang->stands, hang->stand_count, sizeof(*hang->stands), by_oddity);
    free(places);
}
