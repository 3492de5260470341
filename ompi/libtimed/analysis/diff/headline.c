/* The one sentence that says how the run's time changed, and why. */
#include "diff.h"

/* A cause is most of the change from the first share of it. Beyond the second, others offset it. */
#define MOST_SHARE 0.6
#define OFFSET_SHARE 1.25

static size_t count_figures(const char *format)
{
    size_t count = 0;

    for (; NULL != (format = strstr(format, "{}")); format += 2) {
        count++;
    }
    return count;
}

static void add_phrase(diff_t *diff, const timed_sentence_t *phrase)
{
    const size_t length = strlen(diff->headline);
    const size_t used = count_figures(diff->headline);
    const size_t more = count_figures(phrase->format);

    if (used + more <= TIMED_MAX_FIGURES
        && length + strlen(phrase->format) < sizeof(diff->headline)) {
        memcpy(diff->headline + length, phrase->format, strlen(phrase->format) + 1);
        memcpy(diff->pub.headline.figures + used, phrase->figures, more * sizeof(timed_figure_t));
    }
}

#define SAY(diff, ...) add_phrase(diff, &SENTENCE(__VA_ARGS__))

/* The first cause from `next` on that is no noise and has this direction, or NULL. */
static const timed_cause_change_t *find_cause(const diff_t *diff, size_t *next, bool grew)
{
    while (*next < diff->pub.cause_count) {
        const timed_cause_change_t *cause = &diff->pub.causes[(*next)++];
        if (!cause->is_noise && grew == (cause->change_ns > 0)) {
            return cause;
        }
    }
    return NULL;
}

static void tell_partial(diff_t *diff)
{
    const timed_side_t side = NULL != diff->accounts[B].flaw ? B : A;

    SAY(diff, "{} {}, so the times of the runs cannot be compared", SIDE(side),
        TEXT(diff->accounts[side].flaw));
}

static void tell_noise(diff_t *diff)
{
    const timed_cause_change_t *more = find_cause(diff, &(size_t){0}, true);
    const timed_cause_change_t *less = find_cause(diff, &(size_t){0}, false);

    SAY(diff, "B took as long as A to within noise, {} against {}", DURATION(diff->pub.run_ns[B]),
        DURATION(diff->pub.run_ns[A]));
    if (NULL != more && NULL != less) {
        SAY(diff, ", but spent {} of that in other ways",
            DURATION(MIN(more->change_ns, -less->change_ns)));
    }
}

static void tell_change(diff_t *diff)
{
    const int64_t change_ns = diff->pub.run_ns[B] - diff->pub.run_ns[A];
    size_t next = 0;
    const timed_cause_change_t *first = find_cause(diff, &next, change_ns > 0);
    const timed_cause_change_t *second = find_cause(diff, &next, change_ns > 0);

    SAY(diff, change_ns > 0 ? "B took {} longer than A ({})" : "B took {} less than A ({})",
        DURATION(llabs(change_ns)), SHARE(llabs(change_ns), diff->pub.run_ns[A]));
    if (NULL == first) {
        SAY(diff, ", by small changes of which none stands out");
        return;
    }
    const double share = (double) first->change_ns / (double) change_ns;
    /* Where others offset them, two causes can each be most of the change. */
    const bool has_rival
        = NULL != second && (double) second->change_ns / (double) change_ns > 1 - MOST_SHARE;

    if (MOST_SHARE <= share && share <= OFFSET_SHARE && !has_rival) {
        SAY(diff, ", and most of that is ");
        add_phrase(diff, &first->name);
        return;
    }
    SAY(diff, ": {} is ", DURATION(llabs(first->change_ns)));
    add_phrase(diff, &first->name);
    if (share > OFFSET_SHARE) {
        SAY(diff, ", which other changes partly offset");
    } else if (NULL != second) {
        /* There is room for one place. */
        SAY(diff, ", and {} is ", DURATION(llabs(second->change_ns)));
        add_phrase(diff, count_figures(second->name.format) > 1
                             ? &SENTENCE("{}", second->name.figures[0])
                             : &second->name);
    }
}

void timed_diff_headline(diff_t *diff)
{
    diff->pub.headline.format = diff->headline;
    if (diff->pub.is_partial) {
        tell_partial(diff);
    } else if (diff->pub.is_noise) {
        tell_noise(diff);
    } else {
        tell_change(diff);
    }
    SAY(diff, ".");
}
