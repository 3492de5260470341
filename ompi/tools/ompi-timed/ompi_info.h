/* What the ompi_info on the PATH says, with the user's settings. */
#ifndef OMPI_INFO_H
#define OMPI_INFO_H

#include <limits.h>
#include <stdbool.h>

typedef struct {
    char version[64];
    char pml[256]; /* The selection, or empty. */
    char component_path[4 * PATH_MAX];
    bool has_timed;
    bool has_ucx;
    bool has_cm;
} ompi_info_t;

/* Returns 0, -EPROTO if it ran but gave no version, or the error of starting it. */
int ompi_info_ask(ompi_info_t *info);

#endif
