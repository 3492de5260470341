#include "source/file_stream.h"

#include "source/file_format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* How often a look is tried that finds the header half rewritten. */
#define LOOK_TRIES 3

int timed_file_acquire(timed_file_t *file)
{
    if (file->fd < 0) {
        /* Without O_NONBLOCK, a FIFO of this name would hang us. */
        file->fd = open(file->base.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    return file->fd < 0 ? -errno : 0;
}

static void release(timed_file_t *file)
{
    if (!file->keeps_open && file->fd >= 0) {
        close(file->fd);
        file->fd = -1;
    }
}

int timed_file_take_page(timed_file_t *file, const timed_status_page_t *page)
{
    if (page->first_rank < 0 || page->rank < page->first_rank
        || page->rank - page->first_rank >= page->ranks) {
        return -EBADMSG;
    }
    if (!file->has_page) {
        timed_status_copy_identity(file->base.page, page);
        file->has_page = true;
    }
    timed_status_copy_all(file->base.page, page);
    return 0;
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

static int choose_format(timed_file_t *file)
{
    static const timed_file_format_t *const formats[TIMED_RECORDING_VERSION + 1]
        = {[1] = &timed_file_version_1, [2] = &timed_file_version_2};
    timed_recording_header_t header = {0};

    if (pread(file->fd, &header, offsetof(timed_recording_header_t, end), 0) < 0) {
        return -errno;
    }
    if (TIMED_RECORDING_MAGIC != header.magic || 0 == header.version) {
        return file->is_written ? -EAGAIN : -EBADMSG;
    }
    if (header.version > TIMED_RECORDING_VERSION) {
        return -EPROTONOSUPPORT;
    }
    if (NULL == (file->state = calloc(1, formats[header.version]->state_bytes))) {
        return -ENOMEM;
    }
    file->format = formats[header.version];
    return 0;
}

/* The lock comes first, so that a writer that ends meanwhile loses us no record. */
static int try_look(timed_file_t *file, timed_file_look_t *look)
{
    file->is_written = has_writer(file->fd);
    int rc = NULL == file->format ? choose_format(file) : 0;

    rc = NULL == file->format ? rc : file->format->look(file, look);
    return 0 == rc && look->end > TIMED_RECORDING_STOPPED ? -EBADMSG : rc;
}

static int take_look(timed_file_t *file)
{
    timed_stream_t *base = &file->base;
    timed_file_look_t look = {0};
    int rc = -EAGAIN;

    for (int i = 0; i < LOOK_TRIES && -EAGAIN == rc; i++) {
        rc = try_look(file, &look);
    }
    if (0 != rc) {
        return rc;
    }
    look.stored = MAX(look.stored, file->look.stored);
    file->look = look;
    /* Pages reach a file server in any order, so only the lock shows that all have come. */
    file->last_look = !file->is_written || TIMED_RECORDING_LIMITED == look.end
                      || TIMED_RECORDING_FAILED == look.end;
    note_end(base, look.end, file->is_written, file->last_look);
    if (TIMED_CUT_NONE == base->cut && file->last_look && look.is_truncated) {
        base->cut = TIMED_CUT_TRUNCATED;
    }
    base->loss_is_unknown = !file->is_written && !look.is_sealed && !base->is_snapshot;
    base->waited_ns = look.waited_ns;
    /* While it is written, the rank's count may be ahead of the records. */
    base->records = MAX(base->records, MAX(look.next_index, file->last_look ? look.written : 0));
    base->vanished = base->records - MIN(base->records, look.stored + base->missed);
    return 0;
}

static void file_look(timed_stream_t *base, bool last)
{
    timed_file_t *file = (timed_file_t *) base;

    if (!file->last_look) {
        int rc = timed_file_acquire(file);
        rc = 0 != rc ? rc : take_look(file);
        file->last_look = file->last_look || last || (0 != rc && -EAGAIN != rc);
        release(file);
    }
}

static ssize_t file_read(timed_stream_t *base, timed_record_t *records, size_t max)
{
    timed_file_t *file = (timed_file_t *) base;
    const uint64_t missed = base->missed;
    const ssize_t count = file->format->read(file, records, max);

    release(file);
    if (count > 0 && 0 != records->commit) {
        base->missed += timed_record_index(records) - file->next_index;
        file->next_index = timed_record_index(records) + (uint64_t) count;
    }
    base->finished = count < 0 || (0 == count && file->last_look);
    if (base->finished && base->records > file->next_index) {
        base->missed += base->records - file->next_index;
        file->next_index = base->records;
    }
    base->vanished -= MIN(base->missed - missed, base->vanished);
    return count;
}

static bool file_read_sample(timed_stream_t *base, timed_sample_t *sample)
{
    timed_file_t *file = (timed_file_t *) base;
    const bool is_read
        = NULL != file->format->read_sample && file->format->read_sample(file, sample);

    release(file);
    return is_read;
}

static void file_rewind(timed_stream_t *base)
{
    timed_file_t *file = (timed_file_t *) base;

    file->format->rewind(file);
    file->next_index = base->missed = 0;
    base->vanished = base->records - MIN(base->records, file->look.stored);
    base->finished = false;
}

static uint64_t file_skip_to_time(timed_stream_t *base, int64_t time_ns, unsigned tables)
{
    timed_file_t *file = (timed_file_t *) base;

    if (NULL != file->format->skip_to_time && 0 == timed_file_acquire(file)) {
        file->format->skip_to_time(file, time_ns, tables);
        release(file);
    }
    return file->next_index;
}

static void file_skip_by_sightings(timed_stream_t *base)
{
    timed_file_t *file = (timed_file_t *) base;

    if (NULL != file->format->skip_by_sightings && 0 == timed_file_acquire(file)) {
        file->format->skip_by_sightings(file);
        release(file);
    }
}

/* Each look brings all of them. */
static void file_update_totals(timed_stream_t *base, size_t route)
{
    (void) base, (void) route;
}

static void file_close(timed_stream_t *base)
{
    timed_file_t *file = (timed_file_t *) base;

    if (NULL != file->format) {
        file->format->rewind(file);
        if (NULL != file->format->forget_samples) {
            file->format->forget_samples(file);
        }
    }
    file->keeps_open = false;
    release(file);
    free(file->state);
    timed_site_table_clear(&base->sites);
    free(base->totals.items);
    free(base->page);
    free(base->path);
    free(file);
}

/* The writer takes its lock before it writes, so the lock tells nothing about an empty file. */
static int take_first_look(timed_file_t *file)
{
    struct stat about;

    if (0 != fstat(file->fd, &about)) {
        return -errno;
    }
    return S_ISREG(about.st_mode) && 0 == about.st_size ? -EAGAIN : take_look(file);
}

int timed_file_stream_open(const char *path, bool keep_open, timed_stream_t **result)
{
    static const timed_stream_ops_t ops = {.look = file_look,
                                           .read = file_read,
                                           .read_sample = file_read_sample,
                                           .rewind = file_rewind,
                                           .skip_to_time = file_skip_to_time,
                                           .skip_by_sightings = file_skip_by_sightings,
                                           .update_totals = file_update_totals,
                                           .close = file_close};
    timed_file_t *file = malloc(sizeof(*file));
    if (NULL == file) {
        return -ENOMEM;
    }
    *file = (timed_file_t){
        .base = {.ops = &ops,
                 .path = strdup(path),
                 .page = aligned_alloc(_Alignof(timed_status_page_t), sizeof(timed_status_page_t))},
        .fd = -1,
        .keeps_open = keep_open};
    int rc
        = NULL == file->base.path || NULL == file->base.page ? -ENOMEM : timed_file_acquire(file);
    rc = 0 != rc ? rc : take_first_look(file);
    release(file);
    if (0 != rc) {
        file_close(&file->base);
        return rc;
    }
    *result = &file->base;
    return 0;
}
