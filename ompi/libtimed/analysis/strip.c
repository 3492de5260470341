#include "strip.h"

#include <math.h>
#include <sys/param.h>

enum {
    HALF = STRIP_CELLS / 2,
    FINEST_CELL_NS = 1000,
};

void timed_strip_init(timed_strip_t *strip, int64_t origin_ns, int64_t span_ns)
{
    *strip = (timed_strip_t){.slides = span_ns > 0,
                             .origin_ns = origin_ns,
                             .cell_ns = MAX(span_ns / (HALF - 1), FINEST_CELL_NS),
                             .busy_until_ns = -TIMED_MIN_GAP_NS};
}

static void slide(timed_strip_t *strip, int64_t cells)
{
    for (int64_t i = 0; i < STRIP_CELLS; i++) {
        const bool kept = i + cells < STRIP_CELLS;
        strip->busy[i] = kept ? strip->busy[i + cells] : 0;
        strip->blind[i] = kept && strip->blind[i + cells];
    }
    strip->origin_ns += cells * strip->cell_ns;
}

static void fold(timed_strip_t *strip)
{
    for (int i = 0; i < STRIP_CELLS; i++) {
        strip->busy[i] = i < HALF ? (strip->busy[2 * i] + strip->busy[2 * i + 1]) / 2 : 0;
        strip->blind[i] = i < HALF && (strip->blind[2 * i] || strip->blind[2 * i + 1]);
    }
    strip->cell_ns *= 2;
}

static int64_t cell_of(const timed_strip_t *strip, int64_t time_ns)
{
    return MAX(time_ns - strip->origin_ns, 0) / strip->cell_ns;
}

static void reach(timed_strip_t *strip, int64_t time_ns)
{
    for (int64_t cell; (cell = cell_of(strip, time_ns)) >= STRIP_CELLS;) {
        if (strip->slides) {
            slide(strip, cell - HALF);
        } else {
            fold(strip);
        }
    }
}

/* How much of a cell a span covers, from 0 to 1. */
static double overlap(const timed_strip_t *strip, int64_t cell, int64_t begin_ns, int64_t end_ns)
{
    const int64_t start_ns = strip->origin_ns + cell * strip->cell_ns;
    const int64_t both_ns = MIN(end_ns, start_ns + strip->cell_ns) - MAX(begin_ns, start_ns);
    return (double) MAX(both_ns, 0) / (double) strip->cell_ns;
}

#define EACH_CELL(cell, strip, begin_ns, end_ns)                                                   \
    for (int64_t cell = cell_of(strip, begin_ns),                                                  \
                 last = MIN(cell_of(strip, end_ns), STRIP_CELLS - 1);                              \
         (cell) <= last; (cell)++)

void timed_strip_add_busy(timed_strip_t *strip, int64_t begin_ns, int64_t end_ns)
{
    const int64_t known_ns = strip->busy_until_ns;

    end_ns = MAX(end_ns, begin_ns + 1);
    if (begin_ns > known_ns && begin_ns - known_ns < TIMED_MIN_GAP_NS) {
        begin_ns = known_ns;
    }
    reach(strip, end_ns);
    /* A long span comes late, and how it overlaps the short ones that passed it is not known. */
    EACH_CELL(cell, strip, begin_ns, end_ns)
    {
        const double late = overlap(strip, cell, begin_ns, MIN(end_ns, known_ns));
        const double fresh = overlap(strip, cell, MAX(begin_ns, known_ns), end_ns);
        strip->busy[cell] = (float) fmin(fmax(strip->busy[cell], late) + fresh, 1);
    }
    strip->busy_until_ns = MAX(known_ns, end_ns);
}

void timed_strip_add_blind(timed_strip_t *strip, int64_t begin_ns, int64_t end_ns)
{
    reach(strip, end_ns);
    EACH_CELL(cell, strip, begin_ns, end_ns)
    {
        strip->blind[cell] |= overlap(strip, cell, begin_ns, end_ns) > 0;
    }
}

double timed_strip_share(const timed_strip_t *strip, int64_t from_ns, int64_t to_ns, bool *blind)
{
    double busy = 0;

    *blind = false;
    EACH_CELL(cell, strip, from_ns, to_ns)
    {
        const double part = overlap(strip, cell, from_ns, to_ns);
        busy += part * strip->busy[cell];
        *blind |= part > 0 && strip->blind[cell];
    }
    return to_ns > from_ns ? busy * (double) strip->cell_ns / (double) (to_ns - from_ns) : 0;
}
