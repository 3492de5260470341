/* One rank's records in the order written, wherever they are stored. */
#ifndef TIMED_RECORD_STREAM_H
#define TIMED_RECORD_STREAM_H

#include "opal/timed/record.h"
#include "opal/timed/sample.h"
#include "opal/timed/site_table.h"
#include "opal/timed/status.h"
#include "timed.h"

#include <sys/types.h>

typedef struct timed_stream timed_stream_t;

typedef struct {
    /*
     * Takes a new look at the rank, which sets `state` and `records`. Reading stops at that count.
     * The look is the last if `last` is set or the rank has ended.
     */
    void (*look)(timed_stream_t *stream, bool last);

    /*
     * Copies up to `max` consecutive records and returns how many: 0 if this look has no more, or
     * an error, which finishes the stream. What it adds to `missed` lies before those records.
     */
    ssize_t (*read)(timed_stream_t *stream, timed_record_t *records, size_t max);

    /* Copies the next sample, if the looks so far have shown one. It passes over those that are
     * gone. */
    bool (*read_sample)(timed_stream_t *stream, timed_sample_t *sample);

    /* Goes back to the first record. Only recordings have this and the next two. */
    void (*rewind)(timed_stream_t *stream);

    /*
     * Before the first read, passes over as many records as the `tables` (TIMED_RESTARTS_*) can do
     * without for their rows after an instant on the rank's own clock. Returns how many. Reading
     * then begins with copies of the few earlier ones that the joins need.
     */
    uint64_t (*skip_to_time)(timed_stream_t *stream, int64_t time_ns, unsigned tables);

    /* Before the first read, puts a sample of a long recording's messages in place of its records.
     */
    void (*skip_by_sightings)(timed_stream_t *stream);

    /* Brings the totals of one of the page's routes up to date. */
    void (*update_totals)(timed_stream_t *stream, size_t route);

    /* The same for `totals`. It is NULL where each look brings them. */
    void (*update_profile)(timed_stream_t *stream);

    void (*close)(timed_stream_t *stream);
} timed_stream_ops_t;

struct timed_stream {
    const timed_stream_ops_t *ops;
    char *path;
    /* A private copy: its text is terminated, and its route count is in range and never falls. */
    timed_status_page_t *page;
    timed_site_table_t sites;  /* It covers the page's calls, and the records that were read. */
    timed_total_list_t totals; /* At the level `profile`. */
    bool is_snapshot; /* All is as of the page's `alive_ns`, and its samples are whole-run sums. */
    timed_state_t state; /* Running, finished or dead. */
    timed_cut_t cut;
    bool loss_is_unknown; /* Records beyond `records` may have been written. */
    int64_t waited_ns;    /* For the disk. */
    uint64_t records;
    uint64_t missed;    /* Records that reading passed over. */
    uint64_t vanished;  /* Those that it will pass over next, as they are already gone. */
    bool finished;      /* No read will return another record. */
    bool wants_samples; /* Its owner will read them. */
    uint64_t next_sample;
    uint64_t lost_samples; /* Of those before that index. */
};

static inline const timed_total_list_t *timed_stream_profile(timed_stream_t *stream)
{
    if (NULL != stream->ops->update_profile) {
        stream->ops->update_profile(stream);
    }
    return &stream->totals;
}

/* The next sample that can be read has this index. */
static inline void timed_stream_skip_samples(timed_stream_t *stream, uint64_t index)
{
    if (index > stream->next_sample) {
        stream->lost_samples += index - stream->next_sample;
        stream->next_sample = index;
    }
}

#endif
