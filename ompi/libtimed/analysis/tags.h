/* Whether the program chose a message's tag, for all that shows one. */
#ifndef TIMED_ANALYSIS_TAGS_H
#define TIMED_ANALYSIS_TAGS_H

#include "timed.h"

#include <string.h>

/* MPI also sends with tags of 0 and above, in calls on communicators, windows and files. */
static inline bool has_programs_tag(const timed_message_t *message)
{
    const char *api = message->api;

    return message->tag >= 0 && !message->internal
           && ('\0' == *api || NULL != strcasestr(api, "send") || NULL != strstr(api, "MPI_Start"));
}

#endif
