#include "prose.h"

#include "../escape.h"
#include "../tool.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* A list of numbers stops growing at this length. */
#define LIST_BYTES 24

figure_t prose_ranks(const timed_ranks_t *ranks)
{
    figure_t list = {""};

    for (size_t i = 0; i < ranks->range_count; i++) {
        if (strlen(list.text) > LIST_BYTES || TIMED_LISTED_RANGES == i) {
            return figure_of("ranks %s, … (%zu in all)", list.text, ranks->count);
        }
        const int32_t first = ranks->ranges[i].first;
        const int32_t last = ranks->ranges[i].last;
        list = figure_of(first == last ? "%s%s%d" : "%s%s%d–%d", list.text, 0 == i ? "" : ", ",
                         first, last);
    }
    return figure_of("rank%s %s", 1 == ranks->count ? "" : "s", list.text);
}

json_t *prose_json(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = vtext_of(format, arguments);
    va_end(arguments);

    char *safe = escape_for_terminal(text);
    json_t *string = must(json_string(safe));
    free(safe);
    free(text);
    return string;
}

static figure_t quantity(const timed_figure_t *figure)
{
    switch (figure->type) {
    case TIMED_FIGURE_COUNT:
        return prose_count((uint64_t) fmin(figure->value, 0x1p63), figure->text);
    case TIMED_FIGURE_DURATION:
        return prose_duration(figure->value);
    case TIMED_FIGURE_BYTES:
        return prose_bytes(figure->value);
    case TIMED_FIGURE_RATE:
        return prose_rate(figure->value);
    case TIMED_FIGURE_SHARE:
        return prose_percent(figure->value, 1);
    case TIMED_FIGURE_RANKS:
        return prose_ranks(&figure->ranks);
    default:
        return figure_of("%.0f", figure->value);
    }
}

static char *words_of(const timed_figure_t *figure)
{
    if (TIMED_FIGURE_SITE == figure->type) {
        return text_of("%s%s%s%s", '\0' == *figure->text ? "" : " at ", figure->text,
                       '\0' == *figure->function ? "" : " in ", figure->function);
    }
    return text_of("%s", TIMED_FIGURE_TEXT == figure->type ? figure->text : quantity(figure).text);
}

char *prose_words(const timed_sentence_t *sentence)
{
    const timed_figure_t *figure = sentence->figures;
    const char *rest = sentence->format;
    char *text = text_of("%s", "");

    for (const char *slot; NULL != (slot = strstr(rest, "{}")); rest = slot + 2, figure++) {
        char *words = words_of(figure);
        char *longer = text_of("%s%.*s%s", text, (int) (slot - rest), rest, words);
        free(words);
        free(text);
        text = longer;
    }
    char *whole = text_of("%s%s", text, rest);
    free(text);
    return whole;
}

json_t *prose_sentence(const timed_sentence_t *sentence)
{
    char *words = prose_words(sentence);
    json_t *string = prose_json("%s", words);

    free(words);
    return string;
}

char *prose_run(const timed_analysis_t *run)
{
    return text_of("%s%s%s on %s for %s (job %s)", run->job.program,
                   '\0' == *run->job.program ? "" : ", ", prose_count(run->rank_count, "rank").text,
                   prose_count(run->host_count, "host").text,
                   prose_duration((double) (run->last_ns - run->first_ns)).text, run->job.id);
}
