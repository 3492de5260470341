/* The interactive view. */
#ifndef TOP_SCREEN_H
#define TOP_SCREEN_H

#include "view.h"

/* Runs until the user quits. Returns false at once if the terminal cannot move its cursor. */
bool screen_run(view_t *view, timed_analysis_t *run, bool ascii);

#endif
