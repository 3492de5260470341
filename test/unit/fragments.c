#include "opal/timed/join/fragments.h"
#include "test/unit/unit.h"

#include <string.h>

enum {
    KERNEL = 1 << TIMED_STAMP_KERNEL,
    ACK = 1 << TIMED_STAMP_ACK,
    NIC = 1 << TIMED_STAMP_NIC,
    TOOK_NS = 5,
};

static const timed_route_t routes[TIMED_MAX_ROUTES]
    = {{.btl = "tcp", .rail = "eth0"}, {.btl = "tcp", .rail = "eth1"}};
static timed_fragment_queue_t *queue;
static timed_fragment_join_t *join;

/* The socket of the records that follow. */
static uint8_t route;
static int32_t peer;

static void start(void)
{
    timed_fragment_join_free(join);
    timed_fragment_queue_free(queue);
    REQUIRE(NULL != (queue = timed_fragment_queue_new()));
    REQUIRE(NULL != (join = timed_fragment_join_new(queue, 3, routes)));
    route = 0;
    peer = 1;
}

static void add(timed_record_t record)
{
    record.route = route;
    record.peer = peer;
    REQUIRE(0 == timed_fragment_join_add(join, &record));
}

static void post(int64_t time_ns, uint16_t flags, uint32_t key, uint64_t end, uint8_t awaits)
{
    add((timed_record_t){
        .type = TIMED_RECORD_FRAGMENT,
        .flags = flags,
        .time_ns = time_ns,
        .fragment
        = {.bytes = 22, .stream_end = end, .key = key, .took_ns = TOOK_NS, .awaits = awaits}});
}

/* A fragment that the socket took at once. */
static void wrote(int64_t time_ns, uint64_t end, uint8_t awaits)
{
    post(time_ns, TIMED_FLAG_COMPLETE, 0, end, awaits);
}

static void outcome(int64_t time_ns, uint16_t flags, uint32_t key, int64_t posted_ns)
{
    add((timed_record_t){.type = TIMED_RECORD_OUTCOME,
                         .flags = flags,
                         .time_ns = time_ns,
                         .outcome = {.posted_ns = posted_ns, .key = key}});
}

static void stamp(int64_t time_ns, timed_stamp_t kind, uint64_t end, uint16_t flags)
{
    add((timed_record_t){.type = TIMED_RECORD_STAMP,
                         .flags = flags,
                         .time_ns = time_ns,
                         .stamp = {.stream_end = end, .stamp = kind}});
}

static timed_fragment_t row;

/* Takes the next row, which stays in `row`. */
#define EXPECT(posted, source, wire)                                                               \
    do {                                                                                           \
        const timed_fragment_t *next = timed_fragment_queue_next(queue, 0);                        \
        CU_ASSERT_PTR_NOT_NULL(next);                                                              \
        row = NULL == next ? (timed_fragment_t){0} : *next;                                        \
        EQUAL(posted, row.posted_ns);                                                              \
        EQUAL(source, row.wire_source);                                                            \
        EQUAL(wire, row.wire_ns);                                                                  \
    } while (0)
#define EXPECT_NO_ROW() CU_ASSERT_PTR_NULL(timed_fragment_queue_next(queue, 0))

static void a_fragment_waits_for_its_own_stamp(void)
{
    start();
    wrote(10, 100, KERNEL);
    stamp(15, TIMED_STAMP_KERNEL, 99, 0); /* A partial write. */
    EXPECT_NO_ROW();
    stamp(20, TIMED_STAMP_KERNEL, 100, 0);
    EXPECT(10, TIMED_WIRE_KERNEL, 20);
    EQUAL(3, row.rank);
    EQUAL(1, row.peer);
    EQUAL(22, row.bytes);
    EQUAL(10 + TOOK_NS, row.complete_ns);
    EQUAL(0, row.acked_ns);
    EQUAL(TIMED_STATUS_OK, row.status);
    CU_ASSERT(routes[0].rail == row.rail && routes[0].btl == row.btl);
    EXPECT_NO_ROW();
}

static void fragments_that_left_together_share_a_stamp(void)
{
    start();
    wrote(10, 100, KERNEL);
    wrote(11, 200, KERNEL);
    wrote(12, 300, KERNEL);
    stamp(20, TIMED_STAMP_KERNEL, 250, 0);
    EXPECT(10, TIMED_WIRE_KERNEL, 20);
    EXPECT(11, TIMED_WIRE_KERNEL, 20);
    EXPECT_NO_ROW();
}

static void a_stamp_that_may_follow_dropped_ones_is_a_bound_for_all_but_its_own(void)
{
    start();
    wrote(10, 100, KERNEL);
    wrote(11, 200, KERNEL);
    stamp(20, TIMED_STAMP_KERNEL, 200, TIMED_FLAG_MAYBE_DROPPED);
    EXPECT(10, TIMED_WIRE_BOUND, 20);
    EXPECT(11, TIMED_WIRE_KERNEL, 20);
}

static void a_stamp_too_far_on_is_a_bound(void)
{
    start();
    wrote(10, 99, KERNEL);
    wrote(11, 100, KERNEL);
    stamp(20, TIMED_STAMP_KERNEL, 100 + 65536, 0);
    EXPECT(10, TIMED_WIRE_BOUND, 20);
    EXPECT(11, TIMED_WIRE_KERNEL, 20);
}

static void an_inexact_stamp_is_a_bound(void)
{
    start();
    wrote(10, 100, KERNEL | ACK);
    stamp(20, TIMED_STAMP_KERNEL, 100, TIMED_FLAG_INEXACT);
    stamp(30, TIMED_STAMP_ACK, 100, TIMED_FLAG_INEXACT);
    EXPECT(10, TIMED_WIRE_BOUND, 20);
    EQUAL(0, row.acked_ns);
}

static void settling_bounds_only_what_has_no_stamp(void)
{
    start();
    wrote(10, 100, KERNEL | ACK);
    wrote(11, 200, KERNEL | ACK);
    wrote(12, 300, KERNEL | ACK);
    stamp(20, TIMED_STAMP_KERNEL, 100, 0);
    stamp(30, TIMED_STAMP_SETTLED, 200, 0);
    EXPECT(10, TIMED_WIRE_KERNEL, 20);
    EXPECT(11, TIMED_WIRE_BOUND, 30);
    EQUAL(0, row.acked_ns);
    EXPECT_NO_ROW();
}

static void closing_invents_nothing_and_a_new_socket_starts_afresh(void)
{
    start();
    wrote(10, 100, KERNEL);
    stamp(20, TIMED_STAMP_CLOSED, INT64_MAX, 0);
    EXPECT(10, TIMED_WIRE_NONE, 0);
    wrote(30, 50, KERNEL);
    stamp(40, TIMED_STAMP_KERNEL, 50, 0);
    EXPECT(30, TIMED_WIRE_KERNEL, 40);
}

static void numbered_sockets_of_one_peer_stay_apart_and_their_offsets_wrap(void)
{
    const uint64_t one = timed_socket_number(5);
    const uint64_t other = timed_socket_number(6);
    const uint64_t lap = UINT64_C(1) << TIMED_STREAM_BITS;

    start();
    wrote(10, timed_stream_end(one, lap - 10), KERNEL);
    wrote(11, timed_stream_end(one, lap + 10), KERNEL);
    wrote(12, timed_stream_end(other, 5), KERNEL);
    peer = TIMED_NO_RANK;
    stamp(20, TIMED_STAMP_KERNEL, timed_stream_end(other, 100), 0);
    stamp(30, TIMED_STAMP_KERNEL, timed_stream_end(one, lap - 10), 0);
    EXPECT(10, TIMED_WIRE_KERNEL, 30);
    EXPECT_NO_ROW();
    stamp(40, TIMED_STAMP_KERNEL, timed_stream_end(one, lap + 10), 0);
    EXPECT(11, TIMED_WIRE_KERNEL, 40);
    EXPECT(12, TIMED_WIRE_KERNEL, 20);
}

static void an_acknowledgement_is_awaited_and_never_guessed(void)
{
    start();
    wrote(10, 100, KERNEL | ACK);
    wrote(11, 200, KERNEL | ACK);
    stamp(20, TIMED_STAMP_KERNEL, 200, 0);
    EXPECT_NO_ROW();
    stamp(30, TIMED_STAMP_ACK, 200, TIMED_FLAG_MAYBE_DROPPED);
    EXPECT(10, TIMED_WIRE_KERNEL, 20);
    EQUAL(0, row.acked_ns);
    EXPECT(11, TIMED_WIRE_KERNEL, 20);
    EQUAL(30, row.acked_ns);
}

static void a_nic_stamp_serves_only_its_own_packet(void)
{
    start();
    wrote(10, 100, KERNEL | NIC);
    wrote(11, 200, KERNEL | NIC);
    wrote(12, 300, KERNEL | NIC);
    stamp(20, TIMED_STAMP_KERNEL, 100, 0);
    stamp(21, TIMED_STAMP_KERNEL, 300, 0);
    stamp(25, TIMED_STAMP_NIC, 300, 0);
    EXPECT(10, TIMED_WIRE_KERNEL, 20);
    EXPECT(11, TIMED_WIRE_NIC, 25);
    EXPECT(12, TIMED_WIRE_NIC, 25);

    wrote(30, 400, KERNEL | NIC);
    stamp(45, TIMED_STAMP_NIC, 400, 0);
    stamp(40, TIMED_STAMP_KERNEL, 400, 0);
    EXPECT(30, TIMED_WIRE_NIC, 45);
}

static void the_queue_s_stamp_stands_only_if_the_driver_gives_none(void)
{
    start();
    wrote(10, 100, KERNEL);
    stamp(20, TIMED_STAMP_QUEUED, 100, 0);
    EXPECT_NO_ROW();
    stamp(25, TIMED_STAMP_KERNEL, 100, 0);
    EXPECT(10, TIMED_WIRE_KERNEL, 25);

    wrote(30, 200, KERNEL);
    wrote(31, 300, KERNEL);
    stamp(40, TIMED_STAMP_QUEUED, 300, 0);
    stamp(45, TIMED_STAMP_LEFT, 250, 0);
    EXPECT(30, TIMED_WIRE_QUEUED, 40);
    EXPECT_NO_ROW();
    stamp(46, TIMED_STAMP_LEFT, 300, 0);
    EXPECT(31, TIMED_WIRE_QUEUED, 40);
}

static void a_dropped_stamp_of_the_queue_gives_a_bound_once_the_bytes_have_left(void)
{
    start();
    wrote(10, 100, KERNEL);
    wrote(11, 200, KERNEL);
    stamp(20, TIMED_STAMP_QUEUED, 200, TIMED_FLAG_MAYBE_DROPPED);
    stamp(30, TIMED_STAMP_LEFT, 200, 0);
    EXPECT(10, TIMED_WIRE_BOUND, 30);
    EXPECT(11, TIMED_WIRE_QUEUED, 20);
}

static void a_stamp_may_come_before_the_completion(void)
{
    start();
    post(10, 0, 7, 100, KERNEL);
    stamp(20, TIMED_STAMP_KERNEL, 100, 0);
    EXPECT_NO_ROW();
    outcome(30, TIMED_FLAG_COMPLETE, 7, 0);
    EXPECT(10, TIMED_WIRE_KERNEL, 20);
    EQUAL(30, row.complete_ns);
}

static void a_refused_fragment_has_no_row(void)
{
    start();
    for (int i = 0; i < 3; i++) {
        post(10 + i, 0, 7, 0, 0);
    }
    outcome(13, TIMED_FLAG_REFUSED, 7, 12);
    post(14, 0, 7, 0, 0);
    outcome(15, TIMED_FLAG_REFUSED, 7, 11);
    outcome(20, TIMED_FLAG_COMPLETE, 7, 0);
    outcome(21, TIMED_FLAG_COMPLETE | TIMED_FLAG_FAILED, 7, 0);
    EXPECT(10, TIMED_WIRE_NONE, 0);
    EQUAL(20, row.complete_ns);
    EXPECT(14, TIMED_WIRE_NONE, 0);
    EQUAL(TIMED_STATUS_FAILED, row.status);
    EXPECT_NO_ROW();
}

static void being_accepted_is_the_wire_instant_unless_held_or_failed(void)
{
    start();
    post(10, TIMED_FLAG_WIRE_POSTED | TIMED_FLAG_COMPLETE, 0, 0, 0);
    EXPECT(10, TIMED_WIRE_POSTED, 10);
    post(20, TIMED_FLAG_WIRE_POSTED, 7, 0, 0);
    outcome(21, TIMED_FLAG_DEFERRED, 7, 20);
    EXPECT_NO_ROW();
    outcome(29, TIMED_FLAG_COMPLETE, 7, 0);
    EXPECT(20, TIMED_WIRE_BOUND, 29);
    post(30, TIMED_FLAG_WIRE_POSTED, 7, 0, 0);
    outcome(39, TIMED_FLAG_COMPLETE | TIMED_FLAG_FAILED, 7, 0);
    EXPECT(30, TIMED_WIRE_NONE, 0);
    post(40, TIMED_FLAG_WIRE_POSTED | TIMED_FLAG_DEFERRED, 7, 0, 0);
    timed_fragment_join_flush(join, TIMED_STATUS_PENDING);
    EXPECT(40, TIMED_WIRE_NONE, 0);
    EQUAL(TIMED_STATUS_PENDING, row.status);
    EQUAL(0, row.complete_ns);
}

enum {
    WATCHED = TIMED_FLAG_WIRE_POSTED | TIMED_FLAG_DEFERRED,
    TOGETHER = TIMED_FLAG_RELEASED | TIMED_FLAG_COALESCED,
};

static void a_held_fragment_has_the_instant_of_its_release_or_none(void)
{
    start();
    for (uint32_t key = 1; key <= 4; key++) {
        post(10 + key, WATCHED, key, 0, 0);
    }
    outcome(20, TOGETHER, 1, 0);
    outcome(20, TOGETHER, 2, 0);
    outcome(21, TIMED_FLAG_RELEASED, 3, 0);
    outcome(22, TIMED_FLAG_RELEASED | TIMED_FLAG_FAILED, 3, 0);
    outcome(30, TIMED_FLAG_COMPLETE, 1, 0);
    timed_fragment_join_flush(join, TIMED_STATUS_PENDING);
    EXPECT(11, TIMED_WIRE_POSTED, 20);
    CU_ASSERT(row.coalesced && TIMED_STATUS_OK == row.status);
    EXPECT(12, TIMED_WIRE_POSTED, 20);
    CU_ASSERT(row.coalesced && TIMED_STATUS_PENDING == row.status);
    EXPECT(13, TIMED_WIRE_NONE, 0);
    EXPECT(14, TIMED_WIRE_NONE, 0);
    CU_ASSERT(!row.coalesced);
}

static void identical_operations_are_released_in_order(void)
{
    start();
    post(10, TIMED_FLAG_WIRE_POSTED, 7, 0, 0);
    for (int64_t time_ns = 11; time_ns <= 13; time_ns++) {
        post(time_ns, WATCHED, 7, 0, 0);
    }
    outcome(13, TIMED_FLAG_RELEASED, 7, 13); /* Its writer knew which it was. */
    outcome(20, TIMED_FLAG_RELEASED, 7, 0);
    outcome(21, TIMED_FLAG_RELEASED, 7, 0);
    timed_fragment_join_flush(join, TIMED_STATUS_PENDING);
    EXPECT(10, TIMED_WIRE_POSTED, 10);
    EXPECT(11, TIMED_WIRE_POSTED, 20);
    EXPECT(12, TIMED_WIRE_POSTED, 21);
    EXPECT(13, TIMED_WIRE_POSTED, 13);
}

static void nothing_is_joined_across_lost_records(void)
{
    start();
    wrote(10, 100, KERNEL);
    post(11, 0, 7, 200, KERNEL);
    timed_fragment_join_flush(join, TIMED_STATUS_UNKNOWN);
    stamp(20, TIMED_STAMP_KERNEL, 300, 0);
    outcome(21, TIMED_FLAG_COMPLETE, 7, 0);
    EXPECT(10, TIMED_WIRE_NONE, 0);
    EQUAL(TIMED_STATUS_OK, row.status);
    EXPECT(11, TIMED_WIRE_NONE, 0);
    EQUAL(TIMED_STATUS_UNKNOWN, row.status);
    EXPECT_NO_ROW();
}

static void an_unfinished_row_holds_back_only_a_window_of_others(void)
{
    int rows = 0;
    start();
    post(1, 0, 7, 0, 0);
    for (int i = 1; i < TIMED_QUEUE_WINDOW; i++) {
        wrote(2, 0, 0);
    }
    EXPECT_NO_ROW();
    wrote(2, 0, 0);
    while (NULL != timed_fragment_queue_next(queue, 0)) {
        rows++;
    }
    EQUAL(TIMED_QUEUE_WINDOW, rows);
    outcome(9, TIMED_FLAG_COMPLETE, 7, 0);
    EXPECT(1, TIMED_WIRE_NONE, 0);
    EQUAL(9, row.complete_ns);
}

static void an_overdue_row_steps_aside_and_still_comes(void)
{
    start();
    post(10, 0, 7, 0, 0);
    wrote(20, 0, 0);
    CU_ASSERT_PTR_NULL(timed_fragment_queue_next(queue, 10));
    const timed_fragment_t *later = timed_fragment_queue_next(queue, 11);
    CU_ASSERT(NULL != later && 20 == later->posted_ns);
    timed_fragment_join_flush(join, TIMED_STATUS_PENDING);
    EXPECT(10, TIMED_WIRE_NONE, 0);
    EXPECT_NO_ROW();
}

static void past_the_limit_the_oldest_is_given_up_and_keeps_its_outcome(void)
{
    start();
    timed_fragment_queue_limit(queue, (timed_limits_t){.open = 2, .window = 8});
    for (int i = 1; i <= 4; i++) {
        post(i, 0, 7, 100 * (uint64_t) i, KERNEL);
    }
    EQUAL(2, timed_fragment_queue_given_up(queue));
    stamp(9, TIMED_STAMP_KERNEL, 400, 0);
    for (int i = 1; i <= 4; i++) {
        outcome(10 + i, TIMED_FLAG_COMPLETE, 7, 0);
    }
    for (int i = 1; i <= 4; i++) {
        EXPECT(i, i <= 2 ? TIMED_WIRE_NONE : TIMED_WIRE_KERNEL, i <= 2 ? 0 : 9);
        EQUAL(i <= 2 ? TIMED_STATUS_UNKNOWN : TIMED_STATUS_OK, row.status);
        EQUAL(i <= 2 ? 0 : 10 + i, row.complete_ns);
    }
}

static void placed(int64_t time_ns, uint32_t key, uint64_t end)
{
    add((timed_record_t){.type = TIMED_RECORD_OUTCOME,
                         .flags = TIMED_FLAG_PLACED,
                         .time_ns = time_ns,
                         .outcome = {.key = key, .awaits = KERNEL, .stream_end = end}});
}

static void a_fragment_that_is_placed_late_gets_its_own_stamp(void)
{
    const uint64_t socket = timed_socket_number(5);

    start();
    post(1, 0, 7, 0, 0);
    wrote(2, socket + 100, KERNEL);
    placed(3, 7, socket + 900000);
    outcome(4, TIMED_FLAG_COMPLETE, 7, 0);
    stamp(5, TIMED_STAMP_KERNEL, socket + 100, 0);
    EXPECT_NO_ROW();
    stamp(6, TIMED_STAMP_KERNEL, socket + 900000, 0);
    EXPECT(1, TIMED_WIRE_KERNEL, 6);
    EQUAL(4, row.complete_ns);
    EXPECT(2, TIMED_WIRE_KERNEL, 5);

    /* When it is given up, it is not the oldest of its socket. */
    timed_fragment_queue_limit(queue, (timed_limits_t){.open = 2, .window = 8});
    post(11, 0, 7, 0, 0);
    wrote(12, socket + 900100, KERNEL);
    placed(13, 7, socket + 900200);
    wrote(14, socket + 900300, KERNEL);
    stamp(15, TIMED_STAMP_KERNEL, socket + 900300, 0);
    EXPECT(11, TIMED_WIRE_NONE, 0);
    EXPECT(12, TIMED_WIRE_NONE, 0);
    EXPECT(14, TIMED_WIRE_KERNEL, 15);
    EXPECT_NO_ROW();
}

/* In the model, a socket sends packets of whole fragments, and the kernel drops some stamps. */
enum {
    SOCKETS = 4,
    MODEL_FRAGMENTS = 20000,
};

static struct {
    int socket;
    uint64_t end;
    int64_t left_ns;
    bool dropped; /* Its packet's stamp was. */
    bool doubted; /* It is not the last of its packet, whose stamp follows a dropped one. */
} model[MODEL_FRAGMENTS];

static struct {
    uint64_t end;
    int unsent; /* No fragment before this one waits in the socket. */
    bool doubt;
} sockets[SOCKETS];

static void use_socket(int socket)
{
    route = socket % 2;
    peer = socket / 2;
}

static void send_packet(int socket, int posted, int64_t now_ns)
{
    const bool drop = 0 == unit_random(5);
    int last = -1, i = sockets[socket].unsent;
    for (int room = 1 + unit_random(4); room > 0 && i < posted; i++) {
        if (socket == model[i].socket) {
            model[i].left_ns = now_ns;
            model[i].dropped = drop;
            model[i].doubted = sockets[socket].doubt;
            last = i;
            room--;
        }
    }
    sockets[socket].unsent = i;
    if (last >= 0) {
        model[last].doubted = false;
        if (!drop) {
            stamp(now_ns, TIMED_STAMP_KERNEL, model[last].end,
                  sockets[socket].doubt ? TIMED_FLAG_MAYBE_DROPPED : 0);
        }
        sockets[socket].doubt = drop;
    }
}

static void stamps_agree_with_a_model_of_four_sockets(void)
{
    int64_t now_ns = 1;
    start();
    for (int posted = 0; posted < MODEL_FRAGMENTS; now_ns++) {
        int socket = unit_random(SOCKETS);
        use_socket(socket);
        if (0 == unit_random(3)) {
            send_packet(socket, posted, now_ns);
        } else {
            model[posted].socket = socket;
            model[posted].end = sockets[socket].end += 1 + unit_random(9000);
            wrote(now_ns, model[posted++].end, KERNEL);
        }
    }
    timed_fragment_join_flush(join, TIMED_STATUS_PENDING);

    int exact = 0, bounds = 0, wrong = 0;
    for (int i = 0; i < MODEL_FRAGMENTS; i++) {
        const timed_fragment_t *next = timed_fragment_queue_next(queue, 0);
        REQUIRE(NULL != next && model[i].socket / 2 == next->peer);
        if (0 != model[i].left_ns && !model[i].dropped && !model[i].doubted) {
            exact++;
            wrong += TIMED_WIRE_KERNEL != next->wire_source || model[i].left_ns != next->wire_ns;
        } else if (TIMED_WIRE_NONE != next->wire_source) {
            bounds++;
            wrong += TIMED_WIRE_BOUND != next->wire_source || 0 == model[i].left_ns
                     || next->wire_ns < model[i].left_ns;
        }
    }
    EXPECT_NO_ROW();
    EQUAL(0, wrong);
    CU_ASSERT(exact > MODEL_FRAGMENTS / 2 && bounds > MODEL_FRAGMENTS / 10);
}

/* Small values make the records refer to one another. */
static void nonsense_records_give_at_most_a_row_a_fragment(void)
{
    int fragments = 0, refusals = 0, rows = 0;
    start();
    timed_fragment_queue_limit(queue, (timed_limits_t){.open = 20, .window = 8});
    for (int i = 0; i < 300000; i++) {
        timed_record_t record = {.type = unit_random(6),
                                 .route = 0 == unit_random(50) ? 200 : unit_random(2),
                                 .flags = unit_random(64),
                                 .peer = (int) unit_random(3) - 1,
                                 .time_ns = unit_random(4)};
        for (int word = 0; word < 5; word++) {
            record.words[word] = unit_random(6);
        }
        if (TIMED_RECORD_FRAGMENT == record.type) {
            record.fragment.op = unit_random(6);
            record.fragment.kind = unit_random(13);
            record.fragment.awaits = unit_random(256);
            fragments += record.route < TIMED_MAX_ROUTES;
        }
        refusals
            += 0 != (record.flags & TIMED_FLAG_REFUSED)
               && (TIMED_RECORD_FRAGMENT == record.type || TIMED_RECORD_OUTCOME == record.type);
        REQUIRE(0 == timed_fragment_join_add(join, &record));
        if (999 == i % 1000) {
            timed_fragment_join_flush(join, TIMED_STATUS_UNKNOWN);
        }
        while (NULL != timed_fragment_queue_next(queue, unit_random(4))) {
            rows++;
        }
    }
    CU_ASSERT(rows > 0 && rows <= fragments && rows >= fragments - refusals);
}

CU_TestInfo unit_tests[] = {
    TEST(a_fragment_waits_for_its_own_stamp),
    TEST(fragments_that_left_together_share_a_stamp),
    TEST(a_stamp_that_may_follow_dropped_ones_is_a_bound_for_all_but_its_own),
    TEST(a_stamp_too_far_on_is_a_bound),
    TEST(an_inexact_stamp_is_a_bound),
    TEST(settling_bounds_only_what_has_no_stamp),
    TEST(closing_invents_nothing_and_a_new_socket_starts_afresh),
    TEST(numbered_sockets_of_one_peer_stay_apart_and_their_offsets_wrap),
    TEST(an_acknowledgement_is_awaited_and_never_guessed),
    TEST(a_nic_stamp_serves_only_its_own_packet),
    TEST(the_queue_s_stamp_stands_only_if_the_driver_gives_none),
    TEST(a_dropped_stamp_of_the_queue_gives_a_bound_once_the_bytes_have_left),
    TEST(a_stamp_may_come_before_the_completion),
    TEST(a_refused_fragment_has_no_row),
    TEST(being_accepted_is_the_wire_instant_unless_held_or_failed),
    TEST(a_held_fragment_has_the_instant_of_its_release_or_none),
    TEST(identical_operations_are_released_in_order),
    TEST(nothing_is_joined_across_lost_records),
    TEST(an_unfinished_row_holds_back_only_a_window_of_others),
    TEST(an_overdue_row_steps_aside_and_still_comes),
    TEST(past_the_limit_the_oldest_is_given_up_and_keeps_its_outcome),
    TEST(a_fragment_that_is_placed_late_gets_its_own_stamp),
    TEST(stamps_agree_with_a_model_of_four_sockets),
    TEST(nonsense_records_give_at_most_a_row_a_fragment),
    CU_TEST_INFO_NULL,
};
