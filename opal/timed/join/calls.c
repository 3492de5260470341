#include "opal/timed/join/calls.h"

#include "opal/timed/call_names.h"

static bool is_collective(uint8_t call, uint16_t flags)
{
    switch (call) {
    case TIMED_CALL_WIN_CREATE:
    case TIMED_CALL_WIN_ALLOCATE:
    case TIMED_CALL_WIN_ALLOCATE_SHARED:
    case TIMED_CALL_WIN_CREATE_DYNAMIC:
    case TIMED_CALL_WIN_FENCE:
    case TIMED_CALL_WIN_FREE:
    case TIMED_CALL_FILE_OPEN:
    case TIMED_CALL_FILE_SET_VIEW:
    case TIMED_CALL_FINALIZE:
        return true;
    case TIMED_CALL_COMM_CREATE_GROUP:
    case TIMED_CALL_COMM_IDUP:
    case TIMED_CALL_COMM_IDUP_WITH_INFO:
        return false;
    default:
        break;
    }
    const timed_role_t role = timed_call_role(call);

    /* A rank may be left alone with the file when the others have returned. */
    return TIMED_ROLE_COLLECTIVE == role || TIMED_ROLE_COMMUNICATOR == role
           || ((TIMED_ROLE_FILE == role || TIMED_ROLE_FILE_CONTROL == role)
               && 0 != (flags & TIMED_CALL_IS_EXCHANGING));
}

static timed_call_t row_of(int32_t rank, int32_t peer, uint8_t call, uint16_t flags)
{
    return (timed_call_t){.rank = rank,
                          .peer = peer,
                          .call = timed_call_name(call),
                          .role = timed_call_role(call),
                          .remote = 0 != (flags & TIMED_CALL_IS_REMOTE),
                          .count = 1,
                          .api = "",
                          .function = "",
                          .site = "",
                          .collective = is_collective(call, flags),
                          .continues = 0 != (flags & TIMED_CALL_CONTINUES),
                          .is_loose = 0 == (flags & (TIMED_CALL_BEGINS | TIMED_CALL_CONTINUES))};
}

bool timed_call_from_record(int32_t rank, const timed_record_t *record, timed_call_t *row)
{
    if (TIMED_RECORD_SPIN == record->type) {
        *row = row_of(rank, record->peer, record->spin.call, record->flags);
        row->comm_id = record->spin.comm;
        row->tag = record->spin.tag;
        row->begin_ns = record->spin.begin_ns;
        row->count = record->spin.count;
        row->inside_ns = record->spin.inside_ns;
        row->longest_ns = record->spin.longest_ns;
        row->site_number = record->spin.site;
        row->estimated = 0 != (record->flags & TIMED_CALL_IS_ESTIMATED);
        row->found = 0 != (record->flags & TIMED_CALL_IS_COMPLETE);
    } else if (TIMED_RECORD_CALL == record->type
               && 0 == (record->flags & (TIMED_CALL_IS_NESTED | TIMED_CALL_IS_UNLISTED))) {
        *row = row_of(rank, record->peer, record->call.call, record->flags);
        row->comm_id = record->call.comm;
        row->tag = record->call.tag;
        row->bytes = record->call.bytes;
        row->begin_ns = record->call.begin_ns;
        row->inside_ns = (int64_t) ((uint64_t) record->time_ns - (uint64_t) row->begin_ns);
        row->site_number = record->call.site;
        if (TIMED_ROLE_FILE == row->role) {
            const int64_t exchange_ns = timed_call_exchange_ns(&record->call);
            row->exchange_ns = exchange_ns < 0 || exchange_ns > row->inside_ns ? 0 : exchange_ns;
        }
        if ((TIMED_ROLE_SEND == row->role || TIMED_ROLE_SEND_START == row->role)
            && 0 == (record->flags & TIMED_CALL_HAS_NO_MESSAGE)) {
            row->message = (timed_message_id_t){rank, row->peer, row->comm_id, record->call.seq};
        }
    } else {
        return false;
    }
    row->end_ns = record->time_ns;
    return true;
}

bool timed_call_from_activity(int32_t rank, const timed_activity_t *activity, timed_call_t *row)
{
    const uint64_t what = activity->what;
    const uint64_t where = activity->where;

    *row = row_of(rank, (int32_t) (what >> 32), (uint8_t) what, (uint16_t) (what >> 8));
    row->comm_id = (uint32_t) where;
    row->tag = (int32_t) (where >> 32);
    row->bytes = activity->bytes;
    row->begin_ns = activity->since_ns;
    row->site_number = activity->site;
    return 0 != row->begin_ns;
}
