/* --hosts and --slurm: the commands that reach a job's hosts, and what became of those. */
#ifndef HOSTS_H
#define HOSTS_H

#include <getopt.h>
#include <timed.h>

/* Zeroed, it names none. */
typedef struct {
    const char *rsh;
    const char *slurm;
    const char *slurm_name; /* The same as its rings have it, once it is checked. */
    bool has_list;
    int64_t connect_ns;
    bool watches; /* See timed_reader_set_hosts(). */
} hosts_t;

enum {
    OPTION_HOSTS = 0x1000,
    OPTION_RSH,
    OPTION_SLURM,
    OPTION_HOST_TIMEOUT,
};

/* clang-format off */
#define HOSTS_OPTIONS                                                                              \
    {"hosts", required_argument, NULL, OPTION_HOSTS}, {"rsh", required_argument, NULL, OPTION_RSH}, \
    {"slurm", required_argument, NULL, OPTION_SLURM},                                              \
    {"host-timeout", required_argument, NULL, OPTION_HOST_TIMEOUT}
/* clang-format on */

#define HOSTS_HELP                                                                                 \
    "  --hosts LIST     in place of this host, these: such as n1,n2 or 'n[01-16]'\n"               \
    "  --rsh COMMAND    what reaches each of them (default: ssh)\n"                                \
    "  --slurm JOB      in place of this host, the nodes of Slurm's JOB or JOB.STEP\n"             \
    "  --host-timeout TIME  go on without a host that is silent so long (default: 15s)\n"

/* Returns whether the option was one of those. */
bool hosts_take_option(hosts_t *hosts, int option);

/* After the last option: refuses what does not go together, and asks Slurm for the job's nodes. */
void hosts_check(hosts_t *hosts, bool has_recordings);

static inline bool hosts_are_named(const hosts_t *hosts)
{
    return hosts->has_list || NULL != hosts->slurm;
}

/* Gives a reader the hosts, whose rings are in `dir`. It serves one reader. */
void hosts_add(const hosts_t *hosts, timed_reader_t *reader, const char *dir);

typedef void hosts_line_taker_t(void *context, const char *line);

/* Gives up to `max` lines that name the hosts with a problem, those with the same one together. */
void hosts_list_problems(const timed_reader_t *reader, size_t max, hosts_line_taker_t *take,
                         void *context);

/* Says them. */
void hosts_name_problems(const timed_reader_t *reader);

/* Says which ranks were not seen, and how well the hosts' clocks are known. */
void hosts_report(const timed_job_t *job, const timed_missing_t *missing);

#endif
