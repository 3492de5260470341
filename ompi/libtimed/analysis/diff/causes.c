/* Takes the difference of two accounts, and gives each part of it a name, a place and evidence. */
#include "diff.h"

/* Some ranks are the place of a change in work if they are at most half, and have this share. */
#define PLACE_SHARE 0.75

static const struct {
    const char *kind;
    const char *more;
    const char *less;
} names[PARTS] = {
#define NAME(kind, noun)                                                                           \
    {                                                                                              \
        kind, "more " noun, "less " noun                                                           \
    }
    [PART_WORK] = NAME("work", "work"),
    [PART_IMBALANCE] = NAME("imbalance", "waiting for uneven work"),
    [PART_CPU] = NAME("cpu-starved", "waiting for a core"),
    [PART_NETWORK + LINK_SOUND] = NAME("network-bound", "time on the network"),
    [PART_NETWORK + LINK_SLOW] = NAME("slow-link", "time lost to a slow link"),
    [PART_NETWORK + LINK_LOSS] = NAME("packet-loss", "packet loss"),
    [PART_NETWORK + LINK_FOREIGN] = NAME("foreign-traffic", "foreign traffic"),
    [PART_LATE_RECEIVER] = NAME("late-receiver", "waiting for late receives"),
    [PART_SOCKET_QUEUE] = NAME("socket-queue", "waiting behind other messages"),
    [PART_UNEXPECTED] = NAME("unexpected-queue", "searching of unexpected messages"),
    [PART_LATE_TARGET] = NAME("late-target", "waiting for windows' targets"),
    [PART_MPI] = NAME("mpi-bound", "time in MPI's own work"),
    [PART_FILES] = NAME("file-bound", "time on files"),
    [PART_START_STOP] = NAME("start-stop", "time in starting and ending MPI"),
    [PART_UNEXPLAINED] = {"unexplained", "unexplained", "unexplained"},
};

typedef struct {
    timed_ranks_t ranks;
    bool is_heavy; /* They are those that the others waited for. */
} place_t;

#define TELL(cause, ...)                                                                           \
    ((cause)->evidence[MIN((cause)->evidence_count, TIMED_DIFF_EVIDENCE - 1)]                      \
     = SENTENCE(__VA_ARGS__),                                                                      \
     (cause)->evidence_count += (cause)->evidence_count < TIMED_DIFF_EVIDENCE)

/*
 * The same time may count for one of these parts in A and for another in B, which is no change.
 * So the parts that go the way of their sum share it, and the others get none.
 */
static void net(double *changes_ns, size_t count)
{
    double sum_ns = 0;
    double along_ns = 0;

    for (size_t i = 0; i < count; i++) {
        sum_ns += changes_ns[i];
    }
    for (size_t i = 0; i < count; i++) {
        changes_ns[i] = changes_ns[i] * sum_ns > 0 ? changes_ns[i] : 0;
        along_ns += changes_ns[i];
    }
    for (size_t i = 0; 0 != along_ns && i < count; i++) {
        changes_ns[i] *= sum_ns / along_ns;
    }
}

/* The run that lost more to a cause. */
static timed_side_t loser_of(const timed_cause_change_t *cause)
{
    return cause->change_ns > 0 ? B : A;
}

static bool goes_along(const timed_cause_change_t *cause, int64_t a, int64_t b)
{
    return (b > a) == (cause->change_ns > 0);
}

static void place_on_ranks(timed_cause_change_t *cause, const timed_ranks_t *ranks)
{
    cause->name = SENTENCE("{} on {}", cause->name.figures[0], RANKS(*ranks));
}

static void place_by_finding(const diff_t *diff, timed_cause_change_t *cause)
{
    const analysis_t *run = diff->runs[loser_of(cause)];
    const timed_finding_t *finding = NULL;
    size_t count = 0;

    for (size_t i = run->finding_count; i > 0; i--) {
        if (0 == strcmp(cause->kind, run->findings[i - 1].kind)) {
            finding = cause->finding = &run->findings[i - 1];
            count++;
        }
    }
    if (1 != count || TIMED_SEVERITY_PROBLEM != finding->severity) {
        return;
    }
    const timed_rail_t *const *rails = finding->rails;
    if (1 == finding->rail_count) {
        cause->name = SENTENCE("{} on {} of {}", cause->name.figures[0], TEXT(rails[0]->name),
                               TEXT(rails[0]->host->name));
    } else if (2 == finding->rail_count && 0 == strcmp(rails[0]->name, rails[1]->name)) {
        cause->name
            = SENTENCE("{} on {} of {} and {}", cause->name.figures[0], TEXT(rails[0]->name),
                       TEXT(rails[0]->host->name), TEXT(rails[1]->host->name));
    } else if (0 == finding->rail_count && 1 == finding->rank_count) {
        timed_ranks_t ranks = {0};
        ranks_add_if(&ranks, finding->ranks[0], true);
        place_on_ranks(cause, &ranks);
    }
}

/* How much more work a rank had in the run that had more. */
static double extra_work_ns(const diff_t *diff, timed_side_t side, const rank_t *rank)
{
    const rank_t *other = find_rank(diff->runs[B - side], rank->pub.row.rank);

    return NULL != other && records_calls(other) && records_calls(rank)
               ? fmax(rank->blame.work_ns - other->blame.work_ns, 0)
               : 0;
}

/* The few ranks that have most of a run's extra work, or none if it is spread. */
static place_t place_work(const diff_t *diff, timed_side_t side)
{
    place_t place = {.is_heavy = true};
    double most_ns = 0;
    double all_ns = 0;
    double theirs_ns = 0;

    EACH_RANK (rank, diff->runs[side]) {
        most_ns = fmax(most_ns, extra_work_ns(diff, side, rank));
    }
    EACH_RANK (rank, diff->runs[side]) {
        const double extra_ns = extra_work_ns(diff, side, rank);

        if (2 * extra_ns > most_ns) {
            ranks_add_if(&place.ranks, rank->pub.row.rank, true);
            place.is_heavy &= rank->blame.heavy;
            theirs_ns += extra_ns;
        }
        all_ns += extra_ns;
    }
    const bool are_few = 0 < place.ranks.count && 2 * place.ranks.count <= diff->pub.rank_count;
    return are_few && theirs_ns >= PLACE_SHARE * all_ns ? place : (place_t){0};
}

/* The program's calls, but for polls. Returns -1 if that is unknown. */
static int64_t count_calls(const diff_t *diff, timed_side_t side)
{
    int64_t count = 0;

    for (size_t i = 0; i < diff->pub.site_count; i++) {
        const timed_site_change_t *site = &diff->pub.sites[i];
        if (site->count[side] < 0) {
            return -1;
        }
        count = add_capped(count, timed_diff_polls(site->api) ? 0 : site->count[side]);
    }
    return count;
}

static void explain_work(const diff_t *diff, timed_cause_change_t *cause)
{
    const account_t *a = &diff->accounts[A];
    const account_t *b = &diff->accounts[B];
    const int64_t calls[] = {count_calls(diff, A), count_calls(diff, B)};
    const bool grew = cause->change_ns > 0;

    cause->name
        = SENTENCE("{}", TEXT(diff->accounts[loser_of(cause)].has_cores
                                  ? (grew ? "more work" : "less work")
                                  : (grew ? "more time outside MPI" : "less time outside MPI")));
    if (a->ranks != b->ranks) {
        cause->name = SENTENCE("{} for each rank", cause->name.figures[0]);
        TELL(cause, "Over all ranks it is {} in A and {} in B.",
             DURATION(a->parts_ns[PART_WORK] * (double) a->ranks),
             DURATION(b->parts_ns[PART_WORK] * (double) b->ranks));
        return;
    }
    const place_t place = place_work(diff, loser_of(cause));
    if (place.ranks.count > 0) {
        place_on_ranks(cause, &place.ranks);
    }
    if (differs(calls[A], calls[B], NOISE_SHARE)) {
        TELL(cause, "The program made {} in A and {} in B.", COUNT(calls[A], "call"),
             COUNT(calls[B], "call"));
    } else if (calls[A] >= 0 && calls[B] >= 0) {
        TELL(cause, grew ? "The calls are as many: the code did more, or ran slower."
                         : "The calls are as many: the code did less, or ran faster.");
    }
}

/* Of the links that both runs have, the one whose cost changed most in the cause's direction. */
static const timed_link_figures_t *find_link(const diff_t *diff, const timed_cause_change_t *cause)
{
    for (size_t i = 0; i < diff->pub.link_count; i++) {
        const timed_link_figures_t *link = diff->pub.links[i].sides;
        if (NULL != link[A].host && NULL != link[B].host
            && goes_along(cause, link[A].cost_ns, link[B].cost_ns)) {
            return link;
        }
    }
    return NULL;
}

/* A fault that both runs have costs more with more bytes. A new one is the cause itself. */
static bool is_in_both(const diff_t *diff, part_t part)
{
    return diff->accounts[A].parts_ns[part] > 0 && diff->accounts[B].parts_ns[part] > 0;
}

/* Whether the time on the network, if it went with this figure, would change by half as much. */
static bool accounts_for(const diff_t *diff, const timed_cause_change_t *cause, int64_t a,
                         int64_t b)
{
    const double *parts_ns = diff->accounts[loser_of(cause)].parts_ns + PART_NETWORK;
    double network_ns = 0;

    for (link_part_t part = 0; part < LINK_PARTS; part++) {
        network_ns += parts_ns[part];
    }
    return 2 * network_ns * (1 - share_of((double) MIN(a, b), (double) MAX(a, b)))
           >= fabs((double) cause->change_ns);
}

/* A report judges its links by themselves. Here the other run shows what changed about them. */
static void explain_network(const diff_t *diff, link_part_t part, timed_cause_change_t *cause)
{
    const int64_t bytes[]
        = {capped(diff->runs[A]->pub.network_bytes), capped(diff->runs[B]->pub.network_bytes)};
    const timed_link_figures_t *link = find_link(diff, cause);
    const bool grew = cause->change_ns > 0;
    const bool by_bytes
        = differs(bytes[A], bytes[B], NOISE_SHARE) && goes_along(cause, bytes[A], bytes[B]);
    const bool by_rate = NULL != link && differs(link[A].rate, link[B].rate, RATE_NOISE_SHARE)
                         && goes_along(cause, link[B].rate, link[A].rate);
    const bool is_new = LINK_SOUND != part && !is_in_both(diff, PART_NETWORK + part);

    if (LINK_SOUND != part) {
        place_by_finding(diff, cause);
    }
    if (by_bytes) {
        TELL(cause, "The hosts exchanged {} in A and {} in B.", BYTES(bytes[A]), BYTES(bytes[B]));
    }
    if (by_rate) {
        TELL(cause, "{} of {} sent at {} in A and at {} in B.", TEXT(link[B].rail),
             TEXT(link[B].host), RATE((double) link[A].rate / 1e9),
             RATE((double) link[B].rate / 1e9));
    } else if (LINK_SOUND == part && NULL != link
               && differs(link[A].rtt_ns, link[B].rtt_ns, RATE_NOISE_SHARE)
               && goes_along(cause, link[A].rtt_ns, link[B].rtt_ns)) {
        TELL(cause, "A round trip on {} of {} took {} in A and {} in B.", TEXT(link[B].rail),
             TEXT(link[B].host), DURATION(link[A].rtt_ns), DURATION(link[B].rtt_ns));
    }
    if (by_bytes && !by_rate && !is_new && accounts_for(diff, cause, bytes[A], bytes[B])) {
        cause->name
            = SENTENCE(grew ? "more data between the hosts" : "less data between the hosts");
    } else if (LINK_SOUND == part && by_rate && !by_bytes
               && accounts_for(diff, cause, link[A].rate, link[B].rate)) {
        cause->name = SENTENCE(grew ? "a slower network" : "a faster network");
    }
    if (LINK_SOUND == part && 0 == cause->evidence_count) {
        TELL(cause, "Neither the bytes nor the links' figures show why.");
    }
}

static void explain(const diff_t *diff, part_t part, timed_cause_change_t *cause)
{
    if (PART_WORK == part) {
        explain_work(diff, cause);
    } else if (PART_NETWORK <= part && part < PART_NETWORK + LINK_PARTS) {
        explain_network(diff, (link_part_t) (part - PART_NETWORK), cause);
    } else if (PART_UNEXPLAINED == part && diff->by_totals && diff->has_all_ranks) {
        cause->name
            = SENTENCE("{}", TEXT(cause->change_ns > 0 ? "more time in MPI" : "less time in MPI"));
        TELL(cause, "Totals show in which calls, and not what those waited for.");
    } else if (PART_UNEXPLAINED == part) {
        TELL(cause, diff->has_all_ranks
                        ? "The records show no cause for it."
                        : "A wait cannot be followed to its cause without the calls of all ranks.");
    } else if (PART_MPI == part) {
        TELL(cause, "It is copying, matching and whatever else waited for no other rank.");
    } else {
        place_by_finding(diff, cause);
    }
}

/* Extra work on a few ranks raises the mean and makes the others wait, and that is one cause. */
static bool merge_uneven_work(const diff_t *diff, double *changes_ns)
{
    if (changes_ns[PART_WORK] * changes_ns[PART_IMBALANCE] <= 0
        || !place_work(diff, changes_ns[PART_WORK] > 0 ? B : A).is_heavy) {
        return false;
    }
    changes_ns[PART_IMBALANCE] += changes_ns[PART_WORK];
    changes_ns[PART_WORK] = 0;
    return true;
}

/* On a link that is faulty in both runs, the sound share changes for the same reason. */
static void merge_sound_share(const diff_t *diff, double *changes_ns)
{
    double *sound_ns = &changes_ns[PART_NETWORK + LINK_SOUND];

    for (part_t part = PART_NETWORK + LINK_SOUND + 1; part < PART_NETWORK + LINK_PARTS; part++) {
        if (is_in_both(diff, part) && fabs(changes_ns[part]) > fabs(*sound_ns)) {
            changes_ns[part] += *sound_ns;
            *sound_ns = 0;
        }
    }
}

static int by_change(const void *left, const void *right)
{
    const timed_cause_change_t *first = left;
    const timed_cause_change_t *second = right;
    const int order
        = order_of_changes(first->is_noise, first->change_ns, second->is_noise, second->change_ns);

    return 0 != order ? order : strcmp(first->kind, second->kind);
}

void timed_diff_causes(diff_t *diff)
{
    const int64_t *cpu_wait_ns = diff->pub.mean.cpu_wait_ns;
    double changes_ns[PARTS];
    int64_t left_ns = diff->pub.run_ns[B] - diff->pub.run_ns[A];

    diff->pub.causes = diff->causes;
    if (diff->pub.is_partial) {
        return;
    }
    for (part_t part = 0; part < PARTS; part++) {
        changes_ns[part] = diff->accounts[B].parts_ns[part] - diff->accounts[A].parts_ns[part];
    }
    net(changes_ns + PART_NETWORK, LINK_PARTS);
    merge_sound_share(diff, changes_ns);
    net(changes_ns + PART_MPI, PART_UNEXPECTED + 1 - PART_MPI);
    if (diff->accounts[A].has_cores != diff->accounts[B].has_cores) {
        net(changes_ns + PART_CPU, PART_IMBALANCE + 1 - PART_CPU);
    } else if (fabs(changes_ns[PART_WORK]) < (double) llabs(cpu_wait_ns[B] - cpu_wait_ns[A])) {
        /* Samples do not show whether a core was lost in a call, so work is only this sure. */
        net(changes_ns + PART_CPU, PART_WORK + 1 - PART_CPU);
    }
    const bool is_merged = merge_uneven_work(diff, changes_ns);
    for (part_t part = 0; part < PARTS; part++) {
        const int64_t change_ns = PART_UNEXPLAINED == part ? left_ns : whole_of(changes_ns[part]);
        if (0 == change_ns) {
            continue;
        }
        timed_cause_change_t *cause = &diff->causes[diff->pub.cause_count++];
        *cause = (timed_cause_change_t){
            .kind = names[part].kind,
            .change_ns = change_ns,
            .is_noise
            = !matters(diff, change_ns, diff->pub.is_noise ? NOISE_SHARE : NOISE_RUN_SHARE),
            .name = SENTENCE("{}", TEXT(change_ns > 0 ? names[part].more : names[part].less))};
        if (!cause->is_noise) {
            explain(diff, part, cause);
        }
        if (!cause->is_noise && PART_IMBALANCE == part && is_merged) {
            explain_work(diff, cause);
        }
        left_ns -= change_ns;
    }
    qsort(diff->causes, diff->pub.cause_count, sizeof(*diff->causes), by_change);
}
