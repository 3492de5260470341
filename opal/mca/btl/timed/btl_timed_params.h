/* The btl_timed_* parameters. */
#ifndef MCA_BTL_TIMED_PARAMS_H
#define MCA_BTL_TIMED_PARAMS_H

#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_policy.h"
#include "opal/mca/mca.h"
#include "opal/timed/status.h"

#include <sys/types.h>

typedef enum {
    MCA_BTL_TIMED_WIRE_OFF,
    MCA_BTL_TIMED_WIRE_ON,
    MCA_BTL_TIMED_WIRE_ACK,
    MCA_BTL_TIMED_WIRE_NIC,
} mca_btl_timed_wire_t;

typedef enum {
    MCA_BTL_TIMED_PRINT_NONE,
    MCA_BTL_TIMED_PRINT_SUMMARY,
    MCA_BTL_TIMED_PRINT_RANKS,
    MCA_BTL_TIMED_PRINT_FRAGMENTS,
    MCA_BTL_TIMED_PRINT_CALLS,
} mca_btl_timed_print_t;

typedef enum {
    MCA_BTL_TIMED_OUTPUT_STDERR,
    MCA_BTL_TIMED_OUTPUT_STDOUT,
    MCA_BTL_TIMED_OUTPUT_SYSLOG,
    MCA_BTL_TIMED_OUTPUT_FILE,
} mca_btl_timed_output_t;

/* The strings last until mca_btl_timed_params_close(). */
typedef struct {
    bool named;       /* Whether `btl` lists timed. */
    bool enable;      /* If false, only `wrap` is read. */
    const char *wrap; /* NULL for the default. */
    timed_level_t level;
    mca_btl_timed_wire_t wire;
    mca_btl_timed_print_t print;
    mca_btl_timed_output_t output;
    const char *output_prefix;
    uint64_t ring_records;
    const char *dir; /* NULL if rings have no files. */
    gid_t group;     /* -1 for none. */
    bool keep;
    const char *record; /* NULL for none. */
    uint64_t record_limit_bytes;
    const mca_btl_timed_policy_t *rails;
    const char *reach; /* NULL for none. */
} mca_btl_timed_params_t;

void mca_btl_timed_params_register(const mca_base_component_t *component);

/* Returns false after naming each bad value and the valid ones. */
bool mca_btl_timed_params_read(mca_btl_timed_params_t *params, bool named);

/* Prints a line for each btl_timed_ name that is set and is no parameter. */
void mca_btl_timed_params_check_names(void);

bool mca_btl_timed_params_have_relative_path(void);

/* Makes relative paths start where the job was launched. */
void mca_btl_timed_params_anchor(mca_btl_timed_params_t *params);

void mca_btl_timed_params_close(void);

#endif
