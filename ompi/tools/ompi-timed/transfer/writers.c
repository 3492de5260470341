#include "writers.h"

#include "../tool.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

void writers_visit(pid_t pid, writers_visitor_t *visit, void *context)
{
    char *path = text_of("/proc/%d/fd", (int) pid);
    DIR *fds = opendir(path);
    struct stat link;

    free(path);
    if (NULL == fds) {
        return;
    }
    /* A link's mode is that in which its file was opened. */
    for (const struct dirent *fd; NULL != (fd = readdir(fds));) {
        if (0 == fstatat(dirfd(fds), fd->d_name, &link, AT_SYMLINK_NOFOLLOW)
            && S_ISLNK(link.st_mode) && 0 != (link.st_mode & S_IWUSR)) {
            visit(context, dirfd(fds), fd->d_name);
        }
    }
    closedir(fds);
}

void writers_visit_all(writers_visitor_t *visit, void *context)
{
    DIR *proc = opendir("/proc");

    if (NULL == proc) {
        return;
    }
    for (const struct dirent *entry; NULL != (entry = readdir(proc));) {
        const pid_t pid = (pid_t) strtol(entry->d_name, NULL, 10);
        if (pid > 0) {
            writers_visit(pid, visit, context);
        }
    }
    closedir(proc);
}
