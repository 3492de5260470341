/* The columns of the tables that only a reader has, and a reader's cells for all tables. */
#include "reader/state.h"

#include <errno.h>
#include <math.h>
#include <strings.h>
#include <sys/param.h>

#define MESSAGE_COLUMNS(COLUMN)                                                                    \
    COLUMN(message, TEXT, 12, timed_message_name(&row->message, out->message), true)               \
    COLUMN(sender, RANK, 0, row->message.sender, true)                                             \
    COLUMN(receiver, RANK, 0, row->message.receiver, true)                                         \
    COLUMN(comm, TEXT, 14, row->comm, true)                                                        \
    COLUMN(tag, NUMBER, 0, row->tag, true)                                                         \
    COLUMN(bytes, BYTES, 8, row->bytes, true)                                                      \
    COLUMN(call, TEXT, 13, row->call, true)                                                        \
    COLUMN(protocol, TEXT, 0, timed_protocol_name(row->protocol), true)                            \
    COLUMN(fragments, COUNT, 0, row->fragments, !row->by_order || 0 != row->fragments)             \
    COLUMN(issued_ns, INSTANT, TIMED_INSTANT_WIDTH, row->issued_ns, true)                          \
    COLUMN(started_ns, INSTANT, TIMED_INSTANT_WIDTH, row->started_ns, true)                        \
    COLUMN(wire_ns, INSTANT, TIMED_INSTANT_WIDTH, row->wire_ns, true)                              \
    COLUMN(complete_ns, INSTANT, TIMED_INSTANT_WIDTH, row->complete_ns, true)                      \
    COLUMN(arrived_ns, INSTANT, TIMED_INSTANT_WIDTH, row->arrived_ns, true)                        \
    COLUMN(recv_posted_ns, INSTANT, TIMED_INSTANT_WIDTH, row->recv_posted_ns, true)                \
    COLUMN(delivered_ns, INSTANT, TIMED_INSTANT_WIDTH, row->delivered_ns, true)                    \
    COLUMN(unexpected, NUMBER, 0, row->unexpected, row->unexpected >= 0)                           \
    COLUMN(wire_source, TEXT, 0, timed_wire_source_name(row->wire_source), true)                   \
    COLUMN(rail, TEXT, 6, row->rail, true)                                                         \
    COLUMN(api, TEXT, 13, row->api, true)                                                          \
    COLUMN(function, TEXT, 16, row->function, true)                                                \
    COLUMN(site, TEXT, 16, row->site, true)                                                        \
    COLUMN(recv_site, TEXT, 16, row->recv_site, true)                                              \
    COLUMN(purpose, TEXT, 10, timed_purpose_name(timed_message_purpose(row)), true)
TIMED_DEFINE_COLUMNS(timed_message_columns, timed_message_t, MESSAGE_COLUMNS);

#define GAP_COLUMNS(COLUMN)                                                                        \
    COLUMN(host, TEXT, 8, row->host, true)                                                         \
    COLUMN(rail, TEXT, 6, row->rail, true)                                                         \
    COLUMN(start_ns, INSTANT, TIMED_INSTANT_WIDTH, row->start_ns, true)                            \
    COLUMN(length_ns, DURATION, 11, row->length_ns, true)                                          \
    COLUMN(promised_ns, DURATION, 0, row->promised_ns, true)
TIMED_DEFINE_COLUMNS(timed_gap_columns, timed_gap_t, GAP_COLUMNS);

#define LINK_FIGURE(COLUMN, name, type, width) COLUMN(name, type, width, row->name, row->name >= 0)
#define LINK_COLUMNS(COLUMN)                                                                       \
    COLUMN(host, TEXT, 8, row->host, true)                                                         \
    COLUMN(rail, TEXT, 6, row->rail, true)                                                         \
    COLUMN(peer_host, TEXT, 0, row->peer_host, true)                                               \
    COLUMN(start_ns, INSTANT, TIMED_INSTANT_WIDTH, row->start_ns, true)                            \
    COLUMN(length_ns, DURATION, 0, row->length_ns, true)                                           \
    LINK_FIGURE(COLUMN, sent_bytes, BYTES, 0)                                                      \
    LINK_FIGURE(COLUMN, rate, COUNT, 11)                                                           \
    LINK_FIGURE(COLUMN, retransmits, COUNT, 0)                                                     \
    LINK_FIGURE(COLUMN, rtt_ns, DURATION, 9)                                                       \
    LINK_FIGURE(COLUMN, foreign_bytes, BYTES, 0)                                                   \
    LINK_FIGURE(COLUMN, received_bytes, BYTES, 0)                                                  \
    LINK_FIGURE(COLUMN, segments, COUNT, 0)                                                        \
    LINK_FIGURE(COLUMN, min_rtt_ns, DURATION, 0)                                                   \
    LINK_FIGURE(COLUMN, busy_ns, DURATION, 9)                                                      \
    LINK_FIGURE(COLUMN, window_limited_ns, DURATION, 0)                                            \
    LINK_FIGURE(COLUMN, unacked_bytes, BYTES, 0)                                                   \
    LINK_FIGURE(COLUMN, unsent_bytes, BYTES, 0)                                                    \
    LINK_FIGURE(COLUMN, backoff, COUNT, 0)                                                         \
    LINK_FIGURE(COLUMN, silent_ns, DURATION, 0)                                                    \
    LINK_FIGURE(COLUMN, broken, COUNT, 0)                                                          \
    LINK_FIGURE(COLUMN, speed, COUNT, 11)                                                          \
    LINK_FIGURE(COLUMN, physical, NUMBER, 0)                                                       \
    LINK_FIGURE(COLUMN, rail_sent_bytes, BYTES, 0)                                                 \
    LINK_FIGURE(COLUMN, rail_received_bytes, BYTES, 0)                                             \
    LINK_FIGURE(COLUMN, foreign_sent_bytes, BYTES, 0)                                              \
    LINK_FIGURE(COLUMN, foreign_received_bytes, BYTES, 0)                                          \
    LINK_FIGURE(COLUMN, drops, COUNT, 0)                                                           \
    LINK_FIGURE(COLUMN, queue_drops, COUNT, 0)                                                     \
    LINK_FIGURE(COLUMN, errors, COUNT, 0)                                                          \
    LINK_FIGURE(COLUMN, port_waits, COUNT, 0)
TIMED_DEFINE_COLUMNS(timed_link_columns, timed_link_t, LINK_COLUMNS);

#define PROFILE_COLUMNS(COLUMN)                                                                    \
    COLUMN(api, TEXT, 13, row->api, true)                                                          \
    COLUMN(function, TEXT, 16, row->function, true)                                                \
    COLUMN(site, TEXT, 16, row->site, true)                                                        \
    COLUMN(ranks, COUNT, 0, row->ranks, true)                                                      \
    COLUMN(count, COUNT, 9, row->count, !row->lacks_count)                                         \
    COLUMN(bytes, BYTES, 12, row->bytes, true)                                                     \
    COLUMN(time_ns, DURATION, 12, row->time_ns, true)                                              \
    COLUMN(max_ns, DURATION, 11, row->max_ns, has_calls(row) && !row->lacks_max)                   \
    COLUMN(mean_ns, DURATION, 11, row->time_ns / MAX(row->count, 1), has_calls(row))               \
    COLUMN(share_ppm, NUMBER, 0, share_ppm(row), row->run_ns > 0)                                  \
    COLUMN(rank, RANK, 0, row->rank, true)                                                         \
    COLUMN(estimated, NUMBER, 0, 1, row->estimated)

static bool has_calls(const timed_profile_row_t *row)
{
    return row->count > 0 && !row->lacks_count;
}

static int64_t share_ppm(const timed_profile_row_t *row)
{
    return llround(fmin(1e6 * (double) row->time_ns / (double) MAX(row->run_ns, 1), 1e18));
}

TIMED_DEFINE_COLUMNS(timed_profile_columns, timed_profile_row_t, PROFILE_COLUMNS);

typedef struct {
    const timed_rank_t *rank;
    const timed_rail_lists_t *lists;
    bool recorded;
    bool aligned; /* Its host's clock has been compared with the first host's. */
} rank_row_t;

#define RANK_COLUMNS(COLUMN)                                                                       \
    COLUMN(job, TEXT, 0, row->rank->job, true)                                                     \
    COLUMN(rank, RANK, 0, row->rank->rank, true)                                                   \
    COLUMN(host, TEXT, 0, row->rank->host, true)                                                   \
    COLUMN(pid, NUMBER, 7, (uint32_t) row->rank->pid, true)                                        \
    COLUMN(cpus, TEXT, 0, row->rank->cpus, true)                                                   \
    COLUMN(numa, TEXT, 0, row->rank->numa, true)                                                   \
    COLUMN(btls, TEXT, 9, row->rank->btls, true)                                                   \
    COLUMN(rails, TEXT, 8, row->rank->rails, true)                                                 \
    COLUMN(state, TEXT, 10, timed_state_name(row->rank->state), true)                              \
    COLUMN(records, COUNT, 9, row->rank->records, true)                                            \
    COLUMN(lost, COUNT, 9, row->rank->lost, !row->rank->loss_is_unknown)                           \
    COLUMN(rail_numa, TEXT, 0, row->lists->numa, true)                                             \
    COLUMN(distant_rails, TEXT, 0, row->lists->distant, true)                                      \
    COLUMN(devices, TEXT, 0, row->lists->devices, true)                                            \
    COLUMN(unexpected, COUNT, 0, row->rank->unexpected, row->rank->has_queue)                      \
    COLUMN(max_unexpected, COUNT, 0, row->rank->max_unexpected, row->rank->has_queue)              \
    COLUMN(cut, TEXT, 0, timed_cut_name(row->rank->cut), true)                                     \
    COLUMN(waited_ns, DURATION, 0, row->rank->waited_ns, row->recorded)                            \
    COLUMN(clock_offset_ns, DURATION, 0, row->rank->clock_offset_ns, row->aligned)                 \
    COLUMN(clock_drift_ppb, NUMBER, 0, llround(row->rank->clock_drift * 1e9),                      \
           row->aligned && row->recorded)                                                          \
    COLUMN(clock_error_ns, DURATION, 0, row->rank->clock_error_ns, row->aligned)                   \
    COLUMN(pml, TEXT, 0, row->rank->pml, true)                                                     \
    COLUMN(program, TEXT, 0, row->rank->program, true)                                             \
    COLUMN(world_rank, RANK, 0, row->rank->world_rank, true)                                       \
    COLUMN(cpu_wait_ns, DURATION, 0, row->rank->cpu_wait_ns, row->rank->cpu_wait_ns >= 0)          \
    COLUMN(throttled_ns, DURATION, 0, row->rank->throttled_ns, row->rank->throttled_ns >= 0)       \
    COLUMN(profiled, NUMBER, 0, 1, row->rank->is_profiled)
TIMED_DEFINE_COLUMNS(timed_rank_columns, rank_row_t, RANK_COLUMNS);

static const timed_columns_t *const tables[] = {
    [TIMED_TABLE_RANKS] = &timed_rank_columns,
    [TIMED_TABLE_FRAGMENTS] = &timed_fragment_columns,
    [TIMED_TABLE_MESSAGES] = &timed_message_columns,
    [TIMED_TABLE_CALLS] = &timed_call_columns,
    [TIMED_TABLE_GAPS] = &timed_gap_columns,
    [TIMED_TABLE_PROFILE] = &timed_profile_columns,
    [TIMED_TABLE_LINKS] = &timed_link_columns,
};

const timed_column_t *timed_table_column(timed_table_t table, size_t index)
{
    return (size_t) table < sizeof(tables) / sizeof(tables[0]) && index < tables[table]->count
               ? &tables[table]->columns[index]
               : NULL;
}

int timed_table_find_column(timed_table_t table, const char *name)
{
    const timed_column_t *column;

    for (int index = 0; NULL != (column = timed_table_column(table, index)); index++) {
        if (0 == strcasecmp(name, column->name)) {
            return index;
        }
    }
    return -ENOENT;
}

static timed_row_keys_t message_keys(const timed_message_t *message)
{
    const int64_t sent_ns = 0 != message->issued_ns ? message->issued_ns : message->started_ns;
    const int64_t seen_ns = 0 != message->arrived_ns ? message->arrived_ns : message->delivered_ns;

    return (timed_row_keys_t){.rank = message->message.sender,
                              .peer = message->message.receiver,
                              .begin_ns = 0 != sent_ns ? sent_ns : seen_ns};
}

timed_row_keys_t timed_row_keys(const timed_row_t *row)
{
    switch (row->table) {
    case TIMED_TABLE_RANKS:
        return (timed_row_keys_t){row->rank->rank, TIMED_NO_RANK, row->rank->start_ns};
    case TIMED_TABLE_FRAGMENTS:
        return (timed_row_keys_t){row->fragment->rank, row->fragment->peer,
                                  TIMED_OP_RECV == row->fragment->op ? row->fragment->complete_ns
                                                                     : row->fragment->posted_ns};
    case TIMED_TABLE_MESSAGES:
        return message_keys(row->message);
    case TIMED_TABLE_CALLS:
        return (timed_row_keys_t){row->call->rank, row->call->peer, row->call->begin_ns};
    case TIMED_TABLE_PROFILE:
        return (timed_row_keys_t){row->profile->rank, TIMED_NO_RANK, 0};
    case TIMED_TABLE_LINKS:
        return (timed_row_keys_t){TIMED_NO_RANK, TIMED_NO_RANK, row->link->start_ns};
    default:
        return (timed_row_keys_t){TIMED_NO_RANK, TIMED_NO_RANK, row->gap->start_ns};
    }
}

const timed_cell_t *timed_reader_cells(timed_reader_t *reader, const timed_row_t *row)
{
    if (TIMED_TABLE_RANKS == row->table) {
        const bool recorded = timed_reader_is_recorded(reader);
        const rank_row_t rank
            = {.rank = row->rank,
               .lists = &reader->lists,
               .recorded = recorded,
               .aligned = (recorded || NULL != reader->remote) && row->rank->clock_error_ns >= 0};
        timed_rail_lists_fill(&reader->lists, reader, row->rank->index);
        timed_rank_columns.fill(&rank, &reader->cells);
    } else {
        /* All members of the union are pointers. */
        tables[row->table]->fill(row->fragment, &reader->cells);
    }
    return reader->cells.cells;
}
