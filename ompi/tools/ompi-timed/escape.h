/* Keeps other people's text as text. The caller frees each result. */
#ifndef ESCAPE_H
#define ESCAPE_H

/* Writes \xNN for each byte of a control character, a change of direction or invalid UTF-8. */
char *escape_for_terminal(const char *text);

/* The same as one CSV field, which a spreadsheet will not take for a formula. */
char *escape_for_csv(const char *text);

/* A JSON string, in ASCII. Invalid UTF-8, which JSON cannot hold, is written as for a terminal. */
char *escape_for_json(const char *text);

/* One word of a POSIX shell. */
char *escape_for_shell(const char *text);

#endif
