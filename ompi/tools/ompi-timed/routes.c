#include "routes.h"

#include "tool.h"

#include <stdlib.h>
#include <string.h>

static void append(char **list, const char *item)
{
    char *longer = text_of("%s%s%s", *list, '\0' == **list ? "" : ",", item);
    free(*list);
    *list = longer;
}

static bool is_first_on_rail(timed_reader_t *reader, const timed_rank_t *rank, size_t index)
{
    const char *rail = timed_reader_route(reader, rank->index, index)->rail;
    size_t first = 0;

    while (0 != strcmp(rail, timed_reader_route(reader, rank->index, first)->rail)) {
        first++;
    }
    return first == index && '\0' != *rail;
}

char *routes_numa(timed_reader_t *reader, const timed_rank_t *rank)
{
    char *list = text_of("%s", "");
    bool known = false;

    for (size_t i = 0; i < rank->routes; i++) {
        if (is_first_on_rail(reader, rank, i)) {
            const int32_t numa = timed_reader_route(reader, rank->index, i)->numa;
            char *item = text_of("%d", numa);
            append(&list, numa < 0 ? "?" : item);
            free(item);
            known = known || numa >= 0;
        }
    }
    if (!known) {
        *list = '\0';
    }
    return list;
}

char *routes_devices(timed_reader_t *reader, const timed_rank_t *rank)
{
    char *list = text_of("%s", "");

    for (size_t i = 0; i < rank->routes; i++) {
        const char *device = timed_reader_route(reader, rank->index, i)->device;
        if ('\0' != *device) {
            append(&list, device);
        }
    }
    return list;
}

/* Over one rail, or with NULL over all that leave the host. */
static uint64_t data_sent(timed_reader_t *reader, const timed_rank_t *rank, const char *rail)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < rank->routes; i++) {
        const timed_route_info_t *route = timed_reader_route(reader, rank->index, i);
        if (route->network && (NULL == rail || 0 == strcmp(rail, route->rail))) {
            bytes += route->sent_bytes[TIMED_CLASS_DATA];
        }
    }
    return bytes;
}

char *routes_distant(timed_reader_t *reader, const timed_rank_t *rank)
{
    const uint64_t tenth = data_sent(reader, rank, NULL) / 10;
    char *list = text_of("%s", "");

    for (size_t i = 0; i < rank->routes; i++) {
        const timed_route_info_t route = *timed_reader_route(reader, rank->index, i);
        if (route.distant && is_first_on_rail(reader, rank, i)
            && data_sent(reader, rank, route.rail) > tenth) {
            append(&list, route.rail);
        }
    }
    return list;
}
