/* The files that this host's processes have open for writing, as far as we may see. */
#ifndef WRITERS_H
#define WRITERS_H

#include <sys/types.h>

/* Gets one descriptor, as a link of that name in the directory `fds`. */
typedef void writers_visitor_t(void *context, int fds, const char *name);

void writers_visit(pid_t pid, writers_visitor_t *visit, void *context);
void writers_visit_all(writers_visitor_t *visit, void *context);

#endif
