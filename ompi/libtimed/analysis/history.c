#include "history.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LEAST_ROOM 16

void *timed_history_fit(void *items, size_t *room, size_t count, size_t item_bytes)
{
    if (count <= *room && *room <= 4 * count + LEAST_ROOM) {
        return items;
    }
    const size_t wanted = count + count / 2 + LEAST_ROOM;
    void *fitted = reallocarray(items, wanted, item_bytes);

    *room = NULL == fitted ? *room : wanted;
    return NULL == fitted && count <= *room ? items : fitted;
}

bool timed_history_add(timed_history_t *history, timed_past_call_t call)
{
    timed_past_call_t *calls
        = timed_history_fit(history->calls, &history->room, history->count + 1, sizeof(call));

    if (NULL == calls) {
        return false;
    }
    call.before_ns = history->inside_ns;
    history->calls = calls;
    history->calls[history->count++] = call;
    history->inside_ns += call.end_ns - call.begin_ns;
    return true;
}

/* Age 0 is the latest. */
static timed_past_call_t *aged(const timed_history_t *history, size_t age)
{
    return &history->calls[history->count - 1 - age];
}

/* It is mostly among the latest few. */
timed_past_call_t *timed_history_begun_by(const timed_history_t *history, int64_t at_ns)
{
    size_t low = 0;
    size_t high = 0;

    for (; high < history->count && aged(history, high)->begin_ns > at_ns; high = 2 * high + 1) {
        low = high + 1;
    }
    for (high = MIN(high, history->count); low < high;) {
        const size_t middle = (low + high) / 2;
        if (aged(history, middle)->begin_ns > at_ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < history->count ? aged(history, low) : NULL;
}

timed_past_call_t *timed_history_at(const timed_history_t *history, int64_t at_ns)
{
    timed_past_call_t *call = timed_history_begun_by(history, at_ns);
    return NULL != call && at_ns <= call->end_ns ? call : NULL;
}

static int64_t inside_by(const timed_history_t *history, int64_t at_ns)
{
    const timed_past_call_t *call = timed_history_begun_by(history, at_ns);
    return NULL == call ? 0 : call->before_ns + MIN(at_ns, call->end_ns) - call->begin_ns;
}

int64_t timed_history_outside_ns(const timed_history_t *history, int64_t from_ns, int64_t to_ns)
{
    if (history->has_forgotten) {
        from_ns = MAX(from_ns, history->calls[0].begin_ns);
    }
    return to_ns <= from_ns
               ? 0
               : to_ns - from_ns - (inside_by(history, to_ns) - inside_by(history, from_ns));
}

void timed_history_forget(timed_history_t *history, int64_t at_ns)
{
    const timed_past_call_t *first = timed_history_begun_by(history, at_ns);

    if (NULL != first && first != history->calls) {
        history->count -= (size_t) (first - history->calls);
        memmove(history->calls, first, history->count * sizeof(*first));
        history->calls
            = timed_history_fit(history->calls, &history->room, history->count, sizeof(*first));
        history->has_forgotten = true;
    }
}

void timed_history_clear(timed_history_t *history)
{
    free(history->calls);
    history->calls = NULL;
}
