#include "target.h"

#include "progress.h"
#include "tool.h"
#include "workspace.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* As many as the kernel follows. */
#define MAX_LINKS 40

static struct {
    const char *given;
    char *path;       /* With symbolic links followed. NULL for a descriptor, a pipe or a device. */
    char *parent;     /* Likewise. */
    const char *work; /* A workspace in the parent. */
    char *draft;      /* In it. */
    char *unnamed;    /* The way to the file, if it gets a name only when it is whole. */
    bool is_directory;
    struct stat old;
    mode_t permissions;
    FILE *file;
} target;

static volatile sig_atomic_t caught;

void target_fail(const char *reason)
{
    progress_end();
    say("cannot write %s: %s.", target.given, reason);
    exit(EXIT_FAILURE);
}

void target_fail_with(int error)
{
    if (EPIPE == error) {
        progress_end();
        output_failed(error);
    }
    target_fail(ENOSPC == error || EDQUOT == error
                    ? "the disk is full. Free some space or choose another path"
                    : strerror(error));
}

/* A descriptor may be open on a file that we could not open ourselves. */
static void spare_records(const char *path, bool is_descriptor)
{
    const int rc = timed_is_rank_file(path);

    if (rc > 0) {
        target_fail("that is a rank's recording or ring. Give -o a path of its own");
    }
    if (rc < 0 && !is_descriptor) {
        target_fail_with(-rc);
    }
}

/* Whether an export writes this: the anchor, the definitions, and two files for each location. */
static bool is_exported(const char *name, mode_t mode, int level)
{
    const size_t digits = strspn(name, "0123456789");

    if (S_ISDIR(mode)) {
        return 1 == level && 0 == strcmp(name, TARGET_ARCHIVE);
    }
    if (1 == level) {
        return S_ISREG(mode)
               && (0 == strcmp(name, TARGET_ARCHIVE ".otf2")
                   || 0 == strcmp(name, TARGET_ARCHIVE ".def"));
    }
    return S_ISREG(mode) && digits > 0
           && (0 == strcmp(name + digits, ".evt") || 0 == strcmp(name + digits, ".def"));
}

static int check_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    if (FTW_DNR == type || FTW_NS == type) {
        target_fail_with(EACCES);
    }
    if (0 == place->level) {
        return 0;
    }
    char *anchor = text_of("%s/" TARGET_ARCHIVE ".otf2", target.path);
    const bool anchored = 0 == access(anchor, F_OK);
    free(anchor);
    if (!anchored || !is_exported(path + place->base, status->st_mode, place->level)
        || 0 != timed_is_rank_file(path)) {
        static char reason[PATH_MAX + 128];
        (void) snprintf(reason, sizeof(reason),
                        "it holds other files than a trace, such as %s. Choose a new directory",
                        path + strlen(target.path) + ('/' == path[strlen(target.path)]));
        target_fail(reason);
    }
    return 0;
}

/* A directory may be replaced if it is empty, or holds an OTF2 archive and nothing else. */
static void check_replaceable(void)
{
    spare_records(target.path, false);
    if (0 != stat(target.path, &target.old)) {
        target.old.st_mode = 0;
    } else if (target.is_directory != S_ISDIR(target.old.st_mode)) {
        target_fail_with(target.is_directory ? ENOTDIR : EISDIR);
    } else if (target.is_directory && 0 != nftw(target.path, check_entry, 8, FTW_PHYS)) {
        target_fail_with(errno);
    }
}

static char *parent_of(const char *path)
{
    char *copy = must(strdup(path));
    char *parent = must(strdup(dirname(copy)));

    free(copy);
    return parent;
}

/* Follows the links at a path's end, but stops at one in /proc, which stands for a descriptor. */
static char *follow_links(const char *given, bool *is_descriptor)
{
    char *path = must(strdup(given));
    char link[PATH_MAX];
    struct statfs system;
    ssize_t length;

    *is_descriptor = false;
    for (int i = 0;
         !*is_descriptor && i < MAX_LINKS && 0 < (length = readlink(path, link, sizeof(link) - 1));
         i++) {
        char *parent = parent_of(path);
        *is_descriptor = 0 == statfs(parent, &system) && PROC_SUPER_MAGIC == system.f_type;
        if (!*is_descriptor) {
            link[length] = '\0';
            free(path);
            path = '/' == *link ? must(strdup(link)) : text_of("%s/%s", parent, link);
        }
        free(parent);
    }
    return path;
}

/* Our own descriptor is shared, so that we write at its offset. Another process's is added to. */
static void choose_descriptor(const char *path)
{
    const int number = (int) strtol(strrchr(path, '/') + 1, NULL, 10);
    struct stat ours;
    struct stat named;

    spare_records(path, true);
    const bool is_ours = 0 == fstat(number, &ours) && 0 == stat(path, &named)
                         && ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
    if (is_ours && O_RDONLY == (fcntl(number, F_GETFL) & O_ACCMODE)) {
        target_fail("it is open only for reading");
    }
    if (NULL == (target.file = is_ours ? fdopen(dup(number), "w") : fopen(path, "a"))) {
        target_fail_with(errno);
    }
}

void target_choose(const char *path, bool is_directory)
{
    struct stat about;
    bool is_descriptor;

    target.given = path;
    target.is_directory = is_directory;
    if (0 == strcmp(path, "-")) {
        if (1 == isatty(STDOUT_FILENO)) {
            refuse("standard output is a terminal. Give -o a file, or redirect the output.");
        }
        target.given = "the output";
        target.file = stdout;
        spare_records("/proc/self/fd/1", true);
        return;
    }
    const bool exists = 0 == stat(path, &about);
    if (!exists && ENOENT != errno) {
        target_fail_with(errno);
    }
    char *end = follow_links(path, &is_descriptor);
    if (is_descriptor && !is_directory && NULL != strchr(end, '/')) {
        choose_descriptor(end);
        free(end);
        return;
    }
    target.path = exists ? realpath(path, NULL) : must(strdup(end));
    free(end);
    if (NULL == target.path) {
        target_fail_with(errno);
    }
    if (!is_directory && '/' == path[strlen(path) - 1]) {
        target_fail_with(EISDIR);
    }
    spare_records(path, false);
    check_replaceable();
    if (exists && 0 != access(path, W_OK)) {
        target_fail_with(errno);
    }
    if (exists && !is_directory && !S_ISREG(about.st_mode)) {
        free(target.path);
        target.path = NULL;
        return;
    }
    target.parent = parent_of(target.path);
    if (0 != access(target.parent, W_OK | X_OK)) {
        target_fail_with(errno);
    }
}

const char *target_scratch_dir(void)
{
    const char *dir = NULL != target.parent ? target.parent : getenv("TMPDIR");
    return NULL == dir || '\0' == *dir ? "/tmp" : dir;
}

static void note_signal(int number)
{
    caught = number;
}

void target_heed_signals(void)
{
    if (0 != caught) {
        progress_end();
        workspace_remove();
        (void) signal(caught, SIG_DFL);
        (void) raise(caught);
    }
}

static void begin_draft(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};

    for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++) {
        if (SIG_IGN == signal(numbers[i], note_signal)) {
            (void) signal(numbers[i], SIG_IGN);
        }
    }
    if (NULL == (target.work = workspace_make(target.parent))) {
        target_fail_with(errno);
    }
    target.draft = text_of("%s/new", target.work);
}

/* A file without a name goes with its process, however that ends. NFS, for one, has no such. */
static FILE *open_unnamed(void)
{
    const int fd
        = 0 == access("/proc/self/fd", X_OK) ? open(target.parent, O_TMPFILE | O_WRONLY, 0666) : -1;
    if (fd < 0) {
        return NULL;
    }
    target.unnamed = text_of("/proc/self/fd/%d", fd);
    return must(fdopen(fd, "w"));
}

FILE *target_open_file(void)
{
    if (NULL != target.path) {
        workspace_sweep(target.parent);
        if (NULL == (target.file = open_unnamed())) {
            begin_draft();
        }
    }
    if (NULL == target.file
        && NULL == (target.file = fopen(NULL == target.path ? target.given : target.draft, "w"))) {
        target_fail_with(errno);
    }
    return target.file;
}

const char *target_open_directory(void)
{
    workspace_sweep(target.parent);
    begin_draft();
    return target.draft;
}

static void close_file(void)
{
    /* A write that failed earlier may have left nothing to flush. */
    if (0 != ferror(target.file) || 0 != fflush(target.file)) {
        target_fail_with(errno);
    }
    if (NULL != target.unnamed) {
        begin_draft();
        if (0 != linkat(AT_FDCWD, target.unnamed, AT_FDCWD, target.draft, AT_SYMLINK_FOLLOW)) {
            target_fail_with(errno);
        }
    }
    if (stdout != target.file && 0 != fclose(target.file)) {
        target_fail_with(errno);
    }
}

/* Where a file system has no modes, as FAT, the mount's decide. */
static int restrict_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    const mode_t mode
        = 0 == place->level && 0 != target.old.st_mode ? target.old.st_mode : status->st_mode;

    (void) type;
    (void) chmod(path, mode & (S_ISGID | target.permissions));
    return 0;
}

static void restrict_draft(timed_reader_t *reader)
{
    struct stat about;

    if (0 != stat(target.draft, &about)) {
        target_fail_with(errno);
    }
    target.permissions = timed_reader_permissions(reader, about.st_gid);
    if (0 != nftw(target.draft, restrict_entry, 8, FTW_DEPTH | FTW_PHYS)) {
        target_fail_with(errno);
    }
}

/* A directory that has entries cannot be renamed over. It goes with the workspace. */
static void replace(void)
{
    const bool steps_aside = S_ISDIR(target.old.st_mode);
    char *aside = text_of("%s/old", target.work);
    int error = steps_aside && 0 != rename(target.path, aside) ? errno : 0;

    if (0 == error && 0 != rename(target.draft, target.path)) {
        error = errno;
        if (steps_aside) {
            (void) rename(aside, target.path);
        }
    }
    free(aside);
    if (0 != error) {
        target_fail_with(error);
    }
}

void target_commit(timed_reader_t *reader)
{
    if (NULL != target.file) {
        close_file();
    }
    if (NULL != target.path) {
        /* Hours may have passed since the path was chosen. */
        check_replaceable();
        restrict_draft(reader);
        target_heed_signals();
        replace();
        workspace_remove();
    }
}
