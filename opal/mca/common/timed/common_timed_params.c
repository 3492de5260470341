/*
 * Every parameter is registered as a string and read here. Open MPI's own conversions would replace
 * a bad value with the default or with zero, and go on.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed.h"

#include "opal/mca/base/mca_base_var.h"
#include "opal/mca/common/timed/common_timed_run.h"
#include "opal/mca/common/timed/wire/sources.h"
#include "opal/timed/ring_file.h"
#include "opal/timed/room.h"
#include "opal/util/argv.h"

#include <grp.h>
#include <stdlib.h>
#include <strings.h>

#define PREFIX "btl_timed_"
#define MIN_FILE_BYTES (TIMED_MIN_RING_RECORDS * sizeof(timed_record_t))
#define LIST_BYTES 128
#define MAX_RING_BYTES (UINT64_C(64) << 30)
#define MAX_WATCHDOG_NS (TIMED_NS_PER_S * 3600 * 1000)

enum {
    ENABLE,
    WRAP,
    LEVEL,
    STACK,
    WIRE,
    PRINT,
    OUTPUT,
    RING_SIZE,
    DIRECTORY,
    GROUP,
    KEEP,
    RECORD,
    RECORD_LIMIT,
    RECORD_NAMES,
    RAILS,
    REACH,
    WATCHDOG,
    PARAM_COUNT,
};

static char policy_names[LIST_BYTES];
static char wire_names[LIST_BYTES];

static const struct {
    const char *name;
    const char *fallback;
    const char *valid;
    const char *help;
} table[PARAM_COUNT] = {
    [ENABLE] = {"enable", "auto", "true, false or auto",
                "Whether to time the job; auto does if btl names timed. Where it does not, true "
                "times the BTLs that Open MPI chose, and loads no other"},
    [WRAP]
    = {"wrap", "default", "default, or a list of BTLs such as tcp," OPAL_COMMON_TIMED_SHM_NAME,
       "The BTLs to load, if btl names timed. By default none if btl lists real ones, and "
       "otherwise those that Open MPI would pick"},
    [LEVEL] = {"level", "messages", "counters, profile, fragments or messages",
               "How much to keep: totals for each rail, also for each call site and peer, a record "
               "of each fragment, or also of each call"},
    [STACK] = {"stack", "1", "a number from 0 to 16",
               "How many of the program's frames make up a call site. More suit a program that "
               "calls MPI through a layer of its own"},
    [WIRE] = {"wire", "on", wire_names,
              "The stamps to take on tcp: none, the kernel's transmit stamp, also the peer's "
              "acknowledgement, or the NIC's stamp where the device has it switched on"},
    [PRINT] = {"print", "summary", "none, summary, ranks, fragments, calls or messages",
               "What goes to opal_output: nothing, rank 0's totals at the end, every rank's, or "
               "a line for each row, for which a rank may have to wait"},
    [OUTPUT] = {"output", "stderr", "stderr, stdout, syslog, file:PREFIX or none",
                "Where printed lines go. Each rank's file is PREFIX.RANK"},
    [RING_SIZE] = {"ring_size", "4m", "a size from 64k to 64g, such as 4m, or none",
                   "Bytes of records that a rank holds, rounded down to a power of two, and "
                   "less where btl_timed_dir is small. When the ring is full the oldest records "
                   "are overwritten"},
    [DIRECTORY] = {"dir", TIMED_DEFAULT_DIR, "a directory, or none", "Where rings live"},
    [GROUP] = {"group", "none", "none, or a Unix group's name or number",
               "A group that may read the rings"},
    [KEEP] = {"keep", "false", "true or false",
              "Whether to leave the rings after the job, to be read later"},
    [RECORD] = {"record", "none", "none, or a directory",
                "Where to save every record, in a folder for each job. If the disk cannot keep up, "
                "the rank waits"},
    [RECORD_LIMIT] = {"record_limit", "4g", "a size of 64k or more, such as 4g, or none",
                      "Bytes a rank at which its recording ends, and the job goes on"},
    [RECORD_NAMES] = {"record_names", "true", "true or false",
                      "Whether MPI_Finalize runs ompi-timed to save the names of the call sites "
                      "with the recording"},
    [RAILS] = {"rails", "stock", policy_names,
               "How bulk data is split over rails: by the bandwidth that they claim, equally, by "
               "what they deliver, or over those nearest the rank's cores"},
    [REACH] = {"reach", "none", "none, or NAME=RULE;... such as vader=torus:4x4x2;eth1=0-3,8",
               "Limits a BTL or a rail to the neighbours in a torus, or to the pairs within a "
               "list of ranks. Other pairs use what is left"},
    [WATCHDOG] = {"watchdog", "none", "none, or a time from 1s to 1000h, such as 30s or 10min",
                  "A rank that has been in one call for this long prints, once, where it is and "
                  "what it awaits"},
};

/* What the words for no and for yes stand for, where they can have a meaning. */
static const char *const meanings[PARAM_COUNT][2] = {
    [ENABLE] = {"false", "true"},       [WRAP] = {NULL, "default"},
    [LEVEL] = {"counters", "messages"}, [WIRE] = {"off", "on"},
    [PRINT] = {"none", "summary"},      [OUTPUT] = {"none", "stderr"},
    [RING_SIZE] = {"none", "4m"},       [DIRECTORY] = {"none", TIMED_DEFAULT_DIR},
    [GROUP] = {"none", NULL},           [KEEP] = {"false", "true"},
    [RECORD] = {"none", "timings"},     [RECORD_LIMIT] = {"none", "4g"},
    [RECORD_NAMES] = {"false", "true"}, [RAILS] = {"stock", NULL},
    [REACH] = {"none", NULL},           [STACK] = {"0", "1"},
    [WATCHDOG] = {"none", NULL},
};

static char *values[PARAM_COUNT];

/* The paths that have been made absolute. */
static char *anchored[3];

/* Open MPI frees the values before it closes the component, which still needs some. */
static char *copies[PARAM_COUNT];

static void list_word(char list[LIST_BYTES], const char *word, bool is_last)
{
    const size_t length = strlen(list);

    (void) snprintf(list + length, LIST_BYTES - length, "%s%s",
                    0 == length ? ""
                    : is_last   ? " or "
                                : ", ",
                    word);
}

static void list_values(void)
{
    policy_names[0] = wire_names[0] = '\0';
    for (const opal_common_timed_policy_t *policy = opal_common_timed_policies;
         NULL != policy->name; policy++) {
        list_word(policy_names, policy->name, NULL == policy[1].name);
    }
    for (const char *const *wire = opal_common_timed_wire_options(); NULL != *wire; wire++) {
        list_word(wire_names, *wire, NULL == wire[1]);
    }
}

void opal_common_timed_params_register(const mca_base_component_t *component)
{
    list_values();
    for (int i = 0; i < PARAM_COUNT; i++) {
        char help[512];
        (void) snprintf(help, sizeof(help), "%s. Valid values: %s", table[i].help, table[i].valid);
        values[i] = (char *) table[i].fallback;
        mca_base_component_var_register(component, table[i].name, help, MCA_BASE_VAR_TYPE_STRING,
                                        NULL, 0, 0, OPAL_INFO_LVL_3, MCA_BASE_VAR_SCOPE_READONLY,
                                        &values[i]);
    }
}

void opal_common_timed_params_close(void)
{
    for (int i = 0; i < PARAM_COUNT; i++) {
        free(copies[i]);
        copies[i] = NULL;
    }
    for (size_t i = 0; i < sizeof(anchored) / sizeof(anchored[0]); i++) {
        free(anchored[i]);
        anchored[i] = NULL;
    }
}

void opal_common_timed_params_check_names(void)
{
    const char *known[PARAM_COUNT + 1] = {NULL};
    char **names = opal_common_timed_mca_files_names("btl_timed");

    for (int i = 0; i < PARAM_COUNT; i++) {
        known[i] = table[i].name;
    }
    for (char **name = names; NULL != name && NULL != *name; name++) {
        const char *rest = *name + strnlen(*name, strlen(PREFIX));
        const char *nearest = known[timed_parse_nearest(rest, known)];
        if (0 != strncmp(*name, PREFIX, strlen(PREFIX)) || 0 != strcmp(rest, nearest)) {
            opal_common_timed_warn("%s is not a parameter, and is ignored. The nearest is " PREFIX
                                   "%s.",
                                   *name, nearest);
        }
    }
    opal_argv_free(names);
}

/* An empty value asks for the default. */
static const char *meaning_of(int param)
{
    const char *text = values[param];
    uint64_t bytes = 0;

    if (NULL == text || '\0' == *text) {
        return table[param].fallback;
    }
    /* A size of 1 lacks its unit, and is no yes. */
    if ((RING_SIZE == param || RECORD_LIMIT == param) && 0 == timed_parse_size(text, &bytes)
        && bytes > 0) {
        return text;
    }
    const int flag = timed_parse_flag(text);
    return flag < 0 || NULL == meanings[param][flag] ? text : meanings[param][flag];
}

static bool copy_values(void)
{
    opal_common_timed_params_close();
    for (int i = 0; i < PARAM_COUNT; i++) {
        copies[i] = strdup(meaning_of(i));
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

static bool is_none(int param)
{
    return 0 == strcmp("none", text_of(param));
}

static void refuse(int param, bool *good)
{
    opal_common_timed_warn("btl_timed_%s cannot be \"%s\". Valid values: %s.", table[param].name,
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

/* Open MPI takes any whole number for a boolean. */
static bool read_flag(int param, bool *good)
{
    char *end;
    const long number = strtol(text_of(param), &end, 10);

    if (end != text_of(param) && '\0' == *end) {
        return 0 != number;
    }
    return 1 == read_word(param, (const char *[]){"false", "true", NULL}, good);
}

static void read_output(opal_common_timed_params_t *params, bool *good)
{
    static const char file[] = "file:";
    const char *text = text_of(OUTPUT) + strspn(text_of(OUTPUT), " ");

    if (is_none(OUTPUT)) {
        params->print = OPAL_COMMON_TIMED_PRINT_NONE;
        return;
    }
    if (0 != strncasecmp(file, text, strlen(file))) {
        params->output
            = read_word(OUTPUT, (const char *[]){"stderr", "stdout", "syslog", NULL}, good);
        return;
    }
    text += strlen(file);
    params->output = OPAL_COMMON_TIMED_OUTPUT_FILE;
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

static unsigned read_stack(bool *good)
{
    char *end;
    const long frames = strtol(text_of(STACK), &end, 10);

    if (end == text_of(STACK) || '\0' != end[strspn(end, " ")] || frames < 0
        || frames > TIMED_MAX_STACK) {
        refuse(STACK, good);
        return 0;
    }
    return (unsigned) frames;
}

static int64_t read_watchdog(bool *good)
{
    int64_t time_ns = 0;

    if (!is_none(WATCHDOG)
        && (0 != timed_parse_time(text_of(WATCHDOG), &time_ns) || time_ns < TIMED_NS_PER_S
            || time_ns > MAX_WATCHDOG_NS)) {
        refuse(WATCHDOG, good);
    }
    return time_ns;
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

static const opal_common_timed_policy_t *read_policy(bool *good)
{
    for (const opal_common_timed_policy_t *policy = opal_common_timed_policies;
         NULL != policy->name; policy++) {
        if (0 == timed_parse_word(text_of(RAILS), (const char *[]){policy->name, NULL})) {
            return policy;
        }
    }
    refuse(RAILS, good);
    return opal_common_timed_policies;
}

bool opal_common_timed_params_read(opal_common_timed_params_t *params, bool named)
{
    static const char *const levels[] = {"counters", "fragments", "messages", "profile", NULL};
    const char *const *wires = opal_common_timed_wire_options();
    static const char *const prints[]
        = {"none", "summary", "ranks", "fragments", "calls", "messages", NULL};
    bool good = true;

    if (!copy_values()) {
        opal_common_timed_warn("There is no memory for the parameters.");
        return false;
    }
    params->wrap = is_fallback(WRAP) ? NULL : text_of(WRAP);
    params->named = named;
    params->enable = is_fallback(ENABLE) ? named : read_flag(ENABLE, &good);
    if (!params->enable) {
        return good;
    }
    params->level = read_word(LEVEL, levels, &good);
    params->stack = read_stack(&good);
    const int wire = read_word(WIRE, wires, &good);
    params->print = read_word(PRINT, prints, &good);
    /* A site's default gives way to a user who asks for rows. */
    if (TIMED_LEVEL_PROFILE == params->level && params->print >= OPAL_COMMON_TIMED_PRINT_FRAGMENTS
        && !opal_common_timed_mca_files_job_sets_any("btl_timed_level")) {
        params->level = TIMED_LEVEL_MESSAGES;
    }
    params->wire = 0 == wire || TIMED_LEVEL_PROFILE == params->level ? NULL : wires[wire];
    read_output(params, &good);
    const uint64_t ring_bytes = is_none(RING_SIZE)
                                    ? TIMED_DEFAULT_RING_RECORDS * sizeof(timed_record_t)
                                    : read_size(RING_SIZE, MAX_RING_BYTES, &good);
    params->ring_records
        = (UINT64_C(1) << (63 - __builtin_clzll(ring_bytes))) / sizeof(timed_record_t);
    params->dir = is_none(DIRECTORY) || is_none(RING_SIZE) ? NULL : text_of(DIRECTORY);
    params->group = read_group(&good);
    params->keep = read_flag(KEEP, &good);
    params->record = is_fallback(RECORD) ? NULL : text_of(RECORD);
    params->record_limit_bytes
        = is_none(RECORD_LIMIT) ? INT64_MAX : read_size(RECORD_LIMIT, INT64_MAX, &good);
    params->record_names = read_flag(RECORD_NAMES, &good);
    params->rails = read_policy(&good);
    params->reach = is_fallback(REACH) ? NULL : text_of(REACH);
    params->watchdog_ns = read_watchdog(&good);

    if (good && 0 != params->watchdog_ns && !timed_level_has_calls(params->level)) {
        opal_common_timed_warn("btl_timed_watchdog needs btl_timed_level to be messages or "
                               "profile.");
        return false;
    }
    if (good && OPAL_COMMON_TIMED_PRINT_FRAGMENTS == params->print
        && !timed_level_has_records(params->level)) {
        opal_common_timed_warn("btl_timed_print=fragments needs btl_timed_level to be fragments or "
                               "messages.");
        return false;
    }
    if (good && params->print >= OPAL_COMMON_TIMED_PRINT_CALLS
        && TIMED_LEVEL_MESSAGES != params->level) {
        opal_common_timed_warn("btl_timed_print=%s needs btl_timed_level to be messages.",
                               prints[params->print]);
        return false;
    }
    return good;
}

static bool is_relative(const char *path)
{
    return NULL != path && '/' != *path;
}

bool opal_common_timed_params_have_relative_path(void)
{
    const opal_common_timed_params_t *params = &opal_common_timed.params;

    return is_relative(params->dir) || is_relative(params->record)
           || is_relative(params->output_prefix);
}

void opal_common_timed_params_anchor(opal_common_timed_params_t *params)
{
    const char **paths[] = {&params->dir, &params->record, &params->output_prefix};
    char *directory
        = opal_common_timed_params_have_relative_path() ? opal_common_timed_run_directory() : NULL;

    for (size_t i = 0; NULL != directory && i < sizeof(paths) / sizeof(paths[0]); i++) {
        char *path = NULL;
        if (is_relative(*paths[i]) && asprintf(&path, "%s/%s", directory, *paths[i]) >= 0) {
            *paths[i] = anchored[i] = path;
        }
    }
    free(directory);
}
