/*
 * Joins both ends' fragments and calls into rows of the messages table, as a stream. Its memory
 * follows the messages that are under way, up to a limit.
 */
#ifndef TIMED_MESSAGES_H
#define TIMED_MESSAGES_H

#include "opal/timed/join/comm_names.h"
#include "opal/timed/join/fragments.h"
#include "opal/timed/join/rndv_tokens.h"

typedef struct timed_messages timed_messages_t;
typedef struct timed_messages_rank timed_messages_rank_t;

/* Returns NULL if there is no memory, as does adding a rank. Freeing it frees its ranks. */
timed_messages_t *timed_messages_new(timed_comm_names_t *names);
void timed_messages_free(timed_messages_t *messages);

/* The limits are TIMED_FULL_LIMITS until then. They hold for all ranks together. */
void timed_messages_limit(timed_messages_t *messages, timed_limits_t limits);

/* How many rows lack something because of the limit. */
uint64_t timed_messages_given_up(const timed_messages_t *messages);

/* Tells it how wrong some host's instants can be. */
void timed_messages_allow_for(timed_messages_t *messages, int64_t clock_error_ns);

/*
 * Ranks' records begin at restarts, before that instant. A message that began before it, or before
 * its sender's restart, may be known in part only. It is followed for the sake of later ones'
 * receives, and gets no row.
 */
void timed_messages_ignore_before(timed_messages_t *messages, int64_t early_ns);

/* It has the rank's fragment join report to it, so free that join first. */
timed_messages_rank_t *timed_messages_add_rank(timed_messages_t *messages,
                                               const timed_status_page_t *page,
                                               timed_fragment_join_t *fragments);

/* Takes a record, after the fragment join has had it. Returns 0 or -ENOMEM. */
int timed_messages_add(timed_messages_rank_t *rank, const timed_record_t *record);

/* Takes a call that the status page shows and no record does yet. It comes before the end. */
void timed_messages_add_unreturned(timed_messages_rank_t *rank, const timed_call_t *call);

/* The rank's records are lost up to some instant, or have ended. Flush its fragments first. */
void timed_messages_lose(timed_messages_rank_t *rank, int64_t until_ns);
void timed_messages_end(timed_messages_rank_t *rank);

/*
 * Returns the next finished row, valid until the next call, or NULL. See timed_queue_next(). Its
 * sites have only their numbers.
 */
timed_message_t *timed_messages_next(timed_messages_t *messages, int64_t overdue_ns);

#endif
