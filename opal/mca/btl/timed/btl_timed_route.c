#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_route.h"

#include <errno.h>
#include <net/if.h>
#include <stdlib.h>

/* An interface that a module's sockets use. Several may be on one rail, and then share a route. */
struct mca_btl_timed_interface {
    struct mca_btl_timed_interface *next;
    int index;
    opal_common_timed_route_t *route;
    opal_common_timed_route_t own;
};

/* For the modules' interfaces, and for peers that are not located. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const timed_route_t *shown(const opal_common_timed_route_t *route)
{
    return &opal_common_timed.ring.page->routes[route->index];
}

static void add(mca_btl_timed_module_t *module, opal_common_timed_route_t *route,
                timed_route_t *description)
{
    (void) snprintf(description->btl, sizeof(description->btl), "%.15s",
                    module->btl->btl_component->btl_version.mca_component_name);
    opal_common_timed_route_add(route, description, NULL != module->transport->sockets);
}

void mca_btl_timed_route_describe(timed_status_page_t *page)
{
    (void) page;
    for (mca_btl_timed_module_t *module = mca_btl_timed_modules; NULL != module;
         module = module->next) {
        timed_route_t description = {0};
        module->transport->describe(module->btl, &description);
        add(module, &module->route, &description);
        module->is_simple = !opal_common_timed.threaded && !module->route.network
                            && NULL == module->transport->sockets
                            && NULL == module->transport->origin_of;
    }
}

void mca_btl_timed_route_close(mca_btl_timed_module_t *module)
{
    while (NULL != module->interfaces) {
        struct mca_btl_timed_interface *interface = module->interfaces;
        module->interfaces = interface->next;
        free(interface);
    }
}

static opal_common_timed_route_t *unknown_route(mca_btl_timed_module_t *module)
{
    if (NULL == module->unknown_route.totals) {
        add(module, &module->unknown_route,
            &(timed_route_t){.rail = TIMED_UNKNOWN_RAIL, .flags = TIMED_ROUTE_NETWORK});
    }
    return &module->unknown_route;
}

/* A route and a peer name a socket, so modules share no route, and each keeps room for that one. */
static bool has_room(void)
{
    static bool warned;
    uint32_t count
        = atomic_load_explicit(&opal_common_timed.ring.page->route_count, memory_order_relaxed);

    for (const mca_btl_timed_module_t *module = mca_btl_timed_modules; NULL != module;
         module = module->next) {
        count += NULL != module->transport->sockets && NULL == module->unknown_route.totals;
    }
    if (count >= TIMED_MAX_ROUTES && !warned) {
        warned = true;
        opal_common_timed_warn("There is room for %d routes, so some connections are counted on "
                               "the rail \"" TIMED_UNKNOWN_RAIL "\". Name fewer interfaces in "
                               "btl_tcp_if_include, or lower btl_tcp_links.",
                               TIMED_MAX_ROUTES);
    }
    return count < TIMED_MAX_ROUTES;
}

static opal_common_timed_route_t *find_by_rail(mca_btl_timed_module_t *module, const char *rail)
{
    for (const struct mca_btl_timed_interface *interface = module->interfaces; NULL != interface;
         interface = interface->next) {
        if (0 == strcmp(rail, shown(interface->route)->rail)) {
            return interface->route;
        }
    }
    return 0 == strcmp(rail, shown(&module->route)->rail) ? &module->route : NULL;
}

/* The index may be an error. */
static opal_common_timed_route_t *route_over(mca_btl_timed_module_t *module, int index)
{
    struct mca_btl_timed_interface *interface;
    timed_route_t description = {0};
    char name[IF_NAMESIZE];

    for (interface = module->interfaces; NULL != interface; interface = interface->next) {
        if (index == interface->index) {
            return interface->route;
        }
    }
    if (index <= 0 || NULL == if_indextoname((unsigned) index, name)
        || NULL == (interface = calloc(1, sizeof(*interface)))) {
        return unknown_route(module);
    }
    opal_common_timed_route_set_rail(name, &description);
    interface->index = index;
    interface->route = find_by_rail(module, description.rail);
    if (NULL == interface->route && has_room()) {
        interface->route = &interface->own;
        add(module, interface->route, &description);
    } else if (NULL == interface->route) {
        interface->route = unknown_route(module);
    }
    interface->next = module->interfaces;
    module->interfaces = interface;
    return interface->route;
}

opal_common_timed_route_t *mca_btl_timed_route_expect(mca_btl_timed_module_t *module,
                                                      const mca_btl_timed_endpoint_t *endpoint)
{
    timed_path_t path = {0};

    if (NULL == module->transport->sockets) {
        return &module->route;
    }
    module->transport->sockets->path_of(module->btl, endpoint, &path);
    int index = timed_path_out(&path, -1);
    /* A module on loopback can be given another host's address. Only the peer can then connect. */
    if (index < 0) {
        path.here.ss_family = AF_UNSPEC;
        index = timed_path_out(&path, -1);
    }
    pthread_mutex_lock(&lock);
    opal_common_timed_route_t *route = route_over(module, index);
    pthread_mutex_unlock(&lock);
    return route;
}

/* A rail claims the bandwidth of the module that is named after it. */
static void set_way(opal_common_timed_way_t *way, const mca_btl_timed_module_t *own,
                    const opal_common_timed_route_t *route)
{
    const mca_btl_timed_module_t *claimant = own;

    for (const mca_btl_timed_module_t *module = mca_btl_timed_modules;
         route != &own->route && NULL != module; module = module->next) {
        if (own->transport == module->transport
            && 0 == strcmp(shown(route)->rail, shown(&module->route)->rail)) {
            claimant = module;
        }
    }
    atomic_store_explicit(&way->claimed, claimant->real.btl_bandwidth, memory_order_relaxed);
    /* Whoever finds the route's index also finds the route in the page. */
    atomic_store_explicit(&way->route, route->index, memory_order_release);
}

void mca_btl_timed_route_set_meters(mca_btl_timed_peer_t *peer)
{
    if (NULL != peer->meters) {
        set_way(&peer->meters->out, peer->module, peer->route);
        set_way(&peer->meters->in, peer->module, peer->arrival_route);
    }
}

static void move_total(_Atomic uint64_t *from, _Atomic uint64_t *to, uint64_t amount)
{
    opal_common_timed_add(to, amount);
    opal_common_timed_add(from, -amount);
}

static uint64_t fragments_of(const timed_route_totals_t *totals)
{
    uint64_t count = 0;
    for (int class_ = TIMED_CLASS_CONTROL; class_ <= TIMED_CLASS_DATA; class_++) {
        count += atomic_load_explicit(&totals->sent_fragments[class_], memory_order_relaxed)
                 + atomic_load_explicit(&totals->received_fragments[class_], memory_order_relaxed);
    }
    return count;
}

static void move_sends(mca_btl_timed_peer_t *peer, opal_common_timed_route_t *route)
{
    const mca_btl_timed_early_t *early = &peer->early;
    const opal_common_timed_route_t *old = peer->route;
    timed_route_totals_t *from = old->totals;
    timed_route_totals_t *to = route->totals;

    for (int class_ = TIMED_CLASS_CONTROL; class_ <= TIMED_CLASS_DATA; class_++) {
        move_total(&from->sent_fragments[class_], &to->sent_fragments[class_],
                   early->fragments[class_]);
        move_total(&from->sent_bytes[class_], &to->sent_bytes[class_], early->bytes[class_]);
    }
    move_total(&from->completed, &to->completed, early->completed);
    move_total(&from->failed, &to->failed, early->failed);
    peer->route = route;
    if (0 != route->stamps) {
        mca_btl_timed_sockets_of(peer)->moved(peer);
    }
    if (0 == early->fragments[TIMED_CLASS_CONTROL] + early->fragments[TIMED_CLASS_DATA]) {
        return;
    }
    const bool vacated = 0 == fragments_of(from);
    const int64_t now_ns = opal_common_timed_route_now_ns(route);
    if (vacated) {
        atomic_store_explicit(&from->last_use_ns, 0, memory_order_relaxed);
    }
    if (opal_common_timed.recording) {
        opal_common_timed_publish(
            &(timed_record_t){.type = TIMED_RECORD_MOVE,
                              .route = route->index,
                              .flags = vacated ? TIMED_FLAG_VACATED : 0,
                              .peer = peer->rank,
                              .time_ns = now_ns,
                              .move = {.from = old->index, .awaits = route->stamps}},
            1);
    }
}

/* Reads the routes off the socket. Returns false if there is none yet. */
static bool find_routes(mca_btl_timed_peer_t *peer)
{
    static bool warned;
    const int fd = mca_btl_timed_sockets_of(peer)->connected_fd(peer);
    timed_path_t path;

    if (fd < 0 || 0 != timed_path_of_socket(fd, &path)) {
        return false;
    }
    const int out = timed_path_out(&path, fd);
    if (out < 0 && !warned) {
        warned = true;
        opal_common_timed_warn("Cannot ask the kernel for a connection's route (%s), so it is "
                               "counted on the rail \"" TIMED_UNKNOWN_RAIL "\".",
                               strerror(-out));
    }
    peer->found_route = route_over(peer->module, out);
    peer->arrival_route = route_over(peer->module, timed_path_in(&path, fd, out));
    opal_common_timed_connection_open(fd, peer->found_route, peer->arrival_route, peer->rank);
    return true;
}

static bool locate(mca_btl_timed_peer_t *peer)
{
    const int saved_errno = errno;

    if (mca_btl_timed_route_is_located(peer)) {
        return true;
    }
    if (0 == peer->route->stamps) {
        mca_btl_timed_sockets_of(peer)->watch_unstamped(peer);
    }
    const bool found = NULL != peer->found_route || find_routes(peer);
    errno = saved_errno;
    if (!found || (0 != peer->holds && peer->found_route != peer->route)) {
        return false;
    }
    if (peer->found_route != peer->route) {
        move_sends(peer, peer->found_route);
        mca_btl_timed_reach_check_route(peer);
    }
    opal_common_timed_add(&peer->arrival_route->totals->put_requested_bytes,
                          peer->early.put_requested_bytes);
    peer->early = (mca_btl_timed_early_t){0};
    peer->found_route = NULL;
    mca_btl_timed_route_set_meters(peer);
    atomic_store_explicit(&peer->located, true, memory_order_release);
    return true;
}

__attribute__((noinline)) bool mca_btl_timed_route_locate(mca_btl_timed_peer_t *peer)
{
    pthread_mutex_lock(&lock);
    const bool located = locate(peer);
    pthread_mutex_unlock(&lock);
    return located;
}

__attribute__((noinline)) bool mca_btl_timed_route_hold_slowly(mca_btl_timed_peer_t *peer)
{
    pthread_mutex_lock(&lock);
    const bool held = !locate(peer);
    peer->holds += held;
    pthread_mutex_unlock(&lock);
    return held;
}

__attribute__((noinline)) void mca_btl_timed_route_release(mca_btl_timed_peer_t *peer,
                                                           const mca_btl_timed_early_t *counted)
{
    mca_btl_timed_early_t *early = &peer->early;

    pthread_mutex_lock(&lock);
    peer->holds--;
    if (mca_btl_timed_route_is_located(peer)) {
        opal_common_timed_add(&peer->arrival_route->totals->put_requested_bytes,
                              counted->put_requested_bytes);
    } else {
        for (int class_ = TIMED_CLASS_CONTROL; class_ <= TIMED_CLASS_DATA; class_++) {
            early->fragments[class_] += counted->fragments[class_];
            early->bytes[class_] += counted->bytes[class_];
        }
        early->completed += counted->completed;
        early->failed += counted->failed;
        early->put_requested_bytes += counted->put_requested_bytes;
    }
    pthread_mutex_unlock(&lock);
}
