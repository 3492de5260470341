/* The third readv() that has room for over 1 MiB takes 0.3 s. It is of a fragment's middle. */
#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t readv(int fd, const struct iovec *pieces, int count)
{
    static int large;

    if (count > 0 && pieces->iov_len > 1 << 20 && 3 == ++large) {
        usleep(300000);
    }
    return ((__typeof__(readv) *) dlsym(RTLD_NEXT, "readv"))(fd, pieces, count);
}
