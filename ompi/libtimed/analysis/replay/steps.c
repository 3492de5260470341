/* Turns a rank's calls into steps that do not overlap, and tells waiting from work in its polls. */
#include "replay.h"

/* Up to this much between two polls is the loop itself, and no work. */
#define POLL_GAP_NS 250

/* A site that the program left without a result is no wait until it has succeeded so many times. */
#define TRUSTED_POLLS 16

static void push(replay_t *replay, player_t *player, step_t step)
{
    step.from_ns = MAX(step.from_ns, player->heard_ns);
    if (step.to_ns < step.from_ns) {
        return;
    }
    if (player->added - player->taken == player->room) {
        const size_t room = MAX(2 * player->room, 16);
        step_t *steps = reallocarray(player->steps, room, sizeof(step));
        if (!allocated(replay->analysis, NULL != steps)) {
            return;
        }
        /* Each step's new place is in one half or the other. */
        memcpy(steps + player->room, steps, player->room * sizeof(step));
        player->steps = steps;
        player->room = room;
    }
    player->steps[player->added++ & (player->room - 1)] = step;
    player->heard_ns = step.to_ns;
    player->guessing = false;
}

/* Work comes first, and then the polls, as a wait would. */
static void push_polls(replay_t *replay, player_t *player, step_t step, double inside_ns)
{
    step.from_ns = step.to_ns - (int64_t) fmin(inside_ns, (double) (step.to_ns - step.from_ns));
    replay->polled_ns += STEP_POLL == step.kind ? (double) (step.to_ns - step.from_ns) : 0;
    push(replay, player, step);
}

static void end_polls(replay_t *replay, player_t *player)
{
    step_t step = player->polls.step;

    if (!player->polls.open) {
        return;
    }
    player->polls.open = false;
    const double span_ns = (double) MAX(step.to_ns - step.from_ns, 1);
    const int64_t waits_ns = step.found ? MIN(player->polls.waits_ns, step.to_ns) : step.to_ns;
    const double waiting = (double) (step.to_ns - waits_ns) / span_ns;

    if (STEP_POLL == step.kind && waits_ns == step.to_ns) {
        push_polls(replay, player, step, player->polls.inside_ns);
        return;
    }
    if (waits_ns > step.from_ns) {
        push_polls(replay, player,
                   (step_t){.from_ns = step.from_ns, .to_ns = waits_ns, .kind = STEP_POLL},
                   (1 - waiting) * player->polls.inside_ns);
    }
    /* It waited for one thing, and on the way found another. */
    const bool by_chance = STEP_POLL == step.kind;
    step.kind = by_chance ? STEP_PROBE : step.kind;
    step.from_ns = waits_ns;
    push_polls(replay, player, step,
               waiting * (player->polls.inside_ns + POLL_GAP_NS * player->polls.count));
    if (by_chance) {
        step.kind = STEP_POLL;
        push_polls(replay, player, step, 0);
    }
}

/* A new site takes the place of the oldest. */
static unsigned site_of(player_t *player, const timed_call_t *call)
{
    for (unsigned site = 0; site < POLL_SITES; site++) {
        if (call->call == player->sites[site].call
            && call->site_number == player->sites[site].number) {
            return site;
        }
    }
    const unsigned site = player->sites_seen++ % POLL_SITES;
    player->sites[site].call = call->call;
    player->sites[site].number = call->site_number;
    player->sites[site].trust = 0;
    return site;
}

/* A loop that polls at several sites has a row for each, and those overlap. */
static void add_polls(replay_t *replay, player_t *player, const timed_call_t *call, step_t step)
{
    const unsigned site = site_of(player, call);
    const bool waits = 0 == player->sites[site].trust;
    const double whole_ns = (double) call->end_ns - (double) call->begin_ns;
    const double part = whole_ns > 0 ? (double) (step.to_ns - step.from_ns) / whole_ns : 1;
    step_t *run = &player->polls.step;

    if (step.from_ns >= run->to_ns) {
        end_polls(replay, player);
    }
    if (!player->polls.open) {
        *run = (step_t){.from_ns = step.from_ns, .to_ns = step.to_ns, .kind = STEP_POLL};
        player->polls.open = true;
        player->polls.waits_ns = INT64_MAX;
        player->polls.inside_ns = player->polls.count = 0;
    }
    run->to_ns = MAX(run->to_ns, step.to_ns);
    run->remote |= step.remote;
    player->polls.inside_ns += part * (double) MAX(call->inside_ns, 0);
    player->polls.count += part * (double) call->count;
    if (waits && (call->found || call->count > 1)) {
        player->polls.waits_ns = MIN(player->polls.waits_ns, MAX(step.from_ns, run->from_ns));
    }
    if (!call->found) {
        player->failed_sites |= 1U << site;
        return;
    }
    const bool probes = NULL != strstr(call->call, "probe");
    replay->knows_found = run->found = true;
    run->kind = !waits ? STEP_POLL : probes ? STEP_PROBE : STEP_TEST;
    run->peer = step.peer;
    run->tag = step.tag;
    player->failed_sites &= ~(1U << site);
    player->sites[site].trust -= !waits;
}

/* A rank that sends after a poll has failed is not held up by that poll. */
static void note_send(player_t *player)
{
    for (unsigned site = 0; 0 != player->failed_sites; site++, player->failed_sites >>= 1) {
        if (0 != (player->failed_sites & 1)) {
            player->sites[site].trust = TRUSTED_POLLS;
        }
    }
}

static step_kind_t kind_of(timed_role_t role)
{
    switch (role) {
    case TIMED_ROLE_SEND:
        return STEP_SEND;
    case TIMED_ROLE_RECV:
        return STEP_RECV;
    case TIMED_ROLE_PROBE:
        return STEP_PROBE;
    case TIMED_ROLE_WAIT:
        return STEP_WAIT;
    case TIMED_ROLE_TEST:
        return STEP_TEST;
    case TIMED_ROLE_COLLECTIVE:
        return STEP_COLLECTIVE;
    case TIMED_ROLE_COMMUNICATOR:
        return STEP_SETUP;
    case TIMED_ROLE_ONE_SIDED:
    case TIMED_ROLE_WINDOW:
        return STEP_WINDOW;
    case TIMED_ROLE_FILE:
    case TIMED_ROLE_FILE_CONTROL:
        return STEP_FILE;
    default:
        return STEP_PLAIN;
    }
}

static void make_room(replay_t *replay, player_t *player)
{
    while (player->added - player->taken >= replay->step_limit) {
        const int64_t oldest_ns = player->steps[player->taken & (player->room - 1)].to_ns;

        timed_transits_force(replay, oldest_ns);
        timed_clocks_catch_up(replay, player, oldest_ns);
    }
}

void timed_steps_add(replay_t *replay, player_t *player, const timed_call_t *call)
{
    const timed_analysis_t *pub = &replay->analysis->pub;
    step_t step = {.from_ns = replay_instant(replay, MAX(call->begin_ns, pub->since_ns)),
                   .to_ns = replay_instant(replay, MIN(call->end_ns, pub->until_ns)),
                   .peer = TIMED_NO_RANK,
                   .tag = TIMED_NO_TAG,
                   .kind = kind_of(call->role),
                   .remote = call->remote};

    replay->goes_on |= call->end_ns > pub->until_ns;
    if (call->begin_ns > pub->until_ns || (0 != call->end_ns && step.to_ns < step.from_ns)) {
        return;
    }
    if (TIMED_ROLE_RUNTIME == call->role || 0 == call->end_ns || call->end_ns > pub->until_ns) {
        end_polls(replay, player);
        if (0 == player->added && 0 == player->begin_ns && TIMED_ROLE_RUNTIME == call->role) {
            player->begin_ns = step.to_ns;
        } else if (0 == player->stop_ns) {
            player->stop_ns = MAX(step.from_ns, player->heard_ns);
        }
        player->heard_ns = MAX(player->heard_ns, step.to_ns);
        return;
    }
    player->stop_ns = 0;
    if ((STEP_WAIT == step.kind && 0 == strcmp(call->call, "MPI_Wait"))
        || (STEP_TEST == step.kind && 0 == strcmp(call->call, "MPI_Test"))) {
        step.peer = call->peer;
        step.tag = call->tag;
    }
    if (STEP_TEST == step.kind) {
        add_polls(replay, player, call, step);
    } else {
        end_polls(replay, player);
        if (STEP_SEND == step.kind || TIMED_ROLE_SEND_START == call->role
            || STEP_COLLECTIVE == step.kind) {
            note_send(player);
        }
        if (!player->guessing && step.from_ns < player->heard_ns) {
            replay->shared_ns += (double) (MIN(step.to_ns, player->heard_ns) - step.from_ns);
        }
        push(replay, player, step);
    }
    make_room(replay, player);
}

void timed_steps_guess(replay_t *replay, player_t *player, int64_t until_ns)
{
    end_polls(replay, player);
    if (until_ns > player->heard_ns) {
        /* How much of the time before its first message was work is not known. */
        const step_kind_t kind = player->guessing ? STEP_SETUP : STEP_WINDOW;

        push(replay, player, (step_t){.to_ns = until_ns, .kind = kind, .remote = true});
        player->guessing = true;
    }
}

void timed_steps_finish(replay_t *replay, player_t *player)
{
    end_polls(replay, player);
    player->heard_ns = INT64_MAX;
}
