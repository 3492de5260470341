/* Much of the critical path is inside MPI, and waits for nothing that we see. */
#include "../evidence.h"

static void name_costliest(draft_t *draft, double mpi_ns)
{
    const timed_analysis_t *pub = &draft->analysis->pub;
    const timed_call_group_t *worst = pub->groups;

    for (size_t i = 1; i < pub->group_count; i++) {
        worst = pub->groups[i].mpi_ns > worst->mpi_ns ? &pub->groups[i] : worst;
    }
    if (NULL != worst && '\0' != *worst->site) {
        EVIDENCE(draft, "The costliest call was {}{}, with {}.", TEXT(worst->call), SITE(worst),
                 SHARE(worst->mpi_ns, mpi_ns));
    }
}

static void find(analysis_t *analysis)
{
    double file_ns = 0;
    double mpi_ns = 0;

    EACH_RANK (rank, analysis) {
        file_ns = MAX(file_ns, (double) rank->file_ns);
        mpi_ns += (double) rank->pub.mpi_ns;
    }
    /* Files and long queues have their own findings. */
    const double told_ns = file_ns + timed_findings_cost_ns(analysis, "unexpected-queue");
    const int64_t cost_ns
        = blame_cost_ns(analysis, BLAME_MPI) - (int64_t) MIN(told_ns, run_span_ns(analysis));
    if (!costs_share(analysis, cost_ns, NOTE_SHARE)) {
        return;
    }
    draft_t draft = NOTE(analysis, cost_ns,
                         "{}, {} of the run, was spent inside MPI, and not in waiting for a late "
                         "rank or a recorded message.",
                         COST(analysis, cost_ns));
    EVIDENCE(&draft, "That is copying and MPI's own work, or waiting for what is not recorded.");
    EVIDENCE(&draft, "In all, the ranks spent {} of their time inside MPI.",
             SHARE(mpi_ns, run_span_ns(analysis) * (double) analysis->pub.rank_count));
    name_costliest(&draft, mpi_ns);
    timed_finding_advise(&draft, "See in `ompi-timed profile` which calls take the time.");
    timed_finding_advise(
        &draft, "Give each rank more work between messages: a larger problem, or fewer ranks.");
    timed_finding_submit(&draft);
}

static void find_in_totals(analysis_t *analysis)
{
    const rank_t *filer = MOST(analysis, file_ns);
    const int64_t cost_ns = blame_cost_ns(analysis, BLAME_MPI);
    double mpi_ns = 0;

    if (!costs_share(analysis, cost_ns - (NULL == filer ? 0 : filer->file_ns), NOTE_SHARE)
        || timed_totals_has_threads(analysis)) {
        return;
    }
    draft_t draft = NOTE(analysis, cost_ns,
                         "Even the busiest rank spent {}, {} of the run, inside MPI. Totals do not "
                         "show what for.",
                         COST(analysis, cost_ns));
    EACH_RANK (rank, analysis) {
        mpi_ns += (double) rank->pub.mpi_ns;
    }
    name_costliest(&draft, mpi_ns);
    timed_finding_advise(&draft, "See in `ompi-timed profile` which calls take the time.");
    timed_finding_advise(&draft, "`--mca btl_timed_level messages` tells the network's part from "
                                 "late ranks' and MPI's own.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_mpi_bound_finder
    = {.kind = "mpi-bound", .find = find, .find_in_totals = find_in_totals};
