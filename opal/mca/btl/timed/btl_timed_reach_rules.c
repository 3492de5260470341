#include "opal/mca/btl/timed/btl_timed_reach_rules.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define TORUS "torus"

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

/* Steps over one of these characters, if one comes next. */
static bool accept(const char **text, const char *characters)
{
    const char *next = skip_spaces(*text);
    if ('\0' == *next || NULL == strchr(characters, *next)) {
        return false;
    }
    *text = next + 1;
    return true;
}

static bool read_number(const char **text, int32_t *number)
{
    const char *start = skip_spaces(*text);
    char *end;

    if (*start < '0' || *start > '9') {
        return false;
    }
    long long value = strtoll(start, &end, 10);
    *number = value > INT32_MAX ? INT32_MAX : (int32_t) value;
    *text = end;
    return true;
}

/* Each of these returns false with `error` untouched if the text has the wrong form. */
static bool read_torus(const char **text, int32_t ranks, timed_reach_rule_t *rule, char *error)
{
    double size = 1;

    do {
        if (TIMED_REACH_MAX_DIMENSIONS == rule->dimensions
            || !read_number(text, &rule->extents[rule->dimensions])) {
            return false;
        }
        size *= rule->extents[rule->dimensions++];
    } while (accept(text, "xX*"));
    if (size != ranks) {
        (void) snprintf(error, TIMED_REACH_ERROR_BYTES,
                        "the torus for %s has %.0f ranks, but the job has %d", rule->name, size,
                        ranks);
    }
    return size == ranks;
}

static bool read_ranks(const char **text, int32_t ranks, timed_reach_rule_t *rule, char *error)
{
    do {
        int32_t *range = rule->ranges[rule->range_count++];
        if (!read_number(text, &range[0])) {
            return false;
        }
        range[1] = range[0];
        if (accept(text, "-") && (!read_number(text, &range[1]) || range[1] < range[0])) {
            return false;
        }
        if (range[1] >= ranks) {
            (void) snprintf(error, TIMED_REACH_ERROR_BYTES,
                            "the rule for %s names rank %d, but the job has %d ranks", rule->name,
                            range[1], ranks);
            return false;
        }
    } while (accept(text, ","));
    return true;
}

static bool read_rule(const char **text, int32_t ranks, timed_reach_rule_t *rule, char *error)
{
    const size_t length = strcspn(*text, "=; \t");

    if (0 == length || length >= sizeof(rule->name)) {
        return false;
    }
    memcpy(rule->name, *text, length);
    *text += length;
    if (!accept(text, "=")) {
        return false;
    }
    *text = skip_spaces(*text);
    if (0 != strncasecmp(TORUS, *text, strlen(TORUS))) {
        return read_ranks(text, ranks, rule, error);
    }
    *text += strlen(TORUS);
    return accept(text, ":") && read_torus(text, ranks, rule, error);
}

static size_t most_ranges(const char *text)
{
    size_t count = 1;
    for (; '\0' != *text && ';' != *text; text++) {
        count += ',' == *text;
    }
    return count;
}

int timed_reach_parse(const char *text, int32_t ranks, timed_reach_rule_t **rules,
                      char error[TIMED_REACH_ERROR_BYTES])
{
    *rules = NULL;
    while ('\0' != *(text += strspn(text, "; \t"))) {
        timed_reach_rule_t *rule
            = calloc(1, sizeof(*rule) + most_ranges(text) * sizeof(rule->ranges[0]));
        if (NULL == rule) {
            (void) snprintf(error, TIMED_REACH_ERROR_BYTES, "there is no memory");
            return -ENOMEM;
        }
        *rules = rule;
        rules = &rule->next;
        const size_t length = strcspn(text, ";");
        (void) snprintf(error, TIMED_REACH_ERROR_BYTES, "\"%.*s\" is not NAME=RULE",
                        (int) (length < 100 ? length : 100), text);
        if (!read_rule(&text, ranks, rule, error)
            || ('\0' != *skip_spaces(text) && !accept(&text, ";"))) {
            return -EINVAL;
        }
    }
    return 0;
}

static bool is_listed(const timed_reach_rule_t *rule, int32_t rank)
{
    for (size_t i = 0; i < rule->range_count; i++) {
        if (rule->ranges[i][0] <= rank && rank <= rule->ranges[i][1]) {
            return true;
        }
    }
    return false;
}

bool timed_reach_covers(const timed_reach_rule_t *rule, int32_t one, int32_t other)
{
    int64_t hops = 0;

    if (0 == rule->dimensions) {
        return is_listed(rule, one) && is_listed(rule, other);
    }
    /* The last dimension varies fastest, as in MPI_Cart_create. */
    for (int i = rule->dimensions - 1; i >= 0; i--) {
        const int32_t extent = rule->extents[i];
        const int32_t apart = abs(one % extent - other % extent);
        hops += apart < extent - apart ? apart : extent - apart;
        one /= extent;
        other /= extent;
    }
    return hops <= 1;
}

void timed_reach_free(timed_reach_rule_t *rules)
{
    while (NULL != rules) {
        timed_reach_rule_t *next = rules->next;
        free(rules);
        rules = next;
    }
}
