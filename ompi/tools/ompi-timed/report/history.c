#include "history.h"

#include "../tool.h"
#include "run.h"

#include <stdlib.h>

/* Age 0 is the latest. */
static past_call_t *aged(const history_t *history, size_t age)
{
    return &history->calls[(history->added - 1 - age) & (history->room - 1)];
}

void history_add(history_t *history, past_call_t call)
{
    if (history->added == history->room && history->room < history->limit) {
        history->room = 0 == history->room ? 16 : 2 * history->room;
        history->calls = must(reallocarray(history->calls, history->room, sizeof(call)));
    }
    call.before_ns = history->inside_ns;
    history->added++;
    *aged(history, 0) = call;
    history->end_ns = call.end_ns;
    history->inside_ns += call.end_ns - call.begin_ns;
}

/* Returns the last call that began by then, or NULL. It is nearly always among the latest few. */
static past_call_t *begun_by(const history_t *history, int64_t at_ns)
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

past_call_t *history_at(const history_t *history, int64_t at_ns)
{
    past_call_t *call = begun_by(history, at_ns);
    return NULL != call && at_ns <= call->end_ns ? call : NULL;
}

static int64_t inside_by(const history_t *history, int64_t at_ns)
{
    const past_call_t *call = begun_by(history, at_ns);
    return NULL == call ? 0 : call->before_ns + earlier(at_ns, call->end_ns) - call->begin_ns;
}

int64_t history_outside_ns(const history_t *history, int64_t from_ns, int64_t to_ns)
{
    if (history->added > history->room) {
        from_ns = later(from_ns, aged(history, history->room - 1)->begin_ns);
    }
    return to_ns <= from_ns
               ? 0
               : to_ns - from_ns - (inside_by(history, to_ns) - inside_by(history, from_ns));
}

void history_clear(history_t *history)
{
    free(history->calls);
    history->calls = NULL;
}
