/* The btl_timed_* parameters. */
#ifndef OPAL_COMMON_TIMED_PARAMS_H
#define OPAL_COMMON_TIMED_PARAMS_H

#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_rails.h"
#include "opal/mca/mca.h"
#include "opal/timed/status.h"

#include <stdbool.h>
#include <sys/types.h>

typedef enum {
    OPAL_COMMON_TIMED_PRINT_NONE,
    OPAL_COMMON_TIMED_PRINT_SUMMARY,
    OPAL_COMMON_TIMED_PRINT_RANKS,
    OPAL_COMMON_TIMED_PRINT_FRAGMENTS,
    OPAL_COMMON_TIMED_PRINT_CALLS,
    OPAL_COMMON_TIMED_PRINT_MESSAGES,
} opal_common_timed_print_t;

typedef enum {
    OPAL_COMMON_TIMED_OUTPUT_STDERR,
    OPAL_COMMON_TIMED_OUTPUT_STDOUT,
    OPAL_COMMON_TIMED_OUTPUT_SYSLOG,
    OPAL_COMMON_TIMED_OUTPUT_FILE,
} opal_common_timed_output_t;

/* The strings last until opal_common_timed_params_close(). */
typedef struct {
    bool named;       /* Whether `btl` lists timed. */
    bool enable;      /* If false, only `wrap` is read. */
    const char *wrap; /* NULL for the default. */
    timed_level_t level;
    unsigned stack;
    const char *wire; /* In lower case, or NULL for `off`. */
    opal_common_timed_print_t print;
    opal_common_timed_output_t output;
    const char *output_prefix;
    uint64_t ring_records;
    const char *dir; /* NULL if rings have no files. */
    gid_t group;     /* -1 for none. */
    bool keep;
    const char *record; /* NULL for none. */
    uint64_t record_limit_bytes;
    bool record_names;
    const opal_common_timed_policy_t *rails;
    const char *reach;   /* NULL for none. */
    int64_t watchdog_ns; /* 0 for none. */
} opal_common_timed_params_t;

void opal_common_timed_params_register(const mca_base_component_t *component);

/* Returns false after naming each bad value and the valid ones. */
bool opal_common_timed_params_read(opal_common_timed_params_t *params, bool named);

/* Prints a line for each btl_timed_ name that is set and is no parameter. */
void opal_common_timed_params_check_names(void);

bool opal_common_timed_params_have_relative_path(void);

/* Makes relative paths start where the job was launched. */
void opal_common_timed_params_anchor(opal_common_timed_params_t *params);

void opal_common_timed_params_close(void);

#endif
