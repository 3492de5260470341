/*
 * Makes the programs that a copy has started yield as its pace does. Holding the stream is not
 * enough: rsync also walks trees and sums files, and moves no byte meanwhile.
 */
#ifndef FAMILY_H
#define FAMILY_H

#include "tally.h"

/* Gives them the pace's class of scheduling, and stops or continues those that are rsync. */
void family_follow(const tally_t *tally, const timed_pace_status_t *status, bool stops);

/* Continues them. If this process is killed instead, they are continued all the same. */
void family_release(void);

/* The child of an rsync of the family, or 0 if it has none yet. */
pid_t family_child_of(const tally_t *tally, pid_t parent);

#endif
