/**
 * @file
 * What changed between two runs, and why: what `ompi-timed diff` shows. timed.h includes this file.
 *
 * Like timed_analysis.h, it may still change between releases. Each pair is indexed by
 * timed_side_t, a change is B's figure less A's, and a figure that is not known is -1.
 */
#ifndef TIMED_DIFF_H
#define TIMED_DIFF_H

#include <timed.h>

#ifdef __cplusplus
extern "C" {
#endif

/** One of the two runs. */
typedef enum {
    TIMED_SIDE_A,
    TIMED_SIDE_B,
    TIMED_SIDES,
} timed_side_t;

/** The most sentences of evidence for a change. */
#define TIMED_DIFF_EVIDENCE 4

/** A part of the change in the run's time. The parts add up to all of it. */
typedef struct {
    const char *kind; /**< A finding's, or "work", "start-stop" or "unexplained". */
    int64_t change_ns;
    bool is_noise;
    timed_sentence_t name; /**< A phrase, such as "more packet loss on eth0 of node3". */
    /** The finding of this kind in the run that lost more to it, or NULL. */
    const timed_finding_t *finding;
    timed_sentence_t evidence[TIMED_DIFF_EVIDENCE];
    size_t evidence_count;
} timed_cause_change_t;

/** The calls of one MPI function from one site, or from several that cannot be told apart. */
typedef struct {
    const char *api;
    const char *function;
    const char *site[TIMED_SIDES]; /**< NULL if the run has none, and empty if it has several. */
    int64_t count[TIMED_SIDES];    /**< These three are as in the profile. */
    int64_t bytes[TIMED_SIDES];
    int64_t time_ns[TIMED_SIDES];
    int64_t mean_ns[TIMED_SIDES]; /**< `time_ns` over the number of the run's ranks. */
    bool is_noise;
    bool estimated[TIMED_SIDES]; /**< As in the profile. */
} timed_site_change_t;

/** One rank, or the mean of all. */
typedef struct {
    int32_t rank; /**< TIMED_NO_RANK for the mean. */
    const char *host[TIMED_SIDES];
    int64_t work_ns[TIMED_SIDES]; /**< Outside MPI, less what samples show of lost cores. */
    int64_t mpi_ns[TIMED_SIDES];
    int64_t cpu_wait_ns[TIMED_SIDES]; /**< In MPI or not. */
    bool is_noise;
} timed_rank_change_t;

/** What one rail sent to one other host, in one run. */
typedef struct {
    const char *host; /**< NULL if the run has no such link. */
    const char *rail;
    const char *peer_host; /**< Empty where a wide run's links are pooled. */
    int64_t cost_ns;
    int64_t bytes;
    int64_t rate; /**< What it sustained, in bytes a second. */
    int64_t rtt_ns;
    int64_t retransmits;
    int64_t foreign_bytes; /**< Those of the whole rail. */
} timed_link_figures_t;

/** A link of one run, and the one that stands in its place in the other. */
typedef struct {
    timed_link_figures_t sides[TIMED_SIDES];
    bool is_noise;
} timed_link_change_t;

/** Each list has its largest change first, and what is noise last. */
typedef struct {
    int64_t run_ns[TIMED_SIDES];
    bool is_noise;   /**< The change in the run's time. */
    bool is_partial; /**< A run's records do not cover it from its start to its end. */
    timed_sentence_t headline;
    timed_cause_change_t *causes;
    size_t cause_count;
    timed_site_change_t *sites;
    size_t site_count;
    timed_rank_change_t mean;
    timed_rank_change_t *ranks; /**< None unless the runs have equally many. */
    size_t rank_count;
    timed_link_change_t *links;
    size_t link_count;
    timed_sentence_t *remarks; /**< How the runs were set up differently, and what that hides. */
    size_t remark_count;
} timed_diff_t;

/**
 * Compares two analyses that have TIMED_ANALYSIS_CAUSES and TIMED_ANALYSIS_PROFILE, and whose
 * records have ended. They must outlive the result, and not be asked for findings meanwhile.
 * @param diff On success, one for timed_diff_free().
 * @return 0; -EINVAL for other analyses, or for the same one twice; or -ENOMEM.
 */
TIMED_API int timed_diff_new(timed_analysis_t *a, timed_analysis_t *b, timed_diff_t **diff);

/** Frees a comparison, which may be NULL. */
TIMED_API void timed_diff_free(timed_diff_t *diff);

#ifdef __cplusplus
}
#endif

#endif
