/* Finds who waited for a message, and why. docs/report.md gives the rules in words. */
#ifndef REPORT_WAITS_H
#define REPORT_WAITS_H

#include "run.h"

/* The library may move a receiver's instants by this much against its calls. */
#define RANK_SKEW_NS 2000

/*
 * Both ends' histories should reach past the message. Its text is not used. Returns the time that
 * they lost to it.
 */
int64_t waits_judge(run_t *run, const timed_message_t *message);

#endif
