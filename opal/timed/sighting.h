/*
 * Hosts' clocks are aligned by pairs of records, one at each end, of which the receiver's must have
 * come later. Under ob1 they are a first fragment's. Under another PML they are the nth send to a
 * peer and the nth message taken from it, where the two tallies are equal.
 */
#ifndef TIMED_SIGHTING_H
#define TIMED_SIGHTING_H

#include "opal/timed/call_names.h"
#include "opal/timed/record.h"

typedef struct {
    int64_t time_ns;
    uint32_t comm;
    uint32_t seq;
    uint32_t tag_sum;
    bool arrived;
} timed_sighting_t;

/* Returns whether the record is one of such a pair. */
static inline bool timed_sighting_of(const timed_record_t *record, timed_sighting_t *sighting)
{
    if (TIMED_RECORD_FRAGMENT == record->type) {
        *sighting = (timed_sighting_t){.time_ns = record->time_ns,
                                       .comm = record->fragment.comm,
                                       .seq = record->fragment.seq,
                                       .arrived = TIMED_OP_RECV == record->fragment.op};
        return 0 != sighting->comm && 0 == (record->flags & TIMED_FLAG_FOREIGN);
    }
    if (TIMED_CALL_IS_TALLIED
            != (record->flags & (TIMED_CALL_IS_TALLIED | TIMED_CALL_HAS_NO_MESSAGE))
        || (TIMED_RECORD_CALL != record->type && TIMED_RECORD_DONE != record->type)) {
        return false;
    }
    const timed_record_call_t *call = &record->call;
    const timed_role_t role = timed_call_role(call->call);
    const bool sends = TIMED_ROLE_SEND == role || TIMED_ROLE_SEND_START == role;

    *sighting = (timed_sighting_t){.time_ns = sends ? call->begin_ns : record->time_ns,
                                   .comm = call->comm,
                                   .seq = sends ? (uint16_t) call->seq : call->found_seq,
                                   .tag_sum = call->tag_sum,
                                   .arrived = !sends};
    return sends || 0 != (record->flags & TIMED_CALL_IS_COMPLETE);
}

#endif
