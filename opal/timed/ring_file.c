#include "opal/timed/ring_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static int map_and_lock(timed_ring_file_t *file, int fd, gid_t group)
{
    /* The lock has a description of its own: a mapping, which children inherit, would pin it. */
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    file->lock_fd = open(file->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (file->lock_fd < 0 || 0 != fcntl(file->lock_fd, F_OFD_SETLK, &lock)) {
        return -errno;
    }
    if ((gid_t) -1 != group && (0 != fchown(fd, (uid_t) -1, group) || 0 != fchmod(fd, 0640))) {
        return -errno;
    }
    /* Growing a file past this limit raises SIGXFSZ, which would end the job. */
    struct rlimit limit;
    if (0 == getrlimit(RLIMIT_FSIZE, &limit) && file->bytes > limit.rlim_cur) {
        return -EFBIG;
    }
    int error = posix_fallocate(fd, 0, (off_t) file->bytes);
    if (0 != error) {
        return -error;
    }
    file->memory
        = mmap(NULL, file->bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    return MAP_FAILED == file->memory ? -errno : 0;
}

int timed_ring_file_create(timed_ring_file_t *file, const char *dir, const char *job, int rank,
                           size_t bytes, gid_t group)
{
    file->bytes = bytes;
    file->lock_fd = -1;
    if (snprintf(file->path, sizeof(file->path), "%s/" TIMED_RING_PREFIX "%s.%d.XXXXXX", dir, job,
                 rank)
        >= (int) sizeof(file->path)) {
        return -ENAMETOOLONG;
    }
    int fd = mkostemp(file->path, O_CLOEXEC);
    if (fd < 0) {
        return -errno;
    }
    int rc = map_and_lock(file, fd, group);
    close(fd);
    if (0 != rc) {
        file->memory = NULL;
        timed_ring_file_close(file, false);
    }
    return rc;
}

void timed_ring_file_close(timed_ring_file_t *file, bool keep)
{
    if (!keep) {
        unlink(file->path);
    }
    if (NULL != file->memory) {
        munmap(file->memory, file->bytes);
        file->memory = NULL;
    }
    if (file->lock_fd >= 0) {
        close(file->lock_fd);
        file->lock_fd = -1;
    }
}

bool timed_ring_file_alive(int fd)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    return 0 != fcntl(fd, F_OFD_GETLK, &lock) || F_UNLCK != lock.l_type;
}
