#include "pieces.h"

#include "../progress.h"
#include "../tool.h"
#include "gated.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#define PATIENCE_NS 250000000

/* A hidden name keeps this much of the real one, and leaves room for the rest. */
#define KEPT_NAME_BYTES 200

/* A file on its way. */
typedef struct {
    const char *from;
    const char *to;
    char *part; /* Its name until it is whole. */
    char *note; /* A file that says which version of the source the part is of. */
    int in;
    int out;
    struct stat source;
} job_t;

bool pieces_fail(const char *action, const char *path)
{
    say("cannot %s %s: %s.", action, path, strerror(errno));
    return false;
}

static void show_progress(pieces_t *pieces)
{
    const timed_pace_status_t *status = timed_pace_status(pieces->pace);

    tally_update(&pieces->tally, status);
    gated_explain(status);
    if (0 != pieces->total_bytes) {
        progress_update((double) pieces->done_bytes / (double) pieces->total_bytes);
    } else if (!pieces->quiet && monotonic_ns() - pieces->shown_ns >= TALLY_EVERY_NS) {
        pieces->shown_ns = monotonic_ns();
        tally_say(&pieces->tally, pieces->start_ns, false);
    }
}

/* Returns the size of the next piece, or 0 if a signal says to end. */
static size_t begin(pieces_t *pieces, uint64_t left_bytes)
{
    while (0 == gated_signal) {
        show_progress(pieces);
        const ssize_t bytes = timed_pace_begin(pieces->pace, left_bytes, PATIENCE_NS);
        if (bytes > 0) {
            return (size_t) bytes;
        }
    }
    return 0;
}

bool pieces_await_gap(pieces_t *pieces)
{
    if (0 == begin(pieces, 1)) {
        return false;
    }
    timed_pace_end(pieces->pace, 0);
    return true;
}

char *pieces_name_beside(const char *path, const char *suffix)
{
    const char *slash = strrchr(path, '/');
    const char *name = NULL == slash ? path : slash + 1;
    const int folder = (int) (name - path);
    uint64_t hash = 0;

    if (strlen(name) <= KEPT_NAME_BYTES) {
        return text_of("%.*s.%s.timed-%s", folder, path, name, suffix);
    }
    for (const char *at = name; '\0' != *at; at++) {
        hash = hash * 1000003 + (unsigned char) *at;
    }
    return text_of("%.*s.%016" PRIx64 ".timed-%s", folder, path, hash, suffix);
}

static char *version_of(const struct stat *file)
{
    return text_of("%jd bytes, inode %ju, modified %jd.%09ld\n", (intmax_t) file->st_size,
                   (uintmax_t) file->st_ino, (intmax_t) file->st_mtim.tv_sec,
                   file->st_mtim.tv_nsec);
}

/* The name can be foreseen, so a link there must not lead our writes elsewhere. */
static int open_own(const char *path)
{
    struct stat file;
    const int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

    if (fd >= 0 && (0 != fstat(fd, &file) || !S_ISREG(file.st_mode) || 1 != file.st_nlink)) {
        close(fd);
        errno = EEXIST;
        return -1;
    }
    return fd;
}

/*
 * Returns where to go on, or -1. The last piece is written again, since a host that crashed may
 * have left holes in it. A file that is no larger than a piece therefore needs no note.
 */
static off_t resume(const job_t *job)
{
    if (job->source.st_size <= (off_t) TIMED_PACE_MAX_PIECE_BYTES) {
        return ftruncate(job->out, 0);
    }
    const int fd = open_own(job->note);
    if (fd < 0) {
        return -1;
    }
    char *version = version_of(&job->source);
    const ssize_t length = (ssize_t) strlen(version);
    char noted[128] = "";
    off_t offset = lseek(job->out, 0, SEEK_END);

    if (read(fd, noted, sizeof(noted) - 1) >= length && 0 == strcmp(noted, version)
        && offset <= job->source.st_size) {
        offset = MAX(offset - (off_t) TIMED_PACE_MAX_PIECE_BYTES, 0);
    } else {
        /* The old bytes must be gone for good before the note vouches for the part. */
        offset = 0 == ftruncate(job->out, 0) && 0 == fdatasync(job->out) && 0 == ftruncate(fd, 0)
                         && length == pwrite(fd, version, length, 0) && 0 == fdatasync(fd)
                     ? 0
                     : -1;
    }
    free(version);
    close(fd);
    return offset;
}

static bool write_synced(int fd, const char *data, size_t bytes, off_t offset)
{
    for (size_t done = 0; done < bytes;) {
        const ssize_t written = pwrite(fd, data + done, bytes - done, offset + (off_t) done);
        if (written < 0) {
            return false;
        }
        done += (size_t) written;
    }
    /* The job has better uses for this host's memory. */
    return 0 == fdatasync(fd)
           && (posix_fadvise(fd, offset, (off_t) bytes, POSIX_FADV_DONTNEED), true);
}

/* A source that has become shorter ends early, which the caller then finds out. */
static bool move_all(pieces_t *pieces, const job_t *job, off_t offset)
{
    /* The source may be the mounted side, where reading ahead would pass by the gate. */
    (void) posix_fadvise(job->in, 0, 0, POSIX_FADV_RANDOM);
    pieces->done_bytes += (uint64_t) offset;
    for (ssize_t bytes = 1; offset < job->source.st_size && bytes > 0; offset += bytes) {
        const size_t piece = begin(pieces, (uint64_t) (job->source.st_size - offset));
        if (0 == piece) {
            return false;
        }
        bytes = pread(job->in, pieces->buffer, piece, offset);
        const bool moved = bytes < 0
                               ? pieces_fail("read", job->from)
                               : write_synced(job->out, pieces->buffer, (size_t) bytes, offset)
                                     || pieces_fail("write", job->to);
        timed_pace_end(pieces->pace, moved ? (size_t) bytes : 0);
        if (!moved) {
            return false;
        }
        pieces->done_bytes += (uint64_t) bytes;
    }
    return true;
}

static bool is_unchanged(const job_t *job)
{
    struct stat now;

    if (0 == fstat(job->in, &now) && now.st_size == job->source.st_size
        && now.st_size == lseek(job->out, 0, SEEK_END)
        && 0 == memcmp(&now.st_mtim, &job->source.st_mtim, sizeof(now.st_mtim))) {
        return true;
    }
    say("%s changed while it was copied, so %s is as it was. Copy it again.", job->from, job->to);
    return false;
}

/*
 * Another copy may hold the part, or have renamed it since we opened it. Where the file system has
 * no locks, two copies to one name are the user's to avoid.
 */
static bool lock_part(const job_t *job)
{
    struct stat opened;
    struct stat named;

    return (0 == flock(job->out, LOCK_EX | LOCK_NB) || EWOULDBLOCK != errno)
           && 0 == fstat(job->out, &opened) && 0 == lstat(job->part, &named)
           && opened.st_ino == named.st_ino;
}

static bool fill_and_rename(pieces_t *pieces, const job_t *job)
{
    if (!lock_part(job)) {
        say("another copy is writing %s.", job->to);
        return false;
    }
    const off_t offset = resume(job);
    if (offset < 0) {
        return pieces_fail("write", job->note);
    }
    if (!move_all(pieces, job, offset) || !is_unchanged(job)) {
        return false;
    }
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, job->source.st_mtim};
    const mode_t mode = job->source.st_mode & ACCESSPERMS;
    /* A part must stay one that we can open again. */
    const mode_t part_mode = mode | S_IRUSR | S_IWUSR;
    if (0 != futimens(job->out, times) || 0 != fchmod(job->out, part_mode)
        || 0 != rename(job->part, job->to) || (mode != part_mode && 0 != fchmod(job->out, mode))) {
        return pieces_fail("finish", job->to);
    }
    unlink(job->note);
    return true;
}

bool pieces_copy(pieces_t *pieces, const char *from, const char *to)
{
    job_t job = {.from = from, .to = to, .in = open(from, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    bool copied;

    if (job.in < 0) {
        return pieces_fail("read", from);
    }
    job.part = pieces_name_beside(to, "part");
    job.note = pieces_name_beside(to, "from");
    if (0 != fstat(job.in, &job.source)) {
        copied = pieces_fail("read", from);
    } else if ((job.out = open_own(job.part)) < 0) {
        copied = pieces_fail("write", job.part);
    } else {
        copied = fill_and_rename(pieces, &job);
        close(job.out);
    }
    free(job.note);
    free(job.part);
    close(job.in);
    return copied;
}
