/* What this host and its parameter files say of a BTL, which is known without loading it. */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed.h"

#include "opal/mca/base/mca_base_vari.h"
#include "opal/timed/parse.h"
#include "opal/util/argv.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#define ENVIRONMENT_PREFIX "OMPI_MCA_"

bool mca_btl_timed_site_has_file(const char *pattern)
{
    glob_t found;
    const bool exists = 0 == glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found);

    globfree(&found);
    return exists;
}

/*
 * Returns a parameter's value in the files, to be freed, or NULL. Open MPI keeps only the winner.
 */
static char *value_in_files(const char *name)
{
    const char *const *list = NULL;
    mca_base_var_file_value_t *entry;
    opal_list_t entries;
    char *value = NULL;

    mca_base_var_get_value(mca_base_var_find("opal", "mca", "base", "param_files"), &list, NULL,
                           NULL);
    char **files = NULL == list ? NULL : opal_argv_split(*list, ',');
    OBJ_CONSTRUCT(&entries, opal_list_t);
    /* The first file wins, and each overwrites what was read before it. */
    for (int i = opal_argv_count(files) - 1; NULL != files && i >= 0; i--) {
        mca_base_parse_paramfile(files[i], &entries);
    }
    OPAL_LIST_FOREACH (entry, &entries, mca_base_var_file_value_t) {
        if (NULL == value && 0 == strcmp(name, entry->mbvfv_var) && NULL != entry->mbvfv_value) {
            value = strdup(entry->mbvfv_value);
        }
    }
    OPAL_LIST_DESTRUCT(&entries);
    opal_argv_free(files);
    return value;
}

/* Whether the environment, which has mpirun's --mca options too, sets such a parameter. */
static bool job_sets(const char *name, const char *after)
{
    char prefix[128];
    const int length = snprintf(prefix, sizeof(prefix), ENVIRONMENT_PREFIX "%s%s", name, after);

    for (char **variable = environ; NULL != *variable; variable++) {
        if (0 == strncmp(*variable, prefix, length)) {
            return true;
        }
    }
    return false;
}

bool mca_btl_timed_site_sets(const char *name)
{
    char *value = value_in_files(name);
    const bool in_files = NULL != value;

    free(value);
    return in_files || job_sets(name, "=");
}

/* `selection` is a value of the btl parameter. A list that has timed leaves the choice to us. */
static bool selects(const char *selection, const char *btl)
{
    const bool excludes = '^' == *selection;
    char **names = opal_argv_split(selection + excludes, ',');
    const char *const *list = (const char *const *) names;
    const bool selected = NULL == list || excludes != (timed_parse_word(btl, list) >= 0)
                          || (!excludes && timed_parse_word("timed", list) >= 0);

    opal_argv_free(names);
    return selected;
}

bool mca_btl_timed_site_allows(const char *btl)
{
    char *selection = value_in_files("btl");
    char parameters[MCA_BASE_MAX_COMPONENT_NAME_LEN + sizeof("btl_")];

    (void) snprintf(parameters, sizeof(parameters), "btl_%s", btl);
    const bool allowed = NULL == selection || selects(selection, btl) || job_sets(parameters, "_");
    free(selection);
    return allowed;
}
