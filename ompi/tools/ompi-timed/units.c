#include "units.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

figure_t figure_of(const char *format, ...)
{
    figure_t figure;
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(figure.text, sizeof(figure.text), format, arguments);
    va_end(arguments);
    return figure;
}

/*
 * Each prefix stands for `base` times the one before. The limits are where rounding to three digits
 * would give a fourth.
 */
static figure_t scaled(double value, double base, const char *const prefixes[], const char *unit)
{
    int step = 0;

    for (; value >= 999.5 && NULL != prefixes[step + 1]; step++) {
        value /= base;
    }
    const bool whole = value >= 99.95 || (0 == step && floor(value) == value);
    return figure_of("%.*f%s%s", whole ? 0 : value >= 9.995 ? 1 : 2, value, prefixes[step], unit);
}

figure_t prose_duration(double ns)
{
    return scaled(round(ns), 1000, (const char *const[]){" n", " µ", " m", " ", NULL}, "s");
}

figure_t prose_bytes(double bytes)
{
    static const char *const prefixes[] = {" ", " k", " M", " G", " T", " P", NULL};
    return scaled(round(bytes), 1000, prefixes, "B");
}

figure_t prose_binary_bytes(double bytes)
{
    static const char *const prefixes[] = {" ", " Ki", " Mi", " Gi", " Ti", " Pi", NULL};
    return scaled(round(bytes), 1024, prefixes, "B");
}

figure_t prose_rate(double bytes_per_ns)
{
    static const char *const prefixes[] = {" k", " M", " G", NULL};
    return scaled(round(8e6 * bytes_per_ns), 1000, prefixes, "bit/s");
}

figure_t prose_percent(double part, double whole)
{
    const double percent = whole > 0 ? 100 * part / whole : 0;
    return figure_of("%.*f %%", 0 < percent && percent < 9.95, percent);
}

figure_t prose_count(uint64_t count, const char *noun)
{
    figure_t rest = figure_of(" %s%s", noun, 1 == count ? "" : "s");

    for (; count >= 1000; count /= 1000) {
        rest = figure_of(",%03" PRIu64 "%s", count % 1000, rest.text);
    }
    return figure_of("%" PRIu64 "%s", count, rest.text);
}

figure_t units_amount(double value, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E", NULL};
    return 0 == value ? (figure_t){"0"} : scaled(value, 1000, prefixes, unit);
}

figure_t units_duration(int64_t ns)
{
    static const char *const prefixes[] = {"n", "u", "m", "", NULL};
    const long long seconds = ns / 1000000000;

    if (seconds >= 3600) {
        return figure_of("%lldh%02lldm", seconds / 3600, seconds / 60 % 60);
    }
    if (seconds >= 60) {
        return figure_of("%lldm%02llds", seconds / 60, seconds % 60);
    }
    return ns > 0 ? scaled((double) ns, 1000, prefixes, "s") : (figure_t){"0"};
}

figure_t units_share(double fraction)
{
    if (0 < fraction && fraction < 0.005) {
        return (figure_t){"<1%"};
    }
    return figure_of("%.0f%%", fraction >= 1 ? 100 : fmin(100 * fraction, 99));
}

figure_t units_clock(int64_t instant_ns)
{
    const time_t seconds = instant_ns / 1000000000;
    struct tm local = {0};
    figure_t figure = {""};

    localtime_r(&seconds, &local);
    (void) strftime(figure.text, sizeof(figure.text), "%T", &local);
    return figure;
}

figure_t units_ranks(const timed_ranks_t *ranks)
{
    figure_t list = {""};
    size_t listed = 0;

    for (size_t i = 0; i < ranks->range_count && listed < LISTED_RANKS; i++) {
        for (int64_t rank = ranks->ranges[i].first;
             rank <= ranks->ranges[i].last && listed < LISTED_RANKS; rank++) {
            list = figure_of("%s%s%" PRId64, list.text, 0 == listed++ ? "" : ",", rank);
        }
    }
    return listed < ranks->count ? figure_of("%s+%zu", list.text, ranks->count - listed) : list;
}
