/*
 * How the observers of ucx's and cm's transports time and record a fragment. These read a record
 * only field by field, so one whose address goes nowhere else never leaves the registers.
 */
#ifndef OMPI_HOOK_TIMED_OFFLOAD_FRAGMENT_H
#define OMPI_HOOK_TIMED_OFFLOAD_FRAGMENT_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/pml.h"

#pragma GCC visibility push(hidden)

/* A caller's `flatten` does not reach into what it has from another file. */
#define OMPI_HOOK_TIMED_OFFLOAD_INLINE static inline __attribute__((always_inline))

/* When a fragment was posted. */
typedef struct {
    int64_t ns;
    bool is_shared; /* That is its call's own reading of the clock. */
} ompi_hook_timed_offload_posting_t;

/* Returns the beginning of the MPI call, if it offers that and no other fragment has come first. */
OMPI_HOOK_TIMED_OFFLOAD_INLINE int64_t ompi_hook_timed_offload_take_shared_reading(void)
{
    const int64_t began_ns = opal_common_timed.began_ns;

    if (0 != began_ns) {
        opal_common_timed.began_ns = 0;
    }
    return began_ns;
}

OMPI_HOOK_TIMED_OFFLOAD_INLINE ompi_hook_timed_offload_posting_t
ompi_hook_timed_offload_posting(const opal_common_timed_route_t *route, bool may_share)
{
    const int64_t began_ns = ompi_hook_timed_offload_take_shared_reading();

    if (may_share && 0 != began_ns && !route->network) {
        return (ompi_hook_timed_offload_posting_t){began_ns, true};
    }
    return (ompi_hook_timed_offload_posting_t){opal_common_timed_route_now_ns(route), false};
}

OMPI_HOOK_TIMED_OFFLOAD_INLINE void ompi_hook_timed_offload_publish(const timed_record_t *record)
{
    const timed_record_fragment_t *fragment = &record->fragment;
    const uint32_t what = fragment->op | fragment->kind << 8 | fragment->class_ << 16
                          | (uint32_t) fragment->awaits << 24;

    if (opal_common_timed.recording) {
        opal_common_timed_publish_inline(
            &(timed_record_t){.head = timed_record_head(TIMED_RECORD_FRAGMENT, record->route,
                                                        record->flags, record->peer),
                              .time_ns = record->time_ns,
                              .words = {fragment->bytes, fragment->stream_end,
                                        timed_halves(fragment->key, fragment->took_ns),
                                        timed_halves(fragment->comm, fragment->seq),
                                        timed_halves(fragment->header_bytes, what)}});
    }
}

OMPI_HOOK_TIMED_OFFLOAD_INLINE void
ompi_hook_timed_offload_publish_outcome(uint8_t route, int32_t peer, uint32_t key, uint16_t flags,
                                        int64_t posted_ns, int64_t now_ns)
{
    if (opal_common_timed.recording) {
        opal_common_timed_publish_inline(
            &(timed_record_t){.head = timed_record_head(TIMED_RECORD_OUTCOME, route, flags, peer),
                              .time_ns = now_ns,
                              .words = {(uint64_t) posted_ns, key}});
    }
}

/* Records the end of a send, in the send's own record if that has yet to be written. */
OMPI_HOOK_TIMED_OFFLOAD_INLINE void ompi_hook_timed_offload_publish_end(timed_record_t *record,
                                                                        bool is_published,
                                                                        uint16_t flags,
                                                                        int64_t now_ns)
{
    const bool is_one = !is_published && OPAL_LIKELY(now_ns - record->time_ns <= UINT32_MAX);

    if (is_one) {
        record->flags |= flags;
        record->fragment.took_ns = (uint32_t) (now_ns - record->time_ns);
    }
    if (!is_published) {
        ompi_hook_timed_offload_publish(record);
    }
    if (!is_one) {
        ompi_hook_timed_offload_publish_outcome(record->route, record->peer, record->fragment.key,
                                                flags, record->time_ns, now_ns);
    }
}

#pragma GCC visibility pop

#endif
