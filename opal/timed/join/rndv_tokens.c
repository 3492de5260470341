#include "opal/timed/join/rndv_tokens.h"

#include <errno.h>
#include <stdlib.h>

/* A get that is out of order is compared with this many offers on each side of its address. */
#define NEIGHBOURS 16

/*
 * A token is an address that ob1 reuses, so a new entry replaces an old one, and the table is no
 * larger than ob1's own pools. This rank's tokens need no peer, which an arrival may not name.
 */
typedef enum {
    MY_SEND,
    MY_RECV,
    MY_TRANSFER,
    PEER_SEND,
    PEER_TRANSFER,
    PEER_TARGET,
} space_t;

typedef struct {
    timed_message_id_t message;
} token_t;

/* The words of an offer's key. */
enum {
    SENDER,
    NEXT_ADDRESS,
    LEFT, /* The bytes that no get has taken. It is in the tree unless they are 0. */
    SERIAL,
};

typedef struct {
    timed_tree_node_t place;
    token_t named;
    uint64_t address;
    uint64_t length;
} offer_t;

static uint64_t key_of(space_t space, const timed_fragment_t *row, uint64_t token)
{
    uint64_t owner = space < PEER_SEND ? 0 : (uint32_t) row->peer;
    return timed_hash(owner << 3 | space) ^ token;
}

static offer_t *offer_of(const timed_rndv_tokens_t *tokens, const timed_message_id_t *message)
{
    return timed_map_get(&tokens->offers, timed_message_key(message));
}

static uint64_t left_of(const offer_t *offer)
{
    return offer->place.key.words[LEFT];
}

static void set_left(timed_rndv_tokens_t *tokens, offer_t *offer, uint64_t left)
{
    if (0 != left_of(offer)) {
        timed_tree_remove(&tokens->places, &offer->place);
    }
    offer->place.key.words[NEXT_ADDRESS] = offer->address + offer->length - left;
    offer->place.key.words[LEFT] = left;
    if (0 != left) {
        timed_tree_insert(&tokens->places, &offer->place);
    }
}

/* Takes bytes off a message's offer, which goes once nothing is left of it. */
static void consume_offer(timed_rndv_tokens_t *tokens, const timed_message_id_t *message,
                          uint64_t bytes)
{
    offer_t *offer = offer_of(tokens, message);

    if (NULL == offer) {
        return;
    }
    set_left(tokens, offer, bytes < left_of(offer) ? left_of(offer) - bytes : 0);
    if (0 == left_of(offer)) {
        free(timed_map_take(&tokens->offers, timed_message_key(message)));
    }
}

static void set_message(timed_fragment_t *row, const token_t *named)
{
    if (NULL != named && 0 != named->message.comm) {
        row->message = named->message;
        if (TIMED_NO_RANK == row->peer) {
            row->peer = row->rank == named->message.sender ? named->message.receiver
                                                           : named->message.sender;
        }
    }
}

static void look_up(timed_rndv_tokens_t *tokens, space_t space, uint64_t token,
                    timed_fragment_t *row)
{
    set_message(row, timed_map_get(&tokens->map, key_of(space, row, token)));
}

static void look_up_and_remove(timed_rndv_tokens_t *tokens, space_t space, uint64_t token,
                               timed_fragment_t *row)
{
    token_t *named = timed_map_take(&tokens->map, key_of(space, row, token));

    set_message(row, named);
    free(named);
}

/* Binds a token to the row's message, even to none: it must not keep naming an earlier one. */
static token_t *bind_token(timed_rndv_tokens_t *tokens, space_t space, uint64_t token,
                           const timed_fragment_t *row)
{
    uint64_t key = key_of(space, row, token);
    token_t *named = timed_map_get(&tokens->map, key);
    if (NULL == named) {
        named = calloc(1, sizeof(*named));
        if (NULL == named || 0 != timed_map_put(&tokens->map, key, named)) {
            free(named);
            return NULL;
        }
    }
    if (PEER_TRANSFER == space) {
        consume_offer(tokens, &named->message, UINT64_MAX);
    }
    named->message = row->message;
    return named;
}

static bool add_offer(timed_rndv_tokens_t *tokens, const timed_record_rndv_t *rndv,
                      const timed_fragment_t *row)
{
    if (NULL == bind_token(tokens, PEER_TRANSFER, rndv->transfer, row)) {
        return false;
    }
    if (0 == row->message.comm) {
        return true;
    }
    consume_offer(tokens, &row->message, UINT64_MAX);
    offer_t *offer = malloc(sizeof(*offer));
    if (NULL == offer
        || 0 != timed_map_put(&tokens->offers, timed_message_key(&row->message), offer)) {
        free(offer);
        return false;
    }
    *offer = (offer_t){.place.key.words
                       = {[SENDER] = (uint32_t) row->message.sender, [SERIAL] = tokens->offered++},
                       .named = {row->message},
                       .address = rndv->address,
                       .length = rndv->length};
    set_left(tokens, offer, rndv->length);
    return true;
}

static offer_t *older(offer_t *best, offer_t *offer)
{
    return NULL == best || offer->place.key.words[SERIAL] < best->place.key.words[SERIAL] ? offer
                                                                                          : best;
}

/* Finds the offer of which a get is all that is left, or else the next piece. */
static offer_t *find_in_order(timed_rndv_tokens_t *tokens, timed_tree_key_t get)
{
    offer_t *best = NULL;

    for (timed_tree_key_t from = get;; from.words[LEFT]++) {
        offer_t *offer = (offer_t *) timed_tree_find(&tokens->places, from, TIMED_TREE_UP);
        if (NULL == offer || get.words[SENDER] != offer->place.key.words[SENDER]
            || get.words[NEXT_ADDRESS] != offer->place.key.words[NEXT_ADDRESS]) {
            return best;
        }
        best = older(best, offer);
        from.words[LEFT] = left_of(offer);
        if (get.words[LEFT] == left_of(offer) || UINT64_MAX == left_of(offer)) {
            return best;
        }
    }
}

/* Finds an offer that contains a get. Pieces are out of order only after one was refused. */
static offer_t *find_around(timed_rndv_tokens_t *tokens, timed_tree_key_t get)
{
    const uint64_t bytes = get.words[LEFT];
    offer_t *best = NULL;

    for (timed_tree_way_t way = TIMED_TREE_DOWN; way <= TIMED_TREE_UP; way++) {
        timed_tree_node_t *place = timed_tree_find(&tokens->places, get, way);
        for (int i = 0;
             i < NEIGHBOURS && NULL != place && get.words[SENDER] == place->key.words[SENDER];
             i++, place = timed_tree_step(&tokens->places, place, way)) {
            offer_t *offer = (offer_t *) place;
            const uint64_t offset = get.words[NEXT_ADDRESS] - offer->address;
            if (offset < offer->length && bytes <= offer->length - offset
                && bytes <= left_of(offer)) {
                best = older(best, offer);
            }
        }
    }
    return best;
}

/* One buffer may be on offer in several messages. The oldest is taken, as ob1 matches in order. */
static void take_offer(timed_rndv_tokens_t *tokens, uint64_t address, timed_fragment_t *row)
{
    const timed_tree_key_t get
        = {{[SENDER] = (uint32_t) row->peer, [NEXT_ADDRESS] = address, [LEFT] = row->bytes}};
    offer_t *offer = find_in_order(tokens, get);

    if (NULL != offer || NULL != (offer = find_around(tokens, get))) {
        set_message(row, &offer->named);
        set_left(tokens, offer, left_of(offer) - row->bytes);
    }
}

/* Each returns false if it ran out of memory. */
static bool follow_sent(timed_rndv_tokens_t *tokens, const timed_record_rndv_t *rndv,
                        timed_fragment_t *row)
{
    switch (row->kind) {
    case TIMED_KIND_RNDV:
        return bind_token(tokens, MY_SEND, rndv->send_request, row);
    case TIMED_KIND_RGET:
        return bind_token(tokens, MY_SEND, rndv->send_request, row)
               && bind_token(tokens, MY_TRANSFER, rndv->transfer, row);
    case TIMED_KIND_ACK:
        look_up(tokens, PEER_SEND, rndv->send_request, row);
        /* The receiver does no get for the bytes that it asks to be sent. 0 means all. */
        consume_offer(tokens, &row->message, 0 == rndv->length ? UINT64_MAX : rndv->length);
        return bind_token(tokens, MY_RECV, rndv->recv_request, row);
    case TIMED_KIND_PUT:
        look_up(tokens, PEER_SEND, rndv->send_request, row);
        return bind_token(tokens, MY_RECV, rndv->recv_request, row)
               && bind_token(tokens, MY_TRANSFER, rndv->transfer, row);
    case TIMED_KIND_FRAG:
        look_up(tokens, MY_SEND, rndv->send_request, row);
        return true;
    case TIMED_KIND_FIN:
        look_up(tokens, PEER_TRANSFER, rndv->transfer, row);
        consume_offer(tokens, &row->message, 0);
        return true;
    default:
        return true;
    }
}

static bool follow_arrived(timed_rndv_tokens_t *tokens, const timed_record_rndv_t *rndv,
                           timed_fragment_t *row)
{
    switch (row->kind) {
    case TIMED_KIND_RNDV:
        return bind_token(tokens, PEER_SEND, rndv->send_request, row);
    case TIMED_KIND_RGET:
        return bind_token(tokens, PEER_SEND, rndv->send_request, row)
               && add_offer(tokens, rndv, row);
    case TIMED_KIND_ACK:
        look_up(tokens, MY_SEND, rndv->send_request, row);
        return true;
    case TIMED_KIND_PUT:
        look_up(tokens, MY_SEND, rndv->send_request, row);
        return bind_token(tokens, PEER_TRANSFER, rndv->transfer, row)
               && bind_token(tokens, PEER_TARGET, rndv->address, row);
    case TIMED_KIND_FRAG:
        look_up(tokens, MY_RECV, rndv->recv_request, row);
        return true;
    case TIMED_KIND_FIN:
        look_up_and_remove(tokens, MY_TRANSFER, rndv->transfer, row);
        return true;
    default:
        return true;
    }
}

int timed_rndv_tokens_resolve(timed_rndv_tokens_t *tokens, const timed_record_t *record,
                              const timed_record_rndv_t *rndv, timed_fragment_t *row)
{
    const bool arrived = TIMED_OP_RECV == row->op;

    if (0 != record->fragment.comm) {
        const bool receives = arrived != (0 != (record->flags & TIMED_FLAG_REPLY));
        row->message = (timed_message_id_t){.sender = receives ? row->peer : row->rank,
                                            .receiver = receives ? row->rank : row->peer,
                                            .comm = record->fragment.comm,
                                            .seq = record->fragment.seq};
    }
    if (NULL == rndv) {
        return 0;
    }
    if (TIMED_OP_PUT == row->op) {
        look_up_and_remove(tokens, PEER_TARGET, rndv->address, row);
    } else if (TIMED_OP_GET == row->op) {
        take_offer(tokens, rndv->address, row);
    } else if (!(arrived ? follow_arrived(tokens, rndv, row) : follow_sent(tokens, rndv, row))) {
        return -ENOMEM;
    }
    return 0;
}

int timed_rndv_tokens_refused(timed_rndv_tokens_t *tokens, uint64_t address,
                              const timed_fragment_t *row)
{
    offer_t *offered = TIMED_OP_GET == row->op ? offer_of(tokens, &row->message) : NULL;

    if (NULL != offered) {
        set_left(tokens, offered, left_of(offered) + row->bytes);
    }
    if (TIMED_OP_PUT == row->op && 0 != row->message.comm
        && NULL == bind_token(tokens, PEER_TARGET, address, row)) {
        return -ENOMEM;
    }
    return 0;
}

void timed_rndv_tokens_clear(timed_rndv_tokens_t *tokens)
{
    timed_map_clear(&tokens->map, free);
    timed_map_clear(&tokens->offers, free);
    *tokens = (timed_rndv_tokens_t){0};
}
