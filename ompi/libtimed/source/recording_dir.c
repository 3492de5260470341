#include "source/recording_dir.h"

#include "opal/timed/recording.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

bool timed_recording_dir_is_rank(const char *name)
{
    const size_t digits = strspn(name, "0123456789");
    return digits > 0 && 0 == strcmp(name + digits, TIMED_RECORDING_SUFFIX);
}

static bool has_suffix(const char *name)
{
    const char *dot = strrchr(name, '.');
    return NULL != dot && 0 == strcmp(TIMED_RECORDING_SUFFIX, dot);
}

/* Gives the path of the next entry that is not hidden. Returns false past the last. */
static bool next_path(DIR *dir, const char *folder, char path[PATH_MAX])
{
    const char *slash = '/' == folder[strlen(folder) - 1] ? "" : "/";

    for (const struct dirent *entry; NULL != (entry = readdir(dir));) {
        if ('.' != *entry->d_name
            && snprintf(path, PATH_MAX, "%s%s%s", folder, slash, entry->d_name) < PATH_MAX) {
            return true;
        }
    }
    return false;
}

static void visit_files(DIR *dir, const char *folder, const timed_recording_visitor_t *visitor,
                        void *context)
{
    char path[PATH_MAX];
    struct stat about;

    while (next_path(dir, folder, path)) {
        if (!has_suffix(path)) {
            continue;
        }
        if (0 != stat(path, &about)) {
            visitor->miss(context, path, -errno);
        } else if (S_ISREG(about.st_mode)) {
            visitor->visit(context, path, &about);
        }
    }
}

int timed_recording_dir_walk(const char *source, const timed_recording_visitor_t *visitor,
                             void *context)
{
    char path[PATH_MAX];
    struct stat about;

    if (0 == stat(source, &about) && S_ISREG(about.st_mode)) {
        visitor->visit(context, source, &about);
        return 0;
    }
    DIR *dir = opendir(source);
    if (NULL == dir) {
        return -errno;
    }
    visit_files(dir, source, visitor, context);
    rewinddir(dir);
    while (next_path(dir, source, path)) {
        DIR *folder = opendir(path);
        if (NULL != folder) {
            visit_files(folder, path, visitor, context);
            closedir(folder);
        } else if (ENOTDIR != errno && ENOENT != errno) {
            visitor->miss(context, path, -errno);
        }
    }
    closedir(dir);
    return 0;
}
