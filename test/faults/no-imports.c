/* Preloaded, it hides every library from the component, which can then redirect nothing. */
#include <dlfcn.h>
#include <link.h>
#include <string.h>

int dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *data)
{
    __typeof__(dl_iterate_phdr) *real = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    Dl_info caller;

    if (0 != dladdr((void *) callback, &caller) && NULL != strstr(caller.dli_fname, "_timed.so")) {
        return 0;
    }
    return real(callback, data);
}
