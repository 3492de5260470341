#include "join/foreign.h"

#include <math.h>

/* The launcher's own messages, and a network's chatter, stay below this in a period. */
#define NOISE_BYTES 16384

/* Headers that we do not know of, such as a tunnel's, stay below this part of the job's bytes. */
#define OVERHEAD_PART 16

/*
 * Nor do we see a VLAN's tag, the checksum that some cards count, or TCP's further options. They
 * show where packets have little payload, as acknowledgements do. Half of this passes for good.
 */
#define OVERHEAD_PACKET_BYTES 32

/* A card that makes packets of a large buffer counts their headers; a virtual device counts one. */
static double packets_of(const timed_traffic_t *traffic)
{
    return fmin(traffic->rail_packets, traffic->job_segments);
}

static double overhead_of(const timed_traffic_t *traffic)
{
    return fmax(traffic->job / OVERHEAD_PART, OVERHEAD_PACKET_BYTES * packets_of(traffic));
}

static double excess_of(const timed_traffic_t *traffic)
{
    return traffic->rail - traffic->job
           - traffic->job_headers * packets_of(traffic) / fmax(traffic->job_segments, 1);
}

double timed_foreign_settle(timed_foreign_t *foreign, const timed_traffic_t *period,
                            const timed_traffic_t *next)
{
    timed_traffic_t sum = *period;

    sum.job += foreign->unsettled.job;
    sum.job_segments += foreign->unsettled.job_segments;
    sum.job_headers += foreign->unsettled.job_headers;
    foreign->unsettled = 0 == period->rail ? sum : (timed_traffic_t){0};
    if (0 == period->rail) {
        return 0;
    }
    const double excess = excess_of(&sum) + foreign->carried;
    const double doubt = fmax(period->doubt, foreign->earlier_doubt);
    const double early = 0 == next->rail ? fmin(next->job, excess) : fmin(-excess_of(next), excess);
    const double unexplained = excess - fmax(early, 0);

    foreign->earlier_doubt = period->doubt;
    if (excess < 0) {
        /* What a queue dropped will never be counted, and must not hide later traffic for long. */
        foreign->carried = fmin(fmax(excess, -doubt), excess * 3 / 4);
        return 0;
    }
    if (unexplained <= NOISE_BYTES + doubt + overhead_of(&sum)) {
        foreign->carried = excess - unexplained / 2;
        return 0;
    }
    foreign->carried = excess - unexplained;
    return unexplained;
}
