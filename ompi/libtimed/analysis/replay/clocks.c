/*
 * Moves a rank through its steps, in each lane. It keeps its time outside MPI and MPI's own cost,
 * and waits anew for each request in the call that needs it.
 */
#include "replay.h"

/* A blocking call that takes longer than this with no message has waited for something else. */
#define MAX_IDLE_CALL_NS 50000

static step_t *first_step(const player_t *player)
{
    return player->taken == player->added ? NULL
                                          : &player->steps[player->taken & (player->room - 1)];
}

static void spend(const replay_t *replay, player_t *player, cost_t cost, int64_t until_ns)
{
    if (until_ns > player->at_ns) {
        const double length_ns = (double) (until_ns - player->at_ns);

        EACH_LANE (i, replay) {
            player->clock[i] += replay->kept[cost][i] * length_ns;
        }
        player->spent_ns[cost] += length_ns;
        player->at_ns = until_ns;
    }
}

static void raise_to(const replay_t *replay, double *lanes, const double *least)
{
    EACH_LANE (i, replay) {
        lanes[i] = later(lanes[i], least[i]);
    }
}

/* What a step's own time goes to, where an ordinary call's would go to `usual`. */
static cost_t cost_in(const step_t *step, cost_t usual)
{
    return STEP_FILE == step->kind     ? COST_WORK
           : STEP_WINDOW == step->kind ? COST_UNSEEN
           : STEP_PROBE == step->kind  ? COST_NONE
           : STEP_POLL == step->kind   ? COST_LOCAL
                                       : usual;
}

static bool names(const step_t *step, int32_t peer, int32_t tag)
{
    return (TIMED_NO_RANK == step->peer || TIMED_NO_RANK == peer || step->peer == peer)
           && (TIMED_NO_TAG == step->tag || TIMED_NO_TAG == tag || step->tag == tag);
}

/* Takes the completed requests that a step names. */
static void collect(const replay_t *replay, player_t *player, const step_t *step, double *lanes)
{
    const size_t width = replay->lane_count;

    for (size_t slot = player->owed_count; slot-- > 0;) {
        if (names(step, player->owed_keys[slot].peer, player->owed_keys[slot].tag)) {
            const size_t last = --player->owed_count;

            raise_to(replay, lanes, player->owed + slot * width);
            player->owed_keys[slot] = player->owed_keys[last];
            memmove(player->owed + slot * width, player->owed + last * width,
                    width * sizeof(double));
        }
    }
}

static void owe(const replay_t *replay, player_t *player, int32_t peer, int32_t tag,
                const double *lanes)
{
    size_t slot = 0;

    while (slot < player->owed_count
           && (peer != player->owed_keys[slot].peer || tag != player->owed_keys[slot].tag)) {
        slot++;
    }
    if (OWED_SLOTS == slot) {
        slot--;
        peer = TIMED_NO_RANK;
        tag = TIMED_NO_TAG;
    }
    double *owed = player->owed + slot * replay->lane_count;
    if (slot == player->owed_count) {
        player->owed_count++;
        memset(owed, 0, replay->lane_count * sizeof(*owed));
    }
    player->owed_keys[slot].peer = peer;
    player->owed_keys[slot].tag = tag;
    raise_to(replay, owed, lanes);
}

static void await(const replay_t *replay, player_t *player, bool *has_any, const double *lanes)
{
    if (*has_any) {
        raise_to(replay, player->clock, lanes);
        *has_any = false;
    }
}

static void enter(const replay_t *replay, player_t *player, const step_t *step)
{
    spend(replay, player, COST_WORK, step->from_ns);
    EACH_LANE (i, replay) {
        player->entry[i] = player->clock[i];
    }
    player->entered = true;
    player->touched = false;
    if (STEP_WAIT == step->kind || STEP_TEST == step->kind) {
        collect(replay, player, step, player->clock);
    }
    if (step->kind >= STEP_WAIT) {
        await(replay, player, &player->has_loose, player->loose);
    }
}

static void leave(const replay_t *replay, player_t *player, const step_t *step)
{
    const bool unexplained = step->kind >= STEP_SEND && STEP_TEST != step->kind && !player->touched
                             && step->to_ns - step->from_ns > MAX_IDLE_CALL_NS;
    /* A loop of tests may wait for a request that is no message. */
    const bool long_test = STEP_TEST == step->kind && !player->touched && step->remote
                           && step->to_ns - step->from_ns > MAX_IDLE_CALL_NS;

    await(replay, player, &player->has_early, player->early);
    spend(replay, player,
          cost_in(step, unexplained || long_test                       ? COST_UNSEEN
                        : step->remote && step->kind < STEP_COLLECTIVE ? COST_NETWORK
                                                                       : COST_LOCAL),
          step->to_ns);
    if (STEP_POLL == step->kind && step->found) {
        collect(replay, player, step, player->loose);
        player->has_loose = true;
        if (NULL != replay->first) {
            player->clock[LANE_RIVAL] = later(player->clock[LANE_RIVAL], player->loose[LANE_RIVAL]);
        }
    }
    player->entered = false;
    player->taken++;
}

/* Returns the step that it is in then, or NULL. It leaves those that end before `ended_ns`. */
static const step_t *advance(const replay_t *replay, player_t *player, int64_t at_ns,
                             int64_t ended_ns)
{
    for (const step_t *step; NULL != (step = first_step(player)); leave(replay, player, step)) {
        if (!player->entered) {
            if (step->from_ns > at_ns) {
                break;
            }
            enter(replay, player, step);
        }
        if (step->to_ns >= ended_ns) {
            return step;
        }
    }
    return NULL;
}

void timed_clocks_catch_up(replay_t *replay, player_t *player, int64_t at_ns)
{
    advance(replay, player, at_ns, at_ns + 1);
}

void timed_clocks_send(replay_t *replay, player_t *player, int64_t at_ns, double *lanes)
{
    const step_t *step = advance(replay, player, at_ns, at_ns + 1);

    spend(replay, player, NULL == step ? COST_WORK : cost_in(step, COST_LOCAL), at_ns);
    /* The row of a message that waited long for its receive comes after the rank has moved on. */
    EACH_LANE (i, replay) {
        lanes[i] = player->clock[i] - (double) (player->at_ns - at_ns);
    }
    player->touched = true;
    await(replay, player, &player->has_early, player->early);
}

/* A request completes in whichever call makes progress, and that need not be the one that waits. */
static bool waits_for(const step_t *step, const need_t *need, int32_t peer)
{
    const transit_t *transit = need->transit;

    switch (step->kind) {
    case STEP_SEND:
        return need->sends && transit->issued_ns >= step->from_ns;
    case STEP_RECV:
        return !need->sends && transit->posted_ns >= step->from_ns;
    case STEP_TEST:
    case STEP_WAIT:
        return transit->collective || names(step, peer, transit->tag);
    case STEP_COLLECTIVE:
        return transit->collective;
    default:
        return step->kind > STEP_COLLECTIVE;
    }
}

void timed_clocks_need(replay_t *replay, player_t *player, const need_t *need)
{
    const transit_t *transit = need->transit;
    const step_t *step = advance(replay, player, need->at_ns, need->at_ns);
    const int32_t peer = need->sends ? transit->to : transit->from;

    if (NULL == step || need->at_ns < step->from_ns || !waits_for(step, need, peer)) {
        owe(replay, player, transit->collective ? TIMED_NO_RANK : peer,
            transit->collective ? TIMED_NO_TAG : transit->tag, need->lanes);
        return;
    }
    player->touched = true;
    if (!need->sends && transit->early && STEP_COLLECTIVE == step->kind) {
        raise_to(replay, player->early, need->lanes);
        player->has_early = true;
        return;
    }
    if (!need->sends) {
        spend(replay, player, cost_in(step, COST_LOCAL), MIN(transit->posted_ns, need->at_ns));
    }
    player->at_ns = MAX(player->at_ns, MIN(need->possible_ns, need->at_ns));
    raise_to(replay, player->clock, need->lanes);
    spend(replay, player, cost_in(step, NULL == transit->gauge ? COST_LOCAL : COST_NETWORK),
          need->at_ns);
}

const double *timed_clocks_present(replay_t *replay, player_t *player, int64_t at_ns,
                                   int64_t *since_ns)
{
    const step_t *step = advance(replay, player, at_ns, at_ns);

    /* A wait answers from its beginning. A collective posts its receives as it goes. */
    if (NULL != step && STEP_POLL != step->kind && step->kind < STEP_COLLECTIVE) {
        *since_ns = step->from_ns;
        return player->entry;
    }
    if (NULL == step || STEP_POLL == step->kind) {
        spend(replay, player, NULL == step ? COST_WORK : COST_LOCAL, at_ns);
    }
    *since_ns = player->at_ns;
    return player->clock;
}

int64_t timed_clocks_next_call_ns(replay_t *replay, player_t *player, int64_t at_ns)
{
    return NULL != advance(replay, player, at_ns, at_ns) || NULL == first_step(player)
               ? at_ns
               : first_step(player)->from_ns;
}

void timed_clocks_finish(replay_t *replay, player_t *player, int64_t end_ns)
{
    advance(replay, player, INT64_MAX, INT64_MAX);
    spend(replay, player, COST_WORK, end_ns);

    /* MPI_Finalize may have messages too. */
    const double beyond_ns = (double) (player->at_ns - end_ns);
    player->spent_ns[COST_WORK] -= beyond_ns;
    EACH_LANE (i, replay) {
        player->clock[i] -= beyond_ns;
    }
    await(replay, player, &player->has_loose, player->loose);
}
