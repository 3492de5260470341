/* The ranks spent much time in MPI, and no single cause stands out. */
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
    const double ranks = (double) analysis->pub.rank_count;
    const double all_ns = run_span_ns(analysis) * ranks;
    double mpi_ns = 0;
    double held_ns = 0;
    double explained_ns = 0;

    for (timed_cause_t cause = 0; cause <= TIMED_CAUSE_TRANSFER; cause++) {
        const loss_t loss = timed_evidence_loss(analysis, cause);
        if (loss.victims.count > 0) {
            return;
        }
        explained_ns += loss.total_ns;
    }
    EACH_RANK (rank, analysis) {
        if (is_significant(analysis, rank->targets.lost_ns)) {
            return;
        }
        mpi_ns += (double) rank->pub.mpi_ns;
        explained_ns
            += (double) rank->targets.lost_ns + (double) rank->file_ns + (double) rank->runtime_ns;
        held_ns += (double) rank->pub.lost_ns[TIMED_CAUSE_HELD_UP];
    }
    const double rest_ns = mpi_ns - explained_ns;
    if (!has_part(analysis, TIMED_ANALYSIS_CAUSES) || rest_ns < NOTE_SHARE * all_ns
        || run_span_ns(analysis) < SIGNIFICANT_NS) {
        return;
    }
    draft_t draft = NOTE(analysis, (int64_t) MIN(rest_ns / ranks, run_span_ns(analysis)),
                         "The ranks spent {} of their time inside MPI.", SHARE(mpi_ns, all_ns));
    EVIDENCE(&draft, "{} of that was waiting for a rank that was itself in MPI.",
             SHARE(held_ns, mpi_ns));
    EVIDENCE(&draft,
             "{} was copying, MPI's own work, waiting for a CPU, or for messages that were seen "
             "only in part.",
             SHARE(rest_ns - held_ns, mpi_ns));
    name_costliest(&draft, mpi_ns);
    timed_finding_advise(&draft, "See in the table of calls which ones take the time.");
    timed_finding_advise(
        &draft, "Give each rank more work between messages: a larger problem, or fewer ranks.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_mpi_bound_finder = {.kind = "mpi-bound", .find = find};
