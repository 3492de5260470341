/* A finding: one sentence, the evidence for it, and what to try. */
#ifndef REPORT_FINDING_H
#define REPORT_FINDING_H

#include "prose.h"
#include "run.h"

/* A loss is a problem when it costs some rank this share of the run, and this long. */
#define PROBLEM_SHARE 0.1
#define PROBLEM_NS 50000000

static inline bool is_problem(const run_t *run, int64_t lost_ns)
{
    return lost_ns >= PROBLEM_NS && (double) lost_ns >= PROBLEM_SHARE * run_span_ns(run);
}

typedef enum {
    LEVEL_PROBLEM,
    LEVEL_NOTE,
} level_t;

/*
 * Adds a finding to the list, which keeps problems before notes, and each by falling `weight`: the
 * share of the run that it costs. It takes over `title`. The list owns the result.
 */
json_t *finding_add(json_t *list, const char *kind, level_t level, double weight, json_t *title);

#define FINDING_EVIDENCE(finding, ...)                                                             \
    json_array_append_new(json_object_get(finding, "evidence"), prose_json(__VA_ARGS__))

/* Advice is our own text. The page sets what is between backquotes as code. */
void finding_advise(json_t *finding, const char *advice);

/* Gives it a place in the timeline. */
void finding_point(const run_t *run, json_t *finding, int64_t from_ns, int64_t to_ns, int32_t rank);

/* Each of these adds what it finds. */
void find_waits(const run_t *run, json_t *list);
void find_in_rails(const run_t *run, json_t *list);
void find_in_ranks(const run_t *run, json_t *list);

#endif
