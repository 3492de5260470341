/* Pairing by order, against a seeded model of MPI's matching. Rank 0 receives from the others. */
#include "opal/timed/join/messages.h"
#include "opal/timed/call_names.h"
#include "opal/timed/clock.h"
#include "opal/timed/tally.h"
#include "test/unit/unit.h"

#include <stdlib.h>
#include <string.h>

enum {
    RANKS = 3,
    COMM = 9,
    MAX_MESSAGES = 4000, /* Of one sender. */
    MAX_OPEN = 12,
    STEPS = 3000,
    OWN_TAG = -12,
};

typedef struct {
    timed_record_t call;
    int sender;
    int64_t posted_ns;
    int64_t delivered_ns;
    bool is_matched;
    int rows;
    timed_message_t row;
} message_t;

typedef struct {
    uint32_t token;
    int32_t peer;
    int32_t tag;
    int64_t posted_ns;
    message_t *message;
    bool is_cancelled;
    bool is_probe;
} receive_t;

static const timed_status_page_t pages[RANKS] = {{.rank = 0}, {.rank = 1}, {.rank = 2}};
static timed_comm_names_t names;

static struct {
    timed_fragment_queue_t *queue;
    timed_fragment_join_t *fragments[RANKS];
    timed_messages_t *messages;
    timed_messages_rank_t *ranks[RANKS];
    unsigned short seed[3];
    int64_t now_ns;
    int64_t lost_until_ns[RANKS];

    int tags;
    message_t sent[RANKS][MAX_MESSAGES + 1]; /* By sequence number. */
    message_t *unreturned[RANKS];            /* Its send call has no record yet. */
    timed_tally_t sent_tally[RANKS];
    timed_tally_t taken_tally[RANKS];
    uint32_t posted[TIMED_POSTED_SLOTS];
    receive_t open[MAX_OPEN]; /* In the order of their posting. */
    int open_count;
    uint32_t tokens;
    int nameless;
} job;

static int draw(int count)
{
    return (int) (nrand48(job.seed) / 256 % count);
}

static void add_rank(int rank)
{
    job.fragments[rank] = timed_fragment_join_new(job.queue, rank, pages[rank].routes);
    REQUIRE(NULL != job.fragments[rank]);
    job.ranks[rank] = timed_messages_add_rank(job.messages, &pages[rank], job.fragments[rank]);
    REQUIRE(NULL != job.ranks[rank]);
}

/* The reader has the first `ranks` ranks. */
static void start(int seed, int ranks)
{
    memset(&job, 0, sizeof(job));
    job.seed[1] = (unsigned short) seed;
    job.tags = 1 + seed % 3;
    job.now_ns = TIMED_NS_PER_S;
    REQUIRE(NULL != (job.queue = timed_fragment_queue_new()));
    REQUIRE(NULL != (job.messages = timed_messages_new(&names)));
    for (int rank = 0; rank < ranks; rank++) {
        add_rank(rank);
    }
}

static void collect(void)
{
    for (const timed_message_t *row;
         NULL != (row = timed_messages_next(job.messages, INT64_MAX));) {
        message_t *message = &job.sent[(uint32_t) row->message.sender % RANKS][row->message.seq];
        message->row = *row;
        message->rows++;
        job.nameless += 0 == row->message.seq;
    }
}

static void stop(void)
{
    for (int rank = 0; rank < RANKS; rank++) {
        timed_fragment_join_free(job.fragments[rank]);
        if (NULL != job.ranks[rank]) {
            timed_messages_end(job.ranks[rank]);
        }
    }
    collect();
    timed_messages_free(job.messages);
    timed_fragment_queue_free(job.queue);
}

static int64_t tick(void)
{
    return job.now_ns += 10000;
}

static void add(int rank, timed_record_t record)
{
    record.time_ns = tick();
    if (NULL != job.ranks[rank] && record.time_ns >= job.lost_until_ns[rank]) {
        REQUIRE(0 == timed_fragment_join_add(job.fragments[rank], &record));
        REQUIRE(0 == timed_messages_add(job.ranks[rank], &record));
    }
}

static void lose(int rank, int records)
{
    if (job.now_ns >= job.lost_until_ns[rank]) {
        job.lost_until_ns[rank] = job.now_ns + INT64_C(10000) * records;
        timed_fragment_join_flush(job.fragments[rank], TIMED_STATUS_UNKNOWN);
        timed_messages_lose(job.ranks[rank], job.lost_until_ns[rank]);
    }
}

static bool fits(const receive_t *receive, const message_t *message)
{
    const int32_t tag = message->call.call.tag;
    return !message->is_matched && NULL == receive->message && !receive->is_cancelled
           && (TIMED_NO_RANK == receive->peer || message->sender == receive->peer)
           && (tag == receive->tag || (TIMED_NO_TAG == receive->tag && tag >= 0));
}

static void match(receive_t *receive, message_t *message)
{
    if (fits(receive, message)) {
        receive->message = message;
        message->is_matched = true;
    }
}

static void match_unexpected(receive_t *receive)
{
    for (int turn = 0, first = draw(RANKS); turn < RANKS; turn++) {
        const int sender = (first + turn) % RANKS;
        for (uint32_t seq = 1; seq <= (uint32_t) job.sent_tally[sender] && NULL == receive->message;
             seq++) {
            match(receive, &job.sent[sender][seq]);
        }
    }
}

static int32_t draw_tag(void)
{
    return job.tags > 2 && 0 == draw(6) ? OWN_TAG : draw(job.tags);
}

static void return_from_send(int sender)
{
    if (NULL != job.unreturned[sender]) {
        add(sender, job.unreturned[sender]->call);
        job.unreturned[sender] = NULL;
    }
}

/* The call returns later, perhaps after its message has been delivered. */
static message_t *begin_send(int sender, int32_t tag, uint64_t bytes)
{
    const timed_tally_t tally = job.sent_tally[sender] += timed_tally_step(tag);
    message_t *message = &job.sent[sender][(uint32_t) tally];

    message->sender = sender;
    message->call = (timed_record_t){
        .type = TIMED_RECORD_CALL,
        .flags = TIMED_CALL_IS_COMPLETE,
        .call
        = {.begin_ns = tick(), .bytes = bytes, .comm = COMM, .tag = tag, .call = TIMED_CALL_SEND}};
    timed_tally_note_sent(&message->call, tally);
    for (int i = 0; i < job.open_count; i++) {
        match(&job.open[i], message);
    }
    return job.unreturned[sender] = message;
}

static timed_record_t taking(timed_record_type_t type, const message_t *message)
{
    timed_record_t record = {.type = type,
                             .flags = TIMED_CALL_IS_COMPLETE,
                             .peer = message->sender,
                             .call = {.begin_ns = tick(),
                                      .bytes = message->call.call.bytes,
                                      .comm = COMM,
                                      .tag = message->call.call.tag}};

    if (0 == draw(20)) {
        record.flags |= TIMED_CALL_IS_TRUNCATED;
        record.call.bytes /= 2;
    }
    timed_tally_note_taken(&record,
                           job.taken_tally[message->sender] += timed_tally_step(record.call.tag),
                           timed_rivals(job.posted, &record));
    return record;
}

static void note_delivery(message_t *message, int64_t posted_ns)
{
    message->posted_ns = posted_ns;
    message->delivered_ns = job.now_ns;
}

/* `call` is RECV, IRECV or MPROBE. The first and the last do nothing if they would have to wait. */
static void receive(timed_call_id_t call, int32_t peer, int32_t tag)
{
    receive_t new = {.token = ++job.tokens, .peer = peer, .tag = tag};
    timed_record_t record;

    if (MAX_OPEN == job.open_count) {
        return;
    }
    match_unexpected(&new);
    if (TIMED_CALL_IRECV == call) {
        job.posted[timed_posted_slot(COMM, peer, tag)]++;
        record = (timed_record_t){
            .type = TIMED_RECORD_CALL,
            .flags = TIMED_CALL_IS_TALLIED,
            .peer = peer,
            .call = {.begin_ns = tick(), .comm = COMM, .tag = tag, .request = new.token}};
    } else if (NULL == new.message) {
        return;
    } else {
        record = taking(TIMED_RECORD_CALL, new.message);
        record.call.handle = new.token;
    }
    record.call.call = call;
    new.posted_ns = record.call.begin_ns;
    new.is_probe = TIMED_CALL_MPROBE == call;
    add(0, record);
    if (TIMED_CALL_RECV == call) {
        note_delivery(new.message, new.posted_ns);
    } else {
        job.open[job.open_count++] = new;
    }
}

/* Ends an open receive, if it has been matched or cancelled. */
static void complete(int index)
{
    const receive_t open = job.open[index];
    timed_record_t record
        = {.type = TIMED_RECORD_DONE, .flags = TIMED_CALL_IS_COMPLETE | TIMED_CALL_HAS_NO_MESSAGE};

    if (NULL == open.message && !open.is_cancelled) {
        return;
    }
    memmove(&job.open[index], &job.open[index + 1], (--job.open_count - index) * sizeof(open));
    if (open.is_probe) {
        record = (timed_record_t){
            .type = TIMED_RECORD_CALL,
            .flags = TIMED_CALL_IS_COMPLETE,
            .call = {.begin_ns = tick(), .handle = open.token, .call = TIMED_CALL_MRECV}};
    } else {
        job.posted[timed_posted_slot(COMM, open.peer, open.tag)]--;
        record = open.is_cancelled ? record : taking(TIMED_RECORD_DONE, open.message);
        record.call.request = open.token;
    }
    add(0, record);
    if (!open.is_cancelled) {
        note_delivery(open.message, open.is_probe ? record.call.begin_ns : open.posted_ns);
    }
}

static void step(void)
{
    static const timed_call_id_t calls[]
        = {TIMED_CALL_RECV, TIMED_CALL_IRECV, TIMED_CALL_IRECV, TIMED_CALL_MPROBE};
    const int sender = 1 + draw(RANKS - 1);
    const int action = draw(20);

    if (action < 4) {
        return_from_send(sender);
        const int32_t tag = draw_tag();
        begin_send(sender, tag, 0 == draw(4) ? 1000 : 8);
    } else if (action < 6) {
        return_from_send(sender);
    } else if (action < 13) {
        const int32_t tag = 0 == draw(3) ? TIMED_NO_TAG : draw_tag();
        const int32_t peer = 0 == draw(3) ? TIMED_NO_RANK : sender;
        receive(calls[draw(4)], peer, tag);
    } else if (job.open_count > 0) {
        const int index = draw(job.open_count);
        job.open[index].is_cancelled |= action > 17 && NULL == job.open[index].message;
        complete(index);
    }
    collect();
}

/* Every message is delivered, and no receive stays open. */
static void drain(void)
{
    for (; job.open_count > 0; complete(0)) {
        job.open[0].is_cancelled = NULL == job.open[0].message;
    }
    for (int sender = 1; sender < RANKS; sender++) {
        return_from_send(sender);
        for (uint32_t seq = 1; seq <= (uint32_t) job.sent_tally[sender]; seq++) {
            if (!job.sent[sender][seq].is_matched) {
                receive(TIMED_CALL_RECV, sender, job.sent[sender][seq].call.call.tag);
            }
        }
    }
    collect();
}

static void play(int steps)
{
    for (int i = 0; i < steps; i++) {
        step();
    }
}

/* Requires that no row is wrong. Returns how many of a sender's, from some number on, are unpaired.
 */
static int unpaired(int sender, uint32_t from)
{
    int count = 0;

    for (uint32_t seq = 1; seq <= (uint32_t) job.sent_tally[sender]; seq++) {
        const message_t *message = &job.sent[sender][seq];
        const timed_message_t *row = &message->row;
        REQUIRE(message->rows <= 1);
        REQUIRE(0 == row->delivered_ns || message->delivered_ns == row->delivered_ns);
        REQUIRE(0 == row->recv_posted_ns || message->posted_ns == row->recv_posted_ns);
        count += seq >= from && (0 == row->delivered_ns || 0 == row->recv_posted_ns);
    }
    return count;
}

static void every_message_gets_its_own_receive_before_the_end(void)
{
    for (int seed = 0; seed < 30; seed++) {
        start(seed, RANKS);
        play(STEPS);
        drain();
        EQUAL(0, unpaired(1, 1) + unpaired(2, 1));
        stop();
    }
}

static void after_lost_records_no_pair_is_wrong_and_pairing_resumes(void)
{
    int sent = 0;
    int missed = 0;

    for (int seed = 0; seed < 150; seed++) {
        start(seed, RANKS);
        for (int loss = 0; loss < 10; loss++) {
            lose(draw(RANKS), 1 + draw(60));
            play(STEPS / 10);
        }
        drain();
        const uint32_t next = (uint32_t) job.sent_tally[1] + 1;
        play(STEPS / 10);
        drain();
        EQUAL(0, unpaired(1, next));
        stop();
        sent += (int) (uint32_t) job.sent_tally[2];
        missed += unpaired(2, 1);
    }
    CU_ASSERT(0 < missed && missed < sent / 2);
}

static void at_the_limit_no_pair_is_wrong_and_each_message_has_a_row(void)
{
    for (int seed = 0; seed < 30; seed++) {
        start(seed, RANKS);
        timed_messages_limit(job.messages, (timed_limits_t){.open = 8, .window = 4});
        play(STEPS);
        drain();
        CU_ASSERT(timed_messages_given_up(job.messages) > 0);
        stop();
        CU_ASSERT(unpaired(1, 1) + unpaired(2, 1) > 0);
        for (uint32_t seq = 1; seq <= (uint32_t) job.sent_tally[1]; seq++) {
            REQUIRE(1 == job.sent[1][seq].rows);
        }
    }
}

static void a_sender_that_is_not_read_has_nameless_rows_until_it_is_added(void)
{
    for (int seed = 0; seed < 30; seed++) {
        start(seed, RANKS - 1);
        play(STEPS / 2);
        drain();
        EQUAL((uint32_t) job.sent_tally[2], job.nameless);
        play(STEPS / 10);
        add_rank(2);
        play(STEPS / 10);
        drain();
        const uint32_t next = (uint32_t) job.sent_tally[2] + 1;
        play(STEPS / 10);
        drain();
        EQUAL(0, unpaired(1, 1) + unpaired(2, next));
        stop();
    }
}

/* One thread's send returns after another's later one, which is like it. */
static void a_receive_waits_for_a_send_that_has_not_returned(void)
{
    start(0, RANKS);
    message_t *first = begin_send(1, 0, 8);
    begin_send(1, 0, 8);
    return_from_send(1);
    receive(TIMED_CALL_RECV, 1, 0);
    job.unreturned[1] = first;
    drain();
    EQUAL(0, unpaired(1, 1));
    stop();
}

static void a_send_that_never_returns_holds_no_other_tag_for_long(void)
{
    start(0, RANKS);
    begin_send(1, 5, 8);
    for (int i = 0; i < 3; i++) {
        begin_send(1, 0, 8);
        return_from_send(1);
        receive(TIMED_CALL_RECV, 1, 0);
        job.now_ns += 2 * TIMED_NS_PER_S;
    }
    collect();
    CU_ASSERT(0 != job.sent[1][2].row.delivered_ns);
    stop();
    EQUAL(0, unpaired(1, 2));
}

static void add_fragment(timed_kind_t kind, uint32_t seq, uint64_t bytes)
{
    add(1,
        (timed_record_t){.type = TIMED_RECORD_FRAGMENT,
                         .flags = TIMED_FLAG_FOREIGN | TIMED_FLAG_COMPLETE | TIMED_FLAG_WIRE_POSTED,
                         .fragment = {.bytes = bytes + 16,
                                      .header_bytes = 16,
                                      .comm = COMM,
                                      .seq = seq,
                                      .op = TIMED_OP_SEND,
                                      .kind = kind,
                                      .class_ = TIMED_CLASS_DATA}});
}

static void a_message_has_a_wire_instant_only_if_all_its_bytes_are_named(void)
{
    start(0, RANKS);
    for (uint32_t seq = 1; seq <= 2; seq++) {
        begin_send(1, 0, 1000);
        add_fragment(TIMED_KIND_RNDV, seq, 500);
        const int64_t started_ns = job.now_ns;
        add_fragment(TIMED_KIND_FRAG, seq, 1 == seq ? 500 : 490);
        const int64_t wire_ns = job.now_ns;
        drain();
        const timed_message_t *row = &job.sent[1][seq].row;
        EQUAL(TIMED_PROTOCOL_RNDV, row->protocol);
        EQUAL(2, row->fragments);
        EQUAL(1000, row->bytes);
        EQUAL(started_ns, row->started_ns);
        EQUAL(1 == seq ? wire_ns : 0, row->wire_ns);
    }
    stop();
}

/* Its fields have few values, so that records keep referring to one another. */
static timed_record_t draw_record(void)
{
    static const uint8_t types[] = {TIMED_RECORD_CALL, TIMED_RECORD_CALL,     TIMED_RECORD_CALL,
                                    TIMED_RECORD_DONE, TIMED_RECORD_FRAGMENT, TIMED_RECORD_SELF};
    timed_record_t record = {.type = types[draw(sizeof(types))]};

    record.peer = draw(RANKS + 1) - 1;
    record.flags = (uint16_t) (0 == draw(8) ? draw(1 << 12)
                                            : TIMED_CALL_IS_TALLIED | TIMED_FLAG_FOREIGN | 1);
    if (TIMED_RECORD_CALL == record.type || TIMED_RECORD_DONE == record.type) {
        record.call.begin_ns = job.now_ns * draw(2);
        record.call.comm = COMM;
        record.call.tag = draw(3) - 1;
        record.call.request = draw(2) * draw(4);
        record.call.seq = draw(6);
        record.call.found_seq = draw(6);
        record.call.tag_sum = draw(2);
        record.call.call = draw(TIMED_CALL_WAIT);
    } else {
        record.fragment.comm = COMM;
        record.fragment.seq = draw(6);
        record.fragment.op = draw(2) * TIMED_OP_RECV;
        record.fragment.kind = draw(TIMED_KIND_CID);
    }
    return record;
}

static void damaged_records_give_no_more_rows_than_there_are_records(void)
{
    for (int seed = 0; seed < 100; seed++) {
        start(seed, RANKS);
        timed_messages_limit(job.messages, (timed_limits_t){.open = 8 + seed, .window = 4});
        int rows = 0;
        for (int i = 0; i < STEPS; i++) {
            const int rank = draw(RANKS);
            job.now_ns += 0 == draw(50) ? TIMED_NS_PER_S : 0;
            if (0 == draw(200)) {
                lose(rank, 1);
            }
            add(rank, draw_record());
            while (NULL != timed_messages_next(job.messages, INT64_MAX)) {
                rows++;
            }
        }
        CU_ASSERT(0 < rows && rows <= STEPS);
        stop();
    }
}

CU_TestInfo unit_tests[] = {
    TEST(every_message_gets_its_own_receive_before_the_end),
    TEST(after_lost_records_no_pair_is_wrong_and_pairing_resumes),
    TEST(at_the_limit_no_pair_is_wrong_and_each_message_has_a_row),
    TEST(a_sender_that_is_not_read_has_nameless_rows_until_it_is_added),
    TEST(a_receive_waits_for_a_send_that_has_not_returned),
    TEST(a_send_that_never_returns_holds_no_other_tag_for_long),
    TEST(a_message_has_a_wire_instant_only_if_all_its_bytes_are_named),
    TEST(damaged_records_give_no_more_rows_than_there_are_records),
    CU_TEST_INFO_NULL,
};
