/* ompi-timed env */
#include "escape.h"
#include "install.h"
#include "tool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool lists(const char *path, const char *dir)
{
    char *haystack = text_of(":%s:", path);
    char *needle = text_of(":%s:", dir);
    const bool found = NULL != strstr(haystack, needle);
    free(needle);
    free(haystack);
    return found;
}

/* Prints an export of `path`, which may be NULL, with a directory in front unless it is there. */
static void export_path(const char *name, const char *configured, const char *path)
{
    char *dir = installed_path(configured);
    char *value = NULL == path       ? text_of("%s", dir)
                  : lists(path, dir) ? text_of("%s", path)
                                     : text_of("%s:%s", dir, path);
    char *word = escape_for_shell(value);
    printf("export %s=%s\n", name, word);
    free(word);
    free(value);
    free(dir);
}

/* An empty entry in a search path would stand for the working directory. */
static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return NULL == value || '\0' == *value ? NULL : value;
}

static const char *component_path(void)
{
    /* Open MPI takes the first of these that is set. */
    static const char *const names[]
        = {"OMPI_MCA_opal_mca_base_component_path", "OMPI_MCA_mca_base_component_path",
           "OMPI_MCA_opal_mca_component_path", "OMPI_MCA_mca_component_path"};
    for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
        if (NULL != setting(names[i])) {
            return setting(names[i]);
        }
    }
    char *own = text_of("%s/.openmpi/components", NULL == setting("HOME") ? "" : setting("HOME"));
    const bool has_own = 0 == access(own, F_OK);
    free(own);
    return has_own ? "SYSTEM_DEFAULT:USER_DEFAULT" : "SYSTEM_DEFAULT";
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {HELP_OPTION, {0}};
    next_option(argc, argv, "", options);

    if ('\0' != TIMED_OMPI_VERSION[0]) {
        export_path("OMPI_MCA_opal_mca_base_component_path", TIMED_COMPONENT_DIR, component_path());
    }
    /* The system's own directories are searched anyway, and must not move ahead of the user's. */
    char *bindir = installed_path(TIMED_BINDIR);
    if (0 != strcmp(bindir, "/usr/bin")) {
        export_path("PATH", TIMED_BINDIR, setting("PATH"));
        export_path("LD_LIBRARY_PATH", TIMED_LIBDIR, setting("LD_LIBRARY_PATH"));
        export_path("PKG_CONFIG_PATH", TIMED_LIBDIR "/pkgconfig", setting("PKG_CONFIG_PATH"));
        /* Here an empty entry stands for man's usual directories. */
        export_path("MANPATH", TIMED_MANDIR, NULL == setting("MANPATH") ? "" : setting("MANPATH"));
    }
    free(bindir);
    return EXIT_SUCCESS;
}

const command_t env_command = {
    .name = "env",
    .summary = "print the shell exports that make Open MPI find this installation",
    .help = "Usage: ompi-timed env\n"
            "Prints exports for sh, bash or zsh that make Open MPI find the component, and\n"
            "other programs this tool, its library and its manual. They keep what the paths\n"
            "already hold. mpirun passes the component's path on to other hosts.\n"
            "\nExample:\n"
            "  eval \"$(~/timed/bin/ompi-timed env)\"\n",
    .run = run,
};
