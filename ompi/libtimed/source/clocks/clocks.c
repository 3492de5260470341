#include "source/clocks/clocks.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* A file may hold any instants, and what is made of them must still fit an integer. */
#define MAX_NS 4e18

static double agreed_offset(const timed_clocks_t *clocks, size_t from, size_t to)
{
    return (double) (int64_t) ((uint64_t) clocks->hosts[from].origin_ns
                               - (uint64_t) clocks->hosts[to].origin_ns);
}

/* The line of one end of a link, from that of the other. */
static timed_line_t across(timed_line_t known, timed_line_t link, int known_end)
{
    if (0 == known_end) {
        link = (timed_line_t){-link.offset / (1 + link.drift), -link.drift / (1 + link.drift),
                              link.error};
    }
    return (timed_line_t){.offset = known.offset + (1 + known.drift) * link.offset,
                          .drift = known.drift + link.drift + known.drift * link.drift,
                          .error = known.error + link.error};
}

/* Reaches each host by the chain of links with the least error, so no pair need have talked. */
static void spread(timed_clocks_t *clocks, const timed_line_t *fits)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < 2 * clocks->link_count; i++) {
            const int end = (int) (i % 2);
            const timed_host_clock_t *known = &clocks->hosts[clocks->links[i / 2]->hosts[end]];
            timed_host_clock_t *other = &clocks->hosts[clocks->links[i / 2]->hosts[1 - end]];
            const timed_line_t line = across(known->line, fits[i / 2], end);
            if (known->placed && isfinite(line.error)
                && (!other->placed || line.error < other->line.error)) {
                other->line = line;
                other->placed = changed = true;
            }
        }
    }
}

static double on_first(const timed_line_t *line, double at)
{
    return at + line->offset + line->drift * at;
}

/* How much later the receiver's clock must be for none of these messages to arrive too early. */
static double shortfall(const timed_clocks_t *clocks, const timed_clock_link_t *link, int from)
{
    const timed_line_t *sender = &clocks->hosts[link->hosts[from]].line;
    const timed_line_t *receiver = &clocks->hosts[link->hosts[1 - from]].line;
    double most = 0;

    for (size_t i = 0; i < link->hulls[from].count; i++) {
        const timed_limit_t point = link->hulls[from].points[i];
        const double sent = 0 == from ? point.at : point.at - point.limit;
        most = fmax(most, on_first(sender, sent) - on_first(receiver, sent + point.limit));
    }
    return most;
}

/* The links that were not used, and those with traffic one way only, must hold as well. */
static bool restore_order(timed_clocks_t *clocks)
{
    for (size_t round = 0; round <= clocks->host_count; round++) {
        bool changed = false;
        for (size_t i = 0; i < 2 * clocks->link_count; i++) {
            const int from = (int) (i % 2);
            const double missing = shortfall(clocks, clocks->links[i / 2], from);
            if (missing >= 1) {
                timed_line_t *line = &clocks->hosts[clocks->links[i / 2]->hosts[1 - from]].line;
                line->offset += missing;
                line->error += missing;
                changed = true;
            }
        }
        if (!changed) {
            return true;
        }
    }
    return false;
}

static void place(timed_clocks_t *clocks, const timed_line_t *fits)
{
    for (size_t i = 0; i < clocks->host_count; i++) {
        clocks->hosts[i].line = (timed_line_t){.offset = agreed_offset(clocks, i, 0)};
        clocks->hosts[i].placed = 0 == i;
    }
    spread(clocks, fits);
}

/* Where clocks wander, no lines keep every order. What is left over then widens the error. */
static void admit_disorder(timed_clocks_t *clocks)
{
    for (size_t i = 0; i < 2 * clocks->link_count; i++) {
        const double missing = shortfall(clocks, clocks->links[i / 2], (int) (i % 2));
        timed_line_t *line = &clocks->hosts[clocks->links[i / 2]->hosts[1]].line;
        line->error = fmax(line->error, missing);
    }
}

static int solve(timed_clocks_t *clocks)
{
    timed_line_t *fits = calloc(clocks->link_count + 1, sizeof(*fits));
    if (NULL == fits) {
        return -ENOMEM;
    }
    for (size_t i = 0; i < clocks->link_count; i++) {
        const timed_clock_link_t *link = clocks->links[i];
        if (!timed_link_fit(link, agreed_offset(clocks, link->hosts[0], link->hosts[1]),
                            &fits[i])) {
            fits[i].error = INFINITY;
        }
    }
    place(clocks, fits);
    if (!restore_order(clocks)) {
        place(clocks, fits);
        admit_disorder(clocks);
    }
    const timed_line_t first = clocks->hosts[0].line;
    for (size_t i = 0; i < clocks->host_count; i++) {
        clocks->hosts[i].line.offset -= first.offset;
        clocks->hosts[i].line.error = 0 == i ? 0 : clocks->hosts[i].line.error + first.offset;
    }
    free(fits);
    return 0;
}

static int64_t whole_ns(double ns)
{
    return llround(fmax(-MAX_NS, fmin(MAX_NS, ns)));
}

static void set_tracks(const timed_clocks_t *clocks, timed_track_t **tracks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const timed_host_clock_t *host = &clocks->hosts[tracks[i]->host];
        tracks[i]->clock = (timed_track_clock_t){
            .origin_ns = host->origin_ns,
            .offset_ns = whole_ns(host->line.offset - agreed_offset(clocks, tracks[i]->host, 0)),
            .drift = fmax(-0.5, fmin(0.5, host->line.drift)),
            .error_ns = host->placed ? whole_ns(ceil(host->line.error)) : -1};
    }
}

int timed_clocks_align(timed_track_t **tracks, size_t count)
{
    timed_clocks_t clocks = {.hosts = calloc(count, sizeof(timed_host_clock_t))};
    int rc = NULL == clocks.hosts ? -ENOMEM : 0;

    for (size_t i = 0; 0 == rc && i < count; i++) {
        if (tracks[i]->host == clocks.host_count) {
            clocks.hosts[clocks.host_count++].origin_ns = tracks[i]->stream->page->start_ns;
        }
    }
    /* At first the origins are taken for one instant. If that was too rough, the result is not. */
    for (int pass = 0, sampled = 1; 0 == rc && clocks.host_count > 1 && sampled > 0 && pass < 2;
         pass++) {
        set_tracks(&clocks, tracks, count);
        sampled = timed_clocks_pair(&clocks, tracks, count);
        rc = sampled < 0 ? sampled : solve(&clocks);
        set_tracks(&clocks, tracks, count);
    }
    for (size_t i = 0; i < clocks.link_count; i++) {
        timed_link_clear(clocks.links[i]);
    }
    timed_map_clear(&clocks.link_by_hosts, free);
    free(clocks.links);
    free(clocks.hosts);
    return rc;
}
