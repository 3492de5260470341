/* Pairs the links of two runs, also where their hosts or rails have other names. */
#include "diff.h"

/* Counts of retransmissions and of others' bytes vary widely from run to run. */
#define COUNT_NOISE_SHARE 0.5

/* Below these shares of the link's own segments and bytes, the others' are background. */
#define NOTABLE_RETRANSMIT_SHARE 0.001
#define NOTABLE_FOREIGN_SHARE 0.1

/*
 * For each of B's hosts, the one of A that has its name. The rest pair up in the order of their
 * ranks. Returns NULL without memory.
 */
static const host_t **pair_hosts(diff_t *diff)
{
    const timed_analysis_t *a = &diff->runs[A]->pub;
    const host_t **partners = calloc(diff->runs[B]->pub.host_count + 1, sizeof(host_t *));
    size_t next = 0;

    if (NULL == partners) {
        return NULL;
    }
    EACH_HOST (host, diff->runs[B]) {
        const host_t *partner = timed_ranks_host(diff->runs[A], host->pub.name);

        for (; NULL == partner && next < a->host_count; next++) {
            if (NULL == timed_ranks_host(diff->runs[B], a->hosts[next]->name)) {
                partner = (const host_t *) a->hosts[next];
            }
        }
        partners[host->pub.index] = partner;
    }
    return partners;
}

static bool has_rail(const timed_host_t *host, const char *name)
{
    for (size_t i = 0; i < host->rail_count; i++) {
        if (0 == strcmp(name, host->rails[i]->name)) {
            return true;
        }
    }
    return false;
}

/* A's link in the place of one of B's, or NULL. */
static const link_t *partner_of(const diff_t *diff, const host_t **hosts, const link_t *link)
{
    const timed_rail_t *rail = &link->from->pub;
    const host_t *host = hosts[rail->host->index];
    const rail_t *from = NULL == host ? NULL : timed_links_far_end(link->from, host);

    if (NULL == from
        || (0 != strcmp(from->pub.name, rail->name) && has_rail(rail->host, from->pub.name))) {
        return NULL;
    }
    return NULL == link->peer ? from->leaving
                              : timed_links_find(diff->runs[A], from, hosts[link->peer->pub.index]);
}

static timed_link_figures_t figures_of(const link_t *link)
{
    if (NULL == link) {
        return (timed_link_figures_t){
            .rate = -1, .rtt_ns = -1, .retransmits = -1, .foreign_bytes = -1};
    }
    const timed_rail_t *rail = &link->from->pub;
    const fault_t *slow = &link->faults[LINK_SLOW];
    /* A slow link shows its rate without a backlog too. */
    const double rate = link->rate > 0 || 2 * slow->delayed_ns > slow->lost_ns
                            ? link->rate
                            : share_of(slow->bytes, slow->carrying_ns);

    return (timed_link_figures_t){.host = rail->host->name,
                                  .rail = rail->name,
                                  .peer_host = NULL == link->peer ? "" : link->peer->pub.name,
                                  .cost_ns = link->cost_ns,
                                  .bytes = capped(link->bytes),
                                  .rate = rate > 0 ? whole_of(1e9 * rate) : -1,
                                  .rtt_ns = link->rtt_ns > 0 ? link->rtt_ns : -1,
                                  .retransmits = link->sampled ? capped(link->retransmits) : -1,
                                  .foreign_bytes = rail->sampled && !rail->health.lacks_foreign
                                                       ? capped(rail->health.foreign_bytes)
                                                       : -1};
}

static bool grew_or_fell(int64_t a, int64_t b, double least)
{
    return differs(a, b, COUNT_NOISE_SHARE) && fabs((double) b - (double) a) > least;
}

static void add_link(diff_t *diff, const link_t *link_a, const link_t *link_b)
{
    timed_link_figures_t a = figures_of(link_a);
    timed_link_figures_t b = figures_of(link_b);
    const double segments = fmax(NULL == link_a ? 0 : (double) link_a->segments,
                                 NULL == link_b ? 0 : (double) link_b->segments);
    const double bytes = (double) MAX(a.bytes, b.bytes);

    if (0 == bytes && 0 == a.cost_ns && 0 == b.cost_ns) {
        return;
    }
    if (diff->by_totals) {
        a.cost_ns = b.cost_ns = -1;
    }
    diff->pub.links[diff->pub.link_count++] = (timed_link_change_t){
        .sides = {a, b},
        .is_noise
        = !time_changed(diff, a.cost_ns, b.cost_ns) && !differs(a.bytes, b.bytes, NOISE_SHARE)
          && !differs(a.rate, b.rate, RATE_NOISE_SHARE)
          && !grew_or_fell(a.retransmits, b.retransmits, NOTABLE_RETRANSMIT_SHARE * segments)
          && !grew_or_fell(a.foreign_bytes, b.foreign_bytes, NOTABLE_FOREIGN_SHARE * bytes)};
}

static int by_change(const void *left, const void *right)
{
    const timed_link_change_t *first = left;
    const timed_link_change_t *second = right;
    const int order
        = order_of_changes(first->is_noise, first->sides[B].cost_ns - first->sides[A].cost_ns,
                           second->is_noise, second->sides[B].cost_ns - second->sides[A].cost_ns);

    return 0 != order ? order
                      : order_of_changes(false, first->sides[B].bytes - first->sides[A].bytes,
                                         false, second->sides[B].bytes - second->sides[A].bytes);
}

void timed_diff_links(diff_t *diff)
{
    const host_t **hosts = pair_hosts(diff);
    bool *is_paired = calloc(diff->runs[A]->link_count + 1, sizeof(bool));

    diff->pub.links = calloc(diff->runs[A]->link_count + diff->runs[B]->link_count + 1,
                             sizeof(*diff->pub.links));
    if (allocated(diff->runs[A], NULL != hosts && NULL != is_paired && NULL != diff->pub.links)) {
        EACH_LINK (link, diff->runs[B]) {
            const link_t *partner = is_listed(link) ? partner_of(diff, hosts, link) : NULL;

            if (is_listed(partner) && !is_paired[partner->index]) {
                is_paired[partner->index] = true;
                add_link(diff, partner, link);
            } else if (is_listed(link)) {
                add_link(diff, NULL, link);
            }
        }
        EACH_LINK (link, diff->runs[A]) {
            if (is_listed(link) && !is_paired[link->index]) {
                add_link(diff, link, NULL);
            }
        }
        qsort(diff->pub.links, diff->pub.link_count, sizeof(*diff->pub.links), by_change);
    }
    free(is_paired);
    free(hosts);
}
