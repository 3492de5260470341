/* Sorts the arguments of copy into its own options, rsync's and the operands. */
#ifndef ARGUMENTS_H
#define ARGUMENTS_H

#include "gated.h"
#include "words.h"

/* The other host, as an operand names it. Its strings are NULL where the operand has none. */
typedef struct {
    char *user;
    char *host;
    char *port;
    bool is_daemon;
} remote_t;

typedef struct {
    gated_t gated;
    words_t operands; /* The sources, then the destination. */
    words_t options;  /* For rsync. */
    remote_t remote;

    /* What copy has to know of rsync's options. */
    const char *shell;
    const char *port;
    const char *address;
    const char *family;     /* "-4", "-6" or NULL. */
    const char *rsync_only; /* The first that a mounted copy cannot honour. */
    bool sets_partial;      /* One says what becomes of an unfinished file. */
    bool quiet;
    bool verbose;
    bool progress;
} arguments_t;

/* Refuses a wrong call, and answers --help. */
void arguments_read(arguments_t *arguments, int argc, char **argv);

#endif
