/* ompi-timed clean */
#include "source.h"
#include "tool.h"
#include "values.h"

#include <stdlib.h>
#include <string.h>

/* Says which jobs still have rings, and returns how many do. */
static int report_left(const char *dir, const char *name, bool kept_too)
{
    timed_jobs_t *jobs = NULL;
    const int count = timed_jobs_list(dir, name, &jobs);

    for (int i = 0; i < count; i++) {
        const timed_job_t *job = timed_jobs_get(jobs, i);
        const char *reason = "";
        if (TIMED_STATE_RUNNING != job->state) {
            reason = kept_too || TIMED_STATE_DEAD == job->state
                         ? ": its rings are in use or another user's"
                         : ": --all or --job removes it";
        }
        say("left job %s, which is %s%s.", job->id, timed_state_name(job->state), reason);
    }
    timed_jobs_free(jobs);
    return count;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"all", no_argument, NULL, 'a'},
        {"job", required_argument, NULL, 'j'},
        {"dir", required_argument, NULL, 'd'},
        HELP_OPTION,
        {0},
    };
    const char *dir = source_default_dir();
    const char *name = NULL;
    bool kept_too = false;

    for (int option; 0 < (option = next_option(argc, argv, "a", options));) {
        if ('d' == option) {
            dir = optarg;
        } else {
            name = 'j' == option ? value_name("--job", optarg) : name;
            kept_too = true;
        }
    }
    const int removed = timed_clean(dir, name, kept_too ? TIMED_CLEAN_KEPT : 0);
    if (removed < 0) {
        say("cannot clean %s: %s.", dir, strerror(-removed));
        return EXIT_FAILURE;
    }
    say("removed %d ring%s from %s.", removed, 1 == removed ? "" : "s", dir);
    const int left = report_left(dir, name, kept_too);
    if (NULL != name && 0 == removed && 0 == left) {
        say("there is no job '%s' there.", name);
    }
    /* A job that left nothing is the usual case in an epilog, so that is no failure. */
    return NULL != name && left > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const command_t clean_command = {
    .name = "clean",
    .summary = "remove the rings of dead jobs",
    .help = "Usage: ompi-timed clean [OPTION...]\n"
            "Removes the rings of jobs that died. It never touches a job with a live rank.\n\n"
            "  -a, --all        also remove rings kept by btl_timed_keep, and unreadable ones\n"
            "  --job ID         remove only this job's, dead or kept: an id or Slurm's "
            "JOB[.STEP]\n" DIR_HELP "\nExamples:\n"
            "  ompi-timed clean\n"
            "  ompi-timed clean --job \"$SLURM_JOB_ID\"\n",
    .run = run,
};
