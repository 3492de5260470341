/* Ranks send through a rail on another NUMA node. */
#include "../finding.h"

static void find(analysis_t *analysis)
{
    draft_t draft = PROBLEM(analysis, 0, NULL);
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

const timed_finder_t timed_distant_rail_finder = {.kind = "distant-rail", .find = find};
