/*
 * Preloaded, it makes recordings behave as on an NFS client whose attribute cache never expires: a
 * descriptor shows the file as it was when it was opened, or at the last statx() with
 * AT_STATX_FORCE_SYNC. Only a question about locks reaches the file itself.
 */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE

#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_FDS 1024

/* For the descriptor of a cached copy, that of the file; else 0. */
static int served[MAX_FDS];

static int server_of(int fd)
{
    return fd >= 0 && fd < MAX_FDS ? served[fd] : 0;
}

static void refresh(int fd)
{
    char bytes[4096];
    ssize_t count;

    if (0 != ftruncate(fd, 0)) {
        abort();
    }
    for (off_t at = 0; 0 < (count = pread(served[fd], bytes, sizeof(bytes), at)); at += count) {
        if (count != pwrite(fd, bytes, count, at)) {
            abort();
        }
    }
}

int open(const char *file, int oflag, ...)
{
    const int fd = (int) syscall(SYS_openat, AT_FDCWD, file, oflag, 0600);
    if (fd < 0 || 0 != fnmatch("*.timed", file, 0)) {
        return fd;
    }
    const int copy = memfd_create("cache", 0);
    if (copy < 0 || copy >= MAX_FDS) {
        abort();
    }
    served[copy] = fd;
    refresh(copy);
    return copy;
}

int close(int fd)
{
    if (0 != server_of(fd)) {
        syscall(SYS_close, served[fd]);
        served[fd] = 0;
    }
    return (int) syscall(SYS_close, fd);
}

int fcntl(int fd, int cmd, ...)
{
    va_list arguments;

    va_start(arguments, cmd);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    return (int) syscall(SYS_fcntl, 0 != server_of(fd) ? served[fd] : fd, cmd, argument);
}

int statx(int dirfd, const char *path, int flags, unsigned mask, struct statx *buf)
{
    if (0 != server_of(dirfd) && 0 != (flags & AT_STATX_FORCE_SYNC)) {
        refresh(dirfd);
    }
    return (int) syscall(SYS_statx, dirfd, path, flags, mask, buf);
}

int open64(const char *file, int oflag, ...) __attribute__((alias("open")));
int fcntl64(int fd, int cmd, ...) __attribute__((alias("fcntl")));
