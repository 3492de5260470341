#include "history.h"

#include <stdlib.h>
#include <sys/param.h>

/* Age 0 is the latest. */
static timed_past_call_t *aged(const timed_history_t *history, size_t age)
{
    return &history->calls[(history->added - 1 - age) & (history->room - 1)];
}

bool timed_history_add(timed_history_t *history, timed_past_call_t call)
{
    if (history->added == history->room && history->room < history->limit) {
        const size_t room = 0 == history->room ? 16 : 2 * history->room;
        timed_past_call_t *calls = reallocarray(history->calls, room, sizeof(call));
        if (NULL == calls) {
            return false;
        }
        history->calls = calls;
        history->room = room;
    }
    call.before_ns = history->inside_ns;
    history->added++;
    *aged(history, 0) = call;
    history->inside_ns += call.end_ns - call.begin_ns;
    return true;
}

/* Returns the last call that began by then, or NULL. It is nearly always among the latest few. */
static timed_past_call_t *begun_by(const timed_history_t *history, int64_t at_ns)
{
    const size_t held = history->added < history->room ? history->added : history->room;
    size_t low = 0;
    size_t high = 0;

    for (; high < held && aged(history, high)->begin_ns > at_ns; high = 2 * high + 1) {
        low = high + 1;
    }
    for (high = high < held ? high : held; low < high;) {
        const size_t middle = (low + high) / 2;
        if (aged(history, middle)->begin_ns > at_ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < held ? aged(history, low) : NULL;
}

timed_past_call_t *timed_history_at(const timed_history_t *history, int64_t at_ns)
{
    timed_past_call_t *call = begun_by(history, at_ns);
    return NULL != call && at_ns <= call->end_ns ? call : NULL;
}

static int64_t inside_by(const timed_history_t *history, int64_t at_ns)
{
    const timed_past_call_t *call = begun_by(history, at_ns);
    return NULL == call ? 0 : call->before_ns + MIN(at_ns, call->end_ns) - call->begin_ns;
}

int64_t timed_history_outside_ns(const timed_history_t *history, int64_t from_ns, int64_t to_ns)
{
    if (history->added > history->room) {
        from_ns = MAX(from_ns, aged(history, history->room - 1)->begin_ns);
    }
    return to_ns <= from_ns
               ? 0
               : to_ns - from_ns - (inside_by(history, to_ns) - inside_by(history, from_ns));
}

void timed_history_clear(timed_history_t *history)
{
    free(history->calls);
    history->calls = NULL;
}
