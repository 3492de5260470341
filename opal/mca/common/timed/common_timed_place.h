/* Where the rank and its rails are in the machine. */
#ifndef OPAL_COMMON_TIMED_PLACE_H
#define OPAL_COMMON_TIMED_PLACE_H

#include "opal/timed/status.h"

#pragma GCC visibility push(hidden)

/* These fill in CPUs, NUMA nodes and the distance between. */
void opal_common_timed_place_rank(timed_status_page_t *page);
void opal_common_timed_place_route(timed_route_t *route);

#pragma GCC visibility pop

#endif
