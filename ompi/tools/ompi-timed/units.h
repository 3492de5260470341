/* Quantities to three digits: units_*() for columns, prose_*() for sentences. */
#ifndef UNITS_H
#define UNITS_H

#include <timed.h>

/* Returned by value, so that a call can stand in an argument list. */
typedef struct {
    char text[96];
} figure_t;

figure_t figure_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* "12.5 ms", "1.20 kB", "1.17 KiB" and "940 Mbit/s". */
figure_t prose_duration(double ns);
figure_t prose_bytes(double bytes);
figure_t prose_binary_bytes(double bytes);
figure_t prose_rate(double bytes_per_ns);

/* "37 %" or "2.5 %". */
figure_t prose_percent(double part, double whole);

/* "1 message" or "12,345 messages". */
figure_t prose_count(uint64_t count, const char *noun);

/* "0", "0.25", "512" or "1.20k", with the unit after it. */
figure_t units_amount(double value, const char *unit);

/* "0", "850ns", "12.5ms", "4m05s" or "3h20m". */
figure_t units_duration(int64_t ns);

/* A fraction as "37%". Only none is 0%, and only all is 100%. */
figure_t units_share(double fraction);

/* An instant as the local time of day. */
figure_t units_clock(int64_t instant_ns);

/* Ranks as "2", "2,5" or "0,1,2,3+60". */
#define LISTED_RANKS 4
figure_t units_ranks(const timed_ranks_t *ranks);

#endif
