/* Where the component's words go. */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_print.h"

#include "opal/timed/room.h"
#include "opal/util/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

enum {
    LINE_BYTES = 1024,
    LAUNCHER_READ_BYTES = 4096,
    MAX_PAUSES = 2000,
};

static int stream = -1;
static int file = -1;
static timed_disk_room_t room;

/* A line may quote the user's text, which must not drive a terminal. */
static void __attribute__((format(printf, 2, 0)))
compose(char line[LINE_BYTES], const char *format, va_list arguments)
{
    char *rest = stpcpy(line, "timed: ");

    (void) vsnprintf(rest, LINE_BYTES - (size_t) (rest - line), format, arguments);
    for (unsigned char *c = (unsigned char *) rest; '\0' != *c; c++) {
        if (0xc2 == c[0] && 0x80 <= c[1] && c[1] < 0xa0) {
            c[0] = c[1] = '?';
        } else if (*c < ' ' || 0x7f == *c) {
            *c = '?';
        }
    }
}

void opal_common_timed_warn(const char *format, ...)
{
    char line[LINE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    compose(line, format, arguments);
    va_end(arguments);
    /*
     * The helper thread warns too, and opal_output is locked only in threaded jobs. fprintf() may
     * write to stderr in pieces, between which other ranks' lines would come.
     */
    (void) dprintf(STDERR_FILENO, "%s\n", line);
}

/*
 * Returns NULL, or what is wrong. The name may have been taken before: a pipe could stop or end the
 * job, and a link would have us empty some other file.
 */
static const char *claim_file(const char *path)
{
    struct stat about;

    file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (file < 0 && ELOOP != errno && ENXIO != errno) {
        return strerror(errno);
    }
    if (file < 0 || 0 != fstat(file, &about) || !S_ISREG(about.st_mode)) {
        return "It is not a regular file";
    }
    (void) fchmod(file, 0600); /* Some file systems have no modes. */
    return NULL;
}

/* opal_output's own files hide their errors, and registering them crashes some launchers. */
static bool open_file(void)
{
    const timed_status_page_t *page = opal_common_timed.ring.page;
    /* A spawned job has ranks with the same numbers as its parent's. */
    const bool spawned = opal_common_timed_runtime->is_spawned();
    char *path = NULL;

    if (asprintf(&path, "%s.%d%s%s", opal_common_timed.params.output_prefix, page->rank,
                 spawned ? "." : "", spawned ? page->job : "")
        < 0) {
        return false;
    }
    const char *failure = claim_file(path);
    if (NULL != failure) {
        opal_common_timed_warn(
            "Cannot write %s: %s. The job goes on, and this rank prints nothing; "
            "see btl_timed_output.",
            path, failure);
        opal_common_timed_output_close();
    } else {
        timed_disk_room_init(&room, file, page->ranks);
    }
    free(path);
    return file >= 0;
}

/* Returns 0 or an errno value. Writing past the limit raises SIGXFSZ, which would end the job. */
static int append(const char *line)
{
    struct rlimit limit;

    if (0 == getrlimit(RLIMIT_FSIZE, &limit) && RLIM_INFINITY != limit.rlim_cur
        && (rlim_t) lseek(file, 0, SEEK_END) + strlen(line) + 1 > limit.rlim_cur) {
        return EFBIG;
    }
    /* Totals take a few lines, but rows could fill the job's disk. */
    if (opal_common_timed_print_wants_records()
        && !timed_disk_room_take(&room, file, strlen(line) + 1)) {
        return ENOSPC;
    }
    return dprintf(file, "%s\n", line) < 0 ? errno : 0;
}

bool opal_common_timed_output_open(void)
{
    const opal_common_timed_output_t output = opal_common_timed.params.output;
    opal_output_stream_t wanted;

    if (OPAL_COMMON_TIMED_OUTPUT_FILE == output) {
        return open_file();
    }
    OBJ_CONSTRUCT(&wanted, opal_output_stream_t);
    wanted.lds_want_stderr = OPAL_COMMON_TIMED_OUTPUT_STDERR == output;
    wanted.lds_want_stdout = OPAL_COMMON_TIMED_OUTPUT_STDOUT == output;
    wanted.lds_want_syslog = OPAL_COMMON_TIMED_OUTPUT_SYSLOG == output;
    wanted.lds_syslog_priority = LOG_INFO;
    stream = opal_output_open(&wanted);
    OBJ_DESTRUCT(&wanted);
    return stream >= 0;
}

/* Keeps what waits in the launcher's pipe within one of its reads, so that it cuts no line. */
static void pace(size_t line_bytes)
{
    int waiting = 0;
    for (int i = 0; i < MAX_PAUSES && 0 == ioctl(STDERR_FILENO, FIONREAD, &waiting)
                    && (size_t) waiting + line_bytes > LAUNCHER_READ_BYTES;
         i++) {
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
}

void opal_common_timed_output_line(const char *format, ...)
{
    char line[LINE_BYTES];
    struct stat about;
    va_list arguments;

    va_start(arguments, format);
    compose(line, format, arguments);
    va_end(arguments);
    if (stream >= 0) {
        if (OPAL_COMMON_TIMED_OUTPUT_STDERR == opal_common_timed.params.output
            && 0 == fstat(STDERR_FILENO, &about) && S_ISFIFO(about.st_mode)) {
            pace(strlen(line) + 1);
        }
        opal_output(stream, "%s", line);
        return;
    }
    const int error = file < 0 ? 0 : append(line);
    if (0 != error) {
        opal_common_timed_warn(
            "Cannot write to %s: %s. The job goes on, and this rank prints no more.",
            opal_common_timed.params.output_prefix, strerror(error));
        opal_common_timed_output_close();
    }
}

void opal_common_timed_output_close(void)
{
    if (stream >= 0) {
        opal_output_close(stream);
    }
    if (file >= 0) {
        close(file);
    }
    stream = file = -1;
}
