/* What the files of this folder, and the findings on deaths and connections, share. */
#ifndef TIMED_ENDINGS_H
#define TIMED_ENDINGS_H

#include "../analysis.h"

/* Wall clocks that could not be checked against each other are taken to agree this well. */
#define UNALIGNED_NS 100000000

/* How far two ranks' instants may be from their true order. */
static inline int64_t clock_doubt_ns(const rank_t *one, const rank_t *other)
{
    const int64_t errors_ns[] = {one->pub.row.clock_error_ns, other->pub.row.clock_error_ns};

    if (one->pub.host == other->pub.host) {
        return 0;
    }
    return errors_ns[0] < 0 || errors_ns[1] < 0
               ? UNALIGNED_NS
               : MIN(errors_ns[0], MAX_RUN_NS) + MIN(errors_ns[1], MAX_RUN_NS);
}

/* One of a rank's own instants on the job's timeline. 0 stays 0. */
static inline int64_t instant_in(const analysis_t *analysis, const rank_t *rank, int64_t own_ns)
{
    return 0 == own_ns ? 0
                       : clamp_instant(analysis, timed_reader_correct(analysis->pub.reader,
                                                                      rank->pub.row.index, own_ns));
}

static inline bool has_trace(const rank_t *rank)
{
    return TIMED_DEATH_NONE != rank->ending.death.kind
           && TIMED_DEATH_TERMINATED != rank->ending.death.kind;
}

#define EACH_TROUBLE(trouble, rank)                                                                \
    for (const timed_trouble_t *(trouble)                                                          \
         = NULL == (rank)->ending.fate ? NULL : (rank)->ending.fate->troubles.list;                \
         NULL != (trouble) && (trouble) < (rank)->ending.fate->troubles.list + TIMED_MAX_TROUBLES; \
         (trouble)++)

/* deaths.c: reads each rank's ending, and finds who died first. */
void timed_deaths_judge(analysis_t *analysis);

/* Whether a rank's connection was in this trouble when the rank died, or just before. */
bool timed_deaths_follows(const analysis_t *analysis, const rank_t *rank,
                          const timed_trouble_t *trouble);

/* failures.c: needs the deaths. */
void timed_failures_judge(analysis_t *analysis);

#endif
