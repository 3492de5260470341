#include "opal/timed/links.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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

struct timed_link {
    timed_message_id_t message;
    uint64_t address; /* This and the rest serve offers only. */
    uint64_t length;
    uint64_t left; /* The bytes that no get has taken. */
    struct timed_link *next;
    struct timed_link **back;
};
typedef struct timed_link link_t;

static uint64_t key_of(space_t space, const timed_fragment_t *row, uint64_t token)
{
    uint64_t owner = space < PEER_SEND ? 0 : (uint32_t) row->peer;
    return timed_hash(owner << 3 | space) ^ token;
}

static void withdraw(link_t *link)
{
    if (NULL != link->back) {
        *link->back = link->next;
        if (NULL != link->next) {
            link->next->back = link->back;
        }
        link->back = NULL;
    }
}

static void name(timed_fragment_t *row, const link_t *link)
{
    if (NULL != link && 0 != link->message.comm) {
        row->message = link->message;
        if (TIMED_NO_RANK == row->peer) {
            row->peer
                = row->rank == link->message.sender ? link->message.receiver : link->message.sender;
        }
    }
}

static void look_up(timed_links_t *links, space_t space, uint64_t token, timed_fragment_t *row)
{
    name(row, timed_map_get(&links->tokens, key_of(space, row, token)));
}

static void use_up(timed_links_t *links, space_t space, uint64_t token, timed_fragment_t *row)
{
    link_t *link = timed_map_take(&links->tokens, key_of(space, row, token));
    if (NULL != link) {
        name(row, link);
        withdraw(link);
        free(link);
    }
}

/* Ties a token to the row's message, even to none: it must not keep naming an earlier one. */
static link_t *tie(timed_links_t *links, space_t space, uint64_t token, const timed_fragment_t *row)
{
    uint64_t key = key_of(space, row, token);
    link_t *link = timed_map_get(&links->tokens, key);
    if (NULL == link) {
        link = calloc(1, sizeof(*link));
        if (NULL == link || 0 != timed_map_put(&links->tokens, key, link)) {
            free(link);
            return NULL;
        }
    }
    withdraw(link);
    link->message = row->message;
    return link;
}

static bool offer(timed_links_t *links, const timed_record_step_t *step,
                  const timed_fragment_t *row)
{
    link_t *link = tie(links, PEER_TRANSFER, step->transfer, row);
    if (NULL == link) {
        return false;
    }
    link->address = step->address;
    link->length = step->length;
    link->left = step->length;
    link->next = links->offers;
    link->back = &links->offers;
    if (NULL != link->next) {
        link->next->back = &link->next;
    }
    links->offers = link;
    return true;
}

/* How well a get fits an offer: 0 if not at all. Pieces come in order unless one was refused. */
static int fit(const link_t *link, uint64_t address, const timed_fragment_t *row)
{
    const uint64_t offset = address - link->address;

    if (link->message.sender != row->peer || offset >= link->length
        || row->bytes > link->length - offset || row->bytes > link->left) {
        return 0;
    }
    if (offset != link->length - link->left) {
        return 1;
    }
    return row->bytes == link->left ? 3 : 2;
}

/* One buffer may be on offer in several messages. The oldest is taken, as ob1 matches in order. */
static void take_offer(timed_links_t *links, uint64_t address, timed_fragment_t *row)
{
    link_t *best = NULL;
    int best_fit = 1;

    for (link_t *link = links->offers; NULL != link; link = link->next) {
        const int its_fit = fit(link, address, row);
        if (its_fit >= best_fit) {
            best = link;
            best_fit = its_fit;
        }
    }
    if (NULL != best) {
        name(row, best);
        best->left -= row->bytes;
    }
}

static link_t *offer_of(timed_links_t *links, const timed_message_id_t *message)
{
    link_t *link = links->offers;
    while (NULL != link && 0 != memcmp(message, &link->message, sizeof(*message))) {
        link = link->next;
    }
    return link;
}

/* Takes bytes off an offer, which goes once nothing is left of it. */
static void settle(link_t *link, uint64_t bytes)
{
    if (NULL != link) {
        link->left -= bytes < link->left ? bytes : link->left;
        if (0 == link->left) {
            withdraw(link);
        }
    }
}

/* Each returns false if it ran out of memory. */
static bool follow_sent(timed_links_t *links, const timed_record_step_t *step,
                        timed_fragment_t *row)
{
    switch (row->kind) {
    case TIMED_KIND_RNDV:
        return tie(links, MY_SEND, step->send_request, row);
    case TIMED_KIND_RGET:
        return tie(links, MY_SEND, step->send_request, row)
               && tie(links, MY_TRANSFER, step->transfer, row);
    case TIMED_KIND_ACK:
        look_up(links, PEER_SEND, step->send_request, row);
        /* What the receiver asks to be sent, it will not get. A length of 0 means everything. */
        settle(offer_of(links, &row->message), 0 == step->length ? UINT64_MAX : step->length);
        return tie(links, MY_RECV, step->recv_request, row);
    case TIMED_KIND_PUT:
        look_up(links, PEER_SEND, step->send_request, row);
        return tie(links, MY_RECV, step->recv_request, row)
               && tie(links, MY_TRANSFER, step->transfer, row);
    case TIMED_KIND_FRAG:
        look_up(links, MY_SEND, step->send_request, row);
        return true;
    case TIMED_KIND_FIN:
        look_up(links, PEER_TRANSFER, step->transfer, row);
        settle(timed_map_get(&links->tokens, key_of(PEER_TRANSFER, row, step->transfer)), 0);
        return true;
    default:
        return true;
    }
}

static bool follow_arrived(timed_links_t *links, const timed_record_step_t *step,
                           timed_fragment_t *row)
{
    switch (row->kind) {
    case TIMED_KIND_RNDV:
        return tie(links, PEER_SEND, step->send_request, row);
    case TIMED_KIND_RGET:
        return tie(links, PEER_SEND, step->send_request, row) && offer(links, step, row);
    case TIMED_KIND_ACK:
        look_up(links, MY_SEND, step->send_request, row);
        return true;
    case TIMED_KIND_PUT:
        look_up(links, MY_SEND, step->send_request, row);
        return tie(links, PEER_TRANSFER, step->transfer, row)
               && tie(links, PEER_TARGET, step->address, row);
    case TIMED_KIND_FRAG:
        look_up(links, MY_RECV, step->recv_request, row);
        return true;
    case TIMED_KIND_FIN:
        use_up(links, MY_TRANSFER, step->transfer, row);
        return true;
    default:
        return true;
    }
}

int timed_links_resolve(timed_links_t *links, const timed_record_t *record,
                        const timed_record_step_t *step, timed_fragment_t *row)
{
    const bool arrived = TIMED_OP_RECV == row->op;

    if (0 != record->fragment.comm) {
        row->message = (timed_message_id_t){.sender = arrived ? row->peer : row->rank,
                                            .receiver = arrived ? row->rank : row->peer,
                                            .comm = record->fragment.comm,
                                            .seq = record->fragment.seq};
    }
    if (NULL == step) {
        return 0;
    }
    if (TIMED_OP_PUT == row->op) {
        use_up(links, PEER_TARGET, step->address, row);
    } else if (TIMED_OP_GET == row->op) {
        take_offer(links, step->address, row);
    } else if (!(arrived ? follow_arrived(links, step, row) : follow_sent(links, step, row))) {
        return -ENOMEM;
    }
    return 0;
}

int timed_links_refused(timed_links_t *links, uint64_t address, const timed_fragment_t *row)
{
    link_t *offered = TIMED_OP_GET == row->op ? offer_of(links, &row->message) : NULL;

    if (NULL != offered) {
        offered->left += row->bytes;
    }
    if (TIMED_OP_PUT == row->op && 0 != row->message.comm
        && NULL == tie(links, PEER_TARGET, address, row)) {
        return -ENOMEM;
    }
    return 0;
}

void timed_links_clear(timed_links_t *links)
{
    timed_map_clear(&links->tokens, free);
    links->offers = NULL;
}
