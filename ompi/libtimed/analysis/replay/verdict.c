/* Chooses the lanes, and makes of their ends the efficiencies or a prediction with its range. */
#include "analysis/finding.h"
#include "replay.h"

/* Beyond these shares of the records, the messages or the ranks' time, a replay would be a guess.
 */
#define MAX_MISSING_SHARE 0.02
#define MAX_UNSEEN_SHARE 0.25
#define MAX_SHARED_SHARE 0.05

/* What the model leaves out, as a share of the change that it predicts, and of the run. */
#define CHANGE_ERROR 0.1
#define RUN_ERROR 0.02

/* A doubt about less of the run than this is not worth a sentence. */
#define NOTABLE_SHARE 0.02

/* A replay on the measured network that is further off than this predicts nothing. */
#define MAX_MISFIT 0.25

/* Each rung of the ladder adds three times the latency of the one before, up to 44 ms. */
static double rung_ns(size_t lane)
{
    return 250 * pow(3, (double) (lane - LANE_LADDER));
}

/* The mean over the hosts that show one, in which the errors of their clocks cancel. */
static double mean_latency_ns(const replay_t *first)
{
    double sum_ns = 0;
    double count = 0;

    for (size_t i = 0; i < first->gauge_count; i++) {
        if (NULL != first->gauges[i] && first->gauges[i]->latency_ns > 0) {
            sum_ns += first->gauges[i]->latency_ns;
            count++;
        }
    }
    return share_of(sum_ns, count);
}

void timed_verdict_plan(replay_t *replay)
{
    const timed_network_t *asked = &replay->analysis->options.network;

    replay->lane_count = NULL == replay->first ? FIRST_LANES : MAX_LANES;
    EACH_LANE (i, replay) {
        for (int cost = 0; cost < COST_NONE; cost++) {
            replay->kept[cost][i] = 1;
        }
        replay->added_ns[i] = i >= LANE_LADDER ? rung_ns(i) : 0;
    }
    if (NULL == replay->first) {
        replay->kept[COST_NETWORK][LANE_IDEAL] = replay->analysis->pub.host_count > 1 ? 0 : 1;
        replay->kept[COST_NETWORK][LANE_INSTANT] = replay->kept[COST_LOCAL][LANE_INSTANT] = 0;
    } else {
        replay->added_ns[LANE_ASKED] = replay->added_ns[LANE_RIVAL]
            = (asked->latency_factor - 1) * mean_latency_ns(replay->first) + asked->latency_ns;
    }
}

/* The run between MPI's start and its end. */
typedef struct {
    double measured_ns;
    double lanes_ns[MAX_LANES];
    double mean_work_ns;
    double most_work_ns;
    double unseen_ns; /* The mean over the ranks, as are the next two. */
    double polled_ns;
    double shared_ns;
} outcome_t;

static outcome_t sum_up(replay_t *replay)
{
    const timed_analysis_t *pub = &replay->analysis->pub;
    const int64_t first_ns = replay_instant(replay, pub->first_ns);
    const int64_t last_ns = replay_instant(replay, pub->last_ns);
    const double ranks = (double) pub->rank_count;
    int64_t begin_ns = last_ns;
    outcome_t outcome
        = {.polled_ns = replay->polled_ns / ranks, .shared_ns = replay->shared_ns / ranks};

    EACH_RANK (rank, replay->analysis) {
        player_t *player = replay->players[rank->pub.row.index];
        const int64_t from_ns = MAX(player->begin_ns, first_ns);
        const int64_t to_ns = MAX(0 == player->stop_ns ? last_ns : player->stop_ns, from_ns);

        timed_clocks_finish(replay, player, to_ns);
        const double work_ns = later(player->spent_ns[COST_WORK] - (double) from_ns, 0);
        outcome.mean_work_ns += work_ns / ranks;
        outcome.most_work_ns = later(outcome.most_work_ns, work_ns);
        outcome.unseen_ns += player->spent_ns[COST_UNSEEN] / ranks;
        outcome.measured_ns = later(outcome.measured_ns, (double) to_ns);
        begin_ns = MIN(begin_ns, from_ns);
        EACH_LANE (i, replay) {
            outcome.lanes_ns[i] = later(outcome.lanes_ns[i], player->clock[i]);
        }
    }
    outcome.measured_ns = later(outcome.measured_ns - (double) begin_ns, 0);
    EACH_LANE (i, replay) {
        outcome.lanes_ns[i] = later(outcome.lanes_ns[i] - (double) begin_ns, 0);
    }
    /* Release 0.1.0 did not record which polls succeeded, so any of them may be waits. */
    if (!replay->knows_found) {
        outcome.unseen_ns += outcome.polled_ns;
        outcome.polled_ns = 0;
    }
    return outcome;
}

static outcome_t sum_totals(const analysis_t *analysis)
{
    outcome_t outcome = {.measured_ns = (double) (analysis->blame.to_ns - analysis->blame.from_ns)};

    EACH_RANK (rank, analysis) {
        const double work_ns = rank->blame.seen_ns - rank->blame.inside_ns;

        outcome.mean_work_ns += work_ns / (double) analysis->pub.rank_count;
        outcome.most_work_ns = later(outcome.most_work_ns, work_ns);
    }
    return outcome;
}

static int64_t whole_ns(double ns)
{
    return (int64_t) fmin(later(ns, 0), (double) MAX_RUN_NS);
}

static const char *obstacle_to_efficiency(const analysis_t *analysis, const outcome_t *outcome)
{
    const timed_missing_t *missing = &analysis->pub.missing;

    if (timed_endings_spoil_run(analysis)) {
        return "the job stood still for much of the run";
    }
    if (missing->absent.count > 0) {
        return "some of the job's ranks are missing";
    }
    if (missing->silent > 0 || missing->without_calls.count > 0) {
        return "some ranks recorded no calls";
    }
    if (timed_totals_has_threads(analysis)) {
        return "totals do not show when several threads of a rank were in MPI at once";
    }
    if ((double) missing->lost > MAX_MISSING_SHARE * (double) missing->records) {
        return "too many records were lost";
    }
    EACH_RANK (rank, analysis) {
        if (0 == rank->first_call_ns) {
            return "some ranks recorded no calls";
        }
        if ((double) rank->pub.tail_ns > MAX_MISSING_SHARE * run_span_ns(analysis)) {
            return "a rank's recording ends before the run does";
        }
    }
    return outcome->most_work_ns <= 0 || outcome->measured_ns <= 0
               ? "the ranks did nothing outside MPI"
               : NULL;
}

static const char *obstacle_to_replay(const replay_t *replay, const outcome_t *outcome)
{
    const timed_analysis_t *pub = &replay->analysis->pub;
    /* Each rank may have been cut off in the middle of an exchange. */
    const double unpaired = (double) replay->unpaired - 2 * (double) pub->rank_count;

    if (is_profiled(replay->analysis)) {
        return "they need btl_timed_level=messages";
    }
    if (pub->job.initial_ranks < pub->job.ranks) {
        return "the job spawned further ranks";
    }
    if (unpaired > MAX_MISSING_SHARE * (double) replay->message_count) {
        return "too many messages were seen at only one end";
    }
    if (outcome->shared_ns > MAX_SHARED_SHARE * outcome->measured_ns) {
        return "several threads of a rank were in MPI at once";
    }
    return outcome->unseen_ns > MAX_UNSEEN_SHARE * outcome->measured_ns
               ? "the ranks waited mostly for what shows no messages, such as windows or offloaded "
                 "collectives"
               : NULL;
}

static void give_efficiency(const replay_t *replay, const outcome_t *outcome)
{
    analysis_t *analysis = replay->analysis;
    timed_efficiency_t *pub = &analysis->pub.efficiency;
    const double run_ns = outcome->measured_ns;

    pub->measured_ns = analysis->pub.last_ns - analysis->pub.first_ns;
    pub->start_stop_ns = whole_ns((double) pub->measured_ns - run_ns);
    if (NULL != (pub->obstacle = obstacle_to_efficiency(analysis, outcome))) {
        return;
    }
    const double most_ns = fmin(outcome->most_work_ns, run_ns);
    pub->known = true;
    pub->load_balance = fmin(outcome->mean_work_ns / outcome->most_work_ns, 1);
    pub->parallel = pub->load_balance * most_ns / run_ns;
    if (NULL != (pub->obstacle = obstacle_to_replay(replay, outcome))) {
        return;
    }
    const double instant_ns = fmin(later(outcome->lanes_ns[LANE_INSTANT], most_ns), run_ns);
    const double ideal_ns = fmin(later(outcome->lanes_ns[LANE_IDEAL], instant_ns), run_ns);
    pub->replayed = true;
    pub->serialisation = most_ns / instant_ns;
    pub->transfer = instant_ns / run_ns;
    pub->ideal_ns
        = pub->measured_ns - (analysis->pub.host_count > 1 ? whole_ns(run_ns - ideal_ns) : 0);
}

/* A prediction while it is being made. Its times leave out MPI's start and end. */
typedef struct {
    timed_prediction_t *pub;
    double measured_ns;
    double predicted_ns;
    double ideal_ns;
    double below_ns;
    double above_ns;
    double faster; /* The share of a transfer's time that the new network can save, */
    double slower; /* and that it can add. */
} forecast_t;

static void mention(timed_prediction_t *pub, const timed_sentence_t *sentence)
{
    if (pub->doubt_count < TIMED_MAX_DOUBTS) {
        pub->doubts[pub->doubt_count++] = *sentence;
    }
}

static void doubt(forecast_t *forecast, double below_ns, double above_ns,
                  const timed_sentence_t *sentence)
{
    forecast->below_ns += later(below_ns, 0);
    forecast->above_ns += later(above_ns, 0);
    if (later(below_ns, above_ns) >= NOTABLE_SHARE * forecast->predicted_ns) {
        mention(forecast->pub, sentence);
    }
}

#define DOUBT(forecast, below_ns, above_ns, ...)                                                   \
    doubt(forecast, below_ns, above_ns, &SENTENCE(__VA_ARGS__))

/* Some time of the run may or may not follow the network. */
#define DOUBT_TIME(forecast, time_ns, ...)                                                         \
    DOUBT(forecast, (time_ns) * (forecast)->faster, (time_ns) * (forecast)->slower, __VA_ARGS__)

static void note_change(forecast_t *forecast, double before, double after)
{
    if (before > 0) {
        forecast->faster = later(forecast->faster, 1 - after / before);
        forecast->slower = later(forecast->slower, after / before - 1);
    }
}

/* Returns the host that sent most, if any did. */
static const gauge_t *describe_network(const replay_t *replay, forecast_t *forecast)
{
    const timed_network_t *asked = &replay->analysis->options.network;
    const replay_t *first = replay->first;
    timed_prediction_t *pub = forecast->pub;
    const gauge_t *busiest = NULL;

    for (size_t i = 0; i < first->gauge_count; i++) {
        const gauge_t *gauge = first->gauges[i];
        if (NULL == gauge || 0 == gauge->bytes) {
            continue;
        }
        busiest = NULL == busiest || gauge->bytes > busiest->bytes ? gauge : busiest;
        if (gauge->rate > 0) {
            const double rate = gauge->rate / gauge->payload_share / gauge->rails;

            pub->slowest_rate = 0 == pub->slowest_rate ? rate : fmin(pub->slowest_rate, rate);
            pub->fastest_rate = later(pub->fastest_rate, rate);
            note_change(forecast, 1 / rate,
                        1 / (asked->rate > 0 ? asked->rate : asked->rate_factor * rate));
        }
    }
    pub->burst_bytes = NULL == busiest ? 0 : busiest->burst_bytes;
    pub->core_rate = NULL != busiest && busiest->socket ? share_of(1, first->copy_ns) : 0;
    pub->measured_latency_ns = mean_latency_ns(first);
    pub->latency_ns = pub->measured_latency_ns + replay->added_ns[LANE_ASKED];
    note_change(forecast, later(pub->measured_latency_ns, 1000),
                later(pub->measured_latency_ns, 1000) + replay->added_ns[LANE_ASKED]);
    return busiest;
}

static void doubt_links(const replay_t *replay, forecast_t *forecast, const gauge_t *busiest)
{
    const timed_network_t *asked = &replay->analysis->options.network;
    const timed_prediction_t *pub = forecast->pub;
    const double network_ns = forecast->predicted_ns - forecast->ideal_ns;
    const double change_ns = fabs(forecast->predicted_ns - forecast->measured_ns);
    const double stalled_ns = fmin(replay->stalled_ns, network_ns);

    DOUBT(forecast, stalled_ns, 0,
          "Transfers stood still for {} in all, as after a lost packet. Those stalls were kept.",
          DURATION(replay->stalled_ns));
    if (NULL == busiest || (0 == asked->rate && 1 == asked->rate_factor)) {
        return;
    }
    if (0 == busiest->rate) {
        DOUBT(forecast, replay->large_bytes > 0 ? network_ns : 0, 0,
              "No transfer was long enough to show the present rate, so all of the messages' time "
              "was kept.");
    } else if (busiest->burst_is_open && asked->rate > 0) {
        DOUBT(forecast, network_ns, 0,
              "The transfers were too alike to show whether the link lets a burst pass. If it is "
              "shaped to less than {}, the run will be shorter. A factor, as in --bandwidth 2x, "
              "does not depend on that.",
              RATE(pub->slowest_rate));
    }
    /* A rank copies both what it sends and what it receives. */
    const double rate = asked->rate > 0 ? asked->rate : asked->rate_factor * pub->fastest_rate;
    if (busiest->socket && 0 == pub->core_rate && rate > pub->slowest_rate
        && 2 * rate > 1 / SLOWEST_COPY_NS) {
        DOUBT(forecast, 0,
              fmin(forecast->measured_ns - forecast->predicted_ns,
                   network_ns * (2 * rate * SLOWEST_COPY_NS - 1)),
              "No send shows how fast a core can copy, so the cores may be what limits the rate.");
    }
    if (busiest->rails > 1) {
        DOUBT(forecast, change_ns, change_ns,
              "A host's {} were taken as one link, which each of its ranks can fill.",
              COUNT(busiest->rails, "rail"));
    }
}

static void doubt_ranks(const replay_t *replay, forecast_t *forecast, const outcome_t *outcome)
{
    const analysis_t *first = replay->first->analysis;
    const timed_missing_t *missing = &first->pub.missing;
    const double lacking = share_of((double) missing->lost, (double) missing->records)
                           + share_of((double) replay->unpaired,
                                      (double) (replay->unpaired + replay->message_count));
    double starved = 0;

    /* The ideal network's time keeps these waits too, so they are named whatever was asked. */
    forecast->below_ns += outcome->unseen_ns * forecast->faster;
    forecast->above_ns += outcome->unseen_ns * forecast->slower;
    forecast->pub->has_unseen_waits
        = first->pub.host_count > 1
          && outcome->unseen_ns * later(forecast->slower, 1)
                 >= NOTABLE_SHARE * fmin(forecast->predicted_ns, forecast->measured_ns);
    if (forecast->pub->has_unseen_waits) {
        mention(forecast->pub,
                &SENTENCE("The ranks spent {} of the run waiting for what shows no messages, such "
                          "as windows or offloaded collectives. That time was kept as it was.",
                          SHARE(outcome->unseen_ns, first->pub.efficiency.measured_ns)));
    }
    if (TIMED_STATE_RUNNING == first->pub.job.state && !replay->first->goes_on) {
        mention(forecast->pub, &SENTENCE("The job has not ended. This is its run so far."));
    }
    DOUBT(forecast, outcome->polled_ns * forecast->faster, 0,
          "The ranks spent {} of the run in tests or probes after whose failure they went on. That "
          "time was kept as work.",
          SHARE(outcome->polled_ns, first->pub.efficiency.measured_ns));
    DOUBT_TIME(forecast, lacking * forecast->measured_ns,
               "The replay lacks {} and {} that had only one end.",
               COUNT(missing->lost, "lost record"), COUNT(replay->unpaired, "message"));
    EACH_RANK (rank, first) {
        starved = later(
            starved, timed_health_cpu_share(first, rank, first->pub.first_ns, first->pub.last_ns));
    }
    DOUBT(forecast, starved * forecast->predicted_ns, starved * forecast->predicted_ns,
          "A rank had no core for {} of the run. The replay keeps those delays where they were.",
          SHARE(starved, 1));
}

/* The run's length is convex in the latency, so a chord between rungs errs on the safe side. */
static int64_t tolerance_ns(const outcome_t *outcome, double allowed_ns)
{
    double before_ns = 0;
    double below_ns = 0;

    for (size_t lane = LANE_LADDER; lane < MAX_LANES; lane++) {
        const double longer_ns = outcome->lanes_ns[lane] - outcome->lanes_ns[LANE_SAME];
        if (longer_ns > allowed_ns) {
            return whole_ns(below_ns
                            + (rung_ns(lane) - below_ns) * (allowed_ns - before_ns)
                                  / (longer_ns - before_ns));
        }
        before_ns = longer_ns;
        below_ns = rung_ns(lane);
    }
    return -1;
}

/* Whether the span ends where the job or its recording broke off. */
static bool breaks_off(const replay_t *first)
{
    const timed_analysis_t *run = &first->analysis->pub;
    size_t count = run->missing.died.count;

    for (timed_cut_t why = TIMED_CUT_KILLED; why <= TIMED_CUT_TRUNCATED; why++) {
        count += run->missing.cut[why].count;
    }
    return count > 0 && !first->goes_on;
}

static const char *obstacle_to_prediction(const replay_t *replay, const outcome_t *outcome,
                                          const gauge_t *busiest)
{
    const timed_efficiency_t *efficiency = &replay->first->analysis->pub.efficiency;
    const timed_network_t *asked = &replay->analysis->options.network;

    if (!efficiency->replayed) {
        return efficiency->obstacle;
    }
    if (breaks_off(replay->first)) {
        return "it or its recording broke off, so choose a span before that with --until";
    }
    if (outcome->lanes_ns[LANE_ASKED] >= (double) MAX_RUN_NS / 2) {
        return "on that network it would take years";
    }
    if (fabs(outcome->lanes_ns[LANE_SAME] - outcome->measured_ns)
            > MAX_MISFIT * outcome->measured_ns
        || outcome->lanes_ns[LANE_SAME] <= 0) {
        return "a replay on the measured network does not give back the measured time";
    }
    if (NULL != busiest && 0 == busiest->rate && 1 != asked->rate_factor) {
        return "no transfer was long enough to show the present rate, so give a rate in place of a "
               "factor";
    }
    return NULL != busiest && 1 != asked->latency_factor && 0 == mean_latency_ns(replay->first)
               ? "no small message shows the present latency, so give what to add, as in +10us"
               : NULL;
}

static void give_prediction(replay_t *replay, const outcome_t *outcome)
{
    static const int percents[TIMED_TOLERANCES] = {1, 5, 10};
    const timed_efficiency_t *efficiency = &replay->first->analysis->pub.efficiency;
    timed_prediction_t *pub = &replay->prediction;
    const double fixed_ns = (double) efficiency->measured_ns - outcome->measured_ns;
    forecast_t forecast = {.pub = pub,
                           .measured_ns = outcome->measured_ns,
                           .ideal_ns = (double) efficiency->ideal_ns - fixed_ns};
    const gauge_t *busiest = describe_network(replay, &forecast);

    if (NULL != (pub->obstacle = obstacle_to_prediction(replay, outcome, busiest))) {
        return;
    }
    const double *lanes_ns = outcome->lanes_ns;
    const double scale = outcome->measured_ns / lanes_ns[LANE_SAME];
    const double predicted_ns = later(scale * lanes_ns[LANE_ASKED], forecast.ideal_ns);
    const double misfit_ns = fabs(predicted_ns - lanes_ns[LANE_ASKED]);
    const double rival_ns = lanes_ns[LANE_RIVAL] - lanes_ns[LANE_ASKED];

    forecast.predicted_ns = predicted_ns;
    forecast.below_ns = forecast.above_ns
        = CHANGE_ERROR * fabs(predicted_ns - outcome->measured_ns) + RUN_ERROR * predicted_ns;
    DOUBT(&forecast, misfit_ns, misfit_ns, "A replay on the measured network is off by {}.",
          SHARE(fabs(lanes_ns[LANE_SAME] - outcome->measured_ns), efficiency->measured_ns));
    DOUBT(&forecast, -rival_ns, rival_ns,
          outcome->polled_ns >= NOTABLE_SHARE * outcome->measured_ns
              ? "The ranks were taken not to wait for what their polls find. If they do, expect {}."
              : "Transfers were at times slower than their link, as with lost packets or other "
                "traffic. Depending on how that follows the rate, expect {}.",
          DURATION(fixed_ns + predicted_ns + rival_ns));
    doubt_links(replay, &forecast, busiest);
    doubt_ranks(replay, &forecast, outcome);

    pub->known = true;
    pub->uses_network = replay->network_messages > 0 || pub->has_unseen_waits;
    pub->replayed_ns = whole_ns(fixed_ns + lanes_ns[LANE_SAME]);
    pub->predicted_ns = whole_ns(fixed_ns + predicted_ns + 0.5);
    pub->low_ns = whole_ns(fixed_ns
                           + later(predicted_ns - forecast.below_ns,
                                   (1 - RUN_ERROR) * forecast.ideal_ns - outcome->unseen_ns));
    pub->high_ns = whole_ns(fixed_ns + predicted_ns + forecast.above_ns);
    for (int i = 0; i < TIMED_TOLERANCES; i++) {
        pub->tolerances[i].percent = percents[i];
        pub->tolerances[i].added_ns
            = tolerance_ns(outcome, percents[i] / 100.0 * (double) efficiency->measured_ns);
    }
    pub->most_added_ns = whole_ns(rung_ns(MAX_LANES - 1));
}

void timed_verdict_give(replay_t *replay)
{
    const outcome_t outcome
        = is_profiled(replay->analysis) ? sum_totals(replay->analysis) : sum_up(replay);

    if (NULL == replay->first) {
        give_efficiency(replay, &outcome);
    } else {
        give_prediction(replay, &outcome);
    }
}
