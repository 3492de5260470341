#include "opal_config.h"

#include "opal/mca/common/timed/sample/troubles.h"

#include "opal/mca/common/timed/common_timed_state.h"

#include <string.h>
#include <unistd.h>

/* A trouble that ended this long ago gives its room to a new one. */
#define STALE_NS (10 * TIMED_NS_PER_S)

/* The kernel has sent a probe twice by then. */
#define PROBE_PATIENCE_NS (1200 * TIMED_NS_PER_MS)

/* Every IPv4 path carries a packet with this payload, so its loss is not for its size. */
#define SMALL_BYTES 536

typedef enum {
    PROBE_UNSENT,
    PROBE_SENT,
    PROBE_ANSWERED,
    PROBE_RESENT, /* Since then, the connection has sent its segment once more. */
    PROBE_OVER,
} probe_state_t;

typedef struct {
    uint64_t cookie;
    probe_state_t probe;
    int probe_fd;         /* While it is PROBE_SENT. */
    int64_t probe_ns;     /* When it entered its state, */
    uint32_t retransmits; /* and the connection's count then. */
} slot_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Under the lock. */
static timed_troubles_t shown;
static slot_t slots[TIMED_MAX_TROUBLES];

static int64_t now_ns(void)
{
    return timed_clock_exact_ns(&opal_common_timed.clock);
}

static void publish(void)
{
    timed_fate_set_troubles(&opal_common_timed.ring.page->fate, &shown);
}

static bool is_same(const timed_address_t *one, const timed_address_t *other)
{
    return 0 == memcmp(one, other, sizeof(*one));
}

static void move_probe(int index, probe_state_t state)
{
    slot_t *slot = &slots[index];

    if (PROBE_SENT == slot->probe) {
        close(slot->probe_fd);
    }
    slot->probe = state;
    slot->probe_ns = now_ns();
    slot->retransmits = shown.list[index].retransmits;
}

static void clear(int index)
{
    move_probe(index, PROBE_UNSENT);
    slots[index].cookie = 0;
    shown.list[index] = (timed_trouble_t){0};
}

/* Returns -1 if it is not shown. */
static int index_of(uint64_t cookie)
{
    int index = TIMED_MAX_TROUBLES - 1;

    while (index >= 0 && cookie != slots[index].cookie) {
        index--;
    }
    return index;
}

static bool is_stale(const timed_trouble_t *trouble)
{
    return 0 != trouble->closed_ns && now_ns() - trouble->closed_ns > STALE_NS;
}

/* Returns -1 if there is none, or another has the same to say. */
static int find_room(const timed_trouble_t *trouble)
{
    int room = index_of(0);

    for (int i = 0; i < TIMED_MAX_TROUBLES; i++) {
        const timed_trouble_t *other = &shown.list[i];
        if (trouble->kind == other->kind && is_same(&trouble->there, &other->there)
            && !is_stale(other)) {
            return -1;
        }
        if (room < 0
            && (is_stale(other)
                || (TIMED_TROUBLE_CLOSED == other->kind && trouble->kind > other->kind))) {
            room = i;
        }
    }
    if (room < 0 && TIMED_TROUBLE_CLOSED != trouble->kind) {
        atomic_store_explicit(&opal_common_timed.ring.page->fate.lacks_room, 1,
                              memory_order_relaxed);
    }
    return room;
}

void opal_common_timed_trouble_show(uint64_t cookie, timed_trouble_t trouble)
{
    pthread_mutex_lock(&lock);
    int index = index_of(cookie);
    if (index < 0 && (index = find_room(&trouble)) >= 0) {
        clear(index);
        slots[index].cookie = cookie;
    }
    if (index >= 0) {
        trouble.flags |= shown.list[index].flags;
        shown.list[index] = trouble;
        publish();
    }
    pthread_mutex_unlock(&lock);
}

void opal_common_timed_trouble_withdraw(uint64_t cookie)
{
    pthread_mutex_lock(&lock);
    const int index = index_of(cookie);
    if (index >= 0) {
        clear(index);
        publish();
    }
    pthread_mutex_unlock(&lock);
}

void opal_common_timed_trouble_close(uint64_t cookie)
{
    pthread_mutex_lock(&lock);
    const int index = index_of(cookie);
    if (index >= 0) {
        move_probe(index, PROBE_OVER);
        shown.list[index].closed_ns = now_ns();
        publish();
    }
    pthread_mutex_unlock(&lock);
}

static bool add_address(const timed_address_t *address)
{
    for (int i = 0; i < TIMED_OWN_ADDRESSES && !is_same(address, &shown.addresses[i]); i++) {
        if (is_same(&shown.addresses[i], &(timed_address_t){0})) {
            shown.addresses[i] = *address;
            return true;
        }
    }
    return false;
}

void opal_common_timed_troubles_connected(const timed_address_t *here, const timed_address_t *there,
                                          int32_t peer)
{
    pthread_mutex_lock(&lock);
    bool has_news = add_address(here);
    for (int i = 0; i < TIMED_MAX_TROUBLES; i++) {
        const timed_trouble_t *trouble = &shown.list[i];
        if (TIMED_TROUBLE_UNCONNECTED == trouble->kind && peer == trouble->peer
            && is_same(there, &trouble->there)) {
            clear(i);
            has_news = true;
        }
    }
    if (has_news) {
        publish();
    }
    pthread_mutex_unlock(&lock);
}

/* After an outage, a probe may pass before TCP tries again. So that next try must fail too. */
static uint8_t probe(int index)
{
    const timed_trouble_t *trouble = &shown.list[index];
    slot_t *slot = &slots[index];
    const int64_t age_ns = now_ns() - slot->probe_ns;

    if (PROBE_UNSENT == slot->probe && trouble->packet_bytes > SMALL_BYTES) {
        slot->probe_fd = opal_common_timed_probe_send(trouble);
        move_probe(index, slot->probe_fd < 0 ? PROBE_OVER : PROBE_SENT);
    } else if (PROBE_SENT == slot->probe && opal_common_timed_probe_is_answered(slot->probe_fd)) {
        move_probe(index, PROBE_ANSWERED);
    } else if (PROBE_SENT == slot->probe && age_ns > PROBE_PATIENCE_NS) {
        move_probe(index, PROBE_OVER);
        return TIMED_TROUBLE_SMALL_FAIL;
    } else if (PROBE_ANSWERED == slot->probe && trouble->retransmits > slot->retransmits) {
        move_probe(index, PROBE_RESENT);
    } else if (PROBE_RESENT == slot->probe && age_ns > TIMED_SAMPLE_PERIOD_NS / 2) {
        move_probe(index, PROBE_OVER);
        return trouble->packet_bytes > SMALL_BYTES ? TIMED_TROUBLE_SMALL_PASS : 0;
    }
    return 0;
}

void opal_common_timed_troubles_probe(void)
{
    pthread_mutex_lock(&lock);
    for (int i = 0; i < TIMED_MAX_TROUBLES; i++) {
        const uint8_t found = TIMED_TROUBLE_SILENT == shown.list[i].kind ? probe(i) : 0;
        if (0 != found) {
            shown.list[i].flags |= found;
            publish();
        }
    }
    pthread_mutex_unlock(&lock);
}

void opal_common_timed_troubles_end(void)
{
    pthread_mutex_lock(&lock);
    for (int i = 0; i < TIMED_MAX_TROUBLES; i++) {
        clear(i);
    }
    shown = (timed_troubles_t){0};
    pthread_mutex_unlock(&lock);
}
