/* Sorts the arguments of copy into its own options, rsync's and the operands. */
#ifndef ARGUMENTS_H
#define ARGUMENTS_H

#include "gated.h"
#include "words.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* The other host, as an operand names it. Its strings are NULL where the operand has none. */
typedef struct {
    char *user;
    char *host;
    char *port;
    bool is_daemon;
} remote_t;

typedef struct {
    gated_t gated;
    bool watches;
    words_t operands; /* The sources, then the destination. */
    remote_t remote;
    bool downloads;

    /* rsync's options, but for the shell and the program; and some of them again. */
    words_t options;
    words_t selecting;     /* Those that say which files are meant. */
    words_t reaching;      /* Those without which the other host may not answer. */
    words_t remote_values; /* The values that may be on its command line. */

    /* What copy has to know of them. */
    const char *shell;
    const char *program; /* The other host's rsync. */
    const char *port;
    const char *address;
    const char *family;       /* "-4", "-6" or NULL. */
    const char *no_resending; /* One with which a second run would do harm, or nothing. */
    const char *no_watching;  /* One that cannot go with --watch. */
    bool is_one_run;          /* It changes nothing, or replays a batch. */
    const char *home_path;    /* The value of one that names a path, if that starts with ~. */
    bool removes_source;
    bool links;          /* It links to files that are equal. */
    bool minds_equality; /* It does more for a file that seems changed than to send it. */
    bool fakes_root;
    bool reads_names;  /* It has --files-from. */
    bool may_prompt;   /* rsync itself may ask for a password. The route sets this. */
    bool sets_partial; /* One says what becomes of an unfinished file. */
    bool sets_window;  /* One says when two times are equal. */
    bool forbids_secluding;
    bool has_password_file;
    bool quiet;
    bool progress;
} arguments_t;

/* Refuses a wrong call, and answers --help. */
void arguments_read(arguments_t *arguments, int argc, char **argv);

#endif
