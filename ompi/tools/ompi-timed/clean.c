/* ompi-timed clean */
#include "source.h"
#include "tool.h"
#include "values.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Says which jobs still have rings, and returns how many do. */
static int report_left(const char *dir, const char *name, bool kept_too)
{
    timed_jobs_t *jobs = NULL;
    const int count = timed_jobs_list(dir, name, &jobs);

    for (int i = 0; i < count; i++) {
        const timed_job_t *job = timed_jobs_get(jobs, i);
        const bool dead = TIMED_STATE_DEAD == job->state;
        const char *reason = "";
        if (TIMED_STATE_RUNNING != job->state) {
            reason = kept_too || (dead && !job->kept) ? ": its rings are in use or another user's"
                                                      : ": --all or --job removes it";
        }
        say("left job %s, which is %s%s%s.", job->id, timed_state_name(job->state),
            dead && job->kept ? " and was kept by btl_timed_keep" : "", reason);
    }
    timed_jobs_free(jobs);
    return count;
}

/* Once the last job is gone another is the last, so its id is taken first. */
static char *pin_name(const char *dir, const char *name)
{
    timed_jobs_t *jobs = NULL;

    if (0 == strcasecmp(name, TIMED_JOB_LAST) && 1 == timed_jobs_list(dir, name, &jobs)) {
        name = timed_jobs_get(jobs, 0)->id;
    }
    char *pinned = must(strdup(name));
    timed_jobs_free(jobs);
    return pinned;
}

static int clean(const char *dir, const char *name, bool kept_too)
{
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
    char *pinned = NULL == name ? NULL : pin_name(dir, name);
    const int status = clean(dir, pinned, kept_too);
    free(pinned);
    return status;
}

const command_t clean_command = {
    .name = "clean",
    .summary = "remove the rings of dead jobs",
    .help = "Usage: ompi-timed clean [OPTION...]\n"
            "Removes the rings of jobs that died, unless they ran with btl_timed_keep. It never\n"
            "touches a job with a live rank.\n\n"
            "  -a, --all        also remove rings kept by btl_timed_keep, and unreadable ones\n"
            "  --job ID         remove only this job's, dead or kept: an id, Slurm's JOB[.STEP]\n"
            "                   or 'last'\n" DIR_HELP "\nExamples:\n"
            "  ompi-timed clean\n"
            "  ompi-timed clean --job \"$SLURM_JOB_ID\"\n",
    .run = run,
};
