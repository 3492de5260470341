/* At the level `profile`, records are added to the totals of opal/timed/totals.h and dropped. */
#ifndef OPAL_COMMON_TIMED_TOTALS_H
#define OPAL_COMMON_TIMED_TOTALS_H

#include "opal/mca/common/timed/common_timed_state.h"
#include "opal/timed/call_names.h"

#pragma GCC visibility push(hidden)

/* These two do all that the inline functions below do, in any case. */
void opal_common_timed_totals_add_row(const timed_record_t *record);
void opal_common_timed_totals_add_message(int32_t peer, bool is_sent, uint64_t bytes);

static inline uint64_t opal_common_timed_total(const _Atomic uint64_t *total)
{
    return atomic_load_explicit(total, memory_order_relaxed);
}

/* For a rank that has one thread. */
static inline void opal_common_timed_raise(_Atomic uint64_t *total, uint64_t amount)
{
    atomic_store_explicit(total, opal_common_timed_total(total) + amount, memory_order_relaxed);
}

static inline timed_site_totals_t *opal_common_timed_totals_of(unsigned site, uint8_t call)
{
    const timed_totals_t *totals = &opal_common_timed.ring.totals;

    return &totals->sites[OPAL_LIKELY(site - 1 < totals->room) ? TIMED_UNSITED_TOTALS - 1 + site
                                                               : call];
}

static inline bool opal_common_timed_call_sends(unsigned call)
{
    return call >= TIMED_CALL_SEND && call <= TIMED_CALL_START_SEND;
}

static inline void opal_common_timed_count_message(int32_t peer, bool is_sent, uint64_t bytes)
{
    const timed_totals_t *totals = &opal_common_timed.ring.totals;
    timed_peer_totals_t *entry = &totals->peers[(uint32_t) peer & (totals->room - 1)];

    if (OPAL_UNLIKELY((uint64_t) (uint32_t) peer + 1 != opal_common_timed_total(&entry->key)
                      || opal_common_timed.threaded)) {
        opal_common_timed_totals_add_message(peer, is_sent, bytes);
        return;
    }
    opal_common_timed_raise(&entry->messages[is_sent], 1);
    opal_common_timed_raise(&entry->bytes[is_sent], bytes);
}

static inline void opal_common_timed_count_call(const timed_record_t *record)
{
    const uint8_t call = record->call.call;
    const uint64_t time_ns = (uint64_t) (record->time_ns - record->call.begin_ns);
    timed_site_totals_t *site = opal_common_timed_totals_of(record->call.site, call);

    if (OPAL_UNLIKELY(call != atomic_load_explicit(&site->call, memory_order_relaxed)
                      || time_ns > opal_common_timed_total(&site->max_ns)
                      || 0 != (record->flags & TIMED_SITE_FLAGS) || call >= TIMED_CALL_INIT
                      || opal_common_timed.threaded)) {
        const timed_record_t copy = timed_record_copy(record);
        opal_common_timed_totals_add_row(&copy);
        return;
    }
    opal_common_timed_raise(&site->count, 1);
    opal_common_timed_raise(&site->bytes[opal_common_timed_call_sends(call)], record->call.bytes);
    opal_common_timed_raise(&site->time_ns, time_ns);
}

/* It takes any record. It needs no DONE's instant, and no record's `comm`, `tag` or `seq`. */
static inline void opal_common_timed_count(const timed_record_t *record)
{
    const bool has_taken
        = TIMED_CALL_IS_COMPLETE
          == (record->flags & (TIMED_CALL_IS_COMPLETE | TIMED_CALL_HAS_NO_MESSAGE));

    if (TIMED_RECORD_CALL == record->type) {
        const uint8_t call = record->call.call;
        if (0 == (record->flags & (TIMED_CALL_IS_NESTED | TIMED_CALL_IS_UNLISTED))) {
            opal_common_timed_count_call(record);
        }
        if (opal_common_timed_call_sends(call)) {
            if (OPAL_LIKELY(0 == (record->flags & TIMED_CALL_HAS_NO_MESSAGE))) {
                opal_common_timed_count_message(record->peer, true, record->call.bytes);
            }
        } else if ((TIMED_CALL_RECV == call || TIMED_CALL_MRECV == call) && has_taken) {
            opal_common_timed_count_message(record->peer, false, record->call.bytes);
        }
    } else if (TIMED_RECORD_DONE == record->type && has_taken) {
        opal_common_timed_count_message(record->peer, false, record->call.bytes);
    } else if (TIMED_RECORD_SPIN == record->type) {
        opal_common_timed_totals_add_row(record);
    }
}

#pragma GCC visibility pop

#endif
