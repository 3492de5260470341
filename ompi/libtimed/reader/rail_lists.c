#include "reader/rail_lists.h"

#include <stdio.h>
#include <string.h>

/* Each list has room for an item of every route. */
static void append(char *list, const char *item)
{
    char *end = list + strlen(list);

    if (end != list) {
        *end++ = ',';
    }
    memcpy(end, item, strlen(item) + 1);
}

void timed_rail_lists_fill(timed_rail_lists_t *lists, timed_reader_t *reader, size_t rank_index)
{
    timed_route_info_t rails[TIMED_MAX_RAILS];
    const size_t count = timed_reader_rails(reader, rank_index, rails);
    const timed_route_info_t *route;
    bool any_numa = false;

    *lists->numa = *lists->distant = *lists->devices = '\0';
    for (const timed_route_info_t *rail = rails; rail < rails + count; rail++) {
        char node[sizeof("-2147483648")];
        if ('\0' != *rail->rail) {
            (void) snprintf(node, sizeof(node), "%d", rail->numa);
            append(lists->numa, rail->numa < 0 ? "?" : node);
            any_numa = any_numa || rail->numa >= 0;
        }
        if (rail->distant) {
            append(lists->distant, rail->rail);
        }
    }
    if (!any_numa) {
        *lists->numa = '\0';
    }
    for (size_t i = 0; NULL != (route = timed_reader_route(reader, rank_index, i)); i++) {
        if ('\0' != *route->device) {
            append(lists->devices, route->device);
        }
    }
}
