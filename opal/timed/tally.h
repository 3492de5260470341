/*
 * What a rank counts under a PML that shows no sequence number.
 *
 * MPI's rule of order pairs the nth receive of a sender and tag with the nth such send. A reader
 * that has missed records cannot count them. So for each communicator and peer, a rank keeps a
 * tally of what it has sent and one of what it has taken: a count, and a sum of the tags' hashes.
 * Where the two ends' tallies are equal, exactly the messages up to there have been taken.
 */
#ifndef TIMED_TALLY_H
#define TIMED_TALLY_H

#include "opal/timed/map.h"
#include "opal/timed/record.h"

/* The count is the low half and the sum the high one, so that one addition serves both. */
typedef uint64_t timed_tally_t;

/* What a message adds to its tally. */
static inline timed_tally_t timed_tally_step(int32_t tag)
{
    return (timed_hash(timed_hash((uint32_t) tag)) >> 32 | 1) << 32 | 1;
}

/* Add this for a send that was counted and then failed, so that the ends never seem to agree. */
#define TIMED_TALLY_SPOILED (UINT64_C(0x9e3779b9) << 32)

/* Each takes the tally with the record's own message in it, and writes whole words: a send's
 * `seq`, a receive's `found_seq` and `rivals`, and the `tag_sum` of both. */
static inline void timed_tally_note_sent(timed_record_t *record, timed_tally_t tally)
{
    timed_record_add_flags(record, TIMED_CALL_IS_TALLIED);
    record->words[3] = timed_halves(record->call.request, (uint32_t) tally);
    record->words[4] = timed_halves((uint32_t) (tally >> 32), (uint32_t) (record->words[4] >> 32));
}

static inline void timed_tally_note_taken(timed_record_t *record, timed_tally_t tally,
                                          uint32_t rivals)
{
    const uint16_t call_and_cause = (uint16_t) (record->words[4] >> 32);

    record->head
        = timed_record_head(record->type, rivals < UINT8_MAX ? (uint8_t) rivals : UINT8_MAX,
                            record->flags | TIMED_CALL_IS_TALLIED, record->peer);
    record->words[4]
        = timed_halves((uint32_t) (tally >> 32), call_and_cause | (uint32_t) tally << 16);
}

/*
 * A receive that was posted earlier may hold an earlier message and complete later. So a rank also
 * counts its open nonblocking receives, in a table of this many, by the envelope that they were
 * posted with. The peer is a world rank or TIMED_NO_RANK, and the tag may be TIMED_NO_TAG.
 */
#define TIMED_POSTED_SLOTS 1024

static inline uint64_t timed_envelope_key(uint32_t comm, int32_t peer, int32_t tag)
{
    return timed_hash((uint64_t) comm << 32 | (uint32_t) peer) + (uint32_t) tag;
}

static inline uint32_t timed_posted_slot(uint32_t comm, int32_t peer, int32_t tag)
{
    return (uint32_t) (timed_hash(timed_envelope_key(comm, peer, tag)) >> 32) % TIMED_POSTED_SLOTS;
}

/* The peer or any, each with the tag or any. MPI_ANY_TAG does not match MPI's own tags. */
static inline int timed_envelopes_that_fit(int32_t tag)
{
    return tag < 0 ? 2 : 4;
}

/* The open receives in the slots that the record's message fits. Its own is no longer open. */
static inline uint32_t timed_rivals(const uint32_t *posted, const timed_record_t *record)
{
    const int envelopes = timed_envelopes_that_fit(record->call.tag);
    uint32_t count = 0;

#pragma GCC unroll 4
    for (int i = 0; i < envelopes; i++) {
        count += __atomic_load_n(&posted[timed_posted_slot(
                                     record->call.comm, 0 != (i & 1) ? TIMED_NO_RANK : record->peer,
                                     0 != (i & 2) ? TIMED_NO_TAG : record->call.tag)],
                                 __ATOMIC_RELAXED);
    }
    return count;
}

#endif
