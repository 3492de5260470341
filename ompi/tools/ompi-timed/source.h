/* Opens the job that the user means, and says what its rows cannot show. */
#ifndef SOURCE_H
#define SOURCE_H

#include <timed.h>

typedef struct {
    const char *dir;
    const char *job;
    bool follow;
    int64_t timeout_ns; /* For a job to appear. */
} source_t;

#define DIR_HELP                                                                                   \
    "  --dir DIR        where the rings are (default: $OMPI_MCA_btl_timed_dir or /dev/shm)\n"

/* The directory in which a job started from this environment would put its rings. */
const char *source_default_dir(void);

/*
 * Opens a reader whose tables are selected. While following, Ctrl-C stops the reader. Returns
 * whether it is open; if not, it has said why and set the exit status.
 */
bool source_open(const source_t *source, timed_reader_t *reader, int *status);

/* Names the ranks that wrote no records, and why. Returns false if that is all of them. */
bool source_explain_silence(timed_reader_t *reader, bool needs_calls);

/* Says how many records were lost, and how many of the host's ranks were not seen. */
void source_report_loss(timed_reader_t *reader);

/* Frees the reader. */
void source_close(timed_reader_t *reader);

#endif
