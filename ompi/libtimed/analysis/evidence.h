/* What several kinds of finding look at, and say alike. */
#ifndef TIMED_EVIDENCE_H
#define TIMED_EVIDENCE_H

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

/*
 * Drafts a problem with the victims, the culprit, the call and the longest wait. `what` completes
 * "Rank 1 lost 2 s ...", and `blame` "Rank 0 ... 90 % of that".
 */
draft_t timed_evidence_draft_wait(analysis_t *analysis, const loss_t *loss, const char *what,
                                  const char *blame);

/* Names the calls that never returned and the ranks that were in none, and says what to try. */
void timed_evidence_of_standstill(draft_t *draft);

/* Of the rails of one name whose rate is known, the median; or NULL. */
const timed_rail_t *timed_evidence_typical_rail(analysis_t *analysis, const char *name);

#endif
