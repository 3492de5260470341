#include "install.h"

#include "tool.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *installed_path(const char *configured)
{
    static const char tail[] = TIMED_BINDIR "/ompi-timed";
    char *self = realpath("/proc/self/exe", NULL);
    const int root = NULL == self ? 0 : (int) strlen(self) - (int) strlen(tail);
    const bool staged = root > 0 && 0 == strcmp(self + root, tail);
    char *path = text_of("%.*s%s", staged ? root : 0, staged ? self : "", configured);

    free(self);
    /* A link such as /bin to /usr/bin only looks like a root. */
    if (staged && 0 != access(path, F_OK)) {
        free(path);
        path = text_of("%s", configured);
    }
    return path;
}
