/* Ranks send through a rail on another NUMA node. */
#include "../links_findings.h"

/* The way to another node takes up to about this share of a transfer's time. */
#define DISTANT_SHARE 0.2

/* It cannot have cost more than a part of what the rails did. */
static bool can_matter(const draft_t *draft)
{
    double cost_ns = 0;

    EACH_LINK (link, draft->analysis) {
        const bool distant = (NULL != link->from && link->from->distant)
                             || (NULL != link->to && link->to->distant);
        cost_ns += distant ? (double) link->part_cost_ns[LINK_SOUND] : 0;
    }
    return is_significant(draft->analysis, (int64_t) MIN(DISTANT_SHARE * cost_ns, MAX_RUN_NS));
}

static void find(analysis_t *analysis)
{
    draft_t draft = NOTE(analysis, 0, NULL);
    timed_ranks_t ranks = {0};
    const rank_t *worst = NULL;
    const use_t *heaviest = NULL;

    EACH_RANK (rank, analysis) {
        bool distant = false;
        EACH_USE (use, rank) {
            if (use->pub.distant) {
                distant = true;
                timed_finding_blame_rail(&draft, use->pub.rail);
            }
            if (use->pub.distant && (NULL == heaviest || use->data_bytes > heaviest->data_bytes)) {
                worst = rank;
                heaviest = use;
            }
        }
        if (distant) {
            ranks_add_if(&ranks, rank->pub.row.rank, true);
            timed_finding_blame_rank(&draft, rank);
        }
    }
    if (NULL == heaviest) {
        return;
    }
    if (can_matter(&draft)) {
        draft.pub.severity = TIMED_SEVERITY_PROBLEM;
    }
    draft.pub.headline
        = SENTENCE("The data of {} left through a rail on another NUMA node.", RANKS(ranks));
    EVIDENCE(&draft,
             "Rank {} runs on node {} of {}, and in the whole job sent {} through {}, which is on "
             "node {}.",
             NUMBER(worst->pub.row.rank), TEXT(worst->pub.row.numa), TEXT(worst->pub.host->name),
             BYTES(heaviest->data_bytes), TEXT(heaviest->pub.rail->name),
             NUMBER(heaviest->pub.rail->numa));
    timed_finding_advise(&draft, "If each node has a rail, `--mca btl_timed_rails numa` gives each "
                                 "rank the nearest.");
    timed_finding_advise(&draft, "If not, bind the ranks that send most to the rail's node.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_distant_rail_finder
    = {.kind = "distant-rail", .find = find, .find_in_totals = find};
