/*
 * Limits BTLs and rails to some pairs of ranks. Both ends decide from the same text, and so alike.
 */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_peer.h"
#include "opal/mca/btl/timed/btl_timed_reach_rules.h"

#include <stdlib.h>

static timed_reach_rule_t *rules;

/* For each rank, a module with sockets that the PML has for it. NULL if there are no rules. */
static _Atomic(mca_btl_base_module_t *) *admitted;

/* Turns a name into the one that routes have. Returns false if it is nothing on this host. */
static bool resolve(timed_reach_rule_t *rule)
{
    char name[sizeof(rule->name)];

    memcpy(name, rule->name, sizeof(name));
    return mca_btl_timed_inner_find(name, rule->name, sizeof(rule->name))
           || timed_rail_of_device(name, rule->name);
}

bool mca_btl_timed_reach_open(void)
{
    /* A spawned job inherits the parameter, but its ranks are not those that the rules name. */
    const char *text
        = opal_common_timed_runtime->is_spawned() ? NULL : opal_common_timed.params.reach;
    char error[TIMED_REACH_ERROR_BYTES];
    bool good
        = NULL == text
          || 0 == timed_reach_parse(text, opal_common_timed_runtime->world_size(), &rules, error);

    for (timed_reach_rule_t *rule = rules; good && NULL != rule; rule = rule->next) {
        good = resolve(rule);
        (void) snprintf(error, sizeof(error), "%s is neither a BTL nor a rail of this host",
                        rule->name);
    }
    if (!good) {
        opal_common_timed_warn(
            "btl_timed_reach cannot be \"%s\": %s. Valid values: none, or "
            "NAME=RULE;... where NAME is a BTL or a rail, and RULE is ranks such as "
            "0-3,8 or a torus such as torus:4x4x2.",
            text, error);
        mca_btl_timed_reach_close();
    } else if (NULL != rules) {
        admitted = calloc((size_t) opal_common_timed_runtime->world_size(), sizeof(*admitted));
        good = NULL != admitted;
    }
    return good;
}

/* Several rules for one name add up. */
static bool name_allows(const char *name, int32_t peer)
{
    bool limited = false;

    for (const timed_reach_rule_t *rule = rules; NULL != rule; rule = rule->next) {
        if (0 == strcmp(name, rule->name)) {
            if (timed_reach_covers(rule, opal_common_timed.ring.page->rank, peer)) {
                return true;
            }
            limited = true;
        }
    }
    return !limited;
}

static const timed_route_t *shown(const opal_common_timed_route_t *route)
{
    return &opal_common_timed.ring.page->routes[route->index];
}

/* The rules speak of this job's other ranks only. */
static bool is_ruled(int32_t peer)
{
    const timed_status_page_t *page = opal_common_timed.ring.page;
    return NULL != rules && peer >= 0 && peer < page->ranks && page->rank != peer;
}

static bool allows(const opal_common_timed_route_t *route, const char *rail, int32_t peer)
{
    return !is_ruled(peer) || (name_allows(shown(route)->btl, peer) && name_allows(rail, peer));
}

bool mca_btl_timed_reach_admit(const mca_btl_timed_module_t *module,
                               const opal_common_timed_route_t *route, int32_t peer)
{
    const bool allowed = allows(route, shown(route)->rail, peer);

    if (allowed && is_ruled(peer) && NULL != module->transport->sockets) {
        atomic_store_explicit(&admitted[peer], module->btl, memory_order_relaxed);
    }
    return allowed;
}

void mca_btl_timed_reach_check_route(const mca_btl_timed_peer_t *peer)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    const char *rail = shown(peer->route)->rail;

    if (!atomic_load_explicit(&peer->barred, memory_order_relaxed)
        && !allows(peer->route, rail, peer->rank)
        && !atomic_flag_test_and_set_explicit(&warned, memory_order_relaxed)) {
        opal_common_timed_warn("btl_timed_reach keeps %s from rank %d, but the kernel has routed a "
                               "connection to it there. See `ip rule` and `ip route`.",
                               rail, peer->rank);
    }
}

/*
 * A connection can leave by one rail and come back by another, so only one end may have barred it.
 * ob1 answers a request for a put through the module that it came by, and must have that module.
 */
__attribute__((noinline)) mca_btl_base_module_t *
mca_btl_timed_reach_substitute(const mca_btl_timed_peer_t *peer)
{
    mca_btl_base_module_t *other
        = NULL == peer->module->transport->sockets
              ? NULL
              : atomic_load_explicit(&admitted[peer->rank], memory_order_relaxed);
    return NULL == other ? peer->module->btl : other;
}

static bool has_route(int32_t peer, bool is_local)
{
    for (const mca_btl_timed_module_t *module = mca_btl_timed_modules; NULL != module;
         module = module->next) {
        const char *rail
            = is_local && NULL != module->transport->sockets ? "lo" : shown(&module->route)->rail;
        if (0 != (module->btl->btl_flags & MCA_BTL_FLAGS_SEND)
            && (is_local || module->route.network) && allows(&module->route, rail, peer)) {
            return true;
        }
    }
    return false;
}

static bool is_on_this_host(int32_t rank, size_t count, opal_proc_t **procs)
{
    for (size_t i = 0; i < count; i++) {
        if (rank == opal_common_timed_rank_of(procs[i]->proc_name)) {
            return OPAL_PROC_ON_LOCAL_NODE(procs[i]->proc_flags);
        }
    }
    return false;
}

void mca_btl_timed_reach_check(size_t count, opal_proc_t **procs)
{
    const timed_status_page_t *page = opal_common_timed.ring.page;

    /* Open MPI would find out only at the pair's first message, which may be hours away. */
    for (int32_t peer = 0; NULL != rules && peer < page->ranks; peer++) {
        if (peer != page->rank && !has_route(peer, is_on_this_host(peer, count, procs))) {
            opal_common_timed_warn(
                "btl_timed_reach \"%s\" leaves ranks %d and %d with no route. Widen "
                "it, or add a BTL to btl_timed_wrap.",
                opal_common_timed.params.reach, page->rank, peer);
            opal_common_timed_publish_close();
            exit(EXIT_FAILURE);
        }
    }
}

void mca_btl_timed_reach_close(void)
{
    timed_reach_free(rules);
    rules = NULL;
    free(admitted);
    admitted = NULL;
}
