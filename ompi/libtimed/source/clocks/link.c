#include "source/clocks/link.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* NTP slews a clock by 500 ppm at most. */
#define MAX_DRIFT 1e-3

/* A drift must gain this share of what it changes, or a few messages would suggest a wild one. */
#define DRIFT_PRICE 0.02

#define MAX_HULL_POINTS 256
#define SEARCH_STEPS 60
#define ERROR_SAMPLES 16

static bool is_above(timed_limit_t left, timed_limit_t point, timed_limit_t right)
{
    return (point.limit - left.limit) * (right.at - left.at)
           >= (right.limit - left.limit) * (point.at - left.at);
}

static void drop(timed_hull_t *hull, size_t i)
{
    memmove(hull->points + i, hull->points + i + 1, (--hull->count - i) * sizeof(*hull->points));
}

static int add_limit(timed_hull_t *hull, timed_limit_t point)
{
    size_t i = hull->count;

    while (i > 0 && hull->points[i - 1].at > point.at) {
        i--;
    }
    if (i > 0 && i < hull->count && is_above(hull->points[i - 1], point, hull->points[i])) {
        return 0;
    }
    if (hull->count == hull->capacity) {
        timed_limit_t *points = reallocarray(hull->points, 2 * hull->capacity + 4, sizeof(*points));
        if (NULL == points) {
            return -ENOMEM;
        }
        hull->points = points;
        hull->capacity = 2 * hull->capacity + 4;
    }
    timed_limit_t *points = hull->points;
    memmove(points + i + 1, points + i, (hull->count++ - i) * sizeof(*points));
    points[i] = point;
    while (i >= 2 && is_above(points[i - 2], points[i - 1], points[i])) {
        drop(hull, --i);
    }
    while (i + 2 < hull->count && is_above(points[i], points[i + 1], points[i + 2])) {
        drop(hull, i + 1);
    }
    /* A delay that grows faster and faster has no end of corners, and the latest say least. */
    if (hull->count > MAX_HULL_POINTS) {
        drop(hull, hull->count - 2);
    }
    return 0;
}

int timed_link_add(timed_clock_link_t *link, int from, double sent, double arrived)
{
    return add_limit(&link->hulls[from],
                     (timed_limit_t){0 == from ? sent : arrived, arrived - sent});
}

static double lowest(const timed_hull_t *hull, double slope)
{
    double least = INFINITY;
    for (size_t i = 0; i < hull->count; i++) {
        least = fmin(least, hull->points[i].limit - slope * hull->points[i].at);
    }
    return least;
}

/* The range of offsets that fit a drift. It is inside out if none does. */
static double most_offset(const timed_clock_link_t *link, double drift)
{
    return lowest(&link->hulls[0], drift);
}

static double least_offset(const timed_clock_link_t *link, double drift)
{
    return -lowest(&link->hulls[1], -drift);
}

static double room(const timed_clock_link_t *link, double drift)
{
    return most_offset(link, drift) - least_offset(link, drift);
}

/* The room is concave in the drift. */
static double roomiest_drift(const timed_clock_link_t *link, double span)
{
    double low = -MAX_DRIFT;
    double high = MAX_DRIFT;

    for (int step = 0; step < SEARCH_STEPS; step++) {
        const double left = (2 * low + high) / 3;
        const double right = (low + 2 * high) / 3;
        if (room(link, left) - DRIFT_PRICE * span * fabs(left)
            < room(link, right) - DRIFT_PRICE * span * fabs(right)) {
            low = left;
        } else {
            high = right;
        }
    }
    return (low + high) / 2;
}

static double furthest_drift(const timed_clock_link_t *link, double fits, double beyond)
{
    for (int step = 0; step < SEARCH_STEPS; step++) {
        const double middle = (fits + beyond) / 2;
        *(room(link, middle) >= 0 ? &fits : &beyond) = middle;
    }
    return fits;
}

/* How far any line that fits gets from this one, between the first message and the last. */
static double error_of(const timed_clock_link_t *link, const timed_line_t *line,
                       const double ends[2])
{
    if (room(link, line->drift) < 0) {
        return -room(link, line->drift);
    }
    const double low = furthest_drift(link, line->drift, -MAX_DRIFT);
    const double high = furthest_drift(link, line->drift, MAX_DRIFT);
    double error = 0;

    for (int i = 0; i <= ERROR_SAMPLES + 1; i++) {
        const double drift
            = i > ERROR_SAMPLES ? line->drift : low + (high - low) * i / ERROR_SAMPLES;
        for (int end = 0; end < 2; end++) {
            const double turn = (drift - line->drift) * ends[end] - line->offset;
            error = fmax(error,
                         fmax(most_offset(link, drift) + turn, -least_offset(link, drift) - turn));
        }
    }
    return error;
}

bool timed_link_fit(const timed_clock_link_t *link, double agreed, timed_line_t *line)
{
    const timed_hull_t *there = &link->hulls[0];
    const timed_hull_t *back = &link->hulls[1];

    if (0 == there->count || 0 == back->count) {
        return false;
    }
    const double ends[2]
        = {fmin(there->points[0].at, back->points[0].at),
           fmax(there->points[there->count - 1].at, back->points[back->count - 1].at)};
    *line = (timed_line_t){.offset = agreed};
    if (agreed < least_offset(link, 0) || agreed > most_offset(link, 0)) {
        line->drift = roomiest_drift(link, ends[1] - ends[0]);
        line->offset = (least_offset(link, line->drift) + most_offset(link, line->drift)) / 2;
    }
    line->error = error_of(link, line, ends);
    return true;
}

void timed_link_clear(timed_clock_link_t *link)
{
    free(link->hulls[0].points);
    free(link->hulls[1].points);
}
