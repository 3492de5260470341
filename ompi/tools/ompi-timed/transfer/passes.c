#include "passes.h"

#include "../tool.h"
#include "child.h"
#include "tally.h"

#include <sys/param.h>
#include <time.h>

#define MS INT64_C(1000000)

#define MAX_RESENDS 3
#define MAX_NAMED 10

/* A file's time moves with the kernel's tick, or on Lustre and in a listing by whole seconds. */
#define TICK_NS (20 * MS)
#define SECOND_NS (1000 * MS + TICK_NS)

/* Whether another host has closed a file cannot be seen, so it must stand unchanged for this long.
 */
#define QUIET_NS (3000 * MS)

/* The source is listed this often, but at most once in so many times what that takes. */
#define LIST_EVERY_NS (1000 * MS)
#define LIST_COSTS 50
#define JOB_EVERY_NS (100 * MS)

static void pause_for(int64_t length_ns)
{
    if (0 == gated_signal) {
        (void) nanosleep(&(struct timespec){length_ns / (1000 * MS), length_ns % (1000 * MS)},
                         NULL);
    }
    (void) tally_report();
}

/*
 * From then on, any write gives a file another time than the one that was listed. Where only
 * seconds are compared, a file that is still being written must wait: torn, it could pass for its
 * last version.
 */
static void let_times_pass(rsync_t *rsync)
{
    files_t *files = &rsync->files;
    const int64_t start_ns = monotonic_ns();

    if (files->is_fresh) {
        pause_for(files->has_seconds || rsync->compares_seconds ? SECOND_NS : TICK_NS);
    }
    if (files->is_fresh && rsync->compares_seconds) {
        (void) rsync_list(rsync); /* The next one decides. */
    }
    for (file_t *file = files->all; NULL != file; file = file->hh.next) {
        file->is_withheld = !file->is_folder && file->since_ns > start_ns;
    }
}

/* The next listing shows what has vanished. */
static int run(const rsync_t *rsync, rsync_scope_t scope)
{
    const int status = 0 != gated_signal ? PASSES_UNEQUAL : rsync_send(rsync, scope);
    return RSYNC_VANISHED == status && !rsync->arguments->is_one_run ? 0 : status;
}

static bool is_unsent(const file_t *file)
{
    return !file->is_sent && !file->is_folder;
}

static bool is_finished(const file_t *file)
{
    return file->is_finished && !file->is_sent;
}

static size_t count_files(const files_t *files, bool (*is_wanted)(const file_t *))
{
    size_t count = 0;
    for (const file_t *file = files->all; NULL != file; file = file->hh.next) {
        count += is_wanted(file);
    }
    return count;
}

/* Sends those that are suspect, and then the others. Any that fail are left to the last run. */
static int send_files(rsync_t *rsync, bool (*is_wanted)(const file_t *))
{
    int status = 0;

    for (int suspect = 1; suspect >= 0 && (0 == status || RSYNC_PARTIAL == status); suspect--) {
        size_t count = 0;
        for (file_t *file = rsync->files.all; NULL != file; file = file->hh.next) {
            file->is_chosen = suspect == file->is_suspect && is_wanted(file);
            count += file->is_chosen;
        }
        const int own = 0 == count ? 0 : run(rsync, suspect ? RSYNC_CHOSEN_ANEW : RSYNC_CHOSEN);
        for (file_t *file = rsync->files.all; NULL != file; file = file->hh.next) {
            file->is_sent = file->is_sent || file->is_chosen;
            file->is_suspect = file->is_suspect && !(file->is_chosen && 0 == own);
        }
        status = 0 == own ? status : own;
    }
    return status;
}

static bool is_due(const file_t *file)
{
    return (is_unsent(file) || file->is_suspect) && !file->is_withheld;
}

static bool has_sent(const file_t *file)
{
    return file->is_sent || file->is_suspect;
}

/* Only a run over everything deletes, links and gives folders their times. */
static int send_everything(rsync_t *rsync)
{
    files_t *files = &rsync->files;
    const bool is_first = !files->has_sent_all && 0 == count_files(files, has_sent);
    int status = is_first ? 0 : send_files(rsync, is_due);

    if (0 == status || RSYNC_PARTIAL == status) {
        const int last = run(rsync, is_first ? RSYNC_EVERYTHING : RSYNC_THE_REST);
        status = 0 == last ? status : last;
    }
    for (file_t *file = files->all; NULL != file; file = file->hh.next) {
        file->is_sent = !file->is_withheld;
    }
    files->has_sent_all = true;
    files->is_reshaped = false;
    return status;
}

static void name_changes(const rsync_t *rsync)
{
    size_t count = 0;

    for (const file_t *file = rsync->files.all; NULL != file; file = file->hh.next) {
        if (is_unsent(file) && count++ < MAX_NAMED) {
            say("%s changed while it was copied, so its copy may be old or torn.", file->name);
        }
    }
    if (count > MAX_NAMED) {
        say("so did %zu more files.", count - MAX_NAMED);
    } else if (0 == count) {
        say("files or folders came and went while the source was copied.");
    }
    if (NULL != rsync->arguments->no_resending) {
        say("with %s, nothing is sent twice.", rsync->arguments->no_resending);
    }
}

/* A listing on this host hides its errors, as the run that copies meets them too. */
static bool is_fatal(const rsync_t *rsync, int listed)
{
    return CHILD_NOT_RUN == listed
           || (rsync->arguments->downloads && 0 != listed && RSYNC_PARTIAL != listed
               && RSYNC_VANISHED != listed);
}

int passes_until_equal(rsync_t *rsync)
{
    const arguments_t *arguments = rsync->arguments;
    int listed = rsync_list(rsync);

    for (int resends = 0; !is_fatal(rsync, listed); resends++) {
        let_times_pass(rsync);
        const int status = send_everything(rsync);
        if (0 != status) {
            return status;
        }
        listed = rsync_list(rsync);
        if (0 != listed && RSYNC_VANISHED != listed) {
            say("the source was not listed again, to see that nothing changed while it was "
                "copied.");
            break;
        }
        if (0 == count_files(&rsync->files, is_unsent)
            && (!rsync->files.is_reshaped || arguments->removes_source)) {
            return 0;
        }
        if (MAX_RESENDS == resends || NULL != arguments->no_resending) {
            name_changes(rsync);
            return PASSES_UNEQUAL;
        }
    }
    return listed;
}

int passes_while_job_runs(rsync_t *rsync)
{
    bool has_seen_job = rsync_has_job(rsync);
    int64_t due_ns = 0;
    int status = 0;

    if (!has_seen_job && !rsync->arguments->quiet) {
        say("no timed job runs on this host yet. Copying until one has started and ended.");
    }
    while (0 == gated_signal && (0 == status || RSYNC_PARTIAL == status)) {
        const bool has_job = rsync_has_job(rsync);
        if (has_seen_job && !has_job) {
            return 0;
        }
        has_seen_job = has_job;
        const int64_t start_ns = monotonic_ns();
        if (start_ns >= due_ns) {
            const int listed = rsync_list(rsync);
            files_find_finished(&rsync->files, QUIET_NS);
            const int64_t listed_ns = monotonic_ns();
            status = is_fatal(rsync, listed) ? listed : send_files(rsync, is_finished);
            due_ns = listed_ns + MAX(LIST_EVERY_NS, LIST_COSTS * (listed_ns - start_ns));
        }
        pause_for(JOB_EVERY_NS);
    }
    return 0 == status ? PASSES_UNEQUAL : status;
}
