#include "ompi_info.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* The shell's status for a command that it cannot find. */
#define NOT_FOUND 127

static bool starts(const char *line, const char *key)
{
    return 0 == strncmp(line, key, strlen(key));
}

/* A value that holds a colon comes in quotes. */
static void take(const char *line, const char *key, char *value, size_t size)
{
    if (starts(line, key)) {
        line += strlen(key);
        line += '"' == *line;
        (void) snprintf(value, size, "%.*s", (int) strcspn(line, "\"\n"), line);
    }
}

int ompi_info_ask(ompi_info_t *info)
{
    FILE *output = popen("ompi_info --all --parsable 2>/dev/null", "re");
    if (NULL == output) {
        return -errno;
    }
    memset(info, 0, sizeof(*info));
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, output) > 0;) {
        take(line, "ompi:version:full:", info->version, sizeof(info->version));
        take(line, "mca:pml:base:param:pml:value:", info->pml, sizeof(info->pml));
        take(line, "mca:mca:base:param:mca_base_component_path:value:", info->component_path,
             sizeof(info->component_path));
        info->has_timed = info->has_timed || starts(line, "mca:btl:timed:version:");
        info->has_ucx = info->has_ucx || starts(line, "mca:pml:ucx:version:");
        info->has_cm = info->has_cm || starts(line, "mca:pml:cm:version:");
    }
    free(line);
    const int status = pclose(output);
    if ('\0' != info->version[0]) {
        return 0;
    }
    return WIFEXITED(status) && NOT_FOUND == WEXITSTATUS(status) ? -ENOENT : -EPROTO;
}
