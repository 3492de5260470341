#include "gated.h"

#include "../tool.h"
#include "../units.h"
#include "../values.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LONG_STALL_NS INT64_C(5000000000)

/* A transfer is starved if it has had no core for half of this. */
#define STARVED_SPAN_NS INT64_C(3000000000)

/* Foreign traffic is heavy from 1 MiB/s, or a tenth of the link if that is more. */
#define HEAVY_RATE (1 << 20)
#define HEAVY_DIVISOR 10

volatile sig_atomic_t gated_signal;

/* Bytes count in powers of 1024, as rsync's do, and bits in powers of 1000, as a link's do. */
static double bytes_of_unit(const char *unit)
{
    static const char prefixes[] = "kKmMgG";
    const char *prefix = '\0' == *unit ? NULL : strchr(prefixes, *unit);
    const int power = NULL == prefix ? 0 : 1 + (int) (prefix - prefixes) / 2;

    unit += NULL != prefix;
    if (0 == strcasecmp(unit, "bit")) {
        return pow(1000, power) / 8;
    }
    return 0 == strcasecmp(unit, "B")
                   || (power > 0 && ('\0' == *unit || 0 == strcasecmp(unit, "iB")))
               ? pow(1024, power)
               : NAN;
}

static uint64_t value_rate(const char *option, char *text)
{
    text = value_name(option, text);
    char *end;
    const double number = strtod(text, &end);
    char *unit = text_of("%s", end + strspn(end, " \t"));
    const size_t length = strlen(unit);

    if (length > 2 && 0 == strcasecmp(unit + length - 2, "/s")) {
        unit[length - 2] = '\0';
    }
    const double rate = 0 == number && 0 == length ? 0 : number * bytes_of_unit(unit);
    free(unit);
    if (end == text || end != text + strspn(text, "0123456789.") || !(rate < 0x1p50)) {
        refuse("%s takes a rate with its unit, such as 500k, 5M, 1.5GB/s or 40Mbit, not '%s'.",
               option, text);
    }
    return (uint64_t) ceil(rate);
}

bool gated_take_option(gated_t *gated, int option, char *value)
{
    switch (option) {
    case OPTION_GATED_DIR:
        gated->dir = value;
        return true;
    case OPTION_GATED_RAIL:
        gated->rail = value_name("--rail", value);
        return true;
    case OPTION_GATED_MIN_RATE:
        gated->min_rate = value_rate("--min-rate", value);
        return true;
    default:
        return false;
    }
}

static void check_opened(const gated_t *gated, int rc)
{
    if (-ENODEV == rc && NULL != gated->rail) {
        refuse("this host has no rail '%s'. 'ompi-timed ranks' shows those of a job.", gated->rail);
    }
    if (0 != rc) {
        say("cannot watch the jobs in %s: %s.", gated->dir, strerror(-rc));
        exit(EXIT_FAILURE);
    }
}

timed_gate_t *gated_open_gate(const gated_t *gated)
{
    timed_gate_t *gate = NULL;
    check_opened(gated, timed_gate_open(gated->dir, gated->rail, &gate));
    return gate;
}

timed_pace_t *gated_open_pace(const gated_t *gated, int fd)
{
    timed_pace_t *pace = NULL;

    check_opened(gated, timed_pace_open(gated->dir, gated->rail, fd, &pace));
    timed_pace_set_min_rate(pace, gated->min_rate);
    timed_pace_set_idle(pace, true);
    if (!timed_pace_status(pace)->shared) {
        say("cannot keep a file of our own in %s, so this transfer shares its budget with no "
            "other.",
            gated->dir);
    }
    return pace;
}

bool gated_mention_foreign(const char *rail, const timed_gate_view_t *view, uint64_t link_rate)
{
    if (0 == view->jobs || view->foreign_rate < HEAVY_RATE
        || view->foreign_rate < link_rate / HEAVY_DIVISOR) {
        return false;
    }
    say("%s carries %s/s that is neither a timed job's nor a gated transfer's.", rail,
        prose_binary_bytes((double) view->foreign_rate).text);
    return true;
}

enum {
    TOLD_FOREIGN = 1 << 0,
    TOLD_STALL = 1 << 1,
    TOLD_STARVED = 1 << 2,
    TOLD_UNSEEN = 1 << 3,
    TOLD_TOTALS = 1 << 4,
};

static bool is_news(tally_t *tally, unsigned what)
{
    return 0 == (atomic_fetch_or(&tally->told, what) & what);
}

static bool is_starved(const timed_pace_status_t *status)
{
    static int64_t since_ns;
    static int64_t crowded_ns;
    const int64_t now_ns = monotonic_ns();

    if (now_ns - since_ns < STARVED_SPAN_NS) {
        return false;
    }
    const bool starved = 0 != since_ns && status->crowded_ns - crowded_ns > (now_ns - since_ns) / 2;
    since_ns = now_ns;
    crowded_ns = status->crowded_ns;
    return starved;
}

/* A rank that is just ending cannot be seen either. */
static bool are_unseen(const timed_pace_status_t *status)
{
    static int64_t since_ns;

    since_ns = 0 == status->unseen_ranks ? 0 : 0 == since_ns ? monotonic_ns() : since_ns;
    return 0 != since_ns && monotonic_ns() - since_ns > STARVED_SPAN_NS;
}

void gated_explain(tally_t *tally, const timed_pace_status_t *status)
{
    if (0 == (tally->told & TOLD_FOREIGN)
        && gated_mention_foreign(status->rail, status->view, status->link_rate)) {
        tally->told |= TOLD_FOREIGN;
    }
    if (status->view->unpromising && is_news(tally, TOLD_TOTALS)) {
        say("a job keeps only totals, so only its long gaps can be used. For more, run jobs with "
            "'--mca btl_timed_level messages', or give a --min-rate.");
    }
    if (is_starved(status) && is_news(tally, TOLD_STARVED)) {
        say("this is slow because the job needs this host's cores. Leave one free, or give a "
            "--min-rate.");
    }
    if (are_unseen(status) && is_news(tally, TOLD_UNSEEN)) {
        say("cannot see how long the job's ranks wait for a core, as they are another user's or in "
            "a container. This may take cores from them.");
    }
    if (TIMED_RAIL_UNOBSERVED == status->view->state && status->stalled_ns > LONG_STALL_NS / 10
        && is_news(tally, TOLD_STALL)) {
        say("waiting for a job whose traffic cannot be seen: 'ompi-timed ranks' says why. "
            "--min-rate moves data all the same.");
    } else if (status->stalled_ns > LONG_STALL_NS && is_news(tally, TOLD_STALL)) {
        say("%s has left no gap on %s for 5 s. --min-rate moves data all the same.",
            status->view->unexplained_rdma ? "RDMA that no timed job explains" : "MPI",
            rail_in_words(status->rail));
    }
}

static void note_signal(int number)
{
    gated_signal = number;
}

void gated_catch_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    struct sigaction before;

    for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++) {
        /* One that nohup ignores stays ignored. */
        if (0 == sigaction(numbers[i], NULL, &before) && SIG_IGN != before.sa_handler) {
            sigaction(numbers[i], &(struct sigaction){.sa_handler = note_signal}, NULL);
        }
    }
}

int gated_finish(int status)
{
    if (0 != gated_signal) {
        (void) signal(gated_signal, SIG_DFL);
        (void) raise(gated_signal);
    }
    return status;
}
