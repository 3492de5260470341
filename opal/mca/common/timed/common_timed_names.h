/* Has the names of a recording's call sites saved, before the program can be rebuilt or left. */
#ifndef OPAL_COMMON_TIMED_NAMES_H
#define OPAL_COMMON_TIMED_NAMES_H

/*
 * Runs `ompi-timed names` on a rank's closed recording, and waits a few seconds at most. It says
 * nothing of a failure, as any later reader of the recording does the same work.
 */
void opal_common_timed_names_save(const char *path);

#endif
