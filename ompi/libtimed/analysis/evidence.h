/* What several kinds of finding look at, and say alike. */
#ifndef TIMED_EVIDENCE_H
#define TIMED_EVIDENCE_H

#include "blame/blame.h"
#include "finding.h"

/* The time that ranks lost to one cause. */
typedef struct {
    timed_cause_t cause;
    timed_ranks_t
        victims;          /* Those for which it is significant. The rest is set if there are any. */
    const rank_t *victim; /* It lost most. */
    const rank_t *culprit; /* Others lost most through it. */
    int64_t lost_ns;       /* The victim's. */
    double total_ns;
} loss_t;

loss_t timed_evidence_loss(const analysis_t *analysis, timed_cause_t cause);

/* Says whom it affects, and how much in all. */
void timed_evidence_of_victims(draft_t *draft, const loss_t *loss);

/* The group of calls in which most of a significant loss was. */
const timed_call_group_t *timed_evidence_worst_group(const analysis_t *analysis,
                                                     timed_cause_t cause);

/* Says in which call, and where in the program, most of it was. */
void timed_evidence_of_group(draft_t *draft, const loss_t *loss);

static inline bool is_call_of(const timed_call_group_t *group, const char *prefix)
{
    return 0 == strncmp(group->call, prefix, strlen(prefix));
}

/* Sets of timed_cause_t. */
#define WAITS_FOR(cause) (1U << TIMED_CAUSE_##cause)
#define WAITS_FOR_RANKS                                                                            \
    (WAITS_FOR(LATE_SENDER) | WAITS_FOR(LATE_RECEIVER) | WAITS_FOR(LATE_COLLECTIVE)                \
     | WAITS_FOR(HELD_UP))

/* The group of calls that waited most in these ways, or NULL. */
const timed_call_group_t *timed_evidence_waiting_group(const analysis_t *analysis, unsigned causes);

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

/* Names the calls that never returned and the ranks that were in none, and says what to try. */
void timed_evidence_of_standstill(draft_t *draft);

#endif
