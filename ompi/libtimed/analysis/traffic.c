/* Counts messages, and keeps each until the calls around it have been seen. */
#include "links.h"

/* When this many are kept, the oldest is judged by the calls that have returned. */
#define MAX_PENDING (1 << 16)

typedef struct pending {
    size_t taken;
    size_t added;
    timed_message_t messages[MAX_PENDING]; /* Their text is gone. */
} pending_t;

bool timed_traffic_begin(analysis_t *analysis)
{
    analysis->pending = calloc(1, sizeof(*analysis->pending));
    return NULL != analysis->pending;
}

static bool has_passed(const rank_t *rank, int64_t at_ns)
{
    return NULL == rank || rank->left_mpi_ns >= at_ns;
}

static void judge_pending(analysis_t *analysis, size_t room, int64_t until_ns)
{
    pending_t *pending = analysis->pending;

    for (; pending->taken < pending->added; pending->taken++) {
        const timed_message_t *message = &pending->messages[pending->taken % MAX_PENDING];
        if (pending->added - pending->taken <= room && message->issued_ns >= until_ns
            && !(has_passed(find_rank(analysis, message->message.sender),
                            MAX(message->issued_ns, message->complete_ns))
                 && has_passed(find_rank(analysis, message->message.receiver),
                               message->delivered_ns - RANK_SKEW_NS))) {
            break;
        }
        timed_matrix_add(analysis, message->message.sender, message->message.receiver, 1,
                         message->bytes, timed_causes_judge(analysis, message));
        timed_links_add_message(analysis, message);
    }
}

/* Whether its instants lie between the epoch and the job's end, so that differences of them fit. */
static bool is_plausible(const analysis_t *analysis, const timed_message_t *message)
{
    const int64_t instants_ns[]
        = {message->issued_ns,  message->started_ns,     message->wire_ns,     message->complete_ns,
           message->arrived_ns, message->recv_posted_ns, message->delivered_ns};
    bool plausible = true;

    for (size_t i = 0; i < sizeof(instants_ns) / sizeof(instants_ns[0]); i++) {
        plausible &= (uint64_t) instants_ns[i] <= (uint64_t) (analysis->pub.start_ns + MAX_RUN_NS);
    }
    return plausible;
}

void timed_traffic_add(analysis_t *analysis, rank_t *sender, rank_t *receiver,
                       const timed_message_t *message)
{
    timed_analysis_t *pub = &analysis->pub;
    int64_t from_ns
        = timed_row_keys(&(timed_row_t){.table = TIMED_TABLE_MESSAGES, .message = message})
              .begin_ns;
    int64_t to_ns = MAX(message->arrived_ns, message->delivered_ns);

    /* One that has lost all of its instants still counts, unless there is a window. */
    if (from_ns < analysis->options.since_ns
        || (0 != from_ns && !timed_analysis_admit(analysis, &from_ns, &to_ns))) {
        return;
    }
    pub->messages++;
    pub->bytes += message->bytes;
    pub->network_bytes += message->network ? message->bytes : 0;
    analysis->partial += message->by_order ? 0 == message->issued_ns || 0 == message->delivered_ns
                                           : 0 == message->started_ns || 0 == message->arrived_ns;
    if (NULL != sender) {
        sender->pub.sent_messages++;
        sender->pub.sent_bytes += message->bytes;
    }
    if (NULL != analysis->pending && is_plausible(analysis, message)) {
        const timed_call_t send = {.call = message->call,
                                   .comm = message->comm,
                                   .api = message->api,
                                   .function = message->function,
                                   .site = message->site};
        timed_timeline_add_message(analysis, sender, receiver, message,
                                   timed_calls_group(analysis, &send));
        analysis->pending->messages[analysis->pending->added++ % MAX_PENDING] = *message;
        judge_pending(analysis, MAX_PENDING - 1, 0);
    }
}

void timed_traffic_judge_until(analysis_t *analysis, int64_t until_ns)
{
    judge_pending(analysis, MAX_PENDING, until_ns);
    timed_links_measure_until(analysis, until_ns);
}

void timed_traffic_finish(analysis_t *analysis)
{
    if (NULL != analysis->pending) {
        judge_pending(analysis, 0, 0);
    }
}
