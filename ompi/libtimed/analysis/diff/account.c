/* Splits one run's time into the mean rank's work and the costs of all causes, however small. */
#include "diff.h"

static const char *find_flaw(const analysis_t *run, size_t ranks)
{
    const timed_missing_t *missing = &run->pub.missing;
    size_t cut = 0;

    for (timed_cut_t why = TIMED_CUT_KILLED; why <= TIMED_CUT_UNSEEN; why++) {
        cut += missing->cut[why].count;
    }
    if (missing->died.count > 0) {
        return "broke off";
    }
    if (TIMED_STATE_RUNNING == run->pub.job.state) {
        return "had not ended";
    }
    if (cut > 0 || missing->lost > 0 || 0 != run->pub.error) {
        return "lacks some of its records";
    }
    return 0 == ranks || run->blame.to_ns <= run->blame.from_ns ? "recorded no calls" : NULL;
}

static bool has_finding(const analysis_t *run, const char *kind)
{
    for (size_t i = 0; i < run->finding_count; i++) {
        if (0 == strcmp(kind, run->findings[i].kind)) {
            return true;
        }
    }
    return false;
}

/* Time in a socket's queue on a faulty link belongs to the fault. */
static void add_links(const analysis_t *run, double *parts_ns)
{
    double sound_ns = run->blame.cost_ns[BLAME_LINKS];

    EACH_LINK (link, run) {
        if (!is_listed(link)) {
            continue;
        }
        for (link_part_t part = LINK_SOUND + 1; part < LINK_PARTS; part++) {
            parts_ns[PART_NETWORK + part] += (double) link->part_cost_ns[part];
            sound_ns -= (double) link->part_cost_ns[part];
        }
        parts_ns[PART_SOCKET_QUEUE]
            += (double) link->queued_ns
               * fmin(share_of((double) link->part_cost_ns[LINK_SOUND], (double) link->cost_ns), 1);
    }
    parts_ns[PART_NETWORK + LINK_SOUND] = fmax(sound_ns - parts_ns[PART_SOCKET_QUEUE], 0);
}

static void add_own_time(const analysis_t *run, account_t *account)
{
    double *parts_ns = account->parts_ns;
    double own_ns = run->blame.cost_ns[BLAME_MPI];

    EACH_RANK (rank, run) {
        parts_ns[PART_FILES] += (double) rank->file_ns / (double) account->ranks;
    }
    parts_ns[PART_FILES] = fmin(parts_ns[PART_FILES], own_ns);
    own_ns -= parts_ns[PART_FILES];
    /* With a short queue, the time in receives is only copying. */
    if (has_finding(run, "unexpected-queue")) {
        parts_ns[PART_UNEXPECTED] = fmin(run->blame.cost_ns[BLAME_MATCHING], own_ns);
    }
    parts_ns[PART_MPI] = own_ns - parts_ns[PART_UNEXPECTED];
}

/* The costs of waiting for other ranks' work overlap, and share what the other parts leave. */
static void add_waits(const analysis_t *run, double *parts_ns)
{
    const double *cost_ns = run->blame.cost_ns;
    const double uneven_ns = cost_ns[BLAME_IMBALANCE] + cost_ns[BLAME_TURNS];
    const double all_ns = uneven_ns + cost_ns[BLAME_LATE_RECEIVER] + cost_ns[BLAME_LATE_TARGET];
    double left_ns = run_span_ns(run) - cost_ns[BLAME_UNTOLD];

    for (part_t part = 0; part < PARTS; part++) {
        left_ns -= parts_ns[part];
    }
    const double share = fmin(share_of(fmax(left_ns, 0), all_ns), 1);
    parts_ns[PART_IMBALANCE] = share * uneven_ns;
    parts_ns[PART_LATE_RECEIVER] = share * cost_ns[BLAME_LATE_RECEIVER];
    parts_ns[PART_LATE_TARGET] = share * cost_ns[BLAME_LATE_TARGET];
}

/* What totals show of any run. The rest is the time in MPI of the rank that has least of it. */
static void add_totals(const analysis_t *run, account_t *account)
{
    double *parts_ns = account->parts_ns;

    EACH_RANK (rank, run) {
        parts_ns[PART_IMBALANCE]
            = fmax(parts_ns[PART_IMBALANCE], rank->blame.work_ns - run->blame.mean_work_ns);
        parts_ns[PART_FILES] += (double) rank->file_ns / (double) account->ranks;
    }
    parts_ns[PART_CPU] = run->blame.cost_ns[BLAME_CORES];
}

account_t timed_diff_account(const analysis_t *run, bool with_waits, bool by_totals)
{
    account_t account = {.has_cores = true};

    EACH_RANK (rank, run) {
        account.ranks += records_calls(rank);
        account.has_cores &= !records_calls(rank) || rank->pub.row.cpu_wait_ns >= 0;
    }
    account.has_cores &= account.ranks > 0;
    account.flaw = find_flaw(run, account.ranks);
    if (NULL != account.flaw) {
        return account;
    }
    account.parts_ns[PART_WORK] = run->blame.mean_work_ns;
    account.parts_ns[PART_START_STOP]
        = run_span_ns(run) - (double) (run->blame.to_ns - run->blame.from_ns);
    if (with_waits && by_totals) {
        add_totals(run, &account);
    } else if (with_waits) {
        account.parts_ns[PART_CPU] = run->blame.cost_ns[BLAME_CORES];
        add_links(run, account.parts_ns);
        add_own_time(run, &account);
        add_waits(run, account.parts_ns);
    }
    return account;
}
