/* Where the component's words go. */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_print.h"

#include "opal/util/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <syslog.h>
#include <unistd.h>

void mca_btl_timed_warn(const char *format, ...)
{
    char line[1024];
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    /* The line may quote the user's text, which must not drive a terminal. */
    for (char *c = line; '\0' != *c; c++) {
        if ((unsigned char) *c < ' ' || 0x7f == *c) {
            *c = '?';
        }
    }
    /* The helper thread warns too, and opal_output is locked only in threaded jobs. */
    (void) fprintf(stderr, "timed: %s\n", line);
}

/* opal_output opens its file at the first line, under a global directory, and hides failures. */
static int open_file(opal_output_stream_t *stream)
{
    const timed_status_page_t *page = mca_btl_timed.ring.page;
    const bool spawned = NULL != getenv("OMPI_PARENT_PORT");
    char path[OPAL_PATH_MAX / 2];
    char *usual_dir = NULL;
    char *usual_prefix = NULL;

    /* A spawned job has ranks with the same numbers as its parent's. */
    int length = snprintf(path, sizeof(path), "%s.%d%s%s", mca_btl_timed.params.output_prefix,
                          page->rank, spawned ? "." : "", spawned ? page->job : "");
    errno = ENAMETOOLONG;
    int fd = length < (int) sizeof(path)
                 ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)
                 : -1;
    if (fd < 0) {
        mca_btl_timed_warn("Cannot write %s: %s. The job goes on, and this rank prints nothing; "
                           "see btl_timed_output.",
                           path, strerror(errno));
        return -1;
    }
    close(fd);
    stream->lds_want_file = true;
    stream->lds_file_suffix = path;
    opal_output_set_output_file_info('/' == *path ? "" : ".", "", &usual_dir, &usual_prefix);
    int id = opal_output_open(stream);
    char heading[64];
    (void) snprintf(heading, sizeof(heading), "job=%s rank=%d", page->job, page->rank);
    mca_btl_timed_compat_first_output(id, heading);
    opal_output_set_output_file_info(usual_dir, usual_prefix, NULL, NULL);
    free(usual_dir);
    free(usual_prefix);
    return id;
}

int mca_btl_timed_output_open(void)
{
    const mca_btl_timed_output_t output = mca_btl_timed.params.output;
    opal_output_stream_t stream;

    OBJ_CONSTRUCT(&stream, opal_output_stream_t);
    stream.lds_prefix = "timed: ";
    stream.lds_want_stderr = MCA_BTL_TIMED_OUTPUT_STDERR == output;
    stream.lds_want_stdout = MCA_BTL_TIMED_OUTPUT_STDOUT == output;
    stream.lds_want_syslog = MCA_BTL_TIMED_OUTPUT_SYSLOG == output;
    stream.lds_syslog_priority = LOG_INFO;
    int id = MCA_BTL_TIMED_OUTPUT_FILE == output ? open_file(&stream) : opal_output_open(&stream);
    stream.lds_file_suffix = NULL; /* The destructor would free it. */
    OBJ_DESTRUCT(&stream);
    return id;
}
