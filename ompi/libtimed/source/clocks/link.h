/*
 * What the messages between two hosts say of their clocks. No message arrives before it was sent,
 * so each is a limit on the second host's clock less the first's: an upper one if it went that way,
 * else a lower one. Against a line, only the limits on their convex hulls count.
 */
#ifndef TIMED_LINK_H
#define TIMED_LINK_H

#include <stdbool.h>
#include <stddef.h>

/* Nanoseconds, each on its own host's clock and from that host's origin. */
typedef struct {
    double at;    /* On the first host. */
    double limit; /* On the difference; negated for a lower one. */
} timed_limit_t;

/* The lower hull of some limits, in the order of `at`. Zeroed, it is empty. */
typedef struct {
    timed_limit_t *points;
    size_t count;
    size_t capacity;
} timed_hull_t;

typedef struct {
    size_t hosts[2];
    timed_hull_t hulls[2]; /* From the messages that each of the two sent. */
} timed_clock_link_t;

/* The difference is offset + drift * at, to within `error`. */
typedef struct {
    double offset;
    double drift;
    double error;
} timed_line_t;

/* Takes a message that host `from`, 0 or 1, sent. Returns 0 or -ENOMEM. */
int timed_link_add(timed_clock_link_t *link, int from, double sent, double arrived);

/*
 * Returns false unless messages went both ways. `agreed` is the offset at which the two wall clocks
 * agree; it is taken if it fits, so that good clocks are left as they are.
 */
bool timed_link_fit(const timed_clock_link_t *link, double agreed, timed_line_t *line);

void timed_link_clear(timed_clock_link_t *link);

#endif
