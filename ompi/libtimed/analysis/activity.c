/* For each rank and rail, when it was busy and how long fragments waited; and each rank's peers. */
#include "analysis.h"
#include "histogram.h"
#include "strip.h"

/* Lost records are looked for only where a rank has been silent for this long. */
#define HOLE_NS (10 * TIMED_MIN_GAP_NS)

typedef struct activity {
    timed_strip_t strip;
    timed_histogram_t recent; /* Posted to wire, in the present period. */
    timed_histogram_t earlier;
} activity_t;

bool timed_activity_open(analysis_t *analysis, use_t *use)
{
    use->activity = calloc(1, sizeof(*use->activity));
    if (!allocated(analysis, NULL != use->activity)) {
        return false;
    }
    timed_strip_init(&use->activity->strip, analysis->pub.since_ns, analysis->options.strip_ns);
    use->pub.strip = &use->activity->strip;
    return true;
}

/* What was in the rings before a live analysis began belongs to the totals, but to no period. */
static bool is_past(const analysis_t *analysis, int64_t at_ns)
{
    return analysis->options.live && at_ns < analysis->opened_ns;
}

static void add(const analysis_t *analysis, timed_counter_t *counter, uint64_t amount,
                int64_t at_ns)
{
    counter->total += amount;
    counter->before += is_past(analysis, at_ns) ? amount : 0;
}

/* Returns NULL once there are too many pairs. */
static timed_peer_t *peer_of(analysis_t *analysis, rank_t *rank, int32_t number)
{
    number = MAX(number, TIMED_NO_RANK);
    const uint64_t key = (uint64_t) rank->pub.row.index << 32 | (uint32_t) number;
    timed_peer_t *peer = timed_map_get(&analysis->peers, key);

    if (NULL != peer || analysis->pub.pairs >= TIMED_MAX_PAIRS) {
        return peer;
    }
    peer = calloc(1, sizeof(*peer));
    if (!allocated(analysis, NULL != peer)
        || !APPEND(analysis, rank->pub.peers, rank->pub.peer_count, peer)) {
        free(peer);
        return NULL;
    }
    peer->rank = number;
    analysis->pub.pairs++;
    allocated(analysis, 0 == timed_map_put(&analysis->peers, key, peer));
    return peer;
}

void timed_activity_take_peer(analysis_t *analysis, rank_t *rank, const timed_total_t *total)
{
    timed_peer_t *peer = peer_of(analysis, rank, total->number);

    if (NULL != peer) {
        raise_total(&peer->received_messages, total->count[0]);
        raise_total(&peer->received_bytes, total->bytes[0]);
        raise_total(&peer->sent_messages, total->count[1]);
        raise_total(&peer->sent_bytes, total->bytes[1]);
    }
}

void timed_activity_add_busy(const analysis_t *analysis, use_t *use, int64_t from_ns, int64_t to_ns)
{
    use->pub.used = true;
    if (from_ns <= analysis->pub.until_ns && to_ns >= analysis->pub.since_ns) {
        timed_strip_add_busy(&use->activity->strip, from_ns, MIN(to_ns, analysis->pub.until_ns));
    }
}

static void add_blind(const analysis_t *analysis, const rank_t *rank, int64_t until_ns)
{
    EACH_USE (use, rank) {
        timed_strip_add_blind(&use->activity->strip, rank->last_fragment_ns,
                              MIN(until_ns, analysis->pub.until_ns));
    }
}

void timed_activity_place_loss(const analysis_t *analysis, rank_t *rank, int64_t until_ns)
{
    const uint64_t lost = timed_reader_rank(analysis->pub.reader, rank->pub.row.index)->lost;

    if (lost > rank->placed_lost) {
        add_blind(analysis, rank, until_ns);
    }
    rank->placed_lost = lost;
}

static bool begins_message(const timed_fragment_t *fragment)
{
    if (TIMED_KIND_OTHER == fragment->kind) {
        /* An MTL sends whole messages, which have names only where calls are recorded. */
        return 0 != fragment->message.comm
               || (TIMED_CLASS_DATA == fragment->class_ && 0 == strncmp("cm:", fragment->btl, 3));
    }
    return TIMED_KIND_MATCH == fragment->kind || TIMED_KIND_RNDV == fragment->kind
           || TIMED_KIND_RGET == fragment->kind;
}

static void add_sent(analysis_t *analysis, rank_t *rank, use_t *use,
                     const timed_fragment_t *fragment, int64_t posted_ns, int64_t delay_ns)
{
    const int64_t wire_ns = posted_ns + delay_ns;
    const bool first = begins_message(fragment);
    timed_peer_t *peer = peer_of(analysis, rank, fragment->peer);
    activity_t *activity = use->activity;

    add(analysis, &use->pub.messages, first, posted_ns);
    if (delay_ns >= 0) {
        timed_histogram_add(is_past(analysis, wire_ns) ? &activity->earlier : &activity->recent,
                            delay_ns);
    }
    if (NULL == peer) {
        return;
    }
    peer->uses |= (uint64_t) ('\0' != *fragment->rail) << use->index % 64;
    add(analysis, &peer->sent_fragments[TIMED_CLASS_DATA == fragment->class_], 1, posted_ns);
    if (!rank->pub.row.has_calls) {
        add(analysis, &peer->sent_messages, first, posted_ns);
        add(analysis, &peer->sent_bytes, fragment->bytes, posted_ns);
    }
    if (delay_ns >= 0) {
        add(analysis, &peer->delays, 1, wire_ns);
        add(analysis, &peer->delay_sum_ns, (uint64_t) delay_ns, wire_ns);
        peer->max_delay_ns = MAX(peer->max_delay_ns, delay_ns);
    }
}

void timed_activity_add_fragment(analysis_t *analysis, rank_t *rank, use_t *use,
                                 const timed_fragment_t *fragment, int64_t delay_ns)
{
    const bool sent = TIMED_OP_RECV != fragment->op;
    /* On shared memory a send completes when its peer hands the buffer back, long after it left. */
    const bool left = use->local && TIMED_OP_SEND == fragment->op && 0 != fragment->wire_ns;
    const int64_t from_ns
        = clamp_instant(analysis, sent ? fragment->posted_ns : fragment->complete_ns);
    const int64_t to_ns
        = clamp_instant(analysis, MAX(fragment->wire_ns, left ? 0 : fragment->complete_ns));

    if (from_ns - rank->last_fragment_ns >= HOLE_NS) {
        timed_activity_place_loss(analysis, rank, from_ns);
    }
    rank->last_fragment_ns = MAX(rank->last_fragment_ns, from_ns);
    timed_activity_add_busy(analysis, use, from_ns, MAX(from_ns, to_ns));
    if (sent && in_window(analysis, from_ns)) {
        add_sent(analysis, rank, use, fragment, from_ns, delay_ns);
    }
}

static void add_to_pair(analysis_t *analysis, rank_t *rank, const timed_message_t *message, bool in,
                        int64_t at_ns)
{
    const int32_t other = in ? message->message.sender : message->message.receiver;

    at_ns = clamp_instant(analysis, at_ns);
    timed_peer_t *peer = in_window(analysis, at_ns) ? peer_of(analysis, rank, other) : NULL;
    if (NULL != peer) {
        add(analysis, in ? &peer->received_messages : &peer->sent_messages, 1, at_ns);
        add(analysis, in ? &peer->received_bytes : &peer->sent_bytes, message->bytes, at_ns);
    }
}

/* The target of a put or a get has no fragment for it, and its rail is busy all the same. */
static void add_passive_side(const analysis_t *analysis, const rank_t *rank,
                             const timed_message_t *message)
{
    const int64_t from_ns
        = MAX(message->started_ns, MAX(message->arrived_ns, message->recv_posted_ns));

    EACH_USE (use, rank) {
        if (0 != from_ns && 0 != message->delivered_ns
            && 0 == strcmp(message->rail, use->pub.rail->name)) {
            timed_activity_add_busy(analysis, use, clamp_instant(analysis, from_ns),
                                    clamp_instant(analysis, message->delivered_ns));
        }
    }
}

void timed_activity_add_message(analysis_t *analysis, rank_t *sender, rank_t *receiver,
                                const timed_message_t *message)
{
    const int64_t sent_ns = 0 != message->started_ns ? message->started_ns : message->issued_ns;

    if (NULL != sender && 0 != sent_ns) {
        add_to_pair(analysis, sender, message, false, sent_ns);
        if (TIMED_PROTOCOL_GET == message->protocol && 0 != message->recv_posted_ns) {
            add_passive_side(analysis, sender, message);
        }
    }
    if (NULL != receiver && 0 != message->delivered_ns) {
        add_to_pair(analysis, receiver, message, true, message->delivered_ns);
        if (TIMED_PROTOCOL_PUT == message->protocol) {
            add_passive_side(analysis, receiver, message);
        }
    }
}

static timed_delays_t delays_of(const timed_histogram_t *histogram)
{
    return (timed_delays_t){.known = histogram->count > 0,
                            .median_ns = timed_histogram_percentile(histogram, 50),
                            .p99_ns = timed_histogram_percentile(histogram, 99)};
}

static void refresh_peer(timed_peer_t *peer)
{
    end_period(&peer->sent_fragments[TIMED_CLASS_CONTROL]);
    end_period(&peer->sent_fragments[TIMED_CLASS_DATA]);
    end_period(&peer->sent_bytes);
    end_period(&peer->sent_messages);
    end_period(&peer->received_bytes);
    end_period(&peer->received_messages);
    end_period(&peer->delays);
    end_period(&peer->delay_sum_ns);
}

void timed_activity_refresh(analysis_t *analysis)
{
    EACH_RANK (rank, analysis) {
        if (analysis->caught_up) {
            timed_activity_place_loss(analysis, rank, analysis->pub.now_ns);
        }
        if (!analysis->pub.live && TIMED_CUT_NONE != rank->pub.row.cut) {
            add_blind(analysis, rank, analysis->pub.now_ns);
        }
        EACH_USE (use, rank) {
            activity_t *activity = use->activity;

            end_period(&use->pub.messages);
            timed_histogram_merge(&activity->earlier, &activity->recent);
            use->pub.delays = delays_of(&activity->earlier);
            use->pub.period_delays = delays_of(&activity->recent);
            activity->recent = (timed_histogram_t){0};
        }
        for (size_t i = 0; i < rank->pub.peer_count; i++) {
            refresh_peer(rank->pub.peers[i]);
        }
    }
}
