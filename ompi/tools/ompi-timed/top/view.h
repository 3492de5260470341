/* What the user has asked to see, and the table that shows it. */
#ifndef TOP_VIEW_H
#define TOP_VIEW_H

#include "../values.h"
#include "sheet.h"

/* A strip shows this many periods. */
#define STRIP_PERIODS 4

/* From this share on, a wait for a core is pointed out. */
#define LONG_CPU_WAIT 0.1

/* The most links that are shown unasked. */
#define PANEL_LINKS 6

typedef enum {
    PAGE_RANKS,
    PAGE_PEERS,
    PAGE_WAITS,
    PAGE_LINKS,
    PAGES,
} page_t;

/* The words of --sort, in the order of the ranks page's columns, and then NULL. */
extern const char *const view_sort_words[];

typedef struct {
    page_t page;
    int32_t opened; /* The rank whose peers are shown. */
    struct {
        int column;
        bool reverse;
    } order[PAGES];
    rank_set_t ranks;
    char filter[128];
    bool totals;         /* Instead of rates. */
    int64_t interval_ns; /* Between updates, or 0 if the job is not watched. */
} view_t;

/* Fills an empty sheet with the view's page, filtered and sorted. It points into `run`. */
void view_fill(const view_t *view, const timed_analysis_t *run, sheet_t *sheet);

/*
 * Likewise for what comes below the ranks unasked: the waits of a job that hangs, or else the
 * links. The sheet may be left without rows.
 */
void view_fill_panel(const view_t *view, const timed_analysis_t *run, sheet_t *sheet);

/* The share of the rates' time in which a rank waited for a core, or -1. */
double view_cpu_wait(const view_t *view, const timed_analysis_t *run,
                     const timed_rank_figures_t *rank);

/* What the rates are of: the last period of a live job, and otherwise all that was read. */
int64_t view_period_ns(const timed_analysis_t *run);

/* A counter's rate, or its total. It is negative if that is not known. */
double view_amount(const view_t *view, const timed_analysis_t *run, const timed_counter_t *counter);

/* Whether that is known of a rank's counters. */
bool view_has_amounts(const view_t *view, const timed_analysis_t *run,
                      const timed_rank_figures_t *rank);

/* Counts a live job's rows for this long, or until it ends. */
void view_follow(timed_analysis_t *run, int64_t length_ns);

#endif
