/* Opens the job that the user means, and says what its rows cannot show. */
#ifndef SOURCE_H
#define SOURCE_H

#include "hosts.h"

#include <inttypes.h>
#include <getopt.h>
#include <timed.h>

typedef struct {
    const char *dir;
    const char *job;
    const char *job_option; /* The one that sets it. */
    bool follow;
    int64_t timeout_ns; /* For a job to appear. */
    const char **recordings;
    size_t recording_count;
    hosts_t hosts;
} source_t;

/* Their values are 'j', 'd', 'f' and 't'. */
/* clang-format off */
#define SOURCE_OPTIONS {"job", required_argument, NULL, 'j'}, {"dir", required_argument, NULL, 'd'}
#define FOLLOW_OPTION {"follow", no_argument, NULL, 'f'}
#define TIMEOUT_OPTION {"timeout", required_argument, NULL, 't'}
/* clang-format on */

#define DIR_HELP                                                                                   \
    "  --dir DIR        where the rings are (default: $OMPI_MCA_btl_timed_dir or /dev/shm)\n"

#define JOB_HELP                                                                                   \
    "  --job ID         the job, if there are several: its id, Slurm's JOB.STEP or 'last'\n"
#define SOURCE_HELP                                                                                \
    "  SOURCE           a recording's directory, or several from different hosts;\n"               \
    "                   without it, this host's job, running or kept\n" JOB_HELP DIR_HELP

#define NO_SUCH_RANKS                                                                              \
    "none of the ranks that --rank names was found. 'ompi-timed ranks' lists them."
#define NO_LINES                                                                                   \
    "Lines need the very build that ran, compiled with -g: at its path, or in a directory of "     \
    "$TIMED_DEBUG_PATH."
#define EMPTY_WINDOW "the job has no records between --since and --until."

/* This host's only job, as it is now. */
source_t source_default(void);

/* next_argument() that takes the operands and the options above, and returns the others. */
int source_next_option(source_t *source, int argc, char **argv, const char *shorts,
                       const struct option *options);

/* The directory in which a job started from this environment would put its rings. */
const char *source_default_dir(void);

#define TABLE_BIT(table) (1U << (table))
#define ALL_TABLES (~0U)

/* A reader of the tables whose bits are set, for source_open() and source_close(). */
timed_reader_t *source_new_reader(unsigned tables);

/*
 * Opens a reader whose tables are selected. While following, Ctrl-C stops the reader. Returns
 * whether it is open; if not, it has said why and set the exit status.
 */
bool source_open(const source_t *source, timed_reader_t *reader, int *status);

/* Names the files that were skipped, from this index on. Returns how many there are in all. */
size_t source_name_skipped(const timed_reader_t *reader, size_t first);

/* timed_reader_missing() that cannot fail. */
timed_missing_t source_missing(timed_reader_t *reader);

/* What a command needs of a rank. With neither, its samples are enough. */
enum {
    NEEDS_RECORDS = 1 << 0,
    NEEDS_CALLS = 1 << 1, /* Their totals will do, unless it needs records too. */
};

/* Names the ranks that lack that, and why. Returns false if that is all of them. */
bool source_explain_silence(timed_reader_t *reader, unsigned needs);

/* Says that totals have no past, for --since or --until, and exits. */
_Noreturn void source_refuse_window(void);

/* Says which records and ranks are missing, and how well the hosts' clocks are known. */
void source_report_loss(timed_reader_t *reader);

/* Returns NULL if no rank is in its timeline. */
timed_analysis_t *source_analyse(timed_reader_t *reader, const timed_analysis_options_t *options);

/* Counts all rows, with a progress bar. */
void source_read_all(timed_analysis_t *analysis);

/* Completes "Cannot read ..." for an analysis that ended with an error. */
const char *source_error(const timed_analysis_t *analysis);

/* Saves with a recording the names that it lacks, if it can, and frees the reader. */
void source_close(timed_reader_t *reader);

/* A format for timed_reader_unseen_calls(). */
#define UNSEEN_CALLS                                                                               \
    "%" PRIu64 " more in MPI than shown: a rank shows the calls of 32 threads at once."

#endif
