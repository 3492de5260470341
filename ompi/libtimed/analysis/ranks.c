/* Makes, finds and frees the ranks, their hosts and their rails. */
#include "analysis.h"

/* Returns the key under which the host is, or belongs. */
static uint64_t host_key(const analysis_t *analysis, const char *name)
{
    uint64_t key = timed_hash_bytes(0, name, strlen(name));

    for (const host_t *host; NULL != (host = timed_map_get(&analysis->hosts_by_name, key))
                             && 0 != strcmp(name, host->pub.name);) {
        key++;
    }
    return key;
}

host_t *timed_ranks_host(const analysis_t *analysis, const char *name)
{
    return timed_map_get(&analysis->hosts_by_name, host_key(analysis, name));
}

/* The name is the reader's, and lasts as long. */
static host_t *add_host(analysis_t *analysis, const char *name)
{
    timed_analysis_t *pub = &analysis->pub;
    host_t *host = calloc(1, sizeof(*host));

    if (!allocated(analysis, NULL != host)
        || !APPEND(analysis, pub->hosts, pub->host_count, &host->pub)) {
        free(host);
        return NULL;
    }
    host->pub = (timed_host_t){.name = name, .index = pub->host_count - 1};
    allocated(analysis,
              0 == timed_map_put(&analysis->hosts_by_name, host_key(analysis, name), host));
    return host;
}

rail_t *timed_ranks_rail(analysis_t *analysis, timed_host_t *host, const char *name)
{
    for (size_t i = 0; i < host->rail_count; i++) {
        if (0 == strcmp(name, host->rails[i]->name)) {
            return (rail_t *) host->rails[i];
        }
    }
    rail_t *rail = calloc(1, sizeof(*rail));
    char *copy = strdup(name);
    if (!allocated(analysis, NULL != rail && NULL != copy)
        || !APPEND(analysis, host->rails, host->rail_count, &rail->pub)) {
        free(copy);
        free(rail);
        return NULL;
    }
    rail->pub = (timed_rail_t){.name = copy, .host = host, .numa = -1};
    return rail;
}

static void free_use(use_t *use)
{
    if (NULL != use) {
        free(use->activity);
    }
    free(use);
}

use_t *timed_ranks_use(analysis_t *analysis, rank_t *rank, const char *rail)
{
    EACH_USE (use, rank) {
        if (0 == strcmp(rail, use->pub.rail->name)) {
            return use;
        }
    }
    rail_t *used = timed_ranks_rail(analysis, rank->pub.host, rail);
    use_t *use = calloc(1, sizeof(*use));
    if (!allocated(analysis, NULL != used && NULL != use)
        || (has_part(analysis, TIMED_ANALYSIS_ACTIVITY) && !timed_activity_open(analysis, use))
        || !APPEND(analysis, rank->pub.uses, rank->pub.use_count, &use->pub)) {
        free_use(use);
        return NULL;
    }
    use->pub.rail = &used->pub;
    use->index = rank->pub.use_count - 1;
    return use;
}

static bool add_rank(analysis_t *analysis, const timed_rank_t *row)
{
    host_t *host = timed_ranks_host(analysis, row->host);
    rank_t *rank = calloc(1, sizeof(*rank));
    size_t count = analysis->pub.rank_count;

    host = NULL != host ? host : add_host(analysis, row->host);
    if (!allocated(analysis, NULL != host && NULL != rank)
        || !APPEND(analysis, analysis->rising_ranks, count, rank)
        || !APPEND(analysis, analysis->pub.ranks, analysis->pub.rank_count, &rank->pub)) {
        free(rank);
        return false;
    }
    rank->pub.row = *row;
    for (rank_t **rising = analysis->rising_ranks;
         --count > 0 && rising[count - 1]->pub.row.rank > row->rank;) {
        rising[count] = rising[count - 1];
        rising[count - 1] = rank;
    }
    rank->pub.host = &host->pub;
    rank->last_fragment_ns = analysis->pub.start_ns;
    host->pub.rank_count++;
    timed_rails_sample(analysis, rank);
    /* A copied ring makes two ranks of one number. */
    return NULL != find_rank(analysis, row->rank)
           || allocated(analysis,
                        0 == timed_map_put(&analysis->ranks_by_number, (uint32_t) row->rank, rank));
}

void timed_ranks_discover(analysis_t *analysis)
{
    const timed_rank_t *row;

    do {
        row = timed_reader_rank(analysis->pub.reader, analysis->pub.rank_count);
    } while (NULL != row && add_rank(analysis, row));
}

const timed_rank_figures_t *timed_analysis_rank(const timed_analysis_t *analysis, int32_t rank)
{
    return (const timed_rank_figures_t *) find_rank((const analysis_t *) analysis, rank);
}

void timed_ranks_clear(analysis_t *analysis)
{
    EACH_RANK (rank, analysis) {
        EACH_USE (use, rank) {
            free_use(use);
        }
        for (size_t i = 0; i < rank->pub.peer_count; i++) {
            free(rank->pub.peers[i]);
        }
        timed_history_clear(&rank->history);
        timed_series_clear(&rank->queue);
        free(rank->pub.peers);
        free(rank->pub.uses);
        free(rank);
    }
    EACH_HOST (host, analysis) {
        EACH_RAIL (rail, host) {
            free(rail->pub.name);
            free(rail);
        }
        free(host->pub.rails);
        free(host);
    }
    free(analysis->pub.ranks);
    free(analysis->rising_ranks);
    free(analysis->pub.hosts);
    timed_map_clear(&analysis->ranks_by_number, NULL);
    timed_map_clear(&analysis->hosts_by_name, NULL);
}
