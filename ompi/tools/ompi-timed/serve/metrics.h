/* Sets of series, and Prometheus's text format. A label's value may be any text. */
#ifndef SERVE_METRICS_H
#define SERVE_METRICS_H

#include "catalog.h"

#include <stddef.h>
#include <stdio.h>

/* The series of one host, job or rank. */
typedef struct metrics metrics_t;

/* Each series of the set has the labels mpi_job and rank, unless they are NULL and negative. */
metrics_t *metrics_new(const char *job, int rank);

/* The set may be NULL. */
void metrics_free(metrics_t *set);

/*
 * Adds to a counter or gauge, or gives a histogram an observation. `first` and `second` are the
 * values of the labels that the metric has. A new series starts at 0.
 */
void metrics_add(metrics_t *set, metric_t metric, const char *first, const char *second,
                 double amount);

/* Sets a metric that has no label of its own. */
void metrics_set(metrics_t *set, metric_t metric, double value);

/* Sets a series of any number of labels. */
void metrics_put(metrics_t *set, metric_t metric, const char *const values[MAX_LABELS],
                 double value);

/* Removes all series of a metric. */
void metrics_drop(metrics_t *set, metric_t metric);

/* Makes a series exist, so that a query sees its first change. */
void metrics_touch(metrics_t *set, metric_t metric, const char *first);

/* Sets all gauges to 0, to be added up anew. */
void metrics_clear_gauges(metrics_t *set);

void metrics_write(FILE *out, metrics_t *const sets[], size_t count);

#endif
