/*
 * Finds the message that a receive took. A receive knows its source, tag and size but no sequence
 * number. MPI matches in order, so of the arrivals alike in those, it took the oldest; and where
 * equal ones can finish out of order, the rendezvous names the request.
 */
#ifndef TIMED_RECEIVES_H
#define TIMED_RECEIVES_H

#include "opal/timed/join/message.h"

/* One rank's arrivals that no receive has taken. Zeroed, it has none. */
typedef struct {
    timed_map_t backlogs;        /* By communicator and sender. */
    timed_map_t by_request;      /* Those that have been matched to a request, by its token. */
    struct timed_backlog *spare; /* The latest to become empty. */
    bool lossy; /* Some may be missing, so a receive's own count must confirm ours. */
} timed_receives_t;

/* These two return 0 or -ENOMEM. */
int timed_receives_arrived(timed_receives_t *receives, timed_open_message_t *message);
int timed_receives_matched(timed_receives_t *receives, timed_open_message_t *message,
                           uint32_t request);

void timed_receives_forget(timed_receives_t *receives, timed_open_message_t *message);

/*
 * Returns the message that a CALL or DONE record took, or NULL. `open_requests` has the rank's
 * nonblocking calls by token. If it cannot be told, it sets `unsure` and returns any of the
 * candidates; the caller must forget that one and ask again.
 */
timed_open_message_t *timed_receives_find(const timed_receives_t *receives,
                                          const timed_record_t *record,
                                          const timed_map_t *open_requests, bool *unsure);

/* Every message must have been forgotten. */
void timed_receives_clear(timed_receives_t *receives);

#endif
