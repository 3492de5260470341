/* Makes, finds and frees the links. */
#include "links.h"

static link_t *add_link(analysis_t *analysis, rail_t *from, rail_t *to, host_t *peer)
{
    link_t *link = calloc(1, sizeof(*link));

    if (!allocated(analysis, NULL != link)
        || !APPEND(analysis, analysis->links, analysis->link_count, link)) {
        free(link);
        return NULL;
    }
    *link = (link_t){.index = analysis->link_count - 1, .from = from, .to = to, .peer = peer};
    return link;
}

link_t *timed_links_leaving(analysis_t *analysis, rail_t *rail)
{
    if (NULL == rail->leaving) {
        rail->leaving = add_link(analysis, rail, NULL, NULL);
    }
    return rail->leaving;
}

link_t *timed_links_reaching(analysis_t *analysis, rail_t *rail)
{
    if (NULL == rail->reaching) {
        rail->reaching = add_link(analysis, NULL, rail, (host_t *) rail->pub.host);
    }
    return rail->reaching;
}

rail_t *timed_links_far_end(const rail_t *from, const host_t *peer)
{
    rail_t *only = NULL;
    size_t count = 0;

    EACH_RAIL (rail, peer) {
        if (0 == strcmp(rail->pub.name, from->pub.name)) {
            return rail;
        }
        if (rail->pub.network) {
            only = rail;
            count++;
        }
    }
    return 1 == count ? only : NULL;
}

static uint64_t key_of(const rail_t *from, const host_t *peer)
{
    return (uint64_t) from->leaving->index << 32 | peer->pub.index;
}

link_t *timed_links_find(const analysis_t *analysis, const rail_t *from, const host_t *peer)
{
    return NULL == from || NULL == peer || NULL == from->leaving
               ? NULL
               : timed_map_get(&analysis->links_by_ends, key_of(from, peer));
}

link_t *timed_links_reverse(const analysis_t *analysis, const link_t *link)
{
    return NULL == link->from
               ? NULL
               : timed_links_find(analysis, link->to, (const host_t *) link->from->pub.host);
}

link_t *timed_links_get(analysis_t *analysis, rail_t *from, host_t *peer)
{
    link_t *link = timed_links_find(analysis, from, peer);

    if (NULL != link || NULL == timed_links_leaving(analysis, from)) {
        return link;
    }
    rail_t *to = timed_links_far_end(from, peer);
    if (NULL != to && NULL == timed_links_reaching(analysis, to)) {
        return NULL;
    }
    if (analysis->links_by_ends.count >= MAX_LINKS) {
        from->leaving->overflow = true;
        if (NULL != to) {
            to->reaching->overflow = true;
        }
        return from->leaving;
    }
    link = add_link(analysis, from, to, peer);
    allocated(analysis,
              NULL != link
                  && 0 == timed_map_put(&analysis->links_by_ends, key_of(from, peer), link));
    return link;
}

/* A PML that shows no fragment names no rail. The host's first then stands for all of them. */
static rail_t *rail_of(const host_t *host, const char *name)
{
    rail_t *first = NULL;

    EACH_RAIL (rail, host) {
        if (0 == strcmp(name, rail->pub.name)) {
            return rail;
        }
        first = NULL == first || (rail->pub.network && !first->pub.network) ? rail : first;
    }
    return first;
}

link_t *timed_links_of(analysis_t *analysis, const rank_t *sender, const rank_t *receiver,
                       const timed_message_t *message)
{
    if (NULL == sender || NULL == receiver || sender->pub.host == receiver->pub.host) {
        return NULL;
    }
    rail_t *rail = rail_of((const host_t *) sender->pub.host, message->rail);
    return NULL == rail ? NULL : timed_links_get(analysis, rail, (host_t *) receiver->pub.host);
}

void timed_links_clear(analysis_t *analysis)
{
    EACH_LINK (link, analysis) {
        free(link->meter);
        free(link);
    }
    EACH_HOST (host, analysis) {
        free(host->ports);
    }
    free(analysis->kept_transfers);
    free(analysis->links);
    timed_map_clear(&analysis->links_by_ends, NULL);
}
