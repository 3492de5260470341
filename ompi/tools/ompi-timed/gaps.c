/* ompi-timed gaps */
#include "listing.h"
#include "tool.h"

#include <inttypes.h>
#include <stdlib.h>

static struct {
    uint64_t gaps;
    uint64_t promises;
    uint64_t held;
    double idle_ns;
    double covered_ns;
} score;

static void begin(timed_reader_t *reader)
{
    const timed_job_t *job = timed_reader_job(reader);
    size_t count = 0;
    size_t without_calls = 0;

    for (const timed_rank_t *rank; NULL != (rank = timed_reader_rank(reader, count)); count++) {
        without_calls += !rank->has_calls && !rank->counters_only;
    }
    if (without_calls > 0) {
        say("%zu of %zu ranks record no calls, so gaps include the time that they waited. Run the "
            "job with '--mca btl_timed_level messages'.",
            without_calls, count);
    }
    /* A running job's other ranks may be about to start. */
    if (TIMED_STATE_RUNNING != job->state && job->rings < job->host_ranks
        && job->host_ranks < job->ranks) {
        say("only %d of the host's %d ranks were found, and a gap is a whole host's.", job->rings,
            job->host_ranks);
    }
}

static void add_to_score(const timed_row_t *row, const timed_cell_t *cells)
{
    const timed_gap_t *gap = row->gap;
    const bool held = 0 < gap->promised_ns && gap->promised_ns <= gap->length_ns;

    (void) cells;
    score.gaps++;
    score.promises += gap->promised_ns > 0;
    score.held += held;
    score.idle_ns += (double) gap->length_ns;
    score.covered_ns += held ? (double) gap->promised_ns : 0;
}

static void tell_score(int status)
{
    if (0 != score.promises) {
        mention("%" PRIu64 " gaps, %.3f s in all. %" PRIu64 " of %" PRIu64
                " promises held (%.1f %%), and covered %.1f %% of that time.",
                score.gaps, score.idle_ns / 1e9, score.held, score.promises,
                100.0 * (double) score.held / (double) score.promises,
                100.0 * score.covered_ns / score.idle_ns);
    } else if (EXIT_SUCCESS == status) {
        mention("%" PRIu64 " gaps, %.3f s in all, and no promises.", score.gaps,
                score.idle_ns / 1e9);
    }
}

static int run(int argc, char **argv)
{
    static const listing_t listing = {.table = TIMED_TABLE_GAPS,
                                      .filters = FILTER_TIME,
                                      .begin = begin,
                                      .note = add_to_score,
                                      .end = tell_score};
    return listing_run(&listing, argc, argv);
}

const command_t gaps_command = {
    .name = "gaps",
    .summary = "print when each rail was free, and what had been promised",
    .help = "Usage: ompi-timed gaps [OPTION...] [SOURCE...]\n"
            "Prints each span of 100 us or more in which no rank of a host used a rail or\n"
            "waited on it, and then how often the promises held.\n\n" LISTING_HELP TIME_HELP
            "\nExamples:\n"
            "  ompi-timed gaps --follow\n"
            "  ompi-timed gaps run1 --since 10s --format csv\n",
    .run = run,
};
