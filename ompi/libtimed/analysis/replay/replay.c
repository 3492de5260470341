/* Hands rows to the replay, and holds its ranks and hosts. */
#include "replay.h"

/* The steps that all ranks together may have ahead of the messages, and the least for each. */
#define MAX_STEPS (1 << 21)
#define MIN_STEPS 512

/* Makes room for an index in an array of pointers. */
static bool reach(replay_t *replay, void *array, size_t *count, size_t index)
{
    void **items;

    if (index < *count) {
        return true;
    }
    memcpy(&items, array, sizeof(items));
    items = reallocarray(items, 2 * index + 1, sizeof(*items));
    if (!allocated(replay->analysis, NULL != items)) {
        return false;
    }
    memset(items + *count, 0, (2 * index + 1 - *count) * sizeof(*items));
    memcpy(array, &items, sizeof(items));
    *count = 2 * index + 1;
    return true;
}

gauge_t *timed_replay_gauge(replay_t *replay, const timed_host_t *host)
{
    if (!reach(replay, &replay->gauges, &replay->gauge_count, host->index)) {
        return NULL;
    }
    gauge_t **gauge = &replay->gauges[host->index];
    if (NULL != *gauge
        || !allocated(replay->analysis, NULL != (*gauge = calloc(1, sizeof(**gauge))))) {
        return *gauge;
    }
    const replay_t *first = replay->first;
    const host_t *same = NULL == first ? NULL : timed_ranks_host(first->analysis, host->name);
    if (NULL != same && same->pub.index < first->gauge_count
        && NULL != first->gauges[same->pub.index]) {
        **gauge = *first->gauges[same->pub.index];
        (*gauge)->periods = NULL;
    }
    return *gauge;
}

player_t *timed_replay_player(replay_t *replay, const rank_t *rank)
{
    const size_t index = rank->pub.row.index;
    const size_t lanes = replay->lane_count;

    if (!reach(replay, &replay->players, &replay->player_count, index)) {
        return NULL;
    }
    player_t *player = replay->players[index];
    if (NULL != player) {
        return player;
    }
    player = calloc(1, sizeof(*player) + PLAYER_ARRAYS * lanes * sizeof(double));
    if (!allocated(replay->analysis, NULL != player)) {
        return NULL;
    }
    double *next = player->lanes;
    double **arrays[] = {&player->clock, &player->entry, &player->early, &player->loose,
                         &player->left,  &player->core,  &player->owed};
    for (size_t i = 0; i < sizeof(arrays) / sizeof(arrays[0]); i++, next += lanes) {
        *arrays[i] = next;
    }
    if (NULL != replay->first) {
        timed_wires_attach(replay, player, rank->pub.host);
        if (NULL == player->out) {
            free(player);
            return NULL;
        }
    }
    return replay->players[index] = player;
}

bool timed_replay_open(analysis_t *analysis)
{
    const analysis_t *first = (const analysis_t *) analysis->options.measured;
    replay_t *replay = analysis->replay = calloc(1, sizeof(*replay));

    if (NULL == replay) {
        return false;
    }
    replay->analysis = analysis;
    replay->first = NULL == first ? NULL : first->replay;
    for (replay->step_limit = MAX_STEPS;
         replay->step_limit > MIN_STEPS
         && replay->step_limit * analysis->pub.rank_count > MAX_STEPS;) {
        replay->step_limit /= 2;
    }
    timed_verdict_plan(replay);
    return true;
}

void timed_replay_add(analysis_t *analysis, const timed_row_t *row)
{
    replay_t *replay = analysis->replay;

    if (TIMED_TABLE_CALLS == row->table) {
        const rank_t *rank = find_rank(analysis, row->call->rank);
        player_t *player = NULL == rank ? NULL : timed_replay_player(replay, rank);
        if (NULL != player) {
            timed_steps_add(replay, player, row->call);
        }
    } else if (TIMED_TABLE_MESSAGES == row->table) {
        timed_transits_add(replay, find_rank(analysis, row->message->message.sender),
                           find_rank(analysis, row->message->message.receiver), row->message);
    } else if (TIMED_TABLE_LINKS == row->table && has_part(analysis, TIMED_ANALYSIS_NETWORK)) {
        timed_gauge_add_link(replay, row->link);
    }
}

void timed_replay_finish(analysis_t *analysis)
{
    replay_t *replay = analysis->replay;

    EACH_RANK (rank, analysis) {
        player_t *player = timed_replay_player(replay, rank);
        if (NULL != player) {
            timed_steps_finish(replay, player);
        }
    }
    timed_transits_force(replay, INT64_MAX);
    if (analysis->out_of_memory) {
        return;
    }
    if (has_part(analysis, TIMED_ANALYSIS_NETWORK)) {
        timed_gauge_finish(replay);
    }
    timed_verdict_give(replay);
}

const timed_prediction_t *timed_analysis_prediction(const timed_analysis_t *analysis)
{
    const analysis_t *whole = (const analysis_t *) analysis;

    return whole->finished && NULL != whole->replay && NULL != whole->replay->first
               ? &whole->replay->prediction
               : NULL;
}

void timed_replay_clear(analysis_t *analysis)
{
    replay_t *replay = analysis->replay;

    if (NULL == replay) {
        return;
    }
    timed_transits_clear(replay);
    for (size_t i = 0; i < replay->player_count; i++) {
        free(NULL == replay->players[i] ? NULL : replay->players[i]->steps);
        free(replay->players[i]);
    }
    for (size_t i = 0; i < replay->gauge_count; i++) {
        free(NULL == replay->gauges[i] ? NULL : replay->gauges[i]->periods);
        free(replay->gauges[i]);
    }
    for (size_t i = 0; i < replay->wire_count; i++) {
        free(replay->wires[i]);
    }
    free(replay->players);
    free(replay->gauges);
    free(replay->wires);
    free(replay->copies);
    free(replay);
}
