/* Saves a live job's records from outside it. */
#include "reader/reader.h"

#include "opal/timed/clock.h"
#include "opal/timed/recording.h"

#include <errno.h>
#include <stdlib.h>
#include <zstd.h>

#define BATCH_RECORDS 1024

typedef struct {
    timed_recording_t *files;
    size_t count;
    timed_record_t *batch;
    timed_compressor_t compressor;
} saver_t;

static const timed_status_page_t *whole_page(timed_stream_t *stream)
{
    for (size_t route = 0; route < stream->page->route_count; route++) {
        stream->ops->update_totals(stream, route);
    }
    return stream->page;
}

static int add_file(saver_t *saver, timed_reader_t *reader, const char *dir, uint64_t limit_bytes)
{
    timed_recording_t *files = reallocarray(saver->files, saver->count + 1, sizeof(*files));
    if (NULL == files) {
        timed_reader_fail(reader, -ENOMEM, dir);
        return -ENOMEM;
    }
    saver->files = files;
    timed_recording_t *file = &files[saver->count];
    int rc
        = timed_recording_create(file, dir, whole_page(timed_reader_stream(reader, saver->count)),
                                 limit_bytes, saver->compressor);
    file->totals = &timed_reader_stream(reader, saver->count)->totals;
    saver->count += 0 == rc;
    return 0 == rc ? 0 : timed_reader_fail(reader, rc, file->path);
}

static int save_sites(timed_recording_t *file, const timed_stream_t *stream)
{
    return timed_recording_add_sites(file, stream->sites.entries, stream->sites.bytes);
}

static int save_news(saver_t *saver, timed_recording_t *file, timed_stream_t *stream,
                     bool with_page, bool with_flush)
{
    ssize_t count = 0;
    int rc = save_sites(file, stream);

    if (0 == rc && file->route_count != stream->page->route_count) {
        rc = timed_recording_update(file, whole_page(stream));
    }
    for (timed_sample_t sample; 0 == rc && stream->ops->read_sample(stream, &sample);) {
        rc = timed_recording_add_samples(file, &sample, 1, stream->next_sample - 1);
    }
    while (0 == rc && !stream->finished
           && (count = stream->ops->read(stream, saver->batch, BATCH_RECORDS)) > 0) {
        if (file->route_count != stream->page->route_count) {
            rc = timed_recording_update(file, whole_page(stream));
        }
        rc = 0 != rc ? rc : save_sites(file, stream);
        rc = 0 != rc ? rc : timed_recording_append(file, saver->batch, (size_t) count);
    }
    if (0 == rc && with_page
        && (TIMED_LEVEL_PROFILE != stream->page->level
            || timed_recording_is_due(file, stream->page))) {
        timed_stream_profile(stream);
        rc = save_sites(file, stream);
        rc = 0 != rc ? rc : timed_recording_update(file, whole_page(stream));
    } else if (0 == rc && with_flush) {
        rc = timed_recording_flush(file);
    }
    return count < 0 ? (int) count : rc;
}

static int save_until_end(saver_t *saver, timed_reader_t *reader, const char *dir,
                          uint64_t limit_bytes)
{
    int64_t paged_ns = 0;
    int64_t flushed_ns = 0;
    const timed_row_t *row;

    for (bool more = true; more;) {
        more = -EAGAIN == timed_reader_next(reader, &row, TIMED_NS_PER_MS);
        const int64_t now_ns = timed_clock_read_ns(CLOCK_MONOTONIC);
        const bool with_pages = now_ns - paged_ns >= TIMED_RECORDING_UPDATE_NS;
        const bool with_flush = now_ns - flushed_ns >= TIMED_RECORDING_FLUSH_NS;
        timed_stream_t *stream;

        paged_ns = with_pages ? now_ns : paged_ns;
        flushed_ns = with_flush ? now_ns : flushed_ns;
        for (size_t i = 0; NULL != (stream = timed_reader_stream(reader, i)); i++) {
            int rc = i < saver->count ? 0 : add_file(saver, reader, dir, limit_bytes);
            if (0 != rc) {
                return rc;
            }
            if (0 != (rc = save_news(saver, &saver->files[i], stream, with_pages, with_flush))) {
                return timed_reader_fail(reader, rc, saver->files[i].path);
            }
        }
    }
    return 0;
}

int timed_reader_save(timed_reader_t *reader, const char *dir, uint64_t limit_bytes)
{
    if (!timed_reader_can_save(reader)) {
        return -EINVAL;
    }
    saver_t saver = {.batch = calloc(BATCH_RECORDS, sizeof(timed_record_t)),
                     .compressor = {ZSTD_compressCCtx, ZSTD_createCCtx()}};
    int rc = NULL == saver.batch || NULL == saver.compressor.context
                 ? timed_reader_fail(reader, -ENOMEM, dir)
                 : save_until_end(&saver, reader, dir, limit_bytes);

    for (size_t i = 0; i < saver.count; i++) {
        timed_stream_t *stream = timed_reader_stream(reader, i);
        timed_recording_end_t end = TIMED_RECORDING_STOPPED;
        if (stream->finished && TIMED_STATE_RUNNING != stream->state) {
            end = TIMED_STATE_DEAD == stream->state ? TIMED_RECORDING_OPEN : TIMED_RECORDING_WHOLE;
        }
        (void) save_sites(&saver.files[i], stream);
        int closed = timed_recording_close(&saver.files[i], whole_page(stream), end,
                                           !stream->loss_is_unknown);
        rc = 0 == rc && 0 != closed ? timed_reader_fail(reader, closed, saver.files[i].path) : rc;
    }
    /* A recording is whole without its names, and whoever reads it can add them. */
    for (size_t i = 0; i < saver.count; i++) {
        (void) timed_reader_keep_rank_names(reader, i, saver.files[i].path, false);
    }
    ZSTD_freeCCtx(saver.compressor.context);
    free(saver.files);
    free(saver.batch);
    return rc;
}
