#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_totals.h"

#include "opal/timed/map.h"

#include <sys/param.h>

/* A peer that finds this many entries taken, from its own on, is counted among the others. */
#define MAX_PROBES 32

/* The end of the latest loop of polls that counts as a wait. */
static _Atomic int64_t polled_ns;

/* A loop that polls at several sites has a record for each, and its span counts once. */
static int64_t pauses_of(const timed_record_t *record)
{
    const timed_record_spin_t *spin = &record->spin;
    const int64_t counted_ns = atomic_load_explicit(&polled_ns, memory_order_relaxed);

    if (spin->begin_ns >= counted_ns
        && (double) spin->inside_ns
               < TIMED_WAITING_SPIN_SHARE * (double) (record->time_ns - spin->begin_ns)) {
        return 0;
    }
    atomic_store_explicit(&polled_ns, MAX(record->time_ns, counted_ns), memory_order_relaxed);
    return MAX(record->time_ns - MAX(spin->begin_ns, counted_ns), 0) - spin->inside_ns;
}

static void raise_max(_Atomic uint64_t *max_ns, uint64_t time_ns)
{
    for (uint64_t seen_ns = opal_common_timed_total(max_ns);
         time_ns > seen_ns
         && !atomic_compare_exchange_weak_explicit(max_ns, &seen_ns, time_ns, memory_order_relaxed,
                                                   memory_order_relaxed);) {
    }
}

static void add_spin(timed_site_totals_t *site, const timed_record_t *record)
{
    const timed_record_spin_t *spin = &record->spin;

    opal_common_timed_add(&site->count, spin->count);
    opal_common_timed_add(&site->time_ns, (uint64_t) MAX(spin->inside_ns, 0));
    if (spin->count > 1) {
        opal_common_timed_add(&site->other_ns, (uint64_t) pauses_of(record));
    }
    raise_max(&site->max_ns,
              spin->count > 1 ? spin->longest_ns : (uint64_t) MAX(spin->inside_ns, 0));
}

/*
 * An MPI_Sendrecv that was not redirected does not mark its parts: a receive, a send and a wait. No
 * other site has both a receive or a send and those later ones.
 */
static bool continues(const timed_site_totals_t *site, const timed_record_t *record)
{
    const unsigned before = atomic_load_explicit(&site->call, memory_order_relaxed);
    const unsigned call = record->call.call;

    if (0 != (record->flags & (TIMED_CALL_BEGINS | TIMED_CALL_CONTINUES))) {
        return 0 != (record->flags & TIMED_CALL_CONTINUES);
    }
    return (TIMED_CALL_IRECV == before && TIMED_CALL_SEND == call)
           || (TIMED_CALL_WAIT == call
               && (TIMED_CALL_IRECV == before || TIMED_CALL_SEND == before));
}

static void add_call(timed_site_totals_t *site, const timed_record_t *record)
{
    const timed_record_call_t *call = &record->call;
    const timed_role_t role = timed_call_role(call->call);
    uint64_t time_ns = (uint64_t) MAX(record->time_ns - call->begin_ns, 0);

    opal_common_timed_add(&site->bytes[opal_common_timed_call_sends(call->call)], call->bytes);
    opal_common_timed_add(&site->time_ns, time_ns);
    if (continues(site, record)) {
        time_ns += opal_common_timed_total(&site->latest_ns);
    } else {
        opal_common_timed_add(&site->count, 1);
    }
    atomic_store_explicit(&site->latest_ns, time_ns, memory_order_relaxed);
    raise_max(&site->max_ns, time_ns);
    if (TIMED_ROLE_FILE == role) {
        opal_common_timed_add(&site->other_ns, (uint64_t) timed_call_exchange_ns(call));
    } else if (TIMED_ROLE_RUNTIME == role) {
        opal_common_timed_add(
            &site->other_ns,
            (uint64_t) MIN(call->begin_ns - opal_common_timed.ring.page->start_ns, 0));
    }
}

__attribute__((noinline)) void opal_common_timed_totals_add_row(const timed_record_t *record)
{
    const bool is_spin = TIMED_RECORD_SPIN == record->type;
    const uint8_t call = is_spin ? record->spin.call : record->call.call;
    const uint16_t flags = record->flags & TIMED_SITE_FLAGS;
    timed_site_totals_t *site
        = opal_common_timed_totals_of(is_spin ? record->spin.site : record->call.site, call);

    if (flags != (flags & atomic_load_explicit(&site->flags, memory_order_relaxed))) {
        atomic_fetch_or_explicit(&site->flags, flags, memory_order_relaxed);
    }
    if (is_spin) {
        add_spin(site, record);
    } else {
        add_call(site, record);
    }
    /* A reader that acquires this finds the site's name in the table. */
    atomic_store_explicit(&site->call, call, memory_order_release);
}

static timed_peer_totals_t *entry_of(int32_t peer)
{
    const timed_totals_t *totals = &opal_common_timed.ring.totals;
    const uint64_t key = (uint64_t) peer + 1;
    /* Peers come in blocks, which a step of 1 would not get out of. */
    const uint32_t step = (uint32_t) (timed_hash(key) >> 32) | 1;

    for (uint32_t i = 0; peer >= 0 && i < MAX_PROBES; i++) {
        timed_peer_totals_t *entry
            = &totals->peers[((uint32_t) peer + i * step) & (totals->room - 1)];
        uint64_t found = opal_common_timed_total(&entry->key);
        if ((0 == found
             && atomic_compare_exchange_strong_explicit(&entry->key, &found, key,
                                                        memory_order_relaxed, memory_order_relaxed))
            || key == found) {
            return entry;
        }
    }
    return &totals->peers[totals->room];
}

__attribute__((noinline)) void opal_common_timed_totals_add_message(int32_t peer, bool is_sent,
                                                                    uint64_t bytes)
{
    timed_peer_totals_t *entry = entry_of(peer);

    opal_common_timed_add(&entry->messages[is_sent], 1);
    opal_common_timed_add(&entry->bytes[is_sent], bytes);
}
