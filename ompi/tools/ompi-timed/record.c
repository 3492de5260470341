/* ompi-timed record */
#include "source.h"
#include "tool.h"

#include <errno.h>
#include <stdlib.h>

static int save(timed_reader_t *reader, const char *dir)
{
    const int rc = timed_reader_save(reader, dir, UINT64_MAX);

    source_report_loss(reader);
    if (0 != rc) {
        say("cannot write %s.%s", timed_reader_error(reader),
            -EEXIST == rc ? " Choose another directory." : "");
        return EXIT_FAILURE;
    }
    say("saved job %s in %s/%s.", timed_reader_job(reader)->id, dir, timed_reader_job(reader)->id);
    return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            TIMEOUT_OPTION,
                                            SOURCE_OPTIONS,
                                            HOSTS_OPTIONS,
                                            HELP_OPTION,
                                            {0}};
    source_t source = source_default();
    const char *dir = "";

    source.follow = true;
    while (0 < source_next_option(&source, argc, argv, "o:", options)) {
        dir = optarg;
    }
    if (source.recording_count > 0) {
        refuse("record saves a live job, and takes no '%s'. Its directory is given with -o.",
               source.recordings[0]);
    }
    if ('\0' == *dir) {
        refuse("record needs -o DIR.");
    }
    timed_reader_t *reader = must(timed_reader_new());
    int status;
    if (source_open(&source, reader, &status)) {
        status = save(reader, dir);
    }
    source_close(reader);
    return status;
}

const command_t record_command = {
    .name = "record",
    .summary = "save a running job's records from outside",
    .help
    = "Usage: ompi-timed record -o DIR [OPTION...]\n"
      "Waits for a job, and saves the records of its ranks, on this host or on those named,\n"
      "in DIR/JOB until it ends or Ctrl-C. The job never waits for it, so records can be\n"
      "lost; none are with '--mca btl_timed_record DIR'.\n\n"
      "  -o, --output DIR where the job's folder goes\n"
      "  --timeout TIME   give up if no job appears in this time\n" JOB_HELP DIR_HELP HOSTS_HELP
      "\nExamples:\n"
      "  ompi-timed record -o run1 &\n"
      "  ompi-timed messages run1\n",
    .run = run,
};
