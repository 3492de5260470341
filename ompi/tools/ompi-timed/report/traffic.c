#include "traffic.h"

#include "../tool.h"
#include "matrix.h"
#include "timeline.h"
#include "waits.h"

#include <stdlib.h>

/* When this many are held, the oldest is judged by the calls that have returned. */
#define MAX_PENDING (1 << 16)

/* A spin that is inside MPI for less than this share of its span is work with polls in it. */
#define WAITING_SPIN_SHARE 0.25

typedef struct pending {
    size_t taken;
    size_t added;
    timed_message_t messages[MAX_PENDING]; /* Their text is gone. */
} pending_t;

void traffic_open(run_t *run)
{
    run->pending = must(calloc(1, sizeof(*run->pending)));
}

void traffic_add_call(run_t *run, const timed_call_t *call)
{
    rank_t *rank = run_rank(run, call->rank);
    mark_t mark = {.kind = MARK_CALL,
                   .from_ns = call->begin_ns,
                   .to_ns = call->end_ns,
                   .peer = call->peer,
                   .amount = call->bytes};

    if (NULL == rank) {
        return;
    }
    if (0 == rank->first_call_ns) {
        rank->first_call_ns = call->begin_ns;
    }
    if (0 == call->end_ns && call->begin_ns <= run->until_ns) {
        rank->unreturned.begin_ns = call->begin_ns;
        rank->unreturned.site = run_site(run, call->call, call->comm)->index;
        rank->unreturned.peer = call->peer;
        rank->unreturned.tag = call->tag;
        mark.to_ns = rank_is_live(rank) ? run->opened_ns : run->since_ns;
    }
    if (!run_admit(run, &mark.from_ns, &mark.to_ns) || 0 == call->end_ns) {
        return;
    }
    /* Of threads that are in MPI together, only the first counts. */
    mark.from_ns = earlier(later(mark.from_ns, rank->history.end_ns), mark.to_ns);

    site_t *site = run_site(run, call->call, call->comm);
    double share = (double) call->inside_ns / (double) (call->end_ns - call->begin_ns);
    if (call->count <= 1 || !(share < WAITING_SPIN_SHARE)) {
        share = 1;
    }
    if (1 == share && mark.to_ns > rank->history.end_ns) {
        const bool probes = TIMED_ROLE_TEST == call->role && NULL != strstr(call->call, "probe");
        history_add(&rank->history, (past_call_t){.begin_ns = mark.from_ns,
                                                  .end_ns = mark.to_ns,
                                                  .site = site->index,
                                                  .role = probes ? TIMED_ROLE_PROBE : call->role});
    }
    const int64_t inside_ns = (int64_t) (share * (double) (mark.to_ns - mark.from_ns));
    rank->mpi_ns += inside_ns;
    site->inside_ns += inside_ns;
    site->count += call->count;
    site->bytes += call->bytes;
    mark.site = site->index;
    timeline_mark(run, rank->lane, &mark, share);
}

static bool has_passed(const rank_t *rank, int64_t at_ns)
{
    return NULL == rank || rank->history.end_ns >= at_ns;
}

static void judge_pending(run_t *run, size_t room)
{
    pending_t *pending = run->pending;

    for (; pending->taken < pending->added; pending->taken++) {
        const timed_message_t *message = &pending->messages[pending->taken % MAX_PENDING];
        if (pending->added - pending->taken <= room
            && !(has_passed(run_rank(run, message->message.sender),
                            later(message->issued_ns, message->complete_ns))
                 && has_passed(run_rank(run, message->message.receiver),
                               message->delivered_ns - RANK_SKEW_NS))) {
            break;
        }
        matrix_add(run, message, waits_judge(run, message));
    }
}

/* Without its receive, a message is still in the queue, unless that receive may have been lost. */
static void note_unexpected(const run_t *run, rank_t *receiver, const timed_message_t *message)
{
    const bool stays
        = 0 == message->recv_posted_ns && 0 == message->delivered_ns && 0 == receiver->info->lost;

    if (0 == message->arrived_ns || message->arrived_ns > run->last_ns
        || !(stays || 1 == message->unexpected)) {
        return;
    }
    series_add(&receiver->unexpected, message->arrived_ns - run->base_ns, 1);
    if (!stays && message->recv_posted_ns <= run->last_ns) {
        series_add(&receiver->unexpected, message->recv_posted_ns - run->base_ns, -1);
    }
}

void traffic_add_message(run_t *run, const timed_message_t *message)
{
    rank_t *sender = run_rank(run, message->message.sender);
    rank_t *receiver = run_rank(run, message->message.receiver);
    int64_t from_ns = 0 != message->issued_ns    ? message->issued_ns
                      : 0 != message->started_ns ? message->started_ns
                                                 : message->arrived_ns;
    int64_t to_ns = later(message->arrived_ns, message->delivered_ns);

    /* One that has lost all of its instants still counts, unless the user chose a span. */
    if (from_ns < run->since_ns || (0 != from_ns && !run_admit(run, &from_ns, &to_ns))) {
        return;
    }
    run->messages++;
    run->bytes += message->bytes;
    run->network_bytes += message->network ? message->bytes : 0;
    run->partial += 0 == message->started_ns || 0 == message->arrived_ns;
    if (NULL != sender) {
        sender->sent_messages++;
        sender->sent_bytes += message->bytes;
    }
    if (NULL != receiver) {
        note_unexpected(run, receiver, message);
    }
    timeline_arrow(run, message, run_site(run, message->call, message->comm)->index);
    run->pending->messages[run->pending->added++ % MAX_PENDING] = *message;
    judge_pending(run, MAX_PENDING - 1);
}

void traffic_finish(run_t *run)
{
    judge_pending(run, 0);
    EACH_RANK (rank, run) {
        if (0 != rank->unreturned.begin_ns) {
            const mark_t mark = {.kind = MARK_CALL,
                                 .from_ns = later(rank->unreturned.begin_ns, run->since_ns),
                                 .to_ns = run->last_ns,
                                 .site = rank->unreturned.site,
                                 .peer = rank->unreturned.peer};
            const int64_t inside_ns
                = later(mark.to_ns - later(mark.from_ns, rank->history.end_ns), 0);

            rank->mpi_ns += inside_ns;
            run->sites[mark.site]->inside_ns += inside_ns;
            run->sites[mark.site]->count++;
            timeline_mark(run, rank->lane, &mark, 1);
        }
    }
}

void traffic_close(run_t *run)
{
    free(run->pending);
}
