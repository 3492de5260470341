#include "opal/timed/totals.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)

static size_t most_totals(uint32_t room)
{
    return TIMED_UNSITED_TOTALS + 2 * (size_t) room + 1;
}

int timed_totals_copy(timed_total_list_t *list, const timed_totals_t *totals)
{
    if (NULL == list->items
        && NULL == (list->items = calloc(most_totals(totals->room), sizeof(*list->items)))) {
        return -ENOMEM;
    }
    list->count = 0;
    for (int32_t i = 0; i < TIMED_UNSITED_TOTALS + (int32_t) totals->room; i++) {
        const timed_site_totals_t *site = &totals->sites[i];
        /* Pairs with the rank's release, which comes after the site's entry in its table. */
        const uint16_t call = atomic_load_explicit(&site->call, memory_order_acquire);
        if (0 != call) {
            list->items[list->count++] = (timed_total_t){
                .call = call,
                .flags = LOAD(site->flags),
                .number = i < TIMED_UNSITED_TOTALS ? 0 : i - TIMED_UNSITED_TOTALS + 1,
                .count = {LOAD(site->count)},
                .bytes = {LOAD(site->bytes[0]), LOAD(site->bytes[1])},
                .time_ns = (int64_t) LOAD(site->time_ns),
                .max_ns = (int64_t) LOAD(site->max_ns),
                .other_ns = (int64_t) LOAD(site->other_ns)};
        }
    }
    for (const timed_peer_totals_t *peer = totals->peers; peer <= totals->peers + totals->room;
         peer++) {
        if (0 != (LOAD(peer->messages[0]) | LOAD(peer->messages[1]))) {
            list->items[list->count++]
                = (timed_total_t){.number = (int32_t) (LOAD(peer->key) - 1),
                                  .count = {LOAD(peer->messages[0]), LOAD(peer->messages[1])},
                                  .bytes = {LOAD(peer->bytes[0]), LOAD(peer->bytes[1])}};
        }
    }
    return 0;
}

int timed_totals_put(timed_total_list_t *list, uint64_t index, const void *items, size_t bytes)
{
    const size_t count = bytes / sizeof(*list->items);

    if (0 == count || 0 != bytes % sizeof(*list->items) || (0 != index && index != list->count)
        || index + count > most_totals(TIMED_MAX_TOTALS_ROOM)) {
        return -EBADMSG;
    }
    timed_total_t *all = reallocarray(list->items, index + count, sizeof(*all));
    if (NULL == all) {
        return -ENOMEM;
    }
    memcpy(all + index, items, bytes);
    *list = (timed_total_list_t){all, index + count};
    return 0;
}
