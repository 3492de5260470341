/*
 * What the files of the analysis share. Each structure here begins with its public part, `pub`, so
 * that a pointer to either is one to the other.
 *
 * When an allocation fails, the work that needed it is left out and `out_of_memory` is set. The
 * public functions then return -ENOMEM.
 */
#ifndef TIMED_ANALYSIS_INTERNAL_H
#define TIMED_ANALYSIS_INTERNAL_H

#include "blame/state.h"
#include "endings/state.h"
#include "hang/judge.h"
#include "history.h"
#include "opal/timed/map.h"
#include "reader/reader.h"
#include "series.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <timed.h>

/* No run lasts two years. Damaged instants beyond that would overflow our sums. */
#define MAX_RUN_NS (INT64_C(1) << 56)

/* The reader may move a receiver's instants by this much against its calls. */
#define RANK_SKEW_NS 2000

enum {
    RECENT_COMMS = 8,
    BACKLOGS = 32,
    KEPT_TARGET_WAITS = 1024,
};

typedef struct lane lane_t;

/* A rail that is up, as the samples show it. The job need not have a route on it. */
typedef struct {
    char name[32];
    int64_t speed; /* These two are as in timed_link_t. */
    int32_t physical;
    double bytes; /* Everyone's, in both directions. */
} port_t;

typedef struct {
    timed_host_t pub;
    bool crowded; /* It has more ranks than CPUs for them. Set once the records have ended. */
    port_t *ports;
    size_t port_count;
    bool in_timeline;
    size_t lane_group;                   /* The hosts of one group share their rails' lanes. */
    const timed_rank_figures_t *sampler; /* The rank whose samples have its cores' stolen time. */
} host_t;

typedef struct {
    timed_rail_t pub;
    lane_t *lane;       /* NULL if the timeline leaves it out. */
    uint64_t unstamped; /* Sent fragments whose wire instant is not the kernel's or the NIC's. */
    /* The latest span in which some fragment was always on its way out. */
    struct {
        int64_t from_ns;
        int64_t to_ns;
        uint64_t bytes;
    } burst;
    struct link *leaving; /* These two are links.h's pools, or NULL. */
    struct link *reaching;
    bool distant;        /* For some rank. */
    bool counts_errors;  /* Some sample had its errors. */
    bool counts_foreign; /* And the bytes that are not the job's. */
    double occupied_ns;  /* By others' bytes, or by the job's that awaited a retransmission. */
    timed_health_t open_health; /* Since the last refresh. */
    int64_t health_ns;          /* Where its latest row of the links table ends. */
    double limit;               /* The rate of its own token bucket, when last seen; or 0. */
} rail_t;

typedef struct {
    timed_rail_use_t pub;
    size_t index; /* Among the rank's. */
    bool local;   /* It is known to stay within the host. */
    /* The sums of its rows, which stand in where the rank's own totals cannot. */
    uint64_t row_fragments[2];
    uint64_t row_bytes[2];
    uint64_t row_failed;
    uint64_t data_bytes; /* What it sent in the whole job, whatever the window. */
    struct activity *activity;
} use_t;

/* When a rank's latest messages to one peer were in its socket. */
typedef struct {
    int32_t peer;
    int64_t from_ns;
    int64_t to_ns;
    int64_t asked_ns; /* When the receive of the last of them was called, or INT64_MAX. */
    bool collective;  /* They are all a collective's. */
} backlog_t;

typedef struct {
    timed_rank_figures_t pub;
    lane_t *lane;

    int64_t first_call_ns;
    int64_t heard_ns;    /* The latest instant of its calls, whatever the window. */
    int64_t left_mpi_ns; /* The end of the latest call that counted whole. */
    /* The latest run of polls that counted only in part. Each of its sites has a row. */
    struct {
        int64_t from_ns;
        int64_t to_ns;
        int64_t counted_ns;
    } polls;
    timed_history_t history;
    rank_blame_t blame;
    backlog_t backlogs[BACKLOGS];
    int64_t runtime_ns;   /* Of its time in MPI, that in starting and ending it. */
    int64_t file_ns;      /* And that in calls on files, less their exchange of data. */
    int64_t estimated_ns; /* And that in loops of tests that were timed by sample. */
    /* At the level `profile`: */
    int64_t summed_ns; /* Its totals go up to here. */
    bool has_unnamed_peers;
    int64_t known_ns; /* The same if its page does too, as in a snapshot; or else 0. */
    uint64_t network_bytes;
    struct {
        int64_t lost_ns;   /* In waiting for windows' targets. */
        int64_t caused_ns; /* As such a target. */
    } targets;

    bool calls_sampled;           /* Its open calls come from its status page, not from rows. */
    int64_t polling_ns;           /* When it was first seen in a loop of tests that goes on. */
    uint32_t comms[RECENT_COMMS]; /* Communicators that it is known to be in. */
    int64_t stuck_ns; /* The age of its oldest call, if that is TIMED_STUCK_NS or more. */
    bool is_culprit;
    rank_ending_t ending;

    struct {
        timed_map_t sums;
        int64_t first_ns; /* The span of the calls in them. */
        int64_t last_ns;
    } profile;

    timed_series_t queue; /* The changes in the depth of its unexpected queue. */

    struct cores *cores; /* Its samples, or NULL. */

    int64_t last_fragment_ns;
    uint64_t lost_before; /* At most this many of its lost records are from before we began. */
    uint64_t placed_lost; /* The lost records that its strips show. */
    bool was_seen;        /* At the last refresh. */
} rank_t;

/* One rank's wait for one message. */
typedef struct {
    int64_t from_ns;
    int64_t to_ns;
    int64_t lost_ns;
    int32_t rank;
    int32_t peer;
    uint32_t group;
    bool sends;
    uint64_t bytes;
    timed_protocol_t protocol;
} wait_t;

typedef struct {
    timed_analysis_t pub;
    timed_analysis_options_t options;
    bool out_of_memory;
    bool finished;
    bool caught_up;    /* It has read what the rings held when it was opened. */
    int64_t opened_ns; /* A reader that does not follow stops at the records of that moment. */
    int64_t looked_ns; /* When it last looked for loops of tests. */
    int64_t base_ns;   /* Where every series starts. */

    timed_map_t ranks_by_number;
    rank_t **rising_ranks; /* A live reader finds them in any order. */
    timed_map_t hosts_by_name;
    timed_map_t groups_by_name; /* Each value is an index plus one. */
    timed_map_t link_figures;
    timed_map_t peers; /* By the rank's index and the peer's number. */

    uint64_t partial; /* Messages of which an end was not seen. */
    wait_t longest[TIMED_CAUSES];
    blame_state_t blame;
    struct {
        wait_t kept[KEPT_TARGET_WAITS];
        size_t taken;
        size_t added;
        wait_t longest;
    } targets;
    struct link **links;
    size_t link_count;
    timed_map_t links_by_ends;
    struct kept_transfers *kept_transfers;
    int64_t link_period_ns;
    timed_profile_row_t *profile_rows;
    struct pending *pending;
    struct sizes *sizes;
    struct timeline *timeline;
    struct replay *replay;

    endings_t endings;
    judgement_t judgement;
    char circle[96]; /* As "0 > 1 > 0". */
    char stuck_format[192];

    timed_finding_t *findings;
    size_t finding_count;
    timed_caveat_t *caveats;
    size_t caveat_count;
} analysis_t;

/* Walks an array of pointers to public parts. The body must not use `break`. */
#define EACH(type, item, array, count)                                                             \
    for (size_t item##_index = 0; item##_index < (count); item##_index++)                          \
        for (__typeof__(type) *(item) = (void *) (array)[item##_index], *item##_once = (item);     \
             NULL != item##_once; item##_once = NULL)

#define EACH_RANK(rank, analysis)                                                                  \
    EACH(rank_t, rank, (analysis)->rising_ranks, (analysis)->pub.rank_count)
#define EACH_HOST(host, analysis)                                                                  \
    EACH(host_t, host, (analysis)->pub.hosts, (analysis)->pub.host_count)
#define EACH_RAIL(rail, host) EACH(rail_t, rail, (host)->pub.rails, (host)->pub.rail_count)
#define EACH_USE(use, rank) EACH(use_t, use, (rank)->pub.uses, (rank)->pub.use_count)
#define EACH_OPEN_CALL(call, rank)                                                                 \
    for (timed_open_call_t * (call) = (rank)->pub.calls;                                           \
         NULL != (call) && (call) < (rank)->pub.calls + (rank)->pub.call_count; (call)++)

/* Takes the outcome of an allocation, and returns it. */
static inline bool allocated(analysis_t *analysis, bool success)
{
    if (!success) {
        analysis->out_of_memory = true;
    }
    return success;
}

/* Adds a value to an array that has `count` of them. It is false without memory. */
#define APPEND(analysis, array, count, ...)                                                        \
    __extension__({                                                                                \
        __typeof__(array) longer = reallocarray(array, (count) + 1, sizeof(__typeof__(*(array)))); \
        if (NULL != longer) {                                                                      \
            longer[(count)++] = __VA_ARGS__;                                                       \
            (array) = longer;                                                                      \
        }                                                                                          \
        allocated(analysis, NULL != longer);                                                       \
    })

static inline bool has_part(const analysis_t *analysis, unsigned part)
{
    return 0 != (analysis->options.parts & part);
}

static inline rank_t *find_rank(const analysis_t *analysis, int32_t number)
{
    return timed_map_get(&analysis->ranks_by_number, (uint32_t) number);
}

/* The function that the program called, or if that is not known, the part that was seen. */
static inline const char *api_of(const timed_call_t *call)
{
    return '\0' != *call->api ? call->api : call->call;
}

/* Whether it is MPI_Sendrecv or its like. */
static inline bool exchanges(const timed_call_t *call)
{
    return NULL != strcasestr(call->api, "sendrecv");
}

/* Whether some ranks have only totals, so that no wait can be followed to its cause. */
static inline bool is_profiled(const analysis_t *analysis)
{
    return analysis->pub.missing.profiled.count > 0;
}

/* The instant, or the last before it of which the rank's page tells. */
static inline int64_t known_until_ns(const rank_t *rank, int64_t instant_ns)
{
    return 0 == rank->known_ns ? instant_ns : MIN(instant_ns, rank->known_ns);
}

/* Whether its records still come. */
static inline bool rank_is_live(const rank_t *rank)
{
    return !rank->pub.row.ended && TIMED_CUT_NONE == rank->pub.row.cut;
}

/* A recording that was cut for another reason does not show how its rank ended. */
static inline bool rank_died(const timed_rank_t *row)
{
    return TIMED_STATE_DEAD == row->state
           && (TIMED_CUT_NONE == row->cut || TIMED_CUT_KILLED == row->cut);
}

static inline double run_span_ns(const analysis_t *analysis)
{
    return (double) (analysis->pub.last_ns - analysis->pub.first_ns);
}

/* Moves an instant into the job's lifetime. One that was not observed becomes the job's start. */
static inline int64_t clamp_instant(const analysis_t *analysis, int64_t instant_ns)
{
    return MIN(MAX(instant_ns, analysis->pub.start_ns), analysis->pub.start_ns + MAX_RUN_NS);
}

static inline bool in_window(const analysis_t *analysis, int64_t instant_ns)
{
    return analysis->pub.since_ns <= instant_ns && instant_ns <= analysis->pub.until_ns;
}

/* Whether something had begun and not ended when the window or the records end. */
static inline bool spans_end(const analysis_t *analysis, int64_t begin_ns, int64_t end_ns)
{
    return begin_ns <= analysis->pub.until_ns && (0 == end_ns || end_ns > analysis->pub.until_ns);
}

/* For sums of times that are not negative, which in a damaged file may overlap without end. */
static inline int64_t add_capped(int64_t sum_ns, int64_t more_ns)
{
    return more_ns > INT64_MAX - sum_ns ? INT64_MAX : sum_ns + more_ns;
}

static inline void raise_total(timed_counter_t *counter, uint64_t total)
{
    counter->total = MAX(counter->total, total);
}

static inline void end_period(timed_counter_t *counter)
{
    counter->period = counter->total - counter->before;
    counter->before = counter->total;
}

/* Ranges are longest if ranks come in rising order. */
static inline void ranks_add_range(timed_ranks_t *ranks, int32_t first, int32_t last)
{
    const size_t count = ranks->range_count;

    if (0 < count && count <= TIMED_LISTED_RANGES
        && first == (int64_t) ranks->ranges[count - 1].last + 1) {
        ranks->ranges[count - 1].last = last;
    } else if (ranks->range_count++ < TIMED_LISTED_RANGES) {
        ranks->ranges[count].first = first;
        ranks->ranges[count].last = last;
    }
    ranks->count += (size_t) ((int64_t) last - first + 1);
}

static inline void ranks_add_if(timed_ranks_t *ranks, int32_t rank, bool belongs)
{
    if (belongs) {
        ranks_add_range(ranks, rank, rank);
    }
}

/*
 * Each file below has one job. Its `add` functions take rows, `refresh` brings its public figures
 * up to `now_ns`, and `finish` comes after the last row.
 */

/* analysis.c: cuts a span down to the window, and widens the run. False if nothing is left. */
bool timed_analysis_admit(analysis_t *analysis, int64_t *from_ns, int64_t *to_ns);

/* ranks.c: the ranks, their hosts and their rails. The last two make what they do not find. */
void timed_ranks_discover(analysis_t *analysis);
void timed_ranks_clear(analysis_t *analysis);
host_t *timed_ranks_host(const analysis_t *analysis, const char *name);
rail_t *timed_ranks_rail(analysis_t *analysis, timed_host_t *host, const char *name);
use_t *timed_ranks_use(analysis_t *analysis, rank_t *rank, const char *rail);

/* calls.c: time in MPI. Adding returns the call's, or -1. A new group is made, if memory lasts. */
#define NO_GROUP UINT32_MAX
int64_t timed_calls_add(analysis_t *analysis, rank_t *rank, const timed_call_t *call);
/* A loop of tests that lies partly outside the window counts as if its tests were evenly spread. */
bool timed_calls_is_cut_loop(const analysis_t *analysis, const timed_call_t *call);
uint64_t timed_calls_count_within(const analysis_t *analysis, const timed_call_t *call);
uint32_t timed_calls_group(analysis_t *analysis, const timed_call_t *call);
/* `exchange_ns` is the part of a call on a file that was no time on the file. */
void timed_calls_count_time(rank_t *rank, timed_role_t role, int64_t mpi_ns, int64_t exchange_ns);
void timed_calls_finish(analysis_t *analysis);
void timed_calls_clear(analysis_t *analysis);

/* profile.c: takes `share` of a span of a call. */
void timed_profile_add(analysis_t *analysis, rank_t *rank, const timed_call_t *call,
                       int64_t from_ns, int64_t to_ns, double share);
/* Takes all of a site's calls as one row. */
void timed_profile_add_sum(analysis_t *analysis, rank_t *rank, const timed_call_t *calls);
void timed_profile_clear(analysis_t *analysis);

/* totals.c: ranks at the level `profile`. Taking replaces what was taken, and the last is whole. */
void timed_totals_take(analysis_t *analysis, rank_t *rank);
/* Replaces what blame/ has found, once the time in MPI is whole. */
void timed_totals_blame(analysis_t *analysis);
/* Whether such a rank had several threads in MPI, whose times add up to more than its own. */
bool timed_totals_has_threads(const analysis_t *analysis);
/* The calls in which the other ranks spent most beyond this one, or NULL. */
const timed_call_group_t *timed_totals_waiting_group(analysis_t *analysis, const rank_t *late);

/* hang/: open calls, and who waits for whom. A look between refreshes finds loops of tests. */
void timed_hang_add_call(analysis_t *analysis, rank_t *rank, const timed_call_t *call);
void timed_hang_look(analysis_t *analysis);
void timed_hang_refresh(analysis_t *analysis);
void timed_hang_clear(analysis_t *analysis);
void timed_hang_gather(analysis_t *analysis);
/* Returns a rank's page, unless the rank had gone on from there by `now_ns`. */
const timed_status_page_t *timed_hang_page(const analysis_t *analysis, const rank_t *rank);

/* A rank that has missed two saves may have been stopped anywhere, and its snapshot tells nothing.
 */
bool timed_hang_is_stale(const analysis_t *analysis, const rank_t *rank);
/* For how long all of the culprits have waited. */
int64_t timed_hang_culprits_ns(const analysis_t *analysis);
/* Returns the oldest of a rank's calls that never returned, or NULL. */
const timed_open_call_t *timed_hang_unreturned(const rank_t *rank);

/* endings/: returns the verdict that rules out one on who awaits whom, or TIMED_VERDICT_NONE. */
timed_verdict_t timed_endings_judge(analysis_t *analysis);
/* Carries the run on to its kill. It comes before the other parts' `finish`. */
void timed_endings_finish(analysis_t *analysis);
/* When the kill that ended a rank came, or else `now_ns`. The rank may have stopped before. */
int64_t timed_endings_kill_ns(const analysis_t *analysis, const rank_t *rank);
/* Whether the job stood still for so much of the run that no share of it means anything. */
bool timed_endings_spoil_run(const analysis_t *analysis);

/* unexpected.c: the queue of unexpected messages. */
typedef struct {
    uint64_t last;
    uint64_t peak; /* At the end of a bin, so that a passing burst is none. */
    int64_t peak_ns;
    int64_t rise_ns; /* Since when it had not been empty then. */
} queue_course_t;

void timed_unexpected_add(analysis_t *analysis, rank_t *receiver, const timed_message_t *message);
void timed_unexpected_refresh(analysis_t *analysis);
queue_course_t timed_unexpected_course(const analysis_t *analysis, const rank_t *rank);

/* rails.c: what rails carried, how fast, and when they were free. */
void timed_rails_add_fragment(analysis_t *analysis, use_t *use, const timed_fragment_t *fragment);
void timed_rails_add_gap(analysis_t *analysis, const timed_gap_t *gap);
void timed_rails_sample(analysis_t *analysis, rank_t *rank);
void timed_rails_refresh(analysis_t *analysis);
void timed_rails_finish(analysis_t *analysis);

/*
 * health.c: what the samples say of rails and cores. Samples are read some seconds ahead of the
 * other rows, so those that cover a call or a message are there when its row comes, unless the job
 * is followed live. They stay for the whole run, and grow coarser with age.
 */
typedef struct {
    double waiting;   /* It could run and had no core, for whatever reason. */
    double running;   /* Its busiest thread ran. Spinning in MPI counts. */
    double throttled; /* Its cgroup was at its quota, on some core; or -1. Part of `waiting`. */
    double stolen;    /* The hypervisor had its host's busy cores; or -1. No part of `waiting`. */
} cpu_shares_t;

/* Shares of a span, as if even within each sample. False if no sample covers any of it. */
bool timed_health_cpu(const analysis_t *analysis, const rank_t *rank, int64_t from_ns,
                      int64_t to_ns, cpu_shares_t *shares);
/* That span's `waiting`, or -1. */
double timed_health_cpu_share(const analysis_t *analysis, const rank_t *rank, int64_t from_ns,
                              int64_t to_ns);
void timed_health_open(analysis_t *analysis);
void timed_health_add_link(analysis_t *analysis, const timed_link_t *row);
void timed_health_refresh(analysis_t *analysis);
void timed_health_clear(analysis_t *analysis);

/* activity.c: strips, delays and peers. */
bool timed_activity_open(analysis_t *analysis, use_t *use);
void timed_activity_add_fragment(analysis_t *analysis, rank_t *rank, use_t *use,
                                 const timed_fragment_t *fragment, int64_t delay_ns);
void timed_activity_add_message(analysis_t *analysis, rank_t *sender, rank_t *receiver,
                                const timed_message_t *message);
void timed_activity_take_peer(analysis_t *analysis, rank_t *rank, const timed_total_t *total);
void timed_activity_add_busy(const analysis_t *analysis, use_t *use, int64_t from_ns,
                             int64_t to_ns);
/* If the rank has lost more records, marks its strips from its latest fragment to `until_ns`. */
void timed_activity_place_loss(const analysis_t *analysis, rank_t *rank, int64_t until_ns);
void timed_activity_refresh(analysis_t *analysis);

/* traffic.c: counts messages, and keeps each until the calls around it have been seen. */
bool timed_traffic_begin(analysis_t *analysis);
void timed_traffic_add(analysis_t *analysis, rank_t *sender, rank_t *receiver,
                       const timed_message_t *message);
/* Judges the oldest messages for as long as they began by then. */
void timed_traffic_judge_until(analysis_t *analysis, int64_t until_ns);
void timed_traffic_finish(analysis_t *analysis);

/*
 * causes.c: returns the time that a message's ends lost to it, and passes it on to blame/. Both
 * ends' histories should reach past it.
 */
int64_t timed_causes_judge(analysis_t *analysis, const timed_message_t *message);

/* sizes.c: where messages' time went, by their size and by whether they left the host. */
bool timed_sizes_open(analysis_t *analysis);
void timed_sizes_add(analysis_t *analysis, const timed_message_t *message,
                     const int64_t phases_ns[TIMED_PHASES]);
void timed_sizes_finish(analysis_t *analysis);

/* matrix.c */
bool timed_matrix_open(analysis_t *analysis);
void timed_matrix_add(analysis_t *analysis, int32_t sender, int32_t receiver, uint64_t messages,
                      uint64_t bytes, int64_t waited_ns);

/* timeline.c */
typedef struct {
    timed_mark_kind_t kind;
    int64_t from_ns;
    int64_t to_ns;
    uint32_t group; /* For the first three kinds, as is `peer`. */
    int32_t peer;
    uint64_t amount; /* Bytes, or for a gap the nanoseconds that were promised. */
} mark_t;

/* Returns 0, -ENOMEM, or -ESRCH if no rank is in it. */
int timed_timeline_open(analysis_t *analysis);
/* Returns NULL if the timeline leaves the rail out, or if there is none. */
lane_t *timed_timeline_rail_lane(analysis_t *analysis, rail_t *rail);
/* `share` is how much of its span the mark fills. The lane may be NULL. */
void timed_timeline_mark(analysis_t *analysis, lane_t *lane, const mark_t *mark, double share);
void timed_timeline_add_message(analysis_t *analysis, const rank_t *sender, const rank_t *receiver,
                                const timed_message_t *message, uint32_t group);
void timed_timeline_finish(analysis_t *analysis);
void timed_timeline_clear(analysis_t *analysis);

/* replay/: the efficiencies, or a prediction. It finishes after the links. */
bool timed_replay_open(analysis_t *analysis);
void timed_replay_add(analysis_t *analysis, const timed_row_t *row);
void timed_replay_finish(analysis_t *analysis);
void timed_replay_clear(analysis_t *analysis);

/* finding.c */
void timed_findings_clear(analysis_t *analysis);

/* targets.c: the waits for windows' targets. It takes each call as its rank's history does. */
void timed_targets_add(analysis_t *analysis, const timed_call_t *call, const mark_t *mark);
void timed_targets_finish(analysis_t *analysis);

#endif
