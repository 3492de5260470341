/*
 * Where a trace or a report goes. It is written aside and renamed once it is whole, so
 * a failure or a signal leaves what was there. There is one target in a process.
 */
#ifndef TARGET_H
#define TARGET_H

#include <stdbool.h>
#include <stdio.h>
#include <timed.h>

/* The base name of everything in the directory of an OTF2 archive. */
#define TARGET_ARCHIVE "traces"

/*
 * Exits unless the path could be written without harm, and changes nothing. "-" is standard output.
 * That, and a path to any other descriptor, is written where the descriptor stands.
 */
void target_choose(const char *path, bool is_directory);

/* A directory with about as much room as the target has. */
const char *target_scratch_dir(void);

/* One of these begins the writing. */
FILE *target_open_file(void);
const char *target_open_directory(void);

/* Closes the file and puts what was written in its place, as private as the reader's job. */
void target_commit(timed_reader_t *reader);

/* Says why the target cannot be written, and exits. */
_Noreturn void target_fail(const char *reason);

/* Likewise, for an errno value. */
_Noreturn void target_fail_with(int error);

/* Ends the process if it has been asked to since the writing began. Call it often. */
void target_heed_signals(void);

#endif
