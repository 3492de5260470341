/* Finds each message's sending and its arrival, on clocks that may be far apart. */
#include "source/clocks/clocks.h"

#include "source/merge.h"
#include "opal/timed/join/messages.h"

#include "opal/timed/sighting.h"

#include <errno.h>
#include <stdlib.h>

/* Halves that wait for the other are kept in two generations of this many. */
#define GENERATION 131072

typedef struct {
    timed_clocks_t *clocks;
    timed_map_t host_of_rank; /* Its track. */
    timed_map_t waiting[2];   /* The instant of the half that came first, the younger ones first. */
    uint64_t skipped;         /* Messages with one of these bits in their hash are passed over. */
} pairing_t;

static timed_clock_link_t *link_between(timed_clocks_t *clocks, size_t low, size_t high)
{
    const uint64_t key = (uint64_t) low << 32 | high;
    timed_clock_link_t *link = timed_map_get(&clocks->link_by_hosts, key);

    if (NULL != link) {
        return link;
    }
    if (0 == (clocks->link_count & (clocks->link_count - 1))) {
        timed_clock_link_t **links
            = reallocarray(clocks->links, 2 * clocks->link_count + 1, sizeof(timed_clock_link_t *));
        if (NULL == links) {
            return NULL;
        }
        clocks->links = links;
    }
    link = calloc(1, sizeof(*link));
    if (NULL == link || 0 != timed_map_put(&clocks->link_by_hosts, key, link)) {
        free(link);
        return NULL;
    }
    *link = (timed_clock_link_t){.hosts = {low, high}};
    return clocks->links[clocks->link_count++] = link;
}

static int wait_for_other(pairing_t *pairing, uint64_t key, double at)
{
    double *kept = malloc(sizeof(*kept));

    /* So many wait that their other halves are far off. With fewer of them we can wait longer. */
    if (pairing->waiting[0].count >= GENERATION) {
        timed_map_clear(&pairing->waiting[1], free);
        pairing->waiting[1] = pairing->waiting[0];
        pairing->waiting[0] = (timed_map_t){0};
        pairing->skipped = pairing->skipped << 1 | 1;
    }
    if (NULL == kept || 0 != timed_map_put(&pairing->waiting[0], key, kept)) {
        free(kept);
        return -ENOMEM;
    }
    *kept = at;
    return 0;
}

static int take(pairing_t *pairing, const timed_track_t *track, const timed_record_t *record)
{
    timed_sighting_t sighting;
    if (!timed_sighting_of(record, &sighting)
        || (TIMED_RECORD_FRAGMENT == record->type && 0 != (record->flags & TIMED_FLAG_UNORDERED))) {
        return 0;
    }
    const timed_track_t *other = timed_map_get(&pairing->host_of_rank, (uint32_t) record->peer);
    if (NULL == other || other->host == track->host) {
        return 0;
    }
    const bool arrived = sighting.arrived;
    const timed_track_t *ends[2] = {arrived ? other : track, arrived ? track : other};
    const timed_message_id_t id
        = {ends[0]->stream->page->rank, ends[1]->stream->page->rank, sighting.comm, sighting.seq};
    const uint64_t hash
        = timed_hash(timed_message_key(&id) + timed_hash(timed_hash(sighting.tag_sum)));
    if (0 != (hash >> 32 & pairing->skipped)) {
        return 0;
    }
    const double at = timed_track_uncorrected(track, sighting.time_ns);
    /* The lowest bit tells the halves apart, as a send that was refused is recorded again. */
    const uint64_t wanted = hash << 1 | !arrived;
    double *first = timed_map_take(&pairing->waiting[0], wanted);
    first = NULL != first ? first : timed_map_take(&pairing->waiting[1], wanted);
    if (NULL == first) {
        free(timed_map_take(&pairing->waiting[0], wanted ^ 1));
        return wait_for_other(pairing, wanted ^ 1, at);
    }
    const int from = ends[0]->host > ends[1]->host;
    timed_clock_link_t *link
        = link_between(pairing->clocks, ends[from]->host, ends[1 - from]->host);
    int rc = NULL == link
                 ? -ENOMEM
                 : timed_link_add(link, from, arrived ? *first : at, arrived ? at : *first);
    free(first);
    return rc;
}

int timed_clocks_pair(timed_clocks_t *clocks, timed_track_t **tracks, size_t count)
{
    timed_merge_t merge = {.entries = calloc(count, sizeof(timed_merge_entry_t))};
    pairing_t pairing = {.clocks = clocks};
    int rc = NULL == merge.entries ? -ENOMEM : 0;
    bool gap;

    /* A stream that fails here fails again when it is read for its rows, and is reported then. */
    for (size_t i = 0; 0 == rc && i < count; i++) {
        rc = timed_map_put(&pairing.host_of_rank, (uint32_t) tracks[i]->stream->page->rank,
                           tracks[i]);
        tracks[i]->stream->ops->skip_by_sightings(tracks[i]->stream);
        if (timed_track_refill(tracks[i], &gap) > 0) {
            timed_merge_add(&merge, tracks[i]);
        }
    }
    while (0 == rc && merge.count > 0) {
        timed_track_t *track = merge.entries[0].track;
        rc = take(&pairing, track, track->next++);
        for (timed_sighting_t unused;
             track->next != track->end && !timed_sighting_of(track->next, &unused);) {
            track->next++;
        }
        if (track->next == track->end) {
            timed_track_refill(track, &gap);
        }
        timed_merge_advance(&merge);
    }
    for (size_t i = 0; i < count; i++) {
        tracks[i]->stream->ops->rewind(tracks[i]->stream);
        tracks[i]->next = tracks[i]->end;
    }
    timed_map_clear(&pairing.waiting[0], free);
    timed_map_clear(&pairing.waiting[1], free);
    timed_map_clear(&pairing.host_of_rank, NULL);
    free(merge.entries);
    return 0 != rc ? rc : 0 != pairing.skipped;
}
