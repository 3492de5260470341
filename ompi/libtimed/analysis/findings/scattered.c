/* Much of the run was no work, and no other finding says why. It must be the last finder. */
#include "../evidence.h"

/* A smaller share of the run is not listed. */
#define LISTED_SHARE 0.01

static const struct {
    blame_t blame;
    const char *words;
    const char *kinds[4]; /* The notes that tell of it. */
} parts[] = {
    {BLAME_IMBALANCE, "ranks with more work than the others", {NULL}},
    {BLAME_TURNS, "waiting for each other's work in turn", {"imbalance"}},
    {BLAME_LATE_RECEIVER, "late receivers", {NULL}},
    {BLAME_LATE_TARGET, "late targets of windows", {NULL}},
    {BLAME_CORES, "ranks without a core", {"cpu-starved"}},
    {BLAME_LINKS, "bytes on their way between hosts", {"network-bound"}},
    {BLAME_MPI,
     "copying, files and MPI's own work",
     {"mpi-bound", "file-bound", "unexpected-queue"}},
};

#define PARTS (sizeof(parts) / sizeof(parts[0]))

static void find(analysis_t *analysis)
{
    const blame_state_t *blame = &analysis->blame;
    const double span_ns = (double) (blame->to_ns - blame->from_ns);
    const int64_t untold_ns = blame_cost_ns(analysis, BLAME_UNTOLD);
    /* A caveat tells of what the records do not show, if that is much. */
    double left_ns = span_ns - blame->mean_work_ns
                     - (is_significant(analysis, untold_ns) ? (double) untold_ns : 0);
    double parts_ns[PARTS];
    size_t largest = 0;

    if (span_ns <= 0 || blame->mean_work_ns > (1 - NOTE_SHARE) * span_ns
        || (analysis->finding_count > 0
            && TIMED_SEVERITY_PROBLEM == analysis->findings[0].severity)) {
        return;
    }
    for (size_t i = 0; i < PARTS; i++) {
        double noted_ns = 0;

        for (const char *const *kind = parts[i].kinds; NULL != *kind; kind++) {
            noted_ns += timed_findings_cost_ns(analysis, *kind);
        }
        parts_ns[i] = MAX((double) blame_cost_ns(analysis, parts[i].blame) - noted_ns, 0);
        left_ns -= noted_ns;
        largest = parts_ns[i] > parts_ns[largest] ? i : largest;
    }
    const int64_t cost_ns = (int64_t) MIN(MAX(left_ns, 0), span_ns);
    if (!is_significant(analysis, cost_ns)) {
        return;
    }
    draft_t draft = NOTE(analysis, cost_ns,
                         "{}, {} of the run, went to causes that are each too small for a finding, "
                         "most of all to {}.",
                         COST(analysis, cost_ns), TEXT(parts[largest].words));

    for (size_t i = 0; i < PARTS; i++) {
        if (parts_ns[i] >= LISTED_SHARE * span_ns) {
            EVIDENCE(&draft, "{}, {} of the run, went to {}.", COST(analysis, parts_ns[i]),
                     TEXT(parts[i].words));
        }
        left_ns -= parts_ns[i];
    }
    if (left_ns > parts_ns[largest]) {
        draft.pub.headline
            = SENTENCE("{}, {} of the run, was no work, and no main cause of that could be told.",
                       COST(analysis, cost_ns));
    }
    if (left_ns >= LISTED_SHARE * span_ns) {
        EVIDENCE(&draft, "The cause of {}, {} of the run, could not be told.",
                 COST(analysis, left_ns));
    }
    timed_finding_advise(&draft, "See in `ompi-timed profile` which calls take the time.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_scattered_finder = {.kind = "scattered", .find = find};
