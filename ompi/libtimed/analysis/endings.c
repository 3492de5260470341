/* Whether a job stands still because a rank has died. */
#include "analysis.h"

timed_verdict_t timed_endings_judge(analysis_t *analysis)
{
    bool crashed = false;

    EACH_RANK (rank, analysis) {
        /* One that saved its last records ended by itself, and not by the launcher's kill. */
        crashed |= rank->pub.died && rank->pub.ended
                   && (analysis->pub.live || !rank->pub.row.loss_is_unknown);
    }
    return crashed ? TIMED_VERDICT_CRASH : TIMED_VERDICT_NONE;
}
