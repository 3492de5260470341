#include "target.h"

#include "progress.h"
#include "tool.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    const char *given;
    char *path;   /* With symbolic links followed. NULL for a pipe or a device. */
    char *parent; /* Likewise. */
    char *work;   /* A private directory in the parent. */
    char *draft;  /* In it. */
    struct stat old;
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

static int is_foreign(const struct dirent *entry)
{
    static const char *const own[] = {".",
                                      "..",
                                      TARGET_ARCHIVE,
                                      TARGET_ARCHIVE ".otf2",
                                      TARGET_ARCHIVE ".def",
                                      TARGET_ARCHIVE ".marker"};
    for (size_t i = 0; i < sizeof(own) / sizeof(own[0]); i++) {
        if (0 == strcmp(entry->d_name, own[i])) {
            return 0;
        }
    }
    return 1;
}

/* A directory may be replaced if it is empty, or holds an OTF2 archive and nothing else. */
static void check_replaceable(void)
{
    DIR *dir = opendir(target.given);
    bool anchored = false;
    bool foreign = false;
    int entries = 0;

    if (NULL == dir) {
        target_fail_with(errno);
    }
    for (const struct dirent *entry; NULL != (entry = readdir(dir)); entries++) {
        anchored = anchored || 0 == strcmp(entry->d_name, TARGET_ARCHIVE ".otf2");
        foreign = foreign || is_foreign(entry);
    }
    closedir(dir);
    if (foreign || (entries > 2 && !anchored)) {
        target_fail("it holds other files than a trace. Choose a new directory");
    }
}

void target_choose(const char *path, bool is_directory)
{
    target.given = path;
    if (0 == strcmp(path, "-")) {
        if (1 == isatty(STDOUT_FILENO)) {
            refuse("standard output is a terminal. Give -o a file, or redirect the output.");
        }
        target.given = "the output";
        target.file = stdout;
        return;
    }
    const bool exists = 0 == stat(path, &target.old);
    if (exists ? 0 != access(path, W_OK) : ENOENT != errno) {
        target_fail_with(errno);
    }
    if (is_directory && exists) {
        check_replaceable();
    } else if (!is_directory && (S_ISDIR(target.old.st_mode) || '/' == path[strlen(path) - 1])) {
        target_fail_with(EISDIR);
    } else if (exists && !S_ISREG(target.old.st_mode)) {
        return;
    }
    target.path = exists ? realpath(path, NULL) : must(strdup(path));
    if (NULL == target.path) {
        target_fail_with(errno);
    }
    char *copy = must(strdup(target.path));
    target.parent = must(strdup(dirname(copy)));
    free(copy);
    if (0 != access(target.parent, W_OK | X_OK)) {
        target_fail_with(errno);
    }
}

const char *target_scratch_dir(void)
{
    const char *dir = NULL != target.parent ? target.parent : getenv("TMPDIR");
    return NULL == dir || '\0' == *dir ? "/tmp" : dir;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void) status;
    (void) type;
    (void) place;
    return remove(path);
}

static void remove_work(void)
{
    nftw(target.work, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static void note_signal(int number)
{
    caught = number;
}

void target_heed_signals(void)
{
    if (0 != caught) {
        progress_end();
        remove_work();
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
    target.work = text_of("%s/.ompi-timed.XXXXXX", target.parent);
    if (NULL == mkdtemp(target.work)) {
        target_fail_with(errno);
    }
    (void) atexit(remove_work);
    target.draft = text_of("%s/new", target.work);
}

FILE *target_open_file(void)
{
    if (NULL != target.path) {
        begin_draft();
    }
    if (NULL == target.file
        && NULL == (target.file = fopen(NULL == target.path ? target.given : target.draft, "w"))) {
        target_fail_with(errno);
    }
    return target.file;
}

const char *target_open_directory(void)
{
    begin_draft();
    return target.draft;
}

void target_commit(void)
{
    /* A write that failed earlier may have left nothing to flush. */
    if (NULL != target.file
        && (0 != ferror(target.file)
            || 0 != (stdout == target.file ? fflush : fclose)(target.file))) {
        target_fail_with(errno);
    }
    if (NULL == target.path) {
        return;
    }
    target_heed_signals();
    if (0 != target.old.st_mode) {
        (void) chmod(target.draft, target.old.st_mode & 07777);
    }
    /* A directory that has entries cannot be renamed over. It goes with the work directory. */
    if (S_ISDIR(target.old.st_mode)) {
        char *aside = text_of("%s/old", target.work);
        check_replaceable();
        if (0 != rename(target.path, aside)) {
            target_fail_with(errno);
        }
        free(aside);
    }
    if (0 != rename(target.draft, target.path)) {
        target_fail_with(errno);
    }
}
