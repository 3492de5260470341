#include "workspace.h"

#include "tool.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* A workspace is PREFIX.HOST.XXXXXX, and has the file MARK once its owner has locked it. */
#define PREFIX "ompi-timed-unfinished"
#define MARK "locked"

/* A lock on a directory may not be seen from another host, so only age tells of those. */
#define ABANDONED_AFTER_S (24 * 3600)

static char *own;

static char *host_prefix(void)
{
    struct utsname system = {0};

    (void) uname(&system);
    return text_of(PREFIX ".%.*s.", (int) strcspn(system.nodename, "/"), system.nodename);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void) status;
    (void) type;
    /* The mark goes last, so that a removal that is itself killed can be taken up again. */
    return 0 == place->level || (1 == place->level && 0 == strcmp(path + place->base, MARK))
               ? 0
               : remove(path);
}

static void remove_tree(const char *path)
{
    char *mark = text_of("%s/" MARK, path);

    if (0 == nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT)) {
        unlink(mark);
        rmdir(path);
    }
    free(mark);
}

static void remove_if_abandoned(const char *path, bool of_this_host)
{
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat about;

    if (fd < 0) {
        return;
    }
    if (0 == fstat(fd, &about) && geteuid() == about.st_uid) {
        const bool old = time(NULL) - about.st_mtime > ABANDONED_AFTER_S;
        if (0 != faccessat(fd, MARK, F_OK, 0)) {
            if (old) {
                rmdir(path);
            }
        } else if ((of_this_host || old) && 0 == flock(fd, LOCK_EX | LOCK_NB)) {
            remove_tree(path);
        }
    }
    close(fd);
}

void workspace_sweep(const char *parent)
{
    DIR *dir = opendir(parent);
    if (NULL == dir) {
        return;
    }
    char *prefix = host_prefix();
    for (const struct dirent *entry; NULL != (entry = readdir(dir));) {
        if (0 == strncmp(entry->d_name, PREFIX ".", strlen(PREFIX "."))) {
            char *path = text_of("%s/%s", parent, entry->d_name);
            remove_if_abandoned(path, 0 == strncmp(entry->d_name, prefix, strlen(prefix))
                                          && strlen(entry->d_name) == strlen(prefix) + 6);
            free(path);
        }
    }
    free(prefix);
    closedir(dir);
}

const char *workspace_make(const char *parent)
{
    char *prefix = host_prefix();
    char *path = text_of("%s/%sXXXXXX", parent, prefix);

    free(prefix);
    if (NULL == mkdtemp(path)) {
        free(path);
        return NULL;
    }
    own = path;
    (void) atexit(workspace_remove);

    /* It stays open, and so locked, until the process ends. Without a lock there is no mark. */
    const int fd = open(own, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && 0 == flock(fd, LOCK_EX)) {
        (void) mknodat(fd, MARK, S_IFREG | 0600, 0);
    }
    return own;
}

void workspace_remove(void)
{
    if (NULL != own) {
        remove_tree(own);
    }
}
