#include "opal/timed/join/rndv_tokens.h"
#include "test/unit/unit.h"

enum {
    ME = 0,
    COMM = 9,
};

static timed_rndv_tokens_t tokens;
static timed_fragment_t row;

/* Returns the number of the message that the fragment is found to be part of, or 0. */
static uint32_t resolve(timed_op_t op, timed_kind_t kind, int32_t peer, uint32_t seq,
                        uint64_t bytes, timed_record_rndv_t rndv)
{
    const timed_record_t record = {.fragment = {.comm = 0 == seq ? 0 : COMM, .seq = seq}};
    row = (timed_fragment_t){.rank = ME, .peer = peer, .op = op, .kind = kind, .bytes = bytes};
    REQUIRE(0 == timed_rndv_tokens_resolve(&tokens, &record, &rndv, &row));
    return row.message.seq;
}

#define RNDV_HEADER(...) ((timed_record_rndv_t){__VA_ARGS__})
#define SENT(kind, peer, seq, ...)                                                                 \
    resolve(TIMED_OP_SEND, TIMED_KIND_##kind, peer, seq, 0, RNDV_HEADER(__VA_ARGS__))
#define CAME(kind, peer, seq, ...)                                                                 \
    resolve(TIMED_OP_RECV, TIMED_KIND_##kind, peer, seq, 0, RNDV_HEADER(__VA_ARGS__))
#define MOVED(op, peer, at, bytes)                                                                 \
    resolve(TIMED_OP_##op, TIMED_KIND_##op, peer, 0, bytes, RNDV_HEADER(.address = (at)))

static void a_message_is_named_from_its_sender_to_its_receiver(void)
{
    char name[TIMED_MESSAGE_NAME_MAX];
    SENT(MATCH, 4, 17, 0);
    CU_ASSERT_STRING_EQUAL("0:4:9:17", timed_message_name(&row.message, name));
    CAME(MATCH, 4, 17, 0);
    CU_ASSERT_STRING_EQUAL("4:0:9:17", timed_message_name(&row.message, name));
    CAME(FIN, 4, 0, .transfer = 99);
    CU_ASSERT_STRING_EQUAL("", timed_message_name(&row.message, name));
}

static void a_sender_follows_frags_and_puts(void)
{
    timed_rndv_tokens_clear(&tokens);
    SENT(RNDV, 1, 1, .send_request = 10);
    SENT(RNDV, 2, 2, .send_request = 11);
    EQUAL(1, CAME(ACK, TIMED_NO_RANK, 0, .send_request = 10));
    EQUAL(1, row.peer);
    EQUAL(1, SENT(FRAG, 1, 0, .send_request = 10));
    EQUAL(2, CAME(PUT, TIMED_NO_RANK, 0, .send_request = 11, .transfer = 5, .address = 4096));
    EQUAL(0, MOVED(PUT, 1, 4096, 100));
    EQUAL(2, MOVED(PUT, 2, 4096, 100));
    EQUAL(2, SENT(FIN, 2, 0, .transfer = 5));
    EQUAL(0, MOVED(PUT, 2, 4096, 100)); /* A one-sided put to the same place. */
}

static void a_receiver_tells_apart_peers_with_the_same_addresses(void)
{
    timed_rndv_tokens_clear(&tokens);
    CAME(RNDV, 1, 1, .send_request = 10);
    CAME(RNDV, 2, 2, .send_request = 10);
    EQUAL(1, SENT(ACK, 1, 0, .send_request = 10, .recv_request = 20));
    EQUAL(2, SENT(PUT, 2, 0, .send_request = 10, .recv_request = 21, .transfer = 5));
    EQUAL(1, CAME(FRAG, TIMED_NO_RANK, 0, .recv_request = 20));
    EQUAL(1, row.peer);
    EQUAL(2, CAME(FIN, TIMED_NO_RANK, 0, .transfer = 5));
    EQUAL(2, row.peer);
}

static void a_reused_token_never_names_the_earlier_message(void)
{
    timed_rndv_tokens_clear(&tokens);
    CAME(RNDV, 1, 1, .send_request = 10);
    SENT(ACK, 1, 0, .send_request = 10, .recv_request = 20);
    EQUAL(0, SENT(ACK, 1, 0, .send_request = 77, .recv_request = 20));
    EQUAL(0, CAME(FRAG, TIMED_NO_RANK, 0, .recv_request = 20));
    EQUAL(TIMED_NO_RANK, row.peer);
    CAME(RNDV, 1, 2, .send_request = 10);
    EQUAL(2, SENT(ACK, 1, 0, .send_request = 10));
    timed_rndv_tokens_clear(&tokens);
    EQUAL(0, SENT(ACK, 1, 0, .send_request = 10));
}

static void offer_the_same_buffer_twice(void)
{
    timed_rndv_tokens_clear(&tokens);
    for (uint32_t seq = 1; seq <= 2; seq++) {
        CAME(RGET, 1, seq, .send_request = seq, .transfer = seq, .address = 4096, .length = 300);
    }
}

static void gets_use_up_offers_of_one_buffer_in_order(void)
{
    offer_the_same_buffer_twice();
    EQUAL(0, MOVED(GET, 2, 4096, 100));
    EQUAL(1, MOVED(GET, 1, 4096, 100));
    EQUAL(2, MOVED(GET, 1, 4096, 300));
    EQUAL(1, MOVED(GET, 1, 4196, 200));
    EQUAL(0, MOVED(GET, 1, 4096, 100));
    EQUAL(1, SENT(FIN, 1, 0, .transfer = 1));
    timed_rndv_tokens_clear(&tokens);
}

static void an_offer_that_was_declined_takes_no_get(void)
{
    offer_the_same_buffer_twice();
    EQUAL(1, SENT(ACK, 1, 0, .send_request = 1));
    EQUAL(2, MOVED(GET, 1, 4096, 300));

    offer_the_same_buffer_twice();
    EQUAL(2, SENT(ACK, 1, 0, .send_request = 2));
    EQUAL(1, SENT(ACK, 1, 0, .send_request = 1, .length = 100));
    EQUAL(1, MOVED(GET, 1, 4296, 100));
    EQUAL(1, MOVED(GET, 1, 4196, 100));
    EQUAL(0, MOVED(GET, 1, 4096, 100));
    SENT(FIN, 1, 0, .transfer = 1);
    EQUAL(0, tokens.offers.count);
}

static void a_refused_put_or_get_keeps_its_message_for_the_next_try(void)
{
    offer_the_same_buffer_twice();
    EQUAL(1, MOVED(GET, 1, 4096, 300));
    EQUAL(0, timed_rndv_tokens_refused(&tokens, 4096, &row));
    EQUAL(1, MOVED(GET, 1, 4096, 300));
    EQUAL(2, MOVED(GET, 1, 4096, 300));

    SENT(RNDV, 1, 3, .send_request = 10);
    CAME(PUT, 1, 0, .send_request = 10, .transfer = 5, .address = 8192);
    EQUAL(3, MOVED(PUT, 1, 8192, 100));
    EQUAL(0, timed_rndv_tokens_refused(&tokens, 8192, &row));
    EQUAL(3, MOVED(PUT, 1, 8192, 100));
    timed_rndv_tokens_clear(&tokens);
}

CU_TestInfo unit_tests[] = {
    TEST(a_message_is_named_from_its_sender_to_its_receiver),
    TEST(a_sender_follows_frags_and_puts),
    TEST(a_receiver_tells_apart_peers_with_the_same_addresses),
    TEST(a_reused_token_never_names_the_earlier_message),
    TEST(gets_use_up_offers_of_one_buffer_in_order),
    TEST(an_offer_that_was_declined_takes_no_get),
    TEST(a_refused_put_or_get_keeps_its_message_for_the_next_try),
    CU_TEST_INFO_NULL,
};
