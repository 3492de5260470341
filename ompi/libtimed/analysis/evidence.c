#include "evidence.h"

#include "links_findings.h"

/* Of the run without its faulty links, and the least of the run as it was. */
#define HIDDEN_SHARE 0.15
#define LEAST_SHARE 0.02

bool timed_evidence_would_slow(const analysis_t *analysis, double time_ns)
{
    const double span_ns = (double) (analysis->blame.to_ns - analysis->blame.from_ns);
    double mended_ns = span_ns;

    for (link_part_t part = LINK_SLOW; part < LINK_PARTS; part++) {
        mended_ns -= (double) timed_links_cost_ns(analysis, part);
    }
    return time_ns >= SIGNIFICANT_NS && time_ns >= LEAST_SHARE * span_ns
           && time_ns >= HIDDEN_SHARE * mended_ns;
}

void timed_evidence_of_waiting(draft_t *draft, unsigned causes)
{
    const timed_analysis_t *pub = &draft->analysis->pub;
    const timed_call_group_t *worst = timed_evidence_waiting_group(draft->analysis, causes);
    const int64_t waiting_ns = timed_blame_waiting_ns(draft->analysis, draft->pub.cost_ns);

    if (NULL == worst || pub->rank_count < 2) {
        return;
    }
    EVIDENCE(draft, "It led to {} of waiting over all ranks, most of all in {}{}.",
             DURATION(waiting_ns), TEXT(worst->call), SITE(worst));
}

const timed_call_group_t *timed_evidence_waiting_group(analysis_t *analysis, unsigned causes)
{
    const blame_state_t *blame = &analysis->blame;
    double *lost_ns = calloc(blame->place_count + 1, sizeof(*lost_ns));
    const timed_call_group_t *worst = NULL;
    double most_ns = 0;

    for (size_t i = 0; allocated(analysis, NULL != lost_ns) && i < blame->placed_groups; i++) {
        const size_t place = blame->place_of_group[i];

        for (unsigned cause = 0; cause < TIMED_CAUSES; cause++) {
            lost_ns[place]
                += causes >> cause & 1 ? (double) analysis->pub.groups[i].lost_ns[cause] : 0;
        }
        worst = lost_ns[place] > most_ns ? group_at_place(analysis, place) : worst;
        most_ns = MAX(most_ns, lost_ns[place]);
    }
    free(lost_ns);
    return worst;
}

void timed_evidence_show(draft_t *draft, int32_t rank, int64_t from_ns, int64_t to_ns)
{
    draft->pub.example.from_ns = from_ns;
    draft->pub.example.to_ns = to_ns;
    draft->pub.example.rank = rank;
}

void timed_evidence_of_longest(draft_t *draft, timed_cause_t cause)
{
    const analysis_t *analysis = draft->analysis;
    const wait_t *wait = &analysis->longest[cause];

    if (0 == wait->lost_ns) {
        return;
    }
    EVIDENCE(draft, "The longest wait began at {}: rank {} spent {} in {}{}, for {} {} rank {}.",
             MOMENT(analysis, wait->from_ns), NUMBER(wait->rank), DURATION(wait->lost_ns),
             TEXT(analysis->pub.groups[wait->group].call), SITE(&analysis->pub.groups[wait->group]),
             BYTES(wait->bytes), TEXT(wait->sends ? "to" : "from"), NUMBER(wait->peer));
    timed_evidence_show(draft, wait->rank, wait->from_ns, wait->to_ns);
}

void timed_evidence_of_no_samples(draft_t *draft, const rank_t *rank)
{
    const blame_state_t *blame = &draft->analysis->blame;

    if (timed_health_cpu_share(draft->analysis, rank, blame->from_ns, blame->to_ns) < 0) {
        EVIDENCE(draft, "Its wait for a core was not sampled, and would look the same.");
    }
}

timed_ranks_t timed_evidence_blame_ranks(draft_t *draft, const rank_t *worst,
                                         bool (*is_culprit)(const analysis_t *, const rank_t *))
{
    timed_ranks_t ranks = {0};

    timed_finding_blame_rank(draft, worst);
    EACH_RANK (rank, draft->analysis) {
        if (rank != worst && is_culprit(draft->analysis, rank)) {
            timed_finding_blame_rank(draft, rank);
        }
        ranks_add_if(&ranks, rank->pub.row.rank,
                     rank == worst || is_culprit(draft->analysis, rank));
    }
    return ranks;
}
