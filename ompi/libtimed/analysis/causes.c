/* Finds who waited for a message, and for which step of it. blame/ says what led to that. */
#include "blame/blame.h"

/* A message is small beside those ahead of it, if they take this share of its time in the socket.
 */
#define URGENT_SHARE 0.8

/* Ranks leave MPI_Init at different times, so one whose first call is this late is not late. */
#define INIT_SKEW_NS 250000000

/* Shorter waits count, but are not worth their room in the timeline. */
#define MIN_MARK_NS 20000

/* A send of this size and of unknown protocol may be only a copy, and so no wait for the network.
 */
#define MAX_EAGER_BYTES 65536

/* A receiver that spent this share of a span outside MPI was away for all of it. */
#define AWAY_SHARE 0.9

/* One end of a message, and what it has lost so far. */
typedef struct {
    analysis_t *analysis;
    const timed_message_t *message;
    rank_t *rank;
    rank_t *other;
    int64_t lost_ns;
    bool urgent; /* It needed the message sooner than the bytes that were ahead of it. */
} end_t;

static void charge(end_t *end, const timed_past_call_t *call, timed_cause_t cause,
                   const mark_t *span, int64_t lost_ns)
{
    analysis_t *analysis = end->analysis;

    end->lost_ns += lost_ns;
    end->rank->pub.lost_ns[cause] += lost_ns;
    end->other->pub.caused_ns[cause] += lost_ns;
    analysis->pub.groups[call->group].lost_ns[cause] += lost_ns;
    if (lost_ns > analysis->longest[cause].lost_ns
        && (TIMED_CAUSE_SOCKET_QUEUE != cause || end->urgent)) {
        analysis->longest[cause] = (wait_t){.from_ns = span->from_ns,
                                            .to_ns = span->to_ns,
                                            .lost_ns = lost_ns,
                                            .rank = end->rank->pub.row.rank,
                                            .peer = span->peer,
                                            .group = call->group,
                                            .sends = span->peer == end->message->message.receiver,
                                            .bytes = end->message->bytes,
                                            .protocol = end->message->protocol};
    }
}

/* A rank is to blame only for the time that it spent outside MPI. The rest has an earlier cause. */
static void explain(end_t *end, const timed_past_call_t *call, timed_cause_t cause, int64_t from_ns,
                    int64_t to_ns)
{
    const mark_t mark
        = {.kind = TIMED_CAUSE_SOCKET_QUEUE == cause ? TIMED_MARK_QUEUE : TIMED_MARK_LATE,
           .from_ns = from_ns,
           .to_ns = to_ns,
           .group = call->group,
           .peer = end->other->pub.row.rank,
           .amount = end->message->bytes};
    int64_t lost_ns = to_ns - from_ns;

    if (lost_ns <= 0) {
        return;
    }
    if (cause <= TIMED_CAUSE_LATE_COLLECTIVE) {
        lost_ns = timed_history_outside_ns(&end->other->history, from_ns, to_ns);
        charge(end, call, TIMED_CAUSE_HELD_UP, &mark, to_ns - from_ns - lost_ns);
    }
    charge(end, call, cause, &mark, lost_ns);
    if (TIMED_CAUSE_TRANSFER != cause && lost_ns >= MIN_MARK_NS) {
        timed_timeline_mark(end->analysis, end->rank->lane, &mark,
                            (double) lost_ns / (double) (to_ns - from_ns));
    }
}

/* Gives a cause to the part of a span that lies in the call and does not have one yet. */
static void claim(end_t *end, timed_past_call_t *call, timed_cause_t cause, int64_t from_ns,
                  int64_t to_ns)
{
    if (NULL == call) {
        return;
    }
    from_ns = MAX(from_ns, call->begin_ns);
    if (end->other->pub.row.lost > 0 || end->other->first_call_ns - from_ns < INIT_SKEW_NS) {
        from_ns = MAX(from_ns, end->other->first_call_ns);
    }
    to_ns = MIN(to_ns, call->end_ns);
    if (to_ns <= from_ns) {
        return;
    }
    if (0 == call->claimed_to_ns) {
        call->claimed_from_ns = call->claimed_to_ns = to_ns;
    }
    explain(end, call, cause, from_ns, MIN(to_ns, call->claimed_from_ns));
    explain(end, call, cause, MAX(from_ns, call->claimed_to_ns), to_ns);
    call->claimed_from_ns = MIN(call->claimed_from_ns, from_ns);
    call->claimed_to_ns = MAX(call->claimed_to_ns, to_ns);
}

/*
 * Returns the call that the rank was in, if it can have been waiting there for this message.
 * `own` is the role of a blocking call for one message, which for this one began at `begun_ns`.
 */
static timed_past_call_t *waiting_call(const end_t *end, int64_t at_ns, timed_role_t own,
                                       int64_t begun_ns)
{
    timed_past_call_t *call = timed_history_at(&end->rank->history, at_ns - RANK_SKEW_NS);

    switch (NULL == call ? TIMED_ROLE_OTHER : call->role) {
    case TIMED_ROLE_WAIT:
    case TIMED_ROLE_TEST:
        return call;
    case TIMED_ROLE_COLLECTIVE:
    case TIMED_ROLE_COMMUNICATOR:
    case TIMED_ROLE_WINDOW:
    case TIMED_ROLE_FILE:
    case TIMED_ROLE_FILE_CONTROL:
        return end->message->collective ? call : NULL;
    case TIMED_ROLE_PROBE:
        /* What a probe found is received by the next call. */
        return TIMED_ROLE_RECV == own && begun_ns >= call->end_ns
                       && timed_history_outside_ns(&end->rank->history, call->end_ns, begun_ns)
                              >= begun_ns - call->end_ns - RANK_SKEW_NS
                   ? call
                   : NULL;
    case TIMED_ROLE_SEND:
    case TIMED_ROLE_RECV:
        return own == call->role && call->begin_ns <= begun_ns && begun_ns <= call->end_ns ? call
                                                                                           : NULL;
    default:
        return NULL;
    }
}

/* Adds a message to its socket's backlog, and returns what lay ahead of it once it was ready. */
static backlog_t join_backlog(rank_t *sender, const timed_message_t *message, int64_t ready_ns)
{
    const int32_t peer = message->message.receiver;
    backlog_t *backlog = &sender->backlogs[(uint32_t) peer % BACKLOGS];
    backlog_t ahead = {.to_ns = ready_ns};
    backlog_t own = {.peer = peer,
                     .from_ns = ready_ns,
                     .to_ns = message->wire_ns,
                     .asked_ns = 0 == message->recv_posted_ns ? INT64_MAX : message->recv_posted_ns,
                     .collective = message->collective};

    if (peer == backlog->peer && ready_ns <= backlog->to_ns) {
        if (ready_ns < backlog->from_ns) {
            return ahead;
        }
        ahead = *backlog;
        ahead.to_ns = MAX(MIN(ahead.to_ns, message->wire_ns), ready_ns);
        own.from_ns = backlog->from_ns;
        own.to_ns = MAX(own.to_ns, backlog->to_ns);
        own.collective &= backlog->collective;
    }
    *backlog = own;
    return ahead;
}

static bool is_stamped(const timed_message_t *message)
{
    return TIMED_WIRE_KERNEL == message->wire_source || TIMED_WIRE_NIC == message->wire_source
           || TIMED_WIRE_QUEUED == message->wire_source;
}

/* Whether another order of sends would have served the receiver sooner. */
static bool is_urgent(const end_t *receiver, const backlog_t *ahead, int64_t ready_ns)
{
    const timed_message_t *message = receiver->message;
    const timed_past_call_t *call
        = timed_history_at(&receiver->rank->history, message->delivered_ns - RANK_SKEW_NS);

    if (NULL == call || ahead->to_ns - ready_ns < MIN_QUEUE_NS
        || (message->collective && ahead->collective)) {
        return false;
    }
    /* Bytes that had been asked for may be needed as soon, unless they are far more. */
    return ahead->asked_ns > message->delivered_ns
           || ((double) (ahead->to_ns - ready_ns)
                   >= URGENT_SHARE * (double) (message->wire_ns - ready_ns)
               && 0 != strcmp("MPI_Waitall", receiver->analysis->pub.groups[call->group].call)
               && 0 != strcmp("MPI_Testall", receiver->analysis->pub.groups[call->group].call));
}

/* The part of a span in which the receiver had not asked for the message, or was outside MPI. */
static int64_t unattended_ns(const rank_t *receiver, const timed_message_t *message,
                             int64_t from_ns, int64_t to_ns)
{
    const int64_t asked_ns = MIN(MAX(from_ns, message->recv_posted_ns), to_ns);
    return to_ns <= from_ns
               ? 0
               : asked_ns - from_ns + timed_history_outside_ns(&receiver->history, asked_ns, to_ns);
}

/* The call stands in for a first fragment that the PML does not show. */
static int64_t started_ns(const timed_message_t *message)
{
    return 0 != message->started_ns ? message->started_ns : message->issued_ns;
}

static void split(analysis_t *analysis, const rank_t *receiver, const timed_message_t *message,
                  int64_t ready_ns, int64_t queued_ns)
{
    const int64_t left_ns = MAX(message->wire_ns, ready_ns);
    int64_t phases_ns[TIMED_PHASES] = {
        [TIMED_PHASE_MPI] = MAX(started_ns(message) - message->issued_ns, 0),
        [TIMED_PHASE_QUEUED] = queued_ns,
        [TIMED_PHASE_RECEIVER] = unattended_ns(receiver, message, started_ns(message), ready_ns)
                                 + unattended_ns(receiver, message, left_ns, message->delivered_ns),
    };
    phases_ns[TIMED_PHASE_WIRE]
        = MAX(message->delivered_ns - started_ns(message) - phases_ns[TIMED_PHASE_QUEUED]
                  - phases_ns[TIMED_PHASE_RECEIVER],
              0);
    timed_sizes_add(analysis, message, phases_ns);
}

/* Returns the call in which the receiver can have waited for the message to be sent. */
static timed_past_call_t *awaiting_call(const end_t *receiver)
{
    const timed_message_t *message = receiver->message;
    const int64_t asked_ns = message->recv_posted_ns;

    if (0 != message->arrived_ns) {
        return waiting_call(receiver, message->arrived_ns, TIMED_ROLE_RECV, asked_ns);
    }
    return waiting_call(receiver,
                        asked_ns > message->issued_ns ? message->issued_ns : message->delivered_ns,
                        TIMED_ROLE_RECV, asked_ns);
}

/* Whether it had come before its receive was called, as far as that shows. */
static bool was_there(const timed_message_t *message)
{
    if (0 != message->arrived_ns) {
        return TIMED_PROTOCOL_EAGER == message->protocol
               && message->arrived_ns < message->recv_posted_ns;
    }
    const int64_t gone_ns = 0 != message->wire_ns ? message->wire_ns : message->complete_ns;
    return 0 != gone_ns && gone_ns < message->recv_posted_ns;
}

/* A receive that was posted in time is still late if its rank is not there to answer. */
static int64_t answered_ns(const end_t *receiver)
{
    const timed_message_t *message = receiver->message;
    timed_history_t *history = &receiver->rank->history;
    const int64_t asked_ns = message->recv_posted_ns;
    const int64_t from_ns = MAX(asked_ns, message->issued_ns);

    if (0 != message->arrived_ns) {
        return asked_ns <= message->arrived_ns
                       && 0 != timed_history_outside_ns(history, from_ns, message->arrived_ns)
                   ? message->arrived_ns
                   : asked_ns;
    }
    /* It was away until the call that delivered the message, and the send ended only then. */
    const timed_past_call_t *call = timed_history_at(history, message->delivered_ns - RANK_SKEW_NS);
    return NULL != call && from_ns < call->begin_ns && call->begin_ns < message->complete_ns
                   && (double) timed_history_outside_ns(history, from_ns, call->begin_ns)
                          >= AWAY_SHARE * (double) (call->begin_ns - from_ns)
               ? call->begin_ns
               : asked_ns;
}

static void judge_sender(end_t *sender, const end_t *receiver, bool stuck)
{
    const timed_message_t *message = sender->message;
    const bool is_known = TIMED_PROTOCOL_UNKNOWN != message->protocol;
    const bool is_eager = TIMED_PROTOCOL_EAGER == message->protocol;

    /*
     * Whatever the protocol, a send that ended before its receive was called did not need it. But
     * shared memory ends all but the smallest eager ones only when the receiver has seen them.
     */
    if (0 == message->complete_ns
        || (is_eager && (message->network || message->complete_ns < message->arrived_ns))
        || (message->by_order && message->complete_ns <= message->recv_posted_ns)) {
        return;
    }
    timed_past_call_t *call
        = waiting_call(sender, message->complete_ns, TIMED_ROLE_SEND, message->issued_ns);
    claim(sender, call,
          message->collective ? TIMED_CAUSE_LATE_COLLECTIVE : TIMED_CAUSE_LATE_RECEIVER,
          message->issued_ns, is_eager ? message->arrived_ns : answered_ns(receiver));
    if (stuck || (message->network && (is_known || message->bytes > MAX_EAGER_BYTES))) {
        claim(sender, call, stuck ? TIMED_CAUSE_SOCKET_QUEUE : TIMED_CAUSE_TRANSFER,
              message->issued_ns, message->complete_ns);
    }
}

/* Its call may have waited for anything, if the other rank's records are missing. */
static void note_blind(const end_t *end, int64_t done_ns)
{
    const timed_rank_t *other = NULL == end->other ? NULL : &end->other->pub.row;
    timed_past_call_t *call
        = NULL == end->rank || 0 == done_ns
              ? NULL
              : timed_history_begun_by(&end->rank->history, done_ns - RANK_SKEW_NS / 2);

    if (NULL != call && done_ns <= call->end_ns + RANK_SKEW_NS
        && (NULL == other || other->lost > 0 || TIMED_CUT_NONE != other->cut)) {
        call->is_blind = true;
    }
}

int64_t timed_causes_judge(analysis_t *analysis, const timed_message_t *message)
{
    end_t sender = {analysis,
                    message,
                    find_rank(analysis, message->message.sender),
                    find_rank(analysis, message->message.receiver),
                    0,
                    false};
    end_t receiver = {analysis, message, sender.other, sender.rank, 0, false};

    if (0 == message->issued_ns) {
        note_blind(&receiver, message->delivered_ns);
    } else if (0 == message->delivered_ns) {
        note_blind(&sender, message->complete_ns);
    }
    if (NULL == sender.rank || NULL == receiver.rank || sender.rank == receiver.rank
        || 0 == message->issued_ns) {
        return 0;
    }
    const int64_t asked_ns = message->recv_posted_ns;
    const int64_t ready_ns
        = TIMED_PROTOCOL_EAGER == message->protocol
              ? started_ns(message)
              : MAX(0 != message->arrived_ns ? message->arrived_ns : started_ns(message), asked_ns);
    const backlog_t ahead = is_stamped(message) ? join_backlog(sender.rank, message, ready_ns)
                                                : (backlog_t){.to_ns = ready_ns};

    if ((!message->by_order && (0 == message->started_ns || 0 == message->arrived_ns))
        || 0 == asked_ns || 0 == message->delivered_ns
        || MAX(message->delivered_ns, message->complete_ns) > analysis->pub.until_ns) {
        return 0;
    }
    const bool is_packet = is_stamped(message) && message->bytes <= PACKET_BYTES;
    const int64_t queued_ns
        = (is_packet ? MAX(message->wire_ns, ready_ns) : ahead.to_ns) - ready_ns;
    const bool stuck = queued_ns >= MIN_QUEUE_NS && 2 * queued_ns >= message->wire_ns - ready_ns;

    receiver.urgent = stuck && is_urgent(&receiver, &ahead, ready_ns);
    timed_hops_add_message(analysis, sender.rank, receiver.rank, message, answered_ns(&receiver),
                           receiver.urgent ? ahead.to_ns : 0);
    split(analysis, receiver.rank, message, ready_ns, queued_ns);

    /* A probe waits for a message before its receive is called. */
    timed_past_call_t *call = awaiting_call(&receiver);
    const int64_t wanted_ns = NULL != call && TIMED_ROLE_PROBE == call->role ? 0 : asked_ns;
    claim(&receiver, call,
          message->collective ? TIMED_CAUSE_LATE_COLLECTIVE : TIMED_CAUSE_LATE_SENDER, wanted_ns,
          message->issued_ns);

    if (stuck || message->network) {
        call = waiting_call(&receiver, message->delivered_ns, TIMED_ROLE_RECV, asked_ns);
        const int64_t from_ns = MAX(started_ns(message), asked_ns);
        if (stuck) {
            claim(&receiver, call, TIMED_CAUSE_SOCKET_QUEUE, from_ns, message->wire_ns);
        }
        if (message->network && !was_there(message)) {
            claim(&receiver, call, TIMED_CAUSE_TRANSFER, from_ns, message->delivered_ns);
        }
    }
    judge_sender(&sender, &receiver, stuck);
    return sender.lost_ns + receiver.lost_ns;
}
