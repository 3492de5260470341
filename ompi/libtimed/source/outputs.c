/* What a program must know before it writes a file from a job's rows. */
#include "opal/timed/recording.h"
#include "reader/reader.h"
#include "source/recording_dir.h"
#include "source/ring_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

/* A file that is damaged, or that its rank has yet to fill, is known only by its name. */
static bool has_rank_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = NULL == slash ? path : slash + 1;
    char job[TIMED_JOB_ID_MAX];

    return timed_recording_dir_is_rank(name) || timed_ring_dir_parse_name(name, job);
}

int timed_is_rank_file(const char *path)
{
    char real[PATH_MAX];
    struct stat about;
    uint64_t magic = 0;

    if (has_rank_name(path) || (NULL != realpath(path, real) && has_rank_name(real))) {
        return 1;
    }
    if (0 != stat(path, &about)) {
        return ENOENT == errno ? 0 : -errno;
    }
    if (!S_ISREG(about.st_mode)) {
        return 0;
    }
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        return -errno;
    }
    const int rc = read(fd, &magic, sizeof(magic)) < 0 ? -errno : 0;
    close(fd);
    return 0 != rc ? rc : TIMED_RECORDING_MAGIC == magic || TIMED_RING_MAGIC == magic;
}

/* The classes of users, of a file that belongs to `group`, who all have this access to the path. */
static mode_t classes_with(mode_t access, const char *path, gid_t group)
{
    struct stat about;

    /* With an ACL, the mode does not tell who has access. */
    if (0 != stat(path, &about) || getxattr(path, "system.posix_acl_access", NULL, 0) > 0
        || 0 == (about.st_mode & access & S_IRWXG)) {
        return S_IRWXU;
    }
    if (0 != (about.st_mode & access & S_IRWXO)) {
        return S_IRWXU | S_IRWXG | S_IRWXO;
    }
    return group == about.st_gid ? S_IRWXU | S_IRWXG : S_IRWXU;
}

unsigned timed_reader_permissions(timed_reader_t *reader, unsigned group)
{
    const bool has_files
        = NULL != timed_reader_stream(reader, 0) && !timed_reader_job(reader)->remote;
    mode_t classes = has_files ? S_IRWXU | S_IRWXG | S_IRWXO : S_IRWXU;
    const timed_stream_t *stream;
    char real[PATH_MAX];

    for (size_t i = 0; S_IRWXU != classes && NULL != (stream = timed_reader_stream(reader, i));
         i++) {
        if (NULL == realpath(stream->path, real)) {
            return S_IRWXU;
        }
        classes &= classes_with(S_IRGRP | S_IROTH, real, group);
        classes &= classes_with(S_IXGRP | S_IXOTH, dirname(real), group);
    }
    return classes;
}
