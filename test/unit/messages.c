/* When the messages join lets go of a message. Rank 0 sends, and rank 1 receives. */
#include "opal/timed/join/messages.h"
#include "opal/timed/call_names.h"
#include "opal/timed/clock.h"
#include "test/unit/unit.h"

enum {
    COMM = 9,
    BYTES = 100,
    MAX_ROWS = 64,
};

static timed_status_page_t pages[2] = {{.rank = 0}, {.rank = 1}};
static timed_comm_names_t names;
static timed_fragment_queue_t *queue;
static timed_fragment_join_t *fragments[2];
static timed_messages_t *messages;
static timed_messages_rank_t *ranks[2];
static int64_t now_ns;
static uint32_t backlog; /* The receiver's own count. */

static int row_count;
static timed_message_t rows[MAX_ROWS]; /* By sequence number. */

static void stop(void)
{
    timed_fragment_join_free(fragments[0]);
    timed_fragment_join_free(fragments[1]);
    timed_messages_free(messages);
    timed_fragment_queue_free(queue);
}

static void start(void)
{
    stop();
    REQUIRE(NULL != (queue = timed_fragment_queue_new()));
    REQUIRE(NULL != (messages = timed_messages_new(&names)));
    for (int i = 0; i < 2; i++) {
        REQUIRE(NULL != (fragments[i] = timed_fragment_join_new(queue, i, pages[i].routes)));
        REQUIRE(NULL != (ranks[i] = timed_messages_add_rank(messages, &pages[i], fragments[i])));
    }
    now_ns = TIMED_NS_PER_S;
    backlog = row_count = 0;
}

/* Returns how many rows have come in all. */
static int finished(void)
{
    for (const timed_message_t *row; NULL != (row = timed_messages_next(messages, INT64_MAX));) {
        rows[row->message.seq % MAX_ROWS] = *row;
        row_count++;
    }
    return row_count;
}

static void add(int rank, timed_record_t record)
{
    record.time_ns = now_ns += 10;
    REQUIRE(0 == timed_fragment_join_add(fragments[rank], &record));
    REQUIRE(0 == timed_messages_add(ranks[rank], &record));
}

static void fragment(int rank, timed_op_t op, timed_kind_t kind, uint32_t seq, int32_t tag)
{
    const bool eager = TIMED_KIND_MATCH == kind;
    const bool get = TIMED_KIND_GET == kind;

    add(rank, (timed_record_t){.type = TIMED_RECORD_RNDV_HEADER,
                               .rndv = {.length = BYTES, .address = 4096, .transfer = 5}});
    add(rank, (timed_record_t){
                  .type = TIMED_RECORD_FRAGMENT,
                  .flags = TIMED_FLAG_COMPLETE | (eager ? 0 : TIMED_FLAG_RNDV_HEADER),
                  .peer = 1 - rank,
                  .fragment = {.bytes = BYTES + (get ? 0 : TIMED_MATCH_HEADER_BYTES),
                               .comm = 0 == seq ? 0 : COMM,
                               .seq = seq,
                               .tag = tag,
                               .op = op,
                               .kind = kind,
                               .class_ = eager || get ? TIMED_CLASS_DATA : TIMED_CLASS_CONTROL}});
}

static void call(int rank, timed_call_id_t id, uint16_t flags, int32_t peer,
                 timed_record_call_t call)
{
    call.call = id;
    call.comm = COMM;
    call.begin_ns = now_ns;
    add(rank,
        (timed_record_t){.type = TIMED_RECORD_CALL, .flags = flags, .peer = peer, .call = call});
}

#define CALL(...) ((timed_record_call_t){.bytes = BYTES, __VA_ARGS__})

/* A send with a request stays open until its DONE. */
static void send_as(timed_kind_t kind, uint32_t seq, int32_t tag, uint32_t request)
{
    fragment(0, TIMED_OP_SEND, kind, seq, tag);
    call(0, TIMED_CALL_ISEND, 0 == request ? TIMED_CALL_IS_COMPLETE : 0, 1,
         CALL(.tag = tag, .seq = seq, .request = request));
}

static void arrive(uint32_t seq, int32_t tag)
{
    fragment(1, TIMED_OP_RECV, TIMED_KIND_MATCH, seq, tag);
    backlog++;
}

static void pass(uint32_t seq, int32_t tag)
{
    send_as(TIMED_KIND_MATCH, seq, tag, 0);
    arrive(seq, tag);
}

/* Returns the instant of delivery. */
static int64_t receive(int32_t tag)
{
    call(1, TIMED_CALL_RECV, TIMED_CALL_IS_COMPLETE, 0, CALL(.tag = tag, .backlog = backlog--));
    return now_ns;
}

static void idle(int rank, int64_t length_ns)
{
    call(rank, TIMED_CALL_WAIT, 0, TIMED_NO_RANK, CALL());
    now_ns += length_ns;
    call(rank, TIMED_CALL_WAIT, 0, TIMED_NO_RANK, CALL());
}

static void lose(int rank)
{
    timed_fragment_join_flush(fragments[rank], TIMED_STATUS_UNKNOWN);
    timed_messages_lose(ranks[rank], now_ns);
}

static void a_receive_takes_the_oldest_of_its_tag_however_they_arrived(void)
{
    static const uint32_t order[] = {2, UINT32_MAX, 3, 1, UINT32_MAX - 1};
    int64_t delivered_ns[5];

    start();
    for (int i = 0; i < 5; i++) {
        pass(order[i], 3 == order[i]);
    }
    for (int i = 0; i < 5; i++) {
        delivered_ns[i] = receive(0 == i);
    }
    EQUAL(5, finished());
    EQUAL(delivered_ns[0], rows[3].delivered_ns);
    EQUAL(delivered_ns[1], rows[MAX_ROWS - 2].delivered_ns);
    EQUAL(delivered_ns[2], rows[MAX_ROWS - 1].delivered_ns);
    EQUAL(delivered_ns[3], rows[1].delivered_ns);
    EQUAL(delivered_ns[4], rows[2].delivered_ns);
}

static void a_freed_send_ends_once_its_sender_has_gone_on(void)
{
    start();
    send_as(TIMED_KIND_MATCH, 1, 7, 44);
    arrive(1, 7);
    receive(7);
    idle(1, 5 * TIMED_NS_PER_S);
    EQUAL(0, finished());
    idle(0, 2 * TIMED_NS_PER_S);
    EQUAL(1, finished());
    EQUAL(0, rows[1].complete_ns);
}

static void a_send_whose_answer_has_yet_to_arrive_keeps_its_completion(void)
{
    start();
    send_as(TIMED_KIND_RGET, 1, 7, 44);
    fragment(1, TIMED_OP_RECV, TIMED_KIND_RGET, 1, 7);
    fragment(1, TIMED_OP_GET, TIMED_KIND_GET, 0, 0);
    fragment(1, TIMED_OP_SEND, TIMED_KIND_FIN, 0, 0);
    receive(7);
    idle(0, 5 * TIMED_NS_PER_S);
    fragment(0, TIMED_OP_RECV, TIMED_KIND_FIN, 0, 0);
    add(0, (timed_record_t){.type = TIMED_RECORD_DONE, .call.request = 44});
    EQUAL(1, finished());
    EQUAL(now_ns, rows[1].complete_ns);
}

static void repeated_losses_keep_no_message_open(void)
{
    start();
    send_as(TIMED_KIND_MATCH, 1, 7, 0);
    for (int i = 0; i < 20; i++) {
        lose(1);
        idle(1, TIMED_NS_PER_S / 10);
    }
    EQUAL(1, finished());
}

static void a_message_that_arrives_long_after_its_sending_was_lost_ends(void)
{
    start();
    lose(0);
    idle(1, 5 * TIMED_NS_PER_S);
    arrive(1, 7);
    receive(7);
    idle(1, 2 * TIMED_NS_PER_S);
    EQUAL(1, finished());
}

static void at_the_limit_each_message_has_one_row_and_each_hole_is_counted(void)
{
    int64_t delivered_ns[21];
    int holes = 0;

    start();
    timed_messages_limit(messages, (timed_limits_t){.open = 8, .window = 4});
    for (uint32_t seq = 1; seq <= 20; seq++) {
        send_as(TIMED_KIND_MATCH, seq, 7, 0);
    }
    EQUAL(12, finished());
    for (uint32_t seq = 1; seq <= 20; seq++) {
        arrive(seq, 7);
        if (seq > 2) {
            delivered_ns[seq - 2] = receive(7);
        }
    }
    delivered_ns[19] = receive(7);
    delivered_ns[20] = receive(7);
    EQUAL(20, finished());
    for (int seq = 1; seq <= 20; seq++) {
        holes += 0 == rows[seq].delivered_ns;
        CU_ASSERT(0 == rows[seq].delivered_ns || delivered_ns[seq] == rows[seq].delivered_ns);
    }
    EQUAL(holes, timed_messages_given_up(messages));
    pass(21, 7);
    receive(7);
    EQUAL(21, finished());
    EQUAL(now_ns, rows[21].delivered_ns);
    stop();
}

CU_TestInfo unit_tests[] = {
    TEST(a_receive_takes_the_oldest_of_its_tag_however_they_arrived),
    TEST(a_freed_send_ends_once_its_sender_has_gone_on),
    TEST(a_send_whose_answer_has_yet_to_arrive_keeps_its_completion),
    TEST(repeated_losses_keep_no_message_open),
    TEST(a_message_that_arrives_long_after_its_sending_was_lost_ends),
    TEST(at_the_limit_each_message_has_one_row_and_each_hole_is_counted),
    CU_TEST_INFO_NULL,
};
