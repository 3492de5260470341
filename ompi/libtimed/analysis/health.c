/* What the samples say of each rail, and of each rank's cores. */
#include "analysis.h"

bool timed_health_cpu(const analysis_t *analysis, const rank_t *rank, int64_t from_ns,
                      int64_t to_ns, cpu_shares_t *shares)
{
    (void) analysis, (void) rank, (void) from_ns, (void) to_ns, (void) shares;
    return false;
}

double timed_health_cpu_share(const analysis_t *analysis, const rank_t *rank, int64_t from_ns,
                              int64_t to_ns)
{
    cpu_shares_t shares;

    return timed_health_cpu(analysis, rank, from_ns, to_ns, &shares) ? shares.waiting : -1;
}

void timed_health_add_link(analysis_t *analysis, const timed_link_t *link)
{
    (void) analysis, (void) link;
}
