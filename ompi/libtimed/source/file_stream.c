#include "source/file_stream.h"

#include "opal/timed/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

typedef struct {
    timed_stream_t base;
    int fd; /* -1 unless it is held, or in use. */
    bool holds;
    bool last_look;
    bool is_written;     /* At the latest look. */
    uint64_t held;       /* The whole records in the file. */
    uint64_t position;   /* The next of those. */
    uint64_t next_index; /* The index that it has if none was lost. */
} file_stream_t;

static int acquire(file_stream_t *stream)
{
    if (stream->fd < 0) {
        /* Without O_NONBLOCK, a FIFO of this name would hang us. */
        stream->fd = open(stream->base.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    return stream->fd < 0 ? -errno : 0;
}

static void release(file_stream_t *stream)
{
    if (!stream->holds && stream->fd >= 0) {
        close(stream->fd);
        stream->fd = -1;
    }
}

static ssize_t read_records(const file_stream_t *stream, timed_record_t *records, size_t count,
                            uint64_t position)
{
    ssize_t bytes = pread(stream->fd, records, count * sizeof(*records),
                          (off_t) (TIMED_RECORDING_START + position * sizeof(*records)));
    return bytes < 0 ? -errno : bytes / (ssize_t) sizeof(*records);
}

/* Returns UINT64_MAX for a commit word that no record has. */
static uint64_t index_of(const timed_record_t *record)
{
    return 0 != (record->commit & 3) ? UINT64_MAX : (record->commit >> 2) - 1;
}

static int read_head(const file_stream_t *stream, bool is_written, timed_recording_header_t *header,
                     timed_status_page_t *page)
{
    const struct iovec parts[] = {{header, sizeof(*header)}, {page, sizeof(*page)}};
    const ssize_t bytes = preadv(stream->fd, parts, 2, 0);

    if (bytes < 0) {
        return -errno;
    }
    /* The head spans several pages, and its first write shows a page at a time. */
    if (is_written && (size_t) bytes < TIMED_RECORDING_START) {
        return -EAGAIN;
    }
    if ((size_t) bytes < sizeof(*header) || TIMED_RECORDING_MAGIC != header->magic) {
        return -EBADMSG;
    }
    if (header->version > TIMED_FORMAT_VERSION) {
        return -EPROTONOSUPPORT;
    }
    return TIMED_FORMAT_VERSION == header->version && TIMED_RECORDING_START == (size_t) bytes
                   && header->end <= TIMED_RECORDING_STOPPED && page->rank >= 0
                   && page->rank < page->ranks
               ? 0
               : -EBADMSG;
}

static void note_end(timed_stream_t *base, timed_recording_end_t end, bool is_written,
                     bool is_final)
{
    static const timed_cut_t cuts[] = {[TIMED_RECORDING_OPEN] = TIMED_CUT_KILLED,
                                       [TIMED_RECORDING_WHOLE] = TIMED_CUT_NONE,
                                       [TIMED_RECORDING_LIMITED] = TIMED_CUT_LIMIT,
                                       [TIMED_RECORDING_FAILED] = TIMED_CUT_DISK,
                                       [TIMED_RECORDING_STOPPED] = TIMED_CUT_STOPPED};

    base->cut = is_written && TIMED_RECORDING_OPEN == end ? TIMED_CUT_NONE : cuts[end];
    if (TIMED_PAGE_FINISHED == base->page->state && is_final) {
        base->state = TIMED_STATE_FINISHED;
    } else {
        base->state
            = is_written || TIMED_RECORDING_STOPPED == end ? TIMED_STATE_RUNNING : TIMED_STATE_DEAD;
    }
}

/*
 * NFS asks its server about the lock, but answers reads from a cache that may be a minute old. A
 * writer's pages reach the server before its lock goes, and the forced statx() makes the client
 * drop what is older (nfs_getattr() and nfs_file_read() in Linux's fs/nfs).
 */
static bool has_writer(int fd)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    struct statx about;

    if (0 == fcntl(fd, F_OFD_GETLK, &lock) && F_UNLCK != lock.l_type) {
        return true;
    }
    (void) statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE | STATX_MTIME, &about);
    return false;
}

/* The lock, the head, the size: in this order a writer that ends meanwhile loses us no record. */
static int take_look(file_stream_t *stream, bool first)
{
    timed_stream_t *base = &stream->base;
    const bool is_written = has_writer(stream->fd);
    timed_recording_header_t header;
    timed_status_page_t page;
    timed_record_t last = {0};
    struct stat about;

    int rc = read_head(stream, is_written, &header, &page);
    if (0 != rc || 0 != fstat(stream->fd, &about)) {
        return 0 != rc ? rc : -errno;
    }
    if (first) {
        timed_status_copy_identity(base->page, &page);
    }
    timed_status_copy_all(base->page, &page);
    base->waited_ns = header.waited_ns;

    const uint64_t bytes = (uint64_t) about.st_size;
    const uint64_t held
        = bytes < TIMED_RECORDING_START ? 0 : (bytes - TIMED_RECORDING_START) / sizeof(last);
    stream->held = held > stream->held ? held : stream->held;
    if (held > 0) {
        (void) read_records(stream, &last, 1, held - 1); /* Reading will report a failure. */
    }
    /* Pages reach a file server in any order, so only the lock shows that all have come. */
    stream->is_written = is_written;
    stream->last_look = !is_written || TIMED_RECORDING_LIMITED == header.end
                        || TIMED_RECORDING_FAILED == header.end;
    note_end(base, header.end, is_written, stream->last_look);
    /* While it is written, the page may be ahead of the records. */
    uint64_t records = index_of(&last) + 1 > stream->held ? index_of(&last) + 1 : stream->held;
    records = stream->last_look && page.head > records ? page.head : records;
    base->records = records > base->records ? records : base->records;
    base->vanished = base->records - stream->held > base->missed
                         ? base->records - stream->held - base->missed
                         : 0;
    if (TIMED_CUT_NONE == base->cut && stream->last_look && index_of(&last) + 1 < page.head) {
        base->cut = TIMED_CUT_TRUNCATED;
    }
    return 0;
}

static void file_look(timed_stream_t *base, bool last)
{
    file_stream_t *stream = (file_stream_t *) base;

    if (!stream->last_look && (0 != acquire(stream) || 0 != take_look(stream, false) || last)) {
        stream->last_look = true;
    }
    release(stream);
}

static ssize_t read_batch(file_stream_t *stream, timed_record_t *records, size_t max)
{
    const uint64_t left = stream->held - stream->position;
    ssize_t count = acquire(stream);

    count = 0 != count ? count
                       : read_records(stream, records, left < max ? left : max, stream->position);
    release(stream);
    if (count <= 0) {
        return 0 == count ? -ESTALE : count;
    }
    if (stream->is_written && 0 == records[0].commit) {
        return 0; /* A later page reached the file server first. */
    }
    const uint64_t first = index_of(&records[0]);
    if (first < stream->next_index || first >= stream->base.records) {
        return -EBADMSG;
    }
    ssize_t run = 1;
    while (run < count && first + (uint64_t) run == index_of(&records[run])) {
        run++;
    }
    stream->base.missed += first - stream->next_index;
    stream->next_index = first + (uint64_t) run;
    stream->position += (uint64_t) run;
    return run;
}

static ssize_t file_read(timed_stream_t *base, timed_record_t *records, size_t max)
{
    file_stream_t *stream = (file_stream_t *) base;
    const uint64_t missed = base->missed;
    const ssize_t count = stream->position < stream->held ? read_batch(stream, records, max) : 0;

    base->finished = count < 0 || (0 == count && stream->last_look);
    if (base->finished && base->records > stream->next_index) {
        base->missed += base->records - stream->next_index;
        stream->next_index = base->records;
    }
    base->vanished
        -= base->missed - missed < base->vanished ? base->missed - missed : base->vanished;
    return count;
}

static void file_rewind(timed_stream_t *base)
{
    file_stream_t *stream = (file_stream_t *) base;

    stream->position = stream->next_index = base->missed = 0;
    base->vanished = base->records - stream->held;
    base->finished = false;
}

/* Each look brings all of them. */
static void file_update_totals(timed_stream_t *base, size_t route)
{
    (void) base, (void) route;
}

static void file_close(timed_stream_t *base)
{
    file_stream_t *stream = (file_stream_t *) base;

    stream->holds = false;
    release(stream);
    free(base->page);
    free(base->path);
    free(stream);
}

/* The writer takes its lock before it writes, so the lock tells nothing about an empty file. */
static int take_first_look(file_stream_t *stream)
{
    struct stat about;

    if (0 != fstat(stream->fd, &about)) {
        return -errno;
    }
    return S_ISREG(about.st_mode) && 0 == about.st_size ? -EAGAIN : take_look(stream, true);
}

int timed_file_stream_open(const char *path, bool hold, timed_stream_t **result)
{
    static const timed_stream_ops_t ops = {.look = file_look,
                                           .read = file_read,
                                           .rewind = file_rewind,
                                           .update_totals = file_update_totals,
                                           .close = file_close};
    file_stream_t *stream = malloc(sizeof(*stream));
    if (NULL == stream) {
        return -ENOMEM;
    }
    *stream = (file_stream_t){
        .base = {.ops = &ops,
                 .path = strdup(path),
                 .page = aligned_alloc(_Alignof(timed_status_page_t), sizeof(timed_status_page_t))},
        .fd = -1,
        .holds = hold};
    int rc = NULL == stream->base.path || NULL == stream->base.page ? -ENOMEM : acquire(stream);
    rc = 0 != rc ? rc : take_first_look(stream);
    release(stream);
    if (0 != rc) {
        file_close(&stream->base);
        return rc;
    }
    *result = &stream->base;
    return 0;
}
