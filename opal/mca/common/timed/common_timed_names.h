/* Has the names of a recording's call sites saved, before the program can be rebuilt or left. */
#ifndef OPAL_COMMON_TIMED_NAMES_H
#define OPAL_COMMON_TIMED_NAMES_H

/*
 * The recording will soon be closed. Of a host's ranks that have said so, the last to close its own
 * saves the names of all.
 */
void opal_common_timed_names_expect(void);

/*
 * Runs `ompi-timed names` on a rank's closed recording, or leaves that to a later rank, and waits a
 * few seconds at most. It says nothing of a failure, as any later reader does the same work.
 */
void opal_common_timed_names_save(const char *path);

#endif
