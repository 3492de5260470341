/* The two ways to copy. Each returns the exit status. */
#ifndef COPY_H
#define COPY_H

#include "arguments.h"

int copy_with_rsync(const arguments_t *arguments);
int copy_to_mounted(const arguments_t *arguments);

#endif
