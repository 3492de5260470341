#include "excerpts.h"

#include <stdlib.h>
#include <sys/param.h>

/* A full store is thinned to between half this many excerpts and this many. */
#define EXCERPTS 8

static bool is_kept(const timed_excerpts_t *excerpts, const timed_event_t *event)
{
    if (0 == excerpts->period_ns) {
        return true;
    }
    const int64_t into_ns = event->from_ns & (excerpts->period_ns - 1);
    return excerpts->width_ns > 0
           && (into_ns < excerpts->width_ns
               || event->to_ns - event->from_ns >= excerpts->period_ns - into_ns);
}

static void thin(timed_excerpts_t *excerpts)
{
    const size_t count = excerpts->count;

    if (0 == excerpts->period_ns) {
        for (excerpts->period_ns = 2; excerpts->period_ns < excerpts->latest_ns / EXCERPTS;) {
            excerpts->period_ns *= 2;
        }
        excerpts->width_ns = excerpts->period_ns / 2;
    } else if (excerpts->period_ns < excerpts->latest_ns / EXCERPTS) {
        excerpts->period_ns *= 2;
    } else {
        excerpts->width_ns /= 2;
    }
    excerpts->count = excerpts->fields = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_kept(excerpts, &excerpts->events[i])) {
            excerpts->fields += excerpts->events[i].field_count;
            excerpts->events[excerpts->count++] = excerpts->events[i];
        }
    }
}

bool timed_excerpts_add(timed_excerpts_t *excerpts, const timed_event_t *event)
{
    if (!is_kept(excerpts, event)) {
        return true;
    }
    if (excerpts->count == excerpts->room) {
        const size_t room = 2 * excerpts->room + 64;
        timed_event_t *events = reallocarray(excerpts->events, room, sizeof(*event));
        if (NULL == events) {
            return false;
        }
        excerpts->events = events;
        excerpts->room = room;
    }
    excerpts->events[excerpts->count++] = *event;
    excerpts->fields += event->field_count;
    excerpts->latest_ns = MAX(excerpts->latest_ns, event->from_ns);
    while (excerpts->fields > excerpts->limit) {
        thin(excerpts);
    }
    return true;
}

void timed_excerpts_clear(timed_excerpts_t *excerpts)
{
    free(excerpts->events);
    excerpts->events = NULL;
}
