/* What the files of the comparison share. A failed allocation is noted in run A's analysis. */
#ifndef TIMED_DIFF_INTERNAL_H
#define TIMED_DIFF_INTERNAL_H

#include "../finding.h"
#include "../links.h"

#include <math.h>

#define A TIMED_SIDE_A
#define B TIMED_SIDE_B
#define EACH_SIDE(side) for (timed_side_t side = A; (side) < TIMED_SIDES; (side)++)
#define SIDE(side) TEXT(A == (side) ? "A" : "B")

/*
 * One run of each cannot show how much runs vary. So a figure has changed only by this share of
 * itself, and a time also by the next share of the longer run, and by the least time.
 */
#define NOISE_SHARE 0.05
#define NOISE_RUN_SHARE 0.02
#define NOISE_NS 1000000
#define RATE_NOISE_SHARE 0.2

/* What a run's time goes to. causes.c takes some neighbours together. */
typedef enum {
    PART_CPU,
    PART_WORK,
    PART_IMBALANCE,
    PART_NETWORK, /* Plus a link_part_t. */
    PART_LATE_RECEIVER = PART_NETWORK + LINK_PARTS,
    PART_SOCKET_QUEUE,
    PART_LATE_TARGET,
    PART_MPI,
    PART_UNEXPECTED,
    PART_FILES,
    PART_START_STOP,
    PART_UNEXPLAINED,
    PARTS,
} part_t;

/* Where one run's time went. What the parts leave of it is unexplained. */
typedef struct {
    size_t ranks;     /* Those that recorded calls. */
    bool has_cores;   /* They all sampled their waits for a core. */
    const char *flaw; /* Why its records do not cover the run, such as "broke off"; or NULL. */
    double parts_ns[PARTS];
} account_t;

typedef struct {
    timed_diff_t pub;
    analysis_t *runs[TIMED_SIDES];
    account_t accounts[TIMED_SIDES];
    bool has_all_ranks; /* Both runs have the calls of every rank. */
    bool by_totals;     /* One has ranks at the level `profile`. */
    timed_cause_change_t causes[PARTS];
    char headline[256]; /* Its format. */
} diff_t;

#define REMARK(diff, ...)                                                                          \
    APPEND((diff)->runs[A], (diff)->pub.remarks, (diff)->pub.remark_count, SENTENCE(__VA_ARGS__))

#define ORDER(first, second) (((first) > (second)) - ((first) < (second)))

/* For qsort(): the largest change comes first, and noise last. */
static inline int order_of_changes(bool first_is_noise, int64_t first, bool second_is_noise,
                                   int64_t second)
{
    return first_is_noise != second_is_noise ? ORDER(first_is_noise, second_is_noise)
                                             : ORDER(llabs(second), llabs(first));
}

static inline int64_t capped(uint64_t count)
{
    return (int64_t) MIN(count, INT64_MAX);
}

/* A damaged file can give any sum. */
static inline int64_t whole_of(double value)
{
    return llround(fmax(fmin(value, 0x1p58), -0x1p58));
}

/* False if either is unknown. */
static inline bool differs(int64_t a, int64_t b, double share)
{
    return a >= 0 && b >= 0 && (double) llabs(b - a) > share * (double) MIN(a, b);
}

static inline bool matters(const diff_t *diff, int64_t change_ns, double share)
{
    return llabs(change_ns) >= NOISE_NS
           && (double) llabs(change_ns)
                  >= share * (double) MAX(diff->pub.run_ns[A], diff->pub.run_ns[B]);
}

static inline bool time_changed(const diff_t *diff, int64_t a_ns, int64_t b_ns)
{
    return differs(a_ns, b_ns, NOISE_SHARE) && matters(diff, b_ns - a_ns, NOISE_RUN_SHARE);
}

static inline bool records_calls(const rank_t *rank)
{
    return rank->pub.row.has_calls && '\0' == *rank->pub.row.bypass;
}

static inline bool has_calls(const diff_t *diff)
{
    return diff->accounts[A].ranks > 0 && diff->accounts[B].ranks > 0;
}

/* A link of two hosts, or a pool that stands in for some. */
static inline bool is_listed(const link_t *link)
{
    return NULL != link && NULL != link->from && (NULL != link->peer || link->overflow);
}

/* account.c. It needs the run's findings. Without `with_waits`, time in MPI gets no cause. */
account_t timed_diff_account(const analysis_t *run, bool with_waits, bool by_totals);

/* sites.c: whether the number of a function's calls depends on how long the rank waited. */
bool timed_diff_polls(const char *api);

/* Each is a file, and fills its part of the result from those above it. */
void timed_diff_sites(diff_t *diff);
void timed_diff_ranks(diff_t *diff);
void timed_diff_links(diff_t *diff);
void timed_diff_causes(diff_t *diff);
void timed_diff_headline(diff_t *diff);

#endif
