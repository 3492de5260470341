/*
 * Hosts cannot agree on who speaks, as the network may be what has failed. So the job's size alone
 * names a few ranks, and only their hosts speak. A host's ranks post where they are stuck on a
 * board in the job's session directory, and take its lines from there, the smallest groups first.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_watchdog.h"

#include "opal/mca/common/timed/common_timed.h"
#include "opal/mca/common/timed/sample/sampler.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SPEAKING_HOSTS = 16,
    HOST_LINES = 8,
    SMALL_GROUP = 4, /* Each of so few ranks at one site speaks. Of more, only the first does. */
    NAMED_PEERS = 4,
    HAS_TROUBLE = 2, /* A bit of a place. */
    TURN_BEATS = 2,  /* A group waits this long for each smaller one. */
};

typedef struct {
    _Atomic uint32_t speaks;
    _Atomic uint32_t lines;
    _Atomic uint64_t places[]; /* By local rank: a hash of where it is stuck, or 0. */
} board_t;

typedef struct {
    char text[900];
    size_t used;
} line_t;

typedef struct {
    int64_t since_ns; /* 0 if the rank is in no call. */
    uint8_t call;
    uint16_t site;
    int32_t peer;
    bool is_shown; /* The page's `wait` is of it. */
} stuck_t;

static struct {
    board_t *board; /* NULL if there is none. */
    size_t board_bytes;
    bool has_tried;
    uint64_t place;
    uint64_t said_place;   /* Where it last had its turn, which it does not take there again. */
    int64_t said_since_ns; /* The latest call there. */
    timed_site_table_t sites;
} dog;

static timed_status_page_t page;

static int host_ranks(void)
{
    return opal_common_timed.ring.page->host_ranks;
}

/* They are spread evenly, and staggered for a job whose ranks go round its hosts. */
static bool is_named(void)
{
    const timed_status_page_t *own = opal_common_timed.ring.page;
    const int32_t rank = own->rank - own->first_rank;
    const int32_t stride = (own->ranks + SPEAKING_HOSTS - 1) / SPEAKING_HOSTS;

    return rank % stride == rank / stride % stride;
}

static void open_board(void)
{
    const char *dir = opal_process_info.job_session_dir;
    char path[PATH_MAX];
    struct rlimit limit;

    dog.has_tried = true;
    dog.board_bytes = sizeof(board_t) + (size_t) host_ranks() * sizeof(uint64_t);
    /* Growing a file past that limit raises SIGXFSZ. */
    if (NULL == dir || opal_process_info.my_local_rank >= host_ranks()
        || snprintf(path, sizeof(path), "%s/timed-watchdog", dir) >= PATH_MAX
        || 0 != getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < dog.board_bytes) {
        return;
    }
    const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0) {
        return;
    }
    void *memory = 0 != posix_fallocate(fd, 0, (off_t) dog.board_bytes)
                       ? MAP_FAILED
                       : mmap(NULL, dog.board_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    dog.board = MAP_FAILED == memory ? NULL : memory;
    if (NULL != dog.board && is_named()) {
        atomic_store(&dog.board->speaks, 1);
    }
}

static void post(uint64_t place)
{
    if (NULL != dog.board && place != dog.place) {
        atomic_store(&dog.board->places[opal_process_info.my_local_rank], place);
    }
    dog.place = place;
}

static stuck_t find_oldest(int64_t now_ns)
{
    const timed_wait_t *wait = &page.wait;
    const unsigned flags = timed_wait_flags(wait);
    stuck_t stuck = {0};

    for (uint32_t i = 0; i < page.activity_count; i++) {
        const timed_activity_t *activity = &page.activities[i];
        if (0 != activity->since_ns
            && (0 == stuck.since_ns || activity->since_ns < stuck.since_ns)) {
            stuck
                = (stuck_t){activity->since_ns, (uint8_t) activity->what, activity->site,
                            (int32_t) (activity->what >> 32), activity->since_ns == wait->since_ns};
        }
    }
    /* A loop of tests says itself when it began, and that it goes on. */
    if (0 != wait->since_ns
        && TIMED_WAIT_POLLS == (flags & (TIMED_WAIT_POLLS | TIMED_WAIT_IS_SPARSE))
        && (0 == stuck.since_ns || wait->since_ns < stuck.since_ns)
        && now_ns - wait->looked_ns
               < 2 * MAX(TIMED_WAIT_LOOK_NS, (now_ns - wait->since_ns) / TIMED_WAIT_LAG_SHARE)) {
        stuck = (stuck_t){wait->since_ns, (uint8_t) wait->what, (uint16_t) (wait->what >> 16),
                          TIMED_NO_RANK, true};
    }
    return stuck;
}

static __attribute__((format(printf, 2, 3))) void add(line_t *line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(line->text + line->used, sizeof(line->text) - line->used, format, arguments);
    va_end(arguments);
    line->used += strlen(line->text + line->used);
}

static void add_site(line_t *line, const stuck_t *stuck)
{
    const timed_ring_t *ring = &opal_common_timed.ring;

    (void) timed_site_table_add(&dog.sites, dog.sites.bytes, ring->site_table + dog.sites.bytes,
                                timed_ring_site_bytes(ring) - dog.sites.bytes);
    const timed_raw_site_t *site = timed_site_table_get(&dog.sites, stuck->site);
    add(line, "%s", NULL == site || '\0' == *site->api ? timed_call_name(stuck->call) : site->api);
    if (NULL != site && site->depth > 0) {
        const char *slash = strrchr(site->frames->module->path, '/');
        add(line, " at %.100s+0x%" PRIx64, NULL == slash ? site->frames->module->path : slash + 1,
            site->frames->address);
    }
}

/* Returns the first rank that it names, or TIMED_NO_RANK. */
static int32_t add_needs(line_t *line, const stuck_t *stuck)
{
    int32_t first = stuck->peer < 0 ? TIMED_NO_RANK : stuck->peer;
    timed_fact_t fact;
    int count = 0;

    for (size_t offset = 0; stuck->is_shown && timed_wait_next(&page.wait, &offset, &fact)
                            && TIMED_FACT_ALL_NEEDS != fact.kind;) {
        const bool is_message = TIMED_FACT_SEND <= fact.kind && fact.kind <= TIMED_FACT_MATCHED;
        if ((!is_message && TIMED_FACT_COLLECTIVE != fact.kind && TIMED_FACT_FINALIZE != fact.kind)
            || count++ >= NAMED_PEERS) {
            continue;
        }
        add(line, "%s", 1 == count ? ", and awaits " : "; ");
        if (!is_message) {
            add(line, "the other ranks of its %s",
                TIMED_FACT_FINALIZE == fact.kind ? "job" : "collective");
            continue;
        }
        const int32_t peer = (int32_t) (fact.message.peer - 1);
        first = TIMED_NO_RANK == first && peer >= 0 ? peer : first;
        add(line, "%s ",
            TIMED_FACT_SEND == fact.kind      ? "its send to"
            : TIMED_FACT_RECEIVE == fact.kind ? "a message from"
                                              : "the rest of a message from");
        if (peer < 0) {
            add(line, "any rank");
        } else if (0 == fact.message.more) {
            add(line, "rank %d", peer);
        } else {
            add(line, "ranks %d-%d", peer, peer + (int32_t) fact.message.more);
        }
        if ((int32_t) (fact.message.tag - 1) >= 0) {
            add(line, ", tag %d", (int32_t) (fact.message.tag - 1));
        }
    }
    if (count > NAMED_PEERS) {
        add(line, "; and %d more", count - NAMED_PEERS);
    } else if (0 == count && TIMED_NO_RANK != first) {
        add(line, ", with rank %d", first);
    }
    add(line, ". %s",
        stuck->is_shown || page.activity_count > 1 ? "" : "It makes no progress there. ");
    return first;
}

/* The worst of those that can have to do with the call, or NULL. */
static const timed_trouble_t *find_trouble(const stuck_t *stuck)
{
    const timed_trouble_t *worst = NULL;

    for (int i = 0; i < TIMED_MAX_TROUBLES; i++) {
        const timed_trouble_t *trouble = &page.fate.troubles.list[i];
        if (trouble->kind > (NULL == worst ? TIMED_TROUBLE_NONE : worst->kind)
            && (0 == trouble->closed_ns || trouble->closed_ns > stuck->since_ns - TIMED_NS_PER_S)) {
            worst = trouble;
        }
    }
    return worst;
}

static void add_trouble(line_t *line, const timed_trouble_t *trouble, int64_t now_ns)
{
    const double age_s = (double) (now_ns - trouble->since_ns) / 1e9;
    char there[TIMED_ADDRESS_TEXT_BYTES];

    timed_address_text(&trouble->there, there);
    add(line, "Its connection to %s", there);
    if (trouble->peer >= 0) {
        add(line, " (rank %d)", trouble->peer);
    }
    add(line, "%s%s ", '\0' == *trouble->device ? "" : " on ", trouble->device);
    if (TIMED_TROUBLE_SILENT == trouble->kind) {
        add(line, "has had %" PRIu64 " bytes unacknowledged for %.0f s%s.", trouble->owed_bytes,
            age_s,
            0 != (trouble->flags & TIMED_TROUBLE_SMALL_PASS)
                ? ", and small packets pass: check the MTU"
                : "");
    } else if (TIMED_TROUBLE_UNCONNECTED == trouble->kind) {
        add(line, "could not be made%s.",
            0 != (trouble->flags & TIMED_TROUBLE_IS_OWN_ADDRESS) ? ": this host has that address"
                                                                 : "");
    } else {
        add(line, "was %s %.0f s ago.",
            TIMED_TROUBLE_RESET == trouble->kind ? "reset" : "closed by the other end", age_s);
    }
}

static void speak(const stuck_t *stuck, int64_t now_ns, int silent)
{
    const timed_trouble_t *trouble = find_trouble(stuck);
    line_t line = {0};

    add(&line, "Rank %d on %.64s (pid %d) has been stuck for %.0f s in ", page.rank, page.host,
        page.pid, (double) (now_ns - stuck->since_ns) / 1e9);
    add_site(&line, stuck);
    const int32_t peer = add_needs(&line, stuck);
    if (NULL != trouble) {
        add_trouble(&line, trouble, now_ns);
    } else {
        char state[200];
        opal_common_timed_connections_describe(peer, state, sizeof(state));
        add(&line, "%s", state);
    }
    if (silent > 0) {
        add(&line, " %d more ranks of this host are there too.", silent);
    }
    add(&line, " Other ranks may be silent; see all with 'ompi-timed top ");
    if ('\0' != *page.slurm) {
        add(&line, "--slurm %s'.", page.slurm);
    } else {
        add(&line, "--job %s%s'.", page.job, page.host_ranks < page.ranks ? " --hosts LIST" : "");
    }
    opal_common_timed_warn("%s", line.text);
}

static int count_at(uint64_t place, int end)
{
    int count = 0;

    for (int i = 0; i < end; i++) {
        count += place == atomic_load(&dog.board->places[i]);
    }
    return count;
}

static int count_smaller_groups(int size)
{
    int count = 0;

    for (int i = 0; size > 1 && i < host_ranks() && count < HOST_LINES; i++) {
        const uint64_t place = atomic_load(&dog.board->places[i]);
        count += 0 != place && 0 == count_at(place, i) && count_at(place, host_ranks()) < size;
    }
    return count;
}

static bool has_had_turn(void)
{
    return (dog.place | HAS_TROUBLE) == (dog.said_place | HAS_TROUBLE);
}

static void take_turn(const stuck_t *stuck, int64_t now_ns)
{
    const int64_t late_ns = now_ns - stuck->since_ns - opal_common_timed.params.watchdog_ns;
    const int size = NULL == dog.board ? 1 : count_at(dog.place, host_ranks());
    const bool is_passed_over
        = size > SMALL_GROUP && count_at(dog.place, opal_process_info.my_local_rank) > 0;

    if (!is_passed_over && late_ns < TURN_BEATS * TIMED_BEAT_NS * count_smaller_groups(size)) {
        return;
    }
    /* Without a board, a named rank has one line in all. */
    const bool speaks = NULL == dog.board
                            ? is_named() && 0 == dog.said_place
                            : !is_passed_over && 0 != atomic_load(&dog.board->speaks)
                                  && atomic_fetch_add(&dog.board->lines, 1) < HOST_LINES;
    dog.said_place = dog.place;
    if (speaks) {
        speak(stuck, now_ns, size > SMALL_GROUP ? size - 1 : 0);
    }
}

/* Ranks agree on a site's text, and not on its number. One whose connection fails is odd too. */
static uint64_t place_of(const stuck_t *stuck)
{
    line_t line = {0};

    add_site(&line, stuck);
    return (timed_hash_bytes(0, line.text, line.used) << 2 | 1)
           + (NULL == find_trouble(stuck) ? 0 : HAS_TROUBLE);
}

void opal_common_timed_watchdog_look(int64_t now_ns)
{
    const int64_t limit_ns = opal_common_timed.params.watchdog_ns;

    if (0 == limit_ns) {
        return;
    }
    if (!dog.has_tried) {
        open_board();
        timed_status_copy_identity(&page, opal_common_timed.ring.page);
    }
    timed_status_copy_progress(&page, opal_common_timed.ring.page);
    const stuck_t stuck = find_oldest(now_ns);
    if (0 == stuck.since_ns || now_ns - stuck.since_ns < limit_ns / 2) {
        post(0);
        return;
    }
    if (stuck.since_ns == dog.said_since_ns) {
        return;
    }
    post(place_of(&stuck));
    if (now_ns - stuck.since_ns >= limit_ns && !has_had_turn()) {
        take_turn(&stuck, now_ns);
    }
    dog.said_since_ns = has_had_turn() ? stuck.since_ns : 0;
}

void opal_common_timed_watchdog_close(void)
{
    post(0);
    if (NULL != dog.board) {
        munmap(dog.board, dog.board_bytes);
    }
    timed_site_table_clear(&dog.sites);
    memset(&dog, 0, sizeof(dog));
}
