/* Gives a remote path the meaning that it has for plain rsync, and lets no shell run it. */
#ifndef REMOTE_NAMES_H
#define REMOTE_NAMES_H

#include "arguments.h"

/* Adds to the options that reach the other host, and may rewrite the operands. */
void remote_names_protect(arguments_t *arguments, words_t *options);

#endif
