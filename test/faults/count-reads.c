/* Preloaded, it writes to a file named `bytes-read` how many bytes pread() gave the process. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static long total;

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    const long bytes = syscall(SYS_pread64, fd, buf, nbytes, offset);

    total += bytes > 0 ? bytes : 0;
    return bytes;
}

ssize_t pread64(int fd, void *buf, size_t nbytes, off64_t offset) __attribute__((alias("pread")));

static __attribute__((destructor)) void report(void)
{
    dprintf(creat("bytes-read", 0600), "%ld\n", total);
}
