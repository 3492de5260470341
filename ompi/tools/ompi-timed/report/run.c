#include "run.h"

#include "../tool.h"
#include "prose.h"

#include <stdio.h>
#include <stdlib.h>

/* The calls that all ranks together remember, and the least that each does. */
#define HISTORY_CALLS (1 << 20)
#define MIN_HISTORY_CALLS 512

#define UNEXPECTED_BINS 256

/* No run lasts 36 years. Damaged instants beyond that would overflow our sums. */
#define MAX_RUN_NS (INT64_C(1) << 60)

static host_t *host_named(run_t *run, const char *name)
{
    host_t *host;

    HASH_FIND_STR(run->hosts, name, host);
    if (NULL == host) {
        host = must(calloc(1, sizeof(*host)));
        host->name = must(strdup(name));
        host->index = HASH_COUNT(run->hosts);
        HASH_ADD_STR(run->hosts, name, host);
    }
    return host;
}

static int by_number(const void *a, const void *b)
{
    const int32_t first = ((const rank_t *) a)->info->rank;
    const int32_t second = ((const rank_t *) b)->info->rank;
    return (first > second) - (first < second);
}

void run_open(run_t *run, timed_reader_t *reader)
{
    const timed_job_t *job = timed_reader_job(reader);
    size_t limit = HISTORY_CALLS;

    *run = (run_t){.reader = reader,
                   .start_ns = job->start_ns,
                   .opened_ns = timed_reader_now_ns(reader),
                   .world = later(job->ranks, 1)};
    while (NULL != timed_reader_rank(reader, run->rank_count)) {
        run->rank_count++;
    }
    while (limit > MIN_HISTORY_CALLS && limit * run->rank_count > HISTORY_CALLS) {
        limit /= 2;
    }
    run->ranks = must(calloc(run->rank_count + 1, sizeof(*run->ranks)));
    run->by_number = must(calloc(run->world, sizeof(rank_t *)));
    for (size_t i = 0; i < run->rank_count; i++) {
        run->ranks[i] = (rank_t){.info = timed_reader_rank(reader, i),
                                 .history.limit = limit,
                                 .unexpected.count = UNEXPECTED_BINS};
    }
    qsort(run->ranks, run->rank_count, sizeof(*run->ranks), by_number);
    EACH_RANK (rank, run) {
        rank->host = host_named(run, rank->info->host);
        rank->host->ranks++;
        if (0 <= rank->info->rank && rank->info->rank < run->world) {
            run->by_number[rank->info->rank] = rank;
        }
    }
}

bool run_admit(run_t *run, int64_t *from_ns, int64_t *to_ns)
{
    *to_ns = earlier(later(*from_ns, *to_ns), run->until_ns);
    *from_ns = later(*from_ns, run->since_ns);
    if (*to_ns < *from_ns || *from_ns <= 0 || *to_ns - run->start_ns > MAX_RUN_NS) {
        return false;
    }
    if (0 == run->first_ns) {
        /* Rings that have wrapped may hold only the last second of a long job. */
        run->base_ns
            = timed_reader_lost(run->reader) > 0 ? *from_ns : later(run->start_ns, run->since_ns);
        run->first_ns = *from_ns;
    }
    run->first_ns = earlier(run->first_ns, *from_ns);
    run->last_ns = later(run->last_ns, *to_ns);
    return true;
}

rail_t *run_rail(host_t *host, const char *name)
{
    rail_t **link = &host->rails;

    while (NULL != *link && 0 != strcmp(name, (*link)->name)) {
        link = &(*link)->next;
    }
    if (NULL == *link) {
        *link = must(malloc(sizeof(**link)));
        **link = (rail_t){.name = must(strdup(name)), .host = host, .numa = -1};
    }
    return *link;
}

/* Returns NULL if it is new and `make` is false. */
static site_t *find_site(run_t *run, const char *call, const char *comm, bool make)
{
    enum {
        NAME_BYTES = 128
    };
    char key[2 * (NAME_BYTES + 1)];
    char *name = key;
    site_t *site;

    name = mempcpy(name, call, strnlen(call, NAME_BYTES));
    *name++ = '\0';
    char *end = mempcpy(name, comm, strnlen(comm, NAME_BYTES));
    *end++ = '\0';
    const size_t length = end - key;

    HASH_FIND(hh, run->sites_by_name, key, length, site);
    if (NULL == site && make) {
        site = must(calloc(1, sizeof(*site)));
        site->call = memcpy(must(malloc(length)), key, length);
        site->comm = site->call + (name - key);
        site->index = run->site_count++;
        run->sites = must(reallocarray(run->sites, run->site_count, sizeof(site_t *)));
        run->sites[site->index] = site;
        HASH_ADD_KEYPTR(hh, run->sites_by_name, site->call, length, site);
    }
    return site;
}

site_t *run_site(run_t *run, const char *call, const char *comm)
{
    site_t *site = find_site(run, call, comm, run->site_count < MAX_NAMED_SITES);
    return NULL != site ? site : find_site(run, call, "(other communicators)", true);
}

static json_t *describe_causes(const int64_t lost_ns[CAUSES])
{
    json_t *list = json_array();
    for (int cause = 0; cause < CAUSES; cause++) {
        json_array_append_new(list, json_integer(lost_ns[cause]));
    }
    return list;
}

static json_t *describe_rank(const run_t *run, const rank_t *rank)
{
    const timed_rank_t *info = rank->info;
    const int64_t first_ns = 0 == rank->first_call_ns ? run->last_ns : rank->first_call_ns;
    const int64_t blind_ns = info->lost > 0 ? earlier(first_ns, run->last_ns) - run->first_ns : 0;
    const int64_t heard_ns = later(rank->history.end_ns, run->first_ns + later(blind_ns, 0));
    const bool fell_silent = TIMED_CUT_NONE != info->cut && 0 == rank->unreturned.begin_ns;
    const int64_t tail_ns = fell_silent ? later(run->last_ns - heard_ns, 0) : 0;

    return must(
        json_pack("{si sI so so so ss ss sb sI sI sI sI so sI sI}", "rank", info->rank, "host",
                  (json_int_t) rank->host->index, "cpus", prose_json("%s", info->cpus), "numa",
                  prose_json("%s", info->numa), "rails", prose_json("%s", info->rails), "state",
                  timed_state_name(info->state), "cut", timed_cut_name(info->cut), "timed",
                  info->has_calls && '\0' == *info->bypass, "lost", (json_int_t) info->lost,
                  "blind", (json_int_t) later(blind_ns, 0), "tail", (json_int_t) tail_ns, "mpi",
                  (json_int_t) rank->mpi_ns, "waits", describe_causes(rank->lost_ns), "messages",
                  (json_int_t) rank->sent_messages, "bytes", (json_int_t) rank->sent_bytes));
}

static json_t *describe_site(const site_t *site)
{
    return must(json_pack("{so so sI sI sI so}", "call", prose_json("%s", site->call), "comm",
                          prose_json("%s", site->comm), "count", (json_int_t) site->count, "bytes",
                          (json_int_t) site->bytes, "mpi", (json_int_t) site->inside_ns, "waits",
                          describe_causes(site->lost_ns)));
}

void run_describe(const run_t *run, json_t *data)
{
    const timed_job_t *job = timed_reader_job(run->reader);
    json_t *hosts = json_array();
    json_t *ranks = json_array();
    json_t *sites = json_array();

    EACH_HOST (host, run) {
        json_array_append_new(hosts, prose_json("%s", host->name));
    }
    EACH_RANK (rank, run) {
        json_array_append_new(ranks, describe_rank(run, rank));
    }
    for (uint32_t i = 0; i < run->site_count; i++) {
        json_array_append_new(sites, describe_site(run->sites[i]));
    }
    json_object_set_new(
        data, "job",
        must(json_pack("{so so so ss si sI sI sI sI sI sI sI ss}", "id", prose_json("%s", job->id),
                       "slurm", prose_json("%s", job->slurm), "program",
                       prose_json("%s", job->program), "state", timed_state_name(job->state),
                       "ranks", run->world, "startMs", (json_int_t) (run->start_ns / 1000000),
                       "first", (json_int_t) (run->first_ns - run->start_ns), "last",
                       (json_int_t) (run->last_ns - run->start_ns), "messages",
                       (json_int_t) run->messages, "bytes", (json_int_t) run->bytes, "networkBytes",
                       (json_int_t) run->network_bytes, "lost",
                       (json_int_t) timed_reader_lost(run->reader), "version", timed_version())));
    json_object_set_new(data, "hosts", hosts);
    json_object_set_new(data, "ranks", ranks);
    json_object_set_new(data, "sites", sites);
}

void run_close(run_t *run)
{
    host_t *hosts = run->hosts;

    HASH_CLEAR(hh, run->hosts);
    for (host_t *host; NULL != (host = hosts); free(host)) {
        for (rail_t *rail; NULL != (rail = host->rails); free(rail)) {
            host->rails = rail->next;
            free(rail->name);
        }
        hosts = host->hh.next;
        free(host->name);
    }
    HASH_CLEAR(hh, run->sites_by_name);
    for (uint32_t i = 0; i < run->site_count; i++) {
        free(run->sites[i]->call);
        free(run->sites[i]);
    }
    EACH_RANK (rank, run) {
        history_clear(&rank->history);
        series_clear(&rank->unexpected);
    }
    free(run->sites);
    free(run->by_number);
    free(run->ranks);
}
