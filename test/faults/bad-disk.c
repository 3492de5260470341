/* Preloaded, it makes pwrite() hang once a file named `stuck` exists, and fault after `faulty`. */
#undef _FILE_OFFSET_BITS

#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    static int *volatile nowhere;

    while (0 == access("stuck", F_OK)) {
        pause();
    }
    if (0 == access("faulty", F_OK)) {
        *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
    }
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
    __attribute__((alias("pwrite")));
