#include "metrics.h"

#include "../escape.h"
#include "../tool.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#define PREFIX "ompi_timed_"

/* A name has at most 63 bytes, and escaping makes at most five of each. */
#define MAX_VALUE_BYTES 320

typedef struct {
    UT_hash_handle hh;
    char *key;    /* The values of its labels, as they are written, with a newline after each. */
    char *labels; /* All of them, as they are written between the braces. */
    double value; /* A histogram's sum. */
    uint64_t buckets[];
} series_t;

struct metrics {
    char *labels;
    series_t *series[METRIC_COUNT];
};

/* Returns the end of the copy, which is valid UTF-8 and has no control character or bare quote. */
static char *copy_value(char *to, const char *value)
{
    const char *at = value;
    while (' ' <= *at && *at <= '~') {
        at++;
    }
    char *safe = '\0' == *at ? NULL : escape_for_terminal(value);
    const char *limit = to + MAX_VALUE_BYTES - 1;

    for (at = NULL == safe ? value : safe; '\0' != *at && to < limit; *to++ = *at++) {
        if ('"' == *at || '\\' == *at) {
            *to++ = '\\';
        }
    }
    free(safe);
    return to;
}

/* Frees `labels`, and returns them with one more. */
static char *add_label(char *labels, const char *name, const char *value, int length)
{
    char *longer
        = text_of("%s%s%s=\"%.*s\"", labels, '\0' == *labels ? "" : ",", name, length, value);
    free(labels);
    return longer;
}

metrics_t *metrics_new(const char *job, int rank)
{
    metrics_t *set = must(calloc(1, sizeof(*set)));
    char value[MAX_VALUE_BYTES];

    set->labels = must(strdup(""));
    if (NULL != job) {
        set->labels = add_label(set->labels, "mpi_job", value, copy_value(value, job) - value);
    }
    if (rank >= 0) {
        set->labels = add_label(set->labels, "rank", value, sprintf(value, "%d", rank));
    }
    return set;
}

void metrics_drop(metrics_t *set, metric_t metric)
{
    series_t *series = set->series[metric];

    HASH_CLEAR(hh, set->series[metric]);
    for (series_t *next; NULL != series; series = next) {
        next = series->hh.next;
        free(series->labels);
        free(series->key);
        free(series);
    }
}

void metrics_free(metrics_t *set)
{
    if (NULL == set) {
        return;
    }
    for (metric_t metric = 0; metric < METRIC_COUNT; metric++) {
        metrics_drop(set, metric);
    }
    free(set->labels);
    free(set);
}

static series_t *new_series(metrics_t *set, metric_t metric, const char *key)
{
    const family_t *family = &catalog[metric];
    const size_t buckets = METRIC_HISTOGRAM == family->type ? MAX_BOUNDS : 0;
    series_t *series = must(calloc(1, sizeof(*series) + buckets * sizeof(uint64_t)));

    series->key = must(strdup(key));
    series->labels = must(strdup(set->labels));
    for (int i = 0; '\0' != *key; i++) {
        const int length = strcspn(key, "\n");
        series->labels = add_label(series->labels, family->labels[i], key, length);
        key += length + 1;
    }
    HASH_ADD_KEYPTR(hh, set->series[metric], series->key, strlen(series->key), series);
    return series;
}

/* Names that differ only until they are escaped share a series, as a scrape allows no twins. */
static series_t *find_series(metrics_t *set, metric_t metric, const char *first, const char *second,
                             const char *third)
{
    const family_t *family = &catalog[metric];
    const char *values[MAX_LABELS] = {first, second, third};
    char key[MAX_LABELS * (MAX_VALUE_BYTES + 1) + 1];
    bool full = 0 != family->limit && HASH_COUNT(set->series[metric]) >= family->limit;

    for (;; full = false, values[0] = "other") {
        char *end = key;
        for (int i = 0; i < MAX_LABELS && NULL != family->labels[i]; i++) {
            end = copy_value(end, NULL == values[i] ? "" : values[i]);
            *end++ = '\n';
        }
        *end = '\0';
        series_t *series;
        HASH_FIND(hh, set->series[metric], key, (size_t) (end - key), series);
        if (NULL != series || !full) {
            return NULL != series ? series : new_series(set, metric, key);
        }
    }
}

void metrics_add(metrics_t *set, metric_t metric, const char *first, const char *second,
                 double amount)
{
    series_t *series = find_series(set, metric, first, second, NULL);

    series->value += amount;
    if (METRIC_HISTOGRAM == catalog[metric].type) {
        int bucket = 0;
        while (amount > catalog[metric].bounds[bucket]) {
            bucket++;
        }
        series->buckets[bucket]++;
    }
}

void metrics_set(metrics_t *set, metric_t metric, double value)
{
    find_series(set, metric, NULL, NULL, NULL)->value = value;
}

void metrics_put(metrics_t *set, metric_t metric, const char *const values[MAX_LABELS],
                 double value)
{
    find_series(set, metric, values[0], values[1], values[2])->value = value;
}

void metrics_touch(metrics_t *set, metric_t metric, const char *first)
{
    find_series(set, metric, first, NULL, NULL);
}

void metrics_clear_gauges(metrics_t *set)
{
    for (metric_t metric = 0; metric < METRIC_COUNT; metric++) {
        for (series_t *series = set->series[metric];
             METRIC_GAUGE == catalog[metric].type && NULL != series; series = series->hh.next) {
            series->value = 0;
        }
    }
}

static void write_sample(FILE *out, const family_t *family, const char *suffix, const char *labels,
                         double value)
{
    const bool bare = '\0' == *labels;
    (void) fprintf(out, PREFIX "%s%s%s%s%s ", family->name, suffix, bare ? "" : "{", labels,
                   bare ? "" : "}");
    (void) fprintf(out, floor(value) == value ? "%.0f\n" : "%.15g\n", value);
}

static void write_histogram(FILE *out, const family_t *family, const series_t *series)
{
    uint64_t count = 0;

    for (int i = 0; 0 == i || isfinite(family->bounds[i - 1]); i++) {
        char bound[32] = "+Inf";
        if (isfinite(family->bounds[i])) {
            (void) snprintf(bound, sizeof(bound), "%.15g", family->bounds[i]);
        }
        char *labels = add_label(must(strdup(series->labels)), "le", bound, sizeof(bound));
        count += series->buckets[i];
        write_sample(out, family, "_bucket", labels, (double) count);
        free(labels);
    }
    write_sample(out, family, "_sum", series->labels, series->value);
    write_sample(out, family, "_count", series->labels, (double) count);
}

void metrics_write(FILE *out, metrics_t *const sets[], size_t count)
{
    static const char *const types[] = {
        [METRIC_GAUGE] = "gauge", [METRIC_COUNTER] = "counter", [METRIC_HISTOGRAM] = "histogram"};

    for (metric_t metric = 0; metric < METRIC_COUNT; metric++) {
        const family_t *family = &catalog[metric];
        (void) fprintf(out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", family->name,
                       family->help, family->name, types[family->type]);
        for (size_t i = 0; i < count; i++) {
            for (const series_t *series = sets[i]->series[metric]; NULL != series;
                 series = series->hh.next) {
                if (METRIC_HISTOGRAM == family->type) {
                    write_histogram(out, family, series);
                } else {
                    write_sample(out, family, "", series->labels, series->value);
                }
            }
        }
    }
}
