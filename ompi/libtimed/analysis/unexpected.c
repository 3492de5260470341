/*
 * The depth of each rank's queue of unexpected messages. The rank's own count is right when records
 * are lost, but has no past. So the rows give the depth within a window, and its course.
 */
#include "analysis.h"

#define BINS 256

static void change(analysis_t *analysis, rank_t *rank, int64_t at_ns, int amount)
{
    rank->queue.count = BINS;
    allocated(
        analysis,
        timed_series_add(&rank->queue, clamp_instant(analysis, at_ns) - analysis->base_ns, amount));
}

void timed_unexpected_add(analysis_t *analysis, rank_t *receiver, const timed_message_t *message)
{
    /* Without its receive, a message is still in the queue, unless that receive may be lost. */
    const bool stays
        = 0 == message->recv_posted_ns && 0 == message->delivered_ns && 0 == receiver->pub.row.lost;

    /* Other PMLs show only some arrivals, and a row of theirs may lack a receive that was made. */
    if (!receiver->pub.row.has_queue) {
        return;
    }
    if (0 == message->arrived_ns || message->arrived_ns > analysis->pub.until_ns
        || !(stays || 1 == message->unexpected)) {
        return;
    }
    change(analysis, receiver, message->arrived_ns, 1);
    if (!stays && message->recv_posted_ns <= analysis->pub.until_ns) {
        change(analysis, receiver, message->recv_posted_ns, -1);
    }
}

queue_course_t timed_unexpected_course(const analysis_t *analysis, const rank_t *rank)
{
    const timed_series_t *series = &rank->queue;
    queue_course_t course = {0};
    int64_t empty_ns = analysis->base_ns;
    double depth = 0;

    for (size_t i = 0; NULL != series->bins && i < series->count; i++) {
        const int64_t at_ns = analysis->base_ns + ((int64_t) (i + 1) << series->shift);

        depth += series->bins[i];
        course.last = depth > 0 ? (uint64_t) depth : 0;
        empty_ns = 0 == course.last ? at_ns : empty_ns;
        if (course.last > course.peak) {
            course.peak = course.last;
            course.rise_ns = MAX(empty_ns, analysis->pub.first_ns);
            course.peak_ns = MIN(at_ns, analysis->pub.last_ns);
        }
    }
    return course;
}

void timed_unexpected_refresh(analysis_t *analysis)
{
    const bool windowed = analysis->pub.windowed;

    EACH_RANK (rank, analysis) {
        /* While the job runs, a message that was never received has no row yet. */
        const queue_course_t course
            = analysis->pub.live ? (queue_course_t){0} : timed_unexpected_course(analysis, rank);

        rank->pub.unexpected = windowed ? course.last : rank->pub.row.unexpected;
        /* The rank only samples its count, and can miss the peak. */
        rank->pub.max_unexpected = MAX(course.peak, windowed ? 0 : rank->pub.row.max_unexpected);
    }
}
