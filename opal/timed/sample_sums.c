#include "opal/timed/sample_sums.h"

#include "opal/timed/map.h"

#include <string.h>
#include <sys/param.h>

/* What tells a sample from others of its type begins its body. */
static size_t key_bytes(const timed_sample_t *sample)
{
    return TIMED_SAMPLE_LINK == sample->type   ? 2 * sizeof(timed_address_t)
           : TIMED_SAMPLE_RAIL == sample->type ? sizeof(sample->rail.name)
           : TIMED_SAMPLE_NAME == sample->type ? sizeof(timed_address_t)
                                               : 0;
}

static uint16_t *place_of(timed_sample_sums_t *sums, const timed_sample_t *sample)
{
    const size_t bytes = key_bytes(sample);

    for (uint64_t i = timed_hash_bytes(sample->type, sample->words, bytes);; i++) {
        uint16_t *place = &sums->places[i % (UINT64_C(2) * TIMED_MAX_SAMPLE_SUMS)];
        const timed_sample_t *sum = &sums->sums[MAX(*place, 1) - 1];
        if (0 == *place
            || (sum->type == sample->type && sum->route == sample->route
                && 0 == memcmp(sum->words, sample->words, bytes))) {
            return place;
        }
    }
}

/* Adds the earlier sum's words in that range. Each is unknown until something known is added. */
static void add_known(timed_sample_t *sum, const timed_sample_t *before, size_t from, size_t to)
{
    for (size_t i = from / sizeof(int64_t); i < to / sizeof(int64_t); i++) {
        if ((int64_t) before->words[i] >= 0) {
            sum->words[i] = before->words[i] + (uint64_t) MAX((int64_t) sum->words[i], 0);
        }
    }
}

static uint32_t add_saturated(uint32_t sum, uint32_t more)
{
    return sum + MIN(more, UINT32_MAX - sum);
}

/* What is owed at a sample's end stays the later one's. */
static void add_link(timed_sample_t *sample, const timed_sample_t *earlier)
{
    timed_sample_link_t *sum = &sample->link;
    const timed_sample_link_t *before = &earlier->link;

    add_known(sample, earlier, offsetof(timed_sample_link_t, sent_bytes),
              offsetof(timed_sample_link_t, rate));
    sum->sent_segments += before->sent_segments;
    sum->received_segments += before->received_segments;
    sum->data_segments += before->data_segments;
    sum->retransmits += before->retransmits;
    sum->busy_us = add_saturated(sum->busy_us, before->busy_us);
    sum->window_limited_us = add_saturated(sum->window_limited_us, before->window_limited_us);
    sum->broken = (uint16_t) MIN(sum->broken + before->broken, UINT16_MAX);
    sum->backoff = MAX(sum->backoff, before->backoff);
    sum->mss = MAX(sum->mss, before->mss);
    sum->min_rtt_us = MIN(sum->min_rtt_us - 1, before->min_rtt_us - 1) + 1;
    sample->flags = ((before->rate > sum->rate ? earlier : sample)->flags & TIMED_LINK_RATE_IS_LOW)
                    | ((sample->flags | earlier->flags) & TIMED_LINK_IS_INCOMPLETE);
    sum->rate = MAX(sum->rate, before->rate);
}

/* A link's segments outgrow their 32 bits after some terabytes, and it then gets a further sum. */
static bool is_full(const timed_sample_t *sum, const timed_sample_t *more)
{
    return TIMED_SAMPLE_LINK == sum->type
           && (more->link.sent_segments > UINT32_MAX - sum->link.sent_segments
               || more->link.received_segments > UINT32_MAX - sum->link.received_segments);
}

void timed_sample_sums_add(timed_sample_sums_t *sums, const timed_sample_t *sample)
{
    uint16_t *place = place_of(sums, sample);
    const bool is_new = 0 == *place || is_full(&sums->sums[*place - 1], sample);

    if (is_new && TIMED_MAX_SAMPLE_SUMS == sums->count) {
        sums->lost++;
        return;
    }
    *place = is_new ? (uint16_t) ++sums->count : *place;
    timed_sample_t *sum = &sums->sums[*place - 1];
    const timed_sample_t before = *sum;

    *sum = *sample;
    sum->from_ns = is_new ? sample->from_ns : before.from_ns;
    if (TIMED_SAMPLE_LINK == sample->type) {
        double *rtt_sum_us = &sums->rtt_sums_us[*place - 1];

        add_link(sum, &before);
        *rtt_sum_us += (double) sample->link.rtt_us * sample->link.data_segments;
        sum->link.rtt_us
            = (uint32_t) MIN(*rtt_sum_us / MAX(sum->link.data_segments, 1) + 0.5, UINT32_MAX);
    } else if (TIMED_SAMPLE_RAIL == sample->type && !is_new) {
        add_known(sum, &before, offsetof(timed_sample_rail_t, grown),
                  offsetof(timed_sample_rail_t, shaped_rate));
    } else if (TIMED_SAMPLE_RANK == sample->type && !is_new) {
        add_known(sum, &before, 0, offsetof(timed_sample_rank_t, unsampled_routes));
        sum->rank.unsampled_routes |= before.rank.unsampled_routes;
    }
}
