/*
 * Measures each host's rate and burst, and what a core takes to copy a byte. Most messages are not
 * much longer than a burst, so neither figure can be had without the other.
 */
#include "analysis/histogram.h"
#include "analysis/links.h"
#include "replay.h"

/* A shorter transfer shows only the software. */
#define MIN_PERIOD_BYTES 2048
#define MIN_RATE_BYTES 8192

/* So does one of many small messages, unless it lasts this many times as long as the shortest. */
#define MIN_RATE_LAUNCHES 4

#define MIN_COPY_BYTES 16384

/* A send that the link held up is no measure of a copy, so the faster ones count. */
#define COPY_PERCENTILE 25

/* A burst is believed if it takes away this share of the misfit, and this share of the time. */
#define BURST_GAIN 0.25
#define BURST_WORTH 0.01

/* A link that reaches this share of its shaper's rate is limited by that. */
#define SHAPED_SHARE 0.85

#define MIN_BURST_BYTES 1024
#define BURST_STEPS 44
#define SEARCH_STEPS 28

/* Ethernet's, IP's and TCP's with its time stamps; and the share of RDMA's at their usual size. */
#define TCP_HEADER_BYTES 66
#define USUAL_MSS 1448
#define RDMA_PAYLOAD_SHARE 0.98

/* A rail is in use if it carried this share of what the host's busiest one did. */
#define USED_SHARE 0.1

enum {
    CHUNK_PERIODS = 128,
    CHUNKS = 8,
};

/* Consecutive spans in which the host always had bytes to send. */
typedef struct {
    size_t count;
    double bytes;
    struct {
        float rest_ns; /* Since the one before. */
        float length_ns;
        float bytes;
    } periods[CHUNK_PERIODS];
} chunk_t;

typedef struct periods {
    int64_t before_ns; /* The end of the last that was kept. */
    int64_t from_ns;
    int64_t to_ns;
    double bytes;
    double launch_ns;     /* The shortest. */
    double message_bytes; /* The largest. */
    chunk_t open;
    chunk_t heaviest[CHUNKS];
} periods_t;

typedef struct copies {
    timed_histogram_t mebibyte_ns;
} copies_t;

static void end_chunk(periods_t *all)
{
    chunk_t *lightest = all->heaviest;

    for (chunk_t *chunk = all->heaviest; chunk < all->heaviest + CHUNKS; chunk++) {
        lightest = chunk->bytes < lightest->bytes ? chunk : lightest;
    }
    if (all->open.bytes > lightest->bytes) {
        *lightest = all->open;
    }
    all->open.count = 0;
    all->open.bytes = 0;
}

static void close_period(periods_t *all)
{
    const double length_ns = (double) (all->to_ns - all->from_ns);
    chunk_t *chunk = &all->open;

    if (length_ns > 0 && (0 == all->launch_ns || length_ns < all->launch_ns)) {
        all->launch_ns = length_ns;
    }
    if (all->bytes < MIN_PERIOD_BYTES || length_ns <= 0) {
        return;
    }
    chunk->periods[chunk->count].rest_ns = (float) (all->from_ns - all->before_ns);
    chunk->periods[chunk->count].length_ns = (float) length_ns;
    chunk->periods[chunk->count].bytes = (float) all->bytes;
    chunk->bytes += all->bytes;
    all->before_ns = all->to_ns;
    if (CHUNK_PERIODS == ++chunk->count) {
        end_chunk(all);
    }
}

void timed_gauge_add(replay_t *replay, const transit_t *transit)
{
    gauge_t *gauge = transit->gauge;

    gauge->periods = NULL != gauge->periods ? gauge->periods : calloc(1, sizeof(periods_t));
    replay->copies = NULL != replay->copies ? replay->copies : calloc(1, sizeof(copies_t));
    if (!allocated(replay->analysis, NULL != gauge->periods && NULL != replay->copies)) {
        return;
    }
    periods_t *all = gauge->periods;

    gauge->bytes += transit->bytes;
    all->message_bytes = later(all->message_bytes, transit->bytes);
    const double copy_ns
        = (double) (transit->complete_ns - transit->ready_ns) / later(transit->bytes, 1);
    if (transit->bytes >= MIN_COPY_BYTES && copy_ns > 0 && copy_ns < SLOWEST_COPY_NS
        && !transit->confirmed) {
        timed_histogram_add(&replay->copies->mebibyte_ns, (int64_t) (copy_ns * (1 << 20)));
    }
    /* Without a stamp, only a receiver that was waiting shows when the bytes came. */
    if (!transit->stamped && !transit->handshake && transit->posted_ns > transit->issued_ns) {
        return;
    }
    if (transit->ready_ns > all->to_ns) {
        close_period(all);
        all->from_ns = transit->ready_ns;
        all->bytes = 0;
    }
    all->to_ns = MAX(all->to_ns, transit->left_ns);
    all->bytes += transit->bytes;
}

void timed_gauge_add_link(replay_t *replay, const timed_link_t *link)
{
    const host_t *host = timed_ranks_host(replay->analysis, link->host);
    gauge_t *gauge = NULL == host ? NULL : timed_replay_gauge(replay, &host->pub);

    if (NULL == gauge || 0 == strcmp(link->host, link->peer_host)) {
        return;
    }
    gauge->mss = later(gauge->mss, (double) link->mss);
    if (link->sent_bytes > 0 && (double) link->shaped_rate / 1e9 > gauge->shaped_rate) {
        gauge->shaped_rate = (double) link->shaped_rate / 1e9;
        gauge->shaped_burst_bytes = fmin(later((double) link->shaped_burst_bytes, 0), 0x1p40);
    }
    if (link->min_rtt_ns > 0
        && (0 == gauge->least_trip_ns || (double) link->min_rtt_ns < gauge->least_trip_ns)) {
        gauge->least_trip_ns = (double) MIN(link->min_rtt_ns, MAX_RUN_NS);
    }
}

/* How far a token bucket is from the periods' lengths, in sum. */
static double misfit_ns(const periods_t *all, double launch_ns, double byte_ns, double burst_bytes)
{
    const double burst_ns = burst_bytes * byte_ns;
    double sum_ns = 0;

    for (const chunk_t *chunk = all->heaviest; chunk < all->heaviest + CHUNKS; chunk++) {
        double debt_ns = 0;

        for (size_t i = 0; i < chunk->count; i++) {
            const double length_ns = chunk->periods[i].length_ns;

            debt_ns
                = later(debt_ns - chunk->periods[i].rest_ns, 0) + chunk->periods[i].bytes * byte_ns;
            const double model_ns = later(debt_ns - burst_ns, 0);
            sum_ns += fabs(launch_ns + model_ns - length_ns);
            debt_ns -= model_ns > 0 ? model_ns : fmin(length_ns, debt_ns);
        }
    }
    return sum_ns;
}

typedef struct {
    double byte_ns;
    double burst_bytes;
    double misfit_ns;
} fit_t;

/* A golden-section search, from 64 times as fast as the mean to 8 times as slow. */
static fit_t fit_rate(const periods_t *all, double launch_ns, double mean_ns, double burst_bytes)
{
    const double ratio = (sqrt(5) - 1) / 2;
    double near = log(mean_ns / 64);
    double far = log(mean_ns * 8);
    double best = near + ratio * (far - near);
    double least_ns = misfit_ns(all, launch_ns, exp(best), burst_bytes);

    for (int step = 0; step < SEARCH_STEPS; step++) {
        const double other = near + far - best;
        const double other_ns = misfit_ns(all, launch_ns, exp(other), burst_bytes);
        const bool better = other_ns < least_ns || (other_ns == least_ns && other > best);
        const double worse = better ? best : other;

        best = better ? other : best;
        least_ns = better ? other_ns : least_ns;
        *(worse < best ? &near : &far) = worse;
    }
    return (fit_t){exp(best), burst_bytes, least_ns};
}

static void fit(gauge_t *gauge)
{
    periods_t *all = gauge->periods;
    double bytes = 0;
    double busy_ns = 0;
    double longest_ns = 0;
    double most_bytes = 0;

    close_period(all);
    end_chunk(all);
    for (const chunk_t *chunk = all->heaviest; chunk < all->heaviest + CHUNKS; chunk++) {
        for (size_t i = 0; i < chunk->count; i++) {
            bytes += chunk->periods[i].bytes;
            busy_ns += chunk->periods[i].length_ns;
            longest_ns = later(longest_ns, chunk->periods[i].length_ns);
            most_bytes = later(most_bytes, chunk->periods[i].bytes);
        }
    }
    if (most_bytes < MIN_RATE_BYTES
        || (all->message_bytes < MIN_RATE_BYTES
            && longest_ns < MIN_RATE_LAUNCHES * all->launch_ns)) {
        return;
    }
    const double launch_ns = fmin(all->launch_ns, busy_ns / bytes * MIN_PERIOD_BYTES * 4);
    const fit_t plain = fit_rate(all, launch_ns, busy_ns / bytes, 0);
    fit_t best = plain;
    double open_bytes = 0;

    for (int step = 0; step < BURST_STEPS; step++) {
        const double burst_bytes = MIN_BURST_BYTES * exp2(step / 4.0);
        if (burst_bytes >= most_bytes) {
            break;
        }
        const fit_t other = fit_rate(all, launch_ns, busy_ns / bytes, burst_bytes);
        best = other.misfit_ns < best.misfit_ns ? other : best;
        open_bytes = other.misfit_ns <= plain.misfit_ns + BURST_WORTH * busy_ns
                             && other.byte_ns > 1.25 * plain.byte_ns
                         ? burst_bytes
                         : open_bytes;
    }
    if (plain.misfit_ns - best.misfit_ns
        < later(BURST_GAIN * plain.misfit_ns, BURST_WORTH * busy_ns)) {
        best = plain;
        gauge->burst_is_open = open_bytes > 0;
    }
    gauge->rate = 1 / best.byte_ns;
    gauge->burst_bytes = best.burst_bytes;
}

static void look_at_rails(const host_t *host, gauge_t *gauge)
{
    double most_bytes = 0;

    EACH_RAIL (rail, host) {
        most_bytes = later(most_bytes,
                           rail->pub.network ? (double) rail->pub.sent_bytes[TIMED_CLASS_DATA] : 0);
    }
    EACH_RAIL (rail, host) {
        if (rail->pub.network && most_bytes > 0
            && (double) rail->pub.sent_bytes[TIMED_CLASS_DATA] >= USED_SHARE * most_bytes) {
            gauge->rails++;
            gauge->burst_is_open &= !rail->pub.sampled || 1 != rail->pub.physical;
        }
    }
    gauge->rails = MAX(gauge->rails, 1);
}

/* The host's own shaper needs no fit, unless something beyond it was slower still. */
static void prefer_shaper(gauge_t *gauge)
{
    const double share = gauge->payload_share * gauge->rails;

    if (gauge->shaped_rate > 0
        && (0 == gauge->rate || gauge->rate >= SHAPED_SHARE * share * gauge->shaped_rate)) {
        gauge->rate = share * gauge->shaped_rate;
        gauge->burst_bytes = share * gauge->shaped_burst_bytes;
        gauge->burst_is_open = false;
    }
}

void timed_gauge_finish(replay_t *replay)
{
    analysis_t *analysis = replay->analysis;
    double byte_ns = INFINITY;

    EACH_HOST (host, analysis) {
        gauge_t *gauge = timed_replay_gauge(replay, &host->pub);
        if (NULL == gauge) {
            return;
        }
        if (NULL != gauge->periods) {
            fit(gauge);
        }
        look_at_rails(host, gauge);
    }
    EACH_RANK (rank, analysis) {
        gauge_t *gauge = replay->gauges[rank->pub.host->index];
        EACH_USE (use, rank) {
            gauge->socket |= !use->local && use->pub.used && use->pub.stamped;
        }
        const double mss = gauge->mss > 0 ? gauge->mss : USUAL_MSS;
        gauge->payload_share
            = gauge->socket || gauge->mss > 0 ? mss / (mss + TCP_HEADER_BYTES) : RDMA_PAYLOAD_SHARE;
    }
    EACH_LINK (link, analysis) {
        if (NULL != link->from && NULL != link->peer && link->latency_ns > 0) {
            gauge_t *gauge = replay->gauges[link->from->pub.host->index];
            if (0 == gauge->latency_ns || (double) link->latency_ns < gauge->latency_ns) {
                gauge->latency_ns = (double) MIN(link->latency_ns, MAX_RUN_NS);
            }
        }
    }
    EACH_HOST (host, analysis) {
        gauge_t *gauge = replay->gauges[host->pub.index];
        gauge->latency_ns = gauge->latency_ns > 0 ? gauge->latency_ns : gauge->least_trip_ns / 2;
        prefer_shaper(gauge);
        byte_ns = gauge->rate > 0 ? fmin(byte_ns, 1 / gauge->rate) : byte_ns;
    }
    /* If sends took about as long as the link, nothing shows which of the two was the limit. */
    const double copy_ns
        = NULL == replay->copies
              ? 0
              : (double) timed_histogram_percentile(&replay->copies->mebibyte_ns, COPY_PERCENTILE)
                    / (1 << 20);
    replay->copy_ns = copy_ns < byte_ns / 2 ? copy_ns : 0;
}
