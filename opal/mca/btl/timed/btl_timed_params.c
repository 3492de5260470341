/*
 * Every parameter is registered as a string and read here. Open MPI's own conversions would replace
 * a bad value with the default or with zero, and go on.
 */
#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed.h"

#include "opal/mca/base/mca_base_var.h"
#include "opal/timed/parse.h"
#include "opal/timed/ring_file.h"

#include <grp.h>
#include <stdlib.h>
#include <strings.h>

#define MIN_FILE_BYTES (UINT64_C(64) << 10)
#define MAX_RING_BYTES (UINT64_C(64) << 30)

enum {
    WRAP,
    LEVEL,
    WIRE,
    PRINT,
    OUTPUT,
    RING_SIZE,
    DIRECTORY,
    GROUP,
    KEEP,
    RECORD,
    RECORD_LIMIT,
    RAILS,
    REACH,
    PARAM_COUNT,
};

static char policy_names[128];

static const struct {
    const char *name;
    const char *fallback;
    const char *valid;
    const char *help;
} table[PARAM_COUNT] = {
    [WRAP]
    = {"wrap", "default", "default, or a list of BTLs such as tcp," MCA_BTL_TIMED_SHM_BTL,
       "The BTLs to load and time. The default is those of tcp, ofi, openib and shared "
       "memory that have a device. A BTL listed beside timed, other than self, is timed too"},
    [LEVEL] = {"level", "messages", "counters, fragments or messages",
               "How much to observe; each level includes the one before"},
    [WIRE] = {"wire", "on", "off, on, ack or nic",
              "The stamps to take on tcp: none, the kernel's transmit stamp, also the peer's "
              "acknowledgement, or the NIC's stamp where the device has it switched on"},
    [PRINT] = {"print", "summary", "none, summary, ranks, fragments or calls",
               "What goes to opal_output: nothing, rank 0's totals at the end, every rank's, or "
               "a line for each row, for which a rank may have to wait"},
    [OUTPUT] = {"output", "stderr", "stderr, stdout, syslog or file:PREFIX",
                "Where printed lines go. Each rank's file is PREFIX.RANK"},
    [RING_SIZE] = {"ring_size", "4m", "a size from 64k to 64g, such as 4m",
                   "Bytes of records that a rank holds, rounded down to a power of two. When "
                   "the ring is full the oldest records are overwritten"},
    [DIRECTORY] = {"dir", TIMED_DEFAULT_DIR, "a directory", "Where rings live"},
    [GROUP] = {"group", "none", "none, or a Unix group's name or number",
               "A group that may read the rings"},
    [KEEP] = {"keep", "false", "true or false",
              "Whether to leave the rings after the job, to be read later"},
    [RECORD] = {"record", "none", "none, or a directory",
                "Where to save every record, in a folder for each job. If the disk cannot keep up, "
                "the rank waits"},
    [RECORD_LIMIT] = {"record_limit", "4g", "a size of 64k or more, such as 4g",
                      "Bytes a rank at which its recording ends, and the job goes on"},
    [RAILS] = {"rails", "stock", policy_names,
               "How bulk data is split over rails: by the bandwidth that they claim, equally, by "
               "what they deliver, or over those nearest the rank's cores"},
    [REACH] = {"reach", "none", "none, or NAME=RULE;... such as vader=torus:4x4x2;eth1=0-3,8",
               "Limits a BTL or a rail to the neighbours in a torus, or to the pairs within a "
               "list of ranks. Other pairs use what is left"},
};

static char *values[PARAM_COUNT];

/* Open MPI frees the values before it closes the component, which still needs some. */
static char *copies[PARAM_COUNT];

static void list_policies(void)
{
    size_t length = 0;
    for (const mca_btl_timed_policy_t *policy = mca_btl_timed_policies;
         NULL != policy->name && length < sizeof(policy_names); policy++) {
        length += snprintf(policy_names + length, sizeof(policy_names) - length, "%s%s",
                           0 == length              ? ""
                           : NULL == policy[1].name ? " or "
                                                    : ", ",
                           policy->name);
    }
}

void mca_btl_timed_params_register(const mca_base_component_t *component)
{
    list_policies();
    for (int i = 0; i < PARAM_COUNT; i++) {
        char help[512];
        (void) snprintf(help, sizeof(help), "%s. Valid values: %s", table[i].help, table[i].valid);
        values[i] = (char *) table[i].fallback;
        mca_base_component_var_register(component, table[i].name, help, MCA_BASE_VAR_TYPE_STRING,
                                        NULL, 0, 0, OPAL_INFO_LVL_3, MCA_BASE_VAR_SCOPE_READONLY,
                                        &values[i]);
    }
}

void mca_btl_timed_params_close(void)
{
    for (int i = 0; i < PARAM_COUNT; i++) {
        free(copies[i]);
        copies[i] = NULL;
    }
}

/* An empty value asks for the default. */
static bool copy_values(void)
{
    mca_btl_timed_params_close();
    for (int i = 0; i < PARAM_COUNT; i++) {
        copies[i] = strdup(NULL == values[i] || '\0' == *values[i] ? table[i].fallback : values[i]);
        if (NULL == copies[i]) {
            return false;
        }
    }
    return true;
}

static const char *text_of(int param)
{
    return copies[param];
}

static bool is_fallback(int param)
{
    return 0 == timed_parse_word(text_of(param), (const char *[]){table[param].fallback, NULL});
}

static void refuse(int param, bool *good)
{
    mca_btl_timed_warn("btl_timed_%s cannot be \"%s\". Valid values: %s.", table[param].name,
                       text_of(param), table[param].valid);
    *good = false;
}

static int read_word(int param, const char *const words[], bool *good)
{
    int index = timed_parse_word(text_of(param), words);
    if (index < 0) {
        refuse(param, good);
        return 0;
    }
    return index;
}

static void read_output(mca_btl_timed_params_t *params, bool *good)
{
    static const char file[] = "file:";
    const char *text = text_of(OUTPUT) + strspn(text_of(OUTPUT), " ");

    if (0 != strncasecmp(file, text, strlen(file))) {
        params->output
            = read_word(OUTPUT, (const char *[]){"stderr", "stdout", "syslog", NULL}, good);
        return;
    }
    text += strlen(file);
    params->output = MCA_BTL_TIMED_OUTPUT_FILE;
    params->output_prefix = text + strspn(text, " ");
    if ('\0' == *params->output_prefix) {
        refuse(OUTPUT, good);
    }
}

static uint64_t read_size(int param, uint64_t most_bytes, bool *good)
{
    uint64_t bytes = 0;
    if (0 != timed_parse_size(text_of(param), &bytes) || bytes < MIN_FILE_BYTES
        || bytes > most_bytes) {
        refuse(param, good);
        return MIN_FILE_BYTES;
    }
    return bytes;
}

static gid_t read_group(bool *good)
{
    if (is_fallback(GROUP)) {
        return (gid_t) -1;
    }
    const struct group *group = getgrnam(text_of(GROUP));
    if (NULL != group) {
        return group->gr_gid;
    }
    char *end;
    unsigned long number = strtoul(text_of(GROUP), &end, 10);
    if (end == text_of(GROUP) || '\0' != *end || number >= (gid_t) -1) {
        refuse(GROUP, good);
    }
    return (gid_t) number;
}

static const mca_btl_timed_policy_t *read_policy(bool *good)
{
    for (const mca_btl_timed_policy_t *policy = mca_btl_timed_policies; NULL != policy->name;
         policy++) {
        if (0 == timed_parse_word(text_of(RAILS), (const char *[]){policy->name, NULL})) {
            return policy;
        }
    }
    refuse(RAILS, good);
    return mca_btl_timed_policies;
}

bool mca_btl_timed_params_read(mca_btl_timed_params_t *params)
{
    static const char *const levels[] = {"counters", "fragments", "messages", NULL};
    static const char *const wires[] = {"off", "on", "ack", "nic", NULL};
    static const char *const prints[] = {"none", "summary", "ranks", "fragments", "calls", NULL};
    static const char *const booleans[]
        = {"false", "true", "0", "1", "no", "yes", "off", "on", NULL};
    bool good = true;

    if (!copy_values()) {
        mca_btl_timed_warn("There is no memory for the parameters.");
        return false;
    }
    params->wrap = is_fallback(WRAP) ? NULL : text_of(WRAP);
    params->level = read_word(LEVEL, levels, &good);
    params->wire = read_word(WIRE, wires, &good);
    params->print = read_word(PRINT, prints, &good);
    read_output(params, &good);
    const uint64_t ring_bytes = read_size(RING_SIZE, MAX_RING_BYTES, &good);
    params->ring_records
        = (UINT64_C(1) << (63 - __builtin_clzll(ring_bytes))) / sizeof(timed_record_t);
    params->dir = text_of(DIRECTORY);
    params->group = read_group(&good);
    params->keep = 1 == read_word(KEEP, booleans, &good) % 2;
    params->record = is_fallback(RECORD) ? NULL : text_of(RECORD);
    params->record_limit_bytes = read_size(RECORD_LIMIT, INT64_MAX, &good);
    params->rails = read_policy(&good);
    params->reach = is_fallback(REACH) ? NULL : text_of(REACH);

    if (good && MCA_BTL_TIMED_PRINT_FRAGMENTS == params->print
        && params->level < TIMED_LEVEL_FRAGMENTS) {
        mca_btl_timed_warn("btl_timed_print=fragments needs btl_timed_level to be fragments or "
                           "messages.");
        return false;
    }
    if (good && MCA_BTL_TIMED_PRINT_CALLS == params->print
        && params->level < TIMED_LEVEL_MESSAGES) {
        mca_btl_timed_warn("btl_timed_print=calls needs btl_timed_level to be messages.");
        return false;
    }
    return good;
}
