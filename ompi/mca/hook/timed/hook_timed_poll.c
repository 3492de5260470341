#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_poll.h"

#include "ompi/mca/hook/timed/hook_timed_caller.h"
#include "ompi/mca/hook/timed/hook_timed_wait.h"
#include "ompi/mca/hook/timed/pml/ob1_queue.h"
#include "opal/runtime/opal_progress.h"

#include <sys/param.h>

typedef ompi_hook_timed_polls_t polls_t;
typedef ompi_hook_timed_spin_t spin_t;

/* Polls that follow one another within this are a way of waiting, and no gap lies between. */
#define DENSE_POLLS_NS 100000

/* A thread may time one poll in this long, and get ahead of that by a thousand. */
#define ALLOWANCE_NS INT64_C(32000)
#define MAX_DEBT_NS (1000 * ALLOWANCE_NS)

/* A loop that slows down is noticed after this many polls at most. */
#define MAX_UNTIMED 256

/* A long run is offered to the page this often, which takes it when its look is due. */
#define OFFER_NS TIMED_NS_PER_MS

/* Totals would lack a run that never ends, so they get it in pieces of this length. */
#define PIECE_NS TIMED_NS_PER_S

static spin_t *end_of(polls_t *polls)
{
    return polls->spins + polls->spin_count;
}

static uint32_t key_of(unsigned call, unsigned site)
{
    return site << 8 | call;
}

static void end_busy(polls_t *polls)
{
    if (polls->is_busy) {
        opal_common_timed_publish_busy(TIMED_ANY_ROUTE, TIMED_FLAG_BUSY_END, polls->polled_ns);
        polls->is_busy = false;
    }
}

static void note_span(caller_t *caller, int64_t begin_ns, int64_t end_ns, bool remote)
{
    polls_t *polls = &caller->polls;

    if (remote && begin_ns - polls->polled_ns < DENSE_POLLS_NS) {
        ompi_hook_timed_activity_was_remote(&caller->activity, end_ns);
        if (!polls->is_busy) {
            opal_common_timed_publish_busy(TIMED_ANY_ROUTE, TIMED_FLAG_BUSY_BEGIN,
                                           polls->polled_ns);
            polls->is_busy = true;
        }
    } else {
        end_busy(polls);
    }
    polls->polled_ns = end_ns;
}

/*
 * Counts the untimed polls, which were over by `until_ns`, and returns their number. They are taken
 * to have kept the loop's pace, so that a pause counts as the program's time and not as MPI's.
 */
static __attribute__((noinline)) unsigned count_granted(caller_t *caller, int64_t until_ns)
{
    polls_t *polls = &caller->polls;
    int64_t usual_ns = 0;
    unsigned untimed = 0;

    polls->untimed_left = 0;
    polls->has_grant = false;
    polls->last = NULL;
    for (spin_t *spin = polls->spins; spin < end_of(polls); spin++) {
        untimed += spin->untimed;
        usual_ns += (int64_t) spin->untimed * spin->mean_ns;
    }
    if (0 == untimed) {
        return 0;
    }
    const int64_t span_ns = MAX(0, MIN(until_ns - polls->polled_ns, untimed * polls->period_ns));

    for (spin_t *spin = polls->spins; spin < end_of(polls); spin++) {
        const int64_t own_ns = (int64_t) spin->untimed * spin->mean_ns;
        if (0 != spin->untimed) {
            spin->record.flags |= TIMED_CALL_IS_ESTIMATED;
            spin->record.time_ns = polls->polled_ns + span_ns;
            spin->record.spin.inside_ns
                += usual_ns > span_ns ? own_ns * span_ns / usual_ns : own_ns;
            spin->record.spin.count += spin->untimed;
            spin->untimed = 0;
        }
    }
    note_span(caller, polls->polled_ns, polls->polled_ns + span_ns, polls->is_remote);
    return untimed;
}

static unsigned settle(caller_t *caller, int64_t until_ns)
{
    return caller->polls.has_grant ? count_granted(caller, until_ns) : 0;
}

static void publish_spins(polls_t *polls)
{
    for (spin_t *spin = polls->spins; spin < end_of(polls); spin++) {
        opal_common_timed_publish(&spin->record, 1);
    }
    polls->spin_count = polls->untimed_left = 0;
    polls->last = NULL;
}

__attribute__((noinline)) void ompi_hook_timed_poll_end_run(caller_t *caller, int64_t now_ns)
{
    polls_t *polls = &caller->polls;

    settle(caller, now_ns);
    end_busy(polls);
    polls->polled_ns = 0;
    polls->is_remote = false;
    if (OPAL_UNLIKELY(0 != polls->shown_ns)) {
        ompi_hook_timed_wait_withdraw(polls->shown_ns);
        polls->shown_ns = 0;
    }
    publish_spins(polls);
}

void ompi_hook_timed_poll_note_progress(caller_t *caller)
{
    const int64_t now_ns = opal_common_timed_now_ns();

    settle(caller, now_ns);
    note_span(caller, now_ns, now_ns, true);
}

/* As last sampled. */
static int64_t cpu_wait_ns(void)
{
    return atomic_load_explicit(&opal_common_timed.ring.page->cpu_wait_ns, memory_order_relaxed);
}

static spin_t *find_spin(polls_t *polls, uint32_t key)
{
    for (spin_t *spin = polls->spins; spin < end_of(polls); spin++) {
        if (key == spin->key) {
            return spin;
        }
    }
    return NULL;
}

static __attribute__((noinline)) spin_t *add_spin(polls_t *polls, const timed_record_t *poll)
{
    const uint32_t key = key_of(poll->call.call, poll->call.site);

    if (OMPI_HOOK_TIMED_MAX_SPINS == polls->spin_count) {
        publish_spins(polls);
    }
    if (0 == polls->spin_count) {
        polls->cpu_wait_ns = cpu_wait_ns();
    }
    spin_t *spin = &polls->spins[polls->spin_count++];
    spin->mean_ns = key == spin->key ? spin->mean_ns : 0;
    spin->key = key;
    spin->sp = 0;
    spin->record = (timed_record_t){.type = TIMED_RECORD_SPIN,
                                    .peer = poll->peer,
                                    .spin = {.begin_ns = poll->call.begin_ns,
                                             .comm = poll->call.comm,
                                             .tag = poll->call.tag,
                                             .call = poll->call.call,
                                             .site = poll->call.site}};
    return spin;
}

static void add_time(spin_t *spin, int64_t begin_ns, int64_t end_ns)
{
    timed_record_spin_t *sums = &spin->record.spin;

    spin->record.time_ns = end_ns;
    sums->inside_ns += end_ns - begin_ns;
    sums->longest_ns = (uint32_t) MIN(MAX(end_ns - begin_ns, sums->longest_ns), UINT32_MAX);
}

static void end_by_finding(caller_t *caller, spin_t *spin, const timed_record_t *found)
{
    spin->record.flags |= TIMED_CALL_IS_COMPLETE;
    spin->record.peer = found->peer;
    spin->record.spin.tag = found->call.tag;
    ompi_hook_timed_poll_end_run(caller, spin->record.time_ns);
}

static __attribute__((noinline)) void show_run(polls_t *polls, const ompi_hook_timed_call_t *call)
{
    const int64_t now_ns = call->record.time_ns;
    const int64_t begin_ns = polls->spins[0].record.spin.begin_ns;
    int64_t span_ns = now_ns - begin_ns;
    int64_t inside_ns = 0;

    for (spin_t *spin = polls->spins; spin < end_of(polls); spin++) {
        inside_ns += spin->record.spin.inside_ns;
    }
    /* An estimate has none of the time for which the rank had no core. */
    if (0 != (polls->spins[0].record.flags & TIMED_CALL_IS_ESTIMATED)
        && !opal_common_timed.threaded) {
        span_ns -= cpu_wait_ns() - polls->cpu_wait_ns;
    }
    const bool is_sparse = (double) inside_ns < TIMED_WAITING_SPIN_SHARE * (double) span_ns;

    polls->shown_ns = 0 == polls->shown_ns ? begin_ns : polls->shown_ns;
    ompi_hook_timed_wait_show(call, polls->shown_ns, now_ns,
                              TIMED_WAIT_POLLS
                                  | (polls->spin_count > 1 ? OMPI_HOOK_TIMED_WAIT_HAS_MORE : 0)
                                  | (is_sparse ? TIMED_WAIT_IS_SPARSE : 0));
    if (opal_common_timed_keeps_totals() && now_ns - begin_ns >= PIECE_NS) {
        publish_spins(polls);
    }
}

/* One poll that lost its core, or moved bytes, must not be taken for hundreds of such. */
static void add_to_mean(spin_t *spin, int64_t inside_ns)
{
    const uint32_t mean_ns = spin->mean_ns;
    const uint32_t sample_ns = (uint32_t) MIN(MAX(inside_ns, 1), ALLOWANCE_NS);

    spin->mean_ns = 0 == mean_ns || 2 * sample_ns < mean_ns
                        ? sample_ns
                        : (3 * mean_ns + MIN(sample_ns, 2 * mean_ns) + 2) / 4;
}

/* Decides how many of the next polls go untimed. There were `count` since the last timed one. */
static void grant(polls_t *polls, int64_t now_ns, unsigned count, bool is_first)
{
    const int64_t elapsed_ns = now_ns - polls->timed_ns;

    polls->timed_ns = now_ns;
    polls->debt_ns = MAX(0, MIN(polls->debt_ns + ALLOWANCE_NS - elapsed_ns, 2 * MAX_DEBT_NS));
    /* A poll that yields the core may last a time slice, which no sample would show. */
    if (polls->debt_ns < MAX_DEBT_NS || is_first || opal_progress_yield_when_idle) {
        return;
    }
    polls->has_grant = true;
    polls->period_ns = MAX(elapsed_ns / count, 1);
    const uint64_t most = MIN(ALLOWANCE_NS / polls->period_ns, MAX_UNTIMED);
    /* At a fixed stride, the sample could always hit the same poll of a loop. */
    polls->untimed_left = (uint32_t) (most - (most * (timed_hash((uint64_t) now_ns) >> 56) >> 10));
}

/* Lets later polls find the spin by their stack alone. */
static __attribute__((noinline)) void trace(spin_t *spin, const ompi_hook_timed_call_t *call,
                                            const ompi_hook_timed_frame_t *frame)
{
    const timed_call_id_t id = call->record.call.call;
    const int count
        = ompi_hook_timed_site_trace(id, *frame, spin->steps, OMPI_HOOK_TIMED_MAX_STEPS);

    if (0 == count) {
        spin->steps[0] = (ompi_hook_timed_step_t){&spin->sp, frame->sp}; /* It always holds. */
    }
    spin->more_steps = (uint32_t) MAX(count - 1, 0);
    spin->sp = count < 0 ? 0 : frame->sp;
    spin->pc = frame->pc;
    spin->call = (ompi_hook_timed_call_t){.record = call->record, .caller = call->caller};
}

void ompi_hook_timed_poll_begin(ompi_hook_timed_call_t *call)
{
    if (call->caller->polls.debt_ns >= MAX_DEBT_NS / 2 && !opal_progress_yield_when_idle
        && NULL == call->outer) {
        call->record.call.begin_ns = opal_common_timed_now_ns();
    }
}

void ompi_hook_timed_poll_add(ompi_hook_timed_call_t *call, bool found,
                              const ompi_hook_timed_frame_t *frame)
{
    const timed_record_t *poll = &call->record;
    caller_t *caller = call->caller;
    polls_t *polls = &caller->polls;

    if (NULL != call->outer) {
        return;
    }
    const bool is_first = 0 == polls->spin_count;
    const unsigned untimed = settle(caller, poll->call.begin_ns);
    polls->is_remote |= 0 != (poll->flags & TIMED_CALL_IS_REMOTE);
    note_span(caller, poll->call.begin_ns, poll->time_ns, polls->is_remote);
    if (0 != (poll->flags & TIMED_CALL_IS_NESTED)) {
        return;
    }
    spin_t *spin = find_spin(polls, key_of(poll->call.call, poll->call.site));
    spin = NULL != spin ? spin : add_spin(polls, poll);
    spin->record.flags |= poll->flags & TIMED_CALL_IS_REMOTE;
    spin->record.spin.count++;
    add_time(spin, poll->call.begin_ns, poll->time_ns);
    if (found) {
        end_by_finding(caller, spin, poll);
        return;
    }
    add_to_mean(spin, poll->time_ns - poll->call.begin_ns);
    grant(polls, poll->time_ns, untimed + 1, is_first);
    if (0 != polls->untimed_left && NULL != frame && frame->sp != spin->sp
        && 0 != poll->call.site) {
        trace(spin, call, frame);
    }
    if (OPAL_UNLIKELY(poll->time_ns - spin->record.spin.begin_ns >= TIMED_WAIT_LOOK_NS)
        && poll->time_ns - polls->offered_ns >= OFFER_NS) {
        polls->offered_ns = poll->time_ns;
        show_run(polls, call);
    }
}

/* Its steps lie above its stack pointer, so they can be read if that is the same. */
static __attribute__((no_sanitize_address)) bool has_step(const spin_t *spin, uint32_t index)
{
    return spin->steps[index].pc == *spin->steps[index].at;
}

static bool begins_like(const spin_t *spin, timed_call_id_t id, uintptr_t pc, uintptr_t sp)
{
    return sp == spin->sp && has_step(spin, 0) && pc == spin->pc
           && id == spin->call.record.call.call;
}

static bool is_from(const spin_t *spin, timed_call_id_t id, uintptr_t pc, uintptr_t sp)
{
    bool is_same = begins_like(spin, id, pc, sp);

    for (uint32_t i = spin->more_steps; is_same && i > 0; i--) {
        is_same = has_step(spin, i);
    }
    return is_same;
}

static void count_untimed(caller_t *caller, spin_t *spin)
{
    spin->untimed++;
    caller->polls.untimed_left--;
    caller->call = &spin->call;
}

spin_t *ompi_hook_timed_poll_begin_untimed(timed_call_id_t id, uintptr_t pc, uintptr_t sp)
{
    caller_t *caller = this();
    polls_t *polls = &caller->polls;

    if (0 == polls->untimed_left || NULL != caller->call) {
        return NULL;
    }
    for (spin_t *spin = polls->spins; spin < end_of(polls); spin++) {
        if (is_from(spin, id, pc, sp)) {
            count_untimed(caller, spin);
            polls->last = 0 == spin->more_steps ? spin : NULL;
            *opal_common_timed_stirred_ns() = OPAL_COMMON_TIMED_STILL;
            ompi_hook_timed_activity_begin(&caller->activity, &spin->call.record, polls->polled_ns);
            return spin;
        }
    }
    return NULL;
}

/* The thread stays STILL. If its next event comes outside a poll, nobody asks for the instant. */
bool ompi_hook_timed_poll_end_untimed(bool found)
{
    caller_t *caller = this();

    caller->call = NULL;
    ompi_hook_timed_activity_end(&caller->activity);
    return !found && OPAL_COMMON_TIMED_STILL == *opal_common_timed_stirred_ns();
}

/* The page still has all but its instant. */
bool ompi_hook_timed_poll_begin_repeat(timed_call_id_t id, uintptr_t pc, uintptr_t sp)
{
    caller_t *caller = &ompi_hook_timed_only_caller;
    spin_t *spin = caller->polls.last;

    if (OPAL_UNLIKELY(NULL == spin || !begins_like(spin, id, pc, sp)
                      || 0 == caller->polls.untimed_left)) {
        return false;
    }
    count_untimed(caller, spin);
    opal_common_timed.stirred_ns = OPAL_COMMON_TIMED_STILL;
    ompi_hook_timed_activity_show_again(caller->polls.polled_ns);
    return true;
}

static __attribute__((noinline)) int end_eventful_repeat(int rc, bool found)
{
    spin_t *spin = ompi_hook_timed_only_caller.polls.last;

    ompi_hook_timed_poll_end_eventful(spin, found ? &spin->call.record : NULL);
    return rc;
}

int ompi_hook_timed_poll_end_repeat(int rc, bool found)
{
    ompi_hook_timed_only_caller.call = NULL;
    ompi_hook_timed_activity_hide_only();
    return OPAL_LIKELY(!found && OPAL_COMMON_TIMED_STILL == opal_common_timed.stirred_ns)
               ? rc
               : end_eventful_repeat(rc, found);
}

/* Up to its first event it was a poll like the others, and from there on it has been timed. */
__attribute__((noinline)) void ompi_hook_timed_poll_end_eventful(spin_t *spin,
                                                                 const timed_record_t *found)
{
    caller_t *caller = this();
    const int64_t now_ns = opal_common_timed_now_ns();
    const int64_t stirred_ns = *opal_common_timed_stirred_ns();
    const int64_t event_ns = OPAL_COMMON_TIMED_STILL == stirred_ns ? now_ns : stirred_ns;

    settle(caller, event_ns);
    note_span(caller, event_ns, now_ns, caller->polls.is_remote);
    add_time(spin, event_ns, now_ns);
    ompi_hook_timed_queue_maybe_sample();
    if (NULL != found) {
        end_by_finding(caller, spin, found);
    }
}
