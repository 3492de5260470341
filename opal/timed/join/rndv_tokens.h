/* Follows ob1's rendezvous steps in one rank's records, to name each fragment's message. */
#ifndef TIMED_RNDV_TOKENS_H
#define TIMED_RNDV_TOKENS_H

#include "opal/timed/map.h"
#include "opal/timed/record.h"
#include "opal/timed/tree.h"

/* Zeroed, it knows of no rendezvous. */
typedef struct {
    timed_map_t map;
    timed_map_t offers;  /* The RGETs that arrived and have not been answered, by message. */
    timed_tree_t places; /* Those that have bytes left, by where their next get would start. */
    uint64_t offered;
} timed_rndv_tokens_t;

static inline uint64_t timed_message_key(const timed_message_id_t *id)
{
    uint64_t pair = (uint64_t) (uint32_t) id->sender << 32 | (uint32_t) id->receiver;
    return timed_hash(timed_hash(pair)) + ((uint64_t) id->comm << 32 | id->seq);
}

/*
 * Sets the row's message, and its peer if only the message tells. `rndv` may be NULL.
 * Returns 0 or -ENOMEM.
 */
int timed_rndv_tokens_resolve(timed_rndv_tokens_t *tokens, const timed_record_t *record,
                              const timed_record_rndv_t *rndv, timed_fragment_t *row);

/* The BTL refused this row's put or get at `address`, and ob1 will try again. Returns as above. */
int timed_rndv_tokens_refused(timed_rndv_tokens_t *tokens, uint64_t address,
                              const timed_fragment_t *row);

void timed_rndv_tokens_clear(timed_rndv_tokens_t *tokens);

#endif
