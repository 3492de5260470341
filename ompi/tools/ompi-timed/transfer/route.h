/* Makes the gate rsync's only way to the other end. */
#ifndef ROUTE_H
#define ROUTE_H

#include "arguments.h"
#include "tally.h"

/*
 * Adds the options, and sets the variables, for every run of rsync that goes there. Returns false
 * if a login has failed, and said why.
 */
bool route_open(arguments_t *arguments, tally_t *tally, words_t *options);
void route_close(void);

#endif
