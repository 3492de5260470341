/*
 * Replays a run on several networks at once, each of which is a lane. docs/whatif.md has the model.
 *
 * Events are taken in the order in which they really happened. That order respects every
 * dependency, so one pass serves all lanes. Instants count from the job's start: an int64_t was
 * measured, and a double belongs to a lane.
 */
#ifndef TIMED_REPLAY_H
#define TIMED_REPLAY_H

#include "analysis/analysis.h"

#include <math.h>
#include <sys/queue.h>

/* The lanes of a first pass, which has no model of the links. */
enum {
    LANE_IDEAL,   /* Messages between hosts take no time. */
    LANE_INSTANT, /* No message does. */
    FIRST_LANES,
};

/* The lanes of a second one. */
enum {
    LANE_SAME,
    LANE_ASKED,
    LANE_RIVAL,  /* The same network, with the opposite guess where the records leave a choice. */
    LANE_LADDER, /* From here on, the measured network with more and more latency. */
    MAX_LANES = LANE_LADDER + 12,
};

#define EACH_LANE(i, replay) for (size_t i = 0; (i) < (replay)->lane_count; (i)++)

/* No core takes longer than this to copy a byte through a socket. */
#define SLOWEST_COPY_NS 1.0

/* What a rank's time goes to. */
typedef enum {
    COST_WORK,
    COST_LOCAL,   /* MPI's software. */
    COST_NETWORK, /* The same, for messages between hosts. */
    COST_UNSEEN,  /* Waiting for something that is no message. */
    COST_NONE,    /* Waiting, which the replay finds for itself. */
    COSTS,
} cost_t;

/* What a call can wait for. */
typedef enum {
    STEP_PLAIN,
    STEP_POLL,  /* Nothing: the program goes on if these polls fail. */
    STEP_PROBE, /* The message of a receive that follows. */
    STEP_SEND,
    STEP_RECV,
    STEP_TEST,
    STEP_WAIT,
    STEP_COLLECTIVE,
    STEP_SETUP, /* This and the next two wait for any message of theirs. */
    STEP_WINDOW,
    STEP_FILE,
} step_kind_t;

typedef struct {
    int64_t from_ns;
    int64_t to_ns;
    int32_t peer; /* These two name the one request that it waits for, or are wildcards. */
    int32_t tag;
    step_kind_t kind;
    bool remote;
    bool found;
} step_t;

enum {
    POLL_SITES = 16,
    OWED_SLOTS = 8,
};

/* A rank. */
typedef struct {
    struct wire *out;
    struct wire *in;

    /* steps.c: its calls that have not been replayed yet. */
    step_t *steps;
    size_t room;
    size_t taken;
    size_t added;
    int64_t heard_ns; /* Its calls are known up to here. */
    int64_t begin_ns; /* It left MPI_Init. */
    int64_t stop_ns;  /* It entered its last call, or 0 if that one was like any other. */
    bool guessing;    /* Its last step stands in for a call that has not returned. */
    struct {
        step_t step;
        int64_t waits_ns; /* From here on it polled at a site that waits. */
        double inside_ns;
        double count;
        bool open;
    } polls;
    struct {
        const char *call;
        uint16_t number;
        uint8_t trust; /* For so many more successes it counts as a site that does not wait. */
    } sites[POLL_SITES];
    unsigned sites_seen;
    unsigned failed_sites; /* A bit for each whose last poll failed. */

    /* clocks.c */
    int64_t at_ns;
    bool entered; /* It is in its first step. */
    bool touched; /* That has sent or awaited a message. */
    bool has_early;
    bool has_loose;
    double spent_ns[COSTS];
    size_t owed_count;
    struct {
        int32_t peer;
        int32_t tag;
    } owed_keys[OWED_SLOTS];
    double *clock;
    double *entry; /* When it entered that step. */
    double *owed;  /* For each slot, when the requests complete that it has yet to wait for. */
    double *early; /* The same for what a collective received ahead of its next send. */
    double *loose; /* And for what polls happened to find. */

    /* wires.c */
    int64_t left_ns; /* When its latest message left. */
    double *left;
    double *core;                  /* Until when its core copies large messages. */
    LIST_HEAD(, transit) trailing; /* Those that have left but for their trailer, newest first. */
    double lanes[];
} player_t;

enum {
    PLAYER_ARRAYS = OWED_SLOTS + 6,
};

/* What a first pass found out about a host's rails, taken together. Rates are of payload. */
typedef struct {
    double rate; /* In bytes a nanosecond, or 0 if no transfer was long enough. */
    double burst_bytes;
    bool burst_is_open; /* A lower rate with a burst fits as well. */
    double payload_share;
    double latency_ns;
    bool socket;
    int rails;
    double bytes;
    double mss;
    double least_trip_ns;
    double shaped_rate; /* These two are of a rail that carried bytes, with their headers. */
    double shaped_burst_bytes;
    struct periods *periods;
} gauge_t;

/* A message on its way. */
typedef struct transit {
    struct transit *next_spare;
    LIST_ENTRY(transit) trailing;
    player_t *sender;
    player_t *receiver;
    gauge_t *gauge; /* NULL within a host. */
    int32_t from;
    int32_t to;
    int32_t tag;
    double bytes;
    int64_t issued_ns;
    int64_t posted_ns;
    int64_t answered_ns;
    int64_t resumed_ns;
    int64_t left_ns; /* Without a stamp, an upper bound until the link's model has said more. */
    int64_t complete_ns;
    int64_t delivered_ns;
    int64_t ready_ns; /* The latest stage, whose instants are in `lanes`. */
    uint8_t stage;
    bool completes; /* The sender's completion is still to come. */
    bool handshake;
    bool answer_seen;
    bool sender_resumes;
    bool confirmed;   /* The send completes on word from the receiver. */
    bool has_trailer; /* The receive completes on word from the sender, which follows the send. */
    bool stamped;
    bool collective;
    bool early;
    double lanes[]; /* Two arrays: that stage, and when its last byte left. */
} transit_t;

typedef struct replay {
    analysis_t *analysis;
    const struct replay *first; /* NULL in a first pass. */
    size_t lane_count;
    double kept[COSTS][MAX_LANES]; /* The share of each cost that a lane keeps. */
    double added_ns[MAX_LANES];    /* Latency. */

    player_t **players; /* By the rank's index. */
    size_t player_count;
    size_t step_limit;
    gauge_t **gauges; /* By the host's index. */
    size_t gauge_count;
    struct wire **wires; /* Two for each host. */
    size_t wire_count;
    struct copies *copies;
    double copy_ns; /* What a core takes for each byte through a socket, or 0 if unknown. */

    struct event *events;
    size_t event_count;
    size_t event_room;
    int64_t *recent_ns; /* When the latest messages were issued. */
    size_t recent_room;
    size_t message_count;
    transit_t *spare;

    timed_prediction_t prediction;
    uint64_t network_messages;
    uint64_t unpaired;
    double shared_ns;  /* A rank's threads were in MPI together. */
    double polled_ns;  /* In polls between which the program went on. */
    double stalled_ns; /* Summed over the hosts. */
    bool knows_found;
    bool goes_on;       /* A call returned after the span that was asked for. */
    double large_bytes; /* Between hosts, in messages of more than a packet. */
} replay_t;

static inline int64_t replay_instant(const replay_t *replay, int64_t instant_ns)
{
    return clamp_instant(replay->analysis, instant_ns) - replay->analysis->pub.start_ns;
}

/* fmax() is a call, for the sake of NaN. */
static inline double later(double one, double other)
{
    return one > other ? one : other;
}

/* replay.c: these make what they do not find, and return NULL without memory. */
player_t *timed_replay_player(replay_t *replay, const rank_t *rank);
gauge_t *timed_replay_gauge(replay_t *replay, const timed_host_t *host);

/* steps.c: turns calls into steps. */
void timed_steps_add(replay_t *replay, player_t *player, const timed_call_t *call);
/* Takes the rank to be waiting until then, as its call has not returned and there is no more room.
 */
void timed_steps_guess(replay_t *replay, player_t *player, int64_t until_ns);
void timed_steps_finish(replay_t *replay, player_t *player);

/* clocks.c: moves a rank through its steps. */
typedef struct {
    const transit_t *transit;
    bool sends;
    int64_t at_ns;       /* Its request completed, */
    int64_t possible_ns; /* and could have from here on. */
    const double *lanes; /* The latter. */
} need_t;

/* Goes through all steps that have ended by then. */
void timed_clocks_catch_up(replay_t *replay, player_t *player, int64_t at_ns);
void timed_clocks_send(replay_t *replay, player_t *player, int64_t at_ns, double *lanes);
void timed_clocks_need(replay_t *replay, player_t *player, const need_t *need);
/* Since when the rank had been there to answer. Returns the lanes' instants. */
const double *timed_clocks_present(replay_t *replay, player_t *player, int64_t at_ns,
                                   int64_t *since_ns);
/* When it is next in MPI, from then on. */
int64_t timed_clocks_next_call_ns(replay_t *replay, player_t *player, int64_t at_ns);
void timed_clocks_finish(replay_t *replay, player_t *player, int64_t end_ns);

/* transits.c: moves messages through their stages. */
void timed_transits_add(replay_t *replay, const rank_t *sender, const rank_t *receiver,
                        const timed_message_t *message);
/* Takes all events up to then, whether or not the calls around them have returned. */
void timed_transits_force(replay_t *replay, int64_t until_ns);
void timed_transits_clear(replay_t *replay);

/* wires.c: the links of a second pass. */
void timed_wires_attach(replay_t *replay, player_t *player, const timed_host_t *host);
/* Its bytes are ready to go. */
void timed_wires_offer(const transit_t *transit);
/* Finds when they have left, in each lane. */
void timed_wires_carry(replay_t *replay, transit_t *transit);
/*
 * Moves `lanes` from when a header was sent to when it arrives. It was seen at `seen_ns`. Returns
 * when it had arrived.
 */
int64_t timed_wires_signal(const replay_t *replay, const player_t *from, int64_t sent_ns,
                           int64_t seen_ns, double *lanes);
/* The same for a message that has left, and `trips` times the latency. */
int64_t timed_wires_fly(const replay_t *replay, const transit_t *transit, int trips,
                        int64_t seen_ns, double *lanes);
/* It has been delivered, or the replay ends before that. */
void timed_wires_forget(transit_t *transit);
/* Whether the link held up its send call. */
bool timed_wires_held(const replay_t *replay, const transit_t *transit);
/* Moves `lanes` on to when its sender is rid of it. */
void timed_wires_release(const replay_t *replay, const transit_t *transit, bool held,
                         double *lanes);

/* gauge.c: measures the links in a first pass. It takes messages as their bytes become ready. */
void timed_gauge_add(replay_t *replay, const transit_t *transit);
void timed_gauge_add_link(replay_t *replay, const timed_link_t *link);
void timed_gauge_finish(replay_t *replay);

/* verdict.c */
void timed_verdict_plan(replay_t *replay);
void timed_verdict_give(replay_t *replay);

#endif
