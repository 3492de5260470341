/* Sentences, lists of ranks and other people's text, as the report writes them. */
#ifndef REPORT_PROSE_H
#define REPORT_PROSE_H

#include "../units.h"

#include <jansson.h>

/* "rank 2" or "ranks 0–3, 8", and after a long list how many there are. */
figure_t prose_ranks(const timed_ranks_t *ranks);

/* These two are not escaped, and the caller frees them. The second says which run it is. */
char *prose_words(const timed_sentence_t *sentence);
char *prose_run(const timed_analysis_t *run);

/* JSON strings in which control characters and invalid UTF-8 are shown as \xNN. */
json_t *prose_json(const char *format, ...) __attribute__((format(printf, 1, 2)));
json_t *prose_sentence(const timed_sentence_t *sentence);

#endif
