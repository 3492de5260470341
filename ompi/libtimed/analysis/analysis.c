/* Hands each row to the parts of the analysis, and keeps its time: the window, the run and now. */
#include "analysis.h"
#include "blame/blame.h"
#include "links.h"

#include <errno.h>

bool timed_analysis_admit(analysis_t *analysis, int64_t *from_ns, int64_t *to_ns)
{
    timed_analysis_t *pub = &analysis->pub;

    *to_ns = MIN(MAX(*from_ns, *to_ns), pub->until_ns);
    *from_ns = MAX(*from_ns, analysis->options.since_ns);
    if (*to_ns < *from_ns || *from_ns <= MAX(pub->start_ns - MAX_RUN_NS, 0)
        || *to_ns > pub->start_ns + MAX_RUN_NS) {
        return false;
    }
    if (0 == pub->first_ns) {
        /* Rings that have wrapped may hold only the last second of a long job. */
        analysis->base_ns = timed_reader_lost(pub->reader) > 0 ? *from_ns : analysis->base_ns;
        pub->first_ns = *from_ns;
    }
    pub->first_ns = MIN(pub->first_ns, *from_ns);
    pub->last_ns = MAX(pub->last_ns, *to_ns);
    return true;
}

static void note_instant(analysis_t *analysis, int64_t instant_ns)
{
    analysis->pub.latest_ns = MAX(analysis->pub.latest_ns, clamp_instant(analysis, instant_ns));
}

/* Returns its delay from posted to wire, or -1. */
static int64_t add_fragment(analysis_t *analysis, const timed_fragment_t *fragment)
{
    rank_t *rank = find_rank(analysis, fragment->rank);
    use_t *use = NULL == rank ? NULL : timed_ranks_use(analysis, rank, fragment->rail);
    int64_t delay_ns = -1;

    if (NULL == use) {
        return -1;
    }
    note_instant(analysis, MAX(fragment->posted_ns, MAX(fragment->wire_ns, fragment->complete_ns)));
    if (TIMED_OP_RECV != fragment->op) {
        timed_rails_add_fragment(analysis, use, fragment);
        timed_hops_add_fragment(analysis, fragment);
        if (0 != fragment->wire_ns) {
            delay_ns = clamp_instant(analysis, MAX(fragment->wire_ns, fragment->posted_ns))
                       - clamp_instant(analysis, fragment->posted_ns);
        }
    }
    if (has_part(analysis, TIMED_ANALYSIS_ACTIVITY)) {
        timed_activity_add_fragment(analysis, rank, use, fragment, delay_ns);
    }
    return delay_ns;
}

static void add_message(analysis_t *analysis, const timed_message_t *message)
{
    rank_t *sender = find_rank(analysis, message->message.sender);
    rank_t *receiver = find_rank(analysis, message->message.receiver);

    /* Its sender's totals have it. */
    if (NULL == sender || !sender->pub.row.is_profiled) {
        timed_traffic_add(analysis, sender, receiver, message);
    }
    if (NULL != receiver) {
        timed_unexpected_add(analysis, receiver, message);
    }
    if (has_part(analysis, TIMED_ANALYSIS_ACTIVITY)) {
        timed_activity_add_message(analysis, sender, receiver, message);
    }
}

static int64_t add_call(analysis_t *analysis, const timed_call_t *call)
{
    rank_t *rank = find_rank(analysis, call->rank);

    if (NULL == rank) {
        return -1;
    }
    note_instant(analysis, MAX(call->begin_ns, call->end_ns));
    timed_hang_add_call(analysis, rank, call);
    return timed_calls_add(analysis, rank, call);
}

/* Returns the time for timed_counted_t. */
static int64_t add_row(analysis_t *analysis, const timed_row_t *row)
{
    switch (row->table) {
    case TIMED_TABLE_FRAGMENTS:
        return add_fragment(analysis, row->fragment);
    case TIMED_TABLE_CALLS:
        return add_call(analysis, row->call);
    case TIMED_TABLE_MESSAGES:
        add_message(analysis, row->message);
        return -1;
    case TIMED_TABLE_GAPS:
        timed_rails_add_gap(analysis, row->gap);
        return MAX(row->gap->length_ns, 0);
    case TIMED_TABLE_LINKS:
        timed_health_add_link(analysis, row->link);
        timed_links_add_row(analysis, row->link);
        return -1;
    default:
        timed_ranks_discover(analysis);
        return -1;
    }
}

/* Takes what the ranks' status pages say. */
static void sample(analysis_t *analysis)
{
    timed_analysis_t *pub = &analysis->pub;

    timed_ranks_discover(analysis);
    pub->job = *timed_reader_job(pub->reader);
    allocated(analysis, 0 == timed_reader_missing(pub->reader, &pub->missing));
    pub->lost_before = 0;
    pub->lossy_since = (timed_ranks_t){0};
    EACH_RANK (rank, analysis) {
        rank->pub.row = *timed_reader_rank(pub->reader, rank->pub.row.index);
        const bool is_seen = TIMED_CUT_UNSEEN != rank->pub.row.cut;
        rank->pub.lacks_period = pub->job.remote && !(is_seen && rank->was_seen);
        rank->was_seen = is_seen;
        const uint64_t before = pub->live ? MIN(rank->lost_before, rank->pub.row.lost) : 0;
        pub->lost_before += before;
        ranks_add_if(&pub->lossy_since, rank->pub.row.rank, rank->pub.row.lost > before);
        timed_rails_sample(analysis, rank);
        if (rank->pub.row.is_profiled && !pub->windowed) {
            timed_totals_take(analysis, rank);
            /* A snapshot changes by leaps. */
            rank->pub.lacks_period |= 0 != rank->known_ns;
        }
    }
}

static void move_to(analysis_t *analysis, int64_t now_ns)
{
    analysis->pub.period_ns = now_ns - analysis->pub.now_ns;
    analysis->pub.now_ns = now_ns;
}

static void refresh_parts(analysis_t *analysis)
{
    timed_hang_refresh(analysis);
    timed_unexpected_refresh(analysis);
    timed_rails_refresh(analysis);
    timed_health_refresh(analysis);
    if (has_part(analysis, TIMED_ANALYSIS_ACTIVITY)) {
        timed_activity_refresh(analysis);
    }
}

static void refresh(analysis_t *analysis)
{
    if (analysis->pub.live) {
        move_to(analysis, clamp_instant(analysis, timed_reader_now_ns(analysis->pub.reader)));
        sample(analysis);
        refresh_parts(analysis);
    }
}

void timed_analysis_refresh(timed_analysis_t *analysis)
{
    if (analysis->live && timed_reader_look_now(analysis->reader)) {
        while (timed_analysis_next(analysis, NULL, 0) > 0) {
        }
    }
    refresh((analysis_t *) analysis);
}

/* The last instant at which the ranks are known to be as their records and pages show them. */
static int64_t end_of_records_ns(const analysis_t *analysis)
{
    if (analysis->options.live || TIMED_STATE_RUNNING != analysis->pub.job.state) {
        return timed_reader_now_ns(analysis->pub.reader);
    }
    int64_t end_ns = analysis->pub.latest_ns;
    EACH_RANK (rank, analysis) {
        if (rank_is_live(rank)) {
            end_ns = MAX(end_ns, known_until_ns(rank, analysis->opened_ns));
        }
    }
    return end_ns;
}

static void finish(analysis_t *analysis, int error)
{
    timed_analysis_t *pub = &analysis->pub;

    analysis->finished = true;
    pub->live = false;
    if (0 == pub->first_ns) {
        analysis->base_ns = pub->first_ns = pub->last_ns = pub->start_ns;
    }
    sample(analysis);
    timed_endings_finish(analysis);
    move_to(analysis, MIN(MAX(pub->latest_ns, clamp_instant(analysis, end_of_records_ns(analysis))),
                          pub->until_ns));
    timed_traffic_finish(analysis);
    timed_targets_finish(analysis);
    timed_stretch_finish(analysis);
    timed_costs_finish(analysis);
    timed_calls_finish(analysis);
    if (is_profiled(analysis)) {
        timed_totals_blame(analysis);
    }
    timed_rails_finish(analysis);
    timed_links_finish(analysis);
    refresh_parts(analysis);
    if (has_part(analysis, TIMED_ANALYSIS_CAUSES)) {
        timed_sizes_finish(analysis);
        timed_timeline_finish(analysis);
    }
    if (NULL != analysis->replay) {
        timed_replay_finish(analysis);
    }
    pub->error = analysis->out_of_memory ? -ENOMEM : error;
}

/* From here on, a lost record is one that we missed. */
static void catch_up(analysis_t *analysis)
{
    EACH_RANK (rank, analysis) {
        const uint64_t lost = timed_reader_rank(analysis->pub.reader, rank->pub.row.index)->lost;
        rank->lost_before = MIN(rank->lost_before, lost);
        if (has_part(analysis, TIMED_ANALYSIS_ACTIVITY)) {
            timed_activity_place_loss(analysis, rank, rank->last_fragment_ns);
        }
    }
    analysis->caught_up = true;
}

int timed_analysis_next(timed_analysis_t *analysis, timed_counted_t *counted, int64_t timeout_ns)
{
    analysis_t *whole = (analysis_t *) analysis;
    const timed_row_t *row;

    if (whole->finished) {
        return analysis->error;
    }
    const int rc
        = whole->out_of_memory ? -ENOMEM : timed_reader_next(analysis->reader, &row, timeout_ns);
    if (rc > 0) {
        const int64_t time_ns = add_row(whole, row);
        if (NULL != whole->replay) {
            timed_replay_add(whole, row);
        }
        if (NULL != counted) {
            *counted = (timed_counted_t){.row = row, .time_ns = time_ns};
        }
    }
    if (!whole->caught_up && (rc <= 0 || analysis->latest_ns > whole->opened_ns)) {
        catch_up(whole);
    }
    if (-EAGAIN == rc) {
        timed_hang_look(whole);
    } else if (rc <= 0) {
        finish(whole, rc);
        return analysis->error;
    }
    return rc;
}

static int open_parts(analysis_t *analysis)
{
    timed_ranks_discover(analysis);
    EACH_RANK (rank, analysis) {
        rank->lost_before = rank->pub.row.records;
        if (rank->pub.row.is_profiled && analysis->pub.windowed) {
            return -ENOTSUP;
        }
        if (rank->pub.row.is_profiled) {
            timed_totals_take(analysis, rank);
        }
    }
    timed_health_open(analysis);
    refresh(analysis);
    if (has_part(analysis, TIMED_ANALYSIS_CAUSES) || NULL != analysis->options.measured) {
        allocated(analysis, timed_replay_open(analysis));
    }
    if (analysis->out_of_memory) {
        return -ENOMEM;
    }
    if (!has_part(analysis, TIMED_ANALYSIS_CAUSES)) {
        return 0;
    }
    return timed_traffic_begin(analysis) && timed_hops_open(analysis) && timed_sizes_open(analysis)
                   && timed_matrix_open(analysis)
               ? timed_timeline_open(analysis)
               : -ENOMEM;
}

int timed_analysis_open(timed_reader_t *reader, const timed_analysis_options_t *options,
                        timed_analysis_t **analysis)
{
    const timed_job_t *job = timed_reader_job(reader);
    if (NULL == job) {
        return -EBADF;
    }
    analysis_t *whole = calloc(1, sizeof(*whole));
    if (NULL == whole) {
        return -ENOMEM;
    }
    timed_analysis_t *pub = &whole->pub;

    whole->options = *options;
    whole->caught_up = !options->live;
    pub->reader = reader;
    pub->job = *job;
    pub->live = options->live;
    pub->windowed = 0 != options->since_ns || INT64_MAX != options->until_ns;
    pub->start_ns = pub->now_ns = pub->latest_ns = MIN(MAX(job->start_ns, 0), INT64_MAX / 2);
    pub->since_ns = whole->base_ns = clamp_instant(whole, options->since_ns);
    pub->until_ns = MAX(options->until_ns, 0);
    whole->opened_ns = clamp_instant(whole, timed_reader_now_ns(reader));

    const int rc = open_parts(whole);
    if (0 != rc) {
        timed_analysis_close(pub);
        return rc;
    }
    *analysis = pub;
    return 0;
}

void timed_analysis_close(timed_analysis_t *analysis)
{
    analysis_t *whole = (analysis_t *) analysis;

    if (NULL == analysis) {
        return;
    }
    timed_findings_clear(whole);
    timed_timeline_clear(whole);
    timed_hang_clear(whole);
    timed_replay_clear(whole);
    timed_calls_clear(whole);
    timed_stretch_clear(whole);
    timed_profile_clear(whole);
    timed_links_clear(whole);
    timed_health_clear(whole);
    timed_ranks_clear(whole);
    timed_map_clear(&whole->peers, NULL);
    free(analysis->matrix.cells);
    free(whole->caveats);
    free(whole->sizes);
    free(whole->pending);
    free(whole);
}
