/*
 * The bytes in one direction of a rail that are not the job's: the device's count less the
 * sockets'.
 *
 * The two never count a byte at the same moment. It waits in the device's queue after TCP has
 * counted it, ranks look at slightly different times, and many drivers update their counters only
 * every second or two. So a difference is carried along until it has evened out, and only one that
 * these cannot explain is foreign.
 */
#ifndef TIMED_FOREIGN_H
#define TIMED_FOREIGN_H

/* What a period's samples say. All are bytes, but for the two counts. */
typedef struct {
    double rail;
    double rail_packets;
    double job; /* TCP's payload. */
    double job_segments;
    double job_headers; /* If each segment was a packet. */
    double doubt;       /* What of the job's bytes may belong to another period. */
} timed_traffic_t;

/* It starts zeroed. */
typedef struct {
    timed_traffic_t unsettled; /* Since the rail's count last moved. */
    double carried;
    double earlier_doubt;
} timed_foreign_t;

/* Returns a period's foreign bytes. Those that `next` shows to be the job's are not. */
double timed_foreign_settle(timed_foreign_t *foreign, const timed_traffic_t *period,
                            const timed_traffic_t *next);

#endif
