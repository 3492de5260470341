#include "trace.h"

#include "../progress.h"
#include "../target.h"
#include "../source.h"
#include "../tool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Exits after a failure of the trace's. */
static int check(int rc)
{
    if (-ENOMEM == rc) {
        must(NULL);
    } else if (rc < 0) {
        progress_end();
        say("cannot use a temporary file in %s: %s.", target_scratch_dir(), strerror(-rc));
        exit(EXIT_FAILURE);
    }
    return rc;
}

int trace_read(timed_trace_t *trace)
{
    const timed_row_t *row;
    int rc;

    while (0 < (rc = timed_reader_next(trace->reader, &row, TIMED_FOREVER))) {
        progress_update(timed_reader_progress(trace->reader));
        check(timed_trace_add(trace, row));
    }
    check(timed_trace_add(trace, NULL));
    return rc;
}

const timed_trace_event_t *trace_next(timed_trace_t *trace, uint32_t track)
{
    const timed_trace_event_t *event;

    target_heed_signals();
    progress_update(0 == trace->items ? 1 : (double) trace->taken / (double) trace->items);
    return check(timed_trace_next(trace, track, &event)) > 0 ? event : NULL;
}

/* Adds to a list of remarks, which is NULL while it is empty. It frees the remark. */
static void remark(char **list, char *text)
{
    char *longer = text_of("%s%s%s", NULL == *list ? "" : *list, NULL == *list ? "" : "; ", text);
    free(*list);
    free(text);
    *list = longer;
}

static void remark_loss(char **list, uint64_t lost)
{
    if (lost > 0) {
        remark(list, text_of("%" PRIu64 " record%s lost", lost, 1 == lost ? "" : "s"));
    }
}

char *trace_rank_caveat(const timed_trace_t *trace, int32_t rank)
{
    const timed_rank_t *row = trace->ranks[rank];
    char *list = NULL;

    if (!timed_trace_has_rank(trace, rank)) {
        return text_of(NULL == row ? "not in the source" : "not exported");
    }
    if ('\0' != *row->bypass) {
        remark(&list, text_of("unobserved: the %s PML bypasses the BTLs", row->bypass));
    } else if (!row->has_calls || row->is_profiled) {
        remark(&list, text_of(row->counters_only || row->is_profiled ? "no records"
                                                                     : "no calls recorded"));
    }
    if (row->lacks_fragments) {
        remark(&list, text_of("rails unobserved"));
    }
    remark_loss(&list, row->lost);
    if (TIMED_CUT_NONE != row->cut) {
        remark(&list, text_of("recording cut: %s", timed_cut_name(row->cut)));
    } else if (TIMED_STATE_DEAD == row->state) {
        remark(&list, text_of("died"));
    }
    if (row->clock_error_ns < 0) {
        remark(&list, text_of("clock not aligned"));
    }
    return list;
}

char *trace_caveat(const timed_trace_t *trace)
{
    const timed_missing_t missing = source_missing(trace->reader);
    const uint64_t given_up = missing.given_up_messages + missing.given_up_fragments;
    const size_t cut = missing.found - missing.cut[TIMED_CUT_NONE].count;
    char *list = NULL;

    remark_loss(&list, missing.lost);
    if (missing.loss_unknown.count > 0) {
        remark(&list, text_of("loss unknown for %zu of %d ranks", missing.loss_unknown.count,
                              trace->rank_count));
    }
    if (given_up > 0) {
        remark(&list, text_of("%" PRIu64 " messages or fragments given up", given_up));
    }
    if (missing.silent > 0) {
        remark(&list, text_of("%zu of %d ranks unobserved", missing.silent, trace->rank_count));
    }
    if (missing.without_fragments.count > 0) {
        remark(&list, text_of("rails unobserved for %zu of %d ranks",
                              missing.without_fragments.count, trace->rank_count));
    }
    if (cut > 0) {
        remark(&list, text_of("recording cut for %zu of %d ranks", cut, trace->rank_count));
    }
    if (missing.absent.count > 0) {
        remark(&list, text_of("%zu of %d ranks not in the source", missing.absent.count,
                              trace->rank_count));
    }
    if (missing.skipped > 0) {
        remark(&list,
               text_of("%zu file%s skipped", missing.skipped, 1 == missing.skipped ? "" : "s"));
    }
    if ('\0' != *timed_reader_error(trace->reader)) {
        remark(&list, text_of("a file could not be read to its end"));
    }
    return list;
}
