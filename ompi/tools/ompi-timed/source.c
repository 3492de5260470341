#include "source.h"

#include "progress.h"
#include "tool.h"
#include "values.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define MAX_SKIPPED_NAMED 20

static timed_reader_t *volatile followed;
static size_t skipped_at_open;

const char *source_default_dir(void)
{
    const char *dir = getenv("OMPI_MCA_btl_timed_dir");
    return NULL == dir || '\0' == *dir ? TIMED_RING_DIR : dir;
}

source_t source_default(void)
{
    return (source_t){
        .dir = source_default_dir(), .job_option = "--job", .timeout_ns = TIMED_FOREVER};
}

int source_next_option(source_t *source, int argc, char **argv, const char *shorts,
                       const struct option *options)
{
    static const char **operands; /* They last as long as the command. */

    for (;;) {
        const int option = next_argument(argc, argv, shorts, options);
        switch (option) {
        case OPERAND:
            operands = must(reallocarray(operands, source->recording_count + 1, sizeof(*operands)));
            operands[source->recording_count++] = optarg;
            source->recordings = operands;
            break;
        case 'j':
            source->job = value_name("--job", optarg);
            break;
        case 'd':
            source->dir = optarg;
            break;
        case 'f':
            source->follow = true;
            break;
        case 't':
            source->timeout_ns = value_duration_ns("--timeout", optarg);
            break;
        default:
            if (hosts_take_option(&source->hosts, option)) {
                break;
            }
            if (option < 0) {
                hosts_check(&source->hosts, source->recording_count > 0);
            }
            if (option < 0 && TIMED_FOREVER != source->timeout_ns && !source->follow) {
                refuse("--timeout needs --follow.");
            }
            return option;
        }
    }
}

timed_reader_t *source_new_reader(unsigned tables)
{
    timed_reader_t *reader = must(timed_reader_new());

    for (timed_table_t table = TIMED_TABLE_RANKS; table <= TIMED_TABLE_LINKS; table++) {
        if (TIMED_TABLE_PROFILE != table && 0 != (tables & TABLE_BIT(table))
            && 0 != timed_reader_select(reader, table)) {
            must(NULL);
        }
    }
    return reader;
}

static const char *place_of(const source_t *source)
{
    static char place[PATH_MAX];

    if (!hosts_are_named(&source->hosts)) {
        return source->recording_count > 0 ? source->recordings[0] : source->dir;
    }
    (void) snprintf(place, sizeof(place), "%s of those hosts", source->dir);
    return place;
}

static const char *name_of(const source_t *source)
{
    return NULL == source->job ? source->hosts.slurm_name : source->job;
}

static void stop_following(int number)
{
    (void) number;
    timed_reader_t *reader = followed;
    if (NULL != reader) {
        timed_reader_stop(reader);
    }
}

/* The handler serves once, so a second Ctrl-C ends a process whose output is stuck. */
static void stop_on_signals(timed_reader_t *reader)
{
    const struct sigaction action
        = {.sa_handler = stop_following, .sa_flags = SA_RESTART | SA_RESETHAND};
    followed = reader;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

/* Completion reads the ids from these lines. */
static void list_jobs(const source_t *source, const timed_reader_t *reader, const char *name)
{
    timed_jobs_t *jobs = NULL;
    const int count = timed_reader_list_jobs(reader, name, &jobs);

    for (int i = 0; i < count; i++) {
        const timed_job_t *job = timed_jobs_get(jobs, i);
        if (TIMED_STATE_UNREADABLE == job->state) {
            say("  %s %s  unreadable", source->job_option, job->id);
            continue;
        }
        const time_t start = job->start_ns / 1000000000;
        struct tm local = {0};
        char when[64] = "";
        (void) strftime(when, sizeof(when), "%F %T", localtime_r(&start, &local));
        say("  %s %s  %-8s  started %s  %d rank%s  %s%s%s", source->job_option, job->id,
            timed_state_name(job->state), when, job->ranks, 1 == job->ranks ? "" : "s",
            job->program, '\0' == *job->slurm ? "" : "  Slurm ", job->slurm);
    }
    if (count > 1 && NULL == name) {
        say("  %s " TIMED_JOB_LAST "  the one that started last, now %s", source->job_option,
            timed_jobs_get(jobs, count - 1)->id);
    }
    timed_jobs_free(jobs);
}

size_t source_name_skipped(const timed_reader_t *reader, size_t first)
{
    size_t count = first;

    for (const timed_skipped_t *file; NULL != (file = timed_reader_skipped(reader, count));
         count++) {
        if (count - first < MAX_SKIPPED_NAMED) {
            say("skipped %s: %s.", file->path, file->reason);
        }
    }
    if (count - first > MAX_SKIPPED_NAMED) {
        say("skipped %zu more.", count - first - MAX_SKIPPED_NAMED);
    }
    return count;
}

static const char *remedy(int error)
{
    switch (-error) {
    case EBADMSG:
        return " 'ompi-timed clean --all' removes it, with all kept rings.";
    case EPROTONOSUPPORT:
        return " Use the ompi-timed that came with the job's component.";
    case EMFILE:
        return " Raise the limit that 'ulimit -Hn' shows.";
    case ENOENT:
    case ENOTDIR:
        return " Give --dir the job's btl_timed_dir.";
    default:
        return "";
    }
}

static int explain_recording(const source_t *source, const timed_reader_t *reader, int error)
{
    if (-ESRCH == error) {
        say("there is no recording%s%s in %s. '--mca btl_timed_record DIR' makes one; kept rings "
            "are read with --dir.",
            NULL == source->job ? "" : " of job ", NULL == source->job ? "" : source->job,
            place_of(source));
        list_jobs(source, reader, NULL);
    } else {
        say("cannot read %s.%s", timed_reader_error(reader),
            -EPROTONOSUPPORT == error ? remedy(error) : "");
    }
    return EXIT_FAILURE;
}

static int explain_failure(const source_t *source, const timed_reader_t *reader, int error)
{
    if (-EINTR == error) {
        return EXIT_SUCCESS;
    }
    hosts_name_problems(reader);
    if (-EHOSTUNREACH == error) {
        say("no host could be read.");
        return EXIT_FAILURE;
    }
    if (-EAGAIN == error) {
        say("no job appeared in %s before the time-out.", place_of(source));
        return EXIT_TIMEOUT;
    }
    if (-ENOTUNIQ == error) {
        say("there are several jobs in %s. Choose one:", place_of(source));
        list_jobs(source, reader, name_of(source));
        return EXIT_USAGE;
    }
    if (source->recording_count > 0) {
        return explain_recording(source, reader, error);
    }
    switch (-error) {
    case ESRCH:
        if (NULL != name_of(source)) {
            say("there is no job '%s' in %s.", name_of(source), place_of(source));
            list_jobs(source, reader, NULL);
        } else {
            say("there is no job in %s. Start one with 'mpirun --mca btl timed,self'. To wait for "
                "it add --follow; to read it afterwards give mpirun '--mca btl_timed_keep 1'.",
                place_of(source));
        }
        return EXIT_FAILURE;
    default:
        say("cannot read %s.%s", timed_reader_error(reader), remedy(error));
        return EXIT_FAILURE;
    }
}

bool source_open(const source_t *source, timed_reader_t *reader, int *status)
{
    if (0 != timed_reader_set_dir(reader, source->dir)
        || 0 != timed_reader_set_job(reader, name_of(source))
        || 0 != timed_reader_set_follow(reader, source->follow)) {
        must(NULL);
    }
    for (size_t i = 0; i < source->recording_count; i++) {
        if (0 != timed_reader_add_source(reader, source->recordings[i])) {
            must(NULL);
        }
    }
    if (hosts_are_named(&source->hosts)) {
        hosts_add(&source->hosts, reader, source->dir);
    }
    if (source->follow) {
        stop_on_signals(reader);
    }
    int rc = timed_reader_open(reader, 0);
    if (-EAGAIN == rc) {
        if (isatty(STDERR_FILENO)) {
            say("waiting for a job in %s.", place_of(source));
        }
        rc = timed_reader_open(reader, source->timeout_ns);
    } else if (0 == rc && source->follow && NULL == source->job) {
        const timed_job_t *job = timed_reader_job(reader);
        if (TIMED_STATE_RUNNING != job->state && !job->recorded) {
            say("job %s has already ended. To wait for a new one, first remove its rings with "
                "'ompi-timed clean --all'.",
                job->id);
        }
    }
    /* The failure's own line names a file that is the only one. */
    const timed_skipped_t *skipped = timed_reader_skipped(reader, 0);
    if (NULL != skipped && (rc != skipped->error || NULL != timed_reader_skipped(reader, 1))) {
        skipped_at_open = source_name_skipped(reader, 0);
    }
    *status = 0 == rc ? EXIT_SUCCESS : explain_failure(source, reader, rc);
    return 0 == rc;
}

timed_missing_t source_missing(timed_reader_t *reader)
{
    timed_missing_t missing;

    must(0 == timed_reader_missing(reader, &missing) ? &missing : NULL);
    return missing;
}

bool source_explain_silence(timed_reader_t *reader, unsigned needs)
{
    const timed_missing_t missing = source_missing(reader);
    const bool needs_calls = 0 != (needs & NEEDS_CALLS);
    const size_t profiled = 0 != (needs & NEEDS_RECORDS) ? missing.profiled.count : 0;
    const size_t silent
        = missing.counters_only.count + (needs_calls ? missing.without_calls.count : 0);

    if (silent > 0 && needs_calls) {
        say("%zu of %zu ranks record no calls. Run the job with '--mca btl_timed_level messages'.",
            silent, missing.found);
    } else if (silent > 0) {
        say("%zu of %zu ranks run with btl_timed_level=counters, which writes no records. Run the "
            "job with '--mca btl_timed_level fragments'.",
            silent, missing.found);
    }
    if (profiled > 0) {
        say("%zu of %zu ranks run with btl_timed_level=profile, which keeps totals and no records. "
            "'ompi-timed profile' shows those. For this, run the job with '--mca btl_timed_level "
            "messages'.",
            profiled, missing.found);
    }
    if (missing.unobserved.count > 0) {
        say("%zu of %zu ranks are unobserved: the %s PML bypasses the BTLs.",
            missing.unobserved.count, missing.found, missing.pml);
    }
    if (missing.without_fragments.count > 0 && !needs_calls) {
        say("%zu of %zu ranks have no fragments and no gaps, as timed cannot follow their UCX.",
            missing.without_fragments.count, missing.found);
    }
    return silent + profiled < missing.found;
}

void source_refuse_window(void)
{
    say("--since and --until need records, and btl_timed_level=profile keeps only totals of the "
        "whole run. Run the job with '--mca btl_timed_level messages'.");
    exit(EXIT_FAILURE);
}

static void report_recording(const timed_job_t *job, const timed_missing_t *missing)
{
    static const char *const causes[] = {
        [TIMED_CUT_KILLED] = "the job or its recorder was killed, or ended without MPI_Finalize",
        [TIMED_CUT_LIMIT] = "it reached btl_timed_record_limit",
        [TIMED_CUT_DISK] = "a write failed, as on a full disk",
        [TIMED_CUT_STOPPED] = "its recorder was stopped while the job ran on",
        [TIMED_CUT_TRUNCATED] = "the end of the file is gone",
    };
    if (missing->unfound > 0) {
        say("the recording has %d of the job's %d ranks. Other hosts' directories can be further "
            "sources.",
            job->rings, job->ranks);
    }
    for (int cause = TIMED_CUT_KILLED; cause <= TIMED_CUT_TRUNCATED; cause++) {
        if (missing->cut[cause].count > 0) {
            say("the recording is cut for %zu of %zu ranks: %s.", missing->cut[cause].count,
                missing->found, causes[cause]);
        }
    }
    if (missing->loss_unknown.count > 0) {
        say("the loss is unknown for %zu of %zu ranks: they ended without warning, and their last "
            "records may be missing.",
            missing->loss_unknown.count, missing->found);
    }
    if (missing->disk_wait_ns > 0) {
        mention("a rank waited for %.3f s in all while its records were written.",
                (double) missing->disk_wait_ns / 1e9);
    }
    /* Clocks that agree as well as the messages can tell are not worth a line. */
    if (missing->clocks_moved && missing->clock_error_ns > 0) {
        mention("the hosts' clocks differed, and are aligned to within %.1f us.",
                (double) missing->clock_error_ns / 1e3);
    }
    if (missing->unaligned.count > 0 && 0 == missing->profiled.count) {
        say("the clocks of %zu ranks have an unknown error: no messages go both ways between their "
            "hosts and the first.",
            missing->unaligned.count);
    }
}

static void report_given_up(uint64_t count, const char *noun)
{
    if (count > 0) {
        say("%" PRIu64 " %s%s given up, as too many were unfinished at once. What happened to them "
            "later is missing.",
            count, noun, 1 == count ? " was" : "s were");
    }
}

void source_report_loss(timed_reader_t *reader)
{
    const timed_missing_t missing = source_missing(reader);
    const timed_job_t *job = timed_reader_job(reader);

    source_name_skipped(reader, skipped_at_open);
    hosts_name_problems(reader);
    /* The ranks table is made without records, and lacks no row for them. */
    if (timed_reader_lost(reader) > 0) {
        say("%" PRIu64 " record%s lost, so rows are missing.%s", missing.lost,
            1 == missing.lost ? "" : "s",
            job->recorded ? "" : " A larger btl_timed_ring_size holds more.");
    }
    if (missing.unseen_calls > 0) {
        say(UNSEEN_CALLS, missing.unseen_calls);
    }
    report_given_up(missing.given_up_messages, "message");
    report_given_up(missing.given_up_fragments, "fragment");
    if (job->recorded) {
        report_recording(job, &missing);
    } else if (job->remote) {
        hosts_report(job, &missing);
    } else if (missing.unfound > 0) {
        say("found rings for %d of the job's %d ranks on this host. The others %srun without "
            "timed, have not started or have ended.",
            job->rings, job->host_ranks, skipped_at_open > 0 ? "were skipped, " : "");
    }
}

timed_analysis_t *source_analyse(timed_reader_t *reader, const timed_analysis_options_t *options)
{
    timed_analysis_t *analysis = NULL;
    const int rc = timed_analysis_open(reader, options, &analysis);

    if (-ENOTSUP == rc) {
        source_refuse_window();
    }
    return -ESRCH == rc ? NULL : must(analysis);
}

void source_read_all(timed_analysis_t *analysis)
{
    progress_begin("Reading");
    while (0 < timed_analysis_next(analysis, NULL, TIMED_FOREVER)) {
        progress_update(timed_reader_progress(analysis->reader));
    }
    progress_end();
}

const char *source_error(const timed_analysis_t *analysis)
{
    return -ENOMEM == analysis->error ? "the job: out of memory"
                                      : timed_reader_error(analysis->reader);
}

void source_close(timed_reader_t *reader)
{
    followed = NULL;
    /* A job that was killed has not saved them. Where we may not either, nothing is lost by it. */
    (void) timed_reader_keep_names(reader, false);
    timed_reader_free(reader);
}
