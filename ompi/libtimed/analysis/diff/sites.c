/* Pairs the rows of two profiles, also where the program was rebuilt and its lines have moved. */
#include "diff.h"

typedef struct {
    const timed_profile_row_t *rows;
    size_t count;
} rows_t;

/* btl_timed_stack may differ, so only the innermost frame counts. */
static size_t caller_length(const char *function)
{
    const char *callers = strstr(function, " < ");
    return NULL == callers ? strlen(function) : (size_t) (callers - function);
}

static int by_caller(const timed_profile_row_t *first, const timed_profile_row_t *second)
{
    const size_t lengths[] = {caller_length(first->function), caller_length(second->function)};
    int order = strcmp(first->api, second->api);

    order = 0 != order ? order
                       : memcmp(first->function, second->function, MIN(lengths[0], lengths[1]));
    return 0 != order ? order : ORDER(lengths[0], lengths[1]);
}

static int by_line(const void *left, const void *right)
{
    const timed_profile_row_t *first = left;
    const timed_profile_row_t *second = right;
    const int order = by_caller(first, second);

    return 0 != order ? order : strverscmp(first->site, second->site);
}

bool timed_diff_polls(const char *api)
{
    return NULL != strcasestr(api, "test") || NULL != strstr(api, "probe")
           || NULL != strstr(api, "get_status") || NULL != strstr(api, "arrived");
}

static void add_site(diff_t *diff, const rows_t parts[TIMED_SIDES])
{
    const timed_profile_row_t *named = parts[parts[B].count > 0 ? B : A].rows;
    timed_site_change_t site = {.api = named->api, .function = named->function};

    EACH_SIDE (side) {
        bool lacks_count = false;

        for (size_t i = 0; i < parts[side].count; i++) {
            const timed_profile_row_t *row = &parts[side].rows[i];

            site.site[side] = 0 == i ? row->site : "";
            site.count[side] = add_capped(site.count[side], capped(row->count));
            site.bytes[side] = add_capped(site.bytes[side], capped(row->bytes));
            site.time_ns[side] = add_capped(site.time_ns[side], row->time_ns);
            site.estimated[side] |= row->estimated;
            lacks_count |= row->lacks_count;
        }
        site.count[side] = lacks_count ? -1 : site.count[side];
        site.mean_ns[side] = site.time_ns[side] / (int64_t) diff->accounts[side].ranks;
    }
    site.is_noise
        = !time_changed(diff, site.mean_ns[A], site.mean_ns[B])
          && !differs(site.bytes[A], site.bytes[B], NOISE_SHARE)
          && (timed_diff_polls(site.api) || !differs(site.count[A], site.count[B], NOISE_SHARE));
    diff->pub.sites[diff->pub.site_count++] = site;
}

/* Takes from each side the rows that sort first. With `whole_caller`, whatever their lines. */
static bool take(rows_t rest[TIMED_SIDES], bool whole_caller, rows_t taken[TIMED_SIDES])
{
    if (0 == rest[A].count + rest[B].count) {
        return false;
    }
    const bool is_a
        = 0 == rest[B].count || (rest[A].count > 0 && by_line(rest[A].rows, rest[B].rows) < 0);
    const timed_profile_row_t *first = rest[is_a ? A : B].rows;

    EACH_SIDE (side) {
        taken[side] = (rows_t){rest[side].rows, 0};
        while (rest[side].count > 0
               && 0
                      == (whole_caller ? by_caller(first, rest[side].rows)
                                       : by_line(first, rest[side].rows))) {
            taken[side].count++;
            rest[side].rows++;
            rest[side].count--;
        }
    }
    return true;
}

/* Whether one side has no line that the other lacks. */
static bool lines_stayed(const rows_t caller[TIMED_SIDES])
{
    rows_t rest[] = {caller[A], caller[B]};
    rows_t line[TIMED_SIDES];
    bool lacks[TIMED_SIDES] = {false, false};

    while (take(rest, false, line)) {
        lacks[A] |= 0 == line[A].count;
        lacks[B] |= 0 == line[B].count;
    }
    return !lacks[A] || !lacks[B];
}

/* A function's calls keep their order in its source, but need not in its code. */
static bool keeps_order(const rows_t caller[TIMED_SIDES])
{
    bool has_lines = '\0' != *caller[A].rows->function;

    EACH_SIDE (side) {
        for (size_t i = 0; i < caller[side].count; i++) {
            has_lines = has_lines && NULL == strstr(caller[side].rows[i].site, "+0x");
        }
    }
    return has_lines && caller[A].count == caller[B].count;
}

/* Takes one function's calls of one MPI function. Returns whether their lines have moved. */
static bool add_caller(diff_t *diff, rows_t caller[TIMED_SIDES])
{
    rows_t line[TIMED_SIDES];

    if (lines_stayed(caller)) {
        while (take(caller, false, line)) {
            add_site(diff, line);
        }
        return false;
    }
    if (!keeps_order(caller)) {
        add_site(diff, caller);
        return true;
    }
    for (size_t i = 0; i < caller[A].count; i++) {
        add_site(diff, (rows_t[]){{&caller[A].rows[i], 1}, {&caller[B].rows[i], 1}});
    }
    return true;
}

static int by_change(const void *left, const void *right)
{
    const timed_site_change_t *first = left;
    const timed_site_change_t *second = right;
    const int order = order_of_changes(first->is_noise, first->mean_ns[B] - first->mean_ns[A],
                                       second->is_noise, second->mean_ns[B] - second->mean_ns[A]);

    return 0 != order ? order : strcmp(first->api, second->api);
}

/* Returns a copy of the profile in the order of its lines, or NULL. */
static timed_profile_row_t *list_rows(analysis_t *run, timed_profile_by_t by, size_t *count)
{
    timed_profile_t profile;
    timed_profile_row_t *rows = 0 == timed_analysis_profile(&run->pub, by, NULL, NULL, &profile)
                                    ? calloc(profile.row_count + 1, sizeof(*rows))
                                    : NULL;

    for (size_t i = 0; NULL != rows && i < profile.row_count; i++) {
        /* These calls lie mostly before the run. */
        if (0 != strncmp(profile.rows[i].api, "MPI_Init", strlen("MPI_Init"))
            && 0 != strcmp(profile.rows[i].api, "MPI_Session_init")) {
            rows[(*count)++] = profile.rows[i];
        }
    }
    if (NULL != rows) {
        qsort(rows, *count, sizeof(*rows), by_line);
    }
    return rows;
}

static bool has_functions(const analysis_t *run)
{
    for (size_t i = 0; i < run->pub.group_count; i++) {
        if ('\0' != *run->pub.groups[i].function) {
            return true;
        }
    }
    return false;
}

static timed_profile_by_t choose_view(diff_t *diff)
{
    EACH_SIDE (side) {
        const analysis_t *other = diff->runs[B - side];

        if ((!diff->runs[side]->pub.has_sites && other->pub.has_sites)
            || (!has_functions(diff->runs[side]) && has_functions(other))) {
            REMARK(diff, "{} does not name its call sites, so calls are compared by MPI function.",
                   SIDE(side));
            return TIMED_PROFILE_BY_API;
        }
    }
    return TIMED_PROFILE_BY_SITE;
}

void timed_diff_sites(diff_t *diff)
{
    if (!has_calls(diff)) {
        return;
    }
    const timed_profile_by_t by = choose_view(diff);
    timed_profile_row_t *rows[TIMED_SIDES];
    rows_t rest[TIMED_SIDES] = {0};
    rows_t caller[TIMED_SIDES];
    bool moved = false;

    EACH_SIDE (side) {
        rest[side].rows = rows[side] = list_rows(diff->runs[side], by, &rest[side].count);
    }
    diff->pub.sites = calloc(rest[A].count + rest[B].count + 1, sizeof(*diff->pub.sites));
    if (allocated(diff->runs[A], NULL != rows[A] && NULL != rows[B] && NULL != diff->pub.sites)) {
        while (take(rest, true, caller)) {
            moved |= add_caller(diff, caller);
        }
        qsort(diff->pub.sites, diff->pub.site_count, sizeof(*diff->pub.sites), by_change);
    }
    if (moved) {
        REMARK(diff, "Some sites differ, as after a rebuild. They are matched by their function "
                     "and by what they call.");
    }
    free(rows[A]);
    free(rows[B]);
}
