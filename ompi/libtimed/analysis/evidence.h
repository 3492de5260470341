/* What several kinds of finding look at, and say alike. */
#ifndef TIMED_EVIDENCE_H
#define TIMED_EVIDENCE_H

#include "blame/blame.h"
#include "finding.h"

static inline bool is_call_of(const timed_call_group_t *group, const char *prefix)
{
    return 0 == strncmp(group->call, prefix, strlen(prefix));
}

/* Whether this much would slow the run badly, once its faulty links no longer dwarf it. */
bool timed_evidence_would_slow(const analysis_t *analysis, double time_ns);

static inline bool timed_evidence_is_problem(const analysis_t *analysis, int64_t cost_ns)
{
    return is_significant(analysis, cost_ns)
           || timed_evidence_would_slow(analysis, (double) cost_ns);
}

/* Sets of timed_cause_t. */
#define WAITS_FOR(cause) (1U << TIMED_CAUSE_##cause)
#define WAITS_FOR_RANKS                                                                            \
    (WAITS_FOR(LATE_SENDER) | WAITS_FOR(LATE_RECEIVER) | WAITS_FOR(LATE_COLLECTIVE)                \
     | WAITS_FOR(HELD_UP))

/* A group of the calls that waited most in these ways, on whatever communicator; or NULL. */
const timed_call_group_t *timed_evidence_waiting_group(analysis_t *analysis, unsigned causes);

/* Says how much waiting the draft's cost led to, and in which call. */
void timed_evidence_of_waiting(draft_t *draft, unsigned causes);

/* Names the longest wait of a kind, if there was one, and makes it the draft's example. */
void timed_evidence_of_longest(draft_t *draft, timed_cause_t cause);
void timed_evidence_show(draft_t *draft, int32_t rank, int64_t from_ns, int64_t to_ns);

/* Says so if a rank's work cannot be told from time without a core. */
void timed_evidence_of_no_samples(draft_t *draft, const rank_t *rank);

/* Blames the worst rank first and then the other culprits, and returns them all. */
timed_ranks_t timed_evidence_blame_ranks(draft_t *draft, const rank_t *worst,
                                         bool (*is_culprit)(const analysis_t *, const rank_t *));

/* The rank in which a member of rank_t is greatest, or NULL if it is 0 in all. */
#define MOST(analysis, member)                                                                     \
    __extension__({                                                                                \
        const rank_t *most = NULL;                                                                 \
        EACH_RANK (each, analysis) {                                                               \
            most = each->member > (NULL == most ? 0 : most->member) ? each : most;                 \
        }                                                                                          \
        most;                                                                                      \
    })

/* hang/words.c: says where the ranks stand. The second also blames the verdict's culprits. */
void timed_evidence_of_standstill(draft_t *draft);
void timed_evidence_of_hang(draft_t *draft);

/* Whom the stuck ranks are behind, and which of their calls do not fit. */
timed_sentence_t timed_evidence_behind(const analysis_t *analysis);
timed_sentence_t timed_evidence_misfit(const analysis_t *analysis);

#endif
