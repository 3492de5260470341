/* Follows ob1's rendezvous steps in one rank's records, to name each fragment's message. */
#ifndef TIMED_LINKS_H
#define TIMED_LINKS_H

#include "opal/timed/map.h"
#include "opal/timed/record.h"
#include "opal/timed/tree.h"

/* Zeroed, it knows of no rendezvous. */
typedef struct {
    timed_map_t tokens;
    timed_map_t offers;  /* The RGETs that arrived and have not been answered, by message. */
    timed_tree_t places; /* Those that have bytes left, by where their next get would start. */
    uint64_t offered;
} timed_links_t;

static inline uint64_t timed_message_key(const timed_message_id_t *id)
{
    uint64_t pair = (uint64_t) (uint32_t) id->sender << 32 | (uint32_t) id->receiver;
    return timed_hash(timed_hash(pair)) + ((uint64_t) id->comm << 32 | id->seq);
}

/*
 * Sets the row's message, and its peer if only the message tells. `step` may be NULL.
 * Returns 0 or -ENOMEM.
 */
int timed_links_resolve(timed_links_t *links, const timed_record_t *record,
                        const timed_record_step_t *step, timed_fragment_t *row);

/* The BTL refused this row's put or get at `address`, and ob1 will try again. Returns as above. */
int timed_links_refused(timed_links_t *links, uint64_t address, const timed_fragment_t *row);

void timed_links_clear(timed_links_t *links);

#endif
