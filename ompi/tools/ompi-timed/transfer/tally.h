/* What a copy shares with the process that carries its bytes, and how that is put in words. */
#ifndef TALLY_H
#define TALLY_H

#include <stdatomic.h>
#include <timed.h>

/* The carrier keeps it up to date, so the figures are right however that is ended. */
typedef struct {
    _Atomic uint64_t bytes;
    _Atomic int64_t yielded_ns;
    char rail[TIMED_RAIL_NAME_MAX];
    _Atomic bool begun;
    _Atomic unsigned told; /* What a carrier has said, and no later one need say. */

    /* These are the copy's to write. */
    pid_t copy;                /* 0 if /proc has other numbers than ours. */
    _Atomic unsigned children; /* How many it has started. */
    _Atomic bool is_ending;
    unsigned patience_ms; /* For which the peer may fail to acknowledge, or 0 for TCP's own. */
} tally_t;

/* Makes a tally that this process's descendants can find, and that the next four are about. */
tally_t *tally_share(void);
void tally_note_child(void);
void tally_end(void);

/* From now on tally_report() says every 30 s how far the copy is. It returns when that is next. */
void tally_begin_reports(void);
int64_t tally_report(void);

/* The last line. */
void tally_say(void);

/* Returns the one that an ancestor shares, or else one of this process's own. */
tally_t *tally_find(void);

/* Adds what this process's pace has done since the last call. */
void tally_update(tally_t *tally, const timed_pace_status_t *status);

static inline const char *rail_in_words(const char *rail)
{
    return NULL == rail || '\0' == *rail ? "the network" : rail;
}

#endif
