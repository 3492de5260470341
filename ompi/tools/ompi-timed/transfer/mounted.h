/* The way of a copy between two paths, either of which may be on a network's file system. */
#ifndef MOUNTED_H
#define MOUNTED_H

#include "gated.h"
#include "words.h"

/* The first argument of copy when it serves as rsync's remote shell. It is not for users. */
#define MOUNTED_SHELL_OPTION "--as-local-shell"

/* The host in the DEST that rsync is given. */
#define MOUNTED_HOST "here"

/* Adds the options, and sets the variables, that make rsync use mounted_run_shell(). */
void mounted_route(const gated_t *gated, const char *self, words_t *options);

/* Runs rsync's receiving half, and paces what goes to it. Returns its status. */
int mounted_run_shell(int argc, char **argv);

/* Whether the file system that has this path, or would, keeps a file's time to the nanosecond. */
bool mounted_keeps_nanoseconds(const char *path);

#endif
