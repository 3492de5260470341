#include "names/kept.h"

#include "opal/timed/block.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECKSUM_DIGITS 8

/* No name is longer than a template makes it. A line beyond this is not kept. */
#define MAX_LINE_BYTES (1 << 18)

char *timed_kept_path(const char *rank_path, const char *host)
{
    char *path;

    if (asprintf(&path, "%.*s.names.%.200s", (int) (basename(rank_path) - rank_path), rank_path,
                 host)
        < 0) {
        return NULL;
    }
    for (char *at = path + (basename(rank_path) - rank_path); '\0' != *at; at++) {
        *at = '/' == *at ? '_' : *at;
    }
    return path;
}

static FILE *open_regular(const char *path, int flags, mode_t mode)
{
    const int fd = open(path, flags | O_NONBLOCK | O_CLOEXEC, mode);
    struct stat about;
    FILE *file = NULL;

    if (fd < 0) {
        return NULL;
    }
    errno = EINVAL;
    if (0 != fstat(fd, &about) || !S_ISREG(about.st_mode)
        || NULL == (file = fdopen(fd, O_RDONLY == flags ? "r" : "a+"))) {
        const int error = errno;
        close(fd);
        errno = error;
    }
    return file;
}

FILE *timed_kept_open(const char *path)
{
    return open_regular(path, O_RDONLY, 0);
}

/* Lets those read a new file who may read the rank's. */
static void share_like(int fd, const struct stat *rank)
{
    struct stat about;

    if (0 == fstat(fd, &about) && 0 == about.st_size) {
        const bool has_group
            = about.st_gid == rank->st_gid || 0 == fchown(fd, (uid_t) -1, rank->st_gid);
        (void) fchmod(fd, S_IWUSR | (rank->st_mode & (has_group ? 0666 : 0606)));
    }
}

FILE *timed_kept_open_to_add(const char *path, const char *rank_path, bool waits)
{
    struct stat about;

    if (0 != stat(rank_path, &about)) {
        return NULL;
    }
    /* The recording's owner could not read a file that another had made. */
    if (about.st_uid != geteuid()) {
        errno = EPERM;
        return NULL;
    }
    FILE *file = open_regular(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW, 0600);
    if (NULL == file) {
        return NULL;
    }
    share_like(fileno(file), &about);
    /* Where there are no locks, writers only repeat each other's work. */
    if (0
            != fcntl(fileno(file), waits ? F_OFD_SETLKW : F_OFD_SETLK,
                     &(struct flock){.l_type = F_WRLCK})
        && (EAGAIN == errno || EACCES == errno)) {
        (void) fclose(file);
        errno = EAGAIN;
        return NULL;
    }
    rewind(file);
    return file;
}

/* Takes the next field of a line, which it unescapes in place. Returns NULL past the last. */
static char *next_field(char **rest)
{
    char *field = strsep(rest, "\t");
    char *to = field;

    for (const char *from = field; NULL != field && '\0' != *from; to++) {
        if ('%' == from[0] && isxdigit((unsigned char) from[1])
            && isxdigit((unsigned char) from[2])) {
            *to = (char) strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 3;
        } else {
            *to = *from++;
        }
    }
    if (NULL != field) {
        *to = '\0';
    }
    return field;
}

static void read_line(char *line, timed_kept_taker_t *take, void *context)
{
    timed_place_t place = {0};
    char *rest;

    line[strcspn(line, "\n")] = '\0';
    const unsigned long checksum = strtoul(line, &rest, 16);
    if (line + CHECKSUM_DIGITS != rest || '\t' != *rest++
        || checksum != timed_checksum(0, rest, strlen(rest))) {
        return;
    }
    const char *key = next_field(&rest);
    for (const char *function, *where;
         NULL != (function = next_field(&rest)) && NULL != (where = next_field(&rest));) {
        timed_place_add(&place, strdup(function), strdup(where));
    }
    take(context, key, &place);
}

void timed_kept_read(FILE *file, timed_kept_taker_t *take, void *context)
{
    char *line = malloc(MAX_LINE_BYTES);

    while (NULL != line && NULL != fgets(line, MAX_LINE_BYTES, file)) {
        read_line(line, take, context);
    }
    free(line);
}

static void put_field(FILE *line, const char *text)
{
    for ((void) fputc('\t', line); '\0' != *text; text++) {
        if ('%' == *text || (unsigned char) *text < ' ') {
            (void) fprintf(line, "%%%02x", *text);
        } else {
            (void) fputc(*text, line);
        }
    }
}

void timed_kept_write(FILE *file, const char *key, const timed_place_t *place)
{
    char *text = NULL;
    size_t bytes;
    FILE *line = open_memstream(&text, &bytes);

    if (NULL == line) {
        return;
    }
    put_field(line, key);
    for (size_t i = 0; i < place->count; i++) {
        put_field(line, place->levels[i].function);
        put_field(line, place->levels[i].line);
    }
    /* The newline comes first, to end a line that a killed writer left. */
    if (0 == fclose(line) && bytes + CHECKSUM_DIGITS + 1 < MAX_LINE_BYTES) {
        (void) fprintf(file, "\n%0*" PRIx32 "%s", CHECKSUM_DIGITS,
                       timed_checksum(0, text + 1, bytes - 1), text);
    }
    free(text);
}
