#include "units.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

/* The limits are where rounding to three digits would give a fourth. */
static figure_t scaled(double value, const char *const prefixes[], const char *unit)
{
    figure_t figure;
    int step = 0;

    for (; value >= 999.5 && NULL != prefixes[step + 1]; step++) {
        value /= 1000;
    }
    const bool whole = value >= 99.95 || (0 == step && floor(value) == value);
    (void) snprintf(figure.text, sizeof(figure.text), "%.*f%s%s",
                    whole            ? 0
                    : value >= 9.995 ? 1
                                     : 2,
                    value, prefixes[step], unit);
    return figure;
}

figure_t units_amount(double value, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E", NULL};
    return 0 == value ? (figure_t){"0"} : scaled(value, prefixes, unit);
}

figure_t units_duration(int64_t ns)
{
    static const char *const prefixes[] = {"n", "u", "m", "", NULL};
    const long long seconds = ns / 1000000000;
    figure_t figure = {"0"};

    if (seconds >= 3600) {
        (void) snprintf(figure.text, sizeof(figure.text), "%lldh%02lldm", seconds / 3600,
                        seconds / 60 % 60);
    } else if (seconds >= 60) {
        (void) snprintf(figure.text, sizeof(figure.text), "%lldm%02llds", seconds / 60,
                        seconds % 60);
    } else if (ns > 0) {
        figure = scaled((double) ns, prefixes, "s");
    }
    return figure;
}

figure_t units_share(double fraction)
{
    figure_t figure = {"<1%"};

    if (fraction <= 0 || fraction >= 0.005) {
        (void) snprintf(figure.text, sizeof(figure.text), "%.0f%%",
                        fraction >= 1 ? 100 : fmin(100 * fraction, 99));
    }
    return figure;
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

figure_t units_roll(const roll_t *roll)
{
    figure_t figure = {""};
    char *end = figure.text;

    for (size_t i = 0; i < roll->count && i < LISTED_RANKS; i++) {
        end += sprintf(end, "%s%d", 0 == i ? "" : ",", roll->first[i]);
    }
    if (roll->count > LISTED_RANKS) {
        (void) sprintf(end, "+%zu", roll->count - LISTED_RANKS);
    }
    return figure;
}
