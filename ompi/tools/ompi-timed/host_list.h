/* Lists of hosts, as people, mpirun and Slurm write them. */
#ifndef HOST_LIST_H
#define HOST_LIST_H

#include "transfer/words.h"

/* Adds the names of a list such as "n[01-16,20] io1:4,io2", or refuses the option's value. */
void host_list_read(const char *option, const char *text, words_t *names);

#endif
