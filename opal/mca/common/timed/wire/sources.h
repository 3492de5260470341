/*
 * The sources of wire instants. Each is a file of this folder that defines one table, named
 * opal_common_timed_wire_NAME, and has a line in Makefile.am.
 */
#ifndef OPAL_COMMON_TIMED_WIRE_SOURCES_H
#define OPAL_COMMON_TIMED_WIRE_SOURCES_H

#include "opal/mca/common/timed/common_timed_route.h"

#include <time.h> /* The next one needs it. */

#include <linux/errqueue.h>
#include <linux/net_tstamp.h>

#pragma GCC visibility push(hidden)

typedef struct {
    timed_stamp_t stamp; /* What its records are called. */
    /* The value of btl_timed_wire that adds it. NULL if every value but `off` has it. */
    const char *option;
    /* Whether bytes cease to count as queued at its stamp. A route goes by the first such source.
     */
    bool marks_departure;

    /* A source of stamps has these two. The first is what to ask SO_TIMESTAMPING for. */
    int flags;
    /* The time in a message from the error queue, or 0 if that is another source's. */
    int64_t (*time_of)(const struct sock_extended_err *error, const struct scm_timestamping *times);

    /*
     * The fallback, for sockets that give no stamp of departure, stamps bytes before they wait. It
     * also has this: the most that can still be in this host, of the bytes that it has stamped.
     */
    uint64_t (*waiting_bytes)(int fd);

    /* A source of bounds has this instead: whether all that was written has left the socket. */
    bool (*has_all_left)(int fd);

    /* The rest is optional. Whether the rail of the route with this index gives its stamps. */
    bool (*open)(uint8_t route, const char *rail);
    /* The timeline less its clock, if that is not the wall clock. False if it cannot be read. */
    bool (*clock_shift)(uint8_t route, int64_t *shift_ns);
    /* Undoes every `open`, if there was any. */
    void (*close)(void);
} opal_common_timed_wire_source_t;

/* It ends with NULL. */
extern const opal_common_timed_wire_source_t *const opal_common_timed_wire_sources[];

static inline bool opal_common_timed_wire_gives(const opal_common_timed_route_t *route,
                                                const opal_common_timed_wire_source_t *source)
{
    return 0 != (route->stamps & 1 << source->stamp) || NULL != source->waiting_bytes;
}

/* The values of btl_timed_wire, ending with NULL. The first is `off`. */
const char *const *opal_common_timed_wire_options(void);

/* Decides which stamps a route's sockets will be asked for. */
void opal_common_timed_wire_choose(opal_common_timed_route_t *route, const char *rail);

/* Says, once in a job, that a route's sockets have only the fallback's stamps. */
void opal_common_timed_wire_announce_fallback(const opal_common_timed_route_t *route);

void opal_common_timed_wire_close(void);

#pragma GCC visibility pop

#endif
