/* ompi-timed names */
#include "source.h"
#include "tool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int keep(timed_reader_t *reader)
{
    const int rc = timed_reader_keep_names(reader, true);

    if (0 != rc) {
        say("cannot save the names with the recording: %s. Copy it to a directory of your own, and "
            "run this there.",
            -EPERM == rc ? "it is another user's" : strerror(-rc));
        return EXIT_FAILURE;
    }
    const timed_site_counts_t counts = timed_reader_count_sites(reader);
    say("the recording has a line for %" PRIu64 " of its ranks' %" PRIu64 " call sites.%s",
        counts.with_line, counts.sites, counts.with_line < counts.sites ? " " NO_LINES : "");
    return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
    static const struct option options[]
        = {{"job", required_argument, NULL, 'j'}, HELP_OPTION, {0}};
    source_t source = source_default();
    int status;

    (void) source_next_option(&source, argc, argv, "", options);
    if (0 == source.recording_count) {
        refuse("names needs a recording.");
    }
    timed_reader_t *reader = must(timed_reader_new());
    if (source_open(&source, reader, &status)) {
        status = keep(reader);
    }
    source_close(reader);
    return status;
}

const command_t names_command = {
    .name = "names",
    .summary = "save the functions and lines of call sites with a recording",
    .help = "Usage: ompi-timed names SOURCE... [--job ID]\n"
            "Saves the names of a recording's call sites with it, so that it keeps them when it\n"
            "is moved or the program is rebuilt. A job does so in MPI_Finalize, and so does any\n"
            "command that reads the recording. $TIMED_DEBUG_PATH lists further directories that\n"
            "have programs, libraries or debug files.\n\n"
            "  SOURCE           a recording's directory, or several from different hosts\n" JOB_HELP
            "\nExamples:\n"
            "  ompi-timed names run1 && scp -r run1 laptop:\n"
            "  TIMED_DEBUG_PATH=build/bin:build/lib ompi-timed names run1\n",
    .run = run,
};
