/* The header that begins each of ob1's messages, and the number that it stands for. */
#ifndef OMPI_HOOK_TIMED_OB1_HEADER_H
#define OMPI_HOOK_TIMED_OB1_HEADER_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ob1.h"
#include "opal/mca/btl/btl.h"

/* A BTL tag of ob1's is also its header's first byte. */
enum {
    TAG_MATCH = MCA_BTL_TAG_PML + 1,
    TAG_RNDV,
    TAG_RGET,
    TAG_ACK,
    TAG_FRAG = MCA_BTL_TAG_PML + 6,
    TAG_PUT = MCA_BTL_TAG_PML + 8,
    TAG_FIN,
    TAG_CID,
};

enum {
    CID_BYTES = TIMED_CID_HEADER_BYTES,
    CID_AT = 8,
    MATCH_INDEX_AT = 2,
    MATCH_SOURCE_AT = 4,
    MATCH_TAG_AT = 8,
    MATCH_SEQ_AT = 12,
    /* In the other headers, padding only fills the holes that alignment leaves anyway. */
    RGET_PADDING = OMPI_HOOK_TIMED_OB1_PADS_HEADERS ? 8 : 0,
};

/* Fields may be unaligned. */
static inline uint64_t field(const char *header, size_t at, size_t bytes)
{
    uint64_t value = 0;
    if (0 != at) {
        memcpy(&value, header + at, bytes);
    }
    return value;
}

/*
 * A header has 16 bits of its message's number. ob1 defers sends when it lacks buffers, and later
 * ones may overtake them by any distance that the receiver can tell apart. So an arrival is the
 * first with those bits that ob1 has yet to match.
 */
static inline uint32_t number_arrival(ompi_hook_timed_traffic_t *traffic,
                                      const ompi_hook_timed_ob1_peer_t *peer, uint16_t seq)
{
    /* Acquire and release, so that ob1's number is never older than the one that we widen it by. */
    uint32_t next = atomic_load_explicit(&traffic->next_arrival, memory_order_acquire);

    if (OPAL_LIKELY(NULL != peer)) {
        next = ompi_hook_timed_widen_up(
            next, atomic_load_explicit(&peer->next_arrival, memory_order_relaxed));
        atomic_store_explicit(&traffic->next_arrival, next, memory_order_release);
    }
    return ompi_hook_timed_widen_up(next, seq);
}

#endif
