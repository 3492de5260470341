#include "routes.h"

#include "tool.h"
#include "units.h"

#include <stdlib.h>

static void append(char **list, const char *item)
{
    char *longer = text_of("%s%s%s", *list, '\0' == **list ? "" : ",", item);
    free(*list);
    *list = longer;
}

char *routes_numa(timed_reader_t *reader, const timed_rank_t *rank)
{
    timed_route_info_t rails[TIMED_MAX_RAILS];
    const size_t count = timed_reader_rails(reader, rank->index, rails);
    char *list = text_of("%s", "");
    bool known = false;

    for (size_t i = 0; i < count; i++) {
        if ('\0' != *rails[i].rail) {
            append(&list, rails[i].numa < 0 ? "?" : figure_of("%d", rails[i].numa).text);
            known = known || rails[i].numa >= 0;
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

char *routes_distant(timed_reader_t *reader, const timed_rank_t *rank)
{
    timed_route_info_t rails[TIMED_MAX_RAILS];
    const size_t count = timed_reader_rails(reader, rank->index, rails);
    char *list = text_of("%s", "");

    for (size_t i = 0; i < count; i++) {
        if (rails[i].distant) {
            append(&list, rails[i].rail);
        }
    }
    return list;
}
