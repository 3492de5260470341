/* The rank's ring, from the writer's side. */
#ifndef OPAL_COMMON_TIMED_PUBLISH_H
#define OPAL_COMMON_TIMED_PUBLISH_H

#include "opal/mca/common/timed/common_timed_helper.h"
#include "opal/mca/common/timed/common_timed_totals.h"

#pragma GCC visibility push(hidden)

/* A fragment's records. `rndv` is written only if `record` has TIMED_FLAG_RNDV_HEADER. */
typedef struct {
    timed_record_t rndv;
    timed_record_t record;
    _Atomic uint32_t *counted; /* A count of messages that this send has added to, or NULL. */
} opal_common_timed_fragment_t;

/* Makes the ring and says who the rank is. If the file fails, the ring is private memory. */
void opal_common_timed_publish_open(void);
void opal_common_timed_publish_close(void);

/* Whether another thread may write a record at any moment. */
static inline bool opal_common_timed_ring_is_shared(void)
{
    /* Acquires the helper's last records from its change to IDLE. Only we change it from there. */
    return opal_common_timed.threaded
           || OPAL_COMMON_TIMED_WATCH_IDLE
                  != atomic_load_explicit(&opal_common_timed.watch, memory_order_acquire);
}

/* Whether the level is `profile`. */
static inline bool opal_common_timed_keeps_totals(void)
{
    return 0 != opal_common_timed.ring.totals.room;
}

/* Appends records to adjacent slots, or adds them to the totals. */
void opal_common_timed_publish(const timed_record_t *records, unsigned count);

/* Whether a writer must first hurry the helper. */
static inline bool opal_common_timed_ring_is_crowded(void)
{
    /* Pairs with the helper's release of the limit: it has finished with the slots below. */
    return atomic_load_explicit(&opal_common_timed.ring.page->head, memory_order_relaxed)
           >= atomic_load_explicit(&opal_common_timed.wait_limit, memory_order_acquire);
}

/* The same for one, on the path of a small message. The record may stay in registers. */
static inline __attribute__((always_inline)) void
opal_common_timed_publish_inline(const timed_record_t *record)
{
    if (opal_common_timed_keeps_totals()) {
        opal_common_timed_count(record);
    } else if (OPAL_UNLIKELY(opal_common_timed_ring_is_shared()
                             || opal_common_timed_ring_is_crowded())) {
        const timed_record_t copy = timed_record_copy(record);
        opal_common_timed_publish(&copy, 1);
    } else {
        timed_ring_append(&opal_common_timed.ring, record);
    }
}

/* `flag` is TIMED_FLAG_BUSY_BEGIN or TIMED_FLAG_BUSY_END. */
static inline void opal_common_timed_publish_busy(uint8_t route, uint16_t flag, int64_t time_ns)
{
    if (opal_common_timed.recording) {
        opal_common_timed_publish(&(timed_record_t){.type = TIMED_RECORD_BUSY,
                                                    .route = route,
                                                    .flags = flag,
                                                    .peer = TIMED_NO_RANK,
                                                    .time_ns = time_ns},
                                  1);
    }
}

static inline void opal_common_timed_publish_fragment(opal_common_timed_fragment_t *fragment)
{
    if (!opal_common_timed.recording) {
        return;
    }
    if (OPAL_LIKELY(0 == (fragment->record.flags & TIMED_FLAG_RNDV_HEADER))) {
        opal_common_timed_publish_inline(&fragment->record);
        return;
    }
    fragment->rndv.type = TIMED_RECORD_RNDV_HEADER;
    fragment->rndv.time_ns = fragment->record.time_ns;
    opal_common_timed_publish((const timed_record_t[]){fragment->rndv, fragment->record}, 2);
}

#pragma GCC visibility pop

#endif
