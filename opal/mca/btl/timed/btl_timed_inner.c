/* Loads the real BTLs, through a private copy of the btl framework for each. */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed.h"

#include "opal/mca/base/mca_base_component_repository.h"
#include "opal/mca/btl/base/base.h"
#include "opal/mca/btl/timed/transport/transport.h"
#include "opal/util/argv.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct inner {
    mca_base_framework_t framework; /* Its list holds the one component, while that is open. */
    char name[MCA_BASE_MAX_COMPONENT_NAME_LEN + 1];
    char *selection; /* The copy's value of `btl`. */
    bool required;
    struct inner *next;
} inner_t;

static inner_t *inners;

static bool is_list(const char *selection)
{
    return NULL != selection && '\0' != *selection && '^' != *selection;
}

/* Calls `match` on each name of a list. */
static bool any_of(const char *list, bool (*match)(const char *, const char *), const char *name)
{
    char **names = opal_argv_split(list, ',');
    bool found = false;
    for (int i = 0; NULL != names && NULL != names[i]; i++) {
        found = found || match(names[i], name);
    }
    opal_argv_free(names);
    return found;
}

/* Shared memory has a different name in each release, and scripts outlive releases. */
static const char *canonical(const char *name)
{
    static const char *const aliases[] = {"vader", "sm", "shm", NULL};
    return timed_parse_word(name, aliases) >= 0 ? OPAL_COMMON_TIMED_SHM_NAME : name;
}

static bool is_same(const char *one, const char *other)
{
    return 0 == strcmp(canonical(one), canonical(other));
}

static bool carries_traffic(const char *name, const char *unused)
{
    (void) unused;
    return !is_same(name, "timed") && !is_same(name, "self");
}

static bool lists(const char *selection, const char *name)
{
    return is_list(selection) && any_of(selection, is_same, name);
}

/* Whether a value of `btl` leaves the choice to us, as timed,self does. */
static bool is_only_timed(const char *selection)
{
    return lists(selection, "timed") && !any_of(selection, carries_traffic, NULL);
}

bool mca_btl_timed_inner_named(const char *name)
{
    return lists(opal_btl_base_framework.framework_selection, name);
}

bool mca_btl_timed_inner_has_siblings(void)
{
    return !is_only_timed(opal_btl_base_framework.framework_selection);
}

/* The BTLs that this Open MPI has, built in or as files, which may yet fail to load. */
static char **component_names(void)
{
    const mca_base_framework_t *btls = &opal_btl_base_framework;
    mca_base_component_repository_item_t *item;
    opal_list_t *files = NULL;
    char **names = NULL;

    for (int i = 0;
         NULL != btls->framework_static_components && NULL != btls->framework_static_components[i];
         i++) {
        opal_argv_append_nosize(&names, MCA_BTL_TIMED_BUILT_IN(btls, i)->mca_component_name);
    }
    if (OPAL_SUCCESS
        == mca_base_component_repository_get_components(&opal_btl_base_framework, &files)) {
        OPAL_LIST_FOREACH (item, files, mca_base_component_repository_item_t) {
            opal_argv_append_nosize(&names, item->ri_name);
        }
    }
    return names;
}

/* Those that we could wrap. */
static char **installed_names(void)
{
    char **all = component_names();
    char **names = NULL;

    for (int i = 0; NULL != all && NULL != all[i]; i++) {
        if (carries_traffic(all[i], NULL)) {
            opal_argv_append_unique_nosize(&names, canonical(all[i]), false);
        }
    }
    opal_argv_free(all);
    return names;
}

/*
 * A value of `btl` that selects one BTL by leaving out the rest. Open MPI complains of a BTL that
 * is named and does not load, as smcuda on a host without CUDA's driver.
 */
static char *all_but(const char *name)
{
    char **all = component_names();
    char **others = NULL;

    opal_argv_append_nosize(&others, "^timed");
    for (int i = 0; NULL != all && NULL != all[i]; i++) {
        if (0 != strcmp(name, all[i])) {
            opal_argv_append_nosize(&others, all[i]);
        }
    }
    char *selection = opal_argv_join(others, ',');
    opal_argv_free(others);
    opal_argv_free(all);
    return selection;
}

bool mca_btl_timed_inner_find(const char *name, char *proper, size_t size)
{
    char **installed = installed_names();
    int index = NULL == installed
                    ? -1
                    : timed_parse_word(canonical(name), (const char *const *) installed);

    if (index >= 0) {
        (void) snprintf(proper, size, "%s", installed[index]);
    }
    opal_argv_free(installed);
    return index >= 0;
}

static void close_one(inner_t *inner)
{
    mca_base_framework_components_close(&inner->framework, NULL);
}

/* The copy's list then holds the component, unless that declined. It keeps `selection`. */
static void open_in_copy(mca_base_framework_t *copy, char *selection)
{
    *copy = opal_btl_base_framework;
    copy->framework_selection = selection;
    OBJ_CONSTRUCT(&copy->framework_components, opal_list_t);
    OBJ_CONSTRUCT(&copy->framework_failed_components, opal_list_t);

    if (OPAL_SUCCESS == mca_base_framework_components_register(copy, 0)
        && !opal_list_is_empty(&copy->framework_components)) {
        mca_base_framework_components_open(copy, 0);
    }
}

static void destruct_copy(mca_base_framework_t *copy)
{
    OBJ_DESTRUCT(&copy->framework_components);
    OPAL_LIST_DESTRUCT(&copy->framework_failed_components);
}

/* Takes the result of registering or opening the btl framework ahead of Open MPI. */
static bool went_ahead(int result)
{
    mca_base_framework_t *btls = &opal_btl_base_framework;

    if (OPAL_SUCCESS != result) {
        /*
         * Before 6.0 an unknown name leaves it half registered, with our reference, and Open MPI's
         * own try would then crash.
         */
        if (btls->framework_refcnt > 0) {
            btls->framework_flags |= MCA_BASE_FRAMEWORK_FLAG_REGISTERED;
            mca_base_framework_close(btls);
        }
        return false;
    }
    /* The bml framework opens it next, and that reference is the one that closes it. */
    btls->framework_refcnt--;
    return true;
}

/*
 * This runs under an Open MPI that we do not fit. It touches only the framework's fields before its
 * lists, which every build of 4.1, 5.0 and 6.0 has in the same place.
 */
bool mca_btl_timed_inner_withdraw(void)
{
    mca_base_framework_t *btls = &opal_btl_base_framework;
    const bool has_all = mca_base_framework_is_registered(btls); /* MPI_T loads every BTL. */
    const bool in_environment = is_only_timed(getenv("OMPI_MCA_btl"));

    if (in_environment) {
        unsetenv("OMPI_MCA_btl"); /* So that a parameter file's counts. */
    }
    if (!went_ahead(mca_base_framework_register(btls, 0)) || mca_btl_timed_inner_has_siblings()) {
        return in_environment;
    }
    char *listed = btls->framework_selection;
    char *others = NULL;
    if (!has_all && asprintf(&others, "^%s", listed) >= 0) {
        btls->framework_selection = others;
        mca_base_framework_components_register(btls, 0);
        free(others);
    }
    btls->framework_selection = NULL;
    free(listed);
    return true;
}

void mca_btl_timed_inner_add_timed(void)
{
    mca_base_framework_t *btls = &opal_btl_base_framework;
    mca_base_framework_t copy;
    char name[] = "timed";

    if (went_ahead(mca_base_framework_open(btls, 0)) && is_list(btls->framework_selection)
        && !mca_btl_timed_inner_named(name)) {
        open_in_copy(&copy, name);
        opal_list_join(&btls->framework_components, opal_list_get_end(&btls->framework_components),
                       &copy.framework_components);
        destruct_copy(&copy);
    }
}

static bool open_one(const char *name, bool required)
{
    inner_t **end = &inners;
    for (; NULL != *end; end = &(*end)->next) {
        if (is_same((*end)->name, name)) {
            return true;
        }
    }
    if (mca_btl_timed_inner_named(name)) {
        return true; /* Open MPI opens it, and we wrap it all the same. */
    }
    inner_t *inner = calloc(1, sizeof(*inner));
    if (NULL == inner || NULL == (inner->selection = required ? strdup(name) : all_but(name))) {
        free(inner);
        return false;
    }
    *end = inner;
    (void) snprintf(inner->name, sizeof(inner->name), "%s", name);
    inner->required = required;
    open_in_copy(&inner->framework, inner->selection);
    if (required && opal_list_is_empty(&inner->framework.framework_components)) {
        opal_common_timed_warn("btl_timed_wrap names %s, which cannot be opened on this host.",
                               name);
        return false;
    }
    return true;
}

static bool is_among(const char *name, char **names)
{
    return NULL != names && timed_parse_word(name, (const char *const *) names) >= 0;
}

static bool open_listed(const char *list, char **installed)
{
    char *text = strdup(list);
    char *rest = NULL;
    int opened = 0;
    bool good = NULL != text;

    for (char *c = text; good && '\0' != *c; c++) {
        *c = (char) tolower((unsigned char) *c);
    }
    for (char *name = good ? strtok_r(text, ", ", &rest) : NULL; good && NULL != name;
         name = strtok_r(NULL, ", ", &rest), opened++) {
        if (!is_among(canonical(name), installed)) {
            opened = 0;
            break;
        }
        good = open_one(canonical(name), true);
    }
    free(text);
    if (good && 0 == opened) {
        char *valid = opal_argv_join(installed, ',');
        opal_common_timed_warn("btl_timed_wrap cannot be \"%s\". Valid values: default, or a list "
                               "from %s.",
                               list, valid);
        free(valid);
        return false;
    }
    return good;
}

/* Whether the `btl` line of the parameter files, if there is one, lets a plain job use a BTL. */
static bool site_selects(const char *site, const char *name)
{
    if (NULL == site || is_only_timed(site)) {
        return true;
    }
    return is_list(site) == any_of(site + strspn(site, "^"), is_same, name);
}

/* Whether the job, rather than a file, sets one of a BTL's parameters. */
static bool job_tunes(const char *btl)
{
    char prefix[MCA_BASE_MAX_COMPONENT_NAME_LEN + sizeof("btl__")];

    (void) snprintf(prefix, sizeof(prefix), "btl_%s_", btl);
    return opal_common_timed_mca_files_job_sets_any(prefix);
}

static bool is_wanted(const mca_btl_timed_transport_t *transport, const char *site)
{
    const bool selected = site_selects(site, transport->name);

    return NULL == transport->has_device
               ? selected
               : transport->has_device() && (selected || job_tunes(transport->name));
}

/* Opens what Open MPI would have picked, had the job not set `btl`. */
static bool open_defaults(char **installed)
{
    char *site = opal_common_timed_mca_files_value("btl");
    bool good = true;

    for (int i = 0; good && NULL != mca_btl_timed_transports[i]; i++) {
        const mca_btl_timed_transport_t *transport = mca_btl_timed_transports[i];
        if (is_among(transport->name, installed) && is_wanted(transport, site)) {
            good = open_one(transport->name, false);
        }
    }
    for (int i = 0; good && NULL != installed && NULL != installed[i]; i++) {
        if (NULL == mca_btl_timed_transport_for(installed[i])->name && lists(site, installed[i])) {
            good = open_one(installed[i], false);
        }
    }
    free(site);
    return good;
}

bool mca_btl_timed_inner_open(void)
{
    const char *wrap = opal_common_timed.params.wrap;

    if (!mca_btl_timed_inner_named("timed")
        || (mca_btl_timed_inner_has_siblings() && (NULL == wrap || 0 == timed_parse_flag(wrap)))) {
        return true;
    }
    char **installed = installed_names();
    const bool good = NULL == wrap ? open_defaults(installed) : open_listed(wrap, installed);
    opal_argv_free(installed);
    if (!good) {
        mca_btl_timed_inner_close();
    }
    return good;
}

static mca_btl_base_module_t **init_one(inner_t *inner, int *count, bool progress_threads,
                                        bool mpi_threads)
{
    opal_list_t *list = &inner->framework.framework_components;
    if (opal_list_is_empty(list)) {
        return NULL;
    }
    const mca_base_component_list_item_t *item = (void *) opal_list_get_first(list);
    const mca_btl_base_component_t *component = (const void *) item->cli_component;
    mca_btl_base_module_t **modules = component->btl_init(count, progress_threads, mpi_threads);

    /* Shared memory declines whenever a rank is alone on its host. */
    if ((NULL == modules || 0 == *count) && inner->required
        && !is_same(inner->name, OPAL_COMMON_TIMED_SHM_NAME) && !is_same(inner->name, "smcuda")) {
        opal_common_timed_warn(
            "btl_timed_wrap names %s, which finds no device to use on this host.", inner->name);
        if (!mca_btl_timed_inner_has_siblings()) {
            exit(EXIT_FAILURE);
        }
    }
    if (NULL == modules) {
        close_one(inner);
    }
    return modules;
}

mca_btl_base_module_t **mca_btl_timed_inner_init(int *count, bool progress_threads,
                                                 bool mpi_threads)
{
    mca_btl_base_module_t **all = calloc(1, sizeof(void *));

    for (inner_t *inner = inners; NULL != all && NULL != inner; inner = inner->next) {
        int added = 0;
        mca_btl_base_module_t **modules = init_one(inner, &added, progress_threads, mpi_threads);
        if (NULL == modules) {
            continue;
        }
        mca_btl_base_module_t **larger = reallocarray(all, *count + added + 1, sizeof(void *));
        if (NULL != larger) {
            all = larger;
            memcpy(all + *count, modules, added * sizeof(void *));
            *count += added;
        }
        free(modules);
    }
    return all;
}

void mca_btl_timed_inner_close(void)
{
    while (NULL != inners) {
        inner_t *inner = inners;
        inners = inner->next;
        close_one(inner);
        destruct_copy(&inner->framework);
        free(inner->selection);
        free(inner);
    }
}
