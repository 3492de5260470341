#include "opal/timed/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* Other ranks make the same ones at the same time, so only opening the file tells of a failure. */
static void make_directories(char *path)
{
    for (char *slash = path; NULL != (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void) mkdir(path, 0700);
        *slash = '/';
    }
}

/* Where others may write, they could plant a link by the job's name, so none is followed. */
static int create_in_folder(char *path)
{
    char *slash = strrchr(path, '/');

    make_directories(path);
    *slash = '\0';
    const int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    *slash = '/';
    if (folder < 0) {
        return -errno;
    }
    const int fd = openat(folder, slash + 1, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const int error = errno;
    close(folder);
    return fd < 0 ? -error : fd;
}

int timed_recording_update(timed_recording_t *recording, const timed_status_page_t *page)
{
    const struct iovec parts[]
        = {{&recording->header, sizeof(recording->header)}, {(void *) page, sizeof(*page)}};
    const ssize_t written = pwritev(recording->fd, parts, 2, 0);

    if (written < 0) {
        return -errno;
    }
    return TIMED_RECORDING_START == (size_t) written ? 0 : -ENOSPC;
}

static bool take_room(timed_recording_t *recording, uint64_t bytes)
{
    recording->out_of_room = !timed_disk_room_take(&recording->room, recording->fd, bytes);
    return !recording->out_of_room;
}

int timed_recording_create(timed_recording_t *recording, const char *dir,
                           const timed_status_page_t *page, uint64_t limit_bytes)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    struct rlimit limit;

    *recording = (timed_recording_t){
        .header = {.magic = TIMED_RECORDING_MAGIC, .version = TIMED_FORMAT_VERSION},
        .bytes = TIMED_RECORDING_START,
        .limit_bytes = limit_bytes,
        .fd = -1};
    if (snprintf(recording->path, sizeof(recording->path), "%s/%s/%d" TIMED_RECORDING_SUFFIX, dir,
                 page->job, page->rank)
        >= (int) sizeof(recording->path)) {
        return -ENAMETOOLONG;
    }
    /* Writing past this limit raises SIGXFSZ, which would end the job. */
    if (0 == getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < limit_bytes) {
        recording->limit_bytes = limit.rlim_cur;
    }
    if (recording->limit_bytes < TIMED_RECORDING_START) {
        return -EFBIG;
    }
    /* The page may be someone else's, and its job must name nothing outside `dir`. */
    if ('\0' == *page->job || '\0' != page->job[strcspn(page->job, "./")]) {
        return -EINVAL;
    }
    int rc = create_in_folder(recording->path);
    if (rc < 0) {
        return rc;
    }
    recording->fd = rc;
    /* On a file system without locks, readers take a running rank for a killed one. */
    (void) fcntl(recording->fd, F_OFD_SETLK, &lock);
    timed_disk_room_init(&recording->room, recording->fd, page->ranks);
    rc = take_room(recording, TIMED_RECORDING_START) ? timed_recording_update(recording, page)
                                                     : -ENOSPC;
    if (0 != rc) {
        unlink(recording->path);
        close(recording->fd);
        recording->fd = -1;
    }
    return rc;
}

int timed_recording_append(timed_recording_t *recording, const timed_record_t *records,
                           size_t count)
{
    const uint64_t room = (recording->limit_bytes - recording->bytes) / sizeof(*records);
    const char *next = (const char *) records;
    size_t bytes = (count < room ? count : room) * sizeof(*records);

    if (TIMED_RECORDING_OPEN != recording->header.end) {
        return 0;
    }
    if (!take_room(recording, bytes)) {
        recording->header.end = TIMED_RECORDING_FAILED;
        return -ENOSPC;
    }
    while (bytes > 0) {
        const ssize_t written = pwrite(recording->fd, next, bytes, (off_t) recording->bytes);
        if (written <= 0) {
            recording->header.end = TIMED_RECORDING_FAILED;
            return written < 0 ? -errno : -ENOSPC;
        }
        next += written;
        bytes -= (size_t) written;
        recording->bytes += (uint64_t) written;
    }
    if (count > room) {
        recording->header.end = TIMED_RECORDING_LIMITED;
        return -EFBIG;
    }
    return 0;
}

int timed_recording_close(timed_recording_t *recording, const timed_status_page_t *page,
                          timed_recording_end_t end)
{
    if (TIMED_RECORDING_OPEN == recording->header.end) {
        recording->header.end = end;
    }
    int rc = timed_recording_update(recording, page);
    /* A network file system may report a full disk only now. */
    rc = 0 != close(recording->fd) && 0 == rc ? -errno : rc;
    recording->fd = -1;
    return rc;
}
