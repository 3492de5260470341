/* Moves messages through their stages, in the order in which those really happened. */
#include "replay.h"

/* Rows come nearly in the order in which they began: within this many, and two for each rank. */
#define ROW_DISORDER 1024

/* Beyond this many messages, events no longer wait for the calls around them to return. */
#define MAX_TRANSITS (1 << 18)

/* No transport sends more than this without a handshake, by default. */
#define MAX_EAGER_BYTES 65536

#define PACKET_BYTES 1400

/* A send within a host that takes longer than this has waited for room. */
#define MAX_COPY_NS 20000

enum {
    STAGE_SEND,
    STAGE_ANSWER, /* The receiver has both the header and the receive. */
    STAGE_RESUME, /* Its answer has come, and the bytes can go. */
    STAGE_LEAVE,
    STAGE_DELIVER,
    STAGE_OVER,
};

typedef struct event {
    int64_t
        key; /* Twice its instant, and one more for a send: a call ends before the next begins. */
    transit_t *transit;
} event_t;

static int64_t stage_ns(const transit_t *transit)
{
    const int64_t instants_ns[] = {transit->issued_ns, transit->answered_ns,  transit->resumed_ns,
                                   transit->left_ns,   transit->delivered_ns, INT64_MAX};
    return instants_ns[transit->stage];
}

static bool completes_next(const transit_t *transit)
{
    return transit->completes && transit->stage >= (transit->confirmed ? STAGE_OVER : STAGE_LEAVE)
           && transit->complete_ns < stage_ns(transit);
}

static void sift_down(replay_t *replay, event_t event)
{
    event_t *events = replay->events;
    size_t at = 0;

    for (size_t child = 1; child < replay->event_count; at = child, child = 2 * at + 1) {
        child += child + 1 < replay->event_count && events[child + 1].key < events[child].key;
        if (event.key <= events[child].key) {
            break;
        }
        events[at] = events[child];
    }
    events[at] = event;
}

static void push(replay_t *replay, event_t event)
{
    size_t at = replay->event_count++;

    for (; at > 0 && event.key < replay->events[(at - 1) / 2].key; at = (at - 1) / 2) {
        replay->events[at] = replay->events[(at - 1) / 2];
    }
    replay->events[at] = event;
}

static bool has_wires(const replay_t *replay, const transit_t *transit)
{
    return NULL != replay->first && NULL != transit->gauge;
}

/* A header goes from one end to the other, which acts on it at `at_ns` if it has to be there. */
static void pass_header(replay_t *replay, transit_t *transit, const player_t *from, player_t *to,
                        int64_t at_ns)
{
    const double *kept = replay->kept[NULL == transit->gauge ? COST_LOCAL : COST_NETWORK];
    int64_t possible_ns = transit->ready_ns;

    if (has_wires(replay, transit)) {
        possible_ns = timed_wires_signal(replay, from, transit->ready_ns, at_ns, transit->lanes);
    }
    int64_t since_ns = 0;
    const double *present
        = NULL == to ? transit->lanes : timed_clocks_present(replay, to, at_ns, &since_ns);
    const double cost_ns = (double) MAX(at_ns - MAX(possible_ns, since_ns), 0);
    EACH_LANE (i, replay) {
        transit->lanes[i] = later(transit->lanes[i], present[i]) + kept[i] * cost_ns;
    }
    transit->ready_ns = at_ns;
}

static void offer(replay_t *replay, transit_t *transit)
{
    transit->stage = has_wires(replay, transit) ? STAGE_LEAVE : STAGE_DELIVER;
    if (has_wires(replay, transit)) {
        timed_wires_offer(transit);
    } else if (NULL != transit->gauge && has_part(replay->analysis, TIMED_ANALYSIS_NETWORK)) {
        timed_gauge_add(replay, transit);
    }
}

static void leave(replay_t *replay, transit_t *transit)
{
    timed_wires_carry(replay, transit);
    transit->stage = STAGE_DELIVER;
}

static void deliver(replay_t *replay, transit_t *transit)
{
    double lanes[MAX_LANES];
    need_t need = {transit, false, transit->delivered_ns, transit->ready_ns, transit->lanes};

    if (has_wires(replay, transit)) {
        need.possible_ns = timed_wires_fly(replay, transit, 1, need.at_ns, lanes);
        need.lanes = lanes;
        timed_wires_forget(transit);
    }
    timed_clocks_need(replay, transit->receiver, &need);
    if (transit->confirmed) {
        int64_t since_ns;
        const double *present
            = timed_clocks_present(replay, transit->receiver, need.at_ns, &since_ns);
        EACH_LANE (i, replay) {
            transit->lanes[i] = later(need.lanes[i], present[i]);
        }
        transit->ready_ns = MAX(need.possible_ns, since_ns);
    }
    transit->stage = STAGE_OVER;
}

static void complete(replay_t *replay, transit_t *transit)
{
    double lanes[MAX_LANES];
    need_t need = {transit, true, transit->complete_ns, transit->ready_ns, transit->lanes};

    transit->completes = false;
    if (has_wires(replay, transit)) {
        memcpy(lanes, transit->lanes, replay->lane_count * sizeof(*lanes));
        need.lanes = lanes;
        if (transit->confirmed) {
            need.possible_ns = timed_wires_signal(replay, transit->receiver, transit->ready_ns,
                                                  need.at_ns, lanes);
        } else if (STAGE_LEAVE == transit->stage && timed_wires_held(replay, transit)) {
            leave(replay, transit);
            timed_wires_release(replay, transit, true, lanes);
            need.possible_ns = need.at_ns;
        } else if (STAGE_LEAVE != transit->stage && transit->handshake && !transit->gauge->socket) {
            /* A card says that a write is complete once the other one has acknowledged it. */
            need.possible_ns = timed_wires_fly(replay, transit, 2, need.at_ns, lanes);
        } else {
            timed_wires_release(replay, transit, false, lanes);
        }
    }
    timed_clocks_need(replay, transit->sender, &need);
}

/* Where no arrival is shown, a receiver that was outside MPI answered in its next call. */
static bool puts_off_answer(replay_t *replay, transit_t *transit)
{
    if (transit->answer_seen) {
        return false;
    }
    const int64_t call_ns
        = MIN(timed_clocks_next_call_ns(replay, transit->receiver, transit->answered_ns),
              transit->left_ns);

    transit->answer_seen = true;
    transit->resumed_ns
        = MIN(transit->resumed_ns + call_ns - transit->answered_ns, transit->left_ns);
    transit->answered_ns = call_ns;
    return true;
}

static void take_stage(replay_t *replay, transit_t *transit)
{
    switch (transit->stage) {
    case STAGE_SEND:
        timed_clocks_send(replay, transit->sender, transit->issued_ns, transit->lanes);
        transit->ready_ns = transit->issued_ns;
        if (transit->handshake) {
            transit->stage = STAGE_ANSWER;
        } else {
            offer(replay, transit);
        }
        break;
    case STAGE_ANSWER:
        if (!puts_off_answer(replay, transit)) {
            pass_header(replay, transit, transit->sender, transit->receiver, transit->answered_ns);
            transit->stage = STAGE_RESUME;
        }
        break;
    case STAGE_RESUME:
        pass_header(replay, transit, transit->receiver,
                    transit->sender_resumes ? transit->sender : NULL, transit->resumed_ns);
        offer(replay, transit);
        break;
    case STAGE_LEAVE:
        leave(replay, transit);
        break;
    default:
        deliver(replay, transit);
    }
}

/* The rank whose call the next event is in, or NULL. */
static player_t *actor_of(const transit_t *transit)
{
    if (completes_next(transit) || STAGE_SEND == transit->stage) {
        return transit->sender;
    }
    if (STAGE_RESUME == transit->stage) {
        return transit->sender_resumes ? transit->sender : NULL;
    }
    return STAGE_LEAVE == transit->stage ? NULL : transit->receiver;
}

static void retire(replay_t *replay, transit_t *transit)
{
    timed_wires_forget(transit);
    transit->next_spare = replay->spare;
    replay->spare = transit;
    sift_down(replay, replay->events[--replay->event_count]);
}

static void sweep(replay_t *replay, int64_t until_ns, bool forced)
{
    const int64_t window_ns = replay_instant(replay, replay->analysis->pub.until_ns);

    while (replay->event_count > 0) {
        transit_t *transit = replay->events[0].transit;
        const int64_t at_ns = replay->events[0].key / 2;
        const bool must = forced || replay->event_count >= MAX_TRANSITS;
        player_t *actor = actor_of(transit);

        if (at_ns > until_ns && replay->event_count < MAX_TRANSITS) {
            break;
        }
        if (at_ns > window_ns) {
            retire(replay, transit);
            continue;
        }
        if (NULL != actor && actor->heard_ns <= at_ns) {
            if (!must) {
                break;
            }
            timed_steps_guess(replay, actor, at_ns + 1);
        }
        if (completes_next(transit)) {
            complete(replay, transit);
        } else {
            take_stage(replay, transit);
        }
        if (STAGE_OVER == transit->stage && !transit->completes) {
            retire(replay, transit);
        } else {
            const int64_t next_ns
                = completes_next(transit) ? transit->complete_ns : stage_ns(transit);
            sift_down(replay, (event_t){2 * MAX(next_ns, at_ns), transit});
        }
    }
}

void timed_transits_force(replay_t *replay, int64_t until_ns)
{
    sweep(replay, until_ns, true);
}

/*
 * A collective with a root passes on what it receives. The others exchange: they post a receive,
 * send and then wait, so what had come already is not needed for the send.
 */
static bool is_early(const transit_t *transit, const timed_message_t *message)
{
    static const char *const rooted[] = {"MPI_Bcast",   "MPI_Reduce",   "MPI_Gather", "MPI_Gatherv",
                                         "MPI_Scatter", "MPI_Scatterv", "MPI_Scan",   "MPI_Exscan"};
    bool early
        = message->collective && !transit->handshake
          && (0 != message->arrived_ns ? message->arrived_ns < message->recv_posted_ns
                                       : transit->delivered_ns - transit->posted_ns < RANK_SKEW_NS);

    for (size_t i = 0; early && i < sizeof(rooted) / sizeof(rooted[0]); i++) {
        early = 0 != strcmp(message->call, rooted[i]);
    }
    return early;
}

static void find_protocol(transit_t *transit, const timed_message_t *message)
{
    const timed_protocol_t protocol = message->protocol;
    const bool large = message->bytes > MAX_EAGER_BYTES;
    const bool after_delivery = transit->complete_ns >= transit->delivered_ns;
    const bool after_posting = transit->complete_ns >= transit->posted_ns;

    if (TIMED_PROTOCOL_UNKNOWN == protocol) {
        transit->handshake = large && after_posting;
        transit->confirmed = after_delivery
                             && (large || NULL != strstr(message->call, "Ssend")
                                 || NULL != strstr(message->call, "Issend"));
    } else if (TIMED_PROTOCOL_EAGER != protocol && TIMED_PROTOCOL_SELF != protocol) {
        /* A small synchronous send has all of its bytes in the header. */
        transit->handshake = TIMED_PROTOCOL_RNDV != protocol || 0 != message->resumed_ns || large;
        transit->sender_resumes = TIMED_PROTOCOL_GET != protocol && 0 != message->resumed_ns;
        transit->has_trailer = TIMED_PROTOCOL_PUT == protocol;
        transit->confirmed = !transit->handshake || (after_delivery && !transit->sender_resumes);
    }
}

static void describe(const replay_t *replay, transit_t *transit, const timed_message_t *message)
{
    const int64_t latency_ns = NULL == transit->gauge ? 0 : (int64_t) transit->gauge->latency_ns;
    const int64_t issued_ns = transit->issued_ns = replay_instant(replay, message->issued_ns);
    const int64_t wire_ns = replay_instant(replay, message->wire_ns);

    transit->posted_ns = replay_instant(replay, message->recv_posted_ns);
    transit->delivered_ns = MAX(replay_instant(replay, message->delivered_ns), issued_ns);
    transit->complete_ns = MAX(replay_instant(replay, message->complete_ns), issued_ns);
    transit->stamped
        = TIMED_WIRE_KERNEL == message->wire_source || TIMED_WIRE_NIC == message->wire_source;
    transit->left_ns = transit->stamped ? MIN(wire_ns, transit->delivered_ns)
                       : TIMED_WIRE_BOUND == message->wire_source
                           ? MIN(wire_ns, transit->delivered_ns - latency_ns)
                           : transit->delivered_ns - latency_ns;
    transit->left_ns = MAX(transit->left_ns, issued_ns);
    find_protocol(transit, message);
    transit->early = is_early(transit, message);
    transit->completes = 0 != message->complete_ns
                         && (NULL != transit->gauge || transit->handshake || transit->confirmed
                             || transit->complete_ns - issued_ns > MAX_COPY_NS);
    if (transit->handshake) {
        transit->answer_seen = 0 != message->arrived_ns;
        const int64_t header_ns = transit->answer_seen ? replay_instant(replay, message->arrived_ns)
                                                       : issued_ns + latency_ns;
        transit->answered_ns
            = MIN(MAX(MAX(header_ns, transit->posted_ns), issued_ns), transit->left_ns);
        const int64_t resumed_ns = transit->sender_resumes
                                       ? replay_instant(replay, message->resumed_ns)
                                       : transit->answered_ns + latency_ns;
        transit->resumed_ns = MIN(MAX(resumed_ns, transit->answered_ns), transit->left_ns);
    }
}

static transit_t *new_transit(replay_t *replay)
{
    transit_t *transit = replay->spare;

    if (NULL == replay->recent_ns) {
        replay->recent_room = ROW_DISORDER + 2 * replay->analysis->pub.rank_count;
        replay->recent_ns = calloc(replay->recent_room, sizeof(int64_t));
    }
    if (replay->event_count == replay->event_room) {
        event_t *events
            = reallocarray(replay->events, 2 * replay->event_room + 64, sizeof(*events));
        if (NULL == events) {
            return NULL;
        }
        replay->events = events;
        replay->event_room = 2 * replay->event_room + 64;
    }
    if (NULL == replay->recent_ns) {
        return NULL;
    }
    if (NULL == transit) {
        return malloc(sizeof(*transit) + 2 * replay->lane_count * sizeof(double));
    }
    replay->spare = transit->next_spare;
    return transit;
}

void timed_transits_add(replay_t *replay, const rank_t *sender, const rank_t *receiver,
                        const timed_message_t *message)
{
    const timed_analysis_t *pub = &replay->analysis->pub;

    if (message->issued_ns > pub->until_ns
        || MAX(MAX(message->issued_ns, message->complete_ns), message->delivered_ns)
               < pub->since_ns) {
        return;
    }
    if (NULL == sender || NULL == receiver || 0 == message->issued_ns
        || 0 == message->delivered_ns) {
        replay->unpaired++;
        return;
    }
    player_t *from = timed_replay_player(replay, sender);
    player_t *to = timed_replay_player(replay, receiver);
    transit_t *transit = NULL == from || NULL == to ? NULL : new_transit(replay);
    if (!allocated(replay->analysis, NULL != transit)) {
        return;
    }
    *transit = (transit_t){.sender = from,
                           .receiver = to,
                           .from = message->message.sender,
                           .to = message->message.receiver,
                           .tag = message->tag,
                           .bytes = (double) message->bytes,
                           .collective = message->collective};
    if (sender->pub.host != receiver->pub.host) {
        transit->gauge = timed_replay_gauge(replay, sender->pub.host);
        replay->network_messages++;
        replay->large_bytes += message->bytes > PACKET_BYTES ? transit->bytes : 0;
    }
    describe(replay, transit, message);
    push(replay, (event_t){2 * transit->issued_ns + 1, transit});

    int64_t *recent_ns = &replay->recent_ns[replay->message_count++ % replay->recent_room];
    const int64_t settled_ns = *recent_ns;
    *recent_ns = transit->issued_ns;
    sweep(replay, settled_ns - 1, false);
}

void timed_transits_clear(replay_t *replay)
{
    for (size_t i = 0; i < replay->event_count; i++) {
        free(replay->events[i].transit);
    }
    for (transit_t *transit; NULL != (transit = replay->spare); free(transit)) {
        replay->spare = transit->next_spare;
    }
    free(replay->events);
    free(replay->recent_ns);
}
