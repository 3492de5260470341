/* Joins the gate's view, the shared budget and a flow's arithmetic; and moves pieces. */
#include "pace/pace.h"

#include "gate/waits.h"
#include "opal/timed/clock.h"
#include "opal/timed/rail.h"
#include "pace/tuning.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>

static uint64_t delivered_by_all(timed_pace_t *pace)
{
    return timed_budget_deliver(&pace->budget, TIMED_OUTWARD, 0)
           + timed_budget_deliver(&pace->budget, TIMED_INWARD, 0);
}

int timed_pace_open(const char *dir, const char *rail, int fd, timed_pace_t **pace)
{
    timed_pace_t *opened = calloc(1, sizeof(*opened));
    if (NULL == opened) {
        return -ENOMEM;
    }
    int rc = 0;
    if (NULL != rail) {
        (void) timed_rail_of_device(rail, opened->rail);
    } else if (fd >= 0) {
        rc = timed_rail_of_socket(fd, opened->rail);
        rail = opened->rail;
    }
    if (0 != rc || 0 != (rc = timed_gate_open(dir, rail, &opened->gate))) {
        goto free_pace;
    }
    rc = timed_budget_open(&opened->budget, NULL == dir ? TIMED_RING_DIR : dir, opened->rail);
    if (0 != rc) {
        goto close_gate;
    }
    opened->socket.fd = fd;
    opened->status = (timed_pace_status_t){.rail = opened->rail,
                                           .view = timed_gate_look(opened->gate),
                                           .shared = NULL != opened->budget.path};
    opened->looked_ns = timed_monotonic_ns();
    opened->accounted_bytes = delivered_by_all(opened);
    for (int i = 0; i < TIMED_DIRECTIONS; i++) {
        timed_flow_init(&opened->directions[i].flow,
                        fd < 0 ? PACE_PIECE_HORIZON_NS : PACE_SOCKET_HORIZON_NS);
        opened->directions[i].asked_ns = opened->looked_ns;
    }
    if (fd < 0 || 0 == (rc = timed_pace_take_socket(opened))) {
        *pace = opened;
        return 0;
    }
    timed_budget_close(&opened->budget);
close_gate:
    timed_gate_close(opened->gate);
free_pace:
    free(opened);
    return rc;
}

/* The kernel lets a thread leave the idle class only if RLIMIT_NICE allows it its nice value. */
static void set_idle(timed_pace_t *pace, bool is_idle)
{
    if (is_idle != pace->status.is_idle) {
        pace->policy = is_idle ? sched_getscheduler(0) : pace->policy;
        if (SCHED_OTHER == pace->policy || SCHED_BATCH == pace->policy) {
            (void) sched_setscheduler(0, is_idle ? SCHED_IDLE : pace->policy,
                                      &(struct sched_param){0});
        }
        pace->status.is_idle = is_idle;
    }
}

void timed_pace_close(timed_pace_t *pace)
{
    if (NULL != pace) {
        set_idle(pace, false);
        timed_pace_release_socket(pace);
        timed_budget_close(&pace->budget);
        timed_gate_close(pace->gate);
        free(pace);
    }
}

void timed_pace_set_min_rate(timed_pace_t *pace, uint64_t rate)
{
    pace->directions[TIMED_OUTWARD].flow.min_rate = pace->directions[TIMED_INWARD].flow.min_rate
        = (double) rate;
}

void timed_pace_set_idle(timed_pace_t *pace, bool may_idle)
{
    pace->may_idle = may_idle;
    pace->cores.due_ns = 0;
}

const timed_pace_status_t *timed_pace_status(const timed_pace_t *pace)
{
    return &pace->status;
}

static bool is_yielding(const timed_direction_state_t *state)
{
    return state->refused && state->flow.yields;
}

static bool has_min_rate(const timed_pace_t *pace)
{
    return 0 != pace->directions[TIMED_OUTWARD].flow.min_rate;
}

static bool is_alone(timed_pace_t *pace, int64_t at_ns)
{
    return 1 == timed_budget_share(&pace->budget, TIMED_OUTWARD, false, at_ns)
           && 1 == timed_budget_share(&pace->budget, TIMED_INWARD, false, at_ns);
}

static void look_at_cores(timed_pace_t *pace, int64_t at_ns)
{
    timed_pace_status_t *status = &pace->status;
    timed_cores_t *cores = &pace->cores;
    const int64_t cpu_ns = timed_clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    const timed_waits_t waits = timed_gate_waits(pace->gate);

    status->ranks = waits.ranks;
    status->unseen_ranks = waits.unseen;
    if (0 == waits.ranks) {
        *cores = (timed_cores_t){.due_ns = at_ns + PACE_IDLE_LOOK_NS};
    } else {
        const int64_t own_wait_ns = timed_own_wait_ns();
        const int64_t idle_ns = cores->rests ? timed_idle_ns() : 0;
        if (0 != cores->sampled_ns) {
            status->crowded_ns += cores->rests ? at_ns - cores->sampled_ns
                                               : MAX(own_wait_ns - pace->own_wait_ns, 0);
        }
        pace->own_wait_ns = own_wait_ns;
        timed_cores_learn(
            cores,
            (timed_cores_sample_t){.now_ns = at_ns,
                                   .waited_ns = waits.waited_ns,
                                   .idle_ns = MAX(idle_ns - pace->idle_ns, 0),
                                   .cost_ns = timed_clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns,
                                   .is_alone = cores->rests && is_alone(pace, at_ns)});
        pace->idle_ns = idle_ns;
    }
    status->rests = cores->rests;
    timed_gate_scan_seldom(pace->gate, cores->rests);
    /* In the idle class nothing could make a minimum rate hold. */
    set_idle(pace, pace->may_idle && waits.ranks > 0 && !has_min_rate(pace));
}

int64_t timed_pace_look(timed_pace_t *pace)
{
    const timed_direction_state_t *out = &pace->directions[TIMED_OUTWARD];
    const timed_direction_state_t *in = &pace->directions[TIMED_INWARD];
    timed_pace_status_t *status = &pace->status;

    if (timed_monotonic_ns() - pace->looked_ns < PACE_VIEW_NS) {
        return pace->looked_ns;
    }
    /* This is slow, so it goes by the previous view, and a fresh one is taken after it. */
    if (timed_cores_look(&pace->cores, TIMED_RAIL_FREE == status->view->state,
                         timed_monotonic_ns())) {
        look_at_cores(pace, timed_monotonic_ns());
    }
    /* The user's other transfers are not foreign traffic either. */
    const uint64_t delivered_bytes = delivered_by_all(pace);
    timed_gate_account(pace->gate, delivered_bytes - pace->accounted_bytes);
    pace->accounted_bytes = delivered_bytes;
    status->view = timed_gate_look(pace->gate);

    const int64_t span_ns = timed_monotonic_ns() - pace->looked_ns;
    const bool yielded = is_yielding(out) || is_yielding(in);
    status->yielded_ns += yielded ? span_ns : 0;
    status->stalled_ns = yielded ? status->stalled_ns + span_ns : 0;
    status->link_rate = (uint64_t) fmax(timed_flow_rate(&out->flow), timed_flow_rate(&in->flow));
    return pace->looked_ns += span_ns;
}

/* Learns from the time since this direction last asked for room. */
static void catch_up(timed_pace_t *pace, timed_direction_t direction, uint64_t delivered_bytes,
                     int64_t at_ns)
{
    timed_direction_state_t *state = &pace->directions[direction];
    const int64_t span_ns = at_ns - state->asked_ns;
    const uint64_t by_all = timed_budget_deliver(&pace->budget, direction, delivered_bytes);

    timed_flow_measure(&state->flow, by_all - state->delivered_bytes, span_ns, state->saturated);
    timed_flow_earn(&state->flow, span_ns);
    state->quiet_ns += 0 == state->flow.window_ns ? 0 : span_ns;
    state->quiet_bytes += delivered_bytes;
    if (state->saturated || state->quiet_bytes >= PACE_MIN_BUFFER_BYTES) {
        state->quiet_ns = 0;
        state->quiet_bytes = 0;
    }
    state->delivered_bytes = by_all;
    state->asked_ns = at_ns;
}

size_t timed_pace_grant(timed_pace_t *pace, timed_direction_t direction, size_t wanted_bytes,
                        uint64_t delivered_bytes, size_t flight_bytes)
{
    timed_direction_state_t *state = &pace->directions[direction];
    static const timed_gate_view_t closed = {.state = TIMED_RAIL_BUSY};
    const bool rests = pace->cores.rests;

    catch_up(pace, direction, delivered_bytes, pace->looked_ns);
    const int sharers = timed_budget_share(
        &pace->budget, direction, !rests && state->quiet_ns < PACE_QUIET_NS, pace->looked_ns);
    const size_t room
        = timed_flow_room(&state->flow, rests ? &closed : pace->status.view, sharers, flight_bytes);
    state->saturated = room < wanted_bytes && wanted_bytes + flight_bytes >= PACE_MIN_FLIGHT_BYTES;
    state->refused = room < wanted_bytes && (0 == room || 0 == state->flow.window_ns);
    return MIN(room, wanted_bytes);
}

void timed_pace_moved(timed_pace_t *pace, timed_direction_t direction, size_t bytes)
{
    timed_flow_spend(&pace->directions[direction].flow, bytes);
    *(TIMED_OUTWARD == direction ? &pace->status.sent_bytes : &pace->status.received_bytes)
        += bytes;
}

static int64_t retry_ns(const timed_pace_t *pace, const timed_flow_t *flow)
{
    if (0 != flow->window_ns) {
        return MIN(flow->window_ns, flow->horizon_ns) / PACE_REFILLS;
    }
    return MIN(MAX(pace->status.stalled_ns / PACE_LOOK_DIVISOR, PACE_MIN_LOOK_NS),
               PACE_MAX_LOOK_NS);
}

int64_t timed_pace_poll(const timed_pace_t *pace, short *events)
{
    static const short of_direction[] = {[TIMED_OUTWARD] = POLLOUT, [TIMED_INWARD] = POLLIN};
    /* Each waking takes a core from a rank too. */
    const bool sleeps = pace->cores.rests && !has_min_rate(pace);
    int64_t wait_ns = sleeps ? MIN(MAX(pace->cores.due_ns - pace->looked_ns, 0), PACE_KEEPALIVE_NS)
                             : PACE_IDLE_LOOK_NS;

    for (int i = 0; i < TIMED_DIRECTIONS; i++) {
        if (0 != (*events & of_direction[i]) && pace->directions[i].refused) {
            *events &= (short) ~of_direction[i];
            wait_ns = sleeps ? wait_ns : MIN(wait_ns, retry_ns(pace, &pace->directions[i].flow));
        }
    }
    return wait_ns;
}

int timed_pace_pause(timed_pace_t *pace, short events, int64_t start_ns, int64_t timeout_ns)
{
    const int64_t left_ns
        = timeout_ns < 0 ? INT64_MAX : timeout_ns - (timed_monotonic_ns() - start_ns);
    if (left_ns <= 0) {
        return -EAGAIN;
    }
    const int64_t wait_ns = timed_pace_poll(pace, &events);
    struct pollfd ready = {.fd = 0 == events ? -1 : pace->socket.fd, .events = events};
    return ppoll(&ready, 1, &(struct timespec){.tv_nsec = MIN(wait_ns, left_ns)}, NULL) < 0 ? -errno
                                                                                            : 0;
}

ssize_t timed_pace_begin(timed_pace_t *pace, size_t bytes, int64_t timeout_ns)
{
    int rc = 0 == bytes || pace->socket.fd >= 0 ? -EINVAL : 0;

    for (const int64_t start_ns = timed_monotonic_ns(); 0 == rc;) {
        (void) timed_pace_look(pace);
        const size_t piece
            = timed_pace_grant(pace, TIMED_OUTWARD, MIN(bytes, TIMED_PACE_MAX_PIECE_BYTES), 0, 0);
        if (piece > 0) {
            return (ssize_t) piece;
        }
        rc = timed_pace_pause(pace, POLLOUT, start_ns, timeout_ns);
    }
    return rc;
}

void timed_pace_end(timed_pace_t *pace, size_t bytes)
{
    timed_direction_state_t *state = &pace->directions[TIMED_OUTWARD];
    const int64_t took_ns = timed_pace_look(pace) - state->asked_ns;

    /* What the quickest piece took is the price of a sync, during which the link is empty. */
    if (bytes > 0 && (0 == state->flow.latency_ns || took_ns < state->flow.latency_ns)) {
        state->flow.latency_ns = took_ns;
    }
    catch_up(pace, TIMED_OUTWARD, bytes, pace->looked_ns);
    timed_pace_moved(pace, TIMED_OUTWARD, bytes);
    /* The time until the next piece says nothing of the link. */
    state->flow.window_ns = 0;
}
