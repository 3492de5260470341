/*
 * Limits BTLs and rails to some pairs of ranks. Both ends decide from the same text, and so alike.
 */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed.h"

#include "opal/mca/btl/timed/btl_timed_reach_rules.h"

#include <stdlib.h>

static timed_reach_rule_t *rules;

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

bool mca_btl_timed_reach_allows(const mca_btl_timed_module_t *module, int32_t peer)
{
    const timed_route_t *route = &opal_common_timed.ring.page->routes[module->route.index];

    /* The rules speak of this job's ranks only. */
    return peer < 0 || opal_common_timed.ring.page->rank == peer
           || (name_allows(route->btl, peer) && name_allows(route->rail, peer));
}

static bool has_route(int32_t peer, bool is_local)
{
    for (const mca_btl_timed_module_t *module = mca_btl_timed_modules; NULL != module;
         module = module->next) {
        if (0 != (module->btl->btl_flags & MCA_BTL_FLAGS_SEND)
            && (is_local || module->route.network) && mca_btl_timed_reach_allows(module, peer)) {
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
        if (peer != page->rank && !has_route(peer, false)
            && !(is_on_this_host(peer, count, procs) && has_route(peer, true))) {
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
}
