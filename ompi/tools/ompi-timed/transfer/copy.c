/* ompi-timed copy */
#include "../tool.h"
#include "child.h"
#include "mounted.h"
#include "passes.h"
#include "route.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Where a path leads, or would once it is made. The caller frees it. NULL if it cannot be made. */
static char *place_of(const char *path)
{
    char *copy = text_of("%s", path);
    char *place = realpath(path, NULL);
    char *folder = NULL == place ? realpath(dirname(copy), NULL) : NULL;

    if (NULL != folder) {
        place = text_of("%s/?", folder);
    }
    free(folder);
    free(copy);
    return place;
}

/* Whether DEST lies within a source, and is not that itself. */
static bool is_dest_inside(const words_t *operands)
{
    char *there = place_of(operands->at[operands->count - 1]);
    bool is_inside = false;

    for (size_t i = 0; NULL != there && !is_inside && i + 1 < operands->count; i++) {
        char *source = realpath(operands->at[i], NULL);
        is_inside = NULL != source && 0 == strncmp(source, there, strlen(source))
                    && '/' == there[strlen(source)];
        free(source);
    }
    free(there);
    return is_inside;
}

static int conclude(const arguments_t *arguments, const tally_t *tally, int status)
{
    if (tally->begun && !arguments->quiet) {
        tally_say();
    }
    if (0 == status && !tally->begun) {
        say("rsync did not connect through the gate, so whatever it moved did not yield to MPI.");
        return EXIT_FAILURE;
    }
    if (0 != gated_signal) {
        say("the copy is not finished. The same command resumes it.");
    } else if (status > 0 && CHILD_NOT_RUN != status) {
        say("rsync ended with status %d.%s", status,
            1 != status && tally->bytes > 0 ? " The same command resumes the copy." : "");
    }
    /* These are rsync's codes for a wrong call and for its two time-outs. */
    return 0 == status                    ? EXIT_SUCCESS
           : 1 == status                  ? EXIT_USAGE
           : 30 == status || 35 == status ? EXIT_TIMEOUT
                                          : EXIT_FAILURE;
}

static int copy(rsync_t *rsync)
{
    const arguments_t *arguments = rsync->arguments;

    if (arguments->is_one_run) {
        files_update(&rsync->files, NULL);
        return rsync_send(rsync, RSYNC_EVERYTHING);
    }
    const int status = arguments->watches ? passes_while_job_runs(rsync) : 0;
    return 0 == status ? passes_until_equal(rsync) : status;
}

static int run(int argc, char **argv)
{
    static arguments_t arguments;
    static rsync_t rsync = {.arguments = &arguments};

    if (argc > 1 && 0 == strcmp(argv[1], MOUNTED_SHELL_OPTION)) {
        return mounted_run_shell(argc, argv);
    }
    arguments_read(&arguments, argc, argv);
    /* A wrong --rail or --dir is better found now than by a proxy that ssh has started. */
    timed_gate_close(gated_open_gate(&arguments.gated));
    const char *dest = arguments.operands.at[arguments.operands.count - 1];
    const bool uploads = NULL != arguments.remote.host && !arguments.downloads;
    /* rsync takes its two halves for different hosts, and does not see that SRC and DEST overlap.
     */
    if (NULL == arguments.remote.host) {
        rsync.files.inner_dest = is_dest_inside(&arguments.operands) ? dest : NULL;
        rsync.files.moved_to = arguments.removes_source ? dest : NULL;
    }
    rsync.files.root = arguments.reads_names ? arguments.operands.at[0] : "";
    rsync.files.is_remote = arguments.downloads;
    rsync.files.may_be_linked = arguments.links;
    rsync.shows_progress = !arguments.quiet && !arguments.watches && isatty(STDOUT_FILENO);
    /* Another host may keep whole seconds. Every file then seems changed, which mostly does no
     * harm. */
    rsync.compares_seconds
        = arguments.sets_window
          || (uploads ? arguments.minds_equality
                      : !arguments.is_one_run && !mounted_keeps_nanoseconds(dest));

    tally_t *tally = tally_share();
    if (!arguments.quiet && !rsync.shows_progress) {
        tally_begin_reports();
    }
    gated_catch_signals();
    const int status = route_open(&arguments, tally, &rsync.route) ? copy(&rsync) : PASSES_UNEQUAL;
    route_close();
    child_clear_scratch();
    return gated_finish(conclude(&arguments, tally, status));
}

const command_t copy_command = {
    .name = "copy",
    .summary = "copy files in MPI's gaps",
    .help
    = "Usage: ompi-timed copy [OPTION...] SRC... DEST\n"
      "Runs rsync while MPI leaves the network free, with the processor time that it leaves.\n"
      "Run it again to resume. SRC/ means what the folder holds. Either side may be:\n\n"
      "  [USER@]HOST:PATH                 over ssh\n"
      "  rsync://HOST[:PORT]/MODULE/PATH  at an rsync daemon\n"
      "  PATH                             on a mounted file system, such as Lustre or NFS\n\n"
      "  --watch          copy files as they are finished, and everything when the job ends\n"
      "  --rail NAME      the rail of a mounted file system (default: yield on all)\n" MIN_RATE_HELP
      "  -q, --quiet      show no progress and no summary\n" DIR_HELP
      "\nEvery other option is rsync's.\n"
      "\nExamples:\n"
      "  ompi-timed copy ckpt/ io1:/scratch/ckpt/\n"
      "  ompi-timed copy -e 'ssh -p 2222' --exclude '*.tmp' io1:input/ input/\n"
      "  ompi-timed copy --watch --rail ib0 /tmp/ckpt /lustre/run1/\n",
    .run = run,
};
