#include "source/ring_dir.h"

#include "opal/timed/ring_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

bool timed_ring_dir_parse_name(const char *name, char job[TIMED_JOB_ID_MAX])
{
    char unique[8];
    int end = 0;
    return 2 == sscanf(name, TIMED_RING_PREFIX "%31[^.].%*[0-9].%7[0-9A-Za-z]%n", job, unique, &end)
           && 6 == strlen(unique) && '\0' == name[end];
}

static int visit_file(timed_ring_entry_t *entry, const timed_ring_visitor_t *visitor, void *context)
{
    /* Without O_NONBLOCK, a FIFO that took the file's place would hold us for ever. */
    entry->fd = open(entry->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (entry->fd < 0) {
        const bool not_for_us = EACCES == errno || EPERM == errno || ENOENT == errno
                                || ELOOP == errno || ENXIO == errno || EWOULDBLOCK == errno;
        return not_for_us ? 0 : -errno;
    }
    int rc = 0 == fstat(entry->fd, &entry->stat) ? 0 : -errno;
    if (0 == rc && S_ISREG(entry->stat.st_mode)) {
        rc = visitor->visit(context, entry);
    }
    close(entry->fd);
    return rc;
}

int timed_ring_dir_walk(const char *dir, const timed_ring_visitor_t *visitor, void *context)
{
    dir = NULL == dir ? TIMED_DEFAULT_DIR : dir;
    DIR *listing = opendir(dir);
    if (NULL == listing) {
        return -errno;
    }
    char path[PATH_MAX];
    timed_ring_entry_t entry = {.path = path};
    int rc = 0;
    while (0 == rc) {
        errno = 0;
        const struct dirent *file = readdir(listing);
        if (NULL == file) {
            rc = -errno;
            break;
        }
        if ((DT_REG != file->d_type && DT_UNKNOWN != file->d_type)
            || !timed_ring_dir_parse_name(file->d_name, entry.job)) {
            continue;
        }
        if (snprintf(path, sizeof(path), "%s/%s", dir, file->d_name) >= (int) sizeof(path)) {
            rc = -ENAMETOOLONG;
        } else if (NULL == visitor->wants || visitor->wants(context, &entry)) {
            rc = visit_file(&entry, visitor, context);
        }
    }
    closedir(listing);
    return rc;
}
