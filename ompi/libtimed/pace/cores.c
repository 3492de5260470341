#include "pace/cores.h"

#include "pace/tuning.h"

#include <math.h>
#include <sys/param.h>

static double baseline_share(const timed_cores_t *cores)
{
    return 0 == cores->baseline_span_ns ? 0 : cores->baseline_wait_ns / cores->baseline_span_ns;
}

static bool host_is_full(const timed_cores_t *cores)
{
    return cores->baseline_idle_ns < PACE_FULL_IDLE_CORES * cores->baseline_span_ns;
}

static void learn_baseline(timed_cores_t *cores, timed_cores_sample_t sample, double span_ns)
{
    const double before = baseline_share(cores);
    const double kept = exp(-span_ns / PACE_BASELINE_SPAN_NS);

    cores->baseline_wait_ns = kept * cores->baseline_wait_ns + (double) sample.waited_ns;
    cores->baseline_idle_ns = kept * cores->baseline_idle_ns + (double) sample.idle_ns;
    cores->baseline_span_ns = kept * cores->baseline_span_ns + span_ns;
    /* The run that led to this rest was judged by the older figure. */
    cores->credit_ns += (baseline_share(cores) - before) * (double) cores->ran_ns;
}

static bool must_rest(const timed_cores_t *cores, int64_t now_ns)
{
    return cores->credit_ns < 0
           || (cores->raw_credit_ns < 0
               && (double) (now_ns - cores->changed_ns)
                      > PACE_BASELINE_TRUST * cores->baseline_span_ns);
}

static void begin_rest(timed_cores_t *cores, int64_t now_ns)
{
    cores->ran_ns = MIN(now_ns - cores->changed_ns, PACE_MAX_REST_NS);
    cores->longest_ns
        = 0 != cores->longest_ns && (cores->ran_ns < PACE_SOON_NS || host_is_full(cores))
              ? MIN(PACE_REST_GROWTH * cores->longest_ns, PACE_MAX_REST_NS)
              : PACE_FIRST_REST_NS;
    cores->rests = true;
    cores->changed_ns = now_ns;
    cores->due_ns = now_ns + PACE_DRAIN_NS;
}

static void begin_run(timed_cores_t *cores, double least_credit_ns, int64_t now_ns)
{
    cores->raw_credit_ns = cores->credit_ns = fmax(cores->credit_ns, least_credit_ns);
    cores->rests = false;
    cores->changed_ns = now_ns;
    cores->slice_ns = PACE_FIRST_SLICE_NS;
    cores->due_ns = now_ns + cores->slice_ns;
}

static void update_credit(timed_cores_t *cores, timed_cores_sample_t sample)
{
    const double span_ns = (double) (sample.now_ns - cores->sampled_ns);
    const double earned_ns
        = (cores->rests || host_is_full(cores) ? PACE_REST_SHARE : PACE_RUN_SHARE) * span_ns;
    const double weight = cores->was_open ? 1 : PACE_CLOSED_WEIGHT;

    cores->credit_ns += earned_ns;
    /* A rest's first span has the end of the run, as the kernel books a wait when it is over. */
    if (!cores->rests || cores->sampled_ns == cores->changed_ns) {
        cores->credit_ns += weight * (baseline_share(cores) * span_ns - (double) sample.waited_ns);
        cores->raw_credit_ns
            = fmin(cores->raw_credit_ns + earned_ns - weight * (double) sample.waited_ns,
                   PACE_MAX_CREDIT_NS);
    } else if (sample.is_alone) {
        learn_baseline(cores, sample, span_ns);
    }
    cores->credit_ns = fmin(cores->credit_ns, PACE_MAX_CREDIT_NS);
}

bool timed_cores_look(timed_cores_t *cores, bool is_open, int64_t now_ns)
{
    cores->open_ns = is_open ? now_ns : cores->open_ns;
    cores->is_closed
        = !cores->rests && !host_is_full(cores) && now_ns - cores->open_ns >= PACE_CLOSED_NS;

    /* A sample where the gate opens or closes keeps the two sorts of time apart. */
    if (now_ns >= cores->due_ns
        || (0 != cores->sampled_ns && !cores->rests && cores->is_closed == cores->was_open
            && now_ns - cores->sampled_ns >= PACE_EXTRA_SAMPLE_COSTS * cores->cost_ns)) {
        return true;
    }
    cores->was_open = cores->was_open || !cores->is_closed;
    return false;
}

void timed_cores_learn(timed_cores_t *cores, timed_cores_sample_t sample)
{
    const int64_t now_ns = sample.now_ns;
    const int64_t cheap_ns = sample.cost_ns * PACE_SAMPLE_COSTS;
    const int64_t left_ns = cores->changed_ns + cores->longest_ns - now_ns;
    const bool is_first = 0 == cores->sampled_ns;
    const bool has_drained = cores->sampled_ns != cores->changed_ns;

    if (!is_first) {
        update_credit(cores, sample);
    }
    cores->sampled_ns = now_ns;
    cores->cost_ns = sample.cost_ns;
    cores->was_open = !cores->is_closed;
    if (is_first) {
        begin_run(cores, PACE_FIRST_CREDIT_NS, now_ns);
    } else if (!cores->rests && must_rest(cores, now_ns)) {
        begin_rest(cores, now_ns);
    } else if (!cores->rests) {
        cores->slice_ns = MIN(2 * cores->slice_ns, MAX(PACE_SLICE_NS, cheap_ns));
        cores->due_ns = now_ns + cores->slice_ns;
    } else if ((has_drained && cores->credit_ns >= PACE_RESTED_CREDIT_NS) || left_ns <= 0) {
        begin_run(cores, PACE_RESTED_CREDIT_NS, now_ns);
    } else {
        cores->due_ns = now_ns + MIN(MAX(PACE_REST_SAMPLE_NS, cheap_ns), left_ns);
    }
}
