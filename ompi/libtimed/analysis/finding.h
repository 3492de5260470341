/*
 * For the files in findings/. Each looks for one kind of finding, and defines timed_NAME_finder,
 * where NAME is the file's. The list in Makefile.include becomes the table of them.
 */
#ifndef TIMED_FINDING_H
#define TIMED_FINDING_H

#include "analysis.h"

/* A finding while it is being made. */
typedef struct {
    analysis_t *analysis;
    timed_finding_t pub;
} draft_t;

typedef struct {
    const char *kind;
    void (*find)(analysis_t *analysis); /* Submits what it finds, which may be nothing. */
    /* Takes its place if ranks have only totals. Without one, only a verdict is looked for. */
    void (*find_in_totals)(analysis_t *analysis);
    double weight;   /* 1 for a kind that comes before any cost, such as a crash. */
    bool is_verdict; /* It says why the job stands still or broke off. */
    bool yields;     /* Nothing is broken, so its problem comes after any other significant one. */
    bool is_fact;    /* It is true even of a run that stood still for long. */
} timed_finder_t;

/* It ends with NULL. Findings of equal weight keep this order. */
extern const timed_finder_t *const timed_finders[];

/* A cost is significant from this share of the run without MPI's start and end, and this time. */
#define SIGNIFICANT_SHARE TIMED_PROBLEM_SHARE
#define SIGNIFICANT_NS TIMED_PROBLEM_NS

/* Time in MPI or on the network is no fault, but from this share of the run it sets the pace. */
#define NOTE_SHARE 0.25

/* The run without MPI's start and end, if those are known. */
static inline double judged_span_ns(const analysis_t *analysis)
{
    const int64_t span_ns = analysis->blame.to_ns - analysis->blame.from_ns;

    return span_ns > 0 ? (double) span_ns : run_span_ns(analysis);
}

static inline bool costs_share(const analysis_t *analysis, int64_t cost_ns, double share)
{
    return cost_ns >= SIGNIFICANT_NS && (double) cost_ns >= share * judged_span_ns(analysis);
}

static inline bool is_significant(const analysis_t *analysis, int64_t cost_ns)
{
    return costs_share(analysis, cost_ns, SIGNIFICANT_SHARE);
}

/* The figures of a sentence. Text must last as long as the analysis' own. */
#define FIGURE(kind, ...) ((timed_figure_t){.type = TIMED_FIGURE_##kind, __VA_ARGS__})
#define TEXT(string) FIGURE(TEXT, .text = (string))
#define NUMBER(number) FIGURE(NUMBER, .value = (double) (number))
#define COUNT(count, noun) FIGURE(COUNT, .value = (double) (count), .text = (noun))
#define DURATION(ns) FIGURE(DURATION, .value = (double) (ns))
#define BYTES(bytes) FIGURE(BYTES, .value = (double) (bytes))
#define RATE(bytes_per_ns) FIGURE(RATE, .value = (bytes_per_ns))
#define SHARE(part, whole) FIGURE(SHARE, .value = share_of((double) (part), (double) (whole)))
#define RANKS(list) FIGURE(RANKS, .ranks = (list))
#define SITE(of) FIGURE(SITE, .text = (of)->site, .function = (of)->function)
/* Two figures: a time, and its share of the run. */
#define COST(analysis, ns) DURATION(ns), SHARE(ns, run_span_ns(analysis))
/* An instant, as the time from the job's start. */
#define MOMENT(analysis, instant_ns) DURATION((instant_ns) - (analysis)->pub.start_ns)

static inline double share_of(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

#define SENTENCE(words, ...) ((timed_sentence_t){.format = (words), .figures = {__VA_ARGS__}})

/* Begin a draft, from its cost and the format and figures of its headline. */
#define DRAFT(analysis, level, cost, ...)                                                          \
    ((draft_t){analysis,                                                                           \
               {.severity = (level), .cost_ns = (cost), .headline = SENTENCE(__VA_ARGS__)}})
#define PROBLEM(analysis, cost_ns, ...)                                                            \
    DRAFT(analysis, TIMED_SEVERITY_PROBLEM, cost_ns, __VA_ARGS__)
#define NOTE(analysis, cost_ns, ...) DRAFT(analysis, TIMED_SEVERITY_NOTE, cost_ns, __VA_ARGS__)

#define EVIDENCE(draft, ...) timed_finding_add_evidence(draft, &SENTENCE(__VA_ARGS__))
void timed_finding_add_evidence(draft_t *draft, const timed_sentence_t *sentence);

/* The advice is a static string. */
void timed_finding_advise(draft_t *draft, const char *advice);

/* Name where the cause lies. The last two name the host too. */
void timed_finding_blame_host(draft_t *draft, const timed_host_t *host);
void timed_finding_blame_rank(draft_t *draft, const rank_t *rank);
void timed_finding_blame_rail(draft_t *draft, const timed_rail_t *rail);

/* For anything that has a `site` and a `function`. */
#define BLAME_SITE(draft, of)                                                                      \
    ((draft)->pub.site = (of)->site, (draft)->pub.function = (of)->function)

/* What an earlier finder's findings cost. Ask before submitting any. */
double timed_findings_cost_ns(const analysis_t *analysis, const char *kind);

/* Every draft must be submitted, which takes over its lists. */
void timed_finding_submit(draft_t *draft);

#endif
