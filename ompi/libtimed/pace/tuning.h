/* Every constant that decides how hard a transfer pushes. contrib/bench/copy judges a change. */
#ifndef TIMED_TUNING_H
#define TIMED_TUNING_H

/*
 * The most that is queued, as time on the link beyond its round trip. A broken promise costs MPI
 * this much, and a transfer that is not scheduled for longer leaves the link empty.
 */
#define PACE_SOCKET_HORIZON_NS 2000000

/* The same for pieces, which leave the link empty while each is synced and so must be longer. */
#define PACE_PIECE_HORIZON_NS 8000000

/* The bytes in flight must have drained this long before a promise ends: about one late wake-up. */
#define PACE_MARGIN_NS 100000

/*
 * Where nothing is promised, what is queued may last the gap's age divided by this. Whenever the
 * gap ends, MPI then loses at most that share of it.
 */
#define PACE_AGE_DIVISOR 128

/*
 * A gap is likeliest to end just after its promise. So the link is empty then, and what is queued
 * grows again only by the time since, divided by this.
 */
#define PACE_OVERDUE_DIVISOR 16

/* Nothing is sent into less time than this, which a timer cannot keep to. */
#define PACE_MIN_WINDOW_NS 50000

/* Three Ethernet packets. With fewer in flight, the peer delays its acknowledgement by 40 ms. */
#define PACE_MIN_FLIGHT_BYTES 4500

/* This much passes at the start whatever MPI does, so that a login does not time out. */
#define PACE_LOGIN_BYTES 16384

/*
 * While a socket must wait, this much still leaves this often, so that the peer's keep-alive hears
 * from it. It is room for a few of ssh's probes, and the period is under the shortest that sshd
 * takes.
 */
#define PACE_KEEPALIVE_BYTES 256
#define PACE_KEEPALIVE_NS 400000000

/* The rate that is assumed until more is measured, 10 Mbit/s. Each sample can quadruple it. */
#define PACE_FIRST_RATE 1.25e6

/* A sample of the rate spans this long, so that a shaper's burst or a late ack adds little. */
#define PACE_SAMPLE_NS 4000000

/*
 * The rate is the best of the last 16 to 32 samples, as our own pacing may cause a low one. That is
 * likelier still where the window was not full, so 16 of those weak samples count as one.
 */
#define PACE_SAMPLES 16
#define PACE_WEAK_SAMPLES 16

/* A full window is topped up this many times while it drains. */
#define PACE_REFILLS 4

/*
 * A closed gate is looked at this often, which loses half as much of each gap. Once it has been
 * closed for long, looks are a share of that time apart, to take less from the ranks' cores.
 */
#define PACE_MIN_LOOK_NS 250000
#define PACE_MAX_LOOK_NS 5000000
#define PACE_LOOK_DIVISOR 64

/* A view serves both directions for this long. */
#define PACE_VIEW_NS 20000

/* With nothing to move, a pace still follows the job and the other transfers this often. */
#define PACE_IDLE_LOOK_NS 10000000

/* A share of the budget lapses after this long. It must outlast every wait above. */
#define PACE_LEASE_NS 50000000

/* A direction that could move for this long and moved next to nothing claims no share. */
#define PACE_QUIET_NS 20000000

/*
 * The minimum rate makes up for a delay of at most the first, and gives credit for what was moved
 * in gaps for the second. So it stays out of the way where gaps come at least that often.
 */
#define PACE_CATCH_UP_NS 250000000
#define PACE_AHEAD_NS 2000000000

/* A smaller receive buffer cannot hold two of the packets that the kernel merges. */
#define PACE_MIN_BUFFER_BYTES 65536

/*
 * A transfer runs on while it adds no more than the first share of the time to the ranks' wait for
 * a core, all of them together. If it adds more, it rests until that comes to the second. A rank
 * that is late makes the others wait, so the job loses no more.
 */
#define PACE_RUN_SHARE 0.02
#define PACE_REST_SHARE 0.005

/* The wait that it may cause at first, after a rest, and save up. Waits come in bursts. */
#define PACE_FIRST_CREDIT_NS 10e6
#define PACE_RESTED_CREDIT_NS 2e6
#define PACE_MAX_CREDIT_NS 20e6

/*
 * One burst, as when a job starts, may not be our doing. So a first rest is short whatever the
 * credit, and each that follows soon after may be so many times as long, up to the last.
 */
#define PACE_FIRST_REST_NS INT64_C(100000000)
#define PACE_REST_GROWTH 4
#define PACE_MAX_REST_NS INT64_C(2000000000)
#define PACE_SOON_NS 250000000

/* The ranks' wait is read this often, but for many threads at most once in so many times its cost.
 */
#define PACE_FIRST_SLICE_NS 2000000
#define PACE_SLICE_NS 10000000
#define PACE_REST_SAMPLE_NS 50000000
#define PACE_SAMPLE_COSTS 100
#define PACE_EXTRA_SAMPLE_COSTS 20

/*
 * While the gate is closed a transfer does little, and a rank that loses its core is mostly waiting
 * for the network anyway. So from this long after it closed, the ranks' wait counts only for this
 * share.
 */
#define PACE_CLOSED_NS 3000000
#define PACE_CLOSED_WEIGHT 0.125

/*
 * If less than this much of a core is idle while a transfer rests, all that it uses is taken from
 * someone. It then keeps to PACE_REST_SHARE throughout, and no wait counts for less.
 */
#define PACE_FULL_IDLE_CORES 0.25

/* By this time into a rest, pipes have drained and the leases of others that rest have lapsed. */
#define PACE_DRAIN_NS PACE_LEASE_NS

/*
 * The baseline, what the ranks wait without us, is averaged over this much rest. A short rest may
 * have met a burst, so a run that has credit only by the baseline lasts at most so many times as
 * long as the rests in which that was measured.
 */
#define PACE_BASELINE_SPAN_NS 2e9
#define PACE_BASELINE_TRUST 2

#endif
