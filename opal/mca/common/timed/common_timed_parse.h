/* Reads values as people type them: any letter case, with or without spaces around the parts. */
#ifndef TIMED_PARSE_H
#define TIMED_PARSE_H

#include <stdint.h>

/* Returns the index of the word, in a list that ends with NULL, that `text` is; or -EINVAL. */
int timed_parse_word(const char *text, const char *const words[]);

/* Returns 1 for Open MPI's words for yes and "on", 0 for those for no, "off" and "none"; or
 * -EINVAL. */
int timed_parse_flag(const char *text);

/* Returns the index of the word in lower case that `text` is most likely a slip for. */
int timed_parse_nearest(const char *text, const char *const words[]);

/* Reads "4096", "4m", "1.5 GiB" or "64KB", in powers of 1024. Returns 0, -EINVAL or -ERANGE. */
int timed_parse_size(const char *text, uint64_t *bytes);

/* Reads "30", which is seconds, "1.5 min", "2h" or "1500ms". It returns likewise. */
int timed_parse_time(const char *text, int64_t *time_ns);

#endif
