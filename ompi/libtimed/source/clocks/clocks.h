/* Puts a recording's hosts on the clock of the first, from the messages between them. */
#ifndef TIMED_CLOCKS_H
#define TIMED_CLOCKS_H

#include "source/clocks/link.h"
#include "opal/timed/map.h"
#include "source/track.h"

typedef struct {
    int64_t origin_ns; /* When its first rank started. All hosts did so at nearly one time. */
    timed_line_t line; /* The first host's clock less this one's, each from its origin. */
    bool placed;
} timed_host_clock_t;

typedef struct {
    timed_host_clock_t *hosts;
    size_t host_count;
    timed_clock_link_t **links;
    size_t link_count;
    timed_map_t link_by_hosts;
} timed_clocks_t;

/*
 * Reads the tracks or their samples, sets their clocks and rewinds them. They are in the order of
 * their ranks, and know their host's number. Returns 0 or -ENOMEM.
 */
int timed_clocks_align(timed_track_t **tracks, size_t count);

/* pairing.c: fills in the links, guided by the hosts' lines. Returns 1 if it had to sample. */
int timed_clocks_pair(timed_clocks_t *clocks, timed_track_t **tracks, size_t count);

#endif
