/* A host has more ranks than the CPUs that they may run on. */
#include "../finding.h"

#include <sched.h>

/* Reads a list such as "0-3,8" for as long as it makes sense. */
static void add_cpus(cpu_set_t *set, const char *list)
{
    for (char *end;; list = end + 1) {
        const long first = strtol(list, &end, 10);
        const long last = '-' == *end ? strtol(end + 1, &end, 10) : first;

        for (long cpu = MAX(first, 0); end != list && cpu <= last && cpu < CPU_SETSIZE; cpu++) {
            CPU_SET(cpu, set);
        }
        if (',' != *end) {
            return;
        }
    }
}

static size_t count_cpus(const analysis_t *analysis, const timed_host_t *host)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    EACH_RANK (rank, analysis) {
        if (host == rank->pub.host) {
            add_cpus(&set, rank->pub.row.cpus);
        }
    }
    return CPU_COUNT(&set);
}

static void find(analysis_t *analysis)
{
    draft_t draft = {0};
    size_t crowded = 0;

    EACH_HOST (host, analysis) {
        const size_t cpus = count_cpus(analysis, &host->pub);
        if (0 < cpus && cpus < host->pub.rank_count && cpus < CPU_SETSIZE) {
            if (0 == crowded++) {
                draft = PROBLEM(analysis, 0, "On {}, {} share {}.", TEXT(host->pub.name),
                                COUNT(host->pub.rank_count, "rank"), COUNT(cpus, "CPU"));
            }
            timed_finding_blame_host(&draft, &host->pub);
        }
    }
    if (0 == crowded) {
        return;
    }
    EVIDENCE(&draft, "A rank that has no CPU cannot send or answer, so other waits in this report "
                     "may come from that.");
    if (crowded > 1) {
        EVIDENCE(&draft, "The same holds on {}.", COUNT(crowded - 1, "other host"));
    }
    timed_finding_advise(&draft, "Run fewer ranks on a host, or check their binding with "
                                 "`mpirun --report-bindings`.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_cpu_starved_finder = {.kind = "cpu-starved", .find = find};
