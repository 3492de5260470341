/* Version 1: a header of 64 bytes, the status page, and then the records as the ring had them. */
#include "source/file_format.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define HEADER_BYTES 64
#define START (HEADER_BYTES + sizeof(timed_status_page_t))

typedef struct {
    uint64_t position; /* Of the next record, among those in the file. */
} state_t;

static ssize_t read_at(const timed_file_t *file, timed_record_t *records, size_t count,
                       uint64_t position)
{
    const ssize_t bytes = pread(file->fd, records, count * sizeof(*records),
                                (off_t) (START + position * sizeof(*records)));
    return bytes < 0 ? -errno : bytes / (ssize_t) sizeof(*records);
}

/* The head, then the size: in this order a writer that ends meanwhile loses us no record. */
static int look_at(timed_file_t *file, timed_file_look_t *look)
{
    timed_recording_header_t header;
    timed_status_page_t page;
    const struct iovec parts[] = {{&header, HEADER_BYTES}, {&page, sizeof(page)}};
    const ssize_t bytes = preadv(file->fd, parts, 2, 0);
    timed_record_t last = {0};
    struct stat about;

    if (bytes < 0 || 0 != fstat(file->fd, &about)) {
        return -errno;
    }
    /* The head spans several pages, and its first write shows a page at a time. */
    if ((size_t) bytes < START) {
        return file->is_written ? -EAGAIN : -EBADMSG;
    }
    const uint64_t stored
        = MAX((uint64_t) about.st_size, START) / sizeof(last) - START / sizeof(last);
    if (stored > 0) {
        (void) read_at(file, &last, 1, stored - 1); /* Reading will report a failure. */
    }
    *look = (timed_file_look_t){.end = header.end,
                                .waited_ns = header.waited_ns,
                                .written = page.head,
                                .next_index = MAX(timed_record_index(&last) + 1, stored),
                                .stored = stored,
                                .is_truncated = timed_record_index(&last) + 1 < page.head,
                                /* This version does not say, and its rows stay as they were. */
                                .is_sealed = true};
    return timed_file_take_page(file, &page);
}

static ssize_t read_records(timed_file_t *file, timed_record_t *records, size_t max)
{
    state_t *state = file->state;

    if (state->position >= file->look.stored) {
        return 0;
    }
    ssize_t count = timed_file_acquire(file);
    if (0 == count) {
        count = read_at(file, records, MIN(file->look.stored - state->position, max),
                        state->position);
    }
    if (count <= 0) {
        return 0 == count ? -ESTALE : count;
    }
    if (file->is_written && 0 == records[0].commit) {
        return 0; /* A later page reached the file server first. */
    }
    const uint64_t first = timed_record_index(&records[0]);
    if (first < file->next_index || first >= file->base.records) {
        return -EBADMSG;
    }
    ssize_t run = 1;
    while (run < count && first + (uint64_t) run == timed_record_index(&records[run])) {
        run++;
    }
    state->position += (uint64_t) run;
    return run;
}

static void rewind_file(timed_file_t *file)
{
    ((state_t *) file->state)->position = 0;
}

const timed_file_format_t timed_file_version_1 = {
    .state_bytes = sizeof(state_t),
    .look = look_at,
    .read = read_records,
    .rewind = rewind_file,
};
