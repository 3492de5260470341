/*
 * A private directory for what is not yet whole. It has a name that says so, and the next process
 * that makes one in the same place removes those whose owners were killed.
 */
#ifndef WORKSPACE_H
#define WORKSPACE_H

/* Removes the abandoned ones in a directory. */
void workspace_sweep(const char *parent);

/* Makes the process's one workspace, which goes at exit(). Returns its path, or NULL with errno. */
const char *workspace_make(const char *parent);

/* Removes it now, if there is one. */
void workspace_remove(void);

#endif
