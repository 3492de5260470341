/* What the user has asked to see, and the table that shows it. */
#ifndef TOP_VIEW_H
#define TOP_VIEW_H

#include "model.h"
#include "sheet.h"

typedef enum {
    PAGE_RANKS,
    PAGE_PEERS,
    PAGE_WAITS,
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
    bool totals; /* Instead of rates. */
} view_t;

/* Fills an empty sheet with the view's page, filtered and sorted. It points into the model. */
void view_fill(const view_t *view, const model_t *model, sheet_t *sheet);

/* A flow's rate over the model's period, or its total. It is negative if that is not known. */
double view_amount(const view_t *view, const model_t *model, const flow_t *flow,
                   quantity_t quantity);

#endif
