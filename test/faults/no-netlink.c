/* Preloaded, it refuses the component its netlink sockets, as a sandbox may. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

int socket(int domain, int type, int protocol)
{
    __typeof__(socket) *real = dlsym(RTLD_NEXT, "socket");
    Dl_info caller;

    if (AF_NETLINK == domain && 0 != dladdr(__builtin_return_address(0), &caller)
        && NULL != strstr(caller.dli_fname, "_timed.so")) {
        errno = EACCES;
        return -1;
    }
    return real(domain, type, protocol);
}
