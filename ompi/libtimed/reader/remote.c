/* A reader of other hosts: what it asks them for and when, and how it joins their clocks. */
#include "reader/state.h"

#include "opal/timed/clock.h"
#include "source/hosts/hosts.h"
#include "source/jobs.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

/* Between two looks: for records, for the other tables, and where each refresh takes its own. */
#define RECORDS_ROUND_NS (20 * TIMED_NS_PER_MS)
#define PAGES_ROUND_NS (200 * TIMED_NS_PER_MS)
#define WATCH_ROUND_NS (5 * TIMED_NS_PER_S)

#define CLOCK_ROUND_TRIPS 4

int timed_reader_add_hosts(timed_reader_t *reader, const char *const *names, size_t count,
                           const char *const *command)
{
    if (reader->open) {
        return -EBUSY;
    }
    if (0 == count || NULL == command[0] || timed_reader_is_recorded(reader)) {
        return -EINVAL;
    }
    if (NULL == reader->remote
        && NULL == (reader->remote = timed_hosts_new(&reader->live, &reader->stopped))) {
        return -ENOMEM;
    }
    return timed_hosts_add(reader->remote, names, count, command);
}

int timed_reader_set_hosts(timed_reader_t *reader, int64_t connect_ns, bool watches)
{
    if (reader->open || NULL == reader->remote) {
        return reader->open ? -EBUSY : -EINVAL;
    }
    reader->remote->connect_ns = connect_ns > 0 ? connect_ns : reader->remote->connect_ns;
    reader->watches = watches;
    return 0;
}

static bool has_running_job(const timed_jobs_t *jobs)
{
    const timed_job_t *job;
    size_t i = 0;

    while (NULL != (job = timed_jobs_get(jobs, i++)) && TIMED_STATE_RUNNING != job->state) {
    }
    return NULL != job;
}

static int pick_job(timed_reader_t *reader, timed_await_t await)
{
    timed_jobs_t *jobs;

    timed_hosts_ask(reader->remote, TIMED_WANTS_JOBS, await);
    int rc = timed_hosts_list_jobs(reader->remote, reader->name, &jobs);
    if (rc < 0) {
        return rc;
    }
    reader->totals_only = reader->watches && has_running_job(jobs);
    rc = timed_live_pick(&reader->live, jobs, NULL != reader->name,
                         reader->follow || reader->totals_only);
    timed_jobs_free(jobs);
    return rc;
}

static unsigned wants_of(const timed_reader_t *reader)
{
    const bool saves = !reader->want_ranks && NULL == reader->links;
    const unsigned wants = TIMED_WANTS_PAGES | (NULL != reader->links ? TIMED_WANTS_SAMPLES : 0);

    if (reader->totals_only) {
        return wants | TIMED_WANTS_NO_PAST;
    }
    if (timed_joins_want_records(&reader->joins)) {
        return wants | TIMED_WANTS_RECORDS;
    }
    return wants | (saves ? TIMED_WANTS_RECORDS | TIMED_WANTS_SAMPLES : 0);
}

static bool shows_a_rank(const timed_hosts_t *hosts)
{
    bool shows = false;

    for (size_t i = 0; i < hosts->count; i++) {
        shows |= hosts->list[i]->is_current && hosts->list[i]->stream_count > 0;
    }
    return shows;
}

int timed_reader_choose_remote(timed_reader_t *reader)
{
    timed_hosts_t *hosts = reader->remote;
    bool any_is_open = false;

    reader->live.dir = timed_reader_dir(reader);
    /* A host that comes late can join a job that is watched, so the first screen need not wait. */
    int rc = reader->watches ? pick_job(reader, TIMED_AWAIT_MOST) : -ESRCH;
    if (0 != rc || !reader->totals_only) {
        rc = pick_job(reader, TIMED_AWAIT_ALL);
    }
    for (size_t i = 0; i < hosts->count; i++) {
        any_is_open |= TIMED_HOST_CONNECTED == hosts->list[i]->state;
    }
    if (0 != rc) {
        return any_is_open ? rc : atomic_load(&reader->stopped) ? -EINTR : -EHOSTUNREACH;
    }
    hosts->pool.wants = wants_of(reader);
    for (int i = 0; i < CLOCK_ROUND_TRIPS; i++) {
        timed_hosts_ask(hosts, 0, TIMED_AWAIT_CONNECTED);
    }
    const unsigned pages = hosts->pool.wants & (TIMED_WANTS_PAGES | TIMED_WANTS_NO_PAST);
    if (reader->totals_only) {
        timed_hosts_ask(hosts, pages, TIMED_AWAIT_MOST);
    }
    if (!shows_a_rank(hosts) || !reader->totals_only) {
        timed_hosts_ask(hosts, pages, TIMED_AWAIT_ALL);
    }
    return 0;
}

static const timed_remote_host_t *host_of(const timed_track_t *track)
{
    return ((const timed_remote_stream_t *) track->stream)->host;
}

static int64_t middle_ns(const timed_remote_host_t *host)
{
    return (host->least_ahead_ns + host->most_ahead_ns) / 2;
}

/*
 * The timeline is that of the first rank. An offset stays while the round trips allow it, and
 * begins as 0: wall clocks that are kept in step are often better than a round trip can show.
 */
static void set_clock(timed_track_t *track, const timed_track_t *first)
{
    const timed_remote_host_t *ours = host_of(first);
    const timed_remote_host_t *its = host_of(track);
    const int64_t doubt_ns = ours == its ? 0
                                         : (ours->most_ahead_ns - ours->least_ahead_ns
                                            + its->most_ahead_ns - its->least_ahead_ns + 3)
                                               / 2;
    /* The sums wrap, as a page may lie. */
    const uint64_t best_ns = (uint64_t) first->stream->page->epoch_offset_ns
                             - (uint64_t) track->stream->page->epoch_offset_ns
                             - (uint64_t) track->shift_ns
                             + (uint64_t) (middle_ns(ours) - middle_ns(its));
    const uint64_t above_ns = (uint64_t) track->clock.offset_ns - best_ns;
    const uint64_t apart_ns = MIN(above_ns, -above_ns);

    track->clock.error_ns = doubt_ns;
    if (apart_ns > (uint64_t) doubt_ns) {
        track->clock.offset_ns = (int64_t) best_ns;
    } else {
        track->clock.error_ns += (int64_t) apart_ns;
    }
}

void timed_reader_align_remote(timed_reader_t *reader)
{
    for (size_t i = 0; i < reader->count; i++) {
        set_clock(reader->tracks[i], reader->tracks[0]);
        if (NULL != reader->joins.messages) {
            timed_messages_allow_for(reader->joins.messages, reader->tracks[i]->clock.error_ns);
        }
    }
}

int64_t timed_reader_remote_now_ns(const timed_reader_t *reader)
{
    const timed_track_t *first = reader->tracks[0];

    return (int64_t) ((uint64_t) first->stream->page->epoch_offset_ns
                      + (uint64_t) (middle_ns(host_of(first)) + reader->remote->asked_ns));
}

void timed_reader_look_remote(timed_reader_t *reader, bool last)
{
    timed_hosts_t *hosts = reader->remote;

    timed_hosts_ask(hosts, hosts->pool.wants | (last ? TIMED_WANTS_NO_MORE : 0),
                    reader->follow ? TIMED_AWAIT_CONNECTED : TIMED_AWAIT_ALL);
    timed_reader_discover(reader);
    /* Without records, nothing else tells how long the job lasted. */
    if (reader->totals_only) {
        reader->latest_ns = timed_reader_remote_now_ns(reader);
    }
}

int64_t timed_reader_remote_round_ns(const timed_reader_t *reader)
{
    return reader->totals_only                                       ? WATCH_ROUND_NS
           : 0 != (reader->remote->pool.wants & TIMED_WANTS_RECORDS) ? RECORDS_ROUND_NS
                                                                     : PAGES_ROUND_NS;
}

bool timed_reader_look_now(timed_reader_t *reader)
{
    if (!reader->totals_only || reader->last_round) {
        return false;
    }
    timed_reader_begin_round(reader);
    return true;
}

static const char *problem_of(const timed_reader_t *reader, const timed_remote_host_t *host)
{
    timed_hosts_t *hosts = reader->remote;

    if (TIMED_HOST_AWAITED == host->state) {
        return "it has not answered yet";
    }
    if (TIMED_HOST_CONNECTED != host->state || (host->is_current && '\0' != *host->problem)) {
        return host->problem;
    }
    if (!host->is_current) {
        return "it has stopped answering, or is slow to";
    }
    (void) snprintf(hosts->text, sizeof(hosts->text), "it has no ring of job %s in %s",
                    reader->live.job, reader->live.dir);
    return reader->open && 0 == host->stream_count ? hosts->text : "";
}

const timed_host_info_t *timed_reader_host(const timed_reader_t *reader, size_t index)
{
    if (NULL == reader->remote || index >= reader->remote->count) {
        return NULL;
    }
    const timed_remote_host_t *host = reader->remote->list[index];
    reader->remote->info = (timed_host_info_t){.name = host->name,
                                               .problem = problem_of(reader, host),
                                               .answers = host->is_current,
                                               .ranks = host->stream_count};
    return &reader->remote->info;
}

int timed_reader_list_jobs(const timed_reader_t *reader, const char *name, timed_jobs_t **jobs)
{
    if (NULL != reader->remote) {
        return timed_hosts_list_jobs(reader->remote, name, jobs);
    }
    return timed_reader_is_recorded(reader) ? timed_jobs_list_recorded(
               (const char *const *) reader->recorded.sources, reader->recorded.count, name, jobs)
                                            : timed_jobs_list(reader->dir, name, jobs);
}
