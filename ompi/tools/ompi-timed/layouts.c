#include "layouts.h"

/* clang-format off */
static const placing_t ranks[] = {
    {.name = "job", .priority = 8},
    {.name = "rank", .priority = 1, .always = true},
    {.name = "host", .priority = 3},
    {.name = "pid", .priority = 6},
    {.name = "program", .priority = 7, .is_path = true},
    {.name = "cpus", .priority = 12},
    {.name = "numa", .priority = 16},
    {.name = "pml", .priority = 11},
    {.name = "btls", .priority = 13},
    {.name = "rails", .priority = 9},
    {.name = "state", .priority = 2, .always = true},
    {.name = "cut", .priority = 5},
    {.name = "records", .priority = 10},
    {.name = "lost", .priority = 4, .always = true},
    {.name = "profiled", .priority = 10},
    {.name = "distant_rails", .priority = 14},
    {.name = "max_unexpected", .priority = 15},
    {.name = "cpu_wait_ns", .priority = 17},
    {0},
};

static const placing_t fragments[] = {
    {.name = "rank", .priority = 1, .always = true},
    {.name = "peer", .priority = 2, .always = true},
    {.name = "btl", .priority = 13},
    {.name = "rail", .priority = 10},
    {.name = "op", .priority = 4},
    {.name = "class", .priority = 11},
    {.name = "kind", .priority = 8},
    {.name = "bytes", .priority = 5},
    {.name = "posted_ns", .priority = 6, .always = true},
    {.name = "wire_ns", .priority = 7, .always = true},
    {.name = "wire_source", .priority = 12},
    {.name = "complete_ns", .priority = 3, .always = true},
    {.name = "acked_ns", .priority = 14},
    {.name = "status", .priority = 9},
    {0},
};

static const placing_t messages[] = {
    {.name = "sender", .priority = 1, .always = true},
    {.name = "receiver", .priority = 2, .always = true},
    {.name = "api", .priority = 5},
    {.name = "call", .priority = 20, .unless = "api"},
    {.name = "purpose", .priority = 13},
    {.name = "comm", .priority = 14},
    {.name = "tag", .priority = 12},
    {.name = "bytes", .priority = 4},
    {.name = "protocol", .priority = 15},
    {.name = "issued_ns", .priority = 3, .always = true},
    {.name = "started_ns", .priority = 11},
    {.name = "wire_ns", .priority = 7},
    {.name = "complete_ns", .priority = 6, .always = true},
    {.name = "arrived_ns", .priority = 17},
    {.name = "recv_posted_ns", .priority = 16},
    {.name = "delivered_ns", .priority = 9, .always = true},
    {.name = "site", .priority = 10, .is_path = true},
    {.name = "function", .priority = 19},
    {.name = "recv_site", .priority = 18, .is_path = true},
    {0},
};

static const placing_t calls[] = {
    {.name = "rank", .priority = 1, .always = true},
    {.name = "api", .priority = 2},
    {.name = "call", .priority = 7, .unless = "api"},
    {.name = "comm", .priority = 11},
    {.name = "peer", .priority = 6},
    {.name = "tag", .priority = 12},
    {.name = "bytes", .priority = 8},
    {.name = "begin_ns", .priority = 3, .always = true},
    {.name = "end_ns", .priority = 4, .always = true},
    {.name = "exchange_ns", .priority = 13},
    {.name = "file_ns", .priority = 14},
    {.name = "count", .priority = 10},
    {.name = "estimated", .priority = 10},
    {.name = "site", .priority = 5, .is_path = true},
    {.name = "function", .priority = 9},
    {0},
};

static const placing_t links[] = {
    {.name = "host", .priority = 1, .always = true},
    {.name = "rail", .priority = 2, .always = true},
    {.name = "peer_host", .priority = 3, .always = true},
    {.name = "start_ns", .priority = 4, .always = true},
    {.name = "length_ns", .priority = 13},
    {.name = "sent_bytes", .priority = 5, .always = true},
    {.name = "rate", .priority = 9},
    {.name = "retransmits", .priority = 6, .always = true},
    {.name = "rtt_ns", .priority = 8, .always = true},
    {.name = "foreign_bytes", .priority = 7, .always = true},
    {.name = "received_bytes", .priority = 10},
    {.name = "unacked_bytes", .priority = 14},
    {.name = "drops", .priority = 11},
    {.name = "queue_drops", .priority = 15},
    {.name = "errors", .priority = 12},
    {.name = "port_waits", .priority = 16},
    {0},
};

static const placing_t profile[] = {
    {.name = "rank", .priority = 1},
    {.name = "api", .priority = 2},
    {.name = "site", .priority = 4, .is_path = true},
    {.name = "function", .priority = 7, .is_path = true},
    {.name = "ranks", .priority = 11},
    {.name = "count", .priority = 6, .always = true},
    {.name = "bytes", .priority = 10},
    {.name = "time_ns", .priority = 3, .always = true},
    {.name = "share_ppm", .priority = 5},
    {.name = "mean_ns", .priority = 8},
    {.name = "max_ns", .priority = 9},
    {.name = "estimated", .priority = 10},
    {0},
};
/* clang-format on */

const placing_t *layout_of(timed_table_t table)
{
    static const placing_t in_their_order[] = {{0}};

    switch (table) {
    case TIMED_TABLE_RANKS:
        return ranks;
    case TIMED_TABLE_FRAGMENTS:
        return fragments;
    case TIMED_TABLE_MESSAGES:
        return messages;
    case TIMED_TABLE_CALLS:
        return calls;
    case TIMED_TABLE_PROFILE:
        return profile;
    case TIMED_TABLE_LINKS:
        return links;
    default:
        return in_their_order;
    }
}
