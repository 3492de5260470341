#include "files.h"

#include "../tool.h"
#include "writers.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#define PARTIAL_NAME ".timed-partial"

/* Allows for the clock of another host, or of a file server. */
#define FRESH_S 600

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t identity_of(const struct statx *about)
{
    return mix(mix(mix(0, about->stx_dev_major), about->stx_dev_minor), about->stx_ino);
}

/* rsync writes a byte that is not printable as \#ooo, and does the same to any such backslash. */
static void unescape(char *text)
{
    char *to = text;

    for (const char *at = text; '\0' != *at; to++) {
        if ('\\' == at[0] && '#' == at[1] && strspn(at + 2, "01234567") >= 3) {
            *to = (char) ((at[2] - '0') << 6 | (at[3] - '0') << 3 | (at[4] - '0'));
            at += 5;
        } else {
            *to = *at++;
        }
    }
    *to = '\0';
}

typedef struct {
    char type; /* As rsync's itemized changes have it. */
    uint64_t bytes;
    time_t modified;
    char *path;
    char *name;
} line_t;

/* Returns false for any other line, as a daemon's greeting. */
static bool read_line(char *text, line_t *line)
{
    struct tm when = {.tm_isdst = -1};
    char *rest = 0 == strncmp(text, "//", 2) ? strchr(text, ' ') : NULL;

    if (NULL == rest || rest < text + 4) {
        return false;
    }
    line->type = text[3];
    line->bytes = strtoull(rest, &rest, 10);
    rest = strptime(rest, " %Y/%m/%d-%H:%M:%S", &when);
    line->name = NULL == rest || ' ' != *rest ? NULL : strstr(rest, "//");
    if (NULL == line->name) {
        return false;
    }
    line->modified = mktime(&when);
    line->path = rest;
    *line->path = '/';
    *line->name = '\0';
    line->name += 2;
    line->name[strcspn(line->name, "\n")] = '\0';
    unescape(line->path);
    unescape(line->name);
    return true;
}

static void note_time(files_t *files, int64_t seconds, bool is_whole)
{
    if (llabs(seconds - time(NULL)) < FRESH_S) {
        files->is_fresh = true;
        files->has_seconds = files->has_seconds || is_whole;
    }
}

static bool is_fuse(files_t *files, const char *path, const struct statx *about)
{
    const dev_t device = makedev(about->stx_dev_major, about->stx_dev_minor);
    struct statfs system;

    if (device != files->device) {
        files->device = device;
        files->is_fuse = 0 == statfs(path, &system) && FUSE_SUPER_MAGIC == system.f_type;
    }
    return files->is_fuse;
}

/*
 * A cache would hide what another host has written, from us and then from rsync. A flag gets past
 * the kernel's. A FUSE server may have its own, which sshfs renews when the file is opened.
 */
static bool examine(files_t *files, const char *path, char type, struct statx *about)
{
    const int flags = AT_STATX_FORCE_SYNC | ('L' == type ? AT_SYMLINK_NOFOLLOW : 0);

    if (0 != statx(AT_FDCWD, path, flags, STATX_BASIC_STATS, about)) {
        return false;
    }
    if (!S_ISREG(about->stx_mode) || !is_fuse(files, path, about)) {
        return true;
    }
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0) {
        (void) close(fd);
    }
    return 0 == statx(AT_FDCWD, path, flags, STATX_BASIC_STATS, about);
}

/* On this host a change shows in the ctime, even if the writer puts the mtime back. */
static void describe(files_t *files, const line_t *line, uint64_t *version, uint64_t *identity)
{
    struct statx about;

    *version = (uint64_t) line->type;
    *identity = 0;
    char *path = text_of("%s%s", files->root, line->path);
    const bool is_seen = !files->is_remote && examine(files, path, line->type, &about);
    free(path);
    /* Of a file that is elsewhere, or gone already, there is only what the listing says. */
    if (!is_seen) {
        if ('d' != line->type) {
            *version = mix(mix(*version, line->bytes), (uint64_t) line->modified);
            note_time(files, line->modified, true);
        }
        return;
    }
    *identity = identity_of(&about);
    if ('f' == line->type || 'L' == line->type) {
        const uint64_t parts[]
            = {about.stx_ino,           about.stx_size,         about.stx_mtime.tv_sec,
               about.stx_mtime.tv_nsec, about.stx_ctime.tv_sec, about.stx_ctime.tv_nsec};
        for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]) - (files->may_be_linked ? 2 : 0);
             i++) {
            *version = mix(*version, parts[i]);
        }
        note_time(files, about.stx_ctime.tv_sec, 0 == about.stx_ctime.tv_nsec);
    }
}

static bool is_in_dest(files_t *files, const line_t *line, uint64_t identity)
{
    struct statx dest;

    if (NULL == files->dest_name && NULL != files->inner_dest && 'd' == line->type
        && 0 == statx(AT_FDCWD, files->inner_dest, 0, STATX_INO, &dest)
        && identity == identity_of(&dest)) {
        files->dest_name = text_of("%s", line->name);
    }
    return NULL != files->dest_name
           && 0 == strncmp(line->name, files->dest_name, strlen(files->dest_name));
}

/* DEST is a folder, or the copy of the one file. */
static void refuse_own_copy(const char *dest, const line_t *line, uint64_t identity)
{
    char *path = text_of("%s/%s", dest, line->name);
    struct statx copy;

    if ('d' != line->type
        && (0 == statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO, &copy)
            || 0 == statx(AT_FDCWD, dest, AT_SYMLINK_NOFOLLOW, STATX_INO, &copy))
        && identity == identity_of(&copy)) {
        refuse("%s is in DEST already, and its only copy would be removed.", line->name);
    }
    free(path);
}

static void add(files_t *files, const line_t *line)
{
    const size_t length = strlen(line->name);
    uint64_t version;
    uint64_t identity;
    file_t *file;

    describe(files, line, &version, &identity);
    if (is_in_dest(files, line, identity)) {
        return;
    }
    if (NULL != files->moved_to) {
        refuse_own_copy(files->moved_to, line, identity);
    }
    HASH_FIND(hh, files->all, line->name, length, file);
    if (NULL == file) {
        file = must(calloc(1, sizeof(*file) + length + 1));
        memcpy(file->name, line->name, length);
        HASH_ADD(hh, files->all, name, length, file);
        file->is_folder = 'd' == line->type;
        file->is_sent = files->has_sent_all;
        file->version = ~version;
        files->is_reshaped = true;
    }
    if (version != file->version) {
        file->is_suspect = !file->is_folder && (file->is_suspect || file->is_sent);
        file->is_sent = false;
        file->version = version;
        file->since_ns = monotonic_ns();
    }
    file->identity = identity;
    file->listing = files->listings;
}

/* rsync would leave out whatever has the name of its folder for unfinished files. */
static void find_unused_name(files_t *files)
{
    unsigned number = 0;

    (void) snprintf(files->unused_name, sizeof(files->unused_name), PARTIAL_NAME);
    for (const file_t *file = files->all; NULL != file;) {
        if (NULL == strstr(file->name, files->unused_name)) {
            file = file->hh.next;
        } else {
            (void) snprintf(files->unused_name, sizeof(files->unused_name), PARTIAL_NAME ".%u",
                            ++number);
            file = files->all;
        }
    }
}

void files_update(files_t *files, FILE *listing)
{
    char *text = NULL;
    size_t room = 0;
    file_t *file;
    file_t *next;
    line_t line;

    files->listings++;
    files->is_fresh = files->has_seconds = false;
    while (NULL != listing && getline(&text, &room, listing) > 0) {
        if (read_line(text, &line)) {
            add(files, &line);
        }
    }
    free(text);
    HASH_ITER (hh, files->all, file, next) {
        if (files->listings != file->listing) {
            HASH_DEL(files->all, file); /* NOLINT(clang-analyzer-unix.Malloc) */
            free(file);
            files->is_reshaped = true;
        }
    }
    find_unused_name(files);
}

typedef struct {
    uint64_t *identities;
    size_t count;
} opened_t;

static void note_open(void *context, int fds, const char *name)
{
    opened_t *opened = context;
    struct statx about;

    if (0 == statx(fds, name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &about)
        && S_ISREG(about.stx_mode)) {
        opened->identities
            = must(reallocarray(opened->identities, opened->count + 1, sizeof(uint64_t)));
        opened->identities[opened->count++] = identity_of(&about);
    }
}

static int by_value(const void *one, const void *other)
{
    const uint64_t a = *(const uint64_t *) one;
    const uint64_t b = *(const uint64_t *) other;
    return (a > b) - (a < b);
}

void files_find_finished(files_t *files, int64_t quiet_ns)
{
    const int64_t now_ns = monotonic_ns();
    opened_t opened = {0};
    bool has_any = false;

    for (file_t *file = files->all; NULL != file; file = file->hh.next) {
        file->is_finished
            = !file->is_sent && !file->is_folder && now_ns - file->since_ns >= quiet_ns;
        has_any = has_any || file->is_finished;
    }
    if (has_any && !files->is_remote) {
        writers_visit_all(note_open, &opened);
    }
    if (0 == opened.count) {
        return;
    }
    qsort(opened.identities, opened.count, sizeof(uint64_t), by_value);
    for (file_t *file = files->all; NULL != file; file = file->hh.next) {
        file->is_finished = file->is_finished
                            && NULL
                                   == bsearch(&file->identity, opened.identities, opened.count,
                                              sizeof(uint64_t), by_value);
    }
    free(opened.identities);
}
