/* A port carries nothing, while the job waits for its twin. */
#include "../links_findings.h"

/* A port that carried less than this share of its twin's bytes carried nothing to speak of. */
#define UNUSED_SHARE 0.01

static const port_t *port_of(const rail_t *rail)
{
    const host_t *host = (const host_t *) rail->pub.host;

    for (const port_t *port = host->ports; port < host->ports + host->port_count; port++) {
        if (0 == strcmp(port->name, rail->pub.name)) {
            return port;
        }
    }
    return NULL;
}

/* A slower port, or one of another sort, is more likely for management than a twin. */
static const port_t *idle_twin(const rail_t *rail)
{
    const port_t *used = NULL == rail ? NULL : port_of(rail);

    if (NULL == used || used->speed <= 0) {
        return NULL;
    }
    const host_t *host = (const host_t *) rail->pub.host;
    for (const port_t *port = host->ports; port < host->ports + host->port_count; port++) {
        if (port->speed >= used->speed && port->physical == used->physical
            && port->bytes < UNUSED_SHARE * used->bytes) {
            return port;
        }
    }
    return NULL;
}

/* A second port halves only the time that the bytes' number takes, and only at a full port. */
static double saving_ns(const link_t *link)
{
    if (!is_judged(link) || NULL == idle_twin(link->from)
        || (!link->overflow && NULL == idle_twin(link->to))) {
        return 0;
    }
    const link_t *pool = link->from->leaving;
    const double speed = timed_links_nominal_rate(link->from);
    if (0 == pool->rate || pool->rate < FULL_SHARE * speed) {
        return 0;
    }
    return MIN((double) link->part_cost_ns[LINK_SOUND], link->carrying_ns) / 2;
}

static void find(analysis_t *analysis)
{
    const link_t *worst = NULL;
    double total_ns = 0;

    EACH_LINK (link, analysis) {
        total_ns += saving_ns(link);
        worst = saving_ns(link) > (NULL == worst ? 0 : saving_ns(worst)) ? link : worst;
    }
    if (NULL == worst || !is_significant(analysis, (int64_t) MIN(total_ns, MAX_RUN_NS))) {
        return;
    }
    const timed_rail_t *full = &worst->from->pub;
    const port_t *twin = idle_twin(worst->from);
    draft_t draft
        = NOTE(analysis, (int64_t) MIN(total_ns, MAX_RUN_NS),
               "{} of {} carried nothing while {} was full. Using both could save up to "
               "{}.",
               TEXT(twin->name), TEXT(full->host->name), TEXT(full->name), DURATION(total_ns));

    timed_finding_blame_rail(&draft, full);
    EACH_LINK (link, analysis) {
        if (saving_ns(link) > 0) {
            timed_finding_blame_rail(&draft, &link->from->pub);
        }
    }
    EVIDENCE(&draft, "{} sent {}, at {} while it had a backlog.", TEXT(full->name),
             BYTES(worst->from->leaving->bytes), RATE(worst->from->leaving->rate));
    EVIDENCE(&draft,
             "{} is up and claims {}, and the other end has such a port too. Whether they "
             "reach each other was not tested.",
             TEXT(twin->name), RATE((double) twin->speed / 1e9));
    timed_finding_advise(&draft,
                         "Let MPI use both: see that `btl_tcp_if_include`, "
                         "`btl_tcp_if_exclude` or `UCX_NET_DEVICES` does not leave it out.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_unused_rail_finder = {.kind = "unused-rail", .find = find};
