/* The codec gives back any records whole, and keeps within its input whatever that is. */
#include "opal/timed/codec.h"
#include "opal/timed/block.h"
#include "opal/timed/ring.h"
#include "test/unit/unit.h"

#include <errno.h>

static timed_encoder_t encoder;
static timed_decoder_t decoder;
static timed_record_t records[TIMED_BLOCK_RECORDS + 1];
static timed_record_t decoded[TIMED_BLOCK_RECORDS];

/* Of any width, and often just at the edge of one. */
static uint64_t any_number(void)
{
    const unsigned bits = unit_random(64);
    const uint64_t noise = (uint64_t) unit_random(INT32_MAX) << 33 ^ unit_random(INT32_MAX);
    const uint64_t number
        = 0 == unit_random(2) ? noise >> bits : (UINT64_C(1) << bits) + unit_random(3) - 1;
    return 0 == unit_random(3) ? 0 - number : number;
}

/* Each is an earlier one, of any of `types` types, with some bytes or words changed. */
static void invent(size_t count, uint64_t index, uint32_t types, uint32_t changes)
{
    for (size_t i = 0; i < count; i++) {
        timed_record_t *record = &records[i];
        const timed_record_t *earlier
            = &records[i - (0 == i ? 0 : 1 + unit_random(i < 20 ? i : 20))];
        const uint64_t before_ns = (uint64_t) records[0 == i ? 0 : i - 1].time_ns;

        *record = 0 == i ? (timed_record_t){0} : *earlier;
        for (uint32_t left = unit_random(changes + 1); left > 0; left--) {
            ((uint8_t *) record)[unit_random(sizeof(*record))] = (uint8_t) unit_random(256);
            record->words[unit_random(5)]
                = 0 == unit_random(4) ? earlier->words[unit_random(5)] : any_number();
        }
        record->commit = timed_commit_word(index + i, TIMED_SLOT_READY);
        record->type = (uint8_t) unit_random(types);
        record->time_ns = (int64_t) (before_ns + (0 == unit_random(4) ? 0 : any_number()));
        if (0 == unit_random(3)) {
            record->words[0] = (uint64_t) earlier->time_ns + unit_random(2) * any_number();
        }
    }
}

/* The allocation is exact, so that a sanitizer sees any reading beyond the padding. */
static uint8_t *encoded(size_t *length)
{
    struct iovec parts[TIMED_CODEC_STREAMS];

    timed_encoder_finish(&encoder, parts);
    uint8_t *bytes
        = calloc(1, parts[0].iov_len + parts[1].iov_len + parts[2].iov_len + TIMED_CODEC_PADDING);
    REQUIRE(NULL != bytes);
    *length = 0;
    for (int i = 0; i < TIMED_CODEC_STREAMS; i++) {
        memcpy(bytes + *length, parts[i].iov_base, parts[i].iov_len);
        *length += parts[i].iov_len;
    }
    return bytes;
}

static void any_records_come_back(void)
{
    static const uint32_t changes[] = {0, 1, 3, 100};

    for (int round = 0; round < 400; round++) {
        const size_t offered = 1 + unit_random(0 == round % 3 ? 20 : TIMED_BLOCK_RECORDS);
        const uint64_t index = any_number() >> 4;
        size_t count = 0;
        size_t length;

        invent(offered, index, 0 == round % 5 ? 256 : 12, changes[round % 4]);
        timed_encoder_reset(&encoder);
        for (size_t taken = 1; taken > 0 && count < offered; count += taken) {
            taken = timed_encoder_add(&encoder, records + count, 1 + unit_random(offered - count));
        }
        uint8_t *bytes = encoded(&length);
        CU_ASSERT(length <= TIMED_BLOCK_BYTES);
        CU_ASSERT(count == offered || length > TIMED_BLOCK_BYTES - 100);
        EQUAL(0, timed_decoder_start(&decoder, bytes, length, count, index));
        for (size_t done = 0; done < count;) {
            const ssize_t some = timed_decoder_read(&decoder, decoded + done, 1 + unit_random(300));
            REQUIRE(some > 0);
            done += (size_t) some;
        }
        EQUAL(0, timed_decoder_read(&decoder, decoded, 1));
        EQUAL(0, memcmp(records, decoded, count * sizeof(*records)));
        free(bytes);
    }
    timed_decoder_clear(&decoder);
}

static void a_block_has_a_limit_of_records(void)
{
    size_t length;

    memset(records, 0, sizeof(records));
    timed_encoder_reset(&encoder);
    EQUAL(TIMED_BLOCK_RECORDS, timed_encoder_add(&encoder, records, TIMED_BLOCK_RECORDS + 1));
    uint8_t *bytes = encoded(&length);
    EQUAL(-EBADMSG, timed_decoder_start(&decoder, bytes, length, TIMED_BLOCK_RECORDS + 1, 0));
    free(bytes);
}

static void a_wrong_length_or_count_is_refused(void)
{
    size_t length;

    invent(100, 0, 12, 3);
    timed_encoder_reset(&encoder);
    EQUAL(100, timed_encoder_add(&encoder, records, 100));
    uint8_t *bytes = encoded(&length);
    for (size_t shorter = 0; shorter < length; shorter++) {
        CU_ASSERT(0 != timed_decoder_start(&decoder, bytes, shorter, 100, 0)
                  || -EBADMSG == timed_decoder_read(&decoder, decoded, 100));
    }
    for (size_t count = 1; count <= TIMED_BLOCK_RECORDS; count += 1 + count / 200) {
        EQUAL(0, timed_decoder_start(&decoder, bytes, length, count, 0));
        EQUAL(100 == count ? 100 : -EBADMSG, timed_decoder_read(&decoder, decoded, count));
    }
    timed_decoder_clear(&decoder);
    free(bytes);
}

static bool is_valid_once_signed(timed_block_t block)
{
    static const uint8_t body[UINT16_MAX];
    const timed_block_place_t place = {.offset = 128};

    timed_block_sign(&block, place, body);
    return timed_block_is_valid(&block, place);
}

static void a_header_is_held_to_the_limits_and_its_place(void)
{
    const timed_block_t full = {.stored_bytes = 20,
                                .bytes = TIMED_BLOCK_BYTES,
                                .count = TIMED_BLOCK_RECORDS,
                                .flags = TIMED_BLOCK_IS_COMPRESSED};
    timed_block_t block = full;

    CU_ASSERT(is_valid_once_signed(block));
    block.bytes++;
    CU_ASSERT(!is_valid_once_signed(block));
    block = full;
    block.count++;
    CU_ASSERT(!is_valid_once_signed(block));

    block = full;
    timed_block_sign(&block, (timed_block_place_t){40000, 128}, records);
    CU_ASSERT(timed_block_is_valid(&block, (timed_block_place_t){40000, 128}));
    CU_ASSERT(!timed_block_is_valid(&block, (timed_block_place_t){40000, 0}));
    CU_ASSERT(!timed_block_is_valid(&block, (timed_block_place_t){40000, 4000}));
    CU_ASSERT(!timed_block_is_valid(&block, (timed_block_place_t){40048, 128}));
}

CU_TestInfo unit_tests[] = {
    TEST(any_records_come_back),
    TEST(a_block_has_a_limit_of_records),
    TEST(a_wrong_length_or_count_is_refused),
    TEST(a_header_is_held_to_the_limits_and_its_place),
    CU_TEST_INFO_NULL,
};
