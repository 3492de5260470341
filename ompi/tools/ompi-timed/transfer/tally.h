/* How much a copy has moved and how long it has yielded, and how that is put in words. */
#ifndef TALLY_H
#define TALLY_H

#include <stdatomic.h>
#include <timed.h>

/* connect keeps one up to date for copy, so the figures are right however connect is ended. */
typedef struct {
    _Atomic uint64_t bytes;
    _Atomic int64_t yielded_ns;
    char rail[TIMED_RAIL_NAME_MAX];
    _Atomic bool begun;
} tally_t;

/* Makes a tally that this process's descendants can find. */
tally_t *tally_share(void);

/* Returns the one that an ancestor shares, or NULL. */
tally_t *tally_find(void);

void tally_update(tally_t *tally, const timed_pace_status_t *status);

/* Reports on a copy that began at `start_ns`. */
void tally_say(const tally_t *tally, int64_t start_ns, bool ended);

/* Where no terminal shows progress, tally_say() does this often. */
#define TALLY_EVERY_NS INT64_C(30000000000)

static inline const char *rail_in_words(const char *rail)
{
    return NULL == rail || '\0' == *rail ? "the network" : rail;
}

#endif
