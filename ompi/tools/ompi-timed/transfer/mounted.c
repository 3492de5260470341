/* Copies trees between file systems that this host has mounted, as rsync -rlpt would. */
#include "copy.h"

#include "../escape.h"
#include "../progress.h"
#include "../tool.h"
#include "pieces.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WALK_FLAGS (FTS_PHYSICAL | FTS_NOCHDIR)

typedef struct {
    pieces_t pieces;
    const char *dest;
    bool is_folder;   /* DEST holds the copies, and is not itself the copy. */
    struct stat root; /* DEST, if it is a folder. */
    bool verbose;
} tree_t;

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && 0 == strcmp(text + strlen(text) - strlen(end), end);
}

/* Some file systems keep only whole seconds. */
static bool is_current(const struct stat *source, const struct stat *copy)
{
    return S_ISREG(copy->st_mode) && source->st_size == copy->st_size
           && source->st_mtim.tv_sec == copy->st_mtim.tv_sec
           && (source->st_mtim.tv_nsec == copy->st_mtim.tv_nsec || 0 == copy->st_mtim.tv_nsec);
}

static bool copy_file(tree_t *tree, const FTSENT *entry, const char *to)
{
    struct stat copy;
    const bool exists = 0 == lstat(to, &copy);

    if (exists && is_current(entry->fts_statp, &copy)) {
        tree->pieces.done_bytes += (uint64_t) copy.st_size;
        return true;
    }
    if (exists && !S_ISREG(copy.st_mode) && !S_ISLNK(copy.st_mode)) {
        errno = S_ISDIR(copy.st_mode) ? EISDIR : EEXIST;
        return pieces_fail("replace", to);
    }
    if (tree->verbose) {
        char *name = escape_for_terminal(to);
        (void) puts(name);
        free(name);
    }
    return pieces_copy(&tree->pieces, entry->fts_path, to);
}

static bool copy_link(const FTSENT *entry, const char *to)
{
    char target[PATH_MAX] = "";
    if (readlink(entry->fts_path, target, sizeof(target) - 1) < 0) {
        return pieces_fail("read", entry->fts_path);
    }
    char *temporary = pieces_name_beside(to, "link");
    unlink(temporary);
    const bool made = (0 == symlink(target, temporary) && 0 == rename(temporary, to))
                      || pieces_fail("make the link", to);
    if (!made) {
        unlink(temporary);
    }
    free(temporary);
    return made;
}

/* It stays ours to write in until it is full. A link in its place is not followed. */
static bool begin_folder(const FTSENT *entry, const char *to)
{
    struct stat there;

    if (0 == mkdir(to, (entry->fts_statp->st_mode & ACCESSPERMS) | S_IRWXU)) {
        return true;
    }
    if (EEXIST == errno && 0 == lstat(to, &there) && S_ISDIR(there.st_mode)) {
        return S_IRWXU == (there.st_mode & S_IRWXU)
               || 0 == chmod(to, (there.st_mode & ALLPERMS) | S_IRWXU) || 0 == access(to, W_OK)
               || pieces_fail("write in", to);
    }
    return pieces_fail("make the folder", to);
}

/* Only the owner may set a folder's time and mode, and DEST may well be shared. */
static bool end_folder(const struct stat *source, const char *path)
{
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat there;

    if (fd < 0) {
        return EACCES == errno || pieces_fail("sync", path);
    }
    if (NULL != source && 0 == fstat(fd, &there)) {
        (void) fchmod(fd, (source->st_mode & ACCESSPERMS) | (there.st_mode & (S_ISGID | S_ISVTX)));
        (void) futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, source->st_mtim});
    }
    const bool synced = 0 == fsync(fd) || EINVAL == errno || pieces_fail("sync", path);
    close(fd);
    return synced;
}

static bool is_dest(const tree_t *tree, const FTSENT *entry)
{
    return tree->is_folder && tree->root.st_dev == entry->fts_statp->st_dev
           && tree->root.st_ino == entry->fts_statp->st_ino;
}

static bool copy_entry(tree_t *tree, FTS *walk, FTSENT *entry, const char *to)
{
    switch (entry->fts_info) {
    case FTS_F:
        return copy_file(tree, entry, to);
    case FTS_SL:
        return copy_link(entry, to);
    case FTS_D:
        /* A DEST that lies within SRC is not copied into itself. */
        entry->fts_number = !is_dest(tree, entry) && begin_folder(entry, to);
        if (0 == entry->fts_number) {
            fts_set(walk, entry, FTS_SKIP);
        }
        return 0 != entry->fts_number || is_dest(tree, entry);
    case FTS_DP:
        return 0 == entry->fts_number || end_folder(entry->fts_statp, to);
    case FTS_DEFAULT:
        say("left out %s, which is not a file, a folder or a link.", entry->fts_path);
        return true;
    default:
        errno = FTS_DC == entry->fts_info ? ELOOP : entry->fts_errno;
        return pieces_fail("read", entry->fts_path);
    }
}

/* Where SRC itself goes. The caller frees it. */
static char *place_of(const tree_t *tree, const char *source)
{
    const char *slash = strrchr(source, '/');
    const char *name = NULL == slash ? source : slash + 1;
    const bool only_contents = '\0' == *name || 0 == strcmp(name, ".") || 0 == strcmp(name, "..");

    return !tree->is_folder ? text_of("%s", tree->dest)
                            : text_of("%s%s%s", tree->dest, ends_with(tree->dest, "/") ? "" : "/",
                                      only_contents ? "" : name);
}

static bool copy_source(tree_t *tree, char *source)
{
    FTS *walk = must(fts_open((char *[]){source, NULL}, WALK_FLAGS, NULL));
    char *place = place_of(tree, source);
    bool copied = true;

    for (FTSENT *entry; pieces_await_gap(&tree->pieces) && NULL != (entry = fts_read(walk));) {
        const char *below = 0 == entry->fts_level ? "" : entry->fts_path + strlen(source);
        char *to = text_of("%s%s", place, below);
        copied = copy_entry(tree, walk, entry, to) && copied;
        free(to);
    }
    free(place);
    fts_close(walk);
    return copied;
}

/* Only a terminal shows the total, and this walk does not pass the gate. */
static uint64_t total_bytes(const words_t *operands)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i + 1 < operands->count; i++) {
        FTS *walk = must(fts_open((char *[]){operands->at[i], NULL}, WALK_FLAGS, NULL));
        for (const FTSENT *entry; NULL != (entry = fts_read(walk));) {
            bytes += FTS_F == entry->fts_info ? (uint64_t) entry->fts_statp->st_size : 0;
        }
        fts_close(walk);
    }
    return bytes;
}

/* Nothing is made until every SRC is known to be there. */
static bool prepare(tree_t *tree, const words_t *operands)
{
    struct stat file;

    tree->is_folder = operands->count > 2 || ends_with(tree->dest, "/")
                      || (0 == stat(tree->dest, &file) && S_ISDIR(file.st_mode));
    for (size_t i = 0; i + 1 < operands->count; i++) {
        if (0 != lstat(operands->at[i], &file)) {
            return pieces_fail("read", operands->at[i]);
        }
        tree->is_folder = tree->is_folder || S_ISDIR(file.st_mode);
    }
    if (!tree->is_folder) {
        return true;
    }
    if ((0 != mkdir(tree->dest, ACCESSPERMS) && EEXIST != errno)
        || 0 != stat(tree->dest, &tree->root)) {
        return pieces_fail("make the folder", tree->dest);
    }
    errno = ENOTDIR;
    return S_ISDIR(tree->root.st_mode) || pieces_fail("copy into", tree->dest);
}

/* A rename is safe only once its folder is synced. */
static bool sync_dest(tree_t *tree)
{
    char *folder = text_of("%s", tree->dest);
    const bool synced = end_folder(NULL, tree->is_folder ? folder : dirname(folder));
    free(folder);
    return synced;
}

int copy_to_mounted(const arguments_t *arguments)
{
    const words_t *operands = &arguments->operands;
    tree_t tree = {.dest = operands->at[operands->count - 1], .verbose = arguments->verbose};
    pieces_t *pieces = &tree.pieces;

    if (NULL != arguments->rsync_only) {
        refuse("a copy between mounted file systems does not run rsync, so it cannot take %s.",
               arguments->rsync_only);
    }
    pieces->pace = gated_open_pace(&arguments->gated, -1);
    if (!prepare(&tree, operands)) {
        timed_pace_close(pieces->pace);
        return EXIT_FAILURE;
    }
    pieces->quiet = arguments->quiet;
    if (!arguments->quiet && !arguments->verbose && isatty(STDERR_FILENO)) {
        pieces->total_bytes = total_bytes(operands);
        progress_begin("Copying");
    }
    pieces->buffer = must(malloc(TIMED_PACE_MAX_PIECE_BYTES));
    pieces->start_ns = pieces->shown_ns = monotonic_ns();
    gated_catch_signals();

    bool copied = true;
    for (size_t i = 0; i + 1 < operands->count; i++) {
        copied = copy_source(&tree, operands->at[i]) && copied;
    }
    copied = copied && sync_dest(&tree);
    progress_end();
    tally_update(&pieces->tally, timed_pace_status(pieces->pace));
    if (!arguments->quiet) {
        tally_say(&pieces->tally, pieces->start_ns, true);
    }
    if (0 != gated_signal) {
        say("the copy is not finished. The same command resumes it.");
    }
    timed_pace_close(pieces->pace);
    free(pieces->buffer);
    return copied ? EXIT_SUCCESS : EXIT_FAILURE;
}
