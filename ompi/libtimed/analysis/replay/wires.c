/*
 * The links of a second pass. All that a host sends shares one wire, and so does all that it
 * receives. A wire is a token bucket: it works off bytes at its rate, and lets each go a burst
 * early.
 */
#include "replay.h"

/* What a message of any size adds: MPI's header and a packet's. */
#define HEADER_BYTES 90

/* The most that Linux lets a socket hold, by default. */
#define SOCKET_BYTES (4 << 20)

/* A smaller message's copy is within the cost that was measured for it. */
#define MIN_COPY_BYTES 65536

/* A send that takes this much longer than twice its copy has waited for the link. */
#define HELD_NS 50000

/* A delay explains a message that is late by this share of it. */
#define BEHIND_SHARE 0.75

/* A message that is this late for no known reason has met a timer of TCP's, or an absent rank. */
#define STALL_NS 10000000

#define BOOKINGS 16

/* A message holds up the trailers of at most so many before it. */
#define MAX_TRAILERS 256

/*
 * When a wire is busy. A lane may ask in another order than that of its own time, so a later
 * request can fill an earlier hole.
 */
typedef struct {
    double byte_ns;
    double burst_ns;
    size_t count;
    struct {
        double from_ns;
        double to_ns;
    } spans[BOOKINGS];
} calendar_t;

typedef struct wire {
    double latency_ns;
    int64_t left_ns;      /* When the latest message left it. */
    double offered_bytes; /* Of messages that are ready, and have not left. */
    double prepaid_bytes; /* Those of them that went while other messages were leaving. */
    calendar_t measured;
    calendar_t lanes[];
} wire_t;

/* Returns when bytes that are ready then have left. With `books` they take their time from others.
 */
static double serve(calendar_t *calendar, double ready_ns, double bytes, bool books)
{
    size_t first = calendar->count;
    double from_ns = ready_ns;
    double to_ns = ready_ns;
    double need_ns = bytes * calendar->byte_ns;

    while (first > 0 && calendar->spans[first - 1].to_ns >= ready_ns) {
        first--;
    }
    size_t end = first;
    for (; end < calendar->count && calendar->spans[end].from_ns <= to_ns + need_ns; end++) {
        need_ns -= later(calendar->spans[end].from_ns - to_ns, 0);
        from_ns = calendar->spans[end].from_ns < from_ns ? calendar->spans[end].from_ns : from_ns;
        to_ns = calendar->spans[end].to_ns;
    }
    to_ns += need_ns;
    if (books && to_ns > from_ns && (first > 0 || end > 0 || calendar->count < BOOKINGS)) {
        const size_t size = sizeof(calendar->spans[0]);
        if (first == end && BOOKINGS == calendar->count) {
            memmove(calendar->spans, calendar->spans + 1, --first * size);
        } else {
            memmove(calendar->spans + first + 1, calendar->spans + end,
                    (calendar->count - end) * size);
            calendar->count = calendar->count + 1 - (end - first);
        }
        calendar->spans[first].from_ns = from_ns;
        calendar->spans[first].to_ns = to_ns;
    }
    return later(ready_ns, to_ns - calendar->burst_ns);
}

static void set_rate(calendar_t *calendar, const gauge_t *gauge, double rate)
{
    calendar->byte_ns = rate > 0 ? 1 / rate : 0;
    calendar->burst_ns = gauge->burst_bytes * calendar->byte_ns;
}

static wire_t *new_wire(replay_t *replay, const gauge_t *gauge)
{
    const timed_network_t *asked = &replay->analysis->options.network;
    wire_t *wire = calloc(1, sizeof(*wire) + replay->lane_count * sizeof(calendar_t));

    if (!allocated(replay->analysis, NULL != wire)) {
        return NULL;
    }
    const double rate = asked->rate > 0 ? asked->rate * gauge->payload_share * gauge->rails
                                        : asked->rate_factor * gauge->rate;
    wire->latency_ns = gauge->latency_ns;
    set_rate(&wire->measured, gauge, gauge->rate);
    EACH_LANE (i, replay) {
        set_rate(&wire->lanes[i], gauge, LANE_ASKED == i || LANE_RIVAL == i ? rate : gauge->rate);
    }
    return wire;
}

void timed_wires_attach(replay_t *replay, player_t *player, const timed_host_t *host)
{
    const gauge_t *gauge = timed_replay_gauge(replay, host);

    while (replay->wire_count < 2 * host->index + 2) {
        if (!APPEND(replay->analysis, replay->wires, replay->wire_count, NULL)) {
            return;
        }
    }
    wire_t **wires = &replay->wires[2 * host->index];
    for (int i = 0; NULL != gauge && i < 2; i++) {
        wires[i] = NULL != wires[i] ? wires[i] : new_wire(replay, gauge);
    }
    /* Between two hosts, what reaches one is what left the other. */
    player->in = replay->analysis->pub.host_count > 2 ? wires[1] : NULL;
    player->out = NULL == wires[1] ? NULL : wires[0];
}

void timed_wires_offer(const transit_t *transit)
{
    transit->sender->out->offered_bytes += transit->bytes + HEADER_BYTES;
    if (NULL != transit->receiver->in) {
        transit->receiver->in->offered_bytes += transit->bytes + HEADER_BYTES;
    }
}

/* What a wire did for a message, by the time that it had left. */
typedef struct {
    double bytes;      /* Its own, and the share that its rivals had meanwhile. */
    double slip_bytes; /* Those that it could have moved in short pauses, as of TCP's pacing. */
    double left_ns;    /* When the message would have left after those. */
} service_t;

static service_t charge(wire_t *wire, const transit_t *transit, int64_t by_ns, bool is_exact)
{
    calendar_t *measured = &wire->measured;
    const double ready_ns = (double) transit->ready_ns;
    const double prepaid = fmin(wire->prepaid_bytes, transit->bytes + HEADER_BYTES);
    const double own = transit->bytes + HEADER_BYTES - prepaid;

    wire->offered_bytes -= transit->bytes + HEADER_BYTES;
    wire->prepaid_bytes -= prepaid;
    if (0 == measured->byte_ns) {
        return (service_t){.bytes = own, .left_ns = ready_ns};
    }
    const double spare
        = ((double) by_ns - serve(measured, ready_ns, own, false)) / measured->byte_ns;
    const double rivals = later(fmin(spare, wire->offered_bytes - wire->prepaid_bytes), 0);
    const double late_ns = (spare - rivals) * measured->byte_ns;
    const bool stalled = late_ns >= STALL_NS + (own + rivals) * measured->byte_ns;
    const double slip
        = is_exact && late_ns > HELD_NS && !stalled ? fmin(spare - rivals, own + rivals) : 0;

    wire->prepaid_bytes += rivals;
    /* Where it was faster than the model, the next message must not inherit the difference. */
    return (service_t){own + rivals, slip,
                       serve(measured, ready_ns, later(own + fmin(spare, rivals) + slip, 0), true)};
}

/* Pauses shrink with a transfer, and are not taken to grow with it. The rival lane has it reversed.
 */
static double slip_share(const wire_t *wire, size_t lane)
{
    const double kept
        = wire->lanes[lane].byte_ns > 0 ? wire->measured.byte_ns / wire->lanes[lane].byte_ns : 1;

    return LANE_RIVAL == lane ? later(kept, 1) : fmin(kept, 1);
}

/*
 * Where no fragment shows when a handshake ended, its answer may have lain behind the receiver's
 * own bytes. It did if the message is late by that much.
 */
static void resume_later(const replay_t *replay, transit_t *transit)
{
    const player_t *receiver = transit->receiver;
    calendar_t *measured = &transit->sender->out->measured;
    const double latency_ns = receiver->out->latency_ns;
    const double behind_ns = (double) (receiver->left_ns - transit->ready_ns) + latency_ns;
    const double late_ns = (double) transit->left_ns
                           - serve(measured, (double) transit->ready_ns, transit->bytes, false);

    if (behind_ns > HELD_NS && late_ns >= BEHIND_SHARE * behind_ns) {
        transit->ready_ns += (int64_t) fmin(behind_ns, late_ns);
        EACH_LANE (i, replay) {
            transit->lanes[i] = later(
                transit->lanes[i], receiver->left[i] + later(latency_ns + replay->added_ns[i], 0));
        }
    }
}

/*
 * A connection keeps its order. So a trailer that was sent when this message's bytes were ready has
 * left behind them, and its own message arrives no sooner than this one.
 */
static void hold_trailers(const replay_t *replay, transit_t *transit)
{
    const size_t width = replay->lane_count;
    transit_t *earlier = LIST_FIRST(&transit->sender->trailing);

    for (int n = 0; NULL != earlier && n < MAX_TRAILERS;
         n++, earlier = LIST_NEXT(earlier, trailing)) {
        if (earlier->receiver == transit->receiver && !earlier->completes
            && transit->ready_ns <= earlier->complete_ns && transit->left_ns > earlier->left_ns) {
            earlier->left_ns = MIN(transit->left_ns, earlier->delivered_ns);
            EACH_LANE (i, replay) {
                earlier->lanes[width + i]
                    = later(earlier->lanes[width + i], transit->lanes[width + i]);
            }
        }
    }
    if (transit->has_trailer) {
        LIST_INSERT_HEAD(&transit->sender->trailing, transit, trailing);
    }
}

void timed_wires_forget(transit_t *transit)
{
    if (NULL != transit->trailing.le_prev) {
        LIST_REMOVE(transit, trailing);
        transit->trailing.le_prev = NULL;
    }
}

void timed_wires_carry(replay_t *replay, transit_t *transit)
{
    if (transit->handshake && !transit->sender_resumes) {
        resume_later(replay, transit);
    }
    player_t *sender = transit->sender;
    player_t *receiver = transit->receiver;
    wire_t *out = sender->out;
    wire_t *in = receiver->in;
    double *left = transit->lanes + replay->lane_count;
    const double copy_ns = transit->gauge->socket && transit->bytes >= MIN_COPY_BYTES
                               ? transit->bytes * replay->first->copy_ns
                               : 0;
    const int64_t latest_ns
        = MAX(transit->delivered_ns - (int64_t) out->latency_ns, transit->left_ns);
    const service_t sent = charge(out, transit, transit->left_ns, transit->stamped);
    const service_t received = NULL == in ? sent : charge(in, transit, latest_ns, false);

    /* What the link does not explain is software, TCP's recovery, or a rank that was away. */
    const double rest_ns
        = transit->stamped ? later((double) transit->left_ns - sent.left_ns, 0) : 0;
    if (!transit->stamped) {
        transit->left_ns = (int64_t) fmin(sent.left_ns, (double) transit->left_ns);
    }
    if (rest_ns >= STALL_NS) {
        replay->stalled_ns += fmin(rest_ns, later((double) (transit->left_ns - out->left_ns), 0));
    }
    out->left_ns = MAX(out->left_ns, transit->left_ns);
    sender->left_ns = transit->left_ns;
    if (NULL != in) {
        transit->left_ns
            = MAX(transit->left_ns, (int64_t) fmin(received.left_ns, (double) latest_ns));
    }

    EACH_LANE (i, replay) {
        const double from_ns = transit->lanes[i];
        const double bytes
            = sent.bytes + (sent.slip_bytes > 0 ? sent.slip_bytes * slip_share(out, i) : 0);

        left[i] = serve(&out->lanes[i], from_ns, bytes, true) + rest_ns;
        if (NULL != in) {
            left[i] = later(left[i], serve(&in->lanes[i], from_ns, received.bytes, true));
        }
        if (copy_ns > 0) {
            sender->core[i] = later(sender->core[i], from_ns) + copy_ns;
            receiver->core[i] = later(receiver->core[i], from_ns) + copy_ns;
            left[i] = later(left[i], later(sender->core[i], receiver->core[i]));
        }
        sender->left[i] = left[i];
    }
    hold_trailers(replay, transit);
}

int64_t timed_wires_signal(const replay_t *replay, const player_t *from, int64_t sent_ns,
                           int64_t seen_ns, double *lanes)
{
    wire_t *wire = from->out;
    const int64_t latency_ns = MAX(MIN((int64_t) wire->latency_ns, seen_ns - sent_ns), 0);

    EACH_LANE (i, replay) {
        lanes[i] = serve(&wire->lanes[i], lanes[i], 0, false)
                   + later((double) latency_ns + replay->added_ns[i], 0);
    }
    return MIN(MAX(sent_ns, wire->left_ns) + latency_ns, seen_ns);
}

int64_t timed_wires_fly(const replay_t *replay, const transit_t *transit, int trips,
                        int64_t seen_ns, double *lanes)
{
    const double *left = transit->lanes + replay->lane_count;
    const int64_t flight_ns = MAX(
        MIN(trips * (int64_t) transit->sender->out->latency_ns, seen_ns - transit->left_ns), 0);

    EACH_LANE (i, replay) {
        lanes[i] = left[i] + later((double) flight_ns + trips * replay->added_ns[i], 0);
    }
    return transit->left_ns + flight_ns;
}

bool timed_wires_held(const replay_t *replay, const transit_t *transit)
{
    return (transit->handshake && !transit->gauge->socket)
           || (double) (transit->complete_ns - transit->ready_ns)
                  > HELD_NS + 2 * transit->bytes * replay->first->copy_ns;
}

void timed_wires_release(const replay_t *replay, const transit_t *transit, bool held, double *lanes)
{
    const wire_t *wire = transit->sender->out;
    const double *left = held ? transit->lanes + replay->lane_count : transit->sender->left;
    const double tail_ns = (double) (transit->left_ns - transit->complete_ns);
    const double copy_ns
        = held && transit->gauge->socket ? transit->bytes * replay->first->copy_ns : 0;

    EACH_LANE (i, replay) {
        /* It returned with as many bytes still to go as its buffer holds. */
        const double ahead_ns = !held ? SOCKET_BYTES * wire->lanes[i].byte_ns
                                : tail_ns > 0 && wire->measured.byte_ns > 0
                                    ? tail_ns * wire->lanes[i].byte_ns / wire->measured.byte_ns
                                    : tail_ns;
        if (held || wire->lanes[i].byte_ns > 0) {
            lanes[i] = later(lanes[i] + copy_ns, left[i] - ahead_ns);
        }
    }
}
