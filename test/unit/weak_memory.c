#include "test/unit/weak_memory.h"

#include "test/unit/unit.h"

#include <string.h>
#include <ucontext.h>

enum {
    LOCATIONS = 6,
    STORES = 24,
    WRITERS = 3,
    CHOICES = 256,
    SITES = 32,
    STACK_BYTES = 1 << 16,
};

/* For each location, a place in the order of its stores. */
typedef struct {
    float at[LOCATIONS];
} view_t;

typedef struct {
    uint64_t value;
    float at;
    view_t view; /* What acquiring it gives. */
    int thread;
    bool is_update; /* Nothing may come between it and the store before. */
} store_t;

typedef struct {
    const _Atomic uint64_t *address;
    store_t stores[STORES]; /* In their order. */
    int count;
} location_t;

typedef struct {
    view_t now;
    view_t loaded; /* What an acquire fence would give. */
    view_t fenced; /* As of the last release fence. */
} views_t;

/* A path through the tree of executions. */
typedef struct {
    int taken[CHOICES];
    int of[CHOICES];
    int depth;
    int known;
} path_t;

static const weak_program_t *running;
static location_t locations[LOCATIONS];
static int location_count;
static views_t views[WRITERS + 1];
static int self; /* WRITERS for the reader. */
static path_t *path;

static ucontext_t scheduler, contexts[WRITERS];
static bool ended[WRITERS], has_stepped[WRITERS];

static weak_site_t sites[SITES];
static int site_count;
static const weak_site_t *weakened;

static int choose(int count)
{
    if (1 == count) {
        return 0;
    }
    if (path->depth == path->known) {
        REQUIRE(path->known < CHOICES);
        path->taken[path->known] = 0;
        path->of[path->known++] = count;
    }
    return path->taken[path->depth++];
}

static bool next_path(path_t *tried)
{
    while (tried->known > 0 && ++tried->taken[tried->known - 1] == tried->of[tried->known - 1]) {
        tried->known--;
    }
    tried->depth = 0;
    return tried->known > 0;
}

static void join(view_t *view, const view_t *other)
{
    for (int i = 0; i < LOCATIONS; i++) {
        view->at[i] = other->at[i] > view->at[i] ? other->at[i] : view->at[i];
    }
}

static memory_order order_at(weak_site_t site, memory_order order)
{
    int i = 0;

    if (memory_order_relaxed == order) {
        return order;
    }
    REQUIRE(memory_order_acquire == order || memory_order_release == order);
    while (i < site_count
           && (site.line != sites[i].line || 0 != strcmp(site.file, sites[i].file))) {
        i++;
    }
    if (i == site_count) {
        REQUIRE(site_count < SITES);
        sites[site_count++] = site;
    }
    return &sites[i] == weakened ? memory_order_relaxed : order;
}

const weak_site_t *weak_ordered_site(int index)
{
    return index < site_count ? &sites[index] : NULL;
}

void weak_weaken(const weak_site_t *site)
{
    weakened = site;
}

void weak_track(_Atomic uint64_t *location)
{
    REQUIRE(location_count < LOCATIONS);
    location_t *tracked = &locations[location_count++];
    tracked->address = location;
    tracked->stores[0] = (store_t){.value = *location, .thread = -1};
    tracked->count = 1;
}

static location_t *find(const _Atomic uint64_t *address)
{
    for (int i = 0; i < location_count; i++) {
        if (address == locations[i].address) {
            return &locations[i];
        }
    }
    return NULL;
}

int weak_first_above(const _Atomic uint64_t *location, uint64_t value)
{
    const location_t *tracked = find(location);
    for (int i = 0; i < tracked->count; i++) {
        if (tracked->stores[i].value > value) {
            return tracked->stores[i].thread;
        }
    }
    return -1;
}

/* Lets any other writer go first. One that was chosen to start does not give way at once. */
static void step(void)
{
    if (WRITERS == self) {
        return;
    }
    if (has_stepped[self]) {
        swapcontext(&contexts[self], &scheduler);
    }
    has_stepped[self] = true;
}

/* Chooses one of the stores that this thread may still see. */
static int choose_visible(const location_t *location)
{
    int oldest = 0;
    while (location->stores[oldest].at < views[self].now.at[location - locations]) {
        oldest++;
    }
    return oldest + choose(location->count - oldest);
}

static uint64_t see(const location_t *location, int index, memory_order order)
{
    const store_t *store = &location->stores[index];

    views[self].now.at[location - locations] = store->at;
    join(&views[self].loaded, &store->view);
    if (memory_order_acquire == order) {
        join(&views[self].now, &store->view);
    }
    return store->value;
}

static void put_after(location_t *location, int index, uint64_t value, memory_order order,
                      bool is_update)
{
    store_t *before = &location->stores[index];
    const int later = location->count++ - index - 1;
    store_t store = {.value = value,
                     .at = later > 0 ? (before->at + before[1].at) / 2 : before->at + 1,
                     .thread = self,
                     .is_update = is_update};

    REQUIRE(WRITERS != self && location->count <= STORES);
    views[self].now.at[location - locations] = store.at;
    store.view = memory_order_release == order ? views[self].now : views[self].fenced;
    if (is_update) {
        join(&store.view, &before->view); /* It continues a release sequence. */
    }
    memmove(before + 2, before + 1, later * sizeof(store));
    before[1] = store;
}

uint64_t weak_load(const _Atomic uint64_t *location, memory_order order, weak_site_t site)
{
    const location_t *tracked = find(location);
    if (NULL == tracked) {
        return *location;
    }
    step();
    return see(tracked, choose_visible(tracked), order_at(site, order));
}

void weak_store(_Atomic uint64_t *location, uint64_t value, memory_order order, weak_site_t site)
{
    location_t *tracked = find(location);
    if (NULL == tracked) {
        *location = value;
        return;
    }
    step();
    int index = choose_visible(tracked);
    while (index + 1 < tracked->count && tracked->stores[index + 1].is_update) {
        index++;
    }
    put_after(tracked, index, value, order_at(site, order), false);
}

void weak_fence(memory_order order, weak_site_t site)
{
    order = order_at(site, order);
    if (memory_order_acquire == order) {
        join(&views[self].now, &views[self].loaded);
    } else if (memory_order_release == order) {
        views[self].fenced = views[self].now;
    }
}

uint64_t weak_update(_Atomic uint64_t *location, uint64_t add, uint64_t mask, memory_order order,
                     weak_site_t site)
{
    location_t *tracked = find(location);

    REQUIRE(NULL != tracked);
    step();
    order = order_at(site, order);
    const uint64_t old = see(tracked, tracked->count - 1, order);
    put_after(tracked, tracked->count - 1, (old + add) & mask, order, true);
    return old;
}

bool weak_exchange_if(_Atomic uint64_t *location, uint64_t *expected, uint64_t value,
                      memory_order order, weak_site_t site)
{
    location_t *tracked = find(location);

    REQUIRE(NULL != tracked);
    step();
    const bool equal = *expected == tracked->stores[tracked->count - 1].value;
    order = equal ? order_at(site, order) : memory_order_relaxed;
    *expected = see(tracked, tracked->count - 1, order);
    if (equal) {
        put_after(tracked, tracked->count - 1, value, order, true);
    }
    return equal;
}

static void run_writer(void)
{
    running->write(self);
    ended[self] = true;
}

static void start_writer(int writer)
{
    static char stacks[WRITERS][STACK_BYTES];

    getcontext(&contexts[writer]);
    contexts[writer].uc_stack = (stack_t){.ss_sp = stacks[writer], .ss_size = STACK_BYTES};
    contexts[writer].uc_link = &scheduler;
    makecontext(&contexts[writer], run_writer, 0);
    ended[writer] = has_stepped[writer] = false;
}

static void run_writers(void)
{
    location_count = 0;
    memset(views, 0, sizeof(views));
    running->prepare();
    for (int i = 0; i < running->writers; i++) {
        start_writer(i);
    }
    for (int steps = 0; steps < running->steps; steps++) {
        int ready[WRITERS];
        int count = 0;
        for (int i = 0; i < running->writers; i++) {
            ready[count] = i;
            count += !ended[i];
        }
        if (0 == count) {
            return;
        }
        self = ready[choose(count)];
        swapcontext(&scheduler, &contexts[self]);
    }
}

uint64_t weak_explore(const weak_program_t *program)
{
    static path_t writers, reader;
    uint64_t executions = 0;

    REQUIRE(program->writers <= WRITERS);
    running = program;
    writers.depth = writers.known = reader.depth = reader.known = 0;
    do {
        path = &writers;
        run_writers();
        path = &reader;
        self = WRITERS;
        do {
            views[self] = (views_t){0};
            if (!program->read()) {
                return 0;
            }
            executions++;
        } while (next_path(&reader));
    } while (next_path(&writers));
    return executions;
}
