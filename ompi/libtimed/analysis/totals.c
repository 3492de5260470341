/*
 * Feeds the analysis from the totals of ranks at the level `profile`, in place of their rows. A job
 * that has such a rank shows no order of events, so its ranks are compared by their sums alone.
 */
#include "blame/blame.h"
#include "endings/endings.h"

#include "opal/timed/call_names.h"
#include "opal/timed/join/calls.h"

/* A damaged file can give any sum. */
#define MAX_AMOUNT (UINT64_C(1) << 60)

static timed_stream_t *stream_of(const analysis_t *analysis, const rank_t *rank)
{
    return timed_reader_stream(analysis->pub.reader, rank->pub.row.index);
}

static int64_t within_run(int64_t time_ns)
{
    return MIN(MAX(time_ns, 0), MAX_RUN_NS);
}

/* As if a site's calls were one row. MPI_Sendrecv's bytes are those that it sends. */
static timed_call_t call_of(const analysis_t *analysis, const rank_t *rank,
                            const timed_total_t *total)
{
    const timed_site_t *site
        = timed_reader_site(analysis->pub.reader, rank->pub.row.rank, (uint16_t) total->number);
    timed_call_t call = {.rank = rank->pub.row.rank,
                         .call = timed_call_name(total->call),
                         .role = timed_call_role(total->call),
                         .comm = "",
                         .api = site->api,
                         .function = site->function,
                         .site = site->site,
                         .site_number = (uint16_t) total->number,
                         .count = MIN(total->count[0], MAX_AMOUNT),
                         .inside_ns = within_run(total->time_ns),
                         .longest_ns = within_run(total->max_ns),
                         .estimated = 0 != (total->flags & TIMED_CALL_IS_ESTIMATED)};

    call.is_loose = 0 == (total->flags & (TIMED_CALL_BEGINS | TIMED_CALL_CONTINUES))
                    && 0 != strcmp(api_of(&call), call.call)
                    && 0 != strncmp(call.api, "MPI_Sendrecv", strlen("MPI_Sendrecv"));
    call.bytes = MIN(total->bytes[1] + (exchanges(&call) ? 0 : total->bytes[0]), MAX_AMOUNT);
    return call;
}

/* Its part of the rank's time in MPI. */
static int64_t mpi_ns_of(const timed_call_t *call, const timed_total_t *total)
{
    const int64_t other_ns = TIMED_ROLE_FILE == call->role ? 0 : total->other_ns;

    return within_run(call->inside_ns + MIN(MAX(other_ns, -MAX_RUN_NS), MAX_RUN_NS));
}

static void add_site(analysis_t *analysis, rank_t *rank, const timed_total_t *total)
{
    const timed_call_t call = call_of(analysis, rank, total);
    const int64_t mpi_ns = mpi_ns_of(&call, total);
    const uint32_t group = analysis->finished && has_part(analysis, TIMED_ANALYSIS_CAUSES)
                               ? timed_calls_group(analysis, &call)
                               : NO_GROUP;

    analysis->pub.has_sites |= '\0' != *call.site;
    timed_profile_add_sum(analysis, rank, &call);
    timed_calls_count_time(rank, call.role, mpi_ns,
                           TIMED_ROLE_FILE == call.role ? within_run(total->other_ns) : 0);
    /* A profile has the whole of MPI_Init, which began before its rank's start. */
    if (TIMED_ROLE_RUNTIME == call.role && mpi_ns < call.inside_ns) {
        rank->profile.first_ns
            = clamp_instant(analysis, rank->pub.row.start_ns) - (call.inside_ns - mpi_ns);
    }
    rank->estimated_ns = add_capped(rank->estimated_ns, call.estimated ? call.inside_ns : 0);
    if (NO_GROUP != group) {
        timed_call_group_t *sum = &analysis->pub.groups[group];

        sum->mpi_ns = add_capped(sum->mpi_ns, mpi_ns);
        sum->count += call.count;
        sum->bytes += call.bytes;
        sum->lacks_count |= call.is_loose;
        sum->estimated |= call.estimated;
    }
}

/* A peer that was not found is on another host, if the job has any. */
static bool is_elsewhere(const analysis_t *analysis, const rank_t *rank, int32_t number)
{
    const timed_status_page_t *page = stream_of(analysis, rank)->page;
    const rank_t *peer = find_rank(analysis, number);

    return NULL != peer ? peer->pub.host != rank->pub.host : page->host_ranks < page->ranks;
}

static void add_peer(analysis_t *analysis, rank_t *rank, const timed_total_t *total)
{
    const uint64_t messages = MIN(total->count[1], MAX_AMOUNT);
    const uint64_t bytes = MIN(total->bytes[1], MAX_AMOUNT);

    rank->has_unnamed_peers = rank->has_unnamed_peers || (total->number < 0 && 0 != messages);
    rank->pub.sent_messages += messages;
    rank->pub.sent_bytes += bytes;
    rank->pub.received_messages += total->count[0];
    rank->pub.received_bytes += total->bytes[0];
    rank->network_bytes += is_elsewhere(analysis, rank, total->number) ? bytes : 0;
    if (has_part(analysis, TIMED_ANALYSIS_ACTIVITY)) {
        timed_activity_take_peer(analysis, rank, total);
    }
    if (analysis->finished && has_part(analysis, TIMED_ANALYSIS_CAUSES)) {
        timed_matrix_add(analysis, rank->pub.row.rank, total->number, messages, bytes, 0);
    }
}

/* Until when its totals go, and until when it is known to have moved. */
static void take_span(analysis_t *analysis, rank_t *rank)
{
    const timed_stream_t *stream = stream_of(analysis, rank);
    const timed_status_page_t *page = stream->page;
    const int64_t died_ns = instant_in(analysis, rank, page->fate.died_ns);
    int64_t from_ns = clamp_instant(analysis, rank->pub.row.start_ns);
    int64_t to_ns = MAX(MAX(instant_in(analysis, rank, page->fate.alive_ns), died_ns), from_ns);
    timed_call_t open;

    rank->first_call_ns = from_ns;
    rank->known_ns = stream->is_snapshot ? to_ns : 0;
    rank->summed_ns = to_ns;
    /* Whatever is heard of a rank after a fault shows that it survived. */
    rank->heard_ns = 0 != died_ns && rank_died(&rank->pub.row) ? died_ns : to_ns;
    if (timed_status_waits(page)) {
        to_ns = MIN(to_ns, instant_in(analysis, rank, page->wait.since_ns));
    }
    for (uint32_t i = 0; i < page->activity_count; i++) {
        if (timed_call_from_activity(page->rank, &page->activities[i], &open)) {
            to_ns = MIN(to_ns, instant_in(analysis, rank, open.begin_ns));
        }
    }
    if (timed_analysis_admit(analysis, &from_ns, &to_ns)) {
        analysis->pub.latest_ns = MAX(analysis->pub.latest_ns, to_ns);
    }
}

void timed_totals_take(analysis_t *analysis, rank_t *rank)
{
    timed_analysis_t *pub = &analysis->pub;
    const timed_total_list_t *totals = timed_stream_profile(stream_of(analysis, rank));

    pub->messages -= rank->pub.sent_messages;
    pub->bytes -= rank->pub.sent_bytes;
    pub->network_bytes -= rank->network_bytes;
    rank->pub.sent_messages = rank->pub.sent_bytes = rank->network_bytes = 0;
    rank->pub.received_messages = rank->pub.received_bytes = 0;
    rank->pub.mpi_ns = rank->runtime_ns = rank->file_ns = rank->estimated_ns = 0;
    timed_map_clear(&rank->profile.sums, free);
    for (size_t i = 0; i < totals->count; i++) {
        (0 == totals->items[i].call ? add_peer : add_site)(analysis, rank, &totals->items[i]);
    }
    pub->messages += rank->pub.sent_messages;
    pub->bytes += rank->pub.sent_bytes;
    pub->network_bytes += rank->network_bytes;
    take_span(analysis, rank);
    /* Its threads may have been in MPI together. */
    rank->pub.mpi_ns
        = MIN(rank->pub.mpi_ns, MAX(rank->summed_ns, pub->now_ns) - rank->first_call_ns);
}

bool timed_totals_has_threads(const analysis_t *analysis)
{
    bool has_threads = false;

    EACH_RANK (rank, analysis) {
        has_threads
            |= rank->pub.row.is_profiled && stream_of(analysis, rank)->page->activity_count > 1;
    }
    return has_threads;
}

/* MPI spins as it waits. A lost core is taken to be spread evenly over the time that a rank was
 * awake. */
static void split_time(const analysis_t *analysis, rank_t *rank)
{
    rank_blame_t *blame = &rank->blame;
    const int64_t from_ns = clamp_instant(analysis, rank->pub.row.start_ns);
    const int64_t to_ns = MAX(MAX(rank->summed_ns, rank->heard_ns), from_ns);
    const double life_ns = (double) (to_ns - from_ns);
    cpu_shares_t shares;

    blame->seen_ns = MAX(life_ns - (double) rank->runtime_ns, 0);
    blame->inside_ns = MIN((double) MAX(rank->pub.mpi_ns - rank->runtime_ns, 0), blame->seen_ns);
    blame->lost_ns = MIN((double) MAX(rank->pub.row.cpu_wait_ns, 0), life_ns);

    const double running
        = timed_health_cpu(analysis, rank, from_ns, to_ns, &shares) ? shares.running : 1;
    const double awake_ns = MAX(MIN(blame->lost_ns + running * life_ns, life_ns), 1);
    const double outside_ns = blame->seen_ns - blame->inside_ns;

    blame->starved_ns
        = blame->lost_ns / awake_ns * MIN(MAX(awake_ns - (double) rank->pub.mpi_ns, 0), outside_ns);
    blame->work_ns = outside_ns - blame->starved_ns;
    blame->outside_ns = outside_ns;
    blame->compared = rank->pub.row.has_calls && '\0' == *rank->pub.row.bypass;
}

void timed_totals_blame(analysis_t *analysis)
{
    blame_state_t *blame = &analysis->blame;
    double span_ns = 0;
    double work_ns = 0;
    double most_work_ns = 0;
    double most_outside_ns = 0;

    blame->compared = 0;
    EACH_RANK (rank, analysis) {
        split_time(analysis, rank);
        if (rank->blame.compared) {
            blame->compared++;
            span_ns = MAX(span_ns, rank->blame.seen_ns);
            work_ns += rank->blame.work_ns;
            most_work_ns = MAX(most_work_ns, rank->blame.work_ns);
            most_outside_ns = MAX(most_outside_ns, rank->blame.outside_ns);
        } else {
            rank->blame.work_ns = rank->blame.starved_ns = rank->blame.doubt_ns = 0;
            rank->blame.outside_ns = 0;
        }
    }
    blame->from_ns = analysis->pub.first_ns;
    blame->to_ns = MIN(blame->from_ns + (int64_t) span_ns, analysis->pub.last_ns);
    blame->mean_work_ns = work_ns / (double) MAX(blame->compared, 1);
    blame->starved_work_ns = 0;
    memset(blame->cost_ns, 0, sizeof(blame->cost_ns));
    /* The run is no shorter than any rank's time outside MPI, so the first two are the least. */
    blame->cost_ns[BLAME_CORES] = most_outside_ns - most_work_ns;
    blame->cost_ns[BLAME_IMBALANCE] = most_work_ns - blame->mean_work_ns;
    blame->cost_ns[BLAME_MPI] = span_ns;
    EACH_RANK (rank, analysis) {
        const timed_rank_t *row = &rank->pub.row;
        /* A rank that finalized early waited for the others. Of any other, the rest is unknown. */
        const bool is_whole = TIMED_STATE_FINISHED == row->state && row->rank == row->world_rank;

        if (!rank->blame.compared) {
            continue;
        }
        rank->blame.doubt_ns = is_whole ? 0 : span_ns - rank->blame.seen_ns;
        blame->cost_ns[BLAME_MPI] = MIN(blame->cost_ns[BLAME_MPI],
                                        span_ns - rank->blame.doubt_ns - rank->blame.outside_ns);
        rank->blame.heavy
            = 2 * (rank->blame.work_ns - blame->mean_work_ns) > blame->cost_ns[BLAME_IMBALANCE];
    }
}

const timed_call_group_t *timed_totals_waiting_group(analysis_t *analysis, const rank_t *late)
{
    const timed_total_list_t *totals = &stream_of(analysis, late)->totals;
    const size_t count = analysis->pub.group_count;
    double *own_ns = calloc(count + 1, sizeof(*own_ns));
    const timed_call_group_t *worst = NULL;
    double most_ns = 0;

    if (!allocated(analysis, NULL != own_ns)) {
        return NULL;
    }
    for (size_t i = 0; i < totals->count; i++) {
        if (0 != totals->items[i].call) {
            const timed_call_t call = call_of(analysis, late, &totals->items[i]);
            const size_t group = timed_calls_group(analysis, &call);
            own_ns[MIN(group, count)] += (double) mpi_ns_of(&call, &totals->items[i]);
        }
    }
    /* Ranks that have rows have a group for each communicator, which would not compare. */
    for (size_t i = 0;
         analysis->pub.missing.profiled.count == analysis->pub.rank_count && i < count; i++) {
        const timed_call_group_t *group = &analysis->pub.groups[i];
        const double more_ns
            = (double) group->mpi_ns - own_ns[i] * (double) analysis->pub.rank_count;

        worst = more_ns > most_ns ? group : worst;
        most_ns = MAX(most_ns, more_ns);
    }
    free(own_ns);
    return worst;
}
