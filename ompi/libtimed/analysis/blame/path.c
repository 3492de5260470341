/*
 * Walks the critical path backwards. In a call it takes the hop that came last. If that was posted
 * after the call began, the path goes on at the rank that posted it. If not, an ideal network would
 * have left this rank nothing to wait for, and the path stays.
 */
#include "blame.h"

/* A rank sees the hops that have piled up in any order, so the last is looked for among so many. */
#define SEEN_TOGETHER 64

/* A shorter collective waited for nobody, and is not worth a search of all ranks. */
#define MIN_COLLECTIVE_NS 50000

typedef struct {
    analysis_t *analysis;
    int64_t from_ns; /* Only this span is charged. */
    int64_t to_ns;
    rank_t *rank;
    int64_t at_ns;
} walk_t;

/* Moves back to an instant. Returns the time that counts, less what the rank had no core for. */
static double step_back(walk_t *walk, int64_t back_ns, const doing_t *doing)
{
    const int64_t from_ns = MAX(back_ns, walk->from_ns);
    const int64_t to_ns = MIN(walk->at_ns, walk->to_ns);

    walk->at_ns = MIN(walk->at_ns, back_ns);
    if (to_ns <= from_ns) {
        return 0;
    }
    const double lost_ns
        = NULL == doing ? 0
                        : timed_cores_lost_ns(walk->analysis, walk->rank, from_ns, to_ns, *doing);
    walk->rank->blame.starved_ns += lost_ns;
    walk->analysis->blame.starved_work_ns
        += NULL != doing && DOING_PATH_WORK == *doing ? lost_ns : 0;
    return (double) (to_ns - from_ns) - lost_ns;
}

static double pass(walk_t *walk, int64_t back_ns)
{
    return step_back(walk, back_ns, NULL);
}

static double pass_doing(walk_t *walk, int64_t back_ns, doing_t doing)
{
    return step_back(walk, back_ns, &doing);
}

static void pass_work(walk_t *walk, const timed_past_call_t *next)
{
    span_t *longest = &walk->rank->blame.longest_work;
    const double work_ns = pass_doing(walk, next[-1].end_ns, DOING_PATH_WORK);
    stint_t *stint = timed_stretch_stint(walk->analysis, walk->rank, next->group);

    walk->analysis->blame.path_work_ns += work_ns;
    if (NULL != stint) {
        stint->path_ns += work_ns;
    }
    if (work_ns > 0 && next->begin_ns - next[-1].end_ns > longest->to_ns - longest->from_ns) {
        *longest = (span_t){next[-1].end_ns, next->begin_ns};
    }
}

static size_t hops_seen_by(const rank_blame_t *blame, int64_t until_ns)
{
    size_t low = 0;

    for (size_t high = blame->hop_count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (blame->hops[middle].seen_ns <= until_ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Of the hops that the call had seen by now, returns the one that left last, or NULL. */
static const hop_t *last_hop(const walk_t *walk, const timed_past_call_t *call)
{
    const rank_blame_t *blame = &walk->rank->blame;
    const size_t seen
        = hops_seen_by(blame, walk->at_ns + (walk->at_ns == call->end_ns ? RANK_SKEW_NS : 0));
    const hop_t *last = NULL;

    for (size_t i = seen; i > 0 && seen - i < SEEN_TOGETHER; i--) {
        const hop_t *hop = &blame->hops[i - 1];

        if (hop->seen_ns <= call->begin_ns || (NULL != last && hop->seen_ns <= last->left_ns)) {
            break;
        }
        if (hop->posted_ns < walk->at_ns && (NULL == last || hop->left_ns > last->left_ns)) {
            last = hop;
        }
    }
    return last;
}

static void charge_link(walk_t *walk, link_t *link, double time_ns)
{
    walk->analysis->blame.cost_ns[NULL == link ? BLAME_MPI : BLAME_LINKS] += time_ns;
    if (NULL != link) {
        link->cost_ns += (int64_t) time_ns;
    }
}

static void charge_queue(walk_t *walk, const hop_t *hop, double time_ns)
{
    rank_t *sender = rank_at(walk->analysis, hop->from);

    charge_link(walk, hop->link, time_ns);
    if (NULL == hop->link || 0 == time_ns) {
        return;
    }
    hop->link->queued_ns += (int64_t) time_ns;
    sender->blame.queued_ns += time_ns;
    walk->analysis->blame.cost_ns[BLAME_SOCKET_QUEUE] += time_ns;

    const timed_past_call_t *send = timed_history_begun_by(&sender->history, hop->posted_ns);
    stint_t *stint = NULL == send ? NULL : timed_stretch_stint(walk->analysis, sender, send->group);
    if (NULL != stint) {
        stint->queued_ns += time_ns;
    }
}

static void note_receiving(walk_t *walk, const timed_past_call_t *call, double time_ns)
{
    if (TIMED_ROLE_RECV == call->role || TIMED_ROLE_RECV_START == call->role
        || TIMED_ROLE_PROBE == call->role) {
        walk->rank->blame.receiving_ns += time_ns;
    } else if (TIMED_ROLE_COLLECTIVE == call->role) {
        walk->rank->blame.collecting_ns += time_ns;
    }
}

static void pass_own(walk_t *walk, const timed_past_call_t *call, int64_t back_ns)
{
    if (call->is_blind) {
        walk->analysis->blame.cost_ns[BLAME_UNTOLD] += pass(walk, back_ns);
        return;
    }
    const double own_ns = pass_doing(walk, back_ns, DOING_CALL);

    walk->analysis->blame.cost_ns[BLAME_MPI] += own_ns;
    note_receiving(walk, call, own_ns);
}

/* A call that sends before it has seen anything was not waiting until then, but preparing. */
static int64_t prepared_ns(const rank_t *rank, const timed_past_call_t *call)
{
    return call->sent_ns > call->begin_ns
                   && hops_seen_by(&rank->blame, call->begin_ns)
                          == hops_seen_by(&rank->blame, call->sent_ns)
               ? call->sent_ns
               : call->begin_ns;
}

/* Passes the time from when a hop had left until it was seen. */
static void pass_tail(walk_t *walk, const timed_past_call_t *call, link_t *link, int64_t left_ns)
{
    const int64_t tail_ns = walk->at_ns - left_ns;
    const int64_t busy_ns = MIN(prepared_ns(walk->rank, call), walk->at_ns) - left_ns;
    const double awake_ns = pass_doing(walk, left_ns, DOING_NOT_ANSWERING);
    const double own_ns
        = NULL == link ? awake_ns : awake_ns * (double) MAX(busy_ns, 0) / (double) MAX(tail_ns, 1);

    charge_link(walk, link, awake_ns - own_ns);
    charge_link(walk, NULL, own_ns);
    note_receiving(walk, call, own_ns);
}

/*
 * A handshake's step may lie behind messages that come after its own, so only now does that show.
 * An answer takes the other direction than its message.
 */
static hop_t with_queue(const walk_t *walk, hop_t hop)
{
    const bulk_t *bulk = hop.is_step && hop.left_ns - hop.posted_ns >= MIN_QUEUE_NS
                             ? timed_stretch_bulk_at(rank_at(walk->analysis, hop.from),
                                                     walk->rank->pub.row.index, hop.posted_ns)
                             : NULL;

    if (NULL != bulk) {
        hop.queued_ns = MIN(bulk->to_ns, hop.left_ns);
        hop.link = bulk->link;
    }
    return hop;
}

static void pass_hop(walk_t *walk, const timed_past_call_t *call, const hop_t *hop)
{
    rank_t *from = rank_at(walk->analysis, hop->from);
    const int64_t back_ns = MAX(hop->posted_ns, call->begin_ns);

    pass_own(walk, call, hop->seen_ns);
    pass_tail(walk, call, hop->link, MAX(hop->left_ns, back_ns));
    charge_link(walk, hop->link, pass(walk, MAX(hop->queued_ns, back_ns)));

    charge_queue(walk, hop, pass(walk, back_ns));
    if (hop->posted_ns > call->begin_ns) {
        from->blame.path_held_ns += hop->seen_ns <= walk->to_ns ? (double) hop->held_ns : 0;
        walk->rank = from;
    }
}

/* A collective whose messages are not seen waited for the member that entered it last. */
static bool pass_to_last_member(walk_t *walk, const timed_past_call_t *call)
{
    int64_t entered_ns = call->begin_ns;
    rank_t *last = NULL;

    if (0 == call->comm_id || call->has_messages || walk->at_ns != call->end_ns
        || call->end_ns - call->begin_ns < MIN_COLLECTIVE_NS) {
        return false;
    }
    EACH_RANK (rank, walk->analysis) {
        const timed_past_call_t *its = timed_history_begun_by(&rank->history, call->end_ns - 1);
        const char *name = walk->analysis->pub.groups[call->group].call;

        /* It may have left already, and have begun other calls. */
        for (int back = 0; NULL != its && back < SEEN_TOGETHER && its->begin_ns > entered_ns;
             back++, its = its == rank->history.calls ? NULL : its - 1) {
            if (its->comm_id == call->comm_id
                && 0 == strcmp(name, walk->analysis->pub.groups[its->group].call)
                && its->end_ns - call->end_ns <= call->end_ns - call->begin_ns) {
                entered_ns = its->begin_ns;
                last = rank;
            }
        }
    }
    if (NULL != last) {
        pass_own(walk, call, entered_ns);
        walk->rank = last;
    }
    return NULL != last;
}

static void pass_call(walk_t *walk, const timed_past_call_t *call)
{
    const hop_t *hop = last_hop(walk, call);

    if (NULL != hop) {
        const hop_t queued = with_queue(walk, *hop);
        pass_hop(walk, call, &queued);
    } else if (call->begin_ns == walk->analysis->options.since_ns
               || call->end_ns == walk->analysis->pub.until_ns) {
        /* The window cuts it, and leaves out the messages that it may have waited for. */
        walk->analysis->blame.cost_ns[BLAME_UNTOLD] += pass(walk, call->begin_ns);
    } else if (!pass_to_last_member(walk, call)) {
        pass_own(walk, call, call->begin_ns);
    }
}

void timed_path_walk(analysis_t *analysis, rank_t *rank, int64_t at_ns, int64_t from_ns,
                     int64_t to_ns)
{
    walk_t walk = {analysis, from_ns, to_ns, rank, at_ns};

    /* Each turn moves back by a nanosecond or more. */
    while (walk.at_ns > from_ns) {
        const timed_history_t *history = &walk.rank->history;
        const timed_past_call_t *call = timed_history_begun_by(history, walk.at_ns - 1);

        if (NULL != call && walk.at_ns <= call->end_ns) {
            pass_call(&walk, call);
        } else if (NULL != call && call + 1 < history->calls + history->count
                   && !call[1].after_loss) {
            pass_work(&walk, call + 1);
        } else {
            analysis->blame.cost_ns[BLAME_UNTOLD]
                += pass(&walk, NULL == call ? from_ns : call->end_ns);
        }
    }
}
