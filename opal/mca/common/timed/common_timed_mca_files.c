#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_mca_files.h"

#include "opal/mca/base/mca_base_vari.h"
#include "opal/mca/installdirs/installdirs.h"
#include "opal/util/argv.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define ENVIRONMENT_PREFIX "OMPI_MCA_"

/* Whether the environment, which has mpirun's --mca options too, sets this parameter. */
static bool job_sets(const char *name)
{
    char prefix[128];
    const int length = snprintf(prefix, sizeof(prefix), ENVIRONMENT_PREFIX "%s=", name);

    for (char **variable = environ; NULL != *variable; variable++) {
        if (0 == strncmp(*variable, prefix, length)) {
            return true;
        }
    }
    return false;
}

/* The parser repeats its complaints about any line, so it sees only files that mention `word`. */
static void read_file(const char *path, const char *word, opal_list_t *entries)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;

    if (NULL == file) {
        return;
    }
    if (getdelim(&text, &(size_t){0}, '\0', file) > 0 && NULL != strcasestr(text, word)) {
        mca_base_parse_paramfile(path, entries);
    }
    free(text);
    (void) fclose(file);
}

/* Reads the files that one of Open MPI's mca_base_ parameters lists. The first of them wins. */
static void read_listed(const char *parameter, const char *word, opal_list_t *entries)
{
    const char *const *list = NULL;

    mca_base_var_get_value(mca_base_var_find("opal", "mca", "base", parameter), &list, NULL, NULL);
    char **files = NULL == list || NULL == *list ? NULL : opal_argv_split(*list, ',');
    for (int i = opal_argv_count(files) - 1; NULL != files && i >= 0; i--) {
        read_file(files[i], word, entries);
    }
    opal_argv_free(files);
}

/*
 * Open MPI 5's mpirun reads a default file itself, passes on what the job does not override, and
 * sets `given` so that ranks leave the file alone.
 */
static void read_given(const char *given, const char *dir, const char *name, const char *word,
                       opal_list_t *entries)
{
    char *path = NULL;

    if (NULL != getenv(given) && NULL != dir && !job_sets("mca_base_param_files")
        && asprintf(&path, "%s/%s", dir, name) >= 0) {
        read_file(path, word, entries);
        free(path);
    }
}

/* Each file overwrites what was read before it. The envar list is that of mpirun --tune. */
static void read_files(const char *word, opal_list_t *entries)
{
    OBJ_CONSTRUCT(entries, opal_list_t);
    read_given("OPAL_SYS_PARAMS_GIVEN", opal_install_dirs.sysconfdir, "openmpi-mca-params.conf",
               word, entries);
    read_listed("param_files", word, entries);
    read_given("OPAL_USER_PARAMS_GIVEN", getenv("HOME"), ".openmpi/mca-params.conf", word, entries);
    read_listed("envar_file_prefix", word, entries);
    read_listed("override_param_file", word, entries);
}

char *opal_common_timed_mca_files_value(const char *name)
{
    mca_base_var_file_value_t *entry;
    opal_list_t entries;
    char *value = NULL;

    read_files(name, &entries);
    OPAL_LIST_FOREACH (entry, &entries, mca_base_var_file_value_t) {
        if (NULL == value && 0 == strcmp(name, entry->mbvfv_var) && NULL != entry->mbvfv_value) {
            value = strdup(entry->mbvfv_value);
        }
    }
    OPAL_LIST_DESTRUCT(&entries);
    return value;
}

/* `setting` is NAME or NAME=VALUE. Open MPI also takes a name with its project before it. */
static void add_name(char ***names, const char *setting, const char *prefix)
{
    setting += 0 == strncmp(setting, "opal_", strlen("opal_")) ? strlen("opal_") : 0;
    char *name = 0 == strncasecmp(setting, prefix, strlen(prefix))
                     ? strndup(setting, strcspn(setting, "="))
                     : NULL;
    if (NULL != name) {
        opal_argv_append_unique_nosize(names, name, false);
    }
    free(name);
}

char **opal_common_timed_mca_files_names(const char *prefix)
{
    mca_base_var_file_value_t *entry;
    opal_list_t entries;
    char **names = NULL;

    for (char **variable = environ; NULL != *variable; variable++) {
        if (0 == strncmp(*variable, ENVIRONMENT_PREFIX, strlen(ENVIRONMENT_PREFIX))) {
            add_name(&names, *variable + strlen(ENVIRONMENT_PREFIX), prefix);
        }
    }
    read_files(prefix, &entries);
    OPAL_LIST_FOREACH (entry, &entries, mca_base_var_file_value_t) {
        add_name(&names, entry->mbvfv_var, prefix);
    }
    OPAL_LIST_DESTRUCT(&entries);
    return names;
}

bool opal_common_timed_mca_files_sets(const char *name)
{
    char *value = opal_common_timed_mca_files_value(name);
    const bool in_files = NULL != value;

    free(value);
    return in_files || job_sets(name);
}

/* Whether NAME=VALUE is a line of a file, of which Open MPI 5's mpirun has made a variable. */
static bool is_passed_on(const char *setting)
{
    if (NULL == getenv("OPAL_SYS_PARAMS_GIVEN") && NULL == getenv("OPAL_USER_PARAMS_GIVEN")) {
        return false;
    }
    const size_t length = strcspn(setting, "=");
    char *name = strndup(setting, length);
    char *value = NULL == name ? NULL : opal_common_timed_mca_files_value(name);
    const bool same
        = NULL != value && '=' == setting[length] && 0 == strcmp(value, setting + length + 1);

    free(value);
    free(name);
    return same;
}

bool opal_common_timed_mca_files_job_sets_any(const char *prefix)
{
    bool found = false;

    for (char **variable = environ; !found && NULL != *variable; variable++) {
        if (0 == strncmp(*variable, ENVIRONMENT_PREFIX, strlen(ENVIRONMENT_PREFIX))) {
            const char *setting = *variable + strlen(ENVIRONMENT_PREFIX);
            found = 0 == strncmp(setting, prefix, strlen(prefix)) && !is_passed_on(setting);
        }
    }
    return found;
}
