/* The lines above the table: the job, its sums, and what the figures cannot show. */
#ifndef TOP_HEADER_H
#define TOP_HEADER_H

#include "view.h"

void header_draw(const view_t *view, timed_analysis_t *run, canvas_t *canvas);

#endif
