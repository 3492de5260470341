/* Preloaded, it kills the process halfway through the pwrite() whose number is in $TORN_WRITE. */
#undef _FILE_OFFSET_BITS

#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    static long count;
    const char *torn = getenv("TORN_WRITE");

    if (NULL != torn && ++count == strtol(torn, NULL, 10)) {
        /* A kill does not cut a write within one page, as the header's is. */
        syscall(SYS_pwrite64, fd, buf, 0 == offset ? 0 : n / 2, offset);
        (void) raise(SIGKILL);
    }
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
    __attribute__((alias("pwrite")));
