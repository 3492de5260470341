#include "trace.h"

#include "../progress.h"
#include "../target.h"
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
    } else if (!row->has_calls) {
        remark(&list, text_of(row->counters_only ? "no records" : "no calls recorded"));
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
    int32_t absent = 0;
    int32_t unobserved = 0;
    int32_t cut = 0;
    char *list = NULL;

    for (int32_t i = 0; i < trace->rank_count; i++) {
        const timed_rank_t *rank = trace->ranks[i];
        absent += NULL == rank;
        cut += NULL != rank && TIMED_CUT_NONE != rank->cut;
        unobserved += NULL != rank && ('\0' != *rank->bypass || rank->counters_only);
    }
    remark_loss(&list, timed_reader_lost(trace->reader));
    const uint64_t given_up = timed_reader_given_up(trace->reader, TIMED_TABLE_MESSAGES)
                              + timed_reader_given_up(trace->reader, TIMED_TABLE_FRAGMENTS);
    if (given_up > 0) {
        remark(&list, text_of("%" PRIu64 " messages or fragments given up", given_up));
    }
    if (unobserved > 0) {
        remark(&list, text_of("%d of %d ranks unobserved", unobserved, trace->rank_count));
    }
    if (cut > 0) {
        remark(&list, text_of("recording cut for %d of %d ranks", cut, trace->rank_count));
    }
    if (absent > 0) {
        remark(&list, text_of("%d of %d ranks not in the source", absent, trace->rank_count));
    }
    size_t skipped = 0;
    while (NULL != timed_reader_skipped(trace->reader, skipped)) {
        skipped++;
    }
    if (skipped > 0) {
        remark(&list, text_of("%zu file%s skipped", skipped, 1 == skipped ? "" : "s"));
    }
    if ('\0' != *timed_reader_error(trace->reader)) {
        remark(&list, text_of("a file could not be read to its end"));
    }
    return list;
}
