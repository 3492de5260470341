#include "hosts.h"

#include "host_list.h"
#include "tool.h"
#include "transfer/child.h"
#include "units.h"
#include "values.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Nobody would see a prompt, and a terminal would garble the requests. */
#define DEFAULT_RSH "ssh -T -x -o BatchMode=yes"

#define SQUEUE_NS INT64_C(60000000000)
#define MAX_PROBLEMS_NAMED 20
#define HOSTS_A_LINE 4

static words_t names;
static char slurm_id[24];

bool hosts_take_option(hosts_t *hosts, int option)
{
    switch (option) {
    case OPTION_HOSTS:
        host_list_read("--hosts", optarg, &names);
        hosts->has_list = true;
        return true;
    case OPTION_RSH:
        hosts->rsh = optarg;
        return true;
    case OPTION_SLURM:
        hosts->slurm = value_name("--slurm", optarg);
        return true;
    case OPTION_HOST_TIMEOUT:
        if ((hosts->connect_ns = value_duration_ns("--host-timeout", optarg)) <= 0) {
            refuse("--host-timeout takes a time above 0, not '%s'.", optarg);
        }
        return true;
    default:
        return false;
    }
}

/* Inside an allocation or a step, these would pass for options of ours. */
static void forget_slurm_settings(void)
{
    static const char *const kept[] = {"SLURM_CONF", "SLURM_JWT", "SLURM_CLUSTERS", "SLURM_SACK"};

    for (size_t i = 0; NULL != environ[i];) {
        char *name = must(strndup(environ[i], strcspn(environ[i], "=")));
        bool goes = 0 == strncmp(name, "SLURM_", 6) || 0 == strncmp(name, "SRUN_", 5)
                    || 0 == strncmp(name, "SQUEUE_", 7);

        for (size_t j = 0; j < sizeof(kept) / sizeof(kept[0]); j++) {
            goes &= 0 != strncmp(name, kept[j], strlen(kept[j]));
        }
        i += !(goes && NULL != getenv(name) && 0 == unsetenv(name));
        free(name);
    }
}

/* Returns the one line that it prints, which the caller frees. */
static char *ask_squeue(const char *job)
{
    words_t command = {0};
    FILE *output = child_file();
    char *line = NULL;
    size_t room = 0;

    WORDS_ADD(&command, "squeue", "--noheader", "--format", "%A %T %N", "--jobs", job);
    const int status = child_wait(
        child_start(&command, (child_setup_t){.input = CHILD_NOTHING, .output = fileno(output)}),
        SQUEUE_NS);
    words_clear(&command);
    rewind(output);
    const bool is_known = 0 == status && getline(&line, &room, output) > 0;
    const bool is_one = is_known && EOF == fgetc(output);
    (void) fclose(output);
    if (is_one) {
        return line;
    }
    free(line);
    if (is_known) {
        say("Slurm's %s is several jobs. Name one task of an array, as %s_0, or give --hosts the "
            "nodes of a heterogeneous job.",
            job, job);
    } else if (0 == status) {
        say("Slurm's job %s has ended, or is not known.", job);
    } else {
        say("squeue did not tell the nodes of job %s. --hosts reaches them without Slurm.", job);
    }
    exit(EXIT_FAILURE);
}

/* An array's task has a number of its own, and its rings go by that. */
static void find_nodes(hosts_t *hosts)
{
    static char name[64];
    const size_t length = strcspn(hosts->slurm, ".");
    char job[sizeof(slurm_id)];
    char state[32] = "";
    int nodes = 0;

    if (0 == strspn(hosts->slurm, "0123456789") || length != strspn(hosts->slurm, "0123456789_")
        || length >= sizeof(job)) {
        refuse("--slurm takes a job's id, such as 4242, 4242.0 or 4242_7, not '%s'.", hosts->slurm);
    }
    (void) snprintf(job, sizeof(job), "%.*s", (int) length, hosts->slurm);
    forget_slurm_settings();

    char *line = ask_squeue(job);
    const bool runs = 2 == sscanf(line, "%23s %31s %n", slurm_id, state, &nodes)
                      && 0 == strcmp("RUNNING", state);
    if (runs) {
        host_list_read("--slurm", line + nodes, &names);
    }
    free(line);
    if (!runs) {
        say("Slurm's job %s is not running, but %s.", job, state);
        exit(EXIT_FAILURE);
    }
    (void) snprintf(name, sizeof(name), "%s%s", slurm_id, hosts->slurm + length);
    hosts->slurm_name = name;
}

void hosts_check(hosts_t *hosts, bool has_recordings)
{
    if (hosts->has_list && NULL != hosts->slurm) {
        refuse("--hosts and --slurm each name the hosts. Give one; with --hosts, --job takes "
               "Slurm's id.");
    }
    if (hosts_are_named(hosts) && has_recordings) {
        refuse("--hosts and --slurm read a live job, in place of a recording. Separate the names "
               "of hosts by commas.");
    }
    if (NULL != hosts->rsh && !hosts->has_list) {
        refuse("--rsh needs --hosts.");
    }
    if (NULL != hosts->rsh && '\0' == hosts->rsh[strspn(hosts->rsh, " ")]) {
        refuse("--rsh needs a command.");
    }
    if (0 != hosts->connect_ns && !hosts_are_named(hosts)) {
        refuse("--host-timeout needs --hosts or --slurm.");
    }
    if (NULL != hosts->slurm) {
        find_nodes(hosts);
    }
}

static void add_command(timed_reader_t *reader, size_t first, size_t count, words_t *command)
{
    if (0
        != timed_reader_add_hosts(reader, (const char *const *) names.at + first, count,
                                  (const char *const *) command->at)) {
        must(NULL);
    }
    words_clear(command);
}

/* One step, which shares the job's resources, holds none back, and outlasts any one of its tasks.
 */
static void add_srun(timed_reader_t *reader, const char *self)
{
    static const char script[] = TIMED_AGENT_SCRIPT;
    char *count = text_of("%zu", names.count);
    words_t command = {0};

    WORDS_ADD(&command, "srun", "--jobid", slurm_id, "--overlap", "--nodes", count, "--ntasks",
              count, "--ntasks-per-node=1", "--cpus-per-task=1", "--mem=0", "--gres=none",
              "--cpu-bind=none", "--mpi=none", "--kill-on-bad-exit=0", "--wait=0", "--no-kill",
              "--job-name=ompi-timed", "--chdir=/", "--quiet", "/bin/sh", "-c", script, self);
    add_command(reader, 0, names.count, &command);
    free(count);
}

static void add_rsh(timed_reader_t *reader, const char *rsh, const char *self)
{
    /* A path that a login shell could misread is not worth quoting: PATH is tried instead. */
    char *remote = text_of("exec /bin/sh -c '%s' '%s'", TIMED_AGENT_SCRIPT,
                           NULL == strpbrk(self, "'\\!\n") ? self : "");

    for (size_t i = 0; i < names.count; i++) {
        words_t command = {0};
        words_split(&command, rsh);
        WORDS_ADD(&command, names.at[i], remote);
        add_command(reader, i, 1, &command);
    }
    free(remote);
}

void hosts_add(const hosts_t *hosts, timed_reader_t *reader, const char *dir)
{
    char *self = realpath("/proc/self/exe", NULL);
    char *here = '/' == *dir ? NULL : getcwd(NULL, 0);
    char *absolute = NULL == here ? text_of("%s", dir) : text_of("%s/%s", here, dir);

    if (NULL != hosts->slurm) {
        add_srun(reader, NULL == self ? "" : self);
    } else {
        add_rsh(reader, NULL == hosts->rsh ? DEFAULT_RSH : hosts->rsh, NULL == self ? "" : self);
    }
    if (0 != timed_reader_set_hosts(reader, hosts->connect_ns, hosts->watches)
        || 0 != timed_reader_set_dir(reader, absolute)) {
        must(NULL);
    }
    words_clear(&names);
    free(absolute);
    free(here);
    free(self);
}

typedef struct {
    char *problem;
    char *names;
    size_t count;
} group_t;

static void join_group(group_t *group, const timed_host_info_t *host)
{
    if (0 == group->count) {
        group->problem = text_of("%s", host->problem);
        group->names = text_of("%s", host->name);
    } else if (group->count < HOSTS_A_LINE) {
        char *longer = text_of("%s, %s", group->names, host->name);
        free(group->names);
        group->names = longer;
    }
    group->count++;
}

static char *line_of(const group_t *group)
{
    const char *stop = '.' == group->problem[strlen(group->problem) - 1] ? "" : ".";

    return group->count > HOSTS_A_LINE ? text_of("%s and %zu more: %s%s", group->names,
                                                 group->count - HOSTS_A_LINE, group->problem, stop)
                                       : text_of("%s: %s%s", group->names, group->problem, stop);
}

/* The last group takes whatever the others have no room for. */
void hosts_list_problems(const timed_reader_t *reader, size_t max, hosts_line_taker_t *take,
                         void *context)
{
    group_t *groups = must(calloc(max, sizeof(*groups)));
    const timed_host_info_t *host;

    for (size_t i = 0; NULL != (host = timed_reader_host(reader, i)); i++) {
        group_t *group = groups;

        if ('\0' == *host->problem) {
            continue;
        }
        while (group < groups + max - 1 && group->count > 0
               && 0 != strcmp(group->problem, host->problem)) {
            group++;
        }
        if (group->count > 0 && 0 != strcmp(group->problem, host->problem)) {
            free(group->problem);
            group->problem = text_of("not read, for various causes");
        }
        join_group(group, host);
    }
    for (group_t *group = groups; group < groups + max && group->count > 0; group++) {
        char *line = line_of(group);
        take(context, line);
        free(line);
        free(group->names);
        free(group->problem);
    }
    free(groups);
}

static void say_line(void *context, const char *line)
{
    (void) context;
    say("%s", line);
}

void hosts_name_problems(const timed_reader_t *reader)
{
    hosts_list_problems(reader, MAX_PROBLEMS_NAMED, say_line, NULL);
}

void hosts_report(const timed_job_t *job, const timed_missing_t *missing)
{
    const timed_ranks_t *unseen = &missing->cut[TIMED_CUT_UNSEEN];

    if (missing->absent.count > 0) {
        say("found %d of the job's %d ranks. Not seen: %s.", job->rings, job->ranks,
            units_ranks(&missing->absent).text);
    }
    if (unseen->count > 0) {
        say("ranks that were seen at first, and no longer: %s.", units_ranks(unseen).text);
    }
    if (job->hosts > 1 && !job->totals_only) {
        mention("the hosts' clocks %s to within %s.",
                missing->clocks_moved ? "differed, and are aligned" : "agree",
                units_duration(missing->clock_error_ns).text);
    }
}
