/* A command such as ssh or srun, which takes requests and gives lines. */
#ifndef TIMED_CHANNEL_H
#define TIMED_CHANNEL_H

#include "source/hosts/protocol.h"

#define TIMED_WORDS_BYTES 256

typedef struct {
    char **command;
    pid_t pid;  /* 0 before it starts, and once it is reaped. */
    int fd;     /* Its input and output, or -1. */
    int errors; /* Its standard error, or -1. */
    size_t held;
    char line[TIMED_LINE_BYTES];
    bool has_said_all; /* Those words have ended with their line. */
    char last_words[TIMED_WORDS_BYTES];
} timed_channel_t;

/* Copies the command. Returns 0 or -ENOMEM, and must be cleared either way. */
int timed_channel_init(timed_channel_t *channel, const char *const *command);

/* Returns 0 or a negative errno value. */
int timed_channel_start(timed_channel_t *channel);

typedef void timed_line_taker_t(void *context, char *line, size_t length);

/* Passes on the lines that have come, without waiting. Returns false after the last. */
bool timed_channel_read(timed_channel_t *channel, timed_line_taker_t *take, void *context);

/* Keeps the last line of its standard error, without waiting. */
void timed_channel_read_errors(timed_channel_t *channel);

/* Ends its input, which ends its agents. One that does not listen needs to be `told`. */
void timed_channel_hang_up(timed_channel_t *channel, bool told);

/* Waits for it until then, on CLOCK_MONOTONIC, and kills what is left. */
void timed_channel_clear(timed_channel_t *channel, int64_t deadline_ns);

#endif
