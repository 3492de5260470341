/* The page of links: what each host's connections to another do, and their rail's own figures. */
#ifndef TOP_LINKS_H
#define TOP_LINKS_H

#include "view.h"

/* The page starts sorted by this, so that a link that loses packets is first. */
#define LINKS_LOSS_COLUMN 6

void links_fill(const view_t *view, const timed_analysis_t *run, sheet_t *sheet);

#endif
