/* Runs the parts of the comparison, and says how the two runs were set up differently. */
#include "diff.h"

#include <errno.h>

static bool is_comparable(const analysis_t *run)
{
    return run->finished && has_part(run, TIMED_ANALYSIS_CAUSES)
           && has_part(run, TIMED_ANALYSIS_PROFILE);
}

static bool has_all_ranks(const timed_analysis_t *run)
{
    return 0 == run->missing.absent.count + run->missing.silent + run->missing.without_calls.count;
}

static void compare_hosts(diff_t *diff)
{
    const analysis_t *a = diff->runs[A];
    const analysis_t *b = diff->runs[B];
    timed_ranks_t moved = {0};
    size_t new_hosts = 0;

    EACH_HOST (host, b) {
        new_hosts += NULL == timed_ranks_host(a, host->pub.name);
    }
    EACH_RANK (rank, b) {
        const rank_t *before = find_rank(a, rank->pub.row.rank);
        ranks_add_if(&moved, rank->pub.row.rank,
                     NULL != before && 0 != strcmp(before->pub.host->name, rank->pub.host->name));
    }
    if (new_hosts > 0 && 0 == a->pub.missing.absent.count) {
        REMARK(diff, "B ran on {} that A did not use.", COUNT(new_hosts, "host"));
    } else if (moved.count > 0 && a->pub.job.ranks == b->pub.job.ranks) {
        REMARK(diff, "B placed {} on other hosts than A did.", RANKS(moved));
    }
}

static void compare_setups(diff_t *diff)
{
    const timed_analysis_t *a = &diff->runs[A]->pub;
    const timed_analysis_t *b = &diff->runs[B]->pub;

    if (0 == strcmp(a->job.id, b->job.id) && a->start_ns == b->start_ns) {
        REMARK(diff, "A and B are the same job.");
    }
    if (0 != strcmp(a->job.program, b->job.program)) {
        REMARK(diff, "The programs have different names.");
    }
    if (a->rank_count > 0 && b->rank_count > 0
        && 0 != strcmp(a->ranks[0]->row.pml, b->ranks[0]->row.pml)) {
        REMARK(diff, "A ran under the PML {}, and B under {}.", TEXT(a->ranks[0]->row.pml),
               TEXT(b->ranks[0]->row.pml));
    }
    if (is_profiled(diff->runs[A]) != is_profiled(diff->runs[B])) {
        REMARK(diff,
               "Only {} ran with btl_timed_level=profile, so both are compared by their totals. "
               "Records cost the other run some time in each call.",
               SIDE(is_profiled(diff->runs[A]) ? A : B));
    }
    compare_hosts(diff);
}

int timed_diff_new(timed_analysis_t *a, timed_analysis_t *b, timed_diff_t **diff)
{
    if (a == b || !is_comparable((analysis_t *) a) || !is_comparable((analysis_t *) b)) {
        return -EINVAL;
    }
    diff_t *whole = calloc(1, sizeof(*whole));
    if (NULL == whole) {
        return -ENOMEM;
    }
    const timed_finding_t *findings;
    bool has_memory = true;

    whole->has_all_ranks = has_all_ranks(a) && has_all_ranks(b);
    whole->by_totals = a->missing.profiled.count + b->missing.profiled.count > 0;
    EACH_SIDE (side) {
        timed_analysis_t *run = A == side ? a : b;

        has_memory = has_memory && timed_analysis_findings(run, &findings) >= 0;
        whole->runs[side] = (analysis_t *) run;
        whole->accounts[side]
            = timed_diff_account(whole->runs[side], whole->has_all_ranks, whole->by_totals);
        whole->pub.run_ns[side] = run->last_ns - run->first_ns;
    }
    whole->pub.is_partial = NULL != whole->accounts[A].flaw || NULL != whole->accounts[B].flaw;
    whole->pub.is_noise = !whole->pub.is_partial
                          && !time_changed(whole, whole->pub.run_ns[A], whole->pub.run_ns[B]);
    compare_setups(whole);
    timed_diff_sites(whole);
    timed_diff_ranks(whole);
    timed_diff_links(whole);
    timed_diff_causes(whole);
    timed_diff_headline(whole);
    if (!has_memory || whole->runs[A]->out_of_memory) {
        timed_diff_free(&whole->pub);
        return -ENOMEM;
    }
    *diff = &whole->pub;
    return 0;
}

void timed_diff_free(timed_diff_t *diff)
{
    if (NULL != diff) {
        free(diff->remarks);
        free(diff->links);
        free(diff->ranks);
        free(diff->sites);
        free(diff);
    }
}
