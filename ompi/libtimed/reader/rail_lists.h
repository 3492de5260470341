/* The columns of the ranks table that sum up a rank's routes, as lists separated by commas. */
#ifndef TIMED_RAIL_LISTS_H
#define TIMED_RAIL_LISTS_H

#include "opal/timed/status.h"
#include "timed.h"

typedef struct {
    /* Each rail's NUMA node, or "?" where that is not known. Empty if none is. */
    char numa[TIMED_MAX_ROUTES * sizeof("2147483647")];
    char distant[TIMED_MAX_ROUTES * sizeof(((timed_route_t *) NULL)->rail)];
    /* The modules' own names for their devices, such as libfabric's provider and domain. */
    char devices[TIMED_MAX_ROUTES * sizeof(((timed_route_t *) NULL)->detail)];
} timed_rail_lists_t;

void timed_rail_lists_fill(timed_rail_lists_t *lists, timed_reader_t *reader, size_t rank_index);

#endif
