#include "pace/flow.h"

#include "pace/tuning.h"

#include <math.h>
#include <sys/param.h>

static double bytes_in(double rate, int64_t span_ns)
{
    return rate * (double) span_ns / 1e9;
}

static int64_t full_window_ns(const timed_flow_t *flow)
{
    return flow->horizon_ns + flow->latency_ns;
}

void timed_flow_init(timed_flow_t *flow, int64_t horizon_ns)
{
    *flow = (timed_flow_t){.horizon_ns = horizon_ns, .best_rates = {0, PACE_FIRST_RATE}};
}

double timed_flow_rate(const timed_flow_t *flow)
{
    return fmax(flow->best_rates[0], flow->best_rates[1]);
}

double timed_flow_full_bytes(const timed_flow_t *flow)
{
    return bytes_in(timed_flow_rate(flow), full_window_ns(flow));
}

void timed_flow_measure(timed_flow_t *flow, uint64_t bytes, int64_t span_ns, bool saturated)
{
    if (0 == flow->window_ns) {
        return;
    }
    flow->sample_bytes += bytes;
    flow->sample_ns += span_ns;
    flow->sample_is_weak = flow->sample_is_weak || flow->window_ns < flow->horizon_ns;
    if (flow->sample_ns < PACE_SAMPLE_NS) {
        return;
    }
    const double rate = (double) flow->sample_bytes * 1e9 / (double) flow->sample_ns;
    flow->best_rates[0] = fmax(flow->best_rates[0], rate);
    flow->samples += !saturated ? 0 : flow->sample_is_weak ? 1 : PACE_WEAK_SAMPLES;
    if (flow->samples >= PACE_SAMPLES * PACE_WEAK_SAMPLES) {
        flow->best_rates[1] = flow->best_rates[0];
        flow->best_rates[0] = 0;
        flow->samples = 0;
    }
    flow->sample_bytes = 0;
    flow->sample_ns = 0;
    flow->sample_is_weak = false;
}

void timed_flow_earn(timed_flow_t *flow, int64_t span_ns)
{
    flow->credit_bytes = fmin(flow->credit_bytes + bytes_in(flow->min_rate, span_ns),
                              bytes_in(flow->min_rate, PACE_CATCH_UP_NS) + PACE_MIN_FLIGHT_BYTES);
    flow->keepalive_age_ns += span_ns;
    if (flow->keeps_alive && flow->keepalive_age_ns >= PACE_KEEPALIVE_NS) {
        flow->exempt_bytes = MAX(flow->exempt_bytes, PACE_KEEPALIVE_BYTES);
        flow->keepalive_age_ns = 0;
    }
}

void timed_flow_spend(timed_flow_t *flow, size_t bytes)
{
    flow->exempt_bytes -= MIN(flow->exempt_bytes, bytes);
    flow->credit_bytes
        = fmax(flow->credit_bytes - (double) bytes, -bytes_in(flow->min_rate, PACE_AHEAD_NS));
}

static int64_t window_in_gap_ns(timed_flow_t *flow, const timed_gate_view_t *view)
{
    int64_t window_ns;

    if (view->idle_ns < flow->age_ns) {
        flow->promised_age_ns = 0;
    }
    flow->age_ns = view->idle_ns;
    if (view->promised_ns > 0) {
        if (__builtin_add_overflow(view->idle_ns, view->promised_ns, &flow->promised_age_ns)) {
            flow->promised_age_ns = 0;
        }
        window_ns = view->promised_ns - PACE_MARGIN_NS;
    } else {
        window_ns = MIN(view->idle_ns / PACE_AGE_DIVISOR,
                        (view->idle_ns - flow->promised_age_ns) / PACE_OVERDUE_DIVISOR);
    }
    return TIMED_RAIL_FREE != view->state || window_ns < PACE_MIN_WINDOW_NS
               ? 0
               : MIN(window_ns, full_window_ns(flow));
}

/* Waiting until a fair part of the window is free saves a system call for each packet. */
static size_t room_in(const timed_flow_t *flow, int64_t window_ns, int sharers, size_t flight_bytes)
{
    const double limit
        = fmax(bytes_in(timed_flow_rate(flow), window_ns) / sharers, PACE_MIN_FLIGHT_BYTES);
    const double room = limit - (double) flight_bytes;

    return 0 == window_ns || room < limit / (2 * PACE_REFILLS) ? 0 : (size_t) room;
}

size_t timed_flow_room(timed_flow_t *flow, const timed_gate_view_t *view, int sharers,
                       size_t flight_bytes)
{
    flow->window_ns = window_in_gap_ns(flow, view);
    flow->yields = 0 == flow->window_ns;
    if (TIMED_RAIL_FREE == view->state && TIMED_ENDLESS_NS == view->promised_ns) {
        return SIZE_MAX;
    }
    size_t room = room_in(flow, flow->window_ns, sharers, flight_bytes);
    if (flow->credit_bytes >= PACE_MIN_FLIGHT_BYTES) {
        flow->window_ns = full_window_ns(flow);
        const size_t by_min_rate = room_in(flow, flow->window_ns, 1, flight_bytes);
        room = MAX(room, MIN(by_min_rate, (size_t) flow->credit_bytes));
    }
    return MAX(room, flow->exempt_bytes);
}
